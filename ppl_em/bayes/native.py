"""A log density as a C function, which nutpie can call from every core at once."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, c_int64, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray
from nutpie.compile_pymc import address_as_void_pointer
from pytensor import config
from pytensor.link.numba.cache import (
    CACHED_SRC_FUNCTIONS,
    compile_numba_function_src,
)

from ppl_em import progress
from ppl_em.bayes import loops
from ppl_em.data.observations import Array

# nutpie's convention: 0 is success, and a positive number a point to stay away from.
NUMBERS, TABLE = types.CPointer(types.float64), types.CPointer(types.intp)
SIGNATURE = types.int64(types.uint64, NUMBERS, NUMBERS, NUMBERS, TABLE)
SOURCE = """
def FUNCTION(size, point, gradient, value, table):
    value[0] = np.nan
    try:
        results = density(carray(point, size), {arrays})
    except Exception:
        return 1
    value[0], slopes = np.asarray(results[0]).item(), results[1]
    finite = np.isfinite(value[0])
    for place in range(len(slopes)):
        gradient[place] = slopes[place]
        finite &= np.isfinite(slopes[place])
    return 0 if finite else 1
"""
RECORD_SIGNATURE = types.int64(types.uint64, types.uint64, NUMBERS, NUMBERS, TABLE)
RECORD_SOURCE = """
def FUNCTION(size, _, point, draw, table):
    for place in range(size):
        draw[place] = point[place]
    table[0] += 1
    return 0
"""


_loops: list[Any] = []


def of_loops(inputs: Sequence[NDArray]) -> Any:
    """`loops.log_density` as a C function, which Numba keeps on disk."""
    if not _loops:
        key = sha256(Path(loops.__file__).read_bytes()).hexdigest()
        with progress.task("Preparing the sampler (slow only the first time)"):
            _loops.append(_c_function(key, inputs, {"density": loops.log_density}))
    return _loops[0]


def of_graph(density: Any, inputs: Sequence[NDArray]) -> Any:
    """PyTensor's function from (point, *inputs) to (value, gradient, ...), as a C function."""
    key = CACHED_SRC_FUNCTIONS.get(density.py_func)  # PyTensor's hash of the whole graph
    if not density.signatures:  # its own layer for caching would only be one more to compile
        density = density.py_func.__globals__.get("jitable_func", density)
    return _c_function(key, inputs, {"density": density})


def _c_function(key: str | None, inputs: Sequence[NDArray], names: dict[str, Any]) -> Any:
    """The source holds only the number of inputs, their types and their numbers of axes."""
    arrays, at = [], 1
    for each in inputs:
        shape = "".join(f"table[{at + 1 + axis}], " for axis in range(each.ndim))
        arrays.append(f"carray(pointer(table[{at}]), ({shape}), np.{each.dtype.name})")
        at += 1 + each.ndim
    source = SOURCE.format(arrays=", ".join(arrays))
    names = names | {"np": np, "carray": numba.carray, "pointer": address_as_void_pointer}
    return _compile(source, SIGNATURE, names, key)


@cache
def recorder() -> Any:
    """The C function that nutpie calls with each draw: it keeps the point, and counts it."""
    return _compile(RECORD_SOURCE, RECORD_SIGNATURE, {}, "record")


def _compile(source: str, signature: Any, names: dict, key: str | None) -> Any:
    key = sha256(f"{key}{source}".encode()).hexdigest() if key and config.numba__cache else None
    name = f"ppl_em_{(key or uuid4().hex)[:16]}"  # two of one name could be linked as one
    source, names = source.replace("FUNCTION", name), names | {"__name__": __name__}
    function = compile_numba_function_src(source, name, names, cache_key=key)
    with warnings.catch_warnings():  # neither changes the result
        warnings.filterwarnings("ignore", ".*(is faster on contiguous arrays|Cannot cache)")
        return numba.cfunc(signature, cache=bool(key))(function)


@dataclass(frozen=True, eq=False)
class LogDensity:
    """A C function with its inputs, which are C-ordered. Call it for (value, gradient)."""

    function: Any
    inputs: Sequence[NDArray]

    @cached_property
    def table(self) -> NDArray[np.intp]:
        """A count of the draws recorded, then each input's address and shape."""
        assert all(each.flags.c_contiguous for each in self.inputs)
        return np.array([0, *(n for x in self.inputs for n in (x.ctypes.data, *x.shape))], np.intp)

    def __call__(self, point: Array) -> tuple[float, Array]:
        values, gradients = self.at(point[None])
        return float(values[0]), gradients[0]

    def at(self, points: Array) -> tuple[Array, Array]:
        """The values and gradients at points (n, coordinate)."""
        points = np.ascontiguousarray(points, dtype=float)
        values, gradients = np.empty(len(points)), np.full(points.shape, np.nan)
        size, step, table = points.shape[1], points.shape[1] * 8, self.table.ctypes.data
        point, gradient, value = (each.ctypes.data for each in (points, gradients, values))
        for row in range(len(points)):
            self._call(size, point + row * step, gradient + row * step, value + row * 8, table)
        return values, gradients

    @cached_property
    def _call(self) -> Callable[..., int]:
        return CFUNCTYPE(c_int64, c_uint64, *[c_void_p] * 4)(self.function.address)
