"""The `study` command."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned
from ppl_em.cli.text import print_json
from ppl_em.printing import printable

AXES = ("trials", "flips", "separation")

several = partial(click.option, multiple=True)
switch = partial(click.option, default=None)


# No option has a default here, so that one left out cannot override the plan's file.
@click.command(cls=Sectioned)
@click.argument("plan", type=opt.PATH, required=False)
@opt.TRUTH
@several("--trials", metavar="N,N", help="Rows in a data set.  [default: 100]")
@several("--flips", metavar="N,N", help="Flips per trial.  [default: 10]")
@several("--separation", metavar="X,X", help="Move the outermost true components this far apart.")
@opt.group(opt.PRIOR, opt.COMPONENTS, opt.FAMILY, opt.SHAPE)
@several("--fix", metavar="NAME", help="Fix this, such as weights, at the truth.")
@opt.number("--replicates", help="Data sets for each setting.  [default: 100]")
@opt.METHODS
@opt.number("--starts", help="Starts of EM for each data set.  [default: 30]")
@opt.BOOTSTRAP
@switch("--quick/--no-quick", help="Leave out profile and bootstrap intervals.")
@opt.number("--chains", help="Number of chains.  [default: 2]")
@opt.number("--draws", help="Draws in each chain, at first.  [default: 1000]")
@switch("--retry/--no-retry", help="Sample harder where diagnostics ask for it.")
@opt.number("--calibrate", help="Check the posterior on N more data sets.")
@several(
    "--true-prior", metavar="PRIOR", help="Calibrate on truths from this prior, not the fitted one."
)
@opt.number("--seed", help="Fixes all that is random.")
@opt.number("--jobs", help="Local processes.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")
@opt.WORDS
@click.option(
    "--out",
    type=opt.PATH,
    default="study-results",
    metavar="DIR",
    help="Folder for the results; the same command resumes there.",
)
@opt.JSON
def study(out: Path, as_json: bool, **options: Any) -> None:
    """Repeat simulate-and-fit, and score each method.

    Several values of --trials, --flips or --separation, or several priors for one parameter,
    make a grid. PLAN is a TOML file of these options.
    """
    from ppl_em.cli.terminal import say, show_table
    from ppl_em.report.study.tables import headline
    from ppl_em.studies.engines import WorkLostError

    options |= {name: ",".join(options[name]) or None for name in AXES}
    options["shared_variance"] = options["shared_variance"] or None
    resume = f"Finished work is saved in {printable(str(out))}; the same command resumes it."
    try:
        with working():
            result = ppl_em.study(out=out, **opt.given(options))
    except (KeyboardInterrupt, WorkLostError) as error:
        cause = f"error: {printable(str(error))}" if str(error) else "Interrupted"
        click.echo(f"{cause}. {resume}", err=True)
        raise SystemExit(1) from None
    if as_json:
        print_json(result.to_json())
    else:
        for sentence in result.opening:
            say(sentence)
            say()
        table = headline(result)
        show_table(table.header, table.rows)
        say(table.note, "dim")
    click.echo(f"Report: {printable(str(out / 'report.html'))}", err=as_json)
