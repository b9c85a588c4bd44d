"""A panel as Plotly's JSON, which the browser draws."""

import html
from typing import Any

import numpy as np

from ppl_em.report import style
from ppl_em.report.shapes import Area, Axis, Bars, Line, Panel, Points, Rule, Surface

Spec = dict[str, Any]  # in which NumPy arrays and NaN are welcome


def plotly_spec(panel: Panel) -> Spec:
    """A trace for each shape, in order, but that rules go into the layout."""
    shapes = panel.shapes
    layout = {
        "height": panel.height,
        "xaxis": _axis(panel.x) | {"showgrid": False, "showline": True},
        "yaxis": _axis(panel.y),
        "shapes": [_across(each) for each in shapes if isinstance(each, Rule)],
        "font": {"family": style.FONT, "size": 11.5, "color": style.INK},
        "margin": {"l": 12, "r": 12, "t": 8, "b": 24},
        "showlegend": False,  # the page sets it as text, so that it wraps
        "barmode": "overlay",
    }
    traces = [_trace(each) for each in shapes if not isinstance(each, Rule)]
    return {"data": traces, "layout": layout}


def _text(text: str) -> str:
    """Plotly would otherwise read tags, entities, $formulas$ and %{templates}."""
    text = html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")
    return text.replace("\n", "<br>")


def _ticks(axis: Axis) -> Spec:
    ticks = {} if axis.ticks is None else {"tickvals": np.asarray(axis.ticks).tolist()}
    return ticks | ({} if axis.labels is None else {"ticktext": [*map(_text, axis.labels)]})


def _axis(axis: Axis) -> Spec:
    spec = _ticks(axis) | {
        "title": {"text": _text(axis.title), "standoff": 6},
        "type": "log" if axis.log else "linear",
        "visible": axis.visible,
        "showgrid": axis.grid,
        "automargin": True,
        "fixedrange": True,  # or a chart would swallow scrolling on a phone
        "zeroline": False,
        "gridcolor": style.RULE,
        "linecolor": style.DATA,
        "tickformat": "~%" if axis.percent else "",
        "exponentformat": "power",
        "minexponent": 5,
    }
    if axis.limits is not None:
        spec["range"] = np.log10(axis.limits) if axis.log else axis.limits
    return spec


def _trace(shape: Line | Points | Area | Bars | Surface) -> Spec:
    if isinstance(shape, Surface):
        return _contours(shape)
    spec: Spec = {"name": _text(shape.name), "hoverinfo": "x+y+name" if shape.name else "skip"}
    # A mark has its own opacity, and not the trace's, so that a crowd of them looks darker.
    marker: Spec = {"color": shape.colour, "opacity": shape.opacity}
    if isinstance(shape, Bars):
        bars = {"x": shape.at, "y": shape.length, "base": shape.base, "width": shape.width}
        return spec | bars | {"type": "bar", "marker": marker}
    spec |= {"x": shape.x, "y": shape.y}
    if isinstance(shape, Points):
        edge = {"width": shape.edge_width, "color": "white"}
        marker |= {"symbol": shape.symbol, "size": shape.size, "line": edge}
        return spec | {"mode": "markers", "marker": marker, "cliponaxis": False}
    if isinstance(shape, Line):
        return spec | {"mode": "lines", "line": _stroke(shape)}
    colour = style.faded(shape.colour, shape.opacity)
    return spec | {"mode": "none", "fill": "toself", "fillcolor": colour, "hoverinfo": "skip"}


def _stroke(shape: Line | Rule) -> Spec:
    colour = style.faded(shape.colour, shape.opacity)
    return {"color": colour, "dash": shape.dash, "width": shape.width}


def _contours(surface: Surface) -> Spec:
    first, second, *_ = levels = surface.levels
    spec = {
        "type": "contour",
        "x": surface.x,
        "y": surface.y,
        "z": surface.z,
        "contours": {"start": first, "end": levels[-1], "size": second - first},
        "colorscale": style.SHADES,
        "line": {"width": 0.5, "color": style.CONTOUR},
        "showscale": bool(surface.scale),
        "hoverinfo": "skip",
    }
    if scale := surface.scale:
        title = {"text": _text(scale.title), "side": "right"}
        spec["colorbar"] = _ticks(scale) | {"title": title, "thickness": 8, "outlinewidth": 0}
    return spec


def _across(shape: Rule) -> Spec:
    at, along = "xy" if shape.vertical else "yx"
    ends = {f"{along}ref": "paper", f"{along}0": 0, f"{along}1": 1}
    ends |= {f"{at}0": shape.at, f"{at}1": shape.at}
    return ends | {"type": "line", "layer": "between", "line": _stroke(shape)}
