"""The table inside a grid of text: its header, and its rows without titles, gaps and totals."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppl_em.data import spelling
from ppl_em.data.columns import Gaps, cells_matching, refuse
from ppl_em.data.files import TOP
from ppl_em.data.header import Wide, find_start
from ppl_em.data.spelling import NumberStyle
from ppl_em.errors import InputError
from ppl_em.phrases import counted

MOST_LISTED = 5  # rows that a note names
_TOTAL = (
    r"(?:(?:.* |sub-?)?totals?|sum|totale|totaal|summe|gesamt|somme|suma|итого"
    r"|合计|总计|小计|合計|總計) *(?:[:：(].*|\.)?"
)
# These might also be a name or a grade, so they are asked about and never skipped.
_PERHAPS_TOTAL = r"(?:grand |sub-?)?totals?\W.*|sum of .*"
_SUMMARY = r"(?:all|overall|mean|average|avg|median|sd|max(?:imum)?|min(?:imum)?|平均值?):?"
_REMARK = r"(?:# |```|(?:sources?|notes?):).*"


@dataclass(frozen=True)
class Table:
    """Rows of data under distinct column names. The index holds the user's row numbers."""

    rows: pd.DataFrame
    named: bool = True  # False where the columns had no header
    style: NumberStyle = field(default_factory=NumberStyle)
    skipped: tuple[str, ...] = ()  # sentences
    in_memory: bool = False  # given in Python, where the user has picked its columns
    origins: dict[str, pd.Index] = field(default_factory=dict)  # row numbers, if a column's differ

    def column(self, name: str) -> pd.Series:
        return self.rows[name].set_axis(self.origins.get(name, self.rows.index))

    def other_rows(self) -> NDArray[np.intp]:
        """The places, from 0, of the file's rows that lie above or among these."""
        numbers = self.rows.index
        if numbers[-1] - numbers[0] < len(numbers):  # no gaps
            return np.arange(numbers[0] - 1)
        return np.delete(np.arange(numbers[-1]), numbers - 1)

    def sample(self, name: str) -> list[str]:
        """The first cells of a column that are not missing, as text."""
        texts = (str(cell).strip() for cell in self.rows[name].iloc[:TOP].dropna().tolist())
        return [text for text in texts if not spelling.is_missing(text)]

    def sample_numbers(self, name: str) -> NDArray[np.float64]:
        """The same cells as numbers, with NaN for any other text."""
        if (column := self.rows[name]).dtype.kind not in "iuf":
            return np.array([spelling.number(cell, ".") for cell in self.sample(name)])
        values = np.asarray(column.array[:TOP], dtype=float)
        return values[~np.isnan(values)]


def find_table(
    grid: pd.DataFrame,
    names: Collection[str],
    header: bool | None,
    separator: str,
    wide: Wide = None,
) -> Table:
    """Cut the table out of a file's grid. `names` are headers to look for, in plain spelling."""
    blank = {place: cells_matching(grid[place], "") for place in grid}
    filled = np.zeros(len(grid), dtype=bool)
    for cells in blank.values():
        filled |= ~cells
    if not filled.any():
        raise InputError("there are no rows of data")
    top_rows = grid.iloc[np.flatnonzero(filled[: filled.argmax() + 10 * TOP])[:TOP]]
    top = {row: list(map(str.strip, cells)) for row, *cells in top_rows.itertuples(name=None)}
    header_row, first_row = find_start(top, names, header, spaced=separator == " ", wide=wide)

    body = slice(first_row - 1, len(grid) - filled[::-1].argmax())
    rows, filled = grid.iloc[body], filled[body]
    if rows.empty:
        raise InputError(
            f"there are no rows of data under the header in row {header_row}; "
            "if that row is the data, take out all but its values"
        )
    titles = [row for row in top if row < first_row and row != header_row]

    headers = top[header_row] if header_row else [""] * grid.shape[1]
    kept = [place for place in grid if headers[place] or not blank[place][body].all()]
    rows = rows[kept].set_axis(column_names([headers[place] for place in kept]), axis=1)
    gaps = [place + 1 for place in range(kept[0], kept[-1]) if place not in kept]
    skipped = (*_skipped(titles, "above the table"), *_skipped(gaps, "empty", "column"))
    table = without(Table(rows, bool(header_row), skipped=skipped), ~filled, "empty")
    table = without(table, _remarks(table.rows), "a remark")
    if separator:
        _refuse_shifted_cells(table, separator, overhang=table.named and not headers[kept[-1]])
    return table


def _remarks(rows: pd.DataFrame) -> NDArray[np.bool_]:
    """Rows that begin like a remark and hold no values, since "# 1" may be an id."""
    marked = cells_matching(rows.iloc[:, 0], _REMARK).copy()
    if marked.any():
        others = rows[marked].to_numpy()[:, 1:]
        marked[marked] = [not any(spelling.kind(cell.strip()) for cell in row) for row in others]
    return marked


def _refuse_shifted_cells(table: Table, separator: str, overhang: bool) -> None:
    """In text, one separator or quotation mark too many or too few moves other cells."""
    last = table.rows.iloc[:, -1]
    blank = cells_matching(last, "")
    if overhang:
        refuse(last, ~blank, "beyond the header; name the column, or check --separator")
    if separator == " " and table.named:
        refuse(last, blank, "and between spaces a gap has no place; write NA in it")


def without(table: Table, unwanted: NDArray[np.bool_], why: str) -> Table:
    if not unwanted.any():
        return table
    skipped = (*table.skipped, *_skipped(table.rows.index[unwanted], why))
    return replace(table, rows=table.rows[~unwanted], skipped=skipped)


def column_names(headers: list[str]) -> list[str]:
    """The headers made distinct; a column without one is named after its place."""
    names: dict[str, None] = {}
    for place, header in enumerate(headers, 1):
        name = header or f"column {place}"
        while name in names:
            name += f" ({place})"
        names[name] = None
    return list(names)


def has_totals(labels: pd.Index) -> bool:
    """Whether a frame's row labels mark a sum, as `frame.loc["Total"] = frame.sum()` does."""
    pattern = f"{_TOTAL}|{_PERHAPS_TOTAL}|{_SUMMARY}"
    return labels.dtype.kind == "O" and bool(cells_matching(labels.to_series(), pattern).any())


def without_totals(table: Table) -> Table:
    """Drop the rows that sum up others."""
    rows, totals = table.rows, np.zeros(len(table.rows), dtype=bool)
    texts = [name for name, dtype in rows.dtypes.items() if dtype.kind == "O"]
    cause = "so the row may sum up others; delete it, or reword the cell if it is data"
    for name in texts:
        marked = cells_matching(rows[name], _TOTAL)
        if name != rows.columns[0]:
            refuse(rows[name], (marked & ~totals)[:-1], cause)
        totals |= marked
    table = without(table, totals, "a total, not an observation")
    for name in texts:
        cells = table.rows[name]
        if name == rows.columns[0]:
            refuse(cells, cells_matching(cells, _PERHAPS_TOTAL), cause)
        for end, pattern in ((cells.iloc[-1:], _SUMMARY), (cells.iloc[:1], "all|overall")):
            # A word that is all through the column is a category, not a summary.
            if (doubtful := cells_matching(end, pattern)).any() and (
                cells == end.iloc[0]
            ).sum() == 1:
                refuse(end, doubtful, cause)
    return table


def without_unused_text(table: Table) -> Table:
    """Forget the cells of the rows left out, which a column of categories still lists."""
    rows = table.rows.copy(deep=False)
    for name in [name for name, dtype in rows.dtypes.items() if dtype.name == "category"]:
        codes = pd.unique(rows[name].array.codes)
        if len(used := np.sort(codes[codes >= 0])) < len(levels := rows[name].dtype.categories):
            rows[name] = rows[name].cat.set_categories(levels[used])
    return replace(table, rows=rows)


def _skipped(rows: Collection[int], why: str, noun: str = "row") -> tuple[str, ...]:
    if not len(rows):
        return ()
    return (f"Skipped {_numbered(noun, rows)}: {why}.",)


def left_out(numbers: pd.Index, gaps: Gaps) -> tuple[NDArray[np.bool_], str]:
    """The rows with a gap, and a sentence on leaving them out."""
    incomplete, names = np.any([*gaps.values()], axis=0), " or ".join(map(spelling.quoted, gaps))
    if incomplete.all():
        raise InputError(f"every row lacks {names}, so none is left")
    return incomplete, (
        f"Left out {counted(int(incomplete.sum()), 'row')} of {len(numbers):,} with no value in "
        f"{names}: {_numbered('row', numbers[incomplete])}."
    )


def _numbered(noun: str, places: Collection[int]) -> str:
    if len(places) == 1:
        return f"{noun} {min(places)}"
    listed = ", ".join(map(str, np.asarray(places)[:MOST_LISTED]))
    if len(places) > MOST_LISTED:
        listed += f" and {len(places) - MOST_LISTED:,} more"
    return f"{noun}s {listed}"
