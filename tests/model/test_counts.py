"""The negative binomial and zero inflation, against SciPy's densities and optimiser."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ppl_em
from ppl_em.model.families import NegativeBinomial, Poisson

NB = "negative-binomial"


def nbinom(y, mean, size):
    return stats.nbinom.logpmf(y, size, size / (size + mean))


def polished(log_likelihood, point):
    found = optimize.minimize(lambda x: -log_likelihood(x), point, method="BFGS")
    return -found.fun, found.x


def hessian(function, point, step=1e-4):
    steps = step * np.eye(len(point))
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    return np.array(
        [
            [sum(a * b * function(point + a * i + b * j) for a, b in signs) for j in steps]
            for i in steps
        ]
    ) / (4 * step**2)


@pytest.mark.parametrize("size", [0.01, 1, 29.9, 30.1, 5_000])
def test_the_density_and_the_cdf_are_scipys(size):
    family, y = NegativeBinomial(), np.array([0.0, 1, 2, 7, 40, 300])
    values, params = np.c_[y, np.full(6, 2.0)], {"rate": np.array([3.0]), "size": np.array([size])}

    ours = family.log_kernel(params, values)[0] + family.log_constant(values)

    assert_allclose(ours, nbinom(y, 6, size), rtol=1e-10)
    assert_allclose(
        family.cdf(params, values[0], y)[0], stats.nbinom.cdf(y, size, size / (size + 6))
    )


def test_london_deaths():
    deaths = ppl_em.example("london-deaths")

    assert_allclose(ppl_em.fit_em(deaths, 1, family=NB).log_likelihood, -1990.828670, atol=1e-6)
    inflated = ppl_em.fit_em(deaths, zero_inflated=True)
    assert_allclose(inflated.log_likelihood, -1994.051543, atol=1e-6)
    assert_allclose(
        [inflated.weights[0], *inflated.params["rate"]], [0.04956, 0, 2.26941], atol=1e-5
    )


@pytest.mark.parametrize("mean", [0.3, 4, 1e3, 1e6])
def test_counts_with_too_little_spread_give_the_poisson_limit(mean):
    y = np.random.default_rng(0).binomial(int(2 * mean) + 1, mean / (int(2 * mean) + 1), 300)

    result = ppl_em.assess(y, 1, family=NB)

    assert_allclose(result.mle.log_likelihood, stats.poisson.logpmf(y, y.mean()).sum(), atol=1e-5)
    assert "boundary" in [each.code for each in result.findings]


@pytest.mark.parametrize("seed", range(4))
def test_two_components_with_exposure(seed):
    rng = np.random.default_rng(seed)
    exposure, hidden = rng.uniform(0.5, 3, 400), rng.random(400) < 0.4
    y = rng.poisson(exposure * np.where(hidden, rng.gamma(3, 1 / 3, 400), rng.gamma(8, 2, 400)))

    def log_likelihood(x):
        each = nbinom(y[:, None], exposure[:, None] * np.exp(x[1:3]), np.exp(x[3:]))
        return special.logsumexp(each + special.log_expit([x[0], -x[0]]), axis=1).sum()

    best, point = polished(log_likelihood, np.log([0.7, 1, 16, 3, 8]))
    fit = ppl_em.fit_em(pd.DataFrame({"value": y, "exposure": exposure}), family=NB)

    assert fit.converged
    assert_allclose(fit.log_likelihood, best, atol=1e-6)
    errors = np.sqrt(np.diag(np.linalg.inv(-hessian(log_likelihood, point))))[1:] * np.exp(
        point[1:]
    )
    assert_allclose(np.sqrt(np.diag(fit.covariance))[2:6], errors, rtol=5e-3)


@pytest.mark.parametrize("family", ["poisson", NB, "binomial"])
def test_zero_inflated_regressions(family):
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 500))
    density = {
        "poisson": lambda y, eta, _: stats.poisson.logpmf(y, np.exp(eta)),
        NB: lambda y, eta, size: nbinom(y, np.exp(eta), size),
        "binomial": lambda y, eta, _: stats.binom.logpmf(y, 12, special.expit(eta)),
    }[family]
    y = rng.poisson(np.exp(1 + x / 2) * rng.gamma(4, 1 / 4, 500)).clip(max=12)
    y *= rng.random(500) < special.expit(1 + z)
    rows = pd.DataFrame({"heads": y, "flips": 12} if family == "binomial" else {"value": y})

    def log_likelihood(v):
        odds = v[2] + v[3] * z
        counted = special.log_expit(odds) + density(y, v[0] + v[1] * x, np.exp(v[4]))
        return np.logaddexp(counted, np.where(y == 0, special.log_expit(-odds), -np.inf)).sum()

    best, point = polished(log_likelihood, [0, 0.5, 1, 1, 1])
    options = {"varying": "x", "weights_by": "z", "zero_inflated": True}
    fit = ppl_em.fit_em(rows.assign(x=x, z=z), family=family, **options)

    assert_allclose(fit.log_likelihood, best, atol=1e-6)
    assert_allclose([*fit.params["coef"][1], *fit.params["weight_coef"][1]], point[:4], atol=1e-4)
    assert fit.model.mixture.dimension == 4 + (family == NB)


def test_data_keep_the_family_that_they_were_read_for():
    for data in ppl_em.simulate("3,2", 50, family=NB), ppl_em.as_data([0, 9, 1, 30], NB):
        assert "size" in ppl_em.fit_em(data, 1).params


def test_zeros_need_counts():
    with pytest.raises(ppl_em.InputError, match="--zero-inflated needs"):
        ppl_em.fit_em(ppl_em.example("galaxies"), zero_inflated=True)


@pytest.mark.parametrize("mean", [1e7, 1e9])
def test_huge_counts_are_fitted_as_a_gamma_would_be(mean):
    y = np.random.default_rng(0).negative_binomial(3, 3 / (3 + mean), 200)
    shape, _, scale = stats.gamma.fit(y, floc=0)
    error = (len(y) * (special.polygamma(1, shape) - 1 / shape)) ** -0.5

    fit = ppl_em.fit_em(y, 1, family=NB)

    assert fit.converged
    assert_allclose(fit.params["size"], shape, rtol=1e-5)
    assert_allclose(fit.log_likelihood, stats.gamma.logpdf(y, shape, 0, scale).sum(), atol=1e-4)
    assert_allclose(fit.covariance.loc["size[1]", "size[1]"], error**2, rtol=0.01)


def test_a_prediction_far_beyond_the_data_has_a_gammas_limits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    rows = {"value": rng.negative_binomial(3, 3 / (3 + np.exp(2 + x))), "x": x}
    result = ppl_em.assess(rows, 1, family=NB, varying="x")

    far, size = result.predict({"x": [60.0]})["mle"], result.mle.params["size"][0]

    expected = stats.gamma.ppf([0.025, 0.975], size, scale=far.mean[0] / size)
    assert_allclose([far.lower[0], far.upper[0]], expected, rtol=1e-6)


def test_an_infinite_size_leaves_the_poissons_standard_errors():
    rng = np.random.default_rng(0)
    rows = {"value": rng.binomial(10, 0.4, 200), "x": rng.normal(size=200)}
    names = ["coef[1, Intercept]", "coef[1, x]", "overall"]

    ours, poissons = (
        ppl_em.fit_em(rows, 1, family=each, varying="x").covariance.loc[names, names]
        for each in (NB, "poisson")
    )

    assert_allclose(ours, poissons, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("of_zeros", ["never", None])
def test_the_zeros_take_the_label_that_suits_them_wherever_it_sorts(of_zeros):
    y = np.array([0] * 20 + [0, 1, 2, 3, 4] * 6)
    rows = pd.DataFrame({"value": y, "component": [of_zeros] * 20 + ["active"] * 30})

    fit = ppl_em.fit_em(rows, family="poisson", zero_inflated=True)

    assert fit.model.mixture.names == (of_zeros or "extra zeros", "active")
    if of_zeros:
        assert_allclose([*fit.weights, *fit.params["rate"]], [0.4, 0.6, 0, 2])


def test_a_newton_step_is_not_worked_as_if_it_maximised_q():
    with pytest.raises(ppl_em.InputError, match="M-step by formula"):
        ppl_em.worked_step("london-deaths", family=NB)


def test_a_prior_that_makes_the_size_finite_is_said_to_pull_it():
    y = np.random.default_rng(0).binomial(10, 0.4, 300)

    result = ppl_em.compare(y, 1, family=NB, methods="mle,map", bootstrap=0)

    assert any("size[1] goes from ∞ to" in each for each in result.explanation)


def test_a_familys_own_attributes_may_have_everyday_names(tmp_path):
    class Described(Poisson):
        name = "described"

        def __init__(self):
            self.link, self.plain, self.predictor = "log", True, "age"
            self.rounding, self.features, self.covariances = 0.5, ("age",), np.eye(2)

    result = ppl_em.assess("london-deaths", family=Described())
    result.save(tmp_path, report=False)

    assert_allclose(result.mle.log_likelihood, -1989.94586, atol=1e-5)  # Hasselblad's maximum
    assert ppl_em.load(tmp_path).mixture.family.link == "log"


def test_counts_beyond_32_bits_reach_pymc_whole():
    y = np.array([3_000_000_000, 5_000_000_000])

    model = ppl_em.pymc_model(y, 1, family=NB)

    assert model.rvs_to_values[model.observed_RVs[0]].eval().tolist() == y.tolist()


@pytest.mark.parametrize("size", [0.05, 2, 400])
def test_the_derivatives_in_the_log_size_are_those_of_scipys_density(size):
    y, mean, step = np.array([0.0, 1, 1, 2, 7, 40]), 6, 1e-3
    params, predictor = {"size": np.array([size])}, np.log([[mean]])
    up, here, down = (nbinom(y, mean, size * np.exp(x)) for x in (step, 0, -step))

    first, second = NegativeBinomial().size_derivatives(predictor, params, np.c_[y, np.ones(6)])

    assert_allclose(first[0], (up - down) / (2 * step), atol=1e-5)
    assert_allclose(second[0], (2 * here - up - down) / step**2, atol=1e-5)


def test_the_summary_has_infinity_where_params_have_a_number_for_it():
    rng = np.random.default_rng(0)
    rows = {"value": rng.binomial(10, 0.4, 200) * (rng.random(200) > 0.3), "x": rng.random(200)}

    table = ppl_em.assess(rows, family=NB, zero_inflated=True, varying="x").summary()

    assert table["mle"]["size[2]"] == np.inf and table["mle"]["coef[1, Intercept]"] == -np.inf
    assert np.isfinite(table["mle"].drop(["size[2]", "coef[1, Intercept]"])).all()
