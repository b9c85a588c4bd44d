"""Variational Bayes: the best q from EM's starts, with its spread and that spread corrected."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ppl_em.bayes.draws import CLOSE_SECOND, TOO_NARROW, Draws, approximation
from ppl_em.data.observations import Array
from ppl_em.em.driver import CONVERGED, Runs, Schedule, climb, join
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.problem import Problem
from ppl_em.em.repairs import reordered_starts
from ppl_em.em.search import FINALISTS, MANY_CELLS, SMALLEST_SKETCH
from ppl_em.em.starts import sketch, spread_starts
from ppl_em.em.variational import Variational
from ppl_em.errors import InputError
from ppl_em.findings import Finding
from ppl_em.intervals.linear_response import corrected_sd
from ppl_em.intervals.mean_field import moments, summary
from ppl_em.limits import DEFAULT_SEED
from ppl_em.methods.gibbs import gibbs_chain
from ppl_em.methods.job import Job, Method, check_sampling
from ppl_em.model import conjugate
from ppl_em.model.identifiability import MOST_PARAMETERS
from ppl_em.model.labels import relabel, standard_order
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, stack
from ppl_em.model.priors import Conjugate
from ppl_em.model.specify import Model, ModelOptions, specify

RARE = 5 / SMALLEST_SKETCH  # a weight that gives a component only a few cells of a sketch
CHEAP_JUMP = 10_000  # cells × arguments², up to which Aitken's jump costs little more than a step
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
    path, converged, ends = _search(job, problem, rng)
    elbo = float(path[-1, 1])
    others = ends[ends < elbo - max(SAME_ELBO, 100 * objective_tolerance(elbo))]
    lead = float(elbo - others.max(initial=-np.inf))

    # q describes one labelling, so it is put in order as a whole and its draws are not sorted.
    order = standard_order(mixture, moments(mixture, problem.to_q(path[-1, 2:]))[0], job.order)
    arguments = mixture.permute(problem.packing.unpack(path[-1, 2:]), order)
    point = problem.packing.pack(arguments)
    draws = conjugate.draw(mixture, problem.to_q(np.tile(point, (job.chains, job.draws, 1))), rng)

    columns = summary(mixture, problem.to_q(point), draws)
    valid = converged and mixture.dimension <= MOST_PARAMETERS and not job.mle.equivalence
    sd = columns["sd"]
    columns["corrected_sd"] = (
        corrected_sd(problem, point, sd) if valid else np.full(len(sd), np.nan)
    )
    arrays = {"elbo": path[:, 1], "elbo_steps": path[:, 0]}
    arrays |= {f"q_{name}": value for name, value in arguments.items()}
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
    starts = conjugate.draw(mixture, problem.to_q(np.tile(point, (CHAINS, 1))), rng)
    visited = gibbs_chain(mixture, problem.cells, starts, SWEEPS, seed=int(rng.integers(2**32)))
    ordered = relabel(mixture, mixture.packing.unpack(visited), means)
    return np.where(mixture.estimated, mixture.packing.pack(ordered).std(axis=(0, 1)), 0)


def _search(job: Job, problem: Variational, rng: np.random.Generator) -> tuple[Array, bool, Array]:
    """The best path as rows of (steps, ELBO, *point), whether it converged, and all ends' ELBOs."""
    mixture, cells = problem.mixture, problem.cells
    few = sketch(mixture.family, cells, SMALLEST_SKETCH) if len(cells) > MANY_CELLS else cells
    rough = problem if few is cells else Variational(mixture, few)
    points = rough.start_from(_starts(job, Problem(mixture, few), rng))
    # As in EM's search, only the leaders get all the jumps they need.
    cheap = len(few) * len(problem.packing.entries) ** 2 < CHEAP_JUMP
    brief = Schedule(jumps=5) if cheap else Schedule(jumps=40, negligible=1e-4)
    runs = climb(rough, points, brief, record=True)
    for _ in range(mixture.components - 2):  # the prior's share may favour emptying even more
        best = _winner(runs)
        means = moments(mixture, rough.to_q(runs.points[best]))[0]
        points = rough.start_from(mixture.packing.unpack(_emptied(mixture, means)))
        if _winner(runs := join(runs, climb(rough, points, brief, record=True))) == best:
            break
    if few is not cells:  # a sketch can hide a cluster, so its best has to beat the MLE's q
        points = np.array([problem.start_from(job.mle.params), runs.points[_winner(runs)]])
        runs = climb(problem, points, Schedule(accelerate=False), record=True)
    leaders = [_winner(runs)]
    if cheap:
        ranked = np.argsort(-runs.objective, kind="stable")[:FINALISTS]
        leaders += list(ranked[runs.stops[ranked] != CONVERGED])
    ends = runs.objective[runs.stops == CONVERGED]
    if cheap and (runs.stops[leaders] == CONVERGED).all():
        return runs.paths[leaders[0]], True, ends
    more = climb(problem, runs.points[leaders], record=True)
    for before, after in zip(leaders, more.paths, strict=True):
        after[:, 0] += runs.paths[before][-1, 0]
    whole = [np.vstack([runs.paths[x][:-1], y]) for x, y in zip(leaders, more.paths, strict=True)]
    more = replace(more, paths=whole)
    if few is not cells:  # it cannot judge whether a rare component is worth keeping
        means = moments(mixture, problem.to_q(more.points[_winner(more)]))[0]
        if len(starts := _emptied(mixture, means)[means["weights"] < RARE]):
            points = problem.start_from(mixture.packing.unpack(starts))
            more = join(more, climb(problem, points, record=True))
    ends = np.append(ends, more.objective[more.stops == CONVERGED])
    return more.paths[best := _winner(more)], more.stops[best] == CONVERGED, ends


def _starts(job: Job, problem: Problem, rng: np.random.Generator) -> Params:
    """Any given start, the maxima that EM found, and starts of EM's own kinds."""
    packing, components = problem.packing, problem.mixture.components
    best = packing.pack(job.mle.params)
    starts = [
        *([packing.pack(job.model.start)] if job.model.start else []),
        best,
        *(packing.pack(each.params) for each in job.mle.likelihood_maxima[1:]),
        *reordered_starts(problem, best),
        *_emptied(problem.mixture, job.mle.params),
        *spread_starts(problem, job.em.get("starts") or STARTS * components, rng),
    ]
    return packing.unpack(np.array(starts))


def _emptied(mixture: Mixture, params: Params) -> Array:
    """Packed copies with each component in turn left empty, which can raise the ELBO."""
    components = mixture.components
    copies = stack([params] * components)
    copies["weights"] = (params["weights"] + 1e-9) * (1 - np.eye(components))
    return mixture.packing.pack(copies)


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
    if reason := model.mixture.why_no_conjugate_update:
        return reason
    if not model.mixture.family.conjugate:
        return "it needs a conjugate prior; advi does not"
    if not isinstance(prior := model.mixture.prior.components, Conjugate):
        return f"it has no formulas for the prior {type(prior).__name__}"
    return None


def _empty(answer: Draws) -> list[str]:
    """The components that q gives less than half an observation."""
    sizes = answer.arrays["q_weights"] - answer.mixture.prior.weights.alpha
    return [answer.mixture.names[k] for k in np.flatnonzero(sizes < 0.5)]


def _too_narrow(answer: Draws, wider: Array | None, ratio: float, by: str) -> str | None:
    """Names the quantity whose sd the `wider` ones raise most, if by this ratio or more."""
    if wider is None:
        return None
    sd = answer.columns["sd"][: len(wider)]
    with np.errstate(all="ignore"):
        ratios = np.where(sd > 0, np.nan_to_num(wider / sd), 0)
    if ratios.max() < ratio:
        return None
    worst = int(np.argmax(ratios > 0.999 * ratios.max()))  # the first of two equal weights
    return (
        "VB's intervals are too narrow, because it treats the labels as independent of the "
        f"parameters: for {answer.mixture.quantities[worst]}, {by} raises the sd "
        f"from {sd[worst]:.3g} to {wider[worst]:.3g}."
    )


def check(answer: Draws) -> Finding | None:
    corrected, sampled = answer.columns["corrected_sd"], answer.arrays.get("gibbs_sd")
    if not answer.converged:
        message = "VB reached its step limit before converging."
    elif np.isnan(corrected).all():
        message = "VB's spread leaves out the doubt about the labels, and cannot be corrected here."
    elif narrow := _too_narrow(answer, corrected, TOO_NARROW, "linear response"):
        message = narrow
    elif (lead := answer.extras["elbo_lead"]) < CLOSE_SECOND:
        message = (
            f"VB has a second solution, whose ELBO is only {lead:.2g} lower. Its intervals and "
            "their correction describe the first alone."
        )
    elif emptied := _empty(answer):
        message = (
            f"VB leaves {answer.mixture.family.words.component} {emptied[0]} all but empty, and "
            "neither its intervals nor their correction allow for the chance that it is not."
        )
    elif narrow := _too_narrow(answer, sampled, SPREADS_OUT, "a short run of Gibbs sampling"):
        message = narrow
    else:
        return None
    advice = "Take intervals from the method posterior, not from VB."
    return Finding("approximation", message, advice)


METHOD = Method("vb", "VB", fit, obstacle, check=check)
