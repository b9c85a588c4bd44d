"""A table, described once for the page, LaTeX, Markdown and the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ppl_em.report.html import render
from ppl_em.report.math_text import Span


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[Span]
    rows: Sequence[Sequence[Span]]  # blank names at the start of a row repeat those above
    note: str = ""
    names: int = 1  # how many columns, from the left, hold words and not numbers
    groups: Sequence[str] = ()  # for each column of numbers, a heading over its own
    form: bool = False  # to fill in by hand: it has rules, and room in its empty cells

    @property
    def above(self) -> list[str]:
        """The group of every column."""
        return [""] * (len(self.header) - len(self.groups)) + [*self.groups]

    @property
    def headings(self) -> list[Span]:
        """The header in one line."""
        pairs = zip(self.above, self.header, strict=True)
        return [f"{group} {name}".strip() if group else name for group, name in pairs]

    @property
    def named_rows(self) -> list[list[Span]]:
        """The rows with all their names, so that each can be read alone."""
        rows: list[list[Span]] = []
        for row in self.rows:
            first = next((at for at, cell in enumerate(row[: self.names]) if cell), 0)
            rows.append([*rows[-1][:first], *row[first:]] if rows else [*row])
        return rows

    def __html__(self) -> Markup:
        return render("table.html", table=self)
