"""Every method's intervals side by side: of each kind, and of a regression's effects."""

import numpy as np

from ppl_em.checks.identifiability import named_chances
from ppl_em.comparison.effects import Effect, describe_entangled, effects, measured
from ppl_em.comparison.result import Result
from ppl_em.phrases import rounding
from ppl_em.report.answers import (
    MOST_PANELS,
    answers,
    caution,
    featured,
    points,
    some_of,
    with_draws,
)
from ppl_em.report.figure import Figure
from ppl_em.report.forest import Mark, forest
from ppl_em.report.shapes import Axis, Panel, Rule, padded
from ppl_em.report.table import Table


def determined(result: Result) -> Table | None:
    if not (result.mle and result.uncertainty and result.uncertainty.determined):
        return None
    rows = []
    for name, values in named_chances(result.mle).items():
        value, low, high = map(rounding(np.array([values])), values)
        rows.append([name, value, f"{low} to {high}"])
    title = "What the data determine, whatever the start"
    return Table(title, ["Quantity", "Estimate", "95% interval"], rows)


def _kinds(result: Result, place: int) -> dict[str, list[Mark]]:
    """The valid intervals that are at hand: a bootstrap that nobody has read is not run."""
    rows = {}
    for point in points(result):
        if spread := point.answer.uncertainty:
            kinds = spread.computed
            if all(each.lower[place] != spread.default.lower[place] for each in kinds.values()):
                kinds = {"default": spread.default} | kinds
            for kind, each in kinds.items():
                ends = each.lower[place], each.upper[place]
                rows[f"{point.look.label}: {kind}"] = Mark(point.look, point.centre[place], *ends)
    rows |= {f"{each.look.label}: credible": each.mark(place) for each in with_draws(result)}
    return {label: [mark] for label, mark in rows.items() if np.isfinite(mark[1:]).all()}


def intervals(result: Result) -> Figure | None:
    places, left_out = featured(result, [it.centre for it in answers(result)])
    panels = [
        forest(result.mixture.quantities[place], rows, Axis())
        for place in places
        if len(rows := _kinds(result, place)) > 1  # one alone is in the table
    ]
    caption = f"Each line is one way to work out a 95% interval, where it is valid.{left_out}"
    return Figure("95% intervals of every kind", caption, panels, (), 330) if panels else None


def _term(result: Result, own: list[Effect]) -> Panel:
    rows = {
        effect.where: [Mark(it.look, *measured(result, it.name, effect)) for it in answers(result)]
        for effect in own
    }
    first, ends = own[0], np.array([mark[1:] for row in rows.values() for mark in row])
    nothing = float(first.is_ratio)
    ends = np.append(ends[np.isfinite(ends)], nothing)
    across = Axis(first.kind, padded(ends))
    # On a log scale, doubling and halving look alike; over a short range that hardly shows.
    if first.is_ratio and ends.max() > 10 * ends.min():
        across = Axis(first.kind, np.exp(padded(np.log(ends[ends > 0]))), log=True)
    title = f"{first.label}, in the weights" if first.of_weights else first.label
    return forest(title, rows, across, Rule(nothing, vertical=True))


def effect_plot(result: Result) -> Figure | None:
    by_term: dict[tuple[str, bool], list[Effect]] = {}
    for effect in effects(result.mixture):
        by_term.setdefault((effect.term, effect.of_weights), []).append(effect)
    panels = [_term(result, own) for own in [*by_term.values()][:MOST_PANELS]]
    caption = (
        "An effect is for one unit more, or for a level against the reference level. Marks are "
        "estimates, or medians of draws. Lines are 95% intervals, and the dotted line is no effect."
        f"{some_of(MOST_PANELS, len(by_term), 'terms')}{caution(result)} "
    )
    caption += describe_entangled(result.mixture)
    return Figure("Each effect, by every method", caption, panels, (), 340) if panels else None
