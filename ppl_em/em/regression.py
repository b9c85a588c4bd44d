"""EM for a regression: its M-step is a Newton step. The rest is as for any mixture."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.problem import Problem
from ppl_em.em.step import m_step
from ppl_em.model.parameters import Params
from ppl_em.model.regression.family import Regression
from ppl_em.model.regression.mixture import RegressionMixture
from ppl_em.model.regression.priors import RegressionPrior
from ppl_em.model.regression.units import Units


@m_step.register
def _(
    family: Regression,
    cells: Units,
    responsibilities: Array,
    prior: RegressionPrior | None,
    held: Params,
    current: Params,
) -> Params:
    shares = responsibilities * cells.counts[..., None, :]
    return family.improve(cells, shares, current, prior, held)


@dataclass(frozen=True, eq=False)
class RegressionProblem(Problem):
    mixture: RegressionMixture
    cells: Units

    def improved(self, shares: Array, near: Params, steps: int = 2) -> Params:
        """Components that roughly fit these shares (..., K, cell). The weights stay as they are."""
        family = self.mixture.family
        for _ in range(steps if family.glm and family.discrete else 1):
            near = near | family.improve_components(self.cells, shares, near, None, {})
        return {name: np.nan_to_num(value, nan=0.5) for name, value in near.items()}

    @cached_property
    def pooled(self) -> Params:
        """One component for all the cells: (..., 1)."""
        shares = self.cells.counts[..., None, :]
        return self.improved(shares, self.mixture.family.level(self.cells, shares.shape[:-1]), 4)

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
        params = params | {"weights": weights}
        if self.mixture.family.weights_by:
            params["weight_coef"] = np.zeros_like(params["weight_coef"])
            params["weight_coef"][..., 0] = np.log(weights / weights[..., :1])
        return self.packing.pack(params)
