"""The search for the global maximum: many starts, each with its outcome kept."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial, singledispatch
from typing import Any

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array, Indices
from ppl_em.em.driver import CONVERGED, DEGENERATE, STEP_LIMIT, Runs, Schedule, climb, join
from ppl_em.em.gradient import GradientProblem
from ppl_em.em.optima import distinct_optima, objective_tolerance
from ppl_em.em.problem import Problem
from ppl_em.em.repairs import missed_cluster_starts, split_and_merge_starts
from ppl_em.em.starts import (
    even_start,
    off_edges,
    rearranged_starts,
    reseeded_starts,
    sketch,
    spread_starts,
)
from ppl_em.em.step import log_likelihood

MANY_CELLS = 2_000  # above this, starts are tried on a sketch of the data
SMALLEST_SKETCH = 400
MANY_SPIKES = 0.2  # of the starts; a stray few are in the nature of any unbounded likelihood
FINALISTS = 3  # the runs that get all the patience they need
WORTHWHILE = 0.01  # a gain in log-likelihood that earns another round of starts


@singledispatch
def search(problem: Problem, starts: int | None, rng: np.random.Generator) -> Runs:
    """Climb from `starts` spread points; by default from enough, and on until none does better."""
    mixture, cells = problem.mixture, problem.cells
    if mixture.components == 1 or (cells.labels != UNKNOWN).all():
        return climb(problem, even_start(problem)[None], record=True)  # nothing is hidden

    if len(cells.rows) <= MANY_CELLS:
        runs = _explore(problem, starts, rng)
    else:
        enough = min(20 * len(mixture.packing.entries), 500 + 5 * mixture.dimension)
        size = min(max(SMALLEST_SKETCH, enough), MANY_CELLS)
        rough = replace(problem, cells=sketch(mixture.family, cells, size))
        runs = _explore(rough, starts, rng)
        finer = len(cells.rows) > 30 * size
        if finer:
            rough = replace(problem, cells=sketch(mixture.family, cells, 10 * size))
            _carry_over(rough, runs, size, finalists=4 * FINALISTS)
            runs = runs if starts else _improve(rough, runs, _repairs)
            size *= 10
        _carry_over(problem, runs, size, FINALISTS)
        # A sketch can hide a cluster, so its answer has to stand on all the cells.
        repairs = missed_cluster_starts if finer else _repairs
        runs = runs if starts else _improve(problem, runs, repairs)
    _finish(problem, runs)
    return _unless_spiked(problem, runs, partial(_last_resort, problem, rng))


@search.register
def _(problem: GradientProblem, starts: int | None, rng: np.random.Generator) -> Runs:
    components = problem.mixture.components
    points = spread_starts(problem, starts or min(12 * components - 11, 48), rng)
    runs = climb(problem, points, _brief(problem), record=True)
    if starts is None and components > 1:
        runs = _improve(problem, runs, _repairs, partial(rearranged_starts, rng=rng))
    _finish(problem, runs)
    return _unless_spiked(problem, runs, partial(even_start, problem))


def _unless_spiked(problem: Problem, runs: Runs, with_twins: Callable[[], Array]) -> Runs:
    """Where spikes are common, add a run from a start with identical components."""
    if (runs.stops == DEGENERATE).mean() < MANY_SPIKES:
        return runs
    start = with_twins()[None]
    last = climb(problem, start, record=True)
    if last.stops[0] == DEGENERATE:  # rounding can part the twins, which are a fixed point
        still = climb(problem, start, Schedule(1, accelerate=False, rule="gain"), record=True)
        last = still if still.stops[0] == CONVERGED else last
    return join(runs, last)


def _last_resort(problem: Problem, rng: np.random.Generator) -> Array:
    """The best fit with a component fewer, and one of them doubled: nothing lower may win."""
    mixture = problem.mixture
    if mixture.fixed or mixture.labelled:
        return even_start(problem)
    smaller = replace(mixture, names=mixture.names[:-1]).symmetric(problem.cells)
    runs = search(replace(problem, mixture=smaller, use_prior=False), None, rng)
    best = smaller.packing.unpack(runs.points[runs.valid_objective.argmax()])
    k = int(best["weights"].argmax())
    twins = smaller.permute(best, np.array([*range(smaller.components), k]))
    twins["weights"][[k, -1]] /= 2
    return problem.packed(twins)


def _brief(problem: Problem) -> Schedule:
    """Only the best runs need the last digits, so the others get less patience if it is costly."""
    work = len(problem.cells.rows) * problem.mixture.components * len(problem.packing.entries)
    return Schedule(patience=int(np.clip(1e5 / work, 4, 40)))


def _explore(problem: Problem, starts: int | None, rng: np.random.Generator) -> Runs:
    components, brief = problem.mixture.components, _brief(problem)
    points = spread_starts(problem, starts or min(15 * components, 60), rng)
    runs = climb(problem, points, brief, record=True)
    if starts is not None:
        return runs

    def repairs(problem: Problem, best: Array) -> Array:
        reseeded = reseeded_starts(problem, best, max(4 * components, 24), rng)
        return np.concatenate([_repairs(problem, best), reseeded])

    rearranged = partial(rearranged_starts, rng=rng)
    if components > 2:
        return _improve(problem, runs, repairs, rearranged)
    # With two components, the spread starts have tried the ways to split the data already. But
    # measurements, unlike counts, can form a cluster too tight for any of them to find.
    if problem.mixture.family.discrete:
        return _improve(problem, runs, rearranged)
    return _improve(problem, runs, missed_cluster_starts, rearranged)


def _repairs(problem: Problem, best: Array) -> Array:
    return np.concatenate(
        [split_and_merge_starts(problem, best), missed_cluster_starts(problem, best)]
    )


def _improve(problem: Problem, runs: Runs, *proposals: Callable[[Any, Array], Array]) -> Runs:
    """Climb from the starts that the best run suggests, until no proposal leads higher."""
    for _ in range(2 * problem.mixture.components):
        best, objective = runs.points[runs.valid_objective.argmax()], runs.valid_objective.max()
        for propose in proposals:
            if len(points := propose(problem, best)):
                runs = join(runs, _race(problem, points, objective))
            if runs.valid_objective.max() > objective + WORTHWHILE:
                break
        else:
            break
    return runs


def _race(problem: Problem, points: Array, to_beat: float) -> Runs:
    """Climb from each point. On many cells, only the leaders after a few steps go further."""
    if len(problem.cells.rows) <= MANY_CELLS:
        return climb(problem, points, _brief(problem), record=True)
    runs = climb(problem, points, Schedule(plain_steps=4, accelerate=False), record=True)
    leaders = np.argsort(-runs.valid_objective, kind="stable")[:FINALISTS]
    # One that trails by a great deal, and by hundreds of its last gain, would not catch up.
    gains = np.array([np.ptp(runs.paths[run][-2:, 1]) for run in leaders])
    leaders = leaders[~(to_beat - runs.valid_objective[leaders] > 1_000 + 200 * gains)]
    if not len(leaders):
        return runs
    more = climb(problem, runs.points[leaders], _brief(problem), record=True)
    for run, path, stop in zip(leaders, more.paths, more.stops, strict=True):
        _extend(runs, np.array([run]), path[1:], stop)
    return runs


def _carry_over(problem: Problem, runs: Runs, size: int, finalists: int) -> None:
    """Move runs from a sketch of this size to more cells. Those that met go on as one."""
    objectives = np.where(runs.stops == DEGENERATE, np.nan, runs.objective).round(3)
    _, firsts, groups = np.unique(objectives, return_index=True, return_inverse=True)
    # What the sketch never saw may be possible after all.
    inside = even_start(problem)
    points = np.array([off_edges(problem, point, inside) for point in runs.points[firsts]])
    scores = _scored(problem, points)
    leaders = np.argsort(-np.nan_to_num(scores.valid_objective, nan=-np.inf), kind="stable")[
        :finalists
    ]
    # A fit to the sketch is off by about a unit for each parameter, scaled up to the data's size.
    # A run that trails by far more than runs differ in that cannot catch up.
    units = min(2 * len(problem.packing.entries), 60 + problem.mixture.dimension / 4)
    margin = 50 + units * problem.cells.counts.sum() / size
    leaders = leaders[
        ~(scores.valid_objective[leaders] < scores.valid_objective[leaders[0]] - margin)
    ]
    more = climb(problem, points[leaders], _brief(problem), record=True)

    for run, path in enumerate(runs.paths):
        # The objective on the sketch is not that on the data, so only the start is kept.
        runs.paths[run] = path[:1].copy()
        runs.paths[run][0, 1] = np.nan
    for group in range(len(firsts)):
        source, index = (more, list(leaders).index(group)) if group in leaders else (scores, group)
        _extend(runs, np.flatnonzero(groups == group), source.paths[index], source.stops[index])


@np.errstate(all="ignore")
def _scored(problem: Problem, points: Array) -> Runs:
    """Runs that stop where they start. They take an E-step each, and no M-step."""
    mixture, points = problem.mixture, problem.feasible(points)
    parts = (mixture.packing.unpack(points[part]) for part in problem.blocks(len(points)))
    objective = np.concatenate([log_likelihood(mixture, problem.cells, x) for x in parts])
    if problem.use_prior:
        objective += mixture.log_prior(mixture.packing.unpack(points))
    steps = np.zeros(len(points), np.int64)
    stops = np.where(problem.degenerate(points), DEGENERATE, STEP_LIMIT).astype(object)
    paths = np.column_stack([steps, objective, points])[:, None]
    return Runs(points, objective, steps, stops, [*paths])


def _finish(problem: Problem, runs: Runs) -> None:
    """Finish the best runs, and check that no optimum is merely stuck on an edge."""
    best = np.argsort(-runs.valid_objective, kind="stable")[:FINALISTS]
    objectives = np.unique(runs.objective[best[runs.stops[best] == STEP_LIMIT]])
    if groups := [np.flatnonzero(runs.objective == objective) for objective in objectives]:
        more = climb(problem, runs.points[[group[0] for group in groups]], record=True)
        for group, path, stop in zip(groups, more.paths, more.stops, strict=True):
            _extend(runs, group, path[1:], stop)

    if (problem.packing.parameter_scale(runs.points[runs.stops == CONVERGED]) > 1e-9).all():
        return
    inside = even_start(problem)
    groups = distinct_optima(problem, runs)[: 2 * FINALISTS]
    points = np.array([off_edges(problem, runs.points[group[0]], inside) for group in groups])
    more = climb(problem, points, _brief(problem), record=True)
    for group, path, stop, objective in zip(
        groups, more.paths, more.stops, more.valid_objective, strict=True
    ):
        if objective > runs.objective[group[0]] + objective_tolerance(objective):
            _extend(runs, group, path[path[:, 1] > runs.objective[group[0]]], stop)


def _extend(runs: Runs, members: Indices, path: Array, stop: str) -> None:
    """Continue some runs along one further path."""
    for run in members:
        own = path.copy()
        own[:, 0] += runs.steps[run]
        runs.paths[run] = np.concatenate([runs.paths[run], own])
        end = runs.paths[run][-1]
        runs.steps[run], runs.objective[run], runs.points[run] = end[0], end[1], end[2:]
        runs.stops[run] = stop
