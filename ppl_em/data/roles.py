"""Which column plays which role: as the user says, or else by its usual names."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from ppl_em.data import columns
from ppl_em.data.observations import Array
from ppl_em.data.spelling import plain, quoted, trial
from ppl_em.data.table import Table
from ppl_em.errors import InputError

Choices = Mapping[str, str | int | Sequence[str | int] | None]

USUAL_NAMES = {
    "heads": "heads head h successes success 正面 正 正面次数 正面数",
    "tails": "tails tail t failures failure 反面 反 反面次数 反面数",
    "flips": "flips tosses trials throws attempts size total 总次数 抛掷次数 投掷次数",
    "sequence": "sequence sequences seq flip toss outcome outcomes result results",
    "count": "count counts freq frequency frequencies 频数",
    "component": "component",
    "value": "value values",
    "exposure": "exposure",
    "items": "",
}
SEVERAL = ("items", "sequence", "value")  # the roles that may take several columns
OUTCOMES = ("heads", "tails", "sequence", "value", "items")
MODEL_ROLES = ("covariates", "categories", "group")  # of the columns that a model's options name
_COUNTING = re.compile(r"^(?:numberof|noof|number|num|total|n)(?=[a-z]{5})|(?<=[a-z]{4})count$")
_IDENTIFIER = re.compile(
    r"(?:.*[\W_])?id|#|no\.?|index|row(?:name)?s?|trial|run|subject|respondent"
    r"|unnamed: 0|编号|序号",
    re.IGNORECASE,
)


def header_names(choices: Choices) -> set[str]:
    """Names, in plain spelling, that show a row to be the header."""
    usual = " ".join(USUAL_NAMES.values()).split()
    chosen = [name for choice in choices.values() for name in _as_list(choice)]
    chosen += [part for name in chosen for part in name.split(",")]
    return {plain(name) for name in (*usual, *chosen) if not name.isdecimal()} - {""}


def names_several(choices: Choices, role: str) -> bool:
    return "," in ",".join(_as_list(choices.get(role)))


def listing(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(map(quoted, names[:8])) + (", ..." if len(names) > 8 else "")


def find_column(rows: pd.DataFrame, name: str) -> str:
    """By its very name, or else in any case and punctuation."""
    if name in rows:
        return name
    if len(alike := [each for each in rows if plain(each) == plain(name)]) != 1:
        raise InputError(f"no one column is called {quoted(name)}; the columns are {listing(rows)}")
    return alike[0]


def _as_list(choice: str | int | Sequence[str | int] | None) -> list[str]:
    if choice is None or isinstance(choice, str | int):
        return [] if choice in (None, "") else [str(choice)]
    return [str(name) for name in choice if name != ""]


class Roles:
    """The columns of a table, handed out to roles. A role chosen as empty takes no column."""

    def __init__(self, table: Table, allowed: Sequence[str], choices: Choices) -> None:
        self.table = table
        self.chosen = frozenset(choices)
        self.taken: dict[str, list[str]] = {}
        self.remarks: list[str] = []  # sentences on how the columns were read
        for role, choice in choices.items():
            if role in MODEL_ROLES:
                continue
            if role not in allowed:
                raise InputError(
                    f"--column has no role {quoted(role)} for this family; "
                    f"the roles are {', '.join(allowed)}"
                )
            self.taken[role] = self._look_up(role, _as_list(choice))
        chosen = [name for names in self.taken.values() for name in names]
        if len(set(chosen)) < len(chosen):
            raise InputError(f"--column names a column twice among {listing(chosen)}")
        # A covariate is never taken for anything else, but flips or exposure may be one too.
        for role in MODEL_ROLES:
            names = [find_column(table.rows, name) for name in _as_list(choices.get(role))]
            self.taken[role] = [name for name in names if plain(name) not in ("flips", "exposure")]
        outcomes = [name for role in OUTCOMES for name in self.taken.get(role, ())]
        for name in (name for role in MODEL_ROLES for name in self.taken[role]):
            if name in outcomes or (plain(name) in ("heads", "value") and not outcomes):
                raise InputError(f"{quoted(name)} is the outcome, so it cannot be in a formula too")

    def __contains__(self, role: str) -> bool:
        return bool(self.taken.get(role))

    def __getitem__(self, role: str) -> pd.Series:
        return self.table.rows[self.taken[role][0]]

    def numbers(self, role: str, *, whole: bool = True) -> Array:
        return columns.numbers(self[role], self.table.style, whole=whole)

    def unused(self) -> list[str]:
        taken = {name for names in self.taken.values() for name in names}
        return [name for name in self.table.rows if name not in taken]

    def candidates(self) -> list[str]:
        """The unused columns, without those that only name or number the rows."""
        unused = self.unused()
        if len(self.table.rows.columns) == 1:
            return unused
        return [name for name in unused if not self._names_the_rows(name)]

    def identifiers(self) -> list[str]:
        candidates = set(self.candidates())
        return [name for name in self.unused() if name not in candidates]

    def numeric(self) -> list[str]:
        """The candidates with numbers in them, also where these carry a unit or a typing slip."""
        looks = re.compile(r"\W{0,2}\d[\d.,'’\s]*(?:[eE][-+]?\d+|\D{0,6})")

        def has_numbers(name: str) -> bool:
            if (column := self.table.rows[name]).dtype.kind in "iuf":
                return not column.array.isna().all()
            return any(map(looks.fullmatch, self.table.sample(name)))

        return list(filter(has_numbers, self.candidates()))

    def called(self, *names: str) -> list[str]:
        """The unused columns with one of these names; "No. of heads (n)" counts as "heads"."""

        def core(name: str) -> str:
            if "%" in name:
                return ""
            name = plain(re.sub(r"\s+[(\[].*[)\]]$", "", name))
            return name if name in names else _COUNTING.sub("", name)

        return [name for name in self.unused() if core(name) in names]

    def take_usual(self, *roles: str) -> None:
        for role in roles:
            if role in self.taken:
                continue
            found = self.called(*USUAL_NAMES[role].split())
            if role == "sequence":  # "flip" and "toss" may as well number the rows
                found = [n for n in found if self._begins_with_flips(n)] or found
            found = [name for name in found if name in self.called(role)] or found
            if len(found) > 1:
                raise InputError(
                    f"the columns {listing(found)} could each be the {role}; "
                    f"choose with --column {role}=NAME"
                )
            if found:
                self.taken[role] = found

    def notes(self) -> list[str]:
        used = [
            f"{listing(self.taken[role])} as {role}"
            for role in dict.fromkeys([*USUAL_NAMES, *self.taken])
            if role in self
        ]
        unused = [f"Columns not used: {listing(self.unused())}."] if self.unused() else []
        return [f"Columns used: {'; '.join(used)}.", *unused]

    def _names_the_rows(self, name: str) -> bool:
        if name == "column 1" and self.table.named:  # a frame's index, unless it holds fractions
            return not any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in self.table.sample(name))
        return bool(_IDENTIFIER.fullmatch(name))

    def _begins_with_flips(self, name: str) -> bool:
        return all(map(trial, self.table.sample(name)))

    def _look_up(self, role: str, wanted: list[str]) -> list[str]:
        names = list(self.table.rows)
        several = role in SEVERAL
        if several and len(wanted) == 1 and wanted[0] not in names:
            wanted = wanted[0].split(",")
        if len(wanted) > 1 and not several:
            raise InputError(f"--column {role} takes one column, not {listing(wanted)}")
        places = {str(place): name for place, name in enumerate(names, 1)}
        known = set(map(plain, names))
        wanted = [x if plain(x) in known else places.get(x, x) for x in map(str.strip, wanted)]
        try:
            return [find_column(self.table.rows, name) for name in wanted]
        except InputError as error:
            raise InputError(f"--column {role}: {error}") from None
