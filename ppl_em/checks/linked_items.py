"""Latent classes in which some items are linked: their chances depend on another item's answer.

An item then has a table of chances for each answer to the other, a blank among them. So the
likelihood stays right where a question is skipped because of the answer to another.
"""

from typing import NamedTuple

import numpy as np

from ppl_em.checks.item_fit import by_pair
from ppl_em.data.observations import Array, Indices
from ppl_em.em.step import normalise
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO, log

MOST_STEPS = 1_000
OFF_EDGES = 0.02  # the uniform share of a starting table, since EM never leaves a zero


class LinkedFit(NamedTuple):
    tables: Indices  # (cell, item): which of the item's tables the cell answers by
    shares: Array  # (K, cell): each class's expected count
    log_likelihood: float
    size: int  # the free parameters in all tables


def fit_linked(
    cells: Cells,
    sizes: list[int],
    tables: Indices,
    shares: Array,
    tolerance: float,
    rival: float = np.inf,
) -> LinkedFit:
    """EM from these shares. It may stop sooner once it is far above a `rival` log-likelihood."""
    # The entries of all tables lie end to end, and `given` marks those that each cell has given.
    widths = np.repeat(sizes, tables.max(axis=0) + 1)
    lengths = (tables.max(axis=0) + 1) * sizes
    entries = lengths.cumsum() - lengths + tables * sizes + cells.values
    given = (entries.T.repeat(lengths, axis=0) == np.arange(lengths.sum())[:, None]).astype(float)
    barred = np.where(cells.allowed(len(shares)), 0, LOG_ZERO)
    log_likelihood = -np.inf
    for step in range(MOST_STEPS):
        totals = shares @ given.T + 1e-300
        chances = totals / by_pair(totals, widths, [1]).repeat(widths, axis=1)
        if step == 0:
            chances = (1 - OFF_EDGES) * chances + OFF_EDGES / widths.repeat(widths)
        joint = log(chances) @ given + log(shares.sum(axis=1) / shares.sum())[:, None] + barred
        responsibilities, log_marginal = normalise(joint, cells)
        shares, value = responsibilities * cells.counts, float(cells.counts @ log_marginal)
        gain, log_likelihood = value - log_likelihood, value
        if gain < max(tolerance, 1e-3 * (value - rival)):
            break
    return LinkedFit(tables, shares, log_likelihood, len(shares) * (widths - 1).sum())
