"""95% intervals around the MLE and the MAP, each withheld with its reason where it is not valid."""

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
    intervals, size = OnDemand(found.intervals), mixture.dimension
    if mixture.has_profile:
        intervals[PROFILE] = Intervals.none(obstacles(fit), TOO_SLOW)
        if always_profile or (size <= MOST_PARAMETERS and size * work(fit) <= MOST_PROFILE_WORK):
            intervals[PROFILE], found = _profiled(fit, found)
    for kind in BOOTSTRAPS:
        if refits is None:
            intervals[kind] = partial(default_bootstrap, fit, kind, seed)
        elif refits:
            intervals[kind] = bootstrap_intervals(fit, refits, kind == PARAMETRIC, seed)

    # If the model is not identified, `overall` may be known all the same.
    determined, default = known_chances(fit), found.default
    if overall := determined.get(mixture.family.words.overall):
        note = "" if all(default.withheld[:-1]) else default.note
        default = _with_overall(default, *overall[1:], None, note)
    return replace(found, intervals=intervals, default=default, determined=determined)


def default_bootstrap(fit: Fit, kind: str, seed: int) -> Intervals:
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
    found = wald.curvature(estimate)
    whose, kind = ("MLE", WALD) if estimate.log_posterior is None else ("MAP", LAPLACE)
    note = f"The {whose}'s intervals are {kind}'s, on the unconstrained scale."
    textbook, default = wald.intervals(estimate, found, note)
    return Uncertainty({kind: textbook}, default, found.errors, found.missing_fraction, {}, {})


def _profiled(fit: Fit, quadratic: Uncertainty) -> tuple[Intervals, Uncertainty]:
    """The profile's intervals, which become the default. `overall` keeps Wald's there."""
    reasons, walds = obstacles(fit), quadratic.default
    reasons[-1] = reasons[-1] or "it is not a parameter"
    if all(reasons) and "on the boundary" not in reasons:  # there, the curves are still of use
        return Intervals.none(reasons, ""), quadratic
    with progress.task("Profiling the likelihood"):
        limits, curves, higher = profile(fit, quadratic.standard_errors, reasons)
    unsettled = np.isnan(limits).any(axis=0)
    own = Intervals.of(
        limits, with_reason(reasons, "the search for its limits did not settle", unsettled)
    )
    note = "The MLE's intervals for parameters come from the profile likelihood."
    default = _with_overall(own, walds.lower[-1], walds.upper[-1], walds.withheld[-1], note)
    return own, replace(quadratic, default=default, curves=curves, higher=higher)


def _with_overall(
    others: Intervals, lower: float, upper: float, withheld: str | None, note: str
) -> Intervals:
    lowers, uppers = np.append(others.lower[:-1], lower), np.append(others.upper[:-1], upper)
    return Intervals(lowers, uppers, (*others.withheld[:-1], withheld), note)
