"""PyMC's transforms in NumPy, from a batch of flat values to the sampler's coordinates and back.

`agreement.py` would notice one that differed from PyMC's own.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ppl_em.bayes import constrained
from ppl_em.bayes.constrained import Transform
from ppl_em.data.observations import Array
from ppl_em.model import priors
from ppl_em.model.constrained import Probabilities
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Parameter, Support

# In PyMC it is the prior that sets a variable's range.
SUPPORTS: dict[type, Support] = {
    priors.Beta: Support.UNIT,
    priors.Gamma: Support.POSITIVE,
    priors.LogNormal: Support.POSITIVE,
    priors.Normal: Support.REAL,
}


def of(mixture: Mixture, each: Parameter) -> tuple[Transform, Transform]:
    size = mixture.packing.shapes[each.name][-1]
    parts = mixture.factors(mixture.prior)
    prior = next((type(part) for over, part in parts if each in over), type(None))
    if isinstance(each, Probabilities) and each in mixture.partly_held:  # only the free ones
        each, size = replace(each, sizes=mixture.free_groups(each)), sum(mixture.free_groups(each))
    if pair := constrained.transforms(each, size):
        return pair
    if prior is priors.Dirichlet:
        return from_simplex, to_simplex
    support = SUPPORTS.get(prior, each.support)
    return support.to_free, support.from_free


def from_simplex(weights: Array) -> Array:
    logs = np.log(weights)
    return (logs - logs.mean(axis=-1, keepdims=True))[..., :-1]


def to_simplex(centred: Array) -> Array:
    return softmax(completed(centred), axis=-1)


def completed(values: Array) -> Array:
    """With one more entry, which makes them sum to zero."""
    return np.concatenate([values, -values.sum(axis=-1, keepdims=True)], axis=-1)
