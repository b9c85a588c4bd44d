"""The components behind the data: as curves or bars, as a spike, and item by item."""

from dataclasses import replace

import numpy as np

from ppl_em.checks.item_fit import has_many_answers
from ppl_em.checks.predictive import Histogram, thinned
from ppl_em.checks.replicates import expected
from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params
from ppl_em.phrases import capitalised, indefinite, number
from ppl_em.report import style
from ppl_em.report.answers import answers, distributions, points
from ppl_em.report.figure import Figure
from ppl_em.report.predictions import DATA, over_data
from ppl_em.report.quantities import MOST_PANELS, panel_width
from ppl_em.report.shapes import (
    Axis,
    Bars,
    Key,
    Line,
    Panel,
    Shape,
    band,
    marks,
    method_key,
    rows_axis,
    segments,
    shortened,
)

FINE_BINS = 240
AVERAGED_DRAWS = 200  # for a smooth curve
MOST_ITEMS = 40
SUM = Key("Sum", style.INK, "dot")


@np.errstate(all="ignore")  # a spike may have no width left
def _curves(result: Result, bins: Histogram, params: Params) -> tuple[Array, Array]:
    """Each component's density, on the scale of the histogram's counts: x, and (K, x)."""
    fine = replace(bins, edges=np.linspace(bins.edges[0], bins.edges[-1], FINE_BINS + 1))
    counts = expected(result.mixture.family, result.model.cells, params, fine, most_designs=8)
    counts = counts.reshape(-1, *counts.shape[-2:]).mean(axis=0)
    # The outer bins hold the whole tails, so they go.
    return fine.centres[1:-1], counts[:, 1:-1] * FINE_BINS / len(bins.observed)


def _smooth_parts(result: Result, bins: Histogram, title: str, params: Params) -> Panel:
    x, parts = _curves(result, bins, params)
    shapes: list[Shape] = []
    for k, part in enumerate(parts):
        look = style.series(k)
        shapes += [band(x, 0, part, look.colour), Line(x, part, look.colour, look.dash)]
    shapes.append(Line(x, parts.sum(axis=0), SUM.colour, SUM.mark, 1))
    tallest = bins.observed.max()
    top = np.clip(np.nan_to_num(parts).sum(axis=0).max(), tallest, 2.5 * tallest)
    return over_data(result, bins, shapes, 1.06 * top, title)


def _stacked_parts(result: Result, bins: Histogram, title: str, parts: Array) -> Panel:
    """Narrow bars, one on another, in front of the data's wide ones."""
    shapes: list[Shape] = [
        Bars(bins.centres, part, style.series_colour(k), base=base, width=np.diff(bins.edges) / 2)
        for k, (part, base) in enumerate(zip(parts, parts.cumsum(axis=0) - parts, strict=True))
    ]
    top = max(parts.sum(axis=0).max(), bins.observed.max())
    return over_data(result, bins, shapes, 1.06 * top, title)


def _legend(result: Result) -> list[Key]:
    word, discrete = (family := result.mixture.family).words.component, family.discrete
    discrete |= not result.mixture.has_cdf
    looks = [
        style.series(k, f"{capitalised(word)} {name}")
        for k, name in enumerate(result.mixture.names)
    ]
    keys = [method_key(look, mark="bar" if discrete else look.dash) for look in looks]
    return [DATA, *keys] if discrete else [DATA, *keys, SUM]


def components(result: Result) -> Figure | None:
    if not (predicted := result.predictions) or has_many_answers(result.model):
        return None
    family, bins, panels = result.mixture.family, predicted.histogram, []
    for each in answers(result):
        if family.discrete or not result.mixture.has_cdf:
            panel = _stacked_parts(result, bins, each.look.label, predicted.expected[each.name])
        else:
            params = each.answer.params
            params = params if each.is_point else thinned(params, AVERAGED_DRAWS)
            panel = _smooth_parts(result, bins, each.look.label, params)
        panels.append(panel)
    tallest = max(np.max(np.asarray(panel.y.limits)) for panel in panels)
    panels = [replace(panel, y=replace(panel.y, limits=(0, tallest))) for panel in panels]
    words = family.words
    caption = f"In colour are the counts that the fit of one {words.component} expects."
    if result.mixture.components > 1:
        caption = (
            f"Each colour is one {words.component}'s part of the counts that the fit expects. "
            f"Where parts overlap, {indefinite(words.observation)} could belong to more than one."
        )
    if points(result) and (reason := result.estimate.doubt):
        caption += f" Do not read much into EM's split: {reason}."
    title = f"The {words.components} behind the data"
    return Figure(title, caption, (*panels,), (*_legend(result),), 215)


def spike(result: Result) -> Figure | None:
    """The highest spike that EM met, beside the fit that has none."""
    if not result.mixture.has_cdf:
        return None
    if not result.predictions or "degenerate" not in {finding.code for finding in result.findings}:
        return None
    paths = [start.path for start in result.estimate.starts if start.stop == "degenerate"]
    moves = np.concatenate(paths or [np.empty((0, 0))])
    moves = moves[np.isfinite(moves).all(axis=1)]
    if not len(moves):
        return None
    _, log_likelihood, *point = moves[moves[:, 1].argmax()]
    mixture, bins = result.mixture, result.predictions.histogram
    params = relabel(mixture, mixture.packing.unpack(np.array(point)), None)
    panels = [_smooth_parts(result, bins, "A spike", params)]
    caption = (
        f"One {mixture.family.words.component} closes in on a single value or a chance clump; its "
        "true peak may be far taller than can be drawn. EM was stopped at a log-likelihood of "
        f"{number(log_likelihood)}."
    )
    cures = [each for each in points(result) if each.answer.log_posterior is not None][:1]
    for each in cures:
        label, fit = each.look.label, each.answer
        panels.append(_smooth_parts(result, bins, f"With the prior: {label}", fit.params))
        caption += (
            " The prior's density falls to zero faster than the spike's likelihood grows, so the "
            f"{label} keeps a real width, at a log-likelihood of {number(fit.log_likelihood)}."
        )
    title = "A spike, and how the prior cures it" if cures else "A spike"
    return Figure(title, caption, (*panels,), (*_legend(result),), 300)


def items(result: Result) -> Figure | None:
    """For a parameter that has a value for each item: every component's pattern over the items."""
    mixture, cells = result.mixture, result.model.cells
    itemised = [each for each in mixture.family.parameters if each.dims == ("item",)]
    if not itemised or mixture.packing.coords["item"] != tuple(mixture.columns):
        return None
    parameter, words = itemised[0], mixture.family.words
    places = np.r_[mixture.packing.slices[parameter.name]].reshape(mixture.components, -1)
    peaks, spreads = points(result), distributions(result)
    # The point estimates share a line above those of the distributions.
    offsets = np.linspace(-0.15, 0.2 + 0.05 * (len(spreads) - 1), len(spreads) + 1) * bool(spreads)
    names = [shortened(name, 16) for name in mixture.columns[:MOST_ITEMS]]
    levels = np.arange(len(names))
    averages = [_average(column, cells.counts) for column in cells.values.T[:MOST_ITEMS]]
    panels = []
    for k, name in enumerate(mixture.names[:MOST_PANELS]):
        rows = places[k, :MOST_ITEMS]
        shapes: list[Shape] = [
            Bars(levels, averages, style.DATA, horizontal=True, opacity=0.45, name="Data")
        ]
        for each, offset in zip(spreads, offsets[1:], strict=True):
            at = levels + offset
            if "lower" in each.columns:
                ends = each.columns["lower"][rows], each.columns["upper"][rows]
                shapes.append(segments(ends, (at, at), each.look.colour))
            shapes.append(marks(each.centre[rows], at, each.look, 6))
        shapes += [marks(each.centre[rows], levels + offsets[0], each.look, 6) for each in peaks]
        title = f"{capitalised(words.component)} {name} ({result.estimate.weights[k]:.0%})"
        across = Axis(
            words.say(parameter.meaning),
            (-0.05, 1.05) if parameter.support.bounds == (0, 1) else None,
        )
        height = 80 + len(names) * ((26 if len(names) < 15 else 16) + 10 * len(spreads[1:]))
        panels.append(Panel(shapes, across, rows_axis(names), title=title, height=height))
    legend = [replace(DATA, label="All the data together", opacity=0.45)]
    legend += [method_key(each.look, each.legend(interval=True)) for each in (*peaks, *spreads)]
    caption = (
        f"The more the marks for {words.say('an item')} differ from chart to chart, the better it "
        f"tells the {words.components} apart."
    )
    if (len(panels), len(names)) != places.shape:
        caption += (
            f" Shown are the first {len(panels)} of {len(places)} {words.components} and the first "
            f"{len(names)} of {places.shape[1]} {words.say('items')}."
        )
    title = f"Each {words.component}, {words.say('item by item')}"
    return Figure(title, caption, (*panels,), (*legend,), panel_width(len(panels)))


def _average(column: Array, counts: Array) -> float:
    answered = ~np.isnan(column)
    return np.average(column[answered], weights=counts[answered]) if answered.any() else np.nan
