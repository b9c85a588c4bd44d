"""A tight cluster of measurements inside a wide one, which no start comes near by chance.

This is the check of Lindsay's (1983) gradient function. The candidates are components fitted to
groups of neighbouring cells, of every size.
"""

import numpy as np
from scipy.special import expit, logit

from ppl_em.data.observations import Array, Indices
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.parameters import Params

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
    by_chance = np.log(cells.counts.sum()) + BEYOND_CHANCE
    if columns > 1:  # each further parameter fits some noise too
        by_chance += 1.5 * parameters
    in_order, marginals = cells.subset(order), log_marginal[order]
    found, size = [], SMALLEST_GROUP * columns
    while size < len(order) / 2:
        gain, component = _best_group(family, in_order, marginals, size)
        if gain > by_chance:
            found.append((gain, component))
        # Groups are counted from each end in turn, so that neither tail is always left over.
        in_order, marginals, size = in_order.subset(np.s_[::-1]), marginals[::-1], GROWTH * size
    found.sort(key=lambda each: -each[0])
    components = [component for _, component in found[:MOST_CLUSTERS]]
    # A wider copy too, since a few close values inside the cluster may have drawn it to themselves.
    if scale := family.parameters[0].scale:
        components += [each | {scale: WIDER * each[scale]} for each in components]
    return [expit(_log_odds(family, each, cells.statistics, log_marginal)) for each in components]


def _neighbourly_order(points: Array) -> Indices:
    """An order of the cells in which those that are close together mostly stay so."""
    if points.shape[-1] == 1:
        return np.argsort(points[:, 0], kind="stable")
    from scipy.spatial import KDTree  # slow to import

    # Boxes are cut at their middle and not at the median, which leaves a tight cluster whole.
    return KDTree(points, leafsize=8, balanced_tree=False, compact_nodes=False).indices


def _best_group(
    family: Family, cells: Cells, log_marginal: Array, size: int
) -> tuple[float, Params]:
    """Of the components fitted to `size` neighbouring cells, the surest gain and whose it is."""
    total, groups = cells.counts.sum(), len(cells) // size
    statistics, counts, marginals = (
        each[: groups * size].reshape(groups, size, *each.shape[1:])
        for each in (cells.statistics, cells.counts, log_marginal)
    )
    fitted = _fitted(family, statistics, counts, total)
    log_odds = _log_odds(family, fitted, statistics, marginals)
    gains = _gains(fitted, counts, np.maximum(log_odds, 0), total)
    if size <= LARGEST_SETTLED:
        firsts = size * np.argsort(-gains, kind="stable")[:SETTLED, None]
        width = min((2 * REACH + 1) * size, len(cells))
        places = np.clip(firsts - REACH * size, 0, len(cells) - width) + np.arange(width)
        near = cells.subset(places)
        shares = near.counts * ((firsts <= places) & (places < firsts + size))
        for _ in range(SETTLING_STEPS):
            fitted = _fitted(family, near.statistics, shares, total)
            log_odds = _log_odds(family, fitted, near.statistics, log_marginal[places])
            shares = near.counts * expit(log_odds)
        gains = _gains(fitted, near.counts, np.logaddexp(log_odds, 0), total)
        gains[family.degenerate(fitted, near)] = -np.inf
    return float(gains.max()), {name: value[gains.argmax()] for name, value in fitted.items()}


def _fitted(family: Family, statistics: Array, shares: Array, total: float) -> Params:
    """One component for each group, with the weight that its shares would have in all the data."""
    fitted = family.maximise(family.totals(statistics, shares[:, None]), None, {})
    return fitted | {"weights": shares.sum(axis=-1, keepdims=True) / total}


def _log_odds(family: Family, component: Params, statistics: Array, log_marginal: Array) -> Array:
    """That each cell comes from the new component, and not from the fit."""
    log_kernel = family.log_kernel(component, statistics)[..., 0, :]
    return logit(component["weights"]) + log_kernel - log_marginal


def _gains(fitted: Params, counts: Array, log_ratios: Array, total: float) -> Array:
    """What a group's cells gain from its component, less what its weight costs every cell."""
    gains = np.vecdot(counts, log_ratios) + total * np.log1p(-fitted["weights"][:, 0])
    return np.where(np.isfinite(gains), gains, -np.inf)
