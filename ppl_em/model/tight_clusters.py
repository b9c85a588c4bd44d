"""A tight cluster of measurements inside a wide one, which no start comes near by chance.

This is the check of Lindsay's (1983) gradient function. The candidates are components fitted to
groups of neighbouring cells, of every size.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from ppl_em.data.observations import Array, Indices
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.parameters import Params, select

SMALLEST_GROUP = 4  # cells for each column: with fewer, every group is a spike
GROWTH = 4  # from one size of group to the next; a cluster then fills at least one group
BEYOND_CHANCE = 7  # chance alone gains about log n somewhere among n rows, and seldom so much more
MOST_CLUSTERS = 2  # for one round of the search, which asks again
WIDER = 3  # about how much a chance clump is narrower than the cluster around it
# A small group seldom matches a cluster, so EM settles the best few among their neighbours.
LARGEST_SETTLED, SETTLED, SETTLING_STEPS = 64, 8, 8
REACH = 3  # groups on each side that count as neighbours


def tight_clusters(
    family: Family, cells: Cells, log_marginal: Array, parameters: float
) -> list[Array]:
    """For each cluster that the fit has missed, each cell's probability of belonging to it.

    `log_marginal` is each cell's under the fit, less its constant; `parameters` is a component's.
    """
    points, whole = family.as_points(cells.values), np.flatnonzero(~np.isnan(cells.values).any(1))
    columns, order = points.shape[1], whole[_neighbourly_order(points[whole])]
    total = cells.counts.sum()
    # Each further parameter fits some noise too.
    by_chance = np.log(total) + BEYOND_CHANCE + 1.5 * parameters * (columns > 1)

    def log_odds(component: Params, near: Cells, log_fit: Array) -> Array:
        """That each cell comes from the new component, and not from the fit."""
        log_kernel = family.log_kernel(component, near.statistics)[..., 0, :]
        return logit(component["weights"]) + log_kernel - log_fit

    def settled(places: Indices, inside: NDArray | bool, steps: int) -> tuple[Array, Params]:
        """A component for each group of cells (group, cell) by EM, and what it gains there."""
        near = cells.subset(places)
        shares = near.counts * inside
        for _ in range(steps):
            fitted = family.maximise(family.totals(near.statistics, shares[:, None]), None, {})
            fitted["weights"] = shares.sum(axis=-1, keepdims=True) / total
            odds = log_odds(fitted, near, log_marginal[places])
            shares = near.counts * expit(odds)
        cost = total * np.log1p(-fitted["weights"][:, 0])  # of its weight, to every cell
        gains = np.vecdot(near.counts, np.logaddexp(odds, 0)) + cost
        if steps > 1:
            gains[family.degenerate(fitted, near)] = -np.inf
        return np.where(np.isfinite(gains), gains, -np.inf), fitted

    found, size = [], SMALLEST_GROUP * columns
    while size < len(order) / 2:
        gains, fitted = settled(order[: len(order) // size * size].reshape(-1, size), True, 1)
        if size <= LARGEST_SETTLED:
            firsts = size * np.argsort(-gains, kind="stable")[:SETTLED, None]
            width = min((2 * REACH + 1) * size, len(order))
            turns = np.clip(firsts - REACH * size, 0, len(order) - width) + np.arange(width)
            gains, fitted = settled(order[turns], turns // size == firsts // size, SETTLING_STEPS)
        if gains.max() > by_chance:
            found.append((gains.max(), select(fitted, gains.argmax())))
        # Groups are counted from each end in turn, so that neither tail is always left over.
        order, size = order[::-1], GROWTH * size
    found.sort(key=lambda each: -each[0])
    components = [component for _, component in found[:MOST_CLUSTERS]]
    # A wider copy too, since a few close values inside the cluster may have drawn it to themselves.
    if scale := family.parameters[0].scale:
        components += [each | {scale: WIDER * each[scale]} for each in components]
    return [expit(log_odds(each, cells, log_marginal)) for each in components]


def _neighbourly_order(points: Array) -> Indices:
    """An order of the cells in which those that are close together mostly stay so."""
    if points.shape[-1] == 1:
        return np.argsort(points[:, 0], kind="stable")
    from scipy.spatial import KDTree  # slow to import

    # Boxes are cut at their middle and not at the median, which leaves a tight cluster whole.
    return KDTree(points, leafsize=8, balanced_tree=False, compact_nodes=False).indices
