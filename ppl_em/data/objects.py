"""Observations from Python: lists, arrays and data frames. Inputs are copied, never changed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.data.columns import cells_matching, check_size
from ppl_em.data.examples import example, is_example
from ppl_em.data.histograms import refuse_possible_tally
from ppl_em.data.layouts import HasLayout, Missing, from_table, layout_of, read_for
from ppl_em.data.new_rows import fitted_columns
from ppl_em.data.observations import Data, Source, collapse
from ppl_em.data.reading import read
from ppl_em.data.roles import Choices, column_names
from ppl_em.data.skipping import ANY_SUMMARY
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.phrases import counted


def as_data(
    obj: Any,
    family: str | HasLayout | None = None,
    *,
    flips: int | None = None,
    columns: Choices | None = None,
    unlabelled: str | int | None = None,
    missing: Missing = None,
    like: Data | None = None,
    drop_missing: bool | None = None,
) -> Data:
    """Data from a list, an array, a dict of columns, a pandas or Polars frame, or a file.

    A text may also be an example's name, or flips as `read` takes them.
    `Data` passes through. With no family, anything else is taken for coins.
    With `like`, these are new rows for fitted data, and get their columns and answers.
    """
    options: dict[str, Any] = {"flips": flips, "unlabelled": unlabelled, "missing": missing}
    if is_example(obj):
        obj = example(obj)
    layout = layout_of(family or like or (obj if isinstance(obj, Data) else "binomial"))
    if isinstance(obj, Data):
        if layout != obj.layout:
            raise InputError(
                f"these data were read as {obj.layout}, not {layout}; "
                "read them again with that family"
            )
        if columns or any(each is not None for each in options.values()):
            raise InputError(
                "flips, columns, unlabelled and missing apply when data are read, "
                "and these already are"
            )
        data = _recoded(obj, like) if like and fitted_columns(like) else obj
        if drop_missing is None and like:
            drop_missing = like.source.drop_missing or None
        if drop_missing is not None:  # a formula may yet read more columns
            data = data.with_source(drop_missing=drop_missing)
    elif isinstance(obj, str | os.PathLike) or hasattr(obj, "readline"):
        data = read(obj, layout, columns=columns, like=like, drop_missing=drop_missing, **options)
    else:
        if not columns:
            refuse_possible_tally(obj)
        table = _as_table(obj)
        data = from_table(table, layout, columns or {}, like, drop_missing=drop_missing, **options)
    return read_for(data, family)


def _recoded(data: Data, like: Data) -> Data:
    """Data that were read on their own, in the columns and answers of other data."""
    if (data.columns, data.answers) == (like.columns, like.answers):
        return data
    cells = pd.DataFrame(data.values, columns=data.columns)
    for name, answers in zip(data.columns, data.answers, strict=False):
        cells[name] = cells[name].map(dict(enumerate(answers)))
    coded = as_data(cells.iloc[data.row_cells], columns={"count": None}, like=like)
    values = np.empty((len(cells), len(like.columns)))
    values[data.row_cells] = coded.by_observation()
    return replace(data, columns=like.columns, values=values, answers=like.answers)


def coins(
    heads: Any,
    flips: Any = None,
    *,
    counts: Any = None,
    labels: Any = None,
    unlabelled: str | int | None = None,
    drop_missing: bool = False,
) -> Data:
    """Trials of coins: `coins([3, 2], flips=3)`, `coins([1, 0, 1])` or `coins(["HHH", "HTH"])`.

    flips: one number, or one for each row.
    counts: how often each row occurred.
    labels: the coin of each row, and None or -1 where it is not known.
    unlabelled: the label that means unknown; "" if -1 is a coin.
    drop_missing: leave out the rows with a missing value.
    """
    refuse_possible_tally(heads)
    heads = _as_column(heads)
    written = flips is None and len(heads) and isinstance(heads[0], str)
    given = {"sequence" if written else "heads": heads, "count": counts, "component": labels}
    if not np.isscalar(flips):
        given["flips"], flips = flips, None
    elif isinstance(flips, float) and flips.is_integer():
        flips = int(flips)
    table = {role: _as_column(cells) for role, cells in given.items() if cells is not None}
    for role, cells in table.items():
        if cells.shape != (len(heads),):
            raise InputError(
                f"{role} must be a flat list with one entry for each of the "
                f"{len(heads):,} rows, not of shape {cells.shape}"
            )
    sizes = table.get("flips", np.full(len(heads), 1 if flips is None else flips))
    if counts is None and labels is None and _are_trials(heads, sizes):  # nothing is in doubt
        source = Source(notes=(f"Read {counted(len(heads), 'row')}.",))
        return collapse("binomial", {"heads": heads, "flips": sizes}, source=source)
    roles = {role: role for role in table}
    return as_data(
        table, flips=flips, columns=roles, unlabelled=unlabelled, drop_missing=drop_missing
    )


def _are_trials(heads: Any, flips: Any) -> bool:
    if not heads.size or heads.dtype != np.int64 or flips.dtype != np.int64:
        return False
    return ((heads >= 0) & (heads <= flips) & (flips > 0) & (flips <= LIMITS["flips"])).all()


def _as_column(cells: Any) -> Any:
    """An array, or one of pandas' own, in which categories keep their order."""
    if isinstance(cells, Iterator):
        cells = list(cells)
    if isinstance(cells, str):
        raise InputError('give a list: ["HHT"] is one trial, and list("HHT") is three')
    if isinstance(cells, Sequence):
        check_size(len(cells))
    if isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype | pd.ArrowDtype):
        return pd.array(cells)
    if np.ma.isMaskedArray(cells):  # NumPy would hand over the values under the mask
        cells = cells.tolist()
    try:
        array = np.asarray(cells)
    except ValueError:
        raise InputError("the rows differ in length; give sequences such as 'HHT'") from None
    if array.ndim not in (1, 2):
        raise InputError(f"data must be a list, an array or a table, not {type(cells).__name__}")
    check_size(len(array))
    return array


def _as_frame(obj: Any) -> pd.DataFrame:
    if hasattr(obj, "to_frame"):  # a series
        obj = obj.to_frame()
    if hasattr(obj, "get_columns"):  # from Polars, where only an Enum has an order of its own
        obj = {
            each.name or 0: each.to_pandas() if type(each.dtype).__name__ == "Enum" else each
            for each in obj
        }
    if isinstance(obj, pd.DataFrame):
        return obj
    if isinstance(obj, Mapping):
        arrays = {name: _as_column(cells) for name, cells in obj.items()}
        try:
            return pd.DataFrame(arrays)
        except ValueError:
            raise InputError("the columns must be flat lists of one length") from None
    array = _as_column(obj)
    return pd.DataFrame(list(array) if all(isinstance(row, dict) for row in array) else array)


def _as_table(obj: Any) -> Table:
    frame = _as_frame(np.asarray(obj) if isinstance(obj, pd.Index) else obj)
    named, index = list(frame) != list(range(frame.shape[1])), frame.index
    if list(frame) == ["count"] and index.dtype.kind == "f":  # measurements, tallied
        rows = frame.reset_index(names=index.name or "value", allow_duplicates=True)
    elif named and any(index.names):  # as groupby and value_counts leave them
        rows = frame.reset_index(allow_duplicates=True)
    elif index.dtype.kind == "O" and cells_matching(index.to_series(), ANY_SUMMARY).any():
        labels = [each if isinstance(each, str) else "row" for each in index]  # one says Total
        rows = frame.set_axis(labels).reset_index(allow_duplicates=True)
    else:
        rows = frame.copy()
    rows.columns = column_names([str(name).strip() if named else "" for name in rows])
    rows.index = pd.RangeIndex(1, len(rows) + 1)
    for name, dtype in rows.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype):  # it becomes one of the usual types, which we check
            rows[name] = rows[name].array.__arrow_array__().to_pandas().array
    return Table(rows, named)
