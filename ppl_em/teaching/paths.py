"""Where EM goes from many starts, and how much sooner jumps get there."""

from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.driver import CONVERGED, DEGENERATE, STEP_LIMIT, Schedule, climb
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.step import e_step
from ppl_em.model.spacing import spaced
from ppl_em.teaching.bounds import objective_along, plain_path
from ppl_em.teaching.landscape import Landscape, Plane
from ppl_em.teaching.problem import TeachingProblem
from ppl_em.teaching.worked import MOST_ROWS

KEPT_STEPS = (*range(9), 12, 20, 40)
STRIDES = np.arange(-4, 13) / 4  # along one EM step: 0 is where it starts and 1 where it lands
RACE_STEPS = 200
AT_TOP, LOWER, CLIMBING, SPIKE = range(4)  # how a run ends


class Path(NamedTuple):
    """The frames of one run: its first plain steps, a few later ones, and its end."""

    steps: Array  # (frame,)
    points: Array  # (frame, entry)
    attained: Array  # (frame,)
    responsibilities: Array  # (frame, row, K), for a few evenly spaced cells
    objective: Array  # (frame, stride): along the next step, less that attained at the frame
    bound: Array  # likewise
    ending: int  # one of the four above
    jumped: bool  # whether the last frame was reached by jumps


def explore(problem: TeachingProblem, surface: Plane | Landscape) -> list[Path]:
    """Runs from the problem's own start, then from a grid of others over the surface."""
    side = 6 if problem.size < 2_000 else 4
    low, high = surface.limits
    places = low + (high - low) * (np.arange(side) + 0.5) / side
    starts = np.tile(problem.start, (1 + side**2, 1))
    starts[1:, surface.entries] = np.stack(np.meshgrid(places, places), axis=-1).reshape(-1, 2)

    schedule = Schedule(plain_steps=KEPT_STEPS[-1], accelerate=False, tolerance=1e-6)
    runs = climb(problem, starts, schedule, record=True)
    frames = [path[np.isin(path[:, 0], (*KEPT_STEPS, path[-1, 0]))] for path in runs.paths]
    stops, slow = runs.stops.copy(), np.flatnonzero(runs.stops == STEP_LIMIT)
    if len(slow):
        ends = climb(problem, runs.points[slow], Schedule(tolerance=1e-6, aitken_jumps=20))
        stops[slow] = ends.stops
        last = np.column_stack([runs.steps[slow] + ends.steps, ends.objective, ends.points])
        for run, row in zip(slow, last, strict=True):
            frames[run] = np.vstack([frames[run], row])

    columns = _describe(problem, np.concatenate(frames))
    cuts = np.cumsum([len(each) for each in frames])[:-1]
    by_run = zip(*(np.split(column, cuts) for column in columns), strict=True)
    endings = _endings(problem, np.array([each[-1, 1] for each in frames]), stops)
    return [Path._make((*parts, endings[run], run in slow)) for run, parts in enumerate(by_run)]


def _endings(problem: TeachingProblem, objective: Array, stops: np.ndarray) -> np.ndarray:
    ends = np.where(stops == DEGENERATE, -np.inf, objective)
    top = ends.max()
    if not problem.degenerate(problem.best[None])[0]:
        top = max(top, problem.step(problem.best[None])[1][0])
    at_top = np.isfinite(ends) & (ends >= top - 100 * objective_tolerance(top))
    cases = [stops == DEGENERATE, at_top, stops == CONVERGED]
    return np.select(cases, [SPIKE, AT_TOP, LOWER], CLIMBING)


@np.errstate(all="ignore")
def _describe(problem: TeachingProblem, frames: Array) -> tuple[Array, ...]:
    steps, attained, points = frames[:, 0], frames[:, 1], frames[:, 2:]
    shown = problem.cells.subset(spaced(len(problem.cells), MOST_ROWS))
    shares = e_step(problem.mixture, shown, problem.packing.unpack(points)).responsibilities
    step = problem.step(points)[0] - points
    curves = objective_along(problem, points, points[:, None] + STRIDES[:, None] * step[:, None])
    objective, bound = (curve - attained[:, None] for curve in curves)
    # At a fixed point the curves would show nothing but rounding.
    settled = ~(bound[:, STRIDES == 1] > 1e-10 + 100 * problem.noise(attained)[:, None])
    objective, bound = np.where(settled, np.nan, [objective, bound])
    return steps, points, attained, shares.mT, objective, bound


class Race(NamedTuple):
    """Plain EM and EM with jumps from one start, each as rows of (EM steps, objective)."""

    plain: Array
    jumping: Array


def race(problem: TeachingProblem, steps: int = RACE_STEPS) -> Race:
    jumping = climb(problem, problem.start[None], Schedule(aitken_jumps=40), record=True)
    return Race(plain_path(problem, problem.start, steps)[:, :2], jumping.paths[0][:, :2])
