"""What a figure is made of, as plain data: shapes, axes, panels and the keys of a legend.

All text is plain text, whoever wrote it: each renderer escapes it. Colours are "#rrggbb", and sizes
are in pixels of the page. Dashes are solid, dash, dot, dashdot and longdash; symbols are those of
`style.SYMBOLS`. Shapes are drawn in order. A `name` shows under the pointer, and in the legend.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppl_em.report import style

Values = Any  # numbers in an array, a list or a range
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(kw_only=True)
class Coloured:
    opacity: float = 1
    name: str = ""


@dataclass
class Line(Coloured):
    """Broken wherever there is a NaN. For a closed curve, end on the first point."""

    x: Values
    y: Values
    colour: str
    dash: str = "solid"
    width: float = 2


@dataclass
class Points(Coloured):
    x: Values
    y: Values
    colour: str | Sequence[str]  # one for all, or one each: see `style.blended`
    symbol: str = "circle"
    size: float = 9

    @property
    def edge_width(self) -> float:
        """A hollow mark is all edge. A white edge parts large marks that overlap."""
        return 1.6 if "open" in self.symbol else 0.8 if self.size > 5 else 0


@dataclass
class Area(Coloured):
    """The inside of a closed curve, such as an ellipse or a `band`."""

    x: Values
    y: Values
    colour: str


@dataclass
class Bars(Coloured):
    """Centred on `at`, from `base` to `base + length`."""

    at: Values
    length: Values
    colour: str
    base: Values = 0
    width: Values = 0.8


@dataclass
class Rule(Coloured):
    """A straight line across the whole panel."""

    at: float
    colour: str = style.MUTED
    dash: str = "dot"
    width: float = 1
    vertical: bool = False


@dataclass(frozen=True)
class Axis:
    title: str = ""
    limits: Values = None  # (start, end), in the data's units; reversed if start > end
    ticks: Values = None
    labels: Sequence[str] | None = None  # of the ticks
    log: bool = False
    percent: bool = False  # writes 0.5 as 50%
    grid: bool = True  # only y has grid lines
    visible: bool = True


@dataclass
class Surface:
    """Filled contours of z (y, x), from white at the lowest level to grey at the highest."""

    x: Values
    y: Values
    z: Values
    levels: Values  # evenly spaced
    scale: Axis | None = None  # the title, ticks and labels of a colour bar


Shape = Line | Points | Area | Bars | Rule | Surface


@dataclass
class Panel:
    shapes: Sequence[Shape]
    x: Axis = Axis()
    y: Axis = Axis()
    title: str = ""
    height: int = 300


@dataclass(frozen=True)
class Key:
    """One entry of a legend. `mark` is a dash, a symbol, "dots", "area" or "bar"."""

    label: str
    colour: str
    mark: str = "solid"
    opacity: float = 1


def legend_of(panels: Sequence[Panel]) -> list[Key]:
    """A key for each name that a shape has."""
    keys = {}
    for shape in (each for panel in panels for each in panel.shapes):
        if not isinstance(shape, Surface) and shape.name and shape.name not in keys:
            mark = "bar" if isinstance(shape, Bars) else "area"
            if isinstance(shape, Line | Points):
                mark = shape.dash if isinstance(shape, Line) else shape.symbol
            keys[shape.name] = Key(shape.name, str(shape.colour), mark, shape.opacity)
    return [*keys.values()]


def marks(x: Values, y: Values, look: style.Look, size: float = 9) -> Points:
    """Points in the colour and shape of a method, or of `style.series`."""
    size *= 1.35 if "open" in look.symbol else 1  # so that the MLE shows through the MAP
    return Points(x, y, look.colour, look.symbol, size, name=look.label)


def curve(x: Values, y: Values, look: style.Look, width: float = 1.6) -> Line:
    """A line in the colour and dash of a method, or of `style.series`."""
    return Line(x, y, look.colour, look.dash, width, name=look.label)


def method_key(look: style.Look, label: str = "", mark: str = "") -> Key:
    """A method's entry in a legend: its symbol, unless another `mark` is given."""
    return Key(label or look.label, look.colour, mark or look.symbol)


def band(x: Values, lower: Values, upper: Values, colour: str, opacity: float = 0.2) -> Area:
    """The area between two curves, where both are finite."""
    rows = np.array(np.broadcast_arrays(x, lower, upper), float)
    x, lower, upper = rows[:, np.isfinite(rows).all(axis=0)]
    return Area(np.append(x, x[::-1]), np.append(upper, lower[::-1]), colour, opacity=opacity)


def segments(x: tuple[Values, Values], y: tuple[Values, Values], colour: str, **look: Any) -> Line:
    """Separate strokes from (x[0], y[0]) to (x[1], y[1]), such as intervals."""
    x0, x1, y0, y1, gap = np.broadcast_arrays(*x, *y, np.nan)
    return Line(np.ravel([x0, x1, gap], "F"), np.ravel([y0, y1, gap], "F"), colour, **look)


def padded(values: Values) -> list[float]:
    """Limits that hold the values with a margin."""
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.05 * (high - low) or 0.05 * abs(low) or 0.05
    return [low - margin, high + margin]


def power_of_ten(power: Values) -> str:
    return "10" + str(power).translate(SUPERSCRIPTS)


def shortened(text: str, most: int) -> str:
    """Long names lose their middle, since they tend to differ at the ends."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"
