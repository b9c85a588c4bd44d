"""Default priors leave alone what the data determine, and sentences claim only what is so."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import ppl_em
from ppl_em.report.tables import estimates

DEFAULT_PRIOR = "weights=Dirichlet(1)"
rng = np.random.default_rng(0)
X, ARM = rng.normal(size=300), rng.choice([*"ab"], 300)
ROWS = pd.DataFrame({"x": X, "arm": ARM, "z": rng.normal(size=300), "flips": 10})
ROWS["heads"] = rng.binomial(10, expit(X - X**2 / 2))


def test_the_default_prior_leaves_a_year_and_its_square_alone():
    rows, options = ROWS.assign(year=2000 + 5 * X), {"varying": "year + I(year**2)"}
    mle = ppl_em.fit_em(rows, 1, **options)
    mode = ppl_em.fit_em(rows, 1, prior=DEFAULT_PRIOR, **options)
    assert_allclose(mode.params["coef"], mle.params["coef"], rtol=0.01)


@pytest.mark.parametrize("option", ["varying", "weights_by"])
def test_a_far_covariate_does_not_make_the_default_prior_swamp_a_slope(option):
    x, rng = np.append(X[1:], 1e4), np.random.default_rng(1)
    second = rng.random(300) < expit(2 * x)
    components, name = (1, "coef") if option == "varying" else (2, "weight_coef")
    flips = 1 if option == "varying" else 20
    heads = second * 1 if option == "varying" else rng.binomial(20, 0.2 + 0.6 * second)
    rows = {"x": x, "heads": heads, "flips": np.full(300, flips)}
    mle = ppl_em.fit_em(rows, components, **{option: "x"})
    prior = DEFAULT_PRIOR if option == "varying" else "p=Beta(1,1)"
    mode = ppl_em.fit_em(rows, components, prior=prior, **{option: "x"})
    assert mle.params[name][-1, 1] > 1.5
    assert_allclose(mode.params[name][-1, 1], mle.params[name][-1, 1], rtol=0.05)


@pytest.mark.parametrize("formula", ["x + I(x**2) + z", "x * arm + z", "x:arm + z"])
def test_no_odds_ratio_is_claimed_for_part_of_a_curve_or_an_interaction(formula):
    text = " ".join(str(ppl_em.assess(ROWS, 1, varying=formula)).split())
    assert text.count("ratio[") == text.count("ratio[1, z]") == 1
    assert "cannot be read from one coefficient" in text


def test_a_column_cannot_pass_for_the_intercept():
    with pytest.raises(ppl_em.InputError, match="two terms would be called 'Intercept'"):
        ppl_em.fit_em(ROWS.rename(columns={"x": "Intercept"}), 1, varying="Intercept")


def test_classes_at_an_edge_give_no_warning_with_weights_by():
    rng = np.random.default_rng(2)
    second = rng.random(300) < expit(3 * X)
    answers = rng.random((300, 4)) < np.where(second[:, None], [1, 1, 0.8, 0.9], [0, 0, 0.2, 0.1])
    rows = pd.DataFrame(answers * 1, columns=[*"ABCD"]).assign(x=X)
    with warnings.catch_warnings(action="error"):
        fit = ppl_em.fit_em(rows, 2, family="latent-class", weights_by="x")
        assert not fit.unbounded.any()
        assert fit.params["p"].max() == pytest.approx(1)


def test_choose_says_that_bic_counts_groups():
    trials = ppl_em.example("betablocker")
    choice = ppl_em.choose(trials, 4, group="center", shared="treatment", bootstrap=0, loo=False)
    assert "a BIC that counts the 44 rows and not the groups prefers K = 3" in choice.reason
    assert "AIC" not in choice.reason  # it agrees on 4


def test_no_other_column_stands_in_for_the_outcome_of_new_rows():
    rows = ROWS[["x"]].assign(heads=(ROWS["heads"] > 4) * 1)
    result = ppl_em.assess(rows, 1, varying="x")
    predicted = result.predict({"x": [0.5, 1.5], "smoker": [0, 1]})["mle"]
    log_odds = np.array([[1, 0.5], [1, 1.5]]) @ result.mle.params["coef"][0]
    assert np.isnan(predicted.log_score)
    assert predicted.mean == pytest.approx(1 / (1 + np.exp(-log_odds)))


@pytest.mark.parametrize(("scale", "step"), [(3e-10, "1e-09"), (3e9, "1e+09")])
def test_a_ratio_is_for_a_readable_step(scale, step):
    def row(x):
        return estimates(ppl_em.assess(ROWS.assign(x=x), 1, varying="z", shared="x")).rows[-2]

    assert row(X * scale) == (f"ratio[x per {step}]", *row(X * scale / float(step))[1:])


@pytest.mark.parametrize(("offset", "square"), [(2e3, True), (1e6, False), (1e9, False)])
def test_the_delta_method_does_not_depend_on_a_covariates_offset(offset, square):
    def errors(at):
        predictor = f"coef[1, Intercept] + coef[1, x] * {at + 1}"
        predictor += f" + coef[1, I(x**2)] * {(at + 1) ** 2}" * square
        options = {"varying": "x" + " + I(x**2)" * square, "quantity": f"q=expit({predictor})"}
        covariance = ppl_em.fit_em(ROWS.assign(x=5 * X + at), 1, **options).covariance
        return np.sqrt(np.diag(covariance)[-2:])

    assert_allclose(errors(offset), errors(0), rtol=0.01)


def test_the_overall_mean_of_a_line_has_the_textbook_error_under_a_large_offset():
    fit = ppl_em.fit_em({"x": X, "value": 1e11 + X + ROWS["z"]}, 1, family="normal", varying="x")
    expected = fit.params["sigma"][0] / np.sqrt(len(X))
    assert_allclose(fit.covariance.loc["overall", "overall"] ** 0.5, expected, rtol=0.01)
