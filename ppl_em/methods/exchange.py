"""A Metropolis move that lets two components trade their free values.

Fixed values make each way of placing the components a mode of its own, and a Gibbs chain seldom
crosses from one to another.
"""

import numpy as np

from ppl_em.em.step import log_likelihood
from ppl_em.model.cells import Cells
from ppl_em.model.constrained import Probabilities, sum_within
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, stack


def exchange_step(
    mixture: Mixture, cells: Cells, params: Params, rng: np.random.Generator
) -> Params:
    """For chains (chain, ...). The proposal undoes itself, so the posterior's ratio decides."""
    order = np.arange(mixture.components)
    pair = rng.choice(order, 2, replace=False)
    order[pair] = pair[::-1]
    proposed = {}
    for each in mixture.packing.parameters:
        value, free = params[each.name], mixture.is_free[each.name]
        both = free & free[order]
        if isinstance(each, Probabilities):  # an item's chances move together, or not at all
            both = sum_within((~both).astype(float), each.sizes) == 0
        proposed[each.name] = np.where(both, value[:, order], value)
    pairs = stack([params, proposed])
    before, after = log_likelihood(mixture, cells, pairs) + mixture.log_prior(pairs)
    accepted = (np.log(rng.random(len(before))) < after - before).astype(int)
    return {name: value[accepted, range(len(accepted))] for name, value in pairs.items()}
