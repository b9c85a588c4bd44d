import numpy as np
import pytest
from scipy import optimize, stats

import ppl_em
from ppl_em import coins, fit_em


def test_the_tolerance_bounds_the_distance_left_and_not_the_step():
    data = coins(range(7), 6, counts=[30, 109, 214, 280, 234, 111, 22])
    fit = fit_em(data, start="0.5,0.4,0.6", accelerate=False, tolerance=1e-3)

    assert fit.weights[0] == pytest.approx(0.19836, rel=5e-3)


def test_an_edge_that_em_only_nears_is_reached():
    counts = np.array([60, 10, 14, 10, 6])
    fit = fit_em({"value": np.arange(5), "count": counts}, family="poisson")
    # With the first rate at zero, the second is that of the zero-truncated Poisson.
    mean = counts @ np.arange(5) / counts[1:].sum()
    rate = optimize.brentq(lambda rate: rate / -np.expm1(-rate) - mean, 0.1, 9)

    assert fit.params["rate"][0] == 0
    assert fit.params["rate"][1] == pytest.approx(rate)


def test_the_best_run_is_finished_where_the_search_allowed_few_jumps():
    rng = np.random.default_rng(1)
    values = rng.normal(rng.choice([0, 0.7, 1.5], 1_900), 1)
    fit = fit_em(values, 3, family=ppl_em.Normal(shared_variance=True))

    def misfit(x):
        densities = stats.norm.pdf(values[:, None], x[2:5], x[5])
        return -np.log(densities @ [*x[:2], 1 - x[:2].sum()]).sum()

    start = [*fit.weights[:2], *fit.params["mu"], fit.params["sigma"][0]]
    assert fit.converged
    assert fit.log_likelihood > -optimize.minimize(misfit, start, method="Nelder-Mead").fun - 1e-6


def test_the_best_run_is_finished_where_the_search_stopped_it_short():
    rng = np.random.default_rng(0)
    values = rng.normal(rng.choice([0, 1.0], 1_900))
    fit = fit_em(values, family="normal")

    def misfit(x):
        return -np.log(stats.norm.pdf(values[:, None], x[1:3], x[3:]) @ [x[0], 1 - x[0]]).sum()

    start = [fit.weights[0], *fit.params["mu"], *fit.params["sigma"]]
    assert fit.converged
    assert fit.log_likelihood > -optimize.minimize(misfit, start, method="Nelder-Mead").fun - 1e-6
