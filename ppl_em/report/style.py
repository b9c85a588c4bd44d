"""One colour for each method, throughout. Shape and dash repeat it, for readers without colour."""

from dataclasses import dataclass

INK, MUTED, RULE, DATA = "#1f2933", "#5f6b76", "#e4e7eb", "#c3cad1"
# Okabe and Ito's palette, which the common kinds of colour blindness leave distinct.
MLE, MAP, POSTERIOR, EXACT = "#0072b2", "#d55e00", "#009e73", INK
# For components and chains: hues from Paul Tol's palettes, unlike those of the methods.
SERIES = (
    *("#882255", "#c99700", "#332288", "#66b2d6", "#cc6677", "#777711", "#aa4499", "#555555"),
    *("#99ddcc", "#663311"),
)
FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"


@dataclass(frozen=True)
class Look:
    label: str
    colour: str
    symbol: str  # Plotly's names
    dash: str


METHODS = {
    "mle": Look("MLE", MLE, "circle", "solid"),
    "map": Look("MAP", MAP, "diamond-open", "dash"),
    "posterior": Look("Posterior", POSTERIOR, "square", "solid"),
    "exact": Look("Exact posterior", EXACT, "x-thin-open", "dot"),
}


def series_colour(index: int) -> str:
    """The colour of a component or a chain."""
    return SERIES[index % len(SERIES)]


def faded(colour: str, opacity: float) -> str:
    """A "#rrggbb" colour made translucent."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
