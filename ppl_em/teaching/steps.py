"""A student's table of steps, as values of a model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.parameters import Packing, Params, Support
from ppl_em.model.specify import Model, ModelOptions, specify
from ppl_em.model.symbols import listed_entries
from ppl_em.phrases import listing
from ppl_em.teaching.columns import LIKELIHOOD, by_name, by_stem, is_variance, layouts
from ppl_em.teaching.problem import by_formula, inside
from ppl_em.teaching.written import Written, check_numbers, read_number

LOG_LIKELIHOOD = "log_likelihood"
START_ROUNDING = 0.005  # 0.33 may stand for a third, but 0.3 does not


@dataclass(frozen=True, eq=False)
class Steps:
    packing: Packing
    entries: list[int]  # the packed entry of each column; one more column is the log-likelihood
    numbers: list[int]  # of each row's step; the start is 0
    texts: np.ndarray  # (row, column)
    values: Array  # NaN for a blank
    rounding: Array  # half a unit in the last digit; 0 for a fraction
    with_prior: bool = False  # whether the last column is headed as the log posterior

    @property
    def names(self) -> list[str]:
        """Of the columns."""
        names = [self.packing.labels[entry] for entry in self.entries]
        return [*names, LOG_LIKELIHOOD][: self.values.shape[1]]

    def points(self, rows: Array, otherwise: Array | float) -> Array:
        """Packed points, from the values (..., column) of the entries and all that they settle."""
        packing = self.packing
        points = np.full((*rows.shape[:-1], len(packing.entries)), otherwise)
        for column, entry in enumerate(self.entries):
            points[..., packing.ties(entry)] = rows[..., column, None]
        params = packing.unpack(points)
        for each in packing.parameters[1:]:  # such as the mirror image of a covariance
            shape = packing.shapes[each.name][1:]
            own = params[each.name].reshape(*params["weights"].shape, -1)
            params[each.name] = each.from_numbers(own[..., each.free_entries(shape)], shape)
        weights = params["weights"]
        left_out = [k for k in range(weights.shape[-1]) if k not in self.entries]
        if len(left_out) == 1:
            weights[..., left_out] = 1 - np.delete(weights, left_out, -1).sum(-1, keepdims=True)
        return packing.pack(params)

    def first_row(self) -> Params:
        """Weights that are equal, or sum to 1, as far as their digits tell, are made so."""
        equal = 1 / (self.packing.sizes["weights"] + 1)
        params = self.packing.unpack(self.points(self.values[0], equal))
        weights = params["weights"]
        given = [at for at, entry in enumerate(self.entries) if entry < len(weights)]
        near = np.minimum(self.rounding[0, given], START_ROUNDING)
        if (abs(self.values[0, given] - equal) <= near).all():
            weights[:] = equal
        elif abs(weights.sum() - 1) <= near.sum():
            weights /= weights.sum()
        return params

    def from_first_row(self) -> "Steps":
        """With the steps counted from there."""
        return replace(self, numbers=[number - self.numbers[0] for number in self.numbers])


def from_table(
    table: Written, data: Any, components: int | None, options: ModelOptions
) -> tuple[Model, Steps]:
    """The first row is the start, and may settle K."""
    if table.labelled and table.numbers[0]:
        raise InputError("the table has no row for the start; add one, or give --start")
    model = by_formula(specify(data, components, **(options | {"fix": (), "symbols": None})))
    mixture = model.mixture
    names = [*mixture.names, *map(str, range(mixture.components + 1, len(table.headers) + 1))]
    sizes = range(mixture.components, (components or len(names)) + 1)
    packings = [mixture.family.packing(names[:k], mixture.columns) for k in sizes]
    steps = _only_reading(table, packings, options).from_first_row()
    if not np.isfinite(steps.values[0, : len(steps.entries)]).all():
        raise InputError("the first row is no possible start, since it lacks a number")
    try:
        return specify(model.data, None, **(options | {"start": steps.first_row()})), steps
    except InputError as error:
        raise InputError(f"the first row is no possible {error}") from None


def against(table: Written, model: Model, options: ModelOptions) -> Steps:
    """Steps from the model's start. The first row is that start if it is numbered 0 or equal."""
    assert model.start is not None
    steps = _only_reading(table, [model.mixture.packing], options)
    start = np.sort(steps.packing.pack(model.start)[steps.entries])

    def is_start(cells: Array) -> bool:
        cells = np.sort(cells[: len(start)])
        return len(cells) == len(start) and np.allclose(cells, start, 0, START_ROUNDING)

    if not table.labelled:
        if is_start(steps.values[0]):
            return steps.from_first_row()
        if is_start(steps.values[:, 0]):
            raise InputError("the steps may run across; name the rows, or give each step a row")
    return steps


def _only_reading(table: Written, packings: list[Packing], options: ModelOptions) -> Steps:
    """The one way to read the columns. The first row may rule some out, but no later one."""
    headers, fixed_weights = table.headers, "weights" in str(options.get("fix"))
    last = [at for at, name in enumerate(headers) if LIKELIHOOD.search(name)]
    last = [at for at in last if "lik" in headers[at].lower()] or last
    for packing in reversed(packings):  # the names for K components include those for fewer
        found = by_name(headers, packing, options.get("symbols"))
        if found and (fixed_weights or len(found) >= len(listed_entries(packing))):
            if len(last) > 1:
                raise InputError("more than one column is headed as the log-likelihood")
            return _read(table, packing, [*found], [*found.values(), *last])

    others = [at for at in range(len(headers)) if at not in last[:1]]
    readings = []
    for packing in packings:
        for entries in layouts(packing, fixed_weights):
            own, rest = others[: len(entries)], others[len(entries) :] + last[:1]
            order = by_stem([headers[at] for at in own], packing, entries)
            if order and len(rest) <= 1:
                readings.append(_read(table, packing, entries, [own[at] for at in order] + rest))
    if not readings:
        names = listing((packings[0].labels[entry] for entry in listed_entries(packings[0])), 8)
        given = listing(filter(None, headers), 8) or len(headers)
        raise InputError(
            f"the columns of numbers ({given}) should be {names}, and then any log-likelihood. "
            "Name them with --symbols; or if the weights are not estimated, say --fix weights"
        )
    first, *rivals = [*filter(_is_possible, readings)] or readings[:1]
    if rivals:
        raise InputError(
            f"the columns may be {listing(first.names, 8)}, or else {listing(rivals[0].names, 8)}; "
            "give the table a header"
        )
    return first


def _is_possible(steps: Steps) -> bool:
    """Whether the first row is within bounds, with weights that sum to 1 and a negative log."""
    params = steps.first_row()
    positive = (steps.values[0, len(steps.entries) :] > 0).any()
    whole = abs(params["weights"].sum() - 1) < 4 * START_ROUNDING
    return bool(inside(steps.packing, steps.packing.pack(params)) and whole and not positive)


def _read(table: Written, packing: Packing, entries: list[int], places: list[int]) -> Steps:
    """With the entries and any log-likelihood in these columns. A variance gives its root."""
    texts = table.texts[:, places]
    check_numbers(texts.flat)
    values, rounding = np.vectorize(read_number)(texts)
    for column, entry in enumerate(entries):
        if is_variance(table.headers[places[column]], packing, entry):
            texts[:, column] = [text and f"sqrt({text})" for text in texts[:, column]]
            values[:, column] = np.sqrt(np.maximum(values[:, column], 0))
            rounding[:, column] /= np.maximum(2 * values[:, column], np.sqrt(rounding[:, column]))
        elif packing.entries[entry][0].support is Support.UNIT:
            rounding[:, column] = np.minimum(rounding[:, column], 0.05)  # 1 is not just any chance
    # Beside numbers that a program wrote out in full, 0.5 is no rounded figure.
    in_full = (rounding < 1e-9 * abs(values)) & (rounding > 0)
    rounding[in_full.mean(axis=1) >= 0.5] = 0
    with_prior = "post" in table.headers[places[-1]].lower()
    return Steps(packing, entries, table.numbers, texts, values, rounding, with_prior)
