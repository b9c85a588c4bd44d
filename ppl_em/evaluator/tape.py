"""A tape: steps on one long array of numbers, where every input, constant and result has a place.

An array that depends on the inputs is held as the places of its entries. So reshaping, indexing and
broadcasting only rearrange places, and cost nothing when the tape is run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl_em.evaluator.loop import Step, run

Places = NDArray[np.int64]

ZERO, ONE = -2, -1  # the places of these two numbers. Constants lie below 0, and all else above
SHORTEST_RUN = 8  # a shorter one is quicker number by number
MOSTLY = 0.75  # with this share of zeros it pays to skip them, though that breaks up the runs
MOST_NUMBERS = 20_000_000  # 160 MB. Compiled code needs far less, since it keeps few results


class NotRecorded(Exception):
    """The graph has an operation that a tape lacks, or is too long."""


@dataclass(frozen=True)
class Taped:
    """An array that depends on the inputs."""

    places: Places


class Call(NamedTuple):
    """A step that is left to a function of NumPy's or SciPy's."""

    function: Callable[..., Any]
    result: Any  # places, as an array or a slice
    operands: list[Any]


class Tape:
    def __init__(self) -> None:
        self.size = 0
        self.constants, self._lowest = [np.array([0.0, 1.0])], ZERO
        self.steps: list[Any] = []  # each a `Call`, or rows as `loop.run` reads them
        self.indices = [np.empty(0, np.int64)]  # for GATHER
        self._done: dict[object, Places] = {}  # so that no step is taken twice

    def reserve(self, count: int) -> Places:
        """New places, one after another."""
        self.size += count
        if self.size > MOST_NUMBERS:
            raise NotRecorded("the graph is too long")
        return np.arange(self.size - count, self.size)

    def places(self, x: Any) -> Places:
        """Those of a `Taped` array, or new ones for a constant."""
        if isinstance(x, Taped):
            return x.places
        shape, x = np.shape(x), _without_repeats(np.asarray(x, float))
        if (key := (x.squeeze().shape, x.tobytes())) not in self._done:
            places = _from_lines(self._store(_lines(x, x.shape).ravel()), x.shape)
            if max(x.shape, default=1) < SHORTEST_RUN or (x == 0).sum() > MOSTLY * x.size:
                places = np.where(x == 0, ZERO, np.where(x == 1, ONE, places))
            self._done[key] = places
        return np.broadcast_to(self._done[key].reshape(x.shape), shape)

    def _store(self, constants: NDArray) -> Places:
        self.constants.append(constants)
        self._lowest -= len(constants)
        return self._lowest + np.arange(len(constants))

    def step(self, step: Step, x: Any, y: Any = 0, condition: Any = 0) -> Taped:
        """Entry by entry, with NumPy's broadcasting. The runs go along the longest axis."""
        operands = [self.places(each) for each in (x, y, condition)]
        shape = np.broadcast_shapes(*(each.shape for each in operands))
        if not prod(shape):
            return Taped(np.zeros(shape, np.int64))
        lines = [_lines(each, shape) for each in operands]
        if lines[0].shape[1] < SHORTEST_RUN or any(map(_is_sparse, lines)):
            lines = [each.reshape(-1, 1) for each in lines]
        firsts, strides = np.stack([self._runs(each) for each in lines], axis=1)

        # Where the result is just one of the operands, no step is needed.
        same = _operand_returned(step, np.where(strides, 0, firsts))
        needed, each_line, length = same < 0, np.arange(len(same)), lines[0].shape[1]
        first, stride = firsts[same, each_line], strides[same, each_line]
        stride[needed] = strides[:, needed].any(axis=0)
        lengths = np.where(stride[needed], length, 1)
        first[needed] = self._add(step, lengths, firsts[:, needed], strides[:, needed])
        return Taped(_from_lines(first[:, None] + stride[:, None] * np.arange(length), shape))

    def sum(self, x: Taped, axis: int) -> Taped:
        """Along an axis that is long enough to be a run."""
        places = np.moveaxis(x.places, axis, -1)
        first, stride = self._runs(places.reshape(-1, places.shape[-1]))
        unused, lengths = np.zeros_like(first), np.full(len(first), places.shape[-1])
        firsts, strides = np.array([first, unused, unused]), np.array([stride, unused, unused])
        return Taped(self._add(Step.SUM, lengths, firsts, strides).reshape(places.shape[:-1]))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Taped:
        """Entry by entry, by a function that takes arrays."""
        operands = [self.places(each) for each in arguments]
        shape = np.broadcast_shapes(*(each.shape for each in operands))
        flat = [_lines(each, shape).ravel() for each in operands]
        if (key := (function, np.array(flat).tobytes())) not in self._done:
            self._done[key] = self.reserve(prod(shape))
            self.steps.append(Call(function, self._done[key], flat))
        return Taped(_from_lines(self._done[key], shape))

    def _runs(self, lines: Places) -> Places:
        """Each line's first place and its stride. One that is no run is first copied to one."""
        first, length = lines[:, 0].copy(), lines.shape[1]
        stride = (lines[:, 0] != lines[:, -1]).astype(np.int64)
        scattered = (np.diff(lines) != stride[:, None]).any(axis=1)
        if count := scattered.sum():
            if (key := (length, lines[scattered].tobytes())) not in self._done:
                unused = np.zeros((3, count), np.int64)
                starts = sum(map(len, self.indices)) + length * np.arange(count)
                self.indices.append(lines[scattered].ravel())
                firsts = np.array([*unused[:2], starts])
                self._done[key] = self._add(Step.GATHER, np.full(count, length), firsts, unused)
            first[scattered], stride[scattered] = self._done[key], 1
        return np.array([first, stride])

    def _add(self, step: Step, lengths: Places, firsts: Places, strides: Places) -> Places:
        """Append a step for each line, and give the first place of its result."""
        rows = np.vstack([lengths, firsts, strides])
        if (key := (step.name, rows.tobytes())) not in self._done:
            sizes = np.ones_like(lengths) if step is Step.SUM else lengths
            self._done[key] = results = self.reserve(int(sizes.sum()))[sizes.cumsum() - sizes]
            self.steps.append(np.vstack([np.full(len(sizes), step), lengths, results, rows[1:]]).T)
        return self._done[key]


def _without_repeats(x: NDArray) -> NDArray:
    """The smallest array that broadcasts to x."""
    for axis, length in enumerate(x.shape):
        if length > 1 and (x == (first := x.take([0], axis))).all():
            x = first
    return x


def _lines(x: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Broadcast, and cut into lines along the longest axis: (line, entry)."""
    x = np.broadcast_to(x, shape or (1,))
    return x.swapaxes(_longest(x.shape), -1).reshape(-1, max(*x.shape, 1))


def _from_lines(lines: Places, shape: tuple[int, ...]) -> Places:
    swapped, axis = list(shape or (1,)), _longest(shape or (1,))
    swapped[axis], swapped[-1] = swapped[-1], swapped[axis]
    return lines.reshape(swapped).swapaxes(axis, -1).reshape(shape)


def _longest(shape: tuple[int, ...]) -> int:
    return shape.index(max(shape))


def _is_sparse(lines: Places) -> bool:
    """Whether it is mostly zeros, which lie among other numbers."""
    zeros = lines == ZERO
    return zeros.sum() > MOSTLY * zeros.size and bool((zeros != zeros[:, :1]).any())


def _operand_returned(step: Step, repeated: Places) -> Places:
    """For each line, which operand the step gives back unchanged, as 0 + y does; or else −1."""
    x, y, condition = repeated
    rules = {
        Step.ADD: [(y == ZERO, 0), (x == ZERO, 1)],
        Step.SUBTRACT: [(y == ZERO, 0)],
        Step.MULTIPLY: [((x == ZERO) | (y == ONE), 0), ((y == ZERO) | (x == ONE), 1)],
        Step.DIVIDE: [((x == ZERO) | (y == ONE), 0)],
        Step.WHERE: [(condition == ONE, 0), (condition == ZERO, 1)],
    }
    returned = np.full(len(x), -1)
    for applies, operand in rules.get(step, []):
        returned[applies] = operand
    return returned


class Program:
    """A finished tape, as a function of arrays. It keeps no state, so threads may share it.

    Its inputs are the first places that were reserved, in their order.
    """

    def __init__(self, tape: Tape, inputs: int, outputs: Sequence[Places]) -> None:
        self._constants = np.concatenate(tape.constants[::-1])
        shift = len(self._constants)  # so that the lowest place is 0
        self._size, self._inputs = shift + tape.size + 1, slice(shift, shift + inputs)
        self._indices = (np.concatenate(tape.indices) + shift).astype(np.uint64)
        self._outputs = [each + shift for each in outputs]
        self._parts: list[Any] = []
        for is_call, steps in groupby(tape.steps, lambda each: isinstance(each, Call)):
            if is_call:
                for call in steps:
                    result, *operands = (_compact(x + shift) for x in (call.result, *call.operands))
                    self._parts.append(Call(call.function, result, operands))
            else:
                rows = np.concatenate([*steps])
                rows[:, 2:5] += shift
                rows[rows[:, 0] != Step.GATHER, 5] += shift
                self._parts.append(np.ascontiguousarray(rows, np.uint64))

    def __call__(self, *inputs: Any) -> list[Any]:
        numbers = np.empty(self._size)
        numbers[: len(self._constants)] = self._constants
        np.concatenate(inputs, axis=None, out=numbers[self._inputs])
        for part in self._parts:
            if isinstance(part, Call):
                with np.errstate(all="ignore"):
                    part.function(*[numbers[x] for x in part.operands], out=numbers[part.result])
            else:
                run(part, self._indices, numbers)
        return [numbers[places] for places in self._outputs]


def _compact(places: Places) -> Places | slice:
    """A slice if it can be, which spares a copy."""
    consecutive = len(places) and (np.diff(places) == 1).all()
    return slice(int(places[0]), int(places[-1]) + 1) if consecutive else places
