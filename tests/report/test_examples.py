"""For every built-in example, the figures agree with the results beside them."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

import ppl_em
from ppl_em.report.shapes import Line, Points, Rule
from ppl_em.report.teaching.explorer import explorer_context
from ppl_em.teaching.explore import AT_TOP, SPIKE

CASES = [*((name, 2) for name in ppl_em.EXAMPLES), ("galaxies", 3), ("carcinoma", 3)]


@pytest.fixture(scope="module", params=CASES, ids=str)
def shown(request):
    name, components = request.param
    result = ppl_em.compare(ppl_em.example(name), components, methods="mle", bootstrap=0)
    return result, result.figures(), ppl_em.lesson(result).numbers


@pytest.fixture
def mapped(shown):
    if shown[0].data.source.name == "gss82":
        assert "landscape" not in shown[1]
        pytest.skip("an item's chances sum to one, so there is no map over two of them")
    return shown


def of_kind(panel, kind, name=None):
    return [
        it
        for it in panel.shapes
        if isinstance(it, kind) and name in (None, getattr(it, "name", ""))
    ]


def test_intervals_are_those_of_the_table(shown):
    result, figures, _ = shown
    table = result.summary()
    for panel in figures["intervals"].panels if "intervals" in figures else ():
        row = table.loc[panel.title]
        if np.isfinite(row["mle_lower"]):
            assert [row["mle_lower"], row["mle_upper"]] in [it.x for it in of_kind(panel, Line)]
            assert_allclose([it.x[0] for it in of_kind(panel, Points)], row["mle"])


def test_runs_that_end_at_the_top_are_at_the_top_of_the_surface(mapped):
    result, _, numbers = mapped
    surface, paths = numbers.surface
    ends = paths.points[paths.endings == AT_TOP, -1][:, surface.entries]
    ground = RegularGridInterpolator([surface.values] * 2, surface.objective)
    heights = ground(ends.clip(*surface.values[[0, -1]])[:, ::-1])
    # The grid stops just short of an edge, where a maximum may lie.
    assert_allclose(heights, result.mle.log_likelihood, atol=0.5)
    assert np.nanmax(surface.objective) < result.mle.log_likelihood + 1e-3


def test_the_first_bound_has_a_peak_and_a_step_that_can_be_seen(shown):
    (panel,) = shown[1]["bounds"].panels
    (bound,), (estimates,) = of_kind(panel, Line, "bound 1"), of_kind(panel, Points, "estimate")
    width, height = np.ptp(panel.x.limits), np.ptp(panel.y.limits)
    peak = np.nanargmax(bound.y)
    assert bound.x[peak] == estimates.x[1]
    assert abs(estimates.x[1] - estimates.x[0]) > 0.08 * width
    assert bound.y[peak] - estimates.y[0] > 0.05 * height
    assert min(bound.x[peak] - bound.x[0], bound.x[-1] - bound.x[peak]) > 0.05 * width


def test_the_explorer_denies_a_gain_only_where_there_is_none(mapped):
    numbers = mapped[2]
    runs, paths = explorer_context(numbers)["runs"], numbers.surface[1]
    for run, steps, attained, ending in zip(
        runs, paths.steps, paths.attained, paths.endings, strict=True
    ):
        frames = zip(run["said"], np.diff(attained), np.diff(steps) == 1, strict=False)
        for said, gain, next_step in frames:
            assert "raises the bound" in said or not (next_step and gain > 1e-6) or ending == SPIKE


def test_em_beside_gibbs_is_drawn_against_the_mle(shown):
    result, figures, _ = shown
    figure, estimates = figures["gibbs"], result.summary()["mle"]
    for panel in figure.panels:
        (rule,) = of_kind(panel, Rule)
        alike = estimates.filter(like=panel.title.split("[")[0] + "[")
        assert result.mle.doubt or np.isclose(alike, rule.at).any()


def test_no_caption_holds_a_missing_number(shown):
    assert not any(re.search(r"\b(nan|inf|None)\b| –[ .,]", it.caption) for it in shown[1].values())
