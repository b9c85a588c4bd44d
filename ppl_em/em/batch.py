"""Many data sets through the same EM at once, for the bootstrap."""

from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.optima import snap_to_edges
from ppl_em.em.problem import Problem, blocks
from ppl_em.em.starts import spread_starts
from ppl_em.model.parameters import Params


class BatchFit(NamedTuple):
    """The best fit of each data set in a batch."""

    params: Params
    objective: Array  # −∞ for a spike
    stops: np.ndarray


def fit_batch(
    problem: Problem,
    starts: int,
    rng: np.random.Generator,
    extra: Array | None = None,
    schedule: Schedule | None = None,
) -> BatchFit:
    """Fit many data sets at once, each from `starts` spread points and any `extra` ones.

    `extra` is (start, entry). Components are left unsorted.
    """
    sets, size = np.arange(len(problem.cells.counts)), len(problem.packing.entries)
    extra = np.empty((0, size)) if extra is None else extra
    each, parts = starts + len(extra), []
    for part in blocks(len(sets), each * len(problem.cells) // 8 + 1):
        members = sets[part]
        points = np.empty((len(members), each, size))
        spread = spread_starts(problem.take(members.repeat(starts)), len(members) * starts, rng)
        points[:, :starts], points[:, starts:] = spread.reshape(len(members), starts, size), extra
        runs = climb(problem.take(members.repeat(each)), points.reshape(-1, size), schedule)
        best = runs.valid_objective.reshape(-1, each).argmax(axis=1) + each * np.arange(
            len(members)
        )
        ends = snap_to_edges(problem.take(members), runs.points[best])
        parts.append((ends, runs.valid_objective[best], runs.stops[best]))
    ends, objective, stops = map(np.concatenate, zip(*parts, strict=True))
    return BatchFit(problem.packing.unpack(ends), objective, stops)
