"""Options that several commands share. Each is named after its keyword in the Python API."""

import os
import re
import shlex
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ppl_em
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED

if TYPE_CHECKING:
    from ppl_em.data.observations import Data
    from ppl_em.model.family import Family

Options = dict[str, Any]
Decorator = Callable[[Any], Any]


def _path(text: str | Path) -> Path:
    if text == "":  # as an unset shell variable gives; Path would make it the current folder
        raise ValueError("the name is empty; write . for the current folder")
    return Path(os.path.expanduser(text))  # Windows' shells leave ~ to the program


PATH = click.types.FuncParamType(_path)
number = partial(click.option, type=int, metavar="N")
flag = partial(click.option, is_flag=True)


def group(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, each: each(inner), reversed(options), command)


COMPONENTS = number("--components", metavar="K", help="Number of components.  [default: 2]")
PRIOR = click.option(
    "--prior",
    multiple=True,
    metavar="PRIOR",
    help="Such as 'p=Beta(2,2)' or 'weights=Dirichlet(4)'.",
)
START = click.option(
    "--start", metavar="W,P,Q", help="Run from here: K-1 weights, then the parameters."
)
FIX = click.option(
    "--fix",
    multiple=True,
    metavar="NAME[=X]",
    help="Hold this at a value, as in 'rate[1]=0'; or, as in weights, at its start.",
)
QUANTITY = click.option(
    "--quantity",
    multiple=True,
    metavar="NAME=FORMULA",
    help="Estimate this too, such as 'gap=p[2]-p[1]'.",
)
SYMBOLS = click.option(
    "--symbols", metavar="π,P,Q", help="Your book's symbol for each value of --start."
)
WORDS = click.option(
    "--words",
    multiple=True,
    metavar="OURS=YOURS",
    help="Your nouns for the sentences and axes, such as heads=boy,trial=family.",
)
METHODS = click.option(
    "--methods",
    metavar="A,B",
    help="Also hard-em, vb, advi, gibbs, exact, or all.  [default: mle,map,posterior]",
)
TRUTH = click.option(
    "--truth", metavar="W,P,Q", help="K-1 weights, then the parameters.  [default: 0.4,0.3,0.7]"
)
SHAPE = group(
    click.option("--exposure", type=float, metavar="X", help="Of each Poisson row.  [default: 1]"),
    number("--items", help="Items, for latent classes."),
    click.option(
        "--answers", metavar="N,N", help="How many answers each item has.  [default: yes and no]"
    ),
    number("--columns", help="Columns of Normal data.  [default: 1]"),
)
BOOTSTRAP = number("--bootstrap", help="Number of bootstrap refits.")
SEED = number("--seed", default=DEFAULT_SEED, show_default=True, help="Fixes all that is random.")
JSON = flag("--json", "as_json", help="Print only the results, as JSON.")
DETAILS = flag("--details", help="Also print all that is left out by default.")
OUT = click.option("--out", type=PATH, metavar="DIR", help="Folder for the report and the results.")

FAMILY = group(
    click.option(
        "--family",
        metavar="NAME",
        help="binomial (the default), poisson, negative-binomial, normal or latent-class.",
    ),
    flag("--shared-variance", help="One sigma for all Normal components."),
    click.option(
        "--covariance",
        metavar="KIND",
        help="Of several Normal columns: full (the default), tied, diag or spherical.",
    ),
)
READING = (
    "flips",
    "missing",
    "drop_missing",
    "sheet",
    "encoding",
    "separator",
    "decimal",
    "header",
    "unlabelled",
)
SOURCE = group(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16.  [default: utf-8]"),
)
FILE = group(
    number("--flips", help="Flips per trial, where the file has no such column."),
    click.option(
        "--column",
        multiple=True,
        metavar="ROLE=NAME",
        help="The column for heads, tails, flips, sequence, count, component, value (a,b for "
        "several), exposure or items (A,B,C); or subject, item and answer for long form.",
    ),
    click.option(
        "--missing", multiple=True, metavar="CODE", help="Stands for a missing value, such as -99."
    ),
    flag("--drop-missing", default=None, help="Leave out rows that lack a value that is needed."),
    SOURCE,
    click.option("--separator", metavar="MARK", help="Between columns: , ; | tab space or none."),
    click.option("--decimal", metavar="MARK", help="The decimal mark: . or ,"),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option(
        "--unlabelled", metavar="LABEL", help="The label for an unknown component.  [default: -1]"
    ),
)
DATA = group(click.argument("data"), FAMILY, FILE)


def _only_one(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> str | None:
    if len(set(texts)) > 1:  # click would keep the last, and so fit another model
        raise InputError(f"give {option.opts[0]} once, as in {' + '.join(texts)!r}")
    return texts[0] if texts else None


formula = partial(click.option, metavar="FORMULA", multiple=True, callback=_only_one)
COVARIATES = group(
    formula("--varying", help="Covariates with a coefficient for each component: 'x + log(z)'."),
    formula("--shared", help="Covariates with one coefficient for all components."),
    formula("--weights-by", help="Covariates on which the weights depend."),
    click.option("--group", metavar="COLUMN", help="Rows that share one hidden component."),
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
    click.option(
        "--stop",
        metavar="RULE",
        help="distance to the maximum (the default), change in the parameters, or gain.",
    ),
    click.option("--tolerance", type=float, metavar="X", help="Of that rule.  [default: 1e-8]"),
)
DATA_HELP = "DATA is a file, - for standard input, the name of an example, or flips: HHH,HTH."


def given(options: Options) -> Options:
    """The options that were set, so that the library's own defaults apply to the rest."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def take_family(options: Options, default: str = "binomial") -> "Family":
    """Remove FAMILY's options, and give the family that they name."""
    from ppl_em.model.families import Normal, as_family

    family, shared = as_family(options.pop("family") or default), options.pop("shared_variance")
    if shared and not isinstance(family, Normal):
        raise InputError("--shared-variance needs --family normal")
    return Normal(shared_variance=True) if shared else family


def take_reading(options: Options) -> Options:
    """Remove FILE's options, and give them as the keywords of `read`."""
    from ppl_em.data.roles import SEVERAL

    reading = given({name: options.pop(name) for name in READING})
    for choice in options.pop("column"):
        role, equals, name = choice.partition("=")
        if not equals:
            raise InputError(f"write --column as ROLE=NAME, such as heads=wins, not {choice!r}")
        role, chosen = role.strip(), reading.setdefault("columns", {})
        if chosen.setdefault(role, name) != name:
            several = f"; list several as {role}=A,B,C" if role in SEVERAL else ""
            raise InputError(
                f"--column {role}= is given twice, as {chosen[role]!r} and {name!r}{several}"
            )
    return reading


def take_data(options: Options) -> "Data":
    """Remove DATA's options and read the data, leaving the `family` to fit among the options."""
    from ppl_em.data.covariates import with_covariates
    from ppl_em.data.examples import is_example
    from ppl_em.data.formulas import RegressionFormulas

    source, reading = options.pop("data"), take_reading(options)
    if is_example(source):
        if reading:
            raise InputError(
                f"{source} is a built-in example, and takes no options for reading files"
            )
        options["family"] = take_family(options, ppl_em.EXAMPLES[source].family)
        formulas, data = RegressionFormulas.among(options), ppl_em.example(source)
        return with_covariates(data, formulas) if formulas else data
    options["family"] = take_family(options)
    if formulas := RegressionFormulas.among(options):
        reading["columns"] = reading.get("columns", {}) | formulas.roles
    return ppl_em.read(source, options["family"], **reading)


def command_line() -> str:
    """The command that repeats this run, without the options that only say where output goes."""
    context = click.get_current_context()
    words, settings = ["ppl-em", str(context.info_name)], given(context.params)
    for parameter in context.command.params:
        if parameter.name not in settings or parameter.name in ("out", "details", "as_json"):
            continue
        value, name = settings[str(parameter.name)], parameter.opts[0]
        if isinstance(parameter, click.Argument):
            words.insert(2, value)
        elif isinstance(value, bool):
            words += [name] if value else parameter.secondary_opts
        else:
            for each in value if isinstance(value, tuple) else [value]:
                words += [name, str(each)]
    # A byte that is not UTF-8 cannot go into a report, so it is spelled as the shell spells it.
    return re.sub(
        "[\udc80-\udcff]", lambda byte: rf"'$'\x{ord(byte[0]) & 0xFF:x}''", shlex.join(words)
    )
