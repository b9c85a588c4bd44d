"""Each of PyTensor's operations in terms of a tape's steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.subtensor import indices_from_subtensor

from ppl_em.evaluator import matrices
from ppl_em.evaluator.elementwise import Elementwise
from ppl_em.evaluator.loop import Step
from ppl_em.evaluator.tape import ZERO, NotRecorded, Places, Program, Tape, Taped

# These only move numbers about, so they can as well move places. Operations are told by their
# names, since PyTensor's versions differ in which of them exist.
REARRANGEMENTS = {
    *("DimShuffle", "Reshape", "Alloc", "SpecifyShape", "Split", "Join", "ExtractDiag"),
    *("Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1", "ScalarFromTensor"),
    *("TensorFromScalar", "ViewOp", "DisconnectedGrad", "ZeroGrad", "SpecifyAssumptions"),
}


def record(inputs: Sequence[Any], outputs: Sequence[Any], given: dict[Any, Any]) -> Program:
    """The outputs as a function of the inputs, whose types have their full shapes.

    `given` has an array for each of the graph's other inputs. What depends on those alone is
    worked out now, by PyTensor. Assertions are not checked, and inner graphs must be inlined.
    """
    tape = Tape()
    taped = {x: Taped(tape.reserve(prod(x.type.shape)).reshape(x.type.shape)) for x in inputs}
    size = tape.size
    try:
        with np.errstate(all="ignore"):
            results = _evaluate(tape, outputs, given | taped)
    except (NotImplementedError, TypeError, RecursionError) as error:
        # An operation cannot be run by itself, or not on places; or the graph is very deep.
        raise NotRecorded(repr(error)) from error
    return Program(tape, size, [tape.places(each) for each in results])


def _evaluate(tape: Tape, outputs: Sequence[Any], known: dict[Any, Any]) -> list[Any]:
    """Each output as an array or as `Taped`, from the same for each of the graph's inputs."""

    def value_of(variable: Any) -> Any:
        if variable in known:
            return known[variable]
        if (node := variable.owner) is None:
            return variable.data
        if isinstance(node.op, CheckAndRaise):
            return value_of(node.inputs[0])
        results = _apply(tape, node, [value_of(each) for each in node.inputs])
        for each, result in zip(node.outputs, results, strict=True):
            empty = isinstance(result, Taped) and not result.places.size  # so it is a constant
            known[each] = result.places.astype(each.dtype) if empty else result
        return known[variable]

    try:
        return [value_of(each) for each in outputs]
    finally:
        known.clear()  # or these arrays would wait for the garbage collector


def _apply(tape: Tape, node: Any, inputs: list[Any]) -> list[Any]:
    op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
    name, each = type(op).__name__, Elementwise(tape)
    if not any(isinstance(x, Taped) for x in inputs):
        return _perform(node, inputs) if op is node.op else _perform_batch(node, inputs)
    if name in ("Shape", "Shape_i"):
        return _perform(node, [inputs[0].places])
    if name in REARRANGEMENTS or getattr(op, "set_instead_of_inc", False):
        return _rearranged(tape, node, name, inputs)
    if isinstance(op, Elemwise):
        return [each.operation(node)(*inputs)]
    if name in matrices.OPERATIONS:
        return [matrices.OPERATIONS[name](tape, op, *map(tape.places, inputs))]
    if op is not node.op:
        raise NotRecorded(f"a batch of {name}")
    if isinstance(op, CAReduce):
        return [matrices.reduced(tape, each.operation(node), inputs[0], op.axis, name == "Sum")]
    if name == "MakeVector":
        return [Taped(np.stack([*map(tape.places, inputs)]))]
    if "IncSubtensor" in name:
        return [_incremented(tape, op, tape.places(inputs[0]), tape.places(inputs[1]), inputs[2:])]
    if name == "CumOp" and op.mode == "add":
        axis, places = op.axis or 0, inputs[0].places
        terms = map(Taped, np.moveaxis(places.ravel() if op.axis is None else places, axis, 0))
        sums = accumulate(terms, partial(tape.step, Step.ADD))
        return [Taped(np.stack([x.places for x in sums], axis))]
    if name in ("Softmax", "LogSoftmax", "SoftmaxGrad"):
        return [_softmax(each, name, op.axis, *inputs)]
    raise NotRecorded(name)


def _perform(node: Any, inputs: list[Any]) -> list[Any]:
    outputs: list[Any] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, outputs)
    return [each[0] for each in outputs]


def _perform_batch(node: Any, inputs: list[Any]) -> list[Any]:
    """PyTensor would loop over a batch in Python, even where all its members are equal."""
    axes = node.op.batch_ndim(node)
    batch = np.broadcast_shapes(*(x.shape[:axes] for x in inputs))
    firsts = [x[(slice(1),) * axes] for x in inputs]
    if not all((x == first).all() for x, first in zip(inputs, firsts, strict=True)):
        return _perform(node, inputs)
    return [np.broadcast_to(each, batch + each.shape[axes:]) for each in _perform(node, firsts)]


def _rearranged(tape: Tape, node: Any, name: str, inputs: list[Any]) -> list[Taped]:
    arrays = 2 if "IncSubtensor" in name else 1  # the other inputs are indices, axes or shapes
    arguments = []
    for position, (variable, x) in enumerate(zip(node.inputs, inputs, strict=True)):
        is_moved = variable.ndim > 0 if name == "Join" else position < arrays
        if isinstance(x, Taped) and not is_moved:
            raise NotRecorded("an index that depends on the inputs")
        arguments.append(np.asarray(tape.places(x), float) if is_moved else x)
    # The operation may cast what it moves to the graph's own type, which must not spoil a place.
    results = _perform(node, arguments)
    if any(each.dtype != float for each in results):
        raise NotRecorded(f"{name} of {results[0].dtype}")
    return [Taped(np.asarray(each, np.int64)) for each in results]


def _incremented(tape: Tape, op: Any, x: Places, y: Places, indices: list[Any]) -> Taped:
    """x[indices] += y, where an index may occur more than once."""
    if any(isinstance(each, Taped) for each in indices):
        raise NotRecorded("an index that depends on the inputs")
    layout: Any = getattr(op, "idx_list", ())
    index: Any = indices_from_subtensor(indices, layout)
    targets = np.arange(x.size).reshape(x.shape)[index]
    order = np.argsort(targets, axis=None, kind="stable")
    counts = np.bincount(targets.ravel(), minlength=x.size)
    # A row for each entry of x, with all that is added to it.
    added = np.full((x.size, counts.max(initial=1)), ZERO)
    added[np.arange(added.shape[1]) < counts[:, None]] = np.broadcast_to(y, targets.shape).flat[
        order
    ]
    sums = matrices.total(tape, Taped(added), 1).places.reshape(x.shape)
    return tape.step(Step.ADD, Taped(x), Taped(sums))


def _softmax(each: Elementwise, name: str, axis: Any, x: Any, *output: Any) -> Taped:
    def over_axis(combine: Callable[..., Taped], terms: Taped) -> Taped:
        result = matrices.reduced(each.tape, combine, terms, axis)
        return Taped(np.expand_dims(result.places, () if axis is None else axis))

    if name == "SoftmaxGrad":  # x is the gradient in the softmax's output
        weighted = each.multiply(x, *output)
        return each.subtract(weighted, each.multiply(over_axis(each.add, weighted), *output))
    below = each.subtract(x, over_axis(each.maximum, x))
    total = over_axis(each.add, each.exp(below))
    if name == "Softmax":
        return each.divide(each.exp(below), total)
    return each.subtract(below, each.log(total))
