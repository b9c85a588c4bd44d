"""Latent classes in which some items are linked: each class has a table of their joint answers.

A missing answer is summed out of its table. So the likelihood stays right where a question is
skipped because of the answer to another.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.linalg import block_diag

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO, log

Groups = list[tuple[int, ...]]  # every item, alone or with those that it is linked to
MOST_STEPS = 1_000
OFF_EDGES = 0.02  # the uniform share of a starting table, since EM never leaves a zero


@dataclass(frozen=True, eq=False)
class LinkedFit:
    groups: Groups
    shares: Array  # (K, cell): each class's expected count
    log_likelihood: float
    size: int  # the free parameters in all tables


def fit_linked(
    cells: Cells,
    sizes: list[int],
    groups: Groups,
    shares: Array,
    tolerance: float,
    rival: float = np.inf,
) -> LinkedFit:
    """EM from these shares. It may stop sooner once it is far above a `rival` log-likelihood."""
    shapes = {group: [sizes[item] for item in group] for group in groups}
    seen, agrees = zip(*(_patterns(cells.values[:, g], shapes[g]) for g in groups), strict=True)
    patterns, compatible = np.vstack(seen), block_diag(*agrees)
    same_table = block_diag(*(np.ones((prod(shapes[group]),) * 2) for group in groups))
    barred = np.where(cells.allowed(len(shares)), 0, LOG_ZERO)
    # The start is each table as the rows that answered all of it give it, kept off the edges.
    tables = (shares @ patterns.T * (compatible.sum(axis=1) == 1)) @ compatible + 1e-9
    tables, log_likelihood = tables / (tables @ same_table), -np.inf
    tables = (1 - OFF_EDGES) * tables + OFF_EDGES / same_table.sum(axis=0)
    for _ in range(MOST_STEPS):
        chances = tables @ compatible.T
        joint = log(chances) @ patterns + log(shares.sum(axis=1))[:, None] + barred
        largest = joint.max(axis=0)
        joint = np.exp(joint - largest)
        marginal = joint.sum(axis=0)
        value = cells.counts @ (np.log(marginal / shares.sum()) + largest)
        shares = joint * (cells.counts / marginal)
        gain, log_likelihood = value - log_likelihood, value
        if gain < max(tolerance, 1e-3 * (value - rival)):
            break
        totals = shares @ patterns.T
        tables = tables * ((totals / np.maximum(chances, 1e-300)) @ compatible) + 1e-300
        tables /= tables @ same_table
    return LinkedFit(groups, shares, log_likelihood, len(shares) * (len(same_table) - len(groups)))


def _patterns(values: Array, sizes: list[int]) -> tuple[Array, Array]:
    """Which cells show each pattern of answers and gaps, and which entries of the table fit it."""
    shape = np.add(sizes, 1)  # a gap comes after the last answer
    codes = np.ravel_multi_index(np.where(np.isnan(values), sizes, values).astype(int).T, shape)
    # Rows that answered none of these items say nothing about the table.
    kinds = np.flatnonzero(np.bincount(codes, minlength=shape.prod())[:-1])
    answers = np.transpose(np.unravel_index(kinds, shape))[:, None]
    entries = np.indices(sizes).reshape(len(sizes), -1).T
    agrees = ((answers == entries) | (answers == sizes)).all(axis=-1)
    return (codes == kinds[:, None]).astype(float), agrees.astype(float)
