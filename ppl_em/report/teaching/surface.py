"""The surface with EM's paths over it."""

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.phrases import listing, number
from ppl_em.report import style
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Line, Panel, Points, Shape, Surface, marks
from ppl_em.report.teaching.climbing import colour, look, objective_name
from ppl_em.teaching.landscape import Landscape, spreads
from ppl_em.teaching.paths import AT_TOP, Path
from ppl_em.teaching.problem import TeachingProblem


def over_surface(
    problem: TeachingProblem, surface: Landscape, shapes: list[Shape], scale: bool, height: int
) -> Panel:
    """Contours that crowd together near the top, where the differences matter."""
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


def start_rings(surface: Landscape, paths: list[Path], size: int) -> Points:
    x, y = np.array([path.points[0, surface.entries] for path in paths]).T
    return Points(x, y, style.INK, "circle-open", size, name="start")


def landscape_figure(
    problem: TeachingProblem, surface: Landscape, paths: list[Path], draws: Array | None
) -> Figure:
    mixture, at_top = problem.mixture, np.array([path.ending == AT_TOP for path in paths])
    shapes: list[Shape] = []
    keys = [Key("EM's paths, from each ring", colour(problem))]
    if draws is not None:
        x, y = draws[:, surface.entries].T
        shapes.append(Points(x, y, style.POSTERIOR, size=4, opacity=0.45))
        keys.append(Key("posterior draws, sorted", style.POSTERIOR, "dots"))
    broken = [np.vstack([path.points[:, surface.entries], [np.nan] * 2]) for path in paths]
    x, y = np.concatenate(broken).T
    shapes.append(Line(x, y, colour(problem), width=1.2, opacity=0.7))
    shapes.append(start_rings(surface, paths, 6))
    x, y = np.array([path.points[-1, surface.entries] for path in paths]).T
    shapes.append(marks(x[at_top], y[at_top], look(problem)))
    shapes.append(Points(x[~at_top], y[~at_top], style.INK, "x-thin-open", 8))
    if at_top.any():
        keys.append(Key("ends at the top", colour(problem), look(problem).symbol))
    if not at_top.all():
        keys.append(Key("ends elsewhere", style.INK, "x-thin-open"))

    said = [
        f"The paler the ground, the higher the {objective_name(problem)}. Of {len(paths)} runs, "
        f"{at_top.sum()} end at the top."
    ]
    if surface.ridge:
        said.append("The top is a level ridge, so each run stops where it first meets it.")
    if surface.mirrored:
        said.append(
            "The map is the same on both sides of the diagonal, since swapping the names of two "
            f"{mixture.family.words.components} changes nothing."
        )
    tracks = (path.points[:, surface.entries].T for path in paths[1:])
    if any(np.allclose(across, up, rtol=1e-12, atol=0) for across, up in tracks):
        said.append("Some runs start with the two equal, and EM never parts them.")
    if mixture.dimension > 2:
        fixed = listing(spreads(problem))
        exception = f", except {fixed}, which comes from the end of a run" if fixed else ""
        said.append(
            "At each point of the map, EM has sought the best values for the other parameters"
            f"{exception}. A run has its own values for those, so its path can "
            "seem to go downhill."
        )
    panel = over_surface(problem, surface, shapes, scale=True, height=440)
    return Figure("Where EM goes from each start", " ".join(said), (panel,), tuple(keys))
