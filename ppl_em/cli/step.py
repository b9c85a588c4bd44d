"""`ppl-em step`: one EM step, worked by hand."""

from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned

FORMAT = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "latex"]),
    default="text",
    metavar="NAME",
    help="text (the default), markdown or latex.",
)


@click.command(cls=Sectioned, first="--start --answers", epilog=opt.DATA_HELP)
@opt.group(opt.COMPONENTS, opt.PRIOR, opt.DATA, opt.START, opt.FIX, opt.WORDS, opt.SYMBOLS)
@click.option("--methods", metavar="NAME", help="hard-em or vb, for a step of that method.")
@opt.number("--step", help="Which step to work.  [default: 1]")
@FORMAT
@click.option(
    "--answers/--no-answers", default=True, help="The answer key, or a handout with blanks."
)
def step(form: str, answers: bool, **options: Any) -> None:
    """One EM step, worked by hand with the numbers put in."""
    with working(options["data"]):
        data = opt.take_data(options)
        worked = ppl_em.worked_step(data, **opt.given(options))
    print(ppl_em.handout(worked, form, answers=answers), end="")
