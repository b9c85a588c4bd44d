"""The estimates as a reader wants them: sds and correlations, ratios, and no row that is idle."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ppl_em.comparison.effects import Effect, effects, entangled, measured
from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.model.constrained import Covariance
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import WEIGHTS, Parameter
from ppl_em.model.predictor import INTERCEPT
from ppl_em.model.uncertainty import Z
from ppl_em.phrases import number, rounding


@dataclass(frozen=True, eq=False)
class Row:
    place: int  # of the quantity behind it
    name: str  # such as p[2, A]
    meaning: str  # such as "chance of yes"
    numbers: dict[str, Array]  # by method: the centre and the 95% limits, or NaN
    component: int | None = None  # None if it holds for all
    within: str = ""  # its name within a component, such as A
    write: Callable[[float], str] = number
    is_ratio: bool = False  # then the centre of draws is their median


def rows(result: Result) -> list[Row]:
    """Rows with one meaning stand together. The user's own quantities come first."""
    derived = [as_fitted(result, each.place, each.expression) for each in result.mixture.derived]
    found: dict[str, dict[str, list[Row]]] = {}
    for row in [*derived, *_parameters(result), *_overall(result)]:
        found.setdefault(row.meaning, {}).setdefault(row.within, []).append(row)
    return [row for own in found.values() for alike in own.values() for row in _rounded(alike)]


def _rounded(alike: list[Row]) -> list[Row]:
    """A parameter has the same decimals in every component."""
    write = rounding(np.array([each for row in alike for each in row.numbers.values()]))
    return [replace(row, write=write) for row in alike]


def as_fitted(result: Result, place: int, meaning: str = "") -> Row:
    """One of `Mixture.quantities`, on its own scale."""
    numbers = {}
    for method in result.fits:
        columns = result.columns[method]
        keys = ("value" if "value" in columns else "mean", "lower", "upper")
        numbers[method] = np.array([columns[x][place] if x in columns else np.nan for x in keys])
        numbers[method] = result.mixture.as_written(place, numbers[method])
    name = result.mixture.quantities[place]
    return _rounded([Row(place, name, meaning, numbers, within=name)])[0]


def meaning(mixture: Mixture, parameter: Parameter) -> str:
    words = mixture.family.words
    if parameter.name == WEIGHTS.name:
        return f"share of the {words.observations}"
    return words.say(parameter.meaning)


def _parameters(result: Result) -> Iterator[Row]:
    mixture, packing = result.mixture, result.mixture.packing
    slopes = {each.place: each for each in effects(mixture)}
    for place, (each, index) in enumerate(packing.entries):
        if _is_idle(mixture, place):
            continue
        labels = [packing.coords[dim][at] for dim, at in zip(each.axes, index, strict=True)]
        # A user's own model does not say which axis is the component's, so its entries are alike.
        within = ", ".join(labels[each.per_component :]) if each.meaning else ""
        row = replace(
            as_fitted(result, place, meaning(mixture, each)),
            component=index[0] if each.per_component and not each.shared else None,
            within=within or each.name,
        )
        if isinstance(each, Covariance):
            row = _of_covariance(result, row, each)
        elif each.is_coefficient:
            row = _of_coefficient(result, row, each, slopes.get(place))
        elif each.shared and mixture.components > 1 and not mixture.symbols:
            row = _renamed(mixture, row, each.name) if each.dims else replace(row, name=each.name)
        yield row


def _is_idle(mixture: Mixture, place: int) -> bool:
    """A repeat of another entry, the weight of a lone component, or the reference's log odds."""
    each, index = mixture.packing.entries[place]
    if each.name == WEIGHTS.name:
        return mixture.components == 1
    first_only = each.shared and index[0] > 0
    reference = each.name == "weight_coef" and each.is_coefficient and index[0] == 0
    return not mixture.listed[place] or first_only or reference


def _renamed(mixture: Mixture, row: Row, symbol: str) -> Row:
    owner = "" if row.component is None else f"{mixture.names[row.component]}, "
    return replace(row, name=f"{symbol}[{owner}{row.within}]")


def _of_coefficient(result: Result, row: Row, each: Parameter, effect: Effect | None) -> Row:
    """A slope becomes a ratio, unless it is part of a curve or an interaction."""
    mixture, family = result.mixture, result.mixture.family
    scale, against = meaning(mixture, family.plain_family.parameters[0]), ""
    if each == mixture.weighting.parameter:
        word = family.words.component
        scale, against = "log odds", f" of this {word} against {word} {mixture.names[0]}"
    elif family.link_function.ratio:
        scale = "log odds" if family.link_function.name == "logit" else f"log {scale}"
    if row.within == INTERCEPT:
        return replace(row, meaning=f"{scale}{against}, with the covariates at 0")
    if not effect or not effect.is_ratio or entangled(mixture, effect):
        return replace(row, meaning=f"change in the {scale}{against}")
    numbers = {method: measured(result, method, effect) for method in result.fits}
    row = replace(row, meaning=effect.kind + against, numbers=numbers, within=effect.label)
    return _renamed(mixture, replace(row, is_ratio=True), "weight_ratio" if against else "ratio")


@np.errstate(all="ignore")
def _of_covariance(result: Result, row: Row, each: Parameter) -> Row:
    """A variance becomes an sd, and a covariance a correlation."""
    packing = result.mixture.packing
    k, i, j = packing.entries[row.place][1]
    places = packing.unpack(np.arange(len(packing.entries), dtype=float))[each.name][k]
    numbers = {}
    for method, answer in result.fits.items():
        cov = answer.params[each.name][..., k, :, :]
        sds = np.sqrt(cov[..., i, i]), np.sqrt(cov[..., j, j])
        values = sds[0] if i == j else cov[..., i, j] / (sds[0] * sds[1])
        if not isinstance(answer, Estimate):
            numbers[method] = np.array([values.mean(), *np.quantile(values, [0.025, 0.975])])
        elif i == j:
            numbers[method] = np.sqrt(row.numbers[method])
        elif np.isnan(row.numbers[method]).any():  # what is withheld stays withheld
            numbers[method] = np.where(np.isnan(row.numbers[method]), np.nan, values)
        else:
            # Fisher's z of the correlation is nearly Normal. Its error is by the delta method.
            at = places[[i, i, j], [j, i, j]].astype(int)
            gradient = np.array([1 / (sds[0] * sds[1]), *(-values / 2 / np.square(sds))])
            variance = gradient @ answer.covariance.to_numpy()[np.ix_(at, at)] @ gradient
            margin = Z * np.sqrt(variance) / (1 - values**2)
            numbers[method] = np.tanh(np.arctanh(values) + np.array([0, -margin, margin]))
    if i != j:
        return _renamed(result.mixture, replace(row, meaning="correlation", numbers=numbers), "cor")
    spherical = len(each.free_entries(places.shape)) == 1
    column = "every column" if spherical else packing.coords[each.dims[0]][i]
    row = replace(row, meaning="standard deviation", numbers=numbers, within=column)
    return _renamed(result.mixture, row, "sd")


def has_profiles(mixture: Mixture) -> bool:
    """Whether a component is a list, by item or column, and so has no one mean."""
    return any(each.per_component and each.dims for each in mixture.family.plain_family.parameters)


def _overall(result: Result) -> Iterator[Row]:
    mixture, family = result.mixture, result.mixture.family
    if has_profiles(mixture) or np.isnan(mixture.overall(result.estimate.params)):
        return
    text = family.words.overall.removeprefix("overall ")  # its name says that
    if mixture.components == 1 and text == meaning(mixture, family.parameters[0]):
        return  # it is that parameter
    yield as_fitted(result, len(mixture.quantities) - 1, text)
