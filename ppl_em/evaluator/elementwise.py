"""Operations that work entry by entry. Operands are arrays or `Taped`, and True is 1."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ppl_em.evaluator.loop import Step
from ppl_em.evaluator.tape import NotRecorded, Tape, Taped

LONG = 500  # from so many numbers on, NumPy's exp and log repay the cost of leaving the loop


class Elementwise:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.subtract = partial(tape.step, Step.SUBTRACT)
        self.divide = partial(tape.step, Step.DIVIDE)
        self.less = partial(tape.step, Step.LESS)
        self.equal = partial(tape.step, Step.EQUAL)
        self.add = partial(self._of_many, Step.ADD)
        self.multiply = partial(self._of_many, Step.MULTIPLY)
        self.maximum = partial(self._of_many, Step.MAXIMUM)
        self.exp = partial(self._costly, Step.EXP, np.exp)
        self.log = partial(self._costly, Step.LOG, np.log)
        self.log1p = partial(self._costly, Step.LOG1P, np.log1p)
        self.sqrt = partial(self._costly, Step.SQRT, np.sqrt)

    def operation(self, node: Any) -> Callable[..., Any]:
        """That of an `Elemwise` node, or that by which a reduction combines two numbers."""
        op, dtype = node.op.scalar_op, node.outputs[0].dtype
        name = type(op).__name__
        if name == "Cast" and dtype.startswith("float"):
            name = "Identity"
        elif name == "Add" and dtype == "bool":
            name = "OR"
        elif name in ("AND", "OR", "XOR", "Invert") and dtype != "bool":
            raise NotRecorded("an operation on bits")
        if formula := self._formulas().get(name):
            return formula
        # For most of the others, such as gammaln and erf, PyTensor names NumPy's or SciPy's own.
        if spec := getattr(op, "nfunc_spec", None):
            function = pkgutil.resolve_name(spec[0] if "." in spec[0] else f"numpy.{spec[0]}")
            if isinstance(function, np.ufunc) and name != "XOR":
                return partial(self.tape.call, function)
        raise NotRecorded(name)

    def _formulas(self) -> dict[str, Callable[..., Any]]:
        add, subtract, multiply, divide = self.add, self.subtract, self.multiply, self.divide
        less, equal, maximum, negative = self.less, self.equal, self.maximum, self._negative
        return {
            "Identity": lambda x: x,
            "Second": lambda x, y: Taped(np.broadcast_arrays(*map(self.tape.places, (x, y)))[1]),
            "Add": add,
            "Sub": subtract,
            "Neg": negative,
            "Mul": multiply,
            "TrueDiv": divide,
            "Reciprocal": partial(divide, 1),
            "Sqr": lambda x: multiply(x, x),
            "Sqrt": self.sqrt,
            "Pow": self._power,
            "Exp": self.exp,
            "Log": self.log,
            "Log1p": self.log1p,
            "Log1mexp": lambda x: self.log(negative(self.tape.call(np.expm1, x))),
            "Sigmoid": lambda x: divide(1, add(1, self.exp(negative(x)))),
            "Softplus": lambda x: add(maximum(x, 0), self.log1p(self.exp(negative(self._abs(x))))),
            "Maximum": maximum,
            "Minimum": self._minimum,
            "Clip": lambda x, low, high: maximum(self._minimum(x, high), low),
            "Abs": self._abs,
            "Sign": lambda x: subtract(less(0, x), less(x, 0)),
            "LT": less,
            "GT": lambda x, y: less(y, x),
            "LE": lambda x, y: add(less(x, y), equal(x, y)),
            "GE": lambda x, y: add(less(y, x), equal(x, y)),
            "EQ": equal,
            "NEQ": lambda x, y: subtract(1, equal(x, y)),
            "IsInf": lambda x: equal(self._abs(x), np.inf),
            "IsNan": lambda x: subtract(1, equal(x, x)),
            "AND": multiply,
            "OR": maximum,
            "Invert": partial(subtract, 1),
            "Switch": lambda condition, x, y: self.tape.step(Step.WHERE, x, y, condition),
        }

    def _of_many(self, step: Step, *terms: Any) -> Taped:
        # The smallest first, so that few steps are on whole arrays.
        ordered = sorted(terms, key=lambda x: np.size(x.places if isinstance(x, Taped) else x))
        return reduce(partial(self.tape.step, step), ordered)

    def _costly(self, step: Step, function: np.ufunc, x: Taped) -> Taped:
        places = x.places
        if places.size and np.ptp(places) + 1 < places.size:  # some repeat, and are needed once
            distinct, index = np.unique(places, return_inverse=True)
            results = self._costly(step, function, Taped(distinct))
            return Taped(results.places[index].reshape(places.shape))
        return self.tape.call(function, x) if places.size >= LONG else self.tape.step(step, x)

    def _negative(self, x: Any) -> Taped:
        return self.multiply(x, -1)

    def _abs(self, x: Any) -> Taped:
        return self.maximum(x, self._negative(x))

    def _minimum(self, x: Any, y: Any) -> Taped:
        return self._negative(self.maximum(self._negative(x), self._negative(y)))

    def _power(self, x: Any, y: Any) -> Taped:
        """Small whole powers, which gradients are full of, are products."""
        if isinstance(y, Taped) or np.size(y) != 1 or abs(power := y.item()) not in (1, 2, 3):
            return self.tape.call(np.power, x, y)
        product = self.multiply(*[x] * int(abs(power)))
        return product if power > 0 else self.divide(1, product)
