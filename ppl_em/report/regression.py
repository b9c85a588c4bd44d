"""A regression's curves over the data, and its weights against their covariates."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from ppl_em.checks.predictive import thinned
from ppl_em.comparison.result import Result
from ppl_em.data import columns
from ppl_em.data.design import among_levels, design
from ppl_em.data.observations import Array
from ppl_em.data.roles import find_column
from ppl_em.errors import InputError
from ppl_em.model.parameters import Params
from ppl_em.model.predictor import LinearPredictor
from ppl_em.phrases import listing
from ppl_em.report import style
from ppl_em.report.answers import caution, component_looks, estimate_name, some_of, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import (
    Axis,
    Panel,
    Points,
    Shape,
    band,
    curve,
    padded,
    shortened,
)

MOST_PANELS, MOST_POINTS, ALONG_CURVE, BAND_DRAWS = 4, 1_500, 80, 2_000


class Covariate(NamedTuple):
    """One column varied over its range, with every other fixed at a typical value."""

    name: str
    x: Array
    levels: tuple[str, ...]  # if it is text
    observed: Array  # each row's x
    terms: Array  # (x, term)


def _covariates(data: Any, kinds: tuple[str, ...]) -> Iterator[Covariate]:
    formulas, typical = data.formulas, {}
    places: dict[str, np.ndarray] = {}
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
        x = np.linspace(observed.min(), observed.max(), len(levels) or ALONG_CURVE)
        with suppress(InputError):  # a term such as log(x - z) may not exist along this line
            grid = pd.DataFrame(typical | {name: list(levels) or x})
            matrices = design(formulas, grid, fitted=True).matrices
            terms = np.array([term for kind in kinds for term in matrices[kind].values()], float).T
            yield Covariate(name, x, levels, observed, terms)


def _plausible(result: Result, rng: np.random.Generator) -> tuple[Params | None, str]:
    """Draws (chain, draw, ...) for the bands, and where they come from."""
    for method in with_draws(result):
        return thinned(method.answer.params), method.look.label
    fit, packing, free = result.estimate, result.mixture.packing, result.mixture.estimated
    errors = fit.columns.get("se", np.zeros(len(free)))[: len(free)][free]
    if fit.doubt or not (errors > 0).all():
        return None, ""
    covariance = fit.covariance.to_numpy()[np.ix_(free, free)]
    correlation = covariance / np.outer(errors, errors)  # so that the units cannot upset it
    noise = rng.multivariate_normal(0 * errors, correlation, BAND_DRAWS, check_valid="ignore")
    points = np.tile(packing.pack(fit.params), (1, BAND_DRAWS, 1))
    points[..., free] += errors * noise
    return packing.unpack(points), "Wald"


def _figure(
    result: Result,
    linear: LinearPredictor,
    kinds: tuple[str, ...],
    inverse_link: Callable[[Array], Array],
    heights: Array | None,
    up: str,
    title: str,
) -> Figure | None:
    """A panel for each of the strongest covariates. `heights` is each row's, if rows are drawn."""
    fit, looks, rng = result.estimate, component_looks(result), np.random.default_rng(0)

    def predictor(params: Params, covariate: Covariate) -> Array:
        return linear(params, linear.design(covariate.terms))

    def strength(covariate: Covariate) -> float:
        """The sd that it gives the predictor over the rows, averaged over the components."""
        along = predictor(fit.params, covariate)
        return fit.weights @ [np.interp(covariate.observed, covariate.x, y).std() for y in along]

    covariates = sorted(_covariates(result.data, kinds), key=strength, reverse=True)
    used = np.flatnonzero(result.data.frequencies)
    rows = np.sort(rng.permutation(used)[:MOST_POINTS])
    colours, panels = style.blended(np.nan_to_num(fit.responsibilities[rows])), []
    drawn, source = _plausible(result, rng)
    for each in covariates[:MOST_PANELS]:
        shapes: list[Shape] = []
        if drawn:
            values = inverse_link(predictor(drawn, each))
            lower, upper = np.quantile(values, [0.025, 0.975], axis=(0, 1))
            shapes += [band(each.x, lower[k], upper[k], it.colour) for k, it in enumerate(looks)]
        limits = [0.0, 1.0]
        if heights is not None:
            jitter = rng.uniform(-0.1, 0.1, len(rows)) if each.levels else 0
            x, size = each.observed[rows] + jitter, 6 if len(rows) < 300 else 3
            shapes.append(Points(x, heights[rows], colours, size=size, opacity=0.65))
            limits = padded(heights[rows])  # a curve may soar where its component has no rows
        fitted = inverse_link(predictor(fit.params, each))
        shapes += [curve(each.x, y, look, 2) for y, look in zip(fitted, looks, strict=True)]
        across = Axis(shortened(each.name, 22 if covariates[1:] else 40))
        if each.levels:
            across = replace(across, ticks=each.x, labels=[shortened(x, 16) for x in each.levels])
        panels.append(Panel(shapes, across, Axis(up, limits), "", 240 if covariates[2:] else 340))

    caption = "Other covariates are at their median or mode." if covariates[1:] else ""
    if drawn:
        caption += f" Bands: 95% ({source})."
    if heights is not None:
        caption += some_of(MOST_POINTS, len(used), "rows")
    if weaker := [each.name for each in covariates[MOST_PANELS:]]:
        caption += f" Weaker, and not drawn: {listing(weaker)}."
    title += f" ({estimate_name(result)})"
    return Figure(title, caption + caution(result), panels) if panels else None


def curves(result: Result) -> Figure | None:
    family, words = result.mixture.family, result.mixture.family.words
    if not family.linear_predictor:
        return None
    data: Any = result.data  # with covariates
    heights = family.position(data.distinct_rows)[data.distinct_of_row]
    scaled = (family.divisor(data.distinct_rows) != 1).any()
    up = words.position if scaled else words.say(words.outcome)
    title, kinds = f"Each {words.component}'s regression", ("varying", "shared")
    return _figure(
        result, family.linear_predictor, kinds, family.link_function.inverse, heights, up, title
    )


def weight_curves(result: Result) -> Figure | None:
    if not (linear := result.mixture.weighting.predictor) or result.mixture.components == 1:
        return None
    title = f"The chance of each {result.mixture.family.words.component}"
    chances = partial(softmax, axis=-2)
    return _figure(result, linear, ("weights_by",), chances, None, "chance", title)
