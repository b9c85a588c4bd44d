"""The commands that fit nothing: `simulate`, `report` and `examples`."""

import sys
from pathlib import Path
from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned
from ppl_em.cli.terminal import say
from ppl_em.cli.text import print_json
from ppl_em.errors import InputError
from ppl_em.printing import printable


@click.command(cls=Sectioned, first="--seed")
@opt.TRUTH
@opt.number("--trials", default=100, show_default=True, help="Number of rows.")
@opt.number("--flips", help="Flips per trial.  [default: 10]")
@opt.group(opt.COMPONENTS, opt.FAMILY, opt.SHAPE)
@opt.flag("--labels", help="Reveal each row's component.")
@opt.SEED
@opt.option("--out", "FILE", "Write here, not to standard output.", type=opt.PATH)
def simulate(out: Path | None, **options: Any) -> None:
    """Write a CSV of simulated trials."""
    from ppl_em.data.files import WORKBOOKS
    from ppl_em.folder import write_new_file

    if out and out.suffix.lower() in WORKBOOKS:
        raise InputError(f"simulate writes CSV, not {out.suffix}; end the name in .csv")
    if options["truth"] is None:
        if options["family"] not in (None, "binomial") or options["components"] not in (None, 2):
            raise InputError("give --truth: K − 1 weights, then each parameter's values")
        options["truth"] = "0.4,0.3,0.7"
    with working():
        family = opt.take_family(options)
        rows = ppl_em.simulate(family=family, **opt.given(options)).rows
    if out:
        out = out / "simulated.csv" if out.is_dir() else out
        write_new_file(out, lambda path: rows.to_csv(path, index=False))
        click.echo(f"Wrote {printable(str(out))}", err=True)
    else:
        rows.to_csv(sys.stdout, index=False, lineterminator="\n")


@click.command()
@click.argument("folder", type=opt.PATH, metavar="DIR")
@click.option(
    "--figures", type=click.Choice(["pdf", "svg", "png"]), help="Write each one to DIR/figures."
)
@click.option(
    "--tables", type=click.Choice(["latex", "markdown"]), help="Write each one to DIR/tables."
)
@click.option(
    "--size",
    type=click.Choice(["page", "column", "slide"]),
    default="page",
    show_default=True,
    help="What the figures must fit.",
)
@opt.option("--only", "A,B", "Only these figures or tables, such as marginals.")
@opt.WORDS
@opt.option("--out", "DIR", "Write here, not beside the results.", type=opt.PATH)
def report(
    folder: Path, size: str, words: tuple[str, ...], out: Path | None, **wanted: Any
) -> None:
    """Rebuild the report from saved results, without refitting."""
    with working():
        from ppl_em.folder import REPORT, check_folder, text_writer, write_folder
        from ppl_em.studies.journal import OUTLINE

        load = ppl_em.load_study if (folder / OUTLINE).exists() else ppl_em.load
        saved = load(folder, words=words)
        out, page, written = out or folder, saved.html(), []
        if any(wanted.values()):
            check_folder(out, [REPORT])
            written = ppl_em.export(saved, out, size=size, **wanted)
        write_folder(out, {REPORT: text_writer(page)})
    for place in dict.fromkeys(path.parent for path in written):
        click.echo(f"{place.name.capitalize()}: {printable(str(place))}")
    click.echo(f"Report: {printable(str(out / REPORT))}")


@click.command()
@opt.JSON
def examples(as_json: bool) -> None:
    """List the built-in data sets."""
    listed, keys = ppl_em.EXAMPLES.items(), ("family", "description", "credit")
    if as_json:
        print_json({name: {key: getattr(each, key) for key in keys} for name, each in listed})
    else:
        for name, each in listed:
            say(f"{name} ({each.family})", "bold")
            say(f"  {each.description}")
            say(f"  {each.credit}", "dim")
