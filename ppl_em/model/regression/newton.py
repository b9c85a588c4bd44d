"""One guarded Newton step: the M-step for coefficients, batched over runs.

Coefficients are those of columns that have been centred and scaled.
"""

from collections.abc import Callable

import numpy as np

from ppl_em.data.observations import Array


def scaling(matrix: Array, counts: Array) -> Array:
    """A with coefficients @ A those of the centred and scaled columns, the intercept first."""
    mean = counts @ matrix / counts.sum()
    result = np.diag([1.0, *np.sqrt(counts @ (matrix - mean) ** 2 / counts.sum())])
    result[1:, 0] = mean
    return result


def standardised(matrix: Array, scaling: Array) -> Array:
    """A column of ones, then the columns (..., row, term) centred and scaled."""
    columns = (matrix - scaling[1:, 0]) / np.diag(scaling)[1:]
    return np.concatenate([np.ones((*columns.shape[:-1], 1)), columns], axis=-1)


def unscaling(scaling: Array) -> Array:
    """The inverse, with exact zeros."""
    inverse = np.diag(1 / np.diag(scaling))
    inverse[1:, 0] = -scaling[1:, 0] / np.diag(scaling)[1:]
    return inverse


def newton(slope: Array, information: Array, held: Array | None = None) -> Array:
    """The step (..., n) to the top of a quadratic, with held @ step = 0. A zero row holds nothing.

    A little is added to the diagonal, so that a coefficient on which nothing bears stays put.
    """
    identity = np.eye(slope.shape[-1])
    information = information * (1 + 1e-13 * identity) + 1e-11 * identity
    if held is None:
        return _solve(information, slope[..., None])[..., 0]
    held = np.broadcast_to(held, information.shape)
    held = held / (np.abs(held).max(axis=-1, keepdims=True) + 1e-300)
    both = _solve(information, np.concatenate([slope[..., None], held.mT], axis=-1))
    step, pushes = both[..., :1], both[..., 1:]
    multipliers = _solve(held @ pushes + identity * ~held.any(axis=-1, keepdims=True), held @ step)
    return (step - pushes @ multipliers)[..., 0]


def _solve(matrix: Array, right: Array) -> Array:
    try:
        return np.linalg.solve(matrix, right).astype(float, copy=False)
    except np.linalg.LinAlgError:  # one broken run must not stop the batch
        return np.linalg.pinv(np.nan_to_num(matrix, posinf=0, neginf=0)) @ right


def guard(longest: Array, gain: Callable[[], Array]) -> Array | float:
    """The share of a step that is sure to raise Q. `longest` is the most that it moves a predictor.

    Under the logit and log links a move of m changes the curvature by a factor of at most e^m
    (Bach 2010). So a step within 1 always gains, and so does one cut from m to 1 + log m. A longer
    step is kept whole only if the `gain` in Q that it gives has been worked out, and is positive.
    """
    if not (far := longest > 1).any():
        return 1.0
    return np.where(far & ~(gain() >= 0), (1 + np.log(longest)) / longest, 1.0)
