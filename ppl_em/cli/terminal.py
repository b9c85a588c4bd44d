"""Tables and sentences on a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ppl_em.cli.text import printable

if TYPE_CHECKING:
    from ppl_em.data.observations import Data


def say(text: str = "", style: str = "") -> None:
    """Print text as it is: never as markup, and wrapped only on a terminal."""
    console = Console()
    console.print(Text(printable(text), style), soft_wrap=not console.is_terminal)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> None:
    """Print a table at its natural width, so that no number is ever cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="left" if place < names else "right")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=10_000).print(table)


def show_source(data: "Data") -> None:
    say(data.source.name, "bold")
    say(" ".join([data.source.credit, *data.source.notes]).strip(), "dim")
    say()
