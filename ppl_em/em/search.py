"""The search for the global maximum: many starts, and then repairs of the best."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.driver import CONVERGED, DEGENERATE, STEP_LIMIT, Runs, Schedule, climb, join
from ppl_em.em.problem import Problem
from ppl_em.em.repairs import (
    HOPELESS,
    WORST,
    missed_cluster_starts,
    reordered_starts,
    reseeded_starts,
    split_and_merge_starts,
)
from ppl_em.em.starts import NEAR_EDGE, even_start, off_edges, sketch, spread_starts

STARTS_PER_COMPONENT = 12  # or half as many, where the M-step has no formula and is slow
PRIOR_STARTS = 6
# With more maxima some may be unseen, so the best of many draws from the prior are starts too.
MANY_MAXIMA, SCREENED, BEST_SCREENED = 5, 1_000, 24
MOST_STARTS = 40  # with more components a fresh start seldom gets all right, but repairs do
WORTHWHILE = 0.01  # a gain in log-likelihood that earns another round of repairs
JUMP_WORK, FEWEST_JUMPS, MOST_JUMPS = 1e5, 8, 100  # for each run: that work over its cells
FINALISTS, LONGER = 3, 5  # so many of the best runs go on for so many times as long
JUST_INSIDE = 1e-6  # of an entry's unit
MANY_SPIKES = 0.2  # of the starts; a stray few are in the nature of any unbounded likelihood

MANY_CELLS = 2_000  # above this, starts are tried on a sketch of the data
SMALLEST_SKETCH = 400
FINER = 10  # a second sketch is so many times as large, if the data are far larger still
ROUGH = 0.02  # a gain too small to change the order of the runs, were each cell one row
LEVEL = 5  # such gains: runs that end so close on a sketch are taken to have met
SEMIFINALISTS = 12  # the runs that go on from the first sketch to the second
TRIAL_STEPS = 4  # on many cells, these tell which repairs are worth going on with
CATCH_UP_STEPS = 200  # a run that is far behind is credited with its last gain so many times


def search(problem: Problem, starts: int | None, seed: int) -> Runs:
    """Climb from `starts` spread points; by default from enough, and on until none does better."""
    if problem.mixture.components == 1 or (problem.cells.labels != UNKNOWN).all():
        return climb(problem, even_start(problem)[None], record=True)  # nothing is hidden

    stages = [*_sketches(problem), problem]
    first, rng = stages[0], np.random.default_rng(seed)
    points = _usual_starts(first, rng) if starts is None else spread_starts(first, starts, rng)
    runs = climb(first, points, _brief(first), record=True)
    for number, stage in enumerate(stages):
        if number > 0:
            _carry_over(runs, stages[number - 1], stage)
        if starts is None:
            runs = _repaired(runs, stage, number, rng)
    if starts is None and problem.mixture.finisher:
        runs = _with_prior_starts(problem, runs, rng)
    _leave_edges(problem, runs)
    _finish(problem, runs)
    spikes = runs.stops == DEGENERATE
    # Spikes on a sketch say nothing of the data, unless they have left no other run.
    if spikes.mean() >= MANY_SPIKES and (first is problem or spikes.all()):
        runs = join(runs, twins := _with_twins(problem, seed))
        if starts is None and twins.highest == runs.highest:  # a spike suggests no sound starts
            _finish(problem, runs := _repaired(runs, problem, 0, rng))
    return runs


def _brief(stage: Problem) -> Schedule:
    """Only the best runs need the last digits, so others get fewer jumps if those are costly."""
    jumps = int(np.clip(JUMP_WORK / len(stage.cells.rows), FEWEST_JUMPS, MOST_JUMPS))
    return Schedule(jumps=jumps, negligible=_negligible(stage))


def _negligible(stage: Problem) -> float:
    """A gain not worth waiting for. A sketch magnifies its own noise, as each cell counts many."""
    return ROUGH * (stage.magnified - 1)


def _starts_each(problem: Problem) -> int:
    return STARTS_PER_COMPONENT // 2 if problem.mixture.finisher else STARTS_PER_COMPONENT


def _usual_starts(problem: Problem, rng: np.random.Generator) -> Array:
    components = problem.mixture.components
    points = spread_starts(problem, min(_starts_each(problem) * components, MOST_STARTS), rng)
    if components > 2:
        return points
    # Merging two components leaves the same fit whatever they were, so repairs need not wait.
    pooled = even_start(problem)
    reseeded = reseeded_starts(problem, pooled, _starts_each(problem) // 2, rng)
    return np.concatenate([points, reseeded, split_and_merge_starts(problem, pooled)])


def _with_prior_starts(problem: Problem, runs: Runs, rng: np.random.Generator) -> Runs:
    """An M-step that is a search can have several maxima itself, which no share of cells tells."""
    draw, pack = partial(problem.mixture.draw_prior, problem.cells), problem.packing.pack
    if not len(points := pack(draw(PRIOR_STARTS, rng))):
        return runs
    runs = _with_maxima(problem, runs, points)
    if len(runs.level_groups(WORTHWHILE)) <= MANY_MAXIMA:
        return runs
    points = pack(draw(SCREENED, rng))
    best = np.argsort(-problem.objective(points))[:BEST_SCREENED]
    return _with_maxima(problem, runs, points[best])


def _with_maxima(problem: Problem, runs: Runs, points: Array) -> Runs:
    """Further runs, of which those count that reach a maximum, or go higher than all before."""
    more = climb(problem, points, record=True)
    keep = more.stops == CONVERGED
    keep[more.ranked[0]] |= more.highest > runs.highest + WORTHWHILE
    return join(runs, Runs(more.ends[keep], more.stops[keep], [*compress(more.paths, keep)]))


def _repaired(runs: Runs, stage: Problem, sketches: int, rng: np.random.Generator) -> Runs:
    """Climb from the starts that the best run suggests, until none leads higher.

    The more `sketches` have gone before, the less is left to try: after two, only small clusters.
    """
    components, is_whole = stage.mixture.components, stage.magnified == 1
    largest = 1 if sketches < 2 else WORST  # the weight of what may still be missing
    for _ in range(2 * components):  # enough to move every component twice
        best = runs.points[runs.ranked[0]]
        # An empty component with a fixed value cannot be moved, so it needs weight to take cells.
        weights = stage.mixture.weights(stage.packing.unpack(best))
        if stage.mixture.fixed and weights.min() < NEAR_EDGE:
            best = stage.feasible(off_edges(stage, best, even_start(stage)))
        starts = [reordered_starts(stage, best)]
        if is_whole or sketches:
            starts.append(missed_cluster_starts(stage, best, largest))
        if components > 2 and sketches < 2:
            starts.append(split_and_merge_starts(stage, best))
        if components > 2 and not sketches:
            starts.append(reseeded_starts(stage, best, _starts_each(stage) // 2, rng))
        points = np.concatenate(starts)
        if len(stage.cells.rows) > MANY_CELLS:
            points = _promising(stage, points, runs.highest, largest)
        if not len(points):
            break
        more = climb(stage, points, _brief(stage), record=True)
        gained = more.highest > runs.highest + WORTHWHILE + _negligible(stage)
        if gained or is_whole:  # the others on a sketch are not worth scoring on all cells
            runs = join(runs, more)
        if not gained:
            break
    return runs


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
    enough = min(20 * len(mixture.packing.entries), 500 + 5 * mixture.dimension, MANY_CELLS)
    size = max(SMALLEST_SKETCH, enough)
    sizes = [size, FINER * size] if len(cells.rows) > 3 * FINER * size else [size]
    sketches = (sketch(mixture.family, cells, size) for size in sizes)
    return [
        replace(problem, cells=few, magnified=len(cells.rows) / len(few.rows)) for few in sketches
    ]


def _carry_over(runs: Runs, rough: Problem, problem: Problem) -> None:
    """Move runs from a sketch to more cells. Those that met go on as one, if they might win."""
    groups = runs.level_groups(LEVEL * _negligible(rough))
    # What the sketch never saw may be possible after all.
    points = problem.feasible(off_edges(problem, runs.firsts(groups), even_start(rough)))
    rows = np.column_stack([np.zeros(len(points)), problem.objective(points), points])
    # The objective on the sketch is not that on the data, so only each start is kept.
    runs.paths[:] = [np.r_[0, np.nan, path[0, 2:]][None] for path in runs.paths]
    for group, row, spike in zip(groups, rows, problem.degenerate(points), strict=True):
        runs.extend(group, row[None], DEGENERATE if spike else STEP_LIMIT)

    # A fit to the sketch is off by about a unit for each parameter, scaled up to the data's size.
    # A run that trails by far more than runs differ in that cannot catch up.
    units = min(2 * len(problem.packing.entries), 60 + problem.mixture.dimension / 4)
    least = runs.highest - 50 - units * problem.cells.counts.sum() / len(rough.cells)
    groups = runs.level_groups()[: FINALISTS if problem.magnified == 1 else SEMIFINALISTS]
    groups = [group for group in groups if runs.valid_objective[group[0]] >= least]
    runs.go_on(groups, climb(problem, runs.firsts(groups), _brief(problem), record=True))


@np.errstate(all="ignore")
def _leave_edges(problem: Problem, runs: Runs) -> None:
    """A run can stall on an edge from which the objective rises. From just inside, it goes on."""
    scale, groups = problem.packing.parameter_scale, runs.level_groups()
    groups = [group for group in groups if runs.stops[group[0]] == CONVERGED]
    ends = runs.firsts(groups)
    on_edge = scale(ends) < JUST_INSIDE * problem.packing.units(ends)
    if not (problem.mixture.closed_form and (on_edge & problem.mixture.estimated).any()):
        return
    even = even_start(problem)
    inside = problem.feasible(np.where(on_edge, ends + JUST_INSIDE * (even - ends), ends))
    leaving = on_edge & (scale(problem.step(inside)[0]) > 1.01 * scale(inside))
    if len(rising := np.flatnonzero(leaving.any(axis=-1))):
        more = climb(problem, inside[rising], _brief(problem), record=True)
        runs.go_on([groups[each] for each in rising], more)


def _finish(problem: Problem, runs: Runs) -> None:
    """Give the best runs more jumps, and then whichever leads all that it needs."""
    longer = Schedule(jumps=LONGER * _brief(problem).jumps)
    for count, schedule in (FINALISTS, longer), (1, Schedule()), (1, Schedule()):  # one may spike
        best = runs.ranked[:count]
        unfinished = best[runs.stops[best] == STEP_LIMIT]
        if groups := [group for group in runs.level_groups() if group[0] in unfinished]:
            runs.go_on(groups, climb(problem, runs.firsts(groups), schedule, record=True))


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
