"""`check`, on tables and functions from a student who is written here with SciPy alone."""

import json
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

import ppl_em

THREE_FLIPS = ppl_em.example("three-flips")
HEADS, COUNTS = np.array([5, 9, 8, 4, 7, 2]), np.array([0, 1, 1, 2, 4, 6, 7, 9])
VALUES = np.array([1.2, 2.0, 2.9, 3.6, 5.1, 6.4, 7.0, 9.3])
TASKS = {
    "binomial": (ppl_em.coins(HEADS, flips=10), HEADS, [0.3, 0.6, 0.4]),
    "poisson": (COUNTS, COUNTS, [0.3, 2, 5]),
    "normal": (VALUES, VALUES, [0.3, 3, 6, 1.5, 2]),
}


def student(family, slip=None, decimals=15):
    x = TASKS[family][1][:, None]

    def step(values):
        w, mean, sd = np.array([values[0], 1 - values[0]]), np.array(values[1:3]), values[3:]
        if family == "normal":
            density = stats.norm.pdf(x, mean, sd)
        else:
            density = (
                stats.poisson.pmf(x, mean) if family == "poisson" else stats.binom.pmf(x, 10, mean)
            )
        r = density * (1 if slip == "no_weights" else w)
        if slip != "not_normalised":
            r = (r / r.sum(axis=1, keepdims=True)).round(decimals)
        if slip == "hard_assignment":
            r = r.round()
        new = (r * x).sum(axis=0) / r.sum(axis=0)
        squares = (r * (x - (mean if slip == "old_mean" else new)) ** 2).sum(axis=0) / r.sum(axis=0)
        if family == "binomial" and slip != "divided_by_trials":
            new /= 10
        spread = squares ** (1 if slip == "no_root" else 0.5) if family == "normal" else []
        return [w[0] if slip == "weights_kept" else r[:, 0].mean(), *new, *spread]

    return step


def rows(family, slips):
    table = [TASKS[family][2]]
    for slip in slips:
        table.append(student(family, slip)(table[-1]))
    return np.array(table)


def written(table, decimals):
    return [[f"{value:.{decimals}f}" for value in row] for row in table]


def mark(run, tmp_path, text, *options, data="three-flips"):
    (tmp_path / "steps.txt").write_text(text, encoding="utf-8")
    status, out, error = run("check", data, "steps.txt", "--json", *options)
    assert status == 0, error
    return json.loads(out)


@pytest.mark.parametrize(
    "text",
    [
        "0.5,0.8,0.4\n0.677,0.813,0.Q\n",
        "step,λ,p1,p2\n0,0.5,0.8,0.4\n1,0.677,0.812,0.Q",
        "My EM homework\n\nt\tw\tp\tq\n1\t1/2\t4/5\t2/5\n2\t128/189\t13/16\t0.Q\n",
        "Schritt;w;p;q\nStart;0,5;0,8;0,4\n1;0,68;0,8125;0,Q\n",
        "50% 80% 40%\n67.7% 81.25% 0.Q\n",
        "| t | w | p | q |\n|-|-|-|-|\n| start | .5 | .8 | .4 |\n| step 1 | .68 | .81 | .Q |",
        "w1,w2,p,q,loglik\n0.5,0.5,0.8,0.4,−3.426\n0.677,0.323,13/16 = 0.8125,0.Q,-4.80\n",
        "p,q,pi,remark\n0.8,0.4,0.5,given\n0.8125,0.Q,0.677,by hand\n",
        "Start: 0.5, 0.8, 0.4\nStep 1: 0.677, 0.813, 0.Q\n",
        "(0.5, 0.8, 0.4)\n(0.677, 0.813, 0.Q)\n",
    ],
)
def test_the_circulated_slip_is_caught_however_the_table_is_typed(run, tmp_path, text):
    right = mark(run, tmp_path, text.replace("Q", "705"))
    assert (right["correct"], right["first_wrong_step"], right["wrong"]) == (True, None, [])
    wrong = mark(run, tmp_path, text.replace("Q", "734"))
    assert (wrong["correct"], wrong["first_wrong_step"], wrong["wrong"]) == (False, 1, ["p[2]"])
    assert wrong["steps"][1]["expected"] == pytest.approx([43 / 61])


def test_the_feedback_names_the_value_and_shows_the_working(run, tmp_path):
    frame = pd.DataFrame([[0.5, 0.8, 0.4], [0.677, 0.813, 0.734]], columns=["π", "p", "q"])
    frame.to_excel(tmp_path / "mine.xlsx", startrow=2, startcol=1)
    status, text, _ = run("check", "three-flips", "mine.xlsx", "--symbols", "π,p,q")
    assert status == 0
    assert "q should be 0.7049, not 0.734." in text
    assert len(text.splitlines()) <= 6
    assert "= 43/61" in run("check", "three-flips", "mine.xlsx", "--details")[1]


@pytest.mark.parametrize("decimals", [3, 12])
@pytest.mark.parametrize(
    ("family", "slip"),
    [
        *((f, s) for f in TASKS for s in ("no_weights", "not_normalised", "hard_assignment")),
        ("poisson", "weights_kept"),
        ("binomial", "divided_by_trials"),
        ("normal", "old_mean"),
        ("normal", "no_root"),
    ],
)
def test_each_slip_is_named_and_counted_once(family, slip, decimals):
    table = written(np.nan_to_num(rows(family, [slip, None, None]), nan=0.5), decimals)
    marking = ppl_em.check(TASKS[family][0], table, family=family)
    assert (marking.first_wrong_step, marking.slip) == (1, slip)
    if slip != "divided_by_trials":  # which leaves a chance above 1, and no step to follow
        assert not any(each.mistakes for each in marking.marks[2:])


@settings(max_examples=60)
@given(
    st.sampled_from([*TASKS]),
    st.integers(1, 9),
    st.integers(2, 6),
    st.sampled_from(
        ["keeps every digit", "reads back", "on paper", "cuts short", "keeps one more"]
    ),
    st.integers(1, 4),
)
def test_rounding_passes_and_an_error_of_a_few_units_does_not(family, w, decimals, habit, place):
    held = [w / 10, *TASKS[family][2][1:]]
    table, step = [held], student(family, decimals=decimals if habit == "on paper" else 15)
    for _ in range(4):
        held = np.round(step(held), decimals + 1 if habit == "keeps one more" else 15)
        cut = (habit == "cuts short") * (held >= 10 ** (1 - decimals)) * 0.499999 * 10**-decimals
        table.append((held - cut).round(decimals))
        held = table[-1] if habit in ("reads back", "on paper") else held
    assert ppl_em.check(TASKS[family][0], written(table, decimals), family=family).correct
    table[place][1] -= 10 ** (1 - decimals) * (1 if family == "binomial" else 3)
    marking = ppl_em.check(TASKS[family][0], written(table, decimals), family=family)
    assert marking.first_wrong_step == place


@pytest.mark.parametrize(
    ("family", "column", "units", "passes"),
    [("poisson", 2, 1, True), ("poisson", 2, 2, False), ("binomial", 1, 1, False)],
)
def test_a_fourth_figure_may_be_off_by_one_and_a_third_may_not(family, column, units, passes):
    table = rows(family, [None]).round(3)
    table[1, column] += units / 1000
    assert ppl_em.check(TASKS[family][0], written(table, 3), family=family).correct == passes


def test_rounded_responsibilities_may_be_followed_by_unrounded_parameters():
    table = [["0.4", "2", "7"], ["0.569", "1.089", "8.129"], ["0.593", "1.113", "8.506"]]
    assert ppl_em.check([11, 9, 3, 7, 0, 2, 1, 0], table, family="poisson").correct


def test_a_slip_is_named_across_steps_that_are_left_out():
    first, *_, third = written(rows("poisson", ["no_weights"] * 3), 4)
    table = [["start", *first], ["step 3", *third]]
    assert ppl_em.check(COUNTS, table, family="poisson").slip == "no_weights"


def test_components_may_come_in_either_order():
    assert ppl_em.check(THREE_FLIPS, [[0.5, 0.8, 0.4], [0.323, 0.705, 0.813]]).correct
    swapped = [[0.5, 0.4, 0.8], [0.323, 0.734, 0.813]]
    assert ppl_em.check(THREE_FLIPS, swapped, start="0.5,0.8,0.4").wrong == ["p[1]"]
    known = pd.DataFrame({"heads": [5, 9, 8, 4, 7], "flips": 10, "component": list("BAABA")})
    assert ppl_em.check(known, [[0.5, 0.6, 0.5], [0.6, 0.8, 0.45]]).correct
    assert not ppl_em.check(known, [[0.5, 0.6, 0.5], [0.4, 0.45, 0.8]]).correct  # A is A


def test_do_and_batzoglou_with_no_weights_and_only_the_steps_that_they_print(run, tmp_path):
    text = "step,thetaA,thetaB\n0,0.60,0.50\n1,0.71,0.58\n10,0.80,0.52\n"
    assert mark(run, tmp_path, text, "--fix", "weights", data="do-batzoglou")["correct"]
    wrong = mark(run, tmp_path, text.replace("52", "56"), "--fix", "weights", data="do-batzoglou")
    assert wrong["first_wrong_step"] == 10
    status, _, error = run("check", "do-batzoglou", "steps.txt")
    assert status == 2
    assert "--fix weights" in error


def log_joint(row):
    return np.log(stats.binom.pmf(HEADS[:, None], 10, row[1:]) * [row[0], 1 - row[0]])


def test_a_log_likelihood_may_leave_out_the_coefficients_but_no_other_constant():
    data, table = TASKS["binomial"][0], rows("binomial", [None] * 4)
    column = np.array([logsumexp(log_joint(row), axis=1).sum() for row in table])
    coefficients = np.log(stats.binom.pmf(HEADS, 10, 0.5) * 2**10).sum()
    for constant, correct in [(0, True), (coefficients, True), (7, False)]:
        assert ppl_em.check(data, written(np.c_[table, column - constant], 4)).correct == correct
    column[3] += 0.02
    marking = ppl_em.check(data, written(np.c_[table, column], 4))
    assert (marking.first_wrong_step, marking.wrong) == (3, ["log_likelihood"])


def test_what_was_given_for_the_log_likelihood_is_named():
    table = rows("binomial", [None])
    old, new = (logsumexp(log_joint(row), axis=1).sum() for row in table)
    given = {
        "q_function": (softmax(log_joint(table[0]), axis=1) * log_joint(table[1])).sum(),
        "row_above": old,
        "log_base_10": new / np.log(10),
        "sign_reversed": -new,
        "mean_log_likelihood": new / 6,
        None: new + 0.3,
    }
    for slip, value in given.items():
        marking = ppl_em.check(TASKS["binomial"][0], written(np.c_[table, [old, value]], 3))
        assert (marking.wrong, marking.slip) == (["log_likelihood"], slip)


SET = ppl_em.coins([4, 5, 8, 9, 1, 1], flips=[9, 9, 9, 11, 10, 11])
HANDOUT = """\
        w_1    p_1    p_2    log-likelihood
start   0.7    0.4    0.6
step 1  0.600  0.286  0.762  −14.548
step 2  0.559  0.238  0.779  −14.260
"""


def marked(tmp_path, text):
    (tmp_path / "steps.txt").write_text(text, encoding="utf-8")
    return ppl_em.check(SET, tmp_path / "steps.txt", start="0.7,0.4,0.6")


@pytest.mark.parametrize("gap", ["  ", " ", "\t", ",", " | "])
def test_the_handouts_own_table_is_right_and_a_part_of_it_is_unfinished(tmp_path, gap):
    text = re.sub(" {2,}", gap, HANDOUT)
    assert marked(tmp_path, text).correct
    assert marked(tmp_path, text.split("\n", 2)[2]).correct  # only the steps
    for blanks, right in [("0.559.*", 4), ("−14.*", 6)]:
        marking = marked(tmp_path, re.sub(blanks, "", text))
        assert (marking.status, marking.right, marking.asked) == ("unfinished", right, 8)


@pytest.mark.parametrize("gap", [",", "，", ";", "\t"])
@pytest.mark.parametrize("remark", ["I think; not sure", "A & B", "P(x|k)", "long, but fine"])
def test_remarks_and_working_around_the_table_hide_no_row(tmp_path, gap, remark):
    table = re.sub(" {2,}", gap, f"{HANDOUT.rstrip()}  {remark}\n")
    working = "step 1\ni,r1,r2\n1,0.3,0.7\n"
    assert marked(tmp_path, working + table + working).correct


def test_a_copying_slip_counts_once(tmp_path):
    marking = marked(tmp_path, HANDOUT.replace("0.286", "0.268"))
    assert (marking.wrong, marking.slip, marking.right) == (["p[1]"], "copying", 7)
    marking = marked(tmp_path, re.sub("−14.*|log.*", "", HANDOUT.replace("0.286", "0.268")))
    assert (marking.wrong, marking.slip, marking.right) == (["p[1]"], "copying", 5)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (pd.DataFrame([[0.5, 0.8, 0.4], [0.677, 0.813, 0.705]], columns=[*"qpr"]), "--symbols"),
        ([["start", 0.5, 0.8, 0.4], *[["step 1", 0.677, 0.813, 0.705]] * 2], "two rows"),
        ([["step 1", 0.677, 0.813, 0.705], ["step 2", 0.68, 0.791, 0.749]], "give --start"),
    ],
)
def test_a_table_that_can_be_read_in_two_ways_is_not_marked(steps, message):
    with pytest.raises(ppl_em.InputError, match=message):
        ppl_em.check(THREE_FLIPS, steps)


def test_a_header_may_reorder_the_columns_and_call_them_variances():
    w, mu1, mu2, sd1, sd2 = rows("normal", [None] * 3).T
    frame = pd.DataFrame({"mu1": mu1, "var1": sd1**2, "mu2": mu2, "var2": sd2**2, "pi": w})
    assert ppl_em.check(VALUES, frame.round(3), family="normal").correct
    bare = np.c_[w, mu1, mu2, sd1**2, sd2**2].round(3)
    assert ppl_em.check(VALUES, bare, family="normal").slip == "variance"


def test_digits_too_few_to_show_a_slip_are_said_to_be():
    coarse = ppl_em.check(THREE_FLIPS, [[0.5, 0.8, 0.4], [0.7, 0.8, 0.7]])
    assert coarse.correct
    assert "would also pass" in coarse.notes[0]
    assert not ppl_em.check(THREE_FLIPS, [[0.5, 0.8, 0.4], [1, 0.8, 0.7]]).correct
    assert not ppl_em.check(TASKS["binomial"][0], rows("binomial", [None] * 2)).notes


def test_a_fraction_is_exact():
    start = [Fraction(1, 2), Fraction(4, 5), Fraction(2, 5)]
    assert ppl_em.check(THREE_FLIPS, [start, ["128/189", "13/16", "43/61"]]).correct
    assert ppl_em.check(THREE_FLIPS, [start, ["128/189", "13/16", "31/44"]]).wrong == ["p[2]"]


def test_the_start_that_was_set_may_be_left_out_but_not_changed():
    assert ppl_em.check(THREE_FLIPS, [[0.677, 0.813, 0.705]], start="0.5,0.8,0.4").correct
    other = [[0, 0.5, 0.8, 0.3], [1, 0.677, 0.813, 0.705]]
    assert ppl_em.check(THREE_FLIPS, other, start="0.5,0.8,0.4").first_wrong_step == 0


@pytest.mark.parametrize("family", TASKS)
def test_a_step_function_is_marked_in_any_of_its_forms(family):
    data, _, start = TASKS[family]
    assert ppl_em.check(data, student(family), family=family, start=start).correct
    assert ppl_em.check(data, student(family, "no_weights"), family=family).slip == "no_weights"
    if family == "poisson":
        step = student(family)

        def by_name(weights, rate):
            w, *rate = step([weights[0], *rate])
            return [w, 1 - w], rate

        for function in (lambda w, a, b: step([w, a, b]), by_name):
            assert ppl_em.check(data, function, family=family).correct
        assert not ppl_em.check(data, lambda x: x * np.nan, family=family).correct
        with pytest.raises(ppl_em.InputError, match="must return"):
            ppl_em.check(data, lambda x: None, family=family)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("0.5,0.8,0.4\n", "only the start"),
        ("0.5,0.8,0.4\n0.677,0.8l3,0.705\n", "'0.8l3' in the steps is not a number"),
        ("0.5,0.8,0.4\n0.677,0.813,04-Jul\n", "date of a fraction"),
        ("0.5,0.8,0.4,(5.6)\n0.677,0.813,0.705,(5.1)\n", "in the steps is not a number"),
        (",0.8,0.4\n0.677,0.813,0.705\n", "lacks a number"),
        ("0.5,1.8,0.4\n0.677,0.813,0.705\n", "no possible start"),
        ("0.5,0,1\n0.677,0.813,0.705\n", "probability zero"),
    ],
)
def test_a_table_that_cannot_be_marked_says_why(run, tmp_path, text, message):
    (tmp_path / "steps.csv").write_text(text)
    status, _, error = run("check", "three-flips", "steps.csv")
    assert status == 2
    assert message in error


def test_a_slip_that_changes_nothing_here_is_not_warned_of():
    assert not ppl_em.check(THREE_FLIPS, [[0.5, 0.8, 0.4], [0.677, 0.813, 0.705]]).notes


def test_a_covariance_is_listed_once():
    x = np.random.default_rng(1).normal(size=(30, 2)) + np.repeat([[0], [2]], 15, axis=0)
    joint = np.array([stats.multivariate_normal([mean] * 2).pdf(x) for mean in (0, 1)])
    r = joint / joint.sum(axis=0)
    means = r @ x / r.sum(axis=1, keepdims=True)
    covariances = [np.cov(x.T, aweights=each, ddof=0).ravel()[[0, 1, 3]] for each in r]
    table = [
        [0.5, 0, 0, 1, 1, 1, 0, 1, 1, 0, 1],
        [r[0].mean(), *means.flat, *np.ravel(covariances)],
    ]
    data = ppl_em.as_data(pd.DataFrame(x, columns=["a", "b"]), "normal", columns={"value": "a,b"})
    assert ppl_em.check(data, np.round(table, 4)).correct


@pytest.mark.parametrize("last", ["0.677,0.813,nan", "#DIV/0!,#DIV/0!,#DIV/0!", "0.677,0.813,"])
def test_a_missing_answer_is_not_a_right_one(run, tmp_path, last):
    marked = mark(run, tmp_path, f"0.5,0.8,0.4\n{last}\n")
    blank = last.endswith(",")
    assert (marked["correct"], marked["first_wrong_step"]) == (False, None if blank else 1)


def test_a_positive_log_likelihood_is_not_taken_for_a_rate():
    table = rows("poisson", ["weights_kept"] * 2)
    column = [np.log(np.exp(-r) * r ** COUNTS[:, None] @ [0.3, 0.7]).sum() for r in table[:, 1:]]
    assert min(column) > 0
    steps = pd.DataFrame(written(np.c_[table, column], 3), columns=["w", "λ1", "λ2", "loglik"])
    assert ppl_em.check(COUNTS, steps, family="poisson", fix="weights").correct


@pytest.mark.parametrize(
    ("header", "order", "symbols"),
    [("bca", [1, 2, 0], "a,b,c"), ("θap", [0, 1, 2], "θ,a,p"), ("pqr", [0, 1, 2], None)],
)
def test_a_header_in_the_books_symbols_is_followed(header, order, symbols):
    table = np.array([[0.5, 0.8, 0.4], [0.677, 0.813, 0.705]])[:, order]
    assert ppl_em.check(
        THREE_FLIPS, pd.DataFrame(table, columns=[*header]), symbols=symbols
    ).correct


def test_a_wrong_variance_is_not_set_against_a_standard_deviation():
    table = (rows("normal", ["old_mean"]) ** [1, 1, 1, 2, 2]).round(3)
    frame = pd.DataFrame(table, columns=["pi", "mu1", "mu2", "var1", "var2"])
    assert f"not sqrt({table[1, 3]})." in repr(ppl_em.check(VALUES, frame, family="normal"))


def test_a_slip_made_with_rounded_responsibilities_is_named():
    start = TASKS["normal"][2]
    table = written([start, student("normal", "old_mean", decimals=3)(start)], 3)
    assert ppl_em.check(VALUES, table, family="normal").slip == "old_mean"


def test_the_arguments_of_a_step_function_count_as_a_header():
    step, (data, _, start) = student("normal"), TASKS["normal"]

    def by_component(mu1, var1, mu2, var2, *, pi):
        pi, mu1, mu2, sd1, sd2 = step([pi, mu1, mu2, var1**0.5, var2**0.5])
        return {"pi": pi, "mu1": mu1, "mu2": mu2, "var1": sd1**2, "var2": sd2**2}

    def with_log_likelihood(*values):
        return *step(values), -20.0

    for function in (by_component, with_log_likelihood, lambda x: np.round(step(x), 2)):
        assert ppl_em.check(data, function, family="normal", start=start, count=2).correct


@pytest.mark.parametrize(
    "text",
    [
        "w,0.5,0.677\np,0.8,0.813\nq,0.4,0.Q\n",
        "step,0,1\npi,0.5,0.677\np,0.8,0.813\nq,0.4,0.Q\n",
        "My steps\n\n;start;step 1\np1;0,8;0,813\np2;0,4;0,Q\nweight;0,5;0,677\n",
        "q,p,w,step\n0.4,0.8,0.5,0\n0.Q,0.813,0.677,1\n",
        "p,q,w,step\n0.8,0.4,0.5,0\n0.813,0.Q,0.677,1\n",
    ],
)
def test_the_steps_may_run_across_or_be_numbered_in_any_column(run, tmp_path, text):
    assert mark(run, tmp_path, text.replace("Q", "705"))["correct"]
    wrong = mark(run, tmp_path, text.replace("Q", "734"))
    assert (wrong["first_wrong_step"], wrong["wrong"]) == (1, ["p[2]"])


def test_numbers_are_never_reordered_to_make_them_right():
    table = rows("binomial", [None] * 2)
    assert not ppl_em.check(TASKS["binomial"][0], written(table.T, 4)).correct
    assert not ppl_em.check(TASKS["binomial"][0], written(table[:, [1, 2, 0]], 4)).correct
    with pytest.raises(ppl_em.InputError, match="may run across"):
        ppl_em.check(TASKS["binomial"][0], written(table.T, 4), start=table[0])
