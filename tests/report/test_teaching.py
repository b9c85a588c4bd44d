"""The lesson serves every kind of result: it shows each part, or says why not."""

import re
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import ppl_em

EXPLORER, NO_SURFACE, NO_CLIMB = "Run EM yourself", "left out", "no climb to draw"
example, coins = cache(ppl_em.example), ppl_em.coins
rng = np.random.default_rng(0)
LABELLED = pd.DataFrame({"heads": [5, 9, 8, 4], "flips": 10, "component": list("BAAB")})
HUGE = pd.DataFrame({"heads": range(6), "flips": 5, "count": np.array([3, 2, 1, 1, 2, 4]) * 10**12})
MISSING = pd.DataFrame({"a": [1, 0, 1, None], "b": [1, 0, None, 0], "c": [1, 0, 0, 1]})

CASES = {
    "map": (example("saxony"), {"prior": "p=Beta(2,2)"}, "log posterior cannot fall"),
    "one coin": (example("saxony"), {"components": 1}, NO_CLIMB),
    "fifty coins": (
        example("saxony"),
        {"start": [0.02] * 49 + [*np.linspace(0.2, 0.8, 50)], "steps": 2},
        NO_SURFACE,
    ),
    "fixed weights": (example("do-batzoglou"), {"fix": "weights"}, EXPLORER),
    "fixed coins": (example("saxony"), {"start": "0.2,0.3,0.3,0.5,0.7", "fix": "p"}, NO_SURFACE),
    "all labelled": (LABELLED, {}, NO_CLIMB),
    "some labelled": (LABELLED.assign(component=["B", None, "A", None]), {}, "(labelled)"),
    "start at rest": (example("three-coins"), {"start": "0.5,0.6,0.6"}, NO_CLIMB),
    "start on the edges": (example("collins"), {"start": "0.5,0,1"}, EXPLORER),
    "empty coin": (coins([3, 2, 2], flips=3), {"start": "0.5,0,0.5"}, "stays as it was"),
    "all heads": (coins([3, 3], flips=3), {}, EXPLORER),
    "huge counts": (HUGE, {}, EXPLORER),
    "huge flips": (coins([10**8, 9 * 10**8], flips=10**9), {}, EXPLORER),
    "all zero": ([0, 0, 0], {"family": "poisson"}, EXPLORER),
    "outlier": ([1, 2, 9, 11, 5000], {"family": "poisson"}, EXPLORER),
    "spike": ([0, 0, 0, 4, 5, 6, 7], {"family": "normal", "start": "0.5,0,5,1,1"}, "a spike"),
    "shared spread": (example("galaxies"), {"family": ppl_em.Normal(True)}, EXPLORER),
    "fixed spread": (example("galaxies"), {"start": "0.5,10,20,1,3", "fix": "sigma"}, EXPLORER),
    "far from zero": (1e9 + rng.normal(size=30), {"family": "normal"}, EXPLORER),
    "many cells": (
        rng.normal(size=20_000),
        {"family": "normal", "start": "0.5,-1,1,1,1", "steps": 3},
        "approximate",
    ),
    "missing answers": (MISSING, {"family": "latent-class"}, "item with no answer"),
    "many items": (
        pd.DataFrame(rng.integers(2, size=(30, 60))).add_prefix("q"),
        {"family": "latent-class"},
        NO_SURFACE,
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_fit_gets_a_lesson(case):
    data, options, expected = CASES[case]
    page = str(ppl_em.lesson(ppl_em.fit_em(data, **options)).__html__())
    assert expected in page
    assert "worked by hand" in page
    assert not re.search(r"\b(nan|inf)\b", page)
    assert len(page.encode()) < 1_000_000


def test_loaded_results_give_the_same_lesson(tmp_path):
    result = ppl_em.assess(example("do-batzoglou"))
    result.save(tmp_path / "saved", report=False)
    assert ppl_em.lesson(ppl_em.load(tmp_path / "saved")).page() == ppl_em.lesson(result).page()


def test_a_saved_report_is_rebuilt_without_em_or_a_sampler(run, monkeypatch):
    result = ppl_em.compare(example("do-batzoglou"), methods="mle,exact,gibbs", bootstrap=0)
    page = (result.save("saved") / "report.html").read_text(encoding="utf-8")

    def refuse(*arguments, **options):
        raise AssertionError("the report is computing")

    for module in [each for name, each in sys.modules.items() if name.startswith("ppl_em.")]:
        for name in vars(module).keys() & {"m_step", "em_step", "gibbs_step"}:
            monkeypatch.setattr(module, name, refuse)
    assert ppl_em.load("saved").html() == page
    assert run("report", "saved")[0] == 0
    with pytest.raises(AssertionError, match="is computing"):
        replace(result, lesson_arrays={}).html()


def test_posterior_draws_lie_over_the_surface():
    result = ppl_em.compare(example("do-batzoglou"), bootstrap=0)
    dots = ppl_em.lesson(result).landscape().panels[0].shapes[1]
    assert len(dots.x) > 300
    assert np.isin(dots.x, result.draws.params["p"][..., 0]).all()
    assert np.isin(dots.y, result.draws.params["p"][..., 1]).all()


def test_asking_for_a_surface_that_cannot_be_drawn_says_why():
    with pytest.raises(ppl_em.InputError, match="it takes two components"):
        ppl_em.lesson(ppl_em.fit_em(example("saxony"), start="0.5,0.4,0.6", fix="p")).landscape()
