"""EM's climb from each start."""

from dataclasses import replace

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.spacing import spaced
from ppl_em.phrases import counted
from ppl_em.report import style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Line, Panel, Shape, power_of_ten

MOST_STARTS, MOST_MOVES = 40, 60
START_AT = 0.4  # where step 0 stands on the logarithmic axis
LOWER = Key("Ended lower", style.MUTED, "dash")
SPIKE = Key("Ended on a spike", style.SERIES[0], "dot")


def climb(result: Result) -> Figure:
    fit = result.estimate
    best, use_prior = fit.starts[fit.winner].objective, fit.log_posterior is not None
    highest = Key("Ended highest", style.em_look(use_prior).colour)
    starts = sorted(fit.starts, key=lambda start: np.nan_to_num(start.objective, nan=-np.inf))
    rounding = max(1e-4, 1e-11 * abs(best))  # smaller gaps mean nothing
    near = best - rounding
    ends = [
        SPIKE if start.stop == "degenerate" else highest if start.objective > near else LOWER
        for start in starts
    ]
    climbs: list[Shape] = []
    gaps: list[Shape] = []
    for at in spaced(len(starts), MOST_STARTS):
        path, key = starts[at].path, ends[at]
        moves = np.unique(np.geomspace(1, len(path), MOST_MOVES).round().astype(int)) - 1
        steps, objective = path[moves, :2].T
        y = np.where(objective > LOG_ZERO / 1e100, objective, np.nan)
        climbs.append(
            line := Line(np.maximum(steps, START_AT), y, key.colour, key.mark, 1, opacity=0.6)
        )
        if key is not SPIKE:  # which is not below the best
            gaps.append(replace(line, y=-np.log10(np.maximum(best - y, rounding))))

    ticks = 10 ** np.arange(len(str(max(start.steps for start in starts))))
    labels = ["start", *(f"{tick:,}" for tick in ticks)]
    across = Axis("EM steps (log scale)", ticks=[START_AT, *ticks], labels=labels, log=True)
    up = Axis("log-likelihood + log prior" if use_prior else "log-likelihood")
    powers = np.arange(-4, 20, 2)
    below = Axis("distance below the best", ticks=-powers, labels=[*map(power_of_ten, powers)])
    panels = [Panel(own, across, y) for own, y in [(climbs, up), (gaps, below)] if own]
    caption = "Each line is one start."
    if not fit.plain and any((np.diff(start.path[:, 0]) > 1).any() for start in starts):
        caption += " These steps are accelerated, so plain EM may need many more."
    if len(starts) > MOST_STARTS:
        caption += f" Shown are {MOST_STARTS}, from the lowest to the highest."
    legend = [replace(key, label=f"{key.label} ({ends.count(key)})") for key in dict.fromkeys(ends)]
    title = f"The climb from {counted(len(starts), 'start')}"
    return Figure(title, caption, panels, legend, 300)
