"""Why EM works: log-likelihood(θ) = J(Q, θ) + KL(Q ‖ responsibilities at θ), for every Q.

Q says how each cell is shared among the components: (..., K, cell). The E-step picks the Q that
makes the KL term zero, and the M-step picks the θ that makes J largest.
"""

import numpy as np
from scipy.special import entr

from ppl_em.data.observations import Array
from ppl_em.em.step import e_step
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params


def bound(mixture: Mixture, cells: Cells, q: Array, params: Params) -> Array:
    """J(Q, θ): the log-likelihood with labels, averaged over Q, plus the entropy of Q."""
    each = (q * mixture.log_joint(cells, params)).sum(axis=-2) + entr(q).sum(axis=-2)
    return np.vecdot(cells.counts, each + cells.log_constant)


def divergence(mixture: Mixture, cells: Cells, q: Array, params: Params) -> Array:
    """How far Q is from the responsibilities at θ, which is the gap that the bound leaves."""
    log_total = e_step(mixture, cells, params).log_marginal - cells.log_constant
    # Kept as logarithms, because a responsibility can underflow where Q does not.
    log_responsibilities = mixture.log_joint(cells, params) - log_total[..., None, :]
    return -np.vecdot(cells.counts, (q * log_responsibilities + entr(q)).sum(axis=-2))
