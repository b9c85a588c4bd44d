import json

import numpy as np
import pytest
from scipy import stats

import ppl_em
from ppl_em import assess, coins, compare, example


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(
    ("data", "options", "code"),
    [
        (coins([0, 0, 0, 5, 5], 5), {}, "boundary"),
        (coins([3, 2, 2], 3), {}, "collapsed"),
        (coins([5, 5, 5], 5), {}, "collapsed"),
        (coins([1, 2, 2, 3, 8, 9, 9, 8], 10), {"components": 3}, "collapsed"),
        (coins([2, 3, 2, 10, 11, 10, 10, 18, 19], 20), {}, "local_optima"),
        (example("saxony"), {}, "weakly_identified"),
        (example("do-batzoglou"), {}, "weakly_identified"),
        (example("saxony"), {"components": 1}, "poor_fit"),
        (example("saxony"), {"steps": 3}, "not_converged"),
    ],
)
def test_em_alone_gives_the_finding(data, options, code):
    assert code in codes(assess(data, **options))


def test_single_flips_determine_only_the_overall_chance():
    result = assess(coins([1, 0], 1, counts=[5, 3]))
    wilson = stats.binomtest(5, 8).proportion_ci(method="wilson")

    assert result.findings[0].code == "not_identified"
    assert "only the overall chance of heads can be known" in result.findings[0].message
    assert result.uncertainty.determined == {
        "overall chance of heads": pytest.approx((0.625, *wilson))
    }


def test_an_empty_coin_has_no_estimate():
    result = assess(coins([1_000, 1_000], 1_000), start="0.5,0.01,0.9")

    assert "coin 1 is empty" in result.findings[0].message
    assert result.to_json()["mle"]["p"] == [None, 1]


def test_a_converged_sampler_does_not_hide_a_collapse():
    result = compare(example("three-flips"), bootstrap=0)

    assert {"collapsed", "label_switching"} <= codes(result)
    assert "sampler" not in codes(result)


def test_the_priors_pull_is_measured_and_explained():
    result = compare(coins([3], 4), 1, prior="p=Beta(2,8)")
    pulls = {pull.name: pull for pull in result.pulls}

    assert "prior_sensitive" in codes(result)
    assert "The prior pulls the MAP" in result.explanation[1]
    for name, a in (("flat", 1), ("weak", 2), ("strong", 20)):
        posterior = stats.beta(a + 3, a + 1)
        assert pulls[name].map[1] == pytest.approx((a + 2) / (2 * a + 2))
        assert pulls[name].mean[1] == pytest.approx(posterior.mean(), abs=0.25 * posterior.std())


def test_clean_data_raise_few_alarms():
    alarms = [
        bool(assess(ppl_em.simulate("0.4,0.2,0.8", 200, seed=seed)).findings) for seed in range(60)
    ]

    assert np.mean(alarms) < 0.05
    assert not compare(ppl_em.simulate("0.4,0.2,0.8", 200)).findings


@pytest.mark.parametrize(
    ("data", "components", "code"),
    [
        (coins([1]), 2, "not_identified"),
        (coins([0], 7), 3, "collapsed"),
        (coins([3, 4], 5), 6, "not_identified"),
        (coins([1, 8], 10, counts=[10**12, 3 * 10**12]), 2, "poor_fit"),
        (coins([2 * 10**8, 7 * 10**8, 7 * 10**8 + 9_000], 10**9), 2, None),
        (coins([0, 1, 40, 44], 10**9), 2, None),
        (ppl_em.as_data([0, 0, 0], "poisson"), 2, "collapsed"),
        (ppl_em.as_data([1.0, 2.0], "normal"), 2, "degenerate"),
    ],
    ids=[
        "one flip",
        "one row",
        "too many coins",
        "huge counts",
        "huge trials",
        "rare heads",
        "no events",
        "two values",
    ],
)
def test_extremes_give_an_answer_or_a_finding(data, components, code):
    result = compare(data, components, draws=300, bootstrap=20)
    content = json.loads(json.dumps(result.to_json(), allow_nan=False))
    rate = data.counts @ data.values[:, 0] / data.counts.sum()

    assert None not in content["posterior"]["weights"]["mean"]
    if code:
        assert code in codes(result)
    else:  # two clear groups, and the first has a Beta(1 + its rows, 1 + the others) weight
        first, rows = round(result.mle.weights[0] * data.observations), data.observations
        assert "sampler" not in codes(result)
        assert content["posterior"]["weights"]["mean"][0] == pytest.approx(
            (1 + first) / (2 + rows), abs=0.03
        )
    scale = data.values[0, 1] if data.layout == "binomial" else 1
    assert content["mle"]["overall"] * scale == pytest.approx(rate, rel=1e-6)


@pytest.mark.parametrize("start", ["0.5,0.5,0.5", "0.7,0.4,0.9"], ids=["saddle", "lesser peak"])
def test_a_start_that_ends_below_the_best_is_not_taken_for_the_answer(start):
    result = compare(coins([2, 3, 2, 10, 11, 10, 10, 18, 19], 20), start=start, bootstrap=0)

    assert "local_optima" in codes(result) and "collapsed" not in codes(result)
    assert result.mle.log_likelihood + result.mle.shortfall == pytest.approx(-30.847994, abs=1e-6)
    assert result.map.params["p"] == pytest.approx([0.11674, 0.65001], abs=1e-5)
    assert result.summary()["mle_lower"].isna().all()


def test_the_mle_takes_the_order_that_an_uneven_prior_gives_the_map():
    data = coins([5, 6, 7, 8, 6, 53, 54, 56], 60)
    result = compare(data, prior="weights=Dirichlet(1,3)", bootstrap=0)

    assert result.mle.params["p"] == pytest.approx([163 / 180, 32 / 300])
    assert result.map.params["p"] == pytest.approx(result.mle.params["p"])
    assert "local_optima" not in codes(result)
    assert result.summary()["error_in_mcse"].abs().max() < 4


def test_the_map_may_leave_a_coin_empty_at_the_priors_peak():
    data = coins([7, 8, 9, 10], 10, counts=[4, 12, 23, 21])
    result = compare(data, prior="p=Beta(2,2)", bootstrap=0)

    assert list(result.map.weights) == [0, 1]
    assert result.map.params["p"] == pytest.approx([0.5, (541 + 1) / (600 + 2)], abs=1e-6)


def test_free_components_that_coincide_are_no_rival_maximum_beside_a_fixed_one():
    """From rates 2, 7.2 and 7.2 a path leads to the MLE without falling."""
    rng = np.random.default_rng(1)
    counts = np.r_[rng.poisson(2, 100), rng.poisson(6, 50), [0] * 20][rng.permutation(170)[:60]]
    result = ppl_em.assess(counts, 3, family="poisson", fix="rate[1]=2")
    assert "local_optima" not in [each.code for each in result.findings]
