"""The information at an estimate, and the covariance of all its quantities."""

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.model.mixture import Information, Mixture
from ppl_em.model.parameters import Params

STEP = 1e-3  # of a standard error or a natural unit, whichever is less


def on_edge(mixture: Mixture, params: Params) -> NDArray[np.bool_]:
    """Which free entries lie on the boundary of their range."""
    scale = mixture.packing.parameter_scale(mixture.packing.pack(params))
    return (scale <= 0) & mixture.estimated


@np.errstate(all="ignore")
def information(estimate: Estimate) -> Information:
    """At an MLE, or with the prior's curvature at a MAP. Entries on an edge count as known."""
    model = estimate.model
    return model.mixture.information(
        model.cells, estimate.params, estimate.log_posterior is not None
    )


@np.errstate(all="ignore")
def delta_method(estimate: Estimate, found: Information) -> Array:
    """The covariance of all `Mixture.quantities`, from information that has an inverse."""
    mixture, point = estimate.model.mixture, estimate.model.mixture.packing.pack(estimate.params)
    centre, axes = mixture.overall(estimate.params), found.directions
    between = np.linalg.inv(found.observed)
    # Far from zero, a step must be long enough to survive being added to the point.
    reach = np.abs(axes).max(axis=1, initial=0)
    least = 1000 * (np.spacing(np.abs(point)) / reach).max(where=reach > 1e-12, initial=0)
    steps = np.maximum(STEP * np.minimum(np.sqrt(np.diag(between)), 1), min(least, 0.1))

    def others(points: Array) -> Array:
        params = mixture.packing.unpack(points)
        derived = mixture.measure(params)[:, len(point) : -1]
        return np.column_stack([derived, mixture.overall(params, centre)]).T

    rises = others(point + (axes * steps).T) - others(point - (axes * steps).T)
    jacobian = np.vstack([axes, rises / (2 * steps)])
    return jacobian @ between @ jacobian.T
