"""What every picture of EM shares: a problem small enough to draw, a start and a maximum."""

from dataclasses import dataclass

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.problem import Problem
from ppl_em.em.result import Estimate
from ppl_em.em.starts import sketch
from ppl_em.em.step import m_step
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.parameters import Packing, Params
from ppl_em.model.specify import Model

MOST_CELLS = 300


@dataclass(frozen=True, eq=False, kw_only=True)
class TeachingProblem(Problem):
    """Its points are packed."""

    start: Array  # the user's, or `neutral`
    neutral: Array  # round numbers, well away from the edges
    best: Array  # the estimate

    @property
    def hidden(self) -> bool:
        """Whether any label is unknown. If none is, EM is done after one step."""
        return self.mixture.components > 1 and UNKNOWN in self.cells.labels

    @property
    def size(self) -> int:
        """In proportion to the cost of one whole run."""
        return self.mixture.components * len(self.cells) * len(self.best)


def by_formula(model: Model) -> Model:
    if not model.mixture.has_worked_step:
        raise InputError(
            "steps are worked, marked and drawn for an M-step by formula, without covariates, "
            "groups or blanks"
        )
    return model


def landmarks(estimate: Estimate) -> tuple[Array, Array, Array]:
    """The fields that a TeachingProblem adds to a Problem."""
    model, pack = estimate.model, estimate.model.mixture.packing.pack
    problem = Problem(model.mixture, few_cells(model), estimate.log_posterior is not None)
    best, neutral = pack(estimate.params), pack(round_start(model))
    if len(problem.cells) < len(model.cells):
        best = climb(problem, best[None], Schedule(plain_steps=20, accelerate=False)).points[0]
    return pack(model.start) if model.start else neutral, neutral, best


def few_cells(model: Model, most: int = MOST_CELLS) -> Cells:
    return sketch(model.mixture.family, model.cells, most)


def slices(family: Family, cells: Cells, count: int) -> Array:
    """Deal the observations, lowest first, into equal groups. Shares of cells: (group, cell)."""
    order = np.argsort(family.position(cells.values), kind="stable")
    ends = np.empty(len(cells))
    ends[order] = cells.counts[order].cumsum()
    cuts = np.linspace(0, ends.max(), count + 1)[:, None]
    return np.diff(np.clip((cuts - ends) / cells.counts + 1, 0, 1), axis=0)


def start_of(model: Model) -> Params:
    return model.start or round_start(model)


def round_start(model: Model) -> Params:
    """A start to copy by hand: round numbers, from which the first step can be seen to move."""
    problem = Problem(model.mixture, few_cells(model))
    starts = [_leaning(problem, pooled) for pooled in (0.3, 2)]
    points = np.stack([*map(problem.packing.pack, starts)])
    moves = (abs(problem.step(points)[0] - points) / problem.packing.units(points)).max(axis=1)
    return starts[int(moves[0] < min(0.1, moves[1] / 2))]


def _leaning(problem: Problem, pooled: float) -> Params:
    """Each component leans to its own slice of the data: the less, the more is `pooled`."""
    mixture, cells = problem.mixture, problem.cells
    family, packing, components = mixture.family, mixture.packing, mixture.components
    shares = (slices(family, cells, components) + pooled / components) * cells.allowed(components)
    # A prior keeps it off the edges.
    prior = mixture.default_prior(cells, strength=2) if family.conjugate else None
    params = m_step(mixture, cells, shares / shares.sum(axis=0), prior, mixture.fixed)
    scale = packing.unpack(packing.parameter_scale(packing.pack(params)))
    rounded = {name: _round(value, scale[name]) for name, value in params.items()}
    for each in family.parameters:
        value = rounded[each.name]
        free = value.reshape(components, -1)[:, each.free_entries(value.shape[1:])]
        value = each.from_numbers(free, value.shape[1:])
        inside = (value >= each.bounds(value.shape)[0]).all() and not each.fault(value)
        rounded[each.name] = value if inside else params[each.name]
    start = mixture.hold(rounded | {"weights": np.full(components, 1 / components)})
    following, before = problem.step(packing.pack(start)[None])
    if not gains(problem, before, problem.step(following)[1]):  # there would be no step to show
        start["weights"] = (2 * np.arange(components) + 1) / components**2
    return mixture.hold(start)


@np.errstate(all="ignore")
def inside(packing: Packing, points: Array) -> np.ndarray:
    """Whether each point is finite, and within the bounds up to rounding."""
    return abs(np.clip(points, *packing.bounds) - points).max(axis=-1) < 1e-14


def gains(problem: Problem, before: Array, after: Array) -> np.ndarray:
    """Whether the objective rises by more than rounding."""
    return after - before > 1e-10 + 100 * problem.noise(before)


def _round(values: Array, scale: Array) -> Array:
    """As few decimals as keep the values clear of the edges and the components apart."""
    if not scale.min() > 0:
        return values
    coarsest = int(np.ceil(-np.log10(scale.min())))
    for decimals in range(coarsest, coarsest + 3):
        rounded = values.round(decimals)
        apart = len(np.unique(rounded, axis=0)) == len(np.unique(values, axis=0))
        if apart and (abs(rounded - values) < 0.3 * scale).all():
            break
    return rounded
