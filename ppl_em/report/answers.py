"""The methods' answers by kind, each with its look. The rest of the report names no method."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.methods.job import Answer
from ppl_em.phrases import listing
from ppl_em.report import style

Kind = TypeVar("Kind", bound=Answer, covariant=True)
FURTHEST = 6  # sds


@dataclass(frozen=True, eq=False)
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

    def legend(self, interval: bool = False) -> str:
        """What a mark at the centre stands for, with or without a distribution's interval."""
        if self.is_point:
            return self.look.label
        return f"{self.look.label} mean" + ", 95% interval" * (interval and "lower" in self.columns)


def answers(result: Result) -> list[Shown[Answer]]:
    looks = style.looks(result.labels)
    return [Shown(name, looks[name], it, result.columns[name]) for name, it in result.fits.items()]


def _of_kind(result: Result, kind: type[Kind]) -> list[Shown[Kind]]:
    return [
        Shown(each.name, each.look, each.answer, each.columns)
        for each in answers(result)
        if isinstance(each.answer, kind)
    ]


def points(result: Result) -> list[Shown[Estimate]]:
    return _of_kind(result, Estimate)


def distributions(result: Result) -> list[Shown[Answer]]:
    """Sampled or exact."""
    return [each for each in answers(result) if not each.is_point]


def with_draws(result: Result) -> list[Shown[Draws]]:
    return _of_kind(result, Draws)


def samplers(result: Result) -> list[Shown[Draws]]:
    """Those whose draws come from chains, and so have diagnostics."""
    return [each for each in with_draws(result) if not each.answer.approximate]


def pooled_draws(draws: Draws, places: list[int]) -> Array:
    return draws.mixture.measure(draws.params)[..., places].reshape(-1, len(places))


def visible_centre(result: Result, shown: Shown[Answer]) -> Array:
    """NaN where an estimate with no interval, such as hard EM's, would squash the other marks."""
    if "lower" in shown.columns or not (spreads := distributions(result)):
        return shown.centre
    first = spreads[0].columns
    far = np.abs(shown.centre - first["mean"]) > FURTHEST * first["sd"]
    return np.where(far & (first["sd"] > 0), np.nan, shown.centre)


def too_far(result: Result, places: list[int]) -> str:
    """A sentence for each estimate that `visible_centre` hides."""
    said = ""
    for each in points(result):
        hidden = np.isnan(visible_centre(result, each)) & ~np.isnan(each.centre)
        if names := [result.mixture.quantities[at] for at in places if hidden[at]]:
            said += f" {each.look.label} lies too far off to show for {listing(names)}."
    return said
