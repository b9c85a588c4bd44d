import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import ppl_em
from ppl_em import InputError

RNG = np.random.default_rng(0)
YES_NO = pd.DataFrame(RNG.integers(0, 2, (60, 4)), columns=list("ABCD"))
SCALE = pd.DataFrame(RNG.integers(1, 6, (60, 3)), columns=["calm", "sad", "busy"])
WORDS = pd.DataFrame(RNG.choice(["Agree", "Disagree", "Unsure"], (60, 3)), columns=list("xyz"))
LONG = YES_NO.rename_axis("who").reset_index().melt("who", var_name="q", value_name="said")


def from_file(frame, **options):
    return ppl_em.read(io.StringIO(frame.to_csv(index=False)), "latent-class", **options)


def from_frame(frame, **options):
    return ppl_em.as_data(frame, "latent-class", **options)


either = pytest.mark.parametrize("read", [from_file, from_frame])


@either
def test_answers_are_numbered_in_their_order(read):
    frame = pd.DataFrame({"n": [10, 2, 3, None], "w": ["Poor", "Good", "good", "Good"]})
    data = read(frame, columns={"items": "n,w"})
    assert data.answers == (("2", "3", "10"), ("Good", "Poor"))
    assert_array_equal(data.by_observation(), [[2, 1], [0, 0], [1, 0], [np.nan, 0]])


def test_an_ordered_categorical_keeps_its_order():
    order = ("Disagree", "Unsure", "Agree")
    assert from_frame(WORDS.astype(pd.CategoricalDtype(order, True))).answers == (order,) * 3


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (YES_NO + 1, {}),
        (YES_NO.set_axis(range(4), axis=1), {}),
        (YES_NO.assign(school=["north", "south", "east"] * 20), {}),
        (LONG, {"columns": {"subject": "who", "item": "q", "answer": "said"}}),
    ],
)
def test_yes_no_items_in_other_forms_give_the_same_cells(frame, options):
    data, plain = from_file(frame, **options), from_frame(YES_NO)
    assert_array_equal(data.by_observation(), YES_NO)
    assert_array_equal(data.values, plain.values)


@either
def test_a_missing_code_is_asked_about_and_then_obeyed(read):
    frame = SCALE.mask(gaps := np.eye(60, 3, dtype=bool), -99)
    with pytest.raises(InputError, match="--missing=-99"):
        read(frame)
    assert_array_equal(read(frame, missing=-99).by_observation(), SCALE.mask(gaps) - 1)


@either
@pytest.mark.parametrize(
    "extra",
    [range(60), pd.date_range("2020", periods=3).repeat(20), [f"said {n}" for n in range(60)]],
)
def test_ids_dates_and_free_text_are_left_out(read, extra):
    data = read(SCALE.assign(extra=extra))
    assert data.columns == tuple(SCALE)
    assert "Columns not used: 'extra'." in data.source.notes


@either
def test_a_yes_no_item_among_others_does_not_displace_them(read):
    assert read(SCALE.assign(smokes=YES_NO.A)).columns == (*SCALE, "smokes")
    numbered = YES_NO.assign(E=SCALE.sad).set_axis([f"q{n}" for n in range(5)], axis=1)
    assert read(numbered).columns == tuple(numbered)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LONG, "long form.*subject=who --column item=q --column answer=said"),
        (WORDS.assign(why=["", "", "fine", "", "too long"] * 12), "'why' for an item"),
        (SCALE.assign(wave=[1, 2] * 30), "'wave' for an item"),
        (SCALE.set_axis([1, 2, 3], axis=1), "--header"),
        (pd.DataFrame(RNG.choice(list("ABC"), (60, 3)), columns=list("ABC")), "--header"),
    ],
)
def test_doubtful_tables_are_asked_about(frame, message):
    with pytest.raises(InputError, match=message):
        from_file(frame)


def test_new_rows_get_the_answers_of_the_fitted_data():
    fitted, new = from_frame(SCALE), pd.DataFrame({"busy": [5], "sad": [2], "calm": [3]})
    assert_array_equal(ppl_em.as_data(new, like=fitted).values, [[2, 1, 4]])
    with pytest.raises(InputError, match="'sad' holds '7'"):
        ppl_em.as_data(new.assign(sad=7), like=fitted)


def test_spellings_of_one_answer_or_code_are_one():
    frame = pd.DataFrame({"a": ["Café", "cafe\u0301", "Ｃａｆé.", "Tea", "(99)", "99-", "-99"]})
    data = from_file(frame, columns={"items": "a"}, missing=-99)
    assert_array_equal(data.by_observation().ravel(), [0, 0, 0, 1, *[np.nan] * 3])


@pytest.mark.parametrize(
    ("frame", "message"),
    [(LONG.assign(said=""), "no answers"), (LONG.replace({"who": {3: "#REF!"}}), "row 5.*name")],
)
def test_long_form_needs_names_and_answers(frame, message):
    with pytest.raises(InputError, match=message):
        from_file(frame, columns={"subject": "who", "item": "q", "answer": "said"})


@pytest.mark.parametrize(
    ("frame", "family"), [(YES_NO + 1, "latent-class"), (SCALE, "latent-class"), (SCALE, "normal")]
)
def test_one_new_row_has_the_memberships_that_it_had_in_the_fit(frame, family):
    fit = ppl_em.fit_em(frame, 2, family=family, starts=2)
    assert fit.memberships(frame[1:2]) == pytest.approx(fit.responsibilities[1:2])


def test_the_words_of_a_likert_scale_keep_their_order():
    scale = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")
    frame = pd.DataFrame({"first": sorted(scale) * 20, "second": scale[::-1] * 20})
    assert ppl_em.as_data(frame, "latent-class").answers == (scale, scale)


def test_quoted_answers_with_spaces_are_not_taken_for_row_names(read_text):
    text = '"a","b"\n"1","Poor"\n"2","Poor"\n"1","Very good"\n'
    data = read_text(text, "latent-class", columns={"items": "a,b"})
    assert (data.observations, data.answers[1]) == (3, ("Poor", "Very good"))


def test_genotypes_keep_their_case(read_text):
    data = read_text("snp1,snp2\n" + "AA,bb\nAa,Bb\naa,BB\n" * 2, "latent-class")
    assert data.answers == (("AA", "Aa", "aa"), ("BB", "Bb", "bb"))


def test_rows_with_no_answer_are_counted_in_the_notes(read_text):
    data = read_text("id,a,b\n0,-,-\n1,0,1\n2,1,\n3,1,0\n", "latent-class")
    assert "Rows with no answer at all: 1." in data.source.notes


@pytest.mark.parametrize(
    "top", ["id,a,b,c\n-,-,-,-\n", "id,a,b,c\n,-,-,-\n", "Details,Values,,\nid,a,b,c\n"]
)
def test_a_second_row_of_headings_is_no_respondent(read_text, top):
    data = read_text(top + "1,0,1,1\n2,1,0,1\n3,1,0,0\n", "latent-class")
    assert data.columns == ("a", "b", "c")
    assert data.by_observation().tolist() == [[0, 1, 1], [1, 0, 1], [1, 0, 0]]


def test_a_first_row_of_minus_signs_is_kept_where_they_are_answers(read_text):
    assert read_text("a,b\n-,-\n+,-\n-,+\n+,+\n", "latent-class").observations == 4


@pytest.mark.parametrize("last", ["BO,Q2,1", "Bo,q2,1"])
def test_a_second_spelling_in_long_form_is_refused(read_text, last):
    text = f"who,q,a\nAnn,Q1,1\nAnn,Q2,0\nBo,Q1,0\n{last}\n"
    with pytest.raises(ppl_em.InputError, match=r"row 5: .* spell them alike"):
        read_text(text, "latent-class", columns={"subject": "who", "item": "q", "answer": "a"})
