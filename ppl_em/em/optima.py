"""Judging where runs ended: on an edge, at the same optimum, or with a redundant component."""

from functools import singledispatch

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.em.driver import CONVERGED, Runs
from ppl_em.em.gradient import GradientProblem
from ppl_em.em.problem import Problem
from ppl_em.em.regression import RegressionProblem
from ppl_em.em.step import e_step
from ppl_em.model.identifiability import rank_test
from ppl_em.model.labels import relabel


def objective_tolerance(objective: Array | float) -> Array | float:
    """Optima closer than this in their objective count as equally good."""
    return 1e-6 + 1e-13 * np.abs(objective)


@np.errstate(all="ignore")
def snap_to_edges(problem: Problem, points: Array) -> Array:
    """EM only nears an edge. Put entries that are all but there on it, if nothing is lost."""
    lower, upper = problem.packing.bounds
    near = problem.packing.parameter_scale(points) < 1e-5 * problem.packing.units(points) + 1e-12
    if not (near := near & np.isfinite(lower)).any():
        return points
    edges = np.where(points - lower < upper - points, lower, upper)
    snapped = problem.feasible(np.where(near, edges, points))
    before, after = problem.step(points)[1], problem.step(snapped)[1]
    return np.where((after >= before - problem.noise(before))[:, None], snapped, points)


def distinct_optima(problem: Problem, runs: Runs) -> list[Indices]:
    """Group the converged runs by the optimum that they reached, best first.

    Equally high runs are one optimum if they agree up to labels, or lie on one level ridge.
    """
    ranked = [
        run
        for run in np.argsort(-runs.valid_objective, kind="stable")
        if runs.stops[run] == CONVERGED
    ]
    packing = problem.packing
    points = packing.pack(relabel(problem.mixture, packing.unpack(runs.points)))
    units = packing.units(points)
    groups: list[list[int]] = []
    for run in ranked:
        objective = runs.objective[run]
        level = [
            g for g in groups if runs.objective[g[0]] - objective < objective_tolerance(objective)
        ]
        same = [g for g in level if (abs(points[g[0]] - points[run]) < 1e-3 * units[run]).all()]
        if not same and level and on_a_ridge(problem, points[run]):
            same = level
        if same:
            same[0].append(run)
        else:
            groups.append([run])
    return [np.array(group) for group in groups]


def on_a_ridge(problem: Problem, point: Array) -> bool:
    """Under separation too, runs stop at different places along one level direction."""
    mixture, cells = problem.mixture, problem.cells
    if rank_test(mixture, cells) or redundant_components(problem, point):
        return True
    with np.errstate(all="ignore"):
        return not problem.use_prior and bool(
            mixture.unbounded(cells, mixture.packing.unpack(point)).any()
        )


@singledispatch
@np.errstate(all="ignore")
def redundant_components(problem: Problem, point: Array) -> list[tuple[int, ...]]:
    """The components that a fit does not need: (k,) if k is empty, and (j, k) if they coincide."""
    packing, components = problem.packing, problem.mixture.components
    params, units = packing.unpack(point), packing.unpack(packing.units(point))
    empty = params["weights"] * problem.cells.counts.sum() < 1e-4
    found: list[tuple[int, ...]] = [(int(k),) for k in np.flatnonzero(empty)]
    close = ~empty & ~empty[:, None]
    for each in problem.mixture.family.parameters:
        value, unit = (p[each.name].reshape(components, -1) for p in (params, units))
        close &= (abs(value - value[:, None]) <= 1e-2 * unit).all(axis=-1)
    if "weights" not in problem.mixture.fixed or not problem.mixture.labelled:
        objective = problem.step(point[None])[1][0] if close.sum() > (~empty).sum() else np.nan
        for j, k in np.argwhere(np.triu(close, 1)):
            # With enough data, close components are still distinct: merging them would cost.
            if {j, k} <= set(problem.mixture.labelled):
                continue
            merged = packing.unpack(point.copy())
            for each in problem.mixture.family.parameters:
                pair = merged[each.name][[j, k]]
                merged[each.name][[j, k]] = np.average(pair, 0, params["weights"][[j, k]])
            if problem.step(packing.pack(merged)[None])[1][
                0
            ] > objective - 100 * objective_tolerance(objective):
                found.append((int(j), int(k)))
    return found


@redundant_components.register
@np.errstate(all="ignore")
def _(problem: GradientProblem, point: Array) -> list[tuple[int, ...]]:
    at = problem.expect(point[None])
    return _empty_or_twins(*np.broadcast_arrays(at.shares[0], at.log_densities[0]))


@redundant_components.register
@np.errstate(all="ignore")
def _(problem: RegressionProblem, point: Array) -> list[tuple[int, ...]]:
    mixture, cells, params = problem.mixture, problem.cells, problem.packing.unpack(point)
    shares = e_step(mixture, cells, params).responsibilities * cells.counts
    logs = cells.by_cell(mixture.family.log_kernel(params, cells.rows.statistics))
    return _empty_or_twins(shares.T, logs.T)


def _empty_or_twins(shares: Array, logs: Array) -> list[tuple[int, ...]]:
    """From each cell's shares and log densities: (cell, K)."""
    empty = shares.sum(axis=0) < 1e-4
    found: list[tuple[int, ...]] = [(int(k),) for k in np.flatnonzero(empty)]
    for j, k in np.argwhere(np.triu(~empty & ~empty[:, None], 1)):
        # Twins give their cells the same density, whatever their parameters are called.
        both = shares[:, j] + shares[:, k]
        gaps = np.where(both > 0, logs[:, j] - logs[:, k], 0)
        if np.average(gaps**2, weights=both) < 1e-4:
            found.append((int(j), int(k)))
    return found
