"""Starts, truths and priors as users write them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.model.family import Family
from ppl_em.model.parameters import Packing, Params, Support
from ppl_em.model.priors import Dirichlet, Gamma, Prior
from ppl_em.model.weights import Weighting

Numbers = str | Sequence[float] | np.ndarray | Mapping[str, Any]
Priors = str | Sequence[str] | Mapping[str, str]

PRIOR = re.compile(r"\s*([\w\s,]+?)\s*(?:\[(.+)\])?\s*[=~]\s*(\w+)\s*\((.*)\)\s*")
LARGEST_ARGUMENT = 1e15  # of a prior; most of them count imagined observations
IN_DATA_UNITS = {"mean": 1e50, "scale": 1e100}  # the others, and the largest that they may be


def as_texts(given: str | Sequence[str] | Mapping[str, Any] | None) -> list[str]:
    """An option that may be repeated, as its "name=value" texts."""
    if isinstance(given, Mapping):
        return [f"{name}={','.join(map(str, np.ravel(value)))}" for name, value in given.items()]
    return [given] if isinstance(given, str) else [*map(str, given or ())]


def prior_texts(given: Priors | None, joint: Collection[str] = ()) -> list[str]:
    """Priors for a whole parameter, then those for one entry, so that none overwrites another.

    The parameters in `joint` have one prior between them.
    """
    found: dict[tuple[str, str], str] = {}
    for text in as_texts(given):
        if not (match := PRIOR.fullmatch(text)):
            raise InputError(f"cannot read the prior {text!r}; write it like 'p=Beta(2,2)'")
        name, entry = match[1].partition(",")[0].strip(), (match[2] or "").strip()
        earlier = found.setdefault((entry, "" if name in joint else name), text)
        if earlier != text:
            raise InputError(f"{earlier!r} and {text!r} set the same prior; give one of them")
    return [found[key] for key in sorted(found)]


def parse_numbers(text: str, what: str) -> list[float]:
    """Numbers or fractions, separated by commas."""
    numbers = []
    for part in text.split(","):
        top, _, bottom = part.partition("/")
        try:
            numbers.append(float(top) / float(bottom or 1))
        except (ValueError, ZeroDivisionError):
            raise InputError(f"{what}: {part.strip()!r} is not a number") from None
    return numbers


def parse_params(
    given: Numbers,
    family: Family,
    items: int,
    components: int | None,
    what: str = "start",
    weighting: Weighting | None = None,
) -> Params:
    """Read K − 1 weights followed by each parameter's values, or a mapping from names to values."""

    def packing(k: int) -> Packing:
        own = family.packing([""] * k, [""] * items)
        return weighting.packing(own) if weighting else own

    if isinstance(given, Mapping):
        params = _from_mapping(given, packing, components, what)
    else:
        numbers = np.ravel(parse_numbers(given, what) if isinstance(given, str) else given)
        params = _from_sequence(numbers.astype(float), packing, components, what)

    weights = params["weights"]
    if not (np.all(weights > 0) and abs(weights.sum() - 1) < 1e-9):
        shown = ", ".join(f"{weight:g}" for weight in weights)
        raise InputError(f"{what}: the weights must be above 0 and sum to 1, but are {shown}")
    spreads = {each.scale for each in family.parameters}
    for each in packing(len(weights)).parameters[1:]:
        value = params[each.name]
        low, high = each.bounds(value.shape)
        bad = ~np.isfinite(value) | (value < low) | (value > high)
        bad |= (value == low) & (each.name in spreads)
        if bad.any():
            raise InputError(f"{what}: {value[bad][0]:g} is not a possible value of {each.name}")
        if fault := each.fault(value):
            raise InputError(f"{what}: {each.name} must {fault}")
        if each.shared and np.ptp(value, axis=0).any():
            raise InputError(f"{what}: {each.name} is shared, so its values must be equal")
    return params


def _from_mapping(
    given: Mapping[str, Any], packing: Callable[[int], Packing], components: int | None, what: str
) -> Params:
    components = components or np.size(given.get("weights", 1))
    shapes = packing(components).shapes
    try:
        return {
            name: np.broadcast_to(np.array(given[name], float), shape).copy()
            for name, shape in shapes.items()
        }
    except (KeyError, ValueError):
        raise InputError(f"{what} needs values of these shapes: {shapes}") from None


def _from_sequence(
    numbers: np.ndarray, packing: Callable[[int], Packing], components: int | None, what: str
) -> Params:
    def sizes(k: int) -> list[int]:
        return [*packing(k).sizes.values()]

    candidates = [components] if components else range(1, LIMITS["components"] + 1)
    matching = [k for k in candidates if sum(sizes(k)) == len(numbers)]
    if not matching:
        k = components or 2
        names = packing(k).shapes
        parts = ", ".join(f"{n} for {name}" for n, name in zip(sizes(k), names, strict=True))
        raise InputError(
            f"{what} has {len(numbers)} numbers, but K = {k} takes {sum(sizes(k))}: {parts}"
        )
    k = matching[0]
    weights, *values = np.split(numbers, np.cumsum(sizes(k))[:-1])
    params: Params = {"weights": np.append(weights, 1 - weights.sum())}
    shapes = packing(k).shapes
    for each, value in zip(packing(k).parameters[1:], values, strict=True):
        shape = shapes[each.name]
        if not each.per_component:
            params[each.name] = value.reshape(shape)
            continue
        by_component = np.resize(value, (k, len(each.free_entries(shape[1:]))))  # repeats if shared
        params[each.name] = each.from_numbers(by_component, shape[1:])
    return params


def parse_prior(given: Priors | None, family: Family, names: Sequence[str], prior: Prior) -> Prior:
    """Change `prior` as told: "p=Beta(2,2)", "p[1]=Beta(8,2)", "weights=Dirichlet(4)"."""
    own = [each.name for each in family.parameters]
    for text in prior_texts(given, own if family.conjugate else ()):
        match = PRIOR.fullmatch(text)
        assert match
        target, component, kind, written = match.groups()
        what = f"prior for {target}"
        if target != "weights" and not set(re.split(r"\s*,\s*", target)) <= set(own):
            raise InputError(f"{what}: the parameters are weights, {', '.join(own)}")
        over, current = next(
            (over, part)
            for over, part in prior.parts(family.parameters)
            if re.split(r"\s*,\s*", target)[0] in (each.name for each in over)
        )
        positive = not family.conjugate and over[0].support == Support.POSITIVE
        if positive and kind.lower() == "gamma" and component is None:
            current = Gamma(*current.arguments.values())
        form, numbers = current.form, parse_numbers(written, what)
        values = current.read(numbers)
        if target == "weights":
            values = {"alpha": numbers} if len(numbers) in (1, len(names)) else None
        if kind.lower() != form.partition("(")[0].lower() or values is None:
            raise InputError(f"{what}: expected {form}, not {kind}({written})")
        for name, number in ((name, x) for name, each in values.items() for x in np.ravel(each)):
            largest, signed = IN_DATA_UNITS.get(name, LARGEST_ARGUMENT), name in current.signed
            if not (abs(number) <= largest and (signed or number > 0)):
                allowed = "within ±" if signed else "above 0 and at most "
                raise InputError(
                    f"{what}: {name} in {form} must be {allowed}{largest:g}, not {number:g}"
                )
        single = target != "weights" and not any(each.shared for each in over)
        if component is not None and (component not in names or not single):
            raise InputError(f"{what}: cannot be set for component {component!r} alone")

        if target == "weights":
            prior = Prior(Dirichlet(np.resize(numbers, len(names))), prior.components)
            continue
        arguments = {name: value.copy() for name, value in current.arguments.items()}
        for name, value in arguments.items():
            value[slice(None) if component is None else names.index(component)] = values[name]
        part = replace(current, **arguments)
        prior = Prior(
            prior.weights, part if family.conjugate else prior.components | {over[0].name: part}
        )
    return prior
