"""Where a table begins: which of a file's top rows are titles, the header, and data."""

import re
from collections import Counter
from collections.abc import Collection
from string import ascii_lowercase
from typing import Literal

from ppl_em.data import spelling
from ppl_em.data.spelling import is_missing, kind, plain
from ppl_em.errors import InputError

Rows = dict[int, list[str]]  # the cells of each row that is not empty, by its number
Kinds = dict[int, set[str | None]]  # the kinds of value in each column that holds values
Wide = Literal["items", "measurements"] | None  # what a table has many like columns of

_SLIP = re.compile(r"\W?\d[\d\W]*\w?|[-+]?(?i:inf|infinity)")
# A lone cell that is more like a value with a slip in it than like the name of a column.
_MISTYPED = re.compile(
    r".*\s[-\d.,]+|[-+]?\d+[.,/].*|[Ol]|(?=.*[HT正反].*[HT正反])[HT正反]*.?[HT正反]*"
)


def find_start(
    top: Rows, names: Collection[str], header: bool | None, *, spaced: bool, wide: Wide
) -> tuple[int | None, int]:
    """The row of the header, if there is one, and the first row of data.

    `names` are known headers, `header` is the user's word, and `spaced` says that spaces
    separate the cells.
    """
    kinds = _column_kinds(list(top.values()))
    recurring = _recurring(list(top.values())) if wide == "items" else {}
    likeness = {row: _likeness(cells, kinds, recurring) for row, cells in top.items()}
    known = {row: sum(plain(cell) in names for cell in top[row]) for row in top}
    filled = {row: sum(map(bool, cells)) for row, cells in top.items()}
    # Details such as "Year,2020" look like data, but are narrower than a sure header below them.
    sure = next((row for row in top if known[row] > 1 and not likeness[row]), None)
    details = [row for row in top if sure and row < sure and filled[row] < filled[sure]]
    first = next((row for row in top if likeness[row] == 1 and row not in details), max(top) + 1)
    widest = max(filled.values()) if wide == "items" else 1
    width = max((filled[row] for row in top if row >= first), default=widest)

    def is_title(row: int) -> bool:
        if likeness[row] >= 0.5 or width == 1:
            return top[row][0].startswith(("# ", "sep=")) and not known[row]
        if spaced:  # its words have been cut into cells
            return filled[row] + (not top[row][0]) != width  # row names have a blank header
        return filled[row] == 1 and bool(top[row][0])

    above = [row for row in top if row < first and not is_title(row)]
    if spaced and header is None and first - 1 in top and first - 1 not in above:
        last = [cell for cell in top[first - 1] if cell][-1]
        if len(last) > 1 and spelling.trial(last) and not last.isdigit():
            raise InputError(
                f"row {first - 1} ends in flips, but has more or fewer words than the rows below; "
                "put names in quotation marks, or separate the columns with commas"
            )
    headers = [row for row in above if known[row] or likeness[row] < 0.5]
    if headers and header is not False:
        # Headings over groups of columns leave gaps, and may hold a known name such as Values.
        found = max(
            headers,
            key=lambda row: (known[row] * (filled[row] >= width - 1 or known[row] > 1), row),
        )
        if wide == "items" and not kinds and not known[found] and found != headers[0]:
            if header is None:  # among words alone, a second header looks like rare answers
                raise _doubt(headers[0])
            found = headers[0]
        alone = filled[found] == 1 and not known[found]
        if header is None and alone and _MISTYPED.fullmatch("".join(top[found])):
            raise _doubt(found)
        return found, found + 1
    first = min([first, *above])
    if first not in top:
        raise InputError("there are no rows of data")
    if header is not None:
        return (first, first + 1) if header else (None, first)
    cells, below = top[first], [top[row] for row in top if row > first]
    if len(top) == 1 and any(plain(cell) in names and not kind(cell) for cell in cells):
        return first, first + 1
    if below and _has_flip_words(cells) and not any(map(_has_flip_words, below)):
        raise _doubt(first)
    if wide and below and _numbers_the_columns(cells, below):
        if wide == "items" and not any(cells[-1] in row[1:] for row in below):
            return first, first + 1
        raise _doubt(first)
    return None, first


def _numbers_the_columns(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row runs 0, 1, 2 or 1, 2, 3 or A, B, C, as columns without names are headed."""
    cells = [cell for cell in cells if cell]
    runs = range(len(cells)), range(1, len(cells) + 1), ascii_lowercase[: len(cells)]
    recurs = any(cell in row for row in below for cell in cells)
    return len(cells) > 1 + recurs and any([*map(str.lower, cells)] == [*map(str, x)] for x in runs)


def _recurring(rows: list[list[str]]) -> dict[int, set[str]]:
    """Answers in words show themselves by recurring, in columns that are mostly such repeats."""
    found = {}
    for place, cells in enumerate(zip(*rows, strict=True)):
        times = Counter(cell.casefold() for cell in cells if cell)
        repeated = {cell for cell in times if times[cell] > 1}
        if 2 * sum(times[cell] for cell in repeated) >= len(cells):
            found[place] = repeated
    return found


def _doubt(row: int) -> InputError:
    return InputError(f"row {row} may be a header or data; give --header or --no-header")


def _has_flip_words(cells: list[str]) -> bool:
    return any(cell.lower() in spelling.FLIP_WORDS for cell in cells)


def _column_kinds(rows: list[list[str]]) -> Kinds:
    """Judged by the lower half of the rows, which is clear of titles."""
    kinds = {}
    for place, cells in enumerate(zip(*rows[len(rows) // 2 :], strict=True)):
        found = [kind(cell) for cell in cells if not is_missing(cell)]
        if any(found) and 3 * found.count(None) <= 2 * len(found):
            kinds[place] = set(found) - {None}
    return kinds


def _likeness(cells: list[str], kinds: Kinds, recurring: dict[int, set[str]]) -> float:
    """The share of a row's cells that look like the data in their columns.

    A mistyped or missing value counts as data, so that it is refused and not taken for a title.
    """
    alike = [
        kind(cell) in kinds.get(place, ())
        or cell.casefold() in recurring.get(place, ())
        or is_missing(cell)
        or bool(re.fullmatch(spelling.SPREADSHEET_ERROR, cell))
        or ("number" in kinds.get(place, ()) and bool(_SLIP.fullmatch(cell)))
        for place in kinds.keys() | recurring.keys()
        if (cell := cells[place])
    ]
    return sum(alike) / max(len(alike), 1)
