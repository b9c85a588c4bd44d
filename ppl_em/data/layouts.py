"""From a table to checked observations, for each layout."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ppl_em.data import columns, new_rows
from ppl_em.data.binomial import heads_and_flips
from ppl_em.data.collinear import refuse_constant
from ppl_em.data.histograms import read_counts
from ppl_em.data.items import read_items
from ppl_em.data.long_form import LONG_FORM, widen
from ppl_em.data.measurements import read_events, read_measurements
from ppl_em.data.observations import Answers, Array, Data, Layout, Source, collapse, other_rows
from ppl_em.data.roles import USUAL_NAMES, Choices
from ppl_em.data.skipping import refuse_unlabelled_total, skip_totals
from ppl_em.data.spelling import listing, meaning
from ppl_em.data.table import Table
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
BORROWER = "negative-binomial"  # the one built-in family with no layout of its own
LARGEST_VALUE = 1e150  # its square is still a finite float


class HasLayout(Protocol):
    @property
    def layout(self) -> Layout: ...


def layout_of(family: Layout | HasLayout) -> Layout:
    layout = "poisson" if family == BORROWER else getattr(family, "layout", family)
    if isinstance(layout, tuple) or (isinstance(layout, str) and layout in ROLES):
        return layout
    known = ", ".join(map(str, ROLES))
    raise InputError(f"--family must be one of {known}, {BORROWER}, not {layout!r}")


def read_for(data: Data, family: Layout | HasLayout | None) -> Data:
    """The data, with a record of their family if the layout does not name it."""
    borrows = getattr(family, "name", family) == BORROWER
    return data.with_source(family=BORROWER) if borrows else data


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
    columns.check_size(len(table.rows))
    skip_totals(table)
    if table.rows.empty:
        raise InputError("there are no rows of data")

    has_outcome = not like or new_rows.has_outcome(like, table, choices)
    if like:
        choices = new_rows.choices_like(like, table, choices, has_outcome)
        flips = flips or new_rows.flips_like(like, table, choices)
        if missing is None:
            missing = like.source.missing
        if unlabelled is None and choices.get("component"):
            unlabelled = like.source.unlabelled
        if drop_missing is None:
            drop_missing = like.source.drop_missing
    if isinstance(missing, str) or not isinstance(missing, Iterable):
        missing = [] if missing is None else [missing]
    # The empty code is the user's word that no other number stands for a missing value.
    codes = tuple(str(code).strip() for code in missing)
    table.missing = set(map(meaning, codes))
    _take_chosen(table, layout, choices, like)

    answers: Answers = ()
    while True:  # which columns are needed shows only in reading them
        try:
            if like and not has_outcome:
                values = new_rows.without_outcome(like, table, flips)
            elif layout == "latent-class":
                values, answers = read_items(table, like)
            else:
                values = _numbers(table, layout, flips)
            counts = read_counts(table, values)
            break
        except columns.Incomplete as error:
            if str(error) and not drop_missing:  # with no message, the user named the code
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
    rows = table.rows.reset_index(drop=True)
    data = collapse(layout, values, counts, labels, label_names, rows, source, answers)
    return replace(data, style=table.style, skipped_rows=other_rows(table.rows.index))


def _take_chosen(table: Table, layout: Layout, choices: Choices, like: Data | None) -> None:
    if isinstance(layout, tuple):  # its columns go by name or, if they have none, by place
        usual = {role: role if table.named else place for place, role in enumerate(layout, 1)}
        choices = {**usual, **choices}
    table.take_chosen(choices, [*ROLES.get(layout, layout), "count", "component"])
    for role, names in new_rows.fitted_columns(like).items():
        if role in table and len(table.used(role)) != len(names):
            raise InputError(f"--column {role} must name a column for each of {listing(names)}")
    table.take_usual("count", "component")
    if layout == "latent-class" and choices.keys() & LONG_FORM:
        widen(table, like.columns if like else ())


def _numbers(table: Table, layout: Layout, flips: int | None) -> dict[str, Array]:
    if layout == "binomial":
        values = heads_and_flips(table, flips)
    elif layout == "poisson":
        values = read_events(table)
    else:
        values = (
            read_measurements(table)
            if layout == "normal"
            else {role: table.numbers(role) for role in layout}
        )
        cause = f"the value is beyond ±{LARGEST_VALUE:g}; use a larger unit"
        for column in values.values():
            table.require(~(abs(column) > LARGEST_VALUE), lambda _: cause)
    refuse_unlabelled_total(table, next(iter(values.values())))
    return values


def _notes(table: Table, layout: Layout, values: dict[str, Array], has_outcome: bool) -> list[str]:
    roles = [role for role in USUAL_NAMES | table.taken if role in table]
    used = "; ".join(f"{listing(table.used(role))} as {role}" for role in roles)
    header = "" if table.named else ", with no header"
    notes = [f"Read {counted(len(table.rows), 'row')}{header}.", f"Columns used: {used}."]
    if table.unused():
        notes.append(f"Columns not used: {listing(table.unused())}.")
    if not has_outcome:
        notes.append("These rows have no outcome, so it is predicted.")
    if layout == "binomial" and "flips" not in table:
        fewest, most = int(values["flips"].min()), int(values["flips"].max())
        span = "" if fewest == most else f"{fewest:,} to "
        notes.append(f"Each row is a trial of {span}{counted(most, 'flip')}.")
    gaps = np.array([np.isnan(column) for column in values.values()])
    if gaps.any():
        notes.append(
            f"Missing values: {gaps.sum():,}. Their rows are kept, "
            "which assumes that they are missing at random."
        )
        if silent := gaps.all(axis=0).sum():
            notes.append(f"Rows with no answer at all: {silent:,}.")
    if layout in ("normal", "poisson") and "" not in table.missing:
        notes += columns.possible_codes(*values.values())
    return notes + table.notes
