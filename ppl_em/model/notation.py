"""Starts, truths and priors as users write them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS
from ppl_em.model.family import Family
from ppl_em.model.parameters import WEIGHTS, Packing, Parameter, Params
from ppl_em.model.predictor import INTERCEPT
from ppl_em.model.priors import Distribution, Gamma, LogNormal, Part, Prior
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
    whole = packing(len(weights))
    for each in whole.parameters[1:]:
        check_range(each, value := params[each.name], whole, what)
        if fault := each.fault(value):
            raise InputError(f"{what}: {each.name} must {fault}")
        if each.shared and np.ptp(value, axis=0).any():
            raise InputError(f"{what}: {each.name} is shared, so its values must be equal")
    return params


def check_range(each: Parameter, values: Array, packing: Packing, what: str) -> None:
    """A value may lie on an edge, unless it is a weight or a spread."""
    low, high = each.bounds(values.shape)
    bad = ~np.isfinite(values) | (values < low) | (values > high)
    if each == WEIGHTS or each.name in (other.scale for other in packing.parameters):
        bad |= values == low
    if bad.any():
        raise InputError(f"{what}: {values[bad][0]:g} is not a possible value of {each.name}")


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
    numbers: Array, packing_for: Callable[[int], Packing], components: int | None, what: str
) -> Params:
    candidates = map(
        packing_for, [components] if components else range(1, LIMITS["components"] + 1)
    )
    matching = (each for each in candidates if sum(each.sizes.values()) == len(numbers))
    packing = next(matching, packing_for(components or 2))
    *firsts, total = np.cumsum([*packing.sizes.values()])
    if total != len(numbers):
        parts = ", ".join(f"{size} for {name}" for name, size in packing.sizes.items())
        raise InputError(
            f"{what} has {len(numbers)} numbers, but K = {components or 2} takes {total}: {parts}"
        )
    params = {}
    for each, value in zip(packing.parameters, np.split(numbers, firsts), strict=True):
        by_component = np.resize(value, packing.free_places(each).shape)  # repeats if shared
        whole = each.from_numbers(by_component, packing.own_shape(each))
        params[each.name] = whole.reshape(packing.shapes[each.name])
    params["weights"][-1] = 1 - params["weights"][:-1].sum()
    return params


def parse_prior(given: Priors, packing: Packing, prior: Prior, factors: list[Part]) -> Prior:
    """Change `prior` as told: "p=Beta(2,2)", "p[1]=Beta(8,2)", "weights=Dirichlet(4)".

    "coef=Normal(0,1)" is for every slope, and "coef[Intercept]=Normal(-2,1)" for one term.
    """
    overs, parts = map(list, zip(*factors, strict=True))
    factor_of = {each.name: at for at, over in enumerate(overs) for each in over}
    found: dict[tuple[str, int], re.Match[str]] = {}
    for text in as_texts(given):
        if not (match := PRIOR.fullmatch(text)):
            raise InputError(f"cannot read the prior {text!r}; write it like 'p=Beta(2,2)'")
        names = re.split(r"\s*,\s*", match[1])
        if not factor_of.keys() >= set(names):
            raise InputError(f"prior for {match[1]}: the parameters are {', '.join(factor_of)}")
        earlier = found.setdefault(((match[2] or "").strip(), factor_of[names[0]]), match)[0]
        if earlier != text:
            raise InputError(f"{earlier!r} and {text!r} set the same prior; give one of them")

    # Those for a whole parameter come first, so that none overwrites one for an entry.
    for (index, at), match in sorted(found.items()):
        what, (kind, written), part = f"prior for {match[1]}", match.group(3, 4), parts[at]
        if isinstance(part, LogNormal) and kind.lower() == "gamma" and not index:
            part = Gamma(part.mean, part.sd)  # for their shapes alone
        arguments = {name: value.copy() for name, value in part.arguments.items()}
        for name, value in _arguments(part, kind, written, overs[at][0], what).items():
            arguments[name][_chosen(index, overs[at], packing, what)] = value
        parts[at] = replace(part, **arguments)
    if isinstance(prior.components, Distribution):
        return Prior(*parts)
    return Prior(parts[0], {name: parts[factor_of[name]] for name in prior.components})


def _arguments(part: Distribution, kind: str, written: str, over: Parameter, what: str) -> Params:
    """Those that the user wrote, if they suit this kind of distribution."""
    form, arguments = part.form, part.read(parse_numbers(written, what))
    if kind.lower() != form.partition("(")[0].lower() or arguments is None:
        raise InputError(f"{what}: expected {form}, not {kind}({written})")
    for name, numbers in arguments.items():
        least, largest, signed = 0.0, IN_DATA_UNITS.get(name, LARGEST_ARGUMENT), name in part.signed
        if over.is_coefficient:  # the Newton step adds its precision to the data's
            least, largest = 1 / LARGEST_ARGUMENT, LARGEST_ARGUMENT
        for number in np.ravel(numbers):
            if not (abs(number) <= largest and (signed or number > least)):
                allowed = "within ±" if signed else f"above {least:g} and at most "
                raise InputError(
                    f"{what}: {name} in {form} must be {allowed}{largest:g}, not {number:g}"
                )
    return arguments


def _chosen(index: str, over: tuple[Parameter, ...], packing: Packing, what: str) -> Any:
    """The entries of a prior's arguments that are for this term or component, or for all."""
    if over[0].is_coefficient:
        terms = packing.coords[over[0].dims[0]]
        chosen = [term == index if index else term != INTERCEPT for term in terms]
        if not any(chosen):
            lacking = f"term {index!r}" if index else "slopes"
            raise InputError(f"{what}: it has no {lacking}; name one of {', '.join(terms)}")
        return ..., chosen
    if not index:
        return ...
    names = packing.coords["component"]
    if index not in names or any(each.shared or each == WEIGHTS for each in over):
        raise InputError(f"{what}: cannot be set for component {index!r} alone")
    return names.index(index)
