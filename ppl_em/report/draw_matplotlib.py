"""Panels as a Matplotlib figure, for files and notebooks. It uses neither pyplot nor a browser."""

import io
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter
from matplotlib.transforms import Bbox, TransformedBbox
from PIL import Image

from ppl_em.report import style
from ppl_em.report.shapes import (
    Area,
    Axis,
    Bars,
    Key,
    Line,
    Panel,
    Points,
    Rule,
    Shape,
    Strip,
    Surface,
    shortened,
)

DASHES: dict[str, Any] = {
    "solid": "-",
    "dash": "--",
    "dot": ":",
    "dashdot": "-.",
    "longdash": (0, (8, 2)),
}
# Bars in the colours of components are hatched too, which keeps them apart in grey.
HATCHES = dict(zip(style.SERIES[1:], ("////", "....", "\\\\\\\\", "xxxx", "----"), strict=False))
# With a fixed salt and no dates, a figure always gives the same bytes.
FILE_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "ppl-em"}
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
# For scripts that Matplotlib's own font lacks: what macOS, Windows and Linux tend to have.
WIDE_FONTS = ("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Noto Sans CJK JP")
TALLEST = 8  # inches of panels, which leaves room on a page for a caption
LETTER = 0.56  # a letter's mean width, as a share of the font's size


class Drawing(Figure):
    """An ordinary Matplotlib figure, which also shows in a notebook that has not loaded pyplot."""

    def as_bytes(self, form: str, dpi: int) -> bytes:
        # Journals want TrueType, but Matplotlib declares every font to be that, which Noto's
        # Chinese is not. Type 3 is valid whatever the font.
        letters = {ord(letter) for text in self.findobj(Text) for letter in text.get_text()}
        own = get_font(findfont("DejaVu Sans")).get_charmap().keys() | {ord("\n")}
        font_type: Any = {"pdf.fonttype": 42 if letters <= own else 3}
        with mpl.style.context(["default", FILE_SETTINGS, font_type]):
            self.savefig(file := io.BytesIO(), format=form, dpi=dpi, metadata=UNDATED.get(form))
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        """With a palette, which takes a third of the room."""
        image = Image.open(io.BytesIO(self.as_bytes("png", 120))).convert("RGB")
        image.quantize(method=Image.Quantize.MAXCOVERAGE).save(file := io.BytesIO(), "png")
        return file.getvalue()


def draw(
    panels: Sequence[Panel],
    legend: Sequence[Key],
    panel_width: int,
    plot: Callable[[list[Axes]], object] | None,
    paper: style.Paper,
    title: str,
    caption: str,
) -> Drawing:
    paper, rows, body = _fitted(panels, panel_width, paper)
    pixel, columns = paper.font / 12, max(-(-len(panels) // rows), 1)
    with mpl.style.context(["default", _settings(paper.font)]):
        figure = Drawing((paper.width, 1), layout="constrained")
        FigureCanvasAgg(figure)
        letters = int(72 * paper.width / paper.font / LETTER)
        above: list[Any] = []
        below: list[Any] = []
        if title:
            heading = _text(textwrap.fill(title, int(letters / 1.36)))
            above.append(figure.text(0.01, 1, heading, va="top", size="large", weight="bold"))
        if legend:
            above.append(_legend(figure, legend, pixel))
        if caption:
            lines = _text(textwrap.fill(caption, letters))
            below.append(figure.text(0.01, 0.01, lines, va="bottom", color=style.MUTED))
        _make_room(figure, above, below, body, paper.height)
        grid = [figure.add_subplot(rows, columns, place + 1) for place in range(len(panels))]
        if plot:
            plot(grid)
        for axes, panel in zip(grid, panels, strict=True):
            for order, shape in enumerate(panel.shapes):
                _shape(axes, shape, pixel, 2 + order / len(panel.shapes))
            axes.set_title(_text(textwrap.fill(panel.title, int(letters / columns / 1.3))))
            _axis(axes, "x", panel.x, letters // columns)
            _axis(axes, "y", panel.y, int(panel.height / 12 / LETTER / 1.25))
    return figure


def _fitted(
    panels: Sequence[Panel], panel_width: int, paper: style.Paper
) -> tuple[style.Paper, int, float]:
    """The paper with a font that suits it, the rows of panels, and their height in inches."""
    pixel = paper.font / 12 / 72  # the page's type is 12 pixels high
    most = max(int(paper.width / pixel / (0.85 * panel_width)), 1)
    rows = max(-(-len(panels) // most), 1)
    tallest = max((each.height for each in panels), default=0) * pixel
    if paper.height and 0.8 * rows * tallest > paper.height - 1 and paper.font > 6:
        return _fitted(panels, panel_width, paper._replace(font=paper.font - 1))
    if rows * tallest > TALLEST and most == 1 and panel_width <= 300:
        rows = -(-rows // 2)
    return paper, rows, max(min(rows * tallest, TALLEST), 0.7 * rows * tallest)


def _settings(font: float) -> Any:
    ticks = {"labelsize": 0.9 * font, "color": style.MUTED, "major.size": 0.3 * font}
    return {f"{side}tick.{name}": value for side in "xy" for name, value in ticks.items()} | {
        "font.size": font,
        "font.family": ["sans-serif", *sorted({*WIDE_FONTS} & {*fontManager.get_font_names()})],
        "text.color": style.INK,
        "axes.titlesize": font,
        "axes.titleweight": "bold",
        "axes.labelcolor": style.INK,
        "axes.edgecolor": style.MUTED,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.formatter.offset_threshold": 6,
        "hatch.linewidth": 0.5,
    }


def _text(text: str) -> str:
    """Matplotlib would otherwise read $formulas$."""
    return text.replace("$", r"\$")


def _make_room(figure: Any, above: list[Any], below: list[Any], body: float, fixed: float) -> None:
    """Stack the title and the legend over the panels, and the caption under them. In inches."""
    tops, bottoms = (
        [each.get_window_extent().height / figure.dpi + 0.06 for each in group]
        for group in (above, below)
    )
    height = fixed or body + sum(tops) + sum(bottoms) + 0.06
    figure.set_figheight(height)
    level = 1 - 0.06 / height
    for artist, own in zip(above, tops, strict=True):
        if artist in figure.legends:
            artist.set_bbox_to_anchor((0.01, level))
        else:
            artist.set_y(level)
        level -= own / height
    floor = sum(bottoms) / height
    figure.get_layout_engine().set(rect=(0, floor, 1, level - floor))


def _legend(figure: Figure, keys: Sequence[Key], pixel: float) -> Artist:
    """In as many columns as fit."""
    handles = [_handle(key, pixel) for key in keys]
    labels = [_text(shortened(key.label, 48)) for key in keys]
    look: Any = {"frameon": False, "borderaxespad": 0, "borderpad": 0, "columnspacing": 1.2}
    for columns in range(min(len(keys), 6), 0, -1):
        legend = figure.legend(handles, labels, loc="upper left", ncols=columns, **look)
        if columns == 1 or legend.get_window_extent().width < 0.98 * figure.bbox.width:
            break
        legend.remove()
    return legend


def _handle(key: Key, pixel: float) -> Artist:
    if key.mark in ("area", "bar"):
        hatch = HATCHES.get(key.colour) if key.mark == "bar" else None
        return Patch(fc=to_rgba(key.colour, key.opacity), ec="white", lw=0, hatch=hatch)
    if key.mark in DASHES:
        return Line2D([], [], color=key.colour, ls=DASHES[key.mark], lw=1.8 * pixel)
    symbol, size = ("circle", 5) if key.mark == "dots" else (key.mark, 9)
    face, edge = _face_and_edge(symbol, key.colour)
    look: Any = {"mfc": face, "mec": edge, "mew": style.edge_width(symbol, size) * pixel}
    marker = style.SYMBOLS[symbol.removesuffix("-open")]
    return Line2D([], [], ls="", marker=marker, ms=0.9 * size * pixel, alpha=key.opacity, **look)


def _face_and_edge(symbol: str, colour: Any) -> tuple[Any, Any]:
    return ("none", colour) if symbol.endswith("open") else (colour, "white")


def _shape(axes: Axes, shape: Shape, pixel: float, order: float) -> None:
    look: dict[str, Any] = {"zorder": order, "alpha": getattr(shape, "opacity", 1)}
    look["label"] = _text(getattr(shape, "name", ""))
    if isinstance(shape, Line | Rule):
        look |= {"color": shape.colour, "ls": DASHES[shape.dash], "lw": 0.85 * shape.width * pixel}
    match shape:
        case Line():
            axes.plot(shape.x, shape.y, **look)
        case Rule():
            (axes.axvline if shape.vertical else axes.axhline)(shape.at, **look)
        case Points():
            face, edge = _face_and_edge(shape.symbol, shape.colour)
            look |= {"facecolors": face, "edgecolors": edge, "s": (0.9 * shape.size * pixel) ** 2}
            look["linewidths"] = 0.85 * style.edge_width(shape.symbol, shape.size) * pixel
            look["marker"] = style.SYMBOLS[shape.symbol.removesuffix("-open")]
            points = axes.scatter(shape.x, shape.y, **look)
            # A mark on the edge of the panel is drawn whole.
            points.set_clip_box(TransformedBbox(Bbox.unit().padded(0.04), axes.transAxes))
            points.set_in_layout(False)
        case Area():
            axes.fill(shape.x, shape.y, color=shape.colour, lw=0, **look)
        case Strip():
            axes.axhspan(shape.lower, shape.upper, color=shape.colour, lw=0, **look)
        case Bars():
            look |= {"color": shape.colour, "hatch": HATCHES.get(shape.colour), "ec": "white"}
            axes.bar(shape.at, shape.length, shape.width, shape.base, lw=0, **look)
        case Surface():
            _contours(axes, shape)


def _contours(axes: Any, surface: Surface) -> None:
    grid = surface.x, surface.y, np.ma.masked_invalid(surface.z)
    shades = LinearSegmentedColormap.from_list("shades", style.SHADES)
    filled = axes.contourf(*grid, surface.levels, cmap=shades, extend="both")
    axes.contour(*grid, surface.levels, colors=style.CONTOUR, linewidths=0.4)
    if scale := surface.scale:
        bar = axes.figure.colorbar(filled, ax=axes, aspect=40, pad=0.02, extendrect=True)
        bar.set_ticks(scale.ticks, labels=scale.labels and [*map(_text, scale.labels)])
        bar.set_label(_text(scale.title))
        bar.outline.set_visible(False)


def _axis(axes: Axes, side: str, axis: Axis, letters: int) -> None:
    """`letters` is about how many fit along it."""
    own = getattr(axes, f"{side}axis")
    if axis.log:
        axes.set(**{f"{side}scale": "log"})
        own.set_minor_locator(NullLocator())
    else:
        most: Any = min(max(letters // 9, 3), 9) if side == "x" else "auto"
        own.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=3))
    if axis.percent:
        own.set_major_formatter(PercentFormatter(1))
    limits = own.get_view_interval().copy() if axis.limits is None else axis.limits
    if axis.ticks is not None:
        own.set_ticks(axis.ticks, axis.labels and [*map(_text, axis.labels)])
    axes.set(**{f"{side}lim": tuple(limits)})
    own.set_label_text(_text(textwrap.fill(axis.title, max(letters, 12))))
    own.set_visible(axis.visible)
    axes.spines["bottom" if side == "x" else "left"].set_visible(axis.visible and side == "x")
    # Later ticks take their look from here, and not from the user's own settings.
    size = 0.9 * mpl.rcParams["font.size"]
    own.set_tick_params(labelsize=size, colors=style.MUTED, length=0.3 * size * (side == "x"))
    if side == "y" and axis.grid:
        own.grid(color=style.RULE, lw=0.6)
