"""What a study is to do: every option that can change its numbers, checked and in one form."""

from __future__ import annotations

import re
import shlex
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.methods import DEFAULT, Methods, as_methods
from ppl_em.methods.job import Method
from ppl_em.model.families import as_family
from ppl_em.model.family import Family
from ppl_em.model.notation import Numbers, Priors, as_texts, parse_numbers, parse_params
from ppl_em.model.simulate import simulate, simulated_family
from ppl_em.model.symbols import listed_entries
from ppl_em.model.words import Nouns

MOST_SETTINGS = 500


class StudyOptions(TypedDict, total=False):
    """The keyword options of a study, which are also the keys of its TOML file."""

    # The grid: one value or several of each
    trials: int | Sequence[int]
    flips: int | Sequence[int]
    separation: float | Sequence[float]  # between the outermost components
    prior: Priors  # those for the same parameter are alternatives; the others combine
    # The model
    family: str | Family
    shared_variance: bool
    components: int
    items: int
    answers: int | Sequence[int]  # of each item
    columns: int  # of Normal data
    covariance: str
    exposure: float
    fix: str | Sequence[str]  # parameters fixed at the truth
    # The work
    replicates: int  # data sets for each setting
    methods: Methods
    starts: int
    bootstrap: int  # refits of each kind
    quick: bool  # leave out the profile and bootstrap intervals
    chains: int
    draws: int
    retry: bool  # sample again, harder, where the diagnostics ask for it
    calibrate: int  # further data sets for each setting, with truths drawn from the prior
    true_prior: Priors  # draw those truths from this prior instead, to see calibration fail
    seed: int
    words: Nouns  # for the report alone, so no part of the plan


@dataclass(frozen=True)
class Plan:
    family: Family
    truth: Numbers = "0.4,0.3,0.7"
    components: int | None = None
    items: int | None = None
    answers: tuple[int, ...] | None = None
    columns: int | None = None
    exposure: float = 1.0
    fix: tuple[str, ...] = ()
    trials: tuple[int, ...] = (100,)
    flips: tuple[int, ...] = (10,)
    separation: tuple[float, ...] = ()
    prior: tuple[str, ...] = ()
    replicates: int = 100
    methods: tuple[Method, ...] = as_methods(DEFAULT)
    starts: int = 30
    bootstrap: int | None = None
    quick: bool = False
    chains: int = 2
    draws: int = 1_000
    retry: bool = True
    calibrate: int = 0
    true_prior: tuple[str, ...] = ()
    seed: int = DEFAULT_SEED

    @property
    def priors(self) -> list[str]:
        """The priors of the grid. Those that name the same parameter are alternatives."""
        groups: list[tuple[set[str], list[str]]] = []
        for text in self.prior:
            targets = {re.split("[=~]", "".join(part.split()))[0] for part in text.split(";")}
            rivals = next((texts for named, texts in groups if named & targets), None)
            if rivals is None:
                groups.append((targets, rivals := []))
            rivals.append(text)
        return ["; ".join(parts) for parts in product(*(texts for _, texts in groups))]

    def to_json(self) -> dict[str, Any]:
        names = tuple(method.name for method in self.methods)
        attributes = {
            name: np.asarray(value, object).tolist() for name, value in vars(self.family).items()
        }
        return attributes | vars(self) | {"family": self.family.name, "methods": names}

    def command(self) -> str:
        """The command that repeats this study."""
        defaults = Plan(as_family("binomial")).to_json() | {"shared_variance": False}
        words = ["ppl-em", "study"]
        for name, value in self.to_json().items():
            flag = "--" + name.replace("_", "-")
            if value == defaults.get(name) and name not in ("truth", "seed"):
                continue
            if isinstance(value, bool):
                words.append(flag if value else f"--no-{name}")
            elif name in ("prior", "true_prior", "fix"):
                words += [word for each in value for word in (flag, each)]
            else:
                words += [flag, ",".join(map(str, np.atleast_1d(value)))]
        return shlex.join(words)


def read_plan(path: Path) -> dict[str, Any]:
    """The options in a TOML file."""
    try:
        options = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file: {error}") from None
    options = {name.replace("-", "_"): value for name, value in options.items()}
    known = ["truth", *StudyOptions.__annotations__]
    if unknown := options.keys() - set(known):
        raise InputError(f"{path}: unknown key {min(unknown)!r}; choose from {', '.join(known)}")
    return options


def make_plan(**options: Any) -> Plan:
    """Check the options, and write them so that the same study always gives an equal plan."""
    options = {name: value for name, value in options.items() if value is not None}
    if unknown := options.keys() - {"truth", *StudyOptions.__annotations__}:
        raise TypeError(f"unexpected option {min(unknown)!r}")
    for name, value in options.items():
        try:
            options[name] = CHECKS.get(name, lambda given: given)(value)
        except (TypeError, ValueError) as error:
            reason = error if isinstance(error, InputError) else f"cannot use {value!r}"
            raise InputError(f"{name}: {str(reason).removeprefix(name).lstrip(': ')}") from None
    family = options.pop("family", as_family("binomial"))
    if options.pop("shared_variance", False):
        if "shared_variance" not in (each.name for each in fields(family)):
            raise InputError("shared_variance needs the normal family")
        family = replace(family, shared_variance=True)
    items, answers, columns = (options.get(name) for name in ("items", "answers", "columns"))
    covariance = options.pop("covariance", None)
    family = simulated_family(family, options.get("truth", ""), items, answers, columns, covariance)
    if family.answers:
        options["answers"] = tuple(map(len, family.answers))
    plan = Plan(family, **options)

    if plan.true_prior and not plan.calibrate:
        raise InputError("true_prior is for calibration; say how many data sets to calibrate on")
    axes = (plan.trials, plan.flips, plan.separation or [None], plan.priors)
    settings = prod(map(len, axes))
    if settings > MOST_SETTINGS:
        raise InputError(f"the grid has {settings:,} settings; the most is {MOST_SETTINGS}")
    within_limit("replicates", settings * (plan.replicates + plan.calibrate))
    return _with_plain_truth(plan)


def _with_plain_truth(plan: Plan) -> Plan:
    """The plan with its truth as text, from which the number of components follows."""
    design: Any = {"items": plan.items, "columns": plan.columns, "components": plan.components}
    try:
        columns = simulate(plan.truth, 1, family=plan.family, **design).columns
    except (TypeError, ValueError, LookupError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"truth: cannot use {plan.truth!r}; write it like 0.4,0.3,0.7") from None
    for name in ("flips", "exposure"):
        if name not in columns and getattr(plan, name) != getattr(Plan, name):
            raise InputError(f"{name} means nothing for the {plan.family.name} family")
    truth = parse_params(plan.truth, plan.family, len(columns), plan.components, "truth")
    packing = plan.family.packing([""] * len(truth["weights"]), columns)
    numbers = packing.pack(truth)[listed_entries(packing)]
    items = len(columns) if plan.family.layout == "latent-class" else None
    several = len(columns) if plan.family.layout == "normal" and len(columns) > 1 else None
    text = ",".join(f"{number:.15g}" for number in numbers)
    return replace(plan, truth=text, components=None, items=items, columns=several)


def _numbers(given: Any) -> list[float]:
    numbers = parse_numbers(given, "") if isinstance(given, str) else np.ravel(given).astype(float)
    if not len(numbers) or not np.isfinite(numbers).all():
        raise ValueError(given)
    return sorted({float(each) for each in numbers})


def _sizes(limit: str) -> Callable[[Any], tuple[int, ...]]:
    def check(given: Any) -> tuple[int, ...]:
        sizes: list[Any] = [int(each) if each.is_integer() else each for each in _numbers(given)]
        return tuple(within_limit(limit, each) for each in sizes)

    return check


def _count(limit: str, least: int = 1) -> Callable[[Any], int]:
    return lambda given: within_limit(limit, given, least)


def _texts(given: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str.strip, as_texts(given))))


def _switch(given: Any) -> bool:
    if not isinstance(given, bool):
        raise InputError(f"must be true or false, not {given!r}")
    return given


CHECKS: dict[str, Callable[[Any], Any]] = {
    "family": as_family,
    "trials": _sizes("rows"),
    "flips": _sizes("flips"),
    "separation": lambda given: tuple(_numbers(given)),
    "exposure": float,
    "methods": as_methods,
    "calibrate": _count("replicates", 0),
    "chains": _count("chains", 2),
    "draws": _count("draws", 20),
    **dict.fromkeys(("prior", "true_prior", "fix"), _texts),
    **dict.fromkeys(("shared_variance", "quick", "retry"), _switch),
    **{name: _count(name) for name in ("components", "items", "columns", "replicates", "starts")},
    **{name: _count(name, 0) for name in ("bootstrap", "seed")},
}
