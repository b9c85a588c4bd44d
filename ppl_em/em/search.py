"""The search for the global maximum: many starts, each with its outcome kept."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.driver import CONVERGED, DEGENERATE, Runs, Schedule, climb
from ppl_em.em.optima import same_height
from ppl_em.em.problem import Problem
from ppl_em.em.starts import even_start, reseeded_starts, sketch, spread_starts

SKETCH_CELLS = 1_000


def search(problem: Problem, starts: int | None, rng: np.random.Generator) -> Runs:
    """Climb from `starts` spread points; by default from enough, and on until none does better."""
    mixture, cells = problem.mixture, problem.cells
    if mixture.components == 1 or (cells.labels != UNKNOWN).all():
        return climb(problem, even_start(problem)[None], record=True)  # nothing is hidden

    large = len(cells) > 4 * SKETCH_CELLS
    rough = (
        replace(problem, cells=sketch(mixture.family, cells, SKETCH_CELLS)) if large else problem
    )
    count = starts or min(15 * mixture.components, 60)
    # Only the best runs need the last digits, and those are polished below.
    brief = Schedule(patience=40)
    runs = climb(rough, spread_starts(rough, count, rng), brief, record=True)
    moves = max(4 * mixture.components, 24)
    for _ in range(mixture.components if starts is None and mixture.components > 2 else 0):
        best = runs.merit.max()
        points = reseeded_starts(rough, runs.points[runs.merit.argmax()], moves, rng)
        runs = _join(runs, climb(rough, points, brief, record=True))
        if not runs.merit.max() > best + same_height(best):
            break
    runs = _finish_on_all_cells(problem, runs) if large else _finish(problem, runs)
    if (runs.stops == DEGENERATE).all():
        runs = _join(runs, climb(problem, even_start(problem)[None], record=True))
    return runs


def _join(first: Runs, second: Runs) -> Runs:
    return Runs(
        np.concatenate([first.points, second.points]),
        np.concatenate([first.objective, second.objective]),
        np.concatenate([first.steps, second.steps]),
        np.concatenate([first.stops, second.stops]),
        first.paths + second.paths,
    )


def _finish(problem: Problem, runs: Runs) -> Runs:
    """Give more patience to the few best runs that ran out of it."""
    best = np.argsort(-runs.merit, kind="stable")[:3]
    unfinished = [run for run in best if runs.stops[run] not in (CONVERGED, DEGENERATE)]
    if unfinished:
        more = climb(problem, runs.points[unfinished], record=True)
        for index, run in enumerate(unfinished):
            _extend(runs, run, more, index, runs.paths[run])
    return runs


def _finish_on_all_cells(problem: Problem, runs: Runs) -> Runs:
    """Carry each optimum of the sketch over to the whole data, once for all starts that met it."""
    heights = np.where(runs.stops == DEGENERATE, np.nan, runs.objective)
    _, firsts, groups = np.unique(heights.round(3), return_index=True, return_inverse=True)
    more = climb(problem, runs.points[firsts], Schedule(patience=40), record=True)
    for run, group in enumerate(groups):
        # Heights on the sketch are not heights on the data, so only the start is kept of them.
        opening = runs.paths[run][:1].copy()
        opening[0, 1] = np.nan
        _extend(runs, run, more, group, opening)
    return runs


def _extend(runs: Runs, run: int, more: Runs, index: int, earlier: Array) -> None:
    path = more.paths[index].copy()
    path[:, 0] += runs.steps[run]
    runs.paths[run] = np.concatenate([earlier, path])
    runs.points[run], runs.objective[run] = more.points[index], more.objective[index]
    runs.steps[run] += more.steps[index]
    runs.stops[run] = more.stops[index]
