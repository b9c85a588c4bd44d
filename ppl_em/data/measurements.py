"""Which columns hold Poisson or Normal values, and which says how often each row occurs."""

import math

import numpy as np

from ppl_em.data import columns, spelling
from ppl_em.data.arrays import Array
from ppl_em.data.checks import check_counts
from ppl_em.data.collinear import is_constant
from ppl_em.data.roles import listing
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import at_most

SHORT_TABLE = 20  # rows; a longer ordered list with uneven steps is taken for sorted observations
UNEVEN = 0.04  # of a step, by which rounding may have moved a histogram's midpoints


def read_values(table: Table, poisson: bool) -> dict[str, Array]:
    table.take_usual("value")
    if poisson:
        table.take_usual("exposure")
    if "value" not in table:
        table.taken["value"] = _numeric_columns(table, poisson)
    if len(table.taken["value"]) > 1:
        return _several(table)
    values = {"value": table.numbers("value", whole=poisson)}
    if "exposure" in table:
        values["exposure"] = table.numbers("exposure", whole=False)
    elif poisson:
        values["exposure"] = np.ones(len(table.rows))
    return values


def _numeric_columns(table: Table, poisson: bool) -> list[str]:
    numeric, count = table.numeric(), table.used(["count"])
    # Poisson observations are themselves counts, so that name does not show a frequency.
    may_be_values = not table.unused() or (poisson and "count" in "".join(count).lower())
    if count and "count" not in table.chosen and may_be_values:
        numeric += [name for name in table.identifiers() if _may_be_tallied(table, name)]
        numeric += table.taken.pop("count")
    if not numeric and not count and len(table.unused()) == 1:
        return table.unused()
    if len(numeric) == 1 or (not table.file and not poisson and _all_measured(table, numeric)):
        return numeric
    advice = "" if table.named else " (or --separator none, if 3,6 is one number)"
    advice += "" if poisson else ", or value=a,b for several measurements a row"
    raise InputError(
        f"cannot tell which of the columns {listing(numeric or table.rows)} holds the "
        f"values; give --column value=NAME{advice}, and --column count=NAME for any frequencies"
    )


def _may_be_tallied(table: Table, name: str) -> bool:
    """Whether a frame's index may hold the outcomes, as `value_counts` leaves them."""
    top = table.sample_numbers(name)
    if name not in ("column 1", "index") or not np.isfinite(top).all():
        return False
    from_zero = 0 in top and len(top) <= SHORT_TABLE
    return from_zero or any(np.diff(top) < 0)  # row numbers rise


def _all_measured(table: Table, names: list[str]) -> bool:
    """Whether none of these columns may be categories, row numbers or a histogram's counts."""
    if not names or table.called("n") or any(table.rows[x].dtype == "category" for x in names):
        return False
    tops = list(map(table.sample_numbers, names))
    if len(table.rows) > 5 and any(map(counts_up, tops)):
        return False
    return not (len(names) == 2 and _could_be_counts(table, names[1]) and _evenly_spaced(tops[0]))


def _several(table: Table) -> dict[str, Array]:
    at_most("columns", len(table.taken["value"]), "name fewer with --column value=A,B")
    cells, codes = table.rows[table.taken["value"]], table.missing | spelling.MISSING
    gaps = {name: columns.cells_meaning(cells[name], codes) for name in cells}
    empty = np.logical_and.reduce([*gaps.values()])
    columns.refuse_gaps(cells, dict.fromkeys(gaps, empty), "and no other measurement is there")
    values = {name: np.full(len(cells), np.nan) for name in cells}
    for name, gap in gaps.items():
        column = cells[name][~gap] if gap.any() else cells[name]
        values[name][~gap] = columns.numbers(column, table.style)
    return values


def refuse_constant(values: dict[str, Array], counts: Array | None) -> None:
    """No Normal has a density on a constant column."""
    occurs = True if counts is None else counts > 0
    seen = {name: each[occurs & ~np.isnan(each)] for name, each in values.items()}
    if constant := [name for name, each in seen.items() if not len(each) or is_constant(each)]:
        raise InputError(
            f"every row has the same value in {listing(constant)}; leave out what is constant, "
            "and name the other columns with --column value=A,B"
        )


def read_counts(table: Table, values: dict[str, Array]) -> Array | None:
    if "count" in table:
        check_counts(counts := table.numbers("count"), table.rows.index)
        return counts
    if "count" not in table.chosen and (doubtful := _possible_counts(table, values)):
        raise InputError(
            f"column {spelling.quoted(doubtful[0])} may say how often each row occurs; "
            "give --column count=NAME if it does, or --column count= if not"
        )
    return None


def _possible_counts(table: Table, values: dict[str, Array]) -> list[str]:
    """A column called n, or unused numbers beside outcomes listed as in a frequency table."""
    flips = values.get("flips", np.zeros(1))
    if n := table.called("n"):
        if "flips" in values and np.all(
            columns.numbers(table.rows[n[0]], table.style, True) == flips
        ):
            return []
        return n
    # "No." may head frequencies as well as row numbers.
    numeric = table.numeric() + [x for x in table.called("no", "") if _could_be_counts(table, x)]
    if not numeric or len(table.rows) < 2 or len(table.used(["value"])) > 1 or np.ptp(flips):
        return []
    outcomes = values.get("heads", values.get("value", np.empty(0)))
    if _evenly_spaced(outcomes):
        return numeric
    if written := table.used(["sequence", "items"]):
        listed_once = _no_pattern_repeats(table, written, values)
    else:
        fewest, steps = 2 if flips[0] == 1 else 3, np.diff(outcomes)
        listed_once = fewest <= len(outcomes) <= SHORT_TABLE and (all(steps > 0) or all(steps < 0))
    return [name for name in numeric if listed_once and _could_be_counts(table, name)]


def _evenly_spaced(outcomes: Array) -> bool:
    """Whether outcomes are like the midpoints of a histogram: distinct, and mostly a step apart."""
    gaps = np.diff(np.sort(outcomes))
    if len(gaps) < 2 or not gaps.all():
        return False
    step = np.quantile(gaps, 0.5, method="lower")
    return np.sum(np.abs(gaps - step) <= UNEVEN * step) >= max(2, len(gaps) / 2)


def _no_pattern_repeats(table: Table, written: list[str], values: dict[str, Array]) -> bool:
    """Whether all rows differ, though they are too many for that to be mere chance."""
    if any(np.isnan(column).any() for column in values.values()):
        return False
    if "items" in table:
        possible = math.prod(int(each.max(initial=1)) + 1 for each in values.values())
    else:
        possible = 2 ** int(min(values["flips"][0], 60))
    rows = table.rows[written]
    return (2 * len(rows) > possible or len(rows) ** 2 > 6 * possible) and not any(
        rows.duplicated()
    )


def _could_be_counts(table: Table, name: str) -> bool:
    numbers = table.sample_numbers(name)
    return all((numbers >= 0) & (numbers % 1 == 0)) and not counts_up(numbers)


def counts_up(values: Array) -> bool:
    """Whether values rise by one, as row numbers and the outcomes of a frequency table do."""
    return len(values) > 2 and all(np.diff(values) == 1)
