"""A report's figures and tables as files, for a paper or a talk."""

import re
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from ppl_em import progress
from ppl_em.comparison.result import Result
from ppl_em.errors import InputError
from ppl_em.folder import Writer, as_folder, text_writer, write_folders, written_in
from ppl_em.report import contents, latex
from ppl_em.report.document import LATEX, MARKDOWN, Block, Heading, Paragraph
from ppl_em.report.figure import IMAGES, Figure
from ppl_em.report.methods_text import methods_text
from ppl_em.report.style import PAPERS
from ppl_em.report.table import Table
from ppl_em.studies.results import Study

TABLES = {"latex": "tex", "markdown": "md"}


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

    images: dict[str, Writer] = {
        f"{_safe(name)}.{figures}": partial(each.save, size=size) for name, each in drawings.items()
    }
    texts = dict(_table(_safe(name), each, tables) for name, each in grids.items())
    if only is None:
        methods = _methods(result)
        if figures:
            images["captions.md"] = text_writer(_captions([*images], drawings))
            images["methods.md"] = text_writer(MARKDOWN.write(methods))
        if tables:
            form = LATEX if tables == "latex" else MARKDOWN
            texts[f"methods.{TABLES[tables]}"] = text_writer(form.write(methods))
    kinds = {"figures": images, "tables": texts}
    wanted = {as_folder(folder) / kind: files for kind, files in kinds.items() if files}
    paths = [place / name for place, files in wanted.items() for name in files]
    # An earlier result may have had figures that this one has not.
    replaced = {(path.parent, path.suffix) for path in paths if only is None}
    stale = [x for place in wanted for x in written_in(place) if (place, x.suffix) in replaced]
    with progress.task("Writing the files"):
        write_folders(wanted, stale)
    return paths


def _safe(name: str) -> str:
    """A parameter's or a method's name may be the user's."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)


def _captions(files: list[str], figures: dict[str, Figure]) -> str:
    blocks: list[Block] = []
    for file, figure in zip(files, figures.values(), strict=True):
        blocks += [Heading(file), Paragraph([repr(figure)])]
    return MARKDOWN.write(blocks)


def _table(name: str, table: Table, form: str | None) -> tuple[str, Writer]:
    if form == "latex":
        return f"{name}.tex", text_writer(latex.floats(table, name))
    blocks: list[Block] = [Heading(table.title), table, Paragraph([table.note])]
    return f"{name}.md", text_writer(MARKDOWN.write(blocks))


def _methods(result: Result | Study) -> list[Block]:
    text = methods_text(result)
    references = [Paragraph([each]) for each in text.references]
    return [Heading("Methods"), Paragraph([text.paragraph]), Heading("References"), *references]
