"""The rules that observations keep, wherever they came from."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.missing import as_missing, is_code
from ppl_em.data.observations import Array, Layout
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS

LARGEST_VALUE = 1e150  # its square is still a finite float


def require(good: NDArray[np.bool_], rows: Sequence[int], cause: Callable[[int], str]) -> None:
    """Refuse the first row that is not good. `cause` words the fault, given its position."""
    if not good.all():
        position = int(good.argmin())
        raise InputError(f"row {rows[position]}: {cause(position)}")


def counts_up(values: Array) -> bool:
    """Whether values rise by one, as row numbers and the outcomes of a frequency table do."""
    spans = len(values) > 2 and float(values[-1]) - float(values[0]) == len(values) - 1
    return bool(spans and (np.diff(values) == 1).all())


def check_whole(name: str, values: Array, rows: Sequence[int], least: int, most: int) -> None:
    if values.dtype.kind == "i" and least <= values.min() and values.max() <= most:
        return
    require(
        (values >= least) & (values <= most) & (values == np.floor(values)),
        rows,
        lambda at: (
            f"{name} must be a whole number from {least} to {most:,}, not {values[at]:.16g}"
            + (f"; {as_missing(values[at])}" if is_code(values[at]) else "")
        ),
    )


def check_values(layout: Layout, values: dict[str, Array], rows: Sequence[int]) -> None:
    if layout == "binomial":
        heads, flips = values["heads"], values["flips"]
        check_whole("heads", heads, rows, 0, LIMITS["flips"])
        check_whole("flips", flips, rows, 1, LIMITS["flips"])
        require(
            heads <= flips,
            rows,
            lambda at: (
                f"{heads[at]:.0f} heads are more than its {flips[at]:.0f} flips"
                + (f"; {as_missing(heads[at])}" if is_code(heads[at]) else "")
            ),
        )
    elif layout == "poisson":
        check_whole("a Poisson value", values["value"], rows, 0, LIMITS["observations"])
        exposure = values["exposure"]
        require(exposure > 0, rows, lambda at: f"exposure must be positive, not {exposure[at]:g}")
    elif layout != "latent-class":
        cause = f"the value is beyond ±{LARGEST_VALUE:g}; use a larger unit"
        for column in values.values():
            require(~(np.abs(column) > LARGEST_VALUE), rows, lambda _: cause)


def check_counts(counts: Array, rows: Sequence[int]) -> None:
    most = LIMITS["observations"]
    check_whole("count", counts, rows, 0, most)
    if not 1 <= (total := counts.sum()) <= most:
        raise InputError(f"the counts must add up to between 1 and {most:,}, not {total:,.0f}")
