"""Every kind of interval side by side."""

import numpy as np

from ppl_em.checks.identifiability import named_chances
from ppl_em.comparison.result import Result
from ppl_em.phrases import rounding
from ppl_em.report.answers import answers, featured, points, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.forest import Mark, forest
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


def _rows(result: Result, place: int) -> dict[str, Mark]:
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
    return {label: mark for label, mark in rows.items() if np.isfinite(mark[1:]).all()}


def intervals(result: Result) -> Figure | None:
    places, left_out = featured(result, [it.centre for it in answers(result)])
    panels = [
        forest(result.mixture.quantities[place], [*rows], [[mark] for mark in rows.values()])
        for place in places
        if len(rows := _rows(result, place)) > 1  # one alone is in the table
    ]
    caption = f"Each line is one way to work out a 95% interval, where it is valid.{left_out}"
    return Figure("95% intervals of every kind", caption, panels, (), 330) if panels else None
