"""Counts with more spread than a Poisson's: each row's rate is drawn from a Gamma."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincc, gammaln

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.default_prior import LOG_SD
from ppl_em.model.families.poisson import Poisson
from ppl_em.model.family import Family, Totals, log, outcomes_between
from ppl_em.model.links import LARGEST_EXPONENT
from ppl_em.model.newton import improve_each
from ppl_em.model.parameters import Parameter, Params, Support, hold
from ppl_em.model.priors import LogNormal

POISSON_SIZE = 1e15  # it stands for infinity: the extra variance is then lost in rounding
STIRLING_SIZE = 30  # from here on, three terms of Stirling's series give 13 digits
TYPICAL_LOG_SIZE = 2  # the centre of the default prior, which reaches from 0.02 to 2,600


@dataclass(frozen=True)
class Size(Parameter):
    """Its upper edge is the Poisson distribution."""

    def bounds(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        return np.zeros(shape), np.full(shape, POISSON_SIZE)


def _log_rising(size: Array, events: Array) -> Array:
    """log Γ(size + events) − log Γ(size) − events · log size, which is 0 for a vast size."""

    def series(x: Array) -> Array:
        return (1 / 12 - (1 / 360 - 1 / (1260 * x**2)) / x**2) / x

    def at(counts: Array) -> Array:
        whole = size + counts
        small = gammaln(whole) - gammaln(size) - counts * np.log(size)
        large = (whole - 0.5) * np.log1p(counts / size) - counts + series(whole) - series(size)
        return np.where(size < STIRLING_SIZE, small, large)

    if events.ndim > 2 or events.max() >= events.size:
        return at(events)
    return at(np.arange(events.max() + 1))[..., events[0].astype(np.intp)]  # log Γ is slow


class NegativeBinomial(Family):
    """The mean m is rate[k] · exposure, and the variance is m + m² / size[k]."""

    name, layout, words = "negative-binomial", "poisson", Poisson.words
    parameters = (*Poisson.parameters, Size("size", Support.POSITIVE, "size", r"\phi"))
    discrete = takes_prior = True
    sure_step = 1  # the log link changes its curvature no faster than a Poisson's

    log_constant, divisor, mean = Poisson.log_constant, Poisson.divisor, Poisson.mean

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        return self.row_kernels(log(params["rate"])[..., None], params, statistics)

    def row_kernels(self, predictor: Array, params: Params, statistics: Array) -> Array:
        events, size = statistics[..., None, :, 0], params["size"][..., None]
        predictor = np.minimum(predictor, LARGEST_EXPONENT)
        expected = statistics[..., None, :, 1] * np.exp(predictor)
        tail = (size + events) * np.log1p(expected / size)
        return _log_rising(size, events) + events * predictor - tail

    def predictor_derivatives(
        self, predictor: Array, params: Params, statistics: Array
    ) -> tuple[Array, Array]:
        events, size = statistics[..., None, :, 0], params["size"][..., None]
        expected = statistics[..., None, :, 1] * self.link.inverse(predictor)
        damping = 1 / (1 + expected / size)
        return (events - expected) * damping, (1 + events / size) * expected * damping**2

    # The M-step has no formula

    def m_step(
        self, statistics: Array, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        """A Newton step for the rate, and then one for the size."""
        current = hold(current or super().m_step(statistics, shares, None, None, {}), fixed)
        rate = improve_each(
            self.parameters[:1], lambda at: self.log_kernel(at, statistics), current, shares, prior
        )
        predictor = log(hold(rate, fixed)["rate"])[..., None]
        return rate | self.maximise_others(predictor, current, statistics, shares, prior)

    def maximise_others(
        self, predictor: Array, params: Params, statistics: Array, shares: Array, prior: Any
    ) -> Params:
        """With no more spread than a Poisson's, the likelihood rises all the way to that edge."""
        events = statistics[..., None, :, 0]
        expected = statistics[..., None, :, 1] * self.link.inverse(predictor)
        excess = np.vecdot(shares, (events - expected) ** 2 - events)
        by_moments = np.vecdot(shares, expected**2) / excess
        leaving = (params["size"] >= POISSON_SIZE) & (excess > 0)
        start = {"size": np.where(leaving, by_moments, params["size"])}
        size = super().maximise_others(predictor, start, statistics, shares, prior)["size"]
        if prior is None and (leaving | (excess < 0)).any():
            sizes = np.array([size, np.full(size.shape, POISSON_SIZE)])
            inside, edge = np.vecdot(
                shares, self.row_kernels(predictor, {"size": sizes}, statistics)
            )
            size = np.where(edge >= inside, POISSON_SIZE, size)
        return {"size": np.minimum(size, POISSON_SIZE)}

    def totals(self, statistics: Array, shares: Array) -> Totals:
        events, exposure = np.moveaxis(statistics, -1, 0)
        terms = {"events": events, "exposure": exposure, "pairs": events * (events - 1)}
        terms["squared_exposure"] = exposure**2
        return {name: np.vecdot(shares, term[..., None, :]) for name, term in terms.items()}

    def maximise(self, totals: Totals, prior: Any, held: Params) -> Params:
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
        dispersion = 1 + expected / params["size"]
        margin = 9 * np.sqrt(expected * dispersion) + 30 * dispersion
        return outcomes_between((expected - margin).min(), (expected + margin).max(), design, most)

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        expected, size = params["rate"][..., None] * design[1], params["size"][..., None]
        below = betaincc(np.maximum(np.floor(outcomes), 0) + 1, size, expected / (size + expected))
        return np.where(outcomes < 0, 0.0, below)
