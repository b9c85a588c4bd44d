"""Run every lesson, and write a static site that needs no network, with a notebook for each.

python comparisons/build.py [FOLDER]
"""

import argparse
import base64
import builtins
import contextlib
import io
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jupytext
import matplotlib.pyplot as plt
import pandas as pd
import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from ppl_em.report.html import environment, math, plotting_library

HERE = Path(__file__).resolve().parent
LESSONS = sorted(HERE.glob("[0-9][0-9]_*.py"))
CODE = HtmlFormatter(style="friendly", nobackground=True)
MARKDOWN = (
    MarkdownIt()
    .enable("table")
    .use(dollarmath_plugin, renderer=lambda latex, how: str(math(latex, how["display_mode"])))
)
SOLUTION = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
EXERCISE = re.compile(r"^\*\*(\d+)\.\*\* ", re.MULTILINE)
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


@dataclass(frozen=True)
class Page:
    name: str
    title: str
    body: Markup
    names: dict[int, dict[str, Any]]  # the variables: the lesson's under 0, then each exercise's


def prose(text: str) -> Markup:
    """Markdown, whose links to other lessons lead to their pages."""
    return Markup(MARKDOWN.render(re.sub(r"\((\d\d_\w+)\.py\)", r"(\1.html)", text)))


def run_lesson(script: Path) -> Page:
    cells = jupytext.read(script, fmt="py:percent").cells
    names: dict[int, dict[str, Any]] = {0: {"__name__": "__main__"}}
    parts = []
    for cell in cells:
        if cell.cell_type == "code":
            parts += run_code(cell.source, names[0], script)
            continue
        for place, piece in enumerate(SOLUTION.split(cell.source)):
            if place % 2:  # a solution starts from the lesson as a student has it
                number = int(EXERCISE.findall(cell.source)[0])
                parts += run_code(piece, names.setdefault(number, dict(names[0])), script)
            else:
                parts.append(prose(piece))
    title = cells[0].source.splitlines()[0].lstrip("# ")
    return Page(script.stem, title, Markup("\n").join(parts), names)


def run_code(source: str, names: dict[str, Any], script: Path) -> list[Markup]:
    """The code, and then all that it prints, shows and draws."""
    parts = [Markup(pygments.highlight(source, PythonLexer(), CODE))]
    printed = io.StringIO()

    def flush() -> None:
        if text := printed.getvalue():
            parts.append(as_text(text))
            printed.seek(0)
            printed.truncate()

    def display(value: Any) -> None:
        flush()
        parts.append(as_html(value))

    with (
        contextlib.redirect_stdout(printed),
        patch.object(builtins, "display", display, create=True),
    ):
        exec(compile(source, f"<a cell of {script.name}>", "exec"), names)
    flush()
    parts += (as_image(plt.figure(number)) for number in plt.get_fignums())
    plt.close("all")
    return parts


def as_html(value: Any) -> Markup:
    if hasattr(value, "__html__"):
        return Markup(value)
    if isinstance(value, pd.DataFrame):
        # Merged cells would fall under the wrong headings when a phone stacks the table.
        return Markup('<div class="scroll">{}</div>').format(Markup(value.to_html(sparsify=False)))
    if hasattr(value, "_repr_html_"):  # ppl-em's own, whose tables have their boxes
        return Markup('<div class="output">{}</div>').format(Markup(value._repr_html_()))
    return as_text(str(value))


def as_text(text: str) -> Markup:
    return Markup('<pre class="output">{}</pre>').format(text)


def as_image(figure: plt.Figure) -> Markup:
    if not figure.get_label():
        raise ValueError('say what each chart shows, for its alt text: plt.subplots(label="...")')
    figure.savefig(image := io.BytesIO(), format="svg", bbox_inches="tight")
    address = data_url("image/svg+xml", image.getvalue())
    return Markup('<img alt="{}" src="{}">').format(figure.get_label(), address)


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def write_notebook(script: Path, folder: Path) -> Path:
    notebook = jupytext.read(script, fmt="py:percent")
    notebook.metadata = {"kernelspec": KERNEL}
    for cell in notebook.cells:
        cell.source = re.sub(r"\((\d\d_\w+)\.py\)", r"(\1.ipynb)", cell.source)
    path = folder / f"{script.stem}.ipynb"
    jupytext.write(notebook, path)
    return path


def build(folder: Path, scripts: list[Path] = LESSONS) -> list[Page]:
    plt.switch_backend("agg")
    # Whatever a lesson saves is thrown away with this folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        lessons = [run_lesson(script) for script in scripts]
    contents = (HERE / "README.md").read_text(encoding="utf-8").partition("\n## Building")[0]
    index = Page("index", contents.splitlines()[0].lstrip("# "), prose(contents), {})
    template = environment().from_string((HERE / "page.html").read_text(encoding="utf-8"))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "plotly.min.js").write_text(plotting_library(), encoding="utf-8")
    notebooks = {}
    for script in scripts:
        # Opened from a folder, a page cannot download the file beside it, so it holds a copy.
        content = write_notebook(script, folder).read_bytes()
        notebooks[script.stem] = data_url("application/x-ipynb+json", content)
    for page in [index, *lessons]:
        text = template.render(
            page=page,
            place=scripts.index(HERE / f"{page.name}.py") if page is not index else None,
            lessons=lessons,
            notebooks=notebooks,
            code_style=Markup(CODE.get_style_defs(".highlight")),
            plotting_library=str,  # all pages share one copy, so none is put inside them
        )
        (folder / f"{page.name}.html").write_text(text, encoding="utf-8")
    return lessons


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run every lesson and write a static site.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("site"))
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="these lessons alone")
    given = parser.parse_args()
    chosen = [each for each in LESSONS if not given.only or int(each.name[:2]) in given.only]
    print(f"{len(build(given.folder, chosen))} lessons: {given.folder / 'index.html'}")
