"""Answers in long form, a row for each subject and item, as a table with a row for each subject."""

import shlex
import unicodedata
from itertools import permutations

import numpy as np
import pandas as pd

from ppl_em.data import columns
from ppl_em.data.arrays import Indices
from ppl_em.data.roles import column_names
from ppl_em.data.spelling import SPREADSHEET_ERROR, label, natural_order
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS, at_most

LONG_FORM = ("subject", "item", "answer")
# When a table is asked about as one in long form:
WIDEST = 12  # columns; every pair of them is tried
FEWEST_SUBJECTS = 5  # fewer values might as well be answers
REPEATED = 0.05  # the share of rows that may, by a slip, repeat a subject and item


def widen(table: Table, expected: tuple[str, ...]) -> None:
    """Subjects stay in order of appearance. `expected` items get a column even if none answers."""
    if "items" in table or not all(role in table for role in LONG_FORM):
        raise InputError(
            "answers in long form need --column subject=NAME, --column item=NAME and "
            "--column answer=NAME, and no --column items"
        )
    rows, item = table.rows, table["item"]
    subjects, _ = _identify(table["subject"])
    items, names = _identify(item)
    at_most("items", len(names), "check that --column item names the questions")
    again = pd.Index(subjects * len(names) + items).duplicated()
    columns.refuse(item, again, "which its subject has already answered")
    order = list(expected) or sorted(names, key=natural_order)
    items = pd.Index(order).get_indexer(names)[items]
    columns.refuse(item, items < 0, "which is not an item of the fitted data")

    first = np.unique(subjects, return_index=True)[1]
    kept, needed = table.used("subject"), table.used("count", "component")
    for name in table.unused() + needed:
        codes = columns.distinct_texts(rows[name])[0]
        if not (differs := codes != codes[first][subjects]).any():
            kept.append(name)
        elif name in needed:
            columns.refuse(rows[name], differs, "unlike an earlier row of the same subject")

    positions = np.full((len(order), len(first)), -1)
    positions[items, subjects] = range(len(rows))
    cells = table["answer"].convert_dtypes().array  # of a type that can be missing
    renamed = dict(zip(kept, column_names(order + kept)[len(order) :], strict=True))
    wide = rows[kept].iloc[first].rename(columns=renamed)
    for name, at in zip(order, positions, strict=True):
        wide[name] = cells.take(at, allow_fill=True)
        table.origins[name] = pd.Series(rows.index[at], wide.index)

    table.notes.append(f"A row is a subject, from {len(rows):,} rows in long form.")
    table.rows, table.named = columns.without_unused_text(wide), True
    table.taken = {"items": order} | {
        role: [renamed[name] for name in table.taken[role]]
        for role in ("subject", "count", "component")
        if role in table.taken
    }


def _identify(column: pd.Series) -> tuple[Indices, list[str]]:
    """Each row's place among the distinct names, in order of appearance, and those names."""
    codes, texts = columns.distinct_texts(column)
    texts = [label(unicodedata.normalize("NFKC", text)) for text in texts]
    places, names = pd.factorize(np.array(texts, dtype=object)[codes])
    named = pd.Series(pd.Categorical.from_codes(places, names), column.index, name=column.name)
    unnamed = columns.cells_matching(named, f"|n/a|{SPREADSHEET_ERROR}")
    columns.refuse(column, unnamed, "but a name is needed")
    columns.refuse_two_spellings(named, "rename one")
    return places, names.tolist()


def refuse_long_form(table: Table, answerable: list[str]) -> None:
    """Ask if two columns cross like subjects and items, and just one more varies as answers do."""
    rows, unused = table.rows, table.unused()
    few_subjects = answerable == unused and len(rows) > LIMITS["answers"] ** 2
    if few_subjects or len(unused) > WIDEST:
        return
    sizes = rows[unused].nunique().to_dict()
    for subject, item in permutations(sizes, 2):
        many = sizes[subject] >= FEWEST_SUBJECTS or table.names_the_rows(subject)
        crossed = 2 * sizes[subject] <= len(rows) <= sizes[subject] * sizes[item] < 2 * len(rows)
        if not (crossed and many and sizes[item] <= len(rows) / 2):
            continue
        others = [name for name in answerable if name not in (subject, item)]
        within = rows.groupby(subject, observed=True)[others].nunique()
        varying = [name for name in others if within[name].max() > 1]
        if len(varying) == 1 and rows.duplicated([subject, item]).mean() <= REPEATED:
            named = zip(LONG_FORM, [subject, item, *varying], strict=True)
            options = " ".join(f"--column {role}={shlex.quote(name)}" for role, name in named)
            raise InputError(
                f"these look like answers in long form, a row for each subject and item; give "
                f"{options} if they are, or --column items=A,B,C if each row is a subject"
            )
