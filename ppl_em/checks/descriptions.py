"""A fit's components, in words."""

from functools import singledispatch

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.model.families import MultivariateNormal, Polytomous
from ppl_em.model.family import Family
from ppl_em.model.parameters import Params
from ppl_em.model.regression.family import Regression
from ppl_em.model.user import UserFamily
from ppl_em.phrases import listing, number


def redundancy(fit: Estimate) -> str:
    words, names = fit.model.mixture.family.words, fit.model.mixture.names
    return listing(
        f"{words.component} {names[group[0]]} is empty"
        if len(group) == 1
        else f"{words.components} {names[group[0]]} and {names[group[1]]} are the same"
        for group in fit.redundant_components
    )


def describe_components(fit: Estimate) -> str:
    """Such as "a mean of 1.2 (40% of the rows) and 3.4 (60%), and a standard deviation of ..."."""
    return _describe(fit.model.mixture.family, fit, fit.params)


def _with_shares(parts: list[str], fit: Estimate, form: str = "{} ({})") -> str:
    if len(parts) == 1:
        return parts[0]
    shares = [f"{number(100 * weight, 100 * (1 - weight), digits=2)}%" for weight in fit.weights]
    shares[0] += f" of the {fit.model.mixture.family.words.observations}"
    return listing(map(form.format, parts, shares))


@singledispatch
def _describe(family: Family, fit: Estimate, params: Params, where: str = "") -> str:
    mixture, phrases = fit.model.mixture, list[str]()
    for each in family.parameters:
        values = params[each.name].reshape(mixture.components, -1).mean(axis=1)
        values = values[:1] if each.shared else values
        # A location to within its spread, a spread to three digits, and else enough to tell apart.
        gaps = np.abs(values - values[:, None])
        precisions = np.where(gaps > 1e-5 * np.abs(values), gaps, np.inf).min(axis=0)
        if each.scale:
            precisions = params[each.scale].reshape(mixture.components, -1).min(axis=1)
        elif any(other.scale == each.name for other in family.parameters):
            precisions = values
        parts = [*map(number, values, precisions)]
        listed = listing(parts) if phrases else _with_shares(parts, fit) + where
        meaning = mixture.family.words.say(each.meaning)
        phrases.append(f"{'an average' if each.dims else 'a'} {meaning} of {listed}")
    return ", and ".join(phrases)


@_describe.register
def _(family: Regression, fit: Estimate, params: Params) -> str:
    plain = family.at_average(params)
    return _describe(family.plain, fit, plain, " at the average covariates")


@_describe.register
def _(family: Polytomous, fit: Estimate, params: Params) -> str:
    chances, answers = params["p"], fit.model.mixture.packing.coords["answer"]
    at = int(np.ptp(chances, axis=0).round(9).argmax())
    listed = _with_shares([number(each, digits=2) for each in chances[:, at]], fit)
    most = ", the answer on which they differ most" * (len(chances) > 1)
    return f"a chance of {listed} for {answers[at]}{most}"


@_describe.register
def _(family: MultivariateNormal, fit: Estimate, params: Params) -> str:
    means, sds = params["mu"], family.parameters[0].natural_scale(params)
    columns = fit.model.mixture.packing.coords["column"]
    apart = np.ptp(means, axis=0) / sds.mean(axis=0)
    shown = np.sort(np.argsort(-apart, kind="stable")[: 3 if len(columns) == 3 else 2])
    points = [
        f"({', '.join(map(number, mean[shown], sd[shown]))})"
        for mean, sd in zip(means, sds, strict=True)
    ]
    listed, names = _with_shares(points, fit, "{} for {}"), ", ".join(columns[j] for j in shown)
    some = len(shown) < len(columns) and len(points) > 1
    return f"a mean ({names}) of {listed}" + ", in the columns where they differ most" * some


@_describe.register
def _(family: UserFamily, fit: Estimate, params: Params) -> str:
    """Such as "35% and 65% of the observations, loc = (54.2, 79.9) and scale = 5.1"."""

    def written(values: Array) -> str:
        gaps = np.diff(np.unique(values)).min(initial=np.inf)
        text = ", ".join(number(value, max(gaps, 1e-3 * abs(value))) for value in values.ravel())
        return f"({text})" if values.size > 1 else text

    mixture = fit.model.mixture
    shares = listing(f"{number(100 * w, digits=2 if w < 0.995 else 5)}%" for w in fit.weights)
    used = mixture.packing.unpack(mixture.describes.sum(axis=0).astype(float))
    shown = [
        f"{name} = {written(values)}"
        for name, values in params.items()
        if used[name].any() and values.ndim < 2 and values.size <= mixture.components
    ]
    return f"{shares} of the observations" + f", at {listing(shown)}" * (0 < len(shown) < 5)
