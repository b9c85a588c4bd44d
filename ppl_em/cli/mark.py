"""`ppl-em mark`: a class's sheets, to one gradebook."""

from pathlib import Path

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.check import DETAILS
from ppl_em.cli.sections import Sectioned
from ppl_em.printing import printable

FOLDERS_HELP = (
    "DIR is the folder that `ppl-em homework` wrote. HANDED_IN is a folder of the students' "
    "sheets, as CSV files or workbooks, under any prefixes and folders that a course platform adds."
)


@click.command(cls=Sectioned, first="--details", epilog=FOLDERS_HELP)
@click.argument("homework", type=opt.PATH, metavar="DIR")
@click.argument("handed_in", type=opt.PATH)
@click.option("--out", type=opt.PATH, metavar="MARKS", required=True, help="Folder to write to.")
@DETAILS
def mark(homework: Path, handed_in: Path, out: Path, details: bool) -> None:
    """Mark a class's homework: a gradebook, and feedback for each student."""
    with working():
        book = ppl_em.mark(homework, handed_in, out=out, details=details)
    for line in [*book.problems, repr(book), f"Grades: {out / 'grades.csv'}"]:
        click.echo(printable(line))
