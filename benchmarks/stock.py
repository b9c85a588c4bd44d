"""The core of a ppl-em report, as a careful user of stock PyMC and ArviZ would write it.

`python stock.py FILE` prints its sampling time and its least bulk ESS. It takes as many draws as
ppl-em does, and it runs neither EM nor any of the checks.
"""

import sys
import time
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import xarray as xr


def build(rows: pd.DataFrame) -> pm.Model:
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(2))
        p = pm.Beta("p", 1, 1, shape=2, initval=[0.35, 0.65])  # the default start is a saddle
        coins = pm.Binomial.dist(n=rows["flips"].to_numpy()[:, None], p=p)
        pm.Mixture("heads", weights, coins, observed=rows["heads"].to_numpy())
    return model


def sample(model: pm.Model, chains: int = 4) -> tuple[Any, float]:
    """Sorted draws, and the seconds spent sampling."""
    compiled = nutpie.compile_pymc_model(model)
    start = time.perf_counter()
    trace = nutpie.sample(
        compiled, chains=chains, draws=1_000, tune=300, seed=1, progress_bar=False
    )
    seconds = time.perf_counter() - start
    order = trace.posterior["p"].to_numpy().argsort(axis=-1)
    for name in ("weights", "p"):
        trace.posterior[name].values = np.take_along_axis(trace.posterior[name].values, order, -1)
    return trace, seconds


def main(path: str) -> None:
    import arviz_plots
    import arviz_stats

    names = ["weights", "p"]
    with build(pd.read_csv(path)) as model:
        pm.find_MAP(progressbar=False)
        trace, seconds = sample(model)
        thinned = trace.isel(draw=slice(None, None, 10))
        predicted = pm.sample_posterior_predictive(thinned, random_seed=1, progressbar=False)
    groups = {
        "posterior": trace,
        "sample_stats": trace,
        "posterior_predictive": predicted,
        "observed_data": predicted,
    }
    tree = xr.DataTree.from_dict(
        {name: xr.Dataset(dict(source[name].data_vars)) for name, source in groups.items()}
    )
    summary = arviz_stats.summary(tree, var_names=names, round_to="none")
    summary.to_csv("summary.csv")
    for plot in (arviz_plots.plot_dist, arviz_plots.plot_pair, arviz_plots.plot_trace):
        plot(tree, var_names=names, backend="matplotlib").savefig(f"{plot.__name__}.png")
    arviz_plots.plot_ppc_rootogram(tree, backend="matplotlib").savefig("predictions.png")
    print(seconds, summary["ess_bulk"].min())


if __name__ == "__main__":
    main(sys.argv[1])
