"""Expected values are flexmix's, SciPy's, or those of a formula."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, logsumexp

import ppl_em
from benchmarks.crosscheck import regressions
from ppl_em.intervals.wald import curvature

TRIALS = ppl_em.example("betablocker")
EFFECT = {"group": "center", "shared": "treatment"}


@cache
def trials():
    return ppl_em.assess(TRIALS, 3, **EFFECT)


@pytest.mark.parametrize(
    ("components", "options", "log_likelihood"),
    [
        (3, {"group": "center"}, -172.817115),
        (2, EFFECT, -181.330823),
        (4, EFFECT, -155.753904),
        (3, {"group": "center", "varying": "treatment"}, -158.309480),
    ],
)
def test_the_trials_reach_the_known_maxima(components, options, log_likelihood):
    fit = ppl_em.fit_em(TRIALS, components, **options)
    assert_allclose(fit.log_likelihood, log_likelihood, atol=1e-6)


def test_the_treatment_effect_is_that_of_flexmix():
    mle = trials().to_json()["mle"]
    assert_allclose(mle["log_likelihood"], -159.360520, atol=1e-6)
    assert_allclose(mle["coef"], [[-2.83369], [-2.25016], [-1.60971]], atol=1e-5)
    assert_allclose(mle["shared_coef"], [-0.25818], atol=1e-5)
    assert_allclose(mle["standard_errors"]["shared_coef"], [0.0499], atol=5e-5)
    assert mle["terms"] == {"coef": ["Intercept"], "shared_coef": ["treatment=treated"]}
    assert "odds ratio for treatment=treated is 0.772" in trials().explanation[1]
    assert_allclose(*np.split(trials().estimate.responsibilities, 2))  # a centre's two arms


def test_at_a_profile_limit_the_likelihood_has_fallen_by_half_of_3_84():
    rows, fit = TRIALS.rows, trials().estimate
    heads, flips = (rows[name].astype(int).to_numpy() for name in ("heads", "flips"))
    treated = (rows["treatment"] == "treated").to_numpy()

    def loss(x, effect):
        logs = stats.binom.logpmf(heads, flips, expit(x[:3, None] + effect * treated))
        return -logsumexp(
            logs[:, :22] + logs[:, 22:] + x[3:, None] - logsumexp(x[3:]), axis=0
        ).sum()

    start = np.append(fit.params["coef"], np.log(fit.weights))
    for end in ("lower", "upper"):
        effect = trials().to_json()["mle"]["interval"]["shared_coef"][end][0]
        drop = optimize.minimize(loss, start, (effect,)).fun + fit.log_likelihood
        assert_allclose(drop, stats.chi2.ppf(0.95, 1) / 2, atol=3e-3)


@pytest.mark.parametrize(
    ("number", "kinds"),
    [
        (0, ("small", "groups", "shared")),
        (1, ("small", "weights by", "far from zero")),
        (2, ("small", "shared", "groups", "weights by")),
    ],
)
def test_standard_errors_are_those_of_a_numerical_hessian(number, kinds):
    problem = regressions.draw_regression(1, number, kinds, components=2)
    fit = problem.solve(ppl_em.fit_em, starts=6)
    assert_allclose(fit.log_likelihood, problem.log_likelihood(fit.params))
    errors = fit.model.mixture.packing.unpack(curvature(fit).errors[:-1])
    for name, expected in regressions.numerical_errors(problem, fit.params).items():
        assert_allclose(np.nan_to_num(errors[name]), expected, rtol=1e-4)


def test_the_cross_check_passes_a_right_answer_and_notices_wrong_ones():
    problem = regressions.draw_regression(2008, regressions.FIRST, ("small",), components=2)
    answer = regressions.answer(problem)
    assert not [*regressions.check(problem, answer)]
    answer["mle"]["standard_errors"]["coef"][0][0] *= 1.03
    assert [check for check, _ in regressions.check(problem, answer)] == ["reported"]
    assert "mle" in dict(regressions.check(problem, answer | {"params": problem.truth}))


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.booleans())
def test_no_step_goes_downhill_even_from_a_wild_start(number, with_prior):
    problem = regressions.draw_regression(2, number, ("small", "shared", "weights by", "groups"))
    rng = np.random.default_rng(number)
    start = {
        name: value * rng.uniform(0.2, 4, value.shape) for name, value in problem.truth.items()
    }
    start["weights"] = problem.truth["weights"]
    prior = {"prior": "coef=Normal(1,0.1)"} if with_prior else {}
    fit = problem.solve(ppl_em.fit_em, start=start, steps=12, **prior)
    objectives = fit.starts[0].path[:, 1]
    assert (np.diff(objectives) > -1e-9 * np.abs(objectives[1:])).all()
    # So wild a start can leave a Normal component one row, and then the first step is a spike.
    assert objectives[-1] > objectives[0] or (fit.stop == "degenerate" and "sigma" in start)


def lines(rng, size=150):
    """A wide line, crossed by a very tight one."""
    x, tight = rng.uniform(1.3, 3, size), rng.random(size) < 0.3
    y = np.where(tight, rng.normal(x, 0.004), rng.normal(1.6 + 0.2 * x, 0.2))
    return pd.DataFrame({"x": x, "y": y}), tight


def test_a_tight_line_is_found_and_the_default_prior_leaves_it_tight():
    rows, tight = lines(np.random.default_rng(0))
    slope, intercept = np.polyfit(rows["x"][tight], rows["y"][tight], 1)
    sd = np.std(rows["y"][tight] - intercept - slope * rows["x"][tight])
    for prior in (None, "weights=Dirichlet(1)"):
        fit = ppl_em.fit_em(rows, family="normal", varying="x", prior=prior)
        k = fit.params["sigma"].argmin()
        assert_allclose(fit.params["coef"][k], [intercept, slope], atol=2e-3)
        assert_allclose(fit.params["sigma"][k], sd, rtol=0.15)


def test_one_component_is_least_squares_in_any_units():
    rows, _ = lines(np.random.default_rng(1))
    expected = stats.linregress(rows["x"], rows["y"])
    moved = rows.assign(x=1.7e9 + 1e3 * rows["x"], y=1e-7 * rows["y"])
    mle = ppl_em.assess(moved, 1, family="normal", varying="x").to_json()["mle"]
    assert_allclose(mle["coef"][0][1], 1e-10 * expected.slope, rtol=1e-7)
    error = 1e-10 * expected.stderr * np.sqrt(148 / 150)
    assert_allclose(mle["standard_errors"]["coef"][0][1], error, rtol=1e-6)


def test_counted_rows_in_groups_are_the_rows_spelled_out():
    rows = TRIALS.rows.astype({"heads": int, "flips": int})
    died = rows.assign(count=rows["heads"], heads=1, flips=1)
    lived = rows.assign(count=rows["flips"] - rows["heads"], heads=0, flips=1)
    fit = ppl_em.fit_em(pd.concat([died, lived]), 3, **EFFECT)
    assert_allclose(fit.summary()[:-1], trials().estimate.summary()[:-1], atol=1e-6)


def test_a_level_without_events_is_named_and_the_rest_keep_their_estimates():
    rows = pd.DataFrame({"arm": [*"aabbcc"], "heads": [3, 5, 9, 7, 0, 0], "flips": 20})
    result = ppl_em.assess(rows, 1, varying="arm")
    (finding,) = result.findings
    assert finding.code == "separation"
    assert "as coef[1, arm=c] grows" in finding.message
    mle = result.to_json()["mle"]
    assert mle["coef"][0][2] is mle["standard_errors"]["coef"][0][2] is None
    assert_allclose(mle["coef"][0][1], np.log(16 / 24 / (8 / 32)))
    assert_allclose(mle["standard_errors"]["coef"][0][1], np.sqrt(1 / 16 + 1 / 24 + 1 / 8 + 1 / 32))
    assert (
        ppl_em.fit_em(rows, 1, varying="arm", prior="coef=Normal(0,3)").params["coef"][0, 2] > -20
    )


def test_complete_separation_is_named():
    x = np.linspace(-1, 3, 40)
    result = ppl_em.assess({"x": x, "heads": (x > 1.3) * 1}, 1, varying="x")
    assert [finding.code for finding in result.findings] == ["separation"]
    assert "coef[1, x]" in result.findings[0].message


def test_single_flips_with_one_yes_no_covariate_do_not_identify_a_mixture():
    rows = {"heads": [0, 1, 0, 1], "arm": [*"aabb"], "count": [30, 20, 15, 35]}
    assert ppl_em.assess(rows, 2, varying="arm").findings[0].code == "not_identified"


def test_overdispersed_counts_are_a_poor_fit_for_one_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    rows = {"x": x, "y": rng.poisson(np.exp(2 + 1.5 * x + rng.normal(0, 0.4, 100)))}
    codes = [each.code for each in ppl_em.assess(rows, 1, family="poisson", varying="x").findings]
    assert codes == ["poor_fit"]


def test_latent_classes_with_a_covariate_reach_scipys_maximum():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 400)
    p = np.array([[0.1, 0.2, 0.15, 0.3], [0.8, 0.9, 0.7, 0.85]])
    answers = rng.random((400, 4)) < p[1 * (rng.random(400) < expit((age - 55) / 8))]
    rows = pd.DataFrame(answers * 1, columns=[*"abcd"]).assign(age=age)
    fit = ppl_em.fit_em(rows, family="latent-class", weights_by="age")

    def loss(x):
        logs = stats.bernoulli.logpmf(answers[:, None], expit(x[2:].reshape(2, 4))).sum(axis=-1)
        second = expit(x[0] + x[1] * (age - 50) / 10)
        return -logsumexp(logs, b=np.column_stack([1 - second, second]), axis=1).sum()

    best = optimize.minimize(loss, np.append([0, 0], np.log(p / (1 - p))))
    assert_allclose(fit.log_likelihood, -best.fun, atol=1e-6)
    expected = [[0, 0], [best.x[0] - 5 * best.x[1], best.x[1] / 10]]
    assert_allclose(fit.params["weight_coef"], expected, rtol=1e-3)
    assert_allclose(fit.weights[1], expit(expected[1][0] + expected[1][1] * age).mean(), rtol=1e-3)


def test_choose_counts_groups_and_tests_by_simulating_them():
    table = ppl_em.choose(TRIALS, 2, bootstrap=19, loo=False, **EFFECT).table
    assert_allclose(table["bic"][2], 2 * 181.330823 + 4 * np.log(22), atol=1e-5)
    assert table["lrt_p"][2] == 1 / 20


def test_the_nonparametric_bootstrap_resamples_whole_groups():
    """With one component, a sandwich by centre gives its spread; the rows' own would be wider."""
    fit = ppl_em.fit_em(TRIALS, 1, **EFFECT)
    heads, flips = (
        TRIALS.rows[x].astype(int).to_numpy().reshape(2, 22) for x in ("heads", "flips")
    )
    p = (heads.sum(axis=1) / flips.sum(axis=1))[:, None]
    influence = (heads - flips * p) / (flips * p * (1 - p)).sum(axis=1, keepdims=True)
    refits = ppl_em.bootstrap(fit, 400, parametric=False, starts=0).estimates[:, 2]
    assert_allclose(refits.std(), np.linalg.norm(influence[1] - influence[0]), rtol=0.15)


def test_a_held_coefficient_and_a_derived_odds_ratio():
    held = ppl_em.assess(TRIALS, 3, fix="shared_coef[treatment=treated]=0", **EFFECT)
    assert_allclose(held.estimate.log_likelihood, -172.817115, atol=1e-6)  # as with no effect
    assert held.mixture.dimension == 5
    ratio = ppl_em.assess(TRIALS, 3, quantity="r=exp(shared_coef[treatment=treated])", **EFFECT)
    found = ratio.to_json()["mle"]["quantities"]["r"]
    expected = np.exp(-0.25818) * np.array([1, 0.0499])
    assert_allclose([found["value"], found["standard_error"]], expected, atol=5e-5)


def test_the_smooth_rival_of_a_poisson_regression_is_scipys_negative_binomial():
    rng = np.random.default_rng(0)
    x = rng.normal(5, 2, 200)
    y = rng.poisson(np.exp(0.4 * x) * rng.gamma(3, 1 / 3, 200))

    def loss(at):
        shape = np.exp(at[2])
        return -stats.nbinom.logpmf(y, shape, shape / (shape + np.exp(at[0] + at[1] * x))).sum()

    choice = ppl_em.choose(
        {"x": x, "y": y}, 2, family="poisson", varying="x", bootstrap=0, loo=False
    )
    assert_allclose(
        choice.rival.log_likelihood, -optimize.minimize(loss, [0, 0.4, 1]).fun, atol=1e-5
    )
    assert "negative binomial regression" in choice.reason


def test_separation_in_a_mixture_is_not_taken_for_several_maxima():
    heads = [3, 5, 9, 7, 0, 0, 13, 15, 19, 17, 0, 0, 2, 4, 8, 9, 0, 0]
    rows = pd.DataFrame({"arm": [*"aabbcc"] * 3, "heads": heads, "flips": 20})
    (finding,) = ppl_em.assess(rows, 2, shared="arm").findings
    assert finding.code == "separation"
    assert "as shared_coef[arm=c] grows" in finding.message


def test_a_rare_tight_line_is_found_among_many_rows():
    rng = np.random.default_rng(0)
    x, rare = rng.normal(size=8_000), rng.random(8_000) < 0.02
    y = np.where(rare, rng.normal(0.5 + 0.3 * x, 0.01), rng.normal(x, 1))
    fit = ppl_em.fit_em({"x": x, "y": y}, family="normal", varying="x")
    assert_allclose(fit.params["coef"][fit.weights.argmin()], [0.5, 0.3], atol=0.01)
