"""Generalised EM: where Q has no closed maximum, one guarded Newton step raises it (Lange 1995).

Points (run, coordinate) are in free coordinates here, and shares are (run, cell, K).
"""

from __future__ import annotations

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.derivatives import representable
from ppl_em.model.user.family import UserFamily
from ppl_em.model.user.graph import NO_PRIOR, SAMPLERS_PRIOR

NUDGE = 1e-6  # of a coordinate's unit, for differences of the gradient
# The longest step in units: a logarithm that moves by 3 is far, whereas a location may have to.
LONGEST_LINEAR_STEP, LONGEST_STEP = 30, 3
SHORTENING, TRIES = 0.3, 8  # a step that still lowers Q at a 5,000th of its length is given up
MOST_STEPS = 30  # for the same shares; Newton's method needs far fewer, unless it nears an edge
OFF_EDGE = -20  # in a logarithm: further out, a Newton step could not tell how far to go


def curvature(
    family: UserFamily, points: Array, gradient: Array, shares: Array, prior: Array
) -> Array:
    """Minus Q's Hessian, by differences of its gradient: (run, coordinate, coordinate)."""
    coordinates = family.coordinates
    groups, steps = coordinates.groups, representable(points, NUDGE * coordinates.units)
    nudges = steps[:, None] * (groups == np.arange(groups.max() + 1)[:, None])
    _, nudged = family.q(points[:, None] + nudges, shares, prior)
    matrix = (gradient[:, None] - nudged[:, groups]) / steps[..., None] * coordinates.coupled
    return np.nan_to_num(matrix + matrix.mT, posinf=0, neginf=0) / 2


def _positive(matrix: Array) -> tuple[Array, Array]:
    """The matrix made positive definite, such that its inverse is vectors / values @ vectors.T."""
    scale = np.sqrt(np.abs(np.diagonal(matrix, axis1=1, axis2=2))) + 1e-150
    values, vectors = np.linalg.eigh(np.clip(matrix / scale[:, None] / scale[..., None], -1e6, 1e6))
    return np.maximum(np.abs(values), 1e-8), vectors / scale[..., None]


@np.errstate(all="ignore")
def newton_step(
    family: UserFamily, points: Array, q: Array, gradient: Array, shares: Array, prior: Array
) -> tuple[Array, Array, Array]:
    """From points with this Q and gradient: points where Q is no lower, with Q and its gradient."""
    coordinates, gradient = family.coordinates, np.nan_to_num(gradient, posinf=0, neginf=0)
    matrix = curvature(family, points, gradient, shares, prior)
    # Damping, as in Levenberg's method. It limits each step, and vanishes at a maximum.
    longest = np.where(coordinates.linear, LONGEST_LINEAR_STEP, LONGEST_STEP) * coordinates.units
    diagonal = np.einsum("rii->ri", matrix)
    diagonal[:] = np.hypot(diagonal, gradient / longest)
    values, vectors = _positive(matrix)
    steps = (vectors @ ((gradient[:, None] @ vectors).mT / values[..., None]))[..., 0]

    points, q, trying = points.copy(), q.copy(), np.arange(len(points))
    for length in SHORTENING ** np.arange(TRIES):
        trial = family.within_range(points[trying] + length * steps[trying])
        value, trial_gradient = family.q(trial, shares[trying], prior)
        better = value >= q[trying] - 1e-14 * (np.abs(q[trying]) + shares[0].sum())
        better &= np.isfinite(trial_gradient).all(axis=-1)
        kept, trying = trying[better], trying[~better]
        points[kept], q[kept], gradient[kept] = trial[better], value[better], trial_gradient[better]
        if not len(trying):
            break
    return points, q, gradient


def maximise(
    family: UserFamily, points: Array, shares: Array, prior: Array = NO_PRIOR, gain: float = 0.01
) -> Array:
    """Repeat the M-step for the same shares, while it adds `gain` to Q. That avoids the edges."""
    points, going = np.array(points), np.arange(len(points))
    q, gradient = family.q(points, shares, prior)
    for _ in range(MOST_STEPS):
        before = q
        points[going], q, gradient = newton_step(
            family, points[going], q, gradient, shares[going], prior
        )
        if not (rising := q > before + gain).any():
            break
        going, q, gradient = going[rising], q[rising], gradient[rising]
    return points


def draw_near(
    family: UserFamily, points: Array, shares: Array, rng: np.random.Generator, size: int
) -> Array:
    """From Laplace's approximation to the posterior that the shares give: (size, run, ...)."""
    points = np.where(family.coordinates.linear, points, np.maximum(points, OFF_EDGE))
    points = maximise(family, points, shares, SAMPLERS_PRIOR)
    _, gradient = family.q(points, shares, SAMPLERS_PRIOR)
    matrix = curvature(family, points, gradient, shares, SAMPLERS_PRIOR)
    values, vectors = _positive(matrix + np.diag(family.coordinates.units**-2))
    noise = rng.normal(size=(size, *points.shape)) / np.sqrt(values)
    return points + (vectors @ noise[..., None])[..., 0]
