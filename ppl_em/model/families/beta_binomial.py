"""The smooth rival of a mixture of coins: each trial's chance is drawn from a Beta."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from ppl_em.data.observations import Array
from ppl_em.model.families.binomial import Binomial
from ppl_em.model.families.overdispersed import INFINITE_SIZE, SIZE, Overdispersed, log_rising
from ppl_em.model.family import Totals
from ppl_em.model.parameters import Params


class BetaBinomial(Overdispersed):
    """The Beta has the mean p, and its two arguments add up to the size."""

    name, layout, words = "beta-binomial", "binomial", Binomial.words
    parameters = (*Binomial.parameters, SIZE)

    statistics, totals, divisor = Binomial.statistics, Binomial.totals, Binomial.divisor
    log_constant, mean = Binomial.log_constant, Binomial.mean

    def row_kernels(self, predictor: Array, params: Params, statistics: Array) -> Array:
        heads, tails = statistics[..., None, :, 0], statistics[..., None, :, 1]
        size = params["size"][..., None]
        a, b = size * expit(predictor), size * expit(-predictor)
        binomial = heads * log_expit(predictor) + tails * log_expit(-predictor)
        spread = log_rising(a, heads) + log_rising(b, tails) - log_rising(size, heads + tails)
        return binomial + spread

    def maximise(self, totals: Totals, prior: Any, fixed: Params) -> Params:
        params = Binomial().maximise(totals, None, fixed)
        return params | {"size": np.full(params["p"].shape, INFINITE_SIZE)}

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        p, size = params["p"], params["size"]
        return Binomial().draw({"p": rng.beta(p * size, (1 - p) * size)}, design, rng)
