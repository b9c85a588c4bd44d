"""What a study is to do: every option that can change its numbers, checked and in one form."""

import re
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from ppl_em.data.observations import Data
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
BINOMIAL = as_family("binomial")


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
    family: Family = BINOMIAL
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

    def simulate(self, truth: Numbers, trials: int, flips: int, seed: int) -> Data:
        shape: Any = {"items": self.items, "columns": self.columns, "components": self.components}
        return simulate(
            truth,
            trials,
            family=self.family,
            flips=flips,
            exposure=self.exposure,
            seed=seed,
            **shape,
        )

    def to_json(self) -> dict[str, Any]:
        names = tuple(method.name for method in self.methods)
        attributes = {
            name: np.asarray(value, object).tolist()
            for name, value in vars(self.family).items()
            if name != "blanks"  # it follows from the data, and is no option
        }
        return attributes | vars(self) | {"family": self.family.name, "methods": names}

    def command(self) -> str:
        """The command that repeats this study."""
        defaults = Plan().to_json() | {"shared_variance": False}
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
    for name, value in options.items():
        try:
            options[name] = _checked(name, value)
        except (TypeError, ValueError) as error:
            reason = error if isinstance(error, InputError) else f"cannot use {value!r}"
            raise InputError(f"{name}: {str(reason).removeprefix(name).lstrip(': ')}") from None
    family = options.pop("family", BINOMIAL)
    if options.pop("shared_variance", False):
        if not hasattr(family, "shared_variance"):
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
    settings = prod(map(len, (plan.trials, plan.flips, plan.separation or [None], plan.priors)))
    if settings > MOST_SETTINGS:
        raise InputError(f"the grid has {settings:,} settings; the most is {MOST_SETTINGS}")
    within_limit("replicates", settings * (plan.replicates + plan.calibrate))
    return _with_plain_truth(plan)


def _with_plain_truth(plan: Plan) -> Plan:
    """The plan with its truth as text, from which the number of components follows."""
    try:
        columns = plan.simulate(plan.truth, 1, 1, seed=0).columns
    except InputError:
        raise
    except (TypeError, ValueError, LookupError):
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


def _checked(name: str, given: Any) -> Any:
    match name:
        case "family":
            return as_family(given)
        case "methods":
            return as_methods(given)
        case "exposure":
            return float(given)
        case "separation":
            return _numbers(given)
        case "trials" | "flips":
            sizes: list[Any] = [
                int(each) if each.is_integer() else each for each in _numbers(given)
            ]
            return tuple(within_limit("rows" if name == "trials" else name, each) for each in sizes)
        case "prior" | "true_prior" | "fix":
            return tuple(dict.fromkeys(map(str.strip, as_texts(given))))
        case "shared_variance" | "quick" | "retry" if not isinstance(given, bool):
            raise InputError(f"must be true or false, not {given!r}")
        case "calibrate":
            return within_limit("replicates", given, least=0)
        case "components" | "items" | "columns" | "replicates" | "starts":
            return within_limit(name, given)
        case "bootstrap" | "seed" | "chains" | "draws":
            return within_limit(name, given, least=0)
    return given


def _numbers(given: Any) -> tuple[float, ...]:
    numbers = parse_numbers(given, "") if isinstance(given, str) else np.ravel(given).astype(float)
    if not len(numbers) or not np.isfinite(numbers).all():
        raise ValueError(given)
    return tuple(np.unique(numbers).tolist())
