import io

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ppl_em
from ppl_em.data.collinear import refuse_collinear
from ppl_em.data.design import design
from ppl_em.data.formulas import RegressionFormulas
from ppl_em.storage.records import describe_model, restore_model

rng = np.random.default_rng(1)
ROWS = pd.DataFrame(
    {
        "heads": rng.integers(0, 11, 60),
        "flips": 10,
        "x": rng.uniform(1, 3, 60),
        "z": rng.normal(size=60),
        "body mass": rng.uniform(50, 90, 60),
        "arm": ["none", "low", "high"] * 20,
        "sex": ["f", "m"] * 30,
        "site": np.arange(60) // 15,
    }
)


def columns(text, rows=ROWS):
    return design(RegressionFormulas(varying=text), rows).matrices["varying"]


@pytest.mark.parametrize(
    "text",
    [
        "x + log(x) + I(z**2) + {x * z}",
        "arm * sex",
        "arm * x",
        "x:arm",
        "arm / z",
        "(x + z + sex)**2",
        "C(site) + center(x) + scale(z)",
        "np.sqrt(`body mass`) + exp(-z)",
    ],
)
def test_columns_are_those_that_formulaic_evaluates(text):
    ours, theirs = np.array([*columns(text).values()]), model_matrix(text, ROWS).to_numpy().T[1:]
    assert_allclose(sorted(map(tuple, ours.round(9))), sorted(map(tuple, theirs.round(9))))


def test_terms_are_named_and_a_reference_can_be_chosen():
    assert [*columns("arm * x")] == ["arm=low", "arm=none", "x", "arm=low:x", "arm=none:x"]
    assert [*columns("C(arm, 'none')")] == ["arm=high", "arm=low"]
    assert_allclose(columns("I(x^2 + 1)")["I(x^2 + 1)"], ROWS["x"] ** 2 + 1)


@pytest.mark.parametrize(
    "text",
    [
        "I(open('made', 'w'))",
        "{__import__('pathlib').Path('made').touch()}",
        "I(x.to_csv('made'))",
        "np.save('made', x)",
        "log([open('made', 'w') for _ in x])",
        "C(arm, open('made', 'w'))",
        "I((lambda: open('made', 'w'))())",
    ],
)
def test_a_formula_runs_no_code(run, tmp_path, text):
    ROWS.to_csv("rows.csv", index=False)
    status, _, errors = run("em", "rows.csv", "--varying", text)
    assert (status, (tmp_path / "made").exists()) == (2, False)
    assert "cannot hold" in errors


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*"xz()+-*:/^~|.,`'{}012 ", "log(", "I(", "C(", "arm"]), max_size=9)
)
def test_any_text_gives_finite_columns_or_a_plain_refusal(parts):
    try:
        found = columns("".join(parts))
    except ppl_em.InputError:
        return
    assert all(each.shape == (60,) and np.isfinite(each).all() for each in found.values())


def changed(name, row, value):
    rows = ROWS.astype({name: object})
    rows.loc[row, name] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {"varying": "dose"}, "no one column is called 'dose'"),
        (ROWS, {"group": "centre"}, "no one column is called 'centre'"),
        (changed("x", 4, None), {"shared": "x"}, "row 5: column 'x' is blank"),
        (changed("arm", 0, "NA"), {"weights_by": "arm"}, "row 1: column 'arm' holds 'NA'"),
        (changed("x", 9, "1.2.3"), {"varying": "x"}, "row 10: column 'x' holds '1.2.3'"),
        (changed("arm", 2, "#REF!"), {"shared": "arm"}, "row 3: column 'arm' holds '#REF!'"),
        (changed("site", 2, None), {"group": "site"}, "row 3: column 'site' is blank"),
        (ROWS.assign(x=["(2.5)", "(1)", "3"] * 20), {"varying": "x"}, "a number is needed"),
        (ROWS.assign(x=["-", "-", "-", "3", "4"] * 12), {"varying": "x"}, "--drop-missing"),
        (ROWS, {"varying": "log(z)"}, r"'log\(z\)' is not a finite number"),
        (ROWS, {"varying": "x + z", "shared": "I(2*x - z)"}, "collinear with 'x', 'z'"),
        (ROWS, {"weights_by": "x + I(x + 1)"}, "--weights-by: .* collinear with 'x'"),
        (ROWS, {"varying": "flips"}, "'flips' is 10 in every row"),
        (ROWS, {"varying": "x", "shared": "x"}, "both in --varying and in --shared"),
        (ROWS, {"varying": "x**2"}, r"inside I\(\)"),
        (ROWS, {"varying": "z + offset(log(x))"}, "--column exposure="),
        (ROWS, {"varying": "C(site)", "weights_by": "site"}, "both as levels and as numbers"),
        (ROWS, {"varying": "C(arm, 'low')", "weights_by": "C(arm, 'none')"}, "one reference"),
        (ROWS, {"varying": "x - 1"}, "cannot remove the intercept"),
        (ROWS, {"varying": "heads ~ x"}, "takes only covariates"),
        (ROWS, {"varying": "heads"}, "'heads' is the outcome"),
        (ROWS, {"varying": "(x + z + arm + sex)**20"}, "too many terms"),
        (ROWS, {"group": "site", "weights_by": "x"}, "rows differ in 'x'"),
        (ROWS.assign(component=[1, 2] * 30), {"group": "site"}, "different labels"),
    ],
)
def test_refusals_name_their_cause(rows, options, message):
    with pytest.raises(ppl_em.InputError, match=message):
        ppl_em.fit_em(rows, **options)


def test_a_covariate_is_not_taken_for_a_count_or_an_item_and_may_have_a_decimal_comma(tmp_path):
    plain = ppl_em.fit_em(ROWS, 1, varying="x")
    renamed = ROWS[["heads", "flips", "x"]].rename(columns={"x": "count"})
    renamed.to_csv(path := tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    assert_allclose(ppl_em.fit_em(path, 1, varying="count").params["coef"], plain.params["coef"])

    answers = pd.DataFrame(rng.integers(0, 2, (50, 4)), columns=["a", "b", "c", "smokes"])
    fit = ppl_em.fit_em(answers, 1, family="latent-class", weights_by="smokes")
    assert fit.model.data.columns == ("a", "b", "c")


def test_new_rows_keep_the_fitted_levels_and_scaling():
    fit = ppl_em.fit_em(ROWS, varying="scale(x)", shared="arm", starts=2)
    some = ROWS.iloc[[5, 2], ::-1]  # one level only, and the columns in another order
    assert_allclose(fit.memberships(some), fit.responsibilities[[5, 2]])
    with pytest.raises(ppl_em.InputError, match="'placebo', a level that the fitted rows never"):
        fit.memberships(some.assign(arm="placebo"))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (pd.date_range("2024-01-03", periods=6, freq="17D"), "date"),
        (pd.to_timedelta(range(6), "D"), "date"),
        ([f"{day}/3/2024" for day in range(1, 7)], "date"),
        ([f"Jan {day}, 2024" for day in range(1, 7)], "date"),
        ([f"2024-0{month}" for month in range(1, 7)], "date"),
        ([f"${n},200" for n in range(1, 7)], "amount"),
        ([f"{n}.5%" for n in range(1, 7)], "amount"),
    ],
)
def test_dates_and_amounts_become_levels_only_on_request(cells, kind):
    rows = ROWS.assign(when=list(cells) * 10)
    with pytest.raises(ppl_em.InputError, match=rf"each {kind}.* write C\(when\)"):
        ppl_em.fit_em(rows, 1, shared="when")
    assert len(ppl_em.fit_em(rows, 1, shared="C(when)").model.data.terms["shared"]) == 5


@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa"],
        ["10 mg", "20 mg", "40 mg"],
        ["<18", "18-24", "25-34", "35-44", "45-64", "65+"],
        ["1st", "2nd", "3rd", "4th", "5th", "6th"],
        ["March", "April", "May"],
    ],
)
def test_levels_that_only_look_like_slips_or_amounts_stay_levels(levels):
    data = ppl_em.fit_em(ROWS.assign(kind=np.resize(levels, 60)), 1, shared="kind").model.data
    assert sorted(data.formulas.levels["kind"]) == sorted(levels)


@pytest.mark.parametrize("option", ["shared", "group"])
def test_a_second_spelling_is_refused_unless_it_looks_the_same(option):
    with pytest.raises(ppl_em.InputError, match=r"row 2: .* 'LOW', and another row 'low'"):
        ppl_em.fit_em(changed("arm", 1, "LOW"), 1, **{option: "arm"})
    rows = ROWS.assign(arm=["Z\u00fcrich Nord", "Zu\u0308rich\u00a0Nord", "Bern"] * 20)
    data = ppl_em.fit_em(rows, 1, **{option: "arm"}).model.data
    assert (data.groups or data.formulas.levels["arm"]) == ("Bern", "Zürich Nord")


def test_collinearity_is_judged_on_all_the_rows_of_a_long_table():
    x = np.random.default_rng(2).normal(size=25_000)
    with pytest.raises(ppl_em.InputError, match="'b' is collinear with 'a'"):
        refuse_collinear(np.c_[x, 3 - 2 * x], ("a", "b"), "--varying")
    for row in (0, -1):
        other = x.copy()
        other[row] += 1
        refuse_collinear(np.c_[x, other], ("a", "b"), "--varying")


def test_new_rows_may_have_their_levels_in_another_case():
    fit = ppl_em.fit_em(ROWS, shared="arm", starts=2)
    assert_allclose(fit.memberships(ROWS.assign(arm=ROWS["arm"].str.upper())), fit.responsibilities)


def test_a_formula_reads_its_columns_as_the_file_was_read(tmp_path):
    text = "My trial\n\nheads;flips;x;z\n1;10;950;1\n4;10;1.200;-99\n\n8;10;2.400;-2\n"
    (path := tmp_path / "rows.csv").write_text(text)
    data = ppl_em.read(path, decimal=",", missing=-99, columns={"count": None})
    assert ppl_em.fit_em(data, 1, varying="x").model.data.rows["x"].tolist() == [950, 1200, 2400]
    fractions = ppl_em.read(
        io.StringIO("value;x\n1;1,125\n4;2,125\n3;5\n"),
        "poisson",
        decimal=",",
        columns={"count": None},
    )
    assert ppl_em.fit_em(fractions, 1, varying="x").model.data.rows["x"].sum() == 8.25
    with pytest.raises(ppl_em.InputError, match="row 5: column 'z' holds '-99', but a covariate"):
        ppl_em.fit_em(data, 1, varying="z")
    with pytest.raises(ppl_em.InputError, match=r"row 7: .* not a finite number"):
        ppl_em.fit_em(data, 1, varying="log(2000 - x)")


def test_a_covariate_that_may_hold_a_missing_code_is_noted():
    rows = ROWS.assign(z=ROWS["z"].mask(ROWS.index == 3, -99))
    notes = ppl_em.fit_em(rows, 1, shared="z").model.data.source.notes
    assert any(note.startswith("In 'z', -99 is far from the rest") for note in notes)


# colnames(model.matrix(...)) in R 4.2.2, without the intercept.
IN_R = {
    "x:a + x:b": "x:ap, x:aq, x:bv, x:bw",
    "a/x + b/x": "aq, bv, bw, ap:x, aq:x, x:bv, x:bw",
    "x %in% a": "x:ap, x:aq",
    "I(z > 0):x": "I(z > 0)FALSE:x, I(z > 0)TRUE:x",
    "I(z > 0) * x": "I(z > 0)TRUE, x, I(z > 0)TRUE:x",
    "a + b %in% a": "aq, ap:bv, aq:bv, ap:bw, aq:bw",
    "z * x %in% a": "z, x:ap, x:aq, z:x:ap, z:x:aq",
    "x %in% (a + b)": "x:ap:bu, x:aq:bu, x:ap:bv, x:aq:bv, x:ap:bw, x:aq:bw",
    "(x + z) %in% a": "x:ap, x:aq, z:ap, z:aq",
    "a:x + a:b": "ap:x, aq:x, ap:bv, aq:bv, ap:bw, aq:bw",
    "a * b - a": "bv, bw, aq:bu, aq:bv, aq:bw",
    "(a + b)/x": "aq, bv, bw, ap:bu:x, aq:bu:x, ap:bv:x, aq:bv:x, ap:bw:x, aq:bw:x",
    "(a + b + x)^2": "aq, bv, bw, x, aq:bv, aq:bw, aq:x, bv:x, bw:x",
    "a + a:I(z > 0)": "aq, ap:I(z > 0)TRUE, aq:I(z > 0)TRUE",
    "factor(k) * x": "factor(k)2, factor(k)3, x, factor(k)2:x, factor(k)3:x",
    "as.factor(k)": "as.factor(k)2, as.factor(k)3",
}
LETTERED = ROWS.assign(a=list("pq") * 30, b=list("uvw") * 20, k=ROWS["site"].clip(1))


def column_named_in_r(name):
    rows = LETTERED
    known = {"x": rows.x, "z": rows.z, "I(z > 0)TRUE": rows.z > 0, "I(z > 0)FALSE": rows.z <= 0}
    for written, column in [("a", "a"), ("b", "b"), ("factor(k)", "k"), ("as.factor(k)", "k")]:
        known |= {f"{written}{level}": rows[column] == level for level in set(rows[column])}
    return tuple(np.prod([known[part] for part in name.split(":")], axis=0, dtype=float))


@pytest.mark.parametrize("text", IN_R)
def test_columns_are_those_of_r(text):
    theirs = map(column_named_in_r, IN_R[text].split(", "))
    assert_allclose(sorted(map(tuple, columns(text, LETTERED).values())), sorted(theirs))
    assert "model was fitted" in repr(ppl_em.assess(LETTERED, 1, shared=text))


def test_varying_and_shared_terms_are_coded_as_one_formula():
    terms = ppl_em.fit_em(LETTERED, 1, varying="x:a", shared="x:b").model.data.terms
    assert (terms["varying"], terms["shared"]) == (("x:a=p", "x:a=q"), ("x:b=v", "x:b=w"))


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("x %in% a", ["a=q", "a=p:x", "a=q:x"]),
        ("I(z > 0):x", ["I(z > 0):x"]),
        ("a:x + a:b", ["a=p:x", "a=q:x", "a=p:b=v", "a=p:b=w", "a=q:b=u", "a=q:b=v", "a=q:b=w"]),
    ],
)
def test_a_formula_saved_by_0_2_keeps_the_columns_of_its_coefficients(text, saved):
    plain = describe_model(ppl_em.fit_em(LETTERED, 1, shared=text).model)
    del plain["data"]["formulas"]["as_in_r"]
    formulas = restore_model(plain).data.formulas
    assert [*design(formulas, LETTERED, fitted=True).matrices["shared"]] == saved


@pytest.mark.parametrize("levels", [["placebo", "drug"], ["Placebo", "drug"]])
@pytest.mark.parametrize("container", [pd.DataFrame, dict])
def test_a_categoricals_first_level_is_the_reference(levels, container):
    arm = pd.Categorical(levels * 2, levels)
    rows = container({"heads": [2, 8, 2, 8], "flips": [10] * 4, "arm": arm})
    assert_allclose(ppl_em.fit_em(rows, 1, shared="arm").params["shared_coef"], np.log(16))


def test_a_files_levels_are_sorted_and_stay_as_written(tmp_path):
    rows = ROWS.assign(arm=["week 10", "week 2", "Week 3"] * 20, site=["1.1", "1.10"] * 30)
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    data = ppl_em.fit_em(path, 1, shared="arm", group="site").model.data
    assert data.formulas.levels["arm"] == ("week 2", "Week 3", "week 10")
    assert data.groups == ("1.1", "1.10")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (changed("arm", 1, "LOW"), {"shared": "arm"}, "'LOW', and another row 'low'"),
        (changed("arm", 1, "LOW"), {"group": "arm"}, "'LOW', and another row 'low'"),
        (changed("arm", 1, "Total"), {}, "may sum up others"),
        (changed("site", 1, None), {"shared": "site"}, "row 2: column 'site' is blank"),
    ],
)
def test_arrow_columns_pass_the_same_checks(rows, options, message):
    arrow = pd.read_csv(io.StringIO(rows.to_csv(index=False)), dtype_backend="pyarrow")
    for table in (arrow, dict(arrow.items())):
        with pytest.raises(ppl_em.InputError, match=message):
            ppl_em.fit_em(table, 1, **options)


def test_a_prior_for_one_term_stands_whatever_its_place_and_a_second_is_refused():
    priors = ["coef[x]=Normal(3,0.01)", "coef=Normal(0,1)"]
    first, second = (ppl_em.fit_em(ROWS, 1, varying="x + z", prior=priors[::by]) for by in (1, -1))
    assert_allclose(first.params["coef"], second.params["coef"])
    assert first.params["coef"][0, 1] == pytest.approx(3, abs=0.1)
    with pytest.raises(ppl_em.InputError, match="set the same prior"):
        ppl_em.fit_em(ROWS, 1, varying="x", prior=[*priors, "coef=Normal(0,2)"])
