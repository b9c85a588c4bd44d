"""The calls of `calls.py` as Python text, with the source of the functions that they call.

The text holds only our own words, a family's names and numbers. For a built-in family, making it
does not load PyMC.
"""

import ast
import inspect
import re
import textwrap
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np

from ppl_em.bayes.calls import Call, Calls, Name
from ppl_em.errors import InputError
from ppl_em.model.family import Family

LIBRARIES = ("arviz", "numpy", "pandas", "pymc", "pytensor", "scipy", "xarray")  # for a script
WIDTH = 100
SMALL = 50  # PyTensor keeps a small whole number in one byte, where sums of larger ones overflow


def block(calls: Calls) -> str:
    """The `with pm.Model()` block."""
    lines = ["with pm.Model(coords=coords) as model:"]
    for result, call in calls.lines:
        opening = f"    {result} = {call.function}(" if result else f"    {call.function}("
        arguments = _arguments(call)
        line = f"{opening}{', '.join(arguments)})"
        several = [opening, *(f"        {each}," for each in arguments), "    )"]
        lines += [line] if len(line) <= WIDTH else several
    return "\n".join(lines)


def functions(code: str, file: str) -> list[str]:
    """The source of those functions in one of our files that this code calls."""
    text = files(__package__).joinpath(file).read_text("utf-8")
    return [
        str(ast.get_source_segment(text, each))
        for each in ast.parse(text).body
        if isinstance(each, ast.FunctionDef) and re.search(rf"(?<![\w.]){each.name}\(", code)
    ]


def _arguments(call: Call) -> list[str]:
    return [*map(written, call.arguments), *(f"{k}={written(x)}" for k, x in call.keywords.items())]


def written(x: Any) -> str:
    """Numbers are written to their last digit."""
    match x:
        case Name():
            return x.text
        case Call():
            return f"{x.function}({', '.join(_arguments(x))})"
        case dict():
            return "{" + ", ".join(f"{written(k)}: {written(each)}" for k, each in x.items()) + "}"
        case list():
            return f"[{', '.join(map(written, x))}]"
        case tuple():
            return written(x[0]) if len(x) == 1 else f"({', '.join(map(written, x))})"
        case str() if x.isidentifier():
            return f'"{x}"'
        case np.ndarray() if x.ndim < 2 and (x == x.round()).all() and (abs(x) < SMALL).all():
            return repr(x.astype(int).tolist())
        case np.ndarray():
            text = repr(x.tolist()).replace("nan", "np.nan")
            return f"np.array({text})" if x.ndim else text
    return repr(x)


def own_distribution(family: Family) -> str:
    """A copy of the function that a user's family registered, if it can stand alone."""
    from ppl_em.bayes.distributions import pymc_distribution  # this loads PyMC

    function = pymc_distribution.dispatch(type(family))
    refusal = f"cannot write a script for the {family.name} family, though pymc_model serves it"
    if function is pymc_distribution.dispatch(object):
        raise InputError(
            f"cannot write a script for the {family.name} family until its PyMC distribution is "
            "named with @ppl_em.pymc_distribution.register"
        )
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
        assert isinstance(definition, ast.FunctionDef)
    except (OSError, SyntaxError, TypeError, ValueError, AssertionError):
        raise InputError(f"{refusal}: its PyMC distribution is not a def in a file") from None
    own, *others = (argument.arg for argument in definition.args.args)
    outside = inspect.getclosurevars(function)
    outside_names = {**function.__globals__, **outside.nonlocals, own: family}
    code = "\n".join(map(ast.unparse, definition.body))
    used = {x.id for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Name)}
    used -= set(function.__code__.co_varnames) - {own}
    lines = []
    for name in sorted(used & outside_names.keys()):
        value = outside_names[name]
        if inspect.ismodule(value) and value.__name__.partition(".")[0] in LIBRARIES:
            if name not in ("np", "pm"):
                lines.append(f"import {value.__name__} as {name}")
        elif name == own:
            # What it reads from the family is written in as numbers.
            code = re.sub(rf"\b{own}\.(\w+)(\(\))?", partial(_setting, family), code)
            if re.search(rf"\b{own}\b", code):
                raise InputError(f"{refusal}: its PyMC distribution needs more of it than numbers")
        elif isinstance(value, int | float):
            lines.append(f"{name} = {np.asarray(value).tolist()}")
        else:
            raise InputError(f"{refusal}: its PyMC distribution uses {name}, from outside PyMC")
    body = textwrap.indent("\n".join([*lines, code]), "    ")
    return f"def distribution({', '.join(others)}):\n{body}"


def _setting(family: Family, match: re.Match[str]) -> str:
    value = getattr(family, match[1], None)
    value = np.asarray(value() if match[2] and callable(value) else value)
    if value.dtype.kind not in "biuf" or not np.isfinite(value).all():
        return match[0]
    if value.ndim:
        return f"np.array({value.tolist()})"
    return f"({value})" if value < 0 else str(value)
