"""The worked step: the textbooks' numbers, formulas that hold, and text that stays text."""

import math
import re
import subprocess
import sys
from html import escape

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from scipy import stats

import ppl_em
from ppl_em.model.families import Poisson
from ppl_em.report.math_text import spoken
from ppl_em.report.teaching.numerals import in_full

THREE_FLIPS = ["step", "three-flips", "--start", "0.5,0.8,0.4"]


def test_three_flips_gives_the_exact_fractions(run):
    status, text, _ = run(*THREE_FLIPS)
    assert status == 0
    assert re.search(r"8/9 +1/9\n.* 4/7 +3/7\n.* 4/7 +3/7", text)
    for line in ["w_1 = .* = 128/189 ", "p_1 = .* = 13/16 ", "p_2 = .* = 43/61 ≈ 0.7049"]:
        assert re.search(line, text)


@pytest.mark.parametrize(
    ("start", "fractions"),
    [
        ("0.5,0.6,0.5", ["50/99", "81/125", "27/49"]),
        ("0.4,0.6,0.7", ["76/187", "51/95", "119/185"]),
    ],
)
def test_one_flip_gives_the_exact_fractions(start, fractions):
    text = ppl_em.worked_step(ppl_em.example("three-coins"), start=start).text()
    for name, fraction in zip(["w_1", "p_1", "p_2"], fractions, strict=True):
        assert re.search(f"{name} = .* = {fraction} ", text)


def test_do_and_batzoglou_with_hidden_and_with_known_labels():
    data, options = ppl_em.example("do-batzoglou"), {"start": "0.5,0.6,0.5", "fix": "weights"}
    first, tenth = (ppl_em.worked_step(data, step=step, **options) for step in (1, 10))
    assert first.after["p"].round(2).tolist() == [0.71, 0.58]
    assert first.known["p"] == pytest.approx([0.8, 0.45])
    assert tenth.after["p"].round(2).tolist() == [0.80, 0.52]
    assert "w_k is fixed" in first.text()


def evaluate(formula):
    for pattern, python in [
        (r"\((\d+) choose (\d+)\)", r"comb(\1, \2)"),
        (r"(\d+)!", r"factorial(\1)"),
        (r"\^", "**"),
    ]:
        formula = re.sub(pattern, python, formula)
    return eval(formula.translate({ord("·"): "*", ord("−"): "-", ord("π"): "pi"}), dict(vars(math)))


@pytest.mark.parametrize("with_prior", [False, True])
@pytest.mark.parametrize(
    ("data", "family", "prior"),
    [
        ({"heads": [1, 4, 6], "flips": [5, 7, 6]}, "binomial", "p=Beta(2,5)"),
        ({"value": [0, 3, 9], "exposure": [1, 2.5, 2]}, "poisson", "rate=Gamma(3,2)"),
        ({"value": [-3, -1.5, 0, 4]}, "normal", "mu,sigma=NormalInverseGamma(-1,2,3,4)"),
        ({"value": [-3, -1.5, 0, 4]}, ppl_em.Normal(True), "mu,sigma=NormalInverseGamma(1,2,3,4)"),
        ({"a": [1, 0, 1, 0], "b": [1, 1, None, 0]}, "latent-class", "p=Beta(2,5)"),
    ],
)
def test_every_printed_sum_comes_out_as_printed(data, family, prior, with_prior):
    priors = [prior, "weights=Dirichlet(2,3)"] if with_prior else None
    text = ppl_em.worked_step(pd.DataFrame(data), family=family, prior=priors).text()
    sums = re.findall(r"^ {4}([^Q\W])_[\d,]+ = (.+?) = ([^=≈\n]+)", text, re.MULTILINE)
    assert len({symbol for symbol, _, _ in sums}) >= 3  # the E-step, the weights and the rest
    for _, working, result in sums:
        # Each number is printed to four figures.
        assert evaluate(working) == pytest.approx(evaluate(result), rel=2e-3), working


def test_a_family_without_formulas_is_worked_in_numbers():
    class Bare(Poisson):
        formulas = ppl_em.Formulas()

    step = ppl_em.worked_step([1, 2, 9], family=Bare(), start="0.5,1,8")
    assert "f(x_i" in step.text()
    assert re.search(rf"λ_2 +8 +{step.after['rate'][1]:.4g}", step.text())


@pytest.mark.parametrize(
    ("form", "answer"), [("text", "43/61"), ("markdown", "{43}{61}"), ("latex", "{43}{61}")]
)
def test_the_handout_keeps_the_formulas_and_drops_the_answers(run, form, answer):
    _, key, _ = run(*THREE_FLIPS, "--format", form)
    _, handout, _ = run(*THREE_FLIPS, "--format", form, "--no-answers")
    assert answer in key
    assert "H_" in handout
    assert set(re.findall(r"\d[\d.]*\d", handout)) <= {"0.5", "0.8", "0.4", "1.6"}


def test_users_text_stays_text():
    labels = ["<b>x</b> | *y*", "$x$ \\input{a} 5%\n\x1b[2J"]
    rows = pd.DataFrame({"heads": [1, 4, 2], "flips": 5, "component": [*labels, None]})
    step = ppl_em.worked_step(rows)
    markdown = MarkdownIt().enable("table").use(dollarmath_plugin).render(step.markdown())
    for page in (markdown, step.html()):
        assert f">{escape(labels[0])}</th>" in page
        assert r">$x$ \input{a} 5%  [2J</th>" in page
    assert r"{\$x\$ \textbackslash{}input\{a\} 5\%  [2J}" in step.latex()
    assert "\x1b" not in step.text()


def test_a_chance_too_small_for_a_float_is_still_written():
    step = ppl_em.worked_step([1, 2, 9, 11, 5000], family="poisson", start="0.5,2,10")
    exponent = math.log(0.5) + 5000 * math.log(10) - 10 - math.lgamma(5001)
    assert f"exp(−{-exponent:.0f})" in step.text()


def test_a_number_that_is_only_near_a_fraction_is_not_called_one():
    assert in_full(1 / 3) == r"\frac{1}{3} \approx 0.3333"
    assert in_full(1 / 3 + 1e-9) == "0.3333"
    assert in_full(np.pi) == "3.142"


def test_a_step_into_a_spike_says_so():
    step = ppl_em.worked_step([0, 0, 0, 4, 5, 6, 7], family="normal", start="0.5,0,5,1,1", step=2)
    assert step.after["sigma"][0] == 0
    assert "this is a spike" in " ".join(step.text().split())


def test_a_prior_with_no_mode_is_refused():
    with pytest.raises(ppl_em.InputError, match="no finite MAP"):
        ppl_em.worked_step(ppl_em.example("three-flips"), prior="p=Beta(0.5,0.5)")


def test_an_impossible_start_is_refused():
    with pytest.raises(ppl_em.InputError, match="probability zero"):
        ppl_em.worked_step(ppl_em.example("three-flips"), start="0.5,0,1")


def test_the_command_loads_nothing_heavy_until_it_runs():
    check = "import sys, ppl_em.cli.step; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize("symbols", ["π,p,q", "pi, p, q", r"\pi,p,q"])
def test_the_books_symbols_replace_ours(run, symbols):
    _, text, _ = run(*THREE_FLIPS, "--symbols", symbols)
    assert "a_i,2 = (1 − π) · (m_i choose h_i) · q^h_i" in text
    assert "Q_2 = 61/63 · log(1 − π) + 43/21 · log q + 6/7 · log(1 − q)" in text
    assert re.search(r"q = .* = 43/61 ", text)
    assert not re.search(r"\b[wp]_", text)


def test_subscripts_may_be_typed_in_any_usual_way():
    data = ppl_em.example("three-flips")
    texts = {
        ppl_em.worked_step(data, symbols=symbols).latex()
        for symbols in ("λ,p1,p2", "lambda,p_1,p_{2}", ["λ", "p₁", "p₂"])
    }
    assert len(texts) == 1
    assert r"\[ \lambda = \frac{N_{1}}{n} \]" in texts.pop()


@pytest.mark.parametrize(
    ("symbols", "message"),
    [("π,p", "takes 3"), ("π,p,p", "twice"), ("π,p,<b>", "cannot read"), ("π,,q", "cannot read")],
)
def test_bad_symbols_are_refused(run, symbols, message):
    status, _, error = run(*THREE_FLIPS, "--symbols", symbols)
    assert status == 2
    assert message in error


@pytest.mark.parametrize(
    ("family", "start", "density"),
    [
        ("poisson", "0.3,2,6", stats.poisson.pmf),
        ("normal", "0.3,2,6,2,3", stats.norm.pdf),
        ("binomial", "0.3,0.2,0.6", lambda x, p: stats.binom.pmf(x, 9, p)),
    ],
)
def test_the_printed_q_function_and_log_likelihood_agree_with_scipy(family, start, density):
    x = np.array([0, 1, 1, 4, 7, 9])
    data = ppl_em.coins(x, flips=9) if family == "binomial" else x
    step = ppl_em.worked_step(data, family=family, start=start)

    def joint(params):
        weights, *others = params.values()
        return weights * density(x[:, None], *others)

    shares = joint(step.before) / joint(step.before).sum(axis=1, keepdims=True)
    text = step.text()
    constant = float(re.search(r"C = (\S+) and", text)[1].replace("−", "-"))
    terms = " + ".join(re.findall(r"Q_\d = (.*)", text))
    for params in (step.before, step.after):
        formula = terms
        for each in step.model.mixture.packing.parameters:
            for k, value in enumerate(params[each.name], 1):
                formula = formula.replace(f"{spoken(each.symbol)}_{k}", f"({value})")
        q = (shares * np.log(joint(params))).sum()
        assert constant + evaluate(formula) == pytest.approx(q, abs=0.02)
        for number in (q, np.log(joint(params).sum(axis=1)).sum()):
            assert f"{number:.4f}".replace("-", "−") in text


def test_a_table_holds_fractions_or_decimals_but_not_both():
    text = ppl_em.worked_step(ppl_em.example("do-batzoglou"), start="0.5,0.5,0.8").text()
    assert "0.123 " in text  # 63/512, in a column of rounded decimals
    assert "63/512" not in text


def test_the_default_start_is_not_almost_the_answer():
    data = ppl_em.example("do-batzoglou")
    step, best = ppl_em.worked_step(data), ppl_em.fit_em(data).params["p"]
    assert abs(step.before["p"] - best).min() > 0.05


def test_fixed_values_and_quantities_take_the_books_symbols():
    data = ppl_em.coins([1, 2, 2, 3, 8, 9, 9, 8], 10)
    fit = ppl_em.fit_em(data, symbols="π,p,q", fix=["p=0.25", "pi=1/2"], quantity="gap=q-p[1]")
    table = fit.summary()

    assert (table["π"], table["p"]) == (0.5, 0.25)
    assert table["q"] == pytest.approx(34 / 40, abs=0.002)
    assert table["gap"] == pytest.approx(table["q"] - 0.25)
