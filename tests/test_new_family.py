"""One class and its PyMC distribution get every method, covariates, groups and the report."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ppl_em
from ppl_em import Parameter, Support


class LogNormal(ppl_em.Family):
    parameters = (
        Parameter("mu", Support.REAL, "mean of the logarithm", r"\mu", scale="sigma"),
        Parameter("sigma", Support.POSITIVE, "sd of the logarithm", r"\sigma"),
    )

    def statistics(self, values):
        logs = np.log(values[..., 0])
        return np.stack([logs, logs**2], axis=-1)

    def log_constant(self, values):
        return -np.log(np.sqrt(2 * np.pi) * values[..., 0])

    def log_kernel(self, params, statistics):
        mu, sigma = params["mu"][..., None], params["sigma"][..., None]
        return -0.5 * ((statistics[..., None, :, 0] - mu) / sigma) ** 2 - np.log(sigma)

    def maximise(self, totals, prior, held):
        mu, squares = np.moveaxis(totals["sums"], -1, 0) / totals["size"]
        return {"mu": mu, "sigma": np.sqrt(squares - mu**2)}

    def draw(self, params, design, rng):
        return rng.lognormal(params["mu"], params["sigma"])[:, None]

    def mean(self, params):
        return np.exp(params["mu"] + params["sigma"] ** 2 / 2)


@ppl_em.pymc_distribution.register
def log_normal(family: LogNormal, params, design):
    return pm.LogNormal.dist(params["mu"], params["sigma"])


rng = np.random.default_rng(0)
SHOP, X = np.arange(30).repeat(6), rng.normal(size=180)
LARGE = rng.random(30)[SHOP] < 0.4
SALES = rng.lognormal(np.where(LARGE, 8, 6) + 0.5 * X, np.where(LARGE, 0.3, 0.5))
ROWS = pd.DataFrame({"value": SALES, "x": X, "shop": SHOP})


def log_likelihood(v):
    """Of the first weight, the intercepts, the slope and the sigmas."""
    each = stats.lognorm.logpdf(SALES[:, None], v[4:], scale=np.exp(v[1:3] + v[3] * X[:, None]))
    by_shop = each.reshape(30, 6, 2).sum(axis=1)
    return special.logsumexp(by_shop + np.log([v[0], 1 - v[0]]), axis=1).sum()


@pytest.fixture(scope="module")
def result():
    return ppl_em.compare(ROWS, family=LogNormal(), shared="x", group="shop", bootstrap=0)


def test_em_finds_scipys_maximum_and_nuts_agrees(result):
    options = {"xatol": 1e-8, "fatol": 1e-10, "maxfev": 5_000}
    best = optimize.minimize(
        lambda v: -log_likelihood(v),
        [0.6, 6, 8, 0.5, 0.5, 0.3],
        method="Nelder-Mead",
        options=options,
    )
    names = ["coef[1, Intercept]", "coef[2, Intercept]", "shared_coef[x]", "sigma[1]", "sigma[2]"]
    table = result.summary().loc[names]

    assert_allclose(result.mle.log_likelihood, -best.fun, atol=1e-6)
    assert result.draws.converged and not result.findings
    assert (abs(table["mean"] - best.x[1:]) < table["sd"] / 2).all()
    assert_allclose(
        np.sqrt(np.diag(result.mle.covariance.loc[names, names])), table["sd"], rtol=0.1
    )


def test_it_predicts_a_known_shop(result):
    shop, params = SHOP[LARGE][0], result.mle.params
    found = result.predict({"x": [1.0], "shop": [shop]})["mle"]

    own = stats.lognorm(
        params["sigma"][1], scale=np.exp(params["coef"][1, 0] + params["shared_coef"])
    )
    assert_allclose(
        [found.mean, found.lower, found.upper], [own.mean(), *own.interval(0.95)], rtol=0.04
    )


def test_its_report_is_saved_and_opens_again(result, tmp_path):
    folder = result.save(tmp_path / "shops")

    assert "sd of the logarithm" in (folder / "report.html").read_text(encoding="utf-8")
    assert ppl_em.load(folder).to_json() == result.to_json()
