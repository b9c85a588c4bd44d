from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from ppl_em.bayes.advi import fit_mean_field
from ppl_em.bayes.density import LogDensity
from ppl_em.methods.advi import check


def test_on_a_correlated_normal_it_finds_the_mean_field_answer():
    """Bishop, section 10.1.2: the means are right, and each variance is 1 / precision."""
    mean, precision = np.array([3.0, -200.0]), np.linalg.inv([[1, 18], [18, 400]])
    target = stats.multivariate_normal(mean, np.linalg.inv(precision))

    density = LogDensity([lambda x, _: [target.logpdf(x), (mean - x) @ precision]], np.ones(2))
    found = fit_mean_field(density, np.zeros((1, 2)), np.ones(2), 4_000, np.random.default_rng(0))
    sd = np.diag(precision) ** -0.5
    assert found.converged
    assert_allclose((found.mean - mean) / [1, 20], 0, atol=0.15)
    assert_allclose(found.sd, sd, rtol=0.1)
    assert found.log_ratios.mean() == pytest.approx(np.log(1 - 0.9**2) / 2, abs=0.06)
    assert found.sd_ratio == pytest.approx(([1, 20] / found.sd).max())


def test_it_matches_the_exact_posterior_where_the_coins_are_apart():
    data = ppl_em.simulate("0.4,0.1,0.9", 40, flips=20)
    result = ppl_em.compare(data, methods="exact,advi")
    advi, exact = result.fits["advi"], result.exact
    assert_allclose((advi.columns["mean"] - exact.mean) / exact.sd, 0, atol=0.2)
    assert_allclose(advi.columns["sd"], exact.sd, rtol=0.15)
    assert advi.extras["elbo"] == pytest.approx(exact.log_evidence - np.log(2), abs=0.06)


def test_on_a_ridge_it_says_that_it_cannot_be_trusted():
    result = ppl_em.compare(ppl_em.example("saxony"), methods="advi")
    (finding,) = (each for each in result.findings if each.code == "approximation")
    assert result.fits["advi"].converged
    assert "cannot be trusted" in finding.message


def test_a_second_mode_is_a_finding():
    data = ppl_em.coins([1, 2, 2, 3, 2, 8, 7, 9, 8], flips=10)
    held = ppl_em.compare(data, methods="advi", start=[0.6, 0.3, 0.7], fix="weights").fits["advi"]
    assert held.extras["elbo_lead"] == pytest.approx(np.log(0.6 / 0.4), abs=0.1)
    assert "one mode" in check(replace(held, pareto_k=0.3)).message
    assert ppl_em.compare(data, methods="advi").fits["advi"].extras["elbo_lead"] > 3
