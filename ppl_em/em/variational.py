"""Variational Bayes as EM (Bishop, section 10.2): q(labels) q(weights) q(components).

The E-step uses E[log θ] where EM uses log θ, and the M-step is the conjugate update where EM
takes a maximum. A point holds the arguments of q, so the driver accelerates it like any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.problem import Problem
from ppl_em.em.step import Expectation, e_step, normalise
from ppl_em.model import conjugate
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.fixed import given
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Packing, Parameter, Params, Support
from ppl_em.model.priors import Conjugate, Dirichlet, Prior, ScalarDistribution


def factors(mixture: Mixture, q: Prior) -> Iterator[tuple[list[Parameter], Conjugate]]:
    """The independent factors of q or of the prior, each with the free parameters it is over."""
    for parameters, part in q.parts(mixture.family.parameters):
        assert isinstance(part, Conjugate)
        if any(mixture.free_sizes.get(each.name) for each in parameters):
            # A fixed location stays in its spread's factor, as a point mass.
            over = [each for each in parameters if each.scale or each.name not in mixture.constants]
            yield over, _conditioned(mixture, parameters, part)


def _conditioned(mixture: Mixture, parameters: tuple[Parameter, ...], part: Conjugate) -> Any:
    part = part.given(*(mixture.constants.get(each.name) for each in parameters))
    return given(part, mixture.fixed.get(parameters[0].name))


def expected_log_joint(mixture: Mixture, cells: Cells, q: Prior) -> Array:
    """E[log weight] + E[log density], whatever the labels: (..., K, cell)."""
    family = mixture.family
    fixed = {name: value for name, value in mixture.fixed.items() if name != "weights"}
    factor = _conditioned(mixture, family.parameters, q.components)
    if all(each.name in mixture.constants for each in family.parameters):
        kernel = family.log_kernel(fixed, cells.statistics)
    elif fixed and isinstance(factor, ScalarDistribution):  # a family's own formula fixes no entry
        kernel = Family.expected_log_kernel(family, factor, fixed, cells.statistics)
    else:
        kernel = family.expected_log_kernel(factor, fixed, cells.statistics)
    return kernel + given(q.weights, mixture.fixed.get("weights")).expected_log()[..., None]


def variational_e_step(mixture: Mixture, cells: Cells, q: Prior) -> Expectation:
    """Bayes' rule on the expected logs (Bishop 10.46 to 10.49)."""
    joint = expected_log_joint(mixture, cells, q)
    if cells.labelled:
        joint = np.where(cells.allowed(mixture.components), joint, -np.inf)
    return normalise(joint, cells)


def variational_m_step(mixture: Mixture, cells: Cells, responsibilities: Array) -> Prior:
    """The posterior, had each component's expected share been observed (Bishop 10.58 to 10.63)."""
    shares = responsibilities * cells.counts
    return conjugate.posterior(
        mixture, shares.sum(axis=-1), mixture.family.totals(cells.statistics, shares)
    )


def divergence(mixture: Mixture, q: Prior) -> Array:
    """KL(q ‖ prior) over the parameters."""
    batch = q.weights.alpha.shape[:-1]
    total = np.zeros(batch)
    pairs = zip(factors(mixture, q), factors(mixture, mixture.prior), strict=True)
    for (parameters, ours), (_, prior) in pairs:
        for each, term in zip(parameters, ours.divergences(prior), strict=True):
            if each.name in mixture.fixed:
                term = np.where(mixture.is_free[each.name], term, 0)
            summed = term.reshape(*batch, mixture.components, -1).sum(axis=-1)
            total += summed[..., 0] if each.shared else summed.sum(axis=-1)
    return total


def vb_step(mixture: Mixture, cells: Cells, q: Prior) -> tuple[Prior, Array]:
    """The updated q, and the ELBO of the one passed in, with every constant.

    With the best q(labels), the ELBO is EM's log-likelihood under E[log θ], less KL(q ‖ prior).
    """
    responsibilities, log_marginal = variational_e_step(mixture, cells, q)
    elbo = np.vecdot(cells.counts, log_marginal) - divergence(mixture, q)
    return variational_m_step(mixture, cells, responsibilities), elbo


@dataclass(frozen=True)
class Arguments(Packing):
    """Lays out the arguments of q. Those of the Dirichlet go by the name "weights"."""

    spread: float = 1.0  # of the data: the natural unit of a location

    def parameter_scale(self, vector: Array) -> Array:
        scale = super().parameter_scale(vector)
        for each in self.parameters:
            if each.support is Support.REAL and each.one_unit:
                scale[..., self.slices[each.name]] = self.spread
        return scale


class Variational(Problem):
    """Maximises the ELBO."""

    @cached_property
    def no_data(self) -> Prior:
        """The prior, in the shapes that a q has."""
        nothing = np.zeros((self.mixture.components, 1))
        return variational_m_step(self.mixture, self.cells.subset(slice(1)), nothing)

    @cached_property
    def packing(self) -> Arguments:
        mixture, prior = self.mixture, self.no_data.components
        arguments = [Parameter("weights", Support.POSITIVE, "", "")]
        for name, value in prior.arguments.items():
            each = prior.as_parameter(name, mixture.family.parameters[0])
            arguments.append(replace(each, shared=len(value) < mixture.components))
        spread = mixture.family.position(self.cells.values).std() if prior.signed else 0
        return Arguments(tuple(arguments), mixture.packing.coords, float(spread) or 1.0)

    def to_points(self, q: Prior) -> Array:
        points = np.empty((*q.weights.alpha.shape[:-1], len(self.packing.entries)))
        views = self.packing.unpack(points)
        for name, value in {"weights": q.weights.alpha, **q.components.arguments}.items():
            views[name][...] = value
        return points

    def to_q(self, points: Array) -> Prior:
        named = self.packing.unpack(points)
        for each in self.packing.parameters:
            if each.shared:
                named[each.name] = named[each.name].take([0], axis=points.ndim - 1)
        return Prior(Dirichlet(named.pop("weights")), replace(self.no_data.components, **named))

    def draw(self, points: Array, rng: np.random.Generator) -> Params:
        """One draw from the q at each point."""
        return conjugate.draw(self.mixture, self.to_q(points), rng)

    def start_from(self, params: Params) -> Array:
        """The q that follows an ordinary E-step at these parameters."""
        responsibilities = e_step(self.mixture, self.cells, params).responsibilities
        return self.to_points(variational_m_step(self.mixture, self.cells, responsibilities))

    def step(self, points: Array) -> tuple[Array, Array]:
        if len(points) > self.block_length:
            return self.step_in_blocks(points)
        q, elbo = vb_step(self.mixture, self.cells, self.to_q(points))
        return self.to_points(q), elbo

    def feasible(self, points: Array) -> Array:
        return points  # any positive arguments make a distribution, and so a bound

    def degenerate(self, points: Array) -> NDArray[np.bool_]:
        return np.zeros(len(points), dtype=bool)  # the evidence is finite, so there is no spike
