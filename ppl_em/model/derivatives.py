"""Numerical derivatives, for what a family does not supply."""

from collections.abc import Callable, Sequence

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.parameters import Parameter, Params, Support

NUMERICAL_ROUNDING = 1e-8  # the relative error of a gradient that is taken by differences


def representable(point: Array, steps: Array) -> Array:
    """Steps that survive being added to the point, even if that is 1.7e12 and they are tiny."""
    least = np.where(steps == 0, 0, 16 * np.spacing(np.abs(point)))
    return (point + np.copysign(np.maximum(np.abs(steps), least), steps)) - point


@np.errstate(all="ignore")
def differentiate(
    function: Callable[[Params], Array], parameters: Sequence[Parameter], params: Params
) -> Params:
    """The gradients (K, entry, n) of a function (K, n) in each parameter, by central differences.

    A component's row depends on its own parameters alone, so all components move at once.
    """
    gradients = {}
    for each in parameters:
        value, scale, rows = params[each.name], each.natural_scale(params), []
        if each.support is Support.REAL and not each.scale:
            scale = np.abs(value) + np.abs(value).mean() + 1e-9
        steps = representable(value, 3e-5 * scale)
        for index in np.ndindex(value.shape[1:]):
            step = np.zeros(value.shape)
            step[:, *index] = steps[:, *index]
            up, down = (function(params | {each.name: value + sign * step}) for sign in (1, -1))
            rows.append((up - down) / (2 * step[:, *index, None]))
        gradients[each.name] = np.stack(rows, axis=1)
    return gradients
