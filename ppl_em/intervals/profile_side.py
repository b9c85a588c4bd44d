"""One side of one parameter's profile: the points known so far, and where its limit lies."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.uncertainty import Z

FURTHEST = 14.0  # offset, in gaps to the edge, that counts as reaching it: 1 − e^-14 of the way
PRECISION = 1e-3  # of a limit, in root deviance or as a share of its offset
JUMP = 0.02  # a profile that misses the cut by this on both sides of its limit has a break there


@dataclass(eq=False)
class Side:
    """The walk from the estimate in one direction. Offsets are squeezed to stay in range.

    Heights are root deviances, √(2 · drop in log-likelihood), which grow nearly in a straight line.
    """

    entry: int
    centre: float
    edge: float
    unit: float  # about a standard error
    offsets: list[float]
    roots: list[float]
    points: list[Array]
    searched: set[float] = field(default_factory=set)  # the offsets tried from every start

    @property
    def sign(self) -> int:
        return 1 if self.edge > self.centre else -1

    @property
    def gap(self) -> float:
        return abs(self.edge - self.centre)

    def value(self, offset: float) -> float:
        distance = offset if np.isinf(self.gap) else -self.gap * np.expm1(-offset / self.gap)
        return self.centre + self.sign * distance

    def offset(self, value: float) -> float:
        distance = abs(value - self.centre)
        if np.isinf(self.gap):
            return distance
        return min(-self.gap * np.log1p(-min(distance / self.gap, 1 - 1e-9)), FURTHEST * self.gap)

    def record(self, offset: float, root: float, point: Array) -> None:
        peaks = len(self.peaks())
        if offset not in self.offsets:
            self.offsets.append(offset)
            self.roots.append(root)
            self.points.append(point)
        elif root < self.roots[place := self.offsets.index(offset)]:
            self.roots[place], self.points[place] = root, point
        if root < Z and len(self.peaks()) > peaks:  # a better maximum, which may go further out
            self.searched.clear()

    def bracket(self) -> tuple[int, int | None]:
        """The furthest point inside the interval, and the next one out."""
        order = np.argsort(self.offsets)
        place = np.flatnonzero(np.array(self.roots)[order] <= Z)[-1]
        return order[place], order[place + 1] if place + 1 < len(order) else None

    def crossing(self) -> tuple[float, bool]:
        """The offset that is thought to be the limit, and whether that is settled."""
        inner, outer = self.bracket()
        near = self.offsets[inner]
        if outer is None:
            return min(3 * near + self.unit, FURTHEST * self.gap), near >= FURTHEST * self.gap
        far, misses = self.offsets[outer], np.minimum(np.array(self.roots) - Z, 2.0)
        settled = min(-misses[inner], misses[outer]) < PRECISION or far - near < PRECISION * near
        # The secant through the two closest points, unless it leaves the bracket.
        for a, b in (np.argsort(np.abs(misses))[:2], (inner, outer)):
            share = misses[a] / (misses[a] - misses[b] or np.nan)
            offset = self.offsets[a] + share * (self.offsets[b] - self.offsets[a])
            if near <= offset <= far:
                break
        return offset, settled

    def wanted(self) -> list[tuple[float, bool]]:
        """The offsets to try next, each with whether from every start. None, once it is sure."""
        (offset, settled), (inner, outer) = self.crossing(), self.bracket()
        if outer is None:
            return [] if settled else [(offset, False)]
        near, far = self.offsets[inner], self.offsets[outer]
        misses = np.abs(np.array(self.roots) - Z)
        if not settled and len(misses) > 4 and misses[-1] > misses[:-1].min() / 2:
            # Secants crawl at a kink, or where the point outside only missed a better maximum.
            return [(each, True) for each in (far, *np.linspace(near, far, 4)[1:3], offset)]
        if not settled:
            return [(offset, offset in self.offsets)]
        last = near if misses[inner] < PRECISION else far
        return [] if last in self.searched else [(last, True)]

    def neighbours(self, offset: float) -> list[Array]:
        """The nearest maximum further in, and a guess from the line through the nearest two."""
        distances = np.array(self.offsets) - offset
        inward = self.points[np.where(distances < 0, distances, -np.inf).argmax()]
        if len(distances) == 1:
            return [inward, inward]
        a, b = np.argsort(np.abs(distances))[:2]
        share = distances[a] / (distances[a] - distances[b])
        return [inward, self.points[a] + share * (self.points[b] - self.points[a])]

    def peaks(self) -> list[tuple[float, Array]]:
        """The root and the point wherever the likelihood is no lower than one step further in."""
        return [
            (self.roots[outer], self.points[outer])
            for inner, outer in pairwise(np.argsort(self.offsets))
            if self.roots[outer] < self.roots[inner] - PRECISION or self.roots[outer] == 0
        ]

    def inside(self) -> list[Array]:
        return [point for point, root in zip(self.points, self.roots, strict=True) if 0 < root <= Z]

    def has_room(self) -> bool:
        """Whether a curve can go on: it has left the interval, and is not yet at the edge."""
        return self.bracket()[1] is not None and max(self.offsets) < 5 * self.gap

    def breaks_off(self) -> bool:
        """Whether the profile ends in a jump, and not by falling through the cut."""
        inner, outer = self.bracket()
        if outer is None:
            return False
        return min(Z - self.roots[inner], self.roots[outer] - Z) > JUMP

    def end_at(self, limit: float) -> None:
        """End the curve at a limit that was found another way. EM's points past it were too low."""
        last = self.offsets[self.bracket()[0]]
        kept = [at for at, offset in enumerate(self.offsets) if offset <= last]
        self.offsets = [self.offsets[at] for at in kept] + [self.offset(limit)]
        self.roots = [self.roots[at] for at in kept] + [Z]

    def limit(self) -> float:
        return self.edge if self.bracket()[1] is None else self.value(self.crossing()[0])
