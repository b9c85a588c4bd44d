"""How clearly a fit sorts the observations into components."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.em.step import e_step


@dataclass(frozen=True, eq=False)
class Classification:
    """Each observation is assigned to its likeliest component."""

    entropy: float  # relative: 1 if every membership is certain, 0 if all are even; NaN for K = 1
    assigned: Array  # (K,): observations
    average_membership: Array  # (assigned to, member of); NaN in a row with no observations
    log_probability: float  # that every assignment is right


@np.errstate(all="ignore")
def classify(fit: Estimate) -> Classification:
    cells = fit.model.cells
    memberships = e_step(fit.model.mixture, cells, fit.params).responsibilities
    components, likeliest = len(memberships), memberships.argmax(axis=0)
    assigned = np.bincount(likeliest, cells.counts, components)
    sums = np.array([np.bincount(likeliest, cells.counts * row, components) for row in memberships])
    entropy = entr(memberships).sum(axis=0) @ cells.counts / assigned.sum()
    return Classification(
        float(1 - entropy / np.log(components)) if components > 1 else np.nan,
        assigned.astype(float),
        (sums / assigned).T,
        float(np.log(memberships.max(axis=0)) @ cells.counts),
    )
