"""EM for a regression: its M-step is a Newton step. The rest is as for any mixture."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.problem import Problem
from ppl_em.model.parameters import Params


@dataclass(frozen=True, eq=False)
class RegressionProblem(Problem):
    def improved(self, shares: Array, near: Params, steps: int = 2) -> Params:
        """Components that roughly fit these shares (..., K, cell). The weights stay as they are."""
        family, cells = self.mixture.family, self.cells
        for _ in range(steps if family.predictor and family.discrete else 1):
            near = near | family.m_step(cells.rows.statistics, cells.by_row(shares), near, None, {})
        return {name: np.nan_to_num(value, nan=0.5) for name, value in near.items()}

    @cached_property
    def pooled(self) -> Params:
        """One component for all the cells: (..., 1)."""
        shares = self.cells.counts[..., None, :]
        return self.mixture.m_step(self.cells, shares, None, None, {})

    def copies(self, shape: tuple[int, ...]) -> Params:
        """Fits (..., K) with every component the pooled one."""
        packing = self.mixture.packing
        copies = {
            name: np.broadcast_to(value, shape[:-1] + packing.shapes[name]).copy()
            for name, value in self.pooled.items()
        }
        return copies | {"weights": np.full(shape, 1 / shape[-1])}

    def packed(self, params: Params) -> Array:
        """The weights are the same whatever the covariates."""
        weights = params["weights"] / params["weights"].sum(axis=-1, keepdims=True)
        return self.packing.pack(params | self.mixture.weighting.constant(weights))
