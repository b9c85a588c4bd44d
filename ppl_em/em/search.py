"""The search for the global maximum: many starts, and then repairs of the best."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array, Indices
from ppl_em.em.driver import CONVERGED, DEGENERATE, STEP_LIMIT, Runs, Schedule, climb, join
from ppl_em.em.optima import distinct_optima, objective_tolerance
from ppl_em.em.problem import Problem
from ppl_em.em.repairs import (
    WORST,
    missed_cluster_starts,
    reordered_starts,
    reseeded_starts,
    split_and_merge_starts,
)
from ppl_em.em.starts import even_start, off_edges, sketch, spread_starts
from ppl_em.em.step import log_likelihood

Repair = Callable[[Problem, Array], Array]  # from the best point to starts

STARTS_PER_COMPONENT = 12  # or half as many, where the M-step has no formula and is slow
PRIOR_STARTS = 6
MOST_STARTS = 40  # with more components a fresh start seldom gets all right, but repairs do
WORTHWHILE = 0.01  # a gain in log-likelihood that earns another round of repairs
FINALISTS = 3  # the runs that get all the steps they need
MANY_SPIKES = 0.2  # of the starts; a stray few are in the nature of any unbounded likelihood

MANY_CELLS = 2_000  # above this, starts are tried on a sketch of the data
SMALLEST_SKETCH = 400
FINER = 10  # a second sketch is so many times as large, if the data are far larger still
ROUGH = 0.003  # a gain too small to change the order of the runs, were each cell one row
LEVEL = 10  # such gains: runs that end so close on a sketch are taken to have met
SEMIFINALISTS = 12  # the runs that go on from the first sketch to the second
TRIAL_STEPS = 4  # on many cells, these tell which repairs are worth going on with
HOPELESS = 1_000  # a run so far behind does not catch up, unless it is still climbing fast:
CATCH_UP_STEPS = 200  # it is credited with its last gain so many times


def search(problem: Problem, starts: int | None, seed: int) -> Runs:
    """Climb from `starts` spread points; by default from enough, and on until none does better."""
    if problem.mixture.components == 1 or (problem.cells.labels != UNKNOWN).all():
        return climb(problem, even_start(problem)[None], record=True)  # nothing is hidden

    stages = [*_sketches(problem), problem]
    first, rng = stages[0], np.random.default_rng(seed)
    points = _usual_starts(first, rng) if starts is None else spread_starts(first, starts, rng)
    runs = climb(first, points, _brief(first, problem), record=True)
    for number, stage in enumerate(stages):
        if number > 0:
            _carry_over(runs, stages[number - 1], stage, problem)
        if starts is None:
            repairs = _repairs(problem, number, stage is problem, rng)
            runs = _repaired(runs, stage, problem, repairs, _largest_missed(number))
    if starts is None and problem.mixture.finisher:
        runs = _with_prior_starts(problem, runs, rng)
    _finish(problem, runs)
    spikes = runs.stops == DEGENERATE
    # Spikes on a sketch say nothing of the data, unless they have left no other run.
    if spikes.mean() >= MANY_SPIKES and (first is problem or spikes.all()):
        runs = join(runs, _with_twins(problem, seed))
    return runs


def _starts_each(problem: Problem) -> int:
    return STARTS_PER_COMPONENT // 2 if problem.mixture.finisher else STARTS_PER_COMPONENT


def _usual_starts(problem: Problem, rng: np.random.Generator) -> Array:
    mixture, each = problem.mixture, _starts_each(problem)
    points = spread_starts(problem, min(each * mixture.components, MOST_STARTS), rng)
    if mixture.components > 2:
        return points
    # Merging two components leaves the same fit whatever they were, so repairs need not wait.
    pooled = even_start(problem)
    reseeded = reseeded_starts(problem, pooled, each // 2, rng)
    return np.concatenate([points, reseeded, split_and_merge_starts(problem, pooled)])


def _with_prior_starts(problem: Problem, runs: Runs, rng: np.random.Generator) -> Runs:
    """An M-step that is a search can have several maxima itself, which no share of cells tells."""
    points = problem.packing.pack(problem.mixture.draw_prior(problem.cells, PRIOR_STARTS, rng))
    if not len(points):
        return runs
    more = climb(problem, points, record=True)
    higher = more.valid_objective > runs.valid_objective.max() + WORTHWHILE
    return (
        join(runs, Runs.of([*compress(more.paths, higher)], more.stops[higher]))
        if higher.any()
        else runs
    )


def _largest_missed(stage: int) -> float:
    """As a weight. After two sketches, all that can be missing is a cluster too small for them."""
    return 1.0 if stage < 2 else WORST


def _repairs(
    problem: Problem, stage: int, all_cells: bool, rng: np.random.Generator
) -> list[Repair]:
    """Those worth their cost on the cells that follow `stage` sketches."""
    repairs: list[Repair] = [reordered_starts]
    if all_cells or stage == 1:
        repairs.append(partial(missed_cluster_starts, largest=_largest_missed(stage)))
    if stage < 2 and problem.mixture.components > 2:
        repairs.append(split_and_merge_starts)
    if stage == 0 and problem.mixture.components > 2:
        repairs.append(partial(reseeded_starts, each=_starts_each(problem) // 2, rng=rng))
    return repairs


def _repaired(
    runs: Runs, stage: Problem, whole: Problem, repairs: list[Repair], largest: float
) -> Runs:
    """Climb from the starts that the best run suggests, until none leads higher."""
    for _ in range(2 * stage.mixture.components):  # enough to move every component twice
        best, objective = runs.points[runs.ranked[0]], runs.valid_objective.max()
        points = np.concatenate([repair(stage, best) for repair in repairs])
        if len(points) and len(stage.cells.rows) > MANY_CELLS:
            points = _promising(stage, points, objective, largest)
        if not len(points):
            break
        more = climb(stage, points, _brief(stage, whole), record=True)
        gained = more.valid_objective.max() > objective + WORTHWHILE + _negligible(stage, whole)
        if gained or stage is whole:  # the others on a sketch are not worth scoring on all cells
            runs = join(runs, more)
        if not gained:
            break
    return runs


def _negligible(stage: Problem, whole: Problem) -> float:
    """A gain not worth waiting for. A sketch magnifies its own noise, as each cell counts many."""
    return 0.0 if stage is whole else ROUGH * len(whole.cells.rows) / len(stage.cells.rows)


def _brief(stage: Problem, whole: Problem) -> Schedule:
    """Only the best runs need the last digits, so others get fewer jumps if those are costly."""
    jumps = int(np.clip(2e5 / len(stage.cells.rows), 10, 100))
    return Schedule(jumps=jumps, negligible=_negligible(stage, whole))


def _promising(problem: Problem, points: Array, to_beat: float, largest: float) -> Array:
    """Where the few starts that lead after some plain steps have got to, if they might win."""
    while len(points):
        runs = climb(problem, points, Schedule(TRIAL_STEPS, accelerate=False), record=True)
        last_gains = np.array([np.ptp(path[-2:, 1]) for path in runs.paths])
        weights = problem.mixture.weights(problem.packing.unpack(runs.points))
        last_gains[weights.min(axis=-1) > largest] = 0  # it only heads for what the sketches found
        behind = to_beat - runs.valid_objective - HOPELESS
        leaders = runs.ranked[:FINALISTS]
        points = runs.points[leaders[(behind < CATCH_UP_STEPS * last_gains)[leaders]]]
        if behind.min() < 0:
            break
    return points


def _sketches(problem: Problem) -> list[Problem]:
    """The problem on fewer cells, the fewest first: none, one or two."""
    mixture, cells = problem.mixture, problem.cells
    if len(cells.rows) <= MANY_CELLS or not mixture.closed_form:  # a PyMC model holds its own rows
        return []
    # Twenty cells an entry while that is cheap, and never much less than five a parameter.
    enough = min(20 * len(mixture.packing.entries), 500 + 5 * mixture.dimension)
    sizes = [min(max(SMALLEST_SKETCH, enough), MANY_CELLS)]
    if len(cells.rows) > 3 * FINER * sizes[0]:
        sizes.append(FINER * sizes[0])
    stages = []
    for size in sizes:
        few = sketch(mixture.family, cells, size)
        # A sketch of one column is its quantiles, which form no chance clumps as a sample does.
        magnified = len(cells.rows) / len(few.rows) if cells.values.shape[-1] > 1 else 1.0
        stages.append(replace(problem, cells=few, magnified=magnified))
    return stages


def _carry_over(runs: Runs, rough: Problem, problem: Problem, whole: Problem) -> None:
    """Move runs from a sketch to more cells. Those that met go on as one, if they might win."""
    groups = _level_groups(runs, LEVEL * _negligible(rough, whole))
    # What the sketch never saw may be possible after all.
    points = off_edges(problem, runs.points[[group[0] for group in groups]], even_start(rough))
    scored = _scored(problem, points)
    # A fit to the sketch is off by about a unit for each parameter, scaled up to the data's size.
    # A run that trails by far more than runs differ in that cannot catch up.
    units = min(2 * len(problem.packing.entries), 60 + problem.mixture.dimension / 4)
    margin = 50 + units * problem.cells.counts.sum() / len(rough.cells)
    leaders = scored.ranked[: FINALISTS if problem is whole else SEMIFINALISTS]
    leaders = leaders[scored.valid_objective[leaders] >= scored.valid_objective.max() - margin]
    more = climb(problem, points[leaders], _brief(problem, whole), record=True)
    for leader, path, stop in zip(leaders, more.paths, more.stops, strict=True):
        scored.paths[leader], scored.stops[leader] = path, stop

    for run, path in enumerate(runs.paths):
        # The objective on the sketch is not that on the data, so only the start is kept.
        runs.paths[run] = path[:1].copy()
        runs.paths[run][0, 1] = np.nan
    for group, path, stop in zip(groups, scored.paths, scored.stops, strict=True):
        runs.extend(group, path, stop)


def _level_groups(runs: Runs, gap: float) -> list[Indices]:
    """The runs that ended about equally high, best first. The spikes make one group."""
    ranked = runs.ranked
    objective = runs.valid_objective[ranked]
    return np.split(ranked, np.flatnonzero(objective[1:] < objective[:-1] - gap) + 1)


@np.errstate(all="ignore")
def _scored(problem: Problem, points: Array) -> Runs:
    """Runs that stop where they start. They take an E-step each, and no M-step."""
    mixture, points = problem.mixture, problem.feasible(points)
    parts = (mixture.packing.unpack(points[part]) for part in problem.blocks(len(points)))
    objective = np.concatenate([log_likelihood(mixture, problem.cells, x) for x in parts])
    if problem.use_prior:
        objective += mixture.log_prior(mixture.packing.unpack(points))
    paths = np.column_stack([np.zeros(len(points)), objective, points])[:, None]
    return Runs.of(
        list(paths), np.where(problem.degenerate(points), DEGENERATE, STEP_LIMIT).tolist()
    )


def _finish(problem: Problem, runs: Runs) -> None:
    """Finish the best runs, and check that no optimum is merely stuck on an edge."""
    best = runs.ranked[:FINALISTS]
    objectives = np.unique(runs.objective[best[runs.stops[best] == STEP_LIMIT]])
    if groups := [np.flatnonzero(runs.objective == objective) for objective in objectives]:
        more = climb(problem, runs.points[[group[0] for group in groups]], record=True)
        for group, path, stop in zip(groups, more.paths, more.stops, strict=True):
            runs.extend(group, path[1:], stop)

    if (problem.packing.parameter_scale(runs.points[runs.stops == CONVERGED]) > 1e-9).all():
        return
    groups = distinct_optima(problem, runs)[: 2 * FINALISTS]
    points = off_edges(problem, runs.points[[group[0] for group in groups]], even_start(problem))
    more = climb(problem, points, _brief(problem, problem), record=True)
    for group, path, stop, objective in zip(
        groups, more.paths, more.stops, more.valid_objective, strict=True
    ):
        if objective > runs.objective[group[0]] + objective_tolerance(objective):
            runs.extend(group, path[path[:, 1] > runs.objective[group[0]]], stop)


def _with_twins(problem: Problem, seed: int) -> Runs:
    """Where spikes are common: the best fit with a component fewer, and one of them doubled.

    The same seed gives that very fit, so a further component never fits worse.
    """
    mixture = problem.mixture
    if mixture.fixed or mixture.labelled or not mixture.closed_form:
        start = even_start(problem)
    else:
        smaller = replace(mixture, names=mixture.names[:-1]).symmetric(problem.cells)
        runs = search(Problem(smaller, problem.cells), None, seed)
        best = smaller.packing.unpack(runs.points[runs.ranked[0]])
        k = int(best["weights"].argmax())
        twins = smaller.permute(best, np.array([*range(smaller.components), k]))
        twins["weights"][[k, -1]] /= 2
        start = mixture.packing.pack(twins | mixture.weighting.constant(twins["weights"]))
    run = climb(problem, start[None], record=True)
    if run.stops[0] == DEGENERATE:  # rounding can part the twins, which are a fixed point
        still = climb(problem, start[None], Schedule(1, accelerate=False, rule="gain"), record=True)
        return still if still.stops[0] == CONVERGED else run
    return run
