"""How wide the clusters of one column roughly are, before any fit, to scale a default prior."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import betainc

from ppl_em.data.observations import Array, Indices

FEWEST = 6  # observations in a cluster; fewer may be a chance clump


def tightest_cluster(values: Array, counts: Array) -> float:
    """The least width of a run of sorted values that is far denser than those on both sides."""
    values, firsts = np.unique(values, return_index=True)
    counts = np.add.reduceat(counts, firsts)
    reached, least, gaps = np.append(0, counts.cumsum()), np.inf, 1
    while 2 * gaps < len(values):
        padded = np.pad(values, gaps, constant_values=(-np.inf, np.inf))
        at = np.arange(0, len(values) - gaps, max(gaps // 4, 1))
        before, width, after = (
            padded[at + (i + 1) * gaps] - padded[at + i * gaps] for i in range(3)
        )
        share = width / (width + np.minimum(before, after))
        narrow = (share < 0.25) & (width < least)
        at, width, share = at[narrow], width[narrow], share[narrow]
        rows = reached[at + gaps + 1] - reached[at]
        apart = (rows >= 3) & _stands_apart(values, at, at + gaps)
        # Were the density level, the share would follow a Beta distribution. Rounding repeats
        # values, which all count; but one value repeated is no cluster, so the commonest does not.
        others = rows - sliding_window_view(counts, gaps + 1)[at].max(axis=1)
        dense = (rows >= FEWEST) & (betainc(others, gaps, share) < 0.01 / len(values))
        least = width[apart | dense].min(initial=least)
        gaps = gaps + 1 if gaps < FEWEST - 1 else 2 * gaps + 1
    return least


def _stands_apart(values: Array, firsts: Indices, lasts: Indices) -> NDArray[np.bool_]:
    """Whether each run's gap to either side is wider than the next ten values there span."""
    apart = np.full(len(firsts), len(values) > 20)
    for ends, side in ((firsts, -1), (lasts, 1)):
        near, far = (values.take(ends + side * step, mode="clip") for step in (1, 11))
        gap, width = abs(near - values[ends]), values[lasts] - values[firsts]
        apart &= (gap == 0) | (gap > np.maximum(abs(far - near), 3 * width))
    return apart


def cluster_width(values: Array, counts: Array, components: int, own: bool) -> tuple[float, float]:
    """The sigma that a prior should expect of sorted values, and the shape to give that prior."""
    reached = np.cumsum(counts)
    ends = np.searchsorted(reached, reached - counts + reached[-1] / (2 * components))
    fits = ends < len(values)
    gaps = np.diff(values)
    width = max((values[ends[fits]] - values[fits]).min(), np.median(gaps[gaps > 0]))
    if own and (tight := tightest_cluster(values, counts)) < width / 2:
        # The prior must reach down to that cluster, and be flat enough to reach the others.
        return tight, 1 / (1 + np.log(width / tight))
    return width, 1.0
