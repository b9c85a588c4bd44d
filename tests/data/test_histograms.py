"""A table of frequencies is never fitted as so many rows, and raw data are not taken for one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_em

FISH = pd.DataFrame(
    {"value": np.arange(10.5, 31, 2), "fish": [3, 18, 46, 52, 24, 9, 14, 33, 41, 22, 6]}
)


@pytest.mark.parametrize("seed", range(3))
def test_the_question_leads_to_the_whole_sample(seed, read_text):
    """The maximum is that of direct optimisation in SciPy."""
    text = FISH.sample(frac=1, random_state=seed).to_csv(index=False)
    with pytest.raises(ppl_em.InputError, match="'fish' may say how often"):
        read_text(text, "normal")
    data = read_text(text, "normal", columns={"count": "fish"})

    assert data.observations == 268
    assert ppl_em.fit_em(data).log_likelihood == pytest.approx(-768.923245, abs=1e-6)
    assert read_text(text, "normal", columns={"count": None}).observations == 11


@given(
    width=st.sampled_from([0.05, 1 / 3, 0.25, 1, 2.5, 1000]),
    first=st.sampled_from([-4.5, 0, 10.25]),
    order=st.permutations(range(11)),
    empty_bins=st.sets(st.integers(0, 10), max_size=3),
    names=st.sampled_from([("value", "fish"), ("mm", "fish"), ("mm", "No."), ("", "fish")]),
    reverse=st.booleans(),
)
def test_any_histogram_is_asked_about(width, first, order, empty_bins, names, reverse, read_text):
    bins = [place for place in order if place not in empty_bins]
    rows = [names, *((f"{first + width * b:.2f}", str(FISH.fish[b])) for b in bins)]
    text = "".join(",".join(row[::-1] if reverse and names[0] else row) + "\n" for row in rows)
    with pytest.raises(ppl_em.InputError, match="count=NAME"):
        read_text(text, "normal")


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("normal", "value,people\n2.5,40\n7.5,31\n15,52\n25,20\n40,9\n75,2\n"),
        ("normal", "value,share\n3.5,0.2\n1.5,0.5\n2.5,0.3\n"),
        ("normal", "length,count\n10-12,3\n12-14,18\n14-16,4\n"),
        ("poisson", "value,days\n2,3\n0,9\n7,1\n1,4\n"),
        ("binomial", "heads,flips,families\n1,3,45\n3,3,9\n0,3,25\n2,3,30\n"),
    ],
)
def test_other_tables_are_asked_about(family, text, read_text):
    with pytest.raises(ppl_em.InputError, match="count=NAME"):
        read_text(text, family)


def test_value_counts_keep_their_outcomes(read_text, observed):
    tally = pd.Series([1.5, 1.5, 1.5, 2.5]).value_counts()

    assert observed(ppl_em.as_data(tally, "normal")) == {(1.5,): 3, (2.5,): 1}
    assert observed(read_text(tally.to_csv(), "normal")) == {(1.5,): 3, (2.5,): 1}


@pytest.mark.parametrize("rows", [15, 40, 500])
@pytest.mark.parametrize("digits", [0, 1, 4])
def test_raw_data_beside_whole_numbers_are_read_unasked(rows, digits):
    rng = np.random.default_rng(rows)
    for _ in range(10):
        heights, ages = rng.normal(170, 9, rows).round(digits), rng.integers(18, 80, rows)
        assert ppl_em.as_data({"value": heights, "age": ages}, "normal").observations == rows
    if rows > 20:
        assert (
            ppl_em.as_data({"value": np.sort(heights), "age": ages}, "normal").observations == rows
        )


COUNTS = pd.Series(np.random.default_rng(0).poisson(3, 1000))


@pytest.mark.parametrize("family", ["poisson", "normal"])
@pytest.mark.parametrize(
    "tally",
    [
        COUNTS.value_counts(),
        COUNTS.value_counts().sort_index().to_frame(),
        COUNTS.value_counts(normalize=True),
        COUNTS.value_counts(bins=3),
        COUNTS.astype("category").value_counts(),
        COUNTS.value_counts().rename("days"),
        COUNTS.to_frame("x").groupby("x").size().reindex(range(15), fill_value=0),
        COUNTS.groupby(COUNTS).size(),
        COUNTS.to_frame("x").groupby("x").size(),
    ],
)
def test_a_tally_is_not_taken_for_observations(tally, family):
    with pytest.raises(ppl_em.InputError, match="how often each value"):
        ppl_em.as_data(tally, family)


def test_the_advice_on_a_tally_works_and_a_saved_one_is_asked_about(read_text):
    s = COUNTS.value_counts()
    fit = ppl_em.fit_em(pd.DataFrame({"value": s.index, "count": s.values}), 1, family="poisson")
    assert fit.params["rate"] == pytest.approx([3.015])
    for tally in (s, s.sort_index()):
        with pytest.raises(ppl_em.InputError, match="count=NAME"):
            read_text(tally.to_csv(), "poisson")
        with pytest.raises(ppl_em.InputError, match="count=NAME"):
            ppl_em.as_data(tally.reset_index(), "poisson")


def test_rows_picked_from_a_table_are_no_tally(read_text):
    for rows in (COUNTS[COUNTS < 5], COUNTS.rename("calls")[COUNTS > 0], COUNTS.rename("count")):
        assert ppl_em.as_data(rows, "poisson").observations == len(rows)
    assert read_text(COUNTS.rename("count").to_csv(), "poisson").observations == 1000


@pytest.mark.parametrize(("rate", "size", "bins"), [(3, 1000, 15), (60, 40, 150), (150, 5000, 260)])
@pytest.mark.parametrize("fill", [0, np.nan])
def test_a_tally_over_a_range_is_asked_about(rate, size, bins, fill, read_text):
    counts = pd.Series(np.random.default_rng(1).poisson(rate, size))
    tally = counts.value_counts().reindex(range(bins), fill_value=fill)
    for each in (tally, tally.to_frame(), tally.div(size).rename("proportion")):
        with pytest.raises(ppl_em.InputError, match="how often each value"):
            ppl_em.as_data(each, "poisson", drop_missing=True)
    with pytest.raises(ppl_em.InputError, match="how often each value"):
        ppl_em.coins(tally, 10_000)
    with pytest.raises(ppl_em.InputError, match="count=NAME"):
        read_text(tally.to_csv(), "poisson", drop_missing=True)
    with pytest.raises(ppl_em.InputError, match="count=NAME"):
        ppl_em.as_data(tally.reset_index(), "poisson", drop_missing=True)
