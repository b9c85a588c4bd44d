"""The user's nouns in every sentence, axis and table; and sentences that fit the data."""

import re

import pandas as pd
import pytest
from markupsafe import Markup

import ppl_em
from ppl_em.model.words import read_nouns
from ppl_em.report.intervals import determined

COINS = re.compile(
    r".{0,30}\b(coins?|heads(?! for)|tails(?!\. MCSE)|flips?|trials?)\b.{0,30}", re.I
)
BOYS = "heads=boy,tails=girl,flip=child,trial=family"


def all_text(result):
    """What is shown, without the notes on the file's columns and the command."""
    page = re.sub(r"<(script|style|pre|code)\b.*?</\1>", "", result.html(), flags=re.S)
    text = Markup(re.sub(r'<p class="note source">.*?</p>', "", page, flags=re.S)).striptags()
    panels = [panel for figure in result.figures().values() for panel in figure.panels]
    return " ".join([text, *(f"{it.title} {it.x.title} {it.y.title}" for it in panels)])


@pytest.mark.parametrize(
    "data",
    [ppl_em.coins(heads, flips=max(heads)) for heads in ([1, 1, 0], [3, 3, 3], [0, 1, 8, 9])],
)
def test_no_coin_is_left(data):
    result = ppl_em.compare(data, methods="mle,hard-em,exact,gibbs", draws=100, words=BOYS)
    text = all_text(result)
    assert not COINS.search(text)
    assert all(said in text for said in ("chance of a boy", "families", "girls"))


def test_an_example_brings_its_own_and_the_users_come_first(run):
    assert "6,115 families" in run("em", "saxony")[1]
    printed = run("em", "saxony", "--words", "heads=son,coin=urn")[1]
    assert "2 urns was fitted to 6,115 families" in printed and "chance of a son" in printed
    assert "expected" in run("step", "saxony")[1].split("girls")[0]


def test_they_survive_saving_and_stay_text(tmp_path):
    nouns = {"coin": r"<b>$\bad{$", "trial": "5% $ & more", "heads": "`x`"}
    result = ppl_em.assess(ppl_em.example("do-batzoglou"), words=nouns)
    page = (result.save(tmp_path) / "report.html").read_text("utf-8")
    assert ppl_em.load(tmp_path).html() == page
    assert r"Each &lt;b&gt;$\bad{$ <math" in page
    assert "<b>$" not in page
    assert nouns["coin"] in result.figures()["components"].save(tmp_path / "x.html").read_text(
        "utf-8"
    ).replace("&lt;", "<").replace("&gt;", ">")
    result.figures()["components"].save(tmp_path / "x.png")  # as mathtext, it would be an error


@pytest.mark.parametrize(
    ("given", "forms"),
    [
        ("heads=boy", ("boy", "boys")),
        ("heads=boys", ("boy", "boys")),
        ("heads=successes", ("success", "successes")),
        ("heads=success", ("success", "successes")),
        ("trial=family", ("family", "families")),
        ("trials=families", ("family", "families")),
        ("trial=day", ("day", "days")),
        ("flips=children", ("child", "children")),
        ("coin=kind of school", ("kind of school", "kinds of school")),
        ("trial=locus/loci", ("locus", "loci")),
    ],
)
def test_plurals(given, forms):
    assert [*read_nouns(given, "binomial").values()] == [forms]


@pytest.mark.parametrize(
    ("given", "said"),
    [("boy", "as in heads=boy"), ("event=x", "no word 'event'"), ("heads=", "1 to 40")],
)
def test_words_that_cannot_be_read_are_refused(given, said, run):
    status, _, error = run("em", "collins", "--words", given)
    assert (bool(status), said in error) == (True, True)


def test_saved_results_take_other_words(run, tmp_path):
    """As if they had been given at the start, even over earlier ones."""
    data, options = ppl_em.coins([1, 1, 0], flips=1), {"methods": "mle,hard-em"}
    ppl_em.compare(data, words="heads=hit,trial=game", **options).save(tmp_path / "saved")
    words = "heads=boy,tails=girl,flip=child,trial=family"
    fresh, loaded = (
        ppl_em.compare(data, words=words, **options),
        ppl_em.load(tmp_path / "saved", words=words),
    )
    assert (loaded.findings, loaded.explanation) == (fresh.findings, fresh.explanation)
    assert not run("report", str(tmp_path / "saved"), "--words", words)[0]
    page = (tmp_path / "saved" / "report.html").read_text("utf-8")
    assert "overall chance of a boy</" in page and "chance of a hit" not in page
    assert "no word 'event'" in run("report", str(tmp_path / "saved"), "--words", "event=x")[2]


def test_a_study_takes_words_and_keeps_them(tmp_path):
    options = {"trials": [5, 9], "flips": 3, "replicates": 2, "methods": "mle", "quick": True}
    first = ppl_em.study(out=tmp_path, jobs=1, report=False, **options)
    study = ppl_em.study(out=tmp_path, jobs=1, report=False, words=BOYS, **options)
    assert study.replicates.equals(first.replicates)  # resumed, to the same seconds
    text = all_text(ppl_em.load_study(tmp_path))
    assert not COINS.search(text)
    assert all(said in text for said in ("3 children in each family", "families (log scale)"))
    assert "9 loci" in ppl_em.load_study(tmp_path, words="trial=locus/loci").html()


def test_items_go_by_their_columns_names():
    answers = pd.DataFrame({"cough": [0, 1, 1, 0, 1], "fever": [0, 1, 0, 0, 1]})
    result = ppl_em.assess(answers, family="latent-class", words="yes=symptom")
    rows = determined(result).rows
    assert [row[:2] for row in rows] == [
        ["overall chance of symptom on cough", "0.60"],
        ["overall chance of symptom on fever", "0.40"],
    ]


def test_a_redundant_component_is_not_met_with_advice_to_add_more():
    result = ppl_em.assess(ppl_em.coins([5] * 30 + [4, 6] * 5, flips=10))
    advice = {each.code: each.advice for each in result.findings}
    assert "Fit 1 coin" in advice["collapsed"] and "another family" in advice["poor_fit"]
