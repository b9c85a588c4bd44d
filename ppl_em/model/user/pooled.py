"""The range and the scale of each variable, which a built-in family declares, found by trial."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Data
from ppl_em.errors import InputError
from ppl_em.model.user.ascent import IMPOSSIBLE, NUDGE
from ppl_em.model.user.family import UserFamily
from ppl_em.model.user.graph import Graph

MOST_ROUNDS = 30  # each can change a unit by orders of magnitude
NOISE = 1e-8  # in one row's log density: all the rows together then keep about six decimals
FEW_COORDINATES = 30  # of more, the linear ones are effects of groups, which keep their digits


def ranges(graph: Graph, point: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Each entry's bounds, and which coordinates are linear, from where the transforms lead."""
    moves = np.vstack([np.eye(len(point)), -np.eye(len(point))])
    centre, far, further = (graph.backward(point + size * moves) for size in (0, 300, 600))
    # An entry that two such distant points leave in one place has met its bound.
    first, second = (np.array([np.nanmin(x, axis=0), np.nanmax(x, axis=0)]) for x in (far, further))
    met = np.isclose(first, second, 1e-12, 1e-100)
    bounds = np.where(met, second.round(12), [[-np.inf], [np.inf]])
    straight = np.all(np.isclose(further - far, far - centre), axis=1)
    return bounds, straight.reshape(2, -1).all(axis=0)


def fit_pooled(family: UserFamily, data: Data) -> UserFamily:
    """Fit every component to all the rows that it can give."""
    initial, linear = family.coordinates.pooled, family.coordinates.linear
    point, shares = initial, np.full(family.size, data.counts[:, None] / family.size[1])
    surface = family.surface(shares=shares)
    for _ in range(MOST_ROUNDS):  # where a parameter bounds the support, widen that
        if surface.height(point) > IMPOSSIBLE or (wider := surface.probe(point)) is point:
            break
        point = wider
    possible = family.expect(point).log_densities > IMPOSSIBLE
    if not (fine := (shares * possible).any(axis=1)[data.row_cells]).all():
        raise InputError(
            f"cannot fit this PyMC model: no component of {family.words.outcome!r} can give row "
            f"{fine.argmin() + 1:,}; check that value, the ranges of the priors and the initvals"
        )
    # A linear coordinate that has a limit, such as the logarithm of ν, is no location.
    limits = np.where(linear, _limits(family, point), family.coordinates.limits)
    located = np.isinf(limits).all(axis=0)
    surface = replace(family.surface(shares=shares * possible), limits=limits)
    gradients = family.expect(family.generic_points(3), counts=data.counts).gradient
    used = np.asarray(gradients.any(axis=0))
    for _ in range(MOST_ROUNDS):
        before = point
        point = surface.pulled_to(np.where(located, point, initial)).uphill(point, gain=0.01)
        errors = surface.widths(point, loss=shares[:, 0].sum() / 2)  # from one observation
        units = np.where(linear & used, np.where(located, errors, np.minimum(errors, 1)), 1.0)
        settled = np.allclose(units, surface.units, rtol=0.5, atol=0)
        surface = replace(surface, units=units)
        if settled and surface.height(point) < surface.height(before) + 1:
            break

    coordinates = replace(family.coordinates, pooled=point, units=units, in_likelihood=used)
    family = replace(family, coordinates=coordinates)
    moved = family.to_vectors(point + 1e-3 * np.diag(units)) - family.to_vectors(point)
    typical = 1e3 * np.abs(moved).max(axis=0)
    return replace(
        family,
        coordinates=replace(coordinates, limits=_limits(family, point)),
        packed=replace(family.packed, ranges=np.array([*family.packed.bounds, typical])),
    )


def _limits(family: UserFamily, centre: Array) -> Array:
    """How far each coordinate can go before the density loses its digits, as at a huge ν."""
    coordinates, limits = family.coordinates, family.coordinates.limits.copy()

    def noise(point: Array, step: Array) -> float:
        points = point + NUDGE * np.arange(4)[:, None] * step
        logs = family.expect(points).log_densities
        excess = np.abs(np.diff(logs, 2, axis=0)) - 1e-13 * np.abs(logs[0])
        return float(np.nanmax(excess, initial=0))

    steps = np.diag(np.minimum(coordinates.units, 1))
    for at in np.flatnonzero(~coordinates.linear | (len(steps) <= FEW_COORDINATES)):
        most = max(NOISE, 100 * noise(centre, steps[at]))
        for side, step in enumerate((-steps[at], steps[at])):
            walk = centre + np.arange(6, 26, 1.5)[:, None] * step
            limits[side, at] = next(
                (x[at] for x in walk if noise(x, step) > most), limits[side, at]
            )
    return limits
