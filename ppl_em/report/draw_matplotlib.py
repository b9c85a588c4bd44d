"""A figure drawn by Matplotlib, for files and notebooks. It uses neither pyplot nor a browser."""

from __future__ import annotations

import io
import textwrap
import warnings
from math import ceil
from typing import TYPE_CHECKING, Any

import matplotlib.figure
import matplotlib.style
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.text import Text
from matplotlib.transforms import Bbox, TransformedBbox

from ppl_em.printing import width
from ppl_em.report import style
from ppl_em.report.shapes import (
    Area,
    Axis,
    Bars,
    Key,
    Line,
    Points,
    Rule,
    Shape,
    Surface,
    shortened,
)

if TYPE_CHECKING:
    from ppl_em.report.figure import Figure

DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-.", "longdash": (0, (8, 2))}
# Bars in the colours of components are hatched too, which keeps them apart in grey.
HATCHES = dict(zip(style.SERIES[1:], ("////", "....", "\\\\\\\\", "xxxx", "----"), strict=False))
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
# For scripts that Matplotlib's own font lacks: what macOS, Windows and Linux tend to have.
WIDE_FONTS = {"Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Noto Sans CJK JP"}
SETTINGS = {
    "font.family": ["sans-serif", *sorted(WIDE_FONTS.intersection(font_manager.get_font_names()))],
    "text.color": style.INK,
    "axes.titlesize": "medium",
    "axes.titleweight": "bold",
    "axes.labelcolor": style.INK,
    "axes.edgecolor": style.MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.formatter.offset_threshold": 6,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.columnspacing": 1.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "ppl-em",  # with a fixed salt and no dates, a figure always has the same bytes
}
TALLEST = 8  # inches of panels, which leaves room on a page for a caption
LETTER = 0.56  # a letter's mean width, as a share of the font's size
KEY_LETTERS = 6  # the room for a key's mark, and its gaps


class Drawing(matplotlib.figure.Figure):
    """An ordinary Matplotlib figure, which also shows in a notebook that has not loaded pyplot."""

    def as_bytes(self, form: str, dpi: int) -> bytes:
        # Journals want TrueType, but Matplotlib declares every font to be that, which Noto's
        # Chinese is not. Type 3 is valid whatever the font.
        letters = "".join(text.get_text() for text in self.findobj(Text)).replace("\n", "")
        font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
        in_font = all(font.get_char_index(ord(letter)) for letter in letters)
        with _styled({"pdf.fonttype": 42 if in_font else 3}):
            self.savefig(file := io.BytesIO(), format=form, dpi=dpi, metadata=UNDATED.get(form))
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.as_bytes("png", 110)


def _styled(settings: Any) -> Any:
    """Within this context, the user's own settings have no say."""
    return matplotlib.style.context(["default", SETTINGS | settings])


def draw(figure: Figure, paper: style.Paper) -> Drawing:
    with _styled({"font.size": paper.font}):
        drawing = _panels(figure, paper, "constrained")
        if paper.height and 0.8 * drawing.get_figheight() > paper.height - 1 and paper.font > 6:
            return draw(figure, paper._replace(font=paper.font - 2))
        texts = [_heading(drawing, figure, paper)]
        if figure.caption:
            caption = _wrapped(figure.caption, _letters(paper))
            texts.append(drawing.supxlabel(caption, x=0.01, ha="left", size="medium"))
        around = sum(each.get_window_extent().height / drawing.dpi + 0.1 for each in texts)
        drawing.set_figheight(paper.height or drawing.get_figheight() + around)
    return drawing


def bare_svg(figure: Figure) -> bytes:
    """The panels alone, for a page that sets the rest as text.

    The margins are fixed, since a layout engine would measure every label and double the time.
    """
    paper = style.PAPERS["page"]
    with _styled({"font.size": paper.font}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a browser finds its own fonts
        drawing = _panels(figure, paper)
        inch, labelled = 1 / drawing.get_figheight(), figure.panels[0].x.visible
        bottom, top = (0.45 if labelled else 0.05) * inch, 1 - 0.25 * inch
        drawing.subplots_adjust(0.11, bottom, 0.98, top, wspace=0.3, hspace=0.3)
        return drawing.as_bytes("svg", 72)


def _letters(paper: style.Paper) -> int:
    """On a line."""
    return int(72 * paper.width / paper.font / LETTER)


def _panels(figure: Figure, paper: style.Paper, layout: Any = None) -> Drawing:
    panels, pixel = figure.panels, paper.font / 12  # in points: the page's type is 12 pixels high
    most = max(int(72 * paper.width / pixel / (0.85 * figure.panel_width)), 1)
    rows = ceil(len(panels) / most)
    row_height = max((each.height for each in panels), default=0) * pixel / 72
    if rows * row_height > TALLEST and most == 1 and figure.panel_width <= 300:
        rows = ceil(rows / 2)
    height = max(min(rows * row_height, TALLEST), 0.7 * rows * row_height)
    drawing = Drawing((paper.width, height), layout=layout)
    for place in range(len(panels)):
        columns = ceil(len(panels) / rows)
        drawing.add_subplot(rows, columns, place + 1)
    if figure.plot:
        figure.plot(drawing.axes)
    for axes, panel in zip(drawing.axes, panels, strict=True):
        for order, shape in enumerate(panel.shapes):
            _shape(axes, shape, pixel, 2 + order / len(panel.shapes))
        axes.set_title(_wrapped(panel.title, _letters(paper) / columns / 1.3), y=1)
        _axis(axes, "x", panel.x, _letters(paper) // columns, paper.font)
        _axis(axes, "y", panel.y, int(panel.height / 15 / LETTER), paper.font)
    return drawing


def _text(text: str) -> str:
    """Matplotlib would otherwise read $formulas$."""
    return text.replace("$", r"\$")


def _wrapped(text: str, letters: float) -> str:
    return _text(textwrap.fill(text, max(int(letters), 12)))


def _heading(drawing: Drawing, figure: Figure, paper: style.Paper) -> Any:
    """The legend in as many columns as fit, under the figure's title."""
    labels = [_text(shortened(key.label, 48)) for key in figure.legend]
    scratch, letters = Drawing().add_subplot(), _letters(paper)
    return drawing.legend(
        [_shape(scratch, _sample(key), paper.font / 12) for key in figure.legend],
        labels,
        ncols=max(letters // (max(map(width, labels), default=0) + KEY_LETTERS), 1),
        title=_wrapped(figure.title, letters / 1.36),
        title_fontproperties={"size": "large", "weight": "bold"},
        loc="outside upper left",
        alignment="left",
    )


def _sample(key: Key) -> Shape:
    if key.mark == "bar":
        return Bars(0, 0, key.colour, opacity=key.opacity)
    if key.mark == "area":
        return Area(0, 0, key.colour, opacity=key.opacity)
    if key.mark in DASHES:
        return Line(0, 0, key.colour, key.mark)
    symbol, size = ("circle", 5) if key.mark == "dots" else (key.mark, 9)
    return Points(0, 0, key.colour, symbol, size, opacity=key.opacity)


def _shape(axes: Axes, shape: Shape, pixel: float, order: float = 2) -> Any:
    """Draw it, and return its artist."""
    if isinstance(shape, Surface):
        return _contours(axes, shape)
    look: Any = {"zorder": order, "color": shape.colour, "alpha": shape.opacity, "lw": 0}
    if isinstance(shape, Line | Rule):
        look |= {"ls": DASHES[shape.dash], "lw": 0.85 * shape.width * pixel}
    match shape:
        case Line():
            return axes.plot(shape.x, shape.y, **look)[0]
        case Rule():
            return (axes.axvline if shape.vertical else axes.axhline)(shape.at, **look)
        case Area():
            return axes.fill(shape.x, shape.y, **look)[0]
        case Bars():
            look |= {"hatch": HATCHES.get(shape.colour), "ec": "white"}
            return axes.bar(shape.at, shape.length, shape.width, shape.base, **look)
        case Points():
            look |= {"facecolors": "none"} if "open" in shape.symbol else {"edgecolors": "white"}
            look["lw"] = 0.85 * shape.edge_width * pixel
            marker = style.SYMBOLS[shape.symbol.removesuffix("-open")]
            area = (0.9 * shape.size * pixel) ** 2
            points = axes.scatter(shape.x, shape.y, area, marker=marker, in_layout=False, **look)
            # A mark on the edge of the panel is drawn whole.
            points.set_clip_box(TransformedBbox(Bbox.unit().padded(0.04), axes.transAxes))
            return points


def _contours(axes: Any, surface: Surface) -> None:
    grid = surface.x, surface.y, surface.z, surface.levels
    shades = LinearSegmentedColormap.from_list("shades", style.SHADES)
    filled = axes.contourf(*grid, cmap=shades, extend="both")
    axes.contour(*grid, colors=style.CONTOUR, linewidths=0.4)
    if scale := surface.scale:
        bar = axes.figure.colorbar(filled, aspect=40, pad=0.02, extendrect=True, label=scale.title)
        bar.set_ticks(scale.ticks, labels=scale.labels)
        bar.outline.set_visible(False)


def _axis(axes: Axes, side: str, axis: Axis, letters: int, font: float) -> None:
    """`letters` is about how many fit along it."""
    own, across = getattr(axes, f"{side}axis"), side == "x"
    if not axis.visible:
        own.set_visible(False)
    elif axis.log:
        axes.set(**{f"{side}scale": "log"})
        own.minorticks_off()
    else:
        label = max(len(f"{end:.0f}") for end in own.get_view_interval())
        fewest = 2 if across and label > 3 else 3
        most = min(max(letters // (9 if across else 5), fewest), 9)
        own.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=fewest))
    if axis.percent:
        own.set_major_formatter(ticker.PercentFormatter(1))
    limits = tuple(own.get_view_interval() if axis.limits is None else axis.limits)
    if axis.ticks is not None:
        own.set_ticks(axis.ticks, axis.labels and [*map(_text, axis.labels)])
    axes.set(**{f"{side}lim": limits, f"{side}label": _wrapped(axis.title, letters)})
    own.set_tick_params(labelsize=0.9 * font, colors=style.MUTED, length=font / 4 if across else 0)
    if axis.grid and not across:
        own.grid(color=style.RULE, lw=0.6)
