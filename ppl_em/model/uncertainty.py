"""What is known of a point estimate's error. `intervals/` computes it."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ppl_em.data.observations import Array
from ppl_em.model.parameters import Params

PROFILE, WALD, LAPLACE = "profile likelihood", "Wald", "Laplace"
Z = 1.959963984540054  # standard errors, or √(2 · drop in log-likelihood), to a 95% limit

Reasons = list[str | None]  # for each quantity, why it has no interval


def with_reason(reasons: Reasons, why: str, where: ArrayLike = True) -> Reasons:
    """One more reason, for those of the quantities `where` that have none yet."""
    chosen = np.broadcast_to(where, len(reasons))
    return [old or (why if new else None) for old, new in zip(reasons, chosen, strict=True)]


@dataclass(frozen=True, eq=False)
class Intervals:
    """One method's intervals for each of `Mixture.quantities`. NaN where `withheld` says why."""

    lower: Array
    upper: Array
    withheld: tuple[str | None, ...]
    note: str = ""

    @classmethod
    def of(cls, limits: Array, reasons: Reasons, note: str = "") -> Intervals:
        lower, upper = np.where([reason is None for reason in reasons], limits, np.nan)
        return cls(lower, upper, tuple(reasons), note)

    @classmethod
    def none(cls, reasons: Reasons, otherwise: str) -> Intervals:
        return cls.of(np.zeros((2, len(reasons))), with_reason(reasons, otherwise))


class OnDemand(UserDict[str, Any]):
    """Intervals by kind. One that is given as a function is computed when it is first read."""

    def __getitem__(self, kind: str) -> Intervals:
        if callable(self.data[kind]):
            self.data[kind] = self.data[kind]()
        return self.data[kind]

    def __repr__(self) -> str:
        return f"<intervals: {', '.join(self)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty:
    intervals: Mapping[str, Intervals]  # by kind
    default: Intervals  # the profile's where there is one, and otherwise Wald's, unconstrained
    standard_errors: Array  # NaN where not valid
    missing_fraction: float  # of the information, in the worst direction; also EM's rate
    curves: dict[str, Array]  # the profile of each quantity: rows of value and log-likelihood drop
    determined: dict[str, tuple[float, float, float]]  # if not identified: estimate, lower, upper
    higher: Params | None = None  # if the profile met a higher likelihood than the fit's: where

    @property
    def computed(self) -> dict[str, Intervals]:
        """Those of `intervals` that take no more work to read."""
        kinds = self.intervals.data if isinstance(self.intervals, OnDemand) else self.intervals
        return {kind: each for kind, each in kinds.items() if isinstance(each, Intervals)}

    @property
    def predicted_steps(self) -> float:
        """Plain EM steps for each further correct digit."""
        rate = self.missing_fraction
        return float(np.log(10) / -np.log(rate)) if 0 < rate < 1 else 1.0 if rate == 0 else np.nan

    def __repr__(self) -> str:
        return f"Uncertainty(intervals: {', '.join(self.intervals)})"
