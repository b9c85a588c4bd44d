"""The templates' environment. Text is escaped unless it is `Markup`.

A page extends "base.html" and fills its blocks `title`, `content` and, if it likes, `style` and
`script`; or it is that template itself, given a `heading` and `parts`.
The folders `templates`, `teaching/templates` and `study/templates` share one namespace.
In a template, `{{ figure }}` embeds a Figure, `{{ latex | math }}` typesets a formula (as a line of
its own with `math(block=True)`), and `{{ value | tojson }}` takes NumPy arrays too.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from ppl_em import phrases
from ppl_em.report import style
from ppl_em.report.draw_plotly import plotly_spec

FOLDERS = ("templates", "teaching/templates", "study/templates")


def render(template: str, **context: Any) -> Markup:
    return Markup(environment().get_template(template).render(context))


def math(latex: str, block: bool = False) -> Markup:
    """LaTeX as MathML, which browsers typeset by themselves. Keep the user's text out of it."""
    from html import unescape
    from xml.etree.ElementTree import tostring

    from latex2mathml.converter import convert_to_element

    formula = convert_to_element(latex, display="block" if block else "inline")
    # The converter leaves entities in its text; serialising the tree then escapes "<" properly.
    for element in formula.iter():
        element.text = element.text and unescape(element.text)
    return Markup(tostring(formula, encoding="unicode"))


def jsonable(value: Any) -> Any:
    """Lists for arrays, None for NaN and infinity, and no more digits than a screen can show."""
    if isinstance(value, dict):
        return {key: jsonable(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [jsonable(each) for each in value]
    if isinstance(value, float | np.ndarray | np.generic):
        array = np.asarray(value)
        if array.dtype.kind != "f":
            return array.tolist()
        finite = np.isfinite(array)
        if finite.any() and (span := np.ptp(array[finite])) > 1e-15:
            array = array.round(6 - int(np.floor(np.log10(span))))
        return (array if finite.all() else np.where(finite, array, None)).tolist()  # type: ignore[call-overload]
    return value


def _dumps(value: Any, **options: Any) -> str:
    return json.dumps(jsonable(value), separators=(",", ":"), allow_nan=False)


@cache
def plotting_library() -> Markup:
    """The plotly.js that the installed `plotly` package ships."""
    from importlib.resources import files

    return Markup((files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"))


@cache
def environment() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # plain text needs none

    jinja = Environment(
        loader=FileSystemLoader([Path(__file__).parent / folder for folder in FOLDERS]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.policies["json.dumps_function"] = _dumps
    jinja.filters.update(math=math, counted=phrases.counted)
    jinja.filters.update(plotly=plotly_spec, proper=phrases.proper)
    jinja.globals.update(style=style, plotting_library=plotting_library)
    return jinja
