"""Intervals from the curvature at the peak: Wald's at an MLE, and Laplace's at a MAP."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.errors import InputError
from ppl_em.intervals.validity import obstacles
from ppl_em.model.constrained import Covariance
from ppl_em.model.mixture import Information
from ppl_em.model.parameters import Support
from ppl_em.model.uncertainty import Intervals, Reasons, Z, with_reason

MOST_ENTRIES = 2_500  # beyond this the information matrix takes too long to invert
# In distances to the boundary. Beyond it, an interval on the log scale spans over 350-fold.
MOST_ERROR = 1.5
STEP = 1e-3  # of a standard error or a natural unit, whichever is less


class Curvature(NamedTuple):
    covariance: Array  # of all `Mixture.quantities`; NaN if there is none
    reasons: Reasons  # why each has no standard error
    missing_fraction: float = np.nan

    @property
    def errors(self) -> Array:
        valid = [reason is None for reason in self.reasons]
        return np.where(valid, np.sqrt(np.maximum(self.covariance.diagonal(), 0)), np.nan)


@np.errstate(all="ignore")
def curvature(estimate: Estimate) -> Curvature:
    """At an MLE, or with the prior's at a MAP. Entries on an edge count as known."""
    model, reasons = estimate.model, obstacles(estimate)
    unknown = np.broadcast_to(np.nan, (len(reasons), len(reasons)))
    if all(reasons) or len(reasons) > MOST_ENTRIES:
        return Curvature(unknown, with_reason(reasons, "too many parameters"))
    if estimate.equivalence:
        return Curvature(unknown, with_reason(reasons, "the model is not identified"))
    found = model.mixture.information(model.cells, estimate.params, estimate.problem.use_prior)
    if not found.smooth:
        return Curvature(unknown, with_reason(reasons, "the peak is a corner; try the bootstrap"))
    if found.covariance is None:
        return Curvature(unknown, with_reason(reasons, "on a ridge"), found.missing_fraction)
    matrix = _delta_method(estimate, found)
    flat = ~(matrix.diagonal() > 0) & model.mixture.listed  # a matrix's zeros are exact
    reasons = with_reason(reasons, "it has no slope at the estimate", where=flat)
    return Curvature(matrix, reasons, found.missing_fraction)


def _delta_method(estimate: Estimate, found: Information) -> Array:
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


def covariance(estimate: Estimate) -> pd.DataFrame:
    """The inverse of the observed information, with a row and a column for each quantity.

    What is fixed has zeros, and what has no valid standard error has NaN.
    """
    matrix, reasons, _ = curvature(estimate)
    if all(reasons):
        reason = next((each for each in reasons if each != "fixed"), "everything is fixed")
        raise InputError(f"this estimate has no covariance matrix: {reason}")
    known = [reason in (None, "fixed") for reason in reasons]
    names = list(estimate.model.mixture.quantities)
    return pd.DataFrame(np.where(np.outer(known, known), matrix, np.nan), names, names)


@np.errstate(all="ignore")
def intervals(estimate: Estimate, found: Curvature, note: str) -> tuple[Intervals, Intervals]:
    """The textbook's, the estimate ± 1.96 errors; and the same on the log or logit scale.

    The error of a variance or a small share grows with its value, so the symmetric interval is
    too short just when the estimate is too low. On these scales the error is nearly constant.
    """
    mixture = estimate.model.mixture
    values, margins = mixture.measure(estimate.params), np.outer([-Z, Z], found.errors)
    derived = [Support.REAL.bounds] * len(mixture.derived)  # their range is not known
    lower, upper = np.column_stack([mixture.bounds, *derived, mixture.overall_support.bounds])
    symmetric = values + margins
    outside = (symmetric[0] < lower) | (symmetric[1] > upper)
    textbook = Intervals.of(
        symmetric, with_reason(found.reasons, "it would cross the boundary", outside)
    )

    above, below, width = values - lower, upper - values, upper - lower
    share = above / width
    limits = np.select(
        [np.isfinite(width), np.isfinite(lower), np.isfinite(upper)],
        [
            lower + width * expit(logit(share) + margins / (above * (1 - share))),
            lower + above * np.exp(margins / above),
            upper - below * np.exp(-margins / below),
        ],
        default=symmetric,
    )
    for each in mixture.packing.parameters:
        if isinstance(each, Covariance):
            # The scale is asinh(σ₁₂ / √(σ₁²σ₂² − σ₁₂²)), which is Fisher's z of the correlation.
            # As the correlation nears 1 it becomes the log scale, so it serves the variances too.
            at, sds = mixture.packing.slices[each.name], each.natural_scale(estimate.params).ravel()
            angles = margins[:, at] / sds
            limits[:, at] = values[at] * np.cosh(angles) + sds * np.sinh(angles)
    too_near = found.errors > MOST_ERROR * np.minimum(above, below)
    reasons = with_reason(found.reasons, "too near the boundary", too_near)
    return textbook, Intervals.of(np.where(margins == 0, values, limits), reasons, note)
