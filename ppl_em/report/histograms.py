"""Figures over the data's histogram: the components, a spike, and each method's predictions."""

from dataclasses import replace

import numpy as np

from ppl_em.checks.fit import p_text
from ppl_em.checks.item_fit import has_many_answers
from ppl_em.checks.predictive import Histogram
from ppl_em.checks.replicates import expected
from ppl_em.comparison.result import Result
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params
from ppl_em.report import style
from ppl_em.report.answers import answers, caution, component_looks, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Bars, Panel, Rule, Shape, band, curve, marks, segments

FINE_BINS = 240
TALLEST_PEAK = 2.5  # times the tallest bar; a narrow component is cut off there


def _over_data(result: Result, bins: Histogram, shapes: list[Shape], top: float = 0) -> Panel:
    family, edges = result.mixture.family, bins.edges
    bars = Bars(bins.centres, bins.observed, style.DATA, width=0.92 * np.diff(edges), name="Data")
    whole = family.discrete and not bins.scaled and np.ptp(edges) < 9
    ticks = np.arange(np.ceil(edges[0]), edges[-1]) if whole else None
    # Where a group is one observation, a histogram still counts its rows.
    counted = "rows" if result.data.groups else family.words.observations
    up = Axis(f"number of {counted}", (0, top) if top else None)
    return Panel([bars, *shapes], Axis(bins.label, edges[[0, -1]], ticks), up)


def _is_smooth(result: Result) -> bool:
    return result.mixture.has_cdf and not result.mixture.family.discrete


@np.errstate(all="ignore")  # a spike may have no width left
def _densities(result: Result, bins: Histogram, params: Params) -> Panel:
    """Each component's density, on the scale of the histogram's counts."""
    fine = replace(bins, edges=np.linspace(bins.edges[0], bins.edges[-1], FINE_BINS + 1))
    counts = expected(result.mixture.family, result.model.cells, params, fine, most=8)
    # The outer bins hold the whole tails, so they go.
    x, parts = fine.centres[1:-1], counts[:, 1:-1] * FINE_BINS / len(bins.observed)
    shapes: list[Shape] = []
    for part, look in zip(parts, component_looks(result), strict=True):
        shapes += [band(x, 0, part, look.colour), curve(x, part, look)]
    tallest = bins.observed.max()
    top = np.clip(np.nan_to_num(parts).max(), tallest, TALLEST_PEAK * tallest)
    return _over_data(result, bins, shapes, 1.06 * top)


def components(result: Result) -> Figure | None:
    """By the first method. The figure `predictions` compares them all."""
    if not (predicted := result.predictions) or has_many_answers(result.model):
        return None
    bins, first = predicted.histogram, answers(result)[0]
    if first.is_point and _is_smooth(result):
        panel = _densities(result, bins, first.answer.params)
    else:  # narrow bars, one on another, in front of the data's wide ones
        parts, width = predicted.expected[first.name], np.diff(bins.edges) / 2
        shapes: list[Shape] = [
            Bars(bins.centres, parts[k], look.colour, parts[:k].sum(0), width, name=look.label)
            for k, look in enumerate(component_looks(result))
        ]
        panel = _over_data(result, bins, shapes)
    title = f"The {result.mixture.family.words.components} behind the data"
    return Figure(title, f"Expected counts ({first.look.label}).{caution(result)}", [panel])


def spike(result: Result) -> Figure | None:
    """The highest spike that EM met, beside the MAP."""
    paths = [start.path for start in result.estimate.starts if start.stop == "degenerate"]
    moves = [move for path in paths for move in path if np.isfinite(move).all()]
    named = any(finding.code == "degenerate" for finding in result.findings)
    if not (moves and named and result.predictions and _is_smooth(result)):
        return None
    mixture, bins = result.mixture, result.predictions.histogram
    highest = mixture.packing.unpack(max(moves, key=lambda move: move[1])[2:])
    fits = {"A spike": relabel(mixture, highest, None)}
    if result.map:
        fits["With the prior: MAP"] = result.map.params
    panels = [replace(_densities(result, bins, it), title=title) for title, it in fits.items()]
    caption = (
        f"One {mixture.family.words.component} closes in on a single value or a chance clump. Its "
        "peak may be far taller than can be drawn."
    )
    return Figure("The highest spike that EM met", caption, panels, (), 300)


def unchecked(result: Result) -> str | None:
    if result.predictions:
        return None
    return "This was not checked, since no new data could be drawn from the components."


def predictions(result: Result) -> Figure | None:
    if not (predicted := result.predictions) or has_many_answers(result.model):
        return None
    bins, observed = predicted.histogram, predicted.histogram.observed
    # The point estimates share a place in each bin, and the distributions stand beside them.
    beside = bins.centres + 0.25 * np.diff(bins.edges)
    counts: list[Shape] = []
    gaps: list[Shape] = [band(bins.edges, -2, 2, style.DATA, 0.25), Rule(0, dash="solid")]
    for each in answers(result):
        x, total = bins.centres if each.is_point else beside, predicted.expected[each.name].sum(0)
        # Freeman and Tukey's residual: near a standard normal, even for a bin of few counts.
        gap = np.sqrt(observed) + np.sqrt(observed + 1) - np.sqrt(4 * total + 1)
        counts.append(marks(x, total, each.look, 6))
        gaps.append(marks(x, gap, each.look, 6))
    if predicted.replicated is not None:
        low, high = np.quantile(predicted.replicated, [0.025, 0.975], axis=(0, 1))
        look = with_draws(result)[0].look
        name = f"95% of new data sets ({look.label})"
        counts.append(segments((beside, beside), (low, high), look.colour, opacity=0.5, name=name))
    caption = (
        "The marks are the counts that each fit expects, and a residual is the gap between a bar "
        "and its mark. If the model suits the data, about 19 in 20 lie inside the shaded band."
    )
    if (chance := predicted.misfit) is not None:
        verdict = "shows" if chance < 0.01 else "hints" if chance < 0.05 else "finds no sign"
        # Bonferroni's factor can take it to 1, which is then only a bound.
        value = f" ({p_text(chance)})" if chance < 1 else ""
        caption += f" A test of the fit {verdict} that the model fits badly{value}."
    if predicted.worst:
        caption += " Only the first column is drawn, but the test covers the others too."
    first = _over_data(result, bins, counts)
    panels = first, Panel(gaps, first.x, Axis("residual, in standard errors"))
    return Figure("The data against each method's predictions", caption, panels, (), 300)
