"""Answers in long form, a row for each subject and item, as a table with a row for each subject."""

import shlex
import unicodedata
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from ppl_em.data import columns
from ppl_em.data.observations import Indices
from ppl_em.data.roles import Roles
from ppl_em.data.spelling import SPREADSHEET_ERROR, quoted, tidy
from ppl_em.data.table import column_names
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS, at_most

LONG_FORM = ("subject", "item", "answer")
# When a table is asked about as one in long form:
WIDEST = 12  # columns; every pair of them is tried
FEWEST_SUBJECTS = 5  # fewer values might as well be answers
REPEATED = 0.05  # the share of rows that may, by a slip, repeat a subject and item


def widen(roles: Roles, expected: tuple[str, ...] = ()) -> Roles:
    """Subjects stay in order of appearance. `expected` items get a column even if none answers."""
    if "items" in roles or not all(role in roles for role in LONG_FORM):
        raise InputError(
            "answers in long form need --column subject=NAME, --column item=NAME and "
            "--column answer=NAME, and no --column items"
        )
    rows = roles.table.rows
    subjects, _ = _identify(roles["subject"])
    items, names = _identify(roles["item"])
    at_most("items", len(names), "check that --column item names the questions")
    again = pd.Index(subjects * len(names) + items).duplicated()
    subject = quoted(roles["subject"].iloc[again.argmax()])
    columns.refuse(roles["item"], again, f"which subject {subject} has already answered")

    first = np.unique(subjects, return_index=True)[1]
    kept = roles.taken["subject"].copy()
    for name in [*roles.unused(), *roles.taken.get("count", []), *roles.taken.get("component", [])]:
        codes = columns.distinct_texts(rows[name])[0]
        if not (differs := codes != codes[first][subjects]).any():
            kept.append(name)
        elif name not in roles.unused():
            columns.refuse(rows[name], differs, "unlike an earlier row of the same subject")

    order = list(expected) or sorted(names, key=columns.natural_order)
    strangers = ~np.isin(names, order)[items]
    columns.refuse(roles["item"], strangers, "which is not an item of the fitted data")
    positions = np.full((len(order), len(first)), -1)
    positions[np.array([order.index(name) for name in names])[items], subjects] = range(len(rows))
    cells = roles["answer"].array
    if cells.dtype.kind in "biu":  # these have no missing value
        cells = pd.array(cells.to_numpy())
    headers = column_names([*order, *kept])
    renamed = dict(zip(kept, headers[len(order) :], strict=True))
    wide = rows[kept].iloc[first].rename(columns=renamed)
    for name, at in zip(order, positions, strict=True):
        wide[name] = cells.take(at, allow_fill=True)

    origins = {name: rows.index[at] for name, at in zip(order, positions, strict=True)}
    used = ", ".join(f"{quoted(roles.taken[role][0])} as {role}" for role in LONG_FORM)
    table = replace(roles.table, rows=wide, named=True, origins=origins)
    chosen: dict[str, list[str]] = {
        role: [renamed[name] for name in roles.taken[role]]
        for role in ("subject", "count", "component")
        if role in roles.taken
    }
    result = Roles(table, ["items", *chosen], {"items": order, **chosen})
    result.remarks.append(f"A row is a subject, from {len(rows):,} rows in long form: {used}.")
    return result


def _identify(column: pd.Series) -> tuple[Indices, list[str]]:
    """Each row's place among the distinct names, in order of appearance, and those names."""
    codes, texts = columns.distinct_texts(column)
    texts = [columns.label(tidy(unicodedata.normalize("NFKC", text))) for text in texts]
    places, names = pd.factorize(np.array(texts, dtype=object)[codes])
    unnamed = columns.cells_matching(pd.Series(names), f"|n/a|{SPREADSHEET_ERROR}")
    columns.refuse(column, unnamed[places], "but a name is needed")
    named = pd.Categorical.from_codes(places, names)
    columns.refuse_two_spellings(pd.Series(named, column.index, name=column.name), "rename one")
    return places, names.tolist()


def refuse_long_form(roles: Roles, answerable: list[str]) -> None:
    """Ask if two columns cross like subjects and items, and just one more varies as answers do."""
    rows = roles.table.rows
    few_subjects = len(answerable) == len(roles.unused()) and len(rows) > LIMITS["answers"] ** 2
    if not answerable or few_subjects or len(roles.unused()) > WIDEST:
        return
    sizes = {name: rows[name].nunique() for name in roles.unused()}
    for subject, item in permutations(sizes, 2):
        many = sizes[subject] >= FEWEST_SUBJECTS or subject in roles.identifiers()
        crossed = 2 * sizes[subject] <= len(rows) <= sizes[subject] * sizes[item] < 2 * len(rows)
        if not (crossed and many and sizes[item] <= len(rows) / 2):
            continue
        if rows.duplicated([subject, item]).mean() > REPEATED:
            continue
        others = [name for name in answerable if name not in (subject, item)]
        within = rows.groupby(subject, observed=True)[others].nunique()
        if len(varying := [name for name in others if within[name].max() > 1]) == 1:
            named = zip(LONG_FORM, (subject, item, varying[0]), strict=True)
            options = " ".join(f"--column {shlex.quote(f'{role}={name}')}" for role, name in named)
            raise InputError(
                f"these look like answers in long form, a row for each subject and item; give "
                f"{options} if they are, or --column items=A,B,C if each row is a subject"
            )
