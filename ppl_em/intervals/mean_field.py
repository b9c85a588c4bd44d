"""The means, spreads and intervals of a variational q."""

import numpy as np
from numpy.typing import NDArray

from ppl_em.bayes.draws import summarise
from ppl_em.data.observations import Array
from ppl_em.em.variational import factors
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, stack
from ppl_em.model.priors import Prior


def _filled(mixture: Mixture, q: Prior, free: Params, others: float | None = None) -> Params:
    """Every parameter in its full shape: those not free at their own values, or at `others`."""
    batch, fixed = q.weights.alpha.shape[:-1], mixture.fixed
    values = {"weights": np.array(1.0 if others is None else others)} | free
    for name, value in fixed.items():
        own = value if others is None else others
        values[name] = np.where(np.isnan(value), values.get(name, 0), own)
    shapes = mixture.packing.shapes
    return {name: np.broadcast_to(values[name], batch + shapes[name]) for name in shapes}


def moments(mixture: Mixture, q: Prior) -> tuple[Params, Params]:
    """The mean and the variance of each parameter."""
    means, variances = {}, {}
    for parameters, factor in factors(mixture, q):
        for each, pair in zip(parameters, factor.marginal_moments(), strict=True):
            means[each.name], variances[each.name] = pair
    return _filled(mixture, q, means), _filled(mixture, q, variances, 0.0)


def quantiles(mixture: Mixture, q: Prior, chance: float) -> Params:
    free = {
        each.name: value
        for parameters, factor in factors(mixture, q)
        for each, value in zip(parameters, factor.quantiles(chance), strict=True)
    }
    return _filled(mixture, q, free)


def summary(mixture: Mixture, q: Prior, draws: Params) -> dict[str, Array]:
    """Each quantity's mean, sd and 95% limits. What has no formula comes from the draws."""
    each = [*moments(mixture, q), *(quantiles(mixture, q, chance) for chance in (0.025, 0.975))]
    limits = np.quantile(mixture.overall(draws), [0.025, 0.975])
    overall = [*_overall_moments(mixture, q, draws), *limits]
    derived = summarise(mixture.measure(draws)[..., len(mixture.estimated) : -1])
    derived["sd"] **= 2
    parts = mixture.packing.pack(stack(each)), [*derived.values()], overall
    mean, variance, lower, upper = np.column_stack(parts)
    return {"mean": mean, "sd": np.sqrt(variance), "lower": lower, "upper": upper}


def _overall_moments(mixture: Mixture, q: Prior, draws: Params) -> tuple[float, float]:
    """The overall mean's mean and variance; from the draws only if it has no closed form."""
    family, name = mixture.family, mixture.family.parameters[0].name
    own = draws[name].reshape(*draws["weights"].shape, -1)
    if not np.allclose(family.mean(draws)[0, :9], own[0, :9].mean(axis=-1), rtol=1e-12, atol=0):
        overall = mixture.overall(draws)
        return overall.mean(), overall.var(ddof=1)
    means, variances = moments(mixture, q)
    weights, each = means["weights"], family.mean(means)
    within = variances[name].reshape(len(weights), -1).sum(axis=-1) / own.shape[-1] ** 2
    variance = (weights**2 + variances["weights"]) @ within
    variance += variance_from_weights(weights, each, q.weights.alpha, mixture.is_free["weights"])
    return float(weights @ each), variance


def variance_from_weights(weights: Array, means: Array, alpha: Array, free: NDArray) -> Array:
    """Var(Σ weight · mean) for given means, where the free weights share by a Dirichlet."""
    weights = np.where(free, weights, 0)
    centre = np.vecdot(weights, means) / np.maximum(left := weights.sum(axis=-1), 1e-300)
    return left * np.vecdot(weights, (means - centre[..., None]) ** 2) / (alpha @ free + 1)
