"""Several Normal columns: the points by membership, and each component as an ellipse."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.em.result import cell_memberships
from ppl_em.model.parameters import Params, select
from ppl_em.model.spacing import spaced
from ppl_em.phrases import counted, indefinite
from ppl_em.report import style
from ppl_em.report.answers import (
    answers,
    caution,
    component_looks,
    estimate_name,
    some_of,
    with_draws,
)
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Line, Panel, Points, curve, padded, shortened
from ppl_em.teaching.numbers import LessonNumbers

MOST_PAIRS, MOST_POINTS, DRAWS = 3, 1_500, 30
RADIUS = np.sqrt(-2 * np.log(0.05))  # in two dimensions, this many sds hold 95%
ANGLES = np.append(np.linspace(0, 2 * np.pi, 61), np.nan)  # the NaN parts an ellipse from the next

Pair = list[int]


@np.errstate(all="ignore")
def _pairs(result: Result) -> list[Pair]:
    """The pairs of columns that part the components best; none, unless there are ellipses."""
    mixture, params = result.mixture, result.estimate.params
    grouped = mixture.formulas and mixture.formulas.group
    if not mixture.closed_form or grouped or not {"mu", "cov"} <= params.keys():
        return []
    weights, mu, cov = params["weights"], params["mu"], params["cov"]
    whole = np.cov(mu.T, aweights=weights, ddof=0) + np.tensordot(weights, cov, 1)

    def tightness(pair: Pair) -> float:
        """The mean log area of the components, against that of the whole mixture."""
        areas = np.linalg.det(cov[:, pair][..., pair]) / np.linalg.det(whole[pair][:, pair])
        return weights @ np.log(areas)

    return sorted(map(list, combinations(range(mu.shape[1]), 2)), key=tightness)[:MOST_PAIRS]


@np.errstate(all="ignore")  # a spike may have no width left
def _outlines(params: Params, pair: Pair) -> tuple[Array, Array]:
    """x and y of the ellipses that hold 95% of each component of a batch."""
    mu, cov, (i, j) = params["mu"][..., None], params["cov"][..., None], pair
    xx, xy, yy = cov[..., i, i, :], cov[..., i, j, :], cov[..., j, j, :]
    x = np.sqrt(xx) * np.cos(ANGLES)
    y = xy / xx * x + np.sqrt(np.maximum(yy - xy**2 / xx, 0)) * np.sin(ANGLES)
    return (mu[..., i, :] + RADIUS * x).ravel(), (mu[..., j, :] + RADIUS * y).ravel()


def _panel(result: Result, pair: Pair, lines: list[Line], by: Params | None, title: str) -> Panel:
    """The data under these lines: coloured by the memberships that `by` gives, or else grey."""
    cells = result.model.cells.subset(spaced(len(result.model.cells), MOST_POINTS))
    colours = style.blended(cell_memberships(result.mixture, by, cells)) if by else style.DATA
    x, y = cells.values.T[pair]
    dots = Points(x, y, colours, size=5 if len(cells) < 600 else 3, opacity=0.75)
    across, up = (
        Axis(shortened(result.mixture.columns[j], 30), padded(np.append(cells.values[:, j], ends)))
        for j, ends in zip(pair, _outlines(result.estimate.params, pair), strict=True)
    )
    return Panel([dots, *lines], across, up, title)


def _figure(result: Result, title: str, caption: str, panels: list[Panel]) -> Figure | None:
    caption += some_of(MOST_POINTS, len(result.model.cells), "distinct points")
    if np.isnan(result.model.cells.values).any():
        caption += " A row with a blank has no point."
    return Figure(title, caption, panels) if panels else None


def _by_component(result: Result, params: Params, pair: Pair, width: float) -> list[Line]:
    """The ellipses of parameters (draw, K, ...), in their components' colours."""
    return [
        curve(*_outlines(select(params, np.s_[:, k]), pair), replace(look, dash="solid"), width)
        for k, look in enumerate(component_looks(result))
    ]


def ellipses(result: Result) -> Figure | None:
    mixture, panels = result.mixture, []
    for pair in _pairs(result):
        # Empty sets of points put the components' colours in the legend.
        lines: list[Any] = [Points([], [], x.colour, name=x.label) for x in component_looks(result)]
        for each in answers(result):
            centre = mixture.packing.unpack(each.centre[: len(mixture.estimated)])
            lines.append(curve(*_outlines(centre, pair), each.marked))
        panels.append(_panel(result, pair, lines, result.estimate.params, ""))
    caption = (
        f"An ellipse holds 95% of {indefinite(mixture.family.words.component)}. Colours are the "
        f"{estimate_name(result)}'s memberships."
    )
    if len(mixture.columns) > MOST_PAIRS:
        caption += " These columns part them best."
    return _figure(result, "Each method's ellipses", caption + caution(result), panels)


def ellipse_draws(result: Result) -> Figure | None:
    panels = []
    for pair in _pairs(result)[:1]:
        for each in with_draws(result):
            chains, length = result.mixture.packing.batch(each.answer.params)
            some = select(each.answer.params, np.divmod(spaced(chains * length, DRAWS), length))
            lines = _by_component(result, some, pair, 0.4)
            panels.append(_panel(result, pair, lines, None, each.look.label))
    caption = f"The ellipses of {DRAWS} draws. The wider a bundle, the less sure we are of it."
    return _figure(result, "Ellipses drawn from the posterior", caption, panels)


def ellipse_steps(result: Result) -> Figure | None:
    if not (pairs := _pairs(result)) or result.mixture.components == 1:
        return None
    estimate, panels = replace(result.estimate, model=result.model), []
    frames = LessonNumbers(estimate, arrays=result.lesson_arrays).frames
    for step, point in zip(frames.steps, frames.points, strict=True):
        lines = _by_component(result, result.mixture.packing.unpack(point[None]), pairs[0], 2)
        title = f"After {counted(int(step), 'step')}" if step else "The start"
        panels.append(_panel(result, pairs[0], lines, result.mixture.packing.unpack(point), title))
    caption = (
        "The E-step colours the points, and the M-step fits each ellipse to its colour. One run "
        "need not end at the best fit."
    )
    if frames.cells < len(result.model.cells):
        caption += f" For this picture EM ran on {frames.cells:,} of the points."
    return _figure(result, "EM's steps from one start", caption, panels)
