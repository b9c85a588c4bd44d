"""What a family of components supplies. Everything else is written once against this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import UNKNOWN, Answers, Array, Data, Indices, Layout
from ppl_em.model.cells import Cells
from ppl_em.model.default_prior import weak_prior
from ppl_em.model.derivatives import NUMERICAL_ROUNDING, differentiate
from ppl_em.model.generic import generic_values
from ppl_em.model.links import LINKS, Link
from ppl_em.model.newton import DIFFERENCE, SHORT_STEP, central_differences, improve
from ppl_em.model.parameters import WEIGHTS, Packing, Parameter, Params, Support, hold
from ppl_em.model.predictor import LinearPredictor
from ppl_em.model.priors import Distribution
from ppl_em.model.spacing import spaced
from ppl_em.model.words import Words

# What each component's share of the data adds up to, such as its expected heads and tails.
Totals = dict[str, Array]

LOG_ZERO = -1e200


def log(value: Array) -> Array:
    """The logarithm, with a finite log(0): an estimate can sit at 0, and 0 · log(0) must be 0."""
    return np.log(value, out=np.full(value.shape, LOG_ZERO), where=value > 0)


UNKNOWN_MEAN = Words(overall="weighted average of the first parameter")


@dataclass(frozen=True)
class Formulas:
    """LaTeX for the worked step, which prints each formula in symbols and then in numbers.

    A blank such as <p> names a parameter, a column's symbol or a total; <all.size> is a total
    summed over the components, and <prior.a> is an argument of the prior. Row i occurs n_i times,
    and component k takes the share r_{ik} of it. Whatever is left out is shown in numbers alone.
    """

    columns: tuple[str, ...] = ()  # a symbol for each column of the data, or one for all items
    density: str = ""  # of one row; or of one item, if the parameters are per item
    totals: dict[str, tuple[str, str]] = field(default_factory=dict)  # symbol and definition
    update: dict[str, str] = field(default_factory=dict)  # for each parameter
    update_with_prior: dict[str, str] = field(default_factory=dict)
    # Formulas in vectors, with no blanks: of the "density", and of each update without a prior.
    in_symbols: dict[str, str] = field(default_factory=dict)
    q_function: str = ""  # one component's part of Q in its totals, less its weight and constants


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """The distribution of one component.

    A family must give `parameters`, `log_kernel`, `maximise` and `draw`, and register its PyMC
    distribution. All the rest is optional.

    `values` is (..., cell, column), `statistics` is (..., cell, statistic), a parameter is
    (..., K, *dims), and results for each component and cell are (..., K, cell).
    """

    name: ClassVar[str]  # by default, that of the class
    layout: ClassVar[Layout] = "normal"  # the columns that it reads: see Data
    outcome_columns: ClassVar[slice] = slice(1)  # the others are set beforehand, such as flips
    coords: ClassVar[dict[str, tuple[str, ...]]] = {}  # other dimensions follow the outcome columns
    answers: ClassVar[Answers] = ()  # of each item, where they are more than yes and no
    words: ClassVar[Words] = Words()
    discrete: ClassVar[bool] = False  # whole-number outcomes, whose totals add up cell by cell
    blanks: ClassVar[bool] = False  # whether its M-step fills in blanks, so that totals are rough
    identified_by_theorem: ClassVar[bool] = False  # unless `too_little` objects: no rank test
    simulates: ClassVar[bool] = True  # a user's PyMC model may have a density alone
    row_axes: ClassVar[int] = 1  # of the outcome, in the PyMC model

    def __init_subclass__(cls) -> None:
        cls.name = getattr(cls, "name", cls.__name__.lower())
        if cls.words in (Family.words, UNKNOWN_MEAN):
            cls.words = Family.words if cls.gives("mean") else UNKNOWN_MEAN

    @classmethod
    def gives(cls, part: str) -> bool:
        """Whether the family has its own version of an optional part."""
        return getattr(cls, part) is not getattr(Family, part)

    def __eq__(self, other: object) -> bool:
        """Families are equal if their class and their own attributes are, but for their words."""
        names = vars(self).keys() - {"words"}
        if type(other) is not type(self) or vars(other).keys() - {"words"} != names:
            return False
        pairs = ((vars(self)[name], vars(other)[name]) for name in names)
        return all(np.array_equal(np.array(a, object), np.array(b, object)) for a, b in pairs)

    def in_words(self, words: Words) -> Self:
        twin = copy(self)
        vars(twin)["words"] = words
        return twin

    def __hash__(self) -> int:
        return hash(type(self))

    # Required

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]: ...

    @abstractmethod
    def log_kernel(self, params: Params, statistics: Array) -> Array:
        """The log density, less any `log_constant`: (..., K, cell)."""

    @abstractmethod
    def maximise(self, totals: Totals, prior: Any, fixed: Params) -> Params:
        """The M-step: the best parameters for these totals. `prior` is None for the MLE.

        The caller restores fixed values, so only an estimate that depends on another needs `fixed`.
        """

    @abstractmethod
    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        """Values for each row of `design`, from parameters that have a row each, not K."""

    # Optional: the form of the data

    def statistics(self, values: Array) -> Array:
        """The values in the form that the kernel and the totals use."""
        return values

    def log_constant(self, values: Array) -> Array:
        """The part of the log density that no parameter touches: (..., cell)."""
        return np.zeros(values.shape[:-1])

    def totals(self, statistics: Array, shares: Array) -> Totals:
        """Sum the data, giving each component its share (..., K, cell) of each cell."""
        return {"size": shares.sum(axis=-1), "sums": shares @ statistics}

    def imputed(self, params: Params, values: Array, hidden: Indices, rng: Any) -> Array:
        """The rows of these components, with any `blanks` drawn given the rest of their row."""
        return values

    def m_step(
        self, statistics: Array, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        """By formula. A family that has none may instead raise Q, from the `current` values."""
        return self.maximise(self.totals(statistics, shares), prior, fixed)

    def design(self, values: Array) -> Array:
        """The values with the outcome erased. A missing one stays missing."""
        design = values.copy()
        design[..., self.outcome_columns] *= 0
        return design + 0.0  # no negative zero

    def cells(self, values: Array, counts: Array, labels: Indices | None = None) -> Cells:
        if labels is None:
            labels = np.full(values.shape[:-1], UNKNOWN)
        # Each statistic lies contiguous in memory, since the E-step sweeps along the cells.
        statistics = np.ascontiguousarray(self.statistics(values).mT).mT
        labelled = bool((labels != UNKNOWN).any())
        return Cells(values, counts, labels, statistics, self.log_constant(values), labelled)

    def parameter_coords(self, columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
        outcomes = tuple(columns[self.outcome_columns])
        dims = (dim for each in self.parameters for dim in each.dims)
        return {dim: self.coords.get(dim, outcomes) for dim in dims}

    def packing(self, components: Sequence[str], columns: Sequence[str]) -> Packing:
        coords = {"component": tuple(components), **self.parameter_coords(columns)}
        return Packing((WEIGHTS, *self.parameters), coords)

    # Optional: a conjugate prior, which brings MAP-EM, VB, Gibbs sampling and the exact posterior

    def prior(self, cells: Cells, components: int, strength: float = 1) -> Distribution:
        """The default prior at strength 1, and ones that pull harder above that."""
        raise NotImplementedError

    def update(self, prior: Any, totals: Totals) -> Distribution:
        """The posterior, if the totals had been observed."""
        raise NotImplementedError

    def expected_log_kernel(self, q: Any, fixed: Params, statistics: Array) -> Array:
        """The kernel averaged over q, a Beta or a Gamma for the entries that are not `fixed`.

        It is linear in q's terms, and its slopes are what a cell adds to q's arguments.
        """
        first, expected = self.parameters[0], np.array(q.expected_terms())
        value, _, terms = q.from_real(np.zeros(expected.shape[1:]))
        kernel = self.log_kernel(hold({first.name: value}, fixed), statistics)
        alone = self.totals(statistics[:, None], np.ones((len(statistics), 1, 1)))
        slopes = self.update(replace(q, **dict.fromkeys(q.arguments, 0)), alone).arguments.values()
        gaps = (expected - terms) * np.isnan(fixed.get(first.name, np.nan))
        for gap, slope in zip(gaps, slopes, strict=True):
            kernel += np.tensordot(gap, np.moveaxis(slope[:, 0], 0, -1), len(first.dims))
        return kernel

    @property
    def conjugate(self) -> bool:
        return self.gives("prior") and self.gives("update")

    @property
    def takes_prior(self) -> bool:
        """Whether the M-step can take in the prior."""
        return self.conjugate

    def default_prior(self, cells: Cells, components: int, strength: float) -> Any:
        """The conjugate one or a weak one, with its arguments spelled out for each component."""
        if self.conjugate:
            shape = (components, *[1] * len(self.parameters[0].dims))
            return self.prior(cells, components, strength).broadcast(shape)
        return self.weak_priors(cells, components, strength)

    @np.errstate(all="ignore")
    def weak_priors(self, cells: Cells, components: int, strength: float) -> dict[str, Any]:
        shares = cells.counts / cells.counts.sum()
        pooled = self.m_step(cells.statistics, shares[None], None, None, {})
        scores, priors = self.score(pooled, cells.statistics), {}
        for each in self.parameters:
            value, information = pooled[each.name], scores[each.name] ** 2 @ shares
            prior = weak_prior(each, value, information.reshape(value.shape), strength)
            priors[each.name] = prior.broadcast((components, *value.shape[1:]))
        return priors

    # Optional: quicker covariates. They make the first parameter link⁻¹(predictor), row by row

    linear_predictor: ClassVar[LinearPredictor | None] = None  # a `Regression` has one
    sure_step: ClassVar[float] = SHORT_STEP  # Newton's raises Q if it moves no predictor further

    @property
    def plain_family(self) -> Family:
        """The outcome's family, without covariates."""
        return self

    @property
    def link_function(self) -> Link:
        return LINKS[self.plain_family.parameters[0].support]

    def by_row(self, params: Params, statistics: Array) -> Params:
        """The plain family's parameters for each row: (..., row or 1, K)."""
        return {each.name: params[each.name][..., None, :] for each in self.parameters}

    def row_kernels(self, predictor: Array, params: Params, statistics: Array) -> Array:
        """`log_kernel` at a predictor (..., K, row). `params` has the other parameters."""
        first, *others = self.parameters
        by_row = {first.name: self.link_function.inverse(predictor).mT}
        for each in others:
            by_row[each.name] = np.broadcast_to(params[each.name][..., None], predictor.shape).mT
        return self.log_kernel(by_row, statistics[..., None, :])[..., 0].mT

    def predictor_derivatives(
        self, predictor: Array, params: Params, statistics: Array
    ) -> tuple[Array, Array]:
        """The first derivative of `row_kernels` in the predictor, and minus the second."""
        first, step = self.parameters[0], np.array(DIFFERENCE)
        if first.support is Support.REAL:
            step = step * (params[first.scale][..., None] if first.scale else 1 + abs(predictor))
        return central_differences(
            lambda at: self.row_kernels(at, params, statistics), predictor, step
        )

    def maximise_others(
        self, predictor: Array, params: Params, statistics: Array, shares: Array, prior: Any
    ) -> Params:
        """The M-step for all parameters but the first, or a step towards it."""

        def kernels(at: Params) -> Array:
            return self.row_kernels(predictor, at, statistics)

        others: Params = {}
        for each in self.parameters[1:]:
            others |= improve(each, kernels, params | others, shares, prior)
        return others

    # Optional: derivatives, which are otherwise taken numerically

    @property
    def score_rounding(self) -> float:
        """The relative error of `score`."""
        return 1e-12 if self.gives("score") else NUMERICAL_ROUNDING

    def score(self, params: Params, statistics: Array) -> Params:
        """The kernel's gradient in each parameter, for one fit: (K, cell), or (K, ..., cell)."""
        return differentiate(lambda at: self.log_kernel(at, statistics), self.parameters, params)

    def listed_scores(self, params: Params, statistics: Array) -> list[Array]:
        """`score` in the order of the parameters, each as (K, entry, cell)."""
        scores = self.score(params, statistics)
        own = (scores[each.name] for each in self.parameters)
        return [each.reshape(len(each), -1, len(statistics)) for each in own]

    def curvature(self, params: Params, statistics: Array, shares: Array) -> Array:
        """Each component's Hessian of Σ shares · kernel, with all its parameters: (K, n, n)."""

        def gradient(at: Params) -> Array:
            scores = np.hstack(self.listed_scores(at, statistics))
            return np.vecdot(np.where(shares[:, None] > 0, scores, 0), shares[:, None])

        return np.hstack([*differentiate(gradient, self.parameters, params).values()])

    def split_scores(self, params: Params, cells: Cells) -> list[Array]:
        """Sets of scores (K, n, cell). By each, EM's search tries to split a component in two."""
        pairs = zip(self.parameters, self.listed_scores(params, cells.statistics), strict=True)
        return [score for each, score in pairs if not each.shared]

    # Optional: a CDF, which brings the check for outliers, and a quicker check of fit

    def cdf(self, params: Params, design: Array, outcomes: Array) -> Array:
        """P(outcome ≤ each of `outcomes`) for one row of design: (..., K, outcome).

        For many rows at once, `outcomes` and each design[j] come shaped to match the parameters.
        """
        raise NotImplementedError

    def outcomes(self, params: Params, design: Array, most: int) -> Array | None:
        """Every likely value for one row of design, if there are at most `most`."""
        return None

    # Optional: putting rows and components in order

    def outcome(self, values: Array) -> Array:
        """One number for each cell, to count in a histogram."""
        return np.nansum(values[..., self.outcome_columns], axis=-1)

    def divisor(self, values: Array) -> Array:
        """What puts outcomes on a common scale, such as the number of flips: (..., cell)."""
        return np.ones(values.shape[:-1])

    def position(self, values: Array) -> Array:
        return self.outcome(values) / self.divisor(values)

    @property
    def covariance_kinds(self) -> tuple[str | None, ...]:
        """The kinds that `choose` ranks, its own first."""
        return (None,)

    def views(self, cells: Cells, columns: Sequence[str]) -> dict[str, Family]:
        """Named ways to count the rows, each by its `outcome`. The report draws the first."""
        return {"": self}

    def item_answers(self, data: Data) -> Answers:
        """Each item's answers, if the outcomes are answers to items."""
        return ()

    def answer_chances(self, params: Params) -> Array:
        """Each component's chance of every answer of every item: (..., K, answer)."""
        raise NotImplementedError

    def as_points(self, values: Array) -> Array:
        """Each cell as a point (..., cell, axis), so that starts can be spread apart."""
        return self.position(values)[..., None]

    def mean(self, params: Params) -> Array:
        """Each component's expected position, (..., K), by which components are sorted."""
        first = self.parameters[0]
        return params[first.name].mean(axis=tuple(range(-len(first.dims), 0)))

    def needs_matching(self, like: Params) -> bool:
        """Whether components are arrays, or two differ more in spread than in location."""
        first = self.parameters[0]
        if first.dims or first.scale is None:
            return bool(first.dims)
        return nested(like[first.name], like[first.scale])

    def matching_features(self, params: Params, like: Params) -> Array:
        """Each component as a point (..., K, feature), on scales that do not depend on units."""
        first = self.parameters[0]
        parts = [params[first.name]]
        if first.scale:
            centre, spread = like[first.name].mean(axis=0), first.natural_scale(like).mean(axis=0)
            logs = np.log(np.clip(first.natural_scale(params), 1e-300, 1e300))
            parts = [(parts[0] - centre) / spread, logs]
        shape = params["weights"].shape
        return np.concatenate([each.reshape(*shape, -1) for each in parts], axis=-1)

    # Optional: words, and what the data cannot answer

    @property
    def formulas(self) -> Formulas:
        return Formulas()

    def checked(self, data: Data) -> Family:
        """The family for these data. It refuses those on which no component has a density."""
        return self

    def generic_point(self, cells: Cells, components: int, fixed: Params, rng: Any) -> Params:
        """Components well apart, with no coincidence among their values."""
        some = cells.subset(spaced(len(cells), 200))
        shares = np.full((1, len(some)), 1 / len(some))
        prior = self.prior(some, components, 2) if self.conjugate else None  # off the edges
        typical = self.m_step(some.statistics, shares, None, prior, {})
        return generic_values(self.parameters, typical, components, fixed, rng)

    def too_little(self, cells: Cells, components: int) -> str | None:
        """The textbook's reason, if it applies, for a mixture that the rank test has rejected."""
        return None

    def determined(self, params: Params, cells: Cells) -> dict[str, tuple[Array, float]]:
        """Chances that may be known even then, each with the observations that bear on it."""
        return {}

    def degenerate(self, params: Params, cells: Cells) -> NDArray[np.bool_]:
        """Which fits of a batch owe their likelihood to a spike."""
        return np.zeros(params["weights"].shape[:-1], dtype=bool)


def nested(location: Array, spread: Array) -> bool:
    """Whether two components differ more in spread than in location."""
    apart = np.abs(location - location[:, None]) / np.maximum(spread, spread[:, None])
    return bool((apart < 0.5 * np.abs(np.log(spread / spread[:, None]))).any())


def likely_counts(
    means: Array, dispersions: Array | float, design: Array, most: int, highest: float = np.inf
) -> Array | None:
    """Copies of one row of design with every likely count, if there are at most `most`.

    A dispersion is the variance divided by the mean.
    """
    margins = 9 * np.sqrt(means * dispersions) + 30 * np.maximum(dispersions, 1)
    low, high = np.clip([(means - margins).min(), (means + margins).max()], 0, highest)
    if high - low >= most:
        return None
    counts = np.arange(np.floor(low), np.ceil(high) + 1)
    return np.column_stack([counts, np.full(len(counts), design[1])])
