"""A mixture with covariates or groups."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.covariates import RegressionData, with_covariates
from ppl_em.data.formulas import RegressionFormulas
from ppl_em.data.objects import as_data
from ppl_em.data.observations import UNKNOWN, Array, Data, Indices
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import WEIGHTS, Packing, Parameter, Params, Support, hold, stack
from ppl_em.model.priors import Distribution, Prior
from ppl_em.model.regression import derivatives
from ppl_em.model.regression.family import Regression
from ppl_em.model.regression.glm import INTERCEPT
from ppl_em.model.regression.newton import standardised
from ppl_em.model.regression.priors import WEIGHT_COEF, RegressionPrior
from ppl_em.model.regression.units import Units


@dataclass(frozen=True)
class RegressionPacking(Packing):
    """A coefficient's unit follows from the spread of its column."""

    natural: Array  # (entry,): NaN for what is not a coefficient

    def parameter_scale(self, vector: Array) -> Array:
        if "term" in self.coords:  # then all else has an edge
            lower, upper = self.bounds
            others = np.minimum(vector - lower, upper - vector)
        else:
            others = super().parameter_scale(vector)
        return np.where(np.isnan(self.natural), others, self.natural)

    def units(self, vector: Array) -> Array:
        return np.where(np.isnan(self.natural), super().units(vector), self.natural)


def units_of(family: Regression, data: RegressionData, labels: Indices) -> Units:
    rows = family.component.cells(data.distinct_rows, data.repeats)
    sizes = np.bincount(data.cell_of_distinct) if data.groups else None
    design = np.asfortranarray(standardised(data.weights_by, family.scaling))
    labelled = bool((labels != UNKNOWN).any())
    units = Units(
        data.values, data.counts, labels, design, rows.log_constant, labelled, rows, sizes
    )
    return replace(units, log_constant=units.by_cell(rows.log_constant))


@dataclass(frozen=True, eq=False)
class RegressionMixture(Mixture):
    family: Regression
    prior: RegressionPrior
    formulas: RegressionFormulas = field(kw_only=True)

    @cached_property
    def packing(self) -> Packing:
        own, units = self.family.packing(self.names, self.columns), self.family.coefficients()
        natural = {
            name: np.full(shape, units.get(name, np.nan)) for name, shape in own.shapes.items()
        }
        return RegressionPacking(own.parameters, own.coords, own.pack(natural))

    @cached_property
    def plain(self) -> Mixture:
        """The components alone, as if every row had its own and the weights were constant."""
        fixed = {name: x for name, x in self.fixed.items() if name != "weight_coef"}
        prior = Prior(self.prior.weights, self.prior.components)
        return Mixture(self.family.component, self.names, self.columns, prior, fixed, self.labelled)

    # What is estimated

    @cached_property
    def movable(self) -> NDArray[np.bool_]:
        """The first component is the reference for the log odds of the weights."""
        entries = self.packing.entries
        return super().movable & [x != WEIGHT_COEF or at[0] > 0 for x, at in entries]

    @cached_property
    def free_sizes(self) -> dict[str, int]:
        sizes = dict(super().free_sizes)
        if self.family.weights_by:
            del sizes["weights"]  # they follow from the coefficients
        for name in sizes.keys() & self.family.coefficients():
            sizes[name] = int(self.movable[self.packing.slices[name]].sum())
        return sizes

    @property
    def partly_held(self) -> list[Parameter]:
        """But for coefficients, which the Newton step and the sampler hold as constraints."""
        return [x for x in super().partly_held if x.name not in self.family.coefficients()]

    @property
    def fixed_names(self) -> list[str]:
        labels = self.packing.unpack(np.array(self.packing.labels))
        partly = (x for x in self.family.coefficients() if x not in self.constants)
        return super().fixed_names + [
            y for x in partly for y in labels[x][~self.is_free[x]].tolist()
        ]

    @cached_property
    def describes(self) -> NDArray[np.bool_]:
        entries, every = self.packing.entries, np.arange(self.components)
        columns = [
            (each.shared or not each.per_component or at[0] == every)
            & (each not in (WEIGHTS, WEIGHT_COEF))
            for each, at in entries
        ]
        return np.array([np.broadcast_to(each, every.shape) for each in columns]).T

    @property
    def overall_support(self) -> Support:
        return self.family.plain.parameters[0].support

    def permute(self, params: Params, order: Indices) -> Params:
        own = {name: value for name, value in params.items() if name != "shared_coef"}
        permuted = params | super().permute(own, order)
        if "weight_coef" in params:
            permuted["weight_coef"] = permuted["weight_coef"] - permuted["weight_coef"][..., :1, :]
        return permuted

    def doubled(self, params: Params, k: int) -> Params:
        params = super().doubled(params, k)
        if self.family.weights_by:
            params["weight_coef"][[k, -1], 0] -= np.log(2)
            params["weight_coef"] = params["weight_coef"] - params["weight_coef"][0]
        return params

    def unbounded(self, cells: Cells, params: Params) -> NDArray[np.bool_]:
        assert isinstance(cells, Units)
        entries = derivatives.Derivatives(self, cells, params).unbounded()
        return self.touched(entries, bool((entries & self.describes).any()))

    # Rows

    def read(self, data: Any) -> Data:
        """Other rows. Columns are found by name, and keep the fitted levels and scaling."""
        if not isinstance(data, Data):
            data = as_data(data, self.family.plain, columns=self.formulas.roles)
        return with_covariates(data, self.formulas, fitted=True)

    def cells(self, data: Data, *, keep_empty: bool = False) -> Units:
        if not isinstance(data, RegressionData):
            raise InputError("these rows have not been read for this model: see `Mixture.read`")
        units = units_of(self.family, data, self.places(data))
        return units if keep_empty or data.counts.all() else units.subset(data.counts > 0)

    # The prior

    def centred(self, params: Params, sign: int = 1) -> Params:
        """With each intercept taken at the average covariates; or with `sign` −1, back at zero."""
        glm, moved = self.family.glm, dict(params)
        joined = {"coef": (glm.joined(params), glm.scaling)} if glm else {}
        if self.family.weights_by:
            joined["weight_coef"] = params["weight_coef"], self.family.scaling
        for name, (coef, scaling) in joined.items():
            moved[name] = params[name].copy()
            moved[name][..., 0] += sign * coef[..., 1:] @ scaling[1:, 0]
        return moved

    def prior_terms(self, params: Params) -> Params:
        terms = super().prior_terms(centred := self.centred(params))
        if "weight_coef" in terms:  # the components have one density between them, held or not
            (terms["weight_coef"],) = self.prior.weight_coef.log_densities(centred["weight_coef"])
        return terms

    @property
    def has_map_em(self) -> bool:
        return bool(self.family.glm) or self.plain.has_map_em

    @property
    def has_profile(self) -> bool:
        """Weights that are averages over the cells cannot be held."""
        return super().has_profile and not self.family.weights_by

    @property
    def why_no_conjugate_update(self) -> str:
        if (self.family.glm and self.family.discrete) or self.family.weights_by:
            return "it needs a conjugate prior, and with these covariates there is none"
        return "it is written for rows that have no covariates and no groups"

    def has_mode(self, cells: Cells) -> bool:
        return not any(part.unbounded() for _, part in self.priors)

    def inward(self) -> RegressionMixture:
        prior = replace(self.prior, weights=self.prior.weights.inward())
        if isinstance(prior.components, Distribution):
            prior = replace(prior, components=prior.components.inward())
        return replace(self, prior=prior)

    def describe_prior(self) -> dict[str, str]:
        """Term by term, in the user's units."""
        described = super().describe_prior()
        for (each, *_), part in self.priors:
            if each.name in self.family.coefficients():
                del described[each.name]
                for place, term in enumerate(self.packing.coords[each.dims[0]]):
                    own = replace(part, **{key: x[..., place] for key, x in part.arguments.items()})
                    where = " at the average covariates" * (term == INTERCEPT)
                    described[f"{each.name}[{term}]"] = f"{own}{where}"
        return described

    def draw_prior(self, cells: Cells, size: int, rng: np.random.Generator) -> Params:
        assert isinstance(cells, Units)
        family, plain = self.family, self.plain
        if family.glm:
            drawn = stack([plain.draw(plain.prior, rng) for _ in range(size)])
        else:
            drawn = plain.draw_prior(cells.rows, size, rng)
        if family.weights_by:
            sd = self.prior.weight_coef.sd
            coef = rng.normal(0, sd, (size, self.components, len(sd)))
            drawn["weight_coef"] = coef - coef[:, :1]
        return family.with_weights(self.hold(self.centred(drawn, -1)), cells)

    def draw_given(
        self, cells: Cells, shares: Array, rng: np.random.Generator, size: int = 1
    ) -> Params:
        """By the Bayesian bootstrap, under a prior that keeps every parameter off the edges."""
        assert isinstance(cells, Units)
        family, drawn = self.family, []
        prior = self.inward().prior if self.has_map_em else None
        for _ in range(size):
            pooled = rng.random((*shares.shape[:-1], 1)) * cells.counts / cells.counts.sum()
            own = rng.gamma(shares) + pooled
            params = hold(family.level(cells, shares.shape[:-1]), self.fixed)
            for _ in range(6 if family.coefficients() else 1):
                params = family.improve(cells, own, params, prior, self.fixed)
            drawn.append(params)
        return stack(drawn)
