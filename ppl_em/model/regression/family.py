"""Any family, with groups of rows that share a component, or weights that depend on covariates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import UNKNOWN, Array, Indices
from ppl_em.errors import InputError
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.families.normal import FEWEST
from ppl_em.model.family import LOG_ZERO, Family, Totals, Words, log
from ppl_em.model.mixture import log_joint
from ppl_em.model.parameters import Packing, Parameter, Params, hold
from ppl_em.model.regression.glm import GLM, INTERCEPT
from ppl_em.model.regression.m_step import improve_coefficients, improve_weights, log_softmax
from ppl_em.model.regression.priors import WEIGHT_COEF, RegressionPrior
from ppl_em.model.regression.units import Units


def _needs_units(*_: Any) -> NoReturn:
    raise InputError("this cannot be done for a model with covariates or groups")


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Family):
    """Its cells are `Units`. With `weights_by`, `weights` is the average of the cells' own."""

    component: Family  # a GLM, if the components have covariates
    weights_by: tuple[str, ...]
    scaling: Array  # of the weights' terms
    words: Words  # type: ignore[misc]
    name: str = "regression"  # type: ignore[misc]

    log_kernel = maximise = draw = _needs_units  # type: ignore[assignment]

    @property
    def plain(self) -> Family:
        """The outcome's family, without covariates."""
        return self.component.plain if isinstance(self.component, GLM) else self.component

    @property
    def glm(self) -> GLM | None:
        return self.component if isinstance(self.component, GLM) else None

    layout = property(lambda self: self.plain.layout)  # type: ignore[assignment]
    always_identified = property(lambda self: self.component.always_identified)  # type: ignore[assignment]
    discrete = property(lambda self: self.plain.discrete)  # type: ignore[assignment]
    outcome_columns = property(lambda self: self.plain.outcome_columns)  # type: ignore[assignment]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.component.parameters, *[WEIGHT_COEF] * bool(self.weights_by))

    def packing(self, components: Sequence[str], columns: Sequence[str]) -> Packing:
        own = self.component.packing(components, columns)
        if not self.weights_by:
            return own
        terms = {"weight_term": (INTERCEPT, *self.weights_by)}
        return Packing((*own.parameters, WEIGHT_COEF), own.coords | terms)

    def mean(self, params: Params) -> Array:
        return self.component.mean(params)

    def outcome(self, values: Array) -> Array:
        return self.plain.outcome(values)

    def divisor(self, values: Array) -> Array:
        return self.plain.divisor(values)

    def totals(self, statistics: Array, shares: Array) -> Totals:
        return {}

    def coefficients(self) -> dict[str, Array]:
        """For each parameter that is one, the change that moves a predictor by about a unit."""
        units = {}
        if glm := self.glm:
            units = glm.parted(glm.unit * _natural_units(glm.scaling)[None])
        return units | ({"weight_coef": _natural_units(self.scaling)} if self.weights_by else {})

    # The E-step

    def log_weights(self, params: Params, design: Array) -> Array:
        """(..., K, cell), or (..., K, 1) if they are the same for all cells."""
        if not self.weights_by:
            return log(params["weights"])[..., None]
        return log_softmax(params["weight_coef"] @ self.scaling @ design.mT)

    def log_kernels(self, params: Params, cells: Units) -> Array:
        """A group's rows are independent, given its component: (..., K, cell)."""
        return cells.by_cell(self.component.log_kernel(params, cells.rows.statistics))

    def with_weights(self, params: Params, cells: Cells) -> Params:
        """With the weights that `weight_coef` gives, averaged over the cells."""
        if not self.weights_by:
            return params
        chances = np.exp(self.log_weights(params, cells.statistics))
        shares = cells.counts / cells.counts.sum(axis=-1, keepdims=True)
        return params | {"weights": np.vecdot(chances, shares[..., None, :])}

    # The M-step

    def improve(
        self,
        cells: Units,
        shares: Array,
        params: Params,
        prior: RegressionPrior | None,
        held: Params,
    ) -> Params:
        """Parameters for which Q is higher than at `params`."""
        updated = self.improve_components(cells, shares, params, prior, held)
        if not self.weights_by:
            sizes = shares.sum(axis=-1) + (0 if prior is None else prior.weights.alpha - 1)
            return hold({"weights": sizes / sizes.sum(axis=-1, keepdims=True), **updated}, held)
        sd, coef = None if prior is None else prior.weight_coef.sd, params["weight_coef"]
        updated["weight_coef"] = improve_weights(
            coef, cells.statistics, self.scaling, shares, sd, held.get("weight_coef")
        )
        return self.with_weights(hold(updated, held), cells)

    def improve_components(
        self,
        cells: Units,
        shares: Array,
        params: Params,
        prior: RegressionPrior | None,
        held: Params,
    ) -> Params:
        family, statistics, shares = self.component, cells.rows.statistics, cells.by_row(shares)
        own = None if prior is None else prior.components
        if isinstance(family, GLM):
            return improve_coefficients(family, statistics, shares, params, own, held)
        return family.maximise(family.totals(statistics, shares), own, held)

    def level(self, cells: Units, shape: tuple[int, ...]) -> Params:
        """Components (..., K) that are all alike and ignore the covariates, to improve on."""
        params = {"weights": np.full(shape, 1 / shape[-1])}
        if glm := self.glm:
            counts = cells.by_row(cells.counts)[..., None, :]
            outcome, size = (counts @ cells.rows.statistics[..., :2]).T
            coef = np.zeros((*shape, len(glm.scaling)))
            coef[..., 0] = np.transpose(glm.typical(outcome, size))
            params |= glm.parted(coef)
            params |= {each.name: np.full(shape, glm.unit) for each in glm.plain.parameters[1:]}
        if self.weights_by:
            params["weight_coef"] = np.zeros((*shape, len(self.scaling)))
        return params

    def split_scores(self, params: Params, cells: Cells) -> list[Array]:
        assert isinstance(cells, Units)
        return [*map(cells.by_cell, self.component.split_scores(params, cells.rows))]

    def degenerate(self, params: Params, cells: Cells) -> NDArray[np.bool_]:
        """A spike fits a few rows all but exactly, where a far wider component explains them."""
        assert isinstance(cells, Units)
        if not self.component.gives("degenerate") and "sigma" not in params:
            return super().degenerate(params, cells)
        rows = replace(cells.rows, counts=cells.by_row(cells.counts))
        if not (glm := self.glm):
            return self.component.degenerate(params, rows)
        sigma = params["sigma"]
        sizes = params["weights"] * rows.counts.sum(axis=-1, keepdims=True)
        few = (sizes < FEWEST + 2 * len(glm.varying)) & (sizes > 1e-6)
        few &= cells.unlabelled(sigma.shape[-1])  # a labelled group is no chance clump
        dwarfed = few[..., None] & (sigma[..., None] < 0.1 * sigma[..., None, :])
        if dwarfed.any():
            shares = cells.by_row(np.exp(log_softmax(log_joint(self, cells, params))))
            squares = -2 * (glm.log_kernel(params, rows.statistics) + np.log(sigma)[..., None])
            dwarfed &= shares @ squares.mT < 16 * shares.sum(axis=-1, keepdims=True)
        return dwarfed.any(axis=(-2, -1)) | ~(sigma > 1e-8 * glm.unit).all(axis=-1)

    # Simulation

    def hidden(self, params: Params, cells: Cells, rng: np.random.Generator) -> Indices:
        """A component for each cell, from one set of parameters."""
        chances = np.exp(self.log_weights(params, cells.statistics)).T
        return categorical(np.broadcast_to(chances, (len(cells), chances.shape[1])), rng)

    def draw_rows(
        self, params: Params, cells: Units, hidden: Indices, rng: np.random.Generator
    ) -> Array:
        """New values for the rows of these cells, which have these components."""
        return self.draw_values(params, cells.rows.values, cells.repeated(hidden), rng)

    def draw_values(
        self, params: Params, values: Array, hidden: Indices, rng: np.random.Generator
    ) -> Array:
        family = self.component
        own = {
            x.name: params[x.name][hidden if x.per_component else ...] for x in family.parameters
        }
        try:
            return family.draw(own, family.design(values), rng)
        except ValueError as error:  # NumPy's generators have limits of their own
            raise InputError(f"cannot simulate from these parameters: {error}") from None

    def with_rows(self, cells: Units, values: Array, hidden: Indices) -> Units:
        """These cells with other outcomes, or a batch of them. A label shows the new component."""
        rows = self.component.cells(values, cells.rows.counts)
        counts = np.broadcast_to(cells.counts, hidden.shape)
        labels = np.where(cells.labels == UNKNOWN, UNKNOWN, hidden)
        constant = cells.by_cell(rows.log_constant)
        return replace(cells, counts=counts, labels=labels, log_constant=constant, rows=rows)


def _natural_units(scaling: Array) -> Array:
    """An intercept at zero moves further than one at the centre, for the same change of fit."""
    units = 1 / np.diag(scaling)
    units[0] = np.abs(scaling[:, 0]) @ units
    return units


@log_joint.register
def _(family: Regression, cells: Units, params: Params) -> Array:
    joint = family.log_kernels(params, cells)
    joint += family.log_weights(params, cells.statistics)
    if cells.labelled:
        joint = np.where(cells.allowed(joint.shape[-2]), joint, 1e50 * LOG_ZERO)
    return joint
