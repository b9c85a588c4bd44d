"""Profile likelihood: fix one parameter, let EM maximise the others, and see how far it can go."""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.modes import SURE_MODES, plausible_modes
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.result import Fit
from ppl_em.em.starts import even_start, off_edges
from ppl_em.intervals.profile_side import JUMP, Point, Side
from ppl_em.intervals.profile_starts import far_starts, in_place
from ppl_em.intervals.region import Region
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params
from ppl_em.model.uncertainty import Reasons, Z

FIRST_OFFSETS = (0.5, 1.1, 1.7, 2.3, 3.4)  # in standard errors: enough for a smooth curve
GUESSED_ERROR = 0.15  # of a parameter's own scale, where it has no standard error
MOST_ROUNDS = 40  # of the search for the limits, which seldom needs ten
MOST_PEAKS = 4  # of the profiles, from which a higher maximum is looked for
SCHEDULE = Schedule(tolerance=1e-6, jumps=40, negligible=1e-5)
TRIAL = Schedule(jumps=4, negligible=1e-3)  # tells which start leads
NO_STEPS = Schedule(accelerate=False)

Requests = list[tuple[Side, float]]  # the offsets at which to maximise


class Profile(NamedTuple):
    limits: Array  # (2, quantity): NaN if the search did not settle
    curves: dict[str, Array]  # rows of the value and the log-likelihood, less its maximum
    higher: Params | None  # a maximum met on the way, if it beats the fit


def profile(fit: Fit, errors: Array, withheld: Reasons) -> Profile:
    """95% limits of the `wanted` quantities, and a curve for each free parameter.

    The standard `errors` only set the first step sizes.
    """
    mixture, sides = fit.model.mixture, _walk(fit, errors)
    higher = _higher(fit, sides)
    inside = [point.params for side in sides for point in side.points if 0 < point.root <= Z]
    region = cache(lambda: Region(fit, inside))  # seldom needed
    limits = np.tile(mixture.measure(fit.params), (2, 1))
    curves: dict[str, list] = {}
    for side in sides:
        limit = side.limit()
        curve = [(side.value(offset), -(root**2) / 2) for offset, root, _ in side.points]
        if not withheld[side.entry] and side.miss() > JUMP:
            # Where two components meet, EM swaps them, though they could go on side by side.
            further = region().limit(side.entry, side.sign)
            if np.isfinite(further):
                curve = [each for each in curve if side.sign * (limit - each[0]) >= 0]
                curve.append((limit := further, -(Z**2) / 2))
            else:  # the search ran into a spike, where the likelihood sets no limit
                limit = side.value(np.inf)
        limits[int(side.sign > 0), side.entry] = limit
        own = curves.setdefault(mixture.quantities[side.entry], [])
        own += [each for each in curve if np.isfinite(each[1])]
    for each in mixture.derived:
        if not withheld[each.place]:
            limits[:, each.place] = [region().limit(each.place, sign) for sign in (-1, 1)]
    return Profile(limits, {name: np.unique(own, axis=0).T for name, own in curves.items()}, higher)


def _walk(fit: Fit, errors: Array) -> list[Side]:
    """Down and up from each free entry, unless it is on that edge already: all in one batch."""
    mixture, packing = fit.model.mixture, fit.problem.packing
    best, errors = packing.pack(fit.params), errors[: len(packing.entries)]
    units = np.where(errors > 0, errors, GUESSED_ERROR * packing.units(best))
    sides = [
        Side(entry, best[entry], sign, gap, min(units[entry], gap), [Point(0, 0, best)])
        for entry in np.flatnonzero(mixture.estimated).tolist()
        for sign, edges in zip((-1, 1), mixture.bounds, strict=True)
        if (gap := abs(edges[entry] - best[entry]))
    ]
    modes = plausible_modes(fit)[1:SURE_MODES]
    rivals = [packing.pack(relabel(mixture, mode, fit.params)) for mode in modes]
    even = even_start(fit.problem)
    far = far_starts(fit, rivals, even)

    _maximise(fit, [(side, x * side.unit) for side in sides for x in FIRST_OFFSETS], even, None)
    # Another maximum may put a second island inside the interval.
    requests = [
        (side, side.offset(rival[side.entry]))
        for side, rival in product(sides, rivals)
        if side.sign * (rival[side.entry] - side.centre) > 0
    ]
    for _ in range(MOST_ROUNDS):
        requests += [(side, offset) for side in sides for offset in side.wanted()]
        if not requests:
            break
        _maximise(fit, requests, even, far)
        requests = []
    return sides


def _maximise(fit: Fit, requests: Requests, even: Array, far: list[Array] | None) -> None:
    """Go on from the best of the neighbouring maxima, and from the best of any far starts."""
    near = np.clip([side.neighbours(x) for side, x in requests], *fit.problem.packing.bounds)
    leaders = [_best(fit, requests, off_edges(fit.problem, near, even), NO_STEPS)[0]]
    if far is not None:
        # The outermost point may lie on another ridge, which is also the higher one further in.
        ends = off_edges(
            fit.problem, np.array([side.points[-1].params for side, _ in requests]), even
        )
        leaders.append(_best(fit, requests, np.array([[end, *far] for end in ends]), TRIAL)[0])
    points, objectives = _best(fit, requests, np.stack(leaders, axis=1), SCHEDULE)
    roots = np.sqrt(2 * np.maximum(fit.log_likelihood - objectives, 0))
    for (side, offset), root, point in zip(requests, roots, points, strict=True):
        side.record(Point(offset, root, point))


def _best(fit: Fit, requests: Requests, starts: Array, schedule: Schedule) -> tuple[Array, Array]:
    """From starts (request, start, entry): each request's best point, and its log-likelihood."""
    count, each, size = starts.shape
    fixed = np.full(starts.shape, np.nan)
    for own, (side, offset) in zip(fixed, requests, strict=True):
        own[:, fit.problem.packing.ties(side.entry)] = side.value(offset)
    problem = replace(fit.problem, also_fixed=fixed.reshape(-1, size))
    runs = climb(problem, starts.reshape(-1, size), schedule)
    kept = in_place(fit, runs.points, [side.entry for side, _ in requests for _ in range(each)])
    objectives = np.where(kept, runs.valid_objective, -np.inf)
    best = objectives.reshape(count, each).argmax(axis=1) + each * np.arange(count)
    return runs.points[best], objectives[best]


def _higher(fit: Fit, sides: list[Side]) -> Params | None:
    """Where a profile rises again there is another maximum. Climb to it, with nothing fixed."""
    peaks = sorted((peak for side in sides for peak in side.peaks()), key=lambda peak: peak.root)
    if not peaks:
        return None
    runs = climb(fit.problem, np.array([peak.params for peak in peaks[:MOST_PEAKS]]), SCHEDULE)
    best = runs.ranked[0]
    if runs.valid_objective[best] > fit.objective + 100 * objective_tolerance(fit.objective):
        return fit.problem.packing.unpack(runs.points[best])
    return None
