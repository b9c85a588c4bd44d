"""The conjugate prior of a Normal in one dimension."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from ppl_em.data.observations import Array
from ppl_em.model.priors import ByParameter, Conjugate, Distribution, Gamma, Moments, Normal


@dataclass(frozen=True, eq=False)
class SqrtInverseGamma(Distribution):
    """Of a standard deviation whose square is InverseGamma."""

    shape: Any
    scale: Any

    def log_densities(self, *values: Array) -> ByParameter:
        (sigma,) = values
        (of_precision,) = Gamma(self.shape, self.scale).log_densities(sigma**-2)
        return (of_precision + np.log(2) - 3 * np.log(sigma),)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> ByParameter:
        return (rng.gamma(self.shape, 1 / self.scale) ** -0.5,)


@dataclass(frozen=True, eq=False)
class NormalInverseGamma(Conjugate):
    """sigma² ~ InverseGamma(shape, scale), and mu ~ Normal(mean, sigma² / strength).

    With a shared sigma, `shape` and `scale` have one entry for all components.
    """

    mean: Any
    strength: Any
    shape: Any
    scale: Any

    signed = ("mean",)

    def log_densities(self, *values: Array) -> ByParameter:
        """The density is that of sigma itself, the parameter that is reported."""
        mu, sigma = values
        of_mu = Normal(self.mean, sigma / np.sqrt(self.strength)).log_densities(mu)
        return of_mu + SqrtInverseGamma(self.shape, self.scale).log_densities(sigma)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> ByParameter:
        sigma = fixed[1] if fixed else None
        if sigma is None:
            sigma = self.precision.draw(rng)[0] ** -0.5
        mu = rng.normal(self.mean, sigma / np.sqrt(self.strength))
        return mu, np.broadcast_to(sigma, mu.shape)

    def with_fixed(self, *fixed: Array | None) -> Self:
        """A fixed value is the limit of a prior that is sure of it."""
        prior, (mu, sigma) = self, fixed
        if mu is not None:
            mean, strength = np.where(np.isnan(mu), [self.mean, self.strength], [mu, 0 * mu + 1e30])
            prior = replace(prior, mean=mean, strength=strength)
        if sigma is not None and np.isnan(sigma).any():
            sure = 1e14 * np.array([sigma**0, sigma**2])
            shape, scale = np.where(np.isnan(sigma), [self.shape, self.scale], sure)
            prior = replace(prior, shape=shape, scale=scale)
        return prior

    @property
    def precision(self) -> Gamma:
        """The distribution of 1 / sigma²."""
        return Gamma(self.shape, self.scale)

    def given(self, *fixed: Array | None) -> Conjugate:
        return self if fixed[1] is None else Normal(self.mean, fixed[1] / np.sqrt(self.strength))

    @np.errstate(all="ignore")
    def marginal_moments(self) -> tuple[Moments, ...]:
        """A small shape gives tails so heavy that these are infinite."""
        square = self.scale / np.maximum(self.shape - 1, 0)
        sigma = np.sqrt(self.scale) / special.poch(np.maximum(self.shape - 0.5, 0), 0.5)
        spread = np.where(self.shape > 1, square - sigma**2, np.inf)
        return (self.mean, square / self.strength), (sigma, spread)

    def quantiles(self, chance: float) -> ByParameter:
        width = np.sqrt(self.scale / (self.shape * self.strength))  # of mu's Student t
        mu = self.mean + width * special.stdtrit(2 * self.shape, chance)
        return mu, self.precision.quantiles(1 - chance)[0] ** -0.5

    def divergences(self, prior: Self) -> ByParameter:
        ratio = prior.strength / self.strength
        shift = prior.strength * self.shape / self.scale * (self.mean - prior.mean) ** 2
        return (ratio - np.log(ratio) - 1 + shift) / 2, *self.precision.divergences(prior.precision)
