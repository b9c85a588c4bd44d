"""The data beside what each method predicts."""

import numpy as np

from ppl_em.checks.fit import p_text
from ppl_em.checks.item_fit import has_many_answers
from ppl_em.checks.predictive import Histogram
from ppl_em.comparison.result import Result
from ppl_em.report import style
from ppl_em.report.answers import answers, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import (
    Axis,
    Bars,
    Key,
    Panel,
    Points,
    Rule,
    Shape,
    band,
    marks,
    method_key,
    segments,
)

DATA = Key("Data", style.DATA, "bar")


def over_data(
    result: Result, bins: Histogram, shapes: list[Shape], top: float = 0, title: str = ""
) -> Panel:
    """A panel of `shapes` over the data's histogram."""
    widths = 0.92 * np.diff(bins.edges)
    bars = Bars(bins.centres, bins.observed, style.DATA, width=widths, name="Data")
    up = Axis(f"number of {_counted(result)}", (0, top) if top else None)
    return Panel([bars, *shapes], _across(result, bins), up, title=title, height=270)


def _counted(result: Result) -> str:
    """Where a group is one observation, a histogram still counts its rows."""
    return "rows" if result.data.groups else result.mixture.family.words.observations


def _across(result: Result, bins: Histogram) -> Axis:
    whole = result.mixture.family.discrete and not bins.scaled and np.ptp(bins.edges) < 9
    ticks = np.arange(np.ceil(bins.edges[0]), bins.edges[-1]) if whole else None
    return Axis(bins.label, bins.edges[[0, -1]], ticks=ticks)


def unchecked(result: Result) -> str | None:
    if result.predictions:
        return None
    return "This was not checked, since no new data could be drawn from the components."


def predictions(result: Result) -> Figure | None:
    if not (predicted := result.predictions) or has_many_answers(result.model):
        return None
    bins, shown = predicted.histogram, answers(result)
    x, observed = bins.centres, bins.observed
    # The point estimates share a place in each bin, and each distribution stands beside them.
    slots = [*dict.fromkeys("" if each.is_point else each.name for each in shown)]
    shift = min(0.22, 0.8 / len(slots)) * np.diff(bins.edges)
    places = {name: x + shift * (at - (len(slots) - 1) / 2) for at, name in enumerate(slots)}
    counts: list[Shape] = []
    gaps: list[Shape] = [band(bins.edges, -2, 2, style.DATA, 0.25), Rule(0, dash="solid")]
    for each in shown:
        at, total = places["" if each.is_point else each.name], predicted.expected[each.name].sum(0)
        counts.append(marks(at, total, each.look, 6))
        # Freeman and Tukey's residual: near a standard normal, even for a bin of few counts.
        gap = np.sqrt(observed) + np.sqrt(observed + 1) - np.sqrt(4 * total + 1)
        gaps.append(marks(at, gap, each.look, 6))
    caption = "The bars are the data, and the marks are the counts that each fit expects."
    if predicted.worst:
        caption += " Only the first column is drawn, but the test covers the others too."
    if predicted.replicated is not None:
        low, high = np.quantile(predicted.replicated, [0.025, 0.975], axis=(0, 1))
        first = with_draws(result)[0]
        at = places[first.name]
        counts.insert(0, segments((at, at), (low, high), first.look.colour, opacity=0.5))
        source = first.look.label if first.answer.approximate else "the posterior"
        caption += f" The lines cover 95% of new data sets drawn from {source}."
    residuals = next(each.y for each in gaps if isinstance(each, Points))
    caption += (
        " A residual is the gap between a bar and its mark. If the model suits the data, about 19 "
        f"in 20 residuals lie inside the shaded band; for the {shown[0].look.label}, "
        f"{(abs(residuals) <= 2).sum()} of {len(residuals)} do."
    )
    if (chance := predicted.misfit) is not None:
        verdict = "shows" if chance < 0.01 else "hints" if chance < 0.05 else "finds no sign"
        # Bonferroni's factor can take it to 1, which is then only a bound.
        value = f" ({p_text(chance)})" if chance < 1 else ""
        caption += f" A test of the fit {verdict} that the model fits badly{value}."
    up = Axis("residual, in standard errors")
    panels = over_data(result, bins, counts), Panel(gaps, _across(result, bins), up, height=270)
    legend = (DATA, *(method_key(each.look) for each in shown))
    return Figure("The data against each method's predictions", caption, panels, legend, 300)
