"""Lists, arrays and data frames pass the same checks as files, and are left alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ppl_em
from ppl_em import InputError, as_data, coins

COLUMNS = {"heads": [3, 2, 2], "flips": [3, 3, 3]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: coins([3, 2, 2], flips=3),
        lambda: coins(np.array([3.0, 2, 2]), np.array([3, 3, 3], dtype=np.uint8)),
        lambda: coins(pl.Series([2, 3]), np.int64(3), counts=[2, 1]),
        lambda: coins(["HHH", "HTH", "011"]),
        lambda: coins(["HHH", "HTH", "HHT"], flips=3),
        lambda: as_data(COLUMNS),
        lambda: as_data(pd.DataFrame(COLUMNS, index=[9, 4, 4])),
        lambda: as_data(pd.DataFrame(COLUMNS).value_counts()),
        lambda: as_data(pl.DataFrame(COLUMNS)),
        lambda: as_data([3, 2, 2], flips=3),
        lambda: as_data([{"heads": 3, "tails": 0}, *[{"heads": 2, "tails": 1}] * 2]),
        lambda: as_data(np.array([[1, 1, 1], [1, 0, 1], [0, 1, 1]], dtype=bool)),
    ],
)
def test_every_container_gives_the_same_trials(make, observed):
    assert observed(make()) == {(3, 3): 1, (2, 3): 2}


def test_zeros_and_ones_are_single_flips(observed):
    assert observed(coins([1, 1, 0, 1])) == {(1, 1): 3, (0, 1): 1}
    assert observed(coins([True, False], labels=["a", "b"])) == {(1, 1): 1, (0, 1): 1}


def test_labels_split_cells():
    data = coins([5, 5, 9], 10, labels=[2, None, 1])
    assert data.label_names == ("1", "2")
    assert data.labels[data.row_cells].tolist() == [1, -1, 0]


def test_missing_answers_in_frames(observed):
    answers = {"a": [True, None, False], "b": [1, 0, None]}
    for frame in (pl.DataFrame(answers), pd.DataFrame(answers).convert_dtypes()):
        expected = {(1, 1): 1, (None, 0): 1, (0, None): 1}
        assert observed(as_data(frame, "latent-class")) == expected


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: coins([1, 0.7], 3), "row 2: heads must be a whole number"),
        (lambda: coins([1, 5], 4), "row 2: 5 heads"),
        (lambda: coins([1, None], 4), "row 2: .* is blank"),
        (lambda: coins([1, np.nan], 4), "row 2"),
        (lambda: coins(np.ma.array([1, 2], mask=[0, 1]), 4), "row 2"),
        (lambda: coins([3, 2]), "how many flips"),
        (lambda: coins([3, 2], 3.5), "flips must be a whole number"),
        (lambda: coins([3, 2], [3]), "one entry for each"),
        (lambda: coins([]), "no rows"),
        (lambda: coins("HHT"), "give a list"),
        (lambda: coins(range(10**9)), "10,000,000 rows"),
        (lambda: as_data([101, 110, 111]), "how many flips"),
        (lambda: as_data(pd.Series([1, None], dtype="Int64"), "poisson"), "row 2"),
        (lambda: as_data([[1, 0], [1]]), "differ in length"),
        (lambda: as_data(None), "must be a list"),
        (lambda: as_data(coins([1]), "normal"), "read as binomial"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_inputs_are_neither_changed_nor_shared():
    array = np.array([1, 2])
    frame = pd.DataFrame({" Value ": array}, index=["x", "y"])
    before = frame.copy()
    results = [coins(array, 4), as_data(array, "normal"), as_data(frame, "normal")]
    pd.testing.assert_frame_equal(frame, before)
    array[0] = frame.iloc[0, 0] = 3
    for data in results:
        assert data.rows.iloc[:, 0].tolist() == data.values[:, 0].tolist() == [1, 2]


def test_data_passes_through():
    data = ppl_em.example("galaxies")
    assert as_data(data) is data


def test_a_total_in_a_frames_index_is_not_an_observation(observed):
    frame = pd.DataFrame({"value": [3, 4]})
    frame.loc["Total"] = frame.sum()

    assert observed(ppl_em.as_data(frame, "poisson")) == {(3, 1): 1, (4, 1): 1}
    assert observed(ppl_em.as_data(frame["value"].rename(None), "poisson")) == {
        (3, 1): 1,
        (4, 1): 1,
    }
