"""Narrowing the default prior of a covariance, so that it does not swamp the tightest cluster.

All components share that prior. Its scale adds to each one's sum of squares, so it must be small
beside the least of them. But a small scale also rewards a component that is empty, and the MAP
would then merge two real clusters to free one. So it is narrowed only as far as that is safe.
"""

import numpy as np
from scipy.special import softmax

from ppl_em.data.observations import Array, Indices
from ppl_em.model.families.normal import FEWEST
from ppl_em.model.quadratic import scatter

FEWEST_ROWS = 20  # in a cluster whose variances count; fewer are often narrow by chance
ROUGH_STEPS = 20  # of EM, in which a tight cluster draws a component to itself
MOST_WIDENING = 0.1  # the share by which the prior may raise a large cluster's variance


def narrowing(
    values: Array, counts: Array, groups: list[Indices], components: int, scale: Array, df: float
) -> Array:
    """By what factor to multiply each column's variance in the prior's `scale` matrix.

    The `values` are standardised, `groups` are a rough cut of them, and `df` is the prior's
    degrees of freedom.
    """
    shares = _refined(values, counts, [*groups, _densest_run(values)])
    shares, least_loss = _merged(values, shares, components, scale / df)
    large = shares[np.count_nonzero(shares, axis=1) >= FEWEST_ROWS]
    if not len(large):
        return np.ones(len(scale))
    sizes, _, squares = scatter(values, large)
    covs = squares / sizes[:, None, None]

    factors = np.ones(len(scale))
    for own, size, cov in zip(large, sizes, covs, strict=True):
        most = np.diag(cov) * max(MOST_WIDENING * size, df)
        # A repeated value is no cluster.
        varied = [len(np.unique(column)) >= FEWEST for column in values[own > 0].T]
        factors[varied] = np.minimum(factors, most / np.diag(scale))[varied]

    # An empty component sits at the prior's mode, near scale / (2 df), where the log prior is
    # higher than at the widest cluster by about this much. Narrowing adds df · log(1 / factor).
    wider = np.linalg.slogdet(covs)[1].max() - np.linalg.slogdet(scale / (2 * df))[1]
    reward = df * max(wider - len(scale), 0)
    added, safe = -df * np.log(factors).sum(), max(least_loss - reward, 0) / 2
    return factors if added <= safe else factors ** (safe / added)


def _densest_run(values: Array) -> Indices:
    """The few rows that lie closest together in any column. No cut finds a cluster in another."""
    order, gaps = values.argsort(axis=0), min(FEWEST_ROWS, len(values)) - 1
    ordered = np.take_along_axis(values, order, axis=0)
    spans = ordered[gaps:] - ordered[:-gaps]
    first, column = np.unravel_index(spans.argmin(), spans.shape)
    return order[first : first + gaps + 1, column]


def _refined(values: Array, counts: Array, groups: list[Indices]) -> Array:
    """Each group's counts (group, row) after a little EM, with no correlations in a group."""
    shares, squares = np.zeros((len(groups), len(values))), values**2
    for own, rows in zip(shares, groups, strict=True):
        own[rows] = counts[rows]
    for _ in range(ROUGH_STEPS):
        sizes = shares.sum(axis=1, keepdims=True) + 1e-10
        means = shares @ values / sizes
        variances = np.maximum(shares @ squares / sizes - means**2, 1e-12)
        log_joint = (means / variances) @ values.T - (0.5 / variances) @ squares.T + np.log(sizes)
        log_joint -= 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1, keepdims=True)
        shares = counts * softmax(log_joint, axis=0)
    labels = shares.argmax(axis=0)
    return counts * (labels == np.unique(labels)[:, None])


def _merged(values: Array, shares: Array, components: int, typical: Array) -> tuple[Array, float]:
    """Merge groups down to K clusters; and the log-likelihood that one more merger would lose."""

    def log_likelihood(size: Array, squares: Array) -> Array:
        """Of one Normal and its weight, up to a constant. A small group gets a typical spread."""
        lent = np.maximum(2 * len(typical) - size, 1e-6)[:, None, None]
        cov = (squares + lent * typical) / (size[:, None, None] + lent)
        return size * (np.log(size) - np.linalg.slogdet(cov)[1] / 2)

    while len(shares) > 1:
        size, mean, squares = scatter(values, shares)
        a, b = np.triu_indices(len(shares), 1)
        gaps = (mean[a] - mean[b]) / np.sqrt(1 / size[a] + 1 / size[b])[:, None]
        joined = squares[a] + squares[b] + gaps[:, :, None] * gaps[:, None, :]
        own = log_likelihood(size, squares)
        losses = own[a] + own[b] - log_likelihood(size[a] + size[b], joined)
        if len(shares) <= components:
            return shares, losses.min()
        pair = [a[losses.argmin()], b[losses.argmin()]]
        shares = np.vstack([np.delete(shares, pair, axis=0), shares[pair].sum(axis=0)])
    return shares, np.inf
