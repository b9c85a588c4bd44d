"""Which columns hold Poisson or Normal values, and those values."""

import numpy as np

from ppl_em.data import columns
from ppl_em.data.arrays import Array
from ppl_em.data.histograms import could_be_counts, counts_up, evenly_spaced, like_a_histogram
from ppl_em.data.spelling import MISSING, listing
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import at_most


def read_events(table: Table) -> dict[str, Array]:
    table.take_usual("value", "exposure")
    if len(_value_columns(table, poisson=True)) > 1:
        raise InputError("--column value takes several columns only with --family normal")
    events = table.whole_numbers("value", limit="observations")
    exposure = table.positive("exposure") if "exposure" in table else np.ones(len(events))
    return {"value": events, "exposure": exposure}


def read_measurements(table: Table) -> dict[str, Array]:
    """Of several measurements, a row may lack some."""
    table.take_usual("value")
    names = _value_columns(table, poisson=False)
    if len(names) == 1:
        return {"value": table.numbers("value")}
    at_most("columns", len(names), "name fewer with --column value=A,B")
    cells = table.rows[names]
    gaps = {name: columns.cells_meaning(cells[name], table.missing | MISSING) for name in names}
    empty = np.asarray(np.all([*gaps.values()], axis=0))
    columns.refuse_gaps(cells, dict.fromkeys(names, empty), "and no other measurement is there")
    values = {name: np.full(len(cells), np.nan) for name in names}
    for name, gap in gaps.items():
        if gap.all():
            raise InputError(f"column {name!r} is empty; leave it out of --column value=A,B")
        values[name][~gap] = columns.numbers(cells[name][~gap], table.style)
    return values


def _value_columns(table: Table, poisson: bool) -> list[str]:
    if "value" in table:
        return table.taken["value"]
    numeric, count, unused = table.numeric(), table.used("count"), table.unused()
    # Poisson observations are themselves counts, so that name does not show a frequency.
    if count and "count" not in table.chosen:
        if not unused or (poisson and "count" in count[0].lower()):
            numeric += [name for name in unused if _may_be_tallied(table, name)]
            numeric += table.taken.pop("count")
    elif not numeric and not count and len(unused) == 1:
        numeric = unused
    if len(numeric) != 1 and (table.file or poisson or not _all_measured(table, numeric)):
        advice = "" if table.named else " (or --separator none, if 3,6 is one number)"
        advice += "" if poisson else ", or value=a,b for several measurements a row"
        raise InputError(
            f"cannot tell which of the columns {listing(numeric or table.rows)} holds the values; "
            f"give --column value=NAME{advice}, and --column count=NAME for any frequencies"
        )
    table.taken["value"] = numeric
    return numeric


def _may_be_tallied(table: Table, name: str) -> bool:
    """Whether a frame's index may hold the outcomes, as `value_counts` leaves them."""
    if name not in ("column 1", "index") or not table.names_the_rows(name):
        return False
    top, heights = table.sample_numbers(name), table.sample_numbers(table.name("count"))
    return any(np.diff(top) < 0) or (0 in top and like_a_histogram(heights))  # row numbers rise


def _all_measured(table: Table, names: list[str]) -> bool:
    """Whether none of these columns may be categories, row numbers or a histogram's counts."""
    if not names or table.called("n") or any(table.rows[x].dtype == "category" for x in names):
        return False
    tops = list(map(table.sample_numbers, names))
    if len(table.rows) > 5 and any(map(counts_up, tops)):
        return False
    return not (len(names) == 2 and could_be_counts(table, names[1]) and evenly_spaced(tops[0]))
