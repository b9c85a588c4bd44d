"""From a table to checked observations, for each layout."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import numpy as np

from ppl_em.data import columns, spelling
from ppl_em.data.binomial import heads_and_flips
from ppl_em.data.checks import check_values
from ppl_em.data.files import too_many_rows
from ppl_em.data.frequencies import read_counts
from ppl_em.data.items import read_items
from ppl_em.data.long_form import LONG_FORM, widen
from ppl_em.data.measurements import read_values, refuse_constant
from ppl_em.data.missing import Missing, missing_codes, possible_codes
from ppl_em.data.new_rows import (
    choices_like,
    fitted_columns,
    flips_like,
    lacking_outcome,
    remembered,
    with_fitted_columns,
    without_outcome,
)
from ppl_em.data.observations import (
    Answers,
    Array,
    Data,
    Indices,
    Layout,
    Source,
    collapse,
)
from ppl_em.data.roles import MODEL_ROLES, Choices, Roles, listing
from ppl_em.data.spelling import Meaning, quoted
from ppl_em.data.table import Table, left_out, without, without_totals, without_unused_text
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS, within_limit
from ppl_em.phrases import counted

ROLES = {
    "binomial": ("heads", "tails", "flips", "sequence", "count", "component"),
    "poisson": ("value", "exposure", "count", "component"),
    "normal": ("value", "count", "component"),
    "latent-class": ("items", *LONG_FORM, "count", "component"),
}


BORROWED = {"negative-binomial": "poisson"}  # the layout of a built-in family that has no own


class HasLayout(Protocol):
    @property
    def layout(self) -> Layout: ...


def layout_of(family: Layout | HasLayout) -> Layout:
    layout = getattr(family, "layout", family)
    layout = BORROWED.get(layout, layout) if isinstance(layout, str) else layout
    if not (layout in ROLES if isinstance(layout, str) else isinstance(layout, tuple)):
        raise InputError(
            f"--family must be one of {', '.join([*ROLES, *BORROWED])}, not {quoted(layout)}"
        )
    return layout  # type: ignore[return-value]


def read_for(data: Data, family: Layout | HasLayout | None) -> Data:
    """The data, with a record of their family if the layout does not name it."""
    name = getattr(family, "name", family)
    if not (isinstance(name, str) and name in BORROWED):
        return data
    return replace(data, source=replace(data.source, family=name))


def from_table(
    table: Table,
    layout: Layout,
    name: str,
    flips: int | None,
    choices: Choices,
    unlabelled: str | int | None = None,
    missing: Missing = None,
    like: Data | None = None,
    drop_missing: bool | None = None,
) -> Data:
    if flips is not None:
        if layout != "binomial":
            raise InputError(f"--flips is for coins, and does not apply to the {layout} family")
        within_limit("flips", flips)
    if len(table.rows) > LIMITS["rows"]:
        raise too_many_rows()
    table = without_unused_text(without_totals(table))
    if table.rows.empty:
        raise InputError("there are no rows of data")

    no_outcome = None
    if like:
        no_outcome = lacking_outcome(like, table, choices)
        choices = choices_like(like, table, {**choices, **(no_outcome or {})})
        flips = flips or flips_like(like, table, choices)
        missing = like.source.missing if missing is None else missing
        if unlabelled is None and choices.get("component"):
            unlabelled = like.source.unlabelled
        if drop_missing is None:
            drop_missing = like.source.drop_missing
    written = missing_codes(missing)
    codes = set(map(spelling.meaning, written))
    answers: Answers = ()
    if layout != "latent-class" and codes - {""} and not no_outcome:
        table = _without_codes(table, layout, flips, choices, codes - {""}, like)
    while True:  # which columns are needed shows only in reading them
        roles = _roles(table, layout, choices, like)
        try:
            if layout == "latent-class":
                values, answers = read_items(roles, codes, like)
            elif like and no_outcome:
                values = without_outcome(like, roles, flips)
                check_values(layout, values, table.rows.index)
            else:
                values = _numbers(roles, layout, flips, codes)
                check_values(layout, values, table.rows.index)
                _refuse_unlabelled_total(roles, next(iter(values.values())))
            counts = read_counts(roles, values)
            break
        except columns.Incomplete as error:
            if not drop_missing:
                raise
            table = _without_gaps(table, roles, error.gaps)
    if layout == "normal" and len(values) > 1:
        if like and len(like.columns) == len(values):
            values = dict(zip(like.columns, values.values(), strict=True))
        else:
            refuse_constant(values, counts)
    if layout in ("normal", "poisson") and "" not in codes:
        roles.remarks += possible_codes(values)
    labels, label_names, label_notes = _labels(roles, unlabelled)
    notes = (*_notes(roles, layout, values), *label_notes)

    data = collapse(
        layout,
        values,
        counts=counts,
        labels=labels,
        label_names=label_names,
        source=Source(
            name,
            notes,
            columns=remembered(roles, choices),
            missing=written,
            unlabelled=unlabelled,
            drop_missing=bool(drop_missing),
            from_file=not table.in_memory,
            has_outcome=not no_outcome,
        ),
        rows=roles.table.rows.reset_index(drop=True),
        answers=answers,
    )
    return replace(data, style=table.style, skipped_rows=roles.table.other_rows())


def _roles(table: Table, layout: Layout, choices: Choices, like: Data | None) -> Roles:
    allowed = ROLES[layout] if isinstance(layout, str) else (*layout, "count", "component")
    long_form = layout == "latent-class" and any(role in choices for role in LONG_FORM)
    if not isinstance(layout, str):  # its columns go by name or, if they have none, by place
        usual = {role: role if table.named else place for place, role in enumerate(layout, 1)}
        choices = {**usual, **choices}
    roles = Roles(
        table, allowed, choices if long_form else with_fitted_columns(like, table, choices)
    )
    for role, names in fitted_columns(like).items():
        if role in roles and len(roles.taken[role]) != len(names):
            raise InputError(f"--column {role} must name a column for each of {listing(names)}")
    if layout != "normal" and len(roles.taken.get("value", [])) > 1:
        raise InputError("--column value takes several columns only with --family normal")
    roles.take_usual("count", "component")
    return widen(roles, like.columns if like else ()) if long_form else roles


def _numbers(
    roles: Roles, layout: Layout, flips: int | None, missing: Collection[Meaning]
) -> dict[str, Array]:
    if layout == "binomial":
        return heads_and_flips(roles, flips)
    if isinstance(layout, str):
        return read_values(roles, layout, missing)
    return {role: roles.numbers(role, whole=False) for role in layout}


def _without_gaps(table: Table, roles: Roles, gaps: columns.Gaps) -> Table:
    if roles.table is not table:  # long form, where the gap is in each row of a subject
        gaps = {name: columns.cells_meaning(table.rows[name], spelling.MISSING) for name in gaps}
    incomplete, note = left_out(table.rows.index, gaps)
    complete = replace(table, rows=table.rows[~incomplete], skipped=(*table.skipped, note))
    return without_unused_text(complete)


def _without_codes(
    table: Table,
    layout: Layout,
    flips: int | None,
    choices: Choices,
    codes: set[Meaning],
    like: Data | None,
) -> Table:
    """Skip rows whose outcome is missing. The rows free of codes show which columns are used."""
    coded = {name: columns.cells_meaning(table.rows[name], codes) for name in table.rows}
    clean = table.rows[~np.any(list(coded.values()), axis=0)]
    if clean.empty:
        raise InputError("every row holds a code given with --missing")
    roles = _roles(without_unused_text(replace(table, rows=clean)), layout, choices, like)
    with suppress(columns.Incomplete):  # blanks are dealt with once the codes are gone
        _numbers(roles, layout, flips, ())
    if len(roles.taken.get("value", [])) > 1:  # skipping would lose the row's other measurements
        return table
    outcomes = [
        roles.taken[role] for role in roles.taken.keys() - {"count", "component", *MODEL_ROLES}
    ]
    gaps = np.any([coded[name] for names in outcomes for name in names], axis=0)
    return without_unused_text(without(table, gaps, "a missing value"))


def _labels(
    roles: Roles, unlabelled: str | int | None
) -> tuple[Indices | None, tuple[str, ...], tuple[str, ...]]:
    if "component" in roles:
        return columns.labels(roles["component"], unlabelled)
    if unlabelled is not None:
        raise InputError("--unlabelled needs a column of labels; give --column component=NAME")
    return None, (), ()


def _notes(roles: Roles, layout: Layout, values: dict[str, Array]) -> tuple[str, ...]:
    size, header = len(roles.table.rows), "" if roles.table.named else ", with no header"
    notes = [f"Read {counted(size, 'row')}{header}.", *roles.notes()]
    notes += roles.remarks
    if layout == "binomial" and "flips" not in roles:
        fewest, most = values["flips"].min(), values["flips"].max()
        span = f"{most:,.0f}" if fewest == most else f"{fewest:,.0f} to {most:,.0f}"
        notes.append(f"Each row is a trial of {span} {'flip' if most == 1 else 'flips'}.")
    if layout == "latent-class" and (gaps := sum(np.isnan(v).sum() for v in values.values())):
        notes.append(f"Missing answers: {gaps:,}. Their rows are kept.")
        if silent := np.all([np.isnan(column) for column in values.values()], axis=0).sum():
            notes.append(f"Rows with no answer at all: {silent:,}.")
    return (*notes, *roles.table.skipped)


def _refuse_unlabelled_total(roles: Roles, outcomes: Array) -> None:
    """A last row that adds up the others, and lacks the name that they have."""
    rows = roles.table.rows
    if len(rows) > 2 and outcomes[-1] == outcomes[:-1].sum() > 0:
        for name in roles.unused():
            blank = columns.cells_matching(rows[name], "")
            if blank[-1] and not blank[:-1].any():
                columns.refuse(
                    rows[name], blank, "and the row is the sum of those above it; name or delete it"
                )
