"""What a built-in family declares, found for a user's model by evaluating it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Data
from ppl_em.errors import InputError
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.user.family import UserFamily
from ppl_em.model.user.graph import NO_PRIOR, PRIOR, SAMPLERS_PRIOR, Graph
from ppl_em.model.user.m_step import curvature, maximise, newton_step
from ppl_em.model.user.mixture import Structure


@np.errstate(all="ignore")
def ranges(graph: Graph, point: Array) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Each entry's bounds, and which coordinates are linear, from where the transforms lead."""
    moves = np.vstack([np.eye(len(point)), -np.eye(len(point))])
    centre, far, further = (graph.backward(point + size * moves) for size in (0, 300, 600))
    # An entry that two such distant points leave in one place has met its bound.
    lower, upper = (
        np.where(np.isclose(a, b, rtol=1e-12, atol=1e-100), b.round(12), sign * np.inf)
        for sign in (-1, 1)
        for a, b in [[sign * np.nanmax(sign * each, axis=0) for each in (far, further)]]
    )
    straight = np.all(np.isclose(further - far, far - centre), axis=1)
    return lower, upper, straight[: len(point)] & straight[len(point) :]


@np.errstate(all="ignore")
def fit_pooled(family: UserFamily, data: Data) -> UserFamily:
    """Fit every component to all the rows, which shows the scale of each variable."""
    coordinates, counts = family.coordinates, data.counts
    point, linear = coordinates.pooled[None], coordinates.linear
    at = family.expect(point, counts, NO_PRIOR)
    possible = np.broadcast_to(at.log_densities > LOG_ZERO / 2, at.shares.shape)
    if not (fine := possible[0].any(axis=1)[data.row_cells]).all():
        raise InputError(
            f"cannot fit this PyMC model: at its initial point no component of "
            f"{family.words.outcome!r} can give row {fine.argmin() + 1:,}; check that value, "
            "the ranges of the priors and the initvals"
        )
    shares = counts[:, None] * possible / possible.sum(axis=-1, keepdims=True)
    q, gradient = family.q(point, shares, NO_PRIOR)
    for _ in range(300):
        # The standard error from one observation; or less, where Q is nearly straight.
        matrix = curvature(family, point, gradient, shares, NO_PRIOR)[0]
        errors = np.sqrt(counts.sum() / family.size[1] / np.abs(np.diag(matrix)))
        units = np.where(linear, np.minimum(errors, 10 * family.coordinates.units), 1.0)
        units = np.where(np.isfinite(errors), units, family.coordinates.units)
        settled = np.allclose(units, family.coordinates.units, rtol=0.5, atol=0)
        family = replace(family, coordinates=replace(coordinates, pooled=point[0], units=units))
        before = q
        point, q, gradient = newton_step(family, point, q, gradient, shares, NO_PRIOR)
        if settled and not q > before + 0.01:
            break

    generic = family.generic_points(1)
    nudged = generic + np.vstack([0 * units, np.diag(1e-3 * units)])
    uneven = shares * np.random.default_rng(0).random(shares.shape)
    gradient = family.q(nudged[None], uneven, SAMPLERS_PRIOR)[1][0]
    coupled = (gradient[1:] != gradient[0]) | np.eye(len(units), dtype=bool)
    typical = np.abs(np.diff(family.to_vectors(nudged), axis=0, prepend=0)[1:]).max(axis=0) * 1e3
    return replace(
        family,
        coordinates=replace(family.coordinates, coupled=coupled | coupled.T),
        packed=replace(family.packed, ranges=np.array([*family.packed.bounds, typical])),
    )


def _terms(family: UserFamily, vectors: Array) -> tuple[Array, Array, Array]:
    """The log densities and log weights (n, cell, K), and the log prior."""
    at = family.expect(family.to_points(vectors), np.zeros(1), PRIOR)
    return *np.broadcast_arrays(at.log_densities, at.log_weights), at.objective  # type: ignore[return-value]


@np.errstate(all="ignore")
def find_structure(family: UserFamily, data: Data) -> Structure:
    packing, count = family.packed, family.size[1]
    vectors = family.to_vectors(family.generic_points(3))
    densities, weights, log_prior = _terms(family, vectors)
    describes, weighs = np.zeros((count, vectors.shape[1]), bool), np.zeros(vectors.shape[1], bool)
    for entry, nudge in enumerate(np.diag(1e-3 * packing.parameter_scale(vectors[0]))):
        moved = _terms(family, (vectors[0] + nudge)[None])
        describes[:, entry] = ~np.isclose(moved[0][0], densities[0], 1e-11, 1e-11).all(axis=0)
        weighs[entry] = not np.allclose(moved[1][0], weights[0], 1e-11, 1e-11)

    swaps, alike = {}, []
    for j, k in combinations(range(count), 2):
        order = np.arange(count)
        order[[j, k]] = k, j
        for swap in _candidate_swaps(family, describes, weighs, order):
            *logs, prior = _terms(family, vectors @ swap[:-1] + swap[-1])
            if np.allclose(logs, np.array([densities, weights])[..., order], 1e-8, 1e-8):
                if np.allclose(prior, log_prior, 1e-9, 1e-8):
                    swaps[j, k] = swap
                    alike.append((j, k))
                    break
                swaps.setdefault((j, k), swap)
    flat = bool(np.ptp(log_prior) < 1e-10)
    unbounded = _unbounded(family, data, ~describes.any(axis=0) & ~weighs)
    return Structure(describes, swaps, tuple(alike), flat=flat, unbounded=unbounded)


def _candidate_swaps(
    family: UserFamily, describes: NDArray, weighs: NDArray, order: NDArray
) -> Iterator[Array]:
    """Affine maps that might exchange two components. Each is then put to the test."""
    packing, size = family.packed, len(weighs)
    j, k = np.flatnonzero(order != np.arange(len(order)))
    first, second = describes[j] & ~describes[k], describes[k] & ~describes[j]
    if first.sum() != second.sum():
        return
    # Row i of a map is the image of entry i's unit vector, and the last row is the constant.
    basis = np.eye(size + 1, size)
    basis[:, first], basis[:, second] = basis[:, second], basis[:, first]
    # What describes neither is a weight, a coefficient of the weights or part of a prior.
    others = [name for name, at in packing.slices.items() if not describes[:, at].any()]
    options = [[*_exchanged(packing.unpack(basis)[name], order)] for name in others]
    for choice in [*zip(range(200), product(*options), strict=False)]:
        yield packing.pack(packing.unpack(basis) | dict(zip(others, choice[1], strict=True)))


def _exchanged(basis: Array, order: NDArray) -> Iterator[Array]:
    """The ways in which one variable may follow the components. Axis 0 is as in a map."""
    count, constant = len(order), np.eye(len(basis))[-1]
    for axis in range(1, basis.ndim):
        if basis.shape[axis] == count:
            yield basis.take(order, axis)
    yield basis
    # One component may be left out: it has the remaining weight, or the coefficients zero.
    padded = basis[..., None]
    for axis, left_out in product(range(1, padded.ndim), (0, count - 1)):
        if padded.shape[axis] == count - 1:
            parts = np.moveaxis(padded, axis, 0)
            rest = constant.reshape(-1, *[1] * (parts.ndim - 2)) - parts.sum(axis=0)
            shares, odds = (np.insert(parts, left_out, x, axis=0)[order] for x in (rest, 0))
            for whole in (shares, odds - odds[left_out]):
                yield np.moveaxis(np.delete(whole, left_out, axis=0), 0, axis)[..., 0]


def _unbounded(family: UserFamily, data: Data, in_priors: NDArray) -> str | None:
    """Where the posterior density grows without limit, such as "'tau' nears 0".

    `in_priors` marks the entries that only priors depend on.
    """
    packing, point = family.packed, family.generic_points(1)[0]
    names = [name for name, at in packing.slices.items() for _ in range(at.start, at.stop)]
    vector = family.to_vectors(point)
    vectors = [vector]
    for step in np.diag(~family.coordinates.linear) * 3.0:
        moved = ~np.isclose(family.to_vectors(point + step), vector, atol=0)
        if not (moved & in_priors).any():
            continue
        entry = (moved & in_priors).argmax()
        for direction, bound in zip((-step, step), packing.bounds, strict=True):
            if _is_funnel(family, data, direction):
                return f"{names[entry]!r} nears {bound[entry]:g}"
            # Other priors change their shape with it, as Beta(1, alpha) does below alpha = 1.
            vectors.append(family.to_vectors(point + direction))

    for vector, bound in product(vectors, packing.bounds):
        for entry in np.flatnonzero(np.isfinite(bound)):
            near = np.tile(vector, (2, 1))
            near[:, entry] = bound[entry] + (vector - bound)[entry] * np.array([1e-9, 1e-12])
            far, close = family.expect(family.to_points(near), data.counts, PRIOR).objective
            if close > far + 1e-3 + 1e-12 * abs(far):
                return f"{names[entry]!r} nears {bound[entry]:g}"
    return None


def _is_funnel(family: UserFamily, data: Data, step: Array) -> bool:
    """Whether the density rises steadily along this step, as the other variables follow it.

    So it does where the scale of a prior shrinks, and all that it governs gather at its centre.
    """
    coordinates = family.coordinates
    # With so small a unit, the M-step's damping holds that coordinate still.
    held = replace(coordinates, units=np.where(step, 1e-4, coordinates.units))
    family, points, values = replace(family, coordinates=held), coordinates.pooled[None], []
    shares = family.expect(points, data.counts, NO_PRIOR).shares
    for _ in range(4):
        points = maximise(family, points + step, shares, PRIOR)
        values.append(family.q(points, shares, PRIOR)[0][0])
    _, earlier, last = np.diff(values)
    return bool(last > 0.3 and abs(last - earlier) < 0.1 * last)
