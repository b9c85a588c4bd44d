"""Judging where runs ended: on an edge, at the same optimum, or with a redundant component."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Indices
from ppl_em.em.driver import CONVERGED, Runs
from ppl_em.em.problem import Problem, blocks
from ppl_em.em.step import e_step
from ppl_em.model.identifiability import rank_test
from ppl_em.model.spacing import spaced

NEAR_EDGE = 1e-5  # of an entry's unit. EM nears an edge only slowly, and stops well short of it
# In squared standard errors, were the labels known. A kink can make a small peak of its own.
SAME_OPTIMUM, SAME_ROW = 1, 0.005
COMPARED_CELLS, COMPARED_ROWS = 1_000, 10_000  # of more, these stand for the rest
EMPTY = 1e-4  # expected observations in a component that EM is emptying
TWINS = 1e-4  # the mean squared gap in log density: twins give their cells the same within 1%


def objective_tolerance(objective: Array | float) -> Array | float:
    """Optima closer than this in their objective count as equally good."""
    return 1e-6 + 1e-13 * np.abs(objective)


@np.errstate(all="ignore")
def snap_to_edges(problem: Problem, points: Array) -> Array:
    """EM only nears an edge. Put entries that are all but there on it, if nothing is lost."""
    lower, upper = problem.packing.bounds
    near = (
        problem.packing.parameter_scale(points) < NEAR_EDGE * problem.packing.units(points) + 1e-12
    )
    if not (near := near & np.isfinite(lower) & problem.mixture.estimated).any():
        return points
    edges = np.where(points - lower < upper - points, lower, upper)
    snapped = problem.feasible(np.where(near, edges, points))
    before, after = problem.step(points)[1], problem.step(snapped)[1]
    return np.where((after >= before - problem.noise(before))[:, None], snapped, points)


def distinct_optima(problem: Problem, runs: Runs) -> list[Indices]:
    """Group the converged runs by the optimum that they reached, best first.

    Runs are at one optimum if they explain every cell alike, whatever they call the components; or
    if they are equally high on one ridge.
    """
    ranked = runs.ranked[runs.stops[runs.ranked] == CONVERGED]
    mixture, total = problem.mixture, problem.cells.counts.sum()
    cells = problem.cells.subset(spaced(len(problem.cells), COMPARED_CELLS)).thinned(COMPARED_ROWS)
    counts = cells.counts * total / cells.counts.sum()
    # A prior that tells the components apart makes each order a mode of its own.
    alike = mixture.exchangeable if problem.use_prior else [np.arange(mixture.components)]

    def are_near(first: int, others: Indices) -> NDArray[np.bool_]:
        """By Hellinger's distance, which is about the squared gap in standard errors."""
        logs = mixture.log_joint(cells, problem.packing.unpack(runs.points[[first, *others]]))
        largest = np.maximum(logs[0], logs[1:]).max(axis=1, keepdims=True)
        ours, theirs = np.exp((logs[0] - largest) / 2), np.exp((logs[1:] - largest) / 2)
        shares = 8 * counts / (ours**2 + theirs**2).sum(axis=1, keepdims=True)
        gaps = np.array(
            [np.vecdot((root[:, None] - theirs) ** 2, shares) for root in ours.swapaxes(0, 1)]
        )
        # Each component has one partner for all cells: a swap in only some is another optimum.
        gap = sum(gaps[group][..., group].min(axis=-1).sum(axis=0) for group in alike)
        near = np.less(gap, limit := min(SAME_OPTIMUM, SAME_ROW * total))
        if mixture.finisher:  # a user's model may predict alike from far apart, as aliased waves do
            halfway = problem.objective((runs.points[first] + runs.points[others]) / 2)
            unswapped = gaps.trace(axis1=0, axis2=2) < limit
            near &= ~(unswapped & (halfway < runs.objective[others] - SAME_OPTIMUM))
        return near

    groups = []
    while len(ranked):
        first, behind = ranked[0], runs.objective[ranked[0]] - runs.objective[ranked]
        same, close = ranked == first, np.flatnonzero(behind < SAME_OPTIMUM)[1:]
        for part in blocks(len(close), mixture.components * len(cells.rows)):
            same[close[part]] = are_near(first, ranked[close[part]])
        for place in np.flatnonzero(~same & (behind < objective_tolerance(runs.objective[first]))):
            same[place] = on_a_ridge(problem, runs.points[ranked[place]])
        groups.append(ranked[same])
        ranked = ranked[~same]
    return groups


@np.errstate(all="ignore")
def on_a_ridge(problem: Problem, point: Array) -> bool:
    """Under separation too, runs stop at different places along one level direction."""
    mixture, cells = problem.mixture, problem.cells
    if rank_test(mixture, cells) or redundant_components(problem, point):
        return True
    return not problem.use_prior and any(mixture.unbounded(cells, mixture.packing.unpack(point)))


@np.errstate(all="ignore")
def redundant_components(problem: Problem, point: Array) -> list[tuple[int, ...]]:
    """The components that a fit does not need: (k,) if k is empty, and (j, k) if they coincide."""
    mixture, cells, params = problem.mixture, problem.cells, problem.packing.unpack(point)
    shares = e_step(mixture, cells, params).responsibilities * cells.counts
    empty = shares.sum(axis=-1) < EMPTY
    found: list[tuple[int, ...]] = [(int(k),) for k in np.flatnonzero(empty)]
    if "weights" in mixture.fixed and mixture.labelled:  # then the labels need every component
        return found
    logs = mixture.log_kernels(cells, params)
    for j, k in combinations(np.flatnonzero(~empty).tolist(), 2):
        both = shares[j] + shares[k]
        gaps = np.where(both > 0, logs[j] - logs[k], 0)
        if both @ gaps**2 < TWINS * both.sum() and not {j, k} <= set(mixture.labelled):
            found.append((j, k))
    return found
