"""How often each row occurs: from its column, which is asked about where it may be one."""

import math

import numpy as np

from ppl_em.data import columns
from ppl_em.data.checks import check_counts, counts_up
from ppl_em.data.observations import Array
from ppl_em.data.roles import Roles
from ppl_em.data.spelling import quoted
from ppl_em.errors import InputError

SHORT_TABLE = 20  # rows; a longer ordered list with uneven steps is taken for sorted observations
UNEVEN = 0.04  # of a step, by which rounding may have moved a histogram's midpoints


def read_counts(roles: Roles, values: dict[str, Array]) -> Array | None:
    if "count" not in roles:
        if "count" not in roles.chosen and (doubtful := _possible_counts(roles, values)):
            raise InputError(
                f"column {quoted(doubtful[0])} may say how often each row occurs; "
                "give --column count=NAME if it does, or --column count= if not"
            )
        return None
    counts = roles.numbers("count")
    check_counts(counts, roles.table.rows.index)
    return counts


def _possible_counts(roles: Roles, values: dict[str, Array]) -> list[str]:
    """A column called n, or unused numbers beside outcomes listed as in a frequency table."""
    names = roles.called("n")
    if len(roles.taken.get("value", [])) > 1:
        return names
    # "No." may head frequencies as well as row numbers.
    numeric = roles.numeric() + [n for n in roles.called("no", "") if could_be_counts(roles, n)]
    if not names and numeric and len(roles.table.rows) > 1 and not np.ptp(values.get("flips", 0)):
        outcomes = values.get("heads", values.get("value", np.empty(0)))
        if evenly_spaced(outcomes):
            names = numeric
        elif _listed_once(roles, values):
            names = [name for name in numeric if could_be_counts(roles, name)]
    if "flips" in values and names and names == roles.called("n"):
        n = columns.numbers(roles.table.rows[names[0]], roles.table.style, whole=True)
        return [] if np.array_equal(n, values["flips"]) else names
    return names


def evenly_spaced(outcomes: Array) -> bool:
    """Whether outcomes are like the midpoints of a histogram: distinct, and mostly a step apart."""
    gaps = np.diff(np.sort(outcomes))
    if len(gaps) < 2 or not gaps.all():
        return False
    step = np.quantile(gaps, 0.5, method="lower")
    even = np.abs(gaps - step) <= UNEVEN * step
    return bool(even.sum() >= max(2, len(gaps) / 2))


def _listed_once(roles: Roles, values: dict[str, Array]) -> bool:
    """Whether no outcome repeats: in a short ordered list, or among too many for mere chance."""
    rows = roles.table.rows
    if written := roles.taken.get("sequence") or roles.taken.get("items"):
        if "items" in roles:
            possible = math.prod(int(np.nanmax(each, initial=1)) + 1 for each in values.values())
        else:
            possible = 2 ** int(min(values["flips"][0], 60))
        crowded = 2 * len(rows) > possible or len(rows) ** 2 > 6 * possible
        complete = not any(np.isnan(column).any() for column in values.values())
        return crowded and complete and not rows[written].duplicated().any()
    steps = np.diff(values["heads" if "heads" in values else "value"])
    fewest = 2 if "flips" in values and values["flips"][0] == 1 else 3
    return bool(fewest <= len(rows) <= SHORT_TABLE and ((steps > 0).all() or (steps < 0).all()))


def could_be_counts(roles: Roles, name: str) -> bool:
    numbers = roles.table.sample_numbers(name)
    return bool(((numbers >= 0) & (numbers % 1 == 0)).all() and not counts_up(numbers))
