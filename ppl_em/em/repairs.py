"""Starts that mend a fit: free the component that it needs least, and use it where one is missing.

They are judged by likelihood and not by distance, so they suit any family and any scale.
"""

from collections.abc import Iterator
from functools import singledispatch
from itertools import permutations
from math import factorial

import numpy as np
from scipy.special import expit, logit

from ppl_em.data.observations import Array, Indices
from ppl_em.em import neighbours
from ppl_em.em.problem import Problem
from ppl_em.em.step import Expectation, e_step, normalise
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select

MERGES = 2  # how many of the least needed components are tried elsewhere
SMALLEST_GROUP = 4  # of neighbouring cells, to which a new component is fitted
SETTLED, LARGEST_SETTLED, SETTLING_STEPS = 8, 64, 8  # groups of each size; cells; EM steps


def e_step_without(problem: Problem, point: Array, k: int) -> Expectation:
    """Component k gets no cells but those that are labelled as its own."""
    cells = problem.cells
    joint = problem.mixture.log_joint(cells, problem.packing.unpack(point))
    joint[k, cells.labels != k] = -np.inf
    return normalise(joint, cells)


@np.errstate(all="ignore")
def least_needed(problem: Problem, best: Array) -> list[tuple[int, Array]]:
    """The components whose loss costs least, each with the fit that the others manage alone."""
    fits, losses, counts = [], [], problem.cells.counts
    for k in range(problem.mixture.components):
        point = best
        for _ in range(2):
            responsibilities = e_step_without(problem, point, k).responsibilities
            point = problem.fitted_to(responsibilities[None], point[None])[0]
        log_marginal = e_step_without(problem, point, k).log_marginal
        others = 1 - problem.mixture.weights(problem.packing.unpack(point))[k]  # it may be held
        fits.append((k, point))
        losses.append(-counts @ (log_marginal - np.log(others + 1e-12)))
    return [fits[k] for k in np.argsort(losses, kind="stable")[:MERGES]]


def orders(mixture: Mixture, most: int, rng: np.random.Generator) -> Indices:
    """Where components are not alike, each order has its own maximum: at most so many (n, K)."""
    count = mixture.components
    if len(mixture.exchangeable) == 1:
        return np.empty((0, count), dtype=np.intp)
    if factorial(count) <= most:
        return np.array([*permutations(range(count))])
    return np.array([rng.permutation(count) for _ in range(most)])


def reordered(problem: Problem, point: Array, orders: Indices) -> Array:
    """A copy of the point for each row of `orders`, with the components that it lists."""
    copies = problem.packing.unpack(np.tile(point, (len(orders), 1)))
    return problem.packing.pack(problem.mixture.permute(copies, orders))


def replaced(problem: Problem, points: Array, freed: Indices, new: Params) -> Array:
    """The points (run, entry), each with one component replaced by a new one, weight and all."""
    params = problem.packing.unpack(points.copy())
    params["weights"] += 0.01 / problem.mixture.components  # so that none stays empty
    for each in problem.packing.parameters:
        if each.name in new and each.per_component and not each.shared:
            params[each.name][np.arange(len(points)), freed] = new[each.name]
    return problem.packed(params)


@np.errstate(all="ignore")
def split_and_merge_starts(problem: Problem, best: Array) -> Array:
    """Merge one component into the others, and split another in two (Ueda and others 2000)."""
    starts, every = [np.empty((0, len(best)))], np.arange(problem.mixture.components)
    for freed, point in least_needed(problem, best):
        whole = e_step_without(problem, point, freed).responsibilities
        halves = [(k, upper) for k, upper in _halves(problem, point, whole) if k != freed]
        for part in problem.blocks(len(halves)):
            split, upper = map(np.array, zip(*halves[part], strict=True))
            moved = whole[split] * np.where(upper, 0.999, 0.001)
            responsibilities = np.tile(whole, (len(split), 1, 1))
            responsibilities[np.arange(len(split)), split] -= moved
            responsibilities[:, freed] += moved
            twins = reordered(problem, point, np.where(every == freed, split[:, None], every))
            starts.append(problem.fitted_to(responsibilities, twins))
    return np.concatenate(starts)


def _halves(problem: Problem, point: Array, responsibilities: Array) -> Iterator[tuple[int, Array]]:
    """For each component and parameter, the cells that would have that parameter higher.

    Where it has several entries, higher means along the direction in which the cells differ most.
    """
    family, cells = problem.mixture.family, problem.cells
    for scores in family.split_scores(problem.packing.unpack(point), cells):
        for k, shares in enumerate(responsibilities * cells.counts):
            score = np.nan_to_num(scores[k], posinf=0, neginf=0)
            score = score / np.sqrt(np.square(score) @ shares + 1e-300)[:, None]
            direction = np.linalg.eigh(np.nan_to_num((score * shares) @ score.T))[1][:, -1]
            yield k, direction @ score > 0


def with_each(problem: Problem, best: Array, components: list[Params]) -> Array:
    """Starts with each of these new components in the place of each that is least needed."""
    starts = [
        replaced(problem, point[None], np.array([freed]), component)
        for freed, point in (least_needed(problem, best) if components else ())
        for component in components
    ]
    return np.reshape(starts, (-1, len(best)))


@singledispatch
@np.errstate(all="ignore")
def missed_cluster_starts(problem: Problem, best: Array) -> Array:
    """Move a component to a group of cells that one of its own would explain far better.

    This is the check of Lindsay's (1983) gradient function, with components fitted to groups of
    every size as the candidates. It costs a few EM steps, and a good fit leaves no start to try.
    """
    family, cells, packing = problem.mixture.family, problem.cells, problem.packing
    log_marginal = (
        e_step(problem.mixture, cells, packing.unpack(best)).log_marginal - cells.log_constant
    )
    # Chance alone gains about log n somewhere among n observations, and seldom 7 more.
    chance = np.log(cells.counts.sum()) + 7
    points = (
        family.position(cells.values)[:, None]
        if family.discrete
        else family.as_points(cells.values)
    )
    if (axes := points.shape[1]) > 1:  # each further parameter fits some noise too
        chance += 1.5 * problem.mixture.dimension / problem.mixture.components
    order = neighbours.order(points)
    cells, log_marginal = cells.subset(order), log_marginal[order]
    found, size = [], SMALLEST_GROUP * axes
    while size < len(cells) / 2:
        found.append(_best_group(family, cells, log_marginal, size))
        # Groups are counted from each end in turn, so that neither tail is always left over.
        cells, log_marginal, size = cells.subset(np.s_[::-1]), log_marginal[::-1], 4 * size
    found = sorted((each for each in found if each[0] > chance), key=lambda each: -each[0])[:2]
    components = [component for _, component in found]
    # A wider copy too, since a few close values inside the cluster may have drawn it to themselves.
    spreads = {each.scale for each in family.parameters if each.scale}
    if spreads:
        components += [own | {name: 3 * own[name] for name in spreads} for own in components]
    return with_each(problem, best, components)


def _best_group(
    family: Family, cells: Cells, log_marginal: Array, size: int
) -> tuple[float, Params]:
    """Of the components fitted to `size` neighbouring cells, the surest gain and whose it is."""
    total, groups = cells.counts.sum(), len(cells) // size
    statistics, counts, marginals = (
        each[: groups * size].reshape(groups, size, *each.shape[1:])
        for each in (cells.statistics, cells.counts, log_marginal)
    )
    fitted, log_odds = _new_component(family, statistics, counts, marginals, total)
    gains = _gains(fitted, counts, np.maximum(log_odds, 0), total)
    if not family.discrete and size <= LARGEST_SETTLED:
        # A group seldom matches a tight cluster, so EM settles the best among their neighbours.
        firsts = size * np.argsort(-gains, kind="stable")[:SETTLED, None]
        width = min(7 * size, len(cells))
        places = np.clip(firsts - 3 * size, 0, len(cells) - width) + np.arange(width)
        near, marginals = cells.subset(places), log_marginal[places]
        shares = near.counts * ((firsts <= places) & (places < firsts + size))
        for _ in range(SETTLING_STEPS):
            fitted, log_odds = _new_component(family, near.statistics, shares, marginals, total)
            shares = near.counts * expit(log_odds)
        gains = _gains(fitted, near.counts, np.logaddexp(log_odds, 0), total)
        gains[family.degenerate(fitted, near)] = -np.inf
    return float(gains.max()), select(fitted, (gains.argmax(), 0))


def _new_component(
    family: Family, statistics: Array, shares: Array, log_marginal: Array, total: float
) -> tuple[Params, Array]:
    """A component fitted to each group's shares, and each cell's log odds of belonging to it."""
    fitted = family.maximise(family.totals(statistics, shares[:, None]), None, {})
    fitted["weights"] = weight = shares.sum(axis=-1, keepdims=True) / total
    return fitted, logit(weight) + family.log_kernel(fitted, statistics)[:, 0] - log_marginal


def _gains(fitted: Params, counts: Array, log_ratios: Array, total: float) -> Array:
    """What a group's cells gain from its component, less what its weight costs every cell."""
    gains = np.vecdot(counts, log_ratios) + total * np.log1p(-fitted["weights"][:, 0])
    return np.where(np.isfinite(gains), gains, -np.inf)
