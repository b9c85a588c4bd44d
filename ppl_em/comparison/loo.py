"""PSIS-LOO that leaves out one observation, not one cell."""

import warnings

import numpy as np

from ppl_em.em.problem import blocks
from ppl_em.em.step import e_step
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model


def leave_one_out(model: Model, params: Params) -> tuple[float, float, float]:
    """The elpd, its standard error and the largest Pareto k, from draws (chain, draw, ...).

    Each cell gives ArviZ the log density of one of its observations, and the counts come after.
    """
    import arviz_stats
    import xarray as xr

    cells, (chains, draws, components) = model.cells, params["weights"].shape
    pointwise, shapes = np.empty(len(cells)), [0.0]
    for part in blocks(len(cells), chains * draws * components // 32 + 1):
        logs = e_step(model.mixture, cells.subset(part), params).log_marginal
        varies = np.ptp(logs, axis=(0, 1)) > 1e-12  # a row with no answers leaves nothing out
        values = logs[0, 0].copy()
        if varies.any():
            group = xr.Dataset({"y": (("chain", "draw", "cell"), logs[..., varies])})
            group = group.assign_coords({dim: np.arange(size) for dim, size in group.sizes.items()})
            tree = xr.DataTree.from_dict({"log_likelihood": group, "posterior": group})
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Estimated shape parameter")  # it is returned
                result = arviz_stats.loo(tree, pointwise=True, reff=1.0)
            values[varies] = result.elpd_i.to_numpy()
            shapes.append(float(result.pareto_k.max()))
        pointwise[part] = values
    elpd = cells.counts @ pointwise
    size = cells.counts.sum()
    variance = cells.counts @ (pointwise - elpd / size) ** 2 * size / max(size - 1, 1)
    return float(elpd), float(np.sqrt(variance)), max(shapes)
