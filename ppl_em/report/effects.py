"""Each effect of a regression by every method, as a forest plot."""

import numpy as np

from ppl_em.comparison.effects import Effect, describe_entangled, effects, measured
from ppl_em.comparison.result import Result
from ppl_em.report.answers import MOST_PANELS, answers, caution, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.forest import Mark, forest
from ppl_em.report.shapes import Axis, Panel, method_key, padded


def _panel(result: Result, own: list[Effect]) -> Panel:
    first, shown = own[0], answers(result)
    rows = [[Mark(it.look, *measured(result, it.name, effect)) for it in shown] for effect in own]
    # On a log scale, doubling and halving look alike; over a short range that hardly shows.
    ends = np.array([mark[1:] for row in rows for mark in row])
    nothing = float(first.is_ratio)
    ends = np.append(ends[np.isfinite(ends)], nothing)
    across = Axis(first.kind, padded(ends))
    if first.is_ratio and ends.max() > 10 * ends.min():
        across = Axis(first.kind, np.exp(padded(np.log(ends[ends > 0]))), log=True)
    title = f"{first.label}, in the weights" if first.of_weights else first.label
    return forest(title, [each.where for each in own], rows, across, reference=nothing)


def effect_plot(result: Result) -> Figure | None:
    by_term: dict[tuple[str, bool], list[Effect]] = {}
    for effect in effects(result.mixture):
        by_term.setdefault((effect.term, effect.of_weights), []).append(effect)
    if not by_term:
        return None
    panels = [_panel(result, own) for own in [*by_term.values()][:MOST_PANELS]]
    caption = (
        "An effect is for one unit more, or for a level against the reference level. Lines are 95% "
        f"intervals, and the dotted line is no effect. {describe_entangled(result.mixture)}"
    ).strip()
    if with_draws(result):
        caption += " For draws, the mark is their median."
    if len(by_term) > MOST_PANELS:
        caption += f" Shown are the first {MOST_PANELS} of {len(by_term)} terms."
    legend = [method_key(each.look) for each in answers(result)]
    return Figure("Each effect, by every method", caption + caution(result), panels, legend, 340)
