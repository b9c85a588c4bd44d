"""Heads and flips from a table, in each of the ways that people record coins."""

import re

import numpy as np
import pandas as pd

from ppl_em.data import columns, spelling
from ppl_em.data.checks import check_whole, counts_up, require
from ppl_em.data.observations import Array
from ppl_em.data.roles import Roles, listing
from ppl_em.data.spelling import quoted
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS


def heads_and_flips(roles: Roles, flips: int | None) -> dict[str, Array]:
    """`flips` is the user's number of flips a trial, which the table must not contradict."""
    if "sequence" not in roles:
        roles.take_usual("heads", "tails", "flips")
        _find_outcomes(roles, flips)
    if "sequence" in roles:
        heads, totals = _from_sequences(roles)
        if "sequence" not in roles.chosen and totals.max() == 1:
            _refuse_trials_spread_over_rows(roles)
    else:
        heads = roles.numbers("heads")
        totals = _flips_beside(heads, roles, flips)

    rows = roles.table.rows.index
    if "flips" in roles and ("sequence" in roles or "tails" in roles):
        where = f"column {quoted(roles['flips'].name)} (--column flips= leaves it out)"
        _require_flips(totals, roles.numbers("flips"), roles, where)
    if flips is not None:
        _require_flips(totals, np.broadcast_to(flips, len(rows)), roles, "--flips")
    if len(rows) > 3 and totals[-1] == totals[:-1].sum() and heads[-1] == heads[:-1].sum():
        raise InputError(
            f"row {rows[-1]} is the sum of the rows above it; "
            "delete it if it is a total, or move it up if it is a trial"
        )
    return {"heads": heads, "flips": totals}


def _require_flips(found: Array, stated: Array, roles: Roles, where: str) -> None:
    require(
        found == stated,
        roles.table.rows.index,
        lambda at: f"there are {found[at]:.16g} flips, but {where} says {stated[at]:.16g}",
    )


def _refuse_trials_spread_over_rows(roles: Roles) -> None:
    for name in roles.identifiers():
        cells = roles.table.sample(name)
        if len(set(cells)) < len(cells):
            raise InputError(
                f"column {quoted(name)} repeats, so one trial may span several rows; give each "
                f"trial one row, or --column sequence={roles['sequence'].name!r} if it has one"
            )


def _find_outcomes(roles: Roles, flips: int | None) -> None:
    """Settle which columns hold the outcomes, and whether as counts of heads or as flips."""
    table = roles.table
    if "heads" in roles:
        complete = flips or "flips" in roles or "tails" in roles or "heads" in roles.chosen
        if _mostly(table.sample(roles.taken["heads"][0]), "outcome"):
            roles.taken["sequence"] = roles.taken.pop("heads")
        elif not complete and (found := roles.called("sequence")):
            roles.taken.update(heads=[], sequence=found[:1])
        return
    if "tails" not in roles:
        roles.take_usual("sequence")
    if "sequence" in roles:
        if flips and not _are_flips(table.sample(roles.taken["sequence"][0]), flips):
            roles.taken["heads"] = roles.taken.pop("sequence")
        return
    only_flips = "flips" in roles and "tails" not in roles and not roles.numeric()
    if only_flips and _are_flips(table.sample(roles.taken["flips"][0]), flips):
        roles.taken["sequence"] = roles.taken.pop("flips")
        return

    numeric = [name for name in roles.numeric() if name not in roles.called("n")]
    flipped = [name for name in roles.candidates() if _are_flips(table.sample(name), flips)]
    # From Python, the number 101 is a count and only the text "101" is three flips.
    flipped = [n for n in flipped if table.rows[n].dtype.kind == "O" or table.rows[n].max() <= 1]
    # A column of 0 and 1 beside other numbers may be a treatment as well as an outcome.
    lettered = [name for name in flipped if _mostly(table.sample(name), "outcome")]
    if len(flipped) == 1 and (lettered or numeric == flipped) and "tails" not in roles:
        roles.taken["sequence"] = flipped
    elif series := _one_column_a_flip(roles, flipped):
        roles.taken["sequence"] = series
    elif len(numeric) == 1 and not flipped and not {"flips", "tails"} & set(roles.taken):
        roles.taken["heads"] = numeric
    else:
        raise InputError(
            f"cannot tell which of the columns {listing(table.rows)} hold the flips; give --column "
            "heads=NAME and --column flips=NAME, or --column sequence=NAME (A,B,C for one a flip)"
        )


def _mostly(cells: list[str], kind: str) -> bool:
    return 2 * sum(spelling.kind(cell) == kind for cell in cells) > len(cells)


def _are_flips(cells: list[str], flips: int | None) -> bool:
    """Whether cells spell out flips. 10 and 11 could be counts; 0011 and 1101 could hardly."""
    if _mostly(cells, "outcome"):
        return True
    trials = [spelling.trial(cell) for cell in cells]
    if not cells or not all(trials):
        return False
    lengths = {trial[1] for trial in trials if trial}
    if flips:
        return lengths == {flips}
    zero_first = any(re.match(r"0[01]", cell) for cell in cells)
    return zero_first or lengths == {1} or min(lengths) > 3 or lengths == {3}


def _one_column_a_flip(roles: Roles, flipped: list[str]) -> list[str]:
    """Columns that are numbered alike (flip1, flip2, ...), or all those of a bare grid."""
    table = roles.table

    def single(name: str) -> bool:
        cells = table.sample(name)
        return 2 * sum(spelling.trial(cell) in ((0, 1), (1, 1)) for cell in cells) > len(cells)

    def stem(name: str) -> str:
        return re.sub(r"\d+(?:st|nd|rd|th)?|first|second|third", "", spelling.plain(name))

    singles = [name for name in roles.candidates() if single(name)]
    if len(singles) < 2 or len({stem(name) for name in singles}) > 1:
        return []
    if table.named:  # a column full of slips belongs to the series too, and is then refused
        return [name for name in roles.candidates() if stem(name) == stem(singles[0])]
    if len(singles) == 2 and set(table.sample(singles[1])) == {"1"}:  # perhaps heads and flips
        return []
    return singles if set(singles) >= {*roles.numeric(), *flipped} else []


def _from_sequences(roles: Roles) -> tuple[Array, Array]:
    names, rows = roles.taken["sequence"], roles.table.rows
    heads, flips = columns.trials(rows[names[0]])
    ended = np.zeros(len(rows), dtype=bool)
    for name in names[1:]:
        # Lines typed without a header may differ in length; under a header, a blank is a gap.
        more_heads, more = columns.trials(rows[name], blank_is_no_flip=not roles.table.named)
        require(~ended | (more == 0), rows.index, lambda _: "there is a blank between its flips")
        heads, flips, ended = heads + more_heads, flips + more, more == 0

    cells = roles.table.sample(names[0])
    digits = len(names) == 1 and all(re.fullmatch(r"(?:0|1[01]*)(?:\.0)?", cell) for cell in cells)
    vouched = "sequence" in roles.chosen and rows[names[0]].dtype.kind == "O"
    if digits and len(set(map(len, cells))) > 1 and not vouched:
        cause = (
            "shorter than others, so it may have lost leading zeros; "
            "write H and T, or give --column sequence=NAME if it is complete"
        )
        columns.refuse(rows[names[0]], flips < flips.max(), cause)
    return heads, flips


def _flips_beside(heads: Array, roles: Roles, flips: int | None) -> Array:
    rows = roles.table.rows.index
    if "tails" in roles:
        tails = roles.numbers("tails")
        check_whole("tails", tails, rows, 0, LIMITS["flips"])
        return heads + tails
    if "flips" not in roles.taken and len(n := roles.called("n")) == 1:
        _place_n(n, heads, roles, flips)
    if "flips" in roles:
        totals = roles.numbers("flips")
        if "flips" not in roles.chosen and totals[0] == 1 and counts_up(totals):
            raise InputError(
                f"column {quoted(roles['flips'].name)} may only number the rows; "
                "give --column flips=NAME if it holds the flips, or --column flips= if not"
            )
        return totals
    if flips is not None:
        return np.full(len(heads), flips, dtype=np.int32)
    check_whole("heads", heads, rows, 0, LIMITS["flips"])
    if heads.max() > 1 or roles.numeric():
        raise InputError(
            f"column {quoted(roles['heads'].name)} counts heads, but out of how many flips? Give "
            "--flips N or --column flips=NAME (or --column sequence=NAME if 110 means H, H, T)"
        )
    return np.ones(len(heads), dtype=np.int32)


def _place_n(n: list[str], heads: Array, roles: Roles, flips: int | None) -> None:
    """`n` is the flips to some and a frequency to others. Where both fit, it is left unplaced."""
    values = columns.numbers(roles.table.rows[n[0]], roles.table.style, whole=True)
    # A frequency table lists each number of heads once, and few are left out.
    once = 1 < len(pd.unique(heads)) == len(heads) and "count" not in roles.taken
    tabulated = once and np.median(np.diff(np.sort(heads))) == 1
    if flips is None:
        if tabulated and np.ptp(values) > 0:
            raise InputError(
                f"column {quoted(n[0])} may be the flips or a frequency; "
                "give --column flips=n, or --column count=n with --flips N"
            )
        roles.taken["flips"] = n
    elif (values == flips).all():
        roles.taken["flips"] = n
    elif once:
        roles.taken["count"] = n
