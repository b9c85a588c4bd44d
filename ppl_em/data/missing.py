"""Codes such as -99 that stand for a missing value."""

import re
from collections.abc import Iterable

import numpy as np

from ppl_em.data.observations import Array

Missing = str | float | Iterable[str | float] | None


def missing_codes(missing: Missing) -> tuple[str, ...]:
    """The empty code is the user's word that no other number stands for a missing value."""
    if missing is None:
        return ()
    if isinstance(missing, str) or not isinstance(missing, Iterable):
        missing = [missing]
    return tuple(str(code).strip() for code in missing)


def is_code(value: float) -> bool:
    """Whether a number is one that people write for a missing value, such as -99 or 999."""
    return bool(re.fullmatch("-9+|99+", f"{value:.16g}"))


def as_missing(code: float) -> str:
    return f"give --missing={code:.16g} if it stands for a missing value"


def possible_codes(values: dict[str, Array]) -> list[str]:
    """A note on each extreme such as -99 that is further from the rest than they are wide."""
    notes = {}
    for column in values.values():
        for extreme in filter(is_code, (np.fmin.reduce(column), np.fmax.reduce(column))):
            rest = column[(column != extreme) & ~np.isnan(column)]
            if len(rest) > 1 and np.abs(rest - extreme).min() > np.ptp(rest):
                notes[extreme] = f"{extreme:.16g} is far from the rest; {as_missing(extreme)}."
    return list(notes.values())
