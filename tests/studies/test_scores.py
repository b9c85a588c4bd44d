"""Scores against closed forms. With one component, each method's answer is a textbook formula."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from ppl_em.methods import posterior
from ppl_em.studies import replicates
from ppl_em.studies.scores import average
from ppl_em.studies.standings import contest

EM_ONLY = {"methods": "mle,map", "quick": True, "jobs": 1}


def score(study, method, name, quantity=""):
    table = study.scores.set_index(["method", "score", "quantity"]).sort_index()
    return table.loc[[(method, name, quantity)]].iloc[0]


def heads(rows, truth, trials, flips):
    sets = [ppl_em.simulate(truth, trials, flips=flips, seed=seed) for seed in rows["data_seed"]]
    return np.array([each.rows["heads"].sum() for each in sets])


@pytest.fixture(scope="module")
def one_coin():
    """Twenty flips of a coin with p = 0.15."""
    return ppl_em.study("0.15", trials=2, replicates=300, prior="p=Beta(3,3)", **EM_ONLY)


def test_bias_and_rmse_are_those_of_the_formulas(one_coin):
    seen = heads(one_coin.replicates.query("method == 'mle'"), "0.15", 2, 10)
    for method, estimates in (("mle", seen / 20), ("map", (seen + 2) / 24)):
        errors = estimates - 0.15
        bias, rmse = (score(one_coin, method, name, "p[1]") for name in ("bias", "rmse"))
        assert_allclose([bias["value"], bias["mcse"]], [errors.mean(), stats.sem(errors)])
        assert_allclose(rmse["value"], np.sqrt(np.mean(errors**2)))
        resampled = stats.bootstrap([errors], lambda e, axis: np.mean(e**2, axis) ** 0.5)
        assert_allclose(rmse["mcse"], resampled.standard_error, rtol=0.05)
    assert_allclose(score(one_coin, "mle", "boundary")["value"], np.mean(seen == 0))


def test_withheld_intervals_are_counted_and_coverage_is_told_both_ways(one_coin):
    p = heads(one_coin.replicates.query("method == 'mle'"), "0.15", 2, 10) / 20
    half = stats.norm.ppf(0.975) * np.sqrt(p * (1 - p) / 20)
    given, covers = p - half > 0, abs(p - 0.15) <= half
    expected = {
        "withheld": np.mean(~given),
        "coverage": covers[given].mean(),
        "coverage_of_all": np.mean(covers & given),
        "width": 2 * half[given].mean(),
    }
    assert 0.2 < expected["withheld"] < 0.8
    for name, value in expected.items():
        assert_allclose(score(one_coin, "mle", name, "p")["value"], value, rtol=1e-6)


def test_regret_is_the_divergence_from_the_truth_and_may_be_infinite(one_coin):
    rows = one_coin.replicates
    true, fitted = (stats.binom.pmf(range(11), 10, p) for p in (0.15, rows[["p[1]"]].to_numpy()))
    assert_allclose(rows["regret"], stats.entropy(true, fitted, axis=-1), atol=1e-12)
    assert score(one_coin, "mle", "log_score")["value"] == -np.inf


def test_the_posterior_row_is_that_of_the_conjugate_beta():
    study = ppl_em.study("0.3", trials=1, replicates=2, methods="posterior", draws=3_000, jobs=1)
    seen = heads(study.replicates, "0.3", 1, 10)
    a, b = 1 + seen, 11 - seen
    # Tolerances are about four Monte Carlo errors at 2,000 effective draws.
    assert_allclose(study.replicates["p[1]"], a / (a + b), atol=0.012)
    limits = study.intervals.query("quantity == 'p[1]'")[["lower", "upper"]]
    assert_allclose(limits.T, stats.beta.ppf([[0.025], [0.975]], a, b), atol=0.035)
    predictive = stats.betabinom.logpmf(np.arange(11)[:, None], 10, a, b)
    exact = stats.binom.pmf(range(11), 10, 0.3) @ predictive
    assert_allclose(study.replicates["log_score"], exact, atol=0.07)


def test_entries_that_move_together_do_not_shrink_the_error():
    values = np.array([1.0, 4, 2, 8])
    assert_allclose(average(np.column_stack([values, values])), [3.75, stats.sem(values), 4])


@pytest.mark.parametrize(
    ("gap", "noise", "replicates", "standing"),
    [
        (0.5, 0.1, 100, "worse"),
        (0.5, 5.0, 100, "undecided"),  # large, but within chance
        (0.02, 0.01, 100, "as good"),  # certain, but too small to matter
        (0.02, 1.0, 100, "undecided"),  # no evidence of a gap is not evidence of none
        (0.5, 0.1, 4, "undecided"),
    ],
)
def test_a_method_loses_only_by_a_gap_both_sure_and_sizeable(gap, noise, replicates, standing):
    luck = np.linspace(0, 2, replicates)
    losses = pd.DataFrame({"mle": luck + gap + np.resize([noise, -noise], replicates), "map": luck})
    assert [row[-1] for row in contest(losses)] == [standing, "best"]


def test_the_opening_says_where_a_prior_wins_and_where_it_stops_mattering():
    """At p = 1/2 this MAP's error is the MLE's times n / (n + 18): 0.36, and then 0.998."""
    study = ppl_em.study("0.5", trials=[1, 1000], replicates=80, prior="p=Beta(10,10)", **EM_ONLY)
    assert study.opening[0] == (
        "For estimating the chance of heads, MAP beats EM at 1 trial; EM and MAP are equally good "
        "at 1,000 trials."
    )


@pytest.mark.parametrize(
    ("family", "truth", "more"),
    [
        ("binomial", "0.3,0.8,0.2", {}),
        ("poisson", "0.3,9,1", {"exposure": 2}),
        ("normal", "0.3,6,0,1,0.5", {}),
        ("latent-class", "0.3,0.9,0.9,0.1,0.1,0.1,0.1,0.9,0.9", {}),
    ],
)
def test_every_family_recovers_its_truth_in_the_order_given(family, truth, more):
    options = {"replicates": 1, "bootstrap": 20, "draws": 50, "retry": False, "calibrate": 1}
    study = ppl_em.study(truth, family=family, trials=400, jobs=1, **options, **more)
    true = study.truths.loc[1]
    assert true["weights[1]"] == 0.3
    for _, row in study.replicates.iterrows():
        assert_allclose(row[true.index].astype(float), true, rtol=0.12, atol=0.12)
        assert abs(row["regret"]) < 0.05
    given = study.intervals.dropna(subset="lower")
    assert given["interval"].nunique() == 6
    middles = (given["lower"] + given["upper"]) / 2
    assert_allclose(middles, true[given["quantity"]], rtol=0.12, atol=0.12)
    assert study.ranks["log-likelihood"].between(0, 1).all()


def test_a_fixed_parameter_is_held_at_the_truth_and_not_scored():
    study = ppl_em.study("0.25,0.2,0.8", fix="weights", replicates=3, **EM_ONLY)
    assert set(study.replicates["weights[1]"]) == {0.25}
    assert set(study.scores["quantity"]) == {"", "p", "p[1]", "p[2]", "overall"}


def test_single_starts_miss_where_there_is_a_second_optimum():
    """With unequal fixed weights, giving the heavy weight to the wrong coin is a trap."""
    trapped, free = (
        ppl_em.study("0.3,0.1,0.9", fix=fix, replicates=10, **EM_ONLY) for fix in ("weights", ())
    )
    assert 0.3 < score(trapped, "mle", "missed")["value"] < 0.7
    assert score(free, "mle", "missed")["value"] < 0.05


def test_fits_with_no_answer_keep_their_rows():
    options = EM_ONLY | {"methods": "mle", "family": "normal", "trials": 1}
    spikes = ppl_em.study("0.5,0,5,1,1", replicates=12, **options)
    assert spikes.replicates["status"].tolist() == ["failed"] * 12
    assert score(spikes, "mle", "failed")["value"] == 1
    assert score(spikes, "mle", "withheld", "mu")["value"] == 1
    assert "12 by EM failed" in " ".join(spikes.opening)

    unbounded = ppl_em.study(prior="p=Beta(0.5,0.5)", replicates=2, **EM_ONLY).replicates
    assert unbounded.query("method == 'map'")["reason"].str.contains("no finite MAP").all()


def test_a_sampler_that_breaks_is_a_failed_fit_but_a_full_memory_is_not(monkeypatch):
    def breaking(error):
        def draw(*arguments, **options):
            raise error

        monkeypatch.setattr(posterior, "draw_posterior", draw)
        return ppl_em.study(replicates=2, methods="posterior", jobs=1)

    rows = breaking(RuntimeError("no gradient")).replicates
    assert rows[["status", "reason"]].to_numpy().tolist() == [["failed", "no gradient"]] * 2
    with pytest.raises(MemoryError):
        breaking(MemoryError())


def test_the_opening_leaves_out_an_axis_that_makes_no_difference():
    """Two coins take three flips a trial to tell apart, however many trials there are."""
    study = ppl_em.study(trials=[10, 20], flips=[1, 2, 3], replicates=1, **EM_ONLY)
    assert "The model is not identified at 1 and 2 flips:" in " ".join(study.opening)


@pytest.mark.parametrize(
    ("family", "truth"),
    [("binomial", "0.4,0.3,0.7"), ("poisson", "0.3,9,1"), ("normal", "0.3,3,0,1,1")],
)
def test_data_sets_that_climb_together_end_where_each_would_alone(family, truth, monkeypatch):
    options = {"family": family, "trials": 40, "replicates": 12, **EM_ONLY, "methods": "mle"}
    together = ppl_em.study(truth, **options).replicates
    monkeypatch.setattr(replicates, "search_together", lambda jobs: None)
    alone = ppl_em.study(truth, **options).replicates

    numbers = alone.select_dtypes("float").columns.drop(["seconds", "missed"])
    assert_allclose(together[numbers], alone[numbers], atol=1e-5)
    assert_allclose(together["missed"], alone["missed"], atol=0.07)  # rounding may turn a start
