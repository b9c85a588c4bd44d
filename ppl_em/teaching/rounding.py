"""What a student's rounded numbers may stand for, and what may follow from them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array

NEGLIGIBLE = 1e-6  # of a value: single precision, or a small constant that guards a division
ROUNDED_TWICE = 1.1  # 0.28549 may go to 0.2855 on paper, and from there to 0.286


class Range(NamedTuple):
    value: Array
    low: Array
    high: Array

    @staticmethod
    def exactly(value: Array) -> "Range":
        return Range(value, value, value)

    def widened(self, by: Array) -> "Range":
        return Range(self.value, self.low - by, self.high + by)

    def at(self, index: Any) -> "Range":
        return Range(*(each[index] for each in self))

    def including(self, other: Array) -> "Range":
        return Range(self.value, np.fmin(self.low, other), np.fmax(self.high, other))

    def through(self, function: Callable[[Array], Array]) -> "Range":
        """The range of a function of a batch (point, value), to first order in each value."""
        middle, half = (self.low + self.high) / 2, (self.high - self.low) / 2
        moves = np.diag(half)[half > 0]
        results = function(np.vstack([self.value, middle, middle + moves, middle - moves]))
        changes = np.nan_to_num(results[2:] - results[1]).reshape(2, len(moves), results.shape[1])
        low = results[1] + changes.min(axis=0, initial=0).sum(axis=0)
        high = results[1] + changes.max(axis=0, initial=0).sum(axis=0)
        return Range(results[0], low, high).including(results[0])

    def admits(self, written: Array, rounding: Array) -> NDArray[np.bool_]:
        """Which written values are a number of this range, rounded or cut short. Blanks are."""
        slack = NEGLIGIBLE * np.minimum(abs(self.value), 1) + 1e-12 * (1 + abs(self.value))
        two_figures = abs(written) >= 20 * rounding  # fewer may not be cut short
        cut = np.where(two_figures, np.maximum((2 - ROUNDED_TWICE) * rounding - 2 * slack, 0), 0)
        below = written - ROUNDED_TWICE * rounding - slack - cut * (written < 0)
        above = written + ROUNDED_TWICE * rounding + slack + cut * (written > 0)
        return np.isnan(written) | ((below <= self.high) & (self.low <= above))

    def carried(self, written: Array, rounding: Array) -> "Range":
        """What the student may have gone on with: the written value, or digits kept behind it."""
        blank, right = np.isnan(written), self.admits(written, rounding)
        nearest = np.clip([self.low, self.high], written - 2 * rounding, written + 2 * rounding)
        low, high = np.where(right, nearest, [written - rounding, written + rounding])
        kept = Range(written, low, high).including(written)
        return Range(*np.where(blank, self, kept))
