"""A table while it is read: its rows, the role of each column, and notes on what was done."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ppl_em.data import columns, spelling
from ppl_em.data.arrays import TOP, Array, Mask
from ppl_em.data.roles import (
    MODEL_ROLES,
    OUTCOMES,
    USUAL_NAMES,
    Choices,
    as_list,
    find_column,
    is_called,
    look_up,
)
from ppl_em.data.spelling import listing, plain, quoted
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS

_IDENTIFIER = re.compile(
    r"(?i)(?:.*[\W_])?id|#|no\.?|index|row(?:name)?s?|trial|run|subject|respondent"
    r"|unnamed: 0|编号|序号"
)
_LIKE_A_NUMBER = re.compile(r"\W{0,2}\d[\d.,'’\s]*(?:[eE][-+]?\d+|\D{0,6})")


class Table:
    """Rows of data under distinct column names. The index holds the user's row numbers.

    `table[role]` is the column that has a role, and `role in table` says whether there is one.
    """

    def __init__(self, rows: pd.DataFrame, named: bool) -> None:
        self.rows = columns.without_unused_text(rows)
        self.named = named  # False where the columns had no header
        self.file = ""  # its name; a table given in Python has none
        self.style = spelling.NumberStyle()
        self.missing: set[spelling.Meaning] = set()  # what was given with --missing
        self.chosen: Choices = {}  # the roles that the user spoke of
        self.taken: dict[str, list[str]] = {}  # each role's columns; empty if it is to have none
        self.origins: dict[str, pd.Series] = {}  # row numbers, where a column's differ
        self.notes: list[str] = []

    def __contains__(self, role: str) -> bool:
        return bool(self.taken.get(role))

    def __getitem__(self, role: str) -> pd.Series:
        return self.rows[self.name(role)]

    def name(self, role: str) -> str:
        return self.taken[role][0]

    def leave_out(self, unwanted: Mask, note: str) -> None:
        self.rows = columns.without_unused_text(self.rows[~unwanted])
        self.notes.append(note)

    def skip(self, unwanted: Mask, why: str) -> None:
        if unwanted.any():
            numbers = columns.numbered(self.rows.index[unwanted])
            self.leave_out(unwanted, f"Skipped {numbers}: {why}.")

    def require(self, good: Mask, cause: Callable[[int], str]) -> None:
        """Refuse the first row that is not good. `cause` words the fault, given its position."""
        if not good.all():
            at = int(good.argmin())
            raise InputError(f"row {self.rows.index[at]}: {cause(at)}")

    def needed(self, name: str) -> pd.Series:
        """A column without which a row is of no use. Rows with a `--missing` code go unasked."""
        column, codes = self.rows[name], self.missing - {""}
        if codes and (coded := columns.cells_meaning(column, codes)).any():
            raise columns.Incomplete("", {name: coded})
        return column

    def numbers(self, role: str) -> Array:
        return columns.numbers(self.needed(self.name(role)), self.style)

    def positive(self, role: str) -> Array:
        values = self.numbers(role)
        self.require(values > 0, lambda at: f"{role} must be positive, not {values[at]:g}")
        return values

    def whole_numbers(self, role: str, least: int = 0, limit: str = "flips") -> Array:
        column = self[role] if role == "count" else self.needed(self.name(role))
        values, most = columns.numbers(column, self.style, whole=True), LIMITS[limit]
        self.require(
            (values >= least) & (values <= most) & (values == np.floor(values)),
            lambda at: (
                f"{role} must be a whole number from {least} to {most:,}, "
                f"not {values[at]:.16g}{spelling.if_code(values[at])}"
            ),
        )
        return values

    def sample(self, name: str) -> list[str]:
        """The first cells of a column that are not missing, as text."""
        texts = [str(cell).strip() for cell in self.rows[name].iloc[:TOP].dropna().tolist()]
        if self.missing:
            texts = [text for text in texts if spelling.meaning(text) not in self.missing]
        return [text for text in texts if not spelling.is_missing(text)]

    def sample_numbers(self, name: str) -> Array:
        """The same cells as numbers, with NaN for any other text."""
        if self.rows[name].dtype.kind in "iuf":
            return self.rows[name].iloc[:TOP].dropna().to_numpy(float)
        return np.array([spelling.number(cell, ".") for cell in self.sample(name)])

    def used(self, *roles: str) -> list[str]:
        return [name for role in roles for name in self.taken.get(role, ())]

    def unused(self) -> list[str]:
        used = set(self.used(*self.taken))
        return [name for name in self.rows if name not in used]

    def names_the_rows(self, name: str) -> bool:
        if self.rows.shape[1] == 1:
            return False
        if name == "column 1" and self.named:  # a frame's index, unless it holds fractions
            return not any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in self.sample(name))
        return bool(_IDENTIFIER.fullmatch(name))

    def candidates(self) -> list[str]:
        return [name for name in self.unused() if not self.names_the_rows(name)]

    def numeric(self) -> list[str]:
        """The candidates with numbers in them, also where these carry a unit or a typing slip."""

        def has_numbers(name: str) -> bool:
            if self.rows[name].dtype.kind in "iuf":
                return self.rows[name].count() > 0
            return any(map(_LIKE_A_NUMBER.fullmatch, self.sample(name)))

        return list(filter(has_numbers, self.candidates()))

    def called(self, *names: str) -> list[str]:
        return [header for header in self.unused() if is_called(header, names)]

    def usual(self, *roles: str) -> list[str]:
        """The unused columns that have a usual name for one of these roles."""
        return self.called(*" ".join(USUAL_NAMES[role] for role in roles).split())

    def take_usual(self, *roles: str) -> None:
        for role in roles:
            if role in self.taken or not (found := self.usual(role)):
                continue
            if role == "sequence":  # "flip" and "toss" may as well number the rows
                found = [x for x in found if all(map(spelling.trial, self.sample(x)))] or found
            found = [name for name in found if is_called(name, [role])] or found
            if len(found) > 1:
                raise InputError(
                    f"the columns {listing(found)} could each be the {role}; "
                    f"choose with --column {role}=NAME"
                )
            self.taken[role] = found

    def take_chosen(self, choices: Choices, allowed: Sequence[str]) -> None:
        self.chosen = choices
        for role, choice in choices.items():
            if role in allowed:
                self.taken[role] = look_up(self.rows, role, choice)
            elif role not in MODEL_ROLES:
                raise InputError(
                    f"--column has no role {quoted(role)} for this family; "
                    f"the roles are {', '.join(allowed)}"
                )
        chosen, outcomes = self.used(*allowed), self.used(*OUTCOMES)
        if len(set(chosen)) < len(chosen):
            raise InputError(f"--column names a column twice among {listing(chosen)}")
        # A covariate is never taken for anything else, but flips or exposure may be one too.
        for role in MODEL_ROLES:
            names = [find_column(self.rows, name) for name in as_list(choices.get(role))]
            self.taken[role] = [name for name in names if plain(name) not in ("flips", "exposure")]
        for name in self.used(*MODEL_ROLES):
            if name in outcomes or (plain(name) in ("heads", "value") and not outcomes):
                raise InputError(f"{quoted(name)} is the outcome, so it cannot be in a formula too")
