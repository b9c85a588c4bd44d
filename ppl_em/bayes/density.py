"""The PyMC model's log density and gradient, as the optimiser and the sampler call them."""

from __future__ import annotations

import inspect
from copy import copy
from math import prod

import numpy as np

from ppl_em.bayes import ridge, transforms
from ppl_em.bayes.agreement import disagreement
from ppl_em.bayes.by_cells import build, model_data
from ppl_em.bayes.distributions import pymc_distribution
from ppl_em.bayes.graph import Graph
from ppl_em.bayes.native import LogDensity
from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.held import left_over
from ppl_em.model.parameters import Parameter, Params
from ppl_em.model.specify import Model

_graphs: dict[object, Graph] = {}  # by `_kind`


class Density:
    """A model's log density as a function of one unconstrained vector, a point.

    It is checked against the family's own NumPy density, at the `fit` if there is one.
    """

    numbers, build = staticmethod(model_data), staticmethod(build)

    def __init__(self, model: Model, fit: Params | None = None) -> None:
        self.mixture = mixture = model.mixture
        self.cells = model.cells
        self._ridge = ridge.helps(model)
        self._free = [
            each for each in mixture.packing.parameters if each.name in mixture.free_sizes
        ]
        self._sizes = np.array([*mixture.free_sizes.values()], dtype=np.int64)
        self.size = mixture.dimension
        numbers = self.numbers(mixture, model.cells)
        self._transforms = [transforms.of(mixture, each) for each in self._free]

        def fault(graph: Graph) -> str | None:
            self._graph, self._function = graph, graph.function(self._sizes, numbers)
            return disagreement(self, model, fit)

        # No key can hold all that a family's code depends on, so a hit has to prove itself.
        kind = _kind(model, [*numbers], self._ridge)
        if kind not in _graphs or fault(_graphs[kind]):
            graph = Graph(model, *self.build(model), [*numbers], self._free, self._ridge)
            if message := fault(graph):
                raise InputError(message)
            _graphs[kind] = graph

    def on(self, cells: Cells) -> Density:
        """The density of other cells, in the same coordinates."""
        other, numbers = copy(self), self.numbers(self.mixture, cells)
        other.cells, other._function = cells, self._graph.function(self._sizes, numbers)
        return other

    @property
    def cost(self) -> int:
        """Of one call."""
        return len(self.cells.rows) * len(self.mixture.packing.entries) * 5 + 1_000

    def function(self, *, jacobian: bool = True) -> LogDensity:
        """The sampler's density; without the Jacobian, the density on the natural scale."""
        return self._function(jacobian)

    def _left(self, each: Parameter) -> Array:
        left = left_over(each, self.mixture.packing, self.mixture.fixed[each.name])
        return np.where(self.mixture.is_free[each.name], left, 1)

    def to_points(self, params: Params) -> Array:
        """Parameters as points, with any that lie on an edge moved just inside."""
        batch, values = params["weights"].shape[:-1], []
        for each in self._free:
            low, high = each.support.bounds
            value = np.clip(params[each.name], low + 1e-30, high - 1e-15)
            if each in self.mixture.partly_held:  # its variable is a vector of the free entries
                values.append((value / self._left(each))[..., self.mixture.is_free[each.name]])
            else:
                values.append(np.take(value, [0], axis=len(batch)) if each.shared else value)
        if self._ridge:
            return ridge.to_points(*values)
        pairs = zip(self._transforms, values, strict=True)
        parts = [forward(value.reshape(prod(batch), -1)) for (forward, _), value in pairs]
        return np.concatenate(parts, axis=-1).reshape(*batch, self.size)

    def to_params(self, points: Array) -> Params:
        if self._ridge:
            return ridge.to_params(points, self._free[1].name)
        batch, shapes = points.shape[:-1], self.mixture.packing.shapes
        parts = np.split(points.reshape(-1, self.size), self._sizes.cumsum()[:-1], axis=-1)
        params = dict(self.mixture.fixed)
        for each, (_, backward), part in zip(self._free, self._transforms, parts, strict=True):
            params[each.name] = self._value(each, backward(part), batch)
        return {name: np.broadcast_to(params[name], batch + shapes[name]).copy() for name in shapes}

    def _value(self, each: Parameter, variable: Array, batch: tuple[int, ...]) -> Array:
        """A parameter, from the values of its variable in the PyMC model."""
        if each not in self.mixture.partly_held:
            return variable.reshape(*batch, -1, *self.mixture.packing.shapes[each.name][1:])
        free = self.mixture.is_free[each.name]
        value = np.tile(self.mixture.fixed[each.name], (*batch, *[1] * free.ndim))
        value[..., free] = variable.reshape(*batch, -1) * self._left(each)[free]
        return value


def _kind(model: Model, inputs: list[str], along_ridge: bool) -> object:
    """What shapes the PyMC graph. The data and the prior's numbers do not: they are inputs."""
    mixture, family = model.mixture, model.mixture.family
    priors = [type(part) for _, part in mixture.prior.parts(family.parameters)]
    family = family.plain
    attributes = inspect.getmembers(family, lambda value: not callable(value))
    settings = (
        [(name, value) for name, value in attributes if not name.startswith(("__", "_abc"))],
        [shape[2:] for shape in mixture.packing.shapes.values()],
        [*map(mixture.free_groups, mixture.partly_held)],
        [*mixture.free_sizes, *inputs, along_ridge, bool(mixture.formulas)],
    )
    return type(family), pymc_distribution.dispatch(type(family)), *priors, repr(settings)
