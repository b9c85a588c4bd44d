"""The conjugate prior of a multivariate Normal."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import digamma, gammaincinv, gammaln, stdtrit

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.constrained import Covariance, Mean, whiten
from ppl_em.model.parameters import WEIGHTS, Parameter, Support
from ppl_em.model.priors import Conjugate, write_rows

COLUMNS = ("column", "other_column")  # the axes of a covariance matrix
QUANTILE_DRAWS = 20_000  # for a covariance between two columns, whose quantiles have no closed form


@dataclass(frozen=True, eq=False)
class NormalInverseWishart(Conjugate):
    """mu ~ Normal(mean, cov / strength), and p(cov) ∝ |cov|^−(shape + c) e^−tr(scale cov⁻¹).

    For a full matrix that is the inverse Wishart with 2 · shape degrees of freedom and the scale
    matrix 2 · scale. For a diagonal or spherical one it is an inverse gamma for each variance.
    With a tied covariance, a posterior's `shape` and `scale` have one entry for all components.
    """

    mean: Any  # (K, D)
    strength: Any  # (K,)
    shape: Any  # (K,)
    scale: Any  # (K, D, D)
    structure: str = field(default="full", kw_only=True)

    signed = ("mean", "scale")

    @property
    def size(self) -> int:
        return self.mean.shape[-1]

    @property
    def power(self) -> Array:
        """Of 1 / |cov| in its density."""
        c = {"full": (self.size + 1) / 2, "diag": 1, "spherical": 1 / self.size}[self.structure]
        return self.shape + c

    @property
    def _shapes(self) -> Array:
        """Of the gamma distributions whose product is |precision|: (..., D)."""
        steps = np.arange(self.size) / 2 if self.structure == "full" else np.zeros(self.size)
        return (self._repeats * self.shape)[..., None] - steps

    @property
    def _repeats(self) -> int:
        """How many columns share each variance."""
        return self.size if self.structure == "spherical" else 1

    def as_parameter(self, argument: str, first: Parameter) -> Parameter:
        if argument == "mean":
            return Mean("mean", Support.REAL, "", "", COLUMNS[:1], scale="scale")
        if argument == "scale":
            return Covariance("scale", Support.REAL, "", "", COLUMNS, structure=self.structure)
        return Parameter(argument, Support.POSITIVE, "", "")

    @property
    def form(self) -> str:
        each = {
            "full": "its diagonal or upper triangle",
            "diag": "its diagonal",
            "spherical": "one number",
        }
        return (
            f"NormalInverseWishart({self.size} means, strength, degrees of freedom, "
            f"the scale matrix as {each[self.structure]})"
        )

    def read(self, numbers: list[float]) -> dict[str, Any] | None:
        mean, pair, given = np.split(np.array(numbers), [self.size, self.size + 2])
        matrix = self.as_parameter("scale", WEIGHTS)
        if len(given) == len(matrix.free_entries((self.size, self.size))):
            scale = matrix.from_numbers(given, (self.size, self.size))
        elif len(given) == self.size and self.structure == "full":
            scale = np.diag(given)
        else:
            return None
        least = self.size - 1 if self.structure == "full" else 0
        if matrix.fault(scale) or pair[1] <= least:
            raise InputError(
                f"NormalInverseWishart needs more than {least} degrees of freedom, "
                "and a scale matrix that is positive definite"
            )
        return {"mean": mean, "strength": pair[0], "shape": pair[1] / 2, "scale": scale / 2}

    def broadcast(self, shape: tuple[int, ...]) -> Self:
        each: dict[str, Any] = {
            name: np.array([x] * shape[0], float) for name, x in self.arguments.items()
        }
        return replace(self, **each)

    def log_normaliser(self) -> Array:
        log_det = whiten(self._repeats * self.scale)[1]
        constant = self.size * (self.size - 1) / 4 * np.log(np.pi) * (self.structure == "full")
        return gammaln(self._shapes).sum(axis=-1) / self._repeats + constant - self.shape * log_det

    def _by_entry(self, of_mu: Array, of_cov: Array) -> tuple[Array, Array]:
        """Each term spread evenly over its parameter's entries."""
        ones = np.ones((self.size, self.size))
        of_cov = np.broadcast_to(of_cov, of_mu.shape)
        return of_mu[..., None] * ones[0] / self.size, of_cov[..., None, None] * ones / ones.size

    def log_densities(self, *values: Array) -> tuple[Array, ...]:
        mu, cov = values
        whitening, log_det = whiten(cov)
        distance = np.square(whitening @ (mu - self.mean)[..., None]).sum(axis=(-2, -1))
        of_mu = -0.5 * (
            self.size * np.log(2 * np.pi / self.strength) + log_det + self.strength * distance
        )
        trace = ((whitening @ self.scale) * whitening).sum(axis=(-2, -1))
        return self._by_entry(of_mu, -self.power * log_det - trace - self.log_normaliser())

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> tuple[Array, ...]:
        """Bartlett's decomposition gives a square root of the precision."""
        shapes = self._shapes[..., :1] if self.structure == "spherical" else self._shapes
        root = np.sqrt(rng.gamma(shapes) + 1e-200)[..., None] * np.eye(self.size)
        if self.structure == "full":
            root += np.tril(rng.normal(0, 0.5**0.5, root.shape), -1)
        factor = np.linalg.cholesky(self._repeats * self.scale) @ np.linalg.inv(root).mT
        noise = rng.normal(size=(*self.mean.shape, 1))
        mu = self.mean + (factor @ noise)[..., 0] / np.sqrt(self.strength)[..., None]
        return mu, np.broadcast_to(factor @ factor.mT, (*mu.shape, self.size))

    def __str__(self) -> str:
        free = self.as_parameter("scale", WEIGHTS).free_entries(self.scale.shape[1:])
        scales = 2 * self.scale.reshape(len(self.scale), -1)[:, free]
        table = np.column_stack([self.mean, self.strength, 2 * self.shape, scales])
        return write_rows("NormalInverseWishart", table)

    # As a factor of variational Bayes

    def expected_precision(self) -> tuple[Array, Array]:
        """W with WᵀW = E[cov⁻¹], and E[log det cov]."""
        whitening, log_det = whiten(self._repeats * self.scale)
        factor = np.sqrt(self._repeats * self.shape)[..., None, None]
        return factor * whitening, log_det - digamma(self._shapes).sum(axis=-1)

    @np.errstate(all="ignore")
    def marginal_moments(self) -> tuple[tuple[Array, Array], ...]:
        """A small shape gives tails so heavy that these are infinite."""
        shape, scale = self._shapes[..., -1, None, None], self._repeats * self.scale
        cov = np.where(scale == 0, 0, scale / np.maximum(shape - 1, 0))
        variances = np.diagonal(cov, axis1=-2, axis2=-1)
        products = variances[..., :, None] * variances[..., None, :]
        spread = (shape * cov**2 + (shape - 1) * products) / ((2 * shape - 1) * (shape - 2))
        spread = np.where(shape > 2, spread, np.inf)
        if self.structure != "full":
            spread = np.where(np.eye(self.size), spread, 0)
        return (self.mean, variances / self.strength[..., None]), (cov, spread)

    def quantiles(self, chance: float) -> tuple[Array, ...]:
        shape = self._shapes[..., -1:]
        scales = self._repeats * np.diagonal(self.scale, axis1=-2, axis2=-1)
        width = np.sqrt(scales / (shape * self.strength[..., None]))  # of mu's Student t
        variances = scales / gammaincinv(shape, 1 - chance)
        between = np.zeros(self.scale.shape)
        if self.structure == "full":
            many = self.broadcast((max(QUANTILE_DRAWS // self.size**2, 1_000),))
            between = np.quantile(many.draw(np.random.default_rng(0))[1], chance, axis=0)
        cov = np.where(np.eye(self.size), variances[..., None], between)
        return self.mean + width * stdtrit(2 * shape, chance), cov

    def divergences(self, prior: Self) -> tuple[Array, ...]:
        whitening, log_det = self.expected_precision()
        ratio = prior.strength / self.strength
        shift = np.square(whitening @ (self.mean - prior.mean)[..., None]).sum(axis=(-2, -1))
        of_mu = (self.size * (ratio - np.log(ratio) - 1) + prior.strength * shift) / 2
        trace = ((whitening @ (prior.scale - self.scale)) * whitening).sum(axis=(-2, -1))
        normalisers = prior.log_normaliser() - self.log_normaliser()
        return self._by_entry(of_mu, (prior.shape - self.shape) * log_det + trace + normalisers)
