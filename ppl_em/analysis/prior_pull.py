"""How far the prior moves the answer: MAP and posterior under priors of rising strength."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ppl_em.analysis.posterior import draw_posterior, map_em, real_modes
from ppl_em.bayes.draws import Draws
from ppl_em.data.observations import Array
from ppl_em.em.result import Fit
from ppl_em.model.labels import alike, relabel
from ppl_em.model.specify import Model

STRENGTHS = {"default": 1, "weak": 2, "strong": 20}
LEAST_KEPT = 0.08  # the share of the draws' worth that must survive reweighting


@dataclass(frozen=True, eq=False)
class Pull:
    """The answer under one prior. Arrays follow `Mixture.quantities`."""

    name: str  # "flat" (or "default", where no flat prior is proper), "weak" or "strong"
    prior: dict[str, str]
    map: Array
    mean: Array
    lower: Array
    upper: Array
    method: str  # "reweighted" or "sampled"
    reliable: bool


def prior_pull(model: Model, mle: Fit, draws: Draws, seed: int) -> tuple[Pull, ...]:
    """Reweight the draws to each prior, or sample afresh where too few of them would count."""
    like = mle.params
    pooled = {name: value.reshape(-1, *value.shape[2:]) for name, value in draws.params.items()}
    pulls = []
    for name, strength in STRENGTHS.items():
        other = model.with_strength(strength)
        guide = map_em(other, seed, mle, starts=4 * model.mixture.components)
        with np.errstate(all="ignore"):
            shares = softmax(other.mixture.log_prior(pooled) - model.mixture.log_prior(pooled))
        same_labels = len(alike(other.mixture)) == len(alike(model.mixture))
        if same_labels and 1 / (shares @ shares) > LEAST_KEPT * len(shares):
            values, method, reliable = model.mixture.measure(pooled), "reweighted", draws.mixed
        else:
            fresh = draw_posterior(
                other, real_modes(guide), like=like, chains=2, draws=500, retry=False, seed=seed
            )
            values = model.mixture.measure(fresh.params).reshape(-1, len(model.mixture.quantities))
            shares = np.full(len(values), 1 / len(values))
            method, reliable = "sampled", fresh.roughly_right
        limits = np.quantile(values, [0.025, 0.975], axis=0, weights=shares, method="inverted_cdf")
        mode = model.mixture.measure(relabel(other.mixture, guide.params, like))
        name = "flat" if other.mixture.flat else name
        prior = other.mixture.describe_prior()
        pulls.append(
            Pull(name, prior, mode, shares @ values, limits[0], limits[1], method, reliable)
        )
    return tuple(pulls)
