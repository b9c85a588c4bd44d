"""A short document with formulas and tables, written as text, Markdown, LaTeX or HTML."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from markupsafe import escape
from rich.cells import cell_len

from ppl_em.report import latex
from ppl_em.report.math_text import Math, Span, block_mathml
from ppl_em.report.table import Table

CONTROL_CODES = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
DOLLAR = "\ue024"  # in `prose`, stands for a dollar sign that is only text


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    spans: Sequence[Span]


Block = Heading | Paragraph | Math | Table


def prose(*sentences: str) -> Paragraph:
    """A paragraph of our own words, in which $…$ is mathematics. Empty sentences are left out."""
    parts = " ".join(filter(None, sentences)).split("$")
    return Paragraph([Math(part) if at % 2 else part for at, part in enumerate(parts)])


@dataclass(frozen=True)
class Format:
    """How to write each kind of thing."""

    span: Callable[[Span], str]
    display: Callable[[str], str]
    heading: Callable[[str], str]
    paragraph: Callable[[str], str]
    table: Callable[[Table], str]

    def write(self, blocks: Iterable[Block]) -> str:
        return "\n\n".join(map(self._block, blocks)) + "\n"

    def _block(self, block: Block) -> str:
        match block:
            case Heading(text):
                return self.heading(self.span(_printable(text)))
            case Paragraph(spans):
                return self.paragraph("".join(self.span(_printable(span)) for span in spans))
            case Math(formula):
                return self.display(formula)
            case Table():
                header, *rows = ([*map(_printable, row)] for row in [block.header, *block.rows])
                return self.table(replace(block, header=header, rows=rows))


def _printable(span: Span) -> Span:
    """A line break or an escape code in a label would steer a table, or the terminal."""
    return span if isinstance(span, Math) else CONTROL_CODES.sub(" ", span.replace(DOLLAR, "$"))


def _text_table(table: Table) -> str:
    header, *rows = ([*map(str, row)] for row in [table.headings, *table.named_rows])
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "   ".join(c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True))
        for row in [header, ["─" * width for width in widths], *rows]
    ]
    return "\n".join(f"    {line}".rstrip() for line in lines)


def _markdown(span: Span) -> str:
    if isinstance(span, Math):
        return f"${span.latex}$"
    return re.sub(r"[\\`*_\[\]<>|$&#~]", r"\\\g<0>", span)


def _markdown_table(table: Table) -> str:
    rows: list[Sequence[Span]] = [table.headings, ["---"] * len(table.header), *table.named_rows]
    return "\n".join(f"| {' | '.join(map(_markdown, row))} |" for row in rows)


TEXT = Format(
    span=str,
    display=lambda formula: f"    {Math(formula)}",
    heading="== {} ==".format,
    paragraph=lambda text: textwrap.fill(text, 80, break_on_hyphens=False),
    table=_text_table,
)
MARKDOWN = Format(
    span=_markdown,
    display="$$\n{}\n$$".format,
    heading="## {}".format,
    paragraph=str,
    table=_markdown_table,
)
LATEX = Format(
    span=latex.span,
    display=r"\[ {} \]".format,
    heading=r"\subsection*{{{}}}".format,
    paragraph=r"\noindent {}\smallskip".format,
    table=latex.in_place,
)
HTML = Format(
    span=escape,
    # A notebook has none of our styles, and would set one equation against the next.
    display=lambda formula: f'<div style="margin:.8em 0">{block_mathml(formula)}</div>',
    heading="<h4>{}</h4>".format,
    paragraph="<p>{}</p>".format,
    table=escape,
)
