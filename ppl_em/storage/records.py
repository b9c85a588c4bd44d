"""A result as plain data, and back: dicts, lists, numbers, text and arrays.

A record becomes the dict of its fields, and the annotation of the field that held it says what to
build again. Where that leaves a choice, as for a method's answer, the dict says its "@kind".
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from ppl_em.bayes.draws import Draws
from ppl_em.comparison.public_json import NOT_RUN, so_far
from ppl_em.comparison.result import Result
from ppl_em.data.covariates import RegressionData
from ppl_em.data.observations import Data
from ppl_em.em.result import Estimate, Fit
from ppl_em.errors import InputError
from ppl_em.intervals.uncertainty import default_bootstrap
from ppl_em.methods.exact import Exact
from ppl_em.model.built_in import BuiltInMixture
from ppl_em.model.families import FAMILIES
from ppl_em.model.family import Family, Formulas, Words
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Packing, Parameter, Support
from ppl_em.model.priors import Distribution
from ppl_em.model.specify import Model
from ppl_em.model.uncertainty import OnDemand, Uncertainty
from ppl_em.model.user.family import Coordinates, UserPacking
from ppl_em.model.user.graph import Graph
from ppl_em.model.user.mixture import UserMixture
from ppl_em.model.words import Nouns
from ppl_em.storage.mixtures import describe_mixture, restore_mixture
from ppl_em.storage.rows import describe_column, restore_column
from ppl_em.storage.user_models import recall, worked_out

Plain = dict[str, Any]
Shared = dict[type, Any]  # what many records refer to, such as the model, and so is left out

KIND = "@kind"
ANSWERS = {"search": Fit, "estimate": Estimate, "draws": Draws, "exact": Exact}
RECORDS = ANSWERS | {"words": Words, "formulas": Formulas, "parameter": Parameter}
RECORDS |= {"regression data": RegressionData}
RECORDS |= {"own mixture": UserMixture, "own packing": UserPacking, "coordinates": Coordinates}
RECORDS |= {"graph": Graph}
CONTAINERS: dict[str, Any] = {"list": list, "pairs": dict}
# The format's key for a field, where it is not the field's name.
KEYS = {
    "written_rows": "rows",
    "distinct_rows": "lines",
    "cell_of_distinct": "owners",
    "distinct_of_row": "row_lines",
}
IF_NOT_SAVED = {"as_in_r": False}  # where that is not the field's default

_annotations = cache(get_type_hints)


def describe_result(result: Result) -> Plain:
    shared, plain = _shared(result.model), describe_model(result.model)
    if isinstance(result.mixture, UserMixture):
        plain["worked_out"] = _describe(worked_out(result, result.mixture.family.graph), {})
    for each in fields(result):
        value = getattr(result, each.name)
        if same := [name for name, answer in result.fits.items() if answer is value]:
            plain[each.name] = {KIND: "method", "name": same[0]}
        elif each.name not in plain:
            plain[each.name] = _describe(value, shared)
    return plain


def restore_result(plain: Plain, words: Nouns | None = None) -> Result:
    model = restore_model(plain).in_words(words)
    shared = _shared(model)
    known = {"model": model, "fits": _restore(plain["fits"], shared=shared)}
    if isinstance(mle := known["fits"].get("mle"), Fit):
        known["fits"]["mle"] = _with_bootstraps(mle, plain["seed"])
    for name, value in plain.items():
        if isinstance(value, dict) and value.get(KIND) == "method":
            known[name] = known["fits"][value["name"]]
    result = _record(Result, plain, shared, **known)
    if "worked_out" in plain:
        recall(result, _restore(plain["worked_out"], shared={}))
    return result


def _with_bootstraps(mle: Fit, seed: int) -> Fit:
    """Those that were not run before saving run when they are read, as they would have then."""
    if not mle.uncertainty:
        return mle
    kinds = {
        kind: partial(default_bootstrap, mle, kind, seed) if NOT_RUN in each.withheld else each
        for kind, each in mle.uncertainty.intervals.items()
    }
    return replace(mle, uncertainty=replace(mle.uncertainty, intervals=OnDemand(kinds)))


def describe_model(model: Model) -> Plain:
    return {"model": _describe(model, {Data: model.data}), "data": _describe(model.data, {})}


def restore_model(plain: Plain) -> Model:
    model = _record(Model, plain["model"], {Data: _restore(plain["data"], Data, shared={})})
    _ = model.mixture.derived  # a file's formulas are checked as a user's are
    return model


def _shared(model: Model) -> Shared:
    return {Model: model, Data: model.data, Mixture: model.mixture, Packing: model.mixture.packing}


def _describe(value: Any, shared: Shared) -> Any:
    describe = partial(_describe, shared=shared)
    match value:
        case np.generic():
            return describe(value.item())
        case None | str() | int() | float():
            return value
        case np.ndarray() if not value.dtype.hasobject:
            return value
        case tuple():
            return [*map(describe, value)]
        case list():
            return {KIND: "list", "items": describe(tuple(value))}
        case Mapping() if all(isinstance(key, str) and not key.startswith("@") for key in value):
            return {key: describe(each) for key, each in value.items()}
        case Mapping():
            return {KIND: "pairs", "items": describe(tuple(value.items()))}
        case pd.DataFrame():
            columns = [describe_column(column) for _, column in value.items()]
            return {KIND: "table", "names": describe(tuple(value.columns)), "columns": columns}
        case Support():
            return {KIND: "support", "name": value.name.lower()}
        case Uncertainty():
            value = replace(value, intervals=so_far(value))
        case BuiltInMixture():
            return describe_mixture(value, describe)
        case Family():  # all its attributes, whether or not they are fields
            return {KIND: "family", **_identity(type(value)), "attributes": describe(vars(value))}
        case Distribution():
            return {KIND: "prior", **_identity(type(value)), "arguments": describe(vars(value))}
    kind = next((kind for kind, record in RECORDS.items() if isinstance(value, record)), "")
    if not kind and not (is_dataclass(value) and _built_in(type(value))):
        raise InputError(
            f"cannot save a value of type {type(value).__name__}: "
            "a family's attributes must be numbers, text or arrays"
        )
    own = {each.name: getattr(value, each.name) for each in fields(RECORDS.get(kind, value))}
    return ({KIND: kind} if kind else {}) | {
        KEYS.get(name, name): describe(part)
        for name, part in own.items()
        if not _is_shared(part, shared)
    }


def _is_shared(value: Any, shared: Shared) -> bool:
    if isinstance(value, Packing):  # these are built anew for each prior, and always alike
        return Packing in shared
    return any(value is each for each in shared.values())


def _restore(value: Any, annotation: Any = Any, *, shared: Shared) -> Any:
    if not isinstance(value, list | dict):
        return value
    restore = partial(_restore, shared=shared)
    if get_origin(annotation) in (Union, UnionType):  # X | None
        annotation = get_args(annotation)[0]
    if annotation is Mixture and isinstance(value, dict) and value.get(KIND) != "own mixture":
        return restore_mixture(value, restore)
    *_, inner = Any, *(each for each in get_args(annotation) if each is not ...)
    match value:
        case list():
            return tuple(restore(each, inner) for each in value)
        case {"@kind": "family", "attributes": attributes}:
            family: Family = object.__new__(_defined(Family, value))  # __init__ may take anything
            vars(family).update(restore(attributes))
            return family
        case {"@kind": "prior", "arguments": arguments}:
            return _record(_defined(Distribution, value), arguments, shared)
        case {"@kind": "support", "name": name}:
            return Support[name.upper()]
        case {"@kind": "table", "names": names, "columns": columns}:
            table = pd.DataFrame(dict(enumerate(map(restore_column, columns))))
            return table.set_axis(list(restore(names)), axis=1)
        case {"@kind": kind, "items": items} if kind in CONTAINERS:
            return CONTAINERS[kind](restore(items, annotation if kind == "list" else Any))
        case {"@kind": kind}:
            return _record(RECORDS[kind], value, shared)
    if is_dataclass(annotation):
        return _record(annotation, value, shared)
    return {key: restore(each, inner) for key, each in value.items()}


def _record(record: Any, plain: Plain, shared: Shared, **known: Any) -> Any:
    """A field that was not saved is a shared one, or else takes its default."""
    annotations = _annotations(record)
    for name in [each.name for each in fields(record) if each.init and each.name not in known]:
        if (key := KEYS.get(name, name)) in plain:
            known[name] = _restore(plain[key], annotations[name], shared=shared)
        elif name in IF_NOT_SAVED:
            known[name] = IF_NOT_SAVED[name]
        elif annotations[name] in shared:
            known[name] = shared[annotations[name]]
    return record(**known)


def _built_in(cls: type) -> bool:
    return cls.__module__.startswith("ppl_em.")


def _identity(cls: type) -> Plain:
    """The name of a family or a prior, and what tells it from others of that name."""
    name = cls.name if issubclass(cls, Family) else cls.__name__
    borrowed = any(getattr(base, "name", None) == name for base in cls.__bases__)
    borrowed |= _built_in(cls) and name in FAMILIES and type(FAMILIES[name]) is not cls
    return {"name": name, "built_in": _built_in(cls), "variant": cls.__name__.lower() * borrowed}


def _descendants(base: type) -> list[type]:
    children: list[type] = base.__subclasses__()
    return [each for child in children for each in (child, *_descendants(child))]


def _defined(base: type, saved: Plain) -> Any:
    """Its latest definition. A file cannot make anything be imported."""
    for cls in reversed(_descendants(base)):
        identity = _identity(cls) | ({"variant": cls.__name__.lower()} if saved["variant"] else {})
        if identity.items() <= saved.items():
            return cls
    which = f"{saved[KIND]} {saved['name']!r}"
    if saved["variant"] not in ("", saved["name"]):
        which += f", in your variant {saved['variant']!r}"
    raise InputError(f"these results use the {which}; define or import it before loading them")
