"""Which interval a table shows, that it covers, and that the others cost nothing until read."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import ppl_em
from ppl_em import example, fit_em, simulate, uncertainty
from ppl_em.intervals import bootstrap
from ppl_em.intervals.uncertainty import PARAMETRIC, PROFILE, TOO_SLOW

Z = stats.norm.ppf([0.025, 0.975])


def limits(fit, name):
    found, place = uncertainty(fit, refits=0).default, fit.model.mixture.quantities.index(name)
    return found.lower[place], found.upper[place]


@pytest.mark.parametrize(
    ("name", "components"),
    [("saxony", 2), ("weldon", 2), ("london-deaths", 2), ("galaxies", 3), ("carcinoma", 3)],
)
def test_the_examples_are_profiled_in_full(name, components):
    found = uncertainty(fit_em(example(name), components), refits=0)

    assert_array_equal(found.default.lower[:-1], found.intervals[PROFILE].lower[:-1])
    assert set(found.default.withheld) <= {None, "on the boundary"}


def test_a_large_problem_gets_walds_intervals_throughout_on_the_unconstrained_scale():
    rng = np.random.default_rng(0)
    few, many = rng.normal(0, 1, 20), rng.normal(30, 2, 6_000)
    fit = fit_em(np.append(few, many), 2, family="normal")
    found = uncertainty(fit, refits=0)

    assert set(found.intervals[PROFILE].withheld) == {TOO_SLOW}
    log_odds = np.log(20 / 6_000) + Z * np.sqrt(1 / 20 + 1 / 6_000)
    assert_allclose(limits(fit, "weights[1]"), special.expit(log_odds), rtol=1e-5)
    assert_allclose(limits(fit, "mu[1]"), few.mean() + Z * few.std() / np.sqrt(20), rtol=1e-5)
    assert_allclose(limits(fit, "sigma[1]"), few.std() * np.exp(Z / np.sqrt(40)), rtol=1e-5)
    assert "profile" in uncertainty(fit, refits=0, always_profile=True).default.note


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_a_small_clusters_variances_and_covariance_are_covered(correlation):
    """The exact coverage for a variance of 15 rows is 91.5%, and 82% on the natural scale."""
    rng, truth = np.random.default_rng(0), np.array([[1, correlation], [correlation, 1]])
    covered = []
    for _ in range(300):
        rows = rng.multivariate_normal([0, 0], truth, 15)
        fit = fit_em(rows, 1, family="normal", starts=1)
        found, at = uncertainty(fit, refits=0).default, fit.model.mixture.packing.slices["cov"]
        covered.append((found.lower[at] < truth.ravel()) & (truth.ravel() < found.upper[at]))

    for hits in np.sum(covered, axis=0):
        assert stats.binomtest(hits, 300, 0.91, alternative="less").pvalue > 0.001


def test_any_weight_is_inside_the_interval_if_one_component_is_nearly_as_good():
    counts = np.repeat(range(13), [1, 2, 7, 13, 20, 24, 24, 21, 16, 10, 6, 4, 2])
    fit = fit_em(counts, 2, family="poisson")

    assert fit.params["rate"][0] < 0.5  # a small component, far from the rest
    assert stats.poisson.logpmf(counts, counts.mean()).sum() > fit.log_likelihood - 1.92
    assert limits(fit, "weights[1]") == (0, 1)


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_a_profile_goes_on_where_two_coins_meet(seed):
    heads = [5, 9, 8, 4, 7]  # Do and Batzoglou's
    if seed:
        heads = np.random.default_rng(seed).binomial(10, [0.3, 0.3, 0.3, 0.6, 0.6, 0.6])
    fit = fit_em(ppl_em.coins(heads, 10), fix="weights")
    grid = np.linspace(0.0005, 0.9995, 1_000)
    chances = stats.binom.pmf(np.reshape(heads, (-1, 1)), 10, grid)
    surface = sum(np.log((each[:, None] + each) / 2) for each in chances)
    inside = grid[np.argwhere((grid[:, None] <= grid) & (surface > surface.max() - Z[1] ** 2 / 2))]

    for name, values in zip(("p[1]", "p[2]"), inside.T, strict=True):
        assert_allclose(limits(fit, name), (values.min(), values.max()), atol=0.002)


def test_coins_that_meet_under_fixed_weights_are_weakly_identified():
    result = ppl_em.assess(example("do-batzoglou"), fix="weights")

    assert [each.code for each in result.findings] == ["weakly_identified"]


def test_the_size_of_a_parametric_bootstrap_is_that_of_its_own_data():
    rounded = np.random.default_rng(0).normal(0, 3, 20_000).round()
    found = uncertainty(fit_em(rounded, 1, family="normal")).intervals

    assert found[PARAMETRIC].withheld[-1] == TOO_SLOW
    assert found["nonparametric bootstrap"].withheld[-1] is None


def test_the_bootstraps_run_once_and_only_when_read(monkeypatch, tmp_path):
    runs, run = [], bootstrap.bootstrap
    monkeypatch.setattr(bootstrap, "bootstrap", lambda *a, **k: runs.append(k) or run(*a, **k))
    data = simulate("0.4,0.2,0.8", 100)
    result = ppl_em.compare(data, methods="mle")
    copy = pickle.loads(pickle.dumps(result.uncertainty))
    repr(result), result.summary()
    assert not runs

    loaded = ppl_em.load(result.save(tmp_path, report=False))
    lower = loaded.uncertainty.intervals[PARAMETRIC].lower
    assert len(runs) == 1
    assert_array_equal(lower, copy.intervals[PARAMETRIC].lower)
    assert_array_equal(lower, ppl_em.bootstrap(result.mle, 200).interval[0])
