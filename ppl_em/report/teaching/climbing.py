"""Pictures of one run: the bounds that it climbs, its gains, its speed, and Gibbs beside it."""

import numpy as np

from ppl_em.model.labels import relabel
from ppl_em.model.spacing import log_spaced
from ppl_em.phrases import counted, number
from ppl_em.report import style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import (
    Axis,
    Bars,
    Key,
    Line,
    Panel,
    Points,
    Rule,
    Shape,
    method_key,
    padded,
    power_of_ten,
    segments,
)
from ppl_em.teaching.landscape import moving_entries
from ppl_em.teaching.numbers import LessonNumbers
from ppl_em.teaching.problem import TeachingProblem

E_COLOUR, M_COLOUR = style.series_colour(1), style.series_colour(0)

VISIBLE = 0.02  # of the picture's width: a shorter step cannot be seen

GIBBS = style.METHODS["gibbs"]


def look(problem: TeachingProblem) -> style.Look:
    return style.em_look(problem.use_prior)


def objective_name(problem: TeachingProblem) -> str:
    return "log posterior" if problem.use_prior else "log-likelihood"


def bounds_figure(numbers: LessonNumbers) -> Figure:
    problem, (entry, values, objective, bounds, visited, attained) = (
        numbers.problem,
        numbers.bound_curves,
    )
    name, quantity = objective_name(problem), problem.mixture.quantities[entry]
    colour, seen = look(problem).colour, abs(np.diff(visited)) > VISIBLE * np.ptp(values)
    steps = max(int(np.cumprod(seen).sum()), 1)
    bounds, visited, attained = bounds[:steps], visited[: steps + 1], attained[: steps + 1]
    peaks = bounds[:, np.searchsorted(values, visited[1:])].diagonal()
    shapes: list[Shape] = [Line(values, objective, style.INK, width=2.5)]
    keys = [Key(name, style.INK)]
    for step, arch in enumerate(bounds):
        own = style.series(step, f"bound {step + 1}")
        dash = ("dash", "dashdot", "dot")[step]
        shapes.append(Line(values, arch, own.colour, dash, 1.6, name=own.label))
        keys.append(method_key(own, mark=dash))
    # From each estimate to the top of its bound, then straight up to the curve.
    stairs = np.append(attained[0], np.column_stack([peaks, attained[1:]]))
    shapes += [
        Line(visited.repeat(2)[1:], stairs, colour, width=1.2),
        Points(visited[1:], peaks, colour, "triangle-up-open", 10, name="top of a bound"),
        Points(visited, attained, colour, name="estimate"),
    ]
    keys += [Key("estimate", colour, "circle"), Key("top of a bound", colour, "triangle-up-open")]
    top = np.nanmax(objective, initial=attained[-1])
    rise = max(top - attained[0], 1e-3, 1e-12 * abs(top))
    up = Axis(name, (top - 1.5 * rise, top + 0.08 * rise))
    caption = (
        f"Here EM moves {quantity} alone, while the other parameters stay at their estimates. The "
        f"E-step builds a bound: a curve that lies under the {name} and touches it at the current "
        f"value. The M-step moves to the top of that bound. The {name} there is at least as high "
        "as the bound, so it cannot have fallen."
    )
    panel = Panel(shapes, Axis(quantity, padded(values)), up, height=340)
    return Figure("Each bound touches the curve at the current estimate", caption, [panel], keys)


def ascent_figure(numbers: LessonNumbers) -> Figure:
    bound = numbers.ascent
    gains, halves = np.diff(bound), np.arange(1, len(bound))
    shapes: list[Shape] = [
        segments((halves - 1.4, halves + 0.4), (bound[:-1], bound[:-1]), style.MUTED, width=1),
        Bars(halves[::2], gains[::2], M_COLOUR, base=bound[:-1:2], name="M-step"),
        Bars(halves[1::2], gains[1::2], E_COLOUR, base=bound[1:-1:2], name="E-step"),
    ]
    names = [f"M{half // 2 + 1}" if half % 2 else f"E{half // 2 + 1}" for half in range(len(bound))]
    steps = Axis("half-step", ticks=range(len(bound)), labels=names)
    return Figure(
        "The E-step and the M-step take turns to raise the bound",
        "Each bar is the gain of one half of a step. An M-step raises the bound J by changing the "
        "parameters. An E-step raises it by changing the shares q, until J equals the "
        f"{objective_name(numbers.problem)}.",
        (Panel(shapes, steps, Axis("the bound J", padded(bound)), height=280),),
        (Key("gain of an M-step", M_COLOUR, "bar"), Key("gain of an E-step", E_COLOUR, "bar")),
    )


def race_figure(numbers: LessonNumbers, most_steps: int) -> Figure:
    problem, colour = numbers.problem, look(numbers.problem).colour
    paths = {"solid": numbers.plain(most_steps), "dot": numbers.jumping}
    top = np.max([path.objective.max() for path in paths.values()])
    floor = 1e-9 + 10 * problem.noise(top)
    shapes: list[Shape] = []
    verdicts = []
    for dash, (steps, objective, _) in paths.items():
        gaps = np.maximum(top - objective, floor)
        arrived = steps[gaps <= max(1e-6, floor)]
        verdicts.append(
            f"needs {counted(int(arrived[0]), 'step')}"
            if len(arrived)
            else f"is still {number(gaps[-1], digits=2)} short after {steps[-1]:,.0f} steps"
        )
        kept = log_spaced(len(steps), 300)
        x, y = steps[kept], np.log10(gaps[kept])
        shapes += [Line(x, y, colour, dash), Points(x, y, colour, size=4)]
    powers = np.arange(-9, 19, 3)
    labels = [*map(power_of_ten, powers)]
    scale = Axis(f"{objective_name(problem)} still to gain", ticks=powers, labels=labels)
    return Figure(
        "Plain EM beside EM with jumps",
        "These two runs were made for this picture, from one start. To reach the top of its hill, "
        f"plain EM {verdicts[0]}. A run that may jump ahead along its own path {verdicts[1]}, "
        "counting the 3 or more that a jump uses. Dots mark the points that were computed.",
        (Panel(shapes, Axis("EM steps"), scale, height=260),),
        (Key("plain EM", colour), Key("with jumps", colour, "dot")),
    )


def gibbs_figure(numbers: LessonNumbers) -> Figure:
    problem, (em, drawn) = numbers.problem, numbers.gibbs
    mixture, packing, steps = problem.mixture, problem.packing, np.arange(len(em))
    colour = look(problem).colour
    entries = sorted(moving_entries(problem)[:2])
    if mixture.estimated[0] and mixture.components > 1:
        entries = sorted({0, *entries})
    # In this run's own order of the components.
    best = packing.pack(relabel(mixture, packing.unpack(problem.best), packing.unpack(em[-1])))
    goal = "best fit found" if numbers.estimate.doubt else look(problem).label
    if len(problem.cells) < len(numbers.estimate.model.cells):
        goal = f"approximate {goal}"
    panels = []
    for entry in entries:
        shapes: list[Shape] = [
            Rule(best[entry], style.INK, "dash", 1.5),
            Line(steps, drawn[:, entry], GIBBS.colour, width=1),
            Points(steps, drawn[:, entry], GIBBS.colour, GIBBS.symbol, 5),
            Line(steps, em[:, entry], colour, width=2.5, name="EM"),
        ]
        up = Axis(limits=padded([best[entry], *em[:, entry], *drawn[:, entry]]))
        panels.append(Panel(shapes, Axis("step"), up, title=mixture.quantities[entry], height=220))

    caption = (
        "Both begin at the same start. EM may be slow to reach the dashed line, or stop elsewhere. "
        "Gibbs never stops. In the long run, the places that it visits are draws from the "
        "posterior, though it can be slow to cross between hills. Its "
        f"{mixture.family.words.components} are not sorted here, and may trade places."
    )
    keys = [
        Key("EM", colour),
        Key(goal, style.INK, "dash"),
        Key("Gibbs", GIBBS.colour, GIBBS.symbol),
    ]
    return Figure("EM heads for one point; Gibbs keeps moving", caption, panels, keys)
