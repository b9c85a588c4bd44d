"""The exact posterior of small data: a mixture over allocations of conjugate posteriors."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Unpack

import numpy as np
from scipy.special import logsumexp, ndtr, softmax

from ppl_em.bayes.draws import summarise
from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.variational import Variational, variational_m_step
from ppl_em.errors import InputError
from ppl_em.intervals.mean_field import overall_moments, quantiles, summary
from ppl_em.intervals.quadrature import marginals
from ppl_em.methods.job import Method
from ppl_em.model import conjugate
from ppl_em.model.allocations import allocation_cost, allocations
from ppl_em.model.fixed import PartlyFixed
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.priors import Conjugate, ScalarDistribution
from ppl_em.model.specify import Model, ModelOptions, specify

CHEAP = (40_000, 3e6)  # allocations, and work to list them: a fraction of a second
POSSIBLE = (1_000_000, 5e7)  # some seconds
MANY_DRAWS = 100_000  # they place a limit to about a hundredth of an sd
MOST_CELLS = 2_000  # the allocations are listed one cell after another
LARGEST_TOTAL = 1e9  # of the counts; beyond it, log-gamma functions cancel away their digits
NEGLIGIBLE = 1e-11  # the total probability of the allocations that are dropped
# The levels of close pairs of quantiles, through which a density is drawn.
LEVELS = ndtr(np.linspace(-4, 4, 81)[:, None] + [-1e-4, 1e-4])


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
    mixture, family = model.mixture, model.mixture.family
    if reason := mixture.why_no_conjugate_update:
        return reason
    scalar = family.conjugate and isinstance(mixture.prior.components, ScalarDistribution)
    first = family.parameters[0]
    if not (family.discrete and scalar) or first.dims:
        return "it needs components that have one parameter and whole-number outcomes"
    if family.mean({first.name: np.array([0.25])}) != 0.25:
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


class Allocations(NamedTuple):
    """The posterior as a mixture. Each allocation's own is conjugate, and packed like VB's q."""

    problem: Variational
    points: Array
    chances: Array
    log_evidence: float

    def draw(self, size: int, rng: np.random.Generator) -> Params:
        """An allocation by its probability, and then the parameters given that: unsorted."""
        return self.problem.draw(rng.choice(self.points, size, p=self.chances), rng)


@np.errstate(divide="ignore", invalid="ignore")
def by_allocation(model: Model) -> Allocations:
    mixture, cells = model.mixture, model.cells
    problem = Variational(mixture, cells)
    if _in_closed_form(model):  # VB's q is then the posterior, and its ELBO the log evidence
        labels = cells.allowed(mixture.components)[None].astype(float)
        points = problem.to_points(variational_m_step(mixture, cells, labels))
        return Allocations(problem, points, np.ones(1), float(problem.step(points)[1][0]))

    sizes, totals, log_ways = allocations(model)
    q, (parameter,) = conjugate.posterior(mixture, sizes, totals), mixture.family.parameters
    after, before = q.components, mixture.prior.components
    logs = after.log_normaliser() - before.log_normaliser()
    if (fixed := mixture.fixed.get(parameter.name)) is not None:
        # The likelihood at a fixed value is what the data add to the log density there.
        terms = before.from_real(parameter.support.to_free(fixed).clip(-700, 700))[2]
        added = np.array([x - before.arguments[name] for name, x in after.arguments.items()])
        logs = np.where(np.isnan(fixed), logs, (added * terms[:, None]).sum(axis=0))
    fixed = mixture.fixed.get("weights", np.full(mixture.components, np.nan))
    after, before = PartlyFixed(q.weights, fixed), PartlyFixed(mixture.prior.weights, fixed)
    logs += after.log_normaliser() - before.log_normaliser()
    logs = log_ways + logs.sum(axis=1) + sizes @ np.log(after.left)

    chances = softmax(logs)
    order = np.argsort(chances)
    kept = order[chances[order].cumsum() > NEGLIGIBLE]
    evidence = float(logsumexp(logs) + cells.counts @ cells.log_constant)
    return Allocations(problem, problem.to_points(q)[kept], chances[kept], evidence)


def solve(model: Model, like: Params | None = None) -> Exact:
    mixture, posterior = model.mixture, by_allocation(model)
    problem, points, chances, evidence = posterior
    size = min(MANY_DRAWS, 50 * MANY_DRAWS // len(mixture.quantities))
    draws = select(posterior.draw(size, np.random.default_rng(0)), None)
    free = np.flatnonzero(mixture.estimated)
    if _in_closed_form(model):
        q = problem.to_q(points[0])
        table = np.array([*summary(mixture, q, draws).values()])
        places = mixture.packing.pack(stack([quantiles(mixture, q, x) for x in LEVELS.flat]))
        curves = [_curve(each.reshape(LEVELS.shape)) for each in places.T[free]]
    else:
        if mixture.derived:  # all else that is read from the draws is the same in any order
            draws = relabel(mixture, draws, like)
        table = np.array([*summarise(mixture.measure(draws)).values()])
        found = marginals(problem, points, chances, like)
        table.T[free] = np.reshape([each.summary for each in found], (-1, 4))
        curves = [each.curve for each in found]
        means, variances = overall_moments(mixture, problem.to_q(points))
        mean = chances @ means
        table[:2, -1] = mean, np.sqrt(chances @ (variances + (means - mean) ** 2))
    densities = dict(zip(compress(mixture.quantities, mixture.estimated), curves, strict=True))
    return Exact(model, like, evidence, table[0], table[1], densities, table[2:])


def _curve(pairs: Array) -> Array:
    """A density is the slope of the CDF."""
    apart = pairs[:, 1] > pairs[:, 0]
    slopes = np.diff(LEVELS[apart]) / np.diff(pairs[apart])
    return np.array([pairs[apart].mean(axis=1), slopes[:, 0]])


def draw(model: Model, like: Params | None, size: int, rng: np.random.Generator) -> Params:
    return relabel(model.mixture, by_allocation(model).draw(size, rng), like)
