"""The loop that moves a batch of runs until each has a reason to stop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Indices
from ppl_em.em.moves import State, aitken, begin, distance_left, plain, slowness, squarem
from ppl_em.em.problem import Problem, blocks
from ppl_em.em.step import Iteration, log_likelihood, plain_em
from ppl_em.limits import MOST_WHOLE_PATHS
from ppl_em.model.mixture import Finisher

Move = Callable[[Problem, State], tuple[State, int]]

RULES = ("distance", "change", "gain")
CONVERGED, STEP_LIMIT, DEGENERATE = "converged", "step limit", "degenerate"
RISING = "still rising"  # a search that needs no gradient kept finding higher points

AITKEN_ENTRIES = 120  # with more, Aitken's matrix costs more steps than it saves
SQUAREMS_PER_AITKEN = 10  # what then takes the place of each of its jumps
# On a perfectly flat ridge there is no fixed point to near, but nothing to gain either. A run stops
# after so many of Aitken's jumps in a row gain nothing, by when their length has grown 15,000-fold.
STALLED_JUMPS, NO_GAIN = 6, 1e-11
SPIKE_CHECK = 30  # moves between looks for a spike, on which rounding can keep a run from settling
STEPS_BEFORE_FINISH = 2  # of EM, which choose the maximum that a direct search then reaches
KEPT_MOVES = 8  # of each run where there are very many: enough to draw its path


@dataclass(frozen=True)
class Schedule:
    """Which moves to make, and when a run is done."""

    plain_steps: int = 0
    accelerate: bool = True
    rule: str = "distance"  # or the textbook's: "change" in the parameters, "gain" in likelihood
    tolerance: float = 1e-8
    aitken_jumps: int = 300  # at most; far more than any run needs that can still gain
    negligible: float = 0.0  # a gain not worth waiting for, where only the objective matters
    squarem_jumps: int | None = None  # at most, before Aitken's, if not the usual number

    def moves(self, entries: int) -> Iterator[Move]:
        steps = repeat(plain, self.plain_steps)
        if not self.accelerate:
            return steps
        if entries > AITKEN_ENTRIES:
            jumps = self.squarem_jumps or SQUAREMS_PER_AITKEN * self.aitken_jumps
            return chain(steps, repeat(squarem, jumps))
        jumps = self.squarem_jumps or 10 + 2 * entries  # about as costly as three of Aitken's
        return chain(steps, repeat(squarem, jumps), repeat(aitken, self.aitken_jumps))


@dataclass(frozen=True, eq=False)
class Runs:
    """The outcome of each run. `objective` belongs to `points`, not to the step before."""

    points: Array  # (run, entry)
    objective: Array
    steps: NDArray[np.int64]
    stops: NDArray[np.object_]
    paths: list[Array]  # if recorded, for each run: rows of (steps, objective, *point)

    @classmethod
    def of(cls, paths: Sequence[Array], stops: Iterable[str]) -> Runs:
        """The runs that took these paths."""
        ends, reasons = np.array([path[-1] for path in paths]), np.array(list(stops), object)
        return cls(ends[:, 2:], ends[:, 1], ends[:, 0].astype(np.int64), reasons, list(paths))

    @property
    def valid_objective(self) -> Array:
        """The objective, with spikes ranked below everything else."""
        return np.where(
            (self.stops == DEGENERATE) | np.isnan(self.objective), -np.inf, self.objective
        )

    @property
    def ranked(self) -> Indices:
        """The runs, best first; and then the spikes, highest first."""
        return np.lexsort((-self.objective, -self.valid_objective))

    def extend(self, members: Indices, path: Array, stop: str) -> None:
        """Continue some runs along one further path."""
        for run in members:
            own = path.copy()
            own[:, 0] += self.steps[run]
            self.paths[run] = np.concatenate([self.paths[run], own])
            end = self.paths[run][-1]
            self.steps[run], self.objective[run], self.points[run] = end[0], end[1], end[2:]
            self.stops[run] = stop


@np.errstate(all="ignore")
def climb(
    problem: Problem, points: Array, schedule: Schedule | None = None, *, record: bool = False
) -> Runs:
    """Run EM from each of `points` (run, entry), all at once."""
    schedule, (runs, entries) = schedule or Schedule(), points.shape
    if schedule.accelerate and (finisher := problem.mixture.finisher):
        return _finished(problem, points, finisher)
    # Aitken's matrices take the most memory, and need not fit in the cache.
    if len(parts := list(blocks(runs, min(entries, AITKEN_ENTRIES) ** 2 // 16 + 1))) > 1:
        each = (climb(problem.take(x), points[x], schedule, record=record) for x in parts)
        return join(*(_thinned(part, runs) for part in each))

    going, state = problem, begin(problem, problem.feasible(points))
    points, objective = state.point.copy(), state.objective.copy()
    steps, stops = np.zeros(runs, np.int64), np.full(runs, STEP_LIMIT, object)
    active, stalled, taken = np.arange(runs), np.zeros(runs), 0
    history = [(active, taken, state)]
    for number, move in enumerate(schedule.moves(entries), start=1):
        before = state
        state, cost = move(going, before)
        taken += cost
        broken = ~np.isfinite(state.objective)
        if broken.any():
            state = state.unless(broken, before)
        done = _is_done(schedule, going, before, state)
        if move is aitken:
            least = max(schedule.negligible, NO_GAIN) + going.noise(state.objective)
            stalled = np.where(state.objective - before.objective < least, stalled + 1, 0)
            done |= stalled >= (STALLED_JUMPS / 2 if schedule.negligible else STALLED_JUMPS)
        if move is not plain and number % SPIKE_CHECK == 0:
            done |= going.degenerate(state.point)
        if record:
            history.append((active[~broken], taken, state.take(~broken)))
        points[active], objective[active], steps[active] = state.point, state.objective, taken
        if (finished := done | broken).any():
            stops[active[done]], stops[active[broken]] = CONVERGED, DEGENERATE
            if finished.all():
                break
            left = ~finished
            active, stalled = active[left], stalled[left]
            going, state = going.take(left), state.take(left)

    stops[problem.degenerate(points)] = DEGENERATE
    return _thinned(Runs(points, objective, steps, stops, _paths(history) if record else []), runs)


def _finished(problem: Problem, points: Array, finisher: Finisher) -> Runs:
    """A few steps of EM, and then a quasi-Newton search (Jamshidian and Jennrich 1997)."""
    mixture, cells = problem.mixture, problem.cells
    runs = climb(problem, points, Schedule(STEPS_BEFORE_FINISH, accelerate=False), record=True)
    params, checked = finisher(cells, problem.packing.unpack(runs.points), problem.use_prior)
    ends, objective = problem.packing.pack(params), log_likelihood(mixture, cells, params)
    if problem.use_prior:
        objective = objective + mixture.log_prior(params)
    stops = np.where(problem.degenerate(ends), DEGENERATE, np.where(checked, CONVERGED, RISING))
    for run, stop in enumerate(stops.tolist()):
        runs.extend(np.array([run]), np.array([[1, objective[run], *ends[run]]]), stop)
    return runs


@np.errstate(all="ignore")
def plain_run(problem: Problem, point: Array, schedule: Schedule) -> Runs:
    """The textbook's loop from one point, under the schedule's rule for stopping."""
    packing, stop = problem.packing, STEP_LIMIT

    def state(at: Iteration, before: Array | None = None) -> State:
        here, following = packing.pack(at.params)[None], packing.pack(at.updated)[None]
        slow = np.ones(1) if before is None else slowness(problem, before, here, following)
        return State(here, following, np.array([at.objective]), slow, np.ones(1))

    def is_done(previous: Iteration, latest: Iteration) -> bool:
        nonlocal stop
        before = state(previous)
        if not np.isfinite(latest.objective):
            stop = DEGENERATE
        elif _is_done(schedule, problem, before, state(latest, before.point))[0]:
            stop = CONVERGED
        return stop != STEP_LIMIT

    start = packing.unpack(problem.feasible(point[None])[0])
    trace = plain_em(
        problem.mixture, problem.cells, start, schedule.plain_steps, is_done, problem.prior
    )
    if stop == DEGENERATE:  # keep the last step that had a likelihood
        trace.pop()
    path = np.array([[n, at.objective, *packing.pack(at.params)] for n, at in enumerate(trace)])
    if problem.degenerate(path[-1:, 2:])[0]:
        stop = DEGENERATE
    return Runs.of([path], [stop])


def join(*parts: Runs) -> Runs:
    return Runs(
        np.concatenate([part.points for part in parts]),
        np.concatenate([part.objective for part in parts]),
        np.concatenate([part.steps for part in parts]),
        np.concatenate([part.stops for part in parts]),
        [path for part in parts for path in part.paths],
    )


def _is_done(schedule: Schedule, problem: Problem, before: State, after: State) -> NDArray:
    if schedule.rule == "change":
        return np.abs(after.point - before.point).max(axis=-1) < schedule.tolerance
    if schedule.rule == "gain":
        return after.objective - before.objective < schedule.tolerance
    # Aitken's estimate of what is still to gain (Böhning and others 1994).
    to_gain = np.abs(after.objective - before.objective) * np.maximum(after.slowness, 1)
    return (distance_left(problem, after) < schedule.tolerance) | (to_gain < schedule.negligible)


def _paths(history: list[tuple[NDArray, int, State]]) -> list[Array]:
    owners = np.concatenate([active for active, _, _ in history])
    rows = np.column_stack(
        [
            np.repeat([taken for _, taken, _ in history], [len(each[0]) for each in history]),
            np.concatenate([state.objective for _, _, state in history]),
            np.concatenate([state.point for _, _, state in history]),
        ]
    )
    return np.split(rows[np.argsort(owners, kind="stable")], np.cumsum(np.bincount(owners))[:-1])


def _thinned(runs: Runs, of: int) -> Runs:
    """Of very many runs, keep a few moves at growing intervals, and the last two for their gain."""
    if of > MOST_WHOLE_PATHS:
        for run, path in enumerate(runs.paths):
            moves = np.geomspace(1, len(path), KEPT_MOVES).round().astype(int) - 1
            runs.paths[run] = path[np.union1d(moves, [max(len(path) - 2, 0)])]
    return runs
