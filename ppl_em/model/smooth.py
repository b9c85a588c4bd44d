"""Smooth rivals: a beta distribution of chances, or a gamma distribution of rates.

Each is given by its mean and its concentration. As that grows, it becomes a single component.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, log_expit

from ppl_em.data.observations import Array

Kernel = Callable[[Array, Array, Array], Array]  # of values, linear predictor, concentration


class Smooth(NamedTuple):
    name: str
    varying: str  # what varies smoothly, in words
    kernel: Kernel  # the log density, less the family's `log_constant`


def _rising(a: Array, n: Array) -> Array:
    """log of a (a + 1) ⋯ (a + n − 1) / aⁿ. For large a, log Γ would lose it in rounding."""

    def remainder(x: Array) -> Array:  # of Stirling's series
        return (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x

    stirling = (a + n - 0.5) * np.log1p(n / a) - n + remainder(a + n) - remainder(a)
    direct = gammaln(a + n) - gammaln(a) - n * np.log(a)
    return np.where(n > 1, np.where(a > 50, stirling, direct), 0.0)


def _beta_binomial(values: Array, log_odds: Array, concentration: Array) -> Array:
    heads, flips = values.T
    tails, a, b = flips - heads, concentration * expit(log_odds), concentration * expit(-log_odds)
    binomial = heads * log_expit(log_odds) + tails * log_expit(-log_odds)
    return binomial + _rising(a, heads) + _rising(b, tails) - _rising(concentration, flips)


def _negative_binomial(values: Array, log_rate: Array, shape: Array) -> Array:
    events, exposure = values.T
    expected = np.exp(log_rate) * exposure
    return (
        events * log_rate + _rising(shape, events) - (shape + events) * np.log1p(expected / shape)
    )


BETA_BINOMIAL = Smooth("beta-binomial", "chance", _beta_binomial)
NEGATIVE_BINOMIAL = Smooth("negative binomial", "rate", _negative_binomial)
