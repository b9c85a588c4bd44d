"""What an EM fit returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import ppl_em
from ppl_em.data.observations import Array, Data
from ppl_em.em.driver import DEGENERATE
from ppl_em.em.optima import objective_tolerance, redundant_components
from ppl_em.em.problem import Problem
from ppl_em.em.search import MANY_SPIKES
from ppl_em.em.step import e_step
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.identifiability import Equivalence, rank_test, same_distribution
from ppl_em.model.labels import relabel
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Packing, Params, stack
from ppl_em.model.specify import Model
from ppl_em.model.symbols import listed_entries
from ppl_em.model.uncertainty import Uncertainty
from ppl_em.phrases import indefinite, listing


@dataclass(frozen=True, eq=False, repr=False)
class Start:
    """One run of EM. Its components keep their starting order."""

    packing: Packing
    path: Array  # a row for each move: EM steps so far, objective, packed parameters
    stop: str  # "converged", "step limit" or "degenerate"

    @property
    def initial(self) -> Params:
        return self.packing.unpack(self.path[0, 2:])

    @property
    def params(self) -> Params:
        return self.packing.unpack(self.path[-1, 2:])

    @property
    def objective(self) -> float:
        """The log-likelihood, plus the log prior in MAP-EM."""
        return float(self.path[-1, 1])

    @property
    def steps(self) -> int:
        return int(self.path[-1, 0])

    def __repr__(self) -> str:
        return f"Start(objective={self.objective:.6f}, steps={self.steps}, stop={self.stop!r})"


@dataclass(frozen=True, eq=False)
class Optimum:
    params: Params
    objective: float
    starts: int  # how many ended here


def memberships(mixture: Mixture, params: Params, data: Data) -> Array:
    """P(component | row) in the order of the rows: (row, K). NaN if no component can give it."""
    return cell_memberships(mixture, params, mixture.cells(data, keep_empty=True))[data.row_cells]


def cell_memberships(mixture: Mixture, params: Params, cells: Cells) -> Array:
    responsibilities, log_marginal = e_step(mixture, cells, params)
    return np.where(log_marginal > LOG_ZERO / 2, responsibilities, np.nan).T


class Step(dict[str, float]):
    """One line of the textbook trace: the parameters, and the E-step taken from them.

    As a dict it is a row of a table, so `pd.DataFrame(fit.trace)` is that table.
    """

    def __init__(self, model: Model, number: int, point: Array) -> None:
        mixture, cells = model.mixture, model.cells
        self.model, self.number, self.params = model, number, mixture.packing.unpack(point)
        responsibilities, log_marginal = e_step(mixture, cells, self.params)
        shares = responsibilities * cells.counts
        self.sizes = shares.sum(axis=-1)  # (K,): the expected number of observations
        # Such as the expected heads and tails. Covariates leave no such summary.
        self.totals = {} if mixture.formulas else mixture.family.totals(cells.statistics, shares)
        self.log_likelihood = float(cells.counts @ log_marginal)
        values = {
            mixture.quantities[at]: float(point[at]) for at in listed_entries(mixture.packing)
        }
        super().__init__(step=number, **values, log_likelihood=self.log_likelihood)

    @property
    def responsibilities(self) -> Array:
        """(row, K), in the order of the data's rows."""
        return memberships(self.model.mixture, self.params, self.model.data)


class Trace(tuple[Step, ...]):
    def to_frame(self) -> pd.DataFrame:
        """A row for each step, with the values in the order of a start: what `check` takes."""
        return pd.DataFrame(self).set_index("step")

    def __repr__(self) -> str:
        return repr(self.to_frame())  # which pandas cuts short


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """One set of parameters for a model."""

    model: Model
    params: Params  # the weights too
    log_likelihood: float
    log_posterior: float | None  # log-likelihood + log prior; None for the MLE
    converged: bool
    # The likelihood's best maxima, if this estimate did not come from a search for them.
    maxima: tuple[Optimum, ...] = field(default=(), kw_only=True)
    uncertainty: Uncertainty | None = field(default=None, kw_only=True)
    extras: dict[str, float] = field(default_factory=dict, kw_only=True)  # a method's own numbers

    def __post_init__(self) -> None:
        for value in self.params.values():
            value.flags.writeable = False

    @property
    def problem(self) -> Problem:
        """What was maximised: the likelihood, or with the prior the posterior."""
        return Problem(self.model.mixture, self.model.cells, self.log_posterior is not None)

    @property
    def is_best_maximum(self) -> bool:
        """Whether this is a maximum, and no higher one is known."""
        return self.converged

    @cached_property
    def equivalence(self) -> Equivalence | None:
        """Proof that the model is not identified: a ridge, or maxima with one distribution."""
        mixture, cells, maxima = self.model.mixture, self.model.cells, self.likelihood_maxima
        ridge = rank_test(mixture, cells)
        if ridge and not mixture.has_full_rank_at(cells, self.params):
            return ridge
        level = [
            each.params
            for each in maxima
            if maxima[0].objective - each.objective < objective_tolerance(each.objective)
        ]
        if len(level) < 2 or redundant_components(
            Problem(mixture, cells), mixture.packing.pack(level[0])
        ):
            return None
        return same_distribution(mixture, cells, stack(level))

    @property
    def likelihood_maxima(self) -> tuple[Optimum, ...]:
        return self.maxima

    @cached_property
    def identified(self) -> NDArray[np.bool_]:
        """Whether enough such data would determine each of `Mixture.quantities`."""
        mixture = self.model.mixture
        if self.equivalence is None:
            return np.ones(len(mixture.quantities), dtype=bool)
        return self.equivalence.determines(mixture.measure)

    @cached_property
    def unbounded(self) -> NDArray[np.bool_]:
        """Which of `Mixture.quantities` have no finite estimate, as under separation."""
        mixture = self.model.mixture
        if self.log_posterior is not None or self.doubt:
            return np.zeros(len(mixture.quantities), dtype=bool)
        return mixture.unbounded(self.model.cells, self.params)

    @cached_property
    def redundant_components(self) -> list[tuple[int, ...]]:
        """(k,) if k is empty, and (j, k) if they coincide, where that is determined."""
        mixture = self.model.mixture
        known = mixture.describes & self.identified[: len(mixture.estimated)]
        # An empty component with no free entry is only a weight on the boundary.
        free = np.asarray((mixture.describes & mixture.estimated).any(axis=1))
        return [
            group
            for group in redundant_components(self.problem, mixture.packing.pack(self.params))
            if known[list(group)].any() or not mixture.describes[list(group)].any()
            if len(group) > 1 or free[group[0]]
        ]

    @property
    def doubt(self) -> str | None:
        """Why some of these parameters are no estimates, or None if they all are."""
        if self.equivalence:
            return "the model is not identified, so the values depend on the start or the prior"
        if not self.is_best_maximum:
            return "EM stopped short of the highest maximum"
        if self.redundant_components:
            word = self.model.mixture.family.words.component
            return f"{indefinite(word)} is redundant, so other values fit just as well"
        return None

    @property
    def weights(self) -> Array:
        return self.model.mixture.weights(self.params)

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """A shorthand for `ppl_em.covariance`."""
        return ppl_em.covariance(self)

    @property
    def objective(self) -> float:
        """What was maximised."""
        return self.log_likelihood if self.log_posterior is None else self.log_posterior

    @property
    def criteria(self) -> dict[str, Any]:
        """The number of free parameters, AIC and BIC."""
        size, deviance = self.model.mixture.dimension, -2 * self.log_likelihood
        bic = deviance + size * np.log(self.model.data.observations)
        return {"parameters": size, "aic": deviance + 2 * size, "bic": float(bic)}

    @cached_property
    def responsibilities(self) -> Array:
        """P(component | row) for each of the data's rows: (row, K)."""
        return memberships(self.model.mixture, self.params, self.model.data)

    def memberships(self, data: Any) -> Array:
        """P(component | row) for any data: (row, K). NaN for a row that no component can give."""
        mixture = self.model.mixture
        rows = mixture.read(data, like=self.model.data)
        if not rows.source.has_outcome:
            raise InputError("memberships need the outcome; `predict` takes rows without it")
        return memberships(mixture, self.params, rows)

    @cached_property
    def columns(self) -> dict[str, Array]:
        """For each quantity. An empty component's parameters are only its start, so are NaN."""
        mixture = self.model.mixture
        empty = [group[0] for group in self.redundant_components if len(group) == 1]
        used = np.delete(mixture.describes, empty, axis=0).any(axis=0)
        void = mixture.describes.any(axis=0) & ~used & mixture.estimated
        void = mixture.touched(void) | self.unbounded
        for each in mixture.derived:  # one arbitrary point on a ridge is no value for it
            void[each.place] |= not self.identified[each.place]
        columns = {"value": np.where(void, np.nan, mixture.measure(self.params))}
        if spread := self.uncertainty:
            columns["se"] = spread.standard_errors
            columns["lower"], columns["upper"] = spread.default.lower, spread.default.upper
        return columns

    def summary(self) -> pd.Series:
        mixture = self.model.mixture
        name = "mle" if self.log_posterior is None else "map"
        return pd.Series(mixture.measure(self.params), list(mixture.quantities), name=name)

    def __repr__(self) -> str:
        method = "Maximum likelihood" if self.log_posterior is None else "MAP"
        verdict = "converged" if self.converged else "not converged"
        heading = f"{method}: log-likelihood {self.log_likelihood:.6f}, {verdict}"
        table = self.summary()[self.model.mixture.listed].to_string(max_rows=30)
        return "\n".join([heading, *self._cautions(), table])

    def _cautions(self) -> Iterator[str]:
        mixture = self.model.mixture
        scale = mixture.packing.parameter_scale(mixture.packing.pack(self.params))
        if mixture.why_no_mle:
            yield f"There is no MLE: {mixture.why_no_mle}."
        if self.doubt:
            yield f"These are not all estimates: {self.doubt}."
        elif self.unbounded.any():
            yield f"There is no finite estimate of {listing(self.summary().index[self.unbounded])}."
        elif (scale[mixture.estimated] <= 0).any():
            yield "The estimate lies on the boundary."


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Estimate):
    """The best estimate that EM reached, and how every start fared."""

    starts: tuple[Start, ...]
    optima: tuple[Optimum, ...]  # the distinct ones, best first
    winner: int  # the start that gave the estimate
    plain: bool  # whether every step was a plain one
    shortfall: float = 0.0  # of a given start, below the best maximum, if that was looked for

    @property
    def steps(self) -> int:
        return self.starts[self.winner].steps

    @property
    def is_best_maximum(self) -> bool:
        return self.converged and not self.shortfall

    @property
    def stop(self) -> str:
        return self.starts[self.winner].stop

    @property
    def likelihood_maxima(self) -> tuple[Optimum, ...]:
        return self.maxima or (self.optima if self.log_posterior is None else ())

    @property
    def spikes(self) -> int:
        """How many starts ended on a spike."""
        return sum(start.stop == DEGENERATE for start in self.starts)

    @property
    def only_spikes(self) -> bool:
        """Whether spikes are so common that EM fell back on a fit with identical components."""
        common = len(self.starts) > 1 and self.spikes >= MANY_SPIKES * len(self.starts)
        return common and bool(self.redundant_components)

    @property
    def doubt(self) -> str | None:
        if self.stop == DEGENERATE:
            return "EM ended on a spike"
        if self.only_spikes:
            words = self.model.mixture.family.words
            return f"every better fit is a spike, so identical {words.components} are shown instead"
        return super().doubt

    def _cautions(self) -> Iterator[str]:
        yield from super()._cautions()
        if self.spikes and len(self.starts) > 1:
            yield f"{self.spikes} of {len(self.starts)} starts ended on a spike."
        if not self.doubt and len(self.optima) > 1:
            gap = self.optima[0].objective - self.optima[1].objective
            yield f"The starts found {len(self.optima)} maxima; the next is {gap:.3g} lower."

    @property
    def trace(self) -> Trace:
        """Every plain step, from the start (number 0) to the estimate."""
        if not self.plain:
            raise InputError("a trace needs plain steps: fit with steps=N or accelerate=False")
        path = self.starts[self.winner].path
        return Trace(Step(self.model, number, row[2:]) for number, row in enumerate(path))

    def ordered_like(self, like: Params) -> Fit:
        """The same fit, with its components in the order of another's."""
        mixture = self.model.mixture
        optima = [replace(each, params=relabel(mixture, each.params, like)) for each in self.optima]
        return replace(self, params=relabel(mixture, self.params, like), optima=tuple(optima))
