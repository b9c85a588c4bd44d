"""The cells of a data set, prepared for one family."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import UNKNOWN, Array, Indices

if TYPE_CHECKING:
    from ppl_em.model.family import Family


@dataclass(frozen=True, eq=False)
class Cells:
    """A leading axis on `counts`, or on all arrays, holds many data sets at once."""

    values: Array  # (..., cell, column)
    counts: Array  # (..., cell)
    labels: Indices  # (..., cell): the component, or UNKNOWN
    statistics: Array  # (..., cell, statistic): the values as the family computes with them
    log_constant: Array  # (..., cell): the part of the log density that no parameter touches
    labelled: bool

    @classmethod
    def of(
        cls, family: Family, values: Array, counts: Array, labels: Indices | None = None
    ) -> Cells:
        if labels is None:
            labels = np.full(values.shape[:-1], UNKNOWN)
        # Each statistic lies contiguous in memory, since the E-step sweeps along the cells.
        statistics = np.ascontiguousarray(family.statistics(values).mT).mT
        labelled = bool((labels != UNKNOWN).any())
        return cls(values, counts, labels, statistics, family.log_constant(values), labelled)

    def __len__(self) -> int:
        return self.counts.shape[-1]

    def allowed(self, components: int) -> NDArray[np.bool_]:
        """Which components each cell may belong to: (..., K, cell)."""
        labels = self.labels[..., None, :]
        return (labels == UNKNOWN) | (labels == np.arange(components)[:, None])

    def take(self, sets: NDArray | slice) -> Cells:
        """Some data sets of a batch. A single data set serves any batch as it is."""
        if self.counts.ndim == 1:
            return self
        if self.values.ndim == 2:
            return replace(self, counts=self.counts[sets])
        return self.subset(sets)

    def subset(self, index: NDArray | slice | int) -> Cells:
        """Index the first axis of every array: the cells, if this is a single data set."""
        arrays = {name: value[index] for name, value in vars(self).items() if name != "labelled"}
        return replace(self, **arrays)


def stack_cells(family: Family, sets: list[Cells]) -> Cells:
    """Batch data sets of different sizes, padding each with a cell of count zero."""
    width = max(map(len, sets))
    places = [np.minimum(np.arange(width), len(cells) - 1) for cells in sets]
    return Cells.of(
        family,
        np.stack([cells.values[at] for cells, at in zip(sets, places, strict=True)]),
        np.stack([np.pad(cells.counts, (0, width - len(cells))) for cells in sets]),
        np.stack([cells.labels[at] for cells, at in zip(sets, places, strict=True)]),
    )
