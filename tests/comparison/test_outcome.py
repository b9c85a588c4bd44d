"""Predictions of an outcome from covariates alone."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import ppl_em

NEW = pd.DataFrame({"x": [2.0, -1.0, 0.5, 2.0]})


def counts(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pd.DataFrame({"value": rng.poisson(np.exp(1 + x)) * (rng.random(rows) < 0.8), "x": x})


def test_zero_inflated_counts_have_scipys_mean_and_limits():
    result = ppl_em.assess(counts(), family="poisson", varying="x", zero_inflated=True)
    (zeros, others), coef = result.mle.weights, result.mle.params["coef"][1]
    rate, found = np.exp(coef[0] + coef[1] * NEW["x"]), result.predict(NEW)["mle"]

    assert_allclose(found.mean, others * rate)
    assert_array_equal(found.lower, 0)
    assert_array_equal(found.upper, stats.poisson.ppf((0.975 - zeros) / others, rate))
    assert_allclose(found.memberships, [[zeros, others]] * 4)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_two_lines_with_weights_that_vary(unit):
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    y = np.where(rng.random(300) < special.expit(x), 5 + x, -x) + rng.normal(0, 0.5, 300)
    rows = pd.DataFrame({"value": unit * y, "x": x})
    result = ppl_em.assess(rows, family="normal", varying="x", weights_by="x")
    params, found = result.mle.params, result.predict(NEW)["mle"]

    for row, at in enumerate(NEW["x"]):
        weights, means = special.softmax(params["weight_coef"] @ [1, at]), params["coef"] @ [1, at]

        def excess(limit, level, weights=weights, means=means):
            return weights @ stats.norm.cdf(limit * unit, means, params["sigma"]) - level

        limits = [unit * optimize.brentq(excess, -20, 20, args=level) for level in (0.025, 0.975)]
        assert_allclose([found.lower[row], found.upper[row]], limits, atol=1e-6 * unit)
        assert_allclose(found.mean[row], weights @ means)


def test_a_known_group_keeps_its_component():
    result = ppl_em.assess("betablocker", 3, group="center", shared="treatment")
    new = pd.DataFrame({"center": [12, 99], "treatment": "control", "flips": 200})
    params, found = result.mle.params, result.predict(new)["mle"]
    deaths = 200 * special.expit(params["coef"][:, 0])

    assert_allclose(found.mean, [deaths[2], params["weights"] @ deaths], rtol=0.01)


def test_only_the_posterior_covers_when_the_rows_are_few():
    """Eight rows and two coefficients: Student's t says that the MLE's interval covers 83%."""
    rng, covered = np.random.default_rng(0), {"mle": [], "posterior": []}
    for _ in range(12):
        x, new = np.linspace(-1, 1, 8), pd.DataFrame({"x": rng.uniform(-1, 1, 20)})
        rows = pd.DataFrame({"value": 1 + 2 * x + rng.normal(size=8), "x": x})
        options = {"methods": "mle,posterior", "chains": 2, "draws": 400, "bootstrap": 0}
        result = ppl_em.compare(rows, 1, family="normal", varying="x", **options)
        for method, each in result.predict(new).items():
            ends = stats.norm.cdf([each.lower, each.upper], 1 + 2 * new["x"])
            covered[method].append(np.mean(ends[1] - ends[0]))

    assert (np.array(covered["posterior"]) > covered["mle"]).all()
    assert np.mean(covered["mle"]) < 0.9 < np.mean(covered["posterior"])


def test_the_command_takes_a_blank_column_for_no_outcome(run, tmp_path):
    result = ppl_em.assess(counts(), 1, family="poisson", varying="x")
    folder = result.save(tmp_path / "fit", report=False)
    (tmp_path / "new.csv").write_text("value,x\n,2\n,-1\n")

    printed = run("predict", folder, tmp_path / "new.csv")[1]
    found = json.loads(run("predict", folder, tmp_path / "new.csv", "--json")[1])["mle"]

    rate = np.exp(result.mle.params["coef"][0] @ [[1, 1], [2, -1]])
    assert_allclose(found["mean"], rate)
    assert f"{found['lower'][0]:.0f} to {found['upper'][0]:.0f}" in printed
    assert (found["lower"], found["upper"]) == tuple(map(list, stats.poisson.interval(0.95, rate)))


def test_unequal_flips_must_be_given():
    result = ppl_em.assess(pd.DataFrame({"heads": [1, 9, 3, 20], "flips": [10, 10, 20, 25]}))

    assert result.predict({"flips": [1_000]})["mle"].upper[0] > 800
    with pytest.raises(ppl_em.InputError, match="a column flips"):
        result.predict({"name": ["a"]})


def test_the_saved_memberships_name_the_likeliest(tmp_path):
    folder = ppl_em.assess(ppl_em.coins([9, 1, 8, 2], 10)).save(tmp_path / "fit", report=False)

    assert pd.read_csv(folder / "memberships.csv")["likeliest"].tolist() == [2, 1, 2, 1]
