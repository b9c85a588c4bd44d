"""Counts with more spread than a Poisson's: each row's rate is drawn from a Gamma."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betainc, gammaln

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.default_prior import LOG_SD
from ppl_em.model.families.overdispersed import SIZE, STIRLING_SIZE, Overdispersed, stirling_series
from ppl_em.model.families.poisson import Poisson
from ppl_em.model.family import LOG_ZERO, Totals, likely_counts
from ppl_em.model.newton import central_differences
from ppl_em.model.parameters import Params
from ppl_em.model.priors import LogNormal

TYPICAL_LOG_SIZE = 2  # the centre of the default prior, which reaches from 0.02 to 2,600


def _stirling_error(x: Array) -> Array:
    """What Stirling's formula leaves out of log x!."""
    error, small = stirling_series(x), x < STIRLING_SIZE
    x = x[small]
    error[small] = gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return error


def _saturated(size: Array, events: Array) -> Array:
    """The kernel where the mean equals the count."""
    return _stirling_error(size + events) - _stirling_error(size) - np.log1p(events / size) / 2


def _tabulated(function: Callable[[Array], Any], events: Array) -> Array:
    """A function of the counts, worked out once for each: log Γ is slow, and counts repeat."""
    if events.shape[-1] == events.size > (largest := events.max()):
        return np.take(function(np.arange(largest + 1)), events.ravel().astype(np.intp), axis=-1)
    return function(events)


class NegativeBinomial(Overdispersed):
    """The mean m is rate[k] · exposure, and the variance is m + m² / size[k]."""

    name, layout, words = "negative-binomial", "poisson", Poisson.words
    parameters = (*Poisson.parameters, SIZE)
    sure_step = 1  # the log link changes its curvature no faster than a Poisson's

    divisor, mean = Poisson.divisor, Poisson.mean

    def log_constant(self, values: Array) -> Array:
        """A Poisson's log density where the mean equals the count."""
        events = np.maximum(values[..., 0], 1)
        logs = -_stirling_error(events) - np.log(2 * np.pi * events) / 2
        return np.where(values[..., 0] > 0, logs, 0.0)

    @np.errstate(divide="ignore")
    def row_kernels(self, predictor: Array, params: Params, statistics: Array) -> Array:
        """By the deviance (Loader 2000), since y log m and log y! would cancel for large counts."""
        events, size = statistics[..., None, :, 0], params["size"][..., None]
        expected = statistics[..., None, :, 1] * self.link_function.inverse(predictor)
        low, high = np.minimum(events, expected), np.maximum(events, expected)
        # Each ratio is taken the way up that exceeds 1, where log1p keeps its digits.
        excess = (high - low) / (size + low)
        of_events = size * (high - low) / ((size + high) * low + (events == 0))
        half_deviance = np.abs(size * np.log1p(excess) - events * np.log1p(of_events))
        return np.maximum(_tabulated(partial(_saturated, size), events) - half_deviance, LOG_ZERO)

    def predictor_derivatives(
        self, predictor: Array, params: Params, statistics: Array
    ) -> tuple[Array, Array]:
        events, size = statistics[..., None, :, 0], params["size"][..., None]
        expected = statistics[..., None, :, 1] * self.link_function.inverse(predictor)
        damping = 1 / (1 + expected / size)
        return (events - expected) * damping, (1 + events / size) * expected * damping**2

    def size_derivatives(self, predictor: Array, params: Params, statistics: Array) -> Any:
        """The deviance's by formula, and the rest by differences, which keep more digits."""
        events, size = statistics[..., None, :, 0], params["size"][..., None]
        expected = statistics[..., None, :, 1] * self.link_function.inverse(predictor)
        gap = np.maximum((events - expected) / (size + expected), 1e-15 - 1)
        slope = size * (np.log1p(gap) - gap)
        first, second = _tabulated(
            lambda y: central_differences(lambda x: _saturated(np.exp(x), y), np.log(size)), events
        )
        return first + slope, second - slope - (size * gap) ** 2 / (size + events)

    def totals(self, statistics: Array, shares: Array) -> Totals:
        events, exposure = np.moveaxis(statistics, -1, 0)
        terms = {"events": events, "exposure": exposure, "pairs": events * (events - 1)}
        terms["squared_exposure"] = exposure**2
        return {name: np.vecdot(shares, term[..., None, :]) for name, term in terms.items()}

    def maximise(self, totals: Totals, prior: Any, fixed: Params) -> Params:
        """For a start, by moments: E[y (y − 1)] = m² (1 + 1 / size). The size stays finite."""
        rate = totals["events"] / totals["exposure"]
        excess = totals["pairs"] / (rate**2 * totals["squared_exposure"] + 1e-300) - 1
        mean = totals["events"] * totals["squared_exposure"] / totals["exposure"] ** 2
        return {"rate": rate, "size": 1 / np.fmax(excess, 0.1 / (1 + mean))}

    def weak_priors(self, cells: Cells, components: int, strength: float) -> dict[str, Any]:
        size = LogNormal(TYPICAL_LOG_SIZE, LOG_SD / strength**0.5).broadcast((components,))
        return super().weak_priors(cells, components, strength) | {"size": size}

    def generic_point(self, cells: Cells, components: int, fixed: Params, rng: Any) -> Params:
        params = Poisson().generic_point(cells, components, fixed, rng)
        return params | {"size": rng.uniform(2, 6, components)}

    # Simulation and prediction

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        rate = params["rate"] * rng.gamma(params["size"], 1 / params["size"], len(design))
        return Poisson().draw({"rate": rate}, design, rng)

    def outcomes(self, params: Params, design: Array, most: int) -> Array | None:
        expected = params["rate"] * design[1]
        return likely_counts(expected, 1 + expected / params["size"], design, most)

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        expected, size = params["rate"][..., None] * design[1], params["size"][..., None]
        count = np.maximum(np.floor(outcomes), 0) + 1
        # Of p and 1 − p, only the smaller keeps its digits.
        flip, chance = expected > size, np.minimum(expected, size) / (size + expected)
        tail = betainc(np.where(flip, size, count), np.where(flip, count, size), chance)
        return np.where(outcomes < 0, 0.0, np.where(flip, tail, 1 - tail))
