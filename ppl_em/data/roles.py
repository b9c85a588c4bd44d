"""The roles that a column can play, and the names by which it is found."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from ppl_em.data.spelling import listing, plain, quoted
from ppl_em.errors import InputError

Choice = str | int | Sequence[str | int] | None
Choices = Mapping[str, Choice]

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


def as_list(choice: Choice) -> list[str]:
    names = [choice] if choice is None or isinstance(choice, str | int) else choice
    return [str(name) for name in names if name not in (None, "")]


def header_names(choices: Choices) -> set[str]:
    """Names, in plain spelling, that show a row to be the header."""
    usual = " ".join(USUAL_NAMES.values()).split()
    chosen = [name for choice in choices.values() for name in as_list(choice)]
    parts = ",".join(chosen).split(",")
    return {plain(name) for name in (*usual, *chosen, *parts) if not name.isdecimal()} - {""}


def is_called(header: str, names: Sequence[str]) -> bool:
    """ "No. of heads (n)" counts as "heads", but "heads (%)" does not."""
    name = "" if "%" in header else plain(re.sub(r"\s+[(\[].*[)\]]$", "", header))
    return name in names or _COUNTING.sub("", name) in names


def find_column(rows: pd.DataFrame, name: str) -> str:
    """By its very name, or else in any case and punctuation."""
    if name in rows:
        return name
    if len(alike := [each for each in rows if plain(each) == plain(name)]) != 1:
        raise InputError(f"no one column is called {quoted(name)}; the columns are {listing(rows)}")
    return alike[0]


def look_up(rows: pd.DataFrame, role: str, choice: Choice) -> list[str]:
    """The columns that the user chose, by name or by place."""
    wanted = as_list(choice)
    if role in SEVERAL and len(wanted) == 1 and wanted[0] not in rows:
        wanted = wanted[0].split(",")
    if len(wanted) > 1 and role not in SEVERAL:
        raise InputError(f"--column {role} takes one column, not {listing(wanted)}")
    known = set(map(plain, rows))
    places = {str(place): name for place, name in enumerate(rows, 1) if str(place) not in known}
    try:
        return [find_column(rows, places.get(name, name)) for name in map(str.strip, wanted)]
    except InputError as error:
        raise InputError(f"--column {role}: {error}") from None


def column_names(headers: list[str]) -> list[str]:
    """The headers made distinct; a column without one is named after its place."""
    names: dict[str, None] = {}
    for place, header in enumerate(headers, 1):
        name = header or f"column {place}"
        while name in names:
            name += f" ({place})"
        names[name] = None
    return list(names)
