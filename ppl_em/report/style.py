"""One colour for each method, throughout. Shape and dash repeat it, for readers without colour."""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

INK, MUTED, RULE, DATA = "#1f2933", "#5f6b76", "#e4e7eb", "#c3cad1"
# Okabe and Ito's palette, which the common kinds of colour blindness leave distinct.
MLE, MAP, POSTERIOR, EXACT = "#0072b2", "#d55e00", "#009e73", INK
# For components and chains: hues from Paul Tol's palettes, unlike those of the methods.
SERIES = (
    *("#882255", "#c99700", "#332288", "#66b2d6", "#cc6677", "#777711", "#aa4499", "#555555"),
    *("#99ddcc", "#663311"),
)
CONTOUR = "#9aa5b1"
SHADES = ((0, "#ffffff"), (1, CONTOUR))  # of a surface
# Plotly's names and Matplotlib's. With "-open" after its name, a symbol is hollow.
SYMBOLS = {
    "circle": "o",
    "triangle-up": "^",
    "square": "s",
    "diamond": "D",
    "triangle-down": "v",
    "cross": "P",
    "x": "X",
    "star": "*",
    "pentagon": "p",
}
FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"


class Paper(NamedTuple):
    """Where a figure is to go."""

    width: float  # in inches
    height: float  # or 0, for as much as the panels need
    font: float  # in points
    dpi: int


PAPERS = {
    "page": Paper(7, 0, 9, 300),
    "column": Paper(3.4, 0, 8, 600),
    "slide": Paper(40 / 3, 7.5, 16, 144),
}


@dataclass(frozen=True)
class Look:
    label: str
    colour: str
    symbol: str
    dash: str


METHODS = {
    "mle": Look("MLE", MLE, "circle", "solid"),
    "map": Look("MAP", MAP, "diamond-open", "dash"),
    "posterior": Look("Posterior", POSTERIOR, "square", "solid"),
    "exact": Look("Exact posterior", EXACT, "x-open", "dot"),
    "gibbs": Look("Gibbs", "#6a3d9a", "triangle-up", "dashdot"),
    "hard_em": Look("Hard EM", "#3d9fd6", "square-open", "dot"),
    "vb": Look("VB", "#cc79a7", "triangle-down", "dash"),
    "advi": Look("ADVI", "#b58900", "diamond", "longdash"),
}
OTHERS = (
    Look("", "#8c564b", "cross", "dash"),
    Look("", "#b2182b", "circle-open", "dot"),
    Look("", "#5f7a00", "star", "dashdot"),
    Look("", "#007c89", "pentagon", "longdash"),
)


def looks(labels: dict[str, str]) -> dict[str, Look]:
    """For these methods: a known one keeps its own, and the others take theirs in turn."""
    others = cycle(OTHERS)
    return {
        name: replace(METHODS.get(name) or next(others), label=label)
        for name, label in labels.items()
    }


def em_look(use_prior: bool) -> Look:
    """EM's paths take the look of the estimate that they lead to."""
    return METHODS["map" if use_prior else "mle"]


def series_colour(index: int) -> str:
    """The colour of a component or a chain."""
    return SERIES[index % len(SERIES)]


def series(index: int, label: str = "") -> Look:
    """The look of a component or a chain, whose symbol and dash tell it apart in grey."""
    dashes = ("solid", "dash", "dashdot", "longdash")
    return Look(label, series_colour(index), [*SYMBOLS][index % 6], dashes[index % 4])


def blended(shares: np.ndarray) -> list[str]:
    """For each row of `shares` (row, K), the components' colours mixed in those proportions."""
    colours = [[*bytes.fromhex(series_colour(k)[1:])] for k in range(shares.shape[1])]
    return [f"#{bytes(row).hex()}" for row in (shares @ colours).round().astype(int).tolist()]


def faded(colour: str, opacity: float) -> str:
    """A "#rrggbb" colour made translucent."""
    return f"{colour}{round(255 * opacity):02x}"
