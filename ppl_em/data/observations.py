"""Observations, collapsed once to distinct cells with counts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ppl_em.data.arrays import UNKNOWN, Array, Indices
from ppl_em.data.columns import as_values
from ppl_em.data.spelling import NumberStyle

Layout = str | tuple[str, ...]
Answers = tuple[tuple[str, ...], ...]

SAMPLE = 2_000  # rows that are enough to show what a long table is like


@dataclass(frozen=True)
class Source:
    """Where the data came from and how they were read."""

    name: str = "data"
    notes: tuple[str, ...] = ()  # sentences: rows read, columns used, rows skipped and why
    credit: str = ""  # for an example: what it is and who published it
    # What new rows inherit: each role's columns, and the codes for missing values and labels.
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    unlabelled: str | int | None = None
    family: str = ""  # the one that they were read for, if the layout does not name it
    has_outcome: bool = True  # new rows may lack it, and then hold a stand-in
    words: str = ""  # for an example: its nouns, as `--words` takes them
    drop_missing: bool = False  # whether rows that lack a needed value are left out
    from_file: bool = False  # then every cell was read as text


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Distinct observations (cells) and how often each occurs.

    In a long table of several measurements, where rows seldom repeat, each row is a cell.

    `layout` is named after the built-in family that reads it, and sets the columns of `values`:

    - "binomial": heads, flips
    - "poisson": value, exposure
    - "normal": value; or several measurements, under the user's names
    - "latent-class": one column an item, holding the place of its answer, from 0, or NaN for none

    Or it is a tuple: the names of the columns of numbers that a family of your own reads.
    """

    layout: Layout
    columns: tuple[str, ...]
    values: Array  # (cell, column)
    counts: Array  # (cell,); zero where a frequency table lists an outcome that never occurred
    labels: Indices  # (cell,): a position in label_names, or UNKNOWN
    label_names: tuple[str, ...]
    row_cells: Indices  # (row,): the cell of each row, in the user's order
    written_rows: pd.DataFrame  # the rows that were used, with each cell as the user gave it
    source: Source = field(default_factory=Source)
    row_counts: Array | None = None  # (row,): how often each row occurs, if there is such a column
    answers: Answers = ()  # each item's answers in order; empty if all are no (0) and yes (1)
    # A formula may read more of the columns later, and must do so as the file was read.
    style: NumberStyle = field(default_factory=NumberStyle)
    skipped_rows: Indices | None = None  # the file's other rows, such as its header, from 0

    groups = tuple[str, ...]()  # the name of each cell, if they are groups

    def __post_init__(self) -> None:
        for array in (self.values, self.counts, self.labels, self.row_cells):
            array.flags.writeable = False

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The rows that were used, with all their columns. A file's numbers are numbers."""
        if not self.source.from_file:
            return self.written_rows
        sequences = self.source.columns.get("sequence", ())  # where 110 is three flips
        return pd.DataFrame(
            {
                name: cells.astype(str) if name in sequences else as_values(cells, self.style)
                for name, cells in self.written_rows.items()
            }
        )

    @property
    def observations(self) -> int:
        return int(self.counts.sum())

    @property
    def frequencies(self) -> Array:
        """How many observations each row stands for."""
        return np.ones(len(self.row_cells)) if self.row_counts is None else self.row_counts

    @property
    def row_numbers(self) -> Indices:
        """Each row's number from the top of its file, as in a spreadsheet."""
        skipped = range(0) if self.skipped_rows is None else self.skipped_rows
        return np.delete(np.arange(1, len(self.row_cells) + len(skipped) + 1), skipped)

    @property
    def plain(self) -> "Data":
        """The outcomes alone, with a cell for each distinct row."""
        return self

    def by_observation(self) -> Array:
        """The values in the user's order, each row repeated as often as it occurs."""
        plain = self.plain
        return plain.values[plain.row_cells.repeat(self.frequencies.astype(int))]

    def by_name(self) -> dict[str, np.ndarray]:
        """Each column of `by_observation`, with any covariates and groups."""
        return dict(zip(self.columns, self.by_observation().T, strict=True))

    def with_source(self, **changes: Any) -> Self:
        return replace(self, source=replace(self.source, **changes))

    def __repr__(self) -> str:
        return (
            f"Data({self.source.name!r}, {self.layout}: {self.observations:,} observations "
            f"in {len(self.counts):,} cells)"
        )


def collapse(
    layout: Layout,
    columns: dict[str, Array],
    counts: Array | None = None,
    labels: Indices | None = None,
    label_names: tuple[str, ...] = (),
    rows: pd.DataFrame | None = None,
    source: Source | None = None,
    answers: Answers = (),
) -> Data:
    """Gather checked rows into cells, in an order that does not depend on that of the rows."""
    keys = [*columns.values()] if labels is None else [*columns.values(), labels]
    if layout == "normal" and len(columns) > 1 and _seldom_repeat(keys):
        row_cells = examples = np.arange(len(keys[0]))  # sorting would cost more than it saves
        values = np.array([*columns.values()], dtype=float).T
    else:
        row_cells, examples = distinct_rows(keys)
        values = np.stack([column[examples] for column in columns.values()], axis=1, dtype=float)
    return Data(
        layout,
        tuple(columns),
        values=values,
        counts=np.bincount(row_cells, weights=counts).astype(float),
        labels=np.full(len(examples), UNKNOWN) if labels is None else labels[examples],
        label_names=label_names,
        row_cells=row_cells,
        written_rows=pd.DataFrame(columns) if rows is None else rows,
        source=source or Source(),
        row_counts=None if counts is None else counts.astype(float),
        answers=answers,
    )


def other_rows(numbers: Indices) -> Indices:
    """The places, from 0, of a file's rows that lie above or among those with these numbers."""
    return np.delete(np.arange(numbers[-1]), numbers - 1)


def _seldom_repeat(columns: list[np.ndarray]) -> bool:
    if len(columns[0]) <= 5 * SAMPLE:
        return False
    step = len(columns[0]) // SAMPLE
    numbers, examples = distinct_rows([column[::step] for column in columns])
    return len(examples) > 0.99 * len(numbers)


def distinct_rows(columns: list[np.ndarray]) -> tuple[Indices, Indices]:
    """Number the distinct rows in sorted order: each row's number, and one row for each number."""
    # np.unique(axis=0) sorts whole rows, and is far slower.
    numbers, size = _ranks(columns[0])
    for column in columns[1:]:
        if size == len(numbers):  # no ties are left to break
            break
        codes, levels = _ranks(column)
        if levels > 1:
            numbers, size = _ranks(numbers * levels + codes)
    examples = np.empty(size, int)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


def _ranks(column: np.ndarray) -> tuple[Indices, int]:
    """Each entry's place among the distinct entries, and how many of those there are."""
    if 2 * len(pd.unique(column[:SAMPLE])) > SAMPLE:  # with few repeats, sorting beats hashing
        levels, codes = np.unique(column, return_inverse=True)
    else:
        codes, levels = pd.factorize(column, sort=True, use_na_sentinel=False)
    return codes, len(levels)
