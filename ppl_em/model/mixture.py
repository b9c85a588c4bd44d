"""The mixture model: a family, K components, a prior, and any values held fixed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.objects import as_data
from ppl_em.data.observations import UNKNOWN, Array, Data, Indices
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.constrained import Probabilities
from ppl_em.model.default_prior import standard_prior
from ppl_em.model.family import LOG_ZERO, Family, Totals, log
from ppl_em.model.held import given
from ppl_em.model.parameters import (
    Params,
    Support,
    stack,
)
from ppl_em.model.priors import Dirichlet, Part, Prior
from ppl_em.model.quantities import evaluate
from ppl_em.model.unknowns import Unknowns


@singledispatch
def log_joint(family: Family, cells: Cells, params: Params) -> Array:
    """log P(component, cell), less the cell's constant: (..., K, cell)."""
    joint = family.log_kernel(params, cells.statistics)
    joint += log(params["weights"])[..., None]
    if cells.labelled:
        joint = np.where(cells.allowed(joint.shape[-2]), joint, 1e50 * LOG_ZERO)
    return joint


@dataclass(frozen=True, eq=False)
class Mixture(Unknowns):
    # Whether the M-step is a formula. Profiles need one, and so do bootstraps by default.
    closed_form: ClassVar[bool] = True

    def weights(self, params: Params) -> Array:
        """Each component's share of the rows: (..., K)."""
        return params["weights"]

    def permute(self, params: Params, order: Indices) -> Params:
        """One permutation (..., K) of the components, applied to every parameter."""
        axis = order.ndim - 1
        return {
            name: np.take_along_axis(
                value, order.reshape(order.shape + (1,) * (value.ndim - order.ndim)), axis
            )
            for name, value in params.items()
        }

    def doubled(self, params: Params, k: int) -> Params:
        """The same distribution with a component more: a twin of k, which shares its weight."""
        params = self.permute(params, np.array([*range(self.components), k]))
        params["weights"][[k, -1]] /= 2
        return params

    def unbounded(self, cells: Cells, params: Params) -> NDArray[np.bool_]:
        """Which of `quantities` have run off towards infinity in a maximum of the likelihood."""
        return np.zeros(len(self.quantities), dtype=bool)

    def overall(self, params: Params, origin: Array | float = 0.0) -> Array:
        """The overall mean. From an `origin` nearby, it keeps its digits under a large offset."""
        return (self.weights(params) * (self.family.mean(params) - origin)).sum(axis=-1)

    @property
    def overall_support(self) -> Support:
        return self.family.parameters[0].support

    def measure(self, params: Params) -> Array:
        """The value of each of `quantities`: (..., quantity)."""
        packed, overall = self.packing.pack(params), self.overall(params)
        derived = evaluate(self.derived, self.packing, packed, overall)
        return np.concatenate([packed, np.stack([*derived, overall], axis=-1)], axis=-1)

    def read(self, data: Any) -> Data:
        """Other rows for this mixture."""
        return as_data(data, self.family)

    def cells(self, data: Data, *, keep_empty: bool = False) -> Cells:
        used = slice(None) if keep_empty or data.counts.all() else data.counts > 0
        return self.family.cells(data.values[used], data.counts[used], self.places(data)[used])

    def places(self, data: Data) -> Indices:
        """Each cell's label as one of this mixture's components, if the data suit it."""
        if data.layout != self.family.layout or data.columns != self.columns:
            raise InputError(
                f"the model needs the columns {', '.join(self.columns)}, "
                f"but the data have {', '.join(data.columns)}"
            )
        if strangers := set(data.label_names) - set(self.names):
            raise InputError(f"the model has no component labelled {min(strangers)!r}")
        return np.array([*map(self.names.index, data.label_names), UNKNOWN])[data.labels]

    @cached_property
    def priors(self) -> list[Part]:
        """The factors of the prior that bear on a parameter that is estimated."""
        return [
            (parameters, part)
            for parameters, part in self.prior.parts(self.family.parameters)
            if any(self.free_sizes.get(each.name) for each in parameters)
        ]

    @cached_property
    def free_priors(self) -> list[Part]:
        """The same, but one over a partly held parameter has its free entries' arguments, flat."""
        parts = []
        for (each, *others), part in self.priors:
            if each in self.partly_held and not others:
                free = self.is_free[each.name]
                own = {
                    key: np.broadcast_to(x, free.shape)[free] for key, x in part.arguments.items()
                }
                sizes = {"sizes": self.free_groups(each)} if isinstance(each, Probabilities) else {}
                part = replace(part, **own, **sizes)
            parts.append(((each, *others), part))
        return parts

    def prior_terms(self, params: Params) -> Params:
        """The log prior density of each entry: zero for a held one, and once for a shared one."""
        terms, component_axis = {}, params["weights"].ndim - 1
        for parameters, part in self.priors:
            part = given(part, self.fixed.get(parameters[0].name))
            densities = part.log_densities(*(params[each.name] for each in parameters))
            for each, term in zip(parameters, densities, strict=True):
                if each.name in self.fixed:
                    term = np.where(self.is_free[each.name], term, 0)
                if each.name not in self.constants:
                    terms[each.name] = term.take(0, component_axis) if each.shared else term
        return terms

    def log_prior(self, params: Params) -> Array:
        """The log prior density of the entries that are not fixed: (...)."""
        batch = params["weights"].shape[:-1]
        terms = self.prior_terms(params).values()
        return sum((term.reshape(*batch, -1).sum(axis=-1) for term in terms), np.zeros(batch))

    @property
    def flat(self) -> bool:
        """Whether the prior density is constant, so that the MAP is the MLE."""
        return all(part.flat() for _, part in self.free_priors)

    @property
    def has_map_em(self) -> bool:
        """Whether the M-step can take in the prior."""
        return self.family.conjugate

    @property
    def has_profile(self) -> bool:
        """Whether the M-step can hold any one entry, as the profile likelihood needs."""
        return self.closed_form and all(each.can_be_held for each in self.family.parameters)

    @property
    def why_no_conjugate_update(self) -> str | None:
        """Why Gibbs sampling, VB and the exact posterior cannot serve, whatever the family."""
        return None

    @property
    def why_no_mle(self) -> str | None:
        """Why the prior cannot be dropped, if it cannot."""
        return None

    def symmetric(self, cells: Cells) -> Mixture:
        """The same likelihood, under a prior that does not tell the components apart."""
        return replace(self, prior=standard_prior(self.family, cells, self.components))

    def inward(self) -> Mixture:
        """The mixture whose mode is this one's on the sampler's scale, and so on no edge."""
        prior = Prior(self.prior.weights.inward(), self.prior.components.inward())
        return replace(self, prior=prior)

    def describe_prior(self) -> dict[str, str]:
        """Each free parameter's prior, as it would be written in `--prior`."""
        described = {}
        for (parameters, whole), (_, free) in zip(self.priors, self.free_priors, strict=True):
            names = ", ".join(each.name for each in parameters if each.name not in self.constants)
            described[names] = str(whole if parameters[0].dims else free)
        return described

    def given(self, sizes: Array, totals: Totals) -> Prior:
        """The conjugate posterior, if each component's size and totals had been observed."""
        weights = Dirichlet(self.prior.weights.alpha + sizes)
        held = [self.fixed.get(each.name) for each in self.family.parameters]
        return Prior(weights, self.family.update(self.prior.components.holding(*held), totals))

    def draw(self, distribution: Prior, rng: np.random.Generator) -> Params:
        """Parameters drawn from a prior, or from a batch of posteriors as `given` returns them."""
        params: Params = {}
        for parameters, part in distribution.parts(self.family.parameters):
            values = part.draw(rng, *(self.constants.get(each.name) for each in parameters))
            for each, value in zip(parameters, values, strict=True):
                first = np.take(value, [0], axis=-len(each.axes)) if each.shared else value
                params[each.name] = np.broadcast_to(first, value.shape) if each.shared else value
        return self.hold(params)

    def draw_given(
        self, cells: Cells, shares: Array, rng: np.random.Generator, size: int = 1
    ) -> Params:
        """Parameters (size, ...) that are plausible if the components had these shares."""
        family, sizes = self.family, shares.sum(axis=-1) + 1  # so that no weight starts at zero
        if family.conjugate:
            posterior = self.given(sizes, family.totals(cells.statistics, shares))
            return stack([self.draw(posterior, rng) for _ in range(size)])
        drawn = []
        for _ in range(size):
            # The Bayesian bootstrap. A little of every cell keeps each component off the edges.
            pooled = rng.random((*sizes.shape, 1)) * cells.counts / cells.counts.sum()
            totals = family.totals(cells.statistics, rng.gamma(shares) + pooled)
            (weights,) = Dirichlet(sizes).draw(rng)
            drawn.append({"weights": weights, **family.maximise(totals, None, self.fixed)})
        return self.hold(stack(drawn))

    def draw_prior(self, cells: Cells, size: int, rng: np.random.Generator) -> Params:
        if not self.family.conjugate:
            return stack([self.draw(self.prior, rng) for _ in range(size)])
        nothing = np.zeros((size, self.components, 1))
        totals = self.family.totals(cells.statistics[:1], nothing)
        return self.draw(self.given(nothing[..., 0], totals), rng)

    def has_mode(self, cells: Cells) -> bool:
        """Whether the posterior density is bounded, so that a MAP estimate exists.

        A prior that is infinite at an edge is tamed only by rows that the component must take.
        """
        least = self
        if self.family.conjugate:
            allowed = cells.allowed(self.components)
            forced = cells.counts * (allowed & (allowed.sum(axis=0) == 1))
            totals = self.family.totals(cells.statistics, forced)
            least = replace(self, prior=self.given(forced.sum(axis=-1), totals))
        return not any(part.unbounded() for _, part in least.free_priors)

    def scores(self, cells: Cells, params: Params) -> Array:
        """Each entry's slope in the log joint, were the cell its component's: (entry, cell)."""
        of_weights = np.outer(1 / params["weights"], np.ones(len(cells)))
        slopes = self.family.score(params, cells.statistics)
        return self.packing.by_cell({"weights": of_weights, **slopes})
