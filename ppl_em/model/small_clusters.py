"""A component of counts with so little weight that no start comes near it by chance.

This is the check of Lindsay's (1983) gradient function, with a candidate fitted to each cell.
"""

from math import ceil

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family

MOST_CANDIDATES, MOST_CELLS = 32, 2_000  # the cost is their product, and the gain is small
BLEND = 1e-3  # of all the data, which keeps a candidate off the edges
LEAST_GAIN = 1e-4  # in log-likelihood


def small_clusters(family: Family, cells: Cells, log_marginal: Array) -> list[Array]:
    """Each cell's probability of belonging to the candidate that gains most, if any does.

    `log_marginal` is each cell's under the fit, less its constant.
    """
    if len(cells) > MOST_CELLS:
        return []
    order = np.argsort(family.position(cells.values), kind="stable")
    seeds = np.r_[order[: -1 : ceil(len(order) / MOST_CANDIDATES)], order[-1]]
    shares = (seeds[:, None] == np.arange(len(cells))) + BLEND * cells.counts / cells.counts.sum()
    candidates = family.m_step(cells.statistics, shares[:, None], None, None, {})
    ratios = np.exp(family.log_kernel(candidates, cells.statistics)[:, 0] - log_marginal)
    # One Newton step in a candidate's weight, from zero.
    gradient = np.maximum((ratios - 1) @ cells.counts, 0)
    weights = gradient / (np.square(ratios - 1) @ cells.counts)
    gains = np.nan_to_num(gradient * weights / 2)
    if gains[best := gains.argmax()] < LEAST_GAIN:
        return []
    odds = ratios[best] * min(weights[best], 1)
    return [odds / (1 + odds)]
