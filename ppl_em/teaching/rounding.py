"""The marking rule: how far a written number may be from the right one."""

from collections.abc import Callable

import numpy as np

from ppl_em.data.observations import Array

FOUR_FIGURES = 5e-4  # of a value: what working to four significant figures may lose
ROUNDED_TWICE = 0.1  # of half a unit: 0.2849 may go to 0.285 on paper, and from there to 0.29
NEGLIGIBLE = 1e-6  # of a value: single precision, or a small constant that guards a division


def miss(written: Array, rounding: Array, right: Array, doubt: Array | float = 0) -> Array:
    """The error, as a multiple of what is allowed. A blank has none.

    `rounding` is half a unit in the last digit. Beyond it, the working may lose what four figures
    lose, but never more than one in that digit. `doubt` is that of the right value itself.
    """
    lost = np.clip(FOUR_FIGURES * abs(right), ROUNDED_TWICE * rounding, 2 * rounding)
    cut_short = (abs(written) < abs(right)) & (abs(written) >= 20 * rounding)  # of two figures
    allowed = rounding + np.maximum(lost, cut_short * rounding) + doubt
    allowed += NEGLIGIBLE * np.minimum(abs(right), 1) + 1e-12 * (1 + abs(right))
    return np.where(np.isnan(written), 0, abs(written - right) / allowed)


def paper_decimals(rounding: Array) -> list[int]:
    """On paper, responsibilities are kept to the decimals of the answers, or to one more."""
    decimals = round(-np.log10(2 * rounding[rounding > 0].min(initial=1)))
    return [max(2, decimals), max(2, decimals + 1)] if 0 < decimals < 7 else []


def rounds_to(written: Array, rounding: Array, right: Array, doubt: Array) -> np.ndarray:
    """For a value that was itself worked on paper, nothing more is allowed."""
    return np.isnan(written) | (abs(written - right) <= (1 + ROUNDED_TWICE) * rounding + doubt)


def with_doubt(
    function: Callable[[Array], Array], rows: Array, unwritten: Array
) -> tuple[Array, Array]:
    """A function of each row, and how far the row's unwritten digits could move it."""
    values = function(rows)
    doubt = np.zeros_like(values)
    for nudge in np.diag(unwritten)[unwritten > 0]:
        up, down = (abs(function(rows + each) - values) for each in (nudge, -nudge))
        doubt += np.nan_to_num(np.fmax(up, down))
    return values, doubt
