"""PSIS-LOO that leaves out one observation, not one cell."""

import numpy as np

from ppl_em.em.problem import blocks
from ppl_em.em.step import e_step
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model


def leave_one_out(model: Model, params: Params) -> tuple[float, float, float]:
    """The elpd, its standard error and the largest Pareto k, from draws (chain, draw, ...).

    Each cell gives ArviZ the log density of one of its observations, and the counts come after.
    """
    from arviz_stats.base import array_stats

    cells, pointwise, largest_k = model.cells, np.empty(len(model.cells)), 0.0
    for part in blocks(len(cells), params["weights"].size // 32 + 1):
        logs = np.moveaxis(e_step(model.mixture, cells.subset(part), params).log_marginal, -1, 0)
        pointwise[part] = logs[:, 0, 0]
        varies = np.ptp(logs, axis=(1, 2)) > 1e-12  # a row with no answers leaves nothing out
        if varies.any():
            pointwise[part][varies], pareto_k, _ = array_stats.loo(logs[varies])
            largest_k = max(largest_k, pareto_k.max())
    elpd = cells.counts @ pointwise
    size = cells.counts.sum()
    variance = cells.counts @ (pointwise - elpd / size) ** 2 * size / max(size - 1, 1)
    return float(elpd), float(np.sqrt(variance)), float(largest_k)
