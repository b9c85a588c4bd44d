"""A linear predictor for each component: of a family's first parameter, or of the weights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.parameters import Parameter, Params, Support

INTERCEPT = "Intercept"
PRIOR_WIDTH = 2.5  # of a coefficient, for one sd of its column (Gelman and others 2008)
QUANTILE_ROWS = 2_000  # enough for the quartiles of a column


def scaling(matrix: Array, counts: Array) -> Array:
    """A with coefficients @ A those of the standardised columns, the intercept first."""
    mean = counts @ matrix / counts.sum()
    result = np.diag([1.0, *np.sqrt(counts @ (matrix - mean) ** 2 / counts.sum())])
    result[1:, 0] = mean
    return result


@dataclass(frozen=True)
class Coefficients(Parameter):
    units: tuple[float, ...] = ()  # for each term, the change that moves the predictor by a unit

    is_coefficient, one_unit = True, False

    def natural_scale(self, params: Params) -> Array:
        """An intercept at zero moves further than one at the centre, for the same change of fit."""
        return np.broadcast_to(self.units, params[self.name].shape)


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """coef[k] · (1, varying terms) + shared_coef · shared terms, in the user's units.

    Sums are taken over the standardised columns, where no digits are lost.
    """

    name: str  # of the coefficients that vary with the component
    dim: str  # along which they run
    meaning: str
    symbol: str
    varying: tuple[str, ...]
    shared: tuple[str, ...]
    scaling: Array  # as from `scaling`
    unit: float = 1.0  # of the predictor: the outcome's sd under the identity link

    @property
    def terms(self) -> int:
        return len(self.scaling)

    @property
    def coords(self) -> dict[str, tuple[str, ...]]:
        own = {self.dim: (INTERCEPT, *self.varying)}
        return own | {"shared_term": self.shared} if self.shared else own

    @cached_property
    def parameters(self) -> tuple[Coefficients, ...]:
        units = self.unit / np.diag(self.scaling)
        units[0] = np.abs(self.scaling[:, 0]) @ units
        own, shared = map(tuple, np.split(units, [1 + len(self.varying)]))
        coef = Coefficients(
            self.name, Support.REAL, self.meaning, self.symbol, (self.dim,), units=own
        )
        if not self.shared:
            return (coef,)
        shared_coef = Coefficients(
            "shared_coef",
            Support.REAL,
            "shared coefficient",
            r"\gamma",
            ("shared_term",),
            per_component=False,
            units=shared,
        )
        return coef, shared_coef

    @cached_property
    def unscaling(self) -> Array:
        """The inverse of `scaling`, with exact zeros."""
        inverse = np.diag(1 / np.diag(self.scaling))
        inverse[1:, 0] = -self.scaling[1:, 0] / np.diag(self.scaling)[1:]
        return inverse

    def design(self, matrix: Array) -> Array:
        """A column of ones, then the columns (..., row, term) standardised."""
        columns = (matrix - self.scaling[1:, 0]) / np.diag(self.scaling)[1:]
        return np.concatenate([np.ones((*columns.shape[:-1], 1)), columns], axis=-1)

    def split(self, statistics: Array) -> tuple[Array, Array]:
        """A regression's statistics as the plain family's, and the design."""
        return statistics[..., : -self.terms], statistics[..., -self.terms :]

    def __call__(self, params: Params, design: Array) -> Array:
        """(..., K, row)."""
        return self.scaled(params) @ design.mT

    # The coefficients in other forms

    def joined(self, params: Params) -> Array:
        """Each component's coefficients, with the shared ones: (..., K, term)."""
        coef = params[self.name]
        if not self.shared:
            return coef
        shared = params["shared_coef"][..., None, :].repeat(coef.shape[-2], axis=-2)
        return np.concatenate([coef, shared], axis=-1)

    def parted(self, joined: Array) -> Params:
        own = 1 + len(self.varying)
        shared = {"shared_coef": joined[..., 0, own:]} if self.shared else {}
        return {self.name: joined[..., :own], **shared}

    def scaled(self, params: Params) -> Array:
        """The joined coefficients of the standardised columns."""
        return self.joined(params) @ self.scaling

    def unscaled(self, scaled: Array) -> Params:
        return self.parted(scaled @ self.unscaling)

    def centred(self, params: Params, sign: int = 1) -> Params:
        """With each intercept taken at the average covariates; or with `sign` −1, back at zero."""
        coef = params[self.name].copy()
        coef[..., 0] += sign * self.joined(params)[..., 1:] @ self.scaling[1:, 0]
        return params | {self.name: coef}

    def fixed_rows(self, params: Params, fixed: Params) -> Array | None:
        """Each fixed coefficient as a combination of the scaled ones: (..., K, term, term)."""
        names = [each.name for each in self.parameters]
        if not fixed.keys() & names:
            return None
        masks = {
            name: np.broadcast_to(1.0 * ~np.isnan(fixed.get(name, np.nan)), params[name].shape)
            for name in names
        }
        return self.joined(masks)[..., None] * self.unscaling.T

    def prior_sds(self, design: Array, counts: Array) -> Array:
        """A default prior sd for each coefficient, in the user's units.

        It is PRIOR_WIDTH for one sd of a column, and more where the sd overstates how most rows
        differ: if a few far values inflate it, or if the other columns explain most of it.
        """
        columns, shares = design[:, 1:], counts / counts.sum()
        levels = (np.arange(QUANTILE_ROWS) + 0.5) / QUANTILE_ROWS
        some = columns[np.searchsorted(shares.cumsum(), levels)]
        low, median, high = np.quantile(some, [0.25, 0.5, 0.75], axis=0)
        spread = (high - low) / 1.349  # a Normal's sd, from its quartiles
        spread = np.where(spread > 1e-6, np.minimum(spread, 1), 1)
        correlations = columns.T * shares @ columns
        inflation = np.diag(np.linalg.inv(correlations + 1e-13 * np.eye(len(spread))))
        # A steeper slope moves the intercept, which is at the mean, further from the median row.
        widths = np.sqrt([1 + median**2 @ (spread**-2 - 1), *inflation / spread**2])
        return PRIOR_WIDTH * self.unit * widths / np.diag(self.scaling)
