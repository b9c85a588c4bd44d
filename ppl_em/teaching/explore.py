"""Where EM goes from a grid of starts, and what it sees at each step."""

from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.em.driver import CONVERGED, DEGENERATE, Schedule, climb
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.step import e_step
from ppl_em.model.spacing import spaced
from ppl_em.teaching.bounds import objective_along
from ppl_em.teaching.landscape import Plane
from ppl_em.teaching.problem import TeachingProblem, gains
from ppl_em.teaching.worked import MOST_ROWS

PLAIN_STEPS = 40  # after these, a run jumps to its end
KEPT_STEPS = (*range(9), 12, 20, PLAIN_STEPS)
STRIDES = np.arange(-2, 7) / 2  # along one EM step: 0 is where it starts and 1 where it lands
AT_TOP, LOWER, CLIMBING, SPIKE = range(4)  # how a run ends


class Paths(NamedTuple):
    """The kept steps of each run, and its end. A run that is done repeats its last frame."""

    steps: Array  # (run, frame)
    points: Array  # (run, frame, entry)
    attained: Array  # (run, frame)
    responsibilities: Array  # (run, frame, row, K), for a few evenly spaced cells
    objective: Array  # (run, frame, stride): along the next step, less that attained at the frame
    bound: Array  # likewise
    endings: Indices  # (run,)


@np.errstate(all="ignore")
def explore(problem: TeachingProblem, plane: Plane) -> Paths:
    """Runs from the problem's own start, then from a grid of others over the plane."""
    side = 6 if problem.size < 2_000 else 4
    low, high = plane.limits
    places = np.linspace(low, high, 2 * side + 1)[1::2]
    starts = np.tile(problem.start, (1 + side**2, 1))
    starts[1:, plane.entries] = np.dstack(np.meshgrid(places, places)).reshape(-1, 2)
    schedule = Schedule(PLAIN_STEPS, tolerance=1e-6, jumps=80)
    runs = climb(problem, starts, schedule, record=True)
    frames = np.array([path.take([*KEPT_STEPS, len(path)], 0, mode="clip") for path in runs.paths])
    attained, points = frames[..., 1], frames[..., 2:]

    top = runs.valid_objective.max()
    if not problem.degenerate(problem.best[None])[0]:
        top = max(top, problem.step(problem.best[None])[1][0])
    at_top = runs.objective >= top - 100 * objective_tolerance(top)
    cases = [runs.stops == DEGENERATE, at_top, runs.stops == CONVERGED]
    endings = np.select(cases, [SPIKE, AT_TOP, LOWER], CLIMBING)

    shown = problem.cells.subset(spaced(len(problem.cells), MOST_ROWS))
    shares = e_step(problem.mixture, shown, problem.packing.unpack(points)).responsibilities
    step = problem.step(np.concatenate(points))[0].reshape(points.shape) - points
    line = points[..., None, :] + STRIDES[:, None] * step[..., None, :]
    curves, here = objective_along(problem, points, line), attained[..., None]
    # At a fixed point the curves would show nothing but rounding.
    rises = gains(problem, here, curves[1][..., STRIDES == 1])
    objective, bound = np.where(rises, curves - here, np.nan)
    return Paths(frames[..., 0], points, attained, shares.mT, objective, bound, endings)
