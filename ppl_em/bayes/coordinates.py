"""A PyMC model's free variables as one point, whose coordinates may take any value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import clone_replace

from ppl_em.bayes.backend import interpreted, on_batches
from ppl_em.data.observations import Array


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Symbolic maps both ways. A vector is the variables' own values, end to end."""

    point: Any
    natural: dict[Any, Any]  # for the stand-in of each variable, its value in terms of the point
    jacobian: Any  # log |∂ values / ∂ point|
    free: Any  # the point in terms of the stand-ins

    @cached_property
    def vector(self) -> Any:
        return pt.tensor(shape=(sum(int(np.prod(each.type.shape)) for each in self.natural),))

    def in_point(self, outputs: Any) -> Any:
        return clone_replace(outputs, self.natural, rebuild_strict=False)

    def in_vector(self, outputs: Any) -> Any:
        parts = _split(self.vector, [each.type.shape for each in self.natural])
        swaps = dict(zip(self.natural, parts, strict=True))
        return clone_replace(outputs, swaps, rebuild_strict=False)

    @cached_property
    def forward(self) -> Callable[[Array], Array]:
        """From vectors (n, entry) to points."""
        return on_batches(self.vector, self.in_vector(self.free))


def of_pymc(values: list[Any], priors: list[Any], transforms: list[Any]) -> Coordinates:
    """PyMC's own. `values` stand in for the variables, in the priors' arguments too."""
    free = [
        transform.forward(value, *prior.owner.inputs) if transform else value
        for value, prior, transform in zip(values, priors, transforms, strict=True)
    ]
    lengths = interpreted(values, [each.shape for each in free])
    shapes = [tuple(x.tolist()) for x in lengths(*(_example(x.type.shape) for x in values))]
    point = pt.tensor(shape=(sum(int(np.prod(each)) for each in shapes),))
    natural: dict[Any, Any] = {}
    jacobian = pt.constant(0.0, dtype="float64")
    for value, prior, transform, part in zip(
        values, priors, transforms, _split(point, shapes), strict=True
    ):
        if transform:
            inputs = clone_replace(prior.owner.inputs, natural, rebuild_strict=False)
            jacobian += transform.log_jac_det(part, *inputs).sum()
            part = transform.backward(part, *inputs)
        natural[value] = pt.specify_shape(part, value.type.shape) if value.ndim else part
    return Coordinates(point, natural, jacobian, joined(free))


def _example(shape: tuple[int, ...]) -> Array:
    """A value whose transform can be worked out: a square matrix has a Cholesky factor."""
    is_square = len(shape) > 1 and shape[-1] == shape[-2]
    return np.ones(shape) * (np.eye(shape[-1]) if is_square else 1)


def with_values(variable: Any, values: dict[Any, Any]) -> Any:
    """A random variable with stand-ins for those that its arguments depend on."""
    inputs = clone_replace(variable.owner.inputs, values, rebuild_strict=False)
    return variable.owner.clone_with_new_inputs(inputs, strict=False).outputs[variable.index]


def joined(parts: Iterable[Any]) -> Any:
    return pt.concatenate([pt.as_tensor(each).ravel() for each in parts])


def _split(vector: Any, shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    parts, first = [], 0
    for shape in shapes:
        size = int(np.prod(shape))
        parts.append(vector[first : first + size].reshape(shape) if shape else vector[first])
        first += size
    return parts
