"""The worked examples of the textbooks, against exact fractions and printed tables."""

import traceback
from math import log
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ppl_em
from ppl_em.em import step


def triple(params):
    return [params["weights"][0], *params["p"]]


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ((0.5, 0.5, 0.5), (0.5, 0.6, 0.6)),
        ((0.5, 0.6, 0.5), (50 / 99, 81 / 125, 27 / 49)),
        ((0.4, 0.6, 0.7), (76 / 187, 51 / 95, 119 / 185)),
        ((0.46, 0.55, 0.67), (0.461863, 0.534595, 0.656135)),
    ],
)
def test_one_flip_stops_after_one_step_wherever_it_started(start, end):
    """Li Hang, Statistical Learning Methods, example 9.1."""
    fit = ppl_em.fit_em(ppl_em.example("three-coins"), start=start)

    assert_allclose(triple(fit.params), end, atol=5e-7)
    assert (fit.steps, fit.converged) == (1, True)
    assert fit.log_likelihood == pytest.approx(6 * log(0.6) + 4 * log(0.4), abs=1e-12)
    assert fit.weights @ fit.params["p"] == pytest.approx(0.6, abs=1e-12)


@pytest.mark.parametrize("rows", [["HHH", "HTH", "HHT"], ["正正正", "正反正", "正正反"]])
def test_three_flips_step_by_step(rows):
    data = ppl_em.coins(rows)
    before = ppl_em.fit_em(data, start=(0.5, 0.8, 0.4), steps=0)
    first, second = ppl_em.fit_em(data, start=(0.5, 0.8, 0.4), steps=1).trace

    assert_allclose(before.responsibilities[:, 0], [8 / 9, 4 / 7, 4 / 7])
    assert first.totals["heads"][0] == pytest.approx(3 * 8 / 9 + 4 * 4 / 7)
    assert_allclose(triple(second.params), [128 / 189, 13 / 16, 43 / 61])


def test_three_flips_collapse_to_one_coin():
    fit = ppl_em.fit_em(ppl_em.example("three-flips"), start=(0.5, 0.8, 0.4))

    assert_allclose(fit.params["p"], 7 / 9, atol=1e-7)
    assert fit.weights[0] == pytest.approx(0.681, abs=5e-4)


def test_do_and_batzoglou_with_fixed_weights():
    fit = ppl_em.fit_em(
        ppl_em.example("do-batzoglou"), start="0.5,0.6,0.5", fix="weights", steps=10
    )

    assert_allclose(fit.trace[1].params["p"], [0.71, 0.58], atol=0.005)
    assert_allclose(fit.params["p"], [0.80, 0.52], atol=0.005)
    assert list(fit.weights) == [0.5, 0.5]


def test_known_coins_give_the_complete_data_estimate():
    fit = ppl_em.fit_em(ppl_em.coins([5, 9, 8, 4, 7], flips=10, labels=list("BAABA")))

    assert_allclose(triple(fit.params), [0.6, 0.80, 0.45])
    assert_allclose(fit.responsibilities[:, 0], [0, 1, 1, 0, 1])


def test_a_lone_numbered_label_names_that_component():
    fit = ppl_em.fit_em(ppl_em.coins([1, 1, 19, 19], flips=20, labels=[2, None, None, None]))

    assert_allclose(fit.params["p"], [0.95, 0.05], atol=1e-9)


@pytest.mark.parametrize("rule", ["change", "gain"])
def test_textbook_rules_stop_at_the_first_small_step(rule):
    fit = ppl_em.fit_em(
        ppl_em.example("do-batzoglou"), start="0.5,0.6,0.5", stop=rule, tolerance=1e-3
    )
    if rule == "gain":
        sizes = np.diff([step.log_likelihood for step in fit.trace])
    else:
        sizes = np.abs(np.diff([triple(step.params) for step in fit.trace], axis=0)).max(axis=1)

    assert sizes[-1] < 1e-3 <= sizes[:-1].min()


def test_a_start_that_makes_the_data_impossible_is_refused():
    with pytest.raises(ppl_em.InputError, match="probability zero"):
        ppl_em.fit_em(ppl_em.example("three-flips"), start="0.5,0,1")


@pytest.mark.parametrize(
    "options", [{}, {"steps": 3, "start": "0.5,0.4,0.6"}], ids=["search", "steps"]
)
def test_a_reader_can_follow_the_calls_from_fit_em_to_the_e_step(monkeypatch, options):
    ways, e_step = [], step.e_step

    def watched(*arguments):
        frames = traceback.extract_stack()
        ways.append([each.name for each in frames if "ppl_em" in Path(each.filename).parts])
        return e_step(*arguments)

    monkeypatch.setattr(step, "e_step", watched)
    ppl_em.fit_em(ppl_em.example("do-batzoglou"), **options)
    first = next(way for way in ways if "em_step" in way)

    assert len(first) < 8
    assert ("plain_em" in first) == ("steps" in options)
