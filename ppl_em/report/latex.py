"""Text and tables as LaTeX that needs no package and compiles with any engine."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from ppl_em.report.math_text import Math, Span
from ppl_em.report.table import Table

COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
ACCENTS = dict(zip(COMBINING, "`'^~=u.\"rHvc", strict=True))
COMMANDS = {"\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde", "|": "textbar"}
COMMANDS |= {"<": "textless", ">": "textgreater", "`": "textquoteleft", "…": "dots", "ß": "ss"}
COMMANDS |= {"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L"}
COMMANDS |= {"–": "textendash", "—": "textemdash", "£": "pounds", "€": "texteuro", "ı": "i"}
COMMANDS |= {"'": "textquotesingle"}
SIGNS = {"−": "-", "±": r"\pm", "×": r"\times", "·": r"\cdot", "∞": r"\infty", "°": r"^\circ"}
SIGNS |= {"≤": r"\le", "≥": r"\ge", "≈": r"\approx", "²": "^2", "³": "^3", "µ": r"\mu"}
SIGNS |= {
    letter: "\\" + (name if letter.islower() else name.capitalize())
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
SPELLINGS = (
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"\\{name}{{}}" for sign, name in COMMANDS.items()}
    | {sign: f"${latex}$" for sign, latex in SIGNS.items()}
    | {"“": "``", "”": "''", "‘": "`", "’": "'", '"': "''"}
)
# What fits an article's page in small type, counted in letters and lines.
LINE_LETTERS = 84
GAP_LETTERS = 1.5  # between columns, which are set 6 points apart
PAGE_LINES = 52
HEADER_LINES = 4  # with its rules, and the space to the next tabular
NAME_LETTERS = 20  # where room is short, a column of words wraps here, between words
LONGEST_WORD = 48  # a longer one would leave no room for a number, and has to be broken
FORM_LETTERS = 10  # six figures by hand; a letter is half an em


def span(text: Span) -> str:
    return f"${text.latex}$" if isinstance(text, Math) else escape(text)


def escape(text: str) -> str:
    text = re.sub(r"(?<=\w)'(?=\w)", "’", text)  # any other stays straight, as a shell needs it
    letters = "".join(map(_letter, unicodedata.normalize("NFC", text)))
    return letters.replace("--", "-{}-").replace("--", "-{}-")


def _letter(letter: str) -> str:
    if letter in SPELLINGS:
        return SPELLINGS[letter]
    if not letter.isprintable():
        return " "
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and all(each in ACCENTS for each in accents):
        for accent in accents:
            base = f"\\{ACCENTS[accent]}{{{base}}}"
        return base
    # pdfLaTeX has no such letter and would stop, so it gets the letter's number.
    return (
        letter
        if letter.isascii()
        else rf"\ifdefined\Uchar {letter}\else[U+{ord(letter):04X}]\fi{{}}"
    )


def in_place(table: Table) -> str:
    """The table where it stands in a text, with no caption."""
    return "\n".join(rf"\begin{{center}}{text}\end{{center}}" for text, _ in _tabulars(table))


def floats(table: Table, label: str) -> str:
    """One `table` environment, or several if it would not fit a page."""
    note_lines = len(textwrap.wrap(table.note, LINE_LETTERS))
    room = max(PAGE_LINES - note_lines, PAGE_LINES // 2)
    pages: list[list[str]] = [[]]
    used = 0
    for text, lines in _tabulars(table, room):
        if pages[-1] and used + lines > room:
            pages.append([])
            used = 0
        pages[-1].append(text)
        used += lines
    if table.note:
        pages[-1].append(rf"\raggedright {escape(table.note)}")

    title = escape(table.title)
    written: list[str] = []
    for page in pages:
        caption = rf"\caption{{{title}}}\label{{tab:{label}}}"
        if written:
            caption = rf"\addtocounter{{table}}{{-1}}\caption{{{title} (continued)}}"
        style = r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\smallskip"
        body = "\n\n\\medskip\n".join(page)
        written.append(f"\\begin{{table}}[htbp]\n{caption}\n{style}\n{body}\n\\end{{table}}\n")
    return "\\clearpage\n".join(written)


def _tabulars(table: Table, room: int = PAGE_LINES) -> Iterator[tuple[str, int]]:
    """The table in parts that fit the line and have at most `room` lines, each with its lines."""
    widths = _widths(table)
    for columns in _column_sets(table, widths):
        rows: list[list[Span]] = []
        used = HEADER_LINES
        for row in table.named_rows:
            lines = max(1, *(len(_wrap(row[at], widths[at])) for at in columns))
            if rows and used + lines > room:
                yield _tabular(table, rows, columns, widths), used
                rows, used = [], HEADER_LINES
            rows.append(row)
            used += lines
        yield _tabular(table, rows, columns, widths), used


def _widths(table: Table) -> list[int]:
    """Each column's letters. If the table is too wide, its headings wrap, and then its names."""
    whole, widths, wrapped = [], [], []
    for at, heading in enumerate(table.header):
        cells = [str(row[at]).strip() for row in table.rows]
        words = " ".join([str(heading), *cells]).split()
        least = min(max(map(len, words), default=1), LONGEST_WORD)
        if table.form and "" in cells and at >= table.names:
            least = max(least, FORM_LETTERS)
        width = max([least, *map(len, cells)])
        whole.append(max(width, len(str(heading))))
        widths.append(width)
        wrapped.append(max(least, min(width, NAME_LETTERS)) if at < table.names else width)
    return next(filter(_fits, [whole, widths]), wrapped)


def _fits(widths: list[int]) -> bool:
    return sum(widths) + GAP_LETTERS * len(widths) <= LINE_LETTERS


def _column_sets(table: Table, widths: list[int]) -> Iterator[list[int]]:
    """The columns, in sets that fit a line. No group is parted.

    Each later set repeats as few of the names as tell the rows apart.
    """
    rows, groups = table.named_rows, table.above
    keys = 1
    while keys < table.names and len({tuple(row[:keys]) for row in rows}) < len(rows):
        keys += 1
    columns = [*range(table.names)]
    for _, group in groupby(range(table.names, len(widths)), lambda at: groups[at] or at):
        more = [*group]
        if len(columns) > keys and not _fits([widths[at] for at in columns + more]):
            yield columns
            columns = [*range(keys)]
        columns = columns + more
    yield columns


def _wrap(cell: Span, width: int) -> Sequence[Span]:
    if isinstance(cell, Math):
        return [cell]
    return textwrap.wrap(cell, width, break_on_hyphens=False)


def _tabular(table: Table, rows: list[list[Span]], columns: list[int], widths: list[int]) -> str:
    sides = {at: "l" if at < table.names else "r" for at in columns}

    def cell(text: Span, at: int, level: str) -> str:
        if table.form and not text and at >= table.names:
            return rf"\hspace*{{{FORM_LETTERS // 2}em}}"
        # The braces keep text that begins with [ or * from being read as an option of \\.
        lines = [f"{{{span(each)}}}" for each in _wrap(text, widths[at])]
        if len(lines) < 2:
            return "".join(lines)
        stacked = r" \\ ".join(lines)
        return rf"\begin{{tabular}}[{level}]{{@{{}}{sides[at]}@{{}}}}{stacked}\end{{tabular}}"

    def line(row: Sequence[Span], level: str = "t") -> str:
        return " & ".join(cell(row[at], at, level) for at in columns) + r" \\"

    header = [line(table.header, "b")]
    if table.groups:
        spans = [(name, len([*own])) for name, own in groupby(table.above[at] for at in columns)]
        above = (rf"\multicolumn{{{size}}}{{c}}{{{escape(name)}}}" for name, size in spans)
        header.insert(0, " & ".join(above) + r" \\")
    if table.form:
        layout = "|".join(["", *sides.values(), ""])
        lines = [rf"\hline {each}" for each in [*header, *map(line, rows)]]
    else:
        layout, rule = "".join(sides.values()), r"\hline\noalign{\smallskip}"
        lines = [rule, *header, rule, *map(line, rows)]
    return "\n".join([rf"\begin{{tabular}}{{{layout}}}", *lines, r"\hline", r"\end{tabular}"])
