"""Zero inflation: a first component whose rate, or chance of heads, is fixed at 0."""

import numpy as np

from ppl_em.data.observations import Data
from ppl_em.errors import InputError
from ppl_em.model.family import Family
from ppl_em.model.parameters import Packing, Params

NEVER = -1e8  # an intercept that stands for −∞, which would turn products with 0 into NaN


def zeros_first(data: Data, family: Family) -> tuple[str, ...]:
    """The labels, led by one whose rows are all 0, or else by a name for the zeros."""
    if family.layout not in ("binomial", "poisson"):
        raise InputError(
            "--zero-inflated needs binomial, Poisson or negative binomial counts, "
            f"not the {family.name} family"
        )
    names = data.label_names
    if all(map(str.isdigit, names)):  # numbers already say which component is meant
        return names
    above_zero = data.labels[(data.values[:, 0] > 0) & (data.counts > 0)]
    first = next((name for k, name in enumerate(names) if k not in above_zero), "extra zeros")
    return tuple(dict.fromkeys([first, *names]))


def with_zeros(fixed: Params, family: Family, packing: Packing) -> Params:
    """The fixed values, with those that make the first component give 0."""
    fixed, first = dict(fixed), family.parameters[0]
    if len(packing.coords["component"]) == 1:
        raise InputError("with --zero-inflated, a start lists the zeros' component as well")
    for each in family.parameters:
        if each.per_component and not each.shared:
            value = fixed.get(each.name, np.full(packing.shapes[each.name], np.nan)).copy()
            if not np.isnan(value[0]).all():
                raise InputError(f"the first component always gives 0, so fix no {each.name} of it")
            value[0] = 0 if each == first else 1  # any size will do
            if each.is_coefficient:
                value[0, 0] = NEVER
            fixed[each.name] = value
    return fixed
