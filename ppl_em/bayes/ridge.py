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

from ppl_em.bayes.coordinates import Coordinates, joined
from ppl_em.model.parameters import Support
from ppl_em.model.specify import Model

FEW_FLIPS = 20  # trials no longer than this leave each p vague, however few there are


def helps(model: Model) -> bool:
    """Whether each component is one free chance, and trials outnumber the flips in each.

    With a few long trials it is each p that is sharp, and PyMC's own coordinates are better.
    """
    mixture, cells = model.mixture, model.cells
    first, *others = mixture.family.parameters
    if others or first.dims or first.support is not Support.UNIT or first.shared:
        return False
    if mixture.fixed or mixture.formulas or mixture.components == 1:
        return False
    trials = cells.counts.sum()
    return bool(cells.counts @ mixture.family.divisor(cells.values) / trials <= FEW_FLIPS + trials)


def coordinates(weights: Any, p: Any) -> Coordinates:
    """From the stand-ins for these two variables. `heads` and `tails` are log P(coin, side)."""
    heads, tails = pt.log(weights) + pt.log(p), pt.log(weights) + pt.log1p(-p)
    odds = pt.log((weights * p).sum() / (weights * (1 - p)).sum())
    free = joined([heads[:-1] - heads[-1], tails[:-1] - tails[-1], odds])

    (count,) = p.type.shape
    point = pt.tensor(shape=(2 * count - 1,))
    heads = _log_chances(point[: count - 1]) + pt.log(pt.sigmoid(point[-1]))
    tails = _log_chances(point[count - 1 : -1]) + pt.log(pt.sigmoid(-point[-1]))
    natural = {weights: pt.exp(heads) + pt.exp(tails), p: pt.sigmoid(heads - tails)}
    return Coordinates(point, natural, (heads + tails - pt.log(natural[weights])).sum(), free)


def _log_chances(log_odds: Any) -> Any:
    """The last coin's log odds are 0."""
    (free,) = log_odds.type.shape
    return pt.special.log_softmax(log_odds @ np.eye(free, free + 1), axis=0)
