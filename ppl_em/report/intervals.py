"""Forest plots: every kind of interval side by side, and the answers under other priors."""

from typing import NamedTuple

import numpy as np

from ppl_em.checks.identifiability import named_chances
from ppl_em.comparison.result import Result
from ppl_em.model.uncertainty import PROFILE, WALD
from ppl_em.phrases import listing, number
from ppl_em.report import style
from ppl_em.report.answers import answers, points, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.quantities import featured, panel_width
from ppl_em.report.shapes import (
    Axis,
    Line,
    Note,
    Panel,
    Points,
    Rule,
    Shape,
    marks,
    method_key,
    padded,
    rows_axis,
)
from ppl_em.report.table import Table


class Row(NamedTuple):
    label: str
    look: style.Look
    centre: float
    lower: float
    upper: float
    withheld: str | None = None


def _rows(result: Result, place: int) -> list[Row]:
    rows = []
    for point in points(result):
        if not (spread := point.answer.uncertainty):
            continue
        order = sorted(spread.intervals, key=lambda kind: (kind != PROFILE, kind != WALD))
        kinds = [(kind, spread.intervals[kind]) for kind in order]
        # It has no profile, so the table's own interval stands here.
        if result.mixture.quantities[place] == "overall" and PROFILE in order:
            kinds[0] = ("Wilson" if spread.determined else "delta method", spread.default)
        for kind, it in kinds:
            if point.answer.identified[place] and "not identified" in (it.withheld[place] or ""):
                continue  # this kind needs every parameter, but the quantity itself is determined
            ends = it.lower[place], it.upper[place]
            rows.append(Row(kind, point.look, point.centre[place], *ends, it.withheld[place]))
    for each in with_draws(result):
        ends = each.columns["lower"][place], each.columns["upper"][place]
        rows.append(Row("credible", each.look, each.centre[place], *ends))
    kinds_shown = [row.label for row in rows]
    return [
        row._replace(label=f"{row.look.label}: {row.label}")
        if kinds_shown.count(row.label) > 1
        else row
        for row in rows
    ]


def _interval(row: Row, level: float) -> list[Shape]:
    if row.withheld:
        return [Note(None, level, row.withheld)]
    line = Line([row.lower, row.upper], [level, level], row.look.colour, name=row.label)
    return [line, marks([row.centre], [level], row.look, 8)]


def _forest(title: str, labels: list[str], shapes: list[Shape], pitch: int) -> Panel:
    ends = [x for each in shapes if isinstance(each, Line | Points) for x in each.x]
    ends += [each.at for each in shapes if isinstance(each, Rule)]
    across = Axis(limits=padded(ends)) if np.isfinite(ends).any() else Axis(visible=False)
    return Panel(shapes, across, rows_axis(labels), title=title, height=56 + pitch * len(labels))


def determined(result: Result) -> Table | None:
    if not (result.mle and result.uncertainty and result.uncertainty.determined):
        return None
    rows = [
        [
            name,
            number(value, high - low),
            f"{number(low, high - low)} to {number(high, high - low)}",
        ]
        for name, (value, low, high) in named_chances(result.mle).items()
    ]
    title = "What the data determine, whatever the start"
    return Table(title, ["Quantity", "Estimate", "95% interval"], rows)


def _agreement(result: Result, places: list[int]) -> str:
    """How far the drawn intervals differ, at worst."""
    worst = 0.0, ""
    for place in places:
        ends = np.array([(it.lower, it.upper) for it in _rows(result, place) if not it.withheld])
        if len(ends) < 2 or not (width := np.median(np.diff(ends))) > 0:
            continue
        side = int(np.ptp(ends, axis=0).argmax())
        low, high = ends[:, side].min(), ends[:, side].max()
        said = (
            f"They differ most for {result.mixture.quantities[place]}, whose "
            f"{('lower', 'upper')[side]} limit runs from {number(low, width / 10)} to "
            f"{number(high, width / 10)}."
        )
        worst = max(worst, ((high - low) / width + 1e-12, said))
    gap, said = worst
    if 0 < gap < 0.1:
        said = "They agree closely: no two limits differ by a tenth of the interval's width."
    return f"Each line is one way to work out a 95% interval. {said}".strip()


def intervals(result: Result) -> Figure | None:
    places, left_out = featured(result, evenly=True)
    if not (drawn := {row.look for place in places for row in _rows(result, place)}):
        return None
    panels = []
    for place in places:
        if not (rows := _rows(result, place)):
            continue
        shapes = [shape for level, row in enumerate(rows) for shape in _interval(row, level)]
        labels = [row.label for row in rows]
        panels.append(_forest(result.mixture.quantities[place], labels, shapes, 21))

    caption = _agreement(result, places)
    if any(isinstance(shape, Note) for panel in panels for shape in panel.shapes):
        caption += " An interval that would not be valid is withheld, with the reason in its place."
    for spread in filter(None, (point.answer.uncertainty for point in points(result))):
        for label, each in spread.intervals.items():
            caption += f" {label.capitalize()}: {each.note}." if each.note else ""
    legend = [method_key(it.look, it.legend()) for it in answers(result) if it.look in drawn]
    return Figure("95% intervals of every kind", caption + left_out, (*panels,), (*legend,), 330)


def prior_pull(result: Result) -> Figure | None:
    if not (priors := result.pulls):
        return None
    places, left_out = featured(result)
    # Each prior has a mode and a posterior, whichever methods were asked for.
    mle, mode, posterior = (style.METHODS[name] for name in ("mle", "map", "posterior"))
    estimates = result.estimate.columns["value"]
    panels = []
    for place in places:
        shapes: list[Shape] = [Rule(estimates[place], mle.colour, "solid", 1.5, vertical=True)]
        for level, each in enumerate(priors):
            row = Row(each.name, posterior, each.mean[place], each.lower[place], each.upper[place])
            shapes += _interval(row, level + 0.17)
            shapes.append(marks([each.map[place]], [level - 0.17], mode, 7))
        labels = [each.name + ("" if each.reliable else "*") for each in priors]
        panels.append(_forest(result.mixture.quantities[place], labels, shapes, 36))

    caption = (
        "Each row repeats the analysis with another prior. The less the marks move from row to "
        "row, the more the data decide the answer."
    )
    means = np.array([each.mean[places] for each in priors])
    widths = np.array([(each.upper - each.lower)[places] for each in priors]).max(axis=0)
    at = int((np.ptp(means, axis=0) / np.maximum(widths, 1e-300)).argmax())
    low, high = (number(end, widths[at] / 4, 2) for end in (means[:, at].min(), means[:, at].max()))
    name = result.mixture.quantities[places[at]]
    if low != high:
        caption += f" The posterior mean moves most for {name}, between {low} and {high}."
    if reason := result.estimate.doubt:
        caption += f" The MLE's values are no estimates: {reason}."
    for each in priors:
        described = listing(f"{text} for {name}" for name, text in each.prior.items())
        caption += f" The {each.name} prior is {described}."
    if not all(each.reliable for each in priors):
        caption += " * These chains did not settle, so take the interval as rough."
    legend = (
        method_key(mle, "MLE, which has no prior", "solid"),
        method_key(mode),
        method_key(posterior, "Posterior mean, 95% interval"),
    )
    title = "The same data under three priors"
    return Figure(title, caption + left_out, (*panels,), legend, panel_width(len(panels)))
