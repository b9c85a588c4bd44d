"""The answers under other priors, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import ppl_em
from ppl_em import coins
from ppl_em.checks.prior_sensitivity import _peaks
from ppl_em.em.modes import plausible_modes
from ppl_em.methods.exact import solve
from ppl_em.model.specify import specify


@pytest.fixture(params=["exact", "from draws"])
def way(request, monkeypatch):
    if request.param == "from draws":
        monkeypatch.setattr("ppl_em.methods.exact.obstacle", lambda *_: "too large")
    return request.param


@pytest.mark.parametrize(
    ("heads", "flips", "prior", "sensitive"),
    [
        (3, 4, "Beta(20,20)", True),
        (3, 4, "Beta(2000,2000)", True),
        (30, 40, "Beta(2,200)", True),
        (0, 4, "Beta(0.2,0.2)", True),
        (300, 400, "Beta(3,3)", False),
    ],
)
def test_one_coin_under_each_prior_is_its_beta_posterior(way, heads, flips, prior, sensitive):
    for seed in range(2):
        data = coins([heads], flips)
        result = ppl_em.compare(data, 1, prior=f"p={prior}", bootstrap=0, seed=seed)

        assert ("prior_sensitive" in [each.code for each in result.findings]) == sensitive
        for pull, a in zip(result.pulls, (1, 2, 20), strict=True):
            beta = stats.beta(a + heads, a + flips - heads)
            assert abs(pull.mean[1] - beta.mean()) < 4 * pull.mcse[1] < 0.3 * beta.std()
            tails = beta.cdf(pull.lower[1]), beta.sf(pull.upper[1])
            assert tails == pytest.approx([0.025] * 2, abs=0.005 if way == "exact" else 0.024)
            assert pull.method == "reweighted" or sensitive or way == "exact"


def test_a_prior_for_each_coin_is_compared_with_sorted_coins(way):
    data = coins([5, 9, 8, 4, 7], 10)
    prior = ["p[1]=Beta(4,16)", "p[2]=Beta(16,4)"]
    flat, *_ = ppl_em.compare(data, prior=prior, bootstrap=0).pulls
    exact = solve(specify(data))

    assert (np.abs(flat.mean - exact.mean) < 4 * flat.mcse).all()


def test_another_prior_is_sampled_in_the_mirror_image_that_fixed_weights_favour():
    """Under the strong prior the two low values are one component, and must get the low weight."""
    values = [110.78, 135.63, -102.81, 129.01, 105.64, 107.47, 131.44, 8.76]
    options = {"start": "0.109,-19.5,115.5,51.5,27.3", "fix": "weights", "bootstrap": 0}
    strong = ppl_em.compare(values, family="normal", chains=2, draws=20, **options).pulls[-1]

    assert strong.mean[2] < 0 < 110 < strong.mean[3]


@pytest.mark.parametrize("seed", range(3))
def test_another_prior_keeps_every_peak_of_the_likelihood(seed):
    """The two clusters in each of three levels can be paired off in four ways."""
    noise = stats.norm.ppf((np.arange(15) + 0.5) / 15)
    data = {"value": np.tile([*noise, *10 + noise], 3), "x": np.repeat(list("abc"), 30)}
    mle = ppl_em.fit_em(data, family="normal", varying="x", seed=seed)

    assert len(plausible_modes(_peaks(mle.model.with_strength(2), mle, seed))) == 4


def test_draws_that_are_shifted_to_a_far_posterior_give_its_closed_form(monkeypatch):
    """Beta(20, 20) moves this mean by 2.5 sds, which is too far for the draws as they are."""
    monkeypatch.setattr("ppl_em.methods.exact.obstacle", lambda *_: "too large")
    strong = ppl_em.compare(coins([60], 100_000), 1, bootstrap=0).pulls[-1]
    beta = stats.beta(80, 99_960)

    assert strong.method == "reweighted"
    assert abs(strong.mean[1] - beta.mean()) < 4 * strong.mcse[1] < 0.3 * beta.std()
    assert [beta.cdf(strong.lower[1]), beta.sf(strong.upper[1])] == pytest.approx(
        [0.025] * 2, abs=0.024
    )


@pytest.mark.parametrize(("heads", "flips"), [(18, 18), (0, 30), (1, 100)])
def test_draws_are_not_shifted_away_from_an_edge_that_they_touch(monkeypatch, heads, flips):
    """Shifted, they would leave out all of the new posterior that lies beyond the edge."""
    monkeypatch.setattr("ppl_em.methods.exact.obstacle", lambda *_: "too large")
    strong = ppl_em.compare(coins([heads], flips), 1, bootstrap=0).pulls[-1]
    beta = stats.beta(20 + heads, 20 + flips - heads)

    assert abs(strong.mean[1] - beta.mean()) < 4 * strong.mcse[1] < 0.3 * beta.std()
