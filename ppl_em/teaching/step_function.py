"""A student's step function, run to give a table of steps."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.limits import within_limit
from ppl_em.model.parameters import Packing
from ppl_em.model.specify import Model
from ppl_em.model.symbols import Symbols, listed_entries
from ppl_em.phrases import listing
from ppl_em.teaching.columns import by_name, by_stem, is_variance
from ppl_em.teaching.problem import round_start
from ppl_em.teaching.steps import Steps
from ppl_em.teaching.written import MOST_STEPS


def from_function(
    function: Callable[..., Any], model: Model, count: int, symbols: Symbols | None
) -> Steps:
    """The names of its arguments count as a header. See `check` for its form."""
    if within_limit("steps", count, called="count") > MOST_STEPS:
        raise InputError(f"count must be at most {MOST_STEPS:,}")
    if model.start is None:  # under equal weights, leaving them out would not show
        rising = np.arange(model.mixture.components) + 2.0
        start = round_start(model) | {"weights": rising / rising.sum()}
        model = replace(model, start=model.mixture.hold(start))
    packing, entries = model.mixture.packing, listed_entries(model.mixture.packing)
    signature = inspect.signature(function)
    arguments = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    names = [each.name for each in arguments if each.default is each.empty]
    names = names or [each.name for each in arguments[: len(entries)]]
    if (
        "weights" in model.mixture.fixed
        and len(names) == len(entries) - packing.sizes["weights"] > 1
    ):
        entries = entries[packing.sizes["weights"] :]

    def by_parameter(row: Array) -> Array:
        answer = function(**packing.unpack(row))
        if isinstance(answer, tuple | list) and len(answer) == len(names):
            answer = dict(zip(names, answer, strict=True))
        return _returned(answer, packing, every)

    def one_by_one(row: Array) -> Array:
        values = dict(zip(names, (row**power)[np.argsort(order)].tolist(), strict=True))
        call = inspect.BoundArguments(signature, values)  # type: ignore[arg-type]
        answer = function(*call.args, **call.kwargs)
        if isinstance(answer, Mapping) and set(names) <= set(answer):
            answer = [answer[name] for name in names]
        return _returned(answer, packing, entries, order) ** (1 / power)

    def whole(row: Array) -> Array:
        spread = arguments[0].kind == arguments[0].VAR_POSITIONAL
        return _returned(function(*row) if spread else function(row), packing, entries)

    if sorted(names) == sorted(packing.slices):
        return _run(by_parameter, model, every := [*range(len(packing.entries))], count)
    if len(names) == 1:
        return _run(whole, model, entries, count)
    if named := by_name(names, packing, symbols):
        entries, order = [*named], [*named.values()]
    else:
        order = by_stem(names, packing, entries) or []
    if not len(order) == len(names) == len(entries):
        raise InputError(
            f"the step function must take the {len(entries)} values of the start and nothing "
            f"else, one by one or as one array, or else arrays named {listing(packing.slices)}"
        )
    pairs = zip(order, entries, strict=True)
    power = np.array([2 if is_variance(names[at], packing, entry) else 1 for at, entry in pairs])
    return _run(one_by_one, model, entries, count)


def _run(step: Callable[[Array], Array], model: Model, entries: list[int], count: int) -> Steps:
    """Call it `count` times, each time on its last answer, for as long as that is possible."""
    assert model.start is not None
    packing = model.mixture.packing
    rows = [packing.pack(model.start)[entries]]
    lower, upper = (bound[entries] for bound in packing.bounds)
    while (
        len(rows) <= count
        and (np.isfinite(last := rows[-1]) & (lower <= last) & (last <= upper)).all()
    ):
        rows.append(step(last.copy()))
    values = np.array(rows)
    # A function may round its answers, but a round answer among long ones is exact.
    decimals = next((d for d in range(2, 9) if (values[1:].round(d) == values[1:]).all()), 99)
    texts = np.array([[f"{value:.8g}" for value in row] for row in values], dtype=object)
    rounding = np.full(values.shape, 0.5 * 10.0**-decimals)
    values[~np.isfinite(values)] = np.inf  # NaN would be taken for a blank
    return Steps(model, entries, [*range(len(rows))], texts, values, rounding)


def _returned(
    answer: Any, packing: Packing, entries: list[int], order: list[int] | slice = slice(None)
) -> Array:
    try:
        if isinstance(answer, Mapping):
            shapes = packing.shapes.items()
            answer = [np.broadcast_to(answer[name], shape) for name, shape in shapes]
        values = np.concatenate([np.ravel(part) for part in answer]).astype(float)
    except (KeyError, TypeError, ValueError):
        values = np.empty(0)
    if len(values) == len(entries) + 1 and values[-1] < 0 <= packing.bounds[0][-1]:
        values = values[:-1]  # a log-likelihood
    if len(values) == len(entries):
        return values[order]
    if len(values) == len(packing.entries):
        return values[entries]
    names = listing((packing.labels[entry] for entry in entries), 8)
    raise InputError(f"the step function must return {names}, not {str(answer)[:80]}")
