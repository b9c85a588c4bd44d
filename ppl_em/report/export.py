"""A report's figures and tables as files, for a paper or a talk."""

import re
from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path

from ppl_em import progress
from ppl_em.comparison.result import Result
from ppl_em.errors import InputError
from ppl_em.folder import as_folder, as_written, check_folder, write_folder
from ppl_em.report import gallery, latex
from ppl_em.report.document import LATEX, MARKDOWN, Block, Heading, Paragraph
from ppl_em.report.figure import IMAGES
from ppl_em.report.methods_text import methods_text
from ppl_em.report.style import PAPERS
from ppl_em.studies.results import Study

TABLES = {"latex": "tex", "markdown": "md"}
Files = Iterator[tuple[str, bytes]]


def export(
    result: Result | Study,
    folder: str | PathLike[str],
    *,
    figures: str | None = None,
    tables: str | None = None,
    size: str = "page",
) -> list[Path]:
    """Write `folder`/figures ("pdf", "svg" or "png") and `folder`/tables ("latex" or "markdown").

    Each has the methods paragraph too. A file that you have changed is never replaced.
    """
    for given, known in [(figures, IMAGES), (tables, TABLES), (size, PAPERS)]:
        if given is not None and given not in known:
            raise InputError(f"there is no {given!r}; choose from {', '.join(known)}")
    if not (figures or tables):
        raise InputError("say what to write: figures, tables or both")
    wanted = {}
    if figures:
        wanted[as_folder(folder) / "figures"] = dict(_figures(result, figures, size))
    if tables:
        wanted[as_folder(folder) / "tables"] = dict(_tables(result, tables))
    for place, files in wanted.items():
        check_folder(place, files)
    for place, files in wanted.items():
        # An earlier result may have had figures that this one has not.
        suffix = Path(next(iter(files))).suffix
        stale = [path.name for path in place.glob(f"*{suffix}") if as_written(path)]
        writers = {name: partial(Path.write_bytes, data=data) for name, data in files.items()}
        write_folder(place, dict(writers), stale)
    return [place / name for place, files in wanted.items() for name in files]


def _safe(name: str) -> str:
    """A parameter's or a method's name may be the user's."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)


def _figures(result: Result | Study, form: str, size: str) -> Files:
    captions: list[Block] = []
    with progress.task("Drawing the figures"):
        for name, figure in gallery.figures(result).items():
            file = f"{_safe(name)}.{form}"
            yield file, figure.matplotlib(size).as_bytes(form, PAPERS[size].dpi)
            captions += [Heading(file), Paragraph([f"{figure.title}. {figure.caption}"])]
    yield "captions.md", MARKDOWN.write(captions).encode()
    yield "methods.md", MARKDOWN.write(_methods(result)).encode()


def _tables(result: Result | Study, form: str) -> Files:
    for name, table in gallery.all_tables(result).items():
        if form == "latex":
            text = latex.floats(table, _safe(name))
        else:
            text = MARKDOWN.write([Heading(table.title), table, Paragraph([table.note])])
        yield f"{_safe(name)}.{TABLES[form]}", text.encode()
    writer = LATEX if form == "latex" else MARKDOWN
    yield f"methods.{TABLES[form]}", writer.write(_methods(result)).encode()


def _methods(result: Result | Study) -> list[Block]:
    text = methods_text(result)
    references = [Paragraph([each]) for each in text.references]
    return [Heading("Methods"), Paragraph([text.paragraph]), Heading("References"), *references]
