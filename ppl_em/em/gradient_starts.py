"""Starts for generalised EM. With no formula to seed a component, the rows are dealt out."""

from collections.abc import Iterable

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em import neighbours
from ppl_em.em.gradient import GradientProblem
from ppl_em.em.repairs import e_step_without, least_needed, orders
from ppl_em.em.step import e_step


def even_start(problem: GradientProblem) -> Array:
    return problem.mixture.family.to_vectors(problem.mixture.family.coordinates.pooled)


def _standardised(columns: Array, counts: Array) -> Array:
    centred = columns - np.average(columns, 0, counts)
    return centred / np.sqrt(np.average(centred**2, 0, counts) + 1e-300)


def spread_starts(problem: GradientProblem, runs: int, rng: np.random.Generator) -> Array:
    """Group the cells by their outcomes, by their scores, or around a few taken at random."""
    mixture, counts = problem.mixture, problem.mixture.data.counts
    count, pooled = mixture.components, mixture.family.coordinates.pooled
    outcomes = _standardised(mixture.data.values, counts)
    scores = mixture.family.scores(pooled)[mixture.describes.sum(axis=1).argmax()].T
    scores = _standardised(scores[:, scores.any(axis=0)], counts)
    anonymous = len(mixture.symmetric(problem.cells).exchangeable) == 1

    def dealt(run: int) -> Array:
        blend = np.exp(rng.uniform(np.log(0.002), np.log(0.3)))
        if run % 3 == 2 and not mixture.structure.by_rank:
            few = rng.random((len(counts), count)) < (scores.shape[1] + 1) / len(counts)
            return few * 1.0 + blend / len(counts)
        features = outcomes
        if run % 3 and scores.size:
            features = scores * rng.exponential(size=scores.shape[1]) ** 2
        chances = np.tile(counts if run % 2 else np.ones(len(counts)), (1, count, 1))
        seeds = neighbours.far_apart(features, chances, rng)
        groups = neighbours.distances(features, seeds)[0].argmin(axis=0)
        if not anonymous and run % 4 < 2:  # as an ordered transform, for one, would have them
            sizes = np.bincount(groups, minlength=count) + 1e-9
            centres = np.bincount(groups, outcomes.mean(axis=1), count) / sizes
            groups = centres.argsort().argsort()[groups]
        return np.eye(count)[groups] + blend / count

    parts = (np.array([*map(dealt, range(runs)[part])]) for part in problem.blocks(runs))
    return np.concatenate([problem.fitted_to(part.mT) for part in parts])


@np.errstate(all="ignore")
def missed_cluster_starts(problem: GradientProblem, best: Array) -> Array:
    """Give a component the cells explained worst, or only the half of its own explained best."""
    mixture, cells, params = problem.mixture, problem.cells, problem.packing.unpack(best)
    responsibilities, log_marginal = e_step(mixture, cells, params)
    worst, assignments = log_marginal <= np.quantile(log_marginal, 0.05), []
    for freed, point in least_needed(problem, best):
        dealt = e_step_without(problem, point, freed).responsibilities * ~worst
        dealt[freed] = worst
        assignments.append(dealt + 1e-4)
    for k, order in enumerate(mixture.log_joint(cells, params).argsort(axis=-1)):
        shares, dealt = responsibilities[k] * cells.counts, responsibilities + 1e-12
        dealt[k, order[shares[order].cumsum() < shares.sum() / 2]] = 0
        assignments.append(dealt / dealt.sum(axis=0))
    return _fitted_to_each(problem, assignments)


def rearranged_starts(problem: GradientProblem, best: Array, rng: np.random.Generator) -> Array:
    """Components of different kinds cannot trade parameters, so they trade their cells."""
    responsibilities = problem.expect(best[None]).shares[0].T / problem.cells.counts
    return _fitted_to_each(problem, (responsibilities[x] for x in orders(problem.mixture, 24, rng)))


def _fitted_to_each(problem: GradientProblem, assignments: Iterable[Array]) -> Array:
    starts = [problem.fitted_to(each[None]) for each in assignments]
    return np.reshape(starts, (-1, len(problem.packing.entries)))
