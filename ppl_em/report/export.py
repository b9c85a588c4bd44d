"""A report's figures and tables as files, for a paper or a talk."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from ppl_em import progress
from ppl_em.comparison.result import Result
from ppl_em.errors import InputError
from ppl_em.folder import as_folder, as_written, check_folder, write_folder
from ppl_em.report import contents, latex
from ppl_em.report.document import LATEX, MARKDOWN, Block, Format, Heading, Paragraph
from ppl_em.report.figure import IMAGES, Figure
from ppl_em.report.methods_text import methods_text
from ppl_em.report.style import PAPERS
from ppl_em.report.table import Table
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
    only: str | Sequence[str] | None = None,
) -> list[Path]:
    """Write `folder`/figures ("pdf", "svg" or "png") and `folder`/tables ("latex" or "markdown").

    Each has the methods paragraph too. `only` names some figures or tables, as in "climb,bounds",
    and then nothing else is touched. A file that you have changed is never replaced.
    """
    for given, forms in [(figures, IMAGES), (tables, TABLES), (size, PAPERS)]:
        if given is not None and given not in forms:
            raise InputError(f"there is no {given!r}; choose from {', '.join(forms)}")
    if not (figures or tables):
        raise InputError("say what to write: figures, tables or both")
    drawings = contents.figures(result) if figures else {}
    grids = contents.all_tables(result) if tables else {}
    if only is not None:
        names = [name.strip() for name in only.split(",")] if isinstance(only, str) else only
        if unknown := [name for name in names or [""] if name not in drawings | grids]:
            known = ", ".join(drawings | grids)
            raise InputError(f"there is no {unknown[0]!r} to write; choose from {known}")
        drawings = {name: each for name, each in drawings.items() if name in names}
        grids = {name: each for name, each in grids.items() if name in names}
    wanted = {}
    if figures and drawings:
        files = dict(_figures(drawings, figures, size))
        if only is None:
            files |= {
                "captions.md": _captions(drawings, figures),
                "methods.md": _methods(result, MARKDOWN),
            }
        wanted[as_folder(folder) / "figures"] = files
    if tables and grids:
        files = dict(_tables(grids, tables))
        if only is None:
            files[f"methods.{TABLES[tables]}"] = _methods(
                result, LATEX if tables == "latex" else MARKDOWN
            )
        wanted[as_folder(folder) / "tables"] = files
    for place, files in wanted.items():
        check_folder(place, files)
    for place, files in wanted.items():
        # An earlier result may have had figures that this one has not.
        suffix = Path(next(iter(files))).suffix
        stale = [path.name for path in place.glob(f"*{suffix}") if as_written(path)]
        writers = {name: partial(Path.write_bytes, data=data) for name, data in files.items()}
        write_folder(place, dict(writers), [] if only else stale)
    return [place / name for place, files in wanted.items() for name in files]


def _safe(name: str) -> str:
    """A parameter's or a method's name may be the user's."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)


def _figures(figures: dict[str, Figure], form: str, size: str) -> Files:
    with progress.task("Drawing the figures"):
        for name, figure in figures.items():
            yield f"{_safe(name)}.{form}", figure.matplotlib(size).as_bytes(form, PAPERS[size].dpi)


def _captions(figures: dict[str, Figure], form: str) -> bytes:
    blocks: list[Block] = []
    for name, figure in figures.items():
        blocks += [Heading(f"{_safe(name)}.{form}"), Paragraph([repr(figure)])]
    return MARKDOWN.write(blocks).encode()


def _tables(tables: dict[str, Table], form: str) -> Files:
    for name, table in tables.items():
        if form == "latex":
            text = latex.floats(table, _safe(name))
        else:
            text = MARKDOWN.write([Heading(table.title), table, Paragraph([table.note])])
        yield f"{_safe(name)}.{TABLES[form]}", text.encode()


def _methods(result: Result | Study, form: Format) -> bytes:
    text = methods_text(result)
    references = [Paragraph([each]) for each in text.references]
    blocks: list[Block] = [Heading("Methods"), Paragraph([text.paragraph]), Heading("References")]
    return form.write([*blocks, *references]).encode()
