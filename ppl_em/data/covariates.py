"""Data for a regression. A cell is then a group of rows, or else a row with its covariates."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.data import columns
from ppl_em.data.collinear import refuse_collinear
from ppl_em.data.design import design, read_covariates
from ppl_em.data.formulas import KINDS, RegressionFormulas
from ppl_em.data.observations import UNKNOWN, Array, Data, Indices, distinct_rows, other_rows
from ppl_em.data.roles import find_column
from ppl_em.data.spelling import listing, quoted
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
        own = _data_fields(
            self,
            values=self.distinct_rows[:, : len(self.columns)],
            counts=self.distinct_counts,
            labels=self.labels[self.cell_of_distinct],
            row_cells=self.distinct_of_row,
        )
        return Data(**own)

    def by_name(self) -> dict[str, np.ndarray]:
        rows = self.distinct_of_row.repeat(self.frequencies.astype(int))
        cells = self.cell_of_distinct[rows]
        names = (*self.columns, *self.terms["varying"], *self.terms["shared"])
        named = dict(zip(names, self.distinct_rows[rows].T, strict=True))
        named |= zip(self.terms["weights_by"], self.weights_by[cells].T, strict=True)
        return named | {"group": np.array(self.groups)[cells]} if self.groups else named


def _data_fields(data: Data, **changes: Any) -> dict[str, Any]:
    return {each.name: getattr(data, each.name) for each in fields(Data)} | changes


def with_covariates(
    data: Data, formulas: RegressionFormulas, *, fitted: bool = False
) -> RegressionData:
    """Gather the rows into cells anew. `fitted` formulas keep their levels, as new rows need."""
    data = data.plain
    if len(data.columns) > 2 or data.layout == "latent-class":  # they keep the user's names
        for name in {*formulas.columns} & {*data.columns}:
            raise InputError(
                f"{quoted(name)} was read as an outcome, so it cannot be a covariate or the group; "
                "read the data again, with the outcomes named in `columns`"
            )
    try:
        rows = read_covariates(data, formulas)
    except columns.Incomplete as error:
        if not data.source.drop_missing:
            raise
        return with_covariates(_without_rows(data, error), formulas, fitted=fitted)
    outcomes, labels = data.values[data.row_cells], data.labels[data.row_cells]
    formulas, matrices = design(formulas, rows, fitted=fitted)
    varying, shared, weights_by = ([*matrix.values()] for matrix in matrices.values())
    keys = [*outcomes.T, *varying, *shared]

    if formulas.group:
        row_cells, groups = columns.categories(column := rows[find_column(rows, formulas.group)])
        distinct_of_row, examples = distinct_rows([row_cells, *keys])
        repeats: Array = np.bincount(distinct_of_row, data.frequencies)  # type: ignore[assignment]
        counts = np.minimum(np.bincount(row_cells, data.frequencies), 1)
        firsts = examples[row_cells[examples].searchsorted(range(len(groups)))]
        for name, term in matrices["weights_by"].items():
            cause = f"whose rows differ in {quoted(name)}, but --weights-by needs one value a group"
            columns.refuse(column, term != term[firsts][row_cells], cause)
        known = np.full(len(groups), UNKNOWN)
        np.maximum.at(known, row_cells, labels)
        cause = "whose rows have different labels, but a group has one component"
        columns.refuse(column, (labels != known[row_cells]) & (labels != UNKNOWN), cause)
    else:
        distinct_of_row, examples = distinct_rows([*keys, *weights_by, labels])
        row_cells, firsts, known, groups = distinct_of_row, examples, labels[examples], []
        repeats, counts = np.ones(len(examples)), np.bincount(row_cells, data.frequencies)

    result = RegressionData(
        **_data_fields(
            data,
            values=outcomes[firsts],
            counts=counts,
            labels=known,
            row_cells=row_cells,
            written_rows=rows.reset_index(drop=True),
        ),
        formulas=formulas,
        terms={kind: tuple(matrix) for kind, matrix in matrices.items()},
        distinct_rows=_gathered(keys, examples),
        repeats=repeats,
        cell_of_distinct=row_cells[examples],
        distinct_of_row=distinct_of_row,
        weights_by=_gathered(weights_by, firsts),
        groups=tuple(groups),
    )
    if not fitted:
        _refuse_collinear_terms(result)
    return result.with_source(notes=_notes(result, fitted))


def _without_rows(data: Data, gaps: columns.Incomplete) -> Data:
    """The complete rows, which keep their numbers. A label that none of them has is forgotten."""
    unwanted, note = gaps.left_out(data.row_numbers)
    kept = ~unwanted
    used = np.setdiff1d(data.labels[data.row_cells[kept]], UNKNOWN)
    return replace(
        data.with_source(notes=(*data.source.notes, note)),
        row_cells=data.row_cells[kept],
        row_counts=None if data.row_counts is None else data.row_counts[kept],
        labels=pd.Index(used).get_indexer(data.labels),
        label_names=tuple(data.label_names[each] for each in used),
        written_rows=columns.without_unused_text(data.written_rows[kept]),
        skipped_rows=other_rows(data.row_numbers[kept]),
    )


def _gathered(terms: list[Array], rows: Indices) -> Array:
    """(row, term), with each term's numbers together in memory."""
    return np.array([term[rows] for term in terms], float).reshape(-1, len(rows)).T


def _refuse_collinear_terms(data: RegressionData) -> None:
    terms = data.terms
    options = " and ".join(f"--{kind}" for kind in KINDS[:2] if terms[kind])
    rows = data.distinct_rows[:, len(data.columns) :]
    refuse_collinear(rows, terms["varying"] + terms["shared"], options, data.distinct_counts)
    refuse_collinear(data.weights_by, terms["weights_by"], "--weights-by", data.counts)


def _notes(data: RegressionData, fitted: bool) -> tuple[str, ...]:
    """The earlier notes made true of these formulas, and what the formulas settled."""
    table, formulas, notes = data.written_rows, data.formulas, []
    taken = [find_column(table, name) for name in formulas.columns]
    for note in data.source.notes:
        if note.startswith("Columns not used"):  # as they were read, before there were formulas
            if unused := [name for name in table if quoted(name) in note and name not in taken]:
                notes.append(f"Columns not used: {listing(unused)}.")
        elif not note.startswith("The reference"):  # those of other formulas
            notes.append(note)
    if not fitted:
        for name, levels in formulas.levels.items():
            notes.append(f"The reference level of {quoted(name)} is {quoted(levels[0])}.")
        for name in formulas.roles.get("covariates", ()):
            column = table[find_column(table, name)]
            if column.dtype.kind in "iuf" and "" not in data.source.missing:
                codes = columns.possible_codes(column.to_numpy(float))
                notes += [f"In {quoted(name)}, {note}" for note in codes]
    return tuple(dict.fromkeys(notes))
