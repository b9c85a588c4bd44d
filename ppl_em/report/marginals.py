"""Each quantity on its own: its posterior density and its profile likelihood."""

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.model.spacing import spaced
from ppl_em.report import arviz, style
from ppl_em.report.answers import answers, caution, distributions, featured, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Line, Panel, Shape, band, padded

PROFILE = Key("Profile likelihood", style.MLE, "longdash")
EXACT = Key("Exact posterior", style.EXACT, "dot")
POINTS = 160  # along a curve


def relative_likelihood(curve: Array) -> tuple[Array, Array]:
    """A profile as a smooth curve of height 1, by way of its nearly straight signed root."""
    values, drops = curve[:, np.argsort(curve[0])]
    roots = np.sqrt(np.clip(-2 * drops, 0, 100)) * np.sign(values - values[drops.argmax()])
    steps = np.linspace(0, len(values) - 1, 6 * len(values) - 5)
    x, root = (np.interp(steps, np.arange(len(values)), each) for each in (values, roots))
    return x, np.exp(-(root**2) / 2)


def _profiles(result: Result) -> dict[str, Array]:
    return result.uncertainty.curves if result.uncertainty else {}


def _marginal(result: Result, place: int) -> Panel:
    """The curves, and under them a row for each method's estimate and interval."""
    name, shown = result.mixture.quantities[place], answers(result)
    lines = []
    for drawn in with_draws(result):
        x, y = arviz.density(result.mixture.measure(drawn.answer.params)[..., place].ravel())
        lines.append(Line(x, y, drawn.look.colour, drawn.look.dash, 1.5))
    if result.exact and name in result.exact.densities:
        x, y = result.exact.densities[name]
        some = spaced(len(x), 2 * POINTS)
        lines.append(Line(x[some], y[some], EXACT.colour, EXACT.mark, 1.5))
    top = np.nanmax(lines[0].y, initial=0) if lines else 0
    top = top or 1.0
    shapes: list[Shape] = [band(it.x, 0, it.y, it.colour) for it in lines[:1]]
    if name in _profiles(result):
        x, y = relative_likelihood(_profiles(result)[name])
        lines.append(Line(x, top * y, PROFILE.colour, PROFILE.mark, 1.5))
    levels = -0.13 * top * np.arange(1, len(shown) + 1)
    for each, level in zip(shown, levels, strict=True):
        shapes += each.mark(place).shapes(level)
    ends = [end for each in shown for end in each.mark(place)[1:]]
    across = Axis(limits=padded(np.concatenate([ends, *(it.x for it in lines[:1])])))
    up = Axis("", (levels[-1] - 0.13 * top, 1.25 * top), visible=False)
    return Panel([*lines, *shapes], across, up, title=name, height=150 + 11 * len(shown))


def _figure(result: Result, title: str) -> Figure:
    shown = answers(result)
    places, left_out = featured(result, [each.centre for each in shown])
    legend = [each.key for each in shown]
    legend += [
        Key(f"{it.look.label} density", it.look.colour, it.look.dash) for it in with_draws(result)
    ]
    if result.exact:
        legend.append(EXACT)
    caption = "The lines under the curves are 95% intervals."
    if _profiles(result):
        legend.append(PROFILE)
        caption += (
            " The profile likelihood is the best likelihood that each value allows, once the other "
            "parameters are refitted. Only its shape is to scale."
        )
    if not distributions(result):
        places = [at for at in places if result.mixture.quantities[at] in _profiles(result)]
    panels = [_marginal(result, place) for place in places]
    return Figure(title, caption + left_out + caution(result), panels, legend, 170)


def marginals(result: Result) -> Figure | None:
    return _figure(result, "What each method says") if distributions(result) else None


def profiles(result: Result) -> Figure | None:
    """The same, where there is no posterior."""
    alone = _profiles(result) and not distributions(result)
    return _figure(result, "Profile likelihood") if alone else None
