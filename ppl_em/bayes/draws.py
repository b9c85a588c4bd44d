"""Posterior draws with ArviZ's verdict on them. Importing this does not load PyMC."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.model.labels import reorder, standard_order
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params

LARGEST_R_HAT = 1.01
LEAST_ESS = 400
LARGEST_PARETO_K = 0.7  # above this, a few importance weights decide the answer
TOO_NARROW = 1.5  # at this ratio of sds, a 95% interval covers about 80% of the time
CLOSE_SECOND = 3  # a mode whose ELBO is this much lower still has a twentieth of the best's mass


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """Arrays of diagnostics follow `Mixture.quantities`, with NaN for a constant."""

    mixture: Mixture
    params: Params  # (chain, draw, ...), relabelled
    unsorted: Params  # as the sampler gave them
    statistics: dict[str, NDArray]  # the sampler's own, (chain, draw)
    r_hat: Array
    r_hat_unsorted: Array
    ess_bulk: Array
    switched: float  # the share of draws that relabelling changed
    divergences: int
    attempts: tuple[str, ...] = ()  # every run that was made, and how it fared
    mode_masses: Array | None = None  # if modes were weighed
    modes_left_out: int = 0  # if there were too many to sample them all
    ess_tail: Array | None = None  # the lesser ESS of the 5% and 95% quantiles
    pareto_k: float | None = None  # of the importance weights, if modes were weighed
    extras: dict[str, float] = field(default_factory=dict)  # a method's own numbers
    extra_columns: dict[str, Array] = field(default_factory=dict)  # add to `columns`, or replace
    arrays: dict[str, Array] = field(default_factory=dict)  # saved, but not in the JSON
    approximate: bool = False  # whether they come from an approximation to the posterior

    @cached_property
    def columns(self) -> dict[str, Array]:
        """For each quantity: the summary of its draws, and how far that can be trusted."""
        summary = summarise(self.mixture.measure(self.params))
        if self.approximate:  # its draws are independent, and its error is not Monte Carlo error
            return summary | self.extra_columns
        mcse = partial(by_quantity, "mcse", self.mixture, self.params)
        return {
            **summary,
            "mcse": mcse(),
            "r_hat": self.r_hat,
            "ess_bulk": self.ess_bulk,
            "ess_tail": np.nan * self.r_hat if self.ess_tail is None else self.ess_tail,
            "mcse_lower": mcse(method="quantile", prob=0.025),
            "mcse_upper": mcse(method="quantile", prob=0.975),
        } | self.extra_columns

    @property
    def worst_r_hat(self) -> float:
        return float(np.nanmax(self.r_hat, initial=1.0))

    @property
    def least_ess(self) -> float:
        return self._least(self.ess_bulk)

    @property
    def least_tail_ess(self) -> float:
        return self._least(self.ess_bulk if self.ess_tail is None else self.ess_tail)

    def _least(self, ess: Array) -> float:
        return float(np.nanmin(ess, initial=np.prod(self.mixture.packing.batch(self.params)) * 10))

    @property
    def weights_unreliable(self) -> bool:
        return self.pareto_k is not None and self.pareto_k > LARGEST_PARETO_K

    @property
    def every_mode(self) -> bool:
        """Whether each mode has its due share of the draws."""
        return not (self.modes_left_out or self.weights_unreliable)

    @property
    def mixed(self) -> bool:
        enough = min(self.least_ess, self.least_tail_ess) > LEAST_ESS
        return self.worst_r_hat < LARGEST_R_HAT and enough and self.every_mode

    @property
    def converged(self) -> bool:
        """That the sampler did its job, which does not mean that the data determine much."""
        if self.approximate:
            return bool(self.extras.get("converged", True))
        return self.mixed and not self.divergences

    @property
    def roughly_right(self) -> bool:
        """The lower bar for a quick run."""
        return self.worst_r_hat < 1.05 and not self.divergences and self.every_mode

    @property
    def verdict(self) -> str:
        if self.approximate:
            k = "" if self.pareto_k is None else f", Pareto k {self.pareto_k:.2f}"
            return f"an approximation that {'has' if self.converged else 'has not'} converged{k}"
        return (
            f"R-hat {self.worst_r_hat:.3f}, bulk ESS {self.least_ess:,.0f}, "
            + ("" if self.ess_tail is None else f"tail ESS {self.least_tail_ess:,.0f}, ")
            + f"{self.divergences} divergence{'s' * (self.divergences != 1)}"
            + (f", but {self.modes_left_out} modes left out" if self.modes_left_out else "")
            + (
                f", but the modes' weights are unreliable, with Pareto k {self.pareto_k:.2f}"
                if self.weights_unreliable
                else ""
            )
        )

    def __repr__(self) -> str:
        shown = {key: self.columns[key] for key in ("mean", "sd", "lower", "upper")}
        return f"Draws: {self.verdict}\n{self.mixture.tabulate(shown)}"


def summarise(values: Array) -> dict[str, Array]:
    """The mean, sd and 95% limits of draws (chain, draw, ...)."""
    lower, upper = np.quantile(np.concatenate(values), [0.025, 0.975], axis=0)
    shifts = values - values[0, 0]  # a sum of large numbers would lose the digits that vary
    mean, sd = values[0, 0] + shifts.mean(axis=(0, 1)), shifts.std(axis=(0, 1), ddof=1)
    return {"mean": mean, "sd": sd, "lower": lower, "upper": upper}


def approximation(mixture: Mixture, params: Params, **own: Any) -> Draws:
    """Independent draws from an approximation, of which R-hat and ESS would say nothing."""
    none = np.full(len(mixture.quantities), np.nan)
    return Draws(mixture, params, params, {}, none, none, none, 0.0, 0, approximate=True, **own)


def diagnose(
    mixture: Mixture,
    unsorted: Params,
    statistics: dict[str, NDArray],
    like: Params | None,
    divergences: int,
) -> Draws:
    order = standard_order(mixture, unsorted, like)
    params = reorder(mixture, unsorted, order, like)
    switched = float((order != np.arange(mixture.components)).any(axis=-1).mean())
    r_hat = by_quantity("rhat", mixture, params)
    return Draws(
        mixture,
        params,
        unsorted,
        statistics,
        r_hat=r_hat,
        r_hat_unsorted=by_quantity("rhat", mixture, unsorted) if switched else r_hat,
        ess_bulk=by_quantity("ess", mixture, params),
        ess_tail=by_quantity("ess", mixture, params, method="tail", prob=0.05),
        switched=switched,
        divergences=divergences,
    )


@np.errstate(all="ignore")
def by_quantity(diagnostic: str, mixture: Mixture, params: Params, **options: Any) -> Array:
    """ArviZ's "rhat", "ess" or "mcse" for each quantity; by default, of the bulk and the mean."""
    from arviz_stats.base import array_stats  # slow to import, and EM alone never needs it

    values = np.moveaxis(mixture.measure(params), -1, 0)
    varies = np.ptp(values, axis=(1, 2)) > 0
    result = np.full(len(values), np.nan)
    # Rescaled, because ArviZ takes a range below 1e-15 for a constant whatever the units.
    # R-hat uses ranks, which need no shift; and rounding in one could reorder ties.
    moving = values[varies] - values[varies, :1, :1] * (diagnostic != "rhat")
    scale = 2 ** np.round(np.log2(np.ptp(moving, axis=(1, 2))))
    result[varies] = getattr(array_stats, diagnostic)(moving / scale[:, None, None], **options)
    if diagnostic == "mcse":
        result[varies] *= scale
    return result


@np.errstate(all="ignore")
def pareto_k(log_weights: Array) -> float:
    """ArviZ's estimate of how heavy the tail of importance weights is. Zero weights are no part."""
    from arviz_stats.base import array_stats

    log_weights = log_weights[log_weights != -np.inf]
    try:
        # psislw negates its argument, since it expects the log-likelihood of a point left out.
        k = float(array_stats.psislw(-log_weights)[1])
    except ValueError:  # too few different weights to fit a tail to
        return np.inf
    return np.inf if np.isnan(k) else k
