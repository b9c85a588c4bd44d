"""Estimates and their intervals, in labelled rows."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ppl_em.report.shapes import Axis, Line, Panel, Shape, marks, shortened
from ppl_em.report.style import Look

LETTERS, MOST_LETTERS = 30, 100  # on one line of a label, and in all


class Mark(NamedTuple):
    look: Look
    centre: float
    lower: float = np.nan
    upper: float = np.nan

    def shapes(self, level: float) -> list[Shape]:
        line = Line([self.lower, self.upper], [level, level], self.look.colour)
        return [line, marks([self.centre], [level], self.look, 8)]


def in_rows(
    shapes: list[Shape], across: Axis, labels: Sequence[str], pitch: int, title: str = ""
) -> Panel:
    """A panel with a row for each label, at least `pitch` pixels high. Long labels wrap."""
    count = len(labels)
    labels = [textwrap.fill(shortened(each, MOST_LETTERS), LETTERS) for each in labels]
    pitch = max(pitch, *(20 + 15 * each.count("\n") for each in labels))
    down = Axis("", (count - 0.4, -0.6), range(count), labels, grid=False)
    return Panel(shapes, across, down, title, 85 + pitch * count)


def forest(title: str, rows: Mapping[str, Sequence[Mark]], across: Axis, *under: Shape) -> Panel:
    """The marks of one row stand one under another."""
    shapes = [*under]
    for level, row in enumerate(rows.values()):
        for place, mark in enumerate(row):
            shapes += mark.shapes(level + 0.7 * ((place + 0.5) / len(row) - 0.5))
    return in_rows(shapes, across, [*rows], 16 + 10 * max(map(len, rows.values())), title)
