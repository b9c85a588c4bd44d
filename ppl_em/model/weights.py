"""The hidden coin: weights that are the same for all cells, or a multinomial logit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model.cells import Cells
from ppl_em.model.family import log
from ppl_em.model.newton import BLOCK, gram, guard, newton
from ppl_em.model.parameters import WEIGHTS, Packing, Parameter, Params, hold
from ppl_em.model.predictor import LinearPredictor
from ppl_em.model.priors import Dirichlet, Distribution


@dataclass(frozen=True)
class ConstantWeights:
    """Component k is picked with probability weights[k]."""

    parameter = WEIGHTS  # the one that is estimated
    predictor = None

    def packing(self, own: Packing) -> Packing:
        """A family's packing, with any parameters that the weights add."""
        return own

    def log(self, params: Params, cells: Cells) -> Array:
        """(..., K, cell), or (..., K, 1) if they are the same for all cells."""
        return log(params["weights"])[..., None]

    def m_step(
        self, cells: Cells, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        """Each component's share of the data. A Dirichlet prior adds alpha − 1 observations."""
        sizes = shares.sum(axis=-1)
        if prior is not None:
            sizes = sizes + (prior.alpha - 1)
        return {"weights": sizes / sizes.sum(axis=-1, keepdims=True)}

    def constant(self, weights: Array) -> Params:
        """The parameters that give every cell these weights."""
        return {"weights": weights}

    def completed(self, params: Params, cells: Cells) -> Params:
        """With `weights` worked out, where that is not the parameter that is estimated."""
        return params

    def prior(self, cells: Cells, components: int, strength: float) -> Distribution:
        return Dirichlet(np.full(components, float(strength)))

    def scores(self, params: Params, cells: Cells) -> tuple[Array, Indices]:
        """The gradient (K, n, cell) of each log weight, and its entries (K, n) of `parameter`."""
        weights = params["weights"][:, None]
        return (1 / weights * np.ones(len(cells)))[:, None], np.arange(len(weights))[:, None]

    def information(self, params: Params, cells: Cells, shares: Array) -> Array:
        """Minus the Hessian of Σ shares · log weight."""
        return np.diag(shares.sum(axis=-1) / params["weights"] ** 2)

    def following(self, params: Params, cells: Cells, moves: Params) -> Params:
        """Small moves (move, ...) of `parameter`, with those of `weights` that follow."""
        return moves


@dataclass(frozen=True, eq=False)
class LogitWeights:
    """Log odds against the first component, linear in covariates. `weights` is their average.

    The methods are those of `ConstantWeights`.
    """

    terms: tuple[str, ...]
    scaling: Array

    @cached_property
    def predictor(self) -> LinearPredictor:
        naming = "weight_coef", "weight_term", "log odds against the first", r"\alpha"
        return LinearPredictor(*naming, self.terms, (), self.scaling)

    @property
    def parameter(self) -> Parameter:
        return self.predictor.parameters[0]

    def packing(self, own: Packing) -> Packing:
        return Packing((*own.parameters, self.parameter), own.coords | self.predictor.coords)

    def log(self, params: Params, cells: Cells) -> Array:
        return log_softmax(self.predictor(params, _design(cells)))

    def m_step(
        self, cells: Cells, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        """One Newton step. With no `current`, the best weights that ignore the covariates."""
        if current is None or shares.shape[-2] == 1:
            params = self.constant(
                ConstantWeights().m_step(cells, shares, None, None, {})["weights"]
            )
        else:
            params = self._newton_step(cells, shares, current, prior, fixed)
        return self.completed(hold(params, fixed), cells)

    def _newton_step(
        self, cells: Cells, shares: Array, params: Params, prior: Any, fixed: Params
    ) -> Params:
        design, scaled = _design(cells), self.predictor.scaled(params)
        (*batch, count, _), logs = scaled.shape, self.log(params, cells)
        chances, sizes = np.exp(logs[..., 1:, :]), shares.sum(axis=-2, keepdims=True)
        gradient = (shares[..., 1:, :] - sizes * chances) @ design
        information = _logit_information(chances, sizes, design)
        precision = 0.0 if prior is None else (prior.sd[0] * np.diag(self.scaling)) ** -2.0
        if prior is not None:
            gradient = gradient - precision * _zero_sum(scaled)[..., 1:, :]
            information = information + np.kron(np.eye(count - 1) - 1 / count, np.diag(precision))
        rows = None
        if "weight_coef" in fixed:
            mask = ~np.isnan(fixed["weight_coef"][..., 1:, :])
            rows = mask.reshape(*mask.shape[:-2], -1, 1)
            rows = rows * np.kron(np.eye(count - 1), self.predictor.unscaling.T)
        step = np.zeros(scaled.shape)
        flat = newton(gradient.reshape(*batch, -1), information, rows)
        step[..., 1:, :] = flat.reshape(gradient.shape)
        move = step @ design.mT

        def gain(share: Array) -> Array:
            change = shares * (log_softmax(logs + share * move) - logs)
            loss = precision * (_zero_sum(scaled + share * step) ** 2 - _zero_sum(scaled) ** 2) / 2
            return (change.sum(axis=(-2, -1)) - loss.sum(axis=(-2, -1)))[..., None, None]

        length = np.ptp(move, axis=-2, keepdims=True).max(axis=-1, keepdims=True)
        return self.predictor.unscaled(scaled + guard(length, 1, gain) * step)

    def constant(self, weights: Array) -> Params:
        coef, logs = np.zeros((*weights.shape, self.predictor.terms)), np.log(weights + 1e-300)
        coef[..., 0] = logs - logs[..., :1]
        return {"weights": weights, "weight_coef": coef}

    def completed(self, params: Params, cells: Cells) -> Params:
        coef = params["weight_coef"]
        shares = cells.counts / cells.counts.sum(axis=-1, keepdims=True)
        weights, step = np.zeros(coef.shape[:-1]), max(8 * BLOCK // coef[..., 0].size, 1)
        for first in range(0, len(cells), step):  # there may be thousands of draws
            part = slice(first, first + step)
            chances = np.exp(log_softmax(self.predictor(params, _design(cells)[part])))
            weights += np.vecdot(chances, shares[..., None, part])
        return {"weights": weights} | params | {"weights": weights}

    def prior(self, cells: Cells, components: int, strength: float) -> Distribution:
        """The log odds of one component against another then have the usual width."""
        sd = self.predictor.prior_sds(_design(cells), cells.counts) / (2 * strength) ** 0.5
        return ZeroSumNormal(np.tile(sd, (components, 1)))

    def scores(self, params: Params, cells: Cells) -> tuple[Array, Indices]:
        chances = np.exp(self.log(params, cells))
        gaps = np.eye(len(chances))[..., None] - chances
        scores = (gaps[:, :, None] * self._centred(cells).T).reshape(len(chances), -1, len(cells))
        return scores, np.tile(np.arange(scores.shape[1]), (len(chances), 1))

    def information(self, params: Params, cells: Cells, shares: Array) -> Array:
        chances = np.exp(self.log(params, cells))
        return _logit_information(chances, shares.sum(axis=0), self._centred(cells))

    def following(self, params: Params, cells: Cells, moves: Params) -> Params:
        information = self.information(params, cells, cells.counts[None] / cells.counts.sum())
        coef = self.predictor.centred(moves)["weight_coef"]
        intercepts = information[:, :: self.predictor.terms]
        return moves | {"weights": coef.reshape(len(coef), len(information)) @ intercepts}

    def _centred(self, cells: Cells) -> Array:
        return _design(cells) * np.diag(self.scaling)


Weighting = ConstantWeights | LogitWeights


@dataclass(frozen=True, eq=False)
class ZeroSumNormal(Distribution):
    """Of values (..., K, term) less their mean over the components, so that none is special."""

    sd: Any  # (K, term), with all rows alike

    def log_densities(self, *values: Array) -> tuple[Array, ...]:
        (coef,) = values
        z = _zero_sum(coef) / self.sd
        return (-0.5 * z**2 - (1 - 1 / coef.shape[-2]) * np.log(np.sqrt(2 * np.pi) * self.sd),)

    def draw(self, rng: np.random.Generator, *fixed: Array | None) -> tuple[Array, ...]:
        coef = rng.normal(0, self.sd)
        return (coef - coef[..., :1, :],)


def log_softmax(logits: Array) -> Array:
    """Over the components: (..., K, cell)."""
    logits = logits - logits.max(axis=-2, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-2, keepdims=True))


def _logit_information(chances: Array, sizes: Array, design: Array) -> Array:
    """For the components whose chances are given: (..., K × term, K × term)."""
    count, terms = chances.shape[-2], design.shape[-1]
    pairs = chances[..., None, :] * (np.eye(count)[..., None] - chances[..., None, :, :])
    blocks = gram(pairs.reshape(*pairs.shape[:-3], count**2, -1) * sizes, design)
    blocks = blocks.reshape(*blocks.shape[:-3], count, count, terms, terms).swapaxes(-2, -3)
    return blocks.reshape(*blocks.shape[:-4], count * terms, count * terms)


def _zero_sum(coef: Array) -> Array:
    return coef - coef.mean(axis=-2, keepdims=True)


def _design(cells: Cells) -> Array:
    assert cells.covariates is not None
    return cells.covariates
