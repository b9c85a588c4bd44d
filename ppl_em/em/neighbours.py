"""Which cells lie near each other, where a cell is a point (..., cell, axis) with several axes.

There a component that is fitted to one cell is so narrow that it takes no other, and ends as a
spike. So it starts from a group of neighbours.
"""

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model.categorical import categorical


def distances(points: Array, seeds: Indices) -> Array:
    """Squared, from each run's seed cells (run, seed) to every cell: (run, seed, cell)."""
    whole = np.broadcast_to(points, (len(seeds), *points.shape[-2:]))
    centres = np.take_along_axis(whole, seeds[..., None], axis=1)
    if points.shape[-1] == 1:
        return np.square(points.mT - centres)
    lengths = np.vecdot(points, points)[..., None, :] + np.vecdot(centres, centres)[..., None]
    return np.maximum(lengths - 2 * centres @ points.mT, 0)


def far_apart(points: Array, chances: Array, rng: np.random.Generator) -> Indices:
    """Seed cells (run, K) as in k-means++: each tends to lie far from those chosen before it.

    `chances` (run, K, cell) is how likely each cell would be, but for that.
    """
    runs, components, cells = chances.shape
    seeds, distance = np.empty((runs, components), dtype=np.intp), np.ones((runs, cells))
    for k in range(components):
        least = 1e-9 * distance.max(axis=-1, keepdims=True) + 1e-200
        seeds[:, k] = categorical(chances[:, k] * (distance + least), rng)
        gap = distances(points, seeds[:, k, None])[:, 0]
        distance = gap if k == 0 else np.minimum(distance, gap)
    return seeds


def groups(points: Array, seeds: Indices, components: int, rng: np.random.Generator) -> Array:
    """The share of each cell that goes to each seed: (run, seed, cell).

    With a seed for each component, cells go mostly to their nearest. A lone seed takes some of its
    neighbours, at most a component's share of them.
    """
    gaps = distances(points, seeds)
    cells, runs = gaps.shape[-1], (len(seeds), 1, 1)
    if seeds.shape[1] == components:
        softness = np.exp(rng.uniform(np.log(0.01), np.log(0.5), runs))
        return (gaps == gaps.min(axis=1, keepdims=True)) + softness
    fewest = min(2 * points.shape[-1] + 2, cells)
    sizes = np.exp(rng.uniform(np.log(fewest), np.log(max(cells / components, fewest)), runs))
    return (gaps <= np.take_along_axis(np.sort(gaps), sizes.astype(int) - 1, axis=-1)) + 0.1 / cells


def order(points: Array) -> Indices:
    """An order of the cells in which those that are close together mostly stay so."""
    if points.shape[-1] == 1:
        return np.argsort(points[:, 0], kind="stable")
    from scipy.spatial import KDTree  # slow to import

    # Boxes are cut at their middle and not at the median, which leaves a tight cluster whole.
    return KDTree(points, leafsize=8, balanced_tree=False, compact_nodes=False).indices
