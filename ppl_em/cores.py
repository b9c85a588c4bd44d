"""How many cores a piece of work may use, and a second one for work that need not wait."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from time import process_time
from typing import Any, TypeVar

from ppl_em import progress

T = TypeVar("T")

_shared: ContextVar[bool] = ContextVar("shared", default=False)
_may_fork: ContextVar[bool] = ContextVar("may_fork", default=False)
_moved_seconds = 0.0  # CPU time that `beside` spent in another process, less what it spent here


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
    """A clock that follows the task of `beside`, and not what is done meanwhile."""
    return process_time() + _moved_seconds


@contextmanager
def own_process() -> Iterator[None]:
    """Allow `beside` to fork. That is safe only on Linux, and among threads that we know."""
    token = _may_fork.set(sys.platform == "linux")
    try:
        yield
    finally:
        _may_fork.reset(token)


def beside(task: Callable[[], T], meanwhile: Callable[[], object]) -> T:
    """The task's result. It runs on another core if it can, while this one does `meanwhile`."""
    global _moved_seconds
    with _forked(task) if _may_fork.get() and available() > 1 else nullcontext() as pipe:
        began = process_time()
        meanwhile()
        _moved_seconds -= process_time() - began
        # After any failure there, the task is run again here, where its error can be shown.
        with suppress(EOFError, OSError):
            if pipe:
                result, seconds = pipe.recv()
                _moved_seconds += seconds
                return result
    return task()


@contextmanager
def _forked(task: Callable[[], Any]) -> Iterator[Any]:
    """A pipe, down which will come the task's result and its CPU time."""
    import multiprocessing

    def work() -> None:
        reader.close()
        with suppress(BaseException), progress.listening(None):
            writer.send((task(), process_time()))

    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    try:
        with writer, suppress(OSError):
            child.start()
        yield reader
    finally:
        reader.close()
        if child.pid:
            child.kill()
            child.join()
