"""The posterior's draws, two parameters at a time."""

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.comparison.result import Result
from ppl_em.comparison.simplexes import simplex_of
from ppl_em.data.observations import Array
from ppl_em.model.spacing import spaced
from ppl_em.phrases import number
from ppl_em.report import arviz, style
from ppl_em.report.answers import (
    distributions,
    points,
    pooled_draws,
    samplers,
    too_far,
    visible_centre,
    with_draws,
)
from ppl_em.report.figure import Figure
from ppl_em.report.quantities import distinct
from ppl_em.report.shapes import (
    Axis,
    Key,
    Line,
    Panel,
    Points,
    Shape,
    marks,
    method_key,
    shortened,
)

SCATTERED = 500  # draws
MOST_PAIRED = 4


def _most_correlated(draws: Draws, places: list[int]) -> list[int]:
    """The few parameters that are most correlated with another."""
    pooled = pooled_draws(draws, places)
    with np.errstate(all="ignore"):
        correlations = np.abs(np.nan_to_num(np.corrcoef(pooled[spaced(len(pooled), SCATTERED)].T)))
    simplex = simplex_of(draws.mixture)[places]
    correlations[simplex == simplex[:, None]] = 0
    return sorted(
        places[at] for at in np.argsort(-correlations.max(axis=0), kind="stable")[:MOST_PAIRED]
    )


def _outline(cloud: Array, look: style.Look) -> Line:
    """The convex hull of the 95% of points (draw, 2) nearest to their centre."""
    from scipy.spatial import ConvexHull  # slow to import, and the default page never needs it

    scaled = (cloud - cloud.mean(axis=0)) / (cloud.std(axis=0) + 1e-300)
    distances = np.vecdot(scaled @ np.linalg.pinv(scaled.T @ scaled), scaled)
    inner = np.argsort(distances)[: int(0.95 * len(cloud))]
    corners = inner[ConvexHull(scaled[inner], qhull_options="QJ").vertices]
    x, y = cloud[[*corners, corners[0]]].T
    return Line(x, y, look.colour, look.dash, 1.5)


def _in_separate_clouds(draws: Array) -> bool:
    """Whether one empty stretch takes up a third of the range of the middle 90% of the draws."""
    middle = np.sort(draws)[len(draws) // 20 : len(draws) - len(draws) // 20]
    return len(middle) > 50 and bool(np.diff(middle).max() > np.ptp(middle) / 3)


def _strongest_correlation(pooled: Array, names: list[str]) -> str:
    with np.errstate(all="ignore"):
        correlations = np.triu(np.nan_to_num(np.corrcoef(pooled.T)), 1)
    first, second = np.unravel_index(abs(correlations).argmax(), correlations.shape)
    largest = correlations[first, second]
    said = (
        f"Each dot is one draw. The strongest correlation is {number(largest, digits=2)}, between "
        f"{names[first]} and {names[second]}."
    )
    if any(map(_in_separate_clouds, pooled.T)):
        said += (
            " But the draws form separate clouds: the posterior has several modes, or relabelling "
            "has not put all the draws in one order. A mean over them describes no one cloud."
        )
    elif abs(largest) > 0.8:
        said += (
            " Such a long, thin cloud means that a change in one can be made up for by the other."
        )
    elif abs(largest) < 0.4:
        said += " That is weak: no two of these parameters trade off along a straight line."
    return said


def pairs(result: Result) -> Figure | None:
    *parameters, _ = distinct(result.mixture)
    if not (drawn := samplers(result) or with_draws(result)) or len(parameters) < 2:
        return None
    draws, look = drawn[0].answer, drawn[0].look
    places, left_out = _most_correlated(draws, parameters), ""
    if len(places) < len(parameters):
        left_out = (
            f" Shown are the {len(places)} most correlated of {len(parameters):,} parameters."
        )
    pooled, shown = pooled_draws(draws, places), [*points(result), *distributions(result)]
    centres = [(visible_centre(result, each), each.look) for each in shown]
    left_out += too_far(result, places)
    rough = [each for each in with_draws(result) if each.answer.approximate]
    clouds = [pooled_draws(each.answer, places) for each in rough]
    names, panels = result.mixture.quantities, []
    titles = {place: shortened(names[place], 30) for place in places}
    height = max(240, 9 * max(map(len, titles.values())))  # so that the upright title fits
    for (first, second), (x, y) in arviz.pairs(pooled[spaced(len(pooled), SCATTERED)]).items():
        across, up = places[first], places[second]
        shapes: list[Shape] = [
            Points(x, y, look.colour, size=4, opacity=0.25),
            *(
                _outline(cloud[:, [first, second]], it.look)
                for it, cloud in zip(rough, clouds, strict=True)
            ),
            *(marks([at[across]], [at[up]], own, 10) for at, own in reversed(centres)),
        ]
        panels.append(Panel(shapes, Axis(titles[across]), Axis(titles[up]), height=height))
    legend = [method_key(each.look, each.legend()) for each in shown]
    legend.append(Key(f"{look.label} draws", look.colour, "dots", 0.4))
    legend += [method_key(it.look, f"95% of {it.look.label}'s draws", it.look.dash) for it in rough]
    caption = _strongest_correlation(pooled, [names[place] for place in places]) + left_out
    return Figure("How the parameters trade off", caption, (*panels,), (*legend,), 215)
