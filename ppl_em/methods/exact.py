"""The exact posterior of small data: a mixture over allocations of conjugate posteriors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Unpack

import numpy as np
from scipy.special import logsumexp, ndtr

from ppl_em.bayes.draws import summarise
from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.variational import Variational, variational_m_step, vb_step
from ppl_em.errors import InputError
from ppl_em.intervals.mean_field import quantiles, summary, variance_from_weights
from ppl_em.intervals.quadrature import (
    TAILS,
    Panels,
    of_allocations,
    sorted_densities,
    weight_marginals,
)
from ppl_em.methods.job import Method
from ppl_em.model import conjugate
from ppl_em.model.allocations import allocation_cost, allocations
from ppl_em.model.fixed import PartlyFixed
from ppl_em.model.labels import relabel
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.priors import Conjugate, Dirichlet, Prior, ScalarDistribution
from ppl_em.model.specify import Model, ModelOptions, specify

CHEAP = (40_000, 3e6)  # allocations, and work to list them: a fraction of a second
POSSIBLE = (1_000_000, 5e7)  # some seconds
MANY_DRAWS = 100_000  # they place a limit to about a hundredth of an sd
MOST_CELLS = 2_000  # the allocations are listed one cell after another
LARGEST_TOTAL = 1e9  # of the counts; beyond it, log-gamma functions cancel away their digits
NEGLIGIBLE = 1e-11  # the total probability of the allocations that are dropped


@dataclass(frozen=True, eq=False, repr=False)
class Exact:
    """Means and standard deviations follow `Mixture.quantities`. Derived ones are from draws."""

    model: Model
    like: Params | None  # the components are in its order
    log_evidence: float
    mean: Array
    sd: Array
    densities: dict[str, Array]  # for each free quantity but "overall": rows of x and density
    limits: Array | None = None  # (2, quantity), for 95%; those of "overall" are from many draws

    @property
    def columns(self) -> dict[str, Array]:
        lower, upper = np.full((2, len(self.sd)), np.nan) if self.limits is None else self.limits
        return {"mean": self.mean, "sd": self.sd, "lower": lower, "upper": upper}

    @cached_property
    def params(self) -> Params:
        """Independent draws, as one chain, for whatever the moments do not answer."""
        return select(draw(self.model, self.like, 4_000, np.random.default_rng(0)), None)

    def __repr__(self) -> str:
        table = self.model.mixture.tabulate(self.columns)
        return f"Exact posterior: log evidence {self.log_evidence:.6f}\n{table}"


def exact_posterior(
    data: Any, components: int | None = None, **options: Unpack[ModelOptions]
) -> Exact:
    """Moments, densities and evidence with no Monte Carlo error. Large data are refused at once."""
    model = specify(data, components, **options)
    if reason := METHOD.obstacle(model):
        raise InputError(f"no exact posterior: {reason}")
    return solve(model, model.start)


def obstacle(model: Model, limits: tuple[float, float] = CHEAP) -> str | None:
    """Why the sum over allocations is out of reach, or None."""
    if reason := model.mixture.why_no_conjugate_update:
        return reason
    mixture, family = model.mixture, model.mixture.family
    scalar = family.conjugate and isinstance(mixture.prior.components, ScalarDistribution)
    if not (family.discrete and scalar) or family.parameters[0].dims:
        return "it needs components that have one parameter and whole-number outcomes"
    if family.mean({family.parameters[0].name: np.array([0.25])}) != 0.25:
        return "it needs components whose parameter is their mean"
    most_states, most_work = limits
    states, work = allocation_cost(model, most_work)
    if (
        len(model.cells) > MOST_CELLS
        or states * mixture.components**2 / 4 > most_states
        or work > most_work
    ):
        return "there are too many ways to deal these observations to the components"
    if model.cells.counts @ model.cells.values.max(axis=1) > LARGEST_TOTAL:
        return "the counts are too large for its integrals to keep their accuracy"
    return None


METHOD = Method(
    "exact",
    "Exact",
    lambda job: solve(job.model, job.order),
    lambda model: None if _in_closed_form(model) else obstacle(model, POSSIBLE),
)


def _in_closed_form(model: Model) -> bool:
    """Whether no label is hidden and no components need sorting, under a conjugate prior."""
    mixture = model.mixture
    known = mixture.components == 1 or (model.cells.labels != UNKNOWN).all()
    conjugate = mixture.family.conjugate and isinstance(mixture.prior.components, Conjugate)
    return bool(known and conjugate and len(mixture.exchangeable) == mixture.components)


def _conjugate_posterior(model: Model, *batch: int) -> Prior:
    allowed = model.cells.allowed(model.mixture.components).astype(float)
    problem = Variational(model.mixture, model.cells)
    point = problem.to_points(variational_m_step(model.mixture, model.cells, allowed))
    return problem.to_q(np.tile(point, (*batch, 1)))


def _closed_form(model: Model, like: Params | None) -> Exact:
    """With nothing hidden, VB's q is the posterior and its ELBO is the log evidence."""
    mixture, q = model.mixture, _conjugate_posterior(model)
    size = min(MANY_DRAWS, 50 * MANY_DRAWS // len(mixture.quantities))
    columns = summary(mixture, q, select(draw(model, like, size, np.random.default_rng(0)), None))
    chances = ndtr(np.linspace(-4, 4, 201))
    places = mixture.packing.pack(stack([quantiles(mixture, q, each) for each in chances])).T
    densities = {}
    for entry in np.flatnonzero(mixture.estimated):
        x, first = np.unique(places[entry], return_index=True)
        densities[mixture.quantities[entry]] = np.array([x, np.gradient(chances[first], x)])
    evidence = float(vb_step(mixture, model.cells, q)[1])
    limits = np.array([columns["lower"], columns["upper"]])
    return Exact(model, like, evidence, columns["mean"], columns["sd"], densities, limits)


def solve(model: Model, like: Params | None = None) -> Exact:
    if _in_closed_form(model) and obstacle(model):
        return _closed_form(model, like)
    mixture = model.mixture
    evidence, chances, alphas, posteriors = _by_allocation(model)
    name = mixture.family.parameters[0].name
    free, fixed = mixture.is_free[name], mixture.fixed.get(name, np.nan)
    shares = _shares(mixture, alphas)
    ((weights, variances),) = shares.marginal_moments()
    squares = weights**2 + variances

    panels = Panels.covering(posteriors)
    values, log_slope, _ = posteriors.from_real(panels.nodes)
    density, ranks = sorted_densities(mixture, posteriors, chances, panels, like)
    mass = density * panels.weights
    means = np.where(free, mass @ values, fixed)
    sds = np.where(free, np.sqrt((mass * (values - means[:, None]) ** 2).sum(axis=1)), 0)

    ranks *= chances[:, None, None]  # P(allocation, and its component k ends in place j)
    weight_means = np.einsum("skj,sk->j", ranks, weights)
    weight_variances = np.einsum("skj,sk->j", ranks, squares) - weight_means**2
    weight_means = np.where(shares.free, weight_means, weights[0])
    weight_variances = np.where(shares.free, weight_variances, 0)

    each_mean, each_variance = posteriors.moments()
    each_mean, each_variance = np.where(free, each_mean, fixed), np.where(free, each_variance, 0)
    overall = (weights * each_mean).sum(axis=1)
    within = (squares * each_variance).sum(axis=1)
    within += variance_from_weights(weights, each_mean, alphas, shares.free)
    overall_variance = chances @ (within + (overall - chances @ overall) ** 2)

    curves: list[Array] = []
    limits = np.tile([*weight_means, *means], (2, 1))
    if shares.free.any():
        curves, limits[:, np.flatnonzero(shares.free)] = weight_marginals(shares, ranks)
    density, mass = density[free], mass[free]
    for k, row in zip(np.flatnonzero(free), density, strict=True):
        limits[:, mixture.components + k] = posteriors.from_real(panels.limits(row))[0]
    many = _draw(model, chances, alphas, posteriors, MANY_DRAWS, np.random.default_rng(0))
    overall_limits = np.quantile(mixture.overall(many), TAILS)
    many = relabel(mixture, many, like) if mixture.derived else many
    derived = summarise(mixture.measure(many)[None, :, len(mixture.estimated) : -1])
    for row, row_mass in zip(density, mass, strict=True):
        body = (row_mass.cumsum() > 1e-6) & (row_mass.cumsum() < 1 - 1e-6)
        curves.append(np.array([values[body], row[body] * np.exp(-log_slope[body])]))
    named = zip(compress(mixture.quantities, mixture.estimated), curves, strict=True)
    return Exact(
        model,
        like,
        evidence,
        mean=np.array([*weight_means, *means, *derived["mean"], chances @ overall]),
        sd=np.array([*np.sqrt(weight_variances), *sds, *derived["sd"], np.sqrt(overall_variance)]),
        densities=dict(named),
        limits=np.column_stack(
            [
                limits,
                [derived["lower"], derived["upper"]],
                limits[:, 1] if mixture.components == 1 else overall_limits,
            ]
        ),
    )


def draw(model: Model, like: Params | None, size: int, rng: np.random.Generator) -> Params:
    """Independent draws: an allocation by its probability, then the parameters given that."""
    if _in_closed_form(model):
        return conjugate.draw(model.mixture, _conjugate_posterior(model, size), rng)
    return relabel(model.mixture, _draw(model, *_by_allocation(model)[1:], size, rng), like)


def _draw(
    model: Model,
    chances: Array,
    alphas: Array,
    posteriors: Any,
    size: int,
    rng: np.random.Generator,
) -> Params:
    rows = rng.choice(len(chances), size, p=chances / chances.sum())
    return conjugate.draw(
        model.mixture, Prior(Dirichlet(alphas[rows]), of_allocations(posteriors, rows)), rng
    )


def log_evidence(model: Model) -> float:
    return _by_allocation(model)[0]


def _shares(mixture: Mixture, alpha: Array) -> PartlyFixed:
    """The weights, of which any number may be fixed."""
    none = np.full(mixture.components, np.nan if mixture.components > 1 else 1.0)
    return PartlyFixed(Dirichlet(alpha), mixture.fixed.get("weights", none))


@np.errstate(divide="ignore", invalid="ignore")
def _by_allocation(model: Model) -> tuple[float, Array, Array, Any]:
    """The log evidence, then each allocation's probability and its conjugate posterior."""
    mixture, cells = model.mixture, model.cells
    sizes, totals, log_ways = allocations(model)
    prior: Any = mixture.prior.components
    after = conjugate.posterior(mixture, sizes, totals)
    posteriors: Any = after.components
    each = posteriors.log_normaliser() - prior.log_normaliser()
    if (fixed := mixture.fixed.get(mixture.family.parameters[0].name)) is not None:
        # The likelihood at a fixed value is what the data add to the log density there.
        real = mixture.family.parameters[0].support.to_free(fixed).clip(-700, 700)
        pairs = zip(posteriors.arguments.values(), prior.arguments.values(), strict=True)
        added = np.array([after - before for after, before in pairs])
        each = np.where(np.isnan(fixed), each, (added * prior.from_real(real)[2][:, None]).sum(0))
    shares, before = (_shares(mixture, x.weights.alpha) for x in (after, mixture.prior))
    each += shares.log_normaliser() - before.log_normaliser()
    logs = log_ways + each.sum(axis=1) + sizes @ np.log(shares.left)
    log_total = logsumexp(logs)
    chances = np.exp(logs - log_total)
    order = np.argsort(chances)
    kept = order[chances[order].cumsum() > NEGLIGIBLE]
    evidence = float(log_total + cells.counts @ cells.log_constant)
    return evidence, chances[kept], after.weights.alpha[kept], of_allocations(posteriors, kept)
