"""The built-in mixture: rows, perhaps in groups; components from a family; and weights."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.covariates import RegressionData, with_covariates
from ppl_em.data.examples import is_example
from ppl_em.data.objects import as_data
from ppl_em.data.observations import UNKNOWN, Array, Data, Indices
from ppl_em.data.reading import read
from ppl_em.errors import InputError
from ppl_em.model import conjugate, identifiability, information
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.fixed import given
from ppl_em.model.mixture import Information, Jacobian, Mixture, Simulated
from ppl_em.model.parameters import Params, Support, stack
from ppl_em.model.predictor import INTERCEPT
from ppl_em.model.priors import DefaultPrior, Distribution, Prior
from ppl_em.model.regression.tight_lines import tight_lines
from ppl_em.model.simulate import draw_values, with_outcomes
from ppl_em.model.small_clusters import small_clusters
from ppl_em.model.tight_clusters import tight_clusters

REFITS = 5  # Newton steps after a rough fit, which bring it within its standard errors


class BuiltInMixture(Mixture):
    closed_form = True

    # Rows

    def read(self, data: Any, like: Data | None = None) -> Data:
        """Columns are found by name, and covariates keep the fitted levels and scaling."""
        if not self.formulas:
            return as_data(data, self.family, like=like)
        if not isinstance(data, Data):
            data = as_data(data, self.family.plain_family, columns=self.formulas.roles, like=like)
        return with_covariates(data, self.formulas, fitted=True)

    def read_new(self, new: Any, like: Data, **reading: Any) -> Data:
        is_file = isinstance(new, str | PathLike) or hasattr(new, "readline")
        reader = read if is_file and not is_example(new) else as_data
        return self.read(reader(new, self.family, like=like, **reading))

    def cells(self, data: Data, *, keep_empty: bool = False) -> Cells:
        labels = self._labels(data)
        if not self.formulas:
            cells = self.family.cells(data.values, data.counts, labels)
        elif isinstance(data, RegressionData):
            cells = self._with_covariates(data, labels)
        else:
            raise InputError("these rows have not been read for this model: see `Mixture.read`")
        if keep_empty or data.counts.all():
            return cells
        used = data.counts > 0
        return replace(cells.subset(used), labelled=bool((labels[used] != UNKNOWN).any()))

    def _with_covariates(self, data: RegressionData, labels: Indices) -> Cells:
        if data.groups:
            sizes, rows = np.bincount(data.cell_of_distinct), data.distinct_rows
            cells = self.family.cells(rows[sizes.cumsum() - sizes], data.counts, labels)
            cells = cells.with_members(self.family.cells(rows, data.repeats), sizes)
        else:
            cells = self.family.cells(data.distinct_rows, data.counts, labels)
        if not (linear := self.weighting.predictor):
            return cells
        return replace(cells, covariates=np.asfortranarray(linear.design(data.weights_by)))

    def _labels(self, data: Data) -> Indices:
        """Each cell's label as one of this mixture's components, if the data suit it."""
        if data.layout != self.family.layout or data.columns != self.columns:
            raise InputError(
                f"the model needs the columns {', '.join(self.columns)}, "
                f"but the data have {', '.join(data.columns)}"
            )
        if strangers := set(data.label_names) - set(self.names):
            raise InputError(f"the model has no component labelled {min(strangers)!r}")
        return np.array([*map(self.names.index, data.label_names), UNKNOWN])[data.labels]

    # EM

    def log_kernels(self, cells: Cells, params: Params) -> Array:
        """A group's rows are independent, given its component."""
        return cells.by_cell(self.family.log_kernel(params, cells.rows.statistics))

    def log_joint(self, cells: Cells, params: Params) -> Array:
        """log weight + log density."""
        joint = self.log_kernels(cells, params)
        joint += self.weighting.log(params, cells)
        if cells.labelled:
            joint = np.where(cells.allowed(joint.shape[-2]), joint, 1e50 * LOG_ZERO)
        return joint

    def log_weights(self, cells: Cells, params: Params) -> Array:
        return self.weighting.log(params, cells)

    def m_step(
        self, cells: Cells, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        of_weights, of_components = (prior.weights, prior.components) if prior else (None, None)
        weights = self.weighting.m_step(cells, shares, current, of_weights, fixed)
        if self.zero_inflated:  # a start may give the zeros any row, which must move no slope
            shares = shares * np.where(np.arange(self.components) > 0, 1, 1e-20)[:, None]
        rows, shares = cells.rows.statistics, cells.by_row(shares)
        components = self.family.m_step(rows, shares, current, of_components, fixed)
        return self.hold(weights | components, fixed)

    def feasible(self, params: Params, fixed: Params) -> Params:
        """With weights that sum to one, each parameter's own constraints, and the fixed values."""
        params = params | {"weights": params["weights"] / params["weights"].sum(-1, keepdims=True)}
        for each in self.family.parameters:
            params[each.name] = each.feasible(params[each.name])
        return self.hold(params, fixed)

    def degenerate(self, cells: Cells, params: Params, with_prior: bool) -> NDArray[np.bool_]:
        if with_prior:  # which keeps every spread above zero
            return np.zeros(self.packing.batch(params), dtype=bool)
        return self.family.degenerate(params, cells.ungrouped())

    def tight_clusters(self, cells: Cells, params: Params, log_marginal: Array) -> list[Array]:
        family, parameters = self.family, self.dimension / self.components
        # Groups cannot hide one, and with a shared spread no component is tighter.
        if cells.members is not None or family.parameters[-1].shared:
            return []
        log_fit = log_marginal - cells.log_constant
        if family.discrete:
            is_count = not (family.linear_predictor or family.parameters[0].dims)
            return small_clusters(family, cells, log_fit) if is_count else []
        if not family.linear_predictor:
            return tight_clusters(family, cells, log_fit, parameters)
        if not (scale := family.plain_family.parameters[0].scale):
            return []
        sigma = float(params["weights"] @ params[scale])
        return tight_lines(cells, family.linear_predictor.terms, sigma, log_marginal, parameters)

    def simulate(
        self, params: Params, cells: Cells, rng: np.random.Generator, hidden: Indices | None = None
    ) -> Simulated:
        if hidden is None:
            chances = np.exp(self.weighting.log(params, cells)).T
            hidden = categorical(np.broadcast_to(chances, (len(cells), chances.shape[1])), rng)
        design = self.family.design(cells.rows.values)
        values = draw_values(self.family, params, design, cells.repeated(hidden), rng)
        return Simulated(values, hidden)

    def log_likelihood_of(self, new: Simulated, params: Params, cells: Cells) -> float:
        cells = with_outcomes(self.family, cells, new)
        logs = np.logaddexp.reduce(self.log_joint(cells, params)) + cells.log_constant
        return float(logs.sum())

    # What the data determine

    def information(self, cells: Cells, params: Params, with_prior: bool) -> Information:
        return information.louis(self, cells, params, with_prior)

    def jacobian(self, cells: Cells, rng: np.random.Generator) -> Jacobian:
        return identifiability.by_scores(self, cells, rng)

    def predictions(self, cells: Cells, maxima: Params) -> Array:
        return identifiability.predictions(self, cells, maxima)

    def unbounded(self, cells: Cells, params: Params) -> NDArray[np.bool_]:
        if not self.predictors:
            return np.zeros(len(self.quantities), dtype=bool)
        entries = information.separated(self, cells, params)
        return self.touched(entries, bool((entries & self.describes).any()))

    # The order of the components

    @cached_property
    def exchangeable(self) -> list[Indices]:
        if "weight_coef" in self.fixed:  # its values are relative to the first component
            return [*np.arange(self.components)[:, None]]
        parts = [] if isinstance(self.prior, DefaultPrior) else self.priors  # it treats all alike
        own = [part for over, part in parts if over[0].per_component]
        traits = [value for part in own for value in part.arguments.values()]
        traits += [value for name, value in self.fixed.items() if name not in self._common]
        groups: dict[object, list[int]] = {}
        for k in range(self.components):
            key = k if k in self.labelled else tuple(trait[k].tobytes() for trait in traits)
            groups.setdefault(key, []).append(k)
        return [np.array(group) for group in groups.values()]

    @cached_property
    def _common(self) -> set[str]:
        """The parameters that have no axis for the component."""
        return {each.name for each in self.family.parameters if not each.per_component}

    def permute(self, params: Params, order: Indices) -> Params:
        permuted = dict(params)
        for name in params.keys() - self._common:
            places = order.reshape(order.shape + (1,) * (params[name].ndim - order.ndim))
            permuted[name] = np.take_along_axis(params[name], places, order.ndim - 1)
        if "weight_coef" in params:
            permuted["weight_coef"] = permuted["weight_coef"] - permuted["weight_coef"][..., :1, :]
        return permuted

    def needs_matching(self, like: Params) -> bool:
        return self.family.needs_matching(like)

    def features(self, params: Params, like: Params) -> Array:
        return self.family.matching_features(params, like)

    # What is reported

    def weights(self, params: Params) -> Array:
        return params["weights"]

    def overall(self, params: Params, origin: Array | float = 0.0) -> Array:
        return (params["weights"] * (self.family.mean(params) - origin)).sum(axis=-1)

    @property
    def overall_support(self) -> Support:
        return self.family.plain_family.parameters[0].support

    # The prior

    def prior_terms(self, params: Params) -> Params:
        """Zero for a fixed entry, and counted once for a shared one."""
        terms, component_axis, params = {}, params["weights"].ndim - 1, self.centred(params)
        for parameters, part in self.priors:
            part = given(part, self.fixed.get(parameters[0].name))
            densities = part.log_densities(*(params[each.name] for each in parameters))
            for each, term in zip(parameters, densities, strict=True):
                # The weights have one density between them, whichever are fixed.
                if each.name in self.fixed and each != self.weighting.parameter:
                    term = np.where(self.is_free[each.name], term, 0)
                if each.name not in self.constants:
                    terms[each.name] = term.take(0, component_axis) if each.shared else term
        return terms

    def log_prior(self, params: Params) -> Array:
        batch = params["weights"].shape[:-1]
        terms = self.prior_terms(params).values()
        return sum((term.reshape(*batch, -1).sum(axis=-1) for term in terms), np.zeros(batch))

    def draw_prior(self, cells: Cells, size: int, rng: np.random.Generator) -> Params:
        if self.family.conjugate:  # an update by no data spells out a batch of priors
            nothing = np.zeros((size, self.components, 1))
            own = conjugate.of_components(self, self.family.totals(cells.statistics[:1], nothing))
            shape = size, *self.packing.shapes[self.weighting.parameter.name]
            drawn = conjugate.draw(self, Prior(self.prior.weights.broadcast(shape), own), rng)
        else:
            drawn = stack([conjugate.draw(self, self.prior, rng) for _ in range(size)])
        return self.weighting.completed(self.hold(self.centred(drawn, -1)), cells)

    def describe_prior(self) -> dict[str, str]:
        """As in `--prior`. Coefficients have theirs term by term, in the user's units."""
        described = {}
        for (over, whole), (_, free) in zip(self.priors, self.free_priors, strict=True):
            if not over[0].is_coefficient:
                names = ", ".join(each.name for each in over if each.name not in self.constants)
                described[names] = str(whole if over[0].dims else free)
                continue
            for place, term in enumerate(self.packing.coords[over[0].dims[0]]):
                own = replace(whole, **{key: x[..., place] for key, x in whole.arguments.items()})
                where = " at the average covariates" if term == INTERCEPT else ""
                described[f"{over[0].name}[{term}]"] = f"{own}{where}"
        return described

    @property
    def flat(self) -> bool:
        return all(part.flat() for _, part in self.free_priors)

    def has_mode(self, cells: Cells) -> bool:
        """A prior that is infinite at an edge is tamed only by rows that a component must take."""
        least = self
        if self.family.conjugate and not self.formulas:
            allowed = cells.allowed(self.components)
            forced = cells.counts * (allowed & (allowed.sum(axis=0) == 1))
            totals = self.family.totals(cells.statistics, forced)
            least = replace(self, prior=conjugate.posterior(self, forced.sum(axis=-1), totals))
        return not any(part.unbounded() for _, part in least.free_priors)

    def symmetric(self, cells: Cells) -> Self:
        return replace(self, prior=self.default_prior(cells))

    def inward(self) -> Self:
        own = self.prior.components
        own = own.inward() if isinstance(own, Distribution) else own
        return replace(self, prior=Prior(self.prior.weights.inward(), own))

    def draw_given(
        self,
        cells: Cells,
        shares: Array,
        rng: np.random.Generator,
        size: int = 1,
        near: Params | None = None,
    ) -> Params:
        if self.family.conjugate and not self.formulas:
            sizes = shares.sum(axis=-1) + 1  # so that no weight starts at zero
            totals = self.family.totals(cells.statistics, shares)
            posterior = conjugate.posterior(self, sizes, totals)
            return stack([conjugate.draw(self, posterior, rng) for _ in range(size)])
        prior, drawn = self.inward().prior if self.has_map_em else None, []
        for _ in range(size):
            # The Bayesian bootstrap. A little of every cell keeps each component off the edges.
            pooled = rng.random((*shares.shape[:-1], 1)) * cells.counts / cells.counts.sum()
            own = rng.gamma(shares) + pooled
            params = self.m_step(cells, own, None, prior, self.fixed)
            for _ in range(REFITS if self.predictors else 0):
                params = self.m_step(cells, own, params, prior, self.fixed)
            drawn.append(params)
        return self.hold(stack(drawn))

    # Which methods can serve

    @property
    def has_map_em(self) -> bool:
        return self.family.takes_prior

    @property
    def why_no_conjugate_update(self) -> str | None:
        if (self.family.linear_predictor and self.family.discrete) or self.weighting.predictor:
            return "it needs a conjugate prior, and with these covariates there is none"
        if self.formulas:
            return "it is written for rows that have no covariates and no groups"
        return "it is written for rows that have no blanks" if self.family.blanks else None
