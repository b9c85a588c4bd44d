"""The `ppl-em` program. Commands import what they need when they run, so help comes at once."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings

import click

from ppl_em import progress
from ppl_em.cli import (
    bars,
    check,
    files,
    fitting,
    homework,
    mark,
    model,
    predict,
    step,
    study,
    sweep,
)
from ppl_em.cli.interrupts import interruptible
from ppl_em.cli.sections import InOrder
from ppl_em.errors import InputError
from ppl_em.printing import printable


@click.group(
    cls=InOrder,
    epilog="Try `ppl-em compare saxony`, and then `ppl-em compare --help`.",
    commands=[
        fitting.compare,
        fitting.em,
        fitting.choose,
        sweep.sweep,
        predict.predict,
        model.model,
        step.step,
        check.check,
        homework.homework,
        mark.mark,
        files.simulate,
        study.study,
        files.report,
        files.examples,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ppl-em")
def app() -> None:
    """Fit one mixture model by EM, MAP and posterior sampling, and see why the answers differ."""
    # Only Numba code is run, so PyTensor need not look for a C compiler.
    os.environ["PYTENSOR_FLAGS"] = f"cxx=,{os.environ.get('PYTENSOR_FLAGS', '')}"
    # Our matrices are too thin for BLAS threads to pay, and they slow every import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Address space that is only reserved still counts under `ulimit -v`, so reserve little.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Redirected output is UTF-8 everywhere; a terminal spells out what it cannot show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace"
        )
    # Imports make a great many lasting objects, and collecting among them is time wasted.
    gc.set_threshold(2_000_000)
    atexit.register(gc.freeze)
    # What libraries have to say, we report as findings. `python -W default` shows it all.
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)


def main(arguments: list[str] | None = None) -> None:
    try:
        shown = (bars.show_progress, bars.show_news) if sys.stderr.isatty() else (None, None)
        with interruptible(), progress.listening(*shown):
            # On Windows, click would take the formula age*sex for a pattern of file names.
            app(arguments, prog_name="ppl-em", windows_expand_args=False)
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("there is not enough memory for this job", 1)


def _fail(message: str, status: int) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
