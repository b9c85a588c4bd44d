"""One draw from each of many categorical distributions, which NumPy's `choice` cannot batch."""

import numpy as np

from ppl_em.data.observations import Array, Indices


def categorical(chances: Array, rng: np.random.Generator) -> Indices:
    """An index (...) into the last axis of `chances`, which need not sum to one."""
    cumulative = chances.cumsum(axis=-1)
    return (cumulative < rng.random((*chances.shape[:-1], 1)) * cumulative[..., -1:]).sum(axis=-1)
