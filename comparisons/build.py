"""Run every lesson and write a static site that needs no network.

python comparisons/build.py [FOLDER]
"""

import argparse
import ast
import base64
import contextlib
import io
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jupytext
import matplotlib.pyplot as plt
import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from ppl_em.report.html import environment, math, plotting_library

HERE = Path(__file__).resolve().parent
CODE = HtmlFormatter(style="friendly", nobackground=True)
MARKDOWN = (
    MarkdownIt()
    .enable("table")
    .use(dollarmath_plugin, renderer=lambda latex, how: str(math(latex, how["display_mode"])))
)


@dataclass(frozen=True)
class Page:
    address: str
    title: str
    body: Markup


def run_lesson(script: Path) -> Page:
    cells = jupytext.read(script, fmt="py:percent").cells
    names = {"__name__": "__main__", "__file__": str(script)}
    parts: list[Any] = []
    for cell in cells:
        if cell.cell_type == "markdown":
            parts.append(Markup(MARKDOWN.render(cell.source)))
        else:
            parts.append(Markup(pygments.highlight(cell.source, PythonLexer(), CODE)))
            parts += run_cell(cell.source, names, script)
    headings = [cell.source.splitlines()[0] for cell in cells if cell.cell_type == "markdown"]
    title = headings[0].lstrip("# ") if headings else script.stem
    return Page(f"{script.stem}.html", title, Markup("\n").join(parts))


def run_cell(source: str, names: dict[str, Any], script: Path) -> Iterator[Any]:
    """What a notebook would show: the printed text, the last value, and any figures."""
    code = ast.parse(source)
    ending = code.body[-1] if code.body else None
    last = ast.Expression(ending.value if isinstance(ending, ast.Expr) else ast.Constant(None))
    code.body = code.body[:-1] if isinstance(ending, ast.Expr) else code.body
    where = f"<a cell of {script.name}>"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(code, where, "exec"), names)
        value = eval(compile(ast.fix_missing_locations(last), where, "eval"), names)
    if printed.getvalue():
        yield as_text(printed.getvalue())
    if hasattr(value, "__html__"):
        yield value
    elif hasattr(value, "_repr_html_") and not isinstance(value, plt.Figure):
        yield Markup('<div class="scroll">{}</div>').format(Markup(value._repr_html_()))
    elif value is not None and not plt.get_fignums():
        yield as_text(repr(value))
    for number in plt.get_fignums():
        plt.figure(number).savefig(image := io.BytesIO(), format="svg", bbox_inches="tight")
        encoded = base64.b64encode(image.getvalue()).decode()
        yield Markup('<img alt="A chart" src="data:image/svg+xml;base64,{}">').format(encoded)
    plt.close("all")


def as_text(text: str) -> Markup:
    return Markup('<pre class="output">{}</pre>').format(text)


def build(folder: Path) -> list[Page]:
    plt.switch_backend("agg")
    # Whatever a lesson saves is thrown away with this folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        lessons = [run_lesson(script) for script in sorted(HERE.glob("[0-9][0-9]_*.py"))]
    template = environment().from_string((HERE / "page.html").read_text(encoding="utf-8"))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "plotly.min.js").write_text(plotting_library(), encoding="utf-8")
    for page in [Page("index.html", "A short course on EM", Markup()), *lessons]:
        text = template.render(
            page=page,
            lessons=lessons,
            code_style=Markup(CODE.get_style_defs(".highlight")),
            plotting_library=str,  # all pages share one copy, so none is put inside them
        )
        (folder / page.address).write_text(text, encoding="utf-8")
    return lessons


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run every lesson and write a static site.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("site"))
    site = parser.parse_args().folder
    print(f"{len(build(site))} lessons: {site / 'index.html'}")
