"""Profile likelihood: fix one parameter, let EM maximise the others, and see how far it can go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.modes import SURE_MODES, plausible_modes
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.result import Fit
from ppl_em.em.starts import even_start, off_edges
from ppl_em.intervals.profile_side import Side
from ppl_em.intervals.profile_starts import in_place, simpler_starts, with_one_fewer
from ppl_em.intervals.region import Region
from ppl_em.model.parameters import Params
from ppl_em.model.uncertainty import Z

FIRST_OFFSETS = (1.1, Z, 2.8)  # in standard errors: around where a parabola would have the limit
CURVE_OFFSETS = (0.35, 0.7, 1.5, 2.3, 2.8, 3.5)  # enough for a smooth curve
GUESSED_ERROR = 0.15  # of a parameter's own scale, where it has no standard error
VANISHED = 3  # the root deviance at which a curve ends: 1% of the highest likelihood
MOST_ROUNDS = 40  # of the search for the limits, which seldom needs ten
MOST_EXTENSIONS = 10  # of a curve that falls slowly, each by 40%
MOST_PEAKS = 4  # of the profiles, from which a higher maximum is looked for
SCHEDULE = Schedule(tolerance=1e-6, aitken_jumps=4, negligible=1e-5, squarem_jumps=25)
TRIAL = Schedule(
    aitken_jumps=0, negligible=1e-3, squarem_jumps=4
)  # enough to tell which start to go on with
NO_STEPS = Schedule(accelerate=False)


class Request(NamedTuple):
    """A point of a profile that is to be found."""

    side: Side
    offset: float
    from_every_start: bool  # if not, only from the points beside it


@dataclass(frozen=True, eq=False)
class Profile:
    limits: Array  # (2, quantity): NaN if not wanted, or if derived and the search did not settle
    curves: dict[str, Array]  # rows of the value and the log-likelihood, less its maximum
    higher: Params | None  # a maximum met on the way, if it beats the fit


def profile(fit: Fit, errors: Array, wanted: Sequence[bool]) -> Profile:
    """95% limits of the `wanted` quantities, and a curve for each free parameter.

    The standard `errors` only set the first step sizes.
    """
    mixture, sides = fit.model.mixture, _sides(fit, errors)
    profiler = _Profiler(fit, sides)
    profiler.find_limits()
    profiler.fill_curves()

    higher = _higher(fit, sides)
    inside = np.array([point for side in sides for point in side.inside()])
    region = cache(partial(Region, fit, inside, errors))  # seldom needed
    limits = np.where(wanted, np.tile(mixture.measure(fit.params), (2, 1)), np.nan)
    for side in sides:
        if not wanted[side.entry]:
            continue
        limit = side.limit()
        if side.breaks_off():
            # Where two components meet, EM swaps them, though they could go on side by side.
            limit = region().limit(side.entry, side.sign)
            if np.isfinite(limit):
                side.end_at(limit)
            else:  # the search ran into a spike, where the likelihood sets no limit
                limit = side.edge
        limits[int(side.sign > 0), side.entry] = limit
    for each in mixture.derived:
        if wanted[each.place]:
            limits[:, each.place] = [region().limit(each.place, sign) for sign in (-1, 1)]

    curves = {
        mixture.quantities[entry]: _curve([side for side in sides if side.entry == entry])
        for entry in dict.fromkeys(side.entry for side in sides)
    }
    return Profile(limits, curves, higher)


def _sides(fit: Fit, errors: Array) -> list[Side]:
    """Down and up from each free entry, unless it is on that edge already."""
    mixture = fit.model.mixture
    best = mixture.packing.pack(fit.params)
    errors = errors[: len(best)]
    units = np.where(errors > 0, errors, GUESSED_ERROR * mixture.packing.units(best))
    return [
        Side(entry, best[entry], edge, min(units[entry], abs(edge - best[entry])), [0], [0], [best])
        for entry in np.flatnonzero(mixture.estimated).tolist()
        for edge in (mixture.bounds[0][entry], mixture.bounds[1][entry])
        if edge != best[entry]
    ]


def _curve(sides: list[Side]) -> Array:
    values = [side.value(offset) for side in sides for offset in side.offsets]
    curve = np.array([values, [-0.5 * root**2 for side in sides for root in side.roots]])
    return np.unique(curve[:, np.isfinite(curve[1])], axis=1)


def _higher(fit: Fit, sides: list[Side]) -> Params | None:
    """Where a profile rises again there is another maximum. Climb to it, with nothing fixed."""
    peaks = sorted((peak for side in sides for peak in side.peaks()), key=lambda peak: peak[0])
    if not peaks:
        return None
    runs = climb(fit.problem, np.array([point for _, point in peaks[:MOST_PEAKS]]), SCHEDULE)
    best = runs.valid_objective.argmax()
    if runs.valid_objective[best] > fit.objective + 100 * objective_tolerance(fit.objective):
        return fit.model.mixture.packing.unpack(runs.points[best])
    return None


class _Profiler:
    """Maximises the likelihood at the offsets that the sides ask for, all in one batch."""

    def __init__(self, fit: Fit, sides: list[Side]) -> None:
        self.fit, self.problem, self.sides = fit, fit.problem, sides
        self.even = even_start(self.problem)
        other_maxima = plausible_modes(fit)[1:SURE_MODES]
        self.rivals = self._off_edges([self.problem.packing.pack(each) for each in other_maxima])
        fewer = with_one_fewer(fit)
        self.far_starts = {
            entry: self.rivals + simpler_starts(fit, fewer, entry)
            for entry in {side.entry for side in sides}
        }

    def find_limits(self) -> None:
        requests = []
        for side in self.sides:
            requests += [Request(side, side.unit * each, False) for each in FIRST_OFFSETS]
            # Another maximum may put a second island inside the interval.
            for rival in self.rivals:
                if side.sign * (rival[side.entry] - side.centre) > 0:
                    requests.append(Request(side, side.offset(rival[side.entry]), True))
        self._settle(requests)

    def fill_curves(self) -> None:
        """More points, and on until the likelihood has all but vanished. This finds islands too."""
        requests = [
            Request(side, side.unit * each, each > Z)
            for side in self.sides
            for each in CURVE_OFFSETS
        ]
        for _ in range(MOST_EXTENSIONS):
            self._settle(requests)
            requests = [
                Request(side, 1.4 * max(side.offsets), True)
                for side in self.sides
                if max(side.roots) < VANISHED and side.has_room()
            ]

    def _off_edges(self, points: list[Array]) -> list[Array]:
        inside = np.clip(np.reshape(points, (-1, len(self.even))), *self.problem.packing.bounds)
        return list(off_edges(self.problem, inside, self.even))

    def _settle(self, requests: list[Request]) -> None:
        """Answer these requests, and then those that the sides make in turn."""
        for _ in range(MOST_ROUNDS):
            if not requests:
                break
            self._evaluate(requests)
            requests = [Request(side, *each) for side in self.sides for each in side.wanted()]

    def _evaluate(self, requests: list[Request]) -> None:
        """Go on from the best of the neighbouring maxima, and from the best of the far starts."""
        near = [self._off_edges(side.neighbours(offset)) for side, offset, _ in requests]
        far = [
            self.far_starts[side.entry] + [point for _, point in side.peaks()[-1:]] if every else []
            for side, _, every in requests
        ]
        starts: list[list[Array]] = [[] for _ in requests]
        for candidates, schedule in ((near, NO_STEPS), (far, TRIAL)):
            for number, (point, _) in self._best(requests, candidates, schedule).items():
                starts[number].append(point)

        for number, (point, log_likelihood) in self._best(requests, starts, SCHEDULE).items():
            side, offset, from_every_start = requests[number]
            drop = max(self.fit.log_likelihood - log_likelihood, 0)
            side.record(offset, np.sqrt(2 * drop), point)
            if from_every_start or not self.far_starts[side.entry]:
                side.searched.add(offset)

    def _best(
        self, requests: list[Request], starts: list[list[Array]], schedule: Schedule
    ) -> dict[int, tuple[Array, float]]:
        """For each request that has starts, by its number: the best point and log-likelihood."""
        owners = np.array([number for number, own in enumerate(starts) for _ in own])
        if not len(owners):
            return {}
        fixed = np.full((len(requests), len(self.even)), np.nan)
        for row, (side, offset, _) in zip(fixed, requests, strict=True):
            row[self.problem.packing.ties(side.entry)] = side.value(offset)
        points = np.array([point for own in starts for point in own])
        runs = climb(replace(self.problem, also_fixed=fixed[owners]), points, schedule)

        objectives = np.nan_to_num(runs.valid_objective, nan=-np.inf, neginf=-np.inf)
        entries = np.array([request.side.entry for request in requests])
        objectives[~in_place(self.fit, runs.points, entries[owners])] = -np.inf
        # In rising order, so that each request is left with its best run.
        order = np.argsort(objectives, kind="stable")
        return {owners[run]: (runs.points[run], objectives[run]) for run in order}
