"""Families that give only the five required members, with any shape of parameter."""

import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ppl_em
from ppl_em import Parameter, Support
from tests.table_family import Table

# Waits with its optional parts, as the manual of 0.1.0 wrote it.
FULL_FAMILY = str(Path(__file__).parents[1] / "storage/exponential.py")


class Waits(ppl_em.Family):
    parameters = (Parameter("rate", Support.POSITIVE, "rate", r"\lambda"),)

    def log_kernel(self, params, statistics):
        rate = params["rate"][..., None]
        return np.log(rate) - rate * statistics.mT

    def maximise(self, totals, prior, held):
        return {"rate": totals["size"] / totals["sums"][..., 0]}

    def draw(self, params, design, rng):
        return rng.exponential(1 / params["rate"])[:, None]


@ppl_em.pymc_distribution.register
def waits(family: Waits, params, design):
    return pm.Exponential.dist(params["rate"])


class Line(ppl_em.Family):
    """A regression with unit noise, whose intercept and slope are correlated."""

    layout = ("y", "x")
    parameters = (
        Parameter("intercept", Support.REAL, "intercept", "a"),
        Parameter("slope", Support.REAL, "slope", "b"),
    )

    def statistics(self, values):
        y, x = values[..., 0], values[..., 1]
        return np.stack([y, x, x * y, x * x], axis=-1)

    def log_kernel(self, params, statistics):
        y, x = statistics[..., None, :, 0], statistics[..., None, :, 1]
        return -0.5 * (y - params["intercept"][..., None] - params["slope"][..., None] * x) ** 2

    def maximise(self, totals, prior, held):
        y, x, xy, xx = np.moveaxis(totals["sums"], -1, 0) / totals["size"]
        a, b = (held.get(name, np.nan) for name in ("intercept", "slope"))
        slope = np.where(np.isnan(a), (xy - x * y) / (xx - x * x), (xy - a * x) / xx)
        slope = np.where(np.isnan(b), slope, b)
        return {"intercept": y - slope * x, "slope": slope}

    def draw(self, params, design, rng):
        x = design[:, 1]
        return np.column_stack([rng.normal(params["intercept"] + params["slope"] * x), x])


@ppl_em.pymc_distribution.register
def line(family: Line, params, design):
    return pm.Normal.dist(params["intercept"] + params["slope"] * design["x"])


def hessian(function, point, step=1e-4):
    moves = step * np.eye(len(point))
    corners = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    return np.array(
        [
            [sum(s * t * function(point + s * a + t * b) for s, t in corners) for a in moves]
            for b in moves
        ]
    ) / (4 * step**2)


def agrees(result):
    table = result.summary()
    assert result.draws.converged
    assert (abs(table["mean"] - table["mle"]) < 0.6 * table["sd"]).all()
    assert (abs(table["map"] - table["mle"]) < 0.4 * table["sd"]).all()
    assert_allclose(table["sd"], table["mle_se"], rtol=0.2)


def test_five_members_are_enough_for_every_default_method(tmp_path):
    data = ppl_em.simulate("0.4,0.5,10", 500, family=Waits())
    result = ppl_em.compare(data, family=Waits(), methods="mle,map,posterior,gibbs", bootstrap=20)

    def misfit(x):
        densities = stats.expon.pdf(data.rows.to_numpy(), scale=1 / x[1:])
        return -np.log(densities @ [x[0], 1 - x[0]]).sum()

    best = optimize.minimize(misfit, [0.4, 0.5, 10], method="Nelder-Mead", tol=1e-9)
    errors = np.sqrt(np.diag(np.linalg.inv(hessian(misfit, best.x))))
    assert result.mle.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    assert_allclose(result.uncertainty.standard_errors[[0, 2, 3]], errors, rtol=1e-3)
    agrees(result)
    assert result.skipped == {"gibbs": "it needs a conjugate prior"}
    assert ppl_em.load(result.save(tmp_path)).to_json() == result.to_json()


def test_the_long_form_gives_the_same_mle(tmp_path):
    # It is defined anew here, since saved results take the latest family of their name.
    Exponential = runpy.run_path(FULL_FAMILY)["Exponential"]
    data = ppl_em.simulate("0.4,10,0.5", 500, family=Exponential())
    result, short = ppl_em.compare(data, family=Exponential()), ppl_em.fit_em(data, family=Waits())

    assert_allclose(result.mle.params["rate"], short.params["rate"][::-1], rtol=1e-6)
    agrees(result)
    assert ppl_em.load(result.save(tmp_path)).mixture.family == Exponential()


def test_map_em_is_refused_without_a_conjugate_prior():
    with pytest.raises(ppl_em.InputError, match="MAP-EM needs a conjugate prior"):
        ppl_em.fit_em([1.0, 2.0, 9.0], family=Waits(), prior="rate=Gamma(2,1)")


def test_a_matrix_parameter_reaches_the_table_the_json_the_page_and_the_files(tmp_path):
    truth = {"weights": [0.3, 0.7], "rate": [[[2, 9], [4, 1]], [[8, 3], [12, 6]]]}
    data = ppl_em.simulate(truth, 300, family=Table())
    result = ppl_em.compare(data, family=Table(), bootstrap=20)
    counts = data.rows.to_numpy()
    shares = result.mle.responsibilities

    assert_allclose(result.mle.params["rate"], truth["rate"], rtol=0.2)
    assert_allclose(result.mle.params["rate"].reshape(2, 4), (shares / shares.sum(0)).T @ counts)
    agrees(result)
    assert np.shape(result.to_json()["posterior"]["rate"]["mean"]) == (2, 2, 2)
    assert result.posterior["posterior"]["rate"].dims[2:] == ("component", "side", "level")
    loaded = ppl_em.load(result.save(tmp_path))
    assert loaded.summary().equals(result.summary())
    assert "rate[2, right, low]" in loaded.html()
    study = ppl_em.study(truth, family=Table(), replicates=2, methods="mle", quick=True, jobs=1)
    assert (study.replicates["status"] == "ok").all()


def test_standard_errors_allow_for_terms_between_parameters():
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 5, 300)
    y = rng.normal(np.where(rng.random(300) < 0.4, -3 + x, 4 - 0.2 * x))
    result = ppl_em.compare({"x": x, "y": y}, family=Line(), bootstrap=0)

    def log_likelihood(at):
        each = stats.norm.logpdf(y, at[1:3, None] + at[3:, None] * x)
        return special.logsumexp(each, axis=0, b=[[at[0]], [1 - at[0]]]).sum()

    table = result.summary().drop(["weights[2]", "overall"])
    errors = np.sqrt(np.diag(np.linalg.inv(-hessian(log_likelihood, table["mle"].to_numpy()))))
    assert_allclose(table["mle_se"], errors, rtol=1e-3)
    assert_allclose((table["mle_upper"] - table["mle_lower"]) / 3.92, errors, rtol=0.1)
    agrees(result)


def test_vb_needs_only_the_conjugate_update():
    """With one component q is the posterior, whose evidence has a closed form."""
    family, waits = runpy.run_path(FULL_FAMILY)["Exponential"](), np.array([0.2, 1, 3, 0.5])

    found = ppl_em.fit_vb(waits, 1, family=family, prior="rate=Gamma(2,3)")

    evidence = special.gamma(6) * 3**2 / (3 + waits.sum()) ** 6
    assert found.extras["elbo"] == pytest.approx(np.log(evidence))
