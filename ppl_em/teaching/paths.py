"""Single runs of EM, recorded step by step."""

from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.problem import Problem
from ppl_em.em.result import Estimate
from ppl_em.teaching.problem import few_cells, start_of

MOST_POINTS, MOST_STEPS = 2_000, 200  # for the frames


class Path(NamedTuple):
    steps: Array  # (frame,)
    objective: Array  # (frame,)
    points: Array  # (frame, entry)


def paths_from(problem: Problem, starts: Array, schedule: Schedule) -> list[Path]:
    paths = climb(problem, starts, schedule, record=True).paths
    return [Path(path[:, 0], path[:, 1], path[:, 2:]) for path in paths]


def plain_path(problem: Problem, start: Array, steps: int) -> Path:
    """It ends sooner if EM does, or at the last point before a spike."""
    return paths_from(problem, start[None], Schedule(steps, accelerate=False))[0]


def jumping_path(problem: Problem, start: Array) -> Path:
    return paths_from(problem, start[None], Schedule(jumps=150))[0]


class Frames(NamedTuple):
    steps: Array  # (frame,)
    points: Array  # (frame, entry)
    cells: int  # how many EM ran on


def frames(estimate: Estimate) -> Frames:
    """The start, the first step, the step by which half the later gain is made, and the end."""
    model, cells = estimate.model, few_cells(estimate.model, MOST_POINTS)
    problem = Problem(model.mixture, cells, estimate.log_posterior is not None)
    start = problem.packing.pack(start_of(model))
    schedule = Schedule(MOST_STEPS, accelerate=False, rule="gain", tolerance=1e-3)
    steps, objective, points = paths_from(problem, start[None], schedule)[0]
    half = np.argmax(objective >= (objective[:2].max() + objective[-1]) / 2)
    kept = np.isin(steps, np.r_[0, 1, half, steps[-1]])
    return Frames(steps[kept], points[kept], len(cells))
