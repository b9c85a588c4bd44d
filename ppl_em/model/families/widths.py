"""How wide clusters in several columns are, before any fit, to scale a default prior.

All components share that prior. Its scale adds to each one's sum of squares, so it must be small
beside the least of them. But a small scale also rewards a component that is empty, and the MAP
would then merge two real clusters to free one. So it is narrowed only as far as that is safe.
"""

import numpy as np
from scipy.special import softmax

from ppl_em.data.observations import Array, Indices
from ppl_em.model.families.cluster_width import FEWEST
from ppl_em.model.family import Family
from ppl_em.model.quadratic import outer, scatter

RUN = 20  # rows; fewer often lie close together by chance
ROUGH_STEPS = 6  # of EM, in which a tight cluster draws a component to itself
BEYOND_CHANCE = 4  # times log n; the best of many chance clumps seldom gains so much
SAFE = 0.9  # of what the cheapest merger loses: the most that an empty component may gain
MOST_WIDENING = 0.2  # standard errors, by which the prior may raise a large cluster's variance


def expected_covariance(
    family: Family, values: Array, counts: Array, components: int, df: float
) -> Array:
    """For standardised values, and a prior with `df` degrees of freedom."""
    # No cluster is narrower than the rounding of the values. The 0 gives every column a gap.
    gaps = [np.median(np.diff(np.union1d(column, 0))) for column in values.T]
    rounding = np.diag(np.square(gaps)) / 4
    groups = [*_cut(values, counts, 2 * components), _densest_run(values)]
    shares = _refined(family, values, counts, groups, rounding)
    while True:
        sizes, means, squares = scatter(values, shares)
        typical = squares.sum(axis=0) / counts.sum() + rounding
        losses = _merging_losses(sizes, means, squares + sizes[:, None, None] * rounding, typical)
        if len(shares) <= components:
            break
        pair = [*divmod(losses.argmin(), len(losses))]
        shares = np.vstack([np.delete(shares, pair, axis=0), shares[pair].sum(axis=0)])

    real = losses > typical.size + BEYOND_CHANCE * np.log(counts.sum())
    variances = np.diagonal(squares, 0, 1, 2) / sizes[:, None]
    most = variances * np.maximum(MOST_WIDENING * np.sqrt(2 * sizes) / df, 1)[:, None]
    # Neither a chance clump nor a repeated value is a cluster.
    distinct = np.array([[len(np.unique(x)) for x in values[own > 0].T] for own in shares])
    counted = real.all(axis=1, keepdims=True) & (distinct >= FEWEST)
    needs = np.where(counted, np.minimum(most / np.diag(typical), 1), 1)
    factors, tightest = needs.min(axis=0), needs.prod(axis=1).argmin()

    real[tightest] = real[:, tightest] = False  # the prior will suit it, so it has nothing to gain
    reward, safe = -df * np.log(factors).sum(), SAFE * losses[real].min(initial=np.inf)
    if reward > safe:
        factors **= safe / reward
    return typical * np.sqrt(np.outer(factors, factors))


def _cut(values: Array, counts: Array, parts: int) -> list[Indices]:
    """The rows in at most so many groups. Each time, the group that parts best is cut in two."""

    def candidate(rows: Indices) -> tuple[float, Indices, Indices]:
        """Across a column or a principal axis, with how much better than a Normal it parts."""
        if len(rows) < 2:
            return 0, rows, rows
        own = counts[rows]
        size, along = own.sum(), values[rows].T - np.average(values[rows], 0, own)[:, None]
        along = np.vstack([along, np.linalg.eigh(along * own @ along.T)[1].T @ along])
        order = along.argsort(axis=1)
        below = own[order].cumsum(axis=1)[:, :-1]
        sums = np.take_along_axis(along * own, order, axis=1).cumsum(axis=1)[:, :-1]
        total = along**2 @ own + 1e-20 * size  # a direction with no spread has nothing to explain
        explained = sums**2 * size / (below * (size - below) * total[:, None])
        axis, last = np.unravel_index(explained.argmax(), explained.shape)
        gain = size * np.log((1 - 2 / np.pi) / max(1 - explained.max(), 1e-12))
        return gain, rows, rows[order[axis, : last + 1]]

    groups = [candidate(np.arange(len(values)))]
    while len(groups) < parts and groups[-1][0] > 0:
        _, rows, lower = groups.pop()
        groups += [candidate(lower), candidate(np.setdiff1d(rows, lower))]
        groups.sort(key=lambda each: each[0])
    return [rows for _, rows, _ in groups]


def _densest_run(values: Array) -> Indices:
    """The few rows that lie closest together in any column. No cut finds a cluster in another."""
    ordered, gaps = np.sort(values, axis=0), min(RUN, len(values)) - 1
    spans = ordered[gaps:] - ordered[:-gaps]
    first, column = np.unravel_index(spans.argmin(), spans.shape)
    return values[:, column].argsort()[first : first + RUN]


def _refined(
    family: Family, values: Array, counts: Array, groups: list[Indices], rounding: Array
) -> Array:
    """Each group's counts (group, row) after a little EM."""
    shares = counts * np.array([np.isin(np.arange(len(values)), rows) for rows in groups])
    for _ in range(ROUGH_STEPS):
        size, mean, squares = scatter(values, shares + 1e-100)
        # A few rows leave a matrix singular, so each is drawn a little towards its diagonal.
        lent = (squares + 1e-12) * np.eye(values.shape[1]) / (size[:, None, None] + 1)
        cov = (squares + lent) / (size[:, None, None] + 1) + rounding
        joint = family.log_kernel({"mu": mean, "cov": cov}, values) + np.log(size)[:, None]
        shares = counts * softmax(joint, axis=0)
    labels = shares.argmax(axis=0)
    return counts * (labels == np.unique(labels)[:, None])


def _merging_losses(size: Array, mean: Array, squares: Array, typical: Array) -> Array:
    """The log-likelihood that each pair of groups would lose as one Normal: (group, group)."""

    def log_likelihood(size: Array, squares: Array) -> Array:
        """With its weight, and up to a constant. A small group gets a typical spread."""
        lent = np.maximum(2 * len(typical) - size, 1e-6)[..., None, None]
        cov = (squares + lent * typical) / (size[..., None, None] + lent)
        return size * (np.log(size) - np.linalg.slogdet(cov)[1] / 2)

    gaps = (mean[:, None] - mean) / np.sqrt(1 / size[:, None] + 1 / size)[..., None]
    joined = squares[:, None] + squares + outer(gaps, gaps)
    own = log_likelihood(size, squares)
    losses = own[:, None] + own - log_likelihood(size[:, None] + size, joined)
    np.fill_diagonal(losses, np.inf)
    return losses
