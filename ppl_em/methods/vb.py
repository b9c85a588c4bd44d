"""Variational Bayes: the best q from EM's starts, with its spread and that spread corrected."""

from typing import Any, Unpack

import numpy as np

from ppl_em.bayes.draws import CLOSE_SECOND, TOO_NARROW, Draws, approximation
from ppl_em.data.observations import Array
from ppl_em.em.driver import CONVERGED, Runs, climb, join
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.problem import Problem
from ppl_em.em.search import FINALISTS, MANY_CELLS, SMALLEST_SKETCH
from ppl_em.em.starts import sketch, spread_starts
from ppl_em.em.variational import Variational
from ppl_em.errors import InputError
from ppl_em.findings import Finding
from ppl_em.intervals.linear_response import corrected_sd
from ppl_em.intervals.mean_field import moments, summary
from ppl_em.limits import DEFAULT_SEED
from ppl_em.methods import gibbs
from ppl_em.methods.job import Job, Method, check_sampling
from ppl_em.model.identifiability import MOST_PARAMETERS
from ppl_em.model.labels import relabel, standard_order
from ppl_em.model.parameters import stack
from ppl_em.model.priors import Conjugate
from ppl_em.model.specify import Model, ModelOptions, specify

RARE = 5 / SMALLEST_SKETCH  # a weight that gives a component only a few cells of a sketch
STARTS = 8  # random ones, for each component
SAME_ELBO = 1e-3  # two solutions that are closer than this are one, reached twice

# Linear response is exact only for many rows, so on few VB is also put to a test by Gibbs sampling.
FEW_SHARES = 1_000  # cells × components, up to which that takes well under a second
CHAINS, SWEEPS = 50, 150
SPREADS_OUT = 1.3  # less than TOO_NARROW, since so short a run finds only part of the tails


def fit(job: Job) -> Draws:
    check_sampling(job.model, job.chains, job.draws)
    mixture, rng = job.model.mixture, np.random.default_rng([job.seed, 4])
    problem = Variational(mixture, job.model.cells)
    runs = _search(job, problem, rng)
    best, ends = _winner(runs), runs.objective[runs.stops == CONVERGED]
    path, converged = runs.paths[best], runs.stops[best] == CONVERGED
    elbo = float(path[-1, 1])
    others = ends[ends < elbo - max(SAME_ELBO, 100 * objective_tolerance(elbo))]
    lead = float(elbo - others.max(initial=-np.inf))

    # q describes one labelling, so it is put in order as a whole and its draws are not sorted.
    order = standard_order(mixture, moments(mixture, problem.to_q(path[-1, 2:]))[0], job.order)
    arguments = mixture.permute(problem.packing.unpack(path[-1, 2:]), order)
    point = problem.packing.pack(arguments)
    draws = problem.draw(np.tile(point, (job.chains, job.draws, 1)), rng)

    columns = summary(mixture, problem.to_q(point), draws)
    valid = converged and mixture.dimension <= MOST_PARAMETERS and not job.mle.equivalence
    sd = columns["sd"]
    columns["corrected_sd"] = corrected_sd(problem, point, sd) if valid else np.nan * sd
    arrays = {"elbo": path[:, 1]} | {f"q_{name}": value for name, value in arguments.items()}
    if job.checked and len(problem.cells) * mixture.components <= FEW_SHARES:
        arrays["gibbs_sd"] = _gibbs_sd(problem, point, rng)
    return approximation(
        mixture,
        draws,
        extras={"elbo": elbo, "elbo_lead": lead, "steps": int(path[-1, 0]), "converged": converged},
        extra_columns=columns,
        arrays=arrays,
    )


def _gibbs_sd(problem: Variational, point: Array, rng: np.random.Generator) -> Array:
    """Each parameter's sd in chains that start at draws of q. Were q the posterior, it is q's."""
    mixture, means = problem.mixture, moments(problem.mixture, problem.to_q(point))[0]
    starts = problem.draw(np.tile(point, (CHAINS, 1)), rng)
    visited = gibbs.gibbs_chain(
        mixture, problem.cells, starts, SWEEPS, seed=int(rng.integers(2**32))
    )
    ordered = relabel(mixture, mixture.packing.unpack(visited), means)
    sd = mixture.packing.pack(ordered).std(axis=(0, 1))
    return np.pad(sd, (0, len(mixture.quantities) - len(sd)))


def _search(job: Job, problem: Variational, rng: np.random.Generator) -> Runs:
    mixture, cells = problem.mixture, problem.cells
    few = sketch(mixture.family, cells, SMALLEST_SKETCH) if len(cells) > MANY_CELLS else cells
    count = job.em.get("starts") or STARTS * mixture.components
    known = [job.mle.params, *(each.params for each in job.mle.likelihood_maxima[1:])]
    if job.model.start:
        known.insert(0, job.model.start)
    starts = np.vstack(
        [mixture.packing.pack(stack(known)), spread_starts(Problem(mixture, few), count, rng)]
    )
    rough = Variational(mixture, few)
    runs = _climb(rough, rough.start_from(mixture.packing.unpack(starts)), largest=1)
    if few is cells:
        return runs
    # A sketch can hide a cluster, and cannot judge whether a rare component is worth keeping.
    points = np.vstack([problem.start_from(stack(known[:FINALISTS])), runs.points[_winner(runs)]])
    return _climb(problem, points, RARE)


def _climb(problem: Variational, points: Array, largest: float) -> Runs:
    """Climb, and then empty components up to the `largest` weight, while that raises the ELBO."""
    mixture, runs = problem.mixture, climb(problem, points, record=True)
    for _ in range(mixture.components - 1):
        best = _winner(runs)
        means = moments(mixture, problem.to_q(runs.points[best]))[0]
        weights = means["weights"]
        if (small := weights < largest).any():
            copies = stack([means] * small.sum())
            copies["weights"] = weights * (1 - np.eye(len(weights))[small])
            points = problem.start_from(copies)
            runs = join(runs, climb(problem, points, record=True))
        if _winner(runs) == best:
            break
    return runs


def _winner(runs: Runs) -> int:
    """The first run that ends level with the best."""
    elbos = np.nan_to_num(runs.objective, nan=-np.inf)
    return int(np.argmax(elbos >= elbos.max() - objective_tolerance(elbos.max())))


def fit_vb(
    data: Any,
    components: int | None = None,
    *,
    starts: int | None = None,
    seed: int = DEFAULT_SEED,
    **options: Unpack[ModelOptions],
) -> Draws:
    """Variational Bayes alone, without the checks of `compare`: see `.columns` and `.extras`."""
    model = specify(data, components, **options)
    if reason := obstacle(model):
        raise InputError(f"no variational Bayes: {reason}")
    return fit(Job(model, seed, {"starts": starts}))


def obstacle(model: Model) -> str | None:
    if reason := gibbs.obstacle(model):
        return reason
    return (
        None
        if isinstance(model.mixture.prior.components, Conjugate)
        else "it has no formulas for this prior"
    )


def _too_narrow(answer: Draws, wider: Array, ratio: float, by: str) -> str | None:
    """Names the quantity whose sd the `wider` ones raise most, if by this ratio or more."""
    sd = answer.columns["sd"]
    ratios = np.nan_to_num(wider / np.where(sd > 0, sd, np.inf))
    if ratios.max() < ratio:
        return None
    worst = np.argmax(ratios > 0.999 * ratios.max())  # the first of two equal weights
    return (
        "VB's intervals are too narrow, because it treats the labels as independent of the "
        f"parameters: for {answer.mixture.quantities[worst]}, {by} raises the sd "
        f"from {sd[worst]:.3g} to {wider[worst]:.3g}."
    )


def _doubt(answer: Draws) -> str | None:
    mixture, corrected = answer.mixture, answer.columns["corrected_sd"]
    if not answer.converged:
        return "VB reached its step limit before converging."
    if np.isnan(corrected).all():
        return "VB's spread leaves out the doubt about the labels, and cannot be corrected here."
    if narrow := _too_narrow(answer, corrected, TOO_NARROW, "linear response"):
        return narrow
    if (lead := answer.extras["elbo_lead"]) < CLOSE_SECOND:
        return (
            f"VB has a second solution, whose ELBO is only {lead:.2g} lower. Its intervals and "
            "their correction describe the first alone."
        )
    sizes = answer.arrays["q_weights"] - mixture.prior.weights.alpha
    if sizes.min() < 0.5:
        return (
            f"VB leaves {mixture.family.words.component} {mixture.names[sizes.argmin()]} all but "
            "empty, and neither its intervals nor their correction allow for the chance that it "
            "is not."
        )
    sampled = answer.arrays.get("gibbs_sd", np.zeros(1))
    return _too_narrow(answer, sampled, SPREADS_OUT, "a short run of Gibbs sampling")


def check(answer: Draws) -> Finding | None:
    advice = "Take intervals from the method posterior, not from VB."
    return Finding("approximation", doubt, advice) if (doubt := _doubt(answer)) else None


METHOD = Method("vb", "VB", fit, obstacle, check=check)
