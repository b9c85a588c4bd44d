"""The density of any model: a user's own brings its function, and serves as `Density` does."""

from __future__ import annotations

from typing import Any

from ppl_em.bayes.density import Density
from ppl_em.bayes.native import LogDensity
from ppl_em.bayes.regression_density import RegressionDensity
from ppl_em.data.observations import Array
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model
from ppl_em.model.user import UserMixture


def density_of(model: Model, fit: Params | None = None) -> Density:
    mixture = model.mixture
    if mixture.formulas:
        return RegressionDensity(model, fit)
    return UserDensity(model) if isinstance(mixture, UserMixture) else Density(model, fit)


class UserDensity(Density):
    mixture: UserMixture

    def __init__(self, model: Model) -> None:
        assert isinstance(model.mixture, UserMixture)
        self.mixture, self.cells, self.size = model.mixture, model.cells, model.mixture.dimension

    def function(self, *, jacobian: bool = True) -> LogDensity:
        evaluate: Any = self.mixture.family.graph.evaluate
        return evaluate.log_density(self.mixture.data.counts, jacobian)

    def to_points(self, params: Params) -> Array:
        return self.mixture.family.to_points(self.mixture.packing.pack(params))

    def to_params(self, points: Array) -> Params:
        return self.mixture.packing.unpack(self.mixture.family.to_vectors(points))
