"""Options that several commands share. Each is named after its keyword in the Python API."""

import os
import re
import shlex
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click

import ppl_em
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED

Options = dict[str, Any]
Decorator = Callable[[Any], Any]


def _path(text: str | Path) -> Path:
    if text == "":  # as an unset shell variable gives; Path would make it the current folder
        raise ValueError("the name is empty; write . for the current folder")
    return Path(os.path.expanduser(text))  # Windows' shells leave ~ to the program


def option(name: str, metavar: str, help: str, **settings: Any) -> Decorator:
    return click.option(name, metavar=metavar, help=help, **settings)


PATH = click.types.FuncParamType(_path)
repeatable = partial(option, multiple=True)
number = partial(click.option, type=int, metavar="N")
flag = partial(click.option, is_flag=True)


def group(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, each: each(inner), reversed(options), command)


COMPONENTS = number("--components", metavar="K", help="Number of components.  [default: 2]")
PRIOR = repeatable("--prior", "PRIOR", "Such as 'p=Beta(2,2)' or 'weights=Dirichlet(4)'.")
START = option("--start", "W,P,Q", "Run from here: K-1 weights, then the parameters.")
FIX = repeatable(
    "--fix", "NAME[=X]", "Hold this at a value, as in 'rate[1]=0'; or, as in weights, at its start."
)
QUANTITY = repeatable("--quantity", "NAME=FORMULA", "Estimate this too, such as 'gap=p[2]-p[1]'.")
SYMBOLS = option("--symbols", "π,P,Q", "Your book's symbol for each value of --start.")
WORDS = repeatable(
    "--words",
    "OURS=YOURS",
    "Your nouns for the sentences and axes, such as heads=boy,trial=family.",
)
METHODS = option(
    "--methods",
    "A,B",
    "Also hard-em, vb, advi, gibbs, exact, or all.  [default: mle,map,posterior]",
)
TRUTH = option("--truth", "W,P,Q", "K-1 weights, then the parameters.  [default: 0.4,0.3,0.7]")
SHAPE = group(
    option("--exposure", "X", "Of each Poisson row.  [default: 1]", type=float),
    number("--items", help="Items, for latent classes."),
    option("--answers", "N,N", "How many answers each item has.  [default: yes and no]"),
    number("--columns", help="Columns of Normal data.  [default: 1]"),
)
BOOTSTRAP = number("--bootstrap", help="Number of bootstrap refits.")
SEED = number("--seed", default=DEFAULT_SEED, show_default=True, help="Fixes all that is random.")
JSON = flag("--json", "as_json", help="Print only the results, as JSON.")
DETAILS = flag("--details", help="Also print all that is left out by default.")
OUT = option("--out", "DIR", "Folder for the report and the results.", type=PATH)

FAMILY = group(
    option(
        "--family",
        "NAME",
        "binomial (the default), poisson, negative-binomial, normal or latent-class.",
    ),
    flag("--shared-variance", help="One sigma for all Normal components."),
    option(
        "--covariance",
        "KIND",
        "Of several Normal columns: full (the default), tied, diag or spherical.",
    ),
)
READING = "flips missing drop_missing sheet encoding separator decimal header unlabelled"
SOURCE = group(
    option("--sheet", "NAME", "The sheet of a workbook."),
    option("--encoding", "NAME", "Such as cp1252 or utf-16.  [default: utf-8]"),
)
FILE = group(
    number("--flips", help="Flips per trial, where the file has no such column."),
    repeatable(
        "--column",
        "ROLE=NAME",
        "The column for heads, tails, flips, sequence, count, component, value (a,b for "
        "several), exposure or items (A,B,C); or subject, item and answer for long form.",
    ),
    repeatable("--missing", "CODE", "Stands for a missing value, such as -99."),
    flag("--drop-missing", default=None, help="Leave out rows that lack a value that is needed."),
    SOURCE,
    option("--separator", "MARK", "Between columns: , ; | tab space or none."),
    option("--decimal", "MARK", "The decimal mark: . or ,"),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    option("--unlabelled", "LABEL", "The label for an unknown component.  [default: -1]"),
)
DATA = group(click.argument("data"), FAMILY, FILE)


def _only_one(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> str | None:
    if len(set(texts)) > 1:  # click would keep the last, and so fit another model
        raise InputError(f"give {option.opts[0]} once, as in {' + '.join(texts)!r}")
    return texts[0] if texts else None


formula = partial(repeatable, callback=_only_one)
COVARIATES = group(
    formula(
        "--varying", "FORMULA", "Covariates with a coefficient for each component: 'x + log(z)'."
    ),
    formula("--shared", "FORMULA", "Covariates with one coefficient for all components."),
    formula("--weights-by", "FORMULA", "Covariates on which the weights depend."),
    option("--group", "COLUMN", "Rows that share one hidden component."),
    flag("--zero-inflated", default=None, help="Add a first component that always gives 0."),
)
CLIMB = group(
    START,
    FIX,
    QUANTITY,
    SYMBOLS,
    WORDS,
    number("--starts", help="Number of random starts."),
    number("--steps", help="Stop after N plain EM steps."),
    flag("--trace", help="Take plain steps, and print each."),
    option(
        "--stop",
        "RULE",
        "distance to the maximum (the default), change in the parameters, or gain.",
    ),
    option("--tolerance", "X", "Of that rule.  [default: 1e-8]", type=float),
)
MODEL = group(COMPONENTS, PRIOR, DATA, COVARIATES)
SAMPLING = group(
    number("--chains", help="Number of chains.  [default: 4]"),
    number("--draws", help="Draws in each chain, at first.  [default: 1000]"),
)
DATA_HELP = "DATA is a file, - for standard input, the name of an example, or flips: HHH,HTH."


def given(options: Options) -> Options:
    """The options that were set, so that the library's own defaults apply to the rest."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def take_family(options: Options, default: str = "binomial") -> "ppl_em.Family":
    """Remove FAMILY's options, and give the family that they name."""
    from ppl_em.model.families import Normal, as_family

    family = as_family(options.pop("family") or default)
    if not options.pop("shared_variance"):
        return family
    if not isinstance(family, Normal):
        raise InputError("--shared-variance needs --family normal")
    return Normal(shared_variance=True)


def take_reading(options: Options) -> Options:
    """Remove FILE's options, and give them as the keywords of `read`."""
    reading = given({name: options.pop(name) for name in READING.split()})
    for choice in options.pop("column"):
        role, equals, name = choice.partition("=")
        if not equals:
            raise InputError(f"write --column as ROLE=NAME, such as heads=wins, not {choice!r}")
        role, chosen = role.strip(), reading.setdefault("columns", {})
        if chosen.setdefault(role, name) != name:
            raise InputError(
                f"--column {role}= is given twice, as {chosen[role]!r} and {name!r}; "
                "items, sequence and value take several as A,B,C"
            )
    return reading


def take_data(options: Options) -> "ppl_em.Data":
    """Remove DATA's options and read the data, leaving the `family` to fit among the options."""
    from ppl_em.data.covariates import with_covariates
    from ppl_em.data.examples import is_example
    from ppl_em.data.formulas import RegressionFormulas

    source, reading = options.pop("data"), take_reading(options)
    formulas = RegressionFormulas.among(options)
    if not is_example(source):
        options["family"] = take_family(options)
        if formulas:
            reading["columns"] = reading.get("columns", {}) | formulas.roles
        return ppl_em.read(source, options["family"], **reading)
    if reading:
        raise InputError(f"{source} is a built-in example, and takes no options for reading files")
    options["family"] = take_family(options, ppl_em.EXAMPLES[source].family)
    return with_covariates(ppl_em.example(source), formulas) if formulas else ppl_em.example(source)


def command_line() -> str:
    """The command that repeats this run, without the options that only say where output goes."""
    context = click.get_current_context()
    words = ["ppl-em", str(context.info_name), context.params["data"]]
    for each in context.command.params:
        value, name = context.params.get(str(each.name)), each.opts[0]
        if value is None or name in ("data", "--out", "--details", "--json"):
            continue
        if isinstance(value, bool):
            words += [name] if value else each.secondary_opts
        else:
            for one in value if isinstance(value, tuple) else [value]:
                words += [name, str(one)]
    # A byte that is not UTF-8 cannot go into a report, so it is spelled as the shell spells it.
    return re.sub(
        "[\udc80-\udcff]", lambda byte: rf"'$'\x{ord(byte[0]) & 0xFF:x}''", shlex.join(words)
    )
