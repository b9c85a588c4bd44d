"""The table inside a grid of text: its header, and its rows without titles, gaps and totals."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ppl_em.data import spelling
from ppl_em.data.arrays import TOP, Array, Mask
from ppl_em.data.columns import cells_matching, numbered, refuse
from ppl_em.data.header import Wide, find_start
from ppl_em.data.roles import column_names
from ppl_em.data.table import Table
from ppl_em.errors import InputError

_TOTAL = (
    r"(?:(?:.* |sub-?)?totals?|sum|totale|totaal|summe|gesamt|somme|suma|итого"
    r"|合计|总计|小计|合計|總計) *(?:[:：(].*|\.)?"
)
# These might also be a name or a grade, so they are asked about and never skipped.
_PERHAPS_TOTAL = r"(?:grand |sub-?)?totals?\W.*|sum of .*"
_SUMMARY = r"(?:all|overall|mean|average|avg|median|sd|max(?:imum)?|min(?:imum)?|平均值?):?"
_REMARK = r"(?:# |```|(?:sources?|notes?):).*"
ANY_SUMMARY = f"{_TOTAL}|{_PERHAPS_TOTAL}|{_SUMMARY}"


def find_table(
    grid: pd.DataFrame, names: Collection[str], header: bool | None, separator: str, wide: Wide
) -> Table:
    """Cut the table out of a file's grid. `names` are headers to look for, in plain spelling."""
    blank = np.array([cells_matching(grid[place], "") for place in grid])  # (column, row)
    if blank.all():
        raise InputError("there are no rows of data")
    empty = np.asarray(blank.all(axis=0))
    top_rows = grid.iloc[np.flatnonzero(~empty[: empty.argmin() + 10 * TOP])[:TOP]]
    top = {row: list(map(str.strip, cells)) for row, *cells in top_rows.itertuples(name=None)}
    header_row, first_row = find_start(top, names, header, spaced=separator == " ", wide=wide)

    body = slice(first_row - 1, len(grid) - empty[::-1].argmin())
    if not empty[body].size:
        raise InputError(
            f"there are no rows of data under the header in row {header_row}; "
            "if that row is the data, take out all but its values"
        )
    headers = top[header_row] if header_row else [""] * grid.shape[1]
    kept = [place for place in grid if headers[place] or not blank[place, body].all()]
    rows = grid.iloc[body][kept].set_axis(column_names([headers[at] for at in kept]), axis=1)
    table = Table(rows, bool(header_row))
    if titles := [row for row in top if row < first_row and row != header_row]:
        table.notes.append(f"Skipped {numbered(titles)}: above the table.")
    table.skip(empty[body], "empty")
    table.skip(_remarks(table.rows), "a remark")
    # Under the header, dashes say that no column has a unit; unless they are in the data too.
    dashed = [row for row in top if row >= first_row and "-" in top[row]]
    if header_row and dashed == [first_row] and set(top[first_row]) <= {"-", ""}:
        table.skip(table.rows.index == first_row, "only dashes")

    # In text, one separator or quotation mark too many or too few moves other cells.
    last = table.rows.iloc[:, -1]
    if table.named and separator and not headers[kept[-1]]:
        cause = "beyond the header; name the column, or check --separator"
        refuse(last, ~cells_matching(last, ""), cause)
    if table.named and separator == " ":
        cause = "and between spaces a gap has no place; write NA in it"
        refuse(last, cells_matching(last, ""), cause)
    return table


def _remarks(rows: pd.DataFrame) -> Mask:
    """Rows that begin like a remark and hold no values, since "# 1" may be an id."""
    marked = cells_matching(rows.iloc[:, 0], _REMARK).copy()
    for place in np.flatnonzero(marked):
        marked[place] = not any(spelling.kind(cell.strip()) for cell in rows.iloc[place, 1:])
    return marked


def skip_totals(table: Table) -> None:
    """Drop the rows that sum up others, and ask about those that may."""
    rows, totals = table.rows, np.zeros(len(table.rows), dtype=bool)
    texts = [name for name, dtype in rows.dtypes.items() if dtype.kind == "O"]
    cause = "so the row may sum up others; delete it, or reword the cell if it is data"
    for name in texts:
        marked = cells_matching(rows[name], _TOTAL)
        if name != rows.columns[0]:
            refuse(rows[name], (marked & ~totals)[:-1], cause)
        totals |= marked
    table.skip(totals, "a total, not an observation")
    for name in texts:
        cells = table.rows[name]
        if name == rows.columns[0]:
            refuse(cells, cells_matching(cells, _PERHAPS_TOTAL), cause)
        for end, pattern in ((cells.iloc[-1:], _SUMMARY), (cells.iloc[:1], "all|overall")):
            doubtful = cells_matching(end, pattern)
            # A word that is all through the column is a category, not a summary.
            if doubtful.any() and (cells == end.iloc[0]).sum() == 1:
                refuse(end, doubtful, cause)


def refuse_unlabelled_total(table: Table, outcomes: Array) -> None:
    """A last row that adds up the others, and lacks the name that they have."""
    if len(outcomes) > 2 and outcomes[-1] == outcomes[:-1].sum() > 0:
        for name in table.unused():
            blank = cells_matching(table.rows[name], "")
            if blank[-1] and blank.sum() == 1:
                cause = "and the row is the sum of those above it; name or delete it"
                refuse(table.rows[name], blank, cause)
