"""The names of a class, and a safe file name for each."""

import csv
import hashlib
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from ppl_em.data import spelling
from ppl_em.data.files import WORKBOOKS, read_grid
from ppl_em.errors import InputError
from ppl_em.folder import Writer, as_written, check_folder, write_folder
from ppl_em.phrases import listing

Roster = str | os.PathLike[str] | Iterable[str]

MOST_NAMES, LONGEST_NAME = 5_000, 200
WHOLE = re.compile(
    "(full|student|students)?names?(ofstudent)?|(student|pupil|participant)s?|teilnehmer|nombre"
    "|nome?|naam|姓名|名字|学生|氏名|이름|имя|фио|الاسم"
)
PART = re.compile(
    "(first|last|given|family|sur|fore|middle|vor|nach)name|first|last|prénom|apellidos?"
)
OTHER = re.compile("(student|user)?(id|number|no)|idnumber|email(address)?|username|login|学号")
NO_NAME = re.compile(r"|```.*|[-=_]{3,}")  # a blank, or a line around pasted text
INVISIBLE = dict.fromkeys([0x200B, 0x200E, 0x200F, *range(0x202A, 0x202F), 0xFEFF])


def read_roster(
    roster: Roster,
    column: str | Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> list[str]:
    """A list, a file with a name on each line, or a table whose header says where they are."""
    if isinstance(roster, str | os.PathLike):
        wanted = [column] if isinstance(column, str) else [*column]
        roster = _from_file(roster, wanted, sheet, encoding)
    elif hasattr(roster, "columns"):
        raise InputError("give the column of names, not the whole data frame")
    # The same name, however its accents and spaces were typed.
    texts = (str(name).translate(INVISIBLE) for name in roster if not pd.isna(name))
    names = [name for name in map(spelling.tidy, texts) if not NO_NAME.fullmatch(name)]
    if not 0 < len(names) <= MOST_NAMES:
        raise InputError(f"a roster needs from 1 to {MOST_NAMES:,} names, not {len(names):,}")
    seen = set()
    for name in names:
        if len(name) > LONGEST_NAME:
            raise InputError(f"{spelling.quoted(name)} is too long for a name; put one on a line")
        if name in seen:
            raise InputError(
                f"{spelling.quoted(name)} is on the roster twice; tell the two apart, for example "
                "with --column name --column id"
            )
        seen.add(name)
    return names


def _from_file(
    path: str | os.PathLike[str], wanted: list[str], sheet: str | None, encoding: str
) -> list[str]:
    workbook = sheet is not None or str(path).lower().endswith(WORKBOOKS)
    if workbook:
        grid, _ = read_grid(path, encoding, sheet, None)
        rows = [[str(cell).strip() for cell in row] for row in grid.to_numpy()]
        lines, tables = [" ".join(row) for row in rows], {"": rows}
    else:
        lines = _lines(path, encoding)
        marks = sorted("\t;,", key="".join(lines[:5]).count, reverse=True)
        tables = {mark: [_rows([line], mark)[0] for line in lines] for mark in marks}
    for place, mark in product(range(min(5, len(lines))), tables):  # a title may come first
        header = [*map(spelling.plain, tables[mark][place])]
        if not (chosen := _name_columns(header, wanted)):
            continue
        if len(header) > 1:
            below = lines[place + 1 :]
            if mark and "".join(below).count('"') % 2:  # it would swallow the names below it
                raise InputError("the roster has a quotation mark that is never closed")
            body = _rows(below, mark) if mark else rows[place + 1 :]
            return _in_columns(body, chosen, len(header))
        # Below other names, No or Student is someone's name.
        titled = all(re.search(r"\d|:|^$", line) for line in lines[:place])
        if wanted or titled or re.search("name|名", header[0]):
            return [*map(_whole, lines[place + 1 :])]
    if wanted:
        raise InputError(
            f"the roster has no header with {' and '.join(map(spelling.quoted, wanted))}"
        )
    first, *others = [row for row in next(iter(tables.values())) if any(row)] or [[]]
    coded = [bool(re.search(r"[\d@]", "".join(row))) for row in (first, *others)]
    if len(first) > 1 and all(first[1:]) and others and not coded[0] and all(coded[1:]):
        raise InputError(
            f"say with --column where the names are: {listing(map(spelling.quoted, first), 8)}"
        )
    return [*map(_whole, lines)]


def _rows(lines: list[str], mark: str) -> list[list[str]]:
    rows = csv.reader((f"{line}\n" for line in lines), delimiter=mark, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _whole(line: str) -> str:
    """A line as one name, so that a comma is a part of it."""
    line = line.strip(",;\t ")  # a spreadsheet's empty cells
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', line)
    return quoted[1].replace('""', '"') if quoted else line


def _in_columns(rows: list[list[str]], chosen: list[int], width: int) -> list[str]:
    for row in rows:
        if any(row[width:]):
            raise InputError(
                f"the row {spelling.quoted(' '.join(row))} has more cells than the header; put a "
                "name with a comma in quotes"
            )
    names = (" ".join(row[at] for at in chosen if at < len(row)) for row in rows)
    return [name for name in names if name != "Points Possible"]  # Canvas adds this row


def _lines(path: str | os.PathLike[str], encoding: str) -> list[str]:
    content = sys.stdin.buffer.read() if path == "-" else None
    try:
        content = Path(path).expanduser().read_bytes() if content is None else content
        text = content.decode(encoding)
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except (UnicodeError, LookupError):
        raise InputError(
            f"the roster is not {encoding} text; give its --encoding (such as cp1252 or utf-16)"
        ) from None
    lines = [line for line in text.removeprefix("\ufeff").splitlines() if line.strip(",;\t ")]
    if len(lines) > 10 * MOST_NAMES:  # a cell of remarks may take several lines
        raise InputError(
            f"a roster may have {MOST_NAMES:,} names, and this has {len(lines):,} lines"
        )
    return [line.strip(" ")[: 100 * LONGEST_NAME] for line in lines]


def _name_columns(header: list[str], wanted: list[str]) -> list[int]:
    if wanted:
        names = [*map(spelling.plain, wanted)]
        return [*map(header.index, names)] if set(names) <= set(header) else []
    whole, parts, other = (
        [at for at, name in enumerate(header) if kind.fullmatch(name)]
        for kind in (WHOLE, PART, OTHER)
    )
    return parts if len(parts) > 1 else sorted(whole[:1] + parts) or other[:1]


def fingerprint(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="surrogatepass")).digest()


def file_stem(name: str) -> str:
    """The name's letters, in any script, and a code that keeps apart names such as Li and LI."""
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in name)
    return "-".join([*kept[:40].split(), name_code(name)])


def name_code(name: str) -> str:
    return fingerprint(name).hex()[:8]


def write_by_student(
    top: Path, files: dict[str, Writer], folders: dict[str, dict[str, Writer]]
) -> None:
    """Files in `top`, and folders with a file for each student. An earlier run's files there go."""
    check_folder(top, files)
    for name, writers in folders.items():
        check_folder(top / name, writers)
    for name, writers in folders.items():
        others = (path for path in (top / name).glob("*") if path.name not in writers)
        stale = [path.name for path in others if path.is_file() and as_written(path)]
        write_folder(top / name, writers, stale)
    write_folder(top, files)
