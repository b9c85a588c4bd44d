"""The table inside a grid of text: its header, and its rows without titles, gaps and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppl_em.data import spelling
from ppl_em.data.columns import NumberStyle, distinct_texts, refuse
from ppl_em.data.files import TOP
from ppl_em.errors import InputError

_TOTAL = re.compile(
    r"(?:(?:.* |sub-?)?totals?|sum|mean|average|totale|totaal|summe|gesamt|somme|suma|итого"
    r"|合计|总计|小计|合計|總計)\s*(?:[:：(].*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    """Rows of data under distinct column names. The index holds the user's row numbers."""

    rows: pd.DataFrame
    named: bool = True  # False where the columns had no header
    style: NumberStyle = field(default_factory=NumberStyle)
    skipped: tuple[str, ...] = ()  # sentences

    def sample(self, name: str) -> list[str]:
        """The first cells of a column that are not missing, as text."""
        codes, texts = distinct_texts(self.rows[name].iloc[:TOP])
        return [texts[code] for code in codes if not spelling.is_missing(texts[code])]


def find_table(
    grid: pd.DataFrame, names: Collection[str], header: bool | None, separator: str
) -> Table:
    """Cut the table out of a file's grid. `names` are headers to look for, in plain spelling."""
    empty = np.ones(len(grid), dtype=bool)
    for place in grid:
        empty &= _cells_where(grid[place], lambda text: not text)
    if empty.all():
        raise InputError("there are no rows of data")
    filled = np.flatnonzero(~empty)
    top = {row: [cell.strip() for cell in cells] for row, *cells in _rows(grid, filled[:TOP])}
    header_row, first_row = _find_start(top, names, header)

    titles = [row for row in top if row < first_row and row != header_row]
    gaps = np.flatnonzero(empty[first_row - 1 : filled[-1]]) + first_row
    skipped = (*_skipped(titles, "above the table"), *_skipped(gaps, "empty"))
    rows = grid.iloc[first_row - 1 : filled[-1] + 1]
    rows = rows.drop(index=gaps) if len(gaps) else rows
    if rows.empty:
        raise InputError(f"there are no rows of data under the header in row {header_row}")

    headers = top[header_row] if header_row else [""] * grid.shape[1]
    blanks = [_cells_where(rows[place], lambda text: not text) for place in grid]
    kept = [place for place in grid if headers[place] or not blanks[place].all()]
    rows = rows[kept].set_axis(column_names([headers[place] for place in kept]), axis=1)
    if header_row and separator:  # in text, a stray or missing separator shifts a row's cells
        last = rows.iloc[:, -1]
        if not headers[kept[-1]]:
            advice = "name the column, or check --separator"
            refuse(last, ~blanks[kept[-1]], f"beyond the header in row {header_row}; {advice}")
        if separator == " " and blanks[kept[-1]].any():
            refuse(last, blanks[kept[-1]], "and between spaces a gap has no place; write NA in it")
    return Table(rows, named=bool(header_row), skipped=skipped)


def column_names(headers: list[str]) -> list[str]:
    """The headers made distinct; a column without one is named after its place."""
    names: dict[str, None] = {}
    for place, header in enumerate(headers, 1):
        name = header or f"column {place}"
        while name in names:
            name += f" ({place})"
        names[name] = None
    return list(names)


def without_totals(table: Table) -> Table:
    """Drop the rows that sum up others."""
    rows, totals = table.rows, np.zeros(len(table.rows), dtype=bool)
    for place, name in enumerate(rows):
        if rows[name].dtype.kind != "O":
            continue
        marked = _cells_where(rows[name], _TOTAL.fullmatch)
        if place and (doubtful := (marked & ~totals)[:-1]).any():
            cause = "so the row may sum up others; delete it, or reword the cell if it is data"
            refuse(rows[name], doubtful, cause)
        totals |= marked
    if not totals.any():
        return table
    skipped = (*table.skipped, *_skipped(rows.index[totals], "a total, not an observation"))
    return Table(rows[~totals], table.named, table.style, skipped)


def _cells_where(column: pd.Series, test: Callable[[str], object]) -> NDArray[np.bool_]:
    codes, texts = distinct_texts(column)
    passed = np.array([bool(test(text)) for text in texts], dtype=bool)
    return passed[codes] if passed.any() else np.zeros(len(column), dtype=bool)


def _rows(grid: pd.DataFrame, positions: NDArray) -> list[tuple]:
    return list(grid.iloc[positions].itertuples(name=None))


def _skipped(rows: Collection[int], why: str) -> list[str]:
    if not len(rows):
        return []
    listed = ", ".join(map(str, np.asarray(rows)[:5]))
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return [f"Skipped {'row' if len(rows) == 1 else 'rows'} {listed}{more}: {why}."]


def _find_start(
    top: dict[int, list[str]], names: Collection[str], header: bool | None
) -> tuple[int | None, int]:
    """The row of the header, if there is one, and the first row of data."""
    if header is False:
        return None, min(top)
    kinds = _column_kinds(list(top.values()))
    likeness = {row: _likeness(cells, kinds) for row, cells in top.items()}
    first = next((row for row in top if likeness[row] == 1), max(top) + 1)
    filled = {row: sum(map(bool, cells)) for row, cells in top.items()}
    width = Counter(reversed(filled.values())).most_common(1)[0][0]
    above = [row for row in top if row < first and filled[row] >= min(2, width)]

    known = {row: sum(spelling.plain(cell) in names for cell in top[row]) for row in above}
    headers = [row for row in above if known[row] or likeness[row] < 0.5]
    if headers:
        found = max(headers, key=lambda row: (known[row], filled[row], row))
        return found, found + 1
    first = min([first, *above])
    if header:
        return first, first + 1
    _refuse_doubtful_header(top, first)
    return None, first


def _column_kinds(rows: list[list[str]]) -> dict[int, set[str | None]]:
    """The kinds of value in each column that holds values, judged by its lower part."""
    kinds = {}
    for place, cells in enumerate(zip(*rows[len(rows) // 2 :], strict=True)):
        found = [spelling.kind(cell) for cell in cells if not spelling.is_missing(cell)]
        if found and 2 * found.count(None) <= len(found):
            kinds[place] = set(found) - {None}
    return kinds


def _likeness(cells: list[str], kinds: dict[int, set[str | None]]) -> float:
    """The share of a row's cells that look like the data in their columns.

    A mistyped or missing value counts as data, so that it is refused and not taken for a title.
    """
    alike = [
        spelling.kind(cell) in kinds[place]
        or spelling.is_missing(cell)
        or bool(re.fullmatch(r"\W?\d[\d\W]*\w?", cell) and "number" in kinds[place])
        for place in kinds
        if (cell := cells[place])
    ]
    return sum(alike) / len(alike) if alike else 0


def _refuse_doubtful_header(top: dict[int, list[str]], first: int) -> None:
    def has_word(cells: list[str]) -> bool:
        return any(cell.lower() in spelling.FLIP_WORDS for cell in cells)

    below = [cells for row, cells in top.items() if row > first]
    if below and has_word(top[first]) and not any(map(has_word, below)):
        raise InputError(f"row {first} may be a header or data; give --header or --no-header")
