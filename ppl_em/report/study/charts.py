"""Scores drawn along the first axis that the grid varies."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ppl_em.model.uncertainty import PROFILE, WALD
from ppl_em.phrases import number
from ppl_em.report import style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import (
    Axis,
    Key,
    Line,
    Panel,
    Rule,
    Shape,
    marks,
    method_key,
    padded,
    segments,
    shortened,
)
from ppl_em.studies.results import Study

MOST_PANELS = 8
SHARES = ("coverage", "withheld", "boundary", "collapsed", "missed")
BARS = "Bars extend two Monte Carlo standard errors."
OTHER_INTERVALS = (*style.SERIES[:2], *style.SERIES[3:])  # for a method that has several kinds


@dataclass(frozen=True, eq=False)
class Slice:
    """The settings that differ only along the first axis."""

    study: Study
    scores: pd.DataFrame

    @property
    def along(self) -> str:
        return self.study.varied[0]

    def panel(
        self, title: str, score: str, quantity: str = "", ideal: float | None = None
    ) -> Panel:
        """One line for each method or kind of interval."""
        rows = self.scores[(self.scores["score"] == score) & (self.scores["quantity"] == quantity)]
        values = list(dict.fromkeys(self.scores[self.along]))
        logarithmic = self.along in ("trials", "flips")
        spots = np.log10(values) if logarithmic else np.arange(len(values), dtype=float)
        if self.along == "separation":
            spots = np.array(values)
        span = np.ptp(spots) or 1.0
        series = rows.groupby(["method", "interval"], sort=False)
        shapes: list[Shape] = [] if ideal is None else [Rule(ideal)]
        for place, ((method, kind), own) in enumerate(series):
            # Side by side, or equal scores would hide one another.
            nudge = (place - (len(series) - 1) / 2) * span * (0.018 if len(values) > 1 else 0.1)
            x = spots[[values.index(value) for value in own[self.along]]] + nudge
            shapes += _series(x, own, self.look(str(method), str(kind)))

        names = [f"{v:,}" if logarithmic else shortened(str(v), 24) for v in values]
        margin = span * (0.1 if len(values) > 1 else 0.5)
        along = self.study.nouns(self.along)[1] if logarithmic else self.along
        if logarithmic and len(values) > 1:
            along += " (log scale)"
        across = Axis(
            along, (spots.min() - margin, spots.max() + margin), ticks=spots, labels=names
        )
        return Panel(shapes, across, _scale(score, rows, ideal), title=title, height=250)

    def look(self, method: str, kind: str = "") -> style.Look:
        """A method's own, which its further kinds of interval vary in colour."""
        look = style.looks(self.study.labels)[method]
        if not kind:
            return look
        given = self.study.intervals
        kinds = given["interval"][given["method"] == method].unique()
        place = sorted(kinds, key=lambda each: (each != PROFILE, each != WALD)).index(kind)
        colour = (look.colour, *OTHER_INTERVALS)[place % (1 + len(OTHER_INTERVALS))]
        return replace(look, label=f"{look.label}: {kind}", colour=colour)

    def keys(self, score: str) -> tuple[Key, ...]:
        """One for each line in the panels of this score."""
        series = self.scores.loc[self.scores["score"] == score, ["method", "interval"]]
        return tuple(method_key(self.look(*each)) for each in series.drop_duplicates().to_numpy())


def _ends(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scores, and the ends of their bars. An infinite score is left out."""
    values = rows["value"].where(np.isfinite(rows["value"])).to_numpy(float)
    errors = 2 * rows["mcse"].fillna(0).to_numpy(float)
    return values, values - errors, values + errors


def _series(x: np.ndarray, rows: pd.DataFrame, look: style.Look) -> list[Shape]:
    values, lower, upper = _ends(rows)
    return [
        segments((x, x), (lower, upper), look.colour, width=1.2, opacity=0.6),
        Line(x, values, look.colour, look.dash, 1.5),
        marks(x, values, look, 7),
    ]


def _scale(score: str, rows: pd.DataFrame, ideal: float | None) -> Axis:
    values, lower, upper = _ends(rows)
    values = values[np.isfinite(values)]
    if score in ("rmse", "regret") and len(values) and 0 < 4 * values.min() <= values.max():
        # The values set the limits, since a bar that reaches zero has no end on this scale.
        limits = values.min() / 1.4, values.max() * 1.4
        low, high = np.log10(limits)
        steps = [1, 2, 5] if high - low < 3 else [1]
        ticks = np.outer(10.0 ** np.arange(np.floor(low), np.ceil(high)), steps).ravel()
        labels = [*map(number, ticks)]
        return Axis("log scale", limits, ticks=ticks, labels=labels, log=True)
    ends = np.array([*lower, *upper, ideal or 0])
    if score in SHARES:
        return Axis(limits=padded([*ends.clip(0, 1), ideal or 0.05]), percent=True)
    return Axis(limits=padded(ends[np.isfinite(ends)]))


def figures(study: Study, settings: pd.Index) -> dict[str, Figure]:
    part = Slice(study, study.scores[study.scores["setting"].isin(settings)])
    groups = study.outline["parameters"]
    parameters = [name for name in groups if name != "overall"]
    entries = [entry for name in parameters for entry in groups[name]]
    if len(groups.get("weights", ())) == 2:
        entries.remove(groups["weights"][1])  # it only mirrors the first
    errors = [part.panel(f"RMSE of {name}", "rmse", name) for name in parameters]
    found = {
        "error": Figure(
            "Error in estimation and prediction",
            "Lower is better. RMSE is the root mean squared error. Regret is how much worse a "
            f"method predicts a new {study.words.observation} than the truth does; an infinite one "
            "is not drawn. "
            f"{BARS} The methods were given the same data sets, so the gaps between them are surer "
            "than the bars suggest.",
            (*errors, part.panel("Regret", "regret")),
            part.keys("rmse"),
        ),
        "bias": Figure(
            "Bias",
            "Bias is the average estimate minus the truth. A biased method can still have the "
            f"smaller error, if its estimates vary less. {BARS}",
            [part.panel(name, "bias", name, ideal=0) for name in entries[:MOST_PANELS]],
            part.keys("rmse"),
        ),
    }
    for name in parameters if part.keys("withheld") else ():
        panels = (
            part.panel("Coverage, if given", "coverage", name, ideal=0.95),
            part.panel("Withheld", "withheld", name),
            part.panel("Mean width", "width", name),
        )
        caption = (
            "Coverage is how often an interval holds the truth; the dotted line marks 95%. A good "
            "interval reaches that line, is seldom withheld, and is narrow. One that is often "
            f"withheld is being judged on the easier data sets alone. {BARS}"
        )
        title = f"95% intervals for {name}"
        found[f"intervals_{name}"] = Figure(title, caption, panels, part.keys("withheld"))
    titles = {"boundary": "On a boundary", "collapsed": "Collapsed", "missed": "One start misses"}
    if (part.scores["score"] == "boundary").any():
        found["trouble"] = Figure(
            "Where EM has trouble",
            "First, how often the best fit has a parameter at the edge of its range. Second, how "
            f"often it has an empty {study.words.component}, or two that are the same. Third, how "
            f"often EM from a single start fails to reach the best fit. {BARS}",
            [part.panel(title, score) for score, title in titles.items()],
            part.keys("boundary"),
        )
    return found
