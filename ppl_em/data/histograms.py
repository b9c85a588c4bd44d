"""A table of frequencies looks much like one of observations. In doubt, the user is asked."""

import math

import numpy as np
import pandas as pd

from ppl_em.data.arrays import TOP, Array
from ppl_em.data.spelling import quoted
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS

SHORT_TABLE = 20  # rows; a longer ordered list with uneven steps is taken for sorted observations
UNEVEN = 0.04  # of a step, by which rounding may have moved a histogram's midpoints
SMOOTH = 0.2  # a correlation between neighbours that 100 independent observations seldom show


def read_counts(table: Table, values: dict[str, Array]) -> Array | None:
    """How often each row occurs, if a column says so."""
    if "count" in table:
        counts, most = table.whole_numbers("count", limit="observations"), LIMITS["observations"]
        if not 1 <= counts.sum(dtype=float) <= most:
            raise InputError(f"the counts must add up to between 1 and {most:,}")
        return counts
    if "count" not in table.chosen and (doubtful := _possible_counts(table, values)):
        raise InputError(
            f"column {quoted(doubtful[0])} may say how often each row occurs; "
            "give --column count=NAME if it does, or --column count= if not"
        )
    return None


def _possible_counts(table: Table, values: dict[str, Array]) -> list[str]:
    """A column called n, or unused numbers beside outcomes listed as in a frequency table."""
    flips = values.get("flips", np.zeros(1))
    if n := table.called("n"):
        same = "flips" in values and np.array_equal(table.sample_numbers(n[0]), flips[:TOP])
        return [] if same else n
    # "No." may head frequencies as well as row numbers.
    numeric = table.numeric() + [x for x in table.called("no", "") if could_be_counts(table, x)]
    if not numeric or len(table.rows) < 2 or len(table.used("value")) > 1 or np.ptp(flips):
        return []
    outcomes = next(iter(values.values()))
    if "items" not in table and evenly_spaced(outcomes):
        return numeric
    if written := table.used("sequence", "items"):
        listed_once = (
            _too_many_to_differ(table, values) and not table.rows.duplicated(written).any()
        )
    else:
        fewest, steps = 2 if flips[0] == 1 else 3, np.diff(outcomes)
        listed_once = fewest <= len(outcomes) <= SHORT_TABLE and (all(steps > 0) or all(steps < 0))
    return [name for name in numeric if listed_once and could_be_counts(table, name)]


def evenly_spaced(outcomes: Array) -> bool:
    """Whether outcomes are like the midpoints of a histogram: distinct, and mostly a step apart."""
    gaps = np.diff(np.sort(outcomes))
    if len(gaps) < 2 or not gaps.all():
        return False
    step = np.quantile(gaps, 0.5, method="lower")
    return len(gaps[abs(gaps - step) <= UNEVEN * step]) >= max(2, len(gaps) / 2)


def _too_many_to_differ(table: Table, values: dict[str, Array]) -> bool:
    """Whether so many patterns of answers or flips could hardly all differ by chance."""
    if "items" in table:  # with a missing answer this is NaN, and the rows are no tally
        possible = math.prod(float(each.max(initial=1)) + 1 for each in values.values())
    else:
        possible = 2.0 ** min(values["flips"][0], 60)
    return 2 * len(table.rows) > possible or len(table.rows) ** 2 > 6 * possible


def could_be_counts(table: Table, name: str) -> bool:
    numbers = table.sample_numbers(name)
    return all((numbers >= 0) & (numbers % 1 == 0)) and not counts_up(numbers)


def counts_up(values: Array) -> bool:
    """Whether values rise by one, as row numbers and the outcomes of a frequency table do."""
    return len(values) > 2 and all(np.diff(values) == 1)


@np.errstate(all="ignore")
def like_a_histogram(heights: Array) -> bool:
    """Whether numbers may be the frequencies of 0, 1, 2, ...: few, mostly zero, or smooth."""
    top = pd.Series(heights[:TOP]).fillna(0)
    return len(top) <= TOP / 2 or not top.median() or top.autocorr() > SMOOTH


def refuse_possible_tally(obj: object) -> None:
    """`value_counts()` and `groupby().size()` have outcomes where other series number their rows.

    Rows picked from a longer table can look just the same.
    """
    if isinstance(obj, pd.DataFrame) and obj.shape[1] == 1:
        obj = obj.iloc[:, 0]
    if not isinstance(obj, pd.Series) or obj.dtype.kind not in "iuf":
        return
    index = obj.index
    if index.inferred_type not in ("integer", "floating", "boolean", "interval", "categorical"):
        return
    counts = obj.dtype.kind != "f" and index.is_unique and (obj >= 0).all()
    if isinstance(index, pd.RangeIndex) and index.name is None:  # as `reindex` too leaves it
        doubtful = obj.name in ("count", "proportion") and like_a_histogram(obj.to_numpy(float))
    elif obj.name == "count":  # a named index, or one of measurements, is read as a column
        doubtful = index.name is None and index.dtype.kind != "f"
    elif obj.name in (None, 0):
        doubtful = counts and (index.name is not None or obj.all())
    else:  # renamed, but still with the commonest first
        doubtful = obj.name == "proportion" or (counts and obj.is_monotonic_decreasing)
    if doubtful:
        raise InputError(
            "this series may say how often each value in its index occurs; if so, give "
            "pd.DataFrame({'value': s.index, 'count': s.values}), with 'heads' for 'value' if "
            "they are coins; if it holds the observations themselves, give s.values"
        )
