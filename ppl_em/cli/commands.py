"""The commands: read the input, call the library, print."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import ppl_em
from ppl_em.cli.options import (
    Climb,
    Components,
    Input,
    Json,
    Kind,
    Out,
    Priors,
    Refits,
    Seed,
    command_line,
)
from ppl_em.cli.text import printable
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED

if TYPE_CHECKING:
    from ppl_em.results import Result


def compare(
    context: typer.Context,
    source: Input,
    kind: Kind,
    climb: Climb,
    components: Components = None,
    prior: Priors = None,
    chains: Annotated[int, Option(metavar="N", help="Number of chains.")] = 4,
    draws: Annotated[int, Option(metavar="N", help="Draws in each chain, at first.")] = 1_000,
    refits: Refits = None,
    seed: Seed = DEFAULT_SEED,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """MLE, MAP and posterior: a table, the findings, and a report."""
    stem = re.sub(r"[^\w.]+", "-", Path(source.data).stem).strip("-.")[:100]
    out = out or Path(f"{stem or 'ppl-em'}-results")
    data, family = source.read(kind)
    _check_out(out, source)
    options = {"family": family, "prior": prior, "seed": seed, **climb.options()}
    result = ppl_em.compare(
        data, components, chains=chains, draws=draws, bootstrap=refits, **options
    )
    _deliver(replace(result, command=command_line(context)), out, climb.trace, as_json)


def em(
    context: typer.Context,
    source: Input,
    kind: Kind,
    climb: Climb,
    components: Components = None,
    prior: Priors = None,
    refits: Refits = None,
    seed: Seed = DEFAULT_SEED,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """EM alone, at once. With --prior, MAP-EM."""
    data, family = source.read(kind)
    if out:
        _check_out(out, source)
    options = {"family": family, "prior": prior, "seed": seed, **climb.options()}
    result = ppl_em.assess(data, components, bootstrap=refits or 0, **options)
    _deliver(replace(result, command=command_line(context)), out, climb.trace, as_json)


def _check_out(out: Path, source: Input) -> None:
    from ppl_em.analysis.folder import check_folder
    from ppl_em.analysis.storage import FILES

    if Path(source.data).resolve() in [(out / name).resolve() for name in FILES]:
        raise InputError(
            f"the results would replace {source.data}; choose another folder with --out"
        )
    check_folder(out, FILES)


def _deliver(result: "Result", out: Path | None, trace: bool, as_json: bool) -> None:
    from ppl_em.analysis.public_json import trace_json

    fit = result.estimate
    if out:
        result.save(out)
    if as_json:
        assert isinstance(fit, ppl_em.Fit)
        print_json(result.to_json() | ({"trace": trace_json(fit)} if trace else {}))
    else:
        from ppl_em.cli.terminal import show_result

        show_result(result, trace)
    if out:
        typer.echo(f"Report: {printable(str(out / 'report.html'))}", err=as_json)


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


def choose(
    source: Input,
    kind: Kind,
    components: Annotated[int, Option(metavar="K", help="The largest K to try.")] = 4,
    prior: Priors = None,
    refits: Refits = None,
    loo: Annotated[bool | None, Option(help="Whether to sample each K for PSIS-LOO.")] = None,
    seed: Seed = DEFAULT_SEED,
    as_json: Json = False,
) -> None:
    """How many components the data support."""
    data, family = source.read(kind)
    choice = ppl_em.choose(
        data, components, family=family, prior=prior, bootstrap=refits, loo=loo, seed=seed
    )
    if as_json:
        print_json(choice.to_json())
    else:
        from ppl_em.cli.terminal import show_choice

        show_choice(data, choice)


def simulate(
    kind: Kind,
    truth: Annotated[
        str, Option(metavar="W,P,Q", help="K-1 weights, then the component parameters.")
    ] = "0.4,0.3,0.7",
    trials: Annotated[int, Option(metavar="N", help="Number of rows.")] = 100,
    flips: Annotated[int, Option(metavar="N", help="Flips per trial.")] = 10,
    exposure: Annotated[float, Option(metavar="X", help="Exposure of each Poisson row.")] = 1.0,
    items: Annotated[int | None, Option(metavar="N", help="Items, for latent classes.")] = None,
    components: Components = None,
    labels: Annotated[bool, Option("--labels", help="Reveal each row's component.")] = False,
    seed: Seed = DEFAULT_SEED,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Write a CSV of simulated trials."""
    from ppl_em.analysis.folder import write_new_file

    design: dict[str, Any] = {"flips": flips, "exposure": exposure, "items": items}
    rows = ppl_em.simulate(
        truth,
        trials,
        components=components,
        family=kind.chosen(),
        labels=labels,
        seed=seed,
        **design,
    ).rows
    if out is None:
        rows.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        out = out / "simulated.csv" if out.is_dir() else out
        write_new_file(out, lambda path: rows.to_csv(path, index=False))
        typer.echo(f"Wrote {printable(str(out))}", err=True)


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder of saved results.")],
) -> None:
    """Rebuild the report from saved results, without refitting."""
    from ppl_em.analysis.folder import write_folder
    from ppl_em.analysis.storage import REPORT

    write_folder(folder, {REPORT: ppl_em.load(folder).write_report})
    typer.echo(f"Report: {printable(str(folder / REPORT))}")


def examples(as_json: Json = False) -> None:
    """List the built-in data sets."""
    if as_json:
        keys = ("family", "description", "credit")
        print_json(
            {name: {key: getattr(e, key) for key in keys} for name, e in ppl_em.EXAMPLES.items()}
        )
    else:
        from ppl_em.cli.terminal import show_examples

        show_examples()
