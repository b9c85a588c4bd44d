"""A fit's components, in words."""

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.phrases import indefinite, listing, number

MOST_ENTRIES = 3  # of one component's parameter; more are left to the table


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
    mixture, family = fit.model.mixture, fit.model.mixture.family
    shares = [f"{number(100 * weight, 100 * (1 - weight), digits=2)}%" for weight in fit.weights]
    of_rows = f" of the {family.words.observations}"
    params, phrases = family.at_average(fit.params), list[str]()
    for each in family.plain.parameters:
        values = params[each.name]
        if not each.per_component or len(each.dims) > 1 or values[0].size > MOST_ENTRIES:
            continue
        values = values.reshape(mixture.components, -1)[: 1 if each.shared else None]
        # A location to within its spread, and else with enough digits to tell the values apart.
        precisions = np.abs(each.natural_scale(params)) if each.scale else _gaps(values)
        precisions = np.resize(precisions, values.shape)
        parts = [", ".join(row) for row in np.vectorize(number)(values, precisions)]
        meaning, form = family.words.say(each.meaning), "{} ({})"
        if each.dims:
            meaning += f" ({', '.join(mixture.packing.coords[each.dims[0]])})"
            parts, form = [f"({part})" for part in parts], "{} for {}"
        if not phrases and len(parts) > 1:
            parts = [*map(form.format, parts, [shares[0] + of_rows, *shares[1:]])]
        phrases.append(f"{indefinite(meaning)} of {listing(parts)}")
    if not phrases and mixture.components == 1:
        return f"a log-likelihood of {number(fit.log_likelihood, 0.1)}"
    if phrases and family.predictor:
        phrases[0] += " at the average covariates"
    return ", and ".join(phrases) or listing(shares) + of_rows


def _gaps(values: Array) -> Array:
    """Each component's distance from the nearest other that differs from it."""
    gaps = np.abs(values - values[:, None])
    return np.where(gaps > 1e-5 * np.abs(values), gaps, np.inf).min(axis=0)
