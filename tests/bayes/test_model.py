"""The PyMC model, used as its users would use it."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from ppl_em.bayes.density import Density
from ppl_em.bayes.mode import find_mode
from ppl_em.model.specify import specify

APART = ppl_em.coins([1, 2, 2, 3, 8, 9, 9, 8], flips=10)
UNCOMPILED = {"mode": "FAST_COMPILE"}


def test_its_log_density_counts_every_row_and_respects_labels():
    data = ppl_em.coins([1, 8, 5], flips=10, counts=[90, 10, 2], labels=[None, None, "2"])
    model = ppl_em.pymc_model(data)
    joint = 0.5 * stats.binom.pmf([[1], [8], [5]], 10, [0.25, 0.75])
    point = {"weights_simplex__": [0.0], "p_logodds__": np.log([1 / 3, 3])}

    assert model.compile_logp(jacobian=False, **UNCOMPILED)(point) == pytest.approx(
        90 * np.log(joint[0].sum()) + 10 * np.log(joint[1].sum()) + 2 * np.log(joint[2, 1])
    )


def test_sorted_prior_draws_have_the_means_of_two_ordered_uniforms():
    with ppl_em.pymc_model(APART):
        prior = pm.sample_prior_predictive(2_000, random_seed=1, compile_kwargs=UNCOMPILED)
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
            trace, random_seed=1, progressbar=False, compile_kwargs=UNCOMPILED
        )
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


def test_new_data_priors_and_components_reuse_the_compiled_density(monkeypatch):
    Density(specify(APART))
    monkeypatch.setattr("ppl_em.bayes.density._compile", None)
    density = Density(specify(ppl_em.coins([1], flips=1), 3, prior="p=Beta(2,2)"))

    # Dirichlet(1, 1, 1) is 2, each Beta(2, 2) is 1.5 at a half, and the flip has chance a half.
    assert density.function(jacobian=False)(np.zeros(5))[0] == pytest.approx(np.log(1.5**3))
