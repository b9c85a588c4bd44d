"""What EM, the intervals and the checks may ask of any mixture.

There are two kinds: `built_in.py` composes one from a family, and `user/` reads one from PyMC.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Data, Indices
from ppl_em.model.cells import Cells
from ppl_em.model.parameters import Params, Support
from ppl_em.model.quantities import evaluate
from ppl_em.model.unknowns import Unknowns

# From cells, starts (run, ...) and whether to use the prior: the ends, and which are maxima.
Finisher = Callable[[Cells, Params, bool], tuple[Params, NDArray]]


class Simulated(NamedTuple):
    values: Array  # (..., row, column), for the rows of some cells
    hidden: Indices  # (..., cell): the component behind each cell


class Jacobian(NamedTuple):
    """The gradients of the log probabilities of possible outcomes, at one generic point."""

    batches: Iterator[tuple[Array, float]]  # (outcome, direction), and their relative error
    moved: Callable[[Array], Array]  # the packed parameters after steps (..., direction)


@dataclass(frozen=True, eq=False)
class Information:
    """Louis's identity: complete information, less what hiding the labels loses.

    Matrices are over `directions` (entry, direction), each at most a natural unit long.
    """

    directions: Array
    complete: Array
    missing: Array
    smooth: bool = True  # at a kink, or at the edge of the support, curvature means nothing

    @property
    def observed(self) -> Array:
        return self.complete - self.missing

    @property
    def missing_fraction(self) -> float:
        """The largest share of information lost in any direction: EM's rate of convergence."""
        if not self.complete.size:
            return 0.0
        rates = np.linalg.eigvals(np.linalg.lstsq(self.complete, self.missing, rcond=None)[0])
        return float(np.clip(rates.real.max(), 0, 1))

    @property
    def covariance(self) -> Array | None:
        """Of the packed parameters; None on a ridge, where the information has no inverse."""
        if self.missing_fraction > 1 - 1e-7 or (np.linalg.eigvalsh(self.observed) <= 0).any():
            return None
        return self.directions @ np.linalg.solve(self.observed, self.directions.T)


class Mixture(Unknowns, ABC):
    """Leading axes of parameters are a batch, unless a method says that it takes one set."""

    # Whether the M-step is a family's. Profiles need that, and so do bootstraps by default.
    closed_form: ClassVar[bool]

    # Rows

    @abstractmethod
    def read(self, data: Any, like: Data | None = None) -> Data:
        """Other rows for this mixture. A few may not show every answer, as the data `like` do."""

    def read_new(self, new: Any, like: Data, **reading: Any) -> Data:
        """Rows to predict, which may lack the outcome, and take the codes of the data `like`."""
        return self.read(new, like)

    @abstractmethod
    def cells(self, data: Data, *, keep_empty: bool = False) -> Cells: ...

    # EM

    @abstractmethod
    def log_joint(self, cells: Cells, params: Params) -> Array:
        """log P(component, cell), less the cell's constant: (..., K, cell)."""

    @abstractmethod
    def log_kernels(self, cells: Cells, params: Params) -> Array:
        """log P(cell | component), less the cell's constant: (..., K, cell)."""

    @abstractmethod
    def log_weights(self, cells: Cells, params: Params) -> Array:
        """log P(component), given any covariates: (..., K, cell or 1)."""

    @abstractmethod
    def m_step(
        self, cells: Cells, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        """Fit the components to their shares (..., K, cell) of the cells. No prior gives the MLE.

        Where there is no formula, it steps on from `current`; with none, the fit is a rough one.
        """

    @property
    def finisher(self) -> Finisher | None:
        """Where an M-step is itself a search, it is quicker to climb the objective directly."""
        return None

    def feasible(self, params: Params, fixed: Params) -> Params:
        """Restore what rounding or a jump broke, where the E-step does not do so itself."""
        return params

    @abstractmethod
    def degenerate(self, cells: Cells, params: Params, with_prior: bool) -> NDArray[np.bool_]:
        """Which fits of a batch (run, ...) owe their height to a spike."""

    @abstractmethod
    def tight_clusters(self, cells: Cells, params: Params, log_marginal: Array) -> list[Array]:
        """For each that one fit has missed, each cell's probability of belonging to it."""

    @abstractmethod
    def draw_given(
        self,
        cells: Cells,
        shares: Array,
        rng: np.random.Generator,
        size: int = 1,
        near: Params | None = None,
    ) -> Params:
        """Parameters (size, ...) that are plausible for these shares, which `near` gave."""

    @abstractmethod
    def simulate(
        self, params: Params, cells: Cells, rng: np.random.Generator, hidden: Indices | None = None
    ) -> Simulated:
        """From one set of parameters, new outcomes: one for each row, whatever its count."""

    @abstractmethod
    def log_likelihood_of(self, new: Simulated, params: Params, cells: Cells) -> float:
        """Of the outcomes that `simulate` gave for these cells."""

    def row_means(self, cells: Cells, params: Params) -> Array:
        """Each component's expected outcome, or NaN if only draws can tell: (..., K, row)."""
        return np.array(np.nan)

    @property
    def has_cdf(self) -> bool:
        """Whether the weights and the family's `cdf` give the distribution of every cell."""
        return self.family.gives("cdf") and self.is_plain

    # Names and shapes, as in the PyMC model

    @property
    def outcome_shape(self) -> tuple[int, ...]:
        """With −1 for the number of rows."""
        outcomes = self.columns[self.family.outcome_columns]
        several = len(outcomes) > 1 or self.packing.coords.get("item") == outcomes
        return (-1, len(outcomes)) if several else (-1,)

    @property
    def dims(self) -> dict[str, tuple[str | None, ...]]:
        """Of the parameters and the outcome. A shared parameter has no axis of components."""
        dims = {x.name: x.dims if x.shared else x.axes for x in self.packing.parameters}
        return {**dims, self.family.words.outcome: ("row", "item")}

    @property
    def coords(self) -> dict[str, tuple[Any, ...]]:
        return {"item": self.columns[self.family.outcome_columns], **self.packing.coords}

    def deterministics(self, params: Params) -> Params:
        return {}

    # What the data determine

    @abstractmethod
    def information(self, cells: Cells, params: Params, with_prior: bool) -> Information:
        """At one maximum. What lies on an edge, or has run off to infinity, counts as known."""

    def is_smooth(self, cells: Cells, mode: Params) -> bool:
        """Whether the posterior has neither a kink nor a cliff at this mode."""
        return True

    @abstractmethod
    def jacobian(self, cells: Cells, rng: np.random.Generator) -> Jacobian: ...

    def has_full_rank_at(self, cells: Cells, params: Params) -> bool:
        """A second proof, for models whose generic point may have components all but coincide."""
        return False

    @abstractmethod
    def predictions(self, cells: Cells, maxima: Params) -> Array:
        """Each maximum's log densities of outcomes drawn from the first."""

    @abstractmethod
    def unbounded(self, cells: Cells, params: Params) -> NDArray[np.bool_]:
        """Which of `quantities` have run off towards infinity in a maximum of the likelihood."""

    # The order of the components

    @property
    @abstractmethod
    def exchangeable(self) -> list[Indices]:
        """Groups of components that the prior, the fixed values and the labels all treat alike."""

    @property
    def sorts_unlike_components(self) -> bool:
        """Whether draws are sorted across components that the prior tells apart."""
        return len(self.sortable) < len(self.exchangeable)

    @property
    def sortable(self) -> list[Indices]:
        """Groups whose labels mean nothing, though the prior may favour one order of weights."""
        return self.exchangeable

    @abstractmethod
    def permute(self, params: Params, order: Indices) -> Params:
        """One permutation (..., K) of the components, applied to every parameter."""

    def unwrap(self, params: Params, like: Params | None) -> Params:
        """With any angle within half a turn of that in `like`, so that it can be averaged."""
        return params

    @abstractmethod
    def needs_matching(self, like: Params) -> bool:
        """Whether the means alone cannot tell the components of this fit apart."""

    @abstractmethod
    def features(self, params: Params, like: Params) -> Array:
        """Each component as a point (..., K, feature), on scales that do not depend on units."""

    # What is reported

    @abstractmethod
    def weights(self, params: Params) -> Array:
        """Each component's share of the rows: (..., K)."""

    @abstractmethod
    def overall(self, params: Params, origin: Array | float = 0.0) -> Array:
        """The overall mean. From an `origin` nearby, it keeps its digits under a large offset."""

    @property
    @abstractmethod
    def overall_support(self) -> Support: ...

    def measure(self, params: Params) -> Array:
        """The value of each of `quantities`: (..., quantity)."""
        packed, overall = self.packing.pack(params), self.overall(params)
        derived = evaluate(self.derived, self.packing, packed, overall)
        return np.concatenate([packed, np.stack([*derived, overall], axis=-1)], axis=-1)

    # The prior

    @abstractmethod
    def prior_terms(self, params: Params) -> Params:
        """The log prior density of each free parameter's entries."""

    @abstractmethod
    def log_prior(self, params: Params) -> Array: ...

    @abstractmethod
    def draw_prior(self, cells: Cells, size: int, rng: np.random.Generator) -> Params: ...

    @abstractmethod
    def describe_prior(self) -> dict[str, str]:
        """Each free parameter's prior, as it would be written."""

    @property
    @abstractmethod
    def flat(self) -> bool:
        """Whether the prior density is constant, so that the MAP is the MLE."""

    @abstractmethod
    def has_mode(self, cells: Cells) -> bool:
        """Whether the posterior density is bounded, so that a MAP estimate exists."""

    @abstractmethod
    def symmetric(self, cells: Cells) -> Self:
        """The same likelihood, under a prior that does not tell the components apart."""

    @abstractmethod
    def inward(self) -> Self:
        """The mixture whose mode is this one's on the sampler's scale, and so on no edge."""

    # Which methods can serve

    @property
    def is_plain(self) -> bool:
        """Whether it is the textbook's mixture of a family: no covariates, groups or blanks."""
        return self.closed_form and not (self.formulas or self.family.blanks)

    @property
    def has_worked_step(self) -> bool:
        """Whether its M-step maximises Q from totals, as a student would by hand."""
        return self.is_plain and (self.family.conjugate or not self.family.gives("m_step"))

    @property
    @abstractmethod
    def has_map_em(self) -> bool:
        """Whether the M-step can take in the prior."""

    @property
    def has_profile(self) -> bool:
        """Whether the M-step can fix any one entry. An average weight cannot be fixed."""
        fixable = all(each.can_be_fixed for each in self.family.parameters)
        return self.closed_form and fixable and not self.weighting.predictor

    @property
    @abstractmethod
    def why_no_conjugate_update(self) -> str | None:
        """Why Gibbs sampling, VB and the exact posterior cannot serve, whatever the family."""

    @property
    def why_no_mle(self) -> str | None:
        """Why the prior cannot be dropped, if it cannot."""
        return None
