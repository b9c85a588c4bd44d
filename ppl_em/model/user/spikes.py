"""Which fits of a user's model owe their likelihood to a spike, judged by the densities alone."""

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.model.families.normal import FEWEST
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
def degenerate(family: UserFamily, points: Array, prior: Array, counts: Array) -> NDArray[np.bool_]:
    """Which points (run, coordinate) are on the way to an infinite density, or are impossible."""
    at, coordinates = family.expect(points, prior, counts), family.coordinates
    ends = (points >= coordinates.limits[1] - 1e-6) * 1 - (points <= coordinates.limits[0] + 1e-6)
    rising = ends * at.gradient * coordinates.units > RISING
    if prior.any():
        far = ~coordinates.linear & (np.abs(points - coordinates.pooled) > FUNNEL)
        rising |= far & ~coordinates.in_likelihood
    failed = rising.any(axis=-1) | ~(at.objective > IMPOSSIBLE)
    if family.discrete:  # then no density is above 1
        return failed

    logs = at.log_densities
    shares = at.responsibilities * counts[..., None]
    peaks, sizes = logs.max(axis=1), shares.sum(axis=1)
    sharper = peaks - family.pooled_log_densities.max(axis=0)
    above = peaks[..., None] - peaks[:, None]  # (run, this component, another)
    on_one_value = shares.max(axis=1) > (1 - ALL_BUT) * sizes
    spikes = on_one_value & (np.minimum(sharper, above.max(axis=-1)) > COLLAPSED / 2)
    if not prior.any():  # or it covers a chance clump of a few, inside a wide component
        at_peaks = np.take_along_axis(logs, logs.argmax(axis=1)[..., None], axis=1)
        dwarfed = (above > DWARFED) & (at_peaks > peaks[:, None] - INSIDE)
        spikes |= (sizes < FEWEST) & dwarfed.any(axis=-1) & (sharper > 1)
    return failed | ((spikes & (sizes > ALL_BUT)) | (sharper > COLLAPSED)).any(axis=-1)
