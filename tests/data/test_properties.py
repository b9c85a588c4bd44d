"""Random data, written in each layout and read back; and arbitrary text."""

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl_em import InputError
from ppl_em.data.observations import distinct_rows

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@st.composite
def writers(draw):
    """A function that saves a table in one of the ways that people do."""
    separator = draw(st.sampled_from([",", ", ", ";", "\t", "|", "  "]))
    ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    opening = draw(st.sampled_from(["", "\ufeff", ending, f"Results{ending}{ending}"]))
    case = draw(st.sampled_from([str.lower, str.upper, str.title]))

    def write(header, rows):
        lines = [map(case, header), *rows]
        return opening + ending.join(separator.join(map(str, line)) for line in lines)

    return write


def some(elements):
    return st.lists(elements, min_size=1, max_size=8)


@quick
@given(some(st.tuples(st.integers(0, 10**8), st.integers(1, 10**8))), writers())
def test_heads_and_tails(read_text, pairs, write):
    pairs = sorted(pairs, key=sum, reverse=True)  # so that the last row cannot pass for a total
    data = read_text(write(["heads", "tails"], pairs))
    assert data.values[data.row_cells].tolist() == [[h, h + t] for h, t in pairs]


@quick
@given(some(st.lists(st.booleans(), min_size=4, max_size=4)), writers(), st.data())
def test_sequences_and_a_column_for_each_flip(read_text, observed, trials, write, data):
    signs = data.draw(st.sampled_from(["TH", "th", "01", "反正"]))
    rows = [[signs[flip] for flip in trial] for trial in trials]
    expected = Counter((sum(trial), 4) for trial in trials)
    assert observed(read_text(write(["sequence"], [["".join(row)] for row in rows]))) == expected
    assert observed(read_text(write(["f1", "f2", "f3", "f4"], rows))) == expected


@quick
@given(some(st.floats(-1e9, 1e9)), writers())
def test_normal_values(read_text, values, write):
    data = read_text(write(["id", "height"], enumerate(values)), "normal", decimal=".")
    assert data.values[data.row_cells, 0].tolist() == values


@quick
@given(st.dictionaries(st.integers(0, 999), st.integers(1, 10**12), min_size=1), writers())
def test_poisson_frequencies(read_text, observed, table, write):
    data = read_text(write(["value", "freq"], table.items()), "poisson")
    assert observed(data) == {(value, 1): count for value, count in table.items()}


@quick
@given(some(st.tuples(*[st.sampled_from([0, 1, None])] * 3)), writers())
def test_latent_class_answers(read_text, observed, answers, write):
    answers = [*answers, (1, 0, 1)]
    words = {0: "no", 1: "yes", None: "NA"}
    rows = [[n, *map(words.get, row)] for n, row in enumerate(answers)]
    data = read_text(write(["id", "a", "b", "c"], rows), "latent-class")
    assert observed(data) == Counter(answers)


PIECES = [*'01927,,;\t \n\n\n\r".-/HTe#正', "heads", "flips", "n", "count", "value", "Total", "NA"]


@settings(quick, max_examples=500)
@given(
    st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    st.sampled_from(["binomial", "poisson", "normal", "latent-class"]),
    st.sampled_from([None, None, True, False]),
)
def test_any_text_ends_in_data_or_in_one_line_of_ours(read_text, text, family, header):
    try:
        data = read_text(text, family, header=header)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert data.observations > 0
        assert len(data.rows) == len(data.row_cells)
        assert family == "latent-class" or np.isfinite(data.values).all()


@quick
@given(st.integers(1, 70), st.sampled_from([2, 12, 200, 70_000]), st.sampled_from([int, float]))
def test_distinct_rows_agree_with_numpy(width, levels, dtype):
    table = np.random.default_rng(width).integers(levels, size=(300, width)).astype(dtype)
    cells, inverse = np.unique(table, axis=0, return_inverse=True)
    numbers, examples = distinct_rows(list(table.T))
    assert numbers.tolist() == inverse.ravel().tolist()
    assert table[examples].tolist() == cells.tolist()
