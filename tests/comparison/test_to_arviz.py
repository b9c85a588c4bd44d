"""`Result.to_arviz`, against SciPy and through ArviZ itself."""

import arviz as az
import arviz_plots
import arviz_stats
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import ppl_em
from ppl_em.limits import LIMITS

HEADS, FLIPS, COUNTS = [9, 1, 14, 2, 3], [10, 10, 20, 10, 20], [12, 20, 8, 10, 10]
COUNTED = ppl_em.coins(HEADS, FLIPS, counts=COUNTS)
heads, flips = np.repeat(HEADS, COUNTS), np.repeat(FLIPS, COUNTS)


def fit(data, **options):
    return ppl_em.compare(data, methods="mle,gibbs", draws=250, bootstrap=0, **options)


@pytest.fixture(scope="module")
def result():
    return ppl_em.compare(COUNTED, methods="mle,posterior,exact", draws=250, bootstrap=0)


@pytest.fixture(scope="module")
def tree(result):
    return result.to_arviz()


def chances(draws):
    weights, p = (draws[name].values[:, :, None] for name in ("weights", "p"))
    return (weights * stats.binom.pmf(heads[:, None], flips[:, None], p)).sum(axis=-1)


def test_it_has_the_type_of_pymcs_own_results(tree):
    with pm.Model():
        pm.Normal("x")
        theirs = pm.sample_prior_predictive(1, compile_kwargs={"mode": "FAST_COMPILE"})

    assert type(tree) is type(theirs)
    assert not tree["sample_stats"]["diverging"].any()


def test_the_log_likelihood_is_by_observation_in_the_users_order(tree):
    assert tree["observed_data"]["heads"].values.tolist() == heads.tolist()
    assert_allclose(tree["log_likelihood"]["heads"], np.log(chances(tree["posterior"])))


def test_loo_leaves_out_one_observation_whether_rows_are_counted_or_repeated(tree):
    plain = -np.log((1 / chances(tree["posterior"])).mean(axis=(0, 1)))  # importance sampling
    repeated = fit(ppl_em.coins(heads, flips)).to_arviz("gibbs")
    counted, loo = fit(COUNTED).to_arviz("gibbs"), arviz_stats.loo(tree)

    assert loo.elpd == pytest.approx(plain.sum(), abs=0.05)
    assert loo.se == pytest.approx(plain.std() * np.sqrt(60), rel=0.02)
    assert az.compare({"a": counted, "b": repeated})["elpd_diff"].abs().max() < 1e-9


def test_predictions_come_from_the_posterior_draw_with_the_same_number(result, tree):
    share = tree["posterior_predictive"]["heads"].sum("row") / flips.sum()
    saved = result.posterior["posterior_predictive"]["heads"].sum("observation")
    behind = result.posterior["posterior"]["overall"].sel(draw=saved["draw"])

    # With the posterior about as wide as the sampling noise, the correlation is near 1/√2.
    assert np.corrcoef(share.values.flat, tree["posterior"]["overall"].values.flat)[0, 1] > 0.6
    assert np.corrcoef(saved.values.flat, behind.values.flat)[0, 1] > 0.6
    assert saved.sizes["draw"] < result.posterior["posterior"].sizes["draw"]


def test_prior_draws_are_sorted_like_the_posteriors(tree):
    backwards = fit(COUNTED, start="0.5,0.8,0.2").to_arviz("gibbs")
    error = 4 * np.sqrt(1 / 18 / 1_000)

    assert_allclose(tree["prior"]["p"].mean(("chain", "draw")), [1 / 3, 2 / 3], atol=error)
    assert_allclose(backwards["prior"]["p"].mean(("chain", "draw")), [2 / 3, 1 / 3], atol=error)
    assert (tree["prior_predictive"]["heads"] / flips).mean() == pytest.approx(0.5, abs=error)


def test_power_scaling_finds_a_strong_prior_and_no_pull_in_a_flat_one(tree):
    strong = fit(COUNTED, prior=["p=Beta(60,60)", "weights=Dirichlet(2)"]).to_arviz("gibbs")
    draws, log_prior = strong["posterior"], strong["log_prior"]

    assert_allclose(log_prior["p"], stats.beta.logpdf(draws["p"], 60, 60), atol=1e-9)
    assert_allclose(log_prior["weights"], stats.beta.logpdf(draws["weights"][..., 0], 2, 2))
    assert arviz_stats.psense_summary(strong).loc["p[1]", "prior"] > 0.2
    assert (arviz_stats.psense_summary(tree)["prior"] == 0).all()


@pytest.mark.parametrize("plot", ["prior_posterior", "ppc_dist", "trace", "rank"])
def test_arviz_draws_it(tree, plot):
    drawn = getattr(arviz_plots, f"plot_{plot}")(
        tree, backend="matplotlib", **({"var_names": ["p"]} if plot == "rank" else {})
    )

    assert any(axes.has_data() for axes in drawn.viz["figure"].item().axes)
    plt.close("all")


def test_every_method_with_draws_serves_and_the_others_are_refused(result):
    table = az.summary(result.to_arviz("exact"), round_to="none")

    assert_allclose(table["mean"], result.exact.mean, atol=4 * table["mcse_mean"].max())
    assert (table["r_hat"] < 1.01).all()
    with pytest.raises(ppl_em.InputError, match="'mle'; choose from posterior, exact"):
        result.to_arviz("mle")


def test_a_loaded_result_gives_the_same(result, tree, tmp_path):
    again = ppl_em.load(result.save(tmp_path, report=False)).to_arviz()

    for group in ("posterior", "prior", "log_likelihood", "posterior_predictive"):
        assert again[group].equals(tree[group])


def test_large_data_thin_every_group_alike_and_larger_are_refused(result, tree, monkeypatch):
    monkeypatch.setitem(LIMITS, "pointwise numbers", 60 * 400)
    with pytest.warns(UserWarning, match="keeps one draw in"):
        thin = result.to_arviz()
    kept = thin["posterior"]["draw"]

    assert thin["log_likelihood"]["heads"].size <= 60 * 400
    assert kept.values[1] == thin.attrs["thinning"] > 1
    assert thin["posterior_predictive"]["draw"].equals(kept)
    assert_allclose(thin["log_likelihood"]["heads"], tree["log_likelihood"]["heads"][:, kept])
    monkeypatch.setitem(LIMITS, "pointwise numbers", 5_000)
    with pytest.raises(ppl_em.InputError, match="at most 50 outcomes, not 60"):
        result.to_arviz()


def test_labels_and_missing_answers_count_in_the_likelihood_and_stay_in_predictions():
    rows = {"a": [1, 0, 1, 0, np.nan], "b": [1, np.nan, 1, 0, np.nan], "c": [1, 0, 0, 0, np.nan]}
    data = rows | {"component": ["x", "y", None, None, "x"]}
    tree = fit(data, family="latent-class", fix="weights").to_arviz("gibbs")
    p, answers = tree["posterior"]["p"].values, tree["posterior_predictive"]["answers"]

    assert_allclose(tree["log_likelihood"]["answers"][..., 0], np.log(p[:, :, 0].prod(-1) / 2))
    assert (answers.isnull() == tree["observed_data"]["answers"].isnull()).all()
    assert answers[:, :, 0].mean() == pytest.approx(p[:, :, 0].mean(), abs=4 * 0.5 / 1_000**0.5)
    assert tree["constant_data"]["weights"].values.tolist() == [0.5, 0.5]
    assert "weights" not in tree["posterior"] and np.isfinite(arviz_stats.loo(tree).elpd)


def test_a_shared_sigma_has_one_term_in_the_log_prior():
    values = np.array([5.1, 0.2, -0.4, 6.3, 0.9, 4.4])
    prior = "mu,sigma=NormalInverseGamma(2,0.1,3,4)"
    tree = fit(values, family=ppl_em.Normal(shared_variance=True), prior=prior).to_arviz("gibbs")
    weights, mu, sigma = (tree["posterior"][name].values for name in ("weights", "mu", "sigma"))
    each = stats.norm.logpdf(values[:, None], mu[:, :, None], sigma[..., None, None])

    assert_allclose(
        tree["log_prior"]["sigma"], stats.invgamma.logpdf(sigma**2, 3, scale=4) + np.log(2 * sigma)
    )
    assert_allclose(
        tree["log_likelihood"]["value"], special.logsumexp(each, axis=-1, b=weights[:, :, None])
    )


def test_the_rows_of_groups_keep_the_users_order_and_share_a_component():
    rng = np.random.default_rng(0)
    groups, flips = rng.integers(8, size=40), rng.choice([100, 10_000], 40)
    rows = {"g": groups, "heads": rng.binomial(flips, 0.1 + 0.8 * (groups % 2)), "flips": flips}
    result = ppl_em.compare(rows, group="g", methods="posterior", draws=100, chains=2, bootstrap=0)
    tree = result.to_arviz()
    shares = tree["posterior_predictive"]["heads"].values / flips

    assert tree["observed_data"]["heads"].values.tolist() == rows["heads"].tolist()
    assert tree["constant_data"]["flips"].values.tolist() == flips.tolist()
    assert tree["constant_data"]["group"].values.tolist() == [*map(str, groups)]
    assert abs(abs(shares - 0.5) - 0.4).max() < 0.25
    assert all(np.ptp(shares[..., groups == g], axis=-1).max() < 0.4 for g in set(groups))
