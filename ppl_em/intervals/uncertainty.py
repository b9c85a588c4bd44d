"""95% intervals around the MLE and the MAP, each withheld with its reason where it is not valid."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ppl_em import progress
from ppl_em.data.observations import Array
from ppl_em.em.budget import CALL, SECOND, step_work
from ppl_em.em.result import Estimate, Fit
from ppl_em.em.search import MANY_CELLS, SMALLEST_SKETCH
from ppl_em.errors import InputError
from ppl_em.intervals.bootstrap import Bootstrap, bootstrap
from ppl_em.intervals.derived import derived_limits
from ppl_em.intervals.information import delta_method, information
from ppl_em.intervals.profile import Z, profile
from ppl_em.intervals.validity import known_chances, obstacles
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Support
from ppl_em.model.uncertainty import LAPLACE, PROFILE, WALD, Intervals, Uncertainty
from ppl_em.phrases import listing

BOOTSTRAPS = {"parametric bootstrap": True, "nonparametric bootstrap": False}
TOO_SLOW = "too slow by default at this size"
UNSETTLED = "the search for its limits did not settle"
NO_SLOPE = "it has no slope at the estimate"
DEFAULT_REFITS = 200
MOST_ENTRIES = 2_500  # for the information matrix


def _intervals(limits: Array, reasons: list[str | None], note: str = "") -> Intervals:
    lower, upper = np.where([reason is None for reason in reasons], limits, np.nan)
    return Intervals(lower, upper, tuple(reasons), note)


def _nothing(reasons: list[str | None], otherwise: str) -> Intervals:
    return _intervals(np.zeros((2, len(reasons))), [reason or otherwise for reason in reasons])


def quadratic(estimate: Estimate) -> tuple[Intervals, Array, float]:
    """Wald intervals at an MLE, or Laplace's at a MAP; standard errors; the missing fraction."""
    mixture, reasons = estimate.model.mixture, obstacles(estimate)
    unknown = np.full(len(reasons), np.nan)
    if len(reasons) > MOST_ENTRIES:
        return _nothing(reasons, "too many parameters"), unknown, np.nan
    if all(reasons):
        return _nothing(reasons, ""), unknown, np.nan
    if estimate.equivalence:
        return _nothing(reasons, "the model is not identified"), unknown, np.nan
    found = information(estimate)
    if found.covariance is None:
        return _nothing(reasons, "on a ridge"), unknown, found.missing_fraction
    variances = np.maximum(np.diag(delta_method(estimate, found)), 0)
    errors = np.where([not reason for reason in reasons], np.sqrt(variances), np.nan)
    reasons = [
        r or (NO_SLOPE if np.isnan(x) else None) for r, x in zip(reasons, errors, strict=True)
    ]
    limits = mixture.measure(estimate.params) + np.array([[-Z], [Z]]) * errors
    anywhere = [Support.REAL.bounds] * len(mixture.derived)
    lower, upper = np.column_stack([mixture.bounds, *anywhere, mixture.overall_support.bounds])
    outside = (limits[0] < lower) | (limits[1] > upper)
    reasons = [
        r or ("it would cross the boundary" if out else None)
        for r, out in zip(reasons, outside, strict=True)
    ]
    return _intervals(limits, reasons), errors, found.missing_fraction


def covariance(estimate: Estimate) -> pd.DataFrame:
    """The inverse of the observed information, with a row and a column for each quantity.

    What is held fixed has zeros, and what has no valid standard error has NaN.
    """
    wald, errors, _ = quadratic(estimate)
    names, known = estimate.model.mixture.quantities, ~np.isnan(errors)
    if not known.any() or (found := information(estimate)).covariance is None:
        reason = next(each for each in wald.withheld if each != "fixed")
        raise InputError(f"this estimate has no covariance matrix: {reason}")
    known |= [reason == "fixed" for reason in wald.withheld]
    matrix = np.where(np.outer(known, known), delta_method(estimate, found), np.nan)
    return pd.DataFrame(matrix, list(names), list(names))


def quadratic_uncertainty(estimate: Estimate) -> Uncertainty:
    """Wald's intervals alone at an MLE, or Laplace's at a MAP."""
    found, errors, missing_fraction = quadratic(estimate)
    kind = WALD if estimate.log_posterior is None else LAPLACE
    return Uncertainty({kind: found}, found, errors, missing_fraction, {}, {})


def work(estimate: Estimate) -> float:
    """The arithmetic of one EM step, by which defaults decide what is affordable."""
    cells = estimate.model.cells
    return cells.effort * estimate.model.mixture.components * (1 + cells.values.shape[1] / 10)


def uncertainty(
    fit: Fit,
    *,
    refits: int | None = None,
    always_profile: bool = False,
    patience: float = 1,
    seed: int = DEFAULT_SEED,
) -> Uncertainty:
    """Profile, Wald and bootstrap intervals for a maximum-likelihood fit.

    By default the profile may cost a few times the fit, and Wald's intervals stand in where that
    ends; 200 refits of each bootstrap run only if that takes a few seconds. `patience`
    multiplies the profile's budget, and `always_profile` lifts it.
    """
    if fit.log_posterior is not None:
        raise InputError("these intervals are for the MLE; fit without a prior, or use `compare`")
    if refits is not None:
        within_limit("bootstrap", refits, least=0)
    mixture, reasons = fit.model.mixture, obstacles(fit)
    kinds, bootstraps = BOOTSTRAPS if refits != 0 else {}, {}
    for kind, parametric in kinds.items():
        affordable = len(mixture.packing.entries) <= 40 and mixture.closed_form
        affordable &= work(fit) * (5 if parametric else 1) <= 8_000
        if not all(reasons) and (refits or affordable):
            options = reasons, refits or DEFAULT_REFITS, parametric, seed
            bootstraps[kind] = partial(_bootstrap_intervals, fit, *options)

    found = _from_the_likelihood(fit, reasons, always_profile, patience)
    refitted = dict.fromkeys(kinds, _nothing(reasons, TOO_SLOW))
    refitted.update({kind: run() for kind, run in bootstraps.items()})
    return replace(found, intervals=found.intervals | refitted)


def _from_the_likelihood(
    fit: Fit, reasons: list[str | None], always_profile: bool, patience: float
) -> Uncertainty:
    """Wald's intervals and the profile's."""
    mixture = fit.model.mixture
    wald, errors, missing_fraction = quadratic(fit)
    entries = len(mixture.packing.entries)
    intervals, default, curves, higher = {WALD: wald}, wald, {}, None

    overall_reason = wald.withheld[-1] if np.isnan(errors[-1]) else None
    if not mixture.has_profile:
        if always_profile:
            raise InputError("this model has no profile intervals; try the bootstrap")
        default = replace(wald, note="The MLE's intervals are Wald's.")
    elif all(reasons[:-1]) and "on the boundary" not in reasons:
        intervals[PROFILE] = _nothing(reasons, "it is not a parameter")
    else:
        # First those that have no Wald interval, and last those that only get a curve.
        order = sorted(
            np.flatnonzero(mixture.movable).tolist(),
            key=lambda entry: (bool(reasons[entry]), not wald.withheld[entry]),
        )
        with progress.task("Profiling the likelihood"):
            budget = np.inf if always_profile else patience * profile_budget(fit)
            found = profile(fit, errors, order, budget)
            limits = np.full((2, len(reasons)), np.nan)
            limits[:, :entries] = found.lower, found.upper
            limits[:, -1] = _overall_limits(fit, errors[-1])
            places = [each.place for each in mixture.derived if not reasons[each.place]]
            if places and (found.curves or always_profile):
                limits[:, places] = derived_limits(fit, places, errors, found.inside)
        unreached = [
            reason
            or (
                (UNSETTLED if at >= entries and found.curves else TOO_SLOW)
                if np.isnan(limit)
                else None
            )
            for at, (reason, limit) in enumerate(zip(reasons[:-1], limits[0], strict=False))
        ]
        intervals[PROFILE] = _intervals(limits, [*unreached, "it is not a parameter"])
        default = _default(mixture, limits, [*unreached, overall_reason], wald)
        curves, higher = found.curves, found.higher

    determined = known_chances(fit)
    if overall := determined.get(mixture.family.words.overall):
        limits = np.array([default.lower, default.upper])
        limits[:, -1] = overall[1:]
        default = _intervals(limits, [*default.withheld[:-1], None], default.note)
    return Uncertainty(intervals, default, errors, missing_fraction, curves, determined, higher)


def profile_budget(fit: Fit) -> float:
    """The work allowed: with the fit, under five times the fit or half a second."""
    mixture, cells = fit.model.mixture, fit.model.cells
    if (entries := len(mixture.packing.entries)) > 40 or entries * work(fit) > 3e5:
        return 0  # it would end before it had profiled more than a parameter or two
    steps = [start.steps for start in fit.starts]
    # On many cells the starts ran on a sketch, and only a few steps saw all the data.
    whole = step_work(mixture, cells)
    each = whole if len(cells) <= MANY_CELLS else whole * SMALLEST_SKETCH / len(cells)
    spent = sum(steps) * each + 10 * whole + CALL * min(max(steps), 200)
    return max(2.5 * spent, 0.4 * SECOND - spent)


def _default(
    mixture: Mixture, limits: Array, reasons: list[str | None], wald: Intervals
) -> Intervals:
    """The profile's intervals, and Wald's for the parameters that it did not reach."""
    names, derived = mixture.quantities, [each.name for each in mixture.derived]
    slow = np.array([reason in (TOO_SLOW, UNSETTLED) for reason in reasons])
    limits = np.where(slow, [wald.lower, wald.upper], limits)
    profiled = [name for name, reason in zip(names[:-1], reasons, strict=False) if not reason]
    unsettled = [name for name, why in zip(names, reasons, strict=True) if why == UNSETTLED]
    causes = {TOO_SLOW: "profiling is slow at this size", UNSETTLED: UNSETTLED}
    reasons = [
        (theirs and f"{causes[ours]}, and Wald's is not valid ({theirs})")
        if ours in causes
        else ours
        for ours, theirs in zip(reasons, wald.withheld, strict=True)
    ]
    walds = [names[entry] for entry in np.flatnonzero(slow) if not reasons[entry]]
    walds, unsettled = (
        [x for x in walds if x not in unsettled],
        [x for x in walds if x in unsettled],
    )
    what = listing(dict.fromkeys(name if name in derived else "parameters" for name in profiled))
    note = f"The MLE's intervals for {what} come from the profile likelihood." * bool(profiled)
    if walds and profiled:
        note = (
            f"The MLE's intervals for {listing(profiled)} come from the profile likelihood. Those "
            f"for {listing(walds)} are Wald's, as profiling them too would be slow."
        )
    elif walds:
        note = "The MLE's intervals are Wald's, as profiling is slow at this size."
    if unsettled:
        note += f" For {listing(unsettled)} the profile did not settle, so Wald's stands in."
    return _intervals(limits, reasons, note)


@np.errstate(all="ignore")
def _overall_limits(fit: Fit, error: float) -> Array:
    """The delta method, on a scale where the interval cannot leave the possible range."""
    mixture = fit.model.mixture
    value, support = mixture.overall(fit.params), mixture.overall_support
    free, margin = support.to_free(value), np.array([-Z, Z]) * error
    if support is Support.REAL or not np.isfinite(free):
        return value + margin
    slope = (support.from_free(free + 1e-5) - support.from_free(free - 1e-5)) / 2e-5
    return support.from_free(free + margin / slope)


def _bootstrap_intervals(
    fit: Fit, reasons: list[str | None], refits: int, parametric: bool, seed: int
) -> Intervals:
    try:
        result = bootstrap(fit, refits, parametric=parametric, seed=seed)
    except InputError as error:
        return _nothing(reasons, str(error))
    if result.degenerate > refits / 10:
        return _nothing(reasons, f"{result.degenerate} of {refits} refits ended on a spike")
    note = f"{refits:,} refits"
    if result.unconverged:
        note += f"; {result.unconverged} did not converge"
    if result.degenerate:
        note += f"; {result.degenerate} ended on a spike, and so do not count"
    if _strays(result) > 0.025:
        note += "; some ended far from the rest, as at another optimum, which widens the interval"
    gaps = np.isnan(result.interval[0])
    reasons = [
        r or ("not finite in some refits" if gap else None)
        for r, gap in zip(reasons, gaps, strict=True)
    ]
    return _intervals(result.interval, reasons, note)


def _strays(result: Bootstrap) -> float:
    """The largest share of refits that lie far outside the bulk of their quantity."""
    low, high = np.quantile(result.estimates, [0.25, 0.75], axis=0)
    outside = (result.estimates < low - 5 * (high - low)) | (
        result.estimates > high + 5 * (high - low)
    )
    return float(outside[:, high > low].mean(axis=0).max(initial=0))
