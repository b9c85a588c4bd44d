"""The data as the PyMC model takes them: the user's own rows, or the distinct ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.bayes.calls import Calls, has_items
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.specify import Model

Columns = dict[str, NDArray]  # by the names that the calls use

OF_GROUPS = ("weights_by", "label")  # with groups, these have an entry for each group
MOST_PADDING = 10  # times the limit on observations


def coords(mixture: Mixture) -> dict[str, list[str]]:
    """The labels along each dimension but the rows."""
    outcomes = mixture.columns[mixture.family.outcome_columns]
    items = {"item": outcomes} if has_items(mixture) else {}
    return {dim: list(labels) for dim, labels in (mixture.packing.coords | items).items()}


def of_cells(calls: Calls, cells: Cells) -> Columns:
    """Each distinct row once. Those of a group say how often they occur in it."""
    columns = _of_values(calls, cells.rows.values)
    if calls.grouped:
        columns |= {"group": cells.repeated(np.arange(len(cells))), "repeats": cells.rows.counts}
    if linear := calls.mixture.weighting.predictor:
        columns["weights_by"] = (np.asarray(cells.covariates) @ linear.scaling.T)[:, 1:]
    if calls.mixture.labelled:
        columns["label"] = cells.labels + 1
    return columns


def of_user(calls: Calls, model: Model) -> Columns:
    """The user's rows in their order, not yet repeated by their counts."""
    data: Any = model.data
    most, cells = LIMITS["expanded observations"], model.mixture.cells(data, keep_empty=True)
    if (size := int(data.frequencies.sum())) > most:
        raise InputError(
            f"the PyMC model has a row for each observation, up to {most:,}, but these data have "
            f"{size:,}; compare fits them without expanding the counts"
        )
    if not calls.grouped:
        columns = of_cells(calls, cells) | _weights_by(model)
        return {name: column[data.row_cells] for name, column in columns.items()}
    sizes = np.bincount(data.row_cells, data.frequencies)
    if sizes.max() * len(sizes) > MOST_PADDING * most:
        raise InputError(
            f"the PyMC model pads every group to the largest, up to {MOST_PADDING * most:,} rows "
            "in all; compare fits such groups without that"
        )
    columns = _of_values(calls, cells.rows.values[data.distinct_of_row]) | {"group": data.row_cells}
    of_groups = _weights_by(model) | ({"label": cells.labels + 1} if model.mixture.labelled else {})
    return columns | {name: column[data.row_cells] for name, column in of_groups.items()}


def _weights_by(model: Model) -> Columns:
    """As they were read, with no rounding from their standardised form."""
    data: Any = model.data
    return {"weights_by": data.weights_by} if model.mixture.weighting.predictor else {}


def _of_values(calls: Calls, values: NDArray) -> Columns:
    mixture, family = calls.mixture, calls.plain
    own, covariates = np.split(values, [len(mixture.columns)], axis=1)
    blank = np.isnan(own[:, family.outcome_columns])
    outcomes = np.where(blank, -1 if family.discrete else 0, own[:, family.outcome_columns])
    outcomes = outcomes.astype(np.int64 if family.discrete else float)
    columns = {calls.outcome: outcomes if has_items(mixture) else outcomes[:, 0]}
    if family.blanks:
        columns["blank"] = blank.astype(np.int64)
    for name, variable in calls.design.items():
        column = own[:, mixture.columns.index(name)]
        columns[variable] = column.astype(np.int64) if variable == "flips" else column
    return columns | ({"covariates": covariates} if mixture.family.linear_predictor else {})
