"""A family whose first parameter depends on covariates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.covariates import RegressionData
from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.derivatives import NUMERICAL_ROUNDING, differentiate
from ppl_em.model.families.cluster_width import FEWEST
from ppl_em.model.families.normal import small_and_narrow
from ppl_em.model.family import Family, Totals, Words, log, nested
from ppl_em.model.newton import gram
from ppl_em.model.parameters import Parameter, Params, Support, hold
from ppl_em.model.predictor import LinearPredictor, scaling
from ppl_em.model.regression.m_step import improve
from ppl_em.model.regression.priors import default_priors
from ppl_em.model.weights import log_softmax

ROUGH_STEPS = 3  # of Newton's method: from no slopes, they come near enough for a start
LARGEST_COUNT = 1e15  # NumPy draws none beyond 9e18, which a draw from the prior may ask for


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Family):
    """Values are the outcome's columns, then the terms; statistics end in the design."""

    plain: Family  # of the outcome
    varying: tuple[str, ...]
    shared: tuple[str, ...]
    scaling: Array
    unit: float
    words: Words  # type: ignore[misc]

    takes_prior = True

    @classmethod
    def of(cls, plain: Family, data: RegressionData) -> Regression:
        first, rows, counts = plain.parameters[0], data.distinct_rows, data.distinct_counts
        if first.shared or any(each.dims for each in plain.parameters):
            raise InputError(
                "--varying and --shared need one binomial, Poisson or Normal outcome, or a family "
                "whose parameters are single numbers; for other data, --weights-by lets "
                "covariates predict the component"
            )
        located = plain.statistics(rows[:, : len(data.columns)])[:, :1]  # such as a logarithm
        unit = float(scaling(located, counts)[1, 1]) if first.support is Support.REAL else 1.0
        if first.support is Support.REAL and not np.ptp(rows[counts > 0, 0]):
            raise InputError(f"every value is {rows[0, 0]:g}, so there is no spread to fit")
        overall = f"{plain.words.overall.removeprefix('overall ')} at the average covariates"
        words = replace(plain.words, component="component", observation="row", overall=overall)
        design = scaling(rows[:, len(data.columns) :], counts)
        return cls(
            plain=plain,
            varying=data.terms["varying"],
            shared=data.terms["shared"],
            scaling=design,
            unit=unit,
            words=words,
        )

    # What the outcome's family settles

    plain_family = property(lambda self: self.plain)
    linear_predictor = property(lambda self: self.predictor)  # type: ignore[assignment]
    name = property(lambda self: self.plain.name)  # type: ignore[assignment]
    layout = property(lambda self: self.plain.layout)  # type: ignore[assignment]
    discrete = property(lambda self: self.plain.discrete)  # type: ignore[assignment]
    outcome_columns = property(lambda self: self.plain.outcome_columns)  # type: ignore[assignment]

    @cached_property
    def predictor(self) -> LinearPredictor:
        naming = "coef", "term", "coefficient", r"\beta"
        return LinearPredictor(*naming, self.varying, self.shared, self.scaling, self.unit)

    @property
    def others(self) -> tuple[Parameter, ...]:
        return self.plain.parameters[1:]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.predictor.parameters, *self.others)

    def parameter_coords(self, columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
        return self.predictor.coords

    def as_plain(self, params: Params, predictor: Array) -> Params:
        """The plain family's parameters at these values of the predictor."""
        others = {each.name: params[each.name] for each in self.others}
        return {self.plain.parameters[0].name: self.link_function.inverse(predictor), **others}

    def by_row(self, params: Params, statistics: Array) -> Params:
        others = {each.name: params[each.name][..., None, :] for each in self.others}
        return self.as_plain(others, self.predictor(params, self.predictor.split(statistics)[1]).mT)

    def mean(self, params: Params) -> Array:
        """With every term at its average."""
        return self.plain.mean(self.as_plain(params, self.predictor.scaled(params)[..., 0]))

    def outcome(self, values: Array) -> Array:
        return self.plain.outcome(self._outcomes(values))

    def divisor(self, values: Array) -> Array:
        return self.plain.divisor(self._outcomes(values))

    def _outcomes(self, values: Array) -> Array:
        return values[..., : 1 - self.predictor.terms]

    def _terms(self, values: Array) -> Array:
        return values[..., 1 - self.predictor.terms :]

    # The log density

    def statistics(self, values: Array) -> Array:
        own = self.plain.statistics(self._outcomes(values))
        return np.concatenate([own, self.predictor.design(self._terms(values))], axis=-1)

    def log_constant(self, values: Array) -> Array:
        return self.plain.log_constant(self._outcomes(values))

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        own, design = self.predictor.split(statistics)
        return self.plain.row_kernels(self.predictor(params, design), params, own)

    # The M-step

    def m_step(
        self, statistics: Array, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        """One step from `current`; or for a start, a few from the best fit that has no slopes."""
        if current is not None:
            return improve(self.plain, self.predictor, statistics, shares, current, prior, fixed)
        params = super().m_step(statistics, shares, None, None, {})
        for _ in range(ROUGH_STEPS if self.plain.sure_step < np.inf else 1):
            params = self.m_step(statistics, shares, hold(params, fixed), prior, fixed)
        return params

    def totals(self, statistics: Array, shares: Array) -> Totals:
        own = self.predictor.split(statistics)[0]
        return {"size": shares.sum(axis=-1)} | self.plain.totals(own, shares)

    def maximise(self, totals: Totals, prior: Any, fixed: Params) -> Params:
        """The best fit that has no slopes, kept half an observation off the edges."""
        first, fit = self.plain.parameters[0], self.plain.maximise(totals, prior, fixed)
        (lower, upper), value = first.support.bounds, fit.pop(first.name)
        margin = 0.5 / (1 + totals["size"])
        value = np.where(value > lower, np.where(value < upper, value, 1 - margin), margin)
        coef = first.support.to_free(value)[..., None] * np.eye(self.predictor.terms)[0]
        return self.predictor.parted(coef) | fit

    def default_prior(self, cells: Cells, components: int, strength: float) -> Any:
        level = self.maximise(self.totals(cells.statistics, cells.counts[None]), None, {})
        return default_priors(self.plain, self.predictor, cells, level, components, strength)

    # Derivatives, with each intercept taken at the average covariates

    @property
    def score_rounding(self) -> float:
        exact = self.plain.gives("predictor_derivatives") and not self.others
        return super().score_rounding if exact else NUMERICAL_ROUNDING

    def score(self, params: Params, statistics: Array) -> Params:
        own, design = self.predictor.split(statistics)
        predictor = self.predictor(params, design)
        by_row = self.plain.predictor_derivatives(predictor, params, own)[0]
        by_term = by_row[:, None] * (design * np.diag(self.scaling)).T
        coef, shared_coef = np.split(by_term, [1 + len(self.varying)], axis=1)
        others = self._other_scores(predictor, params, own)
        return {"coef": coef, "shared_coef": shared_coef} | others

    def _other_scores(self, predictor: Array, params: Params, own: Array) -> Params:
        return differentiate(
            lambda at: self.plain.row_kernels(predictor, at, own), self.others, params
        )

    def curvature(self, params: Params, statistics: Array, shares: Array) -> Array:
        own, design = self.predictor.split(statistics)
        predictor, design = self.predictor(params, design), design * np.diag(self.scaling)
        block = -gram(shares * self.plain.predictor_derivatives(predictor, params, own)[1], design)
        if not self.others:
            return block

        def gradient(at: Params) -> Array:
            by_row = self.plain.predictor_derivatives(predictor, at, own)[0]
            others = self._other_scores(predictor, at, own).values()
            sums = (np.vecdot(shares[:, None], each) for each in others)
            return np.column_stack([(shares * by_row) @ design, *sums])

        columns = np.hstack([*differentiate(gradient, self.others, params).values()]).mT
        cross, corner = np.split(columns, [self.predictor.terms], axis=1)
        return np.block([[block, cross], [cross.mT, corner]])

    def split_scores(self, params: Params, cells: Cells) -> list[Array]:
        """By the intercept, and by each of the first two slopes."""
        own, design = self.predictor.split(cells.statistics)
        by_row = self.plain.predictor_derivatives(self.predictor(params, design), params, own)[0]
        return [(by_row * term)[:, None] for term in design.T[: 1 + min(len(self.varying), 2)]]

    # Simulation, order and spikes

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        terms = self._terms(design)
        predictor = np.vecdot(self.predictor.scaled(params), self.predictor.design(terms))
        if self.discrete and self.link_function.name == "log":
            predictor = np.minimum(predictor, np.log(LARGEST_COUNT / self.divisor(design)))
        drawn = self.plain.draw(self.as_plain(params, predictor), self._outcomes(design), rng)
        return np.column_stack([drawn, terms])

    def generic_point(self, cells: Cells, components: int, fixed: Params, rng: Any) -> Params:
        first, own = self.plain.parameters[0], self.predictor.split(cells.statistics)[0]
        outcomes = replace(cells, values=self._outcomes(cells.values), statistics=own)
        params = self.plain.generic_point(outcomes, components, fixed, rng)
        scaled = rng.uniform(-0.5, 0.5, (components, self.predictor.terms)) * self.unit
        scaled[:, 0] = first.support.to_free(params.pop(first.name))
        scaled[:, 1 + len(self.varying) :] = scaled[0, 1 + len(self.varying) :]
        return self.predictor.unscaled(scaled) | params

    def needs_matching(self, like: Params) -> bool:
        """Regressions that cross have no order by their means."""
        scale = self.plain.parameters[0].scale
        return bool(self.varying or (scale and nested(self.mean(like), like[scale])))

    def matching_features(self, params: Params, like: Params) -> Array:
        centred = self.predictor.scaled(params) - self.predictor.scaled(like).mean(axis=0)
        if not (scale := self.plain.parameters[0].scale):
            return centred
        logs = np.log(np.maximum(params[scale], 1e-300))[..., None]
        return np.concatenate([centred / like[scale].mean(), logs], axis=-1)

    def degenerate(self, params: Params, cells: Cells) -> NDArray[np.bool_]:
        """A spike fits a few rows all but exactly, where a far wider component explains them."""
        if not (scale := self.plain.parameters[0].scale):
            return super().degenerate(params, cells)
        sigma = params[scale]
        dwarfed = small_and_narrow(params["weights"], sigma, cells, FEWEST + 2 * len(self.varying))
        if dwarfed.any():
            joint = self.log_kernel(params, cells.statistics) + log(params["weights"])[..., None]
            shares = np.exp(log_softmax(joint)) * cells.counts[..., None, :]
            centres = self.predictor(params, self.predictor.split(cells.statistics)[1])
            squares = ((cells.statistics[..., None, :, 0] - centres) / sigma[..., None]) ** 2
            dwarfed &= shares @ squares.mT < 4**2 * shares.sum(axis=-1, keepdims=True)
        return np.asarray(dwarfed.any(axis=(-2, -1)) | ~(sigma > 1e-8 * self.unit).all(axis=-1))
