"""Coordinates in which the ridge of overlapping coins is straight.

Many trials fix the overall chance of heads sharply and little else. In (weights, p) that is a
thin, curved sheet, which NUTS can only creep along. The same joint table of coin and side can be
written the other way round: P(coin | heads), P(coin | tails) and P(heads). There the overall
chance is an axis. The model and its posterior are unchanged.

A point is K − 1 log odds given heads, K − 1 given tails, and the log odds of heads.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy.special import expit, log_expit, log_softmax, logsumexp

from ppl_em.data.observations import Array
from ppl_em.model.parameters import Params, Support
from ppl_em.model.specify import Model


def helps(model: Model) -> bool:
    """Whether each component is one free chance, and trials outnumber the flips in each.

    With a few long trials it is each p that is sharp, and PyMC's own coordinates are better.
    """
    mixture, cells = model.mixture, model.cells
    first, *others = mixture.family.parameters
    if others or first.dims or first.support is not Support.UNIT or first.shared or mixture.fixed:
        return False
    if mixture.formulas:
        return False
    trials = cells.counts.sum()
    return bool(cells.counts @ mixture.family.divisor(cells.values) / trials <= 20 + trials)


def pymc_values(point: Any, components: Any) -> tuple[list[Any], Any]:
    """Symbolically: PyMC's values for the weights and p, and log |∂(weights, p) / ∂point|."""
    given_heads, given_tails, odds = pt.split(point, [components - 1] * 2 + [1], n_splits=3)
    heads, tails = (
        pt.special.log_softmax(pt.concatenate([given, [0.0]]), axis=0) - pt.softplus(sign * odds[0])
        for given, sign in ((given_heads, -1), (given_tails, 1))
    )
    log_weights = tails + pt.softplus(heads - tails)
    simplex = log_weights[:-1] - log_weights.mean()
    return [simplex, heads - tails], (heads + tails - log_weights).sum()


def to_points(weights: Array, p: Array) -> Array:
    heads, tails = np.log(weights) + np.log(p), np.log(weights) + np.log1p(-p)
    odds = logsumexp(heads, axis=-1, keepdims=True) - logsumexp(tails, axis=-1, keepdims=True)
    given = [side[..., :-1] - side[..., -1:] for side in (heads, tails)]
    return np.concatenate([*given, odds], axis=-1)


def to_params(points: Array, name: str) -> Params:
    odds = points[..., -1:]
    heads, tails = (
        log_softmax(np.concatenate([given, 0 * odds], axis=-1), axis=-1) + log_expit(sign * odds)
        for given, sign in zip(np.split(points[..., :-1], 2, axis=-1), (1, -1), strict=True)
    )
    weights = np.exp(heads) + np.exp(tails)
    return {"weights": weights / weights.sum(axis=-1, keepdims=True), name: expit(heads - tails)}
