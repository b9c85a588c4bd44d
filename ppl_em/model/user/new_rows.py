"""New rows for a user's model: a value for each `pm.Data` that has rows, and maybe the outcome."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.data.observations import UNKNOWN, Array, Data, Source
from ppl_em.errors import InputError
from ppl_em.model.user.family import UserFamily
from ppl_em.model.user.graph import side_by_side
from ppl_em.phrases import listing


def read(family: UserFamily, fitted: Data, new: Any) -> Data:
    """From a table or a dict, by the names in the model. Anything else is the outcome alone."""
    name, like = family.words.outcome, family.graph.covariates
    if not family.graph.takes_other_rows:
        raise InputError(
            f"to predict other rows of {name!r}, give the model all that differs from row to row "
            "as pm.Data, and let no row depend on the others"
        )
    given = new if isinstance(new, dict | pd.DataFrame) else {name: new}
    if has_outcome := name in given:
        like = {name: np.empty(family.observed_shape)} | like
    elif not like or len(fitted.columns) > 1:
        like = like | {name: np.empty(0)}
    if lacking := [repr(each) for each in like if each not in given]:
        raise InputError(f"the new rows lack {listing(lacking)}; give a dict or a DataFrame")
    arrays: list[Array] = []
    for key, old in like.items():
        try:
            values = np.atleast_1d(np.asarray(given[key], float))
        except (TypeError, ValueError):
            raise InputError(f"the new {key!r} must be numbers") from None
        shape = (len(arrays[0] if arrays else values), *old.shape[1:])
        if values.shape != shape or not values.size or not np.isfinite(values).all():
            raise InputError(f"the new {key!r} must be finite numbers, in the shape {shape}")
        if (family.discrete if key == name else old.dtype.kind != "f") and (values % 1).any():
            raise InputError(f"the new {key!r} must be whole numbers, as in the model")
        arrays.append(values)
    rows = len(arrays[0])
    values = side_by_side(arrays if has_outcome else [np.zeros(rows), *arrays], rows)
    return replace(
        fitted,
        values=values,
        counts=np.ones(rows),
        labels=np.full(rows, UNKNOWN),
        row_cells=np.arange(rows),
        written_rows=pd.DataFrame(values),
        source=Source("new rows", has_outcome=has_outcome),
    )
