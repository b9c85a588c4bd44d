"""Measurements in one dimension: the Gaussian mixture."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ppl_em.data.observations import Array, Data
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.families.cluster_width import FEWEST, cluster_width
from ppl_em.model.families.formulas import normal_formulas
from ppl_em.model.family import Family, Formulas, Totals
from ppl_em.model.normal_gamma import NormalInverseGamma
from ppl_em.model.parameters import Parameter, Params, Support, hold

EMPTY = 1e-6  # of an observation


@dataclass(frozen=True, eq=False)
class Normal(Family):
    """Component k has mean mu[k] and standard deviation sigma[k]."""

    shared_variance: bool = False

    name = layout = "normal"
    identified_by_theorem = True  # Teicher (1963)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        shared = self.shared_variance
        return (
            Parameter("mu", Support.REAL, "mean", r"\mu", scale="sigma"),
            Parameter("sigma", Support.POSITIVE, "standard deviation", r"\sigma", shared=shared),
        )

    @property
    def formulas(self) -> Formulas:
        return normal_formulas(self.shared_variance)

    # The log density, which is all that the E-step needs

    def log_constant(self, values: Array) -> Array:
        return np.full(values.shape[:-1], -0.5 * np.log(2 * np.pi))

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        """−(x − mu)² / (2 sigma²) − log sigma."""
        return self.row_kernels(params["mu"][..., None], params, statistics)

    def row_kernels(self, predictor: Array, params: Params, statistics: Array) -> Array:
        kernel, sigma = _squares(statistics, predictor), params["sigma"][..., None]
        kernel *= -0.5 / sigma**2  # in place, since there may be a million cells
        kernel -= np.log(sigma)
        return kernel

    # The M-step

    def totals(self, statistics: Array, shares: Array) -> Totals:
        """Sums are taken about a middle value, and squares about the mean, to keep their digits."""
        size = shares.sum(axis=-1)
        middle = statistics[..., statistics.shape[-2] // 2, None, :]
        mean = middle[..., 0] + (shares @ (statistics - middle))[..., 0] / np.maximum(size, 1e-300)
        squares = np.vecdot(shares, _squares(statistics, mean[..., None]))
        return {"size": size, "mean": mean, "squares": squares}

    def maximise(self, totals: Totals, prior: NormalInverseGamma | None, fixed: Params) -> Params:
        """The weighted mean and sd. The prior of a free mu counts as `strength` observations."""
        size, mean = totals["size"], totals["mean"]
        if prior is None:
            mu = hold({"mu": np.where(size > 0, mean, np.nan)}, fixed)["mu"]
            squares = totals["squares"] + size * (mean - mu) ** 2
            return {"mu": mu, "sigma": self._sigma(squares, size, None)}
        free = np.isnan(fixed.get("mu", np.nan))
        kappa = prior.strength * free
        mu = hold({"mu": mean + kappa * (prior.mean - mean) / (size + kappa)}, fixed)["mu"]
        squares = totals["squares"] + size * (mean - mu) ** 2 + kappa * (prior.mean - mu) ** 2
        return {"mu": mu, "sigma": self._sigma(squares, size + free, prior)}

    def _sigma(self, squares: Array, size: Array, prior: Any) -> Array:
        """sigma² = squares / size. An InverseGamma prior adds to both."""
        squares, degrees = self._pool(squares), self._pool(size)
        if prior:
            squares, degrees = squares + 2 * prior.scale, degrees + 2 * prior.shape + 1
        return np.full(size.shape, np.sqrt(squares / degrees))

    def _pool(self, totals: Array) -> Array:
        return np.nansum(totals, axis=-1, keepdims=True) if self.shared_variance else totals

    # Covariates, which give each row its own mean

    sure_step = np.inf  # Q is quadratic in the means

    def predictor_derivatives(
        self, predictor: Array, params: Params, statistics: Array
    ) -> tuple[Array, Array]:
        precision, residuals = params["sigma"][..., None] ** -2.0, statistics.mT - predictor
        return np.multiply(residuals, precision, out=residuals), precision

    def maximise_others(
        self, predictor: Array, params: Params, statistics: Array, shares: Array, prior: Any
    ) -> Params:
        squares = np.vecdot(shares, _squares(statistics, predictor))
        return {"sigma": self._sigma(squares, shares.sum(axis=-1), prior and prior["sigma"])}

    # The conjugate prior

    def prior(self, cells: Cells, components: int, strength: float = 1) -> NormalInverseGamma:
        """Expect a sigma like the width of the densest cluster, and a mu anywhere in the range."""
        values, counts = cells.values[:, 0], cells.counts  # cells are sorted
        width, shape = cluster_width(values, counts, components, not self.shared_variance)
        kappa = (strength * width / (values[-1] - values[0])) ** 2
        mean = counts @ values / counts.sum()
        return NormalInverseGamma(mean, kappa, strength * shape, strength * shape * width**2 / 2)

    def update(self, prior: NormalInverseGamma, totals: Totals) -> NormalInverseGamma:
        size, shift = totals["size"], totals["mean"] - prior.mean
        strength = prior.strength + size
        squares = totals["squares"] + prior.strength * size / strength * shift**2
        shape, scale = prior.shape, prior.scale
        if self.shared_variance:
            shape, scale = shape[..., :1], scale[..., :1]
        return NormalInverseGamma(
            prior.mean + size * shift / strength,
            strength,
            shape + self._pool(size) / 2,
            scale + self._pool(squares) / 2,
        )

    def expected_log_kernel(self, q: NormalInverseGamma, fixed: Params, statistics: Array) -> Array:
        """With precision λ: (E[log λ] − E[λ] (x − mean)² − 1 / strength) / 2 (Bishop 10.64–65)."""
        if not isinstance(q, NormalInverseGamma):  # every sigma is fixed
            blur = 0.5 * (q.sd / fixed["sigma"]) ** 2
            return self.log_kernel(fixed | {"mu": q.mean}, statistics) - blur[..., None]
        kernel = _squares(statistics, q.mean[..., None])
        kernel *= -0.5 * (q.shape / q.scale)[..., None]
        kernel += 0.5 * (q.precision.expected_log() - 1 / q.strength)[..., None]
        return kernel

    # Simulation and prediction

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        return rng.normal(params["mu"], params["sigma"])[:, None]

    def mean(self, params: Params) -> Array:
        return params["mu"]

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        return ndtr((outcomes - params["mu"][..., None]) / params["sigma"][..., None])

    # What the data can determine

    def score(self, params: Params, statistics: Array) -> Params:
        mu, sigma = params["mu"][:, None], params["sigma"][:, None]
        z = (statistics.T - mu) / sigma
        return {"mu": z / sigma, "sigma": (z**2 - 1) / sigma}

    def checked(self, data: Data) -> Family:
        if not np.ptp(values := data.values[data.counts > 0, 0]):
            raise InputError(f"every value is {values[0]:g}, so there is no spread to fit")
        return self

    def degenerate(self, params: Params, cells: Cells) -> NDArray[np.bool_]:
        """A spike covers one distinct value, or a chance clump of a few inside a wide component."""
        weights, mu, sigma = params["weights"], params["mu"], params["sigma"]
        distance = np.abs(cells.statistics.mT - mu[..., None])
        distance = np.where(cells.counts[..., None, :] > 0, distance, np.inf)
        nearest = distance.min(axis=-1)
        next_nearest = np.where(distance > nearest[..., None], distance, np.inf).min(axis=-1)
        if self.shared_variance:
            return (sigma < 1e-6 * next_nearest).all(axis=-1)
        rounding = 1e-14 * np.abs(cells.statistics).max()  # of a mean, even of one that is 0
        on_one_value = (nearest < 0.5 * sigma + rounding) & (next_nearest > 8 * sigma)
        on_one_value &= weights * cells.counts.sum(axis=-1, keepdims=True) > EMPTY
        inside = np.abs(mu[..., None] - mu[..., None, :]) < 4 * sigma[..., None, :]
        clump = (inside & small_and_narrow(weights, sigma, cells, FEWEST)).any(axis=-1)
        return (on_one_value | clump).any(axis=-1)


def _squares(statistics: Array, centres: Array) -> Array:
    distances = statistics.mT - centres
    return np.square(distances, out=distances)


def small_and_narrow(weights: Array, sigma: Array, cells: Cells, fewest: int) -> NDArray[np.bool_]:
    """Which components have few rows, and a tenth of the spread of each other one: (..., K, K)."""
    sizes = weights * cells.counts.sum(axis=-1, keepdims=True)
    # A labelled group is no chance clump.
    few = (sizes < fewest) & (sizes > EMPTY) & cells.unlabelled(sigma.shape[-1])
    return few[..., None] & (sigma[..., None] < 0.1 * sigma[..., None, :])
