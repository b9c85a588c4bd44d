"""Heads and flips from a table, in each of the ways that people record coins."""

import re

import numpy as np
import pandas as pd

from ppl_em.data import columns, spelling
from ppl_em.data.arrays import Array
from ppl_em.data.checks import check_whole, require
from ppl_em.data.measurements import counts_up
from ppl_em.data.roles import listing
from ppl_em.data.spelling import quoted
from ppl_em.data.table import Table
from ppl_em.errors import InputError


def heads_and_flips(table: Table, flips: int | None) -> dict[str, Array]:
    """`flips` is the user's number of flips a trial, which the table must not contradict."""
    if "sequence" not in table:
        table.take_usual("heads", "tails", "flips")
        _find_outcomes(table, flips)
    if "sequence" in table:
        heads, totals = _from_sequences(table)
        if "sequence" not in table.chosen and totals.max() == 1:
            _refuse_trials_spread_over_rows(table)
    else:
        heads = table.numbers("heads")
        totals = _flips_beside(heads, table, flips)

    def require_flips(stated: Array, where: str) -> None:
        require(
            totals == stated,
            rows,
            lambda at: f"there are {totals[at]:.16g} flips, but {where} says {stated[at]:.16g}",
        )

    rows = table.rows.index
    if "flips" in table and table.used(["sequence", "tails"]):
        where = f"column {quoted(table.name('flips'))} (--column flips= leaves it out)"
        require_flips(table.numbers("flips"), where)
    if flips:
        require_flips(np.broadcast_to(flips, len(rows)), "--flips")
    if len(rows) > 3 and totals[-1] == totals[:-1].sum() and heads[-1] == heads[:-1].sum():
        raise InputError(
            f"row {rows[-1]} is the sum of the rows above it; "
            "delete it if it is a total, or move it up if it is a trial"
        )
    return {"heads": heads, "flips": totals}


def _refuse_trials_spread_over_rows(table: Table) -> None:
    for name in table.identifiers():
        cells = table.sample(name)
        if len(set(cells)) < len(cells):
            raise InputError(
                f"column {quoted(name)} repeats, so one trial may span several rows; give each "
                f"trial one row, or --column sequence={table['sequence'].name!r} if it has one"
            )


def _find_outcomes(table: Table, flips: int | None) -> None:
    """Settle which columns hold the outcomes, and whether as counts of heads or as flips."""
    if "heads" in table:
        complete = flips or table.used(["flips", "tails"]) or "heads" in table.chosen
        if _in_letters(table, table.name("heads")):
            table.taken["sequence"] = table.taken.pop("heads")
        elif not complete and (found := table.called("sequence")):
            table.taken.update(heads=[], sequence=found[:1])
        return
    if "tails" not in table:
        table.take_usual("sequence")
    if "sequence" in table:
        if flips and not _are_flips(table, table.name("sequence"), flips):
            table.taken["heads"] = table.taken.pop("sequence")
        return
    only_flips = "flips" in table and "tails" not in table and not table.numeric()
    if only_flips and _are_flips(table, table.name("flips"), flips):
        table.taken["sequence"] = table.taken.pop("flips")
        return

    numeric = [name for name in table.numeric() if name not in table.called("n")]
    flipped = [name for name in table.candidates() if _are_flips(table, name, flips)]
    # From Python, the number 101 is a count and only the text "101" is three flips.
    flipped = [n for n in flipped if table.rows[n].dtype.kind == "O" or table.rows[n].max() <= 1]
    # A column of 0 and 1 beside other numbers may be a treatment as well as an outcome.
    lettered = [name for name in flipped if _in_letters(table, name)]
    if len(flipped) == 1 and (lettered or numeric == flipped) and "tails" not in table:
        table.taken["sequence"] = flipped
    elif series := _one_column_a_flip(table, flipped):
        table.taken["sequence"] = series
    elif len(numeric) == 1 and not flipped and not {"flips", "tails"} & set(table.taken):
        table.taken["heads"] = numeric
    else:
        raise InputError(
            f"cannot tell which of the columns {listing(table.rows)} hold the flips; give --column "
            "heads=NAME and --column flips=NAME, or --column sequence=NAME (A,B,C for one a flip)"
        )


def _in_letters(table: Table, name: str) -> bool:
    cells = table.sample(name)
    return 2 * sum(spelling.kind(cell) == "outcome" for cell in cells) > len(cells)


def _are_flips(table: Table, name: str, flips: int | None) -> bool:
    """Whether cells spell out flips. 10 and 11 could be counts; 0011 and 1101 could hardly."""
    if _in_letters(table, name):
        return True
    cells = table.sample(name)
    trials = list(map(spelling.trial, cells))
    if not cells or not all(trials):
        return False
    lengths = {trial[1] for trial in trials if trial}
    if flips:
        return lengths == {flips}
    zero_first = any(re.match(r"0[01]", cell) for cell in cells)
    return zero_first or lengths == {1} or min(lengths) > 3 or lengths == {3}


def _one_column_a_flip(table: Table, flipped: list[str]) -> list[str]:
    """Columns that are numbered alike (flip1, flip2, ...), or all those of a bare grid."""

    def single(name: str) -> bool:
        cells = table.sample(name)
        return 2 * sum(spelling.trial(cell) in ((0, 1), (1, 1)) for cell in cells) > len(cells)

    def stem(name: str) -> str:
        return re.sub(r"\d+(?:st|nd|rd|th)?|first|second|third", "", spelling.plain(name))

    singles = [name for name in table.candidates() if single(name)]
    if len(singles) < 2 or len({stem(name) for name in singles}) > 1:
        return []
    if table.named:  # a column full of slips belongs to the series too, and is then refused
        return [name for name in table.candidates() if stem(name) == stem(singles[0])]
    if len(singles) == 2 and set(table.sample(singles[1])) == {"1"}:  # perhaps heads and flips
        return []
    return singles if set(singles) >= {*table.numeric(), *flipped} else []


def _from_sequences(table: Table) -> tuple[Array, Array]:
    names, rows = table.taken["sequence"], table.rows
    heads, flips = columns.trials(table.needed(names[0]))
    ended = np.zeros(len(rows), dtype=bool)
    for name in names[1:]:
        # Lines typed without a header may differ in length; under a header, a blank is a gap.
        more_heads, more = columns.trials(table.needed(name), blank_is_no_flip=not table.named)
        require(~ended | (more == 0), rows.index, lambda _: "there is a blank between its flips")
        heads, flips, ended = heads + more_heads, flips + more, more == 0

    cells = table.sample(names[0])
    digits = len(names) == 1 and all(re.fullmatch(r"(?:0|1[01]*)(?:\.0)?", cell) for cell in cells)
    vouched = "sequence" in table.chosen and rows[names[0]].dtype.kind == "O"
    if digits and len(set(map(len, cells))) > 1 and not vouched:
        cause = (
            "shorter than others, so it may have lost leading zeros; "
            "write H and T, or give --column sequence=NAME if it is complete"
        )
        columns.refuse(rows[names[0]], flips < flips.max(), cause)
    return heads, flips


def _flips_beside(heads: Array, table: Table, flips: int | None) -> Array:
    rows = table.rows.index
    if "tails" in table:
        tails = table.numbers("tails")
        check_whole("tails", tails, rows)
        return heads + tails
    if "flips" not in table.taken and len(n := table.called("n")) == 1:
        _place_n(n, heads, table, flips)
    if "flips" in table:
        totals = table.numbers("flips")
        if "flips" not in table.chosen and totals[0] == 1 and counts_up(totals):
            raise InputError(
                f"column {quoted(table.name('flips'))} may only number the rows; "
                "give --column flips=NAME if it holds the flips, or --column flips= if not"
            )
        return totals
    if flips is not None:
        return np.full(len(heads), flips, dtype=np.int32)
    check_whole("heads", heads, rows)
    if heads.max() > 1 or table.numeric():
        raise InputError(
            f"column {quoted(table.name('heads'))} counts heads, but out of how many flips? Give "
            "--flips N or --column flips=NAME (or --column sequence=NAME if 110 means H, H, T)"
        )
    return np.ones(len(heads), dtype=np.int32)


def _place_n(n: list[str], heads: Array, table: Table, flips: int | None) -> None:
    """`n` is the flips to some and a frequency to others. Where both fit, it is left unplaced."""
    values = columns.numbers(table.needed(n[0]), table.style, whole=True)
    # A frequency table lists each number of heads once, and few are left out.
    once = 1 < len(pd.unique(heads)) == len(heads) and "count" not in table.taken
    tabulated = once and np.median(np.diff(np.sort(heads))) == 1
    if flips is None:
        if tabulated and np.ptp(values) > 0:
            raise InputError(
                f"column {quoted(n[0])} may be the flips or a frequency; "
                "give --column flips=n, or --column count=n with --flips N"
            )
        table.taken["flips"] = n
    elif (values == flips).all():
        table.taken["flips"] = n
    elif once:
        table.taken["count"] = n
