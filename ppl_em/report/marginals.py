"""Each quantity on its own: its posterior density and its profile likelihood."""

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.model.spacing import spaced
from ppl_em.report import arviz, style
from ppl_em.report.answers import answers, caution, distributions, featured, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Line, Panel, Shape, band, curve, padded

POINTS = 160  # along a curve


def relative_likelihood(profile: Array) -> tuple[Array, Array]:
    """A profile as a smooth curve of height 1, by way of its nearly straight signed root."""
    values, drops = profile[:, np.argsort(profile[0])]
    roots = np.sqrt(np.clip(-2 * drops, 0, 100)) * np.sign(values - values[drops.argmax()])
    x = np.unique(np.linspace(values[:-1], values[1:], 7))
    return x, np.exp(-(np.interp(x, values, roots) ** 2) / 2)


def _profiles(result: Result) -> dict[str, Array]:
    return result.uncertainty.curves if result.uncertainty else {}


def _marginal(result: Result, place: int) -> Panel:
    """The curves, and under them a row for each method's estimate and interval."""
    name, lines = result.mixture.quantities[place], []
    for each in with_draws(result):
        x, y = arviz.density(result.mixture.measure(each.answer.params)[..., place].ravel())
        lines.append(curve(x, y, each.look))
    if result.exact and name in result.exact.densities:
        x, y = result.exact.densities[name]
        some = spaced(len(x), 2 * POINTS)
        lines.append(curve(x[some], y[some], style.METHODS["exact"]))
    top = (np.nanmax(lines[0].y, initial=0) if lines else 0) or 1
    shapes: list[Shape] = [band(it.x, 0, it.y, it.colour) for it in lines[:1]]
    if name in _profiles(result):
        x, y = relative_likelihood(_profiles(result)[name])
        lines.append(Line(x, top * y, style.MLE, "longdash", 1.6, name="Profile likelihood"))
    marks, pitch = [each.mark(place) for each in answers(result)], 0.13 * top
    marks = [it for it in marks if np.isfinite(result.mixture.as_written(place, it.centre))]
    for row, mark in enumerate(marks, 1):
        shapes += mark.shapes(-row * pitch)
    across = Axis("", padded(np.hstack([it[1:] for it in marks] + [it.x for it in lines[:1]])))
    up = Axis("", (-(len(marks) + 1) * pitch, 1.25 * top), visible=False)
    return Panel([*lines, *shapes], across, up, name, 150 + 11 * len(marks))


def _figure(result: Result, title: str) -> Figure:
    places, left_out = featured(result, [each.centre for each in answers(result)])
    if not distributions(result):
        places = [at for at in places if result.mixture.quantities[at] in _profiles(result)]
    caption = "The lines under the curves are 95% intervals."
    if _profiles(result):
        caption += (
            " The profile likelihood is the best likelihood that each value allows, once the other "
            "parameters are refitted. Only its shape is to scale."
        )
    panels = [_marginal(result, place) for place in places]
    return Figure(title, caption + left_out + caution(result), panels, (), 170)


def marginals(result: Result) -> Figure | None:
    return _figure(result, "What each method says") if distributions(result) else None


def profiles(result: Result) -> Figure | None:
    """The same, where there is no posterior."""
    alone = _profiles(result) and not distributions(result)
    return _figure(result, "Profile likelihood") if alone else None
