"""`ppl-em check`: mark a student's own steps of EM."""

from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned
from ppl_em.cli.step import FORMAT
from ppl_em.cli.text import print_json
from ppl_em.errors import InputError

STEPS_HELP = (
    "STEPS is a text file or workbook, or - for standard input. It has a row for each step, the "
    "start first, and its columns in the order of --start: K-1 weights, then the parameters. "
    "A header, a step column and a last column of log-likelihoods are optional."
)
DETAILS = opt.flag("--details", help="Add the table as read, and work the first wrong step.")


@click.command(cls=Sectioned, first="--start", epilog=f"{opt.DATA_HELP}\n\n{STEPS_HELP}")
@opt.group(opt.COMPONENTS, opt.PRIOR, opt.DATA)
@click.argument("table", metavar="STEPS")
@click.option("--start", metavar="W,P,Q", help="The start that was set.  [default: the first row]")
@opt.group(opt.FIX, opt.WORDS, opt.SYMBOLS, DETAILS, FORMAT, opt.JSON)
def check(table: str, form: str, details: bool, as_json: bool, **options: Any) -> None:
    """Mark a table of EM steps, and name the first slip."""
    if table == options["data"] == "-":
        raise InputError("only one of DATA and STEPS can come from standard input")
    with working(options["data"], table):
        data = opt.take_data(options)
        marking = ppl_em.check(data, table, **opt.given(options))
    if as_json:
        print_json(marking.to_json())
    else:
        print(ppl_em.feedback(marking, form, details=details), end="")
