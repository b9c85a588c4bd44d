"""The E-step for new observations, under one set of parameters or under many draws."""

from collections.abc import Callable

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.problem import blocks
from ppl_em.em.step import Expectation, normalise
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params

Learnt = Callable[[Params], Array]


def pooled(mixture: Mixture, params: Params, most: int) -> Array:
    """One set of parameters, or about `most` evenly spaced draws: (draw, entry)."""
    points = mixture.packing.pack(params).reshape(-1, len(mixture.packing.entries))
    return points[:: max(len(points) // most, 1)]


@np.errstate(all="ignore")
def predictive(
    mixture: Mixture, cells: Cells, points: Array, learnt: Learnt | None = None
) -> Expectation:
    """Bayes' rule on P(component, cell), averaged over the points. NaN and −∞ if that is zero.

    `learnt` gives what is known of each cell already, to be added to its log weights.
    """
    joint = np.full((mixture.components, len(cells)), -np.inf)
    for part in blocks(len(points), joint.size):
        params = mixture.packing.unpack(points[part])
        each = mixture.log_joint(cells, params)
        if learnt:
            each += learnt(params)
        largest = np.maximum(joint, each.max(axis=0))
        joint = largest + np.log(np.exp(joint - largest) + np.exp(each - largest).sum(axis=0))
    responsibilities, log_marginal = normalise(joint, cells)
    possible = log_marginal > LOG_ZERO / 2
    return Expectation(
        np.where(possible, responsibilities, np.nan),
        np.where(possible, log_marginal - np.log(len(points)), -np.inf),
    )
