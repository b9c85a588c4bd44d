"""A few frames of plain EM on several columns, from a start that is plainly wrong."""

from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.problem import Problem
from ppl_em.em.result import Estimate
from ppl_em.em.starts import sketch
from ppl_em.teaching.problem import round_start

MOST_CELLS = 2_000
MOST_STEPS = 200


class Frames(NamedTuple):
    steps: Array  # (frame,)
    points: Array  # (frame, entry)
    cells: int  # how many EM ran on


def frames(estimate: Estimate) -> Frames:
    """The start, the first step, the step by which half the gain is made, and the end."""
    model, cells = estimate.model, estimate.model.cells
    if len(cells) > MOST_CELLS:
        cells = sketch(model.mixture.family, cells, MOST_CELLS)
    problem = Problem(model.mixture, cells, estimate.log_posterior is not None)
    start = problem.packing.pack(model.start or round_start(model))
    schedule = Schedule(MOST_STEPS, accelerate=False, rule="gain", tolerance=1e-3)
    path = climb(problem, start[None], schedule, record=True).paths[0]
    later = path[min(1, len(path) - 1), 1]
    half = int(np.argmax(path[:, 1] >= (later + path[-1, 1]) / 2))
    kept = path[np.unique(np.minimum([0, 1, half, len(path) - 1], len(path) - 1))]
    return Frames(kept[:, 0], kept[:, 2:], len(cells))
