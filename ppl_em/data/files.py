"""A file as a grid of text, each cell as written and each row under its number in the file."""

from __future__ import annotations

import csv
import io
import os
import re
import sys
import warnings
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ppl_em.data import spelling
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS

File = str | os.PathLike[str] | IO[Any]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SEPARATORS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " ", "none": "\x1f"}
ONE_COLUMN = SEPARATORS["none"]  # a control character that nobody types
TOP = 200  # the rows that are looked at to find the shape of a table
WIDEST = 2_000  # columns; a single line of values may be longer


def file_name(source: File) -> str:
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if path in ("-", "<stdin>"):
        return "standard input"
    return Path(path).name if isinstance(path, str | os.PathLike) else "data"


def read_grid(
    source: File, encoding: str, sheet: str | int | None, separator: str | None
) -> tuple[pd.DataFrame, str]:
    """The cells of a file, and the separator that was between them (empty for a workbook)."""
    name = file_name(source)
    try:
        with ExitStack() as stack:
            stream: Any = source
            if source == "-":
                stream = sys.stdin.buffer
            elif isinstance(source, str | os.PathLike):
                stream = stack.enter_context(open(os.path.expanduser(source), "rb"))
            if sheet is not None or name.lower().endswith(WORKBOOKS):
                grid, separator = _read_sheet(stream, name, sheet), ""
            else:
                grid, separator = _read_text(_as_utf8(stream, name, encoding), separator)
    except OSError as error:
        raise InputError(f"cannot read {str(source)!r}: {error.strerror or error}") from None
    except MemoryError:
        raise InputError(f"{name!r} does not fit in memory; use a count column") from None
    grid.index = pd.RangeIndex(1, len(grid) + 1)
    return grid, separator


def too_many_rows() -> InputError:
    return InputError(
        f"the data have more than {LIMITS['rows']:,} rows, which is the limit; "
        "list equal rows once, with a count column"
    )


def _read_sheet(stream: IO[bytes], name: str, sheet: str | int | None) -> pd.DataFrame:
    try:
        with pd.ExcelFile(io.BytesIO(stream.read()), engine="calamine") as book:
            sheets = book.parse(None, header=None, dtype=object, na_filter=False)
    except Exception as error:  # each kind of damage has an exception of its own
        raise InputError(f"{name!r} is not a readable workbook: {spelling.quoted(error)}") from None
    if sheet is None:
        chosen = [title for title, cells in sheets.items() if not cells.empty] or [*sheets][:1]
    elif str(sheet) in sheets:
        chosen = [str(sheet)]
    else:
        chosen = [title for place, title in enumerate(sheets, 1) if str(place) == str(sheet)]
    if len(chosen) != 1:
        titles = ", ".join(map(spelling.quoted, sheets))
        raise InputError(f"{name!r} has the sheets {titles}; choose one with --sheet NAME")
    return sheets[chosen[0]].map(str).astype("category")


def _as_utf8(stream: IO[Any], name: str, encoding: str) -> io.BytesIO:
    """Decode piece by piece, so that a file past the limit is refused before it fills memory."""
    content, lines = io.BytesIO(), 0
    advice = "give its encoding with --encoding (such as cp1252, gbk or utf-16)"
    try:
        is_text = isinstance(stream.read(0), str)
        text = stream if is_text else io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not a known text encoding") from None
    try:
        while piece := text.read(1 << 20):
            if "\0" in piece:
                raise InputError(f"{name!r} is not {encoding} text; {advice}")
            lines += piece.count("\n")
            if lines > LIMITS["rows"] + TOP:
                raise too_many_rows()
            content.write(piece.removeprefix("\ufeff").encode())
    except UnicodeError:
        raise InputError(f"{name!r} is not {encoding} text; {advice}") from None
    finally:
        if not is_text:
            text.detach()  # type: ignore[attr-defined]  # the caller's file stays open
    content.seek(0)
    return content


def _read_text(content: io.BytesIO, separator: str | None) -> tuple[pd.DataFrame, str]:
    lines = [line.decode() for line in islice(content, 10 * TOP)]
    content.seek(0)
    filled = [line.strip("\r\n") for line in lines if line.strip()]
    if not filled:
        return pd.DataFrame(), ONE_COLUMN
    if separator is None:
        separator = _find_separator(filled[:TOP])
    elif separator not in (*SEPARATORS, *SEPARATORS.values()):
        raise InputError(f"--separator must be one of {' '.join(SEPARATORS)}, not {separator!r}")
    separator = SEPARATORS.get(separator, separator)

    rows = _split(filled, separator)
    width = max(map(len, rows))
    if len(filled) == 1 and width > WIDEST:  # pandas is slow on columns, so stand the line up
        content = io.BytesIO("\n".join(rows[0]).encode())
        rows, width, separator = [[cell] for cell in rows[0]], 1, ONE_COLUMN
    if width > WIDEST:
        raise InputError(f"the data have more than {WIDEST:,} columns, which is the limit")
    return _parse(content, separator, _column_types(rows, width)), separator


def _column_types(rows: list[list[str]], width: int) -> dict[int, Any]:
    """Text either way; as categories, each distinct cell is stored and understood only once."""
    distinct = [len({row[place] for row in rows if place < len(row)}) for place in range(width)]
    return {place: "category" if n < 5 * TOP else str for place, n in enumerate(distinct)}


def _parse(content: io.BytesIO, separator: str, types: dict[int, Any]) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it warns of dropped cells
            return pd.read_csv(
                content,
                sep=r"\s+" if separator == " " else separator,
                names=list(types),
                dtype=types,
                index_col=False,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if found := re.search(r"in line (\d+), saw", str(error)):
            cause = f"row {found[1]} has more cells than the rows above it; check --separator"
        elif found := re.search(r"string starting at row (\d+)", str(error)):
            cause = f"row {int(found[1]) + 1} opens a quotation mark that is never closed"
        elif "out of memory" in str(error):
            raise MemoryError from None
        else:
            cause = "the rows do not form a table; check --separator and the quotation marks"
        raise InputError(cause) from None


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    try:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]
    except csv.Error:  # a cell too long for the csv module: this separator cuts nothing out
        return [[line] for line in lines]


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts out the most numbers and flips; the rarer one wins a tie."""

    def values_cut_out(separator: str) -> int:
        rows = [row[:TOP] for row in _split(lines, separator) if len(row) > 1]
        return sum(spelling.kind(cell) is not None for row in rows for cell in row)

    scores = {mark: values_cut_out(mark) for mark in SEPARATORS.values()}
    cells = [row[0] for row in _split(lines, ONE_COLUMN) if row]
    values = [cell for cell in cells if spelling.kind(cell)]
    best = max(scores, key=scores.__getitem__)
    if scores[best] < max(len(values), 1):
        return ONE_COLUMN
    # Under a header of one name, 3,6 and 1 234 are numbers and not pairs.
    if best in ", " and len(values) > 1 and all(map(spelling.is_number, values)):
        first = cells.index(values[0])
        if first and cells[first:] == values and best not in cells[first - 1]:
            return ONE_COLUMN
    return best
