"""Reductions and linear algebra. Matrices are the last two axes, and the others are a batch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ppl_em.evaluator.loop import Step
from ppl_em.evaluator.tape import ONE, SHORTEST_RUN, ZERO, Places, Tape, Taped


def reduced(
    tape: Tape, combine: Callable[..., Taped], x: Taped, axis: Any, is_sum: bool = False
) -> Taped:
    """Combine the entries along an axis, along several, or with None along all."""
    every = np.arange(x.places.ndim)
    axes = (every if axis is None else every[np.array(axis, int).ravel()]).tolist()
    while axes:
        shape = x.places.shape
        longest = max(axes, key=shape.__getitem__)
        if is_sum and shape[longest] == max(shape) >= SHORTEST_RUN:
            x = tape.sum(x, longest)
        else:
            terms = np.moveaxis(x.places, longest, 0)
            while half := len(terms) // 2:
                pairs = combine(Taped(terms[:half]), Taped(terms[half : 2 * half]))
                terms = np.concatenate([pairs.places, terms[2 * half :]])
            x = Taped(np.asarray(terms[0]))
        axes = [each - (each > longest) for each in axes if each != longest]
    return x


def total(tape: Tape, x: Taped, axis: int) -> Taped:
    return reduced(tape, partial(tape.step, Step.ADD), x, axis, is_sum=True)


def _step(tape: Tape, step: Step, *operands: Places) -> Places:
    return tape.step(step, *map(Taped, operands)).places


def _dot(tape: Tape, op: Any, x: Places, y: Places) -> Taped:
    if not x.size or not y.size:
        return Taped(np.full((np.zeros(x.shape) @ np.zeros(y.shape)).shape, ZERO))
    products = _step(tape, Step.MULTIPLY, x[..., None], y[..., None, :, :])
    return total(tape, Taped(products), -2)


def _cholesky(tape: Tape, op: Any, matrix: Places) -> Taped:
    """Each column of the factor, and then what it leaves of the matrix."""
    left, factor = matrix if op.lower else matrix.mT, np.full(matrix.shape, ZERO)
    for j in range(matrix.shape[-1]):
        root = _step(tape, Step.SQRT, left[..., :1, 0])
        column = _step(tape, Step.DIVIDE, left[..., 1:, 0], root)
        factor[..., j:, j] = np.concatenate([root, column], axis=-1)
        outer = _step(tape, Step.MULTIPLY, column[..., :, None], column[..., None, :])
        left = _step(tape, Step.SUBTRACT, left[..., 1:, 1:], outer)
    return Taped(factor if op.lower else factor.mT)


def _solve_triangular(tape: Tape, op: Any, matrix: Places, right: Places) -> Taped:
    """By substitution. An upper triangle is a lower one read backwards."""
    right = right[..., None] if op.b_ndim == 1 else right
    order = slice(None, None, 1 if op.lower else -1)
    matrix, left, rows = matrix[..., order, order], right[..., order, :], []
    for j in range(matrix.shape[-1]):
        inverse = np.array(ONE)
        if not op.unit_diagonal:
            inverse = _step(tape, Step.DIVIDE, inverse, matrix[..., j, j, None, None])
        rows.append(_step(tape, Step.MULTIPLY, left[..., :1, :], inverse))
        known = _step(tape, Step.MULTIPLY, matrix[..., j + 1 :, j, None], rows[-1])
        left = _step(tape, Step.SUBTRACT, left[..., 1:, :], known)
    solution = np.concatenate(rows, axis=-2)[..., order, :]
    return Taped(solution[..., 0] if op.b_ndim == 1 else solution)


OPERATIONS: dict[str, Callable[..., Taped]] = {
    "Dot": _dot,
    "Cholesky": _cholesky,
    "SolveTriangular": _solve_triangular,
}
