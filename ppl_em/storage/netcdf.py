"""Plain data in one netCDF-4 file: arrays in variables, and all the rest as JSON in attributes.

The file is written and read through HDF5, on which netCDF-4 is built, as that is far quicker.
"""

import json
import re
import zlib
from functools import cache
from io import BytesIO
from math import isfinite, prod
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.printing import printable

NO_COORDINATE = "This is a netCDF dimension but not a netCDF variable."  # netCDF-4's own marker
PACKED = {"compression": 1, "shuffle": True}
SAMPLE = ("chain", "draw")
DATA = {"values": ("cell", "column"), "counts": ("cell",), "labels": ("cell",)}
DATA |= {"row_cells": ("row",), "row_counts": ("row",)}


class Variable(NamedTuple):
    """Arrays that are given the same variable lie end to end along its first dimension."""

    group: str
    name: str
    dims: tuple[str, ...]
    later_sizes: tuple[int, ...] = ()


def _variable(keys: tuple[Any, ...], array: np.ndarray, result: Result) -> Variable:
    """Where the array under these keys belongs. The many small ones share one for each type."""
    group, *within = keys[1:] if keys[0] == "fits" else keys
    if keys[0] not in ("fits", "estimate", "exact", "data"):
        group, within = "checks", []
    axes = {each.name: each.axes for each in result.mixture.packing.parameters}
    match within if array.dtype.kind in "iuf" and array.ndim and array.size else []:
        case ["params" | "unsorted" as order, name] if name in axes:
            dims = (*SAMPLE[: array.ndim - len(axes[name])], *axes[name])
            name = name if order == "params" else f"unsorted_{name}"
        case ["statistics", name] if array.ndim == 2:
            dims = SAMPLE
        case ["summary" as name]:
            dims = ("statistic", "quantity")
        case ["starts", _, "path"]:
            name, dims = "paths", ("move", "path_column")
        case [name] if name in DATA:
            dims = DATA[name]
        case _:
            name = f"other_{_numbers(array).dtype.name}"
            return Variable(group, name, (f"{name}_index",))
    return Variable(group, name, dims, array.shape[1:])


def _numbers(array: np.ndarray) -> np.ndarray:
    """Flat; and as bytes, if netCDF has no such type."""
    return array.ravel() if array.dtype.kind in "iuf" else array.ravel().view(np.uint8)


def write_netcdf(path: Path, plain: dict[str, Any], result: Result) -> None:
    parts: dict[tuple[Variable, np.dtype], list[tuple[dict[str, Any], np.ndarray]]] = {}

    def outline(value: Any, *keys: Any) -> Any:
        """With an entry in place of each array, which is set aside in `parts`."""
        match value:
            case dict():
                return {key: outline(each, *keys, key) for key, each in value.items()}
            case list():
                return [outline(each, *keys, place) for place, each in enumerate(value)]
            case float() if not isfinite(value):
                return {"@number": str(value)}
            case np.ndarray():
                entry: dict[str, Any] = {"dtype": value.dtype.str, "shape": value.shape}
                if keys[0] == "model" and value.dtype.kind in "biuf":
                    return entry | {"@values": outline(value.ravel().tolist())}
                if not value.flags.c_contiguous:  # the last digit of a sum depends on this order
                    entry["axes"] = np.argsort(-np.abs(value.strides), kind="stable").tolist()
                variable, flat = _variable(keys, value, result), _numbers(value)
                parts.setdefault((variable, flat.dtype), []).append((entry, flat))
                return entry
        return value

    for name, own in result.columns.items():  # only for readers of the file
        outline(np.array([*own.values()], float), "fits", name, "summary")
    attributes = outline(plain)
    with h5py.File(path, "w", track_order=True, locking=False) as file:
        for (variable, dtype), arrays in parts.items():
            values = np.concatenate([array for _, array in arrays], dtype=dtype)
            name, start = _store(file, variable, values, result), 0
            for entry, array in arrays:
                entry |= {"@variable": name, "start": start}
                start += len(array)
        file.attrs.update({key: json.dumps(each) for key, each in attributes.items()})
    with path.open("r+b") as whole:
        whole.write(_checksum(whole.read()))  # HDF5 ignores what follows its own end


def _store(file: h5py.File, variable: Variable, values: np.ndarray, result: Result) -> str:
    """Write one variable with its dimensions, and give its path."""
    name, values = _legal(variable.group), values.reshape(-1, *variable.later_sizes)
    group, packing = (
        file.get(name) or file.create_group(name, track_order=True),
        result.mixture.packing,
    )
    coords = {
        "column": result.data.columns,
        "quantity": result.mixture.quantities,
        "statistic": result.columns.get(variable.group, ()),
        "path_column": ("steps", "objective", *packing.labels),
    } | packing.coords
    name = _legal(variable.name)
    while name in group or name in variable.dims:
        name += "_"
    stored = group.create_dataset(name, data=values, **(PACKED if values.nbytes > 20_000 else {}))
    for axis, (dim, size) in enumerate(zip(variable.dims, values.shape, strict=True)):
        name, labels = _legal(dim) + "_2" * variable.dims[:axis].count(dim), coords.get(dim, ())
        while name in group and not (group[name].is_scale and len(group[name]) == size):
            name += "_"
        if name not in group and labels and len(labels) == size:
            group.create_dataset(name, data=[printable(str(x)) for x in labels]).make_scale(name)
        elif name not in group:
            group.create_dataset(name, (size,), "f4").make_scale(f"{NO_COORDINATE}{size:10}")
        stored.dims[axis].attach_scale(group[name])
    return stored.name


def _legal(name: str) -> str:
    return re.sub("[/.]", "_", printable(name))


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def read_netcdf(path: Path) -> dict[str, Any]:
    content = path.read_bytes()
    if content[-4:] != _checksum(content[:-4]):  # HDF5 may crash on a damaged file
        raise ValueError("wrong checksum")
    file = h5py.File(BytesIO(content))
    variable = cache(lambda name: file[name][...].ravel())

    def decode(entry: dict[str, Any]) -> Any:
        match entry:
            case {"@number": text}:
                return float(text)
            case {"@values": values, "dtype": dtype, "shape": shape}:
                return np.array(values, dtype).reshape(shape)
            case {"@variable": name, "start": start, "dtype": dtype, "shape": shape}:
                array = np.frombuffer(variable(name)[start:], dtype, prod(shape)).reshape(shape)
                axes = entry.get("axes", range(len(shape)))
                return array.transpose(axes).copy().transpose(np.argsort(axes))
        return entry

    with file:
        return {key: json.loads(text, object_hook=decode) for key, text in file.attrs.items()}
