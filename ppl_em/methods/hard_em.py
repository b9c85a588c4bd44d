"""Hard EM: each row goes wholly to its likeliest component, as in k-means.

It maximises the classification likelihood, over the labels as well as the parameters. That is
biased where components overlap, however many rows there are, so it comes with no interval.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.driver import CONVERGED, DEGENERATE, Schedule, climb
from ppl_em.em.fit import MOST_PLAIN_STEPS
from ppl_em.em.problem import Problem
from ppl_em.em.result import Estimate
from ppl_em.em.step import e_step, m_step
from ppl_em.findings import Finding
from ppl_em.methods.job import Job, Method
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model
from ppl_em.phrases import counted, indefinite, listing

TIE = 1e-10  # a difference in log probability that is only rounding


def likeliest(joint: Array) -> NDArray[np.bool_]:
    """The components (..., K, cell) that are level at the top: as a rule, just one."""
    return joint >= joint.max(axis=-2, keepdims=True) - TIE


def c_step(mixture: Mixture, cells: Cells, params: Params) -> tuple[Array, Array]:
    """Responsibilities of 0 or 1, and the classification log-likelihood. The first wins a tie."""
    joint = mixture.log_joint(cells, params)
    chosen = likeliest(joint).argmax(axis=-2, keepdims=True)
    responsibilities = (chosen == np.arange(joint.shape[-2])[:, None]).astype(float)
    return responsibilities, np.vecdot(cells.counts, joint.max(axis=-2) + cells.log_constant)


class Classification(Problem):
    """EM with the C-step in place of the E-step."""

    def step(self, points: Array) -> tuple[Array, Array]:
        mixture, params = self.mixture, self.packing.unpack(points)
        responsibilities, objective = c_step(mixture, self.cells, params)
        updated = self.packing.pack(
            m_step(mixture, self.cells, responsibilities, None, self.fixed, params)
        )
        # A component with no rows has the estimate 0/0, and stays where it was.
        return np.where(np.isnan(updated), points, updated), objective


def fit(job: Job) -> Estimate:
    """From the given start, or else the MLE: the highest maximum often just empties a component."""
    mixture, cells, start = job.model.mixture, job.model.cells, job.model.start
    steps = job.em.get("steps") if start else None
    # The labels settle in a finite number of steps, and then there is no more to gain.
    schedule = Schedule(MOST_PLAIN_STEPS if steps is None else steps, False, "gain", 1e-10)
    point = mixture.packing.pack(start or job.mle.params)
    runs = climb(Classification(mixture, cells), point[None], schedule)
    answer = job.estimate(
        mixture.packing.unpack(runs.points[0]), converged=runs.stops[0] == CONVERGED
    )
    ties = likeliest(mixture.log_joint(cells, answer.params)).sum(axis=0) > 1
    labels, _ = c_step(mixture, cells, answer.params)
    chances = e_step(mixture, cells, job.mle.params).responsibilities
    extras = {
        "classification_log_likelihood": float(runs.objective[0]),
        "steps": int(runs.steps[0]),
        "right_labels": float(np.average((labels * chances).sum(axis=0), weights=cells.counts)),
        "tied_observations": int(cells.counts @ ties),
        "emptied_components": int((~labels.any(axis=-1)).sum()),
        "spike": bool(runs.stops[0] == DEGENERATE),
    }
    return replace(answer, extras=extras, maxima=job.mle.likelihood_maxima)


def check(answer: Estimate) -> Finding | None:
    mixture, extras = answer.model.mixture, answer.extras
    words, faults = mixture.family.words, []
    if extras["spike"]:
        faults.append(
            f"Hard EM led to a spike: {indefinite(words.component)} with almost no spread."
        )
    if extras["emptied_components"]:
        used = c_step(mixture, answer.model.cells, answer.params)[0].sum(axis=-1) > 0
        emptied = listing(f"{words.component} {name}" for name in compress(mixture.names, ~used))
        faults.append(
            f"Hard EM gave no {words.observation} to {emptied}, and so estimates nothing there."
        )
    if tied := int(extras["tied_observations"]):
        faults.append(
            f"At hard EM's answer, {words.components} tie for "
            f"{counted(tied, words.observation, words.observations)}; "
            "a tie goes to the first, and another rule could end elsewhere."
        )
    advice = f"Prefer the MLE, which shares each {words.observation} among the {words.components}."
    return Finding("hard_em", " ".join(faults), advice) if faults else None


def obstacle(model: Model) -> str | None:
    return None if model.mixture.closed_form else "it needs a family with its own M-step"


METHOD = Method("hard_em", "Hard EM", fit, obstacle, check=check)
