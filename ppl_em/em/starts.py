"""Starting points that are spread over the data.

Random responsibilities would not do: they all begin near the saddle where components are equal.
"""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.em import gradient_starts, neighbours, regression_starts
from ppl_em.em.problem import Problem
from ppl_em.em.repairs import missed_cluster_starts, orders, reordered, replaced
from ppl_em.em.step import e_step, m_step
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.parameters import Params, select


@singledispatch
def spread_starts(problem: Problem, runs: int, rng: np.random.Generator) -> Array:
    """Seed each component on a cell: (run, entry). Batched cells need one data set for each run."""
    parts = [
        _spread_block(problem.take(part), np.arange(runs)[part], rng)
        for part in problem.blocks(runs)
    ]
    return np.concatenate(parts)


def _spread_block(problem: Problem, runs: Indices, rng: np.random.Generator) -> Array:
    cells, components = problem.cells, problem.mixture.components
    # Half of the starts favour common cells; the others give a rare one the same chance.
    chances = np.where(runs[:, None] % 2 == 0, cells.counts, cells.counts > 0)
    chances = chances[:, None].repeat(components, axis=1)
    for k in problem.mixture.labelled:
        chances[:, k] *= np.where(cells.labels == k, 1, 1e-30)
    seeds = neighbours.far_apart(problem.mixture.family.as_points(cells.values), chances, rng)
    params = _around(problem, seeds, rng)
    params["weights"] = rng.dirichlet(np.full(components, 4.0), len(runs))
    return problem.packing.pack(params)


@np.errstate(all="ignore")
def _around(problem: Problem, seeds: Indices, rng: np.random.Generator) -> Params:
    """Components fitted to one seed cell each, plus a little of all the data to avoid the edges."""
    family, cells = problem.mixture.family, problem.cells
    if (points := family.as_points(cells.values)).shape[-1] > 1:
        near = neighbours.groups(points, seeds, problem.mixture.components, rng)
        shares = near * cells.counts[..., None, :]
    else:
        blend = np.exp(rng.uniform(np.log(0.002), np.log(0.5), (*seeds.shape, 1)))
        everything = (cells.counts / cells.counts.sum(axis=-1, keepdims=True))[..., None, :]
        shares = (np.arange(len(cells)) == seeds[..., None]) + blend * everything
    fitted = family.maximise(family.totals(cells.statistics, shares), None, {})
    return {name: np.nan_to_num(value, nan=0.5) for name, value in fitted.items()}


@singledispatch
def reseeded_starts(problem: Problem, best: Array, runs: int, rng: np.random.Generator) -> Array:
    """Copies of the best fit, each with one component moved to a new cell.

    With many components a fresh start seldom gets them all right, but this need mend only one.
    """
    family, cells, components = problem.mixture.family, problem.cells, problem.mixture.components
    surprise = -e_step(problem.mixture, cells, problem.packing.unpack(best)).log_marginal
    surprise = (surprise - surprise.min() + 1e-3) ** 2
    positions = family.position(cells.values)
    # In turn: a common cell, one that the fit explains badly, and one at either extreme.
    kinds = [cells.counts, surprise, positions == positions.min(), positions == positions.max()]
    chances = np.array(kinds, float)[np.arange(runs) // components % len(kinds)]
    new = select(_around(problem, categorical(chances, rng)[:, None], rng), (slice(None), 0))
    new["weights"] = np.exp(rng.uniform(np.log(0.02), 0, runs)) / components
    return replaced(problem, np.tile(best, (runs, 1)), np.arange(runs) % components, new)


@singledispatch
def rearranged_starts(problem: Problem, best: Array, rng: np.random.Generator) -> Array:
    """Starts for the maxima that arise when components are not alike, or a prior rewards them."""
    mixture, components = problem.mixture, problem.mixture.components
    starts = [reordered(problem, best, orders(mixture, 120, rng))]
    if problem.use_prior and not mixture.flat and "weights" not in mixture.fixed:
        # An empty component is free to sit at the prior's own peak.
        emptied = np.tile(best, (components, 1))
        emptied[:, :components] = (best[:components] + 1e-9) * (1 - np.eye(components))
        may_empty = (mixture.prior.weights.alpha == 1) & ~np.isin(
            range(components), mixture.labelled
        )
        starts.append(emptied[may_empty])
    return np.concatenate(starts)


@singledispatch
@np.errstate(all="ignore")
def even_start(problem: Problem) -> Array:
    """The start that uses nothing but the labels. With none, every component is the same."""
    mixture, cells = problem.mixture, problem.cells
    allowed = cells.allowed(mixture.components) + 1e-9
    params = m_step(mixture, cells, allowed / allowed.sum(axis=-2, keepdims=True), None, {})
    return np.nan_to_num(problem.packing.pack(params), nan=0.5)


spread_starts.register(gradient_starts.spread_starts)
rearranged_starts.register(gradient_starts.rearranged_starts)
even_start.register(gradient_starts.even_start)
missed_cluster_starts.register(gradient_starts.missed_cluster_starts)
spread_starts.register(regression_starts.spread_starts)
reseeded_starts.register(regression_starts.reseeded_starts)
rearranged_starts.register(regression_starts.rearranged_starts)
even_start.register(regression_starts.even_start)
missed_cluster_starts.register(regression_starts.missed_cluster_starts)


def sketch(family: Family, cells: Cells, size: int) -> Cells:
    """About `size` cells that stand for many, to explore cheaply. The tails keep more detail."""
    if len(cells) <= size:
        return cells.thinned(5 * size)
    order = np.lexsort((family.position(cells.values), cells.labels))
    fractions = (1 - np.cos(np.linspace(0, np.pi, size, endpoint=False))) / 2
    firsts = np.union1d(
        (fractions * len(cells)).astype(np.intp), np.flatnonzero(np.diff(cells.labels[order])) + 1
    )
    counts = cells.counts[order]
    totals = np.add.reduceat(counts, firsts)
    middles = np.searchsorted(counts.cumsum(), totals.cumsum() - totals / 2)
    return replace(cells.subset(order[middles]), counts=totals).thinned(5 * size)


def off_edges(problem: Problem, point: Array, inside: Array) -> Array:
    """Move the entries that are on an edge, which EM could not leave, a little towards `inside`."""
    stuck = problem.packing.parameter_scale(point) < 1e-4 * problem.packing.units(point)
    return np.where(stuck, point + 0.01 * (inside - point), point)
