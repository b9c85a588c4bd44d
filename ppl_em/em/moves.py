"""Three ways to move a batch of runs uphill: a plain step, and two guarded jumps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.problem import ROUNDING, Problem, blocks
from ppl_em.model.newton import solve

SLOWEST = 1e6  # the slowness assumed where it is not known, so that no run stops too soon
# A jump may be so many plain steps long at first. That limit grows after a success and shrinks
# after a failure, by Varadhan and Roland's factor. Aitken's two differ, so that they cannot cycle.
SQUAREM_FACTOR, AITKEN_GROWTH, AITKEN_SHRINKAGE = 4, 5, 7
SHORTEST_JUMP, LONGEST_JUMP = 2, 1e10
SETTLING_STEPS = 3  # after Aitken's jump, which disturbs the fast directions more than SQUAREM's
NUDGE = 1e-5  # of an entry's scale: about the cube root of rounding, as central differences need
ON_EDGE = 1e-7  # of an entry's unit: a nudge to an entry nearer its edge would be lost in rounding
TOWARDS_EDGE = 0.95  # a jump goes no further to an edge than this, because EM can never leave one


class State(NamedTuple):
    """Where each run of a batch stands."""

    point: Array  # (run, entry)
    following: Array  # one EM step on from `point`
    objective: Array  # at `point`
    slowness: Array  # 1 / (1 − rate of convergence): the distance left, in units of one step
    max_step_length: Array  # how many plain steps' worth the next jump may be

    def take(self, runs: NDArray) -> State:
        return State(*(array[runs] for array in self))

    def unless(self, condition: NDArray, other: State) -> State:
        """This state, but `other` for the runs where the condition holds."""
        pairs = zip(self, other, strict=True)
        return State(*(np.where(condition, theirs.T, ours.T).T for ours, theirs in pairs))


def begin(problem: Problem, points: Array) -> State:
    ones = np.ones(len(points))
    return State(points, *problem.step(points), SLOWEST * ones, SQUAREM_FACTOR * ones)


def plain(problem: Problem, state: State) -> tuple[State, int]:
    """One EM step. Each move returns the new state and the EM steps that it cost."""
    following, objective = problem.step(state.following)
    slow = slowness(problem, state.point, state.following, following)
    return State(state.following, following, objective, slow, state.max_step_length), 1


def squarem(problem: Problem, state: State) -> tuple[State, int]:
    """Extend the curve through two EM steps (Varadhan and Roland 2008, scheme S3)."""
    stepped, _ = plain(problem, state)
    first = state.following - state.point
    bend = stepped.following - state.following - first
    length = np.clip(stepped.slowness, 1, state.max_step_length)[:, None]
    target = state.point + 2 * length * first + length**2 * bend
    landed, better = _land(problem, target, stepped)
    limit = state.max_step_length
    stretched = np.where(stepped.slowness >= limit, SQUAREM_FACTOR * limit, limit)
    shrunk = np.maximum(length[:, 0] / SQUAREM_FACTOR, SHORTEST_JUMP)
    # Just after a jump the fast directions hide the slow one, so earlier slowness is remembered.
    slow = np.maximum(stepped.slowness, np.minimum(state.slowness, limit))
    return landed._replace(slowness=slow, max_step_length=np.where(better, stretched, shrunk)), 3


def aitken(problem: Problem, state: State) -> tuple[State, int]:
    """Solve the linearised EM map for where it will be `max_step_length` steps on (Louis 1982).

    SQUAREM has one step length for all directions, and crawls where several are slow. This
    costs two EM steps for each parameter, so it is kept for the runs that SQUAREM leaves.
    """
    runs, size = state.point.shape
    units = problem.packing.units(state.point)
    scale = problem.packing.parameter_scale(state.point)
    widths = np.where(scale > ON_EDGE * units, NUDGE * scale, 0.0)
    nudges = widths[:, :, None] * np.eye(size)
    points = state.point[:, None, :] + np.concatenate([nudges, -nudges], axis=1)
    up, down = np.split(_stepped(problem, points), 2, axis=1)
    jacobian = (up - down) * (units / (2 * widths))[:, :, None] / units[:, None, :]
    jacobian = np.nan_to_num(jacobian.mT, nan=0.0, posinf=0.0, neginf=0.0)

    system = (1 + 1 / state.max_step_length)[:, None, None] * np.eye(size) - jacobian
    step = (state.following - state.point) / units
    jump = solve(system, step[..., None])[..., 0]
    stepped, _ = plain(problem, state)
    landed, better = _land(problem, state.point + jump * units, stepped, settle=SETTLING_STEPS)
    limit = state.max_step_length * np.where(better, AITKEN_GROWTH, 1 / AITKEN_SHRINKAGE)
    limit = np.clip(limit, SHORTEST_JUMP, LONGEST_JUMP)
    cost = 2 * size + SETTLING_STEPS + 2
    return landed._replace(slowness=np.full(runs, SLOWEST), max_step_length=limit), cost


def _stepped(problem: Problem, points: Array) -> Array:
    """One EM step from several points of each run, (run, point, entry)."""
    runs, count, size = points.shape
    stepped = np.empty_like(points)
    # A few points at a time, since each needs a copy of its run's data.
    for part in blocks(count, runs * problem.mixture.components * len(problem.cells.rows)):
        some = points[:, part]
        own = problem.take(np.arange(runs).repeat(some.shape[1])) if some.shape[1] > 1 else problem
        stepped[:, part] = own.step(some.reshape(-1, size))[0].reshape(some.shape)
    return stepped


def _land(
    problem: Problem, target: Array, fallback: State, settle: int = 1
) -> tuple[State, NDArray]:
    """The guard: settle a jump with EM steps, and keep it only if it beats the plain step."""
    lower, upper = problem.packing.bounds
    base = fallback.following
    limits = (TOWARDS_EDGE * edge + (1 - TOWARDS_EDGE) * base for edge in (lower, upper))
    following = problem.feasible(np.clip(target, *limits))
    for _ in range(settle + 1):
        point = following
        following, objective = problem.step(point)
    better = objective >= fallback.objective - problem.noise(fallback.objective)
    better &= np.isfinite(objective)
    landed = State(point, following, objective, fallback.slowness, fallback.max_step_length)
    return fallback.unless(better, landed), better


def slowness(problem: Problem, start: Array, middle: Array, end: Array) -> Array:
    """If each step is ρ times the last, the first over its change is 1 / (1 − ρ)."""
    units = problem.packing.units(middle)
    first = (middle - start) / units
    bend = (end - middle) / units - first
    return np.fmin(np.sqrt(np.vecdot(first, first) / np.vecdot(bend, bend)), SLOWEST)


def distance_left(problem: Problem, state: State) -> Array:
    """An estimate of each run's relative distance from its fixed point.

    A short step alone proves nothing: on a plateau EM is only slow.
    """
    step = state.following - state.point
    size = np.maximum(np.abs(step) - ROUNDING * np.abs(state.point), 0)
    scale = problem.packing.parameter_scale(state.point)
    # An entry that is creeping away from an edge is judged by its own small size.
    leaving = problem.packing.parameter_scale(state.following) > scale
    units = np.where(leaving, scale + 1e-300, problem.packing.units(state.point))
    return (size / units).max(axis=-1) * np.maximum(state.slowness, 1)
