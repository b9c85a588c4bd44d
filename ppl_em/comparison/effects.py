"""A regression's slopes as a reader wants them: odds ratios, rate ratios, or differences."""

from typing import NamedTuple

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.covariates import RegressionData
from ppl_em.data.formulas import KINDS
from ppl_em.data.observations import Array
from ppl_em.model.mixture import Mixture
from ppl_em.model.predictor import INTERCEPT
from ppl_em.phrases import listing, number

MOST_TOLD = 4


class Effect(NamedTuple):
    place: int  # among the quantities
    term: str
    where: str  # such as "in component 2"; empty for one component
    kind: str  # "odds ratio", "rate ratio" or "change in the mean"
    of_weights: bool
    step: float = 1  # of the term, that the effect is for

    @property
    def label(self) -> str:
        return self.term + f", per {self.step:g}" * (self.step != 1)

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
    """Term by term, so that the components of one term stand together."""
    family, of_weights = mixture.family, mixture.weighting.predictor
    found, word, names = [], family.words.component, mixture.names
    for place, (each, index) in enumerate(mixture.packing.entries):
        if not each.is_coefficient or not mixture.movable[place]:
            continue
        if (term := mixture.packing.coords[each.dims[0]][index[-1]]) == INTERCEPT:
            continue
        if of_weights and each.name == "weight_coef":
            where = f"for {word} {names[index[0]]} against {names[0]}"
            step = _step(of_weights.scaling, index[-1])
            found.append((2, index[-1], Effect(place, term, where, "odds ratio", True, step)))
        elif family.predictor:
            where = f"in {word} {names[index[0]]}" if each.per_component else f"in every {word}"
            kind = family.link.ratio or "change in the mean"
            column = index[-1] + (0 if each.per_component else 1 + len(family.predictor.varying))
            step = _step(family.predictor.scaling, column) if family.link.ratio else 1
            effect = Effect(place, term, where * (len(names) > 1), kind, False, step)
            found.append((each.per_component, index[-1], effect))
    return [effect for *_, effect in sorted(found)]


@np.errstate(over="ignore")
def measured(result: Result, method: str, effect: Effect) -> Array:
    """The estimate, or the median of the draws; and the limits of the 95% interval, or NaN."""
    columns, place = result.columns[method], effect.place
    if "value" in columns:
        centre = columns["value"][place]
    else:  # unlike a mean, it is the same on either scale
        centre = np.median(result.mixture.packing.pack(result.fits[method].params)[..., place])
    ends = [columns[end][place] if end in columns else np.nan for end in ("lower", "upper")]
    values = effect.step * np.array([centre, *ends])
    return np.exp(values) if effect.is_ratio else values


def _with_zeros(text: str) -> str:
    """Beside 0.852, a limit of 0.700 keeps its three figures."""
    figures = text.lstrip("−0.").replace(".", "")
    return text + "0" * (3 - len(figures)) if "." in text and figures.isdigit() else text


@np.errstate(invalid="ignore")  # both limits may have overflowed
def written(values: Array) -> tuple[str, str]:
    """An estimate, and its interval."""
    centre, low, high = (_with_zeros(number(each, values[2] - values[1])) for each in values)
    return centre, f"{low} to {high}" if values[1] < values[2] else "–"


def describe_entangled(result: Result) -> str:
    """Of x beside I(x**2) or x:arm, one coefficient is not the effect."""
    if not isinstance(data := result.model.data, RegressionData):
        return ""
    names = [*data.formulas.entangled(*KINDS[:2]), *data.formulas.entangled(KINDS[2])]
    if not (names := [*dict.fromkeys(names)]):
        return ""
    return (
        f"The {'effects' if names[1:] else 'effect'} of {listing(names)} cannot be read from one "
        "coefficient, because of an interaction or a curve: read those terms together."
    )


def describe_effects(result: Result) -> str | None:
    """The first few, by EM's own estimate."""
    own = [name for name, each in result.fits.items() if each is result.estimate]
    if not own or result.estimate.doubt:
        return None
    if not isinstance(data := result.model.data, RegressionData):
        return None
    formulas, every = data.formulas, []
    for effect in effects(result.mixture):
        kinds = KINDS[2:] if effect.of_weights else KINDS[:2]
        factor = formulas.term_of(effect.term, *kinds)[0]
        if {*factor.columns}.isdisjoint(formulas.entangled(*kinds)):
            more = "one unit" if effect.step == 1 else f"{effect.step:g}"
            every.append((effect, f"{more} more of " * (factor.text not in formulas.levels)))
    told: dict[tuple[str, str, bool], list[str]] = {}
    for effect, unit in every:
        key = effect.kind, unit + effect.term, effect.of_weights
        if key not in told and sum(map(len, told.values())) >= MOST_TOLD:
            break
        centre, span = written(values := measured(result, own[0], effect))
        label = "" if any(told.values()) else "95% interval "
        text = (
            "not estimable" if np.isnan(values[0]) else centre + f" ({label}{span})" * (span != "–")
        )
        told.setdefault(key, []).append(f"{text} {effect.where}".strip())
    sentences = [
        f"The {kind} for {term} is {listing(parts, 9)}." for (kind, term, _), parts in told.items()
    ]
    if sum(map(len, told.values())) < len(every):
        sentences.append("The other effects are in the tables.")
    return " ".join([*sentences, describe_entangled(result)]).strip() or None
