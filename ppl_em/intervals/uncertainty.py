"""95% intervals around the MLE and the MAP, each withheld with its reason where it is not valid."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ppl_em import progress
from ppl_em.em.result import Estimate, Fit
from ppl_em.errors import InputError
from ppl_em.intervals import wald
from ppl_em.intervals.bootstrap import bootstrap_intervals
from ppl_em.intervals.profile import profile
from ppl_em.intervals.validity import known_chances, obstacles
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.model.uncertainty import (
    LAPLACE,
    PROFILE,
    WALD,
    Intervals,
    OnDemand,
    Uncertainty,
    with_reason,
)

PARAMETRIC, NONPARAMETRIC = BOOTSTRAPS = "parametric bootstrap", "nonparametric bootstrap"
TOO_SLOW = "too slow by default at this size"
DEFAULT_REFITS = 200

# Up to these sizes each kind takes a few seconds, even where the likelihood is nearly flat.
MOST_PARAMETERS = 30
MOST_WORK = {PROFILE: 25_000, PARAMETRIC: 4_000, NONPARAMETRIC: 20_000}


def work(estimate: Estimate) -> int:
    """The size of a problem, by which defaults are chosen: distinct rows × free parameters."""
    return len(estimate.model.cells.rows) * estimate.model.mixture.dimension


def _is_quick(kind: str, fit: Fit) -> bool:
    return fit.model.mixture.dimension <= MOST_PARAMETERS and work(fit) <= MOST_WORK[kind]


def uncertainty(
    fit: Fit, *, refits: int | None = None, always_profile: bool = False, seed: int = DEFAULT_SEED
) -> Uncertainty:
    """Profile, Wald and bootstrap intervals for a maximum-likelihood fit.

    On a large problem Wald's intervals replace the profile's, unless `always_profile` is set, and
    the bootstraps need `refits`. On a small one they get 200 refits, when they are first read.
    """
    mixture = fit.model.mixture
    if fit.log_posterior is not None:
        raise InputError("these intervals are for the MLE; fit without a prior, or use `compare`")
    if always_profile and not mixture.has_profile:
        raise InputError("this model has no profile intervals; try the bootstrap")
    if refits is not None:
        within_limit("bootstrap", refits, least=0)

    found, too_slow = quadratic_uncertainty(fit), Intervals.none(obstacles(fit), TOO_SLOW)
    if mixture.has_profile and (always_profile or _is_quick(PROFILE, fit)):
        found = _profiled(fit, found)
    elif mixture.has_profile:
        found = replace(found, intervals={**found.intervals, PROFILE: too_slow})
    found = _with_known_chances(fit, found)

    intervals = OnDemand(found.intervals)
    for kind in BOOTSTRAPS:
        refit = partial(bootstrap_intervals, fit, parametric=kind == PARAMETRIC, seed=seed)
        if refits:
            intervals.kinds[kind] = refit(refits)
        elif refits is None and mixture.closed_form and _is_quick(kind, fit):
            intervals.kinds[kind] = partial(refit, DEFAULT_REFITS)
        elif refits is None:
            intervals.kinds[kind] = too_slow
    return replace(found, intervals=intervals)


def quadratic_uncertainty(estimate: Estimate) -> Uncertainty:
    """Wald's intervals alone at an MLE, or Laplace's at a MAP."""
    errors, reasons, missing_fraction = wald.standard_errors(estimate)
    whose, kind = ("MLE", WALD) if estimate.log_posterior is None else ("MAP", LAPLACE)
    note = f"The {whose}'s intervals are {kind}'s, on the unconstrained scale."
    default = Intervals.of(wald.unconstrained(estimate, errors), reasons, note)
    intervals = {kind: wald.symmetric(estimate, errors, reasons)}
    return Uncertainty(intervals, default, errors, missing_fraction, curves={}, determined={})


def _profiled(fit: Fit, quadratic: Uncertainty) -> Uncertainty:
    """With the profile's intervals as the default. `overall`, which comes last, keeps Wald's."""
    reasons, walds = obstacles(fit), quadratic.default
    reasons[-1] = reasons[-1] or "it is not a parameter"
    if all(reasons) and "on the boundary" not in reasons:  # there, the curves are still of use
        nothing = Intervals.none(reasons, "")
        return replace(quadratic, intervals={**quadratic.intervals, PROFILE: nothing})

    with progress.task("Profiling the likelihood"):
        found = profile(fit, quadratic.standard_errors, wanted=[not each for each in reasons])
    limits, unsettled = found.limits, np.isnan(found.limits).any(axis=0)
    reasons = with_reason(reasons, "the search for its limits did not settle", where=unsettled)
    intervals = {**quadratic.intervals, PROFILE: Intervals.of(limits, reasons)}

    limits[:, -1] = walds.lower[-1], walds.upper[-1]
    note = "The MLE's intervals for parameters come from the profile likelihood."
    default = Intervals.of(limits, [*reasons[:-1], walds.withheld[-1]], note)
    return replace(
        quadratic, intervals=intervals, default=default, curves=found.curves, higher=found.higher
    )


def _with_known_chances(fit: Fit, found: Uncertainty) -> Uncertainty:
    """If the model is not identified, `overall` may be known all the same."""
    determined, default = known_chances(fit), found.default
    if overall := determined.get(fit.model.mixture.family.words.overall):
        limits = np.array([default.lower, default.upper])
        limits[:, -1] = overall[1:]
        note = "" if all(default.withheld[:-1]) else default.note
        default = Intervals.of(limits, [*default.withheld[:-1], None], note)
    return replace(found, default=default, determined=determined)
