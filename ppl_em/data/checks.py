"""The rules that observations keep, and codes such as -99 that may stand for a missing value."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ppl_em.data.observations import Array, Layout, Mask
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS

LARGEST_VALUE = 1e150  # its square is still a finite float
Rows = Sequence[int]  # their numbers, as the user counts them


def require(good: Mask, rows: Rows, cause: Callable[[int], str]) -> None:
    """Refuse the first row that is not good. `cause` words the fault, given its position."""
    if not good.all():
        position = int(good.argmin())
        raise InputError(f"row {rows[position]}: {cause(position)}")


def check_size(rows: int) -> None:
    if rows > LIMITS["rows"]:
        raise InputError(
            f"the data have more than {LIMITS['rows']:,} rows, which is the limit; "
            "list equal rows once, with a count column"
        )


def check_whole(name: str, values: Array, rows: Rows, least: int = 0, limit: str = "flips") -> None:
    most = LIMITS[limit]
    if values.dtype.kind == "i" and least <= values.min() and values.max() <= most:
        return
    cause = f"{name} must be a whole number from {least} to {most:,}"
    good = (values >= least) & (values <= most) & (values == np.floor(values))
    require(good, rows, lambda at: f"{cause}, not {values[at]:.16g}{_if_code(values[at])}")


def check_values(layout: Layout, values: dict[str, Array], rows: Rows) -> None:
    if layout == "binomial":
        heads, flips = values.values()
        check_whole("heads", heads, rows)
        check_whole("flips", flips, rows, least=1)
        require(
            heads <= flips,
            rows,
            lambda at: (
                f"{heads[at]:.0f} heads are more than its {flips[at]:.0f} flips"
                + _if_code(heads[at])
            ),
        )
    elif layout == "poisson":
        events, exposure = values.values()
        check_whole("a Poisson value", events, rows, limit="observations")
        require(exposure > 0, rows, lambda at: f"exposure must be positive, not {exposure[at]:g}")
    else:
        cause = f"the value is beyond ±{LARGEST_VALUE:g}; use a larger unit"
        for column in values.values():
            require(~(np.abs(column) > LARGEST_VALUE), rows, lambda _: cause)


def check_counts(counts: Array, rows: Rows) -> None:
    check_whole("count", counts, rows, limit="observations")
    total, most = counts.sum(dtype=float), LIMITS["observations"]
    if not 1 <= total <= most:
        raise InputError(f"the counts must add up to between 1 and {most:,}, not {total:,.0f}")


def _if_code(value: float) -> str:
    """Advice, if a number is one that people write for a missing value, such as -99 or 999."""
    if re.fullmatch("-9+|99+", text := f"{value:.16g}"):
        return f"; give --missing={text} if it stands for a missing value"
    return ""


def possible_codes(columns: Iterable[Array]) -> list[str]:
    """A note on each extreme such as -99 that is further from the rest than they are wide."""
    notes = {}
    for column in columns:
        for extreme in filter(_if_code, (np.fmin.reduce(column), np.fmax.reduce(column))):
            rest = column[(column != extreme) & ~np.isnan(column)]
            if len(rest) > 1 and np.abs(rest - extreme).min() > np.ptp(rest):
                notes[extreme] = f"{extreme:.16g} is far from the rest{_if_code(extreme)}."
    return list(notes.values())
