"""The numbers in the figures, against values from outside the package."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import ppl_em
from ppl_em.report import style
from ppl_em.report.shapes import Bars, Line, Points

HEADS = np.array([1, 2, 2, 3, 8, 9, 9, 8])


def panel(figure, title):
    return next(each for each in figure.panels if each.title == title)


def lines(chart, colour):
    found = [each for each in chart.shapes if isinstance(each, Line) and each.colour == colour]
    return [(np.asarray(each.x), np.asarray(each.y)) for each in found]


def points(chart, name):
    found = next(each for each in chart.shapes if getattr(each, "name", "") == name)
    if isinstance(found, Bars):
        return found.at, found.length
    return np.asarray(found.x), np.asarray(found.y)


def log_likelihood(w, p, q):
    return np.log(w * stats.binom.pmf(HEADS, 10, p) + (1 - w) * stats.binom.pmf(HEADS, 10, q)).sum()


def test_one_coin_has_the_beta_posterior_and_the_binomial_likelihood():
    result = ppl_em.compare(ppl_em.coins(HEADS, flips=10), components=1, bootstrap=0)
    drawn = ppl_em.figures(result)
    chart, beta = panel(drawn["marginals"], "p[1]"), stats.beta(43, 39)

    (x, sampled), (interval, _) = lines(chart, style.POSTERIOR)
    assert_allclose(sampled, beta.pdf(x), atol=0.12 * beta.pdf(0.525))
    assert_allclose(interval, beta.interval(0.95), atol=0.012)
    ((x, exact),) = lines(chart, style.EXACT)
    assert_allclose(exact, beta.pdf(x), rtol=1e-6)
    (x, profile), _ = lines(chart, style.MLE)
    assert_allclose(profile / profile.max(), beta.pdf(x) / beta.pdf(0.525), atol=0.005)
    assert_allclose(points(chart, "MAP")[0], 0.525, atol=1e-5)

    # The strong prior is Beta(20, 20), and it comes last.
    _, modes = points(panel(drawn["prior_pull"], "p[1]"), "MAP")
    assert_allclose(modes[-1], (42 + 19) / (80 + 38), atol=1e-6)
    chart = panel(drawn["intervals"], "p[1]")
    wald = lines(chart, style.MLE)[chart.y.labels.index("MLE: Wald")][0]
    assert_allclose(wald, stats.norm(0.525, np.sqrt(0.525 * 0.475 / 80)).interval(0.95), atol=1e-5)
    assert "pairs" not in drawn


def test_the_profile_is_that_of_a_general_optimiser():
    result = ppl_em.assess(ppl_em.coins(HEADS, flips=10))
    (x, y), _ = lines(panel(ppl_em.figures(result)["profiles"], "p[1]"), style.MLE)
    for p in (0.1, 0.3):
        best = optimize.minimize(
            lambda v, p=p: -log_likelihood(v[0], p, v[1]), [0.5, 0.85], bounds=[(0.01, 0.99)] * 2
        )
        assert_allclose(np.interp(p, x, y), np.exp(15.546499 - best.fun), atol=0.005)


def test_predictions_are_the_binomial_counts(two_coins):
    counts = ppl_em.figures(two_coins)["predictions"].panels[0]
    heads, observed = points(counts, "Data")
    assert_allclose(observed, np.bincount(HEADS, minlength=11))
    expected = 4 * stats.binom.pmf(heads, 10, 0.2) + 4 * stats.binom.pmf(heads, 10, 0.85)
    assert_allclose(points(counts, "MLE")[1], expected, atol=0.005)


def test_every_climb_rises_and_the_best_ends_at_the_known_maximum(two_coins):
    climbs = lines(ppl_em.figures(two_coins)["climb"].panels[0], style.MLE)
    assert len(climbs) > 10
    for _, y in climbs:
        assert np.diff(y).min() > -1e-9
        assert y[-1] == pytest.approx(-15.546499, abs=1e-5)


def test_normal_curves_are_densities_on_the_scale_of_the_bars():
    values = np.array([0, 0.2, 0.5, 3, 3.1, 3.6])
    chart = ppl_em.figures(ppl_em.assess(values, family="normal"))["components"].panels[0]
    width = np.diff(points(chart, "Data")[0])[0]
    ((x, y),) = lines(chart, style.series_colour(1))
    assert_allclose(y, 3 * width * stats.norm.pdf(x, *stats.norm.fit(values[3:])), atol=0.01)


def test_a_spike_is_shown_on_the_tied_values_beside_the_map():
    result = ppl_em.compare([0, 0, 0, 4, 5, 6, 7], family="normal", draws=300, bootstrap=0)
    spike, cured = (
        lines(chart, style.series_colour(0))[0] for chart in ppl_em.figures(result)["spike"].panels
    )
    for x, y in (spike, cured):
        assert abs(x[y.argmax()]) < 0.1
    assert (spike[1] > 0.1).sum() <= 2
    assert (cured[1] > 0.1).sum() > 20


def test_items_show_the_share_of_yes_among_those_who_answered():
    long = [f"Did the doctor at hospital {x} find anything at all?" for x in "ABC"]
    answers = dict(zip(long, ([1, 1, 0, None], [1, 0, 0, 0], [1, 1, 1, 0]), strict=True))
    figures = ppl_em.assess(answers, components=1, family="latent-class").figures()
    for name in ("items", "profile_plot"):
        (chart,) = figures[name].panels
        assert [" ".join(label.split()) for label in chart.y.labels] == long
        marked = [x for each in chart.shapes if isinstance(each, Points) for x in each.x]
        assert_allclose(marked, [2 / 3, 1 / 4, 3 / 4])


def test_an_invalid_interval_is_not_drawn():
    result = ppl_em.assess(ppl_em.coins([0, 0, 0, 5, 5], flips=5))
    assert "intervals" not in result.figures()
    assert "on the boundary" in result.html()


def test_the_curves_begin_with_the_strongest_covariate():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(200, 5)) * [1, 100, 1, 1, 0.01], columns=[*"abcde"])
    rows["value"] = rows @ [0, 0.01, 2, 0.5, 400] + rng.normal(size=200) / 10
    figure = ppl_em.assess(rows, 1, family="normal", varying="a+b+c+d+e").figures()["curves"]
    assert [each.x.title for each in figure.panels] == [*"ecbd"]
    assert "not drawn: a." in figure.caption


@pytest.mark.parametrize(("options", "jumps"), [({}, True), ({"start": "0.5,0.3,0.6"}, False)])
def test_the_climb_is_called_accelerated_only_if_it_was(options, jumps):
    result = ppl_em.assess(ppl_em.coins(HEADS, flips=10), **options)
    assert ("accelerated" in result.figures()["climb"].caption) == jumps


def test_the_weights_are_drawn_under_three_priors_however_many_parameters_there_are():
    figure = ppl_em.compare("carcinoma", draws=200, bootstrap=0).figures()["prior_pull"]
    assert figure.panels[0].title == "weights[1]" and "Shown are 8 of 16" in figure.caption
    assert "The strong prior is Dirichlet(20, 20)" in figure.caption
