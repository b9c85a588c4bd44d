import numpy as np
import pytest
from scipy import optimize, special, stats

import ppl_em
from ppl_em import choose, coins, example
from ppl_em.checks.rival import smooth_rival
from ppl_em.model.specify import specify


def scipy_maximum(log_likelihood):
    starts = [(-1, 0), (0, 3), (1, 1)]
    options = {"xatol": 1e-7, "fatol": 1e-9}
    return -min(
        optimize.minimize(
            lambda x: -log_likelihood(*x), s, method="Nelder-Mead", options=options
        ).fun
        for s in starts
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_beta_binomial_is_scipys_with_uneven_flips(seed):
    rng = np.random.default_rng(seed)
    flips = rng.integers(1, 10 ** (seed + 1), 40)
    heads = rng.binomial(flips, rng.beta(*rng.uniform(0.3, 4, 2), 40))
    best = scipy_maximum(lambda a, b: stats.betabinom.logpmf(heads, flips, *np.exp([a, b])).sum())

    assert smooth_rival(specify(coins(heads, flips))).log_likelihood == pytest.approx(
        best, abs=1e-6
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_negative_binomial_is_scipys_with_exposures(seed):
    rng = np.random.default_rng(seed)
    exposure = rng.uniform(0.2, 10 ** (seed + 1), 40)
    events = rng.poisson(exposure * rng.gamma(rng.uniform(0.3, 3), 1, 40))
    best = scipy_maximum(
        lambda mean, shape: stats.nbinom.logpmf(
            events, np.exp(shape), special.expit(shape - mean - np.log(exposure))
        ).sum()
    )
    model = specify({"value": events, "exposure": exposure}, family="poisson")

    assert smooth_rival(model).log_likelihood == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(
    ("heads", "flips"), [([4, 5, 5, 6], 10), ([1, 0, 1], 1), ([0, 0, 0], 5), ([5, 5], 5)]
)
def test_with_no_extra_spread_it_is_one_coin(heads, flips):
    rival = smooth_rival(specify(coins(heads, flips)))
    one_coin = stats.binom.logpmf(heads, flips, np.mean(heads) / flips).sum()

    assert rival.concentration == np.inf and rival.margin(1e9) < 0
    assert rival.log_likelihood == pytest.approx(one_coin, abs=1e-9)


def test_all_or_nothing_trials_are_the_other_limit():
    rival = smooth_rival(specify(coins([0, 8], 8, counts=[30, 10])))

    assert rival.log_likelihood == pytest.approx(30 * np.log(0.75) + 10 * np.log(0.25), abs=1e-6)
    assert rival.margin(1e9) < 0


def test_saxony_is_no_evidence_of_groups():
    choice = choose(example("saxony"), 2, bootstrap=0, loo=False)
    rival = choice.to_json()["rival"]
    result = ppl_em.assess(example("saxony"))

    assert rival["name"] == "beta-binomial"
    assert rival["log_likelihood"] == pytest.approx(-12492.871359, abs=1e-6)  # by SciPy
    for text in (choice.reason, result.explanation[-1]):
        assert "better than 2 components (BIC 25,003.2 against 25,011.0)" in text


def test_two_real_coins_beat_it():
    data = ppl_em.simulate("0.4,0.2,0.8", 200, flips=30)

    assert "does worse than 2 coins" in choose(data, 2, bootstrap=0, loo=False).reason
    assert "beta-binomial" not in ppl_em.assess(data).explanation[-1]


def test_labels_show_the_groups_so_there_is_no_rival():
    data = coins([1, 2, 8, 9, 5], 10, labels=["a", "a", "b", "b", None])

    assert choose(data, 2, bootstrap=0, loo=False).to_json()["rival"] is None
