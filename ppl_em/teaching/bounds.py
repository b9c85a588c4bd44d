"""The lower bound: at one point, along a line, and as EM climbs it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppl_em.data.observations import Array
from ppl_em.em.bound import bound, divergence
from ppl_em.em.driver import Schedule
from ppl_em.em.problem import Problem
from ppl_em.em.step import e_step, log_likelihood
from ppl_em.errors import InputError
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.notation import Numbers, parse_params
from ppl_em.model.parameters import WEIGHTS
from ppl_em.model.specify import ModelOptions, specify
from ppl_em.teaching.landscape import axis_range, moving_entries
from ppl_em.teaching.paths import Path, paths_from
from ppl_em.teaching.problem import TeachingProblem, inside

IMPOSSIBLE = -((-LOG_ZERO) ** 0.5)  # anything below this is a share of log(0)
BOUNDS = 3  # that are drawn, one for each step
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
    total = log_likelihood(model.mixture, cells, model.start)
    lower = bound(model.mixture, cells, shares, model.start)
    gap = divergence(model.mixture, cells, shares, model.start)
    return Bound(true_log(total), true_log(lower), max(0.0, -true_log(-gap)))


def true_log(logarithm: Any) -> float:
    """Minus infinity, where the arithmetic has used a stand-in for log(0)."""
    return -np.inf if logarithm < IMPOSSIBLE else float(logarithm)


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
def objective_along(problem: Problem, touching: Array, points: Array) -> Array:
    """The objective at `points` (..., place, entry), and the bound made at `touching` (..., entry).

    Both are NaN where the parameters are impossible.
    """
    mixture, cells, unpack = problem.mixture, problem.cells, problem.packing.unpack
    q = e_step(mixture, cells, unpack(touching[..., None, :])).responsibilities
    # A step can round to p = 1 while Q still gives the other outcome a share of 1e-20. The bound
    # there is finite, but would be computed as that share of log(0).
    lowest, highest = problem.packing.bounds
    clipped = np.clip(points, np.nextafter(lowest, highest), np.nextafter(highest, lowest))
    params = unpack(clipped)
    objective, lower = log_likelihood(mixture, cells, params), bound(mixture, cells, q, params)
    curves = np.stack(np.broadcast_arrays(objective, lower))
    if problem.use_prior:
        curves += mixture.log_prior(params)
    return np.where(inside(problem.packing, points) & (curves > IMPOSSIBLE), curves, np.nan)


class BoundCurves(NamedTuple):
    """EM in one parameter, with the others fixed at the estimate."""

    entry: int
    values: Array  # (place,)
    objective: Array  # (place,)
    bounds: Array  # (step, place)
    visited: Array  # (step + 1,): the parameter's value at each step
    attained: Array  # (step + 1,): the objective there


def bound_curves(problem: TeachingProblem) -> BoundCurves:
    """Of several parameters and starts, the run whose steps are easiest to see."""
    lines = [_Line(problem, entry) for entry in moving_entries(problem)[:MOST_TRIED]]
    runs = [(line, path) for line in lines for path in line.runs()]
    line, (_, attained, points) = max(runs, key=lambda run: run[0].clearness(run[1]))

    visited, (low, high) = points[:, line.entry], line.limits
    covered = np.append(visited, line.best)
    margin = 0.6 * np.ptp(covered) if np.ptp(covered) > 1e-6 * (high - low) else high - low
    ends = max(low, covered.min() - margin), min(high, covered.max() + margin)
    values = np.union1d(np.linspace(*ends, 120), visited)
    objective, bounds = objective_along(problem, points[:-1], line.at(values))
    return BoundCurves(line.entry, values, objective[0], bounds, visited, attained)


class _Line:
    """The estimate, with one entry left to move."""

    def __init__(self, problem: TeachingProblem, entry: int) -> None:
        self.problem, self.entry, self.best = problem, entry, problem.best[entry]
        self.direction = np.zeros(len(problem.best))
        self.direction[problem.packing.ties(entry)] = 1
        if problem.packing.entries[entry][0] == WEIGHTS:
            self.direction[1] = -1  # the first weight can grow only by what the second has
            self.limits = np.array([0, problem.best[:2].sum()])
        else:
            self.limits = axis_range(problem, [entry])

    def at(self, values: Array) -> Array:
        return self.problem.best + np.outer(values - self.best, self.direction)

    def runs(self) -> list[Path]:
        """EM along the line, from both sides of the estimate."""
        starts = self.at(self.best + np.outer(self.limits - self.best, np.geomspace(0.1, 0.9, 6)))
        problem = replace(self.problem, also_fixed=np.where(self.direction, np.nan, starts))
        return paths_from(problem, starts, Schedule(BOUNDS, accelerate=False))

    def clearness(self, path: Path) -> float:
        """Highest where each step covers a good share of the way to the estimate."""
        visited = path.points[:, self.entry].take(range(BOUNDS + 1), mode="clip")
        way = np.ptp([*visited, self.best]) or 1
        return float(np.maximum(abs(np.diff(visited)) / way, 1e-3).prod())
