"""From the PyMC model to a function of one vector: by a tape if it can be, or else by compiling."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.mode import get_mode
from pytensor.graph.replace import clone_replace

from ppl_em import progress
from ppl_em.bayes import constrained, native, ridge
from ppl_em.bayes.by_cells import Numbers
from ppl_em.bayes.likelihood import Likelihood, TapedDensity
from ppl_em.bayes.native import LogDensity
from ppl_em.bayes.tape import MOST_STEPS, NotRecorded, Tape
from ppl_em.data.observations import Indices
from ppl_em.model.parameters import Parameter
from ppl_em.model.specify import Model


class Graph:
    """The log density in a point, its parts' sizes, the Jacobian's weight and the model's data.

    No shape is fixed, so that it serves every data set and every number of components.
    """

    def __init__(
        self,
        model: Model,
        built: pm.Model,
        likelihood: Likelihood,
        inputs: list[str],
        free: list[Parameter],
        along_ridge: bool,
    ) -> None:
        built.check_bounds = False  # the transforms already keep every parameter in range
        self._built, self._likelihood = built, likelihood
        self._point, self._sizes, self._weight = pt.dvector(), pt.lvector(), pt.dscalar()
        self._data = {name: built[name].type(name) for name in inputs}
        self._swaps, self._jacobian = self._in_point(model, free, along_ridge)

    def _in_point(self, model: Model, free: list[Parameter], along_ridge: bool) -> tuple[dict, Any]:
        """The model's inputs in terms of ours, and the log Jacobian."""
        built, point, partly = self._built, self._point, model.mixture.partly_held
        variables = [built[each.name + "_free" * (each in partly)] for each in free]
        values = [built.rvs_to_values[each] for each in variables]
        maps = [built.rvs_to_transforms[each] for each in variables]
        components = self._data["weights_alpha"].shape[0]
        if along_ridge:
            parts, jacobian = ridge.pymc_values(point, components)
        else:
            parts = pt.split(point, self._sizes, n_splits=len(free)) if free[1:] else [point]
            jacobian = sum(
                transform.log_jac_det(value, *variable.owner.inputs).sum()
                for variable, value, transform in zip(variables, values, maps, strict=True)
                if transform
            )
            if constrained.JACOBIAN in built.named_vars:
                jacobian += built.replace_rvs_by_values([built[constrained.JACOBIAN]])[0]
        swaps: dict[Any, Any] = {built[name]: each for name, each in self._data.items()}
        for name, each in self._data.items():  # or else the first model's lengths would stay
            for axis, dim in enumerate(built.named_vars_to_dims.get(name, ())):
                swaps[built.dim_lengths[dim]] = each.shape[axis]
        for each, value, part in zip(free, values, parts, strict=True):
            inner = model.mixture.packing.shapes[each.name][2 : value.ndim + each.shared]
            shape = (1 if each in partly else components, -1, *inner)[each.shared :]
            flat = part if value.ndim else part[0]
            swaps[value] = part.reshape(shape) if value.ndim > 1 else flat
        return swaps, jacobian

    def _expressions(self, terms: list[Any], *more: Any) -> list[Any]:
        """The log density of these terms of the model, and more of its tensors, in our inputs."""
        total = self._built.logp(terms, jacobian=False) + self._weight * self._jacobian
        outputs = [total, *self._built.replace_rvs_by_values(more)]
        return rewrite_pregrad(clone_replace(outputs, self._swaps, rebuild_strict=False))

    @cached_property
    def _for_tape(self) -> list[Any]:
        built = self._built
        terms = [*built.free_RVs, *(x for x in built.potentials if x.name != "likelihood")]
        return self._expressions(terms, *self._likelihood.tensors.values())

    @cached_property
    def _compiled(self) -> Any:
        (target,) = self._expressions([*self._built.free_RVs, *self._built.potentials])
        with self._built, warnings.catch_warnings():
            # Neither affects the result: a plain product, or a loop that is not fused, still runs.
            warnings.filterwarnings("ignore", ".*could not link to a BLAS|Loop fusion failed")
            function = pm.compile(
                [self._point, self._sizes, self._weight, *self._data.values()],
                [target, pytensor.grad(target, self._point)],
                mode=get_mode("NUMBA").including("local_remove_all_assert"),
                on_unused_input="ignore",
            )
        return function.vm.jit_fn

    def function(self, sizes: Indices, numbers: Numbers) -> Callable[[bool], LogDensity]:
        """For these data: given whether to include the Jacobian, a density for one thread."""
        data = {name: value for name, (value, _) in numbers.items()}
        try:
            return self._taped(sizes, data)
        except NotRecorded:

            def inputs(jacobian: bool) -> list[NDArray]:
                return [sizes, np.array(float(jacobian)), *data.values()]

            with progress.task("Compiling the model"):
                compiled = native.of_graph(self._compiled, inputs(True))
            return lambda jacobian: LogDensity(compiled, inputs(jacobian))

    def _taped(self, sizes: Indices, data: dict[str, NDArray]) -> Callable[[bool], LogDensity]:
        likelihood = self._likelihood
        tape = Tape(int(sizes.sum()), MOST_STEPS if likelihood.by_distribution else np.inf)
        weight = tape.input(())
        given = {self._data[name]: value for name, value in data.items()}
        given |= {self._point: tape.point, self._sizes: sizes, self._weight: weight}
        total, *parts = tape.record(self._for_tape, given)
        recorded = dict(zip(likelihood.tensors, parts, strict=True))
        density = TapedDensity(tape, total, recorded, likelihood.cumulant)
        return lambda jacobian: density.function((weight, jacobian))
