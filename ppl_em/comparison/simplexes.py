"""Chances that sum to one, as the weights and an item's answers do. Their trade-off is no news."""

import numpy as np
from numpy.typing import NDArray

from ppl_em.checks.maximum import are_weights
from ppl_em.data.observations import Indices
from ppl_em.model.constrained import Probabilities
from ppl_em.model.mixture import Mixture


def simplex_of(mixture: Mixture) -> Indices:
    """For each quantity, the place of the first that it sums to one with, or else its own."""
    firsts = np.arange(len(mixture.quantities))
    weights = np.flatnonzero(are_weights(mixture))
    firsts[weights] = weights[:1]
    for place, (each, index) in enumerate(mixture.packing.entries):
        if isinstance(each, Probabilities):
            firsts[place] -= np.concatenate([*map(np.arange, each.sizes)])[index[-1]]
    return firsts


def complements(mixture: Mixture) -> NDArray[np.bool_]:
    """Which quantities are the second of two chances, and so one minus the first."""
    firsts = simplex_of(mixture)
    second = (np.bincount(firsts)[firsts] == 2) & (firsts != np.arange(len(firsts)))
    for place in np.flatnonzero(are_weights(mixture)):
        # Two chances in a user's own model, such as one for each sex, need not sum to one.
        named = mixture.packing.entries[place][0].name == "weights"
        second[place] &= named and mixture.components == 2
    return second
