"""Climbing a function that may have kinks, cliffs and gradients that are NaN."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.model.family import LOG_ZERO

IMPOSSIBLE = LOG_ZERO / 2
ROUNDING = 1e-12  # a gain that is no gain
WORTHWHILE = 1e-6  # a gain by which another point counts as higher
# These are in units. A logarithm that moves by 3 has gone far.
LONGEST_STEP, NUDGE = 3, 1e-7
PROBES = np.outer(16 * 0.25 ** np.arange(12), [1, -1]).ravel()
MOST_STEPS, MOST_TRIALS = 300, 30  # of BFGS, and of each line search


@dataclass(frozen=True, eq=False)
class Surface:
    """A function within limits. A step of one unit in any coordinate is long, but not absurd."""

    function: Callable[[Array], tuple[float, Array]]  # the value and the gradient
    units: Array
    limits: Array  # (2, coordinate)

    def inside(self, point: Array) -> Array:
        return np.minimum(np.maximum(point, self.limits[0]), self.limits[1])

    def height(self, point: Array) -> float:
        value = self.function(self.inside(point))[0]
        return value if value < np.inf else -np.inf

    def with_fixed(self, fixed: NDArray[np.bool_], point: Array) -> Surface:
        return replace(self, limits=np.where(fixed, point, self.limits))

    def pulled_to(self, centre: Array) -> Surface:
        """Under a weak Normal prior, which keeps a rough fit from running away."""

        def function(point: Array) -> tuple[float, Array]:
            value, gradient = self.function(point)
            pull = (point - centre) / (LONGEST_STEP * self.units) ** 2
            return value - float(pull @ (point - centre)) / 2, gradient - pull

        return replace(self, function=function)

    def _gradient(self, point: Array, gradient: Array) -> Array:
        """Per unit: by a difference where it is not finite, and 0 where a limit is in the way."""
        gradient = gradient * self.units
        for at in np.flatnonzero(~np.isfinite(gradient)):
            step = NUDGE * self.units * (np.arange(len(point)) == at)
            change = self.height(point + step) - self.height(point - step)
            gradient[at] = change / (2 * NUDGE) if abs(change) < -IMPOSSIBLE else 0
        return gradient * np.where(gradient > 0, point < self.limits[1], point > self.limits[0])

    def bfgs(self, point: Array, gain: float) -> Array:
        """Until a step gains less. Its line search can follow a kink (Lewis and Overton 2013)."""
        value, gradient = self.function(point := self.inside(point))
        if not value > IMPOSSIBLE:
            return point
        gradient, inverse = self._gradient(point, gradient), np.eye(len(point))
        for number in range(MOST_STEPS):
            direction = inverse @ gradient * (gradient != 0)
            if not (slope := direction @ gradient) > gain:
                break
            longest = LONGEST_STEP / np.abs(direction).max()
            short, long, length, found = 0.0, np.inf, min(1.0, longest), None
            for _ in range(MOST_TRIALS):
                trial = self.inside(point + length * direction * self.units)
                new_value, new_gradient = self.function(trial)
                if not value + 1e-4 * length * slope < new_value < np.inf:
                    long = length
                else:
                    found = trial, new_value, self._gradient(trial, new_gradient)
                    if length >= longest or found[2] @ direction < 0.9 * slope:
                        break
                    short = length
                length = min(4 * length, longest, short + (long - short) / 3)
            if found is None:
                break
            step, change = (found[0] - point) / self.units, gradient - found[2]
            point, value, gradient = found
            if (bend := step @ change) > 0:
                if number == 0:  # the first step shows the scale
                    inverse *= bend / (change @ change)
                mapped = inverse @ change / bend
                half = np.outer(step, (1 + change @ mapped) / (2 * bend) * step - mapped)
                inverse += half + half.T
        return point

    def steep(self, point: Array, gain: float = 0) -> NDArray[np.bool_]:
        """The coordinates with more of a gradient than a search for such gains leaves."""
        return np.abs(self._gradient(point, self.function(point)[1])) > 1e-2 + 100 * gain**0.5

    def uphill(self, point: Array, gain: float = ROUNDING) -> Array:
        """BFGS; and once more without the coordinates that a kink or a cliff has stopped."""
        point = self.bfgs(point, gain)
        if not (steep := self.steep(point, gain)).any():
            return point
        value, gradient = self.function(point)
        for at in np.flatnonzero(steep):
            step = NUDGE * self.units * np.sign(gradient[at]) * (np.arange(len(point)) == at)
            steep[at] = self.height(point + step) < value
        return self.with_fixed(steep, point).bfgs(point, gain)

    def probe(self, point: Array) -> Array:
        """Move each coordinate in turn by the best of many steps. This needs no gradient."""
        value = self.height(point)
        for step in np.diag(self.units):
            trials = self.inside(point + PROBES[:, None] * step)
            heights = [*map(self.height, trials)]
            if max(heights) > value + ROUNDING:
                point, value = trials[np.argmax(heights)], max(heights)
        return point

    def widths(self, point: Array, loss: float = 0.5) -> Array:
        """About the step in each coordinate that loses so much. A standard error loses ½."""
        value, widths = self.height(point), self.units / 10
        for at, axis in enumerate(np.eye(len(point))):
            for most in (10, 10, 10, 3, 2):
                drops = [value - self.height(point + x * widths[at] * axis) for x in (1, -1)]
                drop = np.mean([each for each in drops if each < -IMPOSSIBLE] or [np.inf])
                factor = np.clip(np.sqrt(loss / np.maximum(drop, ROUNDING)), 1 / most, most)
                widths[at] *= factor
                if 0.7 < factor < 1.4:
                    break
        return widths

    def scattered(self, point: Array, widths: Array, rng: np.random.Generator) -> Array:
        """A possible point nearby."""
        for shrinkage in 0.8 ** np.arange(MOST_TRIALS):
            trial = self.inside(point + shrinkage * widths * rng.normal(size=len(point)))
            if self.height(trial) > IMPOSSIBLE:
                return trial
        return point

    def is_smooth(self, point: Array, widths: Array) -> bool:
        """Whether this maximum is a rounded peak, as standard errors assume, and not a corner."""
        steps = 0.01 * np.diag(widths)
        gradients = np.array([self.function(point + each)[1] for each in (*steps, *-steps)])
        level = np.abs(self._gradient(point, self.function(point)[1])) * widths / self.units < 1e-3
        return bool(level.all() and (np.abs(gradients) * widths < 0.03).all())

    def past_corners(self, point: Array) -> Array:
        """Each row may have a kink or a cliff of its own, so a corner has rivals close by."""
        from scipy.optimize import minimize  # slow to import, and seldom needed

        widths, rng = np.minimum(self.widths(point), self.units), np.random.default_rng(0)
        if self.is_smooth(point, widths):
            return point
        for _ in range(MOST_TRIALS):
            rival = self.uphill(self.scattered(point, widths, rng))
            point = max(point, rival, key=self.height)
        for size in (1, 0.1, 0.01):  # Nelder and Mead's simplex can slide along a slanting cliff
            corners = np.vstack([0 * point, size * np.diag(widths)]) + point
            options = {"initial_simplex": corners, "fatol": WORTHWHILE / 10, "xatol": np.inf}
            end = minimize(lambda x: -self.height(x), point, method="Nelder-Mead", options=options)
            point = self.inside(end.x)
        return point
