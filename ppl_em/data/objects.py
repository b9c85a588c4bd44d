"""Observations from Python: lists, arrays and data frames. Inputs are copied, never changed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.data.checks import check_counts, check_size, check_values
from ppl_em.data.columns import cells_matching
from ppl_em.data.examples import example, is_example
from ppl_em.data.layouts import HasLayout, Missing, from_table, layout_of, read_for
from ppl_em.data.new_rows import fitted_columns
from ppl_em.data.observations import Array, Data, Source, collapse
from ppl_em.data.reading import read
from ppl_em.data.roles import Choices, column_names
from ppl_em.data.skipping import ANY_SUMMARY
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import within_limit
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
    if is_example(obj):
        obj = example(obj)
    if like and family is None:
        family = like.layout  # type: ignore[assignment]
    layout = layout_of("binomial" if family is None else family)
    if isinstance(obj, Data):
        if family is not None and layout != obj.layout:
            raise InputError(
                f"these data were read as {obj.layout}, not {layout}; "
                "read them again with that family"
            )
        if columns or any(each is not None for each in (flips, unlabelled, missing)):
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
        return read(
            obj,
            family or layout,
            flips=flips,
            columns=columns,
            unlabelled=unlabelled,
            missing=missing,
            like=like,
            drop_missing=drop_missing,
        )
    else:
        if not columns:
            _refuse_possible_tally(obj)
        table = _as_table(obj)
        data = from_table(
            table, layout, columns or {}, like, flips, unlabelled, missing, drop_missing
        )
    return read_for(data, family)


def _recoded(data: Data, like: Data) -> Data:
    """Data that were read on their own, in the columns and answers of other data."""
    if (data.columns, data.answers) == (like.columns, like.answers):
        return data
    cells: dict[str, Any] = dict(zip(data.columns, data.values[data.row_cells].T, strict=True))
    for name, answers in zip(data.columns, data.answers, strict=False):
        places = np.nan_to_num(cells[name], nan=-1).astype(int)
        cells[name] = pd.Categorical.from_codes(places, answers)
    coded = from_table(_as_table(cells), like.layout, {"count": None}, like)
    values = np.empty((len(data.counts), len(like.columns)))
    values[data.row_cells] = coded.values[coded.row_cells]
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
    same_flips = None
    if flips is not None and np.isscalar(flips):
        whole = isinstance(flips, float) and flips.is_integer()
        same_flips, flips = within_limit("flips", int(flips) if whole else flips), None  # type: ignore[arg-type]
    given = {"heads": heads, "flips": flips, "count": counts, "component": labels}
    _refuse_possible_tally(heads)
    arrays = {role: _as_column(cells) for role, cells in given.items() if cells is not None}
    if "heads" not in arrays or not arrays["heads"].size:
        raise InputError("there are no rows of data")
    for role, array in arrays.items():
        if array.shape != (len(arrays["heads"]),):
            raise InputError(
                f"{role} must be a flat list with one entry for each of the "
                f"{len(arrays['heads']):,} rows, not of shape {array.shape}"
            )
    numbers = (each.dtype.kind in "biuf" and not np.isnan(each).any() for each in arrays.values())
    if labels is None and all(numbers):
        return _from_numbers(arrays, same_flips)

    if isinstance(arrays["heads"][0], str) and flips is None and same_flips is None:
        arrays = {"sequence": arrays.pop("heads"), **arrays}
    roles = {role: role for role in arrays}
    return as_data(
        arrays, flips=same_flips, columns=roles, unlabelled=unlabelled, drop_missing=drop_missing
    )


def _from_numbers(arrays: dict[str, Array], flips: int | None) -> Data:
    """Plain numbers leave no doubt about how to read them, so they go straight to the checks."""
    heads = arrays["heads"]
    rows = range(1, len(heads) + 1)
    if flips is None and "flips" not in arrays and heads.max() > 1:
        raise InputError(f"{heads.max():g} heads out of how many flips? Give flips=N")
    table = {"heads": heads, "flips": np.broadcast_to(flips or 1, heads.shape), **arrays}
    check_values("binomial", {"heads": heads, "flips": table["flips"]}, rows)
    if "count" in table:
        check_counts(table["count"], rows)
    table = {name: column.astype(np.int64) for name, column in table.items()}
    return collapse(
        "binomial",
        {"heads": table["heads"], "flips": table["flips"]},
        counts=table.get("count"),
        rows=pd.DataFrame(table, copy=False),
        source=Source(notes=(f"Read {counted(len(rows), 'row')}.",)),
    )


def _as_array(cells: Any) -> Any:
    if isinstance(cells, Iterator):
        cells = list(cells)
    if isinstance(cells, str):
        raise InputError('give a list: ["HHT"] is one trial, and list("HHT") is three')
    if isinstance(cells, Sequence):
        check_size(len(cells))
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


def _as_column(cells: Any) -> Any:
    """Categories keep their order, which an array would lose."""
    if isinstance(cells, pd.Series) and isinstance(cells.dtype, pd.ArrowDtype):
        cells = _without_arrow(cells)
    if isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype):
        return pd.Categorical(cells)
    return _as_array(cells)


def _without_arrow(column: pd.Series) -> pd.Series:
    """Arrow's types, as from `dtype_backend="pyarrow"`, become the usual ones that we check."""
    import pyarrow

    return pyarrow.array(column).to_pandas().set_axis(column.index)


def _from_polars(column: Any) -> Any:
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list(), ordered=True)
    return column.to_numpy()


def _refuse_possible_tally(obj: Any) -> None:
    """`value_counts()` and `groupby().size()` have outcomes where other series number their rows.

    Rows picked from a longer table can look just the same, so the user is asked.
    """
    if isinstance(obj, pd.DataFrame) and obj.shape[1] == 1:
        obj = obj.iloc[:, 0]
    if not isinstance(obj, pd.Series):
        return
    index = obj.index
    if isinstance(index, pd.RangeIndex) and index.name is None:  # the rows' own numbers
        return
    outcomes = getattr(index, "categories", index)
    if outcomes.dtype.kind not in "biuf" and not isinstance(outcomes, pd.IntervalIndex):
        return
    counts = obj.dtype.kind in "iu" and index.is_unique and (obj >= 0).all()
    if obj.name == "count":  # a named index, or one of measurements, is read as a column
        doubtful = index.name is None and index.dtype.kind != "f"
    elif obj.name in (None, 0):
        doubtful = counts and (index.name is not None or obj.all())
    else:  # renamed, but still with the commonest first
        doubtful = obj.name == "proportion" or (counts and obj.is_monotonic_decreasing)
    if doubtful:
        raise InputError(
            "this series may say how often each value in its index occurs; if so, give "
            "pd.DataFrame({'value': s.index, 'count': s.values}), with 'heads' for 'value' if "
            "they are coins; if it holds the observations themselves, give s.values"
        )


def _as_table(obj: Any) -> Table:
    if isinstance(obj, pd.Series):
        obj = obj.to_frame()
    elif type(obj).__module__.startswith("polars") and hasattr(obj, "to_numpy"):
        series = obj.get_columns() if hasattr(obj, "get_columns") else [obj]
        obj = {column.name or 0: _from_polars(column) for column in series}
    if isinstance(obj, Mapping):
        arrays = {name: _as_column(cells) for name, cells in obj.items()}
        try:
            obj = pd.DataFrame(arrays)
        except ValueError:
            raise InputError("the columns must be flat lists of one length") from None
    elif not isinstance(obj, pd.DataFrame):
        array = _as_array(obj)
        records = array.ndim == 1 and all(isinstance(row, dict) for row in array)
        obj = pd.DataFrame(array.tolist() if records else array)

    named, index = list(obj.columns) != list(range(obj.shape[1])), obj.index
    if list(obj.columns) == ["count"] and index.dtype.kind == "f":  # measurements, tallied
        rows = obj.reset_index(names=index.name or "value", allow_duplicates=True)
    elif named and any(index.names):  # as groupby and value_counts leave them
        rows = obj.reset_index(allow_duplicates=True)
    elif index.dtype.kind == "O" and cells_matching(index.to_series(), ANY_SUMMARY).any():
        labels = [each if isinstance(each, str) else "row" for each in index]  # one says Total
        rows = obj.set_axis(labels).reset_index(allow_duplicates=True)
    else:
        rows = obj.copy()
    rows.columns = column_names([str(name).strip() if named else "" for name in rows.columns])
    rows.index = pd.RangeIndex(1, len(rows) + 1)
    for name, dtype in rows.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype):
            rows[name] = _without_arrow(rows[name])
    return Table(rows, named)
