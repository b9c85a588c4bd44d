"""Squared distances and scatter matrices, for many components at once.

Both come from matrix products with (1, x), so that one product serves every start. x is measured
from the middle row, which keeps its digits under a large offset.
"""

from collections.abc import Iterator
from functools import cache
from math import prod

import numpy as np

from ppl_em.data.observations import Array

BLOCK = 2**17  # numbers at a time, so that they stay in the cache
MOST_CANCELLATION = 1e4

_upper_triangle = cache(np.triu_indices)


def _middle(values: Array) -> Array:
    middle = values[..., values.shape[-2] // 2, None, :]
    if np.isnan(middle).any():  # a blank
        return np.nan_to_num(np.fmax.reduce(values, axis=-2, keepdims=True))
    return middle


def _blocks(values: Array, per_cell: int) -> Iterator[tuple[slice, Array]]:
    """(1, x) for a block of cells at a time: (..., 1 + D, cell)."""
    *batch, cells, columns = values.shape
    length, middle = max(BLOCK // per_cell, 16 if batch else 256), _middle(values).mT
    for first in range(0, cells, length):
        part = slice(first, first + length)
        x = np.empty((*batch, columns + 1, min(length, cells - first)))
        x[..., 0, :] = 1
        np.subtract(values[..., part, :].mT, middle, out=x[..., 1:, :])
        yield part, x


def squared_distances(values: Array, mu: Array, whitening: Array) -> Array:
    """|W (x − mu)|² for values (..., cell, D) and W (..., K, D, D): (..., K, cell)."""
    offset = whitening @ (_middle(values) - mu)[..., None]
    *shape, columns, _ = offset.shape
    linear = np.concatenate([offset, np.broadcast_to(whitening, (*shape, columns, columns))], -1)
    linear = linear.reshape(*shape[: values.ndim - 2], -1, columns + 1)
    distances = np.empty((*shape, values.shape[-2]))
    for part, x in _blocks(values, offset.size):
        z = (linear @ x).reshape(*shape, columns, -1)
        np.einsum("...dc,...dc->...c", z, z, out=distances[..., part])
    return distances


def scatter(values: Array, shares: Array) -> tuple[Array, Array, Array]:
    """Each component's size, its mean, and Σ share · (x − mean)(x − mean)ᵀ."""
    *batch, _, columns = values.shape
    pairs, halves = _upper_triangle(columns + 1), np.zeros(())
    for part, x in _blocks(values, prod(batch) * len(pairs[0])):
        products = np.empty((*batch, len(pairs[0]), x.shape[-1]))
        for j, first in enumerate(pairs[0].searchsorted(range(columns + 1))):
            own = products[..., first : first + columns + 1 - j, :]
            np.multiply(x[..., j, None, :], x[..., j:, :], out=own)
        halves = halves + shares[..., part] @ products.mT
    sums = np.empty((*halves.shape[:-1], columns + 1, columns + 1))
    sums[..., *pairs] = sums.mT[..., *pairs] = halves
    size, first, second = sums[..., 0, 0], sums[..., 0, 1:], sums[..., 1:, 1:]
    shift = first / np.maximum(size, 1e-300)[..., None]
    mean, squares = _middle(values) + shift, second - shift[..., :, None] * first[..., None, :]

    # That loses digits for a component that is narrow and far out, which is done the plain way.
    before, after = (np.diagonal(each, axis1=-2, axis2=-1) for each in (second, squares))
    for index in np.argwhere((before > MOST_CANCELLATION * after).any(axis=-1)):
        own = np.broadcast_to(shares, size.shape + shares.shape[-1:])[*index]
        rows = np.broadcast_to(values, size.shape[:-1] + values.shape[-2:])[*index[:-1]]
        deviations = (rows - mean[*index]).T
        squares[*index] = (deviations * own) @ deviations.T
    return size, mean, (squares + squares.mT) / 2
