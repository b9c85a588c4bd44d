"""Heads and flips from a table, in each of the ways that people record coins."""

import re

import numpy as np

from ppl_em.data import columns, spelling
from ppl_em.data.arrays import Array
from ppl_em.data.histograms import counts_up
from ppl_em.data.spelling import listing, mostly, quoted, trial
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS


def heads_and_flips(table: Table, flips: int | None) -> dict[str, Array]:
    """`flips` is the user's number of flips a trial, which the table must not contradict."""
    if "sequence" not in table:
        table.take_usual("heads", "tails", "flips")
        _find_outcomes(table, flips)
    if "sequence" in table:
        heads, totals = _from_sequences(table)
    else:
        heads = table.whole_numbers("heads")
        totals = _flips_beside(heads, table, flips)

    def require_flips(stated: Array, where: str) -> None:
        table.require(
            totals == stated,
            lambda at: f"there are {totals[at]:.0f} flips, but {where} says {stated[at]:.0f}",
        )

    if "flips" in table and table.used("sequence", "tails"):
        where = f"column {quoted(table.name('flips'))} (--column flips= leaves it out)"
        require_flips(table.whole_numbers("flips"), where)
    if flips:
        require_flips(np.broadcast_to(flips, len(heads)), "--flips")
    most = LIMITS["flips"]
    table.require((totals > 0) & (totals <= most), lambda _: f"flips must be from 1 to {most:,}")
    table.require(
        heads <= totals,
        lambda at: (
            f"{heads[at]:.0f} heads are more than its {totals[at]:.0f} flips"
            + spelling.if_code(heads[at])
        ),
    )
    if len(heads) > 3 and all(each[-1] == each[:-1].sum() for each in (totals, heads)):
        raise InputError(
            f"row {table.rows.index[-1]} is the sum of the rows above it; "
            "delete it if it is a total, or move it up if it is a trial"
        )
    return {"heads": heads, "flips": totals}


def _find_outcomes(table: Table, flips: int | None) -> None:
    """Settle which columns hold the outcomes, and whether as counts of heads or as flips."""
    taken = table.taken
    if "heads" in table:
        complete = flips or table.used("flips", "tails") or "heads" in table.chosen
        if _in_letters(table, table.name("heads")):
            taken["sequence"] = taken.pop("heads")
        elif not complete and (found := table.called("sequence")):
            taken.update(heads=[], sequence=found[:1])
        return
    if "tails" not in table:
        table.take_usual("sequence")
    if "sequence" in table:
        if flips and not _are_flips(table, table.name("sequence"), flips):
            taken["heads"] = taken.pop("sequence")
        return
    only_flips = "flips" in table and "tails" not in table and not table.numeric()
    if only_flips and _are_flips(table, table.name("flips"), flips):
        taken["sequence"] = taken.pop("flips")
        return

    numeric = [name for name in table.numeric() if name not in table.called("n")]
    flipped = [name for name in table.candidates() if _are_flips(table, name, flips)]
    # A column of 0 and 1 beside other numbers may be a treatment as well as an outcome.
    alone = len(flipped) == 1 and (numeric == flipped or _in_letters(table, *flipped))
    if alone and "tails" not in table:
        taken["sequence"] = flipped
    elif series := _one_column_a_flip(table, flipped):
        taken["sequence"] = series
    elif len(numeric) == 1 and not flipped and not taken.keys() & {"flips", "tails"}:
        taken["heads"] = numeric
    else:
        raise InputError(
            f"cannot tell which of the columns {listing(table.rows)} hold the flips; give --column "
            "heads=NAME and --column flips=NAME, or --column sequence=NAME (A,B,C for one a flip)"
        )


def _in_letters(table: Table, name: str) -> bool:
    return mostly(spelling.kind(cell) == "outcome" for cell in table.sample(name))


def _are_flips(table: Table, name: str, flips: int | None) -> bool:
    """Whether cells spell out flips. 10 and 11 could be counts; 0011 and 1101 could hardly."""
    if _in_letters(table, name):
        return True
    cells = table.sample(name)
    lengths = {(trial(cell) or (0, 0))[1] for cell in cells}
    if not cells or 0 in lengths:
        return False
    if flips:
        return lengths == {flips}
    if table.rows[name].dtype.kind != "O":  # from Python, only the text "101" is three flips
        return lengths == {1}
    zero_first = any(re.match(r"0[01]", cell) for cell in cells)
    return zero_first or lengths in ({1}, {3}) or min(lengths) > 3


def _one_column_a_flip(table: Table, flipped: list[str]) -> list[str]:
    """Columns that are numbered alike (flip1, flip2, ...), or all those of a bare grid."""

    def stem(name: str) -> str:
        return re.sub(r"\d+(?:st|nd|rd|th)?|first|second|third", "", spelling.plain(name))

    names, one_flip = table.candidates(), ((0, 1), (1, 1))
    singles = [name for name in names if mostly(trial(x) in one_flip for x in table.sample(name))]
    stems = set(map(stem, singles))
    if len(singles) < 2 or len(stems) > 1:
        return []
    if table.named:  # a column full of slips belongs to the series too, and is then refused
        return [name for name in names if stem(name) in stems]
    if len(singles) == 2 and set(table.sample(singles[1])) == {"1"}:  # perhaps heads and flips
        return []
    return singles if set(singles) >= {*table.numeric(), *flipped} else []


def _from_sequences(table: Table) -> tuple[Array, Array]:
    first, *others = table.taken["sequence"]
    heads, flips = columns.trials(table.needed(first))
    before = flips
    for name in others:
        # Lines typed without a header may differ in length; under a header, a blank is a gap.
        more_heads, more = columns.trials(table.needed(name), blank_is_no_flip=not table.named)
        table.require((before > 0) | (more == 0), lambda _: "there is a blank between its flips")
        heads, flips, before = heads + more_heads, flips + more, more

    cells, chosen = table.sample(first), "sequence" in table.chosen
    digits = not others and all(re.fullmatch(r"(?:0|1[01]*)(?:\.0)?", cell) for cell in cells)
    vouched = chosen and table["sequence"].dtype.kind == "O"
    if digits and len(set(map(len, cells))) > 1 and not vouched:
        cause = (
            "shorter than others, so it may have lost leading zeros; "
            "write H and T, or give --column sequence=NAME if it is complete"
        )
        columns.refuse(table["sequence"], flips < flips.max(), cause)
    if not chosen and flips.max() == 1:
        for name in filter(table.names_the_rows, table.unused()):
            if len(set(ids := table.sample(name))) < len(ids):
                raise InputError(
                    f"column {quoted(name)} repeats, so one trial may span several rows; give each "
                    f"trial one row, or --column sequence={first!r} if it has one"
                )
    return heads, flips


def _flips_beside(heads: Array, table: Table, flips: int | None) -> Array:
    if "tails" in table:
        return heads + table.whole_numbers("tails")
    if "flips" not in table.taken and len(n := table.called("n")) == 1:
        _place_n(n, heads, table, flips)
    if "flips" in table:
        totals = table.whole_numbers("flips", least=1)
        if "flips" not in table.chosen and totals[0] == 1 and counts_up(totals):
            raise InputError(
                f"column {quoted(table.name('flips'))} may only number the rows; "
                "give --column flips=NAME if it holds the flips, or --column flips= if not"
            )
        return totals
    if not flips and (heads.max() > 1 or table.numeric()):
        raise InputError(
            f"column {quoted(table.name('heads'))} counts heads, but out of how many flips? Give "
            "--flips N or --column flips=NAME (or --column sequence=NAME if 110 means H, H, T)"
        )
    return np.full_like(heads, flips or 1)


def _place_n(n: list[str], heads: Array, table: Table, flips: int | None) -> None:
    """`n` is the flips to some and a frequency to others. Where both fit, it is left unplaced."""
    values = columns.numbers(table.needed(*n), table.style, whole=True)
    # A frequency table lists each number of heads once, and few are left out.
    steps = np.diff(np.sort(heads))
    once = steps.size and steps.all() and "count" not in table.taken
    if not flips and once and np.median(steps) == 1 and np.ptp(values):
        raise InputError(
            f"column {quoted(*n)} may be the flips or a frequency; "
            "give --column flips=n, or --column count=n with --flips N"
        )
    if not flips or (values == flips).all():
        table.taken["flips"] = n
    elif once:
        table.taken["count"] = n
