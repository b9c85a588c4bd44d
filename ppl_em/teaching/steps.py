"""A student's table of steps, as values of a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.model.parameters import Packing, Params, Support
from ppl_em.model.specify import Model, ModelOptions, specify
from ppl_em.model.symbols import listed_entries
from ppl_em.phrases import listing
from ppl_em.teaching.columns import LIKELIHOOD, by_name, by_stem, is_variance, layouts
from ppl_em.teaching.problem import by_formula
from ppl_em.teaching.written import Written, check_numbers, read_number

START_ROUNDING = 0.005  # 0.33 may stand for a third, but 0.3 does not


@dataclass(frozen=True, eq=False)
class Steps:
    model: Model  # with the start
    entries: list[int]  # the packed entry of each column; one more column is the log-likelihood
    numbers: list[int]  # of each row's step; the start is 0
    texts: np.ndarray  # (row, column)
    values: Array  # NaN for a blank
    rounding: Array  # half a unit in the last digit; 0 for a fraction
    with_prior: bool = False  # whether the last column is headed as the log posterior


@dataclass(frozen=True, eq=False)
class Reading:
    """What a table's columns hold."""

    packing: Packing
    entries: list[int]
    places: list[int]  # the column of each entry, and then that of any log-likelihood


def complete(packing: Packing, entries: list[int], values: Array, otherwise: Array) -> Array:
    """Packed points, from the values (..., column) of these entries and all that they settle."""
    points = np.tile(otherwise, (*values.shape[:-1], 1))
    for column, entry in enumerate(entries):
        points[..., packing.ties(entry)] = values[..., column, None]
    for each in packing.parameters[1:]:  # such as the mirror image of a covariance
        shape, where = packing.shapes[each.name], packing.slices[each.name]
        own = points[..., where].reshape(*points.shape[:-1], shape[0], -1)
        whole = each.from_numbers(own[..., each.free_entries(shape[1:])], shape[1:])
        points[..., where] = whole.reshape(*points.shape[:-1], -1)
    weights = range(packing.sizes["weights"] + 1)
    given = [entry for entry in weights if entry in entries]
    if len(given) == len(weights) - 1:
        points[..., min({*weights} - {*given})] = 1 - points[..., given].sum(axis=-1)
    return points


def from_table(table: Written, data: Any, components: int | None, options: ModelOptions) -> Steps:
    """With no `start` among the options, the first row is the start, and may settle K."""
    if options.get("start") is not None:
        return against(table, by_formula(specify(data, components, **options)), options)
    if table.labelled and table.numbers and table.numbers[0]:
        raise InputError("the table has no row for the start; add one, or give --start")
    model = by_formula(specify(data, components, **(options | {"fix": (), "symbols": None})))
    mixture = model.mixture
    sizes = [components] if components else range(mixture.components, LIMITS["components"] + 1)
    names = [[*mixture.names, *map(str, range(mixture.components + 1, k + 1))] for k in sizes]
    packings = [mixture.family.packing(each, mixture.columns) for each in names]
    reading = _reading(table, packings, options)
    _, values, rounding = _numbers(table, reading)
    try:
        model = specify(
            model.data, None, **(options | {"start": _start(reading, values, rounding)})
        )
    except InputError as error:
        raise InputError(f"the first row is no possible {error}") from None
    first, *_ = numbers = table.numbers or range(len(values))
    return _steps(table, reading, model, [number - first for number in numbers])


def against(table: Written, model: Model, options: ModelOptions) -> Steps:
    """Steps from the model's start. The first row is that start if it is numbered 0 or equal."""
    assert model.start is not None
    reading = _reading(table, [model.mixture.packing], options)
    values = _numbers(table, reading)[1]
    start = np.sort(model.mixture.packing.pack(model.start)[reading.entries])

    def is_start(cells: Array) -> bool:
        return len(cells) == len(start) and np.allclose(np.sort(cells), start, 0, START_ROUNDING)

    numbers = table.numbers or [*range(1, len(values) + 1)]
    if not table.labelled:
        if is_start(values[0, : len(start)]):
            numbers = [number - numbers[0] for number in numbers]
        elif is_start(values[: len(start), 0]):
            raise InputError("the steps may run across; name the rows, or give each step a row")
    return _steps(table, reading, model, numbers)


def _steps(table: Written, reading: Reading, model: Model, numbers: list[int]) -> Steps:
    with_prior = "post" in table.headers[reading.places[-1]].lower()
    return Steps(model, reading.entries, numbers, *_numbers(table, reading), with_prior)


def _reading(table: Written, packings: list[Packing], options: ModelOptions) -> Reading:
    """The one way to read the columns. The first row may rule some out, but no later one."""
    fixed_weights = "weights" in str(options.get("fix"))
    last = [at for at, name in enumerate(table.headers) if LIKELIHOOD.search(name)]
    last = [at for at in last if "lik" in table.headers[at].lower()] or last
    for packing in reversed(packings):  # the names for K components include those for fewer
        found = by_name(table.headers, packing, options.get("symbols"))
        if found and (fixed_weights or len(found) >= len(listed_entries(packing))):
            if len(last) > 1:
                raise InputError("more than one column is headed as the log-likelihood")
            return Reading(packing, [*found], [*found.values(), *last])
    readings = [*_in_order(table, packings, last[:1], fixed_weights)]
    if len(readings) > 1:
        readings = [each for each in readings if _is_possible(table, each)] or readings[:1]
    if len(readings) > 1:
        first, second = (listing(_names(each), 8) for each in readings[:2])
        raise InputError(f"the columns may be {first}, or else {second}; give the table a header")
    if not readings:
        names = listing((packings[0].labels[entry] for entry in listed_entries(packings[0])), 8)
        given = listing(filter(None, table.headers), 8) or len(table.headers)
        raise InputError(
            f"the columns of numbers ({given}) should be {names}, and then any log-likelihood. "
            "Name them with --symbols; or if the weights are not estimated, say --fix weights"
        )
    return readings[0]


def _in_order(
    table: Written, packings: list[Packing], last: list[int], fixed_weights: bool
) -> Iterator[Reading]:
    """Each layout that has as many columns as the table."""
    others = [at for at in range(len(table.headers)) if at not in last]
    for packing in packings:
        for entries in layouts(packing, fixed_weights):
            own, rest = others[: len(entries)], others[len(entries) :] + last
            order = by_stem([table.headers[at] for at in own], packing, entries)
            if order and len(rest) <= 1:
                yield Reading(packing, entries, [*(own[at] for at in order), *rest])


def _names(reading: Reading) -> list[str]:
    names = [reading.packing.labels[entry] for entry in reading.entries]
    return [*names, "the log-likelihood"][: len(reading.places)]


def _is_possible(table: Written, reading: Reading) -> bool:
    """Whether the first row is within bounds, with weights that sum to 1 and a negative log."""
    packing, row = reading.packing, _numbers(table, reading)[1][0]
    (lower, upper), width = packing.bounds, len(reading.entries)
    equal = np.full(len(lower), 1 / (packing.sizes["weights"] + 1))
    point = complete(packing, reading.entries, row[:width], equal)
    total = packing.unpack(point)["weights"].sum()
    inside = ((lower <= point) & (point <= upper)).all() and abs(total - 1) < 4 * START_ROUNDING
    return bool(inside and not (row[width:] > 0).any())


def _numbers(table: Written, reading: Reading) -> tuple[np.ndarray, Array, Array]:
    """The texts, values and rounding of `Steps`, with standard deviations for variances."""
    texts = table.texts[:, reading.places]
    check_numbers(texts.flat)
    values, rounding = np.array([[*map(read_number, row)] for row in texts]).transpose(2, 0, 1)
    for column, entry in enumerate(reading.entries):
        if is_variance(table.headers[reading.places[column]], reading.packing, entry):
            texts[:, column] = [text and f"sqrt({text})" for text in texts[:, column]]
            values[:, column] = np.sqrt(np.maximum(values[:, column], 0))
            rounding[:, column] /= np.maximum(2 * values[:, column], np.sqrt(rounding[:, column]))
        elif reading.packing.entries[entry][0].support is Support.UNIT:
            rounding[:, column] = np.minimum(rounding[:, column], 0.05)  # 1 is not just any chance
    # Beside numbers that a program wrote out in full, 0.5 is no rounded figure.
    in_full = (rounding < 1e-9 * abs(values)) & (rounding > 0)
    rounding[in_full.mean(axis=1) >= 0.5] = 0
    return texts, values, rounding


def _start(reading: Reading, values: Array, rounding: Array) -> Params:
    packing, width = reading.packing, len(reading.entries)
    row, near = values[0, :width], np.minimum(rounding[0, :width], START_ROUNDING)
    if not np.isfinite(row).all():
        raise InputError("start, since it lacks a number")
    components = packing.sizes["weights"] + 1
    weights = np.array(reading.entries) < components
    if (abs(row - 1 / components) <= near)[weights].all():
        row = np.where(weights, 1 / components, row)
    equal = np.full(len(packing.entries), 1 / components)
    start = packing.unpack(complete(packing, reading.entries, row, equal))
    if abs(start["weights"].sum() - 1) <= near[weights].sum():
        start["weights"] = start["weights"] / start["weights"].sum()
    return start
