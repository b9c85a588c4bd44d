"""What the terminal and `print` show, and the tables behind it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_em
from ppl_em.comparison.rows import rows
from ppl_em.phrases import rounding
from ppl_em.report.methods_text import methods_text
from ppl_em.report.tables import estimates


@pytest.mark.parametrize("data", ["HHTHTTHTHH", "three-coins", "saxony"])
def test_the_default_output_is_short_and_is_what_python_prints(run, data):
    status, printed, _ = run("compare", data, "--out", "out", "--bootstrap", 0)
    lines, result = printed.splitlines(), ppl_em.load("out")

    assert status == 0 and lines[:-1] == str(result).splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) <= 80 and len(printed.split()) <= 200
    for term in ("R-hat", "Wald", "Dirichlet", "label_switching", "steps a digit"):
        assert term not in printed
    assert all(term in result.details() for term in ("R-hat", "Dirichlet(1, 1)", "accelerated"))


def test_em_gives_the_criteria_and_its_details(run):
    printed, details = (run("em", "faithful", *more)[1] for more in ([], ["--details"]))
    mle = json.loads(run("em", "faithful", "--json")[1])["mle"]

    # mclust's BIC for VVV with two components is −2322.192.
    assert "Log-likelihood -1130.263960 with 11 parameters; AIC 2282.53, BIC 2322.19." in printed
    assert [mle[key] for key in ("parameters", "aic", "bic")] == pytest.approx(
        [11, 2282.528, 2322.192], abs=1e-3
    )
    assert details == ppl_em.assess("faithful").details() + "\n"
    assert "cov[1, eruptions, waiting]" in details and "cov[" not in printed
    assert "AIC" not in run("em", "saxony", "--steps", 1)[1]  # which is at no maximum


def test_printing_runs_no_bootstrap(monkeypatch):
    monkeypatch.setattr("ppl_em.intervals.uncertainty.bootstrap_intervals", lambda *_, **__: 1 / 0)
    result = ppl_em.compare("do-batzoglou", methods="mle")

    assert "profile likelihood" in methods_text(result).paragraph and str(result)
    assert "parametric bootstrap" in repr(result.uncertainty)


@given(st.floats(-1e6, 1e6), st.floats(1e-6, 1e4), st.floats(1e-6, 1e4))
def test_an_interval_has_one_number_of_decimals_and_keeps_its_width(centre, below, above):
    numbers = np.array([centre, centre - below, centre + above])
    texts = [*map(rounding(numbers[None]), numbers)]
    read = [float(each.replace("−", "-").replace(",", "")) for each in texts]

    assert read == pytest.approx(numbers, abs=0.0251 * (below + above), rel=0)
    assert len({len(each.partition(".")[2]) for each in texts}) == 1


@pytest.mark.parametrize("seed", range(3))
def test_sds_and_correlations_are_the_textbooks(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 3)) * [1, 1000, 0.01]
    frame = pd.DataFrame(values, columns=[*"abc"])
    data = ppl_em.as_data(frame, "normal", columns={"value": "a,b,c"})
    found = {row.name: row.numbers["mle"] for row in rows(ppl_em.assess(data, 1))}

    fisher = np.arctanh(frame["a"].corr(frame["c"])) + np.array([0, -1.96, 1.96]) / np.sqrt(40)
    assert found["cor[1, a, c]"] == pytest.approx(np.tanh(fisher), abs=1e-4)
    assert found["sd[1, b]"][0] == pytest.approx(frame["b"].std(ddof=0))
    assert len(found) == 9


@pytest.mark.parametrize(
    ("data", "options", "names"),
    [
        ("galaxies", {"family": ppl_em.Normal(True)}, "weights weights mu mu overall sigma"),
        ("galaxies", {"components": 1}, "mu sigma"),
        ("faithful", {"covariance": "diag"}, "weights eruptions waiting eruptions waiting"),
        ("carcinoma", {}, "weights A B C D E F G"),
        (
            "betablocker",
            {"weights_by": "treatment"},
            "weights weights p p overall weight_coef weight_ratio",
        ),
    ],
)
def test_a_table_has_only_the_rows_that_mean_something(data, options, names):
    table = estimates(ppl_em.assess(data, **options))
    assert [name.partition("[")[0] for name, *_ in table.rows] == names.split()


def test_wide_names_and_numbers_keep_to_80_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a rather long name " * 2 + x: rng.normal(size=90) for x in "ab"})
    frame.iloc[:, 0] += 1e6 + 50 * rng.integers(3, size=90)
    data = ppl_em.as_data(frame, "normal", columns={"value": ",".join(frame)})
    lines = str(ppl_em.assess(data, 3)).splitlines()

    assert max(len(line) for line in lines if re.search(r"\d", line)) <= 80


def test_every_answer_has_a_short_repr():
    fit = ppl_em.fit_em("do-batzoglou", steps=300, tolerance=1e-300)
    answers = [fit, ppl_em.fit_vb("gss82"), ppl_em.gibbs("saxony", draws=20)]
    answers += [ppl_em.exact_posterior("collins"), ppl_em.bootstrap(fit, 40)]
    answers += [ppl_em.fit_em("saxony", steps=500).trace, ppl_em.assess("saxony").uncertainty]
    for answer in answers:
        assert len(repr(answer).splitlines()) <= 25 and len(repr(answer)) < 2_000


@pytest.mark.parametrize(
    ("data", "options", "facts"),
    [
        ("faithful", {"covariance": "tied"}, ["'eruptions' and 'waiting'", "same covariance"]),
        ("faithful", {"covariance": "diag"}, ["were diagonal", "Wald's"]),
        ("london-deaths", {"fix": "rate[1]=0"}, ["fixed rate[1] at 0."]),
        ("saxony", {"steps": 3}, ["from 1 start.", "Not all of EM's values are estimates"]),
        (
            "betablocker",
            {"group": "center", "shared": "treatment"},
            ["22 groups of 44 rows", "logit link", "same center", "profile likelihood"],
        ),
    ],
)
def test_the_methods_paragraph_describes_what_ran(data, options, facts):
    paragraph = methods_text(ppl_em.assess(data, **options)).paragraph
    assert [fact for fact in facts if fact not in paragraph] == []


def test_the_methods_paragraph_owns_up_to_weighed_modes_and_to_a_sketch():
    def paragraph(data, **options):
        return methods_text(ppl_em.compare(data, methods="posterior", **options)).paragraph

    two_modes = paragraph(ppl_em.coins([5, 6, 7, 29, 30, 31, 53, 54, 56], 60))
    many_rows = paragraph(ppl_em.simulate("0.4,0,5,1,1", 20_000, family="normal"))

    assert "in each of 2 modes" in two_modes and "weighted rows" not in two_modes
    assert "weighted rows" in many_rows and "modes" not in many_rows
