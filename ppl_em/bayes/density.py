"""The PyMC model's log density and gradient, compiled once for all data of the same kind."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.mode import Mode
from pytensor.graph.replace import clone_replace

from ppl_em import progress
from ppl_em.bayes.model import build, model_data
from ppl_em.data.observations import Array
from ppl_em.model.parameters import Parameter, Params
from ppl_em.model.specify import Model

LogDensity = Callable[[Array], tuple[float, Array]]


@dataclass(frozen=True)
class _Compiled:
    function: Callable[..., Any]  # (point, its parts' ends, Jacobian's weight, *data)
    data_names: tuple[str, ...]
    forward: dict[str, Callable[[Array], Array]]  # each free variable's transform, on a batch
    backward: dict[str, Callable[[Array], Array]]


_cache: dict[object, _Compiled] = {}


class Density:
    """A model's log density as a function of one vector on PyMC's unconstrained scale."""

    def __init__(self, model: Model) -> None:
        self.mixture = mixture = model.mixture
        self.cost = len(model.cells) * len(mixture.packing.entries) + 1_000  # of one evaluation
        kind = (mixture.family, frozenset(mixture.fixed), model.cells.labelled)
        if kind not in _cache:
            with progress.task("Compiling the model (slow only the first time)"):
                _cache[kind] = _compile(model)
                self._bind(model, _cache[kind])
                self.function()(np.zeros(self.size))  # Numba compiles on the first call
        self._bind(model, _cache[kind])

    def _bind(self, model: Model, compiled: _Compiled) -> None:
        data = model_data(model)
        self._compiled = compiled
        self._data = [data[name][0] for name in compiled.data_names]
        by_name = {each.name: each for each in self.mixture.packing.parameters}
        self._free = [by_name[name] for name in compiled.forward]
        self._ends = np.cumsum([0, *(np.prod(self._shape(each), dtype=int) for each in self._free)])
        self.size = int(self._ends[-1])

    def _shape(self, parameter: Parameter) -> tuple[int, ...]:
        if parameter.name == "weights":
            return (self.mixture.components - 1,)
        return (1,) if parameter.shared else self.mixture.packing.shapes[parameter.name]

    def function(self, *, jacobian: bool = True) -> LogDensity:
        """The sampler's density; without the Jacobian, the density on the natural scale."""
        compiled = self._compiled.function
        rest = (self._ends, np.array(float(jacobian)), *self._data)

        def log_density(point: Array) -> tuple[float, Array]:
            value, gradient = compiled(point, *rest)
            return float(value), gradient

        return log_density

    def to_points(self, params: Params) -> Array:
        """Parameters as unconstrained points, with any that lie on an edge moved just inside."""
        batch = params["weights"].shape[:-1]
        parts = []
        for each in self._free:
            low, high = each.support.value
            value = np.clip(params[each.name], low + 1e-30, high - 1e-15)
            value = value[..., :1] if each.shared else value
            flat = value.reshape(np.prod(batch, dtype=int), -1)
            parts.append(self._compiled.forward[each.name](flat))
        return np.concatenate(parts, axis=-1).reshape(*batch, self.size)

    def to_params(self, points: Array) -> Params:
        batch, shapes = points.shape[:-1], self.mixture.packing.shapes
        parts = np.split(points.reshape(-1, self.size), self._ends[1:-1], axis=-1)
        params = dict(self.mixture.fixed)
        for each, part in zip(self._free, parts, strict=True):
            value = self._compiled.backward[each.name](part)
            params[each.name] = value.reshape(*batch, -1, *shapes[each.name][1:])
        return {name: np.broadcast_to(params[name], batch + shapes[name]).copy() for name in shapes}


def _compile(model: Model) -> _Compiled:
    built = build(model)
    built.check_bounds = False  # the transforms already keep every parameter in range
    point, ends, weight = pt.dvector("point"), pt.lvector("ends"), pt.dscalar("jacobian")
    data = {variable: variable.type(variable.name) for variable in built.data_vars}

    # No shape is fixed, so that the same code also serves every number of components.
    swaps: dict[Any, Any] = dict(data)
    forward, backward = {}, {}
    jacobian = pt.zeros(())
    for place, variable in enumerate(built.free_RVs):
        value, transform = built.rvs_to_values[variable], built.rvs_to_transforms[variable]
        part = point[ends[place] : ends[place + 1]]
        if value.ndim == 2:
            part = part.reshape((data[built["prior_alpha"]].shape[0], -1))
        swaps[value] = part if value.ndim else part[0]
        if transform is not None:
            jacobian += transform.log_jac_det(value, *variable.owner.inputs).sum()
        forward[variable.name] = _on_batches(transform.forward if transform else None)
        backward[variable.name] = _on_batches(transform.backward if transform else None)

    target = built.logp(jacobian=False) + weight * jacobian
    target = rewrite_pregrad(clone_replace(target, swaps, rebuild_strict=False))
    with built, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")  # none is used
        function = compile_graph(
            [point, ends, weight, *data.values()],
            [target, pytensor.grad(target, point)],
            mode="NUMBA",
            on_unused_input="ignore",
        )
    # The Numba function itself, as nutpie uses it: PyTensor's wrapper would double a call's cost.
    return _Compiled(function.vm.jit_fn, tuple(each.name for each in data), forward, backward)


def _on_batches(transform: Callable[[Any], Any] | None) -> Callable[[Array], Array]:
    """A transform as a NumPy function. It runs a few times only, so it is not worth compiling."""
    if transform is None:
        return np.asarray
    batch = pt.dmatrix()
    return pytensor.function([batch], transform(batch), mode=Mode(linker="py", optimizer="None"))
