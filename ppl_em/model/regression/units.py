"""The cells of a regression. Each has one hidden component, and one row or a group of them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Indices
from ppl_em.model.cells import Cells


@dataclass(frozen=True, eq=False)
class Units(Cells):
    """`statistics` is the scaled design of the weights, and `values` is each cell's first row."""

    rows: Cells  # cell after cell; their counts are repeats within the cell
    sizes: Indices | None  # the number of rows in each cell; None if the rows are not grouped

    @property
    def lines(self) -> int:
        return len(self.rows)

    def by_cell(self, by_row: Array) -> Array:
        """Add up the last axis within each cell."""
        if self.sizes is None:
            return by_row
        firsts = self.sizes.cumsum() - self.sizes
        return np.add.reduceat(by_row * self.rows.counts, firsts, axis=-1)

    def by_row(self, by_cell: Array) -> Array:
        """Give each row its cell's share, as often as it occurs."""
        return by_cell if self.sizes is None else self.repeated(by_cell) * self.rows.counts

    def repeated(self, by_cell: NDArray) -> NDArray:
        return by_cell if self.sizes is None else by_cell.repeat(self.sizes, axis=-1)

    def take(self, sets: NDArray | slice) -> Units:
        if self.counts.ndim == 1:
            return self
        taken = replace(self, counts=self.counts[sets])
        if self.log_constant.ndim == 1:
            return taken
        own = {name: vars(self.rows)[name][sets] for name in ("values", "log_constant")}
        rows = replace(self.rows, statistics=self.rows.statistics.mT[sets].mT, **own)
        return replace(
            taken, rows=rows, labels=self.labels[sets], log_constant=self.log_constant[sets]
        )

    def subset(self, index: NDArray | slice | int) -> Units:
        """Some cells of a single data set, with their rows."""
        sizes, places = None, index
        if self.sizes is not None:
            sizes, ends = self.sizes[index], self.sizes.cumsum()[index]
            places = np.arange(sizes.sum()) + (ends - sizes.cumsum()).repeat(sizes)
        names = ("values", "counts", "labels", "statistics", "log_constant")
        arrays = {name: vars(self)[name][index] for name in names}
        rows = self.rows.subset(places)
        if not isinstance(places, slice):  # as in `Family.cells`
            rows = replace(rows, statistics=np.asfortranarray(rows.statistics))
        return replace(self, **arrays, rows=rows, sizes=sizes)

    def thinned(self, lines: int) -> Units:
        """Evenly spaced rows of each large group stand for the others."""
        if self.sizes is None or self.lines <= lines:
            return self
        most = max(lines // len(self), 8)
        within = np.arange(self.lines) - self.repeated(self.sizes.cumsum() - self.sizes)
        strata = within * most // np.maximum(self.repeated(self.sizes), most)
        firsts = np.flatnonzero((within == 0) | (np.diff(strata, prepend=0) > 0))
        middles = (firsts + np.append(firsts[1:], self.lines)) // 2
        rows = replace(self.rows.subset(middles), counts=np.add.reduceat(self.rows.counts, firsts))
        fewer = replace(self, rows=rows, sizes=np.minimum(self.sizes, most))
        return replace(fewer, log_constant=fewer.by_cell(rows.log_constant))

    def expanded(self) -> Units:
        """With nothing counted twice: a cell for each observation, and a row for each repeat."""
        units = self.subset(np.arange(len(self)).repeat(self.counts.astype(np.intp)))
        units = replace(units, counts=np.ones(len(units)))
        if units.sizes is None:
            return units
        rows = units.rows.subset(np.arange(len(units.rows)).repeat(units.rows.counts.astype(int)))
        sizes = units.by_cell(np.ones(len(units.rows))).astype(np.intp)
        return replace(units, rows=replace(rows, counts=np.ones(len(rows))), sizes=sizes)

    def sorted_rows(self) -> Cells:
        """The rows as a plain family expects its cells: in order, with their whole counts."""
        rows = replace(self.rows, counts=self.by_row(self.counts))
        order = np.argsort(rows.values[:, 0], kind="stable")
        return rows.subset(order[rows.counts[order] > 0])
