"""What the optimiser and the sampler aim at: a PyMC model's log density, as a graph."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors

from ppl_em.bayes import agreement, coordinates, ridge, rows
from ppl_em.bayes.backend import Backend, on_batches, stabilised
from ppl_em.bayes.build import build, laid_out
from ppl_em.bayes.calls import Calls
from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.specify import Model

PART = 200_000  # rows × parameters in one part of the data, so that its tape stays in the cache
INSIDE = 1e-30, 1e-15  # how far a value is moved off its lower and its upper edge


class Target(ABC):
    """The density of some cells is a sum over parts of them. Each has a share of the prior."""

    backend: Backend  # from `value_and_gradient`

    @abstractmethod
    def parts(self, cells: Cells) -> list[list[Any]]:
        """For each part, the values of the backend's data."""

    @abstractmethod
    def to_points(self, params: Params) -> Array:
        """Parameters as points, with any that lie on an edge moved just inside."""

    @abstractmethod
    def to_params(self, points: Array, cells: Cells) -> Params: ...

    @abstractmethod
    def trial_points(self, model: Model, fit: Params | None) -> Array:
        """Where the density is checked. The first may be a mode, which has no gradient to check."""

    @abstractmethod
    def check(self, model: Model, points: Array, values: Array) -> None:
        """Refuse the model if EM has another density than these values, without the Jacobian."""


def value_and_gradient(point: Any, *terms: Any, data: Sequence[Any] = ()) -> Backend:
    """A function of the point, and of a weight each for the log prior and the log Jacobian."""
    (log_likelihood, log_prior, jacobian), weights = terms, pt.tensor(shape=(2,))
    value = log_likelihood + weights[0] * log_prior + weights[1] * jacobian
    return Backend([point, weights], [value, pytensor.grad(value, point)], data)


def _in_terms_of(outputs: Any, values: dict[Any, Any], inputs: dict[Any, Any]) -> Any:
    """With values for the free variables, inputs for the data, and constants for what is fixed."""
    outputs = clone_replace(outputs, values, rebuild_strict=False)
    # PyMC 5 takes some shapes from random variables. This works them out from the arguments.
    outputs = rewrite_graph(outputs, include=("ShapeOpt", "canonicalize"))
    shared = {each for each in ancestors(outputs) if isinstance(each, SharedVariable)}
    fixed = {each: pt.constant(each.get_value()) for each in shared - inputs.keys()}
    return clone_replace(outputs, inputs | fixed, rebuild_strict=False)


class BuiltInTarget(Target):
    """The model of `pymc_model` on the distinct rows, each row's log density times its count."""

    def __init__(self, mixture: Mixture, some: Cells, along_ridge: bool) -> None:
        self.mixture, self.calls, counts = mixture, Calls(mixture), pt.dvector()
        model, inputs = self._model_of_any_rows(some)
        free, self._names = model.free_RVs, [each.name for each in model.free_RVs]
        zeros = mixture.packing.unpack(np.zeros((1, len(mixture.packing.entries))))
        examples = self.calls.free_values(zeros)
        values = {each: pt.tensor(shape=examples[each.name].shape[1:]) for each in free}
        if along_ridge:
            space = ridge.coordinates(*values.values())
        else:
            transforms = [model.rvs_to_transforms[each] for each in free]
            space = coordinates.of_pymc([*values.values()], free, transforms)

        by_cell = [pm.logp(x, model.rvs_to_values[x], warn_rvs=False) for x in model.observed_RVs]
        priors = [pm.logp(each, values[each], warn_rvs=False) for each in free] + model.potentials
        self._shapes = dict(mixture.packing.shapes)
        if mixture.weighting.predictor:  # these weights are an average over all the cells
            del self._shapes["weights"]
        params = coordinates.joined(model[x] + np.zeros(s) for x, s in self._shapes.items())
        outputs = [(counts * sum(by_cell)).sum(), sum(each.sum() for each in priors), params]
        log_likelihood, log_prior, params = space.in_point(_in_terms_of(outputs, values, inputs))

        terms = stabilised([log_likelihood, log_prior, space.jacobian], check_parameters=False)
        self.backend = value_and_gradient(space.point, *terms, data=[counts, *inputs.values()])
        self._forward, self._backward = space.forward, on_batches(space.point, params)

    def _model_of_any_rows(self, some: Cells) -> tuple[pm.Model, dict[Any, Any]]:
        """With an input for each column and length, so that one graph serves all rows."""
        columns, lengths = laid_out(self.calls, rows.of_cells(self.calls, some))
        shared = {
            name: pytensor.shared(x, shape=None if name == "by_group" else (None, *x.shape[1:]))
            for name, x in columns.items()
        }
        model = build(self.calls, shared, lengths)
        return model, {
            x: x.type() for x in [*shared.values(), *map(model.dim_lengths.get, lengths)]
        }

    def parts(self, cells: Cells) -> list[list[Any]]:
        most = max(PART // len(self.mixture.packing.entries), 1)
        # Groups of like size go together, since each is padded to the largest of its part.
        sizes = np.ones(len(cells)) if cells.sizes is None else cells.sizes
        order, parts = np.argsort(sizes, kind="stable"), []
        while len(order):
            padded = sizes[order[:most]] * np.arange(1, len(order[:most]) + 1)
            taken, order = np.split(order, [max(int((padded <= most).sum()), 1)])
            some = cells.subset(taken)
            columns, lengths = laid_out(self.calls, rows.of_cells(self.calls, some))
            parts.append([some.counts, *columns.values(), *map(np.asarray, lengths.values())])
        return parts

    @np.errstate(all="ignore")
    def to_points(self, params: Params) -> Array:
        packing = self.mixture.packing
        (lower, upper), vectors = packing.bounds, packing.pack(params)
        inside = np.clip(vectors, lower + INSIDE[0], upper - INSIDE[1]).reshape(-1, len(lower))
        values = self.calls.free_values(packing.unpack(inside))
        flat = [values[name].reshape(len(inside), -1) for name in self._names]
        return self._forward(np.hstack(flat)).reshape(*vectors.shape[:-1], -1)

    @np.errstate(all="ignore")
    def to_params(self, points: Array, cells: Cells) -> Params:
        vectors, params = self._backward(points.reshape(-1, points.shape[-1])), {}
        for name, shape in self._shapes.items():
            own, vectors = np.split(vectors, [np.prod(shape, dtype=int)], axis=1)
            params[name] = own.reshape(*points.shape[:-1], *shape).copy()
        return self.mixture.weighting.completed(params, cells)

    def trial_points(self, model: Model, fit: Params | None) -> Array:
        return self.to_points(stack(agreement.trial_parameters(model, fit)))

    def check(self, model: Model, points: Array, values: Array) -> None:
        params = self.to_params(points, model.cells)
        agreement.check(model, values, [select(params, at) for at in range(len(points))])
