"""A table, described once for the page, LaTeX, Markdown and the terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest
from math import isnan
from typing import Self

from markupsafe import Markup

from ppl_em.report.html import render
from ppl_em.report.math_text import Span

MOST_GROUPS = 4  # side by side in a page


def formatted(value: float, form: str) -> str:
    """A number for a cell, or a dash if there is none."""
    return "–" if isnan(value) else format(value, form).replace("-", "−")


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[Span]
    rows: Sequence[Sequence[Span]]  # blank names at the start of a row repeat those above
    note: str = ""
    names: int = 1  # how many columns, from the left, hold words and not numbers
    form: bool = False  # to fill in by hand: it has rules, and room in its empty cells
    groups: Sequence[str] = ()  # for each column, a heading over its own
    colours: Mapping[str, str] = field(default_factory=dict)  # of the groups
    meanings: Sequence[str] = ()  # for each row, a heading to stand under

    @property
    def headings(self) -> list[Span]:
        """The header in one line."""
        pairs = zip_longest(self.groups, self.header)
        return [f"{group} {name}" if group else name for group, name in pairs]

    @property
    def spans(self) -> list[list[int]]:
        """The columns of numbers, group by group. With no groups, each stands alone."""
        columns = range(self.names, len(self.header))
        runs = groupby(columns, self.groups.__getitem__ if self.groups else None)
        return [[*run] for _, run in runs]

    @property
    def named_rows(self) -> list[list[Span]]:
        """The rows with all their names, so that each can be read alone."""
        rows: list[list[Span]] = []
        for row in self.rows:
            first = next((at for at, cell in enumerate(row[: self.names]) if cell), 0)
            rows.append([*rows[-1][:first], *row[first:]] if rows else [*row])
        return rows

    def take(self, places: Sequence[int], note: str = "") -> Self:
        """Some of the rows."""
        rows, meanings = [self.rows[at] for at in places], [self.meanings[at] for at in places]
        return replace(self, rows=rows, meanings=meanings, note=note)

    def _select(self, columns: list[int]) -> Self:
        header, *rows = ([row[at] for at in columns] for row in [self.header, *self.named_rows])
        groups = self.groups and [self.groups[at] for at in columns]
        names = sum(at < self.names for at in columns)
        return replace(self, header=header, rows=rows, groups=groups, names=names)

    def blocks(self, fits: Callable[[Self], bool]) -> Iterator[Self]:
        """Tables narrow enough to fit, to set one under another. No group is parted.

        Each later one repeats as few of the names as tell the rows apart.
        """
        rows, keys = self.named_rows, 1
        while keys < self.names and len({tuple(row[:keys]) for row in rows}) < len(rows):
            keys += 1
        columns = [*range(self.names)]
        for more in self.spans:
            if len(columns) > keys and not fits(self._select(columns + more)):
                yield self._select(columns)
                columns = [*range(keys)]
            columns += more
        yield self._select(columns)

    def __html__(self) -> Markup:
        blocks = self.blocks(lambda it: len(it.spans) <= MOST_GROUPS) if self.groups else [self]
        return render("table.html", table=self, blocks=blocks)
