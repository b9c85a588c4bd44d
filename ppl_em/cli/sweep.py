"""The `sweep` command."""

from pathlib import Path
from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.fitting import folder_for
from ppl_em.cli.sections import Sectioned
from ppl_em.cli.text import print_json
from ppl_em.printing import printable

PAGE = "sweep.html"


@click.command(cls=Sectioned, epilog=opt.DATA_HELP)
@click.option(
    "--over",
    type=click.Choice(["prior", "trials"]),
    help="The prior's strength (the default), or the number of observations.",
)
@click.option("--values", metavar="A,B", help="Such as 1,2,10.")
@opt.group(opt.MODEL, opt.START, opt.FIX, opt.QUANTITY, opt.SYMBOLS, opt.WORDS)
@opt.group(opt.SAMPLING, opt.SEED, opt.OUT, opt.JSON)
def sweep(out: Path | None, as_json: bool, **options: Any) -> None:
    """MLE, MAP and posterior as the prior or the data grow."""
    out = out or folder_for(options["data"], "sweep")
    with working(options["data"]):
        from ppl_em.folder import check_folder, check_kind, text_writer, write_folder

        check_folder(out, [PAGE])
        check_kind(out, [PAGE])
        data = opt.take_data(options)
        swept = ppl_em.sweep(data, **opt.given(options))
        write_folder(out, {PAGE: text_writer(swept.html())})
    if as_json:
        print_json(swept.to_json())
    else:
        print(swept)
    click.echo(f"Figure: {printable(str(out / PAGE))}", err=as_json)
