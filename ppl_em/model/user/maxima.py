"""Reaching a maximum of a user's model, checking that it is one, and measuring its curvature."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppl_em import progress
from ppl_em.data.observations import Array
from ppl_em.model.derivatives import representable
from ppl_em.model.mixture import Information
from ppl_em.model.user import spikes
from ppl_em.model.user.ascent import WORTHWHILE, Surface
from ppl_em.model.user.family import FURTHEST, UserFamily

MOST_ROUNDS = 20  # of BFGS and a probe. A smooth peak takes one or two
FAR = 2  # units: a coordinate that has run away has come so far, and can go so far again
LEVEL = 1e-3  # a loss in the objective that counts as none, even at a coordinate's limit


@np.errstate(all="ignore")
def climb(family: UserFamily, points: Array, prior: Array, counts: Array) -> tuple[Array, Array]:
    """The ends of runs, each with its counts; and which are maxima, as no probe finds higher."""
    ends, heights = points.copy(), np.full(len(points), -np.inf)  # of those that are
    for run, own in enumerate(progress.each("Checking EM's starts", counts)):
        surface, point = family.surface(prior, own), points[run]
        for _ in range(MOST_ROUNDS):
            point = surface.uphill(point)
            if spikes.degenerate(family, point, prior, own):
                break
            height = surface.height(point)
            if not (np.abs(heights - height) < WORTHWHILE / 1000).any():  # or it was probed before
                point = _looked_around(surface, point, family.coordinates.pooled)
            if surface.height(point) < height + WORTHWHILE:
                heights[run] = height
                break
        ends[run] = _onto_edges(family, surface, point)
    if (counts == own).all() and np.isfinite(heights).any():  # the runs are rivals
        higher = surface.past_corners(ends[best := heights.argmax()])
        if not spikes.degenerate(family, higher, prior, own):
            ends[best] = higher
    return ends, np.isfinite(heights)


def _looked_around(surface: Surface, point: Array, pooled: Array) -> Array:
    """Far out there is no gradient, and no one coordinate leads back. A weak pull on all does."""
    if (np.abs(point - pooled) > 3 * FAR * surface.units).any():
        back = surface.uphill(surface.pulled_to(pooled).uphill(point, LEVEL))
        point = max(point, back, key=surface.height)
    return surface.probe(point)


def _onto_edges(family: UserFamily, surface: Surface, point: Array) -> Array:
    """A logarithm that could as well be at its lower limit stands for an entry on its edge."""
    for at in np.flatnonzero(~family.coordinates.linear & (point < surface.limits[0] + FAR)):
        moved = np.where(np.arange(len(point)) == at, -FURTHEST, point)
        point = moved if surface.height(moved) > surface.height(point) - LEVEL / 10 else point
    return point


def _level_ways(family: UserFamily, surface: Surface, point: Array) -> dict[int, Array]:
    """Each coordinate that can go on outwards with no loss, as the others follow; and to where."""
    coordinates, height, ends = family.coordinates, surface.height(point), {}
    come = (point - coordinates.pooled) / coordinates.units
    for at in np.flatnonzero(np.abs(come) > FAR):
        own = np.arange(len(point)) == at
        moved = point + own * FAR * np.sign(come) * coordinates.units
        wider = replace(surface, limits=surface.limits + np.outer([-FAR, FAR], surface.units))
        end = wider.with_fixed(own, moved).uphill(moved, LEVEL / 100)
        if wider.height(end) > height - LEVEL:
            ends[int(at)] = end
    return ends


@np.errstate(all="ignore")
def runaways(family: UserFamily, point: Array, counts: Array) -> NDArray[np.bool_]:
    """The entries that could grow without limit, with no loss of likelihood."""
    vector, (lower, upper) = family.to_vectors(point), family.packed.bounds
    found, scale = np.zeros(len(vector), bool), family.packed.parameter_scale(vector)
    for end in _level_ways(family, family.surface(counts=counts), point).values():
        change = family.to_vectors(end) - vector
        found |= np.isinf(np.where(change > 0, upper, lower)) & (np.abs(change) > scale / 2)
    return found


def information(family: UserFamily, point: Array, prior: Array, counts: Array) -> Information:
    """From differences of the exact gradient: Q's is the complete information."""
    surface, free = family.surface(prior, counts), np.ones(len(point), bool)
    accounted = ~free
    for at, end in _level_ways(family, surface, point).items():
        free[at] = accounted[at]  # of those that run away together, one counts as known
        accounted |= np.abs(end - point) > surface.units
    widths = np.minimum(surface.widths(point), surface.units)
    steps = np.diag(representable(point, 0.01 * widths))[free]
    shares = counts[:, None] * family.expect(point).responsibilities

    def curvature(of: Surface) -> Array:
        changes = [of.function(point - x)[1] - of.function(point + x)[1] for x in steps]
        matrix = np.nan_to_num(np.reshape(changes, steps.shape)) @ steps.T / 2
        return (matrix + matrix.T) / 2

    complete, observed = curvature(family.surface(prior, shares=shares)), curvature(surface)
    directions = (family.to_vectors(point + steps) - family.to_vectors(point - steps)).T / 2
    smooth = surface.is_smooth(point, widths * free)
    return Information(100 * directions, 1e4 * complete, 1e4 * (complete - observed), smooth)
