"""A figure, described once. Plotly draws it in a page, and Matplotlib everywhere else."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from ppl_em.errors import InputError
from ppl_em.folder import explained
from ppl_em.phrases import listing
from ppl_em.report.html import render
from ppl_em.report.shapes import Key, Panel, legend_of
from ppl_em.report.style import PAPERS

if TYPE_CHECKING:
    from ppl_em.report.draw_matplotlib import Drawing

IMAGES = ("pdf", "svg", "png")


@dataclass
class Figure:
    """Panels stand side by side as far as the width allows, so that on a phone they stack."""

    title: str
    caption: str  # what these data show
    panels: Sequence[Panel] = ()
    legend: Sequence[Key] = ()  # one for all panels; by default, of the shapes that have names
    panel_width: int = 220  # the narrowest that a panel may get, in pixels
    # Another library's drawing, made on the panels' Matplotlib axes. The page shows it as an image.
    plot: Callable[[list[Any]], object] | None = None

    def __post_init__(self) -> None:
        self.legend = self.legend or legend_of(self.panels)

    def matplotlib(
        self, size: str = "page", *, title: bool = True, caption: bool = False
    ) -> Drawing:
        """A Matplotlib figure to restyle, sized for a "page", a journal's "column" or a "slide"."""
        from ppl_em.report.draw_matplotlib import draw

        if size not in PAPERS:
            raise InputError(f"there is no size {size!r}; choose from {listing(PAPERS)}")
        heading, footing = self.title if title else "", self.caption if caption else ""
        return draw(replace(self, title=heading, caption=footing), PAPERS[size])

    def save(
        self,
        path: str | PathLike[str],
        size: str = "page",
        *,
        title: bool = True,
        caption: bool = False,
    ) -> Path:
        """Write a .pdf, .svg or .png as `matplotlib` draws it, or an interactive .html page."""
        path = Path(path)
        form = path.suffix.lower()[1:]
        if form == "html":
            content = self.page().encode()
        elif form in IMAGES:
            drawing = self.matplotlib(size, title=title, caption=caption)
            content = drawing.as_bytes(form, PAPERS[size].dpi)
        else:
            raise InputError(f"{str(path)!r} must end in .pdf, .svg, .png or .html")
        with explained(path):
            path.write_bytes(content)
        return path

    def __html__(self) -> Markup:
        """The figure as a part of a page that extends "base.html"."""
        return render("figure.html", figure=self)

    def image(self) -> str:
        """The panels as a data URL."""
        from ppl_em.report.draw_matplotlib import bare_svg

        return f"data:image/svg+xml;base64,{b64encode(bare_svg(self)).decode()}"

    def page(self) -> str:
        """The figure alone, as a page that needs no network."""
        return str(render("base.html", heading="", parts=[self]))

    def _repr_png_(self) -> bytes:
        return self.matplotlib(caption=True)._repr_png_()

    def __repr__(self) -> str:
        return f"{self.title}. {self.caption}"
