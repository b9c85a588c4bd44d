"""Long work says how far it has got; whoever is listening decides how to show it."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

Unit = TypeVar("Unit")
Advance = Callable[[int], object]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]
Reader = Callable[[str], object]

SLOW = 15  # seconds between lines on standard error, where nobody has asked for more


@contextmanager
def _when_slow(description: str, total: int | None) -> Iterator[Advance]:
    last, done = monotonic(), 0

    def advance(units: int) -> None:
        nonlocal last, done
        done += units
        if monotonic() - last >= SLOW:
            last = monotonic()
            print(description + (f": {done / total:.0%}" if total else "…"), file=sys.stderr)

    yield advance


_audience: ContextVar[tuple[Listener | None, Reader | None]]
_audience = ContextVar("audience", default=(_when_slow, None))


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce work of `total` units. The context gives a function to call as units finish."""
    listener, _ = _audience.get()
    return listener(description, total) if listener else nullcontext(lambda units: None)


def each(description: str, units: Collection[Unit]) -> Iterator[Unit]:
    """Go through `units` as one task."""
    with task(description, len(units)) as advance:
        for unit in units:
            yield unit
            advance(1)


def tell(news: Callable[[], str]) -> None:
    """Pass on an early result, which is put into words only if someone is listening."""
    if reader := _audience.get()[1]:
        reader(news())


@contextmanager
def listening(listener: Listener | None, reader: Reader | None = None) -> Iterator[None]:
    token = _audience.set((listener, reader))
    try:
        yield
    finally:
        _audience.reset(token)
