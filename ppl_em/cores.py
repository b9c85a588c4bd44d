"""How many cores a piece of work may use."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_shared: ContextVar[bool] = ContextVar("shared", default=False)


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
