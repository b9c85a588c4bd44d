"""One column as numbers, trials or categories. A bad cell is refused, naming its row.

A column is a Series whose index holds the row numbers. Each distinct cell is read only once.
"""

import re
import shlex
from collections.abc import Callable, Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from ppl_em.data import spelling
from ppl_em.data.arrays import Array, Indices, Mask
from ppl_em.data.spelling import Meaning, NumberStyle, if_code, quoted
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.phrases import counted

Gaps = dict[str, Mask]  # for each column, the rows in which it has no value

PEEK = 400  # cells that are enough to choose the quicker of two equal ways
MOST_LISTED = 5  # rows that a note names
LIKE_AN_ID = r"0\d+|\d{16,}"  # as a number, it would lose its first or last digits


class Incomplete(InputError):
    """Rows lack a value that is needed. `--drop-missing` leaves them out, and reads the rest."""

    def __init__(self, message: str, gaps: Gaps | None = None) -> None:
        super().__init__(message)
        self.gaps = gaps or {}

    def left_out(self, rows: Indices) -> tuple[Mask, str]:
        """The rows with a gap, and a sentence on leaving them out."""
        incomplete = np.any([*self.gaps.values()], axis=0)
        names = " or ".join(map(quoted, self.gaps))
        if incomplete.all():
            raise InputError(f"every row lacks {names}, so none is left") from None
        return incomplete, (
            f"Left out {counted(len(rows[incomplete]), 'row')} of {len(rows):,} with no value in "
            f"{names}: {numbered(rows[incomplete])}."
        )


def check_size(rows: int) -> None:
    if rows > LIMITS["rows"]:
        raise InputError(
            f"the data have more than {LIMITS['rows']:,} rows, which is the limit; "
            "list equal rows once, with a count column"
        )


def numbered(rows: Collection[int]) -> str:
    listed = ", ".join(map(str, np.asarray(rows)[:MOST_LISTED]))
    if len(rows) > MOST_LISTED:
        listed += f" and {len(rows) - MOST_LISTED:,} more"
    return f"rows {listed}" if len(rows) > 1 else f"row {listed}"


def without_unused_text(rows: pd.DataFrame) -> pd.DataFrame:
    """Forget the cells of rows that were left out, which a column of categories still lists."""
    rows = rows.copy(deep=False)
    for name in rows.columns[rows.dtypes == "category"]:
        cells = rows[name].array
        rows[name] = cells.set_categories(cells.unique().remove_unused_categories().categories)
    return rows


def distinct_texts(column: pd.Series) -> tuple[Indices, list[str]]:
    """Each row's code, and the text for each code. A missing cell is the empty text."""
    if column.dtype == "category":
        codes, levels = column.array.codes, column.cat.categories
    else:  # objects become text first, or lists could not be hashed and True would equal 1
        cells = column.map(str, na_action="ignore") if column.dtype == object else column
        codes, levels = pd.factorize(cells)
    texts = [str(level).strip() for level in levels.tolist()]
    if codes.min(initial=0) < 0:
        return np.where(codes < 0, len(texts), codes), [*texts, ""]
    return codes, texts


def _cells_where(column: pd.Series, test: Callable[[str], object]) -> Mask:
    codes, texts = distinct_texts(column)
    found = np.array([bool(test(text)) for text in texts])
    return found[codes] if found.any() else np.zeros(len(column), bool)


def cells_matching(column: pd.Series, pattern: str) -> Mask:
    """The rows whose text, without the spaces around it and in any case, is this pattern."""
    # Where cells seldom repeat, nothing is gained by finding the distinct ones.
    if isinstance(column.dtype, pd.StringDtype) and 2 * column.iloc[:PEEK].nunique() > PEEK:
        return column.fillna("").str.strip().str.fullmatch(f"(?:{pattern})", False).to_numpy(bool)
    return _cells_where(column, re.compile(pattern, re.IGNORECASE).fullmatch)


def cells_meaning(column: pd.Series, meanings: Collection[Meaning] = spelling.MISSING) -> Mask:
    """The rows that hold one of these numbers or words. The empty word stands for a blank."""
    wanted = [each for each in meanings if isinstance(each, float)]
    if column.dtype.kind in "biuf":
        values = column.to_numpy(float)
        return np.isin(values, wanted) | (np.isnan(values) & ("" in meanings))
    if not wanted:  # words alone are much quicker to find
        return cells_matching(column, "|".join(re.escape(str(word)) for word in meanings))
    return _cells_where(column, lambda text: spelling.meaning(text) in meanings)


def refuse(column: pd.Series, bad: Mask, cause: str) -> None:
    """Name the first bad row, if there is one."""
    if bad.any():
        raise InputError(f"{_first_cell(column, bad)}, {cause}")


def _first_cell(column: pd.Series, bad: Mask) -> str:
    cell = column.iloc[bad.argmax()]
    said = "is blank" if pd.isna(cell) is True or not str(cell).strip() else f"holds {quoted(cell)}"
    return f"row {column.index[bad.argmax()]}: column {quoted(column.name)} {said}"


def refuse_gaps(rows: pd.DataFrame, gaps: Gaps, cause: str) -> None:
    """Name the first row with a gap, if there is one."""
    if gaps := {name: each for name, each in gaps.items() if each.any()}:
        first = min(gaps, key=lambda name: gaps[name].argmax())
        incomplete = counted(len(rows[np.any([*gaps.values()], axis=0)]), "row")
        raise Incomplete(
            f"{_first_cell(rows[first], gaps[first])}, {cause}; complete the {incomplete} with a "
            "missing value, or give --drop-missing to leave such rows out",
            gaps,
        )


def _by_row(column: pd.Series, codes: Indices, values: Array, cause: str) -> Array:
    """A value for each row from one for each code, refusing the first that is not finite."""
    if not np.isfinite(values).all():
        bad, gaps = ~np.isfinite(values[codes]), cells_meaning(column)
        if gaps[bad.argmax()]:
            refuse_gaps(column.to_frame(), {column.name: gaps}, cause)
        refuse(column, bad, cause)
    return compact(values)[codes]


def compact(values: Array) -> Array:
    """Small whole numbers take half the memory as integers, and two of them can still be added."""
    small = (abs(values) <= 1e9).all() and not (values % 1).any()
    return values.astype("int32") if small else values


def numbers(column: pd.Series, style: NumberStyle, whole: bool = False) -> Array:
    if column.dtype.kind in "biuf" or _is_plain(column, style):
        with suppress(ValueError, TypeError):  # a slip: the reading below names its row
            if np.isfinite(values := column.to_numpy(float)).all():
                return values
    codes, texts = distinct_texts(column)
    cause = "but a number is needed" + (" (see --decimal)" if style.decimal else "")
    if not (mark := style.decimal or spelling.decimal_mark(texts)):
        # The cells read both ways. Unless they say otherwise, 1.234 is a fraction; and where whole
        # numbers are needed, 1,234 is one.
        doubtful = "[.．,]..." if style.semicolons else "([.．]...|,000)" if whole else ",..."
        doubt = "where the mark may be decimal or thousands; give --decimal . or --decimal ,"
        marked = re.compile(rf"\W?\d+{doubtful}").fullmatch
        refuse(column, _cells_where(column, lambda x: marked(x) and spelling.is_number(x)), doubt)
    values = np.array([spelling.number(text, mark or ".") for text in texts])
    return _by_row(column, codes, values, cause)


def _is_plain(column: pd.Series, style: NumberStyle) -> bool:
    """Whether a point can only be decimal in this text, which can then be converted at once."""
    if not isinstance(column.dtype, pd.StringDtype) or style.decimal == ",":
        return False
    decimal = column.iloc[:PEEK].str.fullmatch(r"-?\d+\.(?:\d\d?|\d{4,})").any()
    return decimal or not column.str.contains(".", regex=False).any()


def as_values(column: pd.Series, style: NumberStyle) -> pd.Series:
    """A file's column as numbers, with NaN for those missing, if it holds nothing else."""
    if column.dtype.kind != "O":  # a formula has read it already
        return column
    given = column[~cells_meaning(column)]
    if len(given) and not cells_matching(given, LIKE_AN_ID).any():
        with suppress(InputError):
            values = numbers(given, style)
            whole = not (values % 1).any() and np.abs(values).max() < 1e15
            return pd.Series(values, given.index, np.int64 if whole else float).reindex_like(column)
    return column.astype(str).mask(cells_matching(column, ""))


def possible_codes(*columns: Array) -> list[str]:
    """A note on each extreme such as -99 that is further from the rest than they are wide."""
    notes = {}
    for column in columns:
        for extreme in filter(if_code, (np.fmin.reduce(column), np.fmax.reduce(column))):
            rest = column[(column != extreme) & ~np.isnan(column)]
            if len(rest) > 1 and abs(rest - extreme).min() > np.ptp(rest):
                notes[extreme] = f"{extreme:.16g} is far from the rest{if_code(extreme)}."
    return list(notes.values())


def trials(column: pd.Series, blank_is_no_flip: bool = False) -> tuple[Array, Array]:
    """Heads and flips of each row, from cells such as H, HHT, 0011 and 7/10."""
    codes, texts = distinct_texts(column)
    pairs = [(0, 0) if blank_is_no_flip and not text else spelling.trial(text) for text in texts]
    heads, flips = np.array([pair or (np.nan, np.nan) for pair in pairs], dtype=float).T
    cause = "but flips are needed, such as H, tails, 1, HHT or 7/10"
    return _by_row(column, codes, heads, cause), flips[codes]


def has_own_order(column: pd.Series) -> bool:
    """Whether the user put a categorical's levels in order. Left to itself, pandas sorts them."""
    return column.dtype == "category" and (
        column.cat.ordered or not column.cat.categories.is_monotonic_increasing
    )


def categories(column: pd.Series) -> tuple[Indices, list[str]]:
    """Each row's place among the levels, and these in a categorical's order, or sorted."""
    codes, texts = distinct_texts(column)
    whole = column.dtype.kind in "iu" and "" not in texts  # then there is less to do
    if not whole:
        texts = list(map(spelling.label, texts))
        failed = np.array([bool(re.fullmatch(spelling.SPREADSHEET_ERROR, x)) for x in texts])
        refuse(column, failed[codes], "but a name is needed")
    levels = list(dict.fromkeys(texts))
    if column.dtype != "category":
        levels.sort(key=int if whole else spelling.natural_order)
    return pd.Index(levels).get_indexer(texts)[codes], levels


def refuse_two_spellings(column: pd.Series, otherwise: str) -> None:
    """Oslo beside OSLO is most often a slip, but may be another name."""
    if column.dtype.kind != "O":
        return
    codes, texts = distinct_texts(column)
    commonest: dict[str, str] = {}
    for code in np.argsort(-np.bincount(codes), kind="stable"):
        text = spelling.tidy(texts[code])
        if (usual := commonest.setdefault(spelling.folded(text), text)) != text:
            cause = f"and another row {quoted(usual)}; spell them alike, or {otherwise}"
            refuse(column, codes == code, f"{cause} if they differ")


def labels(
    column: pd.Series, unlabelled: str | int | None, notes: list[str]
) -> tuple[Indices, tuple[str, ...]]:
    """Each row's place among the labels, or UNKNOWN (-1); and those labels in order.

    `unlabelled` marks a row whose component is unknown, as a blank does. By default it is -1.
    """
    places, used = categories(column)
    mark = "-1" if unlabelled is None else spelling.label(str(unlabelled))
    if unlabelled is None and ("0" in used or "1" in used):  # -1 as accounts spell it
        mark = min({"(1)", "1-"}.intersection(used), default=mark)
    names = [name for name in used if name not in (mark, "")]
    if not has_own_order(column):
        names.sort(key=spelling.natural_order)
    if mark and mark in used:
        marked = places == used.index(mark)
        others = [spelling.number(name, ".") for name in names]
        # Classes are often coded -1 and 1; and where blanks mark the unknown, -1 need not.
        doubtful = others == [1] or any(n < 0 for n in others) or "" in used or mark != "-1"
        if unlabelled is None and doubtful:
            cause = (
                f"which may be a class or mean unknown; give --unlabelled={shlex.quote(mark)} "
                "if it means unknown, or --unlabelled= if it is a class"
            )
            refuse(column, marked, cause)
        notes.append(
            f"Rows labelled {quoted(mark)} are taken as unlabelled: {marked.sum():,}. "
            "If that is a class, give --unlabelled= with nothing after it."
        )
    return pd.Index(names).get_indexer(used)[places], tuple(names)
