"""EM's climb from each start."""

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.em.result import Start
from ppl_em.limits import MOST_WHOLE_PATHS
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.spacing import spaced
from ppl_em.phrases import counted, number
from ppl_em.report import style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Line, Panel, Points, Shape, padded, power_of_ten

MOST_STARTS, MOST_MOVES = 40, 60
START_AT = 0.4  # where step 0 stands on the logarithmic axis, as a share of the next


def pace(result: Result) -> str:
    fit, spread, words = result.estimate, result.uncertainty, result.mixture.family.words
    said = f"EM ended at a log-likelihood of {number(fit.log_likelihood, 0.001)}, after "
    if fit.plain or len(fit.starts) > MOST_WHOLE_PATHS:  # whose moves were not all kept
        said += f"{counted(fit.steps, 'step')}."
    else:
        moves = len(fit.starts[fit.winner].path) - 1
        said += (
            f"{counted(moves, 'move')}, which used {counted(fit.steps, 'EM step')}. To save time, "
            "a move takes several steps and jumps ahead along their path, even where one step "
            "would have done."
        )
    if spread and 0.01 < (missing := spread.missing_fraction) < 1:
        said += (
            f" Where we do not see which {words.component} is behind each {words.observation}, we "
            f"lose up to {number(100 * missing, 100 - 100 * missing)}% of the information about "
            "the parameters. The more is lost, the slower EM is: near the top, plain EM needs "
            f"about {number(spread.predicted_steps, digits=2)} steps for each further "
            "correct digit."
        )
    return said


def _steps_axis(computed: Array) -> Axis:
    """Logarithmic, with the start to the left of it, and ticks only at steps that were computed."""
    wanted = np.geomspace(computed[0], computed[-1], 4)
    ticks = np.unique(computed[abs(np.log(computed / wanted[:, None])).argmin(axis=1)])
    start = START_AT * computed[0]
    labels = ["start", *(f"{tick:,.0f}" for tick in ticks)]
    limits = np.exp(padded(np.log([start, computed[-1]])))
    return Axis("EM steps (log scale)", limits, ticks=[start, *ticks], labels=labels, log=True)


def climb(result: Result) -> Figure:
    fit = result.estimate
    best = fit.starts[fit.winner].objective
    noise = max(1e-6, 1e-13 * abs(best))  # gaps below this are rounding
    use_prior = fit.log_posterior is not None
    outcomes = {
        "highest": Key("Reached the best fit found", style.em_look(use_prior).colour),
        "lower": Key("Ended lower", style.MUTED, "dash"),
        "spike": Key("Ended on a spike", style.SERIES[0], "dot"),
    }

    def outcome(start: Start) -> str:
        if start.stop == "degenerate":
            return "spike"
        return "highest" if best - start.objective < 100 * noise else "lower"

    ranked = sorted(fit.starts, key=lambda start: np.nan_to_num(start.objective, nan=-np.inf))
    chosen = spaced(len(ranked), MOST_STARTS)
    computed = np.unique(np.concatenate([ranked[at].path[:, 0] for at in chosen]))[1:]
    computed = computed if len(computed) else np.ones(1)
    climbs: list[Shape] = []
    gaps: list[Shape] = []
    for start in (ranked[at] for at in chosen):
        moves = np.unique(np.geomspace(1, len(start.path), MOST_MOVES).round().astype(int)) - 1
        steps, objective = start.path[moves, :2].T
        objective = np.where(objective > LOG_ZERO / 1e100, objective, np.nan)
        key, x = outcomes[outcome(start)], np.maximum(steps, START_AT * computed[0])
        climbs.append(Line(x, objective, key.colour, key.mark, 1, opacity=0.5))
        climbs.append(Points(x, objective, key.colour, size=3.5))
        gap = np.log10(np.maximum(best - objective, noise))
        if start.stop != "degenerate":  # a spike is not below the best
            gaps.append(Line(x, -gap, key.colour, key.mark, 1, opacity=0.5))
            gaps.append(Points(x, -gap, key.colour, size=3.5))

    across = _steps_axis(computed)
    powers = np.arange(-6, 20, 2)
    below = Axis("distance below the best", ticks=-powers, labels=[*map(power_of_ten, powers)])
    objective_name = "log-likelihood" + " + log prior" * use_prior
    panels = [Panel(climbs, across, Axis(objective_name))]

    ends = [outcome(start) for start in fit.starts]
    legend = [
        Key(f"{key.label} ({ends.count(name)})", key.colour, key.mark)
        for name, key in outcomes.items()
        if name in ends
    ]
    caption = "Each line is one start, and its dots are the points that EM computed."
    if any(np.ptp(each.y) for each in gaps if isinstance(each, Line)):
        panels.append(Panel(gaps, across, below))
        caption += " The second chart magnifies the end of the climb."
        lines = (each.y for each in gaps if isinstance(each, Line))
        if any(((abs(np.diff(y)) < 0.02) & (y[1:] < 3)).any() for y in lines):
            caption += (
                " Where a line there runs level below the top, EM looks finished but has not "
                "reached the best fit."
            )
    if "spike" in ends and fit.stop != "degenerate":
        caption += " A spike can climb past the best fit, but is never taken for it."
    if len(chosen) < len(ranked):
        caption += f" Shown are {len(chosen)} starts, from the lowest to the highest."
    return Figure(
        f"The climb from {counted(len(ranked), 'start')}", caption, (*panels,), (*legend,), 300
    )
