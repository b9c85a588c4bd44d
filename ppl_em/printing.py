"""Sentences and tables as plain text for a terminal."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

WIDTH = 80
GAP = "  "  # between columns


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that they cannot steer the terminal."""
    hidden = ("Cc", "Cs")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)


def wrapped(text: str, indent: str = "") -> str:
    """`indent` is for the lines after the first. A long word, such as a path, is kept whole."""
    return textwrap.fill(
        printable(text),
        WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def width(text: str) -> int:
    from rich.cells import cell_len  # Chinese takes two cells a character

    return cell_len(text)


def aligned(rows: Iterable[Sequence[object]], names: int = 1) -> list[str]:
    """A line for each row. The first `names` columns are set to the left, and the others right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = []
        for place, cell in enumerate(row):
            room = " " * (widths[place] - width(cell))
            padded.append(cell + room if place < names else room + cell)
        lines.append(GAP.join(padded).rstrip())
    return lines
