"""Each effect of a regression by every method: as a table, and as a forest plot."""

from dataclasses import replace

import numpy as np

from ppl_em.comparison.effects import Effect, describe_entangled, effects, measured, written
from ppl_em.comparison.result import Result
from ppl_em.report.answers import answers
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import (
    Axis,
    Line,
    Panel,
    Rule,
    Shape,
    marks,
    method_key,
    padded,
    power_of_ten,
    rows_axis,
    shortened,
)
from ppl_em.report.table import Table

MOST_PANELS = 8


def _meaning(result: Result) -> str:
    text = "An effect is for one unit more of a term, or for a level against the reference level."
    if any(each.step != 1 for each in effects(result.mixture)):
        text += " Where a term says “per”, it is for that many units."
    if entangled := describe_entangled(result.mixture):
        text += f" {entangled}"
    if result.draws:
        text += " For draws, the centre is their median."
    if result.estimate.doubt:
        text += f" EM's values are no estimates: {result.estimate.doubt}."
    return text


def effect_table(result: Result) -> Table | None:
    if not (found := effects(result.mixture)):
        return None
    header, rows = ["Effect"], [[f"{x.label}: {x.kind} {x.where}".strip()] for x in found]
    for each in answers(result):
        centres, spans = zip(*(written(measured(result, each.name, x)) for x in found), strict=True)
        # As in the table of estimates, Laplace's interval only stands in for a credible one.
        with_spans = set(spans) != {"–"} and not (result.draws and each.name == "map")
        interval = "95% interval" if each.is_point else "95% credible"
        header += [each.look.label, *[interval] * with_spans]
        for row, centre, span in zip(rows, centres, spans, strict=True):
            row += [centre, *[span] * with_spans]
    return Table("The effects of the covariates", header, rows, _meaning(result))


def _panel(result: Result, own: list[Effect]) -> Panel:
    first, shown = own[0], answers(result)
    found = np.array([[measured(result, each.name, effect) for each in shown] for effect in own])
    nothing, across = float(first.is_ratio), Axis(first.kind)
    # On a log scale, doubling and halving look alike; over a short range that hardly shows.
    if first.is_ratio and np.nanmax(found, initial=1) > 10 * np.nanmin(found, initial=1):
        nothing, found = 0.0, np.log10(np.clip(found, 1e-300, 1e300))
        low, high = np.floor(np.nanmin(found, initial=0)), np.ceil(np.nanmax(found, initial=0))
        step = np.ceil((high - low) / 5)
        powers = (step * np.arange(np.floor(low / step), high / step + 1)).astype(int)
        ticks = [f"{10.0**x:g}" if abs(x) < 3 else power_of_ten(x) for x in powers]
        across = Axis(first.kind, ticks=powers, labels=ticks)
    across = replace(across, limits=padded(np.append(found, nothing)))
    shapes: list[Shape] = [Rule(nothing, vertical=True)]
    for level, row in enumerate(found):
        for place, (each, values) in enumerate(zip(shown, row, strict=True)):
            at = level + 0.7 * ((place + 0.5) / len(shown) - 0.5)
            shapes.append(Line(values[1:], [at] * 2, each.look.colour, name=each.look.label))
            shapes.append(marks(values[:1], [at], each.look, 8))
    labels = [shortened(x.where.partition(" ")[2], 26) for x in own]
    title = shortened(first.label, 30) + ", in the weights" * first.of_weights
    height = 90 + len(own) * (14 + 12 * len(shown))
    return Panel(shapes, across, rows_axis(labels), title=title, height=height)


def effect_plot(result: Result) -> Figure | None:
    by_term: dict[tuple[str, bool], list[Effect]] = {}
    for effect in effects(result.mixture):
        by_term.setdefault((effect.term, effect.of_weights), []).append(effect)
    if not by_term:
        return None
    panels = [_panel(result, own) for own in [*by_term.values()][:MOST_PANELS]]
    caption = f"The lines are 95% intervals, and the dotted line is no effect. {_meaning(result)}"
    if len(by_term) > MOST_PANELS:
        caption += f" Shown are the first {MOST_PANELS} of {len(by_term)} terms."
    legend = [method_key(each.look) for each in answers(result)]
    return Figure("Each effect, by every method", caption, panels, legend, 340)
