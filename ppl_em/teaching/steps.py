"""A student's steps of EM, from a table, as values of a model."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppl_em.data.columns import natural_order
from ppl_em.data.observations import Array, Indices
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.model.parameters import Packing, Support
from ppl_em.model.specify import Model, ModelOptions, specify
from ppl_em.model.symbols import Symbols, as_latex, listed_entries, read_symbols, with_greek
from ppl_em.phrases import listing
from ppl_em.teaching.written import UNDEFINED, Written

LIKELIHOOD = re.compile(r"lik|^(n?ll?|ℓ|lnl|log.*|l\(.*)$|似然", re.IGNORECASE)
VARIANCE = re.compile(r"^var|²|\^2|squared|方差", re.IGNORECASE)
HEADERS = {"p": "p|q|θ", "rate": "rate|λ|μ|mean", "mu": "μ|mean|m", "sigma": "σ|sd|std|s|var.*"}


@dataclass(frozen=True, eq=False)
class Steps:
    model: Model  # with the start
    entries: list[int]  # the packed entry of each column; one more column is the log-likelihood
    table: Written
    numbers: list[int]  # of each row's step; the start is 0

    def complete(self, values: Array, order: Indices) -> Array:
        """Packed points from the table's columns, whose components are in this order."""
        assert self.model.start is not None
        packing = self.model.mixture.packing
        return _complete(packing, self.entries, values, packing.pack(self.model.start)[order])


def _complete(packing: Packing, entries: list[int], values: Array, otherwise: Array) -> Array:
    points = np.tile(otherwise, (*values.shape[:-1], 1))
    for column, entry in enumerate(entries):
        points[..., packing.ties(entry)] = values[..., column, None]
    for each in packing.parameters[1:]:  # such as the mirror image of a covariance
        shape, where = packing.shapes[each.name], packing.slices[each.name]
        own = points[..., where].reshape(*points.shape[:-1], shape[0], -1)
        whole = each.from_numbers(own[..., each.free_entries(shape[1:])], shape[1:])
        points[..., where] = whole.reshape(*points.shape[:-1], -1)
    points[..., entries] = values
    last = packing.sizes["weights"]
    if 0 in entries and last not in entries:
        points[..., last] = 1 - points[..., :last].sum(axis=-1)
    return points


def markable(model: Model) -> Model:
    if not model.mixture.is_plain:
        raise InputError("a regression or a PyMC model has no one right M-step to mark against")
    return model


def from_table(
    table: Written, data: Any, components: int | None, options: ModelOptions
) -> Iterator[Steps]:
    """Each reading of the columns under which the first row is a possible start."""
    given = options.get("start") is not None
    model = specify(
        data, components, **(options if given else options | {"fix": (), "symbols": None})
    )  # type: ignore[arg-type]
    usual = markable(model).mixture
    table = table.columns(
        np.argsort([bool(LIKELIHOOD.search(h)) for h in table.headers], stable=True)
    )
    sizes = [usual.components] if components or given else range(2, LIMITS["components"] + 1)
    packings = [usual.family.packing([*map(str, range(k))], usual.columns) for k in sizes]
    fix = options.get("fix", ())
    readings = [
        (packing, entries, _as_parameters(table.columns(order), packing, entries))
        for packing, entries in _layouts(packings, table, "weights" in str(fix))
        for order in column_orders(table.headers, packing, entries, options.get("symbols"))
    ]
    refusals = []
    for packing, entries, ordered in readings:
        try:
            start = _start(packing, entries, ordered)
            found = specify(model.data, None, **(options | {"start": start}))  # type: ignore[arg-type]
        except InputError as error:
            whole = np.isfinite(ordered.values[0, : len(entries)]).all()
            cause = error if whole else "start, since it lacks a number"
            refusals.append(f"the first row is no possible {cause}")
        else:
            yield _numbered(model if given else found, entries, ordered, given)
    if len(refusals) < len(readings):
        return
    if given and readings:  # the first row is a step, and a wrong one
        yield from (_numbered(model, entries, ordered, given) for _, entries, ordered in readings)
        return
    names = listing((usual.packing.labels[e] for e in listed_entries(usual.packing)), 8)
    refusals.append(f"the steps have {len(table.headers)} columns of numbers")
    raise InputError(
        f"{refusals[0]}. Give a row for each step, the start first, with the columns "
        f"{names}, and then any log-likelihood"
        + ". If the weights are not estimated, say --fix weights"
        * (not fix)
    )


def _layouts(
    packings: list[Packing], table: Written, fixed_weights: bool
) -> Iterator[tuple[Packing, list[int]]]:
    """The lists of entries that would fill the table's columns, fewest components first."""
    width, last = len(table.headers), table.headers[-1] if table.headers else ""
    for packing in packings:
        for extra in (1,) if LIKELIHOOD.search(last) else (0, 1):
            listed, weights = listed_entries(packing), packing.sizes["weights"]
            every = [*range(len(packing.entries))]
            choices = [
                listed,
                sorted([*listed, weights]),
                every,
                every[:weights] + every[weights + 1 :],
            ]
            choices += [listed[weights:]] * fixed_weights
            yield from ((packing, each) for each in choices if len(each) + extra == width)


def column_orders(
    headers: list[str], packing: Packing, entries: list[int], symbols: Symbols | None
) -> list[list[int]]:
    """Columns such as μ1, σ1, μ2, σ2, π in the order of a start; and then as they stand."""
    owners = [packing.entries[entry][0].name for entry in entries]
    names, own = [*packing.slices], headers[: len(entries)]

    def owner(header: str) -> str:
        stem = _stem(header)
        return next((n for n in names[1:] if re.fullmatch(HEADERS.get(n, n), stem)), "weights")

    orders, plain = [], [*range(len(headers))]
    if sorted(found := [*map(owner, own)]) == sorted(owners):
        # Where q comes before p, the weight may be that of either.
        by_name = sorted(range(len(own)), key=lambda at: natural_order(own[at]))
        for order in (range(len(own)), by_name):
            orders.append(sorted(order, key=lambda at: names.index(found[at])))
    with suppress(InputError, KeyError):  # the symbols are for other columns
        book = read_symbols(symbols or (), packing)
        places = {as_latex(with_greek(header)): at for at, header in enumerate(own)}
        orders = [[places[as_latex(book[packing.labels[entry]])] for entry in entries]]
    whole = dict.fromkeys((*order, *plain[len(order) :]) for order in [*orders, plain])
    return [[*order] for order in whole if sorted(order) == plain]


def _stem(header: str) -> str:
    return re.split(r"[^a-zα-ω]", with_greek(header.lower()))[0]


def names_parameters(headers: list[str]) -> bool:
    """Such as w, p1 and p2; whereas θ0, θ1 and θ2 may be steps."""
    stems = {*map(_stem, headers)} - {""}
    return len(stems) > 1 and any(re.fullmatch("|".join(HEADERS.values()), x) for x in stems)


def _as_parameters(table: Written, packing: Packing, entries: list[int]) -> Written:
    """With standard deviations for variances, and each value as exact as it can be taken."""
    texts, values, rounding = table.texts.copy(), table.values.copy(), table.rounding.copy()
    for column, entry in enumerate(entries):
        # Unlike a blank, it is an answer.
        values[[bool(UNDEFINED.fullmatch(text)) for text in table.texts[:, column]], column] = (
            np.inf
        )
        if is_variance(table.headers[column], packing, entry):
            texts[:, column] = [text and f"sqrt({text})" for text in texts[:, column]]
            values[:, column] = np.sqrt(np.maximum(values[:, column], 0))
            rounding[:, column] /= np.maximum(2 * values[:, column], np.sqrt(rounding[:, column]))
        elif packing.entries[entry][0].support is Support.UNIT:  # 0 and 1 are not just any chance
            rounding[:, column] = np.minimum(rounding[:, column], 0.05)
    # Beside numbers that a program wrote out in full, 0.5 is no rounded figure.
    in_full = (rounding < 1e-9 * abs(values)) & (rounding > 0)
    rounding[in_full.mean(axis=1) >= 0.5] = 0
    return replace(table, texts=texts, values=values, rounding=rounding)


def is_variance(header: str, packing: Packing, entry: int) -> bool:
    return packing.entries[entry][0].name == "sigma" and bool(VARIANCE.search(header))


def _start(packing: Packing, entries: list[int], table: Written) -> dict[str, Array]:
    components = len(packing.coords["component"])
    values, rounding = table.values[0, : len(entries)], table.rounding[0, : len(entries)]
    weights = np.array(entries) < components
    if (abs(values - 1 / components) <= np.minimum(rounding, 0.005))[weights].all():
        values = np.where(weights, 1 / components, values)  # 0.33 is a third
    equal = np.full(len(packing.entries), 1 / components)
    start = packing.unpack(_complete(packing, entries, values, equal))
    if abs(start["weights"].sum() - 1) <= np.minimum(rounding, 0.005)[weights].sum():
        start["weights"] = start["weights"] / start["weights"].sum()
    return start


def _numbered(model: Model, entries: list[int], table: Written, given: bool) -> Steps:
    """The first row is the start, unless `--start` gave another and the row is not numbered 0."""
    assert model.start is not None
    start, first = model.mixture.packing.pack(model.start)[entries], table.values[0, : len(entries)]
    same = (abs(np.sort(start) - np.sort(first)) <= 1e-9 + min(table.rounding[0, 0], 0.005)).all()
    same |= (
        abs(start - first) <= 1e-9 + np.minimum(table.rounding[0, : len(entries)], 0.005)
    ).all()
    same |= not given
    numbers = np.array(table.numbers or range(not same, len(table.values) + (not same)))
    numbers = numbers - numbers[0] * same
    if not numbers[-1]:
        raise InputError("the table has only the start; add a row for each step")
    return Steps(model, entries, table, numbers.tolist())
