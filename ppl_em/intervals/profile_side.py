"""One side of one parameter's profile: the points known so far, and where its limit lies."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.uncertainty import Z

FURTHEST = 14.0  # offset, in gaps to the edge, that counts as reaching it: 1 − e^-14 of the way
ENDLESS = 1e6  # standard errors, beyond which there is no limit
PRECISION = 1e-3  # of a limit, in root deviance or as a share of its offset
JUMP = 0.01  # a profile that misses the cut by this on both sides of its limit has a break there
STEEP = 2.0  # in root deviance: a point further above the cut says no more of where the limit is
SECANTS = 3  # that a smooth profile may need
VANISHED = 3  # the root deviance at which a curve ends: 1% of the highest likelihood
LONGEST_CURVE = 20  # times the offset of the limit
GROWTH = 1.5  # of the offset, from one point of a curve's tail to the next


class Point(NamedTuple):
    offset: float
    root: float  # the root deviance, √(2 · drop in log-likelihood): nearly a straight line
    params: Array  # packed


@dataclass(eq=False)
class Side:
    """The walk from the estimate in one direction. Offsets are squeezed to stay in range."""

    entry: int
    centre: float
    sign: int
    gap: float  # to the edge
    unit: float  # about a standard error
    points: list[Point]  # from the estimate outwards
    secants: int = 0  # taken so far

    def value(self, offset: float) -> float:
        distance = offset if np.isinf(self.gap) else -self.gap * np.expm1(-offset / self.gap)
        return self.centre + self.sign * distance

    def offset(self, value: float) -> float:
        distance = abs(value - self.centre)
        if np.isinf(self.gap):
            return distance
        return min(-np.log1p(-min(distance / self.gap, 1 - 1e-9)), FURTHEST) * self.gap

    def record(self, new: Point) -> None:
        """Of two maxima at one offset, the higher counts."""
        same = [point for point in self.points if point.offset == new.offset]
        others = [point for point in self.points if point.offset != new.offset]
        self.points = sorted([*others, min([*same, new], key=lambda point: point.root)])

    def bracket(self) -> tuple[Point, Point | None]:
        """The furthest point inside the interval, and the next one out."""
        pairs = pairwise([*self.points, None])
        return [(inner, outer) for inner, outer in pairs if inner and inner.root <= Z][-1]

    def crossing(self, inner: Point, outer: Point) -> float:
        """The limit's offset, by the secant through the two closest points, or else these two."""
        closest = sorted(self.points, key=lambda point: abs(point.root - Z))[:2]
        for first, second in (closest, (inner, outer)):
            rise = min(second.root, Z + STEEP) - first.root or np.nan
            offset = first.offset + (Z - first.root) / rise * (second.offset - first.offset)
            if inner.offset <= offset <= outer.offset:
                break
        return offset

    def wanted(self) -> list[float]:
        """The offsets to try next: to find the limit, and then until the likelihood vanishes."""
        (inner, outer), last = self.bracket(), self.points[-1]
        if outer is None:
            edge = min(FURTHEST * self.gap, ENDLESS * self.unit)
            return [min(3 * last.offset, edge)] if last.offset < edge else []
        offsets = []
        if last.root < VANISHED and last.offset < min(5 * self.gap, LONGEST_CURVE * outer.offset):
            offsets.append(GROWTH * last.offset)
        narrow = outer.offset - inner.offset < PRECISION * inner.offset
        if (self.secants and self.miss() < PRECISION) or (self.secants > SECANTS and narrow):
            return offsets
        self.secants += 1
        if self.secants > SECANTS:
            # They crawl at a kink, or where the point outside only missed a better maximum.
            offsets += [*np.linspace(inner.offset, outer.offset, 4)[1:]]
        return [*offsets, self.crossing(inner, outer)]

    def miss(self) -> float:
        """By how much the nearer end of the bracket misses the cut."""
        inner, outer = self.bracket()
        return min(Z - inner.root, outer.root - Z) if outer else 0

    def neighbours(self, offset: float) -> list[Array]:
        """The nearest maximum further in, and a guess from the line through the nearest two."""
        inward = [point for point in self.points if point.offset <= offset][-1].params
        if len(self.points) == 1:
            return [inward, inward]
        first, second = sorted(self.points, key=lambda point: abs(point.offset - offset))[:2]
        share = (offset - first.offset) / (second.offset - first.offset)
        return [inward, first.params + share * (second.params - first.params)]

    def peaks(self) -> list[Point]:
        """Wherever the likelihood is no lower than one step further in."""
        pairs = pairwise(self.points)
        return [outer for inner, outer in pairs if outer.root <= max(inner.root - PRECISION, 0)]

    def limit(self) -> float:
        inner, outer = self.bracket()
        return self.value(self.crossing(inner, outer) if outer else np.inf)
