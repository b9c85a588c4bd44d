"""Generic parameters, at which the rank test is made.

The rank is the same at almost every point, but is lower at a fit whose components coincide, which
is a matter of these data and not of the design.
"""

from collections.abc import Sequence

import numpy as np

from ppl_em.model.parameters import Parameter, Params, Support, hold


def generic_values(
    parameters: Sequence[Parameter],
    typical: Params,
    count: int,
    fixed: Params,
    rng: np.random.Generator,
) -> Params:
    """`count` components well apart, about one that is `typical` of the data."""
    params, spreads = {}, {each.scale for each in parameters}
    for each in parameters:
        centre, shape = typical[each.name], (count, *typical[each.name].shape[1:])
        place = rng.random(shape).argsort(axis=0) + rng.uniform(0.3, 0.7, shape)
        if each.support is Support.UNIT:
            value = np.sin(np.pi / 2 * place / count) ** 2
        elif each.support is Support.REAL:
            spread = hold(typical, fixed)[each.scale] if each.scale else np.abs(centre) + 1e-3
            value = centre + 4 * place * np.max(spread)
        else:
            factor = 1 + place / count if each.name in spreads else 9 * place**2
            value = np.fmax(centre, 1e-3 * (centre == 0)) * factor
        value = each.feasible(value)
        params[each.name] = np.broadcast_to(value[:1], shape) if each.shared else value
    return params
