"""The predictive distribution of an outcome that has not been seen: its mean and its interval.

One set of parameters gives the outcome's own spread. Many draws add the parameters' uncertainty.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from ppl_em.data.observations import Array
from ppl_em.em.average import Learnt
from ppl_em.em.problem import blocks
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select

LIMITS = np.array([0.025, 0.975])
SIMULATED = 4_000  # outcomes for each row, as many as a posterior has draws
HALVINGS = 30  # of the bracket around a limit, which leave a billionth of it


def predict_outcome(
    mixture: Mixture, cells: Cells, points: Array, learnt: Learnt | None
) -> tuple[Array, Array]:
    """Each cell's weights (K, cell), and each row's mean and limits (3, row), over the points."""
    params, family = mixture.packing.unpack(points), mixture.family
    logs = mixture.log_weights(cells, params) + (learnt(params) if learnt else 0)
    weights = softmax(np.where(cells.allowed(mixture.components), logs, -np.inf), axis=-2)
    exact = family.plain_family.gives("cdf") and family.plain_family.gives("mean")
    summarise = _from_cdf if exact else _by_simulation
    by_row, parts = cells.repeated(weights), blocks(len(cells.rows), weights[..., 0].size)
    found = [summarise(mixture, params, cells.rows.subset(x), by_row[..., x]) for x in parts]
    return weights.mean(axis=0), np.hstack(found)


def _from_cdf(mixture: Mixture, params: Params, rows: Cells, weights: Array) -> Array:
    plain, own = mixture.family.plain_family, mixture.family.by_row(params, rows.statistics)
    design = rows.values[:, : len(mixture.columns)]

    def average(values: Array) -> Array:
        return (weights.mT * values).sum(axis=-1).mean(axis=0)

    def cdf(outcomes: Array) -> Array:
        return average(plain.cdf(own, design.T[..., None, None], outcomes[:, None, None])[..., 0])

    mean = average(plain.mean(own)) * plain.divisor(design)
    return np.array([mean, *(_quantile(cdf, level, mean, plain.discrete) for level in LIMITS)])


def _quantile(cdf: Callable[[Array], Array], level: float, mean: Array, whole: bool) -> Array:
    """For each row, the least outcome whose CDF reaches the level, by bisection."""
    centre = np.round(mean) if whole else mean
    reach = np.ones(len(mean)) if whole else 1e-9 * np.abs(mean) + 1e-9 * np.abs(mean).mean()
    while (short := (cdf(centre - reach) >= level) | (cdf(centre + reach) < level)).any():
        reach = np.where(short, 16 * reach + 1e-30, reach)
    low, high = centre - reach, centre + reach
    for _ in range(int(np.log2(2 * reach.max())) + 1 if whole else HALVINGS):
        middle = np.floor((low + high) / 2) if whole else (low + high) / 2
        enough = cdf(middle) >= level
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high


def _by_simulation(mixture: Mixture, params: Params, rows: Cells, weights: Array) -> Array:
    rng, drawn = np.random.default_rng(0), []
    copies = np.arange(len(rows)).repeat(max(SIMULATED // len(weights), 1))
    repeated = rows.subset(copies)
    for draw, own in enumerate(weights):
        hidden = categorical(own.T[copies], rng)
        values, _ = mixture.simulate(select(params, draw), repeated, rng, hidden)
        drawn.append(values[:, 0].reshape(len(rows), -1))
    outcomes = np.hstack(drawn)
    exact = (weights * mixture.row_means(rows, params)).sum(axis=1).mean(axis=0)
    means = np.where(np.isnan(exact), outcomes.mean(axis=1), exact)
    return np.array([means, *np.quantile(outcomes, LIMITS, 1, method="inverted_cdf")])
