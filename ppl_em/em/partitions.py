"""Starts for generalised EM. With no formula to seed a component, the rows are dealt out."""

from itertools import permutations

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.em.gradient import GradientProblem, maximise
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.labels import exchangeable
from ppl_em.model.user import NO_PRIOR


def fitted_to(
    problem: GradientProblem, responsibilities: Array, origin: Array | None = None
) -> Array:
    """Starts (run, entry) that fit these responsibilities (run, cell, K), roughly."""
    family = problem.mixture.family
    possible = problem.pooled.log_densities > LOG_ZERO / 2
    shares = (responsibilities + 1e-9) * possible
    shares *= problem.cells.counts[..., None] / shares.sum(axis=-1, keepdims=True)
    origin = family.coordinates.pooled if origin is None else origin
    points = maximise(family, np.tile(origin, (len(shares), 1)), shares, gain=0.5)
    return family.to_vectors(points)


def even_start(problem: GradientProblem) -> Array:
    return problem.mixture.family.to_vectors(problem.mixture.family.coordinates.pooled)


def _scores(problem: GradientProblem, point: Array, component: int) -> Array:
    """How each cell would have one component's parameters change, standardised: (cell, n)."""
    family, counts = problem.mixture.family, problem.mixture.data.counts
    nudges = np.diag(1e-4 * family.coordinates.units)
    up, down = (family.expect(point + each, counts, NO_PRIOR) for each in (nudges, -nudges))
    with np.errstate(all="ignore"):
        slopes = np.broadcast_to(up.log_densities - down.log_densities, up.shares.shape)
    slopes = np.nan_to_num(slopes[..., component], posinf=0, neginf=0).T
    return _standardised(slopes[:, np.abs(slopes).max(axis=0) > 1e-10], counts)


def _standardised(columns: Array, counts: Array) -> Array:
    centred = columns - np.average(columns, 0, counts)
    return centred / np.sqrt(np.average(centred**2, 0, counts) + 1e-300)


def _nearest_seed(features: Array, appeal: Array, count: int, rng: np.random.Generator) -> Indices:
    """Each cell's group, from seeds as in k-means++."""
    gaps: list[Array] = []
    for _ in range(count):
        chances = appeal * (np.min(gaps, axis=0) + 1e-12 if gaps else 1)
        seed = rng.choice(len(features), p=chances / chances.sum())
        gaps.append(np.square(features - features[seed]).sum(axis=-1))
    return np.argmin(gaps, axis=0)


def spread_starts(problem: GradientProblem, runs: int, rng: np.random.Generator) -> Array:
    """Group the cells by their outcomes, by their scores, or around a few taken at random."""
    mixture, counts = problem.mixture, problem.mixture.data.counts
    count, pooled = mixture.components, mixture.family.coordinates.pooled
    outcomes = _standardised(mixture.data.values, counts)
    scores = _scores(problem, pooled, int(mixture.describes.sum(axis=1).argmax()))
    anonymous = len(exchangeable(mixture.symmetric(problem.cells))) == 1

    def dealt(run: int) -> Array:
        appeal = counts if run % 2 else np.ones(len(counts))
        blend = np.exp(rng.uniform(np.log(0.002), np.log(0.3)))
        if run % 3 == 2 and not mixture.structure.by_rank:
            few = rng.random((len(counts), count)) < (scores.shape[1] + 1) / len(counts)
            return few * 1.0 + blend / len(counts)
        features = outcomes
        if run % 3 and scores.size:
            features = scores * rng.exponential(size=scores.shape[1]) ** 2
        groups = _nearest_seed(features, appeal, count, rng)
        if not anonymous and run % 4 < 2:  # as an ordered transform, for one, would have them
            sizes = np.bincount(groups, minlength=count) + 1e-9
            centres = np.bincount(groups, outcomes.mean(axis=1), count) / sizes
            groups = centres.argsort().argsort()[groups]
        return np.eye(count)[groups] + blend / count

    return np.concatenate(
        [
            fitted_to(problem, np.array([*map(dealt, range(runs)[part])]))
            for part in problem.blocks(runs)
        ]
    )


def mended_starts(problem: GradientProblem, best: Array, rng: np.random.Generator) -> Array:
    """Free one component, and give it half of another's cells or those explained worst."""
    family, count = problem.mixture.family, problem.mixture.components
    point, at = family.to_points(best), problem.expect(best[None])
    joint = np.maximum(at.log_densities + at.log_weights, LOG_ZERO)[0]
    without = [np.delete(joint, k, axis=1) for k in range(count)]
    margins = [np.logaddexp.reduce(each, axis=1) for each in without]
    needed = np.argsort([-problem.cells.counts @ each for each in margins], kind="stable")
    scores = [_scores(problem, point, k) for k in range(count)]
    starts = []
    for freed in needed[:2]:
        rest = np.insert(np.exp(without[freed] - margins[freed][:, None]), freed, 0, axis=1)
        whole = np.logaddexp.reduce(joint, axis=1)
        parts = [rest * (whole <= np.quantile(whole, 0.05))[:, None]]
        for k in np.delete(np.arange(count), freed):
            side = scores[k] @ rng.normal(size=scores[k].shape[1])
            middle = np.average(side, weights=rest[:, k] * problem.cells.counts + 1e-300)
            parts.append(rest * (side > middle)[:, None] * np.eye(count)[k])
        for part in parts:
            dealt = rest - part + np.outer(part.sum(axis=1), np.eye(count)[freed])
            starts.append(fitted_to(problem, dealt[None] + 1e-4))
    return np.concatenate([*starts, _narrowed_starts(problem, best)])


def _narrowed_starts(problem: GradientProblem, best: Array) -> Array:
    """Leave each component only the half of its cells that it explains best."""
    at, count = problem.expect(best[None]), problem.mixture.components
    logs, shares = np.broadcast_arrays(at.log_densities[0], at.shares[0])
    starts = []
    for k in range(count):
        order = np.argsort(logs[:, k])
        worse = order[shares[order, k].cumsum() < shares[:, k].sum() / 2]
        dealt = shares / problem.cells.counts[:, None] + 1e-12
        dealt[worse, k] = 0
        starts.append(fitted_to(problem, (dealt / dealt.sum(axis=1, keepdims=True))[None]))
    return np.concatenate(starts)


def rearranged_starts(problem: GradientProblem, best: Array, rng: np.random.Generator) -> Array:
    """Where components are not alike, each way to deal them the same groups has its own maximum."""
    count = problem.mixture.components
    if len(exchangeable(problem.mixture)) == 1:
        return np.empty((0, len(best)))
    orders = (
        [*permutations(range(count))] if count <= 4 else [rng.permutation(count) for _ in range(24)]
    )
    responsibilities = problem.expect(best[None]).shares / problem.cells.counts[:, None]
    return np.concatenate([fitted_to(problem, responsibilities[..., list(o)]) for o in orders])
