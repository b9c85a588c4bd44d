"""The prior of a family that gives no conjugate one."""

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.parameters import Parameter, Support
from ppl_em.model.priors import Beta, Distribution, LogNormal, Normal

LOG_SD = 3  # of a positive parameter: 95% lies within a factor of 350
WIDTH = 10  # of a real one, in standard errors from one observation


def weak_prior(each: Parameter, pooled: Array, information: Array, strength: float) -> Distribution:
    """A wide prior about a one-component fit, which has this information from one observation."""
    if each.support is Support.UNIT:
        return Beta(strength, strength)
    centre = np.nan_to_num(each.support.to_free(pooled), neginf=0)
    if each.support is Support.POSITIVE:
        return LogNormal(centre, LOG_SD / strength**0.5)
    spread = np.nan_to_num(information**-0.5, nan=1, posinf=1)
    if not each.scale:
        spread = np.maximum(spread, np.abs(centre))
    return Normal(centre, WIDTH * spread / strength**0.5)
