"""Poisson and Normal values: which columns hold them."""

from collections.abc import Collection

import numpy as np

from ppl_em.data import columns, spelling
from ppl_em.data.checks import counts_up
from ppl_em.data.collinear import is_constant
from ppl_em.data.frequencies import SHORT_TABLE, could_be_counts, evenly_spaced
from ppl_em.data.observations import Array, Layout
from ppl_em.data.roles import Roles, listing
from ppl_em.data.spelling import Meaning
from ppl_em.errors import InputError
from ppl_em.limits import at_most
from ppl_em.phrases import counted


def read_values(roles: Roles, layout: Layout, missing: Collection[Meaning]) -> dict[str, Array]:
    poisson = layout == "poisson"
    roles.take_usual("value", *(["exposure"] if poisson else []))
    if "value" not in roles:
        roles.taken["value"] = _numeric_columns(roles, poisson)
    if len(roles.taken["value"]) > 1:
        return _several(roles, missing)
    values = {"value": roles.numbers("value", whole=poisson)}
    if poisson:
        given = "exposure" in roles
        ones = np.ones(len(roles.table.rows))
        values["exposure"] = roles.numbers("exposure", whole=False) if given else ones
    return values


def _numeric_columns(roles: Roles, poisson: bool) -> list[str]:
    numeric = roles.numeric()
    count = roles.taken.get("count", [])
    # Poisson observations are themselves counts, so that name does not show a frequency.
    may_be_values = not roles.unused() or (poisson and "count" in "".join(count).lower())
    if count and "count" not in roles.chosen and may_be_values:
        numeric += [name for name in roles.identifiers() if _may_be_tallied(roles, name)]
        numeric += roles.taken.pop("count")
    if len(numeric) == 1:
        return numeric
    if not numeric and not count and len(roles.unused()) == 1:
        return roles.unused()
    if roles.table.in_memory and not poisson and _all_measured(roles, numeric):
        return numeric
    advice = "" if roles.table.named else " (or --separator none, if 3,6 is one number)"
    advice += "" if poisson else ", or value=a,b for several measurements a row"
    raise InputError(
        f"cannot tell which of the columns {listing(numeric or roles.table.rows)} holds the "
        f"values; give --column value=NAME{advice}, and --column count=NAME for any frequencies"
    )


def _may_be_tallied(roles: Roles, name: str) -> bool:
    """Whether a frame's index may hold the outcomes, as `value_counts` leaves them."""
    top = roles.table.sample_numbers(name)
    if name not in ("column 1", "index") or not np.isfinite(top).all():
        return False
    from_zero = 0 in top and len(top) <= SHORT_TABLE
    return from_zero or bool((np.diff(top) < 0).any())  # row numbers rise


def _all_measured(roles: Roles, names: list[str]) -> bool:
    """Whether none of these columns may be categories, row numbers or a histogram's counts."""
    rows = roles.table.rows
    if len(names) < 2 or roles.called("n") or any(rows[n].dtype.name == "category" for n in names):
        return False
    tops = [roles.table.sample_numbers(name) for name in names]
    if len(rows) > 5 and any(map(counts_up, tops)):
        return False
    return not (len(names) == 2 and could_be_counts(roles, names[1]) and evenly_spaced(tops[0]))


def _several(roles: Roles, missing: Collection[Meaning]) -> dict[str, Array]:
    at_most("columns", len(roles.taken["value"]), "name fewer with --column value=A,B")
    cells = roles.table.rows[roles.taken["value"]]
    codes = {*missing, *spelling.MISSING}
    gaps = {name: columns.cells_meaning(column, codes) for name, column in cells.items()}
    empty = np.asarray(np.all([*gaps.values()], axis=0))
    columns.refuse_gaps(cells, dict.fromkeys(gaps, empty), "and no other measurement is there")
    values = {name: np.full(len(cells), np.nan) for name in gaps}
    for name, gap in gaps.items():
        column = cells[name][~gap] if gap.any() else cells[name]
        values[name][~gap] = columns.numbers(column, roles.table.style)
    if incomplete := int(np.any([*gaps.values()], axis=0).sum()):
        roles.remarks.append(
            f"A measurement is missing in {counted(incomplete, 'row')}; the other values there "
            "are used, which assumes that it is missing at random."
        )
    return values


def refuse_constant(values: dict[str, Array], counts: Array | None) -> None:
    """No Normal has a density on a constant column."""
    seen = {name: each if counts is None else each[counts > 0] for name, each in values.items()}
    seen = {name: each[~np.isnan(each)] for name, each in seen.items()}
    if constant := [name for name, each in seen.items() if not len(each) or is_constant(each)]:
        raise InputError(
            f"every row has the same value in {listing(constant)}; leave out "
            f"{'such columns' if len(constant) > 1 else 'that constant column'}, and name the "
            "others with --column value=A,B"
        )
