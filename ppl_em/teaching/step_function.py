"""A student's step function, run to give a table of steps."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.limits import within_limit
from ppl_em.model.mixture import Mixture
from ppl_em.model.specify import Model
from ppl_em.model.symbols import Symbols, listed_entries
from ppl_em.phrases import listing
from ppl_em.teaching.columns import by_name, by_stem, is_variance, layouts
from ppl_em.teaching.problem import inside, round_start
from ppl_em.teaching.steps import Steps
from ppl_em.teaching.written import MOST_STEPS


def from_function(
    function: Callable[..., Any], model: Model, count: int, symbols: Symbols | None
) -> tuple[Model, Steps]:
    """Call it `count` times, each time on its last answer, for as long as that is possible."""
    if within_limit("steps", count, called="count") > MOST_STEPS:
        raise InputError(f"count must be at most {MOST_STEPS:,}")
    mixture, packing, signature = model.mixture, model.mixture.packing, inspect.signature(function)
    rising = np.arange(mixture.components) + 2.0  # equal weights could be left out unnoticed
    start = model.start or mixture.hold(round_start(model) | {"weights": rising / rising.sum()})
    places = _places(signature, mixture, symbols)
    given = np.concatenate([*places.values()], axis=None)
    power = np.ones(len(packing.entries))
    for name, where in places.items():
        power[where] += is_variance(name, packing, np.min(where))

    points = [packing.pack(start)]
    while len(points) <= count and inside(packing, points[-1]):
        point = points[-1] ** power
        call = inspect.BoundArguments(signature, {name: point[at] for name, at in places.items()})  # type: ignore[arg-type]
        answer = function(*call.args, **call.kwargs)
        returned = _numbers(answer, places)
        if len(returned) == len(given) + 1 and returned[-1] < 0:  # a log-likelihood
            returned = returned[:-1]
        if len(returned) != len(given):
            names = listing((packing.labels[entry] for entry in given), 8)
            raise InputError(f"the step function must return {names}, not {str(answer)[:80]}")
        point[given] = returned
        points.append(point ** (1 / power))

    entries = sorted(given.tolist())
    values = np.array(points)[:, entries]
    # A function may round its answers, but a round answer among long ones is exact.
    decimals = next((d for d in range(2, 9) if (values[1:].round(d) == values[1:]).all()), 99)
    texts = np.char.mod("%.8g", values).astype(object)
    rounding = np.full(values.shape, 0.5 * 10.0**-decimals)
    values[np.isnan(values)] = np.inf  # it would be taken for a blank
    steps = Steps(packing, entries, [*range(len(points))], texts, values, rounding)
    return replace(model, start=start), steps


def _places(
    signature: inspect.Signature, mixture: Mixture, symbols: Symbols | None
) -> dict[str, Any]:
    """The packed entry, or entries, of each argument in turn. Their names count as a header."""
    packing, listed = mixture.packing, listed_entries(mixture.packing)
    arguments = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    names = [each.name for each in arguments if each.default is each.empty]
    names = names or [each.name for each in arguments[: len(listed)]]
    if sorted(names) == sorted(packing.slices):
        whole = packing.indices
        return {name: whole[name] for name in names}
    if len(names) == 1:
        return {names[0]: listed}
    found = by_name(names, packing, symbols) or {}
    for entries in layouts(packing, "weights" in mixture.fixed):
        found = found or dict(zip(entries, by_stem(names, packing, entries) or (), strict=False))
    if not 0 < len(found) == len(names):
        raise InputError(
            f"the step function must take the {len(listed)} values of the start and nothing "
            f"else, one by one or as one array, or else arrays named {listing(packing.slices)}"
        )
    return {names[found[entry]]: entry for entry in sorted(found, key=found.__getitem__)}


def _numbers(answer: Any, places: dict[str, Any]) -> Array:
    """All that a function returned, in the order of its arguments; or nothing."""
    try:
        if isinstance(answer, Mapping):
            answer = [answer[name] for name in places]
        if len(answer) == len(places) > 1:  # a shared value may be given once
            answer = map(np.broadcast_to, answer, map(np.shape, places.values()))
        return np.concatenate([*answer], axis=None).astype(float)
    except (KeyError, TypeError, ValueError):
        return np.empty(0)
