"""Data for a regression. A cell is then a group of rows, or else a row with its covariates."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from ppl_em.data import columns
from ppl_em.data.checks import possible_codes
from ppl_em.data.collinear import refuse_collinear
from ppl_em.data.design import design, read_covariates
from ppl_em.data.formulas import KINDS, RegressionFormulas
from ppl_em.data.observations import UNKNOWN, Array, Data, Indices, distinct_rows, without_rows
from ppl_em.data.roles import find_column, listing
from ppl_em.data.spelling import meaning, quoted
from ppl_em.errors import InputError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionData(Data):
    """The distinct rows of a cell lie together, and `values` has the outcome of its first."""

    formulas: RegressionFormulas
    terms: dict[str, tuple[str, ...]]  # for each kind of formula, without the intercept
    distinct_rows: Array  # (distinct, column): the outcome, the varying terms, the shared terms
    repeats: Array  # (distinct,): how often it occurs within its cell
    cell_of_distinct: Indices  # (distinct,): its cell
    distinct_of_row: Indices  # (row,)
    weights_by: Array  # (cell, term)
    groups: tuple[str, ...]  # the name of each cell, if they are groups

    @property
    def distinct_counts(self) -> Array:
        return self.repeats * self.counts[self.cell_of_distinct]

    @property
    def plain(self) -> Data:
        own = {each.name: getattr(self, each.name) for each in fields(Data)}
        own |= {
            "values": self.distinct_rows[:, : len(self.columns)],
            "counts": self.distinct_counts,
        }
        own |= {"labels": self.labels[self.cell_of_distinct], "row_cells": self.distinct_of_row}
        return Data(**own)

    def by_name(self) -> dict[str, np.ndarray]:
        rows = self.distinct_of_row.repeat(self.frequencies.astype(np.intp))
        cells = self.cell_of_distinct[rows]
        names = (*self.columns, *self.terms["varying"], *self.terms["shared"])
        named = dict(zip(names, self.distinct_rows[rows].T, strict=True))
        named |= zip(self.terms["weights_by"], self.weights_by[cells].T, strict=True)
        return named | {"group": np.array(self.groups)[cells]} if self.groups else named


def with_covariates(
    data: Data, formulas: RegressionFormulas, *, fitted: bool = False
) -> RegressionData:
    """Gather the rows into cells anew. `fitted` formulas keep their levels, as new rows need."""
    if isinstance(data, RegressionData):
        data = data.plain
    if len(data.columns) > 2 or data.layout == "latent-class":  # they keep the user's names
        for name in {*formulas.columns} & {*data.columns}:
            raise InputError(
                f"{quoted(name)} was read as an outcome, so it cannot be a covariate or the group; "
                "read the data again, with the outcomes named in `columns`"
            )
    data, rows = _with_covariates_read(data, formulas)
    outcomes = data.values[data.row_cells]
    found, labels = design(formulas, rows, fitted=fitted), data.labels[data.row_cells]
    varying, shared, weights_by = ([*found.matrices[kind].values()] for kind in KINDS)
    keys = [*outcomes.T, *varying, *shared]

    if formulas.group:
        row_cells, groups = columns.categories(column := rows[find_column(rows, formulas.group)])
        distinct_of_row, examples = distinct_rows([row_cells, *keys])
        cell_of_distinct = row_cells[examples]
        repeats: Array = np.bincount(distinct_of_row, data.frequencies).astype(float)
        heads = examples[np.searchsorted(cell_of_distinct, range(len(groups)))]
        counts: Array = (np.bincount(cell_of_distinct, repeats) > 0).astype(float)
        for name, term in found.matrices["weights_by"].items():
            cause = f"whose rows differ in {quoted(name)}, but --weights-by needs one value a group"
            columns.refuse(column, term != term[heads][row_cells], cause)
        known = np.full(len(groups), UNKNOWN)
        np.maximum.at(known, row_cells, labels)
        cause = "whose rows have different labels, but a group has one component"
        columns.refuse(column, (labels != known[row_cells]) & (labels != UNKNOWN), cause)
    else:
        distinct_of_row, examples = distinct_rows([*keys, *weights_by, labels])
        row_cells, heads, known, groups = distinct_of_row, examples, labels[examples], []
        cell_of_distinct, repeats = np.arange(len(examples)), np.ones(len(examples))
        counts = np.bincount(row_cells, data.frequencies).astype(float)

    plain = {each.name: getattr(data, each.name) for each in fields(Data)}
    plain |= {"values": outcomes[heads], "counts": counts, "labels": known, "row_cells": row_cells}
    plain["written_rows"] = rows.reset_index(drop=True)
    result = RegressionData(
        **plain,
        formulas=found.formulas,
        terms={kind: tuple(found.matrices[kind]) for kind in KINDS},
        distinct_rows=_gathered(keys, examples),
        repeats=repeats,
        cell_of_distinct=cell_of_distinct,
        distinct_of_row=distinct_of_row,
        weights_by=_gathered(weights_by, heads),
        groups=tuple(groups),
    )
    return _with_notes(result, []) if fitted else _checked(result)


def _with_covariates_read(data: Data, formulas: RegressionFormulas) -> tuple[Data, pd.DataFrame]:
    """The data, without incomplete rows if that was asked for; and their table, by row number."""
    rows = data.written_rows.set_axis(data.row_numbers)
    if data.source.from_file:  # its text is kept as categories, in no order of the user's
        names = {find_column(rows, name) for name in formulas.columns}
        rows = rows.astype({name: str for name in names if rows[name].dtype == "category"})
    try:
        missing = set(map(meaning, data.source.missing))
        return data, read_covariates(rows, formulas, data.style, missing)
    except columns.Incomplete as error:
        if not data.source.drop_missing:
            raise
        complete = without_rows(data, *error.left_out(rows.index))
        return _with_covariates_read(complete, formulas)


def _gathered(terms: list[Array], rows: Indices) -> Array:
    """(row, term), filled a term at a time so that it is in memory only once."""
    matrix = np.empty((len(rows), len(terms)), order="F")
    for place, term in enumerate(terms):
        matrix[:, place] = term[rows]
    return matrix


def _checked(data: RegressionData) -> RegressionData:
    terms, used = data.terms, data.distinct_counts > 0
    options = " and ".join(f"--{kind}" for kind in KINDS[:2] if terms[kind])
    names = terms["varying"] + terms["shared"]
    rows = data.distinct_rows if used.all() else data.distinct_rows[used]
    refuse_collinear(rows[:, len(data.columns) :], names, options)
    refuse_collinear(data.weights_by[data.counts > 0], terms["weights_by"], "--weights-by")
    notes = [
        f"The reference level of {quoted(name)} is {quoted(levels[0])}."
        for name, levels in data.formulas.levels.items()
    ]
    if data.groups:
        notes.append(f"The rows form {len(data.groups):,} groups by {quoted(data.formulas.group)}.")
    table = data.written_rows
    if "" not in data.source.missing:
        for name in (find_column(table, x) for x in data.formulas.roles.get("covariates", ())):
            if table[name].dtype.kind in "iuf":
                codes = possible_codes([table[name].to_numpy(float)])
                notes += [f"In {quoted(name)}, {note}" for note in codes]
    return _with_notes(data, notes)


def _with_notes(data: RegressionData, notes: list[str]) -> RegressionData:
    """With these notes added, and the earlier ones made true of the formulas."""
    table, earlier = data.written_rows, []
    for note in data.source.notes:
        if note.startswith("Columns not used"):  # as they were read, before there were formulas
            taken = {find_column(table, name) for name in data.formulas.columns}
            if unused := [name for name in table if quoted(name) in note and name not in taken]:
                earlier.append(f"Columns not used: {listing(unused)}.")
        elif not note.startswith(("The reference", "The rows form")):  # those of other formulas
            earlier.append(note)
    return data.with_source(notes=tuple(dict.fromkeys(earlier + notes)))
