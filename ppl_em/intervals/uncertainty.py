"""95% intervals around the MLE and the MAP, each withheld with its reason where it is not valid."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ppl_em import progress
from ppl_em.em.result import Estimate, Fit
from ppl_em.errors import InputError
from ppl_em.intervals import wald
from ppl_em.intervals.bootstrap import bootstrap_intervals, resamples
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

# Up to these sizes each takes under a second, or some seconds if the likelihood is nearly flat.
MOST_PARAMETERS = 30
MOST_PROFILE_WORK = 50_000  # the work, once for each parameter
MOST_REFIT_WORK = {PARAMETRIC: 4_000, NONPARAMETRIC: 20_000}  # the first has new rows each time


def work(estimate: Estimate) -> int:
    """The size of a problem, by which defaults are chosen: distinct rows × free parameters."""
    return len(estimate.model.cells.rows) * estimate.model.mixture.dimension


def _is_quick_to_profile(fit: Fit) -> bool:
    parameters = fit.model.mixture.dimension
    return parameters <= MOST_PARAMETERS and parameters * work(fit) <= MOST_PROFILE_WORK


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

    found = quadratic_uncertainty(fit)
    if mixture.has_profile and (always_profile or _is_quick_to_profile(fit)):
        found = _profiled(fit, found)
    elif mixture.has_profile:
        too_slow = Intervals.none(obstacles(fit), TOO_SLOW)
        found = replace(found, intervals={**found.intervals, PROFILE: too_slow})
    found = _with_known_chances(fit, found)

    intervals = OnDemand(found.intervals)
    for kind in BOOTSTRAPS:
        if refits is None:
            intervals.kinds[kind] = partial(_default_bootstrap, fit, kind, seed)
        elif refits:
            parametric = kind == PARAMETRIC
            intervals.kinds[kind] = bootstrap_intervals(fit, refits, parametric, seed)
    return replace(found, intervals=intervals)


def _default_bootstrap(fit: Fit, kind: str, seed: int) -> Intervals:
    mixture, parametric, most = fit.model.mixture, kind == PARAMETRIC, MOST_REFIT_WORK[kind]
    if mixture.closed_form and mixture.dimension <= MOST_PARAMETERS and work(fit) <= most:
        with suppress(InputError):  # too many rows to simulate
            # Rows that are alike in the data may all differ when they are simulated.
            example = next(resamples(fit, 1, parametric, np.random.default_rng(seed)))
            if len(example.rows) * mixture.dimension <= most:
                return bootstrap_intervals(fit, DEFAULT_REFITS, parametric, seed)
    return Intervals.none(obstacles(fit), TOO_SLOW)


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
