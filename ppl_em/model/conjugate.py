"""Bayes' rule by formula, for a family with a conjugate prior and rows that are all alike."""

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.family import Totals
from ppl_em.model.parameters import Params
from ppl_em.model.priors import Dirichlet, Distribution, Prior
from ppl_em.model.unknowns import Unknowns


def of_components(mixture: Unknowns, totals: Totals) -> Distribution:
    fixed = [mixture.fixed.get(each.name) for each in mixture.family.parameters]
    return mixture.family.update(mixture.prior.components.with_fixed(*fixed), totals)


def posterior(mixture: Unknowns, sizes: Array, totals: Totals) -> Prior:
    """If each component's size and totals had been observed."""
    return Prior(Dirichlet(mixture.prior.weights.alpha + sizes), of_components(mixture, totals))


def draw(mixture: Unknowns, distribution: Prior, rng: np.random.Generator) -> Params:
    """Parameters drawn from a prior, or from a batch of posteriors."""
    params: Params = {}
    for parameters, part in mixture.factors(distribution):
        values = part.draw(rng, *(mixture.constants.get(each.name) for each in parameters))
        for each, value in zip(parameters, values, strict=True):
            first = np.take(value, [0], axis=-len(each.axes)) if each.shared else value
            params[each.name] = np.broadcast_to(first, value.shape) if each.shared else value
    return mixture.hold(params)
