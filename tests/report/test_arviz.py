"""What ArviZ draws: in the page, and for `result.plot`."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from arviz_base import rc_context, rcParams
from arviz_plots import PlotCollection
from numpy.testing import assert_allclose

import ppl_em

THEIRS = {"data.sample_dims": ["sample"], "plot.max_subplots": 1, "plot.backend": "none"}
MLE = {"weights[1]": 0.5, "p[1]": 0.2, "p[2]": 0.85}


def test_the_page_neither_heeds_nor_changes_a_users_settings_and_opens_no_window(two_coins):
    usual, windows = two_coins.html(), plt.get_fignums()
    with rc_context(THEIRS):
        assert two_coins.html() == usual
        assert rcParams["plot.max_subplots"] == 1
    assert plt.get_fignums() == windows


def test_the_trace_plot_has_a_line_for_each_chain(two_coins):
    figure = two_coins.figures()["chains"]
    axes = figure.matplotlib().axes[-1]
    place = two_coins.mixture.quantities.index(figure.panels[-1].title.split(",")[0])
    drawn = two_coins.mixture.measure(two_coins.draws.params)[..., place]
    for line, chain in zip(axes.lines, drawn, strict=True):
        assert np.isin(line.get_ydata(), chain).all()


def test_a_pair_plot_puts_each_parameter_on_its_own_axis(two_coins):
    drawing = two_coins.figures()["pairs"].matplotlib()
    assert len(drawing.axes) == 2
    for axes in drawing.axes:
        expected = [MLE[axes.get_xlabel()], MLE[drawing.axes[0].get_ylabel()]]
        *chains, mle, _ = (each.get_offsets() for each in axes.collections)
        assert_allclose(mle[0], expected, atol=0.002)
        assert_allclose(np.concatenate(chains).mean(axis=0), expected, atol=0.04)


def test_divergences_are_all_drawn(two_coins, monkeypatch):
    diverging = np.zeros_like(two_coins.draws.statistics["diverging"])
    diverging[1, [3, 4, 502]] = True
    monkeypatch.setitem(two_coins.draws.statistics, "diverging", diverging)
    axes = two_coins.figures()["chains"].matplotlib().axes[0]
    assert sum(len(each.get_offsets()) for each in axes.collections) == 3


@pytest.mark.filterwarnings("ignore:Dataset.to_array")  # within ArviZ
@pytest.mark.parametrize("kind", ["dist", "pair", "forest"])
def test_a_plot_is_arvizs_own_and_marks_the_estimates(two_coins, kind):
    drawn = two_coins.plot(kind, var_names=["p"], backend="none")
    assert isinstance(drawn, PlotCollection)
    assert list(drawn.data) == (["p[1]", "p[2]"] if kind == "pair" else ["p"])
    for method in ("mle", "map"):
        marks = drawn.viz[method] if kind == "pair" else drawn.viz[method]["p"]
        marks = [each for each in marks.values.ravel() if each]
        values = [each[side] for each in marks for side in ("xy" if kind == "pair" else "x")]
        assert_allclose(np.ravel(values), [0.2, 0.85], atol=0.002)


@pytest.mark.filterwarnings("ignore:Dataset.to_array")  # within ArviZ
def test_a_pair_plot_takes_numbers_beside_arrays(two_coins):
    assert list(two_coins.plot("pair", backend="none").data) == list(two_coins.summary().index)
    some = two_coins.plot("pair", var_names="~weights", coords={"component": ["2"]}, backend="none")
    assert list(some.data) == ["p[2]", "overall"]


def test_a_plot_says_what_it_lacks(two_coins):
    with pytest.raises(ppl_em.InputError, match="choose from dist, pair, forest"):
        two_coins.plot("violin")
    with pytest.raises(ppl_em.InputError, match="no draws"):
        ppl_em.assess("collins").plot()
