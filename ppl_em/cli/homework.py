"""`ppl-em homework`: a task of its own for each name on a roster."""

from pathlib import Path
from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned
from ppl_em.printing import printable

ROSTER_HELP = (
    "ROSTER is a file with a name on each line, or a table or workbook with a column of names. "
    "DIR gets the folders handouts, sheets, data and keys, and answers.csv."
)


@click.command(cls=Sectioned, first="--steps --seed", epilog=ROSTER_HELP)
@click.argument("roster")
@click.option("--out", type=opt.PATH, metavar="DIR", required=True, help="Folder to write to.")
@click.option("--family", metavar="NAME", help="binomial (the default), poisson or normal.")
@opt.number("--trials", help="Rows of data.  [default: 6, 8 or 10, by family]")
@opt.number("--flips", help="Flips per trial.  [default: from 8 to 12]")
@opt.number("--steps", help="EM steps to work.  [default: 1]")
@opt.PRIOR
@opt.SYMBOLS
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "latex", "markdown", "text"]),
    default="html",
    metavar="NAME",
    help="html (the default), latex, markdown or text.",
)
@click.option("--column", multiple=True, metavar="NAME", help="A column that is part of the name.")
@opt.SOURCE
@opt.SEED
def homework(out: Path, form: str, **options: Any) -> None:
    """A data set, a handout, a sheet and a key for each student."""
    from ppl_em.folder import check_folder

    with working(options["roster"]):
        check_folder(out, ["answers.csv"])
        made = ppl_em.homework(**opt.given(options))
        made.save(out, form)
    first, *others = made.tasks
    who = f"from {first} to {others[-1]}" if others else first
    click.echo(printable(f"{made}, {who}: {out}"))
    click.echo("Hand out what is in handouts, sheets and data, and keep the rest to yourself.")
