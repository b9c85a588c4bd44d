"""A PyTensor graph as a tape: the list of its operations on single numbers.

Compiling a model's own graph takes Numba half a minute. A tape takes milliseconds to record, and
`loops.py` runs any tape forwards for the value and backwards for the gradient (Griewank and
Walther 2008, Evaluating Derivatives). Whatever does not depend on the point is worked out here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import CAReduce, Elemwise

from ppl_em.bayes import loops
from ppl_em.bayes.loops import ADD, LESS, MAXIMUM, MULTIPLY, ONE, WHERE, ZERO
from ppl_em.data.observations import Array, Indices

# These only move numbers about, so they can as well move places. By name, since PyTensor's
# versions differ in which of them exist.
REARRANGEMENTS = {
    *("DimShuffle", "Reshape", "Alloc", "SpecifyShape", "Split", "Join"),
    *("Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1", "ViewOp"),
    *("ScalarFromTensor", "TensorFromScalar"),
}
MOST_STEPS = 50_000  # where every cell takes steps of its own, compiling pays beyond this


class NotRecorded(Exception):
    """The graph has an operation that a tape lacks, or is too long to run quickly from one."""


@dataclass(frozen=True)
class Taped:
    """An array that depends on the point: where on the tape each of its entries lies."""

    places: Indices


class Tape:
    def __init__(self, size: int, most_steps: float, *, check_parameters: bool = False) -> None:
        self._check_parameters = check_parameters  # if so, one out of range gives −∞, as in PyMC
        self._values, self._length = [np.array([0.0, 1.0])], 2
        self._steps, self._steps_left = [np.empty((0, 4), np.int64)], most_steps
        self.point = self.input((size,))

    def input(self, shape: tuple[int, ...]) -> Taped:
        """Room for numbers that the caller will write into `values`."""
        return Taped(self._new(np.zeros(shape).ravel()).reshape(shape))

    @property
    def values(self) -> Array:
        """The constants, with room between them for the point and for the result of each step."""
        return np.concatenate(self._values)

    def steps_to(self, results: Sequence[Indices]) -> Indices:
        """The steps that these places depend on: rows of (operation, place of z, of x, of y)."""
        needed, kept = np.zeros(self._length, bool), []
        for places in results:
            needed[places] = True
        for steps in reversed(self._steps):
            kept.append(steps[needed[steps[:, 1]]])
            needed[kept[-1][:, 2:]] = True
        return np.concatenate(kept[::-1])

    def record(self, outputs: Sequence[Any], given: dict[Any, Any]) -> list[Any]:
        """Each output as an array or as `Taped`, from the same for each of the graph's inputs."""
        known = dict(given)

        def value_of(variable: Any) -> Any:
            if variable in known:
                return known[variable]
            if (node := variable.owner) is None:
                shared = isinstance(variable, SharedVariable)
                return variable.get_value() if shared else variable.data
            checked = self._check_parameters and isinstance(node.op, CheckParameterValue)
            if isinstance(node.op, CheckAndRaise) and not checked:
                return value_of(node.inputs[0])
            results = self._apply(node, [value_of(each) for each in node.inputs])
            for each, result in zip(node.outputs, results, strict=True):
                empty = isinstance(result, Taped) and not result.places.size  # so it is a constant
                known[each] = result.places.astype(each.dtype) if empty else result
            return known[variable]

        try:
            with np.errstate(all="ignore"):
                return [value_of(each) for each in outputs]
        except (NotImplementedError, TypeError, RecursionError) as error:
            # An operation cannot be run by itself, or not on places; or the graph is very deep.
            raise NotRecorded(repr(error)) from error

    def places(self, x: Any) -> Indices:
        if isinstance(x, Taped):
            return x.places
        x = np.asarray(x, float)
        places, others = np.where(x == 1, ONE, ZERO), (x != 0) & (x != 1)
        distinct, index = np.unique(x[others], return_inverse=True)
        places[others] = self._new(distinct)[index]
        return places

    def step(self, operation: int, first: Any, second: Any = 0) -> Taped:
        x, y = np.broadcast_arrays(self.places(first), self.places(second))
        z = np.full(x.shape, -1)
        # Adding 0, or multiplying by 0 or 1, needs no step at all.
        if operation in (ADD, MULTIPLY):
            neutral = ZERO if operation == ADD else ONE
            z = np.where(x == neutral, y, np.where(y == neutral, x, z))
        if operation in (MULTIPLY, WHERE):
            z[(x == ZERO) | (y == ZERO)] = ZERO
        if operation == WHERE:
            z = np.where(y == ONE, x, z)
        needed = z < 0
        self._steps_left -= (count := int(needed.sum()))
        if self._steps_left < 0:
            raise NotRecorded("too many steps")
        z[needed] = self._new(np.zeros(count))
        columns = np.full(count, operation), z[needed], x[needed], y[needed]
        self._steps.append(np.stack(columns, axis=1))
        return Taped(z)

    def _new(self, values: Array) -> Indices:
        self._values.append(values)
        self._length += len(values)
        return np.arange(self._length - len(values), self._length)

    def _apply(self, node: Any, inputs: list[Any]) -> list[Any]:
        op, name = node.op, type(node.op).__name__
        if isinstance(op, OpFromGraph):
            return self.record(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))
        if isinstance(op, CheckParameterValue):
            value, *conditions = inputs
            for each in conditions:
                value = self._switch(each, value, -np.inf)
            return [value]
        if not any(isinstance(each, Taped) for each in inputs):
            return _perform(node, inputs)
        if name in ("Shape", "Shape_i"):
            return _perform(node, [inputs[0].places])
        if name == "MakeVector":
            return [Taped(np.stack([*map(self.places, inputs)]))]
        if name in REARRANGEMENTS or getattr(op, "set_instead_of_inc", False):
            return self._rearranged(node, inputs)
        if isinstance(op, Elemwise):
            return [self._formula(node)(*inputs)]
        if isinstance(op, CAReduce):
            return [self._reduced(self._formula(node), inputs[0], op.axis)]
        if name in ("Softmax", "LogSoftmax"):
            logs = self._log_softmax(inputs[0], op.axis)
            return [self.step(loops.EXP, logs) if name == "Softmax" else logs]
        if name == "CumOp" and op.mode == "add":
            axis, places = op.axis or 0, inputs[0].places
            terms = map(Taped, np.moveaxis(places.ravel() if op.axis is None else places, axis, 0))
            sums = accumulate(terms, partial(self.step, ADD))
            return [Taped(np.stack([each.places for each in sums], axis))]
        if name == "Dot":
            return [self._dot(*map(self.places, inputs))]
        raise NotRecorded(name)

    def _dot(self, x: Indices, y: Indices) -> Taped:
        """Each column of y takes only its rows that are not zero, so a sparse y is cheap."""
        rows = np.argsort(y == ZERO, axis=0, kind="stable")[: np.max((y != ZERO).sum(0), initial=1)]
        products = self.step(MULTIPLY, Taped(x[..., rows]), Taped(np.take_along_axis(y, rows, 0)))
        return self._reduced(partial(self.step, ADD), products, x.ndim - 1)

    def _rearranged(self, node: Any, inputs: list[Any]) -> list[Taped]:
        name = type(node.op).__name__
        arrays = 2 if "IncSubtensor" in name else 1  # the other inputs are indices, axes or shapes
        moved = [
            each.ndim > 0 if name == "Join" else at < arrays for at, each in enumerate(node.inputs)
        ]
        pairs = [*zip(inputs, moved, strict=True)]
        if any(isinstance(each, Taped) and not is_moved for each, is_moved in pairs):
            raise NotRecorded("an index that depends on the point")
        # As floats, since the operation may cast what it moves to the graph's own type.
        results = _perform(node, [self.places(x).astype(float) if m else x for x, m in pairs])
        if any(each.dtype != float for each in results):
            raise NotRecorded(f"{name} of {results[0].dtype}")
        return [Taped(np.asarray(each, np.int64)) for each in results]

    def _reduced(self, combine: Callable, x: Taped, axis: Any, keepdims: bool = False) -> Any:
        shape = x.places.shape
        axes = np.arange(len(shape))[slice(None) if axis is None else np.array(axis, int)].ravel()
        left = np.delete(shape, axes).astype(int)
        rows = np.moveaxis(x.places, axes, range(len(axes))).reshape(-1, *left)
        while half := len(rows) // 2:
            pairs = combine(Taped(rows[:half]), Taped(rows[half : 2 * half])).places
            rows = np.concatenate([pairs, rows[2 * half :]])
        return Taped(np.expand_dims(rows[0], tuple(axes) if keepdims else ()))

    def _log_softmax(self, x: Taped, axis: Any) -> Taped:
        top = self._reduced(partial(self.step, MAXIMUM), x, axis, keepdims=True)
        below = self._minus(x, top)
        total = self._reduced(partial(self.step, ADD), self.step(loops.EXP, below), axis, True)
        return self._minus(below, self.step(loops.LOG, total))

    def _minus(self, x: Any, y: Any) -> Taped:
        return self.step(ADD, x, self.step(MULTIPLY, y, -1))

    def _is_false(self, x: Any) -> Any:
        return self.step(LESS, self.step(WHERE, 1, x), 1) if isinstance(x, Taped) else x == 0

    def _switch(self, condition: Any, x: Any, y: Any) -> Taped:
        otherwise = self.step(WHERE, y, self._is_false(condition))
        return self.step(ADD, self.step(WHERE, x, condition), otherwise)

    def _formula(self, node: Any) -> Callable[..., Any]:
        """One of PyTensor's operations on numbers in terms of the tape's. True is 1."""
        step, minus, is_false = self.step, self._minus, self._is_false

        def of_many(operation: int) -> Callable[..., Taped]:
            return lambda *terms: reduce(partial(step, operation), terms)

        def negative(x: Any) -> Taped:
            return step(MULTIPLY, x, -1)

        def differ(x: Any, y: Any) -> Taped:
            return step(ADD, step(LESS, x, y), step(LESS, y, x))

        def power(x: Any, y: Any) -> Taped:
            square = np.size(y) == 1 and not isinstance(y, Taped) and y == 2
            return step(MULTIPLY, x, x) if square else step(loops.POWER, x, y)

        formulas: dict[str, Callable[..., Any]] = {
            "Add": of_many(ADD),
            "Mul": of_many(MULTIPLY),
            "Sub": minus,
            "Neg": negative,
            "TrueDiv": partial(step, loops.DIVIDE),
            "Reciprocal": partial(step, loops.DIVIDE, 1),
            "Pow": power,
            "Sqr": lambda x: power(x, 2),
            "Sqrt": lambda x: power(x, 0.5),
            "Exp": partial(step, loops.EXP),
            "Log": partial(step, loops.LOG),
            "Log1p": partial(step, loops.LOG1P),
            "Softplus": partial(step, loops.SOFTPLUS),
            "Sigmoid": lambda x: step(loops.DIVIDE, 1, step(ADD, 1, step(loops.EXP, negative(x)))),
            "GammaLn": partial(step, loops.LOG_GAMMA),
            "Maximum": of_many(MAXIMUM),
            "Minimum": lambda x, y: negative(step(MAXIMUM, negative(x), negative(y))),
            "Abs": lambda x: step(MAXIMUM, x, negative(x)),
            "Sign": lambda x: minus(step(LESS, 0, x), step(LESS, x, 0)),
            "LT": partial(step, LESS),
            "GT": lambda x, y: step(LESS, y, x),
            "LE": lambda x, y: is_false(step(LESS, y, x)),
            "GE": lambda x, y: is_false(step(LESS, x, y)),
            "NEQ": differ,
            "EQ": lambda x, y: is_false(differ(x, y)),
            "IsInf": lambda x: step(LESS, np.finfo(float).max, formulas["Abs"](x)),
            "IsNan": lambda x: is_false(step(ADD, step(LESS, x, np.inf), step(LESS, -np.inf, x))),
            "AND": of_many(MULTIPLY),
            "OR": of_many(MAXIMUM),
            "Invert": is_false,
            "Switch": self._switch,
            "Second": lambda x, y: step(ADD, y, step(MULTIPLY, x, 0)),
            "Identity": lambda x: x,
        }
        name, dtype = type(node.op.scalar_op).__name__, node.outputs[0].dtype
        name = {("Cast", "float64"): "Identity", ("Add", "bool"): "OR"}.get((name, dtype), name)
        on_bits = name in ("AND", "OR", "Invert") and dtype != "bool"
        if name not in formulas or on_bits:
            raise NotRecorded(name)
        return formulas[name]


def _perform(node: Any, inputs: list[Any]) -> list[Any]:
    outputs: list[Any] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, outputs)
    return [each[0] for each in outputs]
