"""Scores drawn along the first axis that the grid varies."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd

from ppl_em.phrases import number
from ppl_em.report import shapes, style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Panel
from ppl_em.report.study.tables import SHARES, TROUBLES
from ppl_em.studies.results import Study

MOST_PANELS = 8
BARS = "Bars extend two Monte Carlo standard errors."
OTHER_INTERVALS = (*style.SERIES[:2], *style.SERIES[3:])  # for a method that has several kinds


class Slice:
    """The settings that differ only along the first axis that the grid varies."""

    def __init__(self, study: Study, settings: pd.Index) -> None:
        along = study.varied[0]
        values = study.settings.loc[settings, along]
        if along in ("trials", "flips"):
            spots, names = np.log10(values), [f"{value:,}" for value in values]
            title = study.nouns(along)[1] + (" (log scale)" if len(values) > 1 else "")
        else:
            spots = values if along == "separation" else values.index.to_series().rank()
            title, names = along, [shapes.shortened(str(value), 24) for value in values]
        span = np.ptp(spots) or 1.0
        self.gap = span * (
            0.018 if len(values) > 1 else 0.1
        )  # or equal scores would hide one another
        limits = spots.min() - 5.5 * self.gap, spots.max() + 5.5 * self.gap
        self.across = Axis(title, limits, ticks=spots.to_numpy(), labels=names)
        self.scores = study.scores.join(spots.rename("x"), on="setting", how="inner")

        # Each method has a look of its own, which its further kinds of interval vary in colour.
        self.looks = {}
        for method, look in style.looks(study.labels).items():
            self.looks[method, ""] = look
            kinds = study.intervals["interval"][study.intervals["method"] == method].unique()
            for kind, colour in zip(kinds, cycle([look.colour, *OTHER_INTERVALS])):
                self.looks[method, kind] = replace(
                    look, label=f"{look.label}: {kind}", colour=colour
                )

    def panel(
        self, title: str, score: str, quantity: str = "", ideal: float | None = None
    ) -> Panel:
        """One line for each method or kind of interval. An infinite score is left out."""
        rows = self.scores[(self.scores["score"] == score) & (self.scores["quantity"] == quantity)]
        rows = rows.assign(value=rows["value"].where(np.isfinite), bar=2 * rows["mcse"].fillna(0))
        series = rows.groupby(["method", "interval"], sort=False)
        drawn: list[shapes.Shape] = [] if ideal is None else [shapes.Rule(ideal)]
        for place, (key, own) in enumerate(series):
            look, (x, y, bar) = self.looks[key], own[["x", "value", "bar"]].to_numpy().T
            x = x + (place - (len(series) - 1) / 2) * self.gap
            drawn += [
                shapes.segments((x, x), (y - bar, y + bar), look.colour, width=1.2, opacity=0.6),
                shapes.Line(x, y, look.colour, look.dash, 1.5),
                shapes.marks(x, y, look, 7),
            ]
        return Panel(drawn, self.across, _scale(score, rows, ideal), title=title, height=250)

    def keys(self, score: str) -> list[shapes.Key]:
        """One for each line in the panels of this score."""
        series = self.scores[self.scores["score"] == score].groupby(
            ["method", "interval"], sort=False
        )
        return [shapes.method_key(self.looks[key]) for key, _ in series]


def _scale(score: str, rows: pd.DataFrame, ideal: float | None) -> Axis:
    values = rows["value"]
    if score in ("rmse", "regret") and 0 < 4 * values.min() <= values.max():
        # The values set the limits, since a bar that reaches zero has no end on this scale.
        limits = values.min() / 1.4, values.max() * 1.4
        low, high = np.log10(limits)
        steps = [1, 2, 5] if high - low < 3 else [1]
        ticks = np.outer(10.0 ** np.arange(np.floor(low), np.ceil(high)), steps).ravel()
        return Axis("log scale", limits, ticks=ticks, labels=[*map(number, ticks)], log=True)
    ends = np.array([*(values - rows["bar"]), *(values + rows["bar"]), ideal or 0])
    if score in SHARES:
        return Axis(limits=shapes.padded([*ends.clip(0, 1), ideal or 0.05]), percent=True)
    return Axis(limits=shapes.padded(ends))


def figures(study: Study, settings: pd.Index) -> dict[str, Figure]:
    part, parameters = Slice(study, settings), study.parameters
    entries = study.quantities[:-1]
    if len(parameters.get("weights", ())) == 2:
        del entries[1]  # it only mirrors the first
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
    if part.keys("boundary"):
        found["trouble"] = Figure(
            "Where EM has trouble",
            "First, how often the best fit has a parameter at the edge of its range. Second, how "
            f"often it has an empty {study.words.component}, or two that are the same. Third, how "
            f"often EM from a single start fails to reach the best fit. {BARS}",
            [part.panel(title, score) for score, title in TROUBLES.items()],
            part.keys("boundary"),
        )
    return found
