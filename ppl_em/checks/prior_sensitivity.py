"""How far the prior moves the answer: MAP and posterior under priors of rising strength."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from ppl_em.bayes.draws import LARGEST_PARETO_K, Draws, pareto_k
from ppl_em.data.observations import Array
from ppl_em.em.modes import map_em, plausible_modes, scatter
from ppl_em.em.result import Fit
from ppl_em.em.step import log_likelihood
from ppl_em.findings import Finding
from ppl_em.methods import exact
from ppl_em.methods.map import find_map
from ppl_em.methods.posterior import draw_posterior
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, stack
from ppl_em.model.specify import Model
from ppl_em.phrases import rounding

SENSITIVE = 0.6  # the shift of a mean that matters, in posterior standard deviations
STRENGTHS = {"default": 1, "weak": 2, "strong": 20}
EXACT_DRAWS = 20_000
LEAST_ESS = 200  # puts a mean within 0.07 standard deviations
PROBES = 30  # for each mode
LARGEST_WEIGHT = 100  # as a multiple of the mean weight


@dataclass(frozen=True, eq=False)
class PriorSensitivity:
    """The answer under one prior. Arrays follow `Mixture.quantities`."""

    name: str  # "flat" (or "default", where no flat prior is proper), "weak" or "strong"
    prior: dict[str, str]
    map: Array
    mean: Array
    lower: Array
    upper: Array
    method: str  # "exact draws", "reweighted" or "sampled"
    reliable: bool
    mcse: Array | None = None  # of the mean


def prior_sensitivity(
    model: Model, mle: Fit, draws: Draws, seed: int
) -> tuple[PriorSensitivity, ...]:
    """Under each prior: exact draws if cheap, else reweighted ones if safe, else a new run."""
    like, rng = mle.params, np.random.default_rng([seed, 2])
    solvable = not exact.obstacle(model)
    answers = []
    for name, strength in STRENGTHS.items():
        other = model.with_strength(strength)
        mixture = other.mixture
        # Where components are not alike, only the full search tries each mirror image.
        few = 4 * mixture.components if len(mixture.exchangeable) == 1 else None
        guide = map_em(other, seed, mle, starts=few)
        modes = plausible_modes(guide)
        if solvable:
            values = mixture.measure(exact.draw(other, like, EXACT_DRAWS, rng))
            method, reliable, shares, ess = "exact draws", True, None, np.array(EXACT_DRAWS)
        elif (shares := importance(model, other, draws, modes, like, rng)) is not None:
            values, method, reliable = mixture.measure(draws.params), "reweighted", draws.converged
            ess = draws.ess_bulk * _efficiency(shares)
        else:
            mild = name != "strong"  # a finding rests on these, so they are worth more work
            fresh = draw_posterior(
                other,
                modes,
                like=like,
                chains=2,
                draws=1_000 if mild else 500,
                retry=False,
                seed=seed,
            )
            if mild and draws.converged and not _usable(fresh):
                fresh = draw_posterior(other, modes, like=like, seed=seed)
            values, method, reliable = mixture.measure(fresh.params), "sampled", _usable(fresh)
            ess = fresh.ess_bulk

        values = values.reshape(-1, len(mixture.quantities))
        mean = values[0] + np.average(values - values[0], axis=0, weights=shares)  # keeps digits
        mcse = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=shares) / ess)
        lower, upper = np.quantile(
            values, [0.025, 0.975], axis=0, weights=shares, method="inverted_cdf"
        )
        peak = guide if mixture.has_map_em else find_map(other, guide, like, seed)
        mode = mixture.measure(relabel(mixture, peak.params, like))
        name, prior = "flat" if mixture.flat else name, mixture.describe_prior()
        answers.append(
            PriorSensitivity(name, prior, mode, mean, lower, upper, method, reliable, mcse)
        )
    return tuple(answers)


def _usable(draws: Draws) -> bool:
    return draws.roughly_right and draws.least_ess > LEAST_ESS


def _efficiency(shares: Array) -> float:
    """The share of the draws' worth that survives reweighting."""
    return float(1 / (shares @ shares) / len(shares))


@np.errstate(all="ignore")
def importance(
    model: Model,
    other: Model,
    draws: Draws,
    modes: list[Params],
    like: Params,
    rng: np.random.Generator,
) -> Array | None:
    """Each draw's share of the posterior under an `other` prior or data; None if that is unsafe."""

    def log_ratio(params: Params) -> Array:
        ratio = other.mixture.log_prior(params) - model.mixture.log_prior(params)
        if other.data is not model.data:
            ratio += log_likelihood(other.mixture, other.cells, params)
            ratio -= log_likelihood(model.mixture, model.cells, params)
        return ratio.ravel()

    if [*map(tuple, other.mixture.exchangeable)] != [*map(tuple, model.mixture.exchangeable)]:
        return None
    log_weights = log_ratio(draws.params)
    shares = softmax(log_weights)
    if not log_weights.any():  # it is the same prior
        return shares
    # Pareto k knows only the places that the draws reached. So points are also scattered about
    # the other posterior's own modes: a large weight there marks mass that the draws would miss.
    probes = relabel(other.mixture, scatter(other, stack(modes), rng, PROBES), like)
    typical = logsumexp(log_weights) - np.log(len(log_weights))
    safe = (
        log_ratio(probes).max() - typical < np.log(LARGEST_WEIGHT)
        and draws.least_ess * _efficiency(shares) > LEAST_ESS
        and pareto_k(log_weights) <= LARGEST_PARETO_K
    )
    return shares if safe else None


def prior_sensitive(draws: Draws, answers: tuple[PriorSensitivity, ...]) -> Finding | None:
    mean, sd, mcse = (draws.columns[name] for name in ("mean", "sd", "mcse"))
    mild = answers[:2]
    errors = np.array([np.nan * mean if answer.mcse is None else answer.mcse for answer in mild])
    with np.errstate(all="ignore"):
        shifts = np.abs([answer.mean - mean for answer in mild]) / sd
        # The shift of a run that did not settle counts only as far as it stands out from noise.
        rough = np.array([[not answer.reliable] for answer in mild])
        certain = shifts - np.where(rough, 3 * np.hypot(errors, mcse) / sd, 0)
    certain = np.where(np.isnan(mcse + certain), 0, certain)
    if certain.max() < SENSITIVE:
        return None
    which, row = np.unravel_index(certain.argmax(), certain.shape)
    answer = mild[which]
    write = rounding(np.array([[mean[row], mean[row] - 2 * sd[row], mean[row] + 2 * sd[row]]]))
    before, after = write(mean[row]), write(answer.mean[row])
    parts = "; ".join(answer.prior.values()) if len(answer.prior) <= 2 else "see --details"
    return Finding(
        "prior_sensitive",
        f"Under the {answer.name} prior ({parts}), "
        f"{draws.mixture.quantities[row]} would average {after}, not {before}.",
        "Report your prior.",
    )
