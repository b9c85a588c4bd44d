"""`ppl-em predict`: new rows under saved results."""

from pathlib import Path
from typing import Any

import click

import ppl_em
from ppl_em.cli import options as opt
from ppl_em.cli.bars import working
from ppl_em.cli.sections import Sectioned
from ppl_em.cli.terminal import show_source
from ppl_em.cli.text import json_text
from ppl_em.printing import printable


@click.command(
    cls=Sectioned,
    epilog="NEW is a file, an example, or - for standard input. Its columns are matched by name.",
)
@click.argument("folder", type=opt.PATH, metavar="DIR")
@click.argument("new")
@opt.FILE
@click.option("--out", type=opt.PATH, metavar="FILE", help="Write every row to this CSV file.")
@opt.JSON
def predict(folder: Path, new: str, out: Path | None, as_json: bool, **options: Any) -> None:
    """Predict the outcome of new rows; or if they have it, score them."""
    with working(new):
        from ppl_em.data.writing import beside, write_csv
        from ppl_em.folder import write_new_file

        predicted = ppl_em.load(folder).predict(new, **opt.take_reading(options))
        if out:
            out = out / "predictions.csv" if out.is_dir() else out
            table = beside(predicted.data.written_rows, predicted.table().round(10))
            write_new_file(out, lambda path: write_csv(table, path))
        text = json_text(predicted.to_json()) if as_json else ""
    if out:
        click.echo(f"Wrote {printable(str(out))}", err=True)
    if as_json:
        print(text)
    else:
        show_source(predicted.data)
        print(predicted)
