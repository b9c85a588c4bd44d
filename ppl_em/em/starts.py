"""Where EM starts. For every model, a start shares out the cells and then takes an M-step.

Shares are (run, K, cell), and a start is a packed point. Batched cells need one data set a run.
"""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array, Indices
from ppl_em.em.problem import Problem
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family

# Each component also takes a part of all the data, between these two. That keeps it off the edges,
# and some starts then have narrow components and others wide ones.
LEAST_BLEND, MOST_BLEND = 0.002, 0.5
EVENNESS = 4.0  # of the Dirichlet that gives the weights: unequal, but none nearly empty
ROWS_PER_SKETCH_CELL = 5  # where cells are groups
NEAR_EDGE = 1e-4  # of an entry's unit: EM would take very long to leave
STEP_INSIDE = 0.01  # of the way: enough to leave an edge, and too little to leave a maximum


def spread_starts(problem: Problem, runs: int, rng: np.random.Generator) -> Array:
    """Starts that part the cells in turn by distance and at random: (run, entry)."""
    starts = np.empty((runs, len(problem.packing.entries)))
    for first, partition in enumerate([_by_distance, _at_random]):
        numbers = np.arange(first, runs, 2)
        for block in problem.blocks(len(numbers)):
            part = problem.take(numbers[block])
            groups = partition(part, len(numbers[block]), rng)
            starts[numbers[block]] = part.fitted_to(_shares(part.cells, groups, rng))
    return starts


def _by_distance(problem: Problem, runs: int, rng: np.random.Generator) -> Array:
    """Each cell goes to the nearest of K seeds, which tend to lie far apart, as in k-means++."""
    cells, components = problem.cells, problem.mixture.components
    points = problem.mixture.family.as_points(cells.values)
    each_run = np.broadcast_to(points, (runs, *points.shape[-2:]))
    # Half of the starts favour common cells; the others give a rare one the same chance.
    chances = np.where(np.arange(runs)[:, None] % 2 == 0, cells.counts, cells.counts > 0)
    lengths, nearest = np.vecdot(points, points), np.ones(chances.shape)
    distances, places = np.empty((runs, components, len(cells))), np.empty((runs, components))
    for k in range(components):
        # If every cell is a seed already, any may serve again.
        far = nearest + 1e-9 * nearest.max(axis=-1, keepdims=True) + 1e-200
        seeds = each_run[np.arange(runs), categorical(chances * far, rng), None]
        squares = lengths + np.vecdot(seeds, seeds) - 2 * (seeds @ points.mT)[:, 0]
        distances[:, k], places[:, k] = np.maximum(squares, 0), seeds[:, 0, 0]
        nearest = distances[:, : k + 1].min(axis=1)
    # Half are put in order, as a model whose components are not alike often expects.
    in_order = np.take_along_axis(distances, places.argsort(axis=1)[..., None], axis=1)
    distances[: runs // 2] = in_order[: runs // 2]
    return (distances == nearest[:, None]) * cells.counts[..., None, :]


def _at_random(problem: Problem, runs: int, rng: np.random.Generator) -> Array:
    """Deal cells to the components at random, which finds clusters that are long and parallel.

    Each gets once or twice the cells that it needs. With many more, they would all be alike.
    """
    cells, components = problem.cells, problem.mixture.components
    each = cells_to_fit(problem) * rng.integers(1, 3, (runs, 1))
    turns = shuffled(np.broadcast_to(cells.counts, (runs, len(cells))), rng)
    owners = np.where(turns < components * each, turns % components, UNKNOWN)
    # Unequal parts, or whole numbers could give two components exactly the same mean: a saddle.
    parts = rng.uniform(0.5, 1, turns.shape) * (cells.counts > 0)
    return (owners[:, None] == np.arange(components)[:, None]) * parts[:, None]


def cells_to_fit(problem: Problem) -> int:
    """The cells that hold about as many rows as a component has parameters."""
    parameters = max(problem.mixture.dimension // problem.mixture.components, 1)
    return ceil(parameters * len(problem.cells) / len(problem.cells.rows))


def log_uniform(rng: np.random.Generator, low: float, high: float, size: Any = None) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def shuffled(chances: Array, rng: np.random.Generator) -> Indices:
    """Each cell's turn (run, cell) in a random order, in which the likelier ones tend to lead."""
    clocks = rng.standard_exponential(chances.shape) / (chances + 1e-200)
    return clocks.argsort(axis=-1).argsort(axis=-1)


def blended(groups: Array, counts: Array, rng: np.random.Generator) -> Array:
    """Each group (..., cell) with a little of all the data, as proportions that sum to one."""
    blend = log_uniform(rng, LEAST_BLEND, MOST_BLEND, (*groups.shape[:-1], 1))
    own = groups / (groups.sum(axis=-1, keepdims=True) + 1e-200)
    mixed = own + blend * counts / counts.sum(axis=-1, keepdims=True)
    return mixed / mixed.sum(axis=-1, keepdims=True)


def _shares(cells: Cells, groups: Array, rng: np.random.Generator) -> Array:
    """From a partition, with random weights and each labelled cell where it belongs."""
    (runs, components, _), counts = groups.shape, cells.counts[..., None, :]
    if cells.labelled:
        labels = cells.labels[..., None, :]
        groups = np.where(labels == UNKNOWN, groups, counts * cells.allowed(components))
    weights = rng.dirichlet(np.full(components, EVENNESS), runs)[..., None]
    return counts.sum(axis=-1, keepdims=True) * weights * blended(groups, counts, rng)


def even_start(problem: Problem) -> Array:
    """The start that uses nothing but the labels. With none, every component is the same."""
    allowed = problem.cells.allowed(problem.mixture.components) + 1e-9
    return problem.fitted_to(allowed[None] / allowed.sum(axis=0) * problem.cells.counts)[0]


def off_edges(problem: Problem, point: Array, inside: Array) -> Array:
    """Move the entries that are on an edge, which EM could not leave, a little towards `inside`."""
    stuck = problem.packing.parameter_scale(point) < NEAR_EDGE * problem.packing.units(point)
    return np.where(stuck, point + STEP_INSIDE * (inside - point), point)


def sketch(family: Family, cells: Cells, size: int) -> Cells:
    """About `size` cells that stand for many, to explore cheaply. The tails keep more detail."""
    if len(cells) > size:
        order = np.lexsort((family.position(cells.values), cells.labels))
        fractions = (1 - np.cos(np.linspace(0, np.pi, size, endpoint=False))) / 2
        new_label = np.flatnonzero(np.diff(cells.labels[order])) + 1
        firsts = np.union1d((fractions * len(cells)).astype(np.intp), new_label)
        counts = cells.counts[order]
        totals = np.add.reduceat(counts, firsts)
        middles = np.searchsorted(counts.cumsum(), totals.cumsum() - totals / 2)
        cells = replace(cells.subset(order[middles]), counts=totals)
    return cells.thinned(ROWS_PER_SKETCH_CELL * size)
