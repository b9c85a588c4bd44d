"""Sentences, captions and tables on awkward data."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ppl_em
from ppl_em.report import contents, latex
from ppl_em.report.methods_text import methods_text
from ppl_em.report.shapes import Area

QUICK = {"bootstrap": 0}


@pytest.fixture(scope="module")
def trials():
    model = {"shared": "treatment", "group": "center"}
    return ppl_em.compare("betablocker", 3, **model, draws=200, **QUICK)


def test_the_methods_own_up_to_blanks_and_fix_nothing_for_extra_zeros():
    assert "fixed" not in methods_text(ppl_em.assess("london-deaths", zero_inflated=True)).paragraph
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    for blank in (False, True):
        rows.loc[3, "a"] = np.nan if blank else 0
        text = methods_text(ppl_em.assess(rows, 1, family="normal", **QUICK)).paragraph
        assert text.startswith("A Normal model was fitted to 30 ")
        assert ("missing at random" in text) == blank


def test_one_flip_has_two_starts_that_differ_in_the_weight():
    text = " ".join(ppl_em.assess("H", **QUICK).explanation)
    first, second = re.search(r"with weights\[1\] at \((.*?)\) and at \((.*?)\)", text).groups()
    assert abs(float(first) - float(second)) > 0.1
    assert "the log-likelihood is 0." in text


def test_a_map_that_gives_an_outlier_its_own_component_is_explained():
    rng = np.random.default_rng(3)
    values = np.r_[rng.normal(0, 1, 60), rng.normal(5, 1, 40), 60]
    result = ppl_em.compare(values, family="normal", methods="mle,map", **QUICK)
    assert result.map.params["weights"].min() < 0.02 < result.mle.params["weights"].min()
    assert "lies near a spike" in result.explanation[1]


def test_the_band_of_em_alone_is_that_of_least_squares():
    x = np.linspace(0, 10, 50)
    y = 2 * x + np.random.default_rng(1).normal(size=50)
    result = ppl_em.assess({"value": y, "x": x}, 1, family="normal", varying="x", **QUICK)
    (band,) = (it for it in result.figures()["curves"].panels[0].shapes if isinstance(it, Area))
    sd = np.std(y - np.polyval(np.polyfit(x, y, 1), x))
    at_zero = sd * np.sqrt((1 + x.mean() ** 2 / x.var()) / 50)
    assert_allclose(band.y[0] - band.y[-1], 2 * 1.96 * at_zero, rtol=0.08)


def test_a_regression_keeps_its_nouns_and_says_what_its_numbers_are(trials):
    assert trials.predictions.histogram.label == "share of deaths"
    assert "the median of the draws" in " ".join(str(trials).split())
    table = contents.all_tables(trials)["estimates"]
    assert "coef[Intercept]: log odds" in table.note
    assert latex.floats(table, "it").count(r"\begin{tabular}") == 1


def test_an_examples_name_serves_as_new_rows():
    result = ppl_em.assess("saxony", **QUICK)
    assert result.predict("saxony")["mle"].log_score == pytest.approx(result.mle.log_likelihood)


def test_latex_keeps_a_commands_quotes_straight():
    assert latex.escape("EM's 'p'") == r"EM's \textquotesingle{}p\textquotesingle{}"


def test_a_long_table_in_the_terminal_keeps_every_parameter():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 22)) + 5 * rng.integers(2, size=(300, 1))
    lines = str(ppl_em.compare(values, family="normal", covariance="diag", methods="mle"))
    assert "These are 40 of the" in lines
    assert lines.count("column 19 ") == 2  # its mean and its sd
    assert "poor_fit" not in lines  # the model is true
