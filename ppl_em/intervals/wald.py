"""Intervals from the curvature at the peak: Wald's at an MLE, and Laplace's at a MAP."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.errors import InputError
from ppl_em.intervals.information import delta_method, information
from ppl_em.intervals.validity import obstacles
from ppl_em.model.constrained import Covariance
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Support
from ppl_em.model.uncertainty import Intervals, Reasons, Z, with_reason

MOST_ENTRIES = 2_500  # beyond this the information matrix takes too long to invert


def standard_errors(estimate: Estimate) -> tuple[Array, Reasons, float]:
    """Each quantity's error, or else why it has none; and the fraction of missing information."""
    reasons = obstacles(estimate)
    unknown = np.full(len(reasons), np.nan)
    if all(reasons) or len(reasons) > MOST_ENTRIES:
        return unknown, with_reason(reasons, "too many parameters"), np.nan
    if estimate.equivalence:
        return unknown, with_reason(reasons, "the model is not identified"), np.nan
    found = information(estimate)
    if not found.smooth:
        return unknown, with_reason(reasons, "the peak is a corner; try the bootstrap"), np.nan
    if found.covariance is None:
        return unknown, with_reason(reasons, "on a ridge"), found.missing_fraction
    variances = np.maximum(np.diag(delta_method(estimate, found)), 0)
    errors = np.where([reason is None for reason in reasons], np.sqrt(variances), np.nan)
    errors[(errors == 0) & estimate.model.mixture.listed] = np.nan  # a matrix's zeros are exact
    reasons = with_reason(reasons, "it has no slope at the estimate", where=np.isnan(errors))
    return errors, reasons, found.missing_fraction


def covariance(estimate: Estimate) -> pd.DataFrame:
    """The inverse of the observed information, with a row and a column for each quantity.

    What is fixed has zeros, and what has no valid standard error has NaN.
    """
    _, reasons, _ = standard_errors(estimate)
    if all(reasons):
        reason = next((each for each in reasons if each != "fixed"), "everything is fixed")
        raise InputError(f"this estimate has no covariance matrix: {reason}")
    known = [reason in (None, "fixed") for reason in reasons]
    matrix = np.where(np.outer(known, known), delta_method(estimate, information(estimate)), np.nan)
    names = list(estimate.model.mixture.quantities)
    return pd.DataFrame(matrix, names, names)


def symmetric(estimate: Estimate, errors: Array, reasons: Reasons) -> Intervals:
    """The textbook's interval: the estimate ± 1.96 standard errors."""
    mixture = estimate.model.mixture
    limits = mixture.measure(estimate.params) + np.outer([-Z, Z], errors)
    lower, upper = _bounds(mixture)
    outside = (limits[0] < lower) | (limits[1] > upper)
    return Intervals.of(limits, with_reason(reasons, "it would cross the boundary", where=outside))


@np.errstate(all="ignore")
def unconstrained(estimate: Estimate, errors: Array) -> Array:
    """The same limits (2, quantity), found on the log or logit scale and transformed back.

    The error of a variance or a small share grows with its value, so the symmetric interval is
    too short just when the estimate is too low. On these scales the error is nearly constant.
    """
    mixture = estimate.model.mixture
    values, margins = mixture.measure(estimate.params), np.outer([-Z, Z], errors)
    lower, upper = _bounds(mixture)
    above, below, width = values - lower, upper - values, upper - lower
    share = above / width
    limits = np.select(
        [np.isfinite(width), np.isfinite(lower), np.isfinite(upper)],
        [
            lower + width * expit(logit(share) + margins / (above * (1 - share))),
            lower + above * np.exp(margins / above),
            upper - below * np.exp(-margins / below),
        ],
        default=values + margins,
    )
    for each in mixture.packing.parameters:
        if isinstance(each, Covariance):
            # The scale is asinh(σ₁₂ / √(σ₁²σ₂² − σ₁₂²)), which is Fisher's z of the correlation.
            # As the correlation nears 1 it becomes the log scale, so it serves the variances too.
            at, sds = mixture.packing.slices[each.name], each.natural_scale(estimate.params).ravel()
            angles = margins[:, at] / sds
            limits[:, at] = values[at] * np.cosh(angles) + sds * np.sinh(angles)
    return np.where(margins == 0, values, limits)


def _bounds(mixture: Mixture) -> Array:
    """(2, quantity). The range of a derived quantity is not known."""
    derived = [Support.REAL.bounds] * len(mixture.derived)
    return np.column_stack([mixture.bounds, *derived, mixture.overall_support.bounds])
