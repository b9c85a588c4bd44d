"""One guarded Newton step, batched over runs: the M-step wherever there is no formula.

A step that raises Q is enough for EM to climb (Lange 1995).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.parameters import Parameter, Params

BLOCK = 2**17  # numbers in one pass, so that memory does not grow with rows × terms
DIFFERENCE = 1e-4  # in natural units; it balances rounding and truncation in a second derivative
SHORT_STEP = 0.01  # in natural units; so near, any smooth Q is as good as quadratic
LONGEST_STEP = 2.0  # in natural units; Q is seldom near its quadratic beyond that
MOST_CUTS = 12  # of a step that lowers Q; after them it is not taken


def gram(weights: Array, design: Array) -> Array:
    """Σ over rows of weight · x xᵀ: (..., K, row) and (..., row, term) to (..., K, term, term)."""
    step = max(BLOCK * weights.shape[-1] // (weights.size * design.shape[-1]), 2_000)
    total: Array = np.zeros(())
    for first in range(0, weights.shape[-1], step):
        part = design[..., None, first : first + step, :]
        total = total + (weights[..., None, first : first + step] * part.mT) @ part
    return total


def newton(gradient: Array, information: Array, fixed: Array | None = None) -> Array:
    """The step (..., n) to the top of a quadratic, such that fixed @ step = 0.

    A little is added to the diagonal, so that a coefficient on which nothing bears stays put.
    """
    identity = np.eye(gradient.shape[-1])
    information = information * (1 + 1e-13 * identity) + 1e-11 * identity
    if fixed is None:
        return solve(information, gradient[..., None])[..., 0]
    fixed = np.broadcast_to(fixed, information.shape)
    fixed = fixed / (np.abs(fixed).max(axis=-1, keepdims=True) + 1e-300)
    both = solve(information, np.concatenate([gradient[..., None], fixed.mT], axis=-1))
    step, pushes = both[..., :1], both[..., 1:]
    unused = identity * ~fixed.any(axis=-1, keepdims=True)
    multipliers = solve(fixed @ pushes + unused, fixed @ step)
    return (step - pushes @ multipliers)[..., 0]


def solve(matrix: Array, right: Array) -> Array:
    try:
        return np.linalg.solve(matrix, right).astype(float, copy=False)
    except np.linalg.LinAlgError:  # one broken run must not stop the batch
        return np.linalg.pinv(np.nan_to_num(matrix, posinf=0, neginf=0)) @ right


def guard(length: Array, sure: float, gain: Callable[[Array], Array]) -> Array:
    """The share of each step that raises Q, whose `gain` is worked out beyond a `sure` length."""
    share = np.ones(length.shape)
    for _ in range(MOST_CUTS):
        losing = share * length > sure
        if losing.any():
            losing &= ~(gain(share) >= 0)
        if not losing.any():
            return share
        # Under a log or logit link, a step cut from m to 1 + log m always gains (Bach 2010).
        share = np.where(losing, np.minimum(share / 2, (1 + np.log1p(length)) / length), share)
    return np.where(losing, 0, share)


def central_differences(
    function: Callable[[Array], Array], point: Array, step: Array | float = DIFFERENCE
) -> tuple[Array, Array]:
    """The first derivative of an entrywise function, and minus its second."""
    up, here, down = function(point + step), function(point), function(point - step)
    return (up - down) / (2 * step), (2 * here - up - down) / step**2


@np.errstate(invalid="ignore")  # where Q is flat, there is no step
def improve(
    each: Parameter,
    kernels: Callable[[Params], Array],
    params: Params,
    shares: Array,
    prior: Any,
    derivatives: tuple[Array, Array] | None = None,
) -> Params:
    """A step for a parameter that is one number for each component, taken on its free scale.

    `derivatives` are the first of the kernels on that scale, and minus the second.
    """

    def log_prior(point: Array) -> Array:
        value = each.support.from_free(point)
        return prior[each.name].log_densities(value)[0] if prior else np.zeros(point.shape)

    def q(point: Array) -> Array:
        total = np.vecdot(shares, kernels(params | {each.name: each.support.from_free(point)}))
        return (total.sum(axis=-1, keepdims=True) if each.shared else total) + log_prior(point)

    point = each.support.to_free(params[each.name])
    gradient, information = central_differences(log_prior if derivatives else q, point)
    if derivatives:
        gradient = gradient + np.vecdot(shares, derivatives[0])
        information = information + np.vecdot(shares, derivatives[1])
    step = np.nan_to_num(gradient / np.maximum(information, np.abs(gradient) / LONGEST_STEP))
    step *= guard(abs(step), SHORT_STEP, lambda share: q(point + share * step) - q(point))
    return {each.name: each.support.from_free(point + step)}
