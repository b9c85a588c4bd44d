"""A few that stand for many."""

import numpy as np

from ppl_em.data.observations import Indices


def spaced(size: int, most: int) -> Indices:
    """At most `most` evenly spaced indices, the first and last among them."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.intp)


def log_spaced(size: int, most: int) -> Indices:
    """The same at growing intervals, for a path that changes most at first."""
    return np.unique(np.geomspace(1, size, most).round().astype(np.intp)) - 1
