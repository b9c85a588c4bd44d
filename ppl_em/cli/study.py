"""The `study` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import ppl_em
from ppl_em.cli.commands import print_json
from ppl_em.cli.options import Components, Json, Kind, Priors, Refits
from ppl_em.cli.text import printable

if TYPE_CHECKING:
    from ppl_em.studies import Study

# Every default is None, so that an option left out cannot override the plan's file.


def _number(help: str) -> Any:
    return Option(metavar="N", help=help)


@dataclass
class Grid:
    truth: Annotated[
        str | None,
        Option(metavar="W,P,Q", help="K-1 weights, then the parameters.  [default: 0.4,0.3,0.7]"),
    ] = None
    trials: Annotated[
        list[str] | None, Option(metavar="N,N", help="Rows in a data set.  [default: 100]")
    ] = None
    flips: Annotated[
        list[str] | None, Option(metavar="N,N", help="Flips per trial.  [default: 10]")
    ] = None
    separation: Annotated[
        list[str] | None,
        Option(metavar="X,X", help="Move the outermost true components this far apart."),
    ] = None
    prior: Priors = None
    components: Components = None
    items: Annotated[int | None, _number("Items, for latent classes.")] = None
    exposure: Annotated[float | None, Option(metavar="X", help="Of each Poisson row.")] = None
    fix: Annotated[
        list[str] | None, Option(metavar="NAME", help="Hold this, such as weights, at the truth.")
    ] = None


@dataclass
class Work:
    replicates: Annotated[int | None, _number("Data sets for each setting.  [default: 100]")] = None
    methods: Annotated[
        str | None, Option(metavar="A,B", help="Some of mle, map and posterior.  [default: all]")
    ] = None
    starts: Annotated[int | None, _number("Starts of EM for each data set.  [default: 30]")] = None
    bootstrap: Refits = None
    quick: Annotated[bool | None, Option(help="Leave out profile and bootstrap intervals.")] = None
    chains: Annotated[int | None, _number("Number of chains.  [default: 2]")] = None
    draws: Annotated[int | None, _number("Draws in each chain, at first.  [default: 1000]")] = None
    retry: Annotated[bool | None, Option(help="Sample harder where diagnostics ask for it.")] = None
    calibrate: Annotated[int | None, _number("Check the posterior on N more data sets.")] = None
    true_prior: Annotated[
        list[str] | None,
        Option(metavar="PRIOR", help="Calibrate on truths from this prior, not the fitted one."),
    ] = None
    seed: Annotated[int | None, _number("The same seed gives the same result.")] = None


def study(
    kind: Kind,
    grid: Grid,
    work: Work,
    plan: Annotated[
        Path | None, Argument(metavar="PLAN", help="A TOML file of these options.")
    ] = None,
    jobs: Annotated[int | None, _number("Local processes.  [default: all cores]")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    out: Annotated[
        Path, Option(metavar="DIR", help="Folder for the results; the same command resumes there.")
    ] = Path("study-results"),
    as_json: Json = False,
) -> None:
    """Repeat simulate-and-fit, and score each method.

    Several values of --trials, --flips or --separation, or several priors for one parameter,
    make a grid.
    """
    from ppl_em.analysis.studies.engines import WorkLostError

    options: dict[str, Any] = vars(grid) | vars(work)
    options |= {name: value for name, value in vars(kind).items() if value}
    for name in ("trials", "flips", "separation"):
        options[name] = ",".join(options[name]) if options[name] else None
    resume = f"Finished work is saved in {printable(str(out))}; the same command resumes it."
    try:
        result = ppl_em.study(plan=plan, out=out, jobs=jobs, scheduler=scheduler, **options)
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {resume}", err=True)
        raise typer.Exit(1) from None
    except WorkLostError as error:
        typer.echo(f"error: {printable(str(error))}. {resume}", err=True)
        raise typer.Exit(1) from None
    if as_json:
        print_json(result.to_json())
    else:
        _show(result)
    typer.echo(f"Report: {printable(str(out / 'report.html'))}", err=as_json)


def _show(result: "Study") -> None:
    from ppl_em.cli.terminal import say, show_table
    from ppl_em.report.study.tables import headline

    for sentence in result.opening:
        say(sentence)
        say()
    table = headline(result)
    show_table(table.header, table.rows)
    say(table.note, "dim")
