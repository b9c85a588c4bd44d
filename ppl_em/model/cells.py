"""The cells of a data set, prepared for one family. Each cell has one hidden component."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import UNKNOWN, Array, Indices

FEWEST_ROWS_A_GROUP = 8  # that `thinned` keeps, so that a group still shows its component


@dataclass(frozen=True, eq=False)
class Cells:
    """A cell is a distinct row, or a group of rows. A group's `values` are its first row's.

    A leading axis on `counts`, or on the outcomes as well, holds many data sets at once.
    """

    values: Array  # (..., cell, column)
    counts: Array  # (..., cell)
    labels: Indices  # (..., cell): the component, or UNKNOWN
    statistics: Array  # (..., cell, statistic): the values as the family computes with them
    log_constant: Array  # (..., cell): the part of the log density that no parameter touches
    labelled: bool
    covariates: Array | None = None  # (cell, term): the standardised design of the weights
    members: Cells | None = None  # the rows of one group after another, counted within their group
    sizes: Indices | None = None  # (cell,): how many members each group has

    def __len__(self) -> int:
        return self.counts.shape[-1]

    @property
    def rows(self) -> Cells:
        """The distinct rows, which are the cells themselves unless those are groups."""
        return self if self.members is None else self.members

    def allowed(self, components: int) -> NDArray[np.bool_]:
        """Which components each cell may belong to: (..., K, cell)."""
        labels = self.labels[..., None, :]
        return (labels == UNKNOWN) | (labels == np.arange(components)[:, None])

    def unlabelled(self, components: int) -> NDArray[np.bool_]:
        """The components (..., K) that no cell is known to come from."""
        if not self.labelled:
            return np.ones(components, dtype=bool)
        return (self.labels[..., None, :] != np.arange(components)[:, None]).all(axis=-1)

    # Between groups and their rows

    def by_cell(self, by_row: Array) -> Array:
        """Add up the last axis within each group."""
        if self.sizes is None:
            return by_row
        firsts = self.sizes.cumsum() - self.sizes
        return np.add.reduceat(by_row * self.rows.counts, firsts, axis=-1)

    def by_row(self, by_cell: Array) -> Array:
        """Give each row its group's share, as often as it occurs."""
        return by_cell if self.sizes is None else self.repeated(by_cell) * self.rows.counts

    def repeated(self, by_cell: NDArray) -> NDArray:
        return by_cell if self.sizes is None else by_cell.repeat(self.sizes, axis=-1)

    def with_members(self, members: Cells, sizes: Indices) -> Cells:
        grouped = replace(self, members=members, sizes=sizes)
        return replace(grouped, log_constant=grouped.by_cell(members.log_constant))

    def ungrouped(self) -> Cells:
        """Every row as a cell, with its whole count and its group's label."""
        if self.members is None:
            return self
        counts, labels = self.by_row(self.counts), self.repeated(self.labels)
        return replace(self.members, counts=counts, labels=labels, labelled=self.labelled)

    # Parts

    def take(self, sets: NDArray | slice | int) -> Cells:
        """Some data sets of a batch. A single data set serves any batch as it is."""
        counts = self.counts if self.counts.ndim == 1 else self.counts[sets]
        if self.values.ndim == 2:
            return self if self.counts.ndim == 1 else replace(self, counts=counts)
        return replace(
            self,
            values=self.values[sets],
            counts=counts,
            labels=self.labels[sets],
            statistics=self.statistics.mT[sets].mT,
            log_constant=self.log_constant[sets],
            members=None if self.members is None else self.members.take(sets),
        )

    def subset(self, index: NDArray | slice) -> Cells:
        """Some cells of a single data set."""
        members, sizes = None, None
        if self.sizes is not None:
            sizes, ends = self.sizes[index], self.sizes.cumsum()[index]
            places = np.arange(sizes.sum()) + (ends - sizes.cumsum()).repeat(sizes)
            members = self.rows.subset(places)
        statistics = self.statistics[index]
        return Cells(
            self.values[index],
            self.counts[index],
            self.labels[index],
            statistics if isinstance(index, slice) else np.asfortranarray(statistics),
            self.log_constant[index],
            self.labelled,
            None if self.covariates is None else self.covariates[index],
            members,
            sizes,
        )

    def thinned(self, rows: int) -> Cells:
        """The same groups with about this many rows in all: evenly spaced ones stand for others."""
        if self.sizes is None or len(self.rows) <= rows:
            return self
        most, total = max(rows // len(self), FEWEST_ROWS_A_GROUP), len(self.rows)
        within = np.arange(total) - self.repeated(self.sizes.cumsum() - self.sizes)
        strata = within * most // np.maximum(self.repeated(self.sizes), most)
        firsts = np.flatnonzero((within == 0) | (np.diff(strata, prepend=0) > 0))
        middles = (firsts + np.append(firsts[1:], total)) // 2
        kept = replace(self.rows.subset(middles), counts=np.add.reduceat(self.rows.counts, firsts))
        return self.with_members(kept, np.minimum(self.sizes, most))

    def expanded(self) -> Cells:
        """With nothing counted twice: a cell for each observation, and a row for each repeat."""
        cells = self.subset(np.arange(len(self)).repeat(self.counts.astype(np.intp)))
        cells = replace(cells, counts=np.ones(len(cells)))
        if cells.members is None:
            return cells
        sizes = cells.by_cell(np.ones(len(cells.members))).astype(np.intp)
        return cells.with_members(cells.members.expanded(), sizes)
