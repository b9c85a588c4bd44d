"""`ppl-em model`: the PyMC model as a script."""

from pathlib import Path
from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned
from ppl_em.printing import printable


@click.command(cls=Sectioned, epilog=opt.DATA_HELP)
@opt.group(opt.COMPONENTS, opt.PRIOR, opt.DATA, opt.COVARIATES, opt.START, opt.FIX, opt.SEED)
@click.option(
    "--out",
    type=opt.PATH,
    metavar="FILE",
    help="Write here, not to standard output. Long data go in a CSV beside it.",
)
def model(out: Path | None, **options: Any) -> None:
    """The model as a PyMC script, to read, run and change."""
    out = out / "model.py" if out and out.is_dir() else out
    with working(options["data"]):
        data = opt.take_data(options)
        script = ppl_em.pymc_script(data, out=out, **opt.given(options))
    if out:
        click.echo(f"Wrote {printable(str(out))}", err=True)
    else:
        print(script, end="")
