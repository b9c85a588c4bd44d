"""A regression's slopes as a reader wants them: odds ratios, rate ratios, or differences."""

from typing import NamedTuple

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.formulas import KINDS
from ppl_em.data.observations import Array
from ppl_em.model.mixture import Mixture
from ppl_em.phrases import listing


class Effect(NamedTuple):
    place: int  # among the quantities
    term: str
    where: str  # such as "component 2"; empty for one component
    kind: str  # "odds ratio", "rate ratio" or "change in the mean"
    of_weights: bool
    step: float = 1  # of the term, that the effect is for

    @property
    def label(self) -> str:
        return self.term if self.step == 1 else f"{self.term} per {self.step:g}"

    @property
    def is_ratio(self) -> bool:
        return self.kind.endswith("ratio")


def _step(scaling: Array, place: int) -> float:
    """One unit; or a power of ten near the sd, where one unit's ratio would be 1.000… or vast."""
    mean, sd = scaling[place, [0, place]]
    if 0.1 <= sd < 1000 or np.isclose(sd**2, mean * (1 - mean), atol=0):  # or it is 0 or 1
        return 1
    return 10.0 ** int(np.log10(sd))


def effects(mixture: Mixture) -> list[Effect]:
    """Those that all components share come first, and those on the weights last."""
    found, names, entries = [], mixture.names, mixture.packing.entries
    family, word = mixture.family, mixture.family.words.component
    for place, (each, index) in enumerate(entries):
        of_weights = each == mixture.weighting.parameter
        linear = mixture.weighting.predictor if of_weights else family.linear_predictor
        if not (linear and each.is_coefficient and mixture.estimated[place]):
            continue
        if not (column := index[-1] + (0 if each.per_component else 1 + len(linear.varying))):
            continue  # the intercept
        where = f"{word} {names[index[0]]}" if each.per_component else f"every {word}"
        ratio = family.link_function.ratio
        if of_weights:
            where, ratio = f"{where} against {names[0]}", "odds ratio"
        term, kind = linear.coords[each.dims[0]][index[-1]], ratio or "change in the mean"
        step = _step(linear.scaling, column) if ratio else 1
        found.append(Effect(place, term, where if names[1:] else "", kind, of_weights, step))
    return sorted(found, key=lambda it: (it.of_weights, entries[it.place][0].per_component))


@np.errstate(over="ignore")
def measured(result: Result, method: str, effect: Effect) -> Array:
    """The estimate, or the median of the draws; and the limits of the 95% interval, or NaN."""
    values = result.numbers(method, effect.place)
    if "mean" in result.columns[method]:  # unlike a mean, it is the same on either scale
        draws = result.mixture.packing.pack(result.fits[method].params)
        values[0] = np.median(draws[..., effect.place])
    return np.exp(effect.step * values) if effect.is_ratio else values


def entangled(mixture: Mixture, effect: Effect) -> bool:
    """Of x beside I(x**2) or x:arm, one coefficient is not the effect."""
    assert mixture.formulas
    kinds = KINDS[2:] if effect.of_weights else KINDS[:2]
    factor = mixture.formulas.term_of(effect.term, *kinds)[0]
    return not {*factor.columns}.isdisjoint(mixture.formulas.entangled(*kinds))


def describe_entangled(mixture: Mixture) -> str:
    if not (formulas := mixture.formulas):
        return ""
    names = [*dict.fromkeys([*formulas.entangled(*KINDS[:2]), *formulas.entangled(KINDS[2])])]
    if not names:
        return ""
    return (
        f"The {'effects' if names[1:] else 'effect'} of {listing(names)} cannot be read from one "
        "coefficient, because of an interaction or a curve: read those terms together."
    )
