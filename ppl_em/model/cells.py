"""The cells of a data set, prepared for one family."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import UNKNOWN, Array, Indices


@dataclass(frozen=True, eq=False)
class Cells:
    """A leading axis on `counts`, or on all arrays, holds many data sets at once."""

    values: Array  # (..., cell, column)
    counts: Array  # (..., cell)
    labels: Indices  # (..., cell): the component, or UNKNOWN
    statistics: Array  # (..., cell, statistic): the values as the family computes with them
    log_constant: Array  # (..., cell): the part of the log density that no parameter touches
    labelled: bool

    def __len__(self) -> int:
        return self.counts.shape[-1]

    @property
    def lines(self) -> int:
        """The distinct rows behind the cells, which are more where a cell is a group."""
        return len(self)

    def allowed(self, components: int) -> NDArray[np.bool_]:
        """Which components each cell may belong to: (..., K, cell)."""
        labels = self.labels[..., None, :]
        return (labels == UNKNOWN) | (labels == np.arange(components)[:, None])

    def unlabelled(self, components: int) -> NDArray[np.bool_]:
        """The components (..., K) that no cell is known to come from."""
        if not self.labelled:
            return np.ones(components, dtype=bool)
        return (self.labels[..., None, :] != np.arange(components)[:, None]).all(axis=-1)

    def thinned(self, lines: int) -> Cells:
        """The same cells with about this many rows in all, where each cell is a group of rows."""
        return self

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
