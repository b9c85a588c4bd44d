"""The log density and its gradient, as the MAP's optimiser, NUTS and ADVI call them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ppl_em.bayes import ridge
from ppl_em.bayes.backend import Function, building
from ppl_em.bayes.target import BuiltInTarget, Target
from ppl_em.bayes.user_graph import UserTarget
from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model

KEPT_TARGETS = 4  # a study fits one mixture to many data sets, and builds its graph once

_targets: dict[tuple[Mixture, bool], Target] = {}
_densities: WeakKeyDictionary[Model, Density] = WeakKeyDictionary()


@dataclass(frozen=True)
class LogDensity:
    """Call it at a point for (value, gradient)."""

    parts: Sequence[Function]  # which are added up
    weights: Array  # of the prior and of the Jacobian, in each part

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, gradient = self.parts[0](point, self.weights)
        for part in self.parts[1:]:
            more = part(point, self.weights)
            value, gradient = value + more[0], gradient + more[1]
        return float(value), gradient

    @np.errstate(all="ignore")
    def at(self, points: Array) -> tuple[Array, Array]:
        """The values and gradients at points (n, coordinate)."""
        values, gradients = zip(*map(self, points), strict=True)
        return np.array(values), np.array(gradients)


class Density:
    """A model's log density as a function of one unconstrained vector, a point.

    It is checked against EM's own density, at the `fit` if there is one. `own_coordinates` keeps
    to PyMC's, even where the ridge's would serve NUTS better.
    """

    def __init__(
        self, model: Model, fit: Params | None = None, *, own_coordinates: bool = False
    ) -> None:
        self.mixture, self.cells, self.size = model.mixture, model.cells, model.mixture.dimension
        self._all_cells, self._target = model.cells, _target(model, own_coordinates)
        self._correction: list[Function] = []
        trials = self._target.trial_points(model, fit)
        self._parts = self._record([(point, np.ones(2)) for point in trials[1:]])
        self._target.check(model, trials, self.function(jacobian=False).at(trials)[0])

    def _record(self, trials: list[Any]) -> list[Function]:
        """All parts are the same graph, so PyTensor checks the first."""
        first, *others = self._target.parts(self.cells)
        backend = self._target.backend
        return [backend.function(first, trials), *map(backend.function, others)]

    def on(self, cells: Cells) -> Density:
        """The density of other cells, in the same coordinates."""
        other = copy(self)
        other.cells = cells
        other._parts = other._record([])
        return other

    def plus(self, correction: Callable[[Array], tuple[float, Array]]) -> Density:
        """With a term added, which gives its own value and gradient."""
        other = copy(self)
        other._correction = [lambda point, _: [*correction(point)]]
        return other

    @property
    def cost(self) -> int:
        """Of one call, in about nanoseconds."""
        return len(self.cells.rows) * len(self.mixture.packing.entries) * 5 + 1_000

    def function(self, *, jacobian: bool = True) -> LogDensity:
        """The sampler's density; without the Jacobian, the density on the natural scale."""
        weights = np.array([1.0, jacobian]) / len(self._parts)
        return LogDensity([*self._parts, *self._correction], weights)

    def to_points(self, params: Params) -> Array:
        return self._target.to_points(params)

    def to_params(self, points: Array) -> Params:
        return self._target.to_params(points, self._all_cells)


def density_of(model: Model, fit: Params) -> Density:
    """The MAP and the posterior of one model share a density, for as long as that model lasts."""
    if model not in _densities:
        _densities[model] = Density(model, fit)
    return _densities[model]


def _target(model: Model, own_coordinates: bool) -> Target:
    mixture: Any = model.mixture
    if not mixture.closed_form:  # it was read from PyMC, and brings its graph
        return UserTarget(mixture.family)
    key = mixture, not own_coordinates and ridge.helps(model)
    if key not in _targets:
        if len(_targets) >= KEPT_TARGETS:
            _targets.clear()
        with building():
            _targets[key] = BuiltInTarget(mixture, model.cells.subset(slice(2)), key[1])
    return _targets[key]
