"""Which fits of a user's model owe their likelihood to a spike, judged by the densities alone."""

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.model.families.normal import FEWEST
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.user.family import UserFamily
from ppl_em.model.user.graph import Evaluation

# These are in log density.
COLLAPSED = np.log(1e7)  # a peak this much higher than the pooled fit's has no width left
DWARFED = np.log(10)  # as for a Normal: a tenth of another component's width
INSIDE = 8  # below that component's peak, which for a Normal is four standard deviations out
ALL_BUT = 1e-6  # a share of the data that is as good as none


def _sharpening(family: UserFamily, at: Evaluation) -> Array:
    """The log of each component's highest density, over that of the pooled fit: (run, K)."""
    if family.discrete:  # then no density is above 1
        return np.zeros(at.shares.shape[::2])
    return at.log_densities.max(axis=1) - family.pooled_log_densities.max(axis=0)


def collapsed(family: UserFamily, at: Evaluation) -> NDArray[np.bool_]:
    """Whether a component has no width left, so that further steps would only sharpen it."""
    return (_sharpening(family, at) > COLLAPSED).any(axis=-1)


@np.errstate(all="ignore")
def degenerate(family: UserFamily, at: Evaluation, with_prior: bool) -> NDArray[np.bool_]:
    """A spike has no width left, or covers a chance clump of a few inside a wide component."""
    logs, sizes = np.broadcast_to(at.log_densities, at.shares.shape), at.shares.sum(axis=1)
    peaks, sharper = logs.max(axis=1), _sharpening(family, at)
    above = peaks[..., None] - peaks[:, None]  # (run, this component, another)
    on_one_value = at.shares.max(axis=1) > (1 - ALL_BUT) * sizes
    spikes = on_one_value & (np.minimum(sharper, above.max(axis=-1)) > COLLAPSED / 2)
    if not with_prior:
        at_peaks = np.take_along_axis(logs, logs.argmax(axis=1)[..., None], axis=1)
        dwarfed = (above > DWARFED) & (at_peaks > peaks[:, None] - INSIDE)
        spikes |= (sizes < FEWEST) & dwarfed.any(axis=-1) & (sharper > 1)
    impossible = at.objective < LOG_ZERO / 2
    return (spikes & (sizes > ALL_BUT)).any(axis=-1) | collapsed(family, at) | impossible
