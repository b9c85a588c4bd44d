"""Sampling many cells through a few gives the posterior of them all."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl_em
from ppl_em.bayes import sketch
from ppl_em.bayes.density import Density
from ppl_em.bayes.nuts import Effort
from ppl_em.model.specify import specify

rng = np.random.default_rng(0)
VALUES = np.append(rng.normal(0, 1, 3_000), rng.normal(3.5, 2, 2_000))


def test_a_conjugate_posterior_is_the_known_one():
    exposure = rng.uniform(1, 2, 5_000)
    events = rng.poisson(3 * exposure)
    data = {"events": events, "exposure": exposure}
    draws = ppl_em.sample(data, 1, family="poisson", prior="rate=Gamma(2,1)")
    rates, shape, rate = draws.params["rate"], 2 + events.sum(), 1 + exposure.sum()

    assert "weighted cells" in draws.attempts[-1]
    assert rates.mean() == pytest.approx(shape / rate, abs=4 * draws.columns["mcse"][1])
    assert rates.std() == pytest.approx(np.sqrt(shape) / rate, rel=0.08)


def test_a_mixture_has_the_same_posterior_with_and_without(monkeypatch):
    few = ppl_em.sample(VALUES, 2, family="normal")
    monkeypatch.setattr(sketch, "LEAST_COST", np.inf)
    whole = ppl_em.sample(VALUES, 2, family="normal")
    errors = np.hypot(few.columns["mcse"], whole.columns["mcse"])

    assert "weighted cells" in few.attempts[-1] and "weighted cells" not in whole.attempts[-1]
    assert (abs(few.columns["mean"] - whole.columns["mean"]) < 4.5 * errors).all()
    assert few.columns["sd"] == pytest.approx(whole.columns["sd"], rel=0.1)
    assert few.statistics["logp"].mean() == pytest.approx(whole.statistics["logp"].mean(), abs=0.4)


def test_many_columns_have_their_conjugate_posterior():
    """44 coordinates. The posterior of the covariance is an inverse Wishart."""
    values = rng.normal(size=(8_000, 8)) @ (np.eye(8) + 0.3)
    options = {"family": "normal", "covariance": "full"}
    draws, prior = ppl_em.sample(values, 1, **options), specify(values, 1, **options).mixture.prior
    prior, n = prior.components, len(values)
    shift = values.mean(axis=0) - prior.mean[0]
    between = prior.strength[0] * n / (prior.strength[0] + n) * np.outer(shift, shift)
    scale = 2 * prior.scale[0] + n * np.cov(values.T, ddof=0) + between
    exact, cov = stats.invwishart(2 * prior.shape[0] + n, scale), draws.params["cov"][:, :, 0]

    assert "weighted cells" in draws.attempts[-1]
    errors = (cov.mean(axis=(0, 1)) - exact.mean()) / np.sqrt(exact.var())
    assert abs(errors).max() < 4.5 / np.sqrt(draws.least_ess)
    assert cov.std(axis=(0, 1)) == pytest.approx(np.sqrt(exact.var()), rel=0.1)


def test_a_skewed_posterior_is_not_taken_for_a_normal_one():
    """One event in all: the rate is Gamma, and far from Normal however many rows there are."""
    exposure = np.random.default_rng(1).uniform(1, 2, 5_000)
    data = {"events": np.eye(1, 5_000, dtype=int)[0], "exposure": exposure}
    draws = ppl_em.sample(data, 1, family="poisson", prior="rate=Gamma(1.5,1)")

    assert "target acceptance 0.9" in draws.attempts[0]
    mean, mcse = draws.columns["mean"][1], draws.columns["mcse"][1]
    assert mean == pytest.approx(2.5 / (1 + exposure.sum()), abs=4 * mcse)


def test_the_draws_of_a_wrong_sketch_are_thrown_away():
    whole = Density(specify(VALUES, 1, family="normal"))
    wrong = sketch.Sketch(whole)
    wrong.density = whole.on(whole.cells.subset(slice(500, None)))  # without the lowest values
    start = {"weights": np.ones(1), "mu": np.ones(1), "sigma": np.ones(1)}
    runs = wrong.run_chains(whole.to_points(start)[None], Effort(400, 200, 0.9, 6), rng)

    assert whole.to_params(runs.points)["mu"].mean() == pytest.approx(VALUES.mean(), abs=0.01)


def test_large_groups_are_sketched_in_little_memory():
    groups = np.arange(4_000).repeat(25)
    table = pd.DataFrame({"value": np.random.default_rng(0).normal(size=len(groups)), "g": groups})
    whole = Density(specify(table, 1, family="normal", group="g"))
    peak = whole.to_points({"weights": np.ones(1), "mu": np.zeros(1), "sigma": np.ones(1)})
    few = sketch.Sketch(whole)
    tracemalloc.start()
    try:
        few.fit_around(peak, np.full(2, 0.003), np.random.default_rng(0))
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(few.density.cells) < 250 and most < 80e6
