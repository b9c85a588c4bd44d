"""A table of numbers as a student wrote it, with the digits that each one was given to."""

import io
import math
import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

import numpy as np
import pandas as pd

from ppl_em.data import spelling
from ppl_em.data.files import WORKBOOKS, read_grid
from ppl_em.data.observations import Array
from ppl_em.errors import InputError

Rows = list[list[str]]

MOST_STEPS = 10_000
TOO_MANY = f"there are more than {MOST_STEPS:,} steps, which is the limit"
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
FRACTION = re.compile(r"([-+]?\d{1,99}) */ *([1-9]\d{0,99})")
UNDEFINED = re.compile(r"[-+]?(nan|inf)|0/0|undefined|#(DIV/0|NUM|VALUE)!", re.IGNORECASE)
STEP_HEADER = re.compile("step|iter(ation)?|t", re.IGNORECASE)
STEP_LABEL = re.compile(r"[^\W\d_]+[ =.]*\(?(\d+)\)?[^\W\d_]*:?")  # step 2, t=2, 第2步


@dataclass(frozen=True, eq=False)
class Written:
    headers: list[str]  # empty strings if there is no header
    texts: np.ndarray  # (row, column)
    values: Array  # NaN for a blank
    rounding: Array  # half a unit in the last digit; 0 for a fraction
    numbers: list[int] | None = None  # those of a step column

    def columns(self, places: Iterable[int]) -> Self:
        at = list(places)
        arrays = {name: getattr(self, name)[:, at] for name in ("texts", "values", "rounding")}
        return replace(self, headers=[self.headers[place] for place in at], **arrays)


def read_number(text: str) -> tuple[float, float]:
    """The value of `0.705`, `0,705`, `70.5%` or `43/61 ≈ 0.705`, and half its last digit."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/")
    text = re.split("[=≈]", text)[-1].strip().rstrip(".…")
    if fraction := FRACTION.fullmatch(text):
        return float(Fraction(int(fraction[1]), int(fraction[2]))), 0.0
    bare = text.removesuffix("%").strip().replace(",", "" if "." in text else ".")
    if not NUMBER.fullmatch(bare):
        return math.nan, math.nan
    number = Decimal(bare).scaleb(-2 * text.endswith("%"))
    return float(number), 0.5 * 10.0 ** int(number.as_tuple().exponent)


def read_rows(source: Any) -> Rows:
    """The header, which may be blank, and the rows of numbers below it.

    They come from a file, a data frame, `fit.trace`, or rows of numbers or of their text.
    """
    if isinstance(source, str | os.PathLike):
        rows = _file_rows(source)
    else:
        rows = [[_text(cell) for cell in row] for row in _object_rows(source)]
    width = max(map(len, rows), default=0)
    return _without_titles([row + [""] * (width - len(row)) for row in rows])


def transposed(rows: Rows) -> Rows:
    return _without_titles([[*column] for column in zip(*rows, strict=True)])


def _without_titles(rows: Rows) -> Rows:
    filled = [place for place, row in enumerate(rows) if _count_numbers(row) > 1]
    if not filled:
        raise InputError("the steps hold no table of numbers; give a row for each step")
    if len(filled) > MOST_STEPS + 1:
        raise InputError(TOO_MANY)
    above = [row for row in rows[: filled[0]] if sum(any(map(str.isalpha, c)) for c in row) > 1]
    # A last row that was only begun still counts.
    body = [
        row
        for row in rows[filled[0] :]
        if _count_numbers(row) or any(map(UNDEFINED.fullmatch, row))
    ]
    return [above[-1] if above else [""] * len(body[0]), *body]


def as_table(rows: Rows) -> Written:
    header, *body = rows
    texts = np.array(body, dtype=object)
    values, rounding = np.array([[*map(read_number, row)] for row in body]).transpose(2, 0, 1)
    table = Written(header, texts, values, rounding)
    steps = ~(values % 1 > 0).any(axis=0) & [bool(STEP_HEADER.fullmatch(name)) for name in header]
    table = table.columns(np.argsort(~steps, stable=True))
    table = _without_step_column(table.columns(np.flatnonzero((texts != "").any(axis=0))))
    figures = np.isfinite(table.values) | np.vectorize(_is_figures, otypes=[bool])(table.texts)
    table = table.columns(np.flatnonzero(figures.any(axis=0)))  # remarks go
    for row, column in np.argwhere(~np.isfinite(table.values)):
        text = table.texts[row, column]
        if not (spelling.is_missing(text) or text in "–—" or UNDEFINED.fullmatch(text)):
            date = "; a spreadsheet may have made a date of a fraction"
            raise InputError(
                f"{spelling.quoted(text)} in the steps is not a number"
                + date * bool(re.search(r"\d-\d\d-\d|\d-[A-Z][a-z]{2}", text))
            )
    return table


def _is_figures(text: str) -> bool:
    """Such as (3.4), which is no remark even though it cannot be read."""
    return bool(re.fullmatch(r"\W*\d+[.,]\d+\W*", text))


def _count_numbers(row: list[str]) -> int:
    return sum(math.isfinite(read_number(cell)[0]) for cell in row)


def _text(cell: Any) -> str:
    return "" if cell is None or cell is pd.NA else str(cell).strip()


def _object_rows(source: Any) -> list[Any]:
    if hasattr(source, "to_dicts"):  # Polars
        source = source.to_dicts()
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source, dtype=object)
    except (TypeError, ValueError):
        raise InputError("the steps must be a file, a table or a step function") from None
    if frame.index.name is not None:
        frame = frame.reset_index(allow_duplicates=True)
    header = [name if isinstance(name, str) else "" for name in frame.columns]
    return [header, *zip(*(column.to_numpy() for _, column in frame.items()), strict=True)]


def _file_rows(source: str | os.PathLike[str]) -> Rows:
    """The cells, split at whichever separator leaves the most numbers whole."""
    piped = sys.stdin.buffer.read() if source == "-" and sys.stdin else b""

    def split(separator: str | None) -> Rows:
        file = io.BytesIO(piped) if source == "-" else source
        try:
            grid, _ = read_grid(file, "utf-8", None, separator)
        except InputError as error:
            if "--encoding" not in str(error):
                raise
            raise InputError(
                "the steps are not UTF-8 text; save them as CSV UTF-8 or .xlsx"
            ) from None
        grid = grid[(grid != "").any(axis=1)]
        if len(grid) > 2 * MOST_STEPS:
            raise InputError(TOO_MANY)
        return [[_text(cell) for cell in row] for row in grid.astype(object).fillna("").to_numpy()]

    if str(source).lower().endswith(WORKBOOKS):
        return split(None)
    tables = [split("none")]
    for separator in ("tab", ";", "|", ",", "space"):
        with suppress(InputError):  # the rows form no table with this one
            tables.append(split(separator))

    def whole_numbers(rows: Rows) -> int:
        cells = [cell for row in rows[:50] for cell in row if re.search(r"[\d|;]", cell)]
        return 2 * _count_numbers(cells) - len(cells) if _count_numbers(cells) else -MOST_STEPS

    return max(tables, key=whole_numbers)


def _without_step_column(table: Written) -> Written:
    """A first column that counts up from 0 or 1 numbers the steps. pandas may write two."""
    labels = [STEP_LABEL.sub(r"\1", text) for text in table.texts[:, 0]]
    if not re.search(r"\d", labels[0]) or re.match(r"[^\W\d]", labels[0]):  # such as "start"
        labels[0] = "0"
    numbers = [read_number(label)[0] for label in labels]
    whole = all(number.is_integer() for number in numbers)
    if len(table.headers) < 3 or not (whole and numbers[0] in (0, 1) and all(np.diff(numbers) > 0)):
        return table
    if numbers[-1] > MOST_STEPS:
        raise InputError(TOO_MANY)
    rest = table.columns(range(1, len(table.headers)))
    return _without_step_column(replace(rest, numbers=[*map(int, numbers)]))
