"""Which fits of a user's model owe their likelihood to a spike, judged by the densities alone."""

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.families.cluster_width import FEWEST
from ppl_em.model.user.ascent import IMPOSSIBLE
from ppl_em.model.user.family import UserFamily

# These are in log density.
COLLAPSED = np.log(1e7)  # a peak this much higher than the pooled fit's has no width left
DWARFED = np.log(10)  # as for a Normal: a tenth of another component's width
INSIDE = 8  # below that component's peak, which for a Normal is four standard deviations out
ALL_BUT = 1e-6  # a share of the data that is as good as none
RISING = 0.1  # for each unit: a spike on a single row still gains ½, and a level run nothing
FUNNEL = 12  # units from where it began, for the logarithm of a scale that only priors have


@np.errstate(all="ignore")
def degenerate(family: UserFamily, point: Array, prior: Array, counts: Array) -> bool:
    """Whether this point is on the way to an infinite density, or is impossible."""
    at, coordinates = family.expect(point, prior, counts), family.coordinates
    gradient, (lowest, highest) = at.gradient * coordinates.units, coordinates.limits
    rising = np.where(gradient > 0, highest - point, point - lowest) < 1e-6
    rising &= np.abs(gradient) > RISING
    if prior.any():
        far = ~coordinates.linear & (np.abs(point - coordinates.pooled) > FUNNEL)
        rising |= far & ~coordinates.in_likelihood
    if rising.any() or not at.objective > IMPOSSIBLE:
        return True
    if family.discrete:  # then no density is above 1
        return False

    logs, shares = at.log_densities, at.responsibilities * counts[:, None]
    peaks, sizes = logs.max(axis=0), shares.sum(axis=0)
    sharper = peaks - family.pooled_log_densities.max(axis=0)
    on_one_value = shares.max(axis=0) > (1 - ALL_BUT) * sizes
    spikes = on_one_value & (np.minimum(sharper, peaks - peaks.min()) > COLLAPSED / 2)
    if not prior.any():  # or it covers a chance clump of a few, inside a wide component
        dwarfed = (peaks[:, None] - peaks > DWARFED) & (logs[logs.argmax(axis=0)] > peaks - INSIDE)
        spikes |= (sizes < FEWEST) & dwarfed.any(axis=1) & (sharper > 1)
    return bool(np.any((spikes & (sizes > ALL_BUT)) | (sharper > COLLAPSED)))
