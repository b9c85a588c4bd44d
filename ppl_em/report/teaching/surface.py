"""The surface with EM's paths over it."""

import numpy as np

from ppl_em.phrases import listing, number
from ppl_em.report import style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Line, Panel, Points, Shape, Surface, marks
from ppl_em.report.teaching.climbing import look, objective_name
from ppl_em.teaching.explore import AT_TOP
from ppl_em.teaching.landscape import spreads
from ppl_em.teaching.numbers import LessonNumbers


def over_surface(numbers: LessonNumbers, shapes: list[Shape], scale: bool, height: int) -> Panel:
    """Contours that crowd together near the top, where the differences matter."""
    problem, (surface, _) = numbers.problem, numbers.surface
    drops = np.nanmax(surface.objective) - surface.objective
    shallow, deepest = np.nanquantile(drops, [0.01, 0.98])
    unit = 10 ** np.floor(np.log10(max(shallow, 1))) / 4  # no finer than the grid can show
    depth = np.log1p(drops / unit) / np.log(3)
    last = max(np.ceil(np.log1p(deepest / unit) / np.log(3)), 2)
    ticks = np.arange(1, last + 1)
    labels = [_round_number(unit * (3**tick - 1)) for tick in ticks]
    bar = Axis(f"{objective_name(problem)} below the top", ticks=ticks, labels=labels)
    levels = np.arange(0.5, last + 0.1, 0.5)
    contours = Surface(
        surface.values, surface.values, depth.round(2), levels, bar if scale else None
    )
    across, up = (
        Axis(problem.mixture.quantities[entry], surface.limits, grid=False)
        for entry in surface.entries
    )
    return Panel([contours, *shapes], across, up, height=height)


def _round_number(value: float) -> str:
    return f"{value:.1e}" if value >= 1e6 else number(float(f"{value:.2g}"))


def landscape_figure(numbers: LessonNumbers) -> Figure:
    problem, (surface, paths) = numbers.problem, numbers.surface
    mixture, colour, at_top = problem.mixture, look(problem).colour, paths.endings == AT_TOP
    shapes: list[Shape] = []
    keys = [Key("EM's paths, from each ring", colour)]
    if numbers.draws is not None:
        x, y = numbers.draws[:, surface.entries].T
        shapes.append(Points(x, y, style.POSTERIOR, size=4, opacity=0.45))
        keys.append(Key("posterior draws, sorted", style.POSTERIOR, "dots"))
    x, y = paths.points.T[surface.entries]  # (frame, run)
    across, up = (np.insert(each, 0, np.nan, axis=0).T.ravel() for each in (x, y))
    shapes += [
        Line(across, up, colour, width=1.2, opacity=0.7),
        Points(x[0], y[0], style.INK, "circle-open", 6, name="start"),
        marks(x[-1, at_top], y[-1, at_top], look(problem)),
        Points(x[-1, ~at_top], y[-1, ~at_top], style.INK, "x-open", 8),
    ]
    if at_top.any():
        keys.append(Key("ends at the top", colour, look(problem).symbol))
    if not at_top.all():
        keys.append(Key("ends elsewhere", style.INK, "x-open"))

    said = [
        f"The paler the ground, the higher the {objective_name(problem)}. Of {len(at_top)} runs, "
        f"{at_top.sum()} end at the top."
    ]
    if surface.ridge:
        said.append("The top is a level ridge, so each run stops where it first meets it.")
    if surface.mirrored:
        said.append(
            "The map is the same on both sides of the diagonal, since swapping the names of two "
            f"{mixture.family.words.components} changes nothing."
        )
    if np.isclose(x, y, rtol=1e-12, atol=0).all(axis=0).any():
        said.append("Some runs start with the two equal, and EM never parts them.")
    if mixture.dimension > 2:
        fixed = listing(spreads(problem))
        exception = f", except {fixed}, which comes from the end of a run" if fixed else ""
        said.append(
            "At each point of the map, EM has sought the best values for the other parameters"
            f"{exception}. A run has its own values for those, so its path can "
            "seem to go downhill."
        )
    panel = over_surface(numbers, shapes, scale=True, height=440)
    return Figure("Where EM goes from each start", " ".join(said), [panel], keys)
