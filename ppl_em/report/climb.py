"""EM's climb from each start."""

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.spacing import log_spaced, spaced
from ppl_em.phrases import counted
from ppl_em.report import style
from ppl_em.report.answers import some_of
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Line, Panel, Shape

MOST_STARTS, MOST_MOVES = 40, 60
START_AT = 0.4  # where step 0 stands on the logarithmic axis


def climb(result: Result) -> Figure:
    fit = result.estimate
    best, use_prior = fit.starts[fit.winner].objective, fit.log_posterior is not None
    looks = {
        "highest": (style.em_look(use_prior).colour, "solid"),
        "lower": (style.MUTED, "dash"),
        "on a spike": (style.SERIES[0], "dot"),
    }
    starts = sorted(fit.starts, key=lambda start: np.nan_to_num(start.objective, nan=-np.inf))
    rounding = max(1e-4, 1e-11 * abs(best))  # smaller gaps mean nothing
    near = best - rounding
    ends = [
        "on a spike" if it.stop == "degenerate" else "highest" if it.objective > near else "lower"
        for it in starts
    ]
    climbs: list[Shape] = []
    gaps: list[Shape] = []
    for at in spaced(len(starts), MOST_STARTS):
        path, end = starts[at].path, ends[at]
        steps, objective = path[log_spaced(len(path), MOST_MOVES), :2].T
        x = np.maximum(steps, START_AT)
        y = np.where(objective > LOG_ZERO / 1e100, objective, np.nan)
        climbs.append(Line(x, y, *looks[end], 1, name=f"Ended {end} ({ends.count(end)})"))
        if end != "on a spike":  # which is not below the best
            gaps.append(Line(x, np.maximum(best - y, rounding), *looks[end], 1))

    ticks = 10 ** np.arange(len(str(max(start.steps for start in starts))))
    labels = ["start", *(f"{tick:,}" for tick in ticks)]
    across = Axis("EM steps (log scale)", ticks=[START_AT, *ticks], labels=labels, log=True)
    up = Axis("log-likelihood + log prior" if use_prior else "log-likelihood")
    panels = [Panel(climbs, across, up)]
    if gaps:
        panels.append(Panel(gaps, across, Axis("distance below the best", log=True)))
    caption = "Each line is one start." + some_of(MOST_STARTS, len(starts), "starts")
    if not fit.plain and any((np.diff(start.path[:, 0]) > 1).any() for start in starts):
        caption += " These steps are accelerated, so plain EM may need many more."
    return Figure(f"The climb from {counted(len(starts), 'start')}", caption, panels, (), 300)
