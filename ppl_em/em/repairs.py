"""Starts that mend a fit: free a component that it hardly needs, and use it where one is missing.

Like every start, each is a way to share out the cells. They are chosen by likelihood and not by
distance, so they suit any family and any scale.
"""

from collections.abc import Iterator
from itertools import combinations, islice, permutations
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.problem import Problem
from ppl_em.em.starts import blended, cells_to_fit, log_uniform, shuffled
from ppl_em.em.step import e_step, normalise

MERGES = 2  # how many of the least needed components are tried elsewhere
AXES = 3  # along which to split a component; the first is often only the size of what is measured
LEAK = 1e-3  # of each half of a split goes to the other, so that neither starts on an edge
SMALLEST_WEIGHT = 0.02  # of an even share; EM shrinks a reseeded component further if need be
ALL_ORDERS = 4  # components, whose 24 orders are as many modes as the posterior can weigh
HOPELESS = 1_000  # in log-likelihood: a start so far behind does not catch up
WORST = 0.01  # of the cells: a cluster larger than this shows in a sketch


class Merged(NamedTuple):
    """The fit that the other components manage without one."""

    freed: int
    point: Array
    responsibilities: Array
    log_marginal: Array

    def giving(self, moved: Array) -> Array:
        """The responsibilities, once these parts (K, cell) have gone to the freed component."""
        responsibilities = self.responsibilities - moved
        responsibilities[self.freed] += moved.sum(axis=0)
        return responsibilities


@np.errstate(all="ignore")
def merged(problem: Problem, point: Array, freed: int, steps: int = 2) -> Merged:
    """EM steps in which one component gets no cells but those that are labelled as its own."""
    mixture, cells = problem.mixture, problem.cells
    for step in range(steps + 1):
        params = problem.packing.unpack(point)
        joint = mixture.log_joint(cells, params)
        joint[freed, cells.labels != freed] = -np.inf
        responsibilities, log_marginal = normalise(joint, cells)
        if step < steps:
            point = problem.fitted_to(responsibilities[None] * cells.counts, point[None])[0]
    others = 1 - mixture.weights(params)[freed]  # its weight may be fixed
    return Merged(freed, point, responsibilities, log_marginal - np.log(others + 1e-12))


def least_needed(problem: Problem, best: Array) -> list[Merged]:
    """The merges that lose least. Of two components, either leaves the same fit."""
    components = problem.mixture.components
    if components == 2 and len(problem.mixture.exchangeable) == 1:
        return [merged(problem, best, 1)]
    fits = [merged(problem, best, k) for k in range(components)]
    return sorted(fits, key=lambda fit: -problem.cells.counts @ fit.log_marginal)[:MERGES]


@np.errstate(all="ignore")
def split_and_merge_starts(problem: Problem, best: Array) -> Array:
    """Merge one component into the others, and split another in two (Ueda and others 2000)."""

    def splits() -> Iterator[Array]:
        for fit in least_needed(problem, best):
            for k, upper in _halves(problem, fit):
                moved = np.zeros(fit.responsibilities.shape)
                moved[k] = fit.responsibilities[k] * np.where(upper, 1 - LEAK, LEAK)
                yield fit.giving(moved)

    return _starts_from(problem, splits())


def _halves(problem: Problem, fit: Merged) -> Iterator[tuple[int, Array]]:
    """For each component and parameter, the cells that would have that parameter higher.

    Where it has several entries, higher means along an axis on which the cells differ much.
    """
    family, cells = problem.mixture.family, problem.cells
    for by_row in family.split_scores(problem.packing.unpack(fit.point), cells.rows):
        scores = cells.by_cell(by_row)
        for k, shares in enumerate(fit.responsibilities * cells.counts):
            if k == fit.freed:
                continue
            score = np.nan_to_num(scores[k], posinf=0, neginf=0)
            score = score / np.sqrt(np.square(score) @ shares + 1e-300)[:, None]
            spreads, axes = np.linalg.eigh(np.nan_to_num((score * shares) @ score.T))
            for axis in axes.T[spreads > 0][-AXES:]:
                yield k, axis @ score > 0


@np.errstate(all="ignore")
def reseeded_starts(problem: Problem, best: Array, each: int, rng: np.random.Generator) -> Array:
    """Move every component `each` times to a few cells, since some maxima have a small component.

    The cells are in turn common ones, and ones that the other components explain badly.
    """
    cells, components = problem.cells, problem.mixture.components
    total, starts = cells.counts.sum(), []
    for k in range(components):
        fit = merged(problem, best, k, steps=0)
        surprise = np.square(fit.log_marginal.max() - fit.log_marginal)
        for block in problem.blocks(each):
            numbers = np.arange(each)[block, None]
            turns = shuffled(np.where(numbers % 2, surprise, cells.counts), rng)
            few = turns < log_uniform(rng, 1, cells_to_fit(problem), numbers.shape).round()
            weights = log_uniform(rng, SMALLEST_WEIGHT, 1, numbers.shape) / components
            shares = np.tile(fit.responsibilities * cells.counts, (len(numbers), 1, 1))
            shares[:, k] += total * weights * blended(few, cells.counts, rng)
            starts.append(problem.fitted_to(shares))
    return np.concatenate(starts)


@np.errstate(all="ignore")
def missed_cluster_starts(problem: Problem, best: Array, largest: float = 1) -> Array:
    """Move a component to cells that lie far out, or far closer together than the fit expects.

    They are at most the share `largest` of the data. This costs a few EM steps, and a good fit
    leaves no start to try.
    """
    cells, params = problem.cells, problem.packing.unpack(best)
    log_marginal = e_step(problem.mixture, cells, params).log_marginal
    clusters = problem.mixture.tight_clusters(cells, params, log_marginal)
    # By chance, the least likely of n cells lies less than log n below the other unlikely ones.
    far_out = log_marginal < np.quantile(log_marginal, WORST) - np.log(cells.counts.sum())
    if far_out.any():
        clusters.append(far_out)
    clusters = [each for each in clusters if np.average(each, weights=cells.counts) <= largest]
    if not clusters:
        return np.empty((0, len(best)))

    def moves() -> Iterator[Array]:
        for fit in least_needed(problem, best):
            loss = cells.counts @ (log_marginal - fit.log_marginal)
            for cluster in clusters:
                moved = cluster * (cells.labels == UNKNOWN)
                gain = -cells.counts @ np.log1p(-moved.astype(float))
                if not loss > gain + HOPELESS:
                    yield fit.giving(moved * fit.responsibilities)

    return _starts_from(problem, moves())


@np.errstate(all="ignore")
def reordered_starts(problem: Problem, best: Array) -> Array:
    """Where components are not alike, each order has its own maximum, and the posterior needs all.

    So they trade their cells: in every order, or if those are too many, pair by pair.
    """
    mixture, usual = problem.mixture, range(problem.mixture.components)
    if len(mixture.exchangeable) == 1 + mixture.zero_inflated:  # the zeros suit no other place
        return np.empty((0, len(best)))
    if len(usual) <= ALL_ORDERS:
        orders = list(permutations(usual))[1:]
    else:
        orders = [
            (*usual[:j], k, *usual[j + 1 : k], j, *usual[k + 1 :])
            for j, k in combinations(usual, 2)
        ]
    params = problem.packing.unpack(best)
    responsibilities = e_step(mixture, problem.cells, params).responsibilities
    return _starts_from(problem, (responsibilities[list(order)] for order in orders))


def _starts_from(problem: Problem, responsibilities: Iterator[Array]) -> Array:
    """An M-step for each (K, cell), a block at a time so that memory does not grow with them."""
    starts = [np.empty((0, len(problem.packing.entries)))]
    while block := list(islice(responsibilities, problem.block_length)):
        starts.append(problem.fitted_to(np.array(block) * problem.cells.counts))
    return np.concatenate(starts)
