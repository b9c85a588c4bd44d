"""EM as a map from one packed vector to the next, which is all that a driver needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.step import em_step, m_step
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Packing, Params, hold

BLOCK = 2**17  # numbers in one block's responsibilities: small enough to stay in the cache

# glibc hands freed memory back to the system, and takes a third of EM's time to get it again,
# unless it has seen a larger block freed (see `man mallopt`). This one is never touched.
np.empty(16 * BLOCK)


def blocks(runs: int, size: int) -> Iterator[slice]:
    """Split a batch so that memory does not grow with it. `size` is the numbers in one run."""
    length = max(BLOCK // size, 1)
    return (slice(first, first + length) for first in range(0, runs, length))


@dataclass(frozen=True, eq=False)
class Problem:
    """What a batch of runs maximises. The cells and `pinned` may differ from run to run."""

    mixture: Mixture
    cells: Cells
    use_prior: bool = False  # MAP-EM
    pinned: Array | None = None  # (run, entry): values held besides the fixed ones; NaN if free

    @property
    def packing(self) -> Packing:
        return self.mixture.packing

    @cached_property
    def held(self) -> Params:
        pinned = {} if self.pinned is None else self.packing.unpack(self.pinned)
        return self.mixture.fixed | {
            name: np.fmax(value, self.mixture.fixed.get(name, np.nan))  # whichever is not NaN
            for name, value in pinned.items()
        }

    def take(self, runs: NDArray | slice) -> Problem:
        if self.pinned is None and self.cells.counts.ndim == 1:
            return self
        pinned = None if self.pinned is None else self.pinned[runs]
        return replace(self, cells=self.cells.take(runs), pinned=pinned)

    def step(self, points: Array) -> tuple[Array, Array]:
        """The next points (run, entry), and the objective at the ones passed in."""
        if len(points) * self.mixture.components * len(self.cells.rows) <= BLOCK:
            return self._step(points)
        parts = [self.take(part)._step(points[part]) for part in self.blocks(len(points))]
        return np.concatenate([a for a, _ in parts]), np.concatenate([b for _, b in parts])

    def blocks(self, runs: int) -> Iterator[slice]:
        return blocks(runs, self.mixture.components * len(self.cells.rows))

    def _step(self, points: Array) -> tuple[Array, Array]:
        params = self.packing.unpack(points)
        prior = self.mixture.prior if self.use_prior else None
        updated, objective = em_step(self.mixture, self.cells, params, prior, self.held)
        if self.use_prior:
            objective = objective + self.mixture.log_prior(params)
        return self.packing.pack(updated), objective

    def feasible(self, points: Array) -> Array:
        """Restore what rounding or a jump broke: weights that sum to one, and held values."""
        params = self.packing.unpack(points)
        params["weights"] = params["weights"] / params["weights"].sum(axis=-1, keepdims=True)
        for each in self.mixture.family.parameters:
            params[each.name] = each.feasible(params[each.name], self.held.get(each.name))
        return self.packing.pack(hold(params, self.held))

    def degenerate(self, points: Array) -> NDArray[np.bool_]:
        if self.use_prior:
            return np.zeros(len(points), dtype=bool)
        family, unpack = self.mixture.family, self.packing.unpack
        parts = self.blocks(len(points))
        return np.concatenate(
            [
                family.degenerate(unpack(points[part]), self.cells.take(part).ungrouped())
                for part in parts
            ]
        )

    def fitted_to(self, responsibilities: Array, near: Array) -> Array:
        """An M-step with no prior, from points `near`, for responsibilities (run, K, cell)."""
        mixture, current = self.mixture, self.packing.unpack(near)
        params = m_step(mixture, self.cells, responsibilities, None, self.held, current)
        return np.where(np.isfinite(points := self.packing.pack(params)), points, near)

    def packed(self, params: Params) -> Array:
        """Starts with these components and these weights."""
        return self.packing.pack(params)

    def draw_given(
        self, shares: Array, near: Params, rng: np.random.Generator, size: int
    ) -> Params:
        """Parameters (size, ...) that are plausible for these shares, which `near` gave."""
        return self.mixture.draw_given(self.cells, shares, rng, size)

    @cached_property
    def _constant_size(self) -> Array:
        return np.vecdot(self.cells.counts, np.abs(self.cells.log_constant))

    def noise(self, objective: Array) -> Array:
        """How much of a difference in the objective is only rounding."""
        return 2e-15 * (np.abs(objective) + self._constant_size + 1)
