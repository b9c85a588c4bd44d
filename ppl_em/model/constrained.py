"""Parameters whose entries are not free one by one: sets of probabilities, and covariances."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model.parameters import Parameter, Params


@cache
def _layout(sizes: tuple[int, ...]) -> tuple[Indices, Indices]:
    """Each group's first entry, and each entry's group."""
    return np.cumsum(sizes) - sizes, np.arange(len(sizes)).repeat(sizes)


def sum_within(values: Array, sizes: tuple[int, ...]) -> Array:
    """For each entry of the last axis, the sum of its group. Groups are runs of these sizes."""
    firsts, groups = _layout(sizes)
    return np.add.reduceat(values, firsts, axis=-1).take(groups, axis=-1)


@dataclass(frozen=True)
class Probabilities(Parameter):
    """Along its last axis are groups of these sizes, each of which sums to one."""

    sizes: tuple[int, ...] = ()

    def free_entries(self, shape: tuple[int, ...]) -> Indices:
        """As with the weights, the last of each group is left out."""
        return np.delete(np.arange(*shape), np.cumsum(self.sizes) - 1)

    def from_numbers(self, numbers: Array, shape: tuple[int, ...]) -> Array:
        value, lasts = np.zeros(numbers.shape[:-1] + shape), np.cumsum(self.sizes) - 1
        value[..., self.free_entries(shape)] = numbers
        value[..., lasts] = 1 - sum_within(value, self.sizes)[..., lasts]
        return value

    def directions(self, params: Params) -> Array:
        """Each entry trades against the largest of its group, which is never on the edge at 0."""
        value, (firsts, groups) = params[self.name], _layout(self.sizes)
        largest, identity = np.lexsort([-value, groups])[firsts], np.eye(len(value))
        trades = (identity - identity[largest[groups]]) * self.natural_scale(params)[:, None]
        return np.delete(trades, largest, axis=0)

    def fault(self, value: Array) -> str | None:
        whole = np.allclose(sum_within(value, self.sizes), 1, rtol=0, atol=1e-9)
        return None if whole else "sum to 1 over the answers of each item"

    def feasible(self, value: Array) -> Array:
        return value / sum_within(value + 1e-300, self.sizes)


@dataclass(frozen=True)
class Mean(Parameter):
    """A vector whose `scale` is a covariance matrix."""

    can_be_fixed = one_unit = False

    def natural_scale(self, params: Params) -> Array:
        return standard_deviations(params[str(self.scale)])

    def directions(self, params: Params) -> Array:
        return _root(params[str(self.scale)]).T


@dataclass(frozen=True)
class Covariance(Parameter):
    """A symmetric matrix: "full", "diag" (no correlations) or "spherical" (one variance)."""

    structure: str = "full"

    can_be_fixed = one_unit = False

    def bounds(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        lowest = np.where(np.eye(shape[-1]), 0.0, -np.inf)
        return np.broadcast_to(lowest, shape), np.full(shape, np.inf)

    def natural_scale(self, params: Params) -> Array:
        sds = standard_deviations(params[self.name])
        return sds[..., :, None] * sds[..., None, :]

    def free_entries(self, shape: tuple[int, ...]) -> Indices:
        """The upper triangle row by row, the diagonal, or the first variance."""
        size = shape[-1]
        free = np.flatnonzero(np.tri(size).T if self.structure == "full" else np.eye(size))
        return free[:1] if self.structure == "spherical" else free

    def from_numbers(self, numbers: Array, shape: tuple[int, ...]) -> Array:
        if self.structure != "full":
            return numbers[..., None] * np.eye(shape[-1])
        value = np.zeros(numbers.shape[:-1] + shape)
        value[..., *np.triu_indices(shape[-1])] = numbers
        return value + np.triu(value, 1).mT

    def directions(self, params: Params) -> Array:
        """Along the axes of the ellipsoid, so that no small step leaves the positive matrices."""
        cov, root = params[self.name], _root(params[self.name])
        each = self.from_numbers(np.eye(len(self.free_entries(cov.shape))), cov.shape)
        return (root @ each @ root.T).reshape(len(each), -1)

    def fault(self, value: Array) -> str | None:
        if not np.allclose(self.feasible(value), value, rtol=1e-9, atol=0):
            return f"be symmetric, and {self.structure!r} in form"
        return None if np.isfinite(whiten(value)[1]).all() else "be positive definite"

    def feasible(self, value: Array) -> Array:
        return project((value + value.mT) / 2, self.structure)


def _root(cov: Array) -> Array:
    """L with L Lᵀ = cov."""
    return cov @ whiten(cov)[0].mT


def standard_deviations(cov: Array) -> Array:
    return np.sqrt(np.maximum(np.diagonal(cov, axis1=-2, axis2=-1), 0))


def project(matrices: Array, structure: str) -> Array:
    """The nearest matrices that have this structure."""
    if structure == "full":
        return matrices
    variances = np.diagonal(matrices, axis1=-2, axis2=-1)
    if structure == "spherical":
        variances = variances.mean(axis=-1, keepdims=True)
    return variances[..., None] * np.eye(matrices.shape[-1])


@np.errstate(all="ignore")
def whiten(cov: Array) -> tuple[Array, Array]:
    """W with W cov Wᵀ = I, and log det cov. NaN where a matrix is not positive definite.

    This is Cholesky's elimination. NumPy's own refuses a whole batch for one such matrix.
    """
    size = cov.shape[-1]
    rows = np.concatenate([cov, np.broadcast_to(np.eye(size), cov.shape)], axis=-1)
    for j in range(size):
        rows[..., j, :] /= np.sqrt(rows[..., j, j, None])
        rows[..., j + 1 :, :] -= rows[..., j, j + 1 : size, None] * rows[..., j, None, :]
    whitening = rows[..., size:]
    return whitening, -2 * np.log(np.diagonal(whitening, axis1=-2, axis2=-1)).sum(axis=-1)
