from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from ppl_em.checks.classification import classify
from ppl_em.checks.dependence import worst_pairs
from ppl_em.checks.item_fit import pair_residuals, pattern_fit
from ppl_em.report import classes


@pytest.mark.parametrize(
    ("k", "squares", "degrees"), [(2, (62.365, 92.648), 112), (3, (15.262, 20.503), 104)]
)
def test_g_squared_of_the_pathologists(k, squares, degrees):
    """G² and X² as poLCA prints them. With 118 slides and 128 patterns, there is no p-value."""
    whole = pattern_fit(ppl_em.fit_em(ppl_em.example("carcinoma"), k))
    assert (whole.g_squared, whole.chi_squared) == pytest.approx(squares, abs=1e-3)
    assert whole.degrees_of_freedom == degrees and np.isnan(whole.p_value)


def test_one_class_gives_the_tests_of_independence():
    table = np.array([[30, 12], [9, 25]])
    frame = pd.DataFrame(product((0, 1), repeat=2), columns=["a", "b"]).assign(count=table.ravel())
    fit = ppl_em.fit_em(frame, 1, family="latent-class")
    g, pearson = (stats.chi2_contingency(table, False, power) for power in (0, 1))
    whole = pattern_fit(fit)

    assert_allclose([whole.g_squared, whole.p_value, whole.degrees_of_freedom], g[:3])
    assert whole.chi_squared == pytest.approx(pearson.statistic)
    assert pair_residuals(fit)["residual"][0] == pytest.approx(pearson.statistic)


def test_each_set_of_answered_items_is_a_table_of_its_own():
    rows = [(1, 1, 30), (1, 0, 10), (0, 1, 10), (0, 0, 30), (1, None, 15), (0, None, 5)]
    fit = ppl_em.fit_em(pd.DataFrame(rows, columns=["a", "b", "count"]), 1, family="latent-class")
    observed, expected = np.array(rows)[:, 2].astype(float), [22, 22, 18, 18, 11, 9]
    whole = pattern_fit(fit)

    assert whole.g_squared == pytest.approx(2 * observed @ np.log(observed / expected))
    assert whole.degrees_of_freedom == 3 + 1 - 2
    both = stats.chisquare(observed[:4], expected[:4]).statistic
    assert pair_residuals(fit)["chi_squared"][0] == pytest.approx(both)


def test_average_membership_is_by_likeliest_class():
    data = ppl_em.simulate("0.4,0.3,0.7", 200, flips=8)
    fit = ppl_em.fit_em(data)
    groups = pd.DataFrame(fit.responsibilities).groupby(fit.responsibilities.argmax(axis=1))

    assert_allclose(classify(fit).average_membership, groups.mean())
    assert_allclose(classify(fit).assigned, groups.size())


def test_the_json_and_the_report_agree_and_survive_saving(tmp_path):
    rows = ppl_em.example("carcinoma").by_observation() + 1
    result = ppl_em.assess(pd.DataFrame(rows, columns=list("ABCDEFG")), 2, family="latent-class")
    loaded = ppl_em.load(result.save(tmp_path / "out", report=False))
    content = loaded.to_json()["latent_classes"]

    assert loaded.data.answers == (("1", "2"),) * 7
    assert content["patterns"]["g_squared"] == pytest.approx(62.365, abs=1e-3)
    assert "G² = 62.37 and X² = 92.65 on 112 degrees" in classes.patterns(loaded)
    assert len(content["pairs"]) == 21 and sum(content["assigned"]) == 118
    panel = classes.profile_plot(loaded).panels[0]
    assert panel.x.title == "chance of 2"
    assert_allclose([line.x for line in panel.shapes[::2]], result.mle.params["p"])


def test_items_with_three_answers():
    """G² and X² of McCutcheon's three classes, against a sum over all 36 patterns."""
    result = ppl_em.assess(data := ppl_em.example("gss82"), 3)
    tables = np.split(result.mle.params["p"], [3, 5, 7], axis=1)
    expected = 1202 * np.einsum("k,ka,kb,kc,kd->abcd", result.mle.weights, *tables)
    observed = np.zeros_like(expected)
    observed[*data.values.T.astype(int)] = data.counts
    g, pearson = (stats.power_divergence(observed, expected, 20, None, power) for power in (0, 1))
    whole, worst = result.pattern_fit, result.pair_residuals.iloc[0]

    assert_allclose([whole.g_squared, whole.p_value, whole.chi_squared], [*g, pearson.statistic])
    assert (worst["first"], worst["second"]) == ("understanding", "cooperation")
    pair = stats.chisquare(observed.sum(axis=(0, 1)), expected.sum(axis=(0, 1)), axis=None)
    assert worst["residual"] == pytest.approx(pair.statistic / 2)
    assert_allclose(classes.profile_plot(result).panels[0].shapes[-1].x, np.hstack(tables)[2])


def test_linked_items_with_four_answers_are_named():
    rng = np.random.default_rng(0)
    answers = rng.binomial(3, rng.choice([0.3, 0.7], (600, 1)), (600, 6)) + 1
    apart = ppl_em.fit_em(answers, 2, family="latent-class")
    answers[:200, 4] = answers[:200, 1]

    assert worst_pairs(apart) == []
    assert worst_pairs(ppl_em.fit_em(answers, 2, family="latent-class")) == [
        ("column 2", "column 5")
    ]
