"""How far the prior moves the answer: MAP and posterior under priors of rising strength."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from ppl_em.bayes.draws import LARGEST_PARETO_K, Draws, pareto_k
from ppl_em.checks.predictive import thinned
from ppl_em.data.observations import Array
from ppl_em.em.modes import map_em, plausible_modes
from ppl_em.em.problem import blocks
from ppl_em.em.result import Fit
from ppl_em.em.step import log_likelihood
from ppl_em.findings import Finding
from ppl_em.methods import exact
from ppl_em.methods.map import find_map
from ppl_em.methods.posterior import draw_posterior
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.specify import Model
from ppl_em.phrases import rounding

SENSITIVE = 0.6  # the shift of a mean that matters, in posterior standard deviations
STRENGTHS = {"default": 1, "weak": 2, "strong": 20}
EXACT_DRAWS = 20_000
LEAST_ESS = 200  # puts a mean within 0.07 standard deviations
PROBES, FURTHER = 30, 1.25  # so many of the heaviest draws are tried so many times as far out
LARGEST_WEIGHT = 100  # as a multiple of the mean weight
# A shifted draw needs its likelihood. So only enough are kept to visit so many rows, or the fewest.
SHIFTED_ROWS, FEWEST_SHIFTED = 2_000_000, 600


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
    mcse: Array | float = np.nan  # of the mean; older results have none


def prior_sensitivity(
    model: Model, mle: Fit, draws: Draws, seed: int
) -> tuple[PriorSensitivity, ...]:
    """Under each prior: exact draws if cheap, else reweighted ones if safe, else a new run."""
    like, rng = mle.params, np.random.default_rng([seed, 2])
    solvable, answers = not exact.obstacle(model), []
    for name, strength in STRENGTHS.items():
        other = model.with_strength(strength)
        mixture, guide = other.mixture, _peaks(other, mle, seed)
        modes, shares = plausible_modes(guide), None
        if solvable:
            params, ess = exact.draw(other, like, EXACT_DRAWS, rng), np.array(EXACT_DRAWS)
            method, reliable = "exact draws", True
        elif found := _reweighted(model, other, draws, modes, mle, seed):
            params, shares = found
            ess = np.minimum(draws.ess_bulk, len(shares)) * _efficiency(shares)
            method, reliable = "reweighted", draws.converged
        else:
            mild = name != "strong"  # a finding rests on these, so they are worth more work
            sample = partial(draw_posterior, other, modes, like=like, seed=seed)
            fresh = sample(chains=2, draws=1_000 if mild else 500, retry=False)
            if mild and draws.converged and not _usable(fresh):
                fresh = sample()
            params, ess, method, reliable = fresh.params, fresh.ess_bulk, "sampled", _usable(fresh)

        values = mixture.measure(params).reshape(-1, len(mixture.quantities))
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


def _peaks(model: Model, mle: Fit, seed: int) -> Fit:
    """A few starts find a lone peak. Rival peaks and unlike components need the full search."""
    lone = len(model.mixture.exchangeable) == 1 and len(plausible_modes(mle)) == 1
    return map_em(model, seed, mle, starts=4 * model.mixture.components if lone else None)


def _usable(draws: Draws) -> bool:
    return draws.roughly_right and draws.least_ess > LEAST_ESS


def _efficiency(shares: Array) -> float:
    """The share of the draws' worth that survives reweighting."""
    return float(1 / (shares @ shares) / len(shares))


def _reweighted(
    model: Model, other: Model, draws: Draws, modes: list[Params], mle: Fit, seed: int
) -> tuple[Params, Array] | None:
    """Draws with their shares: as they are, or else shifted as far as the prior moves the MAP."""
    if (shares := importance(model, other, draws, modes, mle.params)) is not None:
        return draws.params, shares
    if draws.switched or modes[1:]:  # one shift suits only one peak, with one order of the labels
        return None
    mixture, packing = model.mixture, model.mixture.packing
    points = packing.pack(draws.params)
    further = _further(points, points.mean(axis=(0, 1)))
    if (further.clip(*packing.bounds) != further).any():  # shifted, an edge would cut off a tail
        return None
    peaks = stack([_peaks(model, mle, seed).params, modes[0]])
    before, after = packing.pack(relabel(mixture, peaks, mle.params))
    few = thinned(draws.params, max(SHIFTED_ROWS // len(model.cells.rows), FEWEST_SHIFTED))
    shares = importance(model, other, replace(draws, params=few), modes, mle.params, after - before)
    if shares is None:
        return None
    shifted = relabel(mixture, packing.unpack(packing.pack(few) + after - before), mle.params)
    return mixture.weighting.completed(shifted, model.cells), shares


def _further(points: Array, centre: Array) -> Array:
    return centre + FURTHER * (points - centre)


@np.errstate(all="ignore")
def importance(
    model: Model,
    other: Model,
    draws: Draws,
    modes: list[Params],
    like: Params,
    shift: Array | float = 0.0,
) -> Array | None:
    """Each draw's share of the posterior under an `other` prior or data; None if that is unsafe."""
    packing = model.mixture.packing
    cancels = other.data is model.data and not np.any(shift)  # the likelihood

    def log_density(of: Model, points: Array) -> Array:
        """NaN out of range."""
        logs = of.mixture.log_prior(params := packing.unpack(points))
        if not cancels:
            for part in blocks(len(points), of.mixture.components * len(of.cells.rows)):
                logs[part] += log_likelihood(of.mixture, of.cells, select(params, part))
        return np.where((points.clip(*packing.bounds) == points).all(axis=-1), logs, np.nan)

    def log_ratio(points: Array) -> Array:
        return log_density(other, points + shift) - log_density(model, points)

    if [*map(tuple, other.mixture.exchangeable)] != [*map(tuple, model.mixture.exchangeable)]:
        return None
    points = packing.pack(draws.params).reshape(-1, len(packing.entries))
    shares = softmax(log_weights := log_ratio(points))
    if not log_weights.any():  # it is the same prior
        return shares
    # Pareto k knows only the places that the draws reached. A large weight further out, or at the
    # other posterior's own modes, marks mass that they would miss.
    heaviest, centre = points[log_weights.argsort()[-PROBES:]], points.mean(axis=0)
    peaks = packing.pack(relabel(other.mixture, stack(modes), like)) - shift
    probes = log_ratio(np.vstack([peaks, _further(heaviest, centre)]))
    safe = (
        min(draws.least_ess, len(shares)) * _efficiency(shares) > LEAST_ESS
        and not (probes > logsumexp(log_weights, b=LARGEST_WEIGHT / len(shares))).any()
        and pareto_k(log_weights) <= LARGEST_PARETO_K
    )
    return shares if safe else None


@np.errstate(all="ignore")
def prior_sensitive(draws: Draws, answers: tuple[PriorSensitivity, ...]) -> Finding | None:
    mean, sd, mcse = (draws.columns[name] for name in ("mean", "sd", "mcse"))
    mild = answers[:2]
    # The shift of a run that did not settle counts only as far as it stands out from noise.
    noise = [0 * mcse if each.reliable else 3 * np.hypot(each.mcse, mcse) for each in mild]
    shifts = np.nan_to_num((np.abs([each.mean - mean for each in mild]) - noise) / sd)
    if shifts.max() < SENSITIVE:
        return None
    which, row = np.unravel_index(shifts.argmax(), shifts.shape)
    answer = mild[which]
    write = rounding(np.array([[mean[row], mean[row] - 2 * sd[row], mean[row] + 2 * sd[row]]]))
    before, after = write(mean.item(row)), write(answer.mean.item(row))
    parts = "; ".join(answer.prior.values()) if len(answer.prior) <= 2 else "see --details"
    return Finding(
        "prior_sensitive",
        f"Under the {answer.name} prior ({parts}), "
        f"{draws.mixture.quantities[row]} would average {after}, not {before}.",
        "Report your prior.",
    )
