"""What a built-in family declares, found for a user's model by evaluating it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice, permutations, product

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Data
from ppl_em.model.parameters import Packing
from ppl_em.model.user.family import UserFamily
from ppl_em.model.user.graph import PRIOR


@dataclass(frozen=True, eq=False)
class Structure:
    """What reading the model showed of its components and its prior."""

    describes: NDArray[np.bool_]  # as in `Mixture`
    # For each pair that the likelihood treats alike, the map by which `swapped` exchanges them.
    swaps: dict[tuple[int, int], Array] = field(default_factory=dict)
    alike: tuple[tuple[int, int], ...] = ()  # the pairs that the prior treats alike as well
    unnamed: tuple[tuple[int, int], ...] = ()  # those that only the weights' prior tells apart
    sticks: str = ""  # the variable, if any, that gives the weights by breaking a stick
    flat: bool = False
    unbounded: str | None = None  # where the posterior density has no limit, in words
    hierarchy: str | None = None  # why the priors are part of the model, in words
    priors: dict[str, str] = field(default_factory=dict)  # as PyMC prints them
    text: str = ""  # the whole model, likewise


def swapped(vectors: Array, swap: Array, sticks: slice | None) -> Array:
    """By an affine map, which takes the weights in place of the `sticks` that give them."""
    if sticks is None:
        return vectors @ swap[:-1] + swap[-1]
    vectors = vectors.copy()
    vectors[..., sticks][..., 1:] *= np.cumprod(1 - vectors[..., sticks], axis=-1)[..., :-1]
    vectors = swapped(vectors, swap, None)
    weights = vectors[..., sticks]
    weights /= np.maximum(1 - weights.cumsum(axis=-1), 0) + weights + 1e-300
    return vectors


def find_structure(family: UserFamily, data: Data, hierarchy: str | None) -> Structure:
    packing, count = family.packed, family.size[1]
    vectors = family.to_vectors(family.generic_points(3))
    terms, changes = family.terms(vectors), family.changes(vectors[0])
    describes, weighs = changes[0].any(axis=2).T, changes[1].any(axis=(1, 2))

    def log_prior(at: Array) -> Array:
        return family.expect(family.to_points(at), PRIOR).objective

    def keeps_prior(others: Array) -> bool:
        return np.allclose(log_prior(others), log_prior(vectors), 1e-9, 1e-8)

    def swaps_with(sticks: str) -> dict[tuple[int, int], Array]:
        found = {}
        for j, k in combinations(range(count), 2):
            order = np.arange(count)
            order[[j, k]] = k, j
            for swap in _candidate_swaps(packing, describes, order):
                others = swapped(vectors, swap, packing.slices.get(sticks))
                if np.allclose(family.terms(others), terms[:, :, order], 1e-8, 1e-8):
                    found[j, k] = swap
                    if keeps_prior(others):
                        break
        return found

    names = [name for name, at in packing.slices.items() if weighs[at].sum() == count - 1 > 1]
    sticks, swaps = max(((x, swaps_with(x)) for x in ("", *names)), key=lambda each: len(each[1]))
    images = {pair: swapped(vectors, swaps[pair], packing.slices.get(sticks)) for pair in swaps}
    return Structure(
        describes,
        swaps,
        # To swap sticks is not to swap equal volumes, so equal densities are not equal chances.
        alike=tuple(pair for pair in swaps if keeps_prior(images[pair]) and not sticks),
        unnamed=tuple(x for x in swaps if keeps_prior(np.where(weighs, vectors, images[x]))),
        sticks=sticks,
        flat=bool(np.ptp(log_prior(vectors)) < 1e-10) and not sticks,
        unbounded=_unbounded(family, data),
        hierarchy=hierarchy
        or _random_effects(family, changes.swapaxes(0, 1).reshape(len(weighs), -1)),
    )


def _random_effects(family: UserFamily, changes: Array) -> str | None:
    """In `tau * z` or `a + z[group]`, z can undo any change in the other. Only a prior stops it.

    `changes` (entry, term) is what each entry does to the components, before they are mixed.
    """
    slices, (lower, _) = family.packed.slices, family.packed.bounds
    for (name, at), (other, there) in permutations(slices.items(), 2):
        size = at.stop - at.start
        grouped, scaled = size > family.size[1], np.isfinite(lower[there]).any()
        if size > max(1, there.stop - there.start - scaled) and (grouped or scaled):
            undone = changes[at].T @ np.linalg.lstsq(changes[at].T, changes[there].T)[0]
            left = np.linalg.norm(undone.T - changes[there], axis=1)
            if (left < 1e-5 * np.linalg.norm(changes[there], axis=1)).any():
                return f"only the prior of {name} sets it apart from {other}"
    return None


def _candidate_swaps(packing: Packing, describes: NDArray, order: NDArray) -> Iterator[Array]:
    """Affine maps that might exchange two components. Each is then put to the test."""
    size = describes.shape[1]
    j, k = np.flatnonzero(order != np.arange(len(order)))
    first, second = describes[j] & ~describes[k], describes[k] & ~describes[j]
    if first.sum() != second.sum():
        return
    # Row i of a map is the image of entry i's unit vector, and the last row is the constant.
    basis = np.eye(size + 1, size)
    basis[:, first], basis[:, second] = basis[:, second], basis[:, first]
    # What describes neither is a weight, a coefficient of the weights or part of a prior.
    others = [name for name, at in packing.slices.items() if not describes[:, at].any()]
    parts = packing.unpack(basis)
    for choice in islice(product(*(_exchanged(parts[name], order) for name in others)), 200):
        yield packing.pack(parts | dict(zip(others, choice, strict=True)))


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


def _unbounded(family: UserFamily, data: Data) -> str | None:
    """Where the posterior density grows without limit, such as "'tau' nears 0"."""
    packing, point = family.packed, family.generic_points(1)[0]
    names = [each.name for each, _ in packing.entries]
    vector = family.to_vectors(point)
    vectors = [vector]
    in_priors = ~(family.coordinates.linear | family.coordinates.in_likelihood)
    for step in 3.0 * np.eye(len(point))[in_priors]:
        entry = np.abs(family.to_vectors(point + step) - vector).argmax()
        for direction, bound in zip((-step, step), packing.bounds, strict=True):
            if _is_funnel(family, data, direction):
                return f"{names[entry]!r} nears {bound[entry]:g}"
            # Other priors change their shape with it, as Beta(1, alpha) does below alpha = 1.
            vectors.append(family.to_vectors(point + direction))

    for vector, bound in product(vectors, packing.bounds):
        for entry in np.flatnonzero(np.isfinite(bound)):
            near = np.tile(vector, (2, 1))
            near[:, entry] = bound[entry] + (vector - bound)[entry] * np.array([1e-9, 1e-12])
            far, close = family.expect(family.to_points(near), PRIOR, data.counts).objective
            if close > far + 1e-3 + 1e-12 * abs(far):
                return f"{names[entry]!r} nears {bound[entry]:g}"
    return None


def _is_funnel(family: UserFamily, data: Data, step: Array) -> bool:
    """Whether the density rises steadily along this step, as the other variables follow it.

    So it does where the scale of a prior shrinks, and all that it governs gather at its centre.
    """
    point, values = family.coordinates.pooled, []
    for _ in range(4):
        point = point + step
        surface = family.surface(PRIOR, data.counts).with_fixed(step != 0, point)
        point = surface.uphill(point, gain=1e-6)
        values.append(surface.height(point))
    _, earlier, last = np.diff(values)
    return bool(last > 0.3 and abs(last - earlier) < 0.1 * last)
