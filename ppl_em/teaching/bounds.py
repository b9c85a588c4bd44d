"""The lower bound: at one point, along a line, and as EM climbs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppl_em.data.observations import Array
from ppl_em.em.bound import bound, divergence
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.problem import Problem
from ppl_em.em.step import e_step, log_likelihood
from ppl_em.errors import InputError
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.notation import Numbers, parse_params
from ppl_em.model.parameters import WEIGHTS
from ppl_em.model.spacing import spaced
from ppl_em.model.specify import ModelOptions, specify
from ppl_em.teaching.landscape import axis_range, moving_entries
from ppl_em.teaching.problem import TeachingProblem

IMPOSSIBLE = -((-LOG_ZERO) ** 0.5)  # anything below this is a share of log(0)
MOST_TRIED = 12  # entries, in the search for a clear picture


@dataclass(frozen=True)
class Bound:
    """log_likelihood = bound + kl, and kl is never negative."""

    log_likelihood: float
    bound: float
    kl: float


def lower_bound(
    data: Any,
    params: Numbers,
    *,
    q: ArrayLike | None = None,
    touching: Numbers | None = None,
    **options: Unpack[ModelOptions],
) -> Bound:
    """Jensen's bound J(Q, θ) at `params`, which are written like a start.

    Give Q as `q`: the components' shares (row, K) of each of the data's rows, or one for all.
    Or give the parameters `touching` whose E-step makes Q. By default those are `params`.
    """
    options["start"] = params
    model = specify(data, **options)
    family, cells, components = model.mixture.family, model.cells, model.mixture.components
    assert model.start is not None
    if q is None:
        source = params if touching is None else touching
        at = parse_params(source, family, len(model.data.columns), components, "touching")
        shares = e_step(model.mixture, cells, at).responsibilities
    elif touching is not None:
        raise InputError("give either q or touching, not both")
    else:
        # Equal rows may be shared out differently, so here each is a cell of its own.
        data, counts = model.data, model.data.frequencies
        every = model.mixture.cells(data, keep_empty=True)
        cells = replace(every.subset(data.row_cells), counts=counts).subset(counts > 0)
        shares = _checked_shares(np.asarray(q, float), counts > 0, components).T
    terms = np.array(
        [
            log_likelihood(model.mixture, cells, model.start),
            bound(model.mixture, cells, shares, model.start),
            -divergence(model.mixture, cells, shares, model.start),
        ]
    )
    total, lower, gap = np.where(terms < IMPOSSIBLE, -np.inf, terms).tolist()
    return Bound(total, lower, max(0.0, -gap))


def _checked_shares(q: Array, used: NDArray[np.bool_], components: int) -> Array:
    if q.shape not in [(len(used), components), (components,)]:
        raise InputError(
            f"q needs a row for each of the data's: the shape ({len(used)}, {components}), "
            f"not {q.shape}"
        )
    q = np.broadcast_to(q, (len(used), components))[used]
    if not ((q >= 0).all() and np.allclose(q.sum(axis=-1), 1, rtol=0, atol=1e-9)):
        raise InputError("each row of q must be shares that sum to 1")
    return q / q.sum(axis=-1, keepdims=True)


@np.errstate(all="ignore")
def objective_along(problem: Problem, touching: Array, points: Array) -> tuple[Array, Array]:
    """The objective at `points` (..., place, entry), and the bound made at `touching` (..., entry).

    Both are NaN where the parameters are impossible.
    """
    mixture, cells, unpack = problem.mixture, problem.cells, problem.packing.unpack
    q = e_step(mixture, cells, unpack(touching[..., None, :])).responsibilities
    # A step can round to p = 1 while Q still gives the other outcome a share of 1e-20. The bound
    # there is finite, but would be computed as that share of log(0).
    lowest, highest = problem.packing.bounds
    clipped = np.clip(points, np.nextafter(lowest, highest), np.nextafter(highest, lowest))
    inside = (abs(clipped - points) < 1e-14).all(axis=-1)
    params = unpack(clipped)
    log_prior = mixture.log_prior(params) if problem.use_prior else 0.0
    objective = log_likelihood(mixture, cells, params) + log_prior
    lower = bound(mixture, cells, q, params) + log_prior
    inside &= (problem.packing.parameter_scale(clipped) >= 0).all(axis=-1)
    return (
        np.where(inside & (objective > IMPOSSIBLE), objective, np.nan),
        np.where(inside & (lower > IMPOSSIBLE), lower, np.nan),
    )


def plain_path(problem: Problem, start: Array, steps: int) -> Array:
    """Rows of (step, objective, *point)."""
    schedule = Schedule(plain_steps=steps, accelerate=False)
    return climb(problem, start[None], schedule, record=True).paths[0]


class BoundCurves(NamedTuple):
    """EM in one parameter, with the others fixed at the estimate."""

    entry: int
    values: Array  # (place,)
    objective: Array  # (place,)
    bounds: Array  # (step, place)
    visited: Array  # (step + 1,): the parameter's value at each step
    attained: Array  # (step + 1,): the objective there
    peaks: Array  # (step,): the top of each bound


def bound_curves(problem: TeachingProblem, steps: int = 3) -> BoundCurves:
    """Of several parameters and starts, the run whose steps are easiest to see."""
    moving = moving_entries(problem)
    own = np.r_[problem.packing.slices[problem.packing.entries[moving[0]][0].name]]
    own = own[problem.mixture.estimated[own]]
    entries = moving if len(moving) < 2 else own[spaced(len(own), MOST_TRIED)].tolist()
    runs = [(entry, path) for entry in entries for path in _runs_in(problem, entry, steps)]
    entry, path = max(runs, key=lambda run: _clearness(problem, steps, *run))

    points, visited = path[:, 2:], path[:, 2 + entry]
    low, high = _range(problem, entry)
    covered = np.append(visited, problem.best[entry])
    margin = 0.6 * np.ptp(covered) if np.ptp(covered) > 1e-6 * (high - low) else high - low
    ends = max(low, covered.min() - margin), min(high, covered.max() + margin)
    values = np.union1d(np.linspace(*ends, 120), visited)
    objective, bounds = objective_along(problem, points[:-1], _line(problem, entry, values))
    peaks = objective_along(problem, points[:-1], points[1:, None])[1][:, 0]
    return BoundCurves(entry, values, objective, bounds, visited, path[:, 1], peaks)


def _clearness(problem: TeachingProblem, steps: int, entry: int, path: Array) -> float:
    """Highest where each step covers a good share of the way to the estimate."""
    visited = path[:, 2 + entry]
    moves = np.pad(abs(np.diff(visited)), (0, steps))[:steps]
    way = np.ptp([*visited, problem.best[entry]])
    return float(np.prod(np.maximum(moves / (way or 1), 1e-3)))


def _range(problem: TeachingProblem, entry: int) -> tuple[float, float]:
    if problem.packing.entries[entry][0] == WEIGHTS:
        return 0.0, problem.best[:2].sum()
    return axis_range(problem, [entry])


def _direction(problem: TeachingProblem, entry: int) -> Array:
    direction = np.zeros(len(problem.best))
    direction[problem.packing.ties(entry)] = 1
    if problem.packing.entries[entry][0] == WEIGHTS:
        direction[1] = -1  # the first weight can grow only by what the second has
    return direction


def _line(problem: TeachingProblem, entry: int, values: Array) -> Array:
    """The estimate, but for these values of one entry."""
    return problem.best + (values[..., None] - problem.best[entry]) * _direction(problem, entry)


@np.errstate(all="ignore")
def _runs_in(problem: TeachingProblem, entry: int, steps: int) -> Sequence[Array]:
    """EM in one entry, from starts on both sides of the estimate."""
    best, edges = problem.best, np.array(_range(problem, entry))[:, None]
    values = (best[entry] + (edges - best[entry]) * np.geomspace(0.1, 0.9, 6)).ravel()
    also_fixed = np.tile(np.where(_direction(problem, entry), np.nan, best), (len(values), 1))
    schedule = Schedule(plain_steps=steps, accelerate=False)
    starts = _line(problem, entry, values)
    return climb(replace(problem, also_fixed=also_fixed), starts, schedule, record=True).paths


def ascent(problem: TeachingProblem, steps: int = 6) -> Array:
    """J at the start, then after the M-step and after the next E-step in turn: (2 · step + 1,)."""
    path = plain_path(problem, problem.start, steps)
    after_m = objective_along(problem, path[:-1, 2:], path[1:, None, 2:])[1][:, 0]
    return np.append(path[0, 1], np.column_stack([after_m, path[1:, 1]]))
