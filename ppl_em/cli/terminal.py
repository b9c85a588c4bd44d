"""Tables and sentences on a terminal."""

from collections.abc import Iterable, Sequence

import click

import ppl_em
from ppl_em.printing import aligned, wrapped


def say(text: str = "", style: str = "") -> None:
    click.secho(wrapped(text), bold=style == "bold", dim=style == "dim")


def show_table(header: Sequence[object], rows: Iterable[Sequence[object]], names: int = 1) -> None:
    """Print a table at its natural width, so that no number is ever cut short."""
    click.echo("\n".join(aligned([header, *rows], names)))


def show_source(data: "ppl_em.Data") -> None:
    say(data.source.name, "bold")
    say(" ".join([data.source.credit, *data.source.notes]).strip(), "dim")
    say()
