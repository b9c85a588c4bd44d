"""The names of a class, and a safe file name for each."""

import csv
import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import product

import pandas as pd

from ppl_em.data import spelling
from ppl_em.data.files import is_workbook, opened, read_grid
from ppl_em.data.roles import listing
from ppl_em.errors import InputError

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
# A blank, a line around pasted text, or the row that Canvas adds.
NO_NAME = re.compile(r"|```.*|[-=_]{3,}|Points Possible")
HEADER_WITHIN = 5  # lines, since a title may come first
BETWEEN = ",;\t "  # what a spreadsheet's empty cells leave of a line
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
        roster = _names_in(_text(roster, sheet, encoding), wanted)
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


def _text(path: str | os.PathLike[str], sheet: str | None, encoding: str) -> str:
    if is_workbook(path, sheet):
        return str(read_grid(path, encoding, sheet)[0].to_csv(sep="\t", header=False, index=False))
    with opened(path, encoding) as stream:
        return str(stream.read().decode(encoding).removeprefix("\ufeff"))


def _names_in(text: str, wanted: list[str]) -> list[str]:
    lines = [line for line in text.splitlines() if line.strip(BETWEEN)]
    marks = sorted("\t;,", key="".join(lines[:HEADER_WITHIN]).count, reverse=True)
    for place, mark in product(range(min(HEADER_WITHIN, len(lines))), marks):
        header = [*map(spelling.plain, _rows([lines[place]], mark, strict=False)[0])]
        if not (chosen := _name_columns(header, wanted)):
            continue
        if len(header) > 1:
            return _in_columns(_rows(lines[place + 1 :], mark), chosen, len(header))
        # Below other names, No or Student is someone's name.
        titled = all(re.search(r"\d|:", line) for line in lines[:place])
        if wanted or titled or re.search("name|名", header[0]):
            return [*map(_whole, lines[place + 1 :])]
    if wanted:
        raise InputError(f"the roster has no header with {listing(wanted)}")
    # An unknown header stands over ids or addresses, and has none itself.
    coded = [bool(re.search(r"[\d@]", line)) for line in lines]
    if lines[1:] and marks[0] in lines[0].strip(BETWEEN) and not coded[0] and all(coded[1:]):
        raise InputError(f"say with --column where the names are: {spelling.quoted(lines[0])}")
    return [*map(_whole, lines)]


def _rows(lines: list[str], mark: str, strict: bool = True) -> list[list[str]]:
    """`strict` refuses a stray quotation mark, which would swallow the names below it."""
    ended = (f"{line}\n" for line in lines)
    try:
        return [*csv.reader(ended, delimiter=mark, skipinitialspace=True, strict=strict)]
    except csv.Error:
        raise InputError("a quotation mark in the roster is misplaced or never closed") from None


def _whole(line: str) -> str:
    """A line as one name, so that a comma is a part of it."""
    line = line.strip(BETWEEN)
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', line)
    return quoted[1].replace('""', '"') if quoted else line


def _in_columns(rows: list[list[str]], chosen: list[int], width: int) -> list[str]:
    for row in rows:
        if any(row[width:]):
            raise InputError(
                f"the row {spelling.quoted(' '.join(row))} has more cells than the header; put a "
                "name with a comma in quotes"
            )
    return [" ".join(row[at] for at in chosen if at < len(row)) for row in rows]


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
