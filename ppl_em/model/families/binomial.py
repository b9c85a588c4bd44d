"""Coins: heads in a known number of flips."""

import numpy as np
from scipy.special import betainc, betaln, expit

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.families.formulas import BINOMIAL
from ppl_em.model.family import Family, Totals, Words, likely_counts, log
from ppl_em.model.parameters import Parameter, Params, Support
from ppl_em.model.priors import Beta


class Binomial(Family):
    """Coin k lands heads with probability p[k]. Values are (heads, flips)."""

    name = layout = "binomial"
    words = Words("coin", "trial", "heads", "share of heads", "overall chance of heads")
    parameters = (Parameter("p", Support.UNIT, "chance of heads", "p"),)
    discrete = True
    identified_by_theorem = True  # Teicher (1963)
    formulas = BINOMIAL

    # The log density, which is all that the E-step needs

    def statistics(self, values: Array) -> Array:
        heads, flips = values[..., 0], values[..., 1]
        return np.stack([heads, flips - heads], axis=-1)

    def log_constant(self, values: Array) -> Array:
        """log(flips choose heads)."""
        heads, flips = values[..., 0], values[..., 1]
        return -np.log1p(flips) - betaln(heads + 1, flips - heads + 1)

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        """heads · log p + tails · log(1 − p)."""
        p = params["p"][..., None]
        return log(np.concatenate([p, 1 - p], axis=-1)) @ statistics.mT

    # The M-step

    def totals(self, statistics: Array, shares: Array) -> Totals:
        """Each coin's expected heads and tails."""
        sums = shares @ statistics
        return {"heads": sums[..., 0], "tails": sums[..., 1]}

    def maximise(self, totals: Totals, prior: Beta | None, fixed: Params) -> Params:
        """p = heads / flips. A Beta prior adds a − 1 heads and b − 1 tails."""
        heads, tails = totals["heads"], totals["tails"]
        if prior is not None:
            heads, tails = heads + (prior.a - 1), tails + (prior.b - 1)
        return {"p": heads / (heads + tails)}

    # The conjugate prior

    def prior(self, cells: Cells, components: int, strength: float = 1) -> Beta:
        return Beta(strength, strength)

    def update(self, prior: Beta, totals: Totals) -> Beta:
        return Beta(prior.a + totals["heads"], prior.b + totals["tails"])

    def expected_log_kernel(self, q: Beta, fixed: Params, statistics: Array) -> Array:
        """heads · E[log p] + tails · E[log(1 − p)]."""
        return np.stack(q.expected_terms(), axis=-1) @ statistics.mT

    # Covariates, which give each row its own log odds

    sure_step = 1  # under the canonical link (Bach 2010)

    def row_kernels(self, predictor: Array, params: Params, statistics: Array) -> Array:
        """heads · log odds − flips · log(1 + odds), which keeps its digits where p nears 1."""
        heads, flips = statistics[..., None, :, 0], statistics.sum(axis=-1)[..., None, :]
        softplus = np.maximum(predictor, 0) + np.log1p(np.exp(-np.abs(predictor)))
        return heads * predictor - flips * softplus

    def predictor_derivatives(
        self, predictor: Array, params: Params, statistics: Array
    ) -> tuple[Array, Array]:
        p = expit(predictor)
        expected = statistics.sum(axis=-1)[..., None, :] * p
        return statistics[..., None, :, 0] - expected, expected * (1 - p)

    # Simulation and prediction

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        flips = design[:, 1]
        return np.column_stack([rng.binomial(flips.astype(np.int64), params["p"]), flips])

    def outcomes(self, params: Params, design: Array, most: int) -> Array | None:
        flips, p = design[1], params["p"]
        return likely_counts(flips * p, 1 - p, design, most, flips)

    def mean(self, params: Params) -> Array:
        return params["p"]

    def divisor(self, values: Array) -> Array:
        return values[..., 1]

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        flips = design[1]
        heads = np.clip(np.floor(outcomes), 0, flips - 1)
        below = betainc(flips - heads, heads + 1, 1 - params["p"][..., None])
        return np.where(outcomes < 0, 0.0, np.where(outcomes >= flips, 1.0, below))

    # What the data can determine

    def score(self, params: Params, statistics: Array) -> Params:
        heads, tails = statistics.T
        p = params["p"][:, None]
        return {"p": heads / p - tails / (1 - p)}

    def too_little(self, cells: Cells, components: int) -> str | None:
        """m flips reveal m moments of p, so each unknown needs a flip (Teicher 1963)."""
        unknowns = 2 * components - 1
        flips = int(cells.values[:, 1].max())
        if flips >= unknowns:
            return None
        have = "one flip" if flips == 1 else f"at most {flips} flips"
        known = "the overall chance of heads"
        if flips > 1:
            known += f" and the chances of up to {flips} heads in a row"
        return self.words.say(
            f"With {have} a trial, only {known} can be known: "
            f"telling {components} coins apart takes trials of at least {unknowns} flips."
        )

    def determined(self, params: Params, cells: Cells) -> dict[str, tuple[Array, float]]:
        flips = cells.values[:, 1]
        return {
            self.words.overall if run == 1 else self.words.say(f"chance of {run} heads in a row"): (
                (params["weights"] * params["p"] ** run).sum(axis=-1),
                cells.counts[flips >= run].sum(),
            )
            for run in range(1, min(int(flips.max()), 2 * params["p"].shape[-1]) + 1)
        }
