"""The methods' answers by kind, each with its look. The rest of the report names no method."""

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.checks.item_fit import has_many_answers
from ppl_em.checks.maximum import are_weights
from ppl_em.comparison.result import Result
from ppl_em.comparison.simplexes import complements
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.methods.job import Answer
from ppl_em.model.mixture import Mixture
from ppl_em.phrases import capitalised, listing
from ppl_em.report import style
from ppl_em.report.forest import Mark

Kind = TypeVar("Kind", bound=Answer, covariant=True)
MOST_PANELS = 8


@dataclass
class Shown(Generic[Kind]):
    name: str
    look: style.Look
    answer: Kind
    columns: dict[str, Array]

    @property
    def is_point(self) -> bool:
        return "value" in self.columns

    @property
    def centre(self) -> Array:
        """Each quantity's estimate, or its mean."""
        return self.columns["value" if self.is_point else "mean"]

    @property
    def marked(self) -> style.Look:
        """The look of a mark at the centre, which says what it stands for."""
        return self.look if self.is_point else replace(self.look, label=f"{self.look.label} mean")

    def mark(self, place: int) -> Mark:
        ends = (self.columns[end][place] for end in ("lower", "upper") if end in self.columns)
        return Mark(self.marked, self.centre[place], *ends)


def answers(result: Result) -> list[Shown[Any]]:
    looks = style.looks(result.labels)
    return [Shown(name, looks[name], it, result.columns[name]) for name, it in result.fits.items()]


def points(result: Result) -> list[Shown[Estimate]]:
    return [each for each in answers(result) if each.is_point]


def distributions(result: Result) -> list[Shown[Answer]]:
    """Sampled or exact."""
    return [each for each in answers(result) if not each.is_point]


def with_draws(result: Result) -> list[Shown[Draws]]:
    return [each for each in answers(result) if isinstance(each.answer, Draws)]


def samplers(result: Result) -> list[Shown[Draws]]:
    """Those whose draws come from chains, and so have diagnostics."""
    return [each for each in with_draws(result) if not each.answer.approximate]


def estimate_name(result: Result) -> str:
    """Of EM's own estimate, which the model's pictures show."""
    return style.em_look(result.estimate.log_posterior is not None).label


def caution(result: Result) -> str:
    doubt = result.estimate.doubt
    return f" EM's values are not all estimates: {doubt}." if doubt else ""


def component_looks(result: Result) -> list[style.Look]:
    word = capitalised(result.mixture.family.words.component)
    return [style.series(k, f"{word} {name}") for k, name in enumerate(result.mixture.names)]


def some_of(most: int, total: int, things: str) -> str:
    """The sentence of a caption that owns up to anything left out."""
    return f" Shown are {most:,} of {total:,} {things}." if total > most else ""


def prior_in_words(prior: dict[str, str]) -> str:
    return listing((f"{text} for {name}" for name, text in prior.items() if name), 20)


def is_fixed(mixture: Mixture) -> np.ndarray:
    return ~mixture.touched(mixture.estimated, True)


def distinct(mixture: Mixture) -> list[int]:
    """The places of the parameters that can vary and repeat no other."""
    wanted = mixture.listed & ~is_fixed(mixture) & ~complements(mixture)
    copies = [each.shared and any(index[:1]) for each, index in mixture.packing.entries]
    return [at for at, copy in enumerate(copies) if wanted[at] and not copy]


@np.errstate(all="ignore")
def featured(
    result: Result, centres: list[Array], rule: str = "on which the methods differ most"
) -> tuple[list[int], str]:
    """The places of the quantities to draw, and a sentence that owns up to any left out.

    Of many, they are the weights, the user's own quantities, and those whose `centres` lie
    furthest apart.
    """
    mixture, overall = result.mixture, len(result.mixture.quantities) - 1
    own = [each.place for each in mixture.derived if not is_fixed(mixture)[each.place]]
    places = distinct(mixture) + own + ([] if has_many_answers(result.model) else [overall])
    values = np.transpose(centres)
    places = [at for at in places if np.isfinite(mixture.as_written(at, values[at])).any()]
    apart, things = np.zeros(overall + 1), "quantities"
    if result.draws and len(centres) > 1:
        apart = np.nan_to_num(np.ptp(centres, axis=0) / result.draws.columns["sd"])
        things += f": the weights, then those {rule}, in posterior sds"
    apart[[*np.flatnonzero(are_weights(mixture)), *own]] = np.inf
    shown = sorted(places, key=lambda at: -apart[at])[:MOST_PANELS]
    return sorted(shown), some_of(MOST_PANELS, len(places), things)
