"""Progress bars and early results, on standard error."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

from ppl_em import progress
from ppl_em.printing import printable
from ppl_em.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress


@cache
def _display() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def show_progress(description: str, total: int | None) -> Iterator[Advance]:
    display = _display()
    task = display.add_task(description, total=total)
    display.start()
    try:
        yield lambda units: display.advance(task, units)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()


def show_news(text: str) -> None:
    _display().console.print(
        printable(text), style="dim", markup=False, highlight=False, emoji=False
    )


def working(*sources: object) -> AbstractContextManager[object]:
    """A bar for all that a command does before it prints, as even loading libraries takes a while.

    There is none if a source is standard input, where it would be in the way of typing.
    """
    return nullcontext() if "-" in sources else progress.task("Working")
