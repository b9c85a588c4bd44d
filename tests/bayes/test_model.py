"""The PyMC model, used as its users would use it."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from ppl_em.bayes.density import Density
from ppl_em.bayes.mode import find_mode
from ppl_em.model.specify import Model, specify

APART = ppl_em.coins([1, 2, 2, 3, 8, 9, 9, 8], flips=10)
UNCOMPILED = {"mode": "FAST_COMPILE"}  # pass a copy, since PyMC 5 adds to it


def test_its_log_density_counts_every_row_and_respects_labels():
    data = ppl_em.coins([1, 8, 5], flips=10, counts=[90, 10, 2], labels=[None, None, "2"])
    model = ppl_em.pymc_model(data)
    joint = 0.5 * stats.binom.pmf([[1], [8], [5]], 10, [0.25, 0.75])
    point = {"weights_simplex__": [0.0], "p_logodds__": np.log([1 / 3, 3])}

    assert model.compile_logp(jacobian=False, **UNCOMPILED)(point) == pytest.approx(
        90 * np.log(joint[0].sum()) + 10 * np.log(joint[1].sum()) + 2 * np.log(joint[2, 1])
    )


def test_it_prints_with_the_numbers_of_its_prior():
    text = ppl_em.pymc_model(ppl_em.example("saxony"), prior="p=Beta(2,3)").str_repr()

    assert "p ~ Beta(2, 3)" in text and "heads ~ Mixture(weights, Binomial(" in text


def test_too_many_observations_are_refused_before_they_are_expanded():
    for make in (ppl_em.pymc_model, ppl_em.pymc_script):
        with pytest.raises(ppl_em.InputError, match="up to 1,000,000, but these data have"):
            make(ppl_em.coins([0, 1], 1, counts=[4e11, 6e11]))


def test_predictions_keep_each_rows_flips_and_label():
    data = ppl_em.coins([9, 1, 30], flips=[10, 20, 40], counts=[1, 1, 2], labels=[None, "2", "1"])
    with ppl_em.pymc_model(data, start="0.3,0.1,0.8", fix="p", prior="weights=Dirichlet(1,3)"):
        drawn = pm.sample_prior_predictive(500, random_seed=1, compile_kwargs=dict(UNCOMPILED))
    heads = drawn.prior_predictive["heads"].values[0]

    assert drawn.observed_data["heads"].values.tolist() == [9, 1, 30, 30]
    errors = heads.mean(axis=0) - [10 * (0.25 * 0.1 + 0.75 * 0.8), 16, 4, 4]
    assert (abs(errors) < 4 * heads.std(axis=0) / np.sqrt(500)).all()


def test_the_answers_of_a_row_share_a_class_and_missing_ones_stay_missing():
    rows = {"a": [1, 0, 1], "b": [1, 0, np.nan], "c": [0, 1, 1]}
    start = {"weights": [0.5, 0.5], "p": [[0.9, 0.8, 0.5], [0.1, 0.3, 0.5]]}
    with ppl_em.pymc_model(rows, family="latent-class", start=start, fix="p"):
        drawn = pm.sample_prior_predictive(500, random_seed=1, compile_kwargs=dict(UNCOMPILED))
    answers = drawn.prior_predictive["answers"].values[0]

    assert (answers[:, 2, 1] == -1).all() and (answers[:, :2] >= 0).all()
    both = answers[:, 0, 0] * answers[:, 0, 1]
    assert both.mean() == pytest.approx((0.72 + 0.03) / 2, abs=4 * np.sqrt(0.25 / 500))
    assert (answers[:, 0] != answers[:, 1]).any()


def test_sorted_prior_draws_have_the_means_of_two_ordered_uniforms():
    with ppl_em.pymc_model(APART):
        prior = pm.sample_prior_predictive(2_000, random_seed=1, compile_kwargs=dict(UNCOMPILED))
    p = np.sort(prior.prior["p"].values[0])

    assert_allclose(p.mean(axis=0), [1 / 3, 2 / 3], atol=4 * np.sqrt(1 / 18 / 2_000))
    assert prior.prior_predictive["heads"].mean() == pytest.approx(5, abs=0.25)


def test_it_can_be_extended_sampled_and_asked_for_predictions():
    with ppl_em.pymc_model(APART) as model:
        pm.Deterministic("gap", abs(model["p"][0] - model["p"][1]))
        numba = {"mode": "NUMBA"}
        trace = pm.sample(
            300,
            tune=300,
            chains=2,
            cores=1,
            random_seed=1,
            progressbar=False,
            compile_kwargs=numba,
            nuts_sampler="pymc",
            compute_convergence_checks=False,
        )
        predicted = pm.sample_posterior_predictive(
            trace, random_seed=1, progressbar=False, compile_kwargs=dict(UNCOMPILED)
        )
        pm.compute_log_likelihood(trace, progressbar=False, compile_kwargs=dict(UNCOMPILED))
    weights, p = (trace.posterior[name].values[:, :, None] for name in ("weights", "p"))
    chances = (weights * stats.binom.pmf(np.c_[[1, 2, 2, 3, 8, 9, 9, 8]], 10, p)).sum(axis=-1)
    assert_allclose(trace.log_likelihood["heads"], np.log(chances), rtol=1e-6)
    heads = predicted.posterior_predictive["heads"].values

    assert trace.posterior["gap"].mean() == pytest.approx(35 / 42 - 9 / 42, abs=0.03)
    assert (heads == 5).mean() < min((heads == 2).mean(), (heads == 9).mean()) / 2


@pytest.mark.parametrize(
    ("data", "components", "p"),
    [(APART, 2, [0.2, 0.85]), (APART, 1, [0.525]), (ppl_em.coins([3], flips=4), 1, [0.75])],
)
def test_the_mode_is_found_without_ems_help_and_without_a_jacobian(data, components, p):
    density = Density(specify(data, components))
    saddle, *_ = starts = np.vstack(
        [np.zeros(density.size), np.random.default_rng(0).normal(size=(3, density.size))]
    )
    params, _, converged = find_mode(density, starts, np.ones_like(saddle))

    assert converged
    assert_allclose(np.sort(params["p"]), p, atol=5e-4)


def test_other_data_for_one_mixture_reuse_the_graph(monkeypatch):
    model = specify(ppl_em.coins([1, 0, 1], flips=2), 3, prior="p=Beta(2,2)")
    Density(model)
    monkeypatch.setattr("ppl_em.bayes.density.BuiltInTarget", None)
    density = Density(Model(ppl_em.coins([1], flips=1), model.mixture))

    # Dirichlet(1, 1, 1) is 2, each Beta(2, 2) is 1.5 at a half, and the flip has chance a half.
    assert density.function(jacobian=False)(np.zeros(5))[0] == pytest.approx(np.log(1.5**3))
