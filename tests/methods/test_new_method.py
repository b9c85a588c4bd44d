"""A new method is one function and one line, and then it appears everywhere."""

import json
import re
from html import escape

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ppl_em

HEADS = [1, 2, 2, 3, 8, 9, 9, 8]  # of ten flips: 8 of 40 below the middle, and 34 of 40 above
DATA = ppl_em.coins(HEADS, flips=10)


def halves(job):
    """The trials, heads and tails of the rows below one half, and of the others."""
    cells = job.model.cells
    heads, flips = cells.values.T
    low = heads < flips / 2
    shares = np.array([low, ~low]) * cells.counts
    return shares.sum(axis=1), shares @ heads, shares @ (flips - heads)


def split(job):
    trials, heads, tails = halves(job)
    params = {"weights": trials / trials.sum(), "p": heads / (heads + tails)}
    return job.estimate(params, threshold=0.5)


def split_posterior(job):
    trials, heads, tails = halves(job)
    rng, size = np.random.default_rng(job.seed), (job.chains, job.draws)
    weights, p = rng.dirichlet(1 + trials, size), rng.beta(1 + heads, 1 + tails, (*size, 2))
    return job.distribution({"weights": weights, "p": p})


POINT = ppl_em.Method("split", "Split <½", split)
DISTRIBUTION = ppl_em.Method("known_labels", "Known labels", split_posterior)
NEVER = ppl_em.Method("never", "Never", split, obstacle=lambda model: "it needs dice")


@pytest.fixture(scope="module")
def result():
    return ppl_em.compare(DATA, methods=["mle", POINT, DISTRIBUTION, NEVER], bootstrap=0)


@pytest.fixture
def registered(monkeypatch):
    for method in (POINT, DISTRIBUTION):
        monkeypatch.setitem(ppl_em.METHODS, method.name, method)


def check_json(content):
    assert content["split"]["p"] == pytest.approx([8 / 40, 34 / 40])
    assert content["split"]["threshold"] == 0.5
    assert content["known_labels"]["p"]["mean"] == pytest.approx([9 / 42, 35 / 42], abs=0.005)


def test_they_appear_in_the_tables_and_the_json(result):
    check_json(result.to_json())
    row = result.summary().loc["p[1]"]
    assert_allclose(row[["split", "known_labels_mean"]], [8 / 40, 9 / 42], atol=0.005)
    for page in (result.html(), result._repr_html_()):
        for label in ("Split <½", "Known labels"):
            assert f">{escape(label)}</th>" in page
        assert "<td>0.850</td>" in page
        assert "Never was not run: it needs dice." in page


def test_they_appear_in_the_figures_with_looks_of_their_own(result):
    figures = ppl_em.figures(result)
    for name in ("marginals", "predictions"):
        keys = {key.label.split()[0]: key for key in reversed(figures[name].legend)}
        own = [keys["MLE"], keys["Split"], keys["Known"]]
        assert len({key.colour for key in own}) == len({key.mark for key in own}) == 3
    assert "Known labels: credible" in figures["intervals"].panels[0].y.labels
    shapes = figures["marginals"].panels[1].shapes
    marked = {each.name: each.x for each in shapes if getattr(each, "name", "")}
    assert_allclose(marked["Split <½"], 8 / 40)
    assert_allclose(marked["Known labels mean"], 9 / 42, atol=0.005)


def test_saved_results_open_where_the_methods_are_unknown(result, tmp_path):
    loaded = ppl_em.load(result.save(tmp_path / "saved"))
    check_json(loaded.to_json())
    assert loaded.html() == result.html()


def test_once_registered_they_run_from_the_command_line(registered, run, tmp_path):
    (tmp_path / "coins.csv").write_text("heads,flips\n" + "".join(f"{h},10\n" for h in HEADS))
    command = ("compare", "coins.csv", "--methods", "split,known-labels")
    status, out, _ = run(*command, "--out", "saved")
    assert status == 0
    assert re.search("Split <½ +Known labels", out)
    check_json(json.loads(run(*command, "--json")[1]))
    check_json(ppl_em.load("saved").to_json())


def test_they_take_part_in_a_study():
    methods = ["mle", "gibbs", POINT, DISTRIBUTION]
    options = {"trials": 30, "flips": 40, "replicates": 3, "draws": 100, "quick": True, "jobs": 1}
    study = ppl_em.study("0.5,0.1,0.9", methods=methods, **options)
    # Coins so far apart leave no doubt about the labels, so the split is the MLE.
    errors = study.summary()["rmse p"].droplevel("trials")
    assert errors["split"] == pytest.approx(errors["mle"], rel=1e-4)
    page = study.html()
    for text in (escape("Split <½"), "Known labels: credible", "Gibbs credible"):
        assert text in page


def test_once_registered_a_study_of_all_methods_has_them(registered, run, tmp_path):
    options = ["--trials", 8, "--replicates", 2, "--draws", 50, "--quick", "--no-retry"]
    status, out, _ = run("study", "--methods", "all", *options, "--jobs", 1, "--out", "study")
    assert status == 0
    page = (tmp_path / "study" / "report.html").read_text(encoding="utf-8")
    for label in ("Split <½", "Known labels", "Exact", "Gibbs"):
        assert label in out
        assert escape(label) in page
