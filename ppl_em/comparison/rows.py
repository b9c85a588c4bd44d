"""The estimates as a reader wants them: sds and correlations, ratios, and no row that is idle."""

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
from ppl_em.phrases import rounding


@dataclass(eq=False)
class Row:
    place: int  # of the quantity behind it
    name: str  # such as p[2, A]
    meaning: str  # such as "chance of yes"
    numbers: dict[str, Array]  # by method: the centre and the 95% limits, or NaN
    within: str  # its name within a component, such as A
    write: Callable[[float], str]
    component: int | None = None  # None if it holds for all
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
    numbers = {method: result.numbers(method, place) for method in result.fits}
    name = result.mixture.quantities[place]
    return Row(place, name, meaning, numbers, name, rounding(np.array([*numbers.values()])))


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
        row = as_fitted(result, place, meaning(mixture, each))
        # A user's own model does not say which axis is the component's, so its entries are alike.
        row.within = ", ".join(labels[each.per_component :] if each.meaning else ()) or each.name
        if each.per_component and not each.shared:
            row.component = index[0]
        if isinstance(each, Covariance):
            _as_sd_or_correlation(result, row, each)
        elif each.is_coefficient:
            _as_effect(result, row, each, slopes.get(place))
        elif each.shared and mixture.components > 1 and not mixture.symbols:
            row.name = _name(mixture, row, each.name) if each.dims else each.name
        yield row


def _is_idle(mixture: Mixture, place: int) -> bool:
    """A repeat of another entry, the weight of a lone component, or the reference's log odds."""
    each, index = mixture.packing.entries[place]
    if each.name == WEIGHTS.name:
        return mixture.components == 1
    first_only = each.shared and index[0] > 0
    reference = each.name == "weight_coef" and each.is_coefficient and index[0] == 0
    return not mixture.listed[place] or first_only or reference


def _name(mixture: Mixture, row: Row, symbol: str) -> str:
    owner = "" if row.component is None else f"{mixture.names[row.component]}, "
    return f"{symbol}[{owner}{row.within}]"


def _as_effect(result: Result, row: Row, each: Parameter, effect: Effect | None) -> None:
    """A slope becomes a ratio, unless it is part of a curve or an interaction."""
    mixture, family = result.mixture, result.mixture.family
    scale, against = meaning(mixture, family.plain_family.parameters[0]), ""
    if each == mixture.weighting.parameter:
        word = family.words.component
        scale, against = "log odds", f" of this {word} against {word} {mixture.names[0]}"
    elif family.link_function.ratio:
        scale = "log odds" if family.link_function.name == "logit" else f"log {scale}"
    if row.within == INTERCEPT:
        row.meaning = f"{scale}{against}, with the covariates at 0"
    elif effect and effect.is_ratio and not entangled(mixture, effect):
        row.meaning, row.within, row.is_ratio = effect.kind + against, effect.label, True
        row.numbers = {method: measured(result, method, effect) for method in result.fits}
        row.name = _name(mixture, row, "weight_ratio" if against else "ratio")
    else:
        row.meaning = f"change in the {scale}{against}"


@np.errstate(all="ignore")
def _as_sd_or_correlation(result: Result, row: Row, each: Parameter) -> None:
    packing = result.mixture.packing
    k, i, j = packing.entries[row.place][1]
    three = ..., k, [i, i, j], [j, i, j]  # the covariance and its two variances
    for method, answer in result.fits.items():
        cov, *variances = answer.params[each.name][three].T
        sds, known = np.sqrt(variances), row.numbers[method]
        values = sds[0] if i == j else cov / sds.prod(axis=0)
        if not isinstance(answer, Estimate):
            known[:] = values.mean(), *np.quantile(values, [0.025, 0.975])
        elif i == j:
            known **= 0.5
        elif np.isnan(known).any():  # what is withheld stays withheld
            known[~np.isnan(known)] = values
        else:
            # Fisher's z of the correlation is nearly Normal. Its error is by the delta method.
            at = packing.indices[each.name][three]
            gradient = np.append(1 / sds.prod(), -values / 2 / sds**2)
            variance = gradient @ answer.covariance.iloc[at, at] @ gradient
            margin = Z * np.sqrt(variance) / (1 - values**2)
            known[:] = np.tanh(np.arctanh(values) + margin * np.array([0, -1, 1]))
    if i == j:
        spherical = len(each.free_entries(packing.shapes[each.name][1:])) == 1
        row.within = "every column" if spherical else packing.coords[each.dims[0]][i]
    row.meaning, symbol = ("standard deviation", "sd") if i == j else ("correlation", "cor")
    row.name = _name(result.mixture, row, symbol)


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
