"""Components that are regressions: logistic, Poisson and linear."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.families import Binomial, Normal, Poisson
from ppl_em.model.family import Family, Totals
from ppl_em.model.parameters import WEIGHTS, Packing, Parameter, Params, Support
from ppl_em.model.regression.newton import standardised, unscaling

INTERCEPT = "Intercept"
COEF = Parameter("coef", Support.REAL, "coefficient", r"\beta", ("term",))
SHARED_COEF = Parameter(
    "shared_coef",
    Support.REAL,
    "shared coefficient",
    r"\gamma",
    ("shared_term",),
    per_component=False,
)


@dataclass(frozen=True, eq=False)
class GLM(Family):
    """The link of component k's mean is coef[k] · (1, varying terms) + shared_coef · shared terms.

    Values are the outcome's columns, then the terms. Statistics are the outcome, its flips or
    exposure, and the scaled design. Derivatives are in the coefficients of that design.
    """

    plain: Family  # the same outcome without covariates
    varying: tuple[str, ...]
    shared: tuple[str, ...]
    scaling: Array  # as in `newton.scaling`
    unit: float  # of the linear predictor: the outcome's sd under the identity link, or else 1

    link: ClassVar[str]  # the scale of the coefficients, in words
    ratio: ClassVar[str] = ""  # what the exponential of one is

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (COEF, *[SHARED_COEF] * bool(self.shared), *self.plain.parameters[1:])

    def packing(self, components: Sequence[str], columns: Sequence[str]) -> Packing:
        coords = {"component": tuple(components), "term": (INTERCEPT, *self.varying)}
        coords |= {"shared_term": self.shared} if self.shared else {}
        return Packing((WEIGHTS, *self.parameters), coords)

    # What a link gives

    @abstractmethod
    def inverse_link(self, predictor: Array) -> Array: ...

    @abstractmethod
    def variance(self, mean: Array) -> Array:
        """Of one flip or unit of exposure, which is also the slope of the inverse link."""

    @abstractmethod
    def cumulant(self, predictor: Array) -> Array:
        """The kernel is outcome · predictor − size · cumulant."""

    @abstractmethod
    def typical(self, outcome: float, size: float) -> float:
        """The link of the overall mean, kept off the edges."""

    # Coefficients

    def joined(self, params: Params) -> Array:
        """Each component's coefficients, with the shared ones: (..., K, term)."""
        coef = params["coef"]
        if not self.shared:
            return coef
        shared = params["shared_coef"][..., None, :].repeat(coef.shape[-2], axis=-2)
        return np.concatenate([coef, shared], axis=-1)

    def parted(self, joined: Array) -> Params:
        own = 1 + len(self.varying)
        shared = {"shared_coef": joined[..., 0, own:]} if self.shared else {}
        return {"coef": joined[..., :own], **shared}

    def scaled(self, params: Params) -> Array:
        return self.joined(params) @ self.scaling

    def unscaled(self, scaled: Array) -> Params:
        return self.parted(scaled @ unscaling(self.scaling))

    def predictor(self, params: Params, statistics: Array) -> Array:
        return self.scaled(params) @ statistics.mT[..., 2:, :]

    # The log density and its derivatives

    def statistics(self, values: Array) -> Array:
        first = values.shape[-1] - len(self.scaling) + 1
        design = standardised(values[..., first:], self.scaling)
        return np.concatenate([values[..., :1], self.divisor(values)[..., None], design], axis=-1)

    def log_constant(self, values: Array) -> Array:
        return self.plain.log_constant(values)

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        return self.kernel(self.predictor(params, statistics), statistics)

    def kernel(self, predictor: Array, statistics: Array) -> Array:
        cumulant = self.cumulant(predictor)
        cumulant *= statistics[..., None, :, 1]
        return np.subtract(predictor * statistics[..., None, :, 0], cumulant, out=cumulant)

    def derivatives(self, predictor: Array, statistics: Array) -> tuple[Array, Array]:
        """The kernel's slope in the predictor, and minus its curvature, were the dispersion 1."""
        mean, size = self.inverse_link(predictor), statistics[..., None, :, 1]
        return statistics[..., None, :, 0] - size * mean, size * self.variance(mean)

    def score(self, params: Params, statistics: Array) -> Params:
        residuals, _ = self.derivatives(self.predictor(params, statistics), statistics)
        slopes = {}
        if "sigma" in params:
            sigma = params["sigma"][:, None]
            slopes["sigma"] = ((residuals / sigma) ** 2 - 1) / sigma
            residuals = residuals / sigma**2
        coef, shared = np.split(residuals[:, None] * statistics.T[2:], [1 + len(self.varying)], 1)
        return {"coef": coef, **({"shared_coef": shared} if self.shared else {}), **slopes}

    def curvature(self, params: Params, statistics: Array, shares: Array) -> Array:
        residuals, variances = self.derivatives(self.predictor(params, statistics), statistics)
        design = statistics[:, 2:]
        block = ((shares * variances)[:, None] * design.T) @ design
        if "sigma" not in params:
            return -block
        sigma = params["sigma"][:, None, None]
        cross = 2 * ((shares * residuals) @ design)[..., None] / sigma**3
        corner = np.vecdot(shares, 3 * (residuals / sigma[:, 0]) ** 2 - 1)[:, None, None] / sigma**2
        return -np.block([[block / sigma**2, cross], [cross.mT, corner]])

    def split_scores(self, params: Params, cells: Cells) -> list[Array]:
        """By the intercept, and by each of the first two slopes."""
        residuals, _ = self.derivatives(self.predictor(params, cells.statistics), cells.statistics)
        terms = cells.statistics.T[2 : 3 + min(len(self.varying), 2)]
        return [(residuals * term)[:, None] for term in terms]

    def maximise(self, totals: Totals, prior: Any, held: Params) -> Params:
        raise NotImplementedError("there is no formula: see `m_step.improve_coefficients`")

    # Simulation and order

    def as_plain(self, params: Params, predictor: Array) -> Params:
        """The plain family's parameters at these values of the predictor."""
        first, *others = self.plain.parameters
        spreads = {each.name: params[each.name] for each in others}
        return {first.name: self.inverse_link(predictor), **spreads}

    def divisor(self, values: Array) -> Array:
        return self.plain.divisor(values)

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        predictor = np.vecdot(self.scaled(params), self.statistics(design)[:, 2:])
        first = design.shape[-1] - len(self.scaling) + 1
        drawn = self.plain.draw(self.as_plain(params, predictor), design[:, :first], rng)
        return np.column_stack([drawn, design[:, first:]])

    def mean(self, params: Params) -> Array:
        """With every term at its average."""
        return self.inverse_link(self.joined(params) @ self.scaling[:, 0])


class LogisticRegression(GLM):
    link, ratio = "log odds", "odds ratio"

    def inverse_link(self, predictor: Array) -> Array:
        return expit(predictor)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def cumulant(self, predictor: Array) -> Array:
        """log(1 + e^x), at a few times the speed of `logaddexp`."""
        return np.maximum(predictor, 0) + np.log1p(np.exp(-np.abs(predictor)))

    def typical(self, outcome: float, size: float) -> float:
        return np.log((outcome + 0.5) / (size - outcome + 0.5))


class PoissonRegression(GLM):
    link, ratio = "log rate", "rate ratio"

    def inverse_link(self, predictor: Array) -> Array:
        return np.exp(np.minimum(predictor, 300))

    cumulant = inverse_link

    def variance(self, mean: Array) -> Array:
        return mean

    def typical(self, outcome: float, size: float) -> float:
        return np.log((outcome + 0.5) / size)

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        """NumPy draws no count beyond 9e18, which a draw from the prior may ask for."""
        predictor = np.vecdot(self.scaled(params), self.statistics(design)[:, 2:])
        expected = np.minimum(design[:, 1] * self.inverse_link(predictor), 1e15)
        return np.column_stack([rng.poisson(expected), design[:, 1:]])


class LinearRegression(GLM):
    link = "mean"

    def inverse_link(self, predictor: Array) -> Array:
        return predictor

    def variance(self, mean: Array) -> Array:
        return np.ones(1)

    def cumulant(self, predictor: Array) -> Array:
        return predictor**2 / 2

    def typical(self, outcome: float, size: float) -> float:
        return outcome / size

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        """From the residuals, which keep their digits under a large offset."""
        kernel, sigma = self.predictor(params, statistics), params["sigma"][..., None]
        kernel -= statistics[..., None, :, 0]
        np.square(kernel, out=kernel)
        kernel *= -0.5 / sigma**2
        kernel -= np.log(sigma)
        return kernel

    def derivatives(self, predictor: Array, statistics: Array) -> tuple[Array, Array]:
        return statistics[..., None, :, 0] - predictor, np.ones(1)


GLMS: dict[type, type[GLM]] = {
    Binomial: LogisticRegression,
    Poisson: PoissonRegression,
    Normal: LinearRegression,
}
