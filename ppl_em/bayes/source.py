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


def functions(calls: Calls) -> str:
    """The source of the functions that these calls need."""
    code, found = block(calls), []
    if calls.grouped:
        code += " side_by_side()"
    for file in ("priors.py", "model.py"):
        text = files(__package__).joinpath(file).read_text("utf-8")
        for each in ast.parse(text).body:
            if isinstance(each, ast.FunctionDef) and re.search(rf"(?<![\w.]){each.name}\(", code):
                found.append(str(ast.get_source_segment(text, each)))
    if not calls.built_in:
        found.append(_own_distribution(calls.plain))
    return "\n\n\n".join(found)


def _arguments(call: Call) -> list[str]:
    return [
        *map(_written, call.arguments),
        *(f"{k}={_written(x)}" for k, x in call.keywords.items()),
    ]


def _written(x: Any) -> str:
    """Numbers are written to their last digit."""
    match x:
        case Name():
            return x.text
        case Call():
            return f"{x.function}({', '.join(_arguments(x))})"
        case dict():
            return (
                "{" + ", ".join(f"{_written(k)}: {_written(each)}" for k, each in x.items()) + "}"
            )
        case list():
            return f"[{', '.join(map(_written, x))}]"
        case tuple():
            return _written(x[0]) if len(x) == 1 else f"({', '.join(map(_written, x))})"
        case str() if x.isidentifier():
            return f'"{x}"'
        case np.ndarray() if x.ndim < 2 and (x == x.round()).all() and (abs(x) < SMALL).all():
            return repr(x.astype(int).tolist())
        case np.ndarray():
            text = repr(x.tolist()).replace("nan", "np.nan")
            return f"np.array({text})" if x.ndim else text
    return repr(x)


def _own_distribution(family: Family) -> str:
    """A copy of the function that a user's family registered, if it can stand alone."""
    from ppl_em.bayes.distributions import pymc_distribution  # this loads PyMC

    function = pymc_distribution.dispatch(type(family))
    refusal = f"cannot write a script for the {family.name} family: its PyMC distribution"
    if function is pymc_distribution.dispatch(object):
        raise InputError(f"{refusal} must be named with @ppl_em.pymc_distribution.register")
    try:
        definition: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        own, *others = (argument.arg for argument in definition.args.args)
    except (OSError, SyntaxError, TypeError, AttributeError):
        raise InputError(f"{refusal} is not a def in a file") from None
    # What it reads from the family is written in as numbers.
    code = re.sub(
        rf"\b{own}\.(\w+)(\(\))?", partial(_setting, family), ast.unparse(definition.body)
    )
    outside = {**function.__globals__, **inspect.getclosurevars(function).nonlocals, own: family}
    used = {x.id for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Name)}
    for name in sorted(used.difference(function.__code__.co_varnames[1:]) & outside.keys()):
        value = outside[name]
        if inspect.ismodule(value) and value.__name__.partition(".")[0] in LIBRARIES:
            code = f"import {value.__name__} as {name}\n{code}"
        elif isinstance(value, int | float):
            code = f"{name} = {value}\n{code}"
        else:
            raise InputError(f"{refusal} uses {name} for more than numbers; try pymc_model")
    return f"def distribution({', '.join(others)}):\n{textwrap.indent(code, '    ')}"


def _setting(family: Family, match: re.Match[str]) -> str:
    value = getattr(family, match[1], None)
    value = np.asarray(value() if match[2] and callable(value) else value)
    if value.dtype.kind not in "biuf" or not np.isfinite(value).all():
        return match[0]
    return f"np.array({value.tolist()})" if value.ndim else f"({value})"
