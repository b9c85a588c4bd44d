"""A regression's curves over the data, and its weights against their covariates."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from ppl_em.comparison.result import Result
from ppl_em.data import columns
from ppl_em.data.covariates import RegressionData
from ppl_em.data.design import among_levels, design
from ppl_em.data.observations import Array
from ppl_em.data.roles import find_column
from ppl_em.errors import InputError
from ppl_em.model.parameters import Params
from ppl_em.model.spacing import spaced
from ppl_em.phrases import listing
from ppl_em.report import style
from ppl_em.report.answers import with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import (
    Axis,
    Key,
    Line,
    Panel,
    Points,
    Shape,
    band,
    marks,
    method_key,
    padded,
    segments,
    shortened,
)

MOST_PANELS, MOST_POINTS, MOST_LEVELS, BAND_DRAWS = 4, 1_500, 12, 1_000


class Sweep(NamedTuple):
    """One column varied over its range, with every other held at a typical value."""

    name: str
    x: Array
    levels: tuple[str, ...]  # if it is text
    observed: Array  # each row's x
    terms: Array  # (x, term)


def _sweeps(data: RegressionData, kinds: tuple[str, ...]) -> Iterator[Sweep]:
    formulas, typical, places = data.formulas, {}, {}
    for name in {name: None for factor in formulas.factors() for name in factor.columns}:
        column = data.written_rows[find_column(data.written_rows, name)]
        if levels := formulas.levels.get(name, ()):
            places[name] = among_levels(column, levels)
            typical[name] = levels[np.bincount(places[name]).argmax()]
        else:
            places[name] = columns.numbers(column, columns.NumberStyle())
            typical[name] = np.quantile(places[name], 0.5, method="lower")
    for name in {name: None for factor in formulas.factors(*kinds) for name in factor.columns}:
        levels, observed = formulas.levels.get(name, ()), places[name]
        x: Any = (
            np.arange(len(levels)) * 1.0
            if levels
            else np.linspace(observed.min(), observed.max(), 80)
        )
        with suppress(InputError):  # a term such as log(x - z) may not exist along this line
            grid = pd.DataFrame(typical | {name: list(levels) or x})
            matrices = design(formulas, grid, fitted=True).matrices
            terms = np.array([term for kind in kinds for term in matrices[kind].values()], float).T
            if len(levels) <= MOST_LEVELS:
                yield Sweep(name, x, levels, observed, terms)


def _spread(result: Result) -> tuple[Params | None, str]:
    """Parameters (draw, ...) behind the bands, and what the bands then are."""
    packing = result.mixture.packing
    if drawn := with_draws(result):
        points = packing.pack(drawn[0].answer.params).reshape(-1, len(packing.entries))
        source = f"95% credible intervals ({drawn[0].look.label})"
        return packing.unpack(points[spaced(len(points), BAND_DRAWS)]), source
    # Without draws, the coefficients are taken to be Normal about EM's estimate.
    fit = result.estimate
    varies = result.mixture.movable & [x.is_coefficient for x, _ in packing.entries]
    errors = fit.columns.get("se", np.full(len(varies), np.nan))[: len(varies)][varies]
    if not (errors > 0).all():
        return None, ""
    covariance = fit.covariance.to_numpy()[np.ix_(*[np.flatnonzero(varies)] * 2)]
    noise = np.random.default_rng(0).multivariate_normal(
        0 * errors, covariance / np.outer(errors, errors), BAND_DRAWS, check_valid="ignore"
    )
    points = np.tile(packing.pack(fit.params), (BAND_DRAWS, 1))
    points[:, varies] += errors * noise
    return packing.unpack(points), "95% intervals from its standard errors"


def _curves(sweep: Sweep, estimate: Array, drawn: Array | None) -> list[Shape]:
    """Each component's values (K, x), with the middle 95% of those drawn (draw, K, x)."""
    shapes: list[Shape] = []
    ends = None if drawn is None else np.quantile(drawn, [0.025, 0.975], axis=0)
    for k, curve in enumerate(estimate):
        look = style.series(k)
        x = sweep.x + (0.2 + 0.2 * k / len(estimate)) * bool(sweep.levels)
        if ends is not None and sweep.levels:
            shapes.append(segments((x, x), (*ends[:, k],), look.colour, width=7, opacity=0.3))
        elif ends is not None:
            shapes.append(band(x, ends[0, k], ends[1, k], look.colour))
        shapes.append(Line(x, curve, look.colour, look.dash, 1.2 if sweep.levels else 2))
        shapes += [marks(x, curve, look)] * bool(sweep.levels)
    return shapes


def _figure(
    result: Result,
    kinds: tuple[str, ...],
    values: Callable[[Params, Array], Array],
    heights: Array | None,
    up: str,
    title: str,
) -> Figure | None:
    """`values` gives (..., K, x) for terms (x, term), and `heights` is each row's, if drawn."""
    data, mixture, fit = result.data, result.mixture, result.estimate
    assert isinstance(data, RegressionData)
    sweeps, (spread, source) = [*_sweeps(data, kinds)], _spread(result)
    used = np.flatnonzero(data.frequencies)
    rows = np.sort(np.random.default_rng(0).permutation(used)[:MOST_POINTS])
    colours, panels = style.blended(np.nan_to_num(fit.responsibilities[rows])), []
    for sweep in sweeps[:MOST_PANELS]:
        estimate = values(fit.params, sweep.terms)
        shapes = _curves(sweep, estimate, values(spread, sweep.terms) if spread else None)
        limits = [0.0, 1.0]
        if heights is not None:
            jitter = np.random.default_rng(1).uniform(-0.12, 0.12, len(data.counts))[data.row_cells]
            x = (sweep.observed + jitter * bool(sweep.levels))[rows]
            size = 6 if len(rows) < 300 else 3
            shapes.insert(
                0, Points(x, heights[rows], colours, size=size, opacity=0.65, name="Data")
            )
            # A curve may soar where its component has no rows.
            low, high = heights[rows].min(), heights[rows].max()
            near = np.clip(estimate, low - (high - low) / 4, high + (high - low) / 4)
            limits = padded(np.append(heights[rows], near))
        across = Axis(shortened(sweep.name, 40))
        if sweep.levels:
            labels = [shortened(level, 60 // len(sweep.levels)) for level in sweep.levels]
            across = Axis(
                across.title, (-0.4, len(labels) - 0.35), ticks=sweep.x + 0.12, labels=labels
            )
        panels.append(Panel(shapes, across, Axis(up, limits), height=330))
    if not panels:
        return None

    words, method = mixture.family.words, "MLE" if fit.log_posterior is None else "MAP"
    caption = f"The lines are the {method}'s" + (
        f", and the bands are {source}." if source else "."
    )
    if heights is not None:
        caption += f" A point is a row, coloured by the {words.component} that probably gave it."
        if len(rows) < len(used):
            caption += f" Shown are {len(rows):,} of {len(used):,} rows, taken at random."
    if len({name for factor in data.formulas.factors(*kinds) for name in factor.columns}) > 1:
        caption += " Along each line the other covariates stay at their median or commonest level"
        caption += "; the points keep their own." if heights is not None else "."
    if left_out := [sweep.name for sweep in sweeps[MOST_PANELS:]]:
        caption += f" Not drawn: {listing(left_out)}."
    if fit.doubt:
        caption += f" Do not read much into the lines: {fit.doubt}."
    word = words.component.capitalize()
    looks = [style.series(k, f"{word} {name}") for k, name in enumerate(mixture.names)]
    legend = [method_key(look, mark=look.dash) for look in looks]
    legend += [Key("Data", style.MUTED, "dots")] * (heights is not None)
    return Figure(title, caption, panels, legend, 340)


def curves(result: Result) -> Figure | None:
    family, data = result.mixture.family, result.data
    if not (linear := family.predictor):
        return None
    assert isinstance(data, RegressionData)

    def means(params: Params, terms: Array) -> Array:
        return family.link.inverse(linear(params, linear.design(terms)))

    heights, words = family.position(data.distinct_rows)[data.distinct_of_row], family.words
    title = "Each component's regression, over the data"
    up = (
        words.say(words.outcome)
        if (family.divisor(data.distinct_rows) == 1).all()
        else words.position
    )
    return _figure(result, ("varying", "shared"), means, heights, up, title)


def weight_curves(result: Result) -> Figure | None:
    family = result.mixture.family
    if not (linear := result.mixture.weighting.predictor) or result.mixture.components == 1:
        return None

    def chances(params: Params, terms: Array) -> Array:
        return softmax(linear(params, linear.design(terms)), axis=-2)

    word = family.words.component
    title = f"How the chance of each {word} depends on the covariates"
    return _figure(result, ("weights_by",), chances, None, f"chance of the {word}", title)
