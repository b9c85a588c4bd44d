"""Leaving out incomplete rows gives what deleting them by hand gives."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ppl_em
from ppl_em.model.specify import specify

rng = np.random.default_rng(3)
WHOLE = pd.DataFrame(
    {
        "heads": rng.integers(0, 11, 24),
        "flips": rng.integers(10, 20, 24),
        "x": rng.normal(size=24).round(2),
        "arm": ["a", "b"] * 12,
        "site": np.arange(24) // 3,
    }
)
ROWS = WHOLE.mask(np.eye(24, 5, dtype=bool)).assign(remark=None)
MODEL = {"varying": "x", "shared": "arm", "group": "site"}


@settings(max_examples=25, deadline=None)
@given(
    st.sets(st.tuples(st.integers(0, 23), st.integers(0, 4)), min_size=1, max_size=6),
    st.sampled_from(["", "NA", "?", "-99"]),
)
def test_any_gaps_in_a_file_or_a_frame(read_text, gaps, spelled):
    rows = WHOLE.astype(object)
    for gap in gaps:
        rows.iloc[gap] = np.nan
    expected = specify(WHOLE.loc[rows.dropna().index], 1, **MODEL).data
    text = rows.to_csv(index=False, na_rep=spelled)
    for data in (
        specify(rows.infer_objects(), 1, drop_missing=True, **MODEL).data,
        specify(read_text(text, missing=-99, drop_missing=True), 1, **MODEL).data,
    ):
        assert_array_equal(data.distinct_rows, expected.distinct_rows)
        assert_array_equal(data.row_cells, expected.row_cells)
        assert data.rows["x"].tolist() == expected.rows["x"].tolist()
    assert_array_equal(data.row_numbers, rows.dropna().index + 2)


@pytest.mark.parametrize(
    ("family", "text", "options", "left"),
    [
        ("binomial", "id,sequence\na,HHT\nb,\nc,HTT\n", {}, [[2, 3], [1, 3]]),
        ("binomial", "H,T,NA,H\n", {}, [[1, 1], [0, 1], [1, 1]]),
        ("binomial", "heads,n\n3,9\n4,\n1,7\n", {}, [[3, 9], [1, 7]]),
        ("poisson", "value,exposure\n3,2\n,1\n4,NA\n5,1\n", {}, [[3, 2], [5, 1]]),
        ("normal", "value\n1.5\nNA\n-99\n2\n", {"missing": -99}, [[1.5], [2]]),
        ("normal", "a,b\n1,2\nNA,\n5,7\n", {"columns": {"value": "a,b"}}, [[1, 2], [5, 7]]),
    ],
)
def test_the_refusal_names_the_option_that_mends_it(read_text, family, text, options, left):
    with pytest.raises(ppl_em.InputError, match="--drop-missing"):
        read_text(text, family, **options)
    assert read_text(text, family, drop_missing=True, **options).by_observation().tolist() == left


def test_a_slip_is_no_gap_and_some_row_must_be_left(read_text):
    with pytest.raises(ppl_em.InputError, match=r"row 4: .*'2\.\.5', but a number is needed$"):
        read_text("value\n1.5\nNA\n2..5\n3\n", "normal", drop_missing=True)
    with pytest.raises(ppl_em.InputError, match="every row lacks 'remark'"):
        ppl_em.fit_em(ROWS, varying="remark", drop_missing=True)


def test_a_label_goes_with_its_only_row():
    rows = ROWS[2:].assign(component=["A", "B", "C", *[None] * 19])
    data = specify(rows, varying="x", drop_missing=True).data
    assert data.label_names == ("B", "C")
    assert data.labels[data.row_cells][:3].tolist() == [0, 1, -1]


def test_the_commands_say_how_many_and_predict_remembers(run):
    ROWS.to_csv("rows.csv", index=False)
    command = ("em", "rows.csv", "--components", 1, "--varying", "x", "--shared", "arm")
    status, _, errors = run(*command, "--column", "heads=heads")
    assert status == 2 and "--drop-missing" in errors

    found = json.loads(run(*command, "--drop-missing", "--json", "--out", "saved")[1])
    assert found["observations"] == len(pd.read_csv("saved/memberships.csv")) == 20
    note = "Left out 2 rows of 22 with no value in 'x' or 'arm': rows 4, 5."
    assert note in found["data"]["read"]
    fit = ppl_em.fit_em(WHOLE[4:], 1, varying="x", shared="arm")
    predicted = json.loads(run("predict", "saved", "rows.csv", "--json")[1])
    assert_allclose(predicted["mle"]["log_score"], fit.log_likelihood)


def test_coins_and_choose_take_the_option():
    assert ppl_em.coins([1, np.nan, 3], 4, drop_missing=True).observations == 2
    options = {"varying": "x", "bootstrap": 0, "loo": False}
    dropped = ppl_em.choose(ROWS, 1, drop_missing=True, **options)
    assert_allclose(dropped.table["bic"], ppl_em.choose(WHOLE[3:], 1, **options).table["bic"])


def test_the_memberships_of_a_regression_leave_out_incomplete_rows_too():
    doses = pd.DataFrame({"heads": [1, 4, None, 6, 9], "flips": 10, "dose": [1, 2, 3, None, 5]})
    fit = ppl_em.fit_em(doses, 1, varying="dose", drop_missing=True)
    assert fit.memberships(doses).shape == (3, 1)


@pytest.mark.parametrize("formula", [{}, {"shared": "treatment"}])
def test_memberships_do_not_take_an_absent_outcome_for_zero(formula):
    rows = ppl_em.example("betablocker").rows
    with pytest.raises(ppl_em.InputError, match="need the outcome"):
        ppl_em.fit_em(rows, **formula).memberships(rows.drop(columns="heads"))
