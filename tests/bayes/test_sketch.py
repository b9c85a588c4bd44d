"""Sampling many cells through a few gives the posterior of them all."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import ppl_em
from ppl_em.bayes import sketch
from ppl_em.bayes.density import Density
from ppl_em.bayes.nuts import Effort
from ppl_em.bayes.user_density import density_of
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
    monkeypatch.setattr(sketch, "FEWEST_CELLS", np.inf)
    whole = ppl_em.sample(VALUES, 2, family="normal")
    errors = np.hypot(few.columns["mcse"], whole.columns["mcse"])

    assert "weighted cells" in few.attempts[-1] and "weighted cells" not in whole.attempts[-1]
    assert (abs(few.columns["mean"] - whole.columns["mean"]) < 4.5 * errors).all()
    assert few.columns["sd"] == pytest.approx(whole.columns["sd"], rel=0.1)
    assert few.statistics["logp"].mean() == pytest.approx(whole.statistics["logp"].mean(), abs=0.4)


@pytest.mark.parametrize("refits", [0, 2])
def test_the_draws_of_a_wrong_sketch_are_thrown_away(monkeypatch, refits):
    monkeypatch.setattr(sketch, "REFITS", refits)
    whole = Density(specify(VALUES, 1, family="normal"))
    wrong = sketch.Sketch(whole)
    wrong.density = whole.on(whole.cells.subset(slice(500, None)))  # without the lowest values
    start = {"weights": np.ones(1), "mu": np.ones(1), "sigma": np.ones(1)}
    runs = wrong.run_chains(whole.to_points(start)[None], Effort(400, 200, 0.9, 6), rng)

    assert whole.to_params(runs.points)["mu"].mean() == pytest.approx(VALUES.mean(), abs=0.01)


def test_large_groups_are_sketched_in_little_memory():
    groups = np.arange(4_000).repeat(25)
    table = pd.DataFrame({"value": np.random.default_rng(0).normal(size=len(groups)), "g": groups})
    whole = density_of(specify(table, 1, family="normal", group="g"))
    peak = whole.to_points({"weights": np.ones(1), "mu": np.zeros(1), "sigma": np.ones(1)})
    few = sketch.Sketch(whole)
    tracemalloc.start()
    try:
        few.fit_around(peak, np.full(2, 0.003), np.random.default_rng(0))
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # A number for each point and each row of the candidates would take 160 MB.
    assert len(few.density.cells) < 100 and most < 80e6
