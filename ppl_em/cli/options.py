"""Options that several commands share, in groups."""

import functools
import inspect
import shlex
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import ppl_em
from ppl_em.errors import InputError

if TYPE_CHECKING:
    from ppl_em.data.observations import Data
    from ppl_em.model.family import Family

Components = Annotated[int | None, Option(metavar="K", help="Number of components.  [default: 2]")]
Priors = Annotated[
    list[str] | None,
    Option("--prior", metavar="PRIOR", help="Such as 'p=Beta(2,2)' or 'weights=Dirichlet(4)'."),
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print only the results, as JSON.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Folder for the report and the results.")]
Refits = Annotated[
    int | None, Option("--bootstrap", metavar="N", help="Number of bootstrap refits.")
]


@dataclass
class Kind:
    family: Annotated[
        str | None,
        Option(metavar="NAME", help="binomial (the default), poisson, normal or latent-class."),
    ] = None
    shared_variance: Annotated[
        bool, Option("--shared-variance", help="One sigma for all Normal components.")
    ] = False

    def chosen(self, default: str = "binomial") -> "Family":
        from ppl_em.model.families import Normal, as_family

        family = as_family(self.family or default)
        if self.shared_variance and not isinstance(family, Normal):
            raise InputError("--shared-variance needs --family normal")
        return Normal(shared_variance=True) if self.shared_variance else family


@dataclass
class Input:
    data: Annotated[
        str, Argument(metavar="DATA", help="A file, - for standard input, or an example's name.")
    ]
    flips: Annotated[
        int | None, Option(metavar="N", help="Flips per trial, where the file has no such column.")
    ] = None
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=NAME",
            help="The column for heads, tails, flips, sequence, count, component, value, "
            "exposure or items.",
        ),
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    encoding: Annotated[str, Option(metavar="NAME", help="Such as cp1252 or utf-16.")] = "utf-8-sig"
    separator: Annotated[
        str | None, Option(metavar="MARK", help="Between columns: , ; | tab space or none.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None
    header: Annotated[bool | None, Option(help="Whether the first row names the columns.")] = None

    def read(self, kind: Kind) -> tuple["Data", "Family"]:
        """The data and the family to fit. A file wins over an example of the same name."""
        columns: dict[str, str] = {}
        for choice in self.column or ():
            role, equals, name = choice.partition("=")
            columns[role.strip()] = name
            if not equals:
                raise InputError(f"write --column as ROLE=NAME, such as heads=wins, not {choice!r}")
        if self.data in ppl_em.EXAMPLES and not Path(self.data).is_file():
            if self.flips is not None or columns:
                raise InputError("--flips and --column are for files, not for examples")
            return ppl_em.example(self.data), kind.chosen(ppl_em.EXAMPLES[self.data].family)
        family = kind.chosen()
        options = {
            name: value for name, value in vars(self).items() if name not in ("data", "column")
        }
        return ppl_em.read(self.data, family, columns=columns or None, **options), family


@dataclass
class Climb:
    start: Annotated[
        str | None,
        Option(metavar="W,P,Q", help="Run from here only: K-1 weights, then the parameters."),
    ] = None
    fix: Annotated[
        list[str] | None, Option(metavar="NAME", help="Hold this, such as weights, at its start.")
    ] = None
    starts: Annotated[int | None, Option(metavar="N", help="Number of random starts.")] = None
    steps: Annotated[int | None, Option(metavar="N", help="Stop after N plain EM steps.")] = None
    stop: Annotated[
        str,
        Option(metavar="RULE", help="distance to the maximum, change in the parameters, or gain."),
    ] = "distance"
    tolerance: Annotated[float, Option(metavar="X", help="The stopping rule's threshold.")] = 1e-8
    trace: Annotated[bool, Option("--trace", help="Take plain steps, and print each.")] = False

    def options(self) -> dict[str, Any]:
        """The keyword options for the library, without those left at their defaults."""
        defaults = vars(Climb())
        given = {name: value for name, value in vars(self).items() if value != defaults[name]}
        if given.pop("trace", False):
            given["accelerate"] = False
        return given


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take whole groups: Typer sees their fields, and the command the dataclasses."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, tuple[Any, list[str]]] = {}
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            members = inspect.signature(parameter.annotation).parameters  # type: ignore[arg-type]
            groups[parameter.name] = parameter.annotation, list(members)
            parameters += members.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        for name, (group, members) in groups.items():
            given[name] = group(**{member: given.pop(member) for member in members})
        try:
            command(**given)
        except KeyboardInterrupt:
            raise typer.Abort from None

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {each.name: each.annotation for each in parameters}
    return flat


def command_line(context: typer.Context) -> str:
    """The command that repeats this run, without the options that only say where output goes."""
    words = ["ppl-em", str(context.info_name)]
    for parameter in context.command.params:
        value, flag = context.params[str(parameter.name)], parameter.opts[0]
        unchanged = value == parameter.default or value in (None, (), [])
        if flag in ("--out", "--json") or (unchanged and flag != "--seed"):
            continue
        if not flag.startswith("--"):
            words.append(value)
        elif isinstance(value, bool):
            words.append(flag if value else parameter.secondary_opts[0])
        else:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [flag, str(each)]
    return shlex.join(words)
