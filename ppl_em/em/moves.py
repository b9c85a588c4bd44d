"""Three ways to move a batch of runs uphill: a plain step, and two guarded jumps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.problem import Problem
from ppl_em.model.newton import solve

SLOWEST = 1e6  # the slowness assumed where it is not known, so that no run stops too soon
# A jump may be so many plain steps long. That limit grows after a success and shrinks after a
# failure, by factors that differ so that they cannot cycle.
SHORTEST_JUMP, LONGEST_JUMP, GROWTH, SHRINKAGE = 4, 1e10, 2, 3
MEMORY = 10  # earlier steps, from which Aitken's jump learns the EM map
RIDGE = 1e-10  # relative; those steps are often all but parallel
TOWARDS_EDGE = 0.95  # a jump goes no further to an edge than this, because EM can never leave one


class State(NamedTuple):
    """Where each run of a batch stands."""

    point: Array  # (run, entry)
    following: Array  # one EM step on from `point`
    objective: Array  # at `point`
    slowness: Array  # 1 / (1 − rate of convergence): the distance left, in units of one step
    limit: Array  # how many plain steps' worth the next jump may be
    earlier: Array  # (run, step, 2, entry): the last few values of `point` and `following`

    @classmethod
    def at(cls, point: Array, following: Array, objective: Array) -> State:
        ones, earlier = np.ones(len(point)), np.empty((len(point), 0, 2, point.shape[1]))
        return cls(point, following, objective, SLOWEST * ones, SHORTEST_JUMP * ones, earlier)

    def take(self, runs: NDArray) -> State:
        return State(*(array[runs] for array in self))

    def remembered(self) -> Array:
        """What `earlier` becomes after the next move."""
        latest = np.stack([self.point, self.following], axis=1)[:, None]
        return np.concatenate([self.earlier[:, 1 - MEMORY :], latest], axis=1)


def plain(problem: Problem, state: State) -> tuple[State, int]:
    """One EM step. Each move returns the new state and the EM steps that it cost."""
    return stepped_on(problem, state, *problem.step(state.following)), 1


def stepped_on(problem: Problem, state: State, following: Array, objective: Array) -> State:
    """If each step is ρ times the last, the first over its change is 1 / (1 − ρ)."""
    point = state.following
    units = problem.packing.units(point)
    first = (point - state.point) / units
    bend = (following - point) / units - first
    slowness = np.fmin(np.sqrt(np.vecdot(first, first) / np.vecdot(bend, bend)), SLOWEST)
    return State(point, following, objective, slowness, state.limit, state.remembered())


def squarem(problem: Problem, state: State) -> tuple[State, int]:
    """Extend the curve through two EM steps (Varadhan and Roland 2008, scheme S3)."""
    stepped, _ = plain(problem, state)
    first = state.following - state.point
    bend = stepped.following - state.following - first
    length = np.clip(stepped.slowness, 1, state.limit)[:, None]
    target = _inside(problem, state.point + 2 * length * first + length**2 * bend, stepped)
    return _land(problem, problem.step(target)[0], stepped, state), 3


def aitken(problem: Problem, state: State) -> tuple[State, int]:
    """Solve the linearised EM map for where it will be `limit` steps on (Louis 1982).

    SQUAREM has one step length for all directions, and crawls where several are slow. As in
    Anderson's (1965) method, the map's gradient comes from earlier steps, and so costs no more.
    """
    stepped, _ = plain(problem, state)
    units = problem.packing.units(stepped.point)[:, None]
    before = stepped.earlier[:, :, 0] - stepped.point[:, None]
    after = stepped.earlier[:, :, 1] - stepped.following[:, None]
    # By least squares, the mix of those differences that ends a jump as long as `limit` steps.
    design = ((1 + 1 / state.limit)[:, None, None] * before - after) / units
    step = (stepped.following - stepped.point)[:, None] / units
    identity = np.eye(design.shape[1])
    mix = solve(design @ design.mT * (1 + RIDGE * identity) + 1e-60 * identity, design @ step.mT)
    target = _inside(problem, stepped.following + (mix * after).sum(axis=1), stepped)
    return _land(problem, target, stepped, state), 2


def _inside(problem: Problem, target: Array, stepped: State) -> Array:
    rest = (1 - TOWARDS_EDGE) * stepped.following
    lower, upper = problem.packing.bounds
    return problem.feasible(target.clip(TOWARDS_EDGE * lower + rest, TOWARDS_EDGE * upper + rest))


def _land(problem: Problem, target: Array, stepped: State, before: State) -> State:
    """The guard: keep a jump only if it beats the plain step."""
    following, objective = problem.step(target)
    better = objective >= stepped.objective - problem.noise(stepped.objective)
    better &= np.isfinite(objective)
    limit = before.limit * np.where(better, GROWTH, 1 / SHRINKAGE)
    return State(
        np.where(better[:, None], target, stepped.point),
        np.where(better[:, None], following, stepped.following),
        np.where(better, objective, stepped.objective),
        # Just after a jump the fast directions hide the slow one, so earlier slowness still counts.
        np.maximum(stepped.slowness, np.minimum(before.slowness, before.limit)),
        limit.clip(SHORTEST_JUMP, LONGEST_JUMP),
        stepped.remembered(),
    )
