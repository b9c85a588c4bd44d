"""From a table to checked observations, for each layout."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ppl_em.data import columns, new_rows, spelling
from ppl_em.data.binomial import heads_and_flips
from ppl_em.data.checks import check_size, check_values, possible_codes
from ppl_em.data.items import read_items
from ppl_em.data.long_form import LONG_FORM, widen
from ppl_em.data.measurements import read_counts, read_values, refuse_constant
from ppl_em.data.observations import Answers, Array, Data, Layout, Source, collapse, other_rows
from ppl_em.data.roles import USUAL_NAMES, Choices, listing
from ppl_em.data.skipping import refuse_unlabelled_total, skip_totals
from ppl_em.data.table import Coded, Table
from ppl_em.errors import InputError
from ppl_em.limits import within_limit
from ppl_em.phrases import counted

Missing = str | float | Iterable[str | float] | None

ROLES: dict[Layout, tuple[str, ...]] = {  # beside count and component
    "binomial": ("heads", "tails", "flips", "sequence"),
    "poisson": ("value", "exposure"),
    "normal": ("value",),
    "latent-class": ("items", *LONG_FORM),
}
BORROWED = {"negative-binomial": "poisson"}  # the layout of a built-in family that has no own


class HasLayout(Protocol):
    @property
    def layout(self) -> Layout: ...


def layout_of(family: Layout | HasLayout) -> Layout:
    layout = getattr(family, "layout", family)
    if isinstance(layout, tuple):
        return layout
    if layout not in (names := [*ROLES, *BORROWED]):
        known = ", ".join(map(str, names))
        raise InputError(f"--family must be one of {known}, not {spelling.quoted(layout)}")
    return BORROWED.get(str(layout), str(layout))


def read_for(data: Data, family: Layout | HasLayout | None) -> Data:
    """The data, with a record of their family if the layout does not name it."""
    name = str(getattr(family, "name", family))
    return data.with_source(family=name) if name in BORROWED else data


def from_table(
    table: Table,
    layout: Layout,
    choices: Choices,
    like: Data | None,
    flips: int | None = None,
    unlabelled: str | int | None = None,
    missing: Missing = None,
    drop_missing: bool | None = None,
) -> Data:
    if flips is not None:
        if layout != "binomial":
            raise InputError(f"--flips is for coins, and does not apply to the {layout} family")
        within_limit("flips", flips)
    check_size(len(table.rows))
    skip_totals(table)
    if table.rows.empty:
        raise InputError("there are no rows of data")

    has_outcome = True
    if like:
        has_outcome = new_rows.has_outcome(like, table, choices)
        choices = new_rows.choices_like(like, table, choices, has_outcome)
        flips = flips or new_rows.flips_like(like, table, choices)
        if missing is None:
            missing = like.source.missing
        if unlabelled is None and choices.get("component"):
            unlabelled = like.source.unlabelled
        if drop_missing is None:
            drop_missing = like.source.drop_missing
    codes = _missing_codes(missing)
    table.missing = set(map(spelling.meaning, codes))
    _take_chosen(table, layout, choices, like)

    answers: Answers = ()
    while True:  # which columns are needed shows only in reading them
        try:
            if layout == "latent-class":
                values, answers = read_items(table, like)
            else:
                values = _numbers(table, layout, flips, None if has_outcome else like)
            counts = read_counts(table, values)
            break
        except columns.Incomplete as error:
            if not (drop_missing or isinstance(error, Coded)):
                raise
            table.leave_out(*error.left_out(table.rows.index))
    if layout == "normal" and len(values) > 1:
        if like and len(like.columns) == len(values):
            values = dict(zip(like.columns, values.values(), strict=True))
        else:
            refuse_constant(values, counts)

    notes = _notes(table, layout, values, has_outcome)
    labels, label_names = None, tuple[str, ...]()
    if "component" in table:
        labels, label_names = columns.labels(table["component"], unlabelled, notes)
    elif unlabelled is not None:
        raise InputError("--unlabelled needs a column of labels; give --column component=NAME")
    source = Source(
        table.file or "data",
        tuple(notes),
        columns=new_rows.remembered(table),
        missing=codes,
        unlabelled=unlabelled,
        drop_missing=bool(drop_missing),
        from_file=bool(table.file),
        has_outcome=has_outcome,
    )
    data = collapse(
        layout,
        values,
        counts=counts,
        labels=labels,
        label_names=label_names,
        source=source,
        rows=table.rows.reset_index(drop=True),
        answers=answers,
    )
    return replace(data, style=table.style, skipped_rows=other_rows(table.rows.index))


def _missing_codes(missing: Missing) -> tuple[str, ...]:
    """The empty code is the user's word that no other number stands for a missing value."""
    if isinstance(missing, str) or not isinstance(missing, Iterable):
        missing = [] if missing is None else [missing]
    return tuple(str(code).strip() for code in missing)


def _take_chosen(table: Table, layout: Layout, choices: Choices, like: Data | None) -> None:
    if isinstance(layout, tuple):  # its columns go by name or, if they have none, by place
        usual = {role: role if table.named else place for place, role in enumerate(layout, 1)}
        choices = {**usual, **choices}
    table.take_chosen(choices, [*ROLES.get(layout, layout), "count", "component"])
    for role, names in new_rows.fitted_columns(like).items():
        if role in table and len(table.taken[role]) != len(names):
            raise InputError(f"--column {role} must name a column for each of {listing(names)}")
    if layout != "normal" and len(table.used(["value"])) > 1:
        raise InputError("--column value takes several columns only with --family normal")
    table.take_usual("count", "component")
    if layout == "latent-class" and choices.keys() & LONG_FORM:
        widen(table, like.columns if like else ())


def _numbers(
    table: Table, layout: Layout, flips: int | None, stand_in: Data | None
) -> dict[str, Array]:
    """New rows with no outcome get one from the fitted data, as a `stand_in`."""
    if stand_in:
        values = new_rows.without_outcome(stand_in, table, flips)
    elif layout == "binomial":
        values = heads_and_flips(table, flips)
    elif isinstance(layout, str):
        values = read_values(table, poisson=layout == "poisson")
    else:
        values = {role: table.numbers(role, whole=False) for role in layout}
    check_values(layout, values, table.rows.index)
    refuse_unlabelled_total(table, next(iter(values.values())))
    return values


def _notes(table: Table, layout: Layout, values: dict[str, Array], has_outcome: bool) -> list[str]:
    roles = [role for role in USUAL_NAMES | table.taken if role in table]
    used = "; ".join(f"{listing(table.taken[role])} as {role}" for role in roles)
    header = "" if table.named else ", with no header"
    notes = [f"Read {counted(len(table.rows), 'row')}{header}.", f"Columns used: {used}."]
    if table.unused():
        notes.append(f"Columns not used: {listing(table.unused())}.")
    if not has_outcome:
        notes.append("These rows have no outcome, so it is predicted.")
    if layout == "binomial" and "flips" not in table:
        fewest, most = values["flips"].min(), values["flips"].max()
        span = f"{most:,.0f}" if fewest == most else f"{fewest:,.0f} to {most:,.0f}"
        notes.append(f"Each row is a trial of {span} {'flip' if most == 1 else 'flips'}.")
    elif layout in ("normal", "latent-class"):
        gaps = np.array([np.isnan(column) for column in values.values()])
        if gaps.any() and layout == "normal":
            notes.append(
                f"A measurement is missing in {counted(gaps.any(axis=0).sum(), 'row')}; the other "
                "values there are used, which assumes that it is missing at random."
            )
        elif gaps.any():
            notes.append(f"Missing answers: {gaps.sum():,}. Their rows are kept.")
        if silent := gaps.all(axis=0).sum():
            notes.append(f"Rows with no answer at all: {silent:,}.")
    if layout in ("normal", "poisson") and "" not in table.missing:
        notes += possible_codes(values.values())
    return notes + table.notes
