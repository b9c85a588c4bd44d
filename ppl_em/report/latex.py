"""Text and tables as LaTeX that needs no package and compiles with any engine."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, repeat

from ppl_em.report.math_text import Math, Span
from ppl_em.report.table import Table

COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
ACCENTS = dict(zip(COMBINING, "`'^~=u.\"rHvc", strict=True))
GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
SIGNS = {"−": "-", "≤": r"\le", "≥": r"\ge", "≈": r"\approx", "∞": r"\infty"}
SPELLINGS = (
    {sign: sign for sign in "ßæÆœŒøØłŁı£€…–—±×·°²³µ"}  # which LaTeX reads as they are
    | {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"${latex}$" for sign, latex in SIGNS.items()}
    | {letter: f"$\\{name}$" for letter, name in GREEK.items()}
    | {capital: f"$\\{GREEK[capital.lower()].title()}$" for capital in "ΓΔΘΛΞΠΣΦΨΩ"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}"}
    | {"`": r"\textquoteleft{}", "'": r"\textquotesingle{}"}
    | {"“": "``", "”": "''", "‘": "`", "’": "'", '"': "''"}
)
# What fits an article's page in small type, counted in letters and lines.
LINE_LETTERS = 84
GAP_LETTERS = 1.5  # between columns, which are set 6 points apart
PAGE_LINES = 52
HEADER_LINES = 4  # with its rules, and the space to the next tabular
NAME_LETTERS = (LINE_LETTERS, 40, 20)  # a column of words is wrapped at the first that fits
LONG_WORD = re.compile(r"\S{48}(?=\S)")  # it would leave no room for a number, so it is broken
FORM_LETTERS = 10  # six figures by hand; a letter is half an em


def span(text: Span) -> str:
    return f"${text.latex}$" if isinstance(text, Math) else escape(text)


def escape(text: str) -> str:
    text = re.sub(r"(?<=\w)'(?=\w)", "’", text)  # any other stays straight, as a shell needs it
    letters = "".join(map(_letter, unicodedata.normalize("NFC", text)))
    return re.sub("-(?=-)", "-{}", letters)


def _letter(letter: str) -> str:
    if letter in SPELLINGS:
        return SPELLINGS[letter]
    if not letter.isprintable():
        return " "
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if not (base.isascii() and set(accents) <= ACCENTS.keys()):
        # pdfLaTeX has no such letter and would stop, so it gets the letter's number.
        return rf"\ifdefined\Uchar {letter}\else[U+{ord(letter):04X}]\fi{{}}"
    for accent in accents:
        base = f"\\{ACCENTS[accent]}{{{base}}}"
    return base


def in_place(table: Table) -> str:
    """The table where it stands in a text, with no caption."""
    return "\n".join(rf"\begin{{center}}{_tabular(part)}\end{{center}}" for part in _parts(table))


def floats(table: Table, label: str) -> str:
    """One `table` environment; or one for each part, if they would not fit a page together."""
    room = max(PAGE_LINES - len(table.note) // LINE_LETTERS, PAGE_LINES // 2)
    parts, gap = [*_parts(table, room)], "\n\n\\medskip\n"
    bodies = [*map(_tabular, parts)]
    bodies[-1] += rf"{gap}\raggedright {escape(table.note)}"
    if sum(HEADER_LINES + sum(map(_height, part.rows)) for part in parts) <= room:
        bodies = [gap.join(bodies)]

    title, written = escape(table.title), []
    caption = rf"\caption{{{title}}}\label{{tab:{label}}}"
    style = r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\smallskip"
    for body in bodies:
        written.append(f"\\begin{{table}}[htbp]\n{caption}\n{style}\n{body}\n\\end{{table}}\n")
        caption = rf"\addtocounter{{table}}{{-1}}\caption{{{title} (continued)}}"
    return "\\clearpage\n".join(written)


def _parts(table: Table, room: int = PAGE_LINES) -> Iterator[Table]:
    """The table in parts that fit the line, and have at most `room` lines."""
    for letters in NAME_LETTERS:
        if _fits(wrapped := _wrapped(table, letters)):
            break
    for block in wrapped.blocks(_fits):
        most = (room - HEADER_LINES) // max(map(_height, block.rows), default=1) or 1
        for first in range(0, len(block.rows), most):
            yield replace(block, rows=block.rows[first : first + most])


def _wrapped(table: Table, letters: int) -> Table:
    """With line breaks between the words of names and headings. A number is kept whole."""

    def wrap(cell: Span, at: int) -> Span:
        if isinstance(cell, Math):
            return cell
        width = letters if at < table.names else max(letters // 2, widths[at])
        cell = LONG_WORD.sub(r"\g<0> ", cell)
        return textwrap.fill(cell, width, break_long_words=False, break_on_hyphens=False)

    widths = _widths(table.rows)
    header, *rows = ([*map(wrap, row, count())] for row in [table.header, *table.rows])
    return replace(table, header=header, rows=rows)


def _widths(rows: Sequence[Sequence[Span]], blank: int = 0) -> list[int]:
    """Each column's letters."""
    return [
        max(len(line) or blank for cell in column for line in str(cell).split("\n"))
        for column in zip(*rows, strict=True)
    ]


def _height(row: Sequence[Span]) -> int:
    return 1 + max(str(cell).count("\n") for cell in row)


def _fits(table: Table) -> bool:
    widths = _widths([table.header, *table.rows], FORM_LETTERS if table.form else 0)
    return sum(widths) + GAP_LETTERS * len(widths) <= LINE_LETTERS


def _tabular(table: Table) -> str:
    sides = ("l" * table.names).ljust(len(table.header), "r")

    def cell(text: Span, side: str, level: str) -> str:
        if table.form and not text:
            return rf"\hspace*{{{FORM_LETTERS // 2}em}}"
        if isinstance(text, Math) or "\n" not in text:
            return f"{{{span(text)}}}"  # or a [ or * would be read as an option of \\
        lines = r" \\ ".join(cell(line, side, level) for line in text.splitlines())
        return rf"\begin{{tabular}}[{level}]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}"

    def line(row: Sequence[Span], level: str = "t") -> str:
        return " & ".join(map(cell, row, sides, repeat(level))) + r" \\"

    header, rows = line(table.header, "b"), [*map(line, table.rows)]
    if table.groups:
        above = [
            rf" & \multicolumn{{{len(own)}}}{{c}}{{{escape(table.groups[own[0]])}}}"
            for own in table.spans
        ]
        header = "".join([*above, " \\\\\n", header])
    rule = r"\hline\noalign{\smallskip}"
    layout, body = sides, "\n".join([rule, header, rule, *rows])
    if table.form:
        layout, body = f"|{'|'.join(sides)}|", "\n\\hline ".join(["", header, *rows])
    return f"\\begin{{tabular}}{{{layout}}}\n{body}\n\\hline\n\\end{{tabular}}"
