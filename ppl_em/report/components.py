"""The components behind the data: as curves or bars, and as a spike."""

from dataclasses import replace

import numpy as np

from ppl_em.checks.item_fit import has_many_answers
from ppl_em.checks.predictive import Histogram
from ppl_em.checks.replicates import expected
from ppl_em.comparison.result import Result
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params
from ppl_em.report.answers import answers, caution, component_looks
from ppl_em.report.figure import Figure
from ppl_em.report.predictions import DATA, over_data
from ppl_em.report.shapes import Bars, Line, Panel, Shape, band, method_key

FINE_BINS = 240
TALLEST_PEAK = 2.5  # times the tallest bar; a narrow component is cut off there


def _is_smooth(result: Result) -> bool:
    return result.mixture.has_cdf and not result.mixture.family.discrete


@np.errstate(all="ignore")  # a spike may have no width left
def _densities(result: Result, bins: Histogram, params: Params, title: str = "") -> Panel:
    """Each component's density, on the scale of the histogram's counts."""
    fine = replace(bins, edges=np.linspace(bins.edges[0], bins.edges[-1], FINE_BINS + 1))
    counts = expected(result.mixture.family, result.model.cells, params, fine, most=8)
    # The outer bins hold the whole tails, so they go.
    x, parts = fine.centres[1:-1], counts[:, 1:-1] * FINE_BINS / len(bins.observed)
    shapes: list[Shape] = []
    for part, look in zip(parts, component_looks(result), strict=True):
        shapes += [band(x, 0, part, look.colour), Line(x, part, look.colour, look.dash)]
    tallest = bins.observed.max()
    top = np.clip(np.nan_to_num(parts).max(), tallest, TALLEST_PEAK * tallest)
    return over_data(result, bins, shapes, 1.06 * top, title)


def components(result: Result) -> Figure | None:
    """By the first method. The figure `predictions` compares them all."""
    if not (predicted := result.predictions) or has_many_answers(result.model):
        return None
    bins, first, words = predicted.histogram, answers(result)[0], result.mixture.family.words
    if first.is_point and _is_smooth(result):
        panel, mark = _densities(result, bins, first.answer.params), "area"
    else:  # narrow bars, one on another, in front of the data's wide ones
        parts, looks = predicted.expected[first.name], component_looks(result)
        bases, width = parts.cumsum(axis=0) - parts, np.diff(bins.edges) / 2
        shapes: list[Shape] = [
            Bars(bins.centres, part, look.colour, base=base, width=width)
            for part, base, look in zip(parts, bases, looks, strict=True)
        ]
        panel, mark = over_data(result, bins, shapes), "bar"
    legend = [DATA, *(method_key(look, mark=mark) for look in component_looks(result))]
    caption = f"Each colour is one {words.component}'s expected counts ({first.look.label})."
    title = f"The {words.components} behind the data"
    return Figure(title, caption + caution(result), [replace(panel, height=295)], legend)


def spike(result: Result) -> Figure | None:
    """The highest spike that EM met, beside the MAP."""
    paths = [start.path for start in result.estimate.starts if start.stop == "degenerate"]
    named = any(finding.code == "degenerate" for finding in result.findings)
    if not (paths and named and result.predictions and _is_smooth(result)):
        return None
    moves = np.concatenate(paths)
    moves = moves[np.isfinite(moves).all(axis=1)]
    if not len(moves):
        return None
    mixture, bins = result.mixture, result.predictions.histogram
    highest = relabel(mixture, mixture.packing.unpack(moves[moves[:, 1].argmax(), 2:]), None)
    panels = [_densities(result, bins, highest, "A spike")]
    if result.map:
        panels.append(_densities(result, bins, result.map.params, "With the prior: MAP"))
    caption = (
        f"One {mixture.family.words.component} closes in on a single value or a chance clump. Its "
        "peak may be far taller than can be drawn."
    )
    legend = [DATA, *(method_key(look, mark="area") for look in component_looks(result))]
    return Figure("The highest spike that EM met", caption, panels, legend, 300)
