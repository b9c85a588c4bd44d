"""One column as numbers, trials or labels. A bad cell is refused, naming its row.

A column is a Series whose index holds the row numbers. Each distinct cell is read only once.
"""

import re
import shlex
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppl_em.data import spelling
from ppl_em.data.arrays import UNKNOWN, Array, Indices
from ppl_em.data.spelling import Meaning, NumberStyle, quoted
from ppl_em.errors import InputError
from ppl_em.phrases import counted

Gaps = dict[str, NDArray[np.bool_]]  # for each column, the rows in which it has no value

PEEK = 400  # cells that are enough to choose the quicker of two equal ways
EXACT_DIGITS = 15  # a float may lose the end of a longer number


class Incomplete(InputError):
    """Rows lack a value that is needed. `--drop-missing` leaves them out, and reads the rest."""

    def __init__(self, message: str, gaps: Gaps | None = None) -> None:
        super().__init__(message)
        self.gaps = gaps or {}


def distinct_texts(column: pd.Series) -> tuple[NDArray, list[str]]:
    """Each row's code, and the text for each code. A missing cell is the empty text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, column.cat.categories
    else:  # objects become text first, or lists could not be hashed and True would equal 1
        cells = column.map(str, na_action="ignore") if column.dtype == object else column
        codes, levels = pd.factorize(cells)
    texts = [str(level).strip() for level in levels.tolist()]
    return codes, [*texts, ""] if codes.min(initial=0) < 0 else texts  # code -1 finds the last


def cells_matching(column: pd.Series, pattern: str) -> NDArray[np.bool_]:
    """The rows whose text, without the spaces around it and in any case, is this pattern."""
    # Where cells seldom repeat, nothing is gained by finding the distinct ones.
    if (
        isinstance(column.dtype, pd.StringDtype)
        and 2 * len(set(column.iloc[:PEEK].tolist())) > PEEK
    ):
        return column.str.strip().str.fullmatch(pattern, case=False, na=False).to_numpy(dtype=bool)
    codes, texts = distinct_texts(column)
    found = np.array([bool(re.fullmatch(pattern, text, re.I)) for text in texts], dtype=bool)
    return found[codes] if found.any() else np.zeros(len(column), dtype=bool)


def cells_meaning(column: pd.Series, meanings: Collection[Meaning]) -> NDArray[np.bool_]:
    """The rows that hold one of these numbers or words. The empty word stands for a blank."""
    wanted = [each for each in meanings if isinstance(each, float)]
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float)
        return np.isin(values, wanted) | (np.isnan(values) & ("" in meanings))
    codes, texts = distinct_texts(column)
    # Only words are quick to compare, and most often only words are looked for.
    found = [(spelling.meaning(text) if wanted else text.casefold()) in meanings for text in texts]
    return np.array(found, dtype=bool)[codes]


def refuse(column: pd.Series, bad: NDArray[np.bool_], cause: str) -> None:
    """Name the first bad row, if there is one."""
    if bad.any():
        raise InputError(f"{_first_cell(column, bad)}, {cause}")


def _first_cell(column: pd.Series, bad: NDArray[np.bool_]) -> str:
    position = int(bad.argmax())
    cell = column.iloc[position]
    blank = pd.isna(cell) is True or not str(cell).strip()
    said = "is blank" if blank else f"holds {quoted(cell)}"
    return f"row {column.index[position]}: column {quoted(column.name)} {said}"


def refuse_gaps(rows: pd.DataFrame, gaps: Gaps, cause: str) -> None:
    """Name the first row with a gap, if there is one."""
    if gaps := {name: each for name, each in gaps.items() if each.any()}:
        first = min(gaps, key=lambda name: gaps[name].argmax())
        incomplete = counted(int(np.any([*gaps.values()], axis=0).sum()), "row")
        raise Incomplete(
            f"{_first_cell(rows[first], gaps[first])}, {cause}; complete the {incomplete} with a "
            "missing value, or give --drop-missing to leave such rows out",
            gaps,
        )


def has_own_order(column: pd.Series) -> bool:
    """Whether the user put a categorical's levels in order. Left to itself, pandas sorts them."""
    if not isinstance(dtype := column.dtype, pd.CategoricalDtype):
        return False
    return bool(dtype.ordered or not dtype.categories.is_monotonic_increasing)


def refuse_two_spellings(column: pd.Series, otherwise: str) -> None:
    """Oslo beside OSLO is most often a slip, but may be another name."""
    if column.dtype.kind != "O":
        return
    codes, texts = distinct_texts(column)
    times = np.bincount(codes % len(texts), minlength=len(texts))
    commonest: dict[str, str] = {}
    for code in np.argsort(-times, kind="stable")[: np.count_nonzero(times)]:
        text = spelling.tidy(texts[code])
        if (usual := commonest.setdefault(spelling.folded(text), text)) != text:
            cause = f"and another row {quoted(usual)}; spell them alike, or {otherwise}"
            refuse(column, codes == code, f"{cause} if they differ")


def _spread(column: pd.Series, codes: NDArray, values: Array, cause: str) -> NDArray:
    """A value for each row from one for each code, refusing the first that is not finite."""
    unread = ~np.isfinite(values)
    if unread.any() and (bad := unread[codes]).any():
        if (gaps := cells_meaning(column, spelling.MISSING))[bad.argmax()]:
            refuse_gaps(column.to_frame(), {str(column.name): gaps}, cause)
        refuse(column, bad, cause)
    # Small whole numbers take half the memory, and two of them can still be added.
    if not unread.any() and (np.abs(values) <= 1e9).all() and not (values % 1).any():
        return values.astype(np.int32)[codes]
    return values[codes]


def numbers(column: pd.Series, style: NumberStyle, *, whole: bool = False) -> Array:
    cause = "but a number is needed"
    if column.dtype.kind in "biuf" or _is_plain(column, style):
        with suppress(ValueError, TypeError):  # a slip: the reading below names its row
            values = column.to_numpy(dtype=float)
            if np.isfinite(values).all():
                return values
    codes, texts = distinct_texts(column)
    if style.decimal:
        values = np.array([spelling.number(text, style.decimal) for text in texts])
        return _spread(column, codes, values, f"{cause} (with --decimal {style.decimal!r})")

    point = np.array([spelling.number(text, ".") for text in texts])
    if _reads_only_with_a_point(texts, point):
        return _spread(column, codes, point, cause)
    comma = np.array([spelling.number(text, ",") for text in texts])
    if (np.isnan(point) & np.isfinite(comma)).any():
        return _spread(column, codes, comma, cause)

    # Every cell can be read both ways: 1,234 and 1.234 are the ones on which they differ.
    differ = np.isfinite(point) & (point != comma)
    if differ.any():
        has_comma = any("," in text for text, both in zip(texts, differ, strict=True) if both)
        if whole:
            settled = (comma[differ] % 1 != 0).all() if has_comma else (point[differ] % 1).any()
        else:
            settled = not has_comma
        if style.semicolons or not settled:
            advice = "give --decimal . or --decimal ,"
            refuse(column, differ[codes], f"where the mark may be decimal or thousands; {advice}")
    return _spread(column, codes, point, cause)


def as_values(column: pd.Series, style: NumberStyle) -> pd.Series:
    """A file's column as numbers, with NaN for those missing, if it holds nothing else."""
    if column.dtype.kind != "O":  # a formula has read it already
        return column
    codes, texts = distinct_texts(column)
    given = np.array([not spelling.is_missing(text) for text in texts])
    cells = pd.Series(texts, dtype=str)[given]
    like_an_id = cells.str.fullmatch(rf"0\d+|\d{{{EXACT_DIGITS + 1},}}").any()
    if given.any() and not like_an_id:
        with suppress(InputError):
            values = np.full(len(texts), np.nan)
            values[given] = numbers(cells, style)
            whole = ((values == values.round()) & (np.abs(values) < 10**EXACT_DIGITS)).all()
            return pd.Series(values.astype(np.int64 if whole else float)[codes], column.index)
    return column.astype(str).mask(cells_matching(column, ""))


def _is_plain(column: pd.Series, style: NumberStyle) -> bool:
    """Whether a point can only be decimal in this text, which can then be converted at once."""
    if not isinstance(column.dtype, pd.StringDtype) or style.decimal == ",":
        return False
    decimal = column.iloc[:PEEK].str.fullmatch(r"-?\d+\.(?:\d\d?|\d{4,})", na=False).any()
    return decimal or not column.str.contains(".", regex=False, na=False).any()


def _reads_only_with_a_point(texts: list[str], point: Array) -> bool:
    readable = (text for text, value in zip(texts, point, strict=True) if np.isfinite(value))
    return any(np.isnan(spelling.number(text, ",")) for text in readable)


def trials(column: pd.Series, *, blank_is_no_flip: bool = False) -> tuple[Array, Array]:
    """Heads and flips of each row, from cells such as H, HHT, 0011 and 7/10."""
    codes, texts = distinct_texts(column)
    pairs = [(0, 0) if blank_is_no_flip and not text else spelling.trial(text) for text in texts]
    heads, flips = np.array([pair or (np.nan, np.nan) for pair in pairs], dtype=float).T
    cause = "but flips are needed, such as H, tails, 1, HHT or 7/10"
    return _spread(column, codes, heads, cause), flips[codes]


def labels(
    column: pd.Series, unlabelled: str | int | None
) -> tuple[Indices, tuple[str, ...], tuple[str, ...]]:
    """Each row's position among the distinct labels, or UNKNOWN; those labels in order; and notes.

    `unlabelled` marks a row whose component is unknown, as a blank does. By default it is -1.
    """
    errors = cells_matching(column, spelling.SPREADSHEET_ERROR)
    refuse(column, errors, "but a label or a blank is needed")
    codes, texts = distinct_texts(column)
    texts = [label(text) for text in texts]
    used = {texts[code] for code in pd.unique(codes)}
    mark = "-1" if unlabelled is None else label(str(unlabelled))
    if unlabelled is None and {"0", "1"} & used:  # beside plain numbers, -1 as accounts spell it
        mark = min(used & {"(1)", "1-"}, default=mark)
    names = tuple(text for text in dict.fromkeys(texts) if text in used and text not in (mark, ""))
    if not has_own_order(column):
        names = tuple(sorted(names, key=natural_order))
    notes: tuple[str, ...] = ()
    if mark and mark in used:
        marked = np.array([text == mark for text in texts])[codes]
        others = [spelling.number(name, ".") for name in names]
        # Classes are often coded -1 and 1; and where blanks mark the unknown, -1 need not.
        doubtful = others == [1] or any(n < 0 for n in others) or "" in used or mark != "-1"
        if unlabelled is None and doubtful:
            option = f"--unlabelled={shlex.quote(mark)}"
            advice = f"give {option} if it means unknown, or --unlabelled= if it is a class"
            refuse(column, marked, f"which may be a class or mean unknown; {advice}")
        notes = (
            f"Rows labelled {quoted(mark)} are taken as unlabelled: {marked.sum():,}. "
            "If that is a class, give --unlabelled= with nothing after it.",
        )
    positions = {name: position for position, name in enumerate(names)}
    found = np.array([positions.get(text, UNKNOWN) for text in texts], dtype=np.intp)
    return found[codes], names, notes


def label(text: str) -> str:
    """One spelling for a whole number, and the empty text for a missing label."""
    if text in ("NA", "N/A", "#N/A", "NaN", "nan", "?"):
        return ""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", re.sub(r"^[−－](?=\d)", "-", text))


def natural_order(label: str) -> tuple[float, list[str | float], str]:
    """Numbers by their value, then text, with "coin 2" before "coin 10"."""
    value = spelling.number(label, ".")
    parts = re.split(r"(\d+)", label.casefold())
    runs = [float(part) if place % 2 else part for place, part in enumerate(parts)]
    return np.inf if np.isnan(value) else value, runs, label
