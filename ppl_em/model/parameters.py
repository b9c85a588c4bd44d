"""Named parameters, and their arrangement as one flat vector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import product
from math import inf, prod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.special import expit, logit

from ppl_em.data.observations import Array, Indices

# Each array is (..., *Parameter.axes). Leading axes are a batch: starts, resamples or draws.
Params = dict[str, Array]


class Support(Enum):
    """The values that a parameter may take, and its transform to the whole real line."""

    UNIT = (0.0, 1.0), logit, expit
    POSITIVE = (0.0, inf), np.log, np.exp
    REAL = (-inf, inf), np.positive, np.positive

    def __init__(self, bounds: tuple[float, float], to_free: np.ufunc, from_free: np.ufunc) -> None:
        self.bounds, self.to_free, self.from_free = bounds, to_free, from_free


@dataclass(frozen=True)
class Parameter:
    name: str
    support: Support
    meaning: str
    symbol: str  # in LaTeX
    dims: tuple[str, ...] = ()  # its axes after the component's: see Family.coords
    shared: bool = False  # all components have the same value
    scale: str | None = None  # for a location: the parameter that measures its spread
    per_component: bool = True  # if not, `dims` are all its axes, and it may have none

    @property
    def axes(self) -> tuple[str, ...]:
        return ("component",) * self.per_component + self.dims

    # Here every entry is free on its own. constrained.py has parameters for which that is not so.

    can_be_fixed: ClassVar[bool] = True  # whether it can be fixed, and profiled entry by entry
    one_unit: ClassVar[bool] = True  # whether all its entries are measured in the same unit
    is_coefficient: ClassVar[bool] = False  # of a linear predictor
    is_size: ClassVar[bool] = False  # its upper bound stands for infinity

    def bounds(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        lower, upper = self.support.bounds
        return np.full(shape, lower), np.full(shape, upper)

    def natural_scale(self, params: Params) -> Array:
        """Each entry's distance from the nearest edge, or its spread."""
        value, (lower, upper) = params[self.name], self.support.bounds
        if self.support is Support.REAL:
            return params[self.scale] if self.scale else np.ones(value.shape)
        return np.minimum(value - lower, upper - value)

    def free_entries(self, shape: tuple[int, ...]) -> Indices:
        """Those of one component's entries that settle the rest, in the order of `--start`."""
        return np.arange(prod(shape))

    def from_numbers(self, numbers: Array, shape: tuple[int, ...]) -> Array:
        """The values (..., *shape) whose free entries are these (..., number)."""
        return numbers.reshape(*numbers.shape[:-1], *shape)

    def directions(self, params: Params) -> Array:
        """A basis for moving one component's value, each a natural unit long: zero on an edge."""
        return np.diag(np.ravel(self.natural_scale(params)))

    def fault(self, value: Array) -> str | None:
        """What a user's value fails to do, although each entry is within its bounds."""
        return None

    def feasible(self, value: Array) -> Array:
        """Restore the constraints between entries, which rounding or a jump may have broken."""
        return value


WEIGHTS = Parameter("weights", Support.UNIT, "share of the observations", "w")


@dataclass(frozen=True)
class Packing:
    """Lays parameters end to end, for the methods that treat them as one vector."""

    parameters: tuple[Parameter, ...]
    coords: dict[str, tuple[str, ...]]  # the labels along "component" and each other dimension

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            each.name: tuple(len(self.coords[dim]) for dim in each.axes) for each in self.parameters
        }

    def own_shape(self, each: Parameter) -> tuple[int, ...]:
        """Of one component's value."""
        return self.shapes[each.name][each.per_component :]

    @cached_property
    def indices(self) -> dict[str, Any]:
        """Where each parameter lies in the vector, in its own shape."""
        return self.unpack(np.arange(len(self.entries)))  # type: ignore[arg-type]

    @cached_property
    def places(self) -> dict[str, Indices]:
        """Where each parameter lies in the vector: (K or 1, entry)."""
        every = np.arange(sum(map(prod, self.shapes.values())))
        return {
            each.name: every[self.slices[each.name]].reshape(-1, prod(self.own_shape(each)))
            for each in self.parameters
        }

    def free_places(self, each: Parameter) -> Indices:
        """Those of `places` that settle the rest."""
        return self.places[each.name][:, each.free_entries(self.own_shape(each))]

    @cached_property
    def listed(self) -> dict[str, Indices]:
        """The entries that a start lists: a shared value once, and not the last weight."""
        listed = {}
        for each in self.parameters:
            free = self.free_places(each)
            listed[each.name] = free[0] if each.shared else free.ravel()
        if WEIGHTS in self.parameters:
            listed["weights"] = listed["weights"][:-1]
        return listed

    @cached_property
    def sizes(self) -> dict[str, int]:
        """How many numbers it takes to set each parameter."""
        return {name: len(entries) for name, entries in self.listed.items()}

    @cached_property
    def slices(self) -> dict[str, slice]:
        slices, first = {}, 0
        for name, shape in self.shapes.items():
            slices[name] = slice(first, first + prod(shape))
            first += prod(shape)
        return slices

    @cached_property
    def entries(self) -> tuple[tuple[Parameter, tuple[int, ...]], ...]:
        """The parameter and the index behind each place of the vector."""
        return tuple(
            (each, index)
            for each in self.parameters
            for index in np.ndindex(self.shapes[each.name])
        )

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Each entry's name, such as p[2] or p[2, A]."""
        return tuple(
            f"{each.name}[{', '.join(where)}]" if where else each.name
            for each in self.parameters
            for where in product(*(self.coords[dim] for dim in each.axes))
        )

    @cached_property
    def owners(self) -> Indices:
        """Each entry's component."""
        return np.array([index[0] for _, index in self.entries])

    def ties(self, entry: int) -> Indices:
        """The entries that always equal this one: itself, or its like in every component."""
        each, _ = self.entries[entry]
        places = self.places[each.name]
        return (
            places[:, (places == entry).any(axis=0)].ravel() if each.shared else np.array([entry])
        )

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        ends = [
            np.reshape(each.bounds(self.shapes[each.name]), (2, -1)) for each in self.parameters
        ]
        lower, upper = np.hstack(ends)
        return lower, upper

    def spread_out(self, each: Parameter, by_component: Sequence[Array]) -> Array:
        """Each component's directions for one parameter, as directions of the whole vector."""
        own = np.hstack(by_component) if each.shared else block_diag(*by_component)
        whole = np.zeros((len(own), len(self.entries)))
        whole[:, self.slices[each.name]] = own
        return whole

    @cached_property
    def implied(self) -> NDArray[np.bool_]:
        """The entries that a matrix's structure settles: a mirror image, a repeat or a zero."""
        implied = np.zeros(len(self.entries), dtype=bool)
        for each in self.parameters:
            implied[self.slices[each.name]] = len(each.dims) > 1
            implied[self.free_places(each)] = False
        return implied

    def batch(self, params: Params) -> tuple[int, ...]:
        """The shape of the leading axes."""
        first = self.parameters[0]
        shape = params[first.name].shape
        return shape[: len(shape) - len(first.axes)]

    def pack(self, params: Params) -> Array:
        batch = self.batch(params)
        parts = [
            params[name].reshape(*batch, where.stop - where.start)
            for name, where in self.slices.items()
        ]
        return np.concatenate(parts, axis=-1)

    def unpack(self, vector: Array) -> Params:
        return {
            name: vector[..., where].reshape(vector.shape[:-1] + self.shapes[name])
            for name, where in self.slices.items()
        }

    def parameter_scale(self, vector: Array) -> Array:
        """The natural unit of each entry: its distance from the nearest edge, or its spread."""
        lower, upper = self.bounds
        scale = np.minimum(vector - lower, upper - vector, order="C")
        for each in self.parameters:
            if each.support is Support.REAL:
                own = scale[..., self.slices[each.name]]
                own[...] = each.natural_scale(self.unpack(vector)).reshape(own.shape)
        return scale

    def units(self, vector: Array) -> Array:
        """Like `parameter_scale`, but not vanishing for an entry that alone nears an edge."""
        scale = self.parameter_scale(vector)
        for each in self.parameters:
            part = scale[..., self.slices[each.name]]
            if not each.one_unit:  # then only the same entry of another component is a yardstick
                part = part.reshape(vector.shape[:-1] + self.places[each.name].shape).mT
            np.maximum(part, 0.01 * part.max(axis=-1, keepdims=True) + 1e-300, out=part)
        return scale


def hold(params: Params, fixed: Params) -> Params:
    """Put fixed values back. NaN in `fixed` marks an entry that is free."""
    return params | {
        name: np.where(np.isnan(value), params[name], value)
        for name, value in fixed.items()
        if name in params
    }


def select(params: Params, index: object) -> Params:
    """Index the batch axes of every parameter alike."""
    return {name: np.asarray(value[index]) for name, value in params.items()}  # type: ignore[call-overload]


def stack(sets: Sequence[Params]) -> Params:
    """Sets of parameters as one batch."""
    return {name: np.stack([each[name] for each in sets]) for name in sets[0]}
