from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from benchmarks.crosscheck.judging import misses
from benchmarks.crosscheck.methods import METHODS
from benchmarks.crosscheck.problems import draw_problem
from ppl_em import coins, example
from ppl_em.intervals.uncertainty import quadratic_uncertainty

APART = coins([1, 2, 2, 3, 8, 9, 9, 8], 10)
WPQ = [0, 2, 3]  # the places of the first weight and both coins


def vb(data, components=None, **options):
    return ppl_em.fit_vb(data, components, **options)


@pytest.mark.parametrize(
    ("data", "mean", "sd", "elbo"),
    [
        (APART, [0.499976, 0.214369, 0.833215], [0.150756, 0.062585, 0.056847], -20.267941),
        (
            example("do-batzoglou"),
            [0.452396, 0.503992, 0.760631],
            [0.175974, 0.100668, 0.07623],
            -13.525639,
        ),
        (
            example("saxony"),
            [0.718767, 0.481317, 0.616099],
            [0.005748, 0.002175, 0.003386],
            -12506.627,
        ),
    ],
)
def test_it_matches_plain_coordinate_ascent(data, mean, sd, elbo):
    found = vb(data)
    assert_allclose(found.columns["mean"][WPQ], mean, atol=1e-6)
    assert_allclose(found.columns["sd"][WPQ], sd, atol=1e-6)
    assert found.extras["elbo"] == pytest.approx(elbo, abs=1e-6)


def test_linear_response_restores_the_spread_on_saxony():
    assert_allclose(
        vb(example("saxony")).columns["corrected_sd"][WPQ], [0.107, 0.0109, 0.0252], 4e-3
    )


def test_the_correction_is_withheld_where_the_model_is_not_identified():
    assert np.isnan(vb(example("three-coins")).columns["corrected_sd"]).all()


@pytest.mark.parametrize("number", range(1, 25))
def test_awkward_problems_match_the_textbooks_equations(number):
    """The ELBO, the fixed point and the climb, with labels, fixed values and shared variances."""
    problem = draw_problem(14, number)
    few = {name: getattr(problem, name)[:60] for name in ("rows", "counts", "labels")}
    assert not misses(replace(problem, **few), METHODS["vb"])


def test_with_one_coin_q_is_the_posterior_and_the_elbo_is_the_evidence():
    found = ppl_em.fit_vb(coins([30], 100), 1)
    assert found.extras["elbo"] == pytest.approx(-np.log(101))  # every count is equally likely
    assert found.columns["corrected_sd"][1] == pytest.approx(stats.beta(31, 71).std())
    assert found.columns["upper"][1] == pytest.approx(stats.beta(31, 71).ppf(0.975))


@pytest.mark.parametrize(
    ("family", "truth", "options"),
    [
        ("binomial", "0.4,0.35,0.65", {}),
        ("poisson", "0.4,2,6", {"fix": "weights"}),
        ("normal", "0.4,0,3,1,1.5", {}),
        ("normal", "0.4,0,2.5,1,1", {"family": ppl_em.Normal(shared_variance=True)}),
        ("normal", "0.4,0,2.5,1,1", {"start": "0.4,0,2.5,1,1", "fix": "sigma"}),
        ("latent-class", {"weights": [0.4, 0.6], "p": [[0.25] * 4, [0.7] * 4]}, {}),
    ],
)
def test_on_many_rows_the_corrected_sd_is_the_standard_error(family, truth, options):
    """Both tend to the posterior's sd, and the standard error comes from other code."""
    data = ppl_em.simulate(truth, 20_000 if family != "normal" else 8_000, family=family)
    columns = ppl_em.fit_vb(data, **options).columns
    errors = quadratic_uncertainty(ppl_em.fit_em(data, **options)).standard_errors
    free = errors > 0
    assert_allclose(columns["corrected_sd"][free], errors[free], rtol=0.03)
    assert (columns["sd"][free] / errors[free]).min() < 0.85


def test_the_units_of_the_data_change_nothing():
    values = example("galaxies").values[:, 0]
    plain, moved = (ppl_em.fit_vb(x, 3, family="normal") for x in (values, 1e3 * values + 1e9))
    assert moved.extras["elbo"] == pytest.approx(plain.extras["elbo"] - 82 * np.log(1e3))
    assert_allclose(
        moved.columns["corrected_sd"][3:], 1e3 * plain.columns["corrected_sd"][3:], 1e-4
    )


def doubts(data, **options):
    result = ppl_em.compare(data, methods="vb,exact", **options)
    too_narrow = np.nanmin(result.fits["vb"].columns["corrected_sd"] / (result.exact.sd + 1e-300))
    return too_narrow, [each.message for each in result.findings if each.code == "approximation"]


def test_a_second_solution_is_a_finding():
    data = coins([1, 2, 2, 3, 2, 8, 7, 9, 8], flips=10)
    _, (message,) = doubts(data, start=[0.6, 0.3, 0.7], fix="weights")
    # The labels are all but sure, so exchanging the coins costs one trial's log(0.6 / 0.4).
    assert "second solution, whose ELBO is only 0.4" in message
    assert doubts(data)[1] == []


def test_an_emptied_component_is_a_finding():
    share, (message,) = doubts(coins(range(1, 8), flips=10, counts=[3, 8, 13, 15, 12, 7, 2]))
    assert share < 0.1  # the correction does not mend it
    assert "all but empty" in message


@pytest.mark.parametrize("seed", range(4, 16))
def test_on_few_rows_a_spread_far_below_the_exact_one_is_a_finding(seed):
    """With seed 9 the exact sd is 1.8 times VB's, and linear response finds only 1.4 times."""
    rng = np.random.default_rng(seed)
    heads = rng.binomial(20, np.where(rng.random(12) < 0.4, 0.25, 0.75))
    result = ppl_em.compare(coins(heads, 20), methods="vb")
    ratio = (result.exact.sd / result.fits["vb"].columns["sd"]).max()
    flagged = "approximation" in [each.code for each in result.findings]

    assert flagged or ratio < 1.5
    assert not flagged or ratio > 1.2
