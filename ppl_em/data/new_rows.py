"""New rows for a fit are read as its own rows were, unless the user says otherwise."""

import numpy as np

from ppl_em.data.arrays import Array
from ppl_em.data.columns import cells_meaning
from ppl_em.data.covariates import RegressionData
from ppl_em.data.long_form import LONG_FORM
from ppl_em.data.observations import Data
from ppl_em.data.roles import USUAL_NAMES, Choices, Roles, listing
from ppl_em.data.spelling import MISSING, plain
from ppl_em.data.table import Table
from ppl_em.errors import InputError

ANY_OUTCOME = ("heads", "tails", "sequence", "value")
SIZES = ("flips", "tails", "sequence")  # the roles that say how long a trial is


def remembered(roles: Roles, choices: Choices) -> dict[str, tuple[str, ...]]:
    """Each role's columns by name. Items and several measurements are in `Data.columns`."""
    several = ["items", "value"] if len(roles.taken.get("value", ())) > 1 else ["items"]
    named = {role: tuple(names) for role, names in roles.taken.items() if role not in several}
    named |= {role: (str(choices[role]),) for role in LONG_FORM if role in choices}
    return named if roles.table.named else {}


def fitted_columns(like: Data | None) -> dict[str, tuple[str, ...]]:
    """The role for which new rows must have the columns of the fitted data, if there is one."""
    if like and like.layout == "latent-class":
        return {"items": like.columns}
    several = like and like.layout == "normal" and len(like.columns) > 1
    return {"value": like.columns} if like and several else {}


def with_fitted_columns(like: Data | None, table: Table, choices: Choices) -> Choices:
    """Those columns are found by name or, if they have none, by place."""
    present = set(map(plain, table.rows))
    for role, names in fitted_columns(like).items():
        if role in choices:
            continue
        if not table.named and len(names) == table.rows.shape[1]:
            names = tuple(table.rows)
        elif absent := [name for name in names if plain(name) not in present]:
            raise InputError(
                f"the fitted data have the columns {listing(names)}, "
                f"but the new rows lack {listing(absent)}"
            )
        choices = {role: names, **choices}
    return choices


def lacking_outcome(like: Data, table: Table, choices: Choices) -> Choices | None:
    """If new rows have no outcome, or only a blank column for it: choices that take none."""
    if not isinstance(like.layout, str) or fitted_columns(like) or not table.named:
        return None
    fitted = [name for role in ANY_OUTCOME for name in like.source.columns.get(role, ())]
    usual = " ".join(USUAL_NAMES[role] for role in ANY_OUTCOME).split()
    roles = Roles(table, (), {})
    covariates = map(plain, like.formulas.columns if isinstance(like, RegressionData) else ())
    named = {*map(plain, [*fitted, *roles.called(*usual)])} - {*covariates}
    filled = (name for name in table.rows if not cells_meaning(table.rows[name], MISSING).all())
    if choices.keys() & ANY_OUTCOME or named & {*map(plain, filled)}:
        return None
    # Where the fitted outcome had no name, any other column may be it.
    sizes = roles.called(*USUAL_NAMES["flips"].split(), "exposure")
    if not (fitted or isinstance(like, RegressionData)) and {*roles.candidates()} - {*sizes}:
        return None
    return {"heads" if like.layout == "binomial" else "value": ()}


def without_outcome(like: Data, roles: Roles, flips: int | None) -> dict[str, Array]:
    """A possible value in place of the outcome, and each row's flips or exposure."""
    stand_in = 0.0 if like.layout == "binomial" else like.values[0, 0]
    values = {like.columns[0]: np.full(len(roles.table.rows), stand_in)}
    for role in like.columns[1:]:
        roles.take_usual(role)
        fitted = like.values[:, 1]
        if role in roles:
            values[role] = roles.numbers(role, whole=role == "flips")
        elif flips or not np.ptp(fitted):
            values[role] = np.full(len(roles.table.rows), float(flips or fitted[0]))
        else:
            raise InputError(
                f"the fitted rows differ in their {role}, so give the new rows a column {role}"
            )
    roles.remarks.append("These rows have no outcome, so it is predicted.")
    return values


def choices_like(like: Data, table: Table, choices: Choices) -> Choices:
    """The fitted columns keep their roles. Labels mean nothing to a fit that had none."""
    present, roles = set(map(plain, table.rows)), Roles(table, (), {})
    found = {
        role: names
        for role, names in like.source.columns.items()
        if role not in choices and present >= set(map(plain, names))
    }
    if "items" in choices or not {*found, *choices} >= set(LONG_FORM):
        found = {role: names for role, names in found.items() if role not in LONG_FORM}
    for role in ("value", "exposure"):  # any other column, or none, would silently stand in
        lost = role in like.source.columns and role not in (*found, *choices)
        if lost and (table.named or role == "exposure") and not _has(roles, role):
            raise InputError(
                f"the fitted data have the column {listing(like.source.columns[role])}, but the "
                f"new rows lack it; name its like with --column {role}=NAME"
            )
    return {**({} if like.label_names else {"component": ()}), **found, **choices}


def flips_like(like: Data, table: Table, choices: Choices) -> int | None:
    """The flips of every fitted trial, if no column gave them then and none does now."""
    roles = Roles(table, (), {})
    if like.layout != "binomial" or np.ptp(like.values[:, 1]) or not roles.numeric():
        return None
    if any(role in (*like.source.columns, *choices) or _has(roles, role) for role in SIZES):
        return None
    return int(like.values[0, 1])


def _has(roles: Roles, role: str) -> bool:
    return bool(roles.called(*USUAL_NAMES[role].split()))
