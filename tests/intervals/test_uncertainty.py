import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import ppl_em
from ppl_em import coins, example, fit_em, uncertainty
from ppl_em.em.step import log_likelihood
from ppl_em.intervals.wald import curvature
from ppl_em.model.information import directions as free_directions


def numerical_errors(fit):
    """Standard errors from second differences of the objective itself."""
    mixture = fit.model.mixture
    point, directions = (
        mixture.packing.pack(fit.params),
        1e-4 * free_directions(mixture, fit.model.cells, fit.params).T,
    )

    def height(shift):
        params = mixture.packing.unpack(point + shift)
        prior = 0 if fit.log_posterior is None else mixture.log_prior(params)
        return log_likelihood(mixture, fit.model.cells, params) + prior

    hessian = [
        [height(a + b) - height(a - b) - height(b - a) + height(-a - b) for a in directions]
        for b in directions
    ]
    return np.sqrt(np.diag(directions.T @ np.linalg.inv(np.array(hessian) / -4) @ directions))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (example("saxony"), {}),
        (example("do-batzoglou"), {"fix": "weights"}),
        (
            example("do-batzoglou"),
            {"prior": ["p=Beta(2,2)", "weights=Dirichlet(3)"], "components": 1},
        ),
        (coins([5, 9, 8, 4, 7], 10, labels=["B", None, "A", None, "A"]), {}),
        (example("london-deaths"), {"prior": "rate=Gamma(2,1)"}),
        (example("galaxies"), {"components": 3}),
        (example("galaxies"), {"components": 3, "family": ppl_em.Normal(True)}),
        (example("galaxies"), {"prior": "mu,sigma=NormalInverseGamma(20,0.1,2,3)"}),
        (example("carcinoma"), {"prior": ["p=Beta(2,2)", "weights=Dirichlet(3)"]}),
    ],
)
def test_louis_and_laplace_match_a_numerical_hessian(data, options):
    fit = fit_em(data, **options)

    assert_allclose(np.nan_to_num(curvature(fit).errors[:-1]), numerical_errors(fit), rtol=2e-3)


def test_the_missing_fraction_is_ems_rate_of_convergence():
    data = example("do-batzoglou")
    steps = np.diff(
        [
            step.weights
            for step in (fit_em(data, start="0.5,0.4,0.8", steps=n) for n in (38, 39, 40))
        ],
        axis=0,
    )

    assert uncertainty(fit_em(data), refits=0).missing_fraction == pytest.approx(
        steps[1, 0] / steps[0, 0], abs=1e-3
    )


@pytest.mark.parametrize(
    ("heads", "flips"),
    [
        ([1, 2, 2, 3, 8, 9, 9, 8], 10),
        ([2, 3, 2, 10, 11, 10, 10, 18, 19], 20),
        ([5, 9, 8, 4, 7], 10),
    ],
    ids=["clear", "two optima", "one coin nearly as good"],
)
def test_profile_intervals_match_a_brute_force_grid(heads, flips):
    grid = np.linspace(0, 1, 161)
    chances = stats.binom.pmf(np.array(heads)[:, None], flips, grid)
    w, ordered = grid[:, None, None], grid[:, None] <= grid
    with np.errstate(divide="ignore"):
        surface = sum(np.log(w * each[:, None] + (1 - w) * each) for each in chances)
    fit = fit_em(coins(heads, flips))
    inside = np.argwhere(ordered & (surface > fit.log_likelihood - stats.chi2.ppf(0.95, 1) / 2))
    found = uncertainty(fit, refits=0).default

    assert_allclose(found.lower[[0, 2, 3]], grid[inside.min(axis=0)], atol=0.008)
    assert_allclose(found.upper[[0, 2, 3]], grid[inside.max(axis=0)], atol=0.008)


def test_one_coins_profile_is_the_likelihood_ratio_interval():
    def drop(p):
        return (
            stats.binom.logpmf(3, 20, 0.15)
            - stats.binom.logpmf(3, 20, p)
            - stats.chi2.ppf(0.95, 1) / 2
        )

    found = uncertainty(fit_em(coins([3], 20), 1), refits=0).default

    assert found.lower[1] == pytest.approx(optimize.brentq(drop, 1e-6, 0.15), abs=1e-6)
    assert found.upper[1] == pytest.approx(optimize.brentq(drop, 0.15, 0.99), abs=1e-6)


@pytest.mark.parametrize("parametric", [True, False])
def test_the_bootstrap_resamples_observations_and_not_cells(parametric):
    refits = ppl_em.bootstrap(
        fit_em(coins([1, 18], 20, counts=[90, 10])), 2_000, parametric=parametric
    )

    assert refits.estimates[:, 0].std() == pytest.approx(np.sqrt(0.9 * 0.1 / 100), rel=0.07)


def test_the_parametric_bootstrap_of_measurements_matches_normal_theory():
    fit = fit_em(ppl_em.simulate("0.5,0,20,1,2", 200, family="normal"))
    spread = ppl_em.bootstrap(fit, 400).estimates.std(axis=0)

    assert_allclose(spread[2:4], fit.params["sigma"] / np.sqrt(200 * fit.weights), rtol=0.15)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (coins([0, 0, 0, 5, 5], 5), "on the boundary"),
        (coins([1, 1, 0]), "not identified"),
        (example("three-flips"), "on a ridge"),
    ],
)
def test_invalid_intervals_are_withheld_with_their_reason(data, reason):
    found = uncertainty(fit_em(data))

    assert np.isnan(found.standard_errors[2:4]).all()
    for intervals in found.intervals.values():
        assert np.isnan(intervals.lower[2:4]).all()
        assert all(reason in each for each in intervals.withheld[2:4])


def test_three_coins_profile_reaches_a_fit_that_splits_the_data_another_way():
    counts = np.array([0, 4, 2, 4, 3, 0, 0, 0, 5, 3, 4, 5, 6, 2, 1, 1])
    fit = fit_em(coins(range(16), 15, counts=counts), 3)
    chances = stats.binom.pmf(np.arange(16)[:, None], 15, [0.01, 0.165, 0.714])

    assert counts @ np.log(chances @ [0.001, 0.324, 0.675]) > fit.log_likelihood - 1.92
    assert uncertainty(fit, refits=0).default.lower[3] < 0.01
