"""A file as a grid of text, each cell as written and each row under its number in the file."""

import csv
import io
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ppl_em.data import columns, spelling
from ppl_em.data.arrays import TOP
from ppl_em.errors import InputError

File = str | os.PathLike[str] | IO[Any]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SEPARATORS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " ", "none": "\x1f"}
ONE_COLUMN = SEPARATORS["none"]  # a control character that nobody types
WIDEST = 2_000  # columns; a single line of values may be longer

_IN_BRACKETS = re.compile(r"[(\[{（【]([^()\[\]{}（）【】\r\n]+)[)\]}）】]")


def file_name(source: File) -> str:
    path = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if path in ("-", "<stdin>"):
        return "standard input"
    name = Path(path).name if isinstance(path, str | os.PathLike) else "data"
    return os.fsencode(name).decode(errors="replace")  # a name need not be UTF-8, but a report is


def is_workbook(source: File, sheet: str | int | None = None) -> bool:
    return sheet is not None or file_name(source).lower().endswith(WORKBOOKS)


@contextmanager
def opened(source: File, encoding: str = "utf-8") -> Iterator[Any]:
    """A stream from a path, "-" or an open file. A failure to read it becomes a message."""
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        raise InputError("this reads a file; give a table or an array to the fit itself")
    name = file_name(source)
    try:
        "x".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding!r} is not a known text encoding") from None
    try:
        if source == "-":
            yield sys.stdin.buffer if sys.stdin else io.BytesIO()
        elif isinstance(source, str | os.PathLike):
            with open(os.path.expanduser(source), "rb") as stream:
                yield stream
        else:
            yield source
    except UnicodeError:
        raise InputError(
            f"{name!r} is not {encoding.removesuffix('-sig')} text; "
            "give its encoding with --encoding (such as cp1252, gbk or utf-16)"
        ) from None
    except FileNotFoundError:
        raise InputError(
            f"cannot read {str(source)!r}: there is no such file "
            "(`ppl-em examples` lists the built-in data)"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {str(source)!r}: {error.strerror or error}") from None
    except MemoryError:
        raise InputError(f"{name!r} does not fit in memory; use a count column") from None


def read_grid(
    source: File,
    encoding: str,
    sheet: str | int | None,
    separator: str | None = None,
    decimal: str | None = None,
    words: bool = False,
) -> tuple[pd.DataFrame, str]:
    """The cells of a file, and the separator that was between them (empty for a workbook).

    `words` says that the values may be any words, and not only numbers and flips.
    """
    with opened(source, encoding) as stream:
        if is_workbook(source, sheet):
            grid, separator = _read_sheet(stream, file_name(source), sheet, decimal), ""
        elif isinstance(stream.read(0), str):
            grid, separator = _read_text(stream, separator, words)
        else:
            text = io.TextIOWrapper(stream, encoding)
            try:
                grid, separator = _read_text(text, separator, words)
            finally:
                text.detach()  # the caller's file stays open
    return grid.set_axis(range(1, len(grid) + 1)), separator


def read_workbook(
    stream: IO[bytes], name: str, decimal: str | None = None
) -> tuple[dict[str, list[list[str]]], list[str]]:
    """The rows of each sheet as text, and the titles of the visible sheets."""
    import python_calamine as calamine  # through pandas, an error such as #DIV/0! comes as a blank

    def as_texts(column: tuple[object, ...]) -> Iterator[str]:
        """Real numbers get the decimal mark with which the column's text will be read."""
        typed = {cell.strip() for cell in column if isinstance(cell, str)}
        mark = decimal or spelling.decimal_mark(typed) or "."
        for cell in column:
            if isinstance(cell, float):
                yield str(int(cell)) if cell.is_integer() else str(cell).replace(".", mark)
            else:
                yield cell.value if isinstance(cell, calamine.CellError) else str(cell).strip()

    sheets, visible = {}, []
    try:
        book = calamine.load_workbook(io.BytesIO(stream.read()))
        for about in book.sheets_metadata:
            if about.typ == calamine.SheetTypeEnum.WorkSheet:
                cells = book.get_sheet_by_name(about.name, load_merged_cells=False)
                rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
                by_column = map(as_texts, zip(*rows, strict=True))
                sheets[about.name] = [*map(list, zip(*by_column, strict=True))]
                if about.visible == calamine.SheetVisibleEnum.Visible:
                    visible.append(about.name)
    except Exception as error:  # each kind of damage has an exception of its own
        raise InputError(f"{name!r} is not a readable workbook: {spelling.quoted(error)}") from None
    return sheets, visible


def _read_sheet(
    stream: IO[bytes], name: str, sheet: str | int | None, decimal: str | None
) -> pd.DataFrame:
    sheets, visible = read_workbook(stream, name, decimal)

    if sheet is None:  # those that hold values
        chosen = [x for x in visible if any(map(spelling.kind, chain(*sheets[x])))] or [*sheets]
    elif str(sheet) in sheets:
        chosen = [str(sheet)]
    else:
        chosen = [title for place, title in enumerate(visible, 1) if str(place) == str(sheet)]
    if len(chosen) != 1:
        titles = ", ".join(repr(x) if x in visible else f"{x!r} (hidden)" for x in sheets)
        raise InputError(f"{name!r} has the sheets {titles}; choose one with --sheet NAME")
    return pd.DataFrame(sheets[chosen[0]], dtype="category")


def _read_text(text: IO[str], separator: str | None, words: bool) -> tuple[pd.DataFrame, str]:
    top = _without_list_marks("".join(islice(text, 10 * TOP)).removeprefix("\ufeff"))
    if not top.strip():
        return pd.DataFrame(), ONE_COLUMN
    top, separator = _with_row_names_headed(top, separator)
    filled = _filled_lines(top)
    if separator is None:
        separator = (words and _even_separator(filled[:TOP])) or _find_separator(filled[:TOP])
    elif separator not in (*SEPARATORS, *SEPARATORS.values()):
        raise InputError(f"--separator must be one of {' '.join(SEPARATORS)}, not {separator!r}")
    separator = SEPARATORS.get(separator, separator)

    rows = _split(filled, separator)
    width = max(map(len, rows))
    if width > WIDEST and len(rows) > 1:
        raise InputError(f"the data have more than {WIDEST:,} columns, which is the limit")
    if width > WIDEST:  # pandas is slow on columns, so stand the line up
        return _read_text(io.StringIO("\n".join(rows[0]) + "\n"), ONE_COLUMN, words)
    # Text either way; as categories, each distinct cell is stored and understood only once.
    types = ["category" if len(set(cells)) < 5 * TOP else str for cells in zip_longest(*rows)]
    # A first row of words keeps pandas from reading a column of categories such as 007 as numbers.
    content, lines = _gather(separator.join(["text"] * width) + "\n" + top, text)
    grid = _parse(content, separator, dict(enumerate(types))).iloc[1:]
    for place, cells in grid.items():
        if columns.has_own_order(cells):  # pandas joins the pieces of a long file as they come
            grid[place] = cells.cat.reorder_categories(cells.cat.categories.sort_values())
        # Two stray quotation marks, such as ditto marks, make one cell of the rows between them.
        if len(grid) < lines - 1 and separator != " ":
            for row in grid.index[cells.str.contains(rf"\n.*\d{re.escape(separator)}\d")]:
                raise InputError(f"row {row} opens a quotation mark that runs into later rows")
    return grid, separator


def _filled_lines(text: str) -> list[str]:
    return [line for line in re.split(r"[\r\n]", text) if line.strip()]


def _without_list_marks(text: str) -> str:
    """A list as typed or pasted, without its punctuation. Each pair of brackets holds one row."""
    lines, groups = _filled_lines(text), _IN_BRACKETS.findall(text)
    if groups and re.fullmatch(r"[\s,;.，、；。()\[\]{}]*", _IN_BRACKETS.sub("", text)):
        text = "\n".join(groups).replace("'", '"') + "\n"
    elif len(lines) == 1:
        text = text.rstrip().rstrip(".。") + "\n"
    else:
        return text
    return re.sub("[，、；]", ",", text)


def _with_row_names_headed(text: str, separator: str | None) -> tuple[str, str | None]:
    """R's write.table gives each row a name, and the header no cell for it. Put in a blank one."""
    lines = _filled_lines(text)[:TOP]
    for mark in "\t,; ":
        header, *rows = _split(lines, mark)
        if set(map(len, rows)) != {len(header) + 1} or any(map(spelling.is_number, header)):
            continue
        names = [row[0] for row in rows]
        quoted = all(re.match(rf'"(?:[^"]|\\"|"")*"({mark}|$)', line) for line in lines)
        # Without quotation marks, a cell too many may be half of 3,6 or of 1 234.
        numbered = mark != "," and len(header) > 1 and len(rows) > 2
        numbered &= names == [str(n + 1) for n in range(len(rows))]
        if numbered or (quoted and len(set(names)) == len(names)):
            return text.replace(lines[0], f'""{mark}{lines[0]}', 1), separator or mark
    return text, separator


def _gather(top: str, rest: IO[str]) -> tuple[io.BytesIO, int]:
    """Take the text piece by piece, so that too many rows are refused before they fill memory."""
    content, lines = io.BytesIO(), 0
    for piece in chain([top], iter(lambda: rest.read(1 << 20), "")):
        if "\0" in piece:  # UTF-16 read as something else; pandas would cut cells short at it
            raise UnicodeError
        lines += piece.count("\n")
        columns.check_size(lines - TOP)
        content.write(piece.encode())
    content.seek(0)
    return content, lines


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
            cause = (
                f"row {int(found[1]) - 1} has more cells than the rows above it; check --separator"
            )
        elif found := re.search(r"string starting at row (\d+)", str(error)):
            cause = f"row {found[1]} opens a quotation mark that is never closed"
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


def _even_separator(lines: list[str]) -> str | None:
    """The rarest mark that cuts most lines into the same number of cells."""
    for mark in "\t;|,":
        width, times = Counter(map(len, _split(lines, mark))).most_common(1)[0]
        if width > 1 and times > len(lines) / 2:
            return mark
    return None


def _find_separator(lines: list[str]) -> str:
    """The separator that leaves most of the text in numbers and flips; the rarer wins a tie."""

    def in_values(mark: str) -> list[int]:
        """For each line that this mark cuts, the letters and digits that then lie in values."""
        rows = (row for row in _split(lines, mark) if len(row) > 1)
        return [sum(map(str.isalnum, "".join(filter(spelling.kind, row)))) for row in rows]

    lines = [line[: 10 * TOP] for line in lines]
    best = max(SEPARATORS.values(), key=lambda mark: sum(in_values(mark)))
    cells = [row[0] for row in _split(lines, ONE_COLUMN) if row]
    values = [cell for cell in cells if spelling.kind(cell)]
    if sum(best not in cell for cell in values) >= sum(map(bool, in_values(best))):
        return ONE_COLUMN
    # Under a header of one name, 3,6 and 1 234 are numbers and not pairs.
    if best in ", " and len(values) > 1 and all(map(spelling.is_number, values)):
        first = cells.index(values[0])
        if first and cells[first:] == values and best not in cells[first - 1]:
            return ONE_COLUMN
    return best
