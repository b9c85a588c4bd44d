"""The commands that fit data: `compare`, `em` and `choose`."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned
from ppl_em.cli.terminal import show_source
from ppl_em.cli.text import print_json
from ppl_em.errors import InputError
from ppl_em.printing import printable

RESULTS = opt.group(opt.BOOTSTRAP, opt.SEED, opt.OUT, opt.DETAILS, opt.JSON)


@click.command(cls=Sectioned, epilog=opt.DATA_HELP)
@opt.group(opt.MODEL, opt.CLIMB, opt.METHODS, opt.SAMPLING, RESULTS)
def compare(out: Path | None, **options: Any) -> None:
    """MLE, MAP and posterior: a table, the findings, and a report."""
    _analyse(ppl_em.compare, out or folder_for(options["data"], "results"), **options)


def folder_for(data: str, ending: str) -> Path:
    """Where output goes by default, such as saxony-results."""
    stem = re.sub(r"[^\w.]+", "-", Path(data).stem).strip("-.")[:60]
    return Path(f"{stem or 'ppl-em'}-{ending}")


@click.command(cls=Sectioned, epilog=opt.DATA_HELP)
@opt.group(opt.MODEL, opt.CLIMB, RESULTS)
def em(**options: Any) -> None:
    """EM alone, at once. With --prior, MAP-EM."""
    _analyse(ppl_em.assess, **options)


def _analyse(
    analyse: Callable[..., "ppl_em.Result"],
    out: Path | None,
    trace: bool,
    details: bool,
    as_json: bool,
    **options: Any,
) -> None:
    with working(options["data"]):
        if out:
            _check_out(out, options["data"])
        data = opt.take_data(options)
        result = analyse(data, **opt.given(options), accelerate=not trace)
        result = replace(result, command=opt.command_line())
        content = result.to_json() if as_json else {}  # first, so that its bootstraps are saved
        if out:
            result.save(out)
    if as_json:
        from ppl_em.comparison.public_json import trace_json

        assert isinstance(result.estimate, ppl_em.Fit)
        print_json(content | ({"trace": trace_json(result.estimate)} if trace else {}))
    else:
        if trace:
            from ppl_em.cli.show_trace import show_trace

            show_trace(result.estimate)
        print(result.details() if details else result)
    if out:
        click.echo(f"Report: {printable(str(out / 'report.html'))}", err=as_json)


def _check_out(out: Path, source: str) -> None:
    from ppl_em.folder import check_folder, check_kind
    from ppl_em.storage.results import FILES

    check_folder(out, FILES)
    check_kind(out, FILES)
    if Path(source).resolve() in (out.resolve() / name for name in FILES):
        raise InputError(f"the results would replace {source}; choose another folder with --out")


@click.command(cls=Sectioned, epilog=opt.DATA_HELP)
@opt.number("--components", metavar="K", help="The largest K to try.  [default: 4]")
@opt.group(opt.PRIOR, opt.DATA, opt.COVARIATES, opt.WORDS, opt.BOOTSTRAP)
@click.option("--loo/--no-loo", default=None, help="Whether to sample each K for PSIS-LOO.")
@opt.group(opt.SEED, opt.DETAILS, opt.JSON)
def choose(details: bool, as_json: bool, **options: Any) -> None:
    """How many components the data support."""
    with working(options["data"]):
        data = opt.take_data(options)
        choice = ppl_em.choose(data, **opt.given(options))
    if as_json:
        print_json(choice.to_json())
    else:
        show_source(data)
        print(choice.details() if details else choice)
