"""EM as a map from one packed vector to the next, which is all that a driver needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.step import em_step, log_likelihood
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Packing, Params
from ppl_em.model.priors import Prior

BLOCK = 2**17  # numbers in one block's responsibilities: small enough to stay in the cache
ROUNDING = 2e-15  # relative: about ten units in the last place

# glibc returns freed memory to the system, and takes up to half of EM's time to get it again,
# unless it has seen a larger block freed (see `man mallopt`). This one is never touched.
np.empty(16 * BLOCK)


def blocks(runs: int, size: int) -> Iterator[slice]:
    """Split a batch so that memory does not grow with it. `size` is the numbers in one run."""
    length = max(BLOCK // size, 1)
    return (slice(first, first + length) for first in range(0, runs, length))


@dataclass(frozen=True, eq=False)
class Problem:
    """What a batch of runs maximises. The cells and `also_fixed` may differ from run to run."""

    mixture: Mixture
    cells: Cells
    use_prior: bool = False  # MAP-EM
    also_fixed: Array | None = None  # (run, entry): as for a profile; NaN if free
    magnified: float = 1.0  # in a sample of the rows, how many each stands for

    @property
    def packing(self) -> Packing:
        return self.mixture.packing

    @property
    def prior(self) -> Prior | None:
        return self.mixture.prior if self.use_prior else None

    @cached_property
    def fixed(self) -> Params:
        also_fixed = {} if self.also_fixed is None else self.packing.unpack(self.also_fixed)
        return self.mixture.fixed | {
            name: np.fmax(value, self.mixture.fixed.get(name, np.nan))  # whichever is not NaN
            for name, value in also_fixed.items()
        }

    def take(self, runs: NDArray | slice) -> Problem:
        if self.also_fixed is None and self.cells.counts.ndim == 1:
            return self
        also_fixed = None if self.also_fixed is None else self.also_fixed[runs]
        return replace(self, cells=self.cells.take(runs), also_fixed=also_fixed)

    def step(self, points: Array) -> tuple[Array, Array]:
        """The next points (run, entry), and the objective at the ones passed in."""
        if len(points) > self.block_length:
            return self.step_in_blocks(points)
        params = self.packing.unpack(points)
        updated, objective = em_step(self.mixture, self.cells, params, self.prior, self.fixed)
        return self.packing.pack(updated), objective + self._log_prior(params)

    @np.errstate(all="ignore")
    def objective(self, points: Array) -> Array:
        """It takes an E-step for each point, and no M-step."""
        parts = [log_likelihood(self.mixture, *block) for block in self._unpacked(points)]
        return np.concatenate(parts) + self._log_prior(self.packing.unpack(points))

    def _log_prior(self, params: Params) -> Array | float:
        return self.mixture.log_prior(params) if self.use_prior else 0.0

    @property
    def block_length(self) -> int:
        """How many runs are stepped at once."""
        return max(BLOCK // (self.mixture.components * len(self.cells.rows)), 1)

    def blocks(self, runs: int) -> Iterator[slice]:
        return blocks(runs, self.mixture.components * len(self.cells.rows))

    def _unpacked(self, points: Array) -> Iterator[tuple[Cells, Params]]:
        for part in self.blocks(len(points)):
            yield self.cells.take(part), self.packing.unpack(points[part])

    def step_in_blocks(self, points: Array) -> tuple[Array, Array]:
        parts = (self.take(part).step(points[part]) for part in self.blocks(len(points)))
        following, objective = map(np.concatenate, zip(*parts, strict=True))
        return following, objective

    @np.errstate(all="ignore")
    def fitted_to(self, shares: Array, near: Array | None = None) -> Array:
        """An M-step with no prior for shares (run, K, cell): from the points `near`, or afresh."""
        current = None if near is None else self.packing.unpack(near)
        if near is None:  # a trace of every cell gives even an empty component an estimate
            shares = shares + 1e-100 * self.cells.counts[..., None, :]
        params = self.mixture.m_step(self.cells, shares, current, None, self.fixed)
        points = self.packing.pack(params)
        # On what no cell bears, such as an item that nobody answered, any value will do.
        return np.where(np.isfinite(points), points, 0.5 if near is None else near)

    def feasible(self, points: Array) -> Array:
        return self.packing.pack(self.mixture.feasible(self.packing.unpack(points), self.fixed))

    def degenerate(self, points: Array) -> NDArray[np.bool_]:
        # A chance clump in a sample counts as it is. A sketch of one column has none.
        each = self.magnified if self.cells.values.shape[-1] > 1 else 1
        spikes = [
            self.mixture.degenerate(
                replace(cells, counts=cells.counts / each), params, self.use_prior
            )
            for cells, params in self._unpacked(points)
        ]
        return np.concatenate(spikes)

    @cached_property
    def _size_of_terms(self) -> Array:
        return np.vecdot(self.cells.counts, np.abs(self.cells.log_constant) + 1)

    def noise(self, objective: Array) -> Array:
        """How much of a difference in the objective is only rounding."""
        return ROUNDING * (np.abs(objective) + self._size_of_terms)
