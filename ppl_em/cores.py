"""How many cores a piece of work may use, and a second one for work that need not wait."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from time import process_time
from typing import Any

from ppl_em import progress
from ppl_em.signals import uninterrupted

_shared: ContextVar[bool] = ContextVar("shared", default=False)
_may_fork: ContextVar[bool] = ContextVar("may_fork", default=False)
_moved_seconds = 0.0  # CPU time that was spent in other processes, less that spent on loading


def available() -> int:
    if _shared.get():
        return 1
    from joblib import cpu_count  # unlike os.cpu_count, it heeds a container's share

    return cpu_count()


def on_one(task: Callable[[], Any]) -> Any:
    """Run a task on one core, since others like it have the rest."""
    token = _shared.set(True)
    try:
        return task()
    finally:
        _shared.reset(token)


def cpu_time() -> float:
    """A clock that follows a task to another core, and stands still `off_the_clock`."""
    return process_time() + _moved_seconds


def off_the_clock(task: Callable[[], object]) -> None:
    global _moved_seconds
    began = process_time()
    task()
    _moved_seconds -= process_time() - began


@contextmanager
def own_process() -> Iterator[None]:
    """Allow `side_by_side` to fork. That is safe only on Linux, and among threads that we know."""
    token = _may_fork.set(sys.platform == "linux")
    try:
        yield
    finally:
        _may_fork.reset(token)


def side_by_side(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """The results of a few independent tasks. The last runs here, and the others may not."""
    if not tasks[1:] or not _may_fork.get() or available() < 2:
        return [task() for task in tasks]
    with ExitStack() as children:
        pipes = [children.enter_context(_forked(task)) for task in tasks[:-1]]
        last = tasks[-1]()
        return [*map(_result, pipes, tasks), last]


def _result(pipe: Any, task: Callable[[], Any]) -> Any:
    global _moved_seconds
    with suppress(EOFError, OSError):
        result, seconds = pipe.recv()
        _moved_seconds += seconds
        return result
    return task()  # it failed there, and here its error can be shown


@contextmanager
def _forked(task: Callable[[], Any]) -> Iterator[Any]:
    """A pipe, down which will come the task's result and its CPU time."""
    import multiprocessing

    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    def work() -> None:
        reader.close()
        with suppress(BaseException), progress.listening(None):
            threading.Thread(target=end_with_parent, daemon=True).start()
            writer.send((task(), process_time()))

    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    try:
        # A fork can lose Ctrl-C. The child never leaves this block, so it heeds only its parent.
        with uninterrupted(), writer, suppress(OSError):
            child.start()
        yield reader
    finally:
        reader.close()
        if child.pid:
            child.kill()
            child.join()
