"""Tables and sentences on a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from ppl_em.printing import aligned, wrapped

if TYPE_CHECKING:
    from ppl_em.data.observations import Data


def say(text: str = "", style: str = "") -> None:
    """`style` is "bold", "dim" or a colour."""
    colour = None if style in ("", "bold", "dim") else style
    click.secho(wrapped(text), fg=colour, bold=style == "bold", dim=style == "dim")


def show_table(header: Sequence[object], rows: Iterable[Sequence[object]], names: int = 1) -> None:
    """Print a table at its natural width, so that no number is ever cut short."""
    click.echo("\n".join(aligned([header, *rows], names)))


def show_source(data: "Data") -> None:
    say(data.source.name, "bold")
    say(" ".join([data.source.credit, *data.source.notes]).strip(), "dim")
    say()
