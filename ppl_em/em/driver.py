"""The loop that moves a batch of runs until each has a reason to stop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.moves import State, aitken, begin, distance_left, plain, squarem
from ppl_em.em.problem import Problem, blocks
from ppl_em.limits import MOST_WHOLE_PATHS

Move = Callable[[Problem, State], tuple[State, int]]

RULES = ("distance", "change", "gain")
CONVERGED, STEP_LIMIT, DEGENERATE = "converged", "step limit", "degenerate"


@dataclass(frozen=True)
class Schedule:
    """Which moves to make, and when a run is done."""

    plain_steps: int = 0
    accelerate: bool = True
    rule: str = "distance"  # or the textbook's: "change" in the parameters, "gain" in likelihood
    tolerance: float = 1e-8
    patience: int = 300  # the most Aitken jumps
    negligible: float = 0.0  # a gain not worth waiting for, where only the objective matters
    jumps: int | None = None  # the most SQUAREM jumps before Aitken's, if not the usual number

    def moves(self, entries: int) -> Iterator[Move]:
        steps = repeat(plain, self.plain_steps)
        if not self.accelerate:
            return steps
        if entries > 120:  # too many for Aitken's matrix to pay
            return chain(steps, repeat(squarem, self.jumps or 10 * self.patience))
        jumps = self.jumps or 10 + 2 * entries
        return chain(steps, repeat(squarem, jumps), repeat(aitken, self.patience))


@dataclass(frozen=True, eq=False)
class Runs:
    """The outcome of each run. `objective` belongs to `points`, not to the step before."""

    points: Array  # (run, entry)
    objective: Array
    steps: NDArray[np.int64]
    stops: NDArray[np.object_]
    paths: list[Array]  # if recorded, for each run: rows of (steps, objective, *point)

    @property
    def valid_objective(self) -> Array:
        """The objective, with spikes ranked below everything else."""
        return np.where(self.stops == DEGENERATE, -np.inf, self.objective)


def climb(
    problem: Problem, points: Array, schedule: Schedule | None = None, *, record: bool = False
) -> Runs:
    """Run EM from each of `points` (run, entry)."""
    schedule = schedule or Schedule()
    parts = []
    for part in blocks(len(points), min(points.shape[1], 120) ** 2 // 16 + 1):
        runs = _climb_block(problem.take(part), points[part], schedule, record)
        if len(points) > MOST_WHOLE_PATHS:
            runs.paths[:] = map(_thinned, runs.paths)
        parts.append(runs)
    return join(*parts)


def join(*parts: Runs) -> Runs:
    return Runs(
        np.concatenate([part.points for part in parts]),
        np.concatenate([part.objective for part in parts]),
        np.concatenate([part.steps for part in parts]),
        np.concatenate([part.stops for part in parts]),
        [path for part in parts for path in part.paths],
    )


@np.errstate(all="ignore")
def _climb_block(whole: Problem, starts: Array, schedule: Schedule, record: bool) -> Runs:
    problem, state = whole, begin(whole, whole.feasible(starts))
    points, objective = state.point.copy(), state.objective.copy()
    steps, stops = np.zeros(len(starts), np.int64), np.full(len(starts), STEP_LIMIT, object)
    active, stalled, taken = np.arange(len(starts)), np.zeros(len(starts)), 0
    history = [(active, taken, state)]

    for move in schedule.moves(starts.shape[1]):
        before = state
        state, cost = move(problem, before)
        taken += cost
        broken = ~np.isfinite(state.objective)
        if broken.any():
            state = state.unless(broken, before)
        done = _is_done(schedule, problem, before, state)
        if move is aitken:
            # On a perfectly flat ridge there is no fixed point to near, but nothing to gain either.
            least = max(schedule.negligible, 1e-11) + problem.noise(state.objective)
            stalled = np.where(state.objective - before.objective < least, stalled + 1, 0)
            done |= stalled >= (3 if schedule.negligible else 6)
        if record:
            history.append((active[~broken], taken, state.take(~broken)))
        points[active], objective[active], steps[active] = state.point, state.objective, taken
        if (finished := done | broken).any():
            stops[active[done]], stops[active[broken]] = CONVERGED, DEGENERATE
            going = ~finished
            active, state, stalled = active[going], state.take(going), stalled[going]
            if not len(active):
                break
            problem = problem.take(going)

    stops[whole.degenerate(points)] = DEGENERATE
    return Runs(points, objective, steps, stops, _paths(history) if record else [])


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


def _thinned(path: Array) -> Array:
    """The start, a few moves at growing intervals, and the last two, which show the last gain."""
    moves = np.geomspace(1, len(path), 8).round().astype(int) - 1
    return path[np.union1d(moves, [max(len(path) - 2, 0)])]
