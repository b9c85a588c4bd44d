"""The prior that a model has unless the user gives another."""

from functools import singledispatch

import numpy as np

from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.parameters import Support
from ppl_em.model.priors import Beta, Dirichlet, Distribution, LogNormal, Normal, Prior


@singledispatch
def standard_prior(family: Family, cells: Cells, components: int, strength: float = 1) -> Prior:
    """The family's prior, with its arguments spelled out for each component."""
    weights = Dirichlet(np.full(components, float(strength)))
    if family.conjugate:
        shape = (components, *[1] * len(family.parameters[0].dims))
        return Prior(weights, family.prior(cells, components, strength).broadcast(shape))
    return Prior(weights, _weak_priors(family, cells, components, strength))


@np.errstate(all="ignore")
def _weak_priors(
    family: Family, cells: Cells, components: int, strength: float
) -> dict[str, Distribution]:
    """For each parameter, a wide prior about what a single component would be."""
    shares = (cells.counts / cells.counts.sum())[None]
    pooled = family.maximise(family.totals(cells.statistics, shares), None, {})
    slopes, priors = family.score(pooled, cells.statistics), {}
    for each in family.parameters:
        centre = np.nan_to_num(each.support.to_free(pooled[each.name]), neginf=0)
        spread = np.nan_to_num((slopes[each.name] ** 2 @ shares[0]) ** -0.5, nan=1, posinf=1)
        by_support: dict[Support, Distribution] = {
            Support.UNIT: Beta(strength, strength),
            Support.POSITIVE: LogNormal(centre, 3 / strength**0.5),
            # `spread` is the standard error from one observation.
            Support.REAL: Normal(
                centre, 10 * np.maximum(spread, np.abs(centre) * (not each.scale)) / strength**0.5
            ),
        }
        priors[each.name] = by_support[each.support].broadcast((components, *centre.shape[1:]))
    return priors
