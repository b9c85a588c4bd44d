"""New rows for a fit are read as its own rows were, unless the user says otherwise."""

from collections.abc import Iterable

import numpy as np

from ppl_em.data.columns import cells_meaning
from ppl_em.data.covariates import RegressionData
from ppl_em.data.long_form import LONG_FORM
from ppl_em.data.observations import Array, Data
from ppl_em.data.roles import OUTCOMES, Choices
from ppl_em.data.spelling import listing, plain
from ppl_em.data.table import Table
from ppl_em.errors import InputError

SIZES = ("flips", "tails", "sequence")  # the roles that say how long a trial is
Columns = dict[str, tuple[str, ...]]  # by role


def remembered(table: Table) -> Columns:
    """Each role's columns by name. Items and several measurements are in `Data.columns`."""
    several = ["items", "value"] if len(table.used("value")) > 1 else ["items"]
    named = {role: tuple(names) for role, names in table.taken.items() if role not in several}
    named |= {role: (str(table.chosen[role]),) for role in LONG_FORM if role in table.chosen}
    return named if table.named else {}


def fitted_columns(like: Data | None) -> Columns:
    """The role for which new rows must have the columns of the fitted data, if there is one."""
    if like and like.layout == "latent-class":
        return {"items": like.columns}
    return {"value": like.columns} if like and like.layout == "normal" and like.columns[1:] else {}


def has_outcome(like: Data, table: Table, choices: Choices) -> bool:
    """Whether new rows have a column for the outcome that is not all blank."""
    may_lack_it = table.named and isinstance(like.layout, str) and not fitted_columns(like)
    if not may_lack_it or choices.keys() & OUTCOMES:
        return True
    fitted = [name for role in OUTCOMES for name in like.source.columns.get(role, ())]
    names = set(map(plain, fitted + table.usual(*OUTCOMES)))
    if isinstance(like, RegressionData):
        names -= set(map(plain, like.formulas.columns))
    elif not fitted and set(table.candidates()) - set(table.usual("flips", "exposure")):
        return True  # the fitted outcome had no name, so any other column may be it
    return any(plain(x) in names and not cells_meaning(table.rows[x]).all() for x in table.rows)


def without_outcome(like: Data, table: Table, flips: int | None) -> dict[str, Array]:
    """A possible value in place of the outcome, and each row's flips or exposure."""
    outcome, *sizes = like.columns
    rows, first = len(table.rows), like.values[0]
    values = {outcome: np.full(rows, 0 if outcome == "heads" else first[0])}
    for role in sizes:
        table.take_usual(role)
        if role in table:
            values[role] = table.whole_numbers(role, 1) if role == "flips" else table.positive(role)
        elif flips or not np.ptp(like.values[:, 1]):
            values[role] = np.full(rows, flips or first[1])
        else:
            raise InputError(
                f"the fitted rows differ in their {role}, so give the new rows a column {role}"
            )
    return values


def choices_like(like: Data, table: Table, choices: Choices, has_outcome: bool) -> Choices:
    """The fitted columns keep their roles. Labels mean nothing to a fit that had none."""
    present, fitted = set(map(plain, table.rows)), like.source.columns

    def absent(names: Iterable[str]) -> list[str]:
        return [name for name in names if plain(name) not in present]

    found: Columns = {} if like.label_names else {"component": ()}
    found |= {role: names for role, names in fitted.items() if not absent(names)}
    if not has_outcome:
        found[like.columns[0]] = ()
    if "items" in choices or not {*found, *choices} >= set(LONG_FORM):
        found = {role: names for role, names in found.items() if role not in LONG_FORM}
    choices = {**found, **choices}
    for role in ("value", "exposure"):  # any other column, or none, would silently stand in
        lost = role in fitted and role not in choices and not table.usual(role)
        if lost and (table.named or role == "exposure"):
            raise InputError(
                f"the fitted data have the column {listing(fitted[role])}, but the "
                f"new rows lack it; name its like with --column {role}=NAME"
            )
    for role, names in fitted_columns(like).items():
        if choices.keys() & {role, *LONG_FORM}:
            continue
        if not table.named and len(names) == table.rows.shape[1]:  # then they go by place
            names = tuple(table.rows)
        elif absent(names):
            raise InputError(
                f"the fitted data have the columns {listing(names)}, "
                f"but the new rows lack {listing(absent(names))}"
            )
        choices[role] = names
    return choices


def flips_like(like: Data, table: Table, choices: Choices) -> int | None:
    """The flips of every fitted trial, if no column gave them then and none does now."""
    if like.layout != "binomial" or np.ptp(like.values[:, 1]) or not table.numeric():
        return None
    given = {*like.source.columns, *choices} & {*SIZES} or table.usual(*SIZES)
    return None if given else int(like.values[0, 1])
