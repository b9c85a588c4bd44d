"""The `ppl-em` program. Commands import what they need when they run, so help comes at once."""

import logging
import os
import sys
import warnings

import typer

from ppl_em import progress
from ppl_em.cli import commands
from ppl_em.cli.bars import show_progress
from ppl_em.cli.options import with_groups
from ppl_em.cli.step import step
from ppl_em.cli.study import study
from ppl_em.cli.text import printable
from ppl_em.errors import InputError

app = typer.Typer(
    help="Fit one mixture model by EM, MAP and posterior sampling, and see why the answers differ.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    commands.compare,
    commands.em,
    step,
    commands.choose,
    commands.simulate,
    study,
    commands.report,
    commands.examples,
):
    app.command()(with_groups(command))


def main(arguments: list[str] | None = None) -> None:
    # Only Numba code is run, so PyTensor need not look for a C compiler.
    os.environ["PYTENSOR_FLAGS"] = f"cxx=,{os.environ.get('PYTENSOR_FLAGS', '')}"
    # Our matrices are too thin for BLAS threads to pay, and they slow every import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # What libraries have to say, we report as findings. `python -W default` shows it all.
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
    try:
        with progress.listening(show_progress if sys.stderr.isatty() else None):
            app(arguments, prog_name="ppl-em")
    except InputError as error:
        _fail(str(error), 2)
    except MemoryError:
        _fail("there is not enough memory for this job", 1)


def _fail(message: str, status: int) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
