import re

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import ppl_em
from ppl_em import choose, coins
from ppl_em.comparison.loo import leave_one_out
from ppl_em.model.specify import specify


@pytest.mark.parametrize(
    ("truth", "best"), [("0.4", 1), ("0.4,0.2,0.8", 2), ("0.3,0.3,0.1,0.5,0.9", 3)]
)
def test_the_true_number_of_coins_is_found(truth, best):
    choice = choose(ppl_em.simulate(truth, 200, flips=20), loo=False, bootstrap=39)

    assert choice.best == best
    assert (choice.table.loc[2:best, "lrt_p"] == 1 / 40).all()


def test_n_is_the_sum_of_the_counts():
    table = choose(coins([1, 8], 10, counts=[90, 10]), 2, bootstrap=0).table
    height = [90, 10] @ stats.binom.logpmf([1, 8], 10, 0.17)

    assert table["bic"][1] == pytest.approx(np.log(100) - 2 * height)
    assert table["aic"][1] == pytest.approx(2 - 2 * height)
    assert table["elpd_loo"][2] == pytest.approx(table["log_likelihood"][2], abs=3)


def test_more_coins_than_the_flips_can_identify_are_never_recommended():
    choice = choose(coins([0, 2], 2, counts=[50, 50]), 3, loo=False)

    assert choice.table["bic"].idxmin() == 2
    assert choice.best == choice.to_json()["best"] == 1
    assert "at least 3 flips" in choice.reason


def test_loo_on_cells_equals_arviz_on_the_expanded_rows():
    heads = np.repeat([1, 2, 5, 8], [20, 7, 2, 10])
    params = ppl_em.sample(coins(heads, 10), draws=500).params
    chances = (
        stats.binom.pmf(heads[:, None], 10, params["p"][:, :, None]) * params["weights"][:, :, None]
    )
    rows = xr.Dataset({"y": (("chain", "draw", "row"), np.log(chances.sum(axis=-1)))})
    theirs = arviz_stats.loo(
        xr.DataTree.from_dict({"log_likelihood": rows, "posterior": rows}), pointwise=True, reff=1.0
    )

    elpd, error, _ = leave_one_out(specify(coins([1, 2, 5, 8], 10, counts=[20, 7, 2, 10])), params)
    assert (elpd, error) == pytest.approx(
        (theirs.elpd, np.sqrt(39 * np.var(theirs.elpd_i.values, ddof=1)))
    )


def test_the_criteria_of_classification_follow_their_definitions():
    heads, counts = np.array([1, 4, 5, 8]), np.array([40, 20, 10, 30])
    data = coins(heads, 10, counts=counts)
    table, fit = choose(data, 2, bootstrap=0, loo=False).table, ppl_em.fit_em(data)
    joint = stats.binom.pmf(heads[:, None], 10, fit.params["p"]) * fit.weights
    row = table.loc[2]

    assert row["icl"] == pytest.approx(3 * np.log(100) - 2 * counts @ np.log(joint.max(axis=1)))
    assert row["adjusted_bic"] == pytest.approx(row["bic"] + 3 * np.log(102 / 24 / 100))
    assert row["entropy"] == pytest.approx(1 - counts @ stats.entropy(joint.T, base=2) / 100)
    assert row["smallest_share"] == pytest.approx(min(fit.weights))
    assert table["icl"][1] == pytest.approx(table["bic"][1]) and np.isnan(table["entropy"][1])


def test_the_bootstrap_p_value_is_that_of_a_plain_bootstrap(monkeypatch):
    monkeypatch.setattr("ppl_em.comparison.likelihood_ratio.ENOUGH_EXCEEDANCES", 1_000)
    heads, seen = np.arange(7), np.array([3, 11, 16, 16, 9, 4, 1])
    chances = stats.binom.pmf(heads, 6, seen @ heads / 360)
    counts = np.vstack([seen, np.random.default_rng(0).multinomial(60, chances, 1_000)])
    one = stats.binom.pmf(heads, 6, counts @ heads[:, None] / 360)
    weights, p = np.full((1_001, 2, 1), 0.5), np.tile([[0.2], [0.7]], (1_001, 1, 1))
    for _ in range(400):
        joint = weights * p**heads * (1 - p) ** (6 - heads) * special.comb(6, heads)
        shares = joint * (counts / joint.sum(axis=1))[:, None]
        sizes = shares.sum(axis=2, keepdims=True)
        weights, p = sizes / 60, shares @ heads[:, None] / (6 * sizes)
    gains = (counts * np.log(joint.sum(axis=1) / one)).sum(axis=1)

    table = choose(coins(heads, 6, counts=seen), 2, loo=False, bootstrap=499).table
    assert table["lrt_p"][2] == pytest.approx((gains[1:] >= gains[0]).mean(), abs=0.06)


def test_k_and_the_covariance_are_ranked_together():
    """mclust also takes three tied components for Old Faithful, and gives these likelihoods."""
    data, quick = ppl_em.example("faithful"), {"bootstrap": 0, "loo": False}
    choice = choose(data, 3, **quick)
    fits = choice.table["log_likelihood"][[(2, "full"), (3, "tied"), (2, "diag"), (2, "spherical")]]

    assert (choice.best, choice.covariance) == (3, "tied")
    assert [*fits] == pytest.approx([-1130.26396, -1126.315928, -1147.806353, -1709.529282])
    assert choice.table["parameters"][3, "tied"] == 11
    assert choice.to_json()["candidates"][5]["covariance"] == "tied"
    given = choose(data, 3, covariance="full", **quick)
    assert (given.best, given.covariance, [*given.table.index]) == (2, "full", [1, 2, 3])


def test_every_candidate_is_scored_as_em_scores_it_and_the_repeated_value_is_named():
    rng = np.random.default_rng(0)
    rows = rng.normal(np.repeat([[55, 2], [80, 4]], 75, axis=0), [6, 0.4])
    rows[110:, 1] = 4
    data = {"waiting": rows[:, 0], "duration": rows[:, 1]}
    choice = choose(data, 3, family="normal", covariance="diag")

    for k, value in choice.table["log_likelihood"].items():
        assert value == ppl_em.fit_em(data, k, family="normal", covariance="diag").log_likelihood
    assert "'duration' is exactly 4 in 40 rows" in choice.reason


def test_the_test_and_loo_wait_to_be_asked_for_on_many_distinct_rows():
    data = ppl_em.simulate("0.4,0.3,0.7", 100, flips=np.arange(10, 110))
    extras = ["lrt_p", "elpd_loo"]

    assert choose(data, 2).table.loc[2, extras].isna().all()
    assert choose(data, 2, bootstrap=19, loo=True).table.loc[2, extras].notna().all()


@pytest.mark.parametrize("seed", range(12))
def test_the_reason_is_short_and_its_claims_hold(seed):
    """Chances from a continuum or from a few coins, with every score worked out again."""
    rng = np.random.default_rng(seed)
    chances = rng.beta(4, 4, 150) if seed % 2 else rng.choice(rng.random(seed % 3 + 1), 150)
    choice = choose(coins(rng.binomial(20, chances), 20), 3, bootstrap=0, loo=False)
    table, reason = choice.table, choice.reason
    size = 2 * table.index.to_series() - 1
    aic, bic = (cost * size - 2 * table["log_likelihood"] for cost in (2, np.log(150)))
    ranked = bic[table["eligible"]].sort_values()
    rival = 2 * np.log(150) - 2 * choice.rival.log_likelihood
    no_groups = choice.best > 1 and rival < bic[choice.best] + 2

    assert len(re.findall(r"\.( |$)", reason)) <= 2
    assert choice.best == ranked.index[0]
    assert ("no evidence of distinct groups" in reason) == no_groups
    assert reason.startswith(f"Use {choice.best} coin") != no_groups
    assert ("the most that were tried" in reason) == (choice.best == 3)
    if len(ranked) > 1:
        margin, second = re.search(r"([\d.,]+) below that of K = (\d)", reason).groups()
        assert int(second) == ranked.index[1]
        assert float(margin.replace(",", "")) == pytest.approx(np.diff(ranked)[0], rel=0.01)
    for pick in re.findall(r"AIC prefers K = (\d)", reason):
        assert int(pick) == aic.idxmin() != choice.best
