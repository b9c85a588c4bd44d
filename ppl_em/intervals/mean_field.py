"""The means, spreads and intervals of a variational q."""

import numpy as np

from ppl_em.bayes.draws import summarise
from ppl_em.data.observations import Array
from ppl_em.em.variational import factors
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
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


def overall_moments(mixture: Mixture, q: Prior) -> tuple[Array, Array]:
    """The mean and the variance of Σ weight · mean, where a mean averages the first parameter."""
    means, variances = moments(mixture, q)
    weights, each = means["weights"], mixture.family.mean(means)
    entries = variances[mixture.family.parameters[0].name].reshape(*weights.shape, -1)
    within = np.vecdot(weights**2 + variances["weights"], entries.mean(axis=-1)) / entries.shape[-1]
    # The free weights share by a Dirichlet.
    free = mixture.is_free["weights"]
    left = weights @ free
    centre = (weights * each) @ free / np.maximum(left, 1e-300)
    squares = (weights * (each - centre[..., None]) ** 2) @ free
    return np.vecdot(weights, each), within + left * squares / (q.weights.alpha @ free + 1)


def summary(mixture: Mixture, q: Prior, draws: Params) -> dict[str, Array]:
    """Each quantity's mean, sd and 95% limits. What has no formula comes from the draws."""
    columns, pack = summarise(mixture.measure(draws)), mixture.packing.pack
    means, variances = moments(mixture, q)
    limits = (pack(quantiles(mixture, q, chance)) for chance in (0.025, 0.975))
    exact = pack(means), np.sqrt(pack(variances)), *limits
    for column, values in zip(columns.values(), exact, strict=True):
        column[: len(values)] = values
    first = draws[mixture.family.parameters[0].name].reshape(*draws["weights"].shape, -1)
    if np.allclose(mixture.family.mean(draws), first.mean(axis=-1), rtol=1e-12, atol=0):
        mean, variance = overall_moments(mixture, q)
        columns["mean"][-1], columns["sd"][-1] = mean, np.sqrt(variance)
        if first.shape[2:] == (1, 1):  # the overall mean is the only component's
            for column in columns.values():
                column[-1] = column[1]
    return columns
