"""A table of steps as a student wrote it, with the digits that each number was given to.

How it is read never depends on whether its numbers are right.
"""

import csv
import math
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.data import spelling
from ppl_em.data.files import file_name, is_workbook, opened, read_workbook
from ppl_em.errors import InputError
from ppl_em.teaching.columns import LIKELIHOOD, names_parameters

Rows = list[list[str]]

MOST_STEPS = 10_000
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
FRACTION = re.compile(r"([-+]?\d{1,99}) */ *([1-9]\d{0,99})")
UNDEFINED = re.compile(r"(?i)[-+]?(nan|inf)|0/0|undefined|#[A-Z/0]+[!?]")
FIGURES = re.compile(r"(?i)^\W*\d|\d[.,]\d+$|^#|^nan$")  # no remark, even if it is no number
STEP = "step|iter(?:ation)?|t|schritt|étape|paso|第"
STEP_HEADER = re.compile(rf"(?i){STEP}")
STEP_LABEL = re.compile(rf"(?i)(?:start|init|initial|(?:{STEP})[ =.#]*\(?(\d{{1,9}})\)?步?):?")
# What our handouts put around a number, in LaTeX, Markdown or HTML; and brackets around a row.
MARKUP = re.compile(r"\\hline|\\hspace\*\{\w+\}|\\\\|[${}]|</?[a-z][^<>]*>|^ *[(\[]+|[)\]]+,? *$")


@dataclass(frozen=True, eq=False)
class Written:
    headers: list[str]  # empty strings if there is no header
    texts: np.ndarray  # (row, column)
    numbers: list[int]  # of each row's step; from 1, if the table gives none
    labelled: bool  # whether those are words such as `step 1`, and not a count of the rows


def read_number(text: str) -> tuple[float, float]:
    """The value of `0.705`, `0,705`, `70.5%` or `43/61 ≈ 0.705`, and half its last digit.

    An answer such as `#DIV/0!` is infinite, and so wrong. Anything else that is no number is NaN.
    """
    if UNDEFINED.fullmatch(text):
        return math.inf, 0.0
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/")
    text = re.split("[=≈]", text)[-1].strip().rstrip(".…")
    if fraction := FRACTION.fullmatch(text):
        return int(fraction[1]) / int(fraction[2]), 0.0
    bare = text.removesuffix("%").strip().replace(",", "" if "." in text else ".")
    if not NUMBER.fullmatch(bare):
        return math.nan, math.nan
    number = Decimal(bare).scaleb(-2 if text.endswith("%") else 0)
    return float(number), 0.5 * 10.0 ** int(number.as_tuple().exponent)


def is_number(text: str) -> bool:
    return not math.isnan(read_number(text)[0])


def read_table(source: Any) -> Written:
    """From a file, a data frame, `fit.trace`, or rows of numbers or of their text."""
    rows = _file_rows(source) if isinstance(source, str | os.PathLike) else _object_rows(source)
    rows = [row for row in rows if re.search(r"\w", "".join(row))]  # not blank lines or rules
    table = _labelled(rows) or _unlabelled(rows)
    if table.numbers[-1] > MOST_STEPS + (not table.labelled):
        raise InputError(f"there are more than {MOST_STEPS:,} steps, which is the limit")
    if (np.diff(table.numbers) <= 0).any():
        raise InputError("a step has two rows, or the steps are out of order")
    return table


def _labelled(rows: Rows) -> Written | None:
    """The rows that are labelled `start`, `step 1` and so on, whatever stands around them."""
    found = []
    for above, row in zip([[], *rows], rows, strict=False):
        at = next((at for at, cell in enumerate(row) if cell and not cell.isdigit()), 0)
        label, cells = STEP_LABEL.fullmatch(row[at]), row[at + 1 :]
        if label and (any(map(is_number, cells)) or not any(cells)):
            found.append((above[at:], int(label[1] or 0), cells))
    # Beside a step's answers, its label alone is the heading of some working.
    answered = {number for _, number, cells in found if any(cells)}
    found = [(above, n, cells) for above, n, cells in found if any(cells) or n not in answered]
    numbers, body = [number for _, number, _ in found], [cells for *_, cells in found]
    if not any(numbers):
        return None
    header = found[0][0] or [""]
    # Between spaces, a blank over the labels leaves no cell.
    one_more = len(header) > max(map(len, body)) and not LIKELIHOOD.search(header[-1])
    if one_more or not header[0] or STEP_HEADER.fullmatch(header[0]):
        header = header[1:]
    return _table(header, body, numbers)


def _unlabelled(rows: Rows) -> Written:
    counts = [sum(map(is_number, row)) for row in rows]
    first = next((at for at, count in enumerate(counts) if count > 1), None)
    if first is None:
        raise InputError("there is no table of numbers; give a row for each step")
    header = rows[first - 1] if first else []
    body = [
        row
        for row, count in zip(rows[first:], counts[first:], strict=True)
        if 2 * count >= sum(map(bool, row))  # not a remark
    ] or [rows[first]]
    if names_parameters(next(filter(None, row)) for row in body):  # a column for each step
        labels = [header] if any(map(STEP_LABEL.fullmatch, header)) else []
        turned = [row for row in _padded([*labels, *body]).T.tolist() if any(row)]
        return _labelled(turned) or _table(turned[0], turned[1:])
    return _table(header, body)


def _padded(rows: Rows) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([[*row, *[""] * (width - len(row))] for row in rows], dtype=object)


def _table(header: list[str], body: Rows, numbers: list[int] | None = None) -> Written:
    """Without the columns that number the steps, and those that hold only remarks or nothing."""
    cells = _padded([header, *body])
    kept: list[int] = []
    labelled = numbers is not None
    for at, (name, *texts) in enumerate(cells.T):
        counted = [re.sub(r"(?i)^start$|\.0$", "", text) or "0" for text in texts]
        steps = [int(text[:9]) for text in counted if text.isdecimal()]
        whole = len(steps) == len(texts) and any(texts)
        counts_up = whole and steps[0] < 2 and steps == sorted(steps)
        if counts_up and not labelled and (not kept or STEP_HEADER.fullmatch(name)):
            numbers = numbers or steps
        elif LIKELIHOOD.search(name) or any(FIGURES.search(text) for text in texts):
            kept.append(at)
    return Written([*cells[0, kept]], cells[1:, kept], numbers or [*range(1, len(cells))], labelled)


def check_numbers(texts: Iterable[str]) -> None:
    for text in texts:
        if not (is_number(text) or spelling.is_missing(text) or text in "–—"):
            message = f"{spelling.quoted(text)} in the steps is not a number"
            if re.search(r"\d-\d\d-\d|\d-[A-Z][a-z]{2}", text):
                message += "; a spreadsheet may have made a date of a fraction"
            raise InputError(message)


def _text(cell: Any) -> str:
    return "" if np.all(pd.isna(cell)) else str(cell).strip()


def _object_rows(source: Any) -> Rows:
    if hasattr(source, "to_dicts"):  # Polars
        source = source.to_dicts()
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source, dtype=object)
    except (TypeError, ValueError):
        raise InputError("the steps must be a file, a table or a step function") from None
    if frame.index.name is not None or frame.index.dtype.kind != "i":
        frame = frame.reset_index(allow_duplicates=True)
    header = [name if isinstance(name, str) else "" for name in frame.columns]
    rows = zip(*(map(_text, column.to_numpy()) for _, column in frame.items()), strict=True)
    return [header, *map(list, rows)]


def _file_rows(source: str | os.PathLike[str]) -> Rows:
    with opened(source) as stream:
        if is_workbook(source):  # a student's working may have a sheet of its own
            sheets, _ = read_workbook(stream, file_name(source), decimal=".")
            return [row for rows in sheets.values() for row in rows]
        content = stream.read()
    if b"\0" in content:
        raise InputError("this is neither UTF-8 text nor a workbook; save it as CSV UTF-8 or .xlsx")
    # Numbers are the same in any code page, so a name or a remark in another does no harm.
    text = content.decode("utf-8-sig", errors="replace")
    text = re.sub(r"\s*</t[dh]>\s*", "\t", text).replace("</tr>", "\n")  # a table in HTML
    return [_cells(MARKUP.sub("", line)) for line in text.splitlines()]


def _cells(line: str) -> list[str]:
    """A line is cut at the mark that sets most numbers apart, or with no mark at its spaces."""
    line = line[: csv.field_size_limit() // 2].replace("，", ",")
    decimal_commas = re.search(r"\d,\d+ +-?\d+,\d", line)  # as in 0,5 0,8
    ways = []
    for mark in "\t|&;" if decimal_commas else "\t|&;,":
        if mark in line:
            marked = re.sub(r"^([\w ]+): +(?=-?\d)", rf"\1{mark}", line)  # as in step 1: 0.5, 0.8
            ways.append([cell.strip() for cell in next(csv.reader([marked], delimiter=mark))])
    if ways:
        return max(ways, key=lambda cells: (sum(map(is_number, cells)), len(cells)))
    line = re.sub(r" *([=≈/]) *", r"\1", line)
    return re.findall(rf"(?i)^ *(?:{STEP}) \d+(?![\d.,]):?|log lik\S*|\S+", line.strip())
