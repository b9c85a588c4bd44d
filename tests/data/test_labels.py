"""A label of -1 means unknown, as in scikit-learn, unless it may be a class."""

import numpy as np
import pandas as pd
import pytest

import ppl_em

HEADS = [1, 2, 8, 9]


@pytest.fixture(params=["file", "coins", "frame"])
def load(request, read_text):
    def load(labels, **options):
        if request.param == "coins":
            return ppl_em.coins(HEADS, 10, labels=labels, **options)
        if request.param == "frame":
            return ppl_em.as_data({"heads": HEADS, "component": labels}, flips=10, **options)
        rows = [f"{h},{'' if x is None else x}\n" for h, x in zip(HEADS, labels, strict=True)]
        return read_text("heads,component\n" + "".join(rows), flips=10, **options)

    return load


def names(data):
    return [(*data.label_names, None)[label] for label in data.labels[data.row_cells]]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0, -1, 1, -1], ["0", None, "1", None]),
        (np.array([1.0, -1, 2, -1]), ["1", None, "2", None]),
        (["A", "-1", "B", "−1"], ["A", None, "B", None]),
    ],
)
def test_minus_one_is_unlabelled_and_that_is_said(load, labels, expected):
    data = load(labels)

    assert names(data) == expected
    assert "'-1' are taken as unlabelled: 2." in data.source.notes[-1]


@pytest.mark.parametrize(
    "labels", [[-1, -1, 1, 1], ["-1", "-1", "+1", "+1"], [-1, -2, 0, 1], [-1, None, 0, 1]]
)
def test_where_it_may_be_a_class_the_user_decides(load, labels):
    with pytest.raises(ppl_em.InputError, match=r"may be a class.*--unlabelled"):
        load(labels)

    assert names(load(labels, unlabelled=-1))[0] is None
    assert names(load(labels, unlabelled=""))[0] == "-1"


@pytest.mark.parametrize("mark", ["(1)", "1-"])
def test_minus_one_as_accounts_spell_it_is_asked_about(load, mark):
    with pytest.raises(ppl_em.InputError, match="may be a class"):
        load(["0", mark, "1", mark])

    assert names(load(["0", mark, "1", mark], unlabelled=mark)) == ["0", None, "1", None]
    assert names(load(["(1)", "(1)", "(2)", "(2)"]))[0] == "(1)"


def test_another_label_can_mean_unknown(load):
    assert names(load([-1, 99, 1, 99], unlabelled=99)) == ["-1", None, "1", None]


def test_a_failed_formula_is_no_label(load):
    assert names(load(["A", "#N/A", "B", "B"])) == ["A", None, "B", "B"]
    with pytest.raises(ppl_em.InputError, match="#REF!"):
        load(["A", "#REF!", "B", "B"])


def test_labels_and_answers_keep_the_order_that_a_categorical_was_given():
    arms = pd.Categorical(["drug", "placebo", "drug"], ["placebo", "drug"])
    assert ppl_em.coins([1, 0, 1], labels=arms).label_names == ("placebo", "drug")
    data = ppl_em.as_data({"a": arms, "b": arms}, "latent-class", columns={"items": "a,b"})
    assert data.answers == (("placebo", "drug"),) * 2
