"""Each quantity on its own: its posterior density and its profile likelihood."""

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.model.spacing import spaced
from ppl_em.phrases import number
from ppl_em.report import arviz, style
from ppl_em.report.answers import (
    answers,
    distributions,
    points,
    pooled_draws,
    samplers,
    too_far,
    visible_centre,
    with_draws,
)
from ppl_em.report.figure import Figure
from ppl_em.report.quantities import featured, panel_width
from ppl_em.report.shapes import (
    Axis,
    Key,
    Line,
    Panel,
    Rule,
    Shape,
    band,
    marks,
    method_key,
    padded,
)

PROFILE_DASH = "longdash"
POINTS = 160  # along a curve


def _profiles(result: Result) -> tuple[style.Look, dict[str, Array]]:
    """The profile likelihood of each quantity, and the look of the method that traced it."""
    for each in points(result):
        if (spread := each.answer.uncertainty) and spread.curves:
            return each.look, spread.curves
    return style.em_look(False), {}


def relative_likelihood(curve: Array) -> arviz.Curve:
    """A profile as a smooth curve of height 1, by way of its nearly straight signed root."""
    values, drops = curve[:, np.argsort(curve[0])]
    roots = np.sqrt(np.clip(-2 * drops, 0, 100)) * np.sign(values - values[drops.argmax()])
    steps = np.linspace(0, len(values) - 1, 6 * len(values) - 5)
    x, root = (np.interp(steps, np.arange(len(values)), each) for each in (values, roots))
    return x, np.exp(-(root**2) / 2)


def _marginal(result: Result, place: int, densities: list[arviz.Curve]) -> Panel:
    """The curves, and under them a row for each distribution and one for all point estimates."""
    name, (profiler, profiles) = result.mixture.quantities[place], _profiles(result)
    shapes: list[Shape] = []
    ends: list[float] = []
    tops: list[float] = []
    for each, (x, y) in zip(with_draws(result), densities, strict=True):
        some, look = spaced(len(x), POINTS), each.look
        if shapes:
            shapes.append(Line(x[some], y[some], look.colour, look.dash, 1.5))
        else:
            shapes += [band(x[some], 0, y[some], look.colour), Line(x[some], y[some], look.colour)]
        ends += [x[0], x[-1]]
        tops.append(y.max())
    exact = result.exact.densities.get(name) if result.exact else None
    if exact is not None:
        tops.append(np.nanmax(exact[1]))
        ends += [] if densities else [exact[0, 0], exact[0, -1]]
    first, *others = np.nan_to_num(tops or [1.0], nan=1.0)
    top = np.clip(max([first, *others]), first, 3 * first)
    if name in profiles:
        x, y = relative_likelihood(profiles[name])
        shapes.append(Line(x, first * y, profiler.colour, PROFILE_DASH, 1.5))
    if exact is not None:
        x, y = exact[:, spaced(exact.shape[1], 2 * POINTS)]
        shapes.append(Line(x, y, style.EXACT, "dot", 1.5))

    level = -0.1 * top
    for spread in distributions(result):
        if "lower" in spread.columns:
            limits = [spread.columns[end][place] for end in ("lower", "upper")]
            shapes.append(Line(limits, [level] * 2, spread.look.colour, width=3))
        shapes.append(marks([spread.centre[place]], [level], spread.look))
        level -= 0.14 * top
    for point in points(result):
        shapes.append(marks([visible_centre(result, point)[place]], [level], point.look))
    ends += [visible_centre(result, each)[place] for each in answers(result)]
    across, up = (
        Axis(limits=padded(ends)),
        Axis("", (level - 0.12 * top, 1.06 * top), visible=False),
    )
    return Panel(shapes, across, up, title=name, height=176 + 14 * len(distributions(result)))


def _largest_gap(result: Result, places: list[int]) -> str:
    """Where the first point estimate and the first distribution's mean differ most."""
    point, spread = points(result)[0], distributions(result)[0]
    peak, mean, sd = point.centre[places], spread.centre[places], spread.columns["sd"][places]
    gaps = np.nan_to_num(abs(peak - mean) / np.maximum(sd, 1e-300))
    if gaps.max(initial=0) < 0.2:
        return f" Here the {point.look.label} and the mean are close for every quantity."
    at = int(gaps.argmax())
    return (
        f" The {point.look.label} and the mean differ most for "
        f"{result.mixture.quantities[places[at]]}: {number(peak[at], sd[at], 2)} against "
        f"{number(mean[at], sd[at], 2)}."
    )


def marginals(result: Result) -> Figure | None:
    if not distributions(result):
        return None
    places, left_out = featured(result)
    drawn, peaks = with_draws(result), points(result)
    if not drawn and result.exact:
        places = [at for at in places if result.mixture.quantities[at] in result.exact.densities]
    densities = [arviz.densities(pooled_draws(each.answer, places)) for each in drawn]
    panels = [
        _marginal(result, place, curves) for place, *curves in zip(places, *densities, strict=True)
    ]

    legend = [method_key(it.look, it.legend(True)) for it in (*peaks, *distributions(result))]
    for each in drawn:
        label, look = f"{each.look.label} density", each.look
        filled = Key(label, look.colour, "area", 0.35)
        legend.append(filled if each is drawn[0] else method_key(look, label, look.dash))
    caption = "The wider a posterior density, the less sure we are of that quantity."
    if peaks and result.estimate.doubt:
        caption += f" EM's values are not all estimates: {result.estimate.doubt}."
    elif peaks:
        caption += _largest_gap(result, places)
    profiler, profiles = _profiles(result)
    if profiles:
        legend.append(method_key(profiler, "Profile likelihood", PROFILE_DASH))
        caption += (
            " The profile likelihood is the best likelihood that each value allows, once the other "
            "parameters are refitted. It is scaled to the height of the density."
        )
    if result.exact:
        legend.append(Key("Exact posterior", style.EXACT, "dot"))
        caption += " The sampled density should follow the exact one." * bool(samplers(result))
    left_out += too_far(result, places)
    title = "What each method says about each quantity"
    return Figure(title, caption + left_out, (*panels,), (*legend,), panel_width(len(panels)))


def profiles(result: Result) -> Figure | None:
    """The profiles alone, where there is no posterior to draw them over."""
    if distributions(result):
        return None
    places, left_out = featured(result)
    names, (look, curves) = result.mixture.quantities, _profiles(result)
    panels = []
    for place in (place for place in places if names[place] in curves):
        x, y = relative_likelihood(curves[names[place]])
        shapes: list[Shape] = [
            Line(x, y, look.colour),
            Rule(np.exp(-(1.96**2) / 2)),
            marks([result.estimate.columns["value"][place]], [1], look),
        ]
        panels.append(Panel(shapes, y=Axis(limits=(0, 1.08)), title=names[place], height=190))
    caption = (
        "The likelihood as a share of its maximum, with one parameter held and the others refitted."
        f" The 95% interval is where the curve is above the dotted line.{left_out}"
    )
    figure = Figure("Profile likelihood", caption, (*panels,), (), panel_width(len(panels)))
    return figure if panels else None
