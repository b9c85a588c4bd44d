"""Counts of events over a known exposure."""

import numpy as np
from scipy.special import gammaln, pdtr, xlogy

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.families.formulas import POISSON
from ppl_em.model.family import Family, Totals, Words, likely_counts, log
from ppl_em.model.parameters import Parameter, Params, Support
from ppl_em.model.priors import Gamma


class Poisson(Family):
    """Component k gives rate[k] events for each unit of exposure. Values are (events, exposure)."""

    name = layout = "poisson"
    words = Words(outcome="events", position="events per unit of exposure", overall="overall rate")
    parameters = (Parameter("rate", Support.POSITIVE, "rate", r"\lambda"),)
    discrete = True
    identified_by_theorem = True  # Feller (1943)
    formulas = POISSON

    # The log density, which is all that the E-step needs

    def log_constant(self, values: Array) -> Array:
        events, exposure = values[..., 0], values[..., 1]
        return xlogy(events, exposure) - gammaln(events + 1)

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        """events · log rate − exposure · rate."""
        rate = params["rate"][..., None]
        return np.concatenate([log(rate), -rate], axis=-1) @ statistics.mT

    # The M-step

    def totals(self, statistics: Array, shares: Array) -> Totals:
        sums = shares @ statistics
        return {"events": sums[..., 0], "exposure": sums[..., 1]}

    def maximise(self, totals: Totals, prior: Gamma | None, fixed: Params) -> Params:
        """rate = events / exposure. A Gamma prior adds shape − 1 events, and some exposure."""
        events, exposure = totals["events"], totals["exposure"]
        if prior is not None:
            events, exposure = events + (prior.shape - 1), exposure + prior.rate
        return {"rate": events / exposure}

    # The conjugate prior

    def prior(self, cells: Cells, components: int, strength: float = 1) -> Gamma:
        """Centred on the largest rate seen, so that by default it pulls no component far."""
        events, exposure = cells.values.T
        largest = max((events / exposure).max(), 1 / exposure.max())
        return Gamma(strength, strength / largest)

    def update(self, prior: Gamma, totals: Totals) -> Gamma:
        return Gamma(prior.shape + totals["events"], prior.rate + totals["exposure"])

    def expected_log_kernel(self, q: Gamma, fixed: Params, statistics: Array) -> Array:
        """events · E[log rate] − exposure · E[rate]."""
        return np.stack(q.expected_terms(), axis=-1) @ statistics.mT

    # Covariates, which give each row its own log rate

    sure_step = 1  # under the canonical link (Bach 2010)

    def row_kernels(self, predictor: Array, params: Params, statistics: Array) -> Array:
        events, exposure = statistics[..., None, :, 0], statistics[..., None, :, 1]
        return events * predictor - exposure * self.link_function.inverse(predictor)

    def predictor_derivatives(
        self, predictor: Array, params: Params, statistics: Array
    ) -> tuple[Array, Array]:
        expected = statistics[..., None, :, 1] * self.link_function.inverse(predictor)
        return statistics[..., None, :, 0] - expected, expected

    # Simulation and prediction

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        exposure = design[:, 1]
        return np.column_stack([rng.poisson(params["rate"] * exposure), exposure])

    def outcomes(self, params: Params, design: Array, most: int) -> Array | None:
        return likely_counts(params["rate"] * design[1], 1, design, most)

    def divisor(self, values: Array) -> Array:
        return values[..., 1]

    def mean(self, params: Params) -> Array:
        return params["rate"]

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        below = pdtr(np.maximum(np.floor(outcomes), 0), params["rate"][..., None] * design[1])
        return np.where(outcomes < 0, 0.0, below)

    def score(self, params: Params, statistics: Array) -> Params:
        events, exposure = statistics.T
        return {"rate": events / params["rate"][:, None] - exposure}
