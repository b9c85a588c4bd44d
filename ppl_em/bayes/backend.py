"""From a PyTensor graph to a function of arrays: by the evaluator if it can be, or by compiling."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch, local_remove_check_parameter
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.scalar import Cast
from pytensor.tensor.basic import AllocDiag, MakeVector
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Prod, Sum

from ppl_em import evaluator, progress
from ppl_em.data.observations import Array

USE_EVALUATOR = True  # without it ppl-em is slower, and otherwise the same
MODE = "NUMBA"  # in which PyTensor then compiles
ROUNDING = 1e-6  # relative to an output's largest entry; PyTensor has some constants in float32
SINGLE = ("float16", "float32")

Function = Callable[..., list[Any]]


@contextmanager
def building() -> Iterator[None]:
    """For work on graphs: outside any model of the user's, and with no C compiler for constants."""
    flags = pytensor.config.change_flags(cxx="", floatX="float64")
    with pm.Model(model=None), flags, warnings.catch_warnings():
        # None affects a result: a plain product, or a loop that is not fused, still runs.
        warnings.filterwarnings("ignore", ".*(link to a BLAS|fusion failed|contiguous arrays)")
        with np.errstate(all="ignore"):
            yield


def stabilised(outputs: list[Any], *, check_parameters: bool) -> list[Any]:
    """PyMC's rewrites before a gradient. With the checks, a parameter out of range gives −∞."""
    checks = local_check_parameter_to_ninf_switch
    rewrite = in2out(checks if check_parameters else local_remove_check_parameter)
    return rewrite_pregrad(rewrite_graph(outputs, include=(), custom_rewrite=rewrite))


class Backend:
    """Some outputs, as functions of `inputs` for any values of `data`."""

    def __init__(self, inputs: list[Any], outputs: list[Any], data: Sequence[Any] = ()) -> None:
        self._inputs, self._outputs, self._data = inputs, outputs, list(data)
        self.inlined, self._lock = _inlined(outputs, {}), Lock()
        self._trusted = USE_EVALUATOR

    def function(self, data: Sequence[Any] = (), trials: Sequence[Any] = ()) -> Function:
        """The evaluator serves only if it gives PyTensor's own outputs for each trial's inputs."""
        with building():
            with suppress(evaluator.NotRecorded):
                if self._trusted:
                    given = dict(zip(self._data, data, strict=True))
                    taped = evaluator.record(self._inputs, self.inlined, given)
                    pairs = ((taped(*x), self._in_python(*x, *data)) for x in trials)
                    if all(all(map(_same, *pair)) for pair in pairs):
                        return taped
            self._trusted, compiled = False, self._compiled

        def call(*inputs: Any) -> list[Any]:
            with self._lock:  # PyTensor's function keeps its inputs while it runs
                return compiled(*inputs, *data)

        return call

    @cached_property
    def _in_python(self) -> Function:
        mode = Mode(linker="py", optimizer="None")
        inputs = [*self._inputs, *self._data]
        return pytensor.function(inputs, self.inlined, mode=mode, on_unused_input="ignore")

    @cached_property
    def _compiled(self) -> Function:
        inputs = [*self._inputs, *self._data]
        with progress.task("Compiling the model"):
            return pytensor.function(inputs, self._outputs, mode=MODE, on_unused_input="ignore")


def _same(ours: Array, theirs: Array) -> bool:
    """Where PyTensor's Python mode has a NaN, as from 0 · ∞, its compiled code often has none."""
    theirs = np.where(np.isnan(theirs), ours, theirs)
    largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    return np.allclose(ours, theirs, rtol=0, atol=ROUNDING * largest, equal_nan=True)


def _inlined(outputs: Sequence[Any], known: dict[Any, Any]) -> list[Any]:
    """The same graph with no inner graphs, each of which PyTensor would compile by itself."""
    for node in toposort(outputs):
        inputs, op = [known.get(x, x) for x in node.inputs], getattr(node.op, "core_op", node.op)
        if isinstance(node.op, OpFromGraph):
            results = _inlined(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))
        elif isinstance(op, AllocDiag) and not op.offset:  # a batch of diagonal matrices
            results = [inputs[0][..., None] * pt.eye(inputs[0].shape[-1])]
        else:
            results = node.op.make_node(*inputs).outputs
        known.update(zip(node.outputs, results, strict=True))
    return [known.get(each, each) for each in outputs]


def in_double(outputs: Sequence[Any]) -> list[Any]:
    """The same graph in double precision, which a model written under floatX=float32 lacks."""

    def wide(x: Any) -> Any:
        return x.astype("float64") if getattr(x, "dtype", "") in SINGLE else x

    outputs = _inlined(outputs, {})
    known: dict[Any, Any] = {}
    for node in toposort(outputs):
        inputs, op = [wide(known.get(x, x)) for x in node.inputs], node.op
        if getattr(node.outputs[0], "dtype", "") not in SINGLE:
            results = op.make_node(*inputs).outputs
        elif isinstance(op, Elemwise):  # the logarithm of a small integer is single too
            inputs = [x if x.dtype == "bool" else x.astype("float64") for x in inputs]
            results = inputs if isinstance(op.scalar_op, Cast) else op.make_node(*inputs).outputs
        elif isinstance(op, Sum | Prod):
            results = [type(op)(op.axis)(*inputs)]
        elif isinstance(op, MakeVector):
            results = [pt.stack(inputs)]
        else:
            results = op.make_node(*inputs).outputs
        known.update(zip(node.outputs, results, strict=True))
    return [wide(known.get(each, each)) for each in outputs]


def interpreted(inputs: Sequence[Any], outputs: Any) -> Callable[..., Any]:
    """A function that NumPy runs, for what is called too seldom to be worth more."""
    return pm.compile(list(inputs), outputs, mode="FAST_COMPILE", on_unused_input="ignore")


def on_batches(vector: Any, output: Any) -> Callable[[Array], Array]:
    """One vector as a function of another, for many at once."""
    batch = pt.tensor(shape=(None, *vector.type.shape))
    # The zeros give the batch axis to an output that is constant.
    batched = vectorize_graph(output, {vector: batch}) + pt.zeros_like(batch[:, :1])
    return interpreted([batch], batched)
