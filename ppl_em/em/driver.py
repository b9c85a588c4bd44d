"""The loop that moves a batch of runs until each has a reason to stop."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice, repeat

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Indices
from ppl_em.em.moves import State, aitken, plain, squarem, stepped_on
from ppl_em.em.problem import ROUNDING, Problem, blocks
from ppl_em.em.step import Iteration, plain_em
from ppl_em.limits import MOST_WHOLE_PATHS
from ppl_em.model.mixture import Finisher
from ppl_em.model.spacing import log_spaced

RULES = ("distance", "change", "gain")
CONVERGED, STEP_LIMIT, DEGENERATE = "converged", "step limit", "degenerate"
RISING = "still rising"  # a search that needs no gradient kept finding higher points

# SQUAREM leads, since it leaves a saddle, whereas Aitken's jump heads for any fixed point.
FIRST_JUMPS, LATER_JUMPS = [squarem] * 4, [aitken, aitken, squarem]
# On a perfectly flat ridge there is no fixed point to near, but nothing to gain either. A run stops
# after so many jumps in a row gain nothing, by when their length can have grown 16,000-fold.
STALLED_JUMPS, NO_GAIN = 14, 1e-11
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
    jumps: int = 3_000  # at most; far more than any run needs that can still gain
    negligible: float = 0.0  # a gain not worth waiting for, where only the objective matters

    def is_done(self, problem: Problem, before: State, after: State) -> NDArray[np.bool_]:
        gain = after.objective - before.objective
        if self.rule == "change":
            return np.abs(after.point - before.point).max(axis=-1) < self.tolerance
        if self.rule == "gain":
            return gain < self.tolerance
        # A short step or a small gain alone proves nothing: on a plateau EM is only slow. So each
        # is multiplied up to an estimate of all that is left (Böhning and others 1994).
        slowness = np.maximum(after.slowness, 1)
        near = _step_size(problem, after) * slowness < self.tolerance
        return near | (np.abs(gain) * slowness < self.negligible)


def _step_size(problem: Problem, state: State) -> Array:
    """The largest change in an entry, in its natural unit."""
    size = np.abs(state.following - state.point) - ROUNDING * np.abs(state.point)
    scale, next_scale = problem.packing.parameter_scale(np.array([state.point, state.following]))
    # An entry that is creeping away from an edge is judged by its own small size.
    units = np.where(next_scale > scale, scale + 1e-300, problem.packing.units(state.point))
    return (size / units).max(axis=-1)


@dataclass(frozen=True, eq=False)
class Runs:
    """The outcome of each run. `objective` belongs to `points`, not to the step before."""

    ends: Array  # a row for each run: (steps, objective, *point)
    stops: NDArray[np.object_]
    paths: list[Array]  # if recorded, for each run: such a row for each move

    @classmethod
    def of(cls, paths: Sequence[Array], stops: Iterable[str]) -> Runs:
        """The runs that took these paths."""
        return cls(np.array([path[-1] for path in paths]), np.array([*stops], object), [*paths])

    @property
    def steps(self) -> Array:
        return self.ends[:, 0]

    @property
    def objective(self) -> Array:
        return self.ends[:, 1]

    @property
    def points(self) -> Array:
        return self.ends[:, 2:]

    @property
    def valid_objective(self) -> Array:
        """The objective, with spikes ranked below everything else."""
        spikes = (self.stops == DEGENERATE) | np.isnan(self.objective)
        return np.where(spikes, -np.inf, self.objective)

    @property
    def highest(self) -> float:
        return self.valid_objective.max()

    @property
    def ranked(self) -> Indices:
        """The runs, best first; and then the spikes, highest first."""
        return np.lexsort((-self.objective, -self.valid_objective))

    def level_groups(self, gap: float = 0) -> list[Indices]:
        """The runs that ended about equally high, best first. The spikes make one group."""
        objective = self.valid_objective[self.ranked]
        return np.split(self.ranked, np.flatnonzero(objective[1:] < objective[:-1] - gap) + 1)

    def firsts(self, groups: list[Indices]) -> Array:
        """Where the first run of each group stands."""
        return self.points[[group[0] for group in groups]]

    def go_on(self, groups: list[Indices], more: Runs) -> None:
        """Continue each group along one of the further runs."""
        for group, path, stop in zip(groups, more.paths, more.stops, strict=True):
            self.extend(group, path[1:], stop)

    def extend(self, members: Iterable[int], path: Array, stop: str) -> None:
        """Continue some runs along one further path."""
        for run in members:
            own = path.copy()
            own[:, 0] += self.steps[run]
            self.paths[run] = np.concatenate([self.paths[run], own])
            self.ends[run], self.stops[run] = self.paths[run][-1], stop


def join(*parts: Runs) -> Runs:
    return Runs(
        np.concatenate([part.ends for part in parts]),
        np.concatenate([part.stops for part in parts]),
        [path for part in parts for path in part.paths],
    )


@np.errstate(all="ignore")
def climb(
    problem: Problem, points: Array, schedule: Schedule | None = None, *, record: bool = False
) -> Runs:
    """Run EM from each of `points` (run, entry), as many at once as fit in a block."""
    schedule, parts = schedule or Schedule(), []
    if schedule.accelerate and (finisher := problem.mixture.finisher):
        return _finished(problem, points, finisher)
    for block in blocks(*points.shape):
        runs = _climb(problem.take(block), points[block], schedule, record)
        if len(points) > MOST_WHOLE_PATHS:
            runs.paths[:] = map(_thinned, runs.paths)
        parts.append(runs)
    return join(*parts)


def _climb(problem: Problem, points: Array, schedule: Schedule, record: bool) -> Runs:
    points, count = problem.feasible(points), len(points)
    going, state = problem, State.at(points, *problem.step(points))
    ends = np.column_stack([np.zeros(count), state.objective, points])
    active, stalled, stops = np.arange(count), np.zeros(count), np.full(count, STEP_LIMIT, object)
    owners, history, highest = [active], [ends.copy()], state.objective.copy()
    jumps = islice(chain(FIRST_JUMPS, cycle(LATER_JUMPS)), schedule.jumps * schedule.accelerate)
    for number, move in enumerate(chain(repeat(plain, schedule.plain_steps), jumps), start=1):
        before = state
        state, cost = move(going, before)
        done = schedule.is_done(going, before, state)
        if move is not plain:
            # Beyond the highest so far, since rounding can make the objective rise and fall.
            gained = state.objective > highest[active] + NO_GAIN + going.noise(state.objective)
            stalled = np.where(gained, 0, stalled + 1)
            done |= stalled >= STALLED_JUMPS
            if number % SPIKE_CHECK == 0:
                done |= going.degenerate(state.point)

        highest[active] = np.fmax(highest[active], state.objective)

        sound = np.isfinite(state.objective)  # any other run ends where it last had a likelihood
        rows = np.column_stack([ends[active, 0] + cost, state.objective, state.point])[sound]
        ends[active[sound]] = rows
        if record:
            owners.append(active[sound])
            history.append(rows)
        if not (left := sound & ~done).all():
            stops[active[done]], stops[active[~sound]] = CONVERGED, DEGENERATE
            if not left.any():
                break
            active, stalled = active[left], stalled[left]
            going, state = going.take(left), state.take(left)

    stops[problem.degenerate(ends[:, 2:])] = DEGENERATE
    if not record:
        return Runs(ends, stops, [])
    owner = np.concatenate(owners)
    by_run = np.concatenate(history)[owner.argsort(kind="stable")]
    return Runs(ends, stops, np.split(by_run, np.bincount(owner).cumsum()[:-1]))


def _thinned(path: Array) -> Array:
    """A few moves at growing intervals, and the last two for their gain."""
    return path[np.union1d(log_spaced(len(path), KEPT_MOVES), [max(len(path) - 2, 0)])]


def _finished(problem: Problem, points: Array, finisher: Finisher) -> Runs:
    """A few steps of EM, and then a quasi-Newton search (Jamshidian and Jennrich 1997)."""
    runs = climb(problem, points, Schedule(STEPS_BEFORE_FINISH, accelerate=False), record=True)
    starts = problem.packing.unpack(runs.points)
    params, checked = finisher(problem.cells, starts, problem.use_prior)
    ends = problem.packing.pack(params)
    rows = np.column_stack([np.ones(len(ends)), problem.objective(ends), ends])
    stops = np.where(problem.degenerate(ends), DEGENERATE, np.where(checked, CONVERGED, RISING))
    for run, stop in enumerate(stops.tolist()):
        runs.extend([run], rows[[run]], stop)
    return runs


@np.errstate(all="ignore")
def plain_run(problem: Problem, point: Array, schedule: Schedule) -> Runs:
    """The textbook's loop from one point, under the schedule's rule for stopping."""
    pack = problem.packing.pack

    def is_done(previous: Iteration, latest: Iteration) -> bool:
        before = State.at(
            pack(previous.params)[None], pack(latest.params)[None], np.r_[previous.objective]
        )
        after = stepped_on(problem, before, pack(latest.updated)[None], np.r_[latest.objective])
        return not np.isfinite(latest.objective) or schedule.is_done(problem, before, after)[0]

    start = problem.packing.unpack(problem.feasible(point))
    trace = plain_em(
        problem.mixture, problem.cells, start, schedule.plain_steps, is_done, problem.prior
    )
    path = np.array([[n, at.objective, *pack(at.params)] for n, at in enumerate(trace)])
    if trace[1:] and not np.isfinite(trace[-1].objective):
        return Runs.of([path[:-1]], [DEGENERATE])  # it ends where it last had a likelihood
    stop = CONVERGED if trace[1:] and is_done(*trace[-2:]) else STEP_LIMIT
    return Runs.of([path], [DEGENERATE if problem.degenerate(path[-1:, 2:])[0] else stop])
