"""Several Normal columns, seen one direction at a time, so that the checks of one column serve."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from ppl_em.checks import predictive
from ppl_em.data.observations import Array, collapse
from ppl_em.em.result import Estimate
from ppl_em.model.constrained import whiten
from ppl_em.model.families import MultivariateNormal, Normal
from ppl_em.model.quadratic import squared_distances
from ppl_em.model.specify import Model


def directions(model: Model) -> dict[str, Array]:
    """Each column, and the longest and the shortest axis of the standardised data, by name."""
    cells, names = model.cells, model.mixture.columns
    cov = np.cov(cells.values.T, aweights=cells.counts, bias=True)
    sds = np.sqrt(np.diag(cov))
    axes = np.linalg.eigh(cov / np.outer(sds, sds))[1].T / sds
    own = {f"the column {name!r}": row for name, row in zip(names, np.eye(len(sds)), strict=True)}
    return own | {
        "the first principal component": axes[-1],
        "the last principal component": axes[0],
    }


def worst_direction(fit: Estimate, rng: np.random.Generator) -> tuple[float | None, str]:
    """The least p-value of the predictive check, with Bonferroni's factor, and its direction."""
    cells, params, every = fit.model.cells, fit.params, directions(fit.model)
    p_values = {}
    for name, axis in every.items():
        data = collapse("normal", {"value": cells.values @ axis}, counts=cells.counts)
        line = Model(data, replace(fit.model.mixture, family=Normal(), columns=data.columns))
        seen = params | {"mu": params["mu"] @ axis, "sigma": np.sqrt(axis @ params["cov"] @ axis)}
        bins = predictive.padded_histogram(line.mixture, line.cells)
        bins = predictive.equal_counts(line, bins) or bins
        means = predictive.expected(line, seen, bins).sum(axis=0)
        p_values[name] = predictive.misfit(bins, means, rng, 300)
        if p_values[name] < 0.02 and min(p_values.values()) > 0.001 / len(every):  # look closer
            p_values[name] = predictive.misfit(bins, means, rng, 1_500 * len(every))
    return predictive.bonferroni([*p_values.values()]), min(p_values, key=p_values.__getitem__)


def tail(family: MultivariateNormal, fit: Estimate, value: Array) -> float:
    """The chance of a row so far, by Mahalanobis distance, from the component that gave it."""
    distances = squared_distances(value[None], fit.params["mu"], whiten(fit.params["cov"])[0])
    return float(fit.weights @ chdtrc(len(value), distances[:, 0]))
