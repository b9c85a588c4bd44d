"""The `study` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned
from ppl_em.cli.text import print_json
from ppl_em.printing import printable

if TYPE_CHECKING:
    from ppl_em.studies.results import Study

AXES = ("trials", "flips", "separation")

# No option has a default here, so that one left out cannot override the plan's file.
GRID = opt.group(
    opt.TRUTH,
    click.option(
        "--trials", multiple=True, metavar="N,N", help="Rows in a data set.  [default: 100]"
    ),
    click.option("--flips", multiple=True, metavar="N,N", help="Flips per trial.  [default: 10]"),
    click.option(
        "--separation",
        multiple=True,
        metavar="X,X",
        help="Move the outermost true components this far apart.",
    ),
    opt.group(opt.PRIOR, opt.COMPONENTS, opt.FAMILY),
    opt.SHAPE,
    click.option(
        "--fix", multiple=True, metavar="NAME", help="Fix this, such as weights, at the truth."
    ),
)
WORK = opt.group(
    opt.number("--replicates", help="Data sets for each setting.  [default: 100]"),
    opt.METHODS,
    opt.number("--starts", help="Starts of EM for each data set.  [default: 30]"),
    opt.BOOTSTRAP,
    click.option(
        "--quick/--no-quick", default=None, help="Leave out profile and bootstrap intervals."
    ),
    opt.number("--chains", help="Number of chains.  [default: 2]"),
    opt.number("--draws", help="Draws in each chain, at first.  [default: 1000]"),
    click.option(
        "--retry/--no-retry", default=None, help="Sample harder where diagnostics ask for it."
    ),
    opt.number("--calibrate", help="Check the posterior on N more data sets."),
    click.option(
        "--true-prior",
        multiple=True,
        metavar="PRIOR",
        help="Calibrate on truths from this prior, not the fitted one.",
    ),
    opt.number("--seed", help="Fixes all that is random."),
    opt.number("--jobs", help="Local processes.  [default: all cores]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler."),
)


@click.command(cls=Sectioned)
@click.argument("plan", type=opt.PATH, required=False)
@opt.group(GRID, WORK, opt.WORDS)
@click.option(
    "--out",
    type=opt.PATH,
    default="study-results",
    metavar="DIR",
    help="Folder for the results; the same command resumes there.",
)
@opt.JSON
def study(out: Path, as_json: bool, shared_variance: bool, **options: Any) -> None:
    """Repeat simulate-and-fit, and score each method.

    Several values of --trials, --flips or --separation, or several priors for one parameter,
    make a grid. PLAN is a TOML file of these options.
    """
    from ppl_em.studies.engines import WorkLostError

    options |= {name: ",".join(options[name]) or None for name in AXES}
    resume = f"Finished work is saved in {printable(str(out))}; the same command resumes it."
    try:
        with working():
            result = ppl_em.study(
                out=out, **opt.given(options | {"shared_variance": shared_variance or None})
            )
    except KeyboardInterrupt:
        click.echo(f"Interrupted. {resume}", err=True)
        raise SystemExit(1) from None
    except WorkLostError as error:
        click.echo(f"error: {printable(str(error))}. {resume}", err=True)
        raise SystemExit(1) from None
    if as_json:
        print_json(result.to_json())
    else:
        _show(result)
    click.echo(f"Report: {printable(str(out / 'report.html'))}", err=as_json)


def _show(result: "Study") -> None:
    from ppl_em.cli.terminal import say, show_table
    from ppl_em.report.study.tables import headline

    for sentence in result.opening:
        say(sentence)
        say()
    table = headline(result)
    show_table(table.header, table.rows)
    say(table.note, "dim")
