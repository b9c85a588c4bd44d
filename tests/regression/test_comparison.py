import json
import runpy

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import ppl_em
from benchmarks.crosscheck.regressions import draw_regression
from ppl_em.bayes.calls import Calls
from ppl_em.model.parameters import select, stack
from ppl_em.model.specify import specify
from ppl_em.storage.records import describe_model, restore_model

TRIALS = ppl_em.example("betablocker")
EFFECT = {"group": "center", "shared": "treatment"}
HEADS, FLIPS = (TRIALS.rows[x].astype(int).to_numpy().reshape(2, 22) for x in ("heads", "flips"))


@pytest.fixture(scope="module")
def result():
    return ppl_em.compare(
        TRIALS,
        3,
        methods="mle,map,posterior,exact,gibbs,vb,hard-em",
        draws=400,
        bootstrap=0,
        **EFFECT,
    )


def by_centre(weights, intercepts, effect):
    """log P(a centre's two arms), for parameters (..., K) and (...): (..., centre)."""
    p = expit(intercepts[..., None, None] + effect[..., None, None, None] * np.c_[[0, 1]])
    logs = stats.binom.logpmf(HEADS, FLIPS, p).sum(axis=-2)
    return logsumexp(logs, b=weights[..., None], axis=-2)


def test_the_posterior_agrees_with_importance_sampling(result):
    rng, drawn = np.random.default_rng(0), result.to_json()["posterior"]
    proposal = stats.multivariate_t(
        [-2.83, -2.25, -1.61, -0.26], np.diag([0.1, 0.06, 0.08, 0.06]) ** 2, df=5
    )
    x, weights = proposal.rvs(20_000, rng), rng.dirichlet(np.ones(3), 20_000)
    ordered = (np.diff(x[:, :3]) > 0).all(axis=1)  # one labelling, as the draws have
    x, weights = x[ordered], weights[ordered]
    centre = np.log((HEADS.sum() + 0.5) / (FLIPS.sum() - HEADS.sum() + 0.5))
    prior = stats.norm.logpdf(x[:, :3] + x[:, 3:] / 2, centre, 2.5).sum(axis=1) + stats.norm.logpdf(
        x[:, 3], 0, 5
    )
    shares = softmax(by_centre(weights, x[:, :3], x[:, 3]).sum(axis=1) + prior - proposal.logpdf(x))
    mean = shares @ x
    sd = np.sqrt(shares @ (x - mean) ** 2)
    for key, expected in (("mean", mean), ("sd", sd)):
        found = np.append(drawn["coef"][key], drawn["shared_coef"][key])
        assert (np.abs(found - expected) < 0.15 * sd).all()
    assert_allclose(drawn["weights"]["mean"], shares @ weights, atol=0.02)


def test_pymcs_map_is_that_of_map_em_and_other_methods_say_why_not(result):
    mode = ppl_em.fit_em(TRIALS, 3, prior="weights=Dirichlet(1)", **EFFECT)
    assert_allclose(result.map.summary(), mode.summary(), atol=1e-5)
    assert [*result.fits] == ["mle", "map", "hard_em", "posterior"]
    assert set(result.skipped) == {"exact", "gibbs", "vb"}
    assert all("covariates" in reason for reason in result.skipped.values())


def test_arviz_gets_a_log_likelihood_for_each_group(result):
    tree = result.to_arviz()
    draws = (tree.posterior[name].values[0, 7] for name in ("weights", "coef", "shared_coef"))
    weights, coef, effect = draws
    assert tree.log_likelihood["heads"].dims == ("chain", "draw", "group")
    assert_allclose(tree.log_likelihood["heads"][0, 7], by_centre(weights, coef[:, 0], effect[0]))
    assert (
        tree.posterior_predictive["heads"].shape[2:] == tree.observed_data["heads"].shape == (44,)
    )


def test_the_figures_hold_the_curves_and_the_odds_ratio(result):
    figures, mle = result.figures(), result.mle.params
    curves = [x.y for x in figures["curves"].panels[0].shapes if type(x).__name__ == "Line"]
    assert_allclose(curves, expit(mle["coef"] + [0, mle["shared_coef"][0]]))
    marks = [x for x in figures["effect_plot"].panels[0].shapes if type(x).__name__ == "Points"]
    assert [each.name for each in marks] == ["MLE", "MAP", "Hard EM", "Posterior"]
    assert_allclose(marks[0].x, np.exp(-0.25818), atol=1e-5)


def test_a_saved_result_opens_and_predicts(result, tmp_path, run):
    result.save(tmp_path / "saved")
    assert ppl_em.load(tmp_path / "saved").to_json() == result.to_json()
    TRIALS.rows.iloc[[25, 3], ::-1].to_csv("new.csv", index=False)
    status, output, errors = run("predict", "saved", "new.csv", "--json")
    assert status == 0, errors
    mle = result.mle.params
    # The centre was fitted, so its memberships are the weights.
    expected = by_centre(result.mle.responsibilities[3], mle["coef"][:, 0], mle["shared_coef"][0])[
        3
    ]
    assert_allclose(json.loads(output)["mle"]["log_score"], expected)


def test_a_saved_formula_is_checked_when_it_is_loaded(result, tmp_path):
    plain = describe_model(result.model)
    plain["model"]["mixture"]["formulas"]["shared"] = f"I(open({str(tmp_path / 'made')!r}, 'w'))"
    with pytest.raises(ppl_em.InputError, match="cannot hold"):
        restore_model(plain)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("number", "kinds"), [(1, ("weights by", "shared")), (2, ("groups", "weights by", "text"))]
)
def test_the_users_model_has_scipys_likelihood_and_our_prior(number, kinds):
    problem = draw_regression(1, number, ("small", *kinds))
    model, mixture = problem.solve(ppl_em.pymc_model), problem.solve(specify).mixture
    point = select(Calls(mixture).free_values(stack([problem.truth])), 0)
    point.pop("sigma", None)
    if "sigma" in problem.truth:
        point["sigma_log__"] = np.log(problem.truth["sigma"])
    log_odds = model["log_odds"]
    transform = model.rvs_to_transforms[log_odds]
    point["log_odds_zerosum__"] = transform.forward(pm.math.constant(point.pop("log_odds"))).eval(
        mode="FAST_COMPILE"
    )
    parts = [model.logp(each, jacobian=False) for each in (model.observed_RVs, model.free_RVs)]
    likelihood, prior = model.compile_fn(parts, inputs=model.value_vars, mode="FAST_COMPILE")(point)
    assert_allclose(likelihood, problem.log_likelihood(problem.truth))
    assert_allclose(prior, mixture.log_prior(problem.truth), atol=1e-5)


def test_the_printed_script_builds_the_model(run):
    arguments = "betablocker", "--components", 3, "--group", "center", "--shared", "treatment"
    assert run("model", *arguments, "--out", "trials.py")[0] == 0
    script = runpy.run_path("trials.py")
    assert [each.name for each in script["model"].observed_RVs] == ["heads"]
    assert_allclose(script["start"]["shared_coef"], -0.258, atol=1e-3)
