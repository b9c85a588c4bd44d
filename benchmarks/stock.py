"""The core of a ppl-em report, as a careful user of stock PyMC and ArviZ would write it.

`python stock.py MODEL FILE K` prints its sampling time, its least bulk ESS and its largest R-hat.
After K may come a number of chains, in place of 4. It takes as many draws as ppl-em does at first,
and it runs neither EM nor any of the checks.
Components start apart, since the default start is a saddle. Each model's `key` sorts the labels.
"""

import sys
import time
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr


def _quantiles(values: Any, components: int) -> np.ndarray:
    return np.quantile(values, (np.arange(components) + 0.5) / components, axis=0)


def coins(rows: pd.DataFrame, components: int = 2) -> pm.Model:
    rows = rows.loc[rows.index.repeat(rows.get("count", 1))]
    start = _quantiles((rows["heads"] + 0.5) / (rows["flips"] + 1), components)
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(components))
        p = pm.Beta("key", 1, 1, shape=components, initval=start)
        each = pm.Binomial.dist(n=rows["flips"].to_numpy()[:, None], p=p)
        pm.Mixture("heads", weights, each, observed=rows["heads"].to_numpy())
    return model


def normal(rows: pd.DataFrame, components: int) -> pm.Model:
    x = rows["value"].to_numpy()
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(components))
        start = _quantiles(x, components)
        mu = pm.Normal("key", x.mean(), 3 * x.std(), shape=components, initval=start)
        sigma = pm.HalfNormal("sigma", x.std(), shape=components)
        pm.NormalMixture("value", weights, mu, sigma=sigma, observed=x)
    return model


def columns(rows: pd.DataFrame, components: int) -> pm.Model:
    x = ((rows - rows.mean()) / rows.std()).to_numpy()
    size, each, roots = x.shape[1], [], []
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(components))
        mu = pm.Normal("mu", 0, 3, shape=(components, size), initval=_quantiles(x, components))
        for k in range(components):
            sd = pm.HalfNormal.dist(1, shape=size)
            root, _, _ = pm.LKJCholeskyCov(f"root{k}", n=size, eta=1, sd_dist=sd)
            each.append(pm.MvNormal.dist(mu[k], chol=root))
            roots.append(root)
        pm.Deterministic("cov", pt.stack([root @ root.T for root in roots]))
        pm.Deterministic("key", mu[:, 0])
        pm.Mixture("value", weights, each, observed=x)
    return model


def answers(rows: pd.DataFrame, components: int) -> pm.Model:
    """pm.Mixture has no component for a row of items, so the class is summed out by hand."""
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(components))
        joint, firsts = pt.log(weights)[:, None], []
        for item in rows.columns.drop("count"):
            codes, names = pd.factorize(rows[item])
            p = pm.Dirichlet(item, np.ones((components, len(names))))
            joint += pt.log(p)[:, codes]
            firsts.append(p[:, 0])
        pm.Deterministic("key", sum(firsts))
        pm.Potential("likelihood", rows["count"].to_numpy() * pt.logsumexp(joint, axis=0))
    return model


def centres(rows: pd.DataFrame, components: int) -> pm.Model:
    """A logistic regression with one effect of treatment, and a component for each centre."""
    treated = (rows["treatment"] != "control").to_numpy(float)
    heads, flips = rows["heads"].to_numpy(), rows["flips"].to_numpy()
    start = _quantiles(np.log((heads + 0.5) / (flips - heads + 0.5)), components)
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(components))
        intercept = pm.Normal("key", 0, 2.5, shape=components, initval=start)
        logits = intercept[:, None] + pm.Normal("effect", 0, 2.5) * treated
        each = pm.logp(pm.Binomial.dist(flips, logit_p=logits), heads)
        by_centre = each @ pd.get_dummies(rows["center"]).to_numpy(float)
        pm.Potential("likelihood", pt.logsumexp(pt.log(weights)[:, None] + by_centre, axis=0))
    return model


def lines(rows: pd.DataFrame, components: int) -> pm.Model:
    """A linear regression of `value` on the other columns, with a line for each component."""
    y, x = rows["value"].to_numpy(), rows.drop(columns="value").to_numpy()
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(components))
        start = _quantiles(y, components)
        intercept = pm.Normal("key", y.mean(), 3 * y.std(), shape=components, initval=start)
        slopes = pm.Normal("slopes", 0, 3 * y.std() / x.std(axis=0), shape=(components, x.shape[1]))
        sigma = pm.HalfNormal("sigma", y.std(), shape=components)
        pm.NormalMixture("value", weights, intercept + x @ slopes.T, sigma=sigma, observed=y)
    return model


MODELS = {each.__name__: each for each in (coins, normal, columns, answers, centres, lines)}


def reported(model: pm.Model) -> list[str]:
    names = [each.name for each in (*model.free_RVs, *model.deterministics)]
    return [name for name in names if not name.startswith("root")]


def sample(model: pm.Model, chains: int = 4) -> tuple[Any, float]:
    """Sorted draws, and the seconds spent sampling."""
    compiled = nutpie.compile_pymc_model(model)
    start = time.perf_counter()
    trace = nutpie.sample(
        compiled, chains=chains, draws=1_000, tune=300, seed=1, progress_bar=False
    )
    seconds = time.perf_counter() - start
    order = trace.posterior["key"].to_numpy().argsort(axis=-1)
    for name in reported(model):
        if (draws := trace.posterior[name]).ndim > 2:
            places = order.reshape(*order.shape, *[1] * (draws.ndim - 3))
            draws.values = np.take_along_axis(draws.values, places, axis=2)
    return trace, seconds


def main(kind: str, path: str, components: str, chains: str = "4") -> None:
    import arviz_plots
    import arviz_stats

    with MODELS[kind](pd.read_csv(path), int(components)) as model:
        pm.find_MAP(progressbar=False)
        trace, seconds = sample(model, int(chains))
        groups = {"posterior": trace, "sample_stats": trace}
        if model.observed_RVs:
            thinned = trace.isel(draw=slice(None, None, 10))
            predicted = pm.sample_posterior_predictive(thinned, random_seed=1, progressbar=False)
            groups |= {"posterior_predictive": predicted, "observed_data": predicted}
    tree = xr.DataTree.from_dict(
        {name: xr.Dataset(dict(source[name].data_vars)) for name, source in groups.items()}
    )
    summary = arviz_stats.summary(tree, var_names=reported(model), round_to="none")
    summary.to_csv("summary.csv")
    few = {"var_names": ["weights", "key"], "backend": "matplotlib"}
    first = {tree.posterior[name].dims[-1]: [0, 1] for name in few["var_names"]}
    arviz_plots.plot_dist(tree, **few).savefig("densities.png")
    arviz_plots.plot_trace(tree, **few).savefig("traces.png")
    arviz_plots.plot_pair(tree, coords=first, **few).savefig("pairs.png")
    if model.observed_RVs:
        plot = arviz_plots.plot_ppc_rootogram if kind == "coins" else arviz_plots.plot_ppc_dist
        plot(tree, backend="matplotlib").savefig("predictions.png")
    print(seconds, summary["ess_bulk"].min(), summary["r_hat"].max())


if __name__ == "__main__":
    main(*sys.argv[1:])
