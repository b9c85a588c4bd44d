"""Squared distances and scatter matrices, for many components at once.

Both come from matrix products with (1, x), so that one product serves every start. x is measured
from the middle row, which keeps its digits under a large offset.
"""

from collections.abc import Iterator

import numpy as np

from ppl_em.data.observations import Array

BLOCK = 2**17  # numbers at a time, so that they stay in the cache
MOST_CANCELLATION = 1e4


def outer(a: Array, b: Array) -> Array:
    return a[..., :, None] * b[..., None, :]


def _middle(values: Array) -> Array:
    return values[..., values.shape[-2] // 2, None, :]


def _blocks(values: Array, per_cell: int) -> Iterator[tuple[slice, Array]]:
    """(1, x) for a block of cells at a time: (..., 1 + D, cell)."""
    length = max(BLOCK // per_cell, 256)
    for first in range(0, values.shape[-2], length):
        part = slice(first, first + length)
        *batch, cells, columns = values[..., part, :].shape
        x = np.empty((*batch, 1 + columns, cells))
        x[..., 0, :] = 1
        np.subtract(values[..., part, :].mT, _middle(values).mT, out=x[..., 1:, :])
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
    width = values.shape[-1] + 1
    (j, k), halves = np.tri(width).nonzero(), np.zeros(())
    for part, x in _blocks(values, len(j)):
        products = np.empty((*x.shape[:-2], len(j), x.shape[-1]))
        for row, start in enumerate(np.flatnonzero(k == 0)):
            own = products[..., start : start + row + 1, :]
            np.multiply(x[..., row, None, :], x[..., : row + 1, :], out=own)
        halves = halves + shares[..., part] @ products.mT
    sums = np.empty((*shares.shape[:-1], width, width))
    sums[..., j, k] = sums[..., k, j] = halves
    size, first, second = sums[..., 0, 0], sums[..., 0, 1:], sums[..., 1:, 1:]
    shift = first / np.maximum(size, 1e-300)[..., None]
    mean, squares = _middle(values) + shift, second - outer(shift, first)

    # That loses digits for a component that is narrow and far out, which is done the plain way.
    lost = np.diagonal(second > MOST_CANCELLATION * squares, 0, -2, -1).any(axis=-1)
    for index in np.argwhere(lost):
        deviations = (values[*index[: values.ndim - 2]] - mean[*index]).T
        squares[*index] = (deviations * shares[*index]) @ deviations.T
    return size, mean, (squares + squares.mT) / 2
