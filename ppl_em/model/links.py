"""The link that suits each range of a parameter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ppl_em.data.observations import Array
from ppl_em.model.parameters import Support

LARGEST_EXPONENT = 300  # so that sums and squares of rates stay finite


class Link(NamedTuple):
    name: str
    inverse: Callable[[Array], Array]
    ratio: str  # what the exponential of a slope is, if anything


LINKS = {
    Support.UNIT: Link("logit", expit, "odds ratio"),
    Support.POSITIVE: Link("log", lambda x: np.exp(np.minimum(x, LARGEST_EXPONENT)), "rate ratio"),
    Support.REAL: Link("identity", np.positive, ""),
}
