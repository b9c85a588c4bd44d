"""Several Normal columns: the points by membership, and each component as an ellipse."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.em.result import cell_memberships
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.spacing import spaced
from ppl_em.phrases import counted, indefinite
from ppl_em.report import style
from ppl_em.report.answers import answers, caution, component_looks, estimate_name, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import (
    Axis,
    Key,
    Line,
    Panel,
    Points,
    Shape,
    method_key,
    padded,
    shortened,
)
from ppl_em.teaching.numbers import LessonNumbers

MOST_PAIRS = 3
MOST_POINTS = 1_500
DRAWS = 30
RADIUS = np.sqrt(-2 * np.log(0.05))  # in two dimensions, this many sds hold 95%
CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 61))

Pair = list[int]


def _applies(result: Result) -> bool:
    """Whether each component has a mean and a covariance matrix for the rows' own values."""
    mixture = result.mixture
    grouped = mixture.formulas and mixture.formulas.group
    return mixture.closed_form and not grouped and {"mu", "cov"} <= mixture.packing.shapes.keys()


@np.errstate(all="ignore")
def telling_pairs(params: Params) -> list[Pair]:
    """Pairs of columns, first those in which the components overlap least.

    Overlap is Bhattacharyya's coefficient, averaged over pairs of components by their weights.
    """
    pairs = np.array([*combinations(range(params["mu"].shape[1]), 2)])
    mu, cov = params["mu"][:, pairs], params["cov"][:, pairs[:, :, None], pairs[:, None]]
    both, gap = (cov + cov[:, None]) / 2, (mu - mu[:, None])[..., None]
    own, pooled = np.log(np.linalg.det(cov)), np.log(np.linalg.det(both))
    apart = (
        (gap.mT @ np.linalg.pinv(both, rtol=0) @ gap)[..., 0, 0] / 8
        + pooled / 2
        - (own + own[:, None]) / 4
    )
    roots = np.sqrt(params["weights"])
    overlap = np.einsum("j,k,jkp->p", roots, roots, np.nan_to_num(np.exp(-apart)))
    return pairs[np.argsort(overlap, kind="stable")[:MOST_PAIRS]].tolist()


@np.errstate(all="ignore")  # a spike may have no width left
def outlines(params: Params, pair: Pair) -> tuple[Array, Array]:
    """x and y of the ellipses that hold 95% of each component of a batch, with NaN between."""
    mu, cov = params["mu"][..., pair].reshape(-1, 2, 1), params["cov"][..., pair, :][..., pair]
    xx, xy, _, yy = cov.reshape(-1, 4, 1).swapaxes(0, 1)
    x = np.sqrt(xx) * CIRCLE.real
    y = xy / xx * x + np.sqrt(np.maximum(yy - xy**2 / xx, 0)) * CIRCLE.imag
    ends = np.pad(
        mu + RADIUS * np.stack([x, y], axis=1), ((0, 0), (0, 0), (0, 1)), constant_values=np.nan
    )
    return ends[:, 0].ravel(), ends[:, 1].ravel()


def _panel(
    result: Result, pair: Pair, shapes: list[Shape], by: Params | None, title: str = ""
) -> Panel:
    """The data under these shapes: coloured by the memberships that `by` gives, or else grey."""
    cells = result.model.cells
    shown = cells.subset(spaced(len(cells), MOST_POINTS))
    colours = (
        style.DATA if by is None else style.blended(cell_memberships(result.mixture, by, shown))
    )
    dots = Points(
        shown.values[:, pair[0]],
        shown.values[:, pair[1]],
        colours,
        size=5 if len(shown) < 600 else 3,
        opacity=0.75,
    )
    around = outlines(result.estimate.params, pair)
    x, y = (
        Axis(shortened(result.mixture.columns[j], 30), padded(np.append(shown.values[:, j], ends)))
        for j, ends in zip(pair, around, strict=True)
    )
    return Panel([dots, *shapes], x, y, title=title, height=360)


def _figure(
    result: Result, title: str, caption: str, panels: list[Panel], more: Sequence[Key] = ()
) -> Figure:
    if (cells := len(result.model.cells)) > MOST_POINTS:
        caption += f" Shown are {MOST_POINTS:,} of {cells:,} distinct points."
    if np.isnan(result.model.cells.values).any():
        caption += " A row with a blank has no point."
    legend = [method_key(look, mark="dots") for look in component_looks(result)]
    return Figure(title, caption, panels, [*legend, *more], 220)


def _by_component(result: Result, params: Params, pair: Pair, **look: float) -> list[Shape]:
    """The ellipses of parameters (draw, K, ...), in their components' colours."""
    return [
        Line(*outlines(select(params, np.s_[:, k]), pair), own.colour, **look)  # type: ignore[arg-type]
        for k, own in enumerate(component_looks(result))
    ]


def ellipses(result: Result) -> Figure | None:
    if not _applies(result):
        return None
    mixture, params, methods = result.mixture, result.estimate.params, answers(result)
    panels, pairs = [], telling_pairs(params)
    for pair in pairs:
        shapes: list[Shape] = []
        for each in methods:
            own, look = mixture.packing.unpack(each.centre[: len(mixture.estimated)]), each.look
            shapes.append(Line(*outlines(own, pair), look.colour, look.dash, 1.6, name=look.label))
        panel = _panel(result, pair, shapes, params)
        panels.append(replace(panel, height=260) if pairs[1:] else panel)
    words = mixture.family.words
    caption = (
        f"An ellipse holds 95% of {indefinite(words.component)}. "
        f"Colours are the {estimate_name(result)}'s memberships."
    )
    if len(mixture.columns) > MOST_PAIRS:
        caption += f" In these pairs of columns the {words.components} overlap least."
    legend = [replace(each.key, mark=each.look.dash) for each in methods]
    return _figure(result, "Each method's ellipses", caption + caution(result), panels, legend)


def ellipse_draws(result: Result) -> Figure | None:
    if not (_applies(result) and (methods := with_draws(result))):
        return None
    pair, panels = telling_pairs(result.estimate.params)[0], []
    for each in methods:
        chains, length = result.mixture.packing.batch(each.answer.params)
        some = select(each.answer.params, np.divmod(spaced(chains * length, DRAWS), length))
        shapes = _by_component(result, some, pair, width=1, opacity=0.35)
        panels.append(_panel(result, pair, shapes, None, each.look.label))
    caption = f"The ellipses of {DRAWS} draws. The wider a bundle, the less sure we are of it."
    return _figure(result, "How sure are the ellipses?", caption, panels)


def ellipse_steps(result: Result) -> Figure | None:
    if not _applies(result) or result.mixture.components == 1:
        return None
    estimate = replace(result.estimate, model=result.model)
    frames = LessonNumbers(estimate, arrays=result.lesson_arrays).frames
    pair, panels = telling_pairs(estimate.params)[0], []
    for step, point in zip(frames.steps, frames.points, strict=True):
        params = result.mixture.packing.unpack(point)
        title = f"After {counted(int(step), 'step')}" if step else "The start"
        shapes = _by_component(result, stack([params]), pair)
        panels.append(_panel(result, pair, shapes, params, title))
    caption = (
        "The E-step colours the points, and the M-step fits each ellipse to its colour. One run "
        "need not end at the best fit."
    )
    if frames.cells < len(result.model.cells):
        caption += f" For this picture EM ran on {frames.cells:,} of the points."
    return _figure(result, "EM's steps from one start", caption, panels)
