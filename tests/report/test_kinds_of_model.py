"""What the report must say differently for many answers, several columns and groups."""

import re

import ppl_em
from ppl_em.report import tables
from ppl_em.report.two_ways import two_ways


def test_answers_of_one_item_are_not_said_to_trade_off():
    result = ppl_em.compare(ppl_em.example("gss82"), methods="mle,gibbs", draws=100, bootstrap=0)
    figures = result.figures()
    pairs = figures["pairs"].panels
    items = [re.sub(r"=.*|\[.\]", "", title) for title in (pairs[0].x.title, pairs[0].y.title)]

    assert items[0] != items[1]
    assert "overall" not in [panel.title for panel in figures["marginals"].panels]


def test_a_histogram_of_grouped_rows_counts_rows():
    result = ppl_em.assess(ppl_em.example("betablocker"), shared="treatment", group="center")
    panel = result.figures()["predictions"].panels[0]

    assert (panel.y.title, panel.shapes[0].length.sum()) == ("number of rows", 44)


def test_several_columns_get_their_m_step_and_a_whole_covariance():
    data = ppl_em.example("faithful")
    assert "Add up the shares" in two_ways(ppl_em.assess(data))
    step = ppl_em.worked_step(data).markdown()
    assert r"\Sigma_{k,2,2}" in step and "scatter, waiting, waiting" in step


def test_a_worked_step_says_that_it_leaves_answers_out():
    step = ppl_em.worked_step(ppl_em.example("gss82")).text()
    assert "3 of the 10 entries" in " ".join(step.split())


def test_where_no_interval_is_valid_no_panel_is_blank():
    """Each arm can swap the components on its own, so the model is not identified."""
    result = ppl_em.assess(
        ppl_em.example("betablocker"), varying="treatment", weights_by="treatment"
    )

    assert "not_identified" in [each.code for each in result.findings]
    assert all(panel.shapes for each in result.figures().values() for panel in each.panels)
    assert "Wald's" not in tables.estimates(result).note
