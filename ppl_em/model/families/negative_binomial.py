"""Counts with more spread than a Poisson's: each row's rate is drawn from a Gamma."""

from typing import Any

import numpy as np
from scipy.special import betaincc

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.default_prior import LOG_SD
from ppl_em.model.families.overdispersed import SIZE, Overdispersed, log_rising
from ppl_em.model.families.poisson import Poisson
from ppl_em.model.family import Totals, outcomes_between
from ppl_em.model.links import LARGEST_EXPONENT
from ppl_em.model.parameters import Params
from ppl_em.model.priors import LogNormal

TYPICAL_LOG_SIZE = 2  # the centre of the default prior, which reaches from 0.02 to 2,600


class NegativeBinomial(Overdispersed):
    """The mean m is rate[k] · exposure, and the variance is m + m² / size[k]."""

    name, layout, words = "negative-binomial", "poisson", Poisson.words
    parameters = (*Poisson.parameters, SIZE)
    sure_step = 1  # the log link changes its curvature no faster than a Poisson's

    log_constant, divisor, mean = Poisson.log_constant, Poisson.divisor, Poisson.mean

    def row_kernels(self, predictor: Array, params: Params, statistics: Array) -> Array:
        events, size = statistics[..., None, :, 0], params["size"][..., None]
        predictor = np.minimum(predictor, LARGEST_EXPONENT)
        expected = statistics[..., None, :, 1] * np.exp(predictor)
        tail = (size + events) * np.log1p(expected / size)
        return log_rising(size, events) + events * predictor - tail

    def predictor_derivatives(
        self, predictor: Array, params: Params, statistics: Array
    ) -> tuple[Array, Array]:
        events, size = statistics[..., None, :, 0], params["size"][..., None]
        expected = statistics[..., None, :, 1] * self.link.inverse(predictor)
        damping = 1 / (1 + expected / size)
        return (events - expected) * damping, (1 + events / size) * expected * damping**2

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
