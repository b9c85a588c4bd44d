"""Giving each mode of a posterior its true mass.

NUTS explores a mode well but seldom crosses to another, so the share of draws in a mode says
only where the chains began. Here the space is divided among the modes, importance sampling of
the model's density measures the mass of each part, and the NUTS draws are kept in proportion.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t

from ppl_em.bayes.density import Density
from ppl_em.bayes.draws import LARGEST_PARETO_K, pareto_k
from ppl_em.bayes.mode import curvature, find_mode, laplace
from ppl_em.bayes.nuts import Chains
from ppl_em.data.observations import Array, Indices
from ppl_em.model.labels import relabel, reorder, standard_order
from ppl_em.model.parameters import Params, select

PROPOSALS = 2_000  # for each mode and chain, at least
DRAWS_PER_COORDINATE = 10  # with fewer in a mode, NUTS has not shown its shape
RARE = 0.01  # chains that all spend more of their time than this in a mode move freely to it


class Importance(NamedTuple):
    """An importance sample of the whole posterior."""

    points: Array
    log_weights: Array  # scaled so that the weights average one
    modes: Indices  # the mode that each point belongs to
    masses: Array  # of each mode
    kept: Indices  # the modes that have a region of their own
    explored: NDArray[np.bool_]  # whether the draws of NUTS have shown each mode's shape


class Regions:
    """The space divided among the modes, with some runs of NUTS placed in it.

    Each point is labelled like its own mode. One labelling for all could cut a mode in two.
    """

    def __init__(self, density: Density, runs: Chains, modes: Params) -> None:
        self.density, self.mixture, self.like = density, density.mixture, select(modes, 0)
        self.centres = relabel(self.mixture, modes, self.like)
        (self.count,) = self.mixture.packing.batch(modes)
        params = relabel(self.mixture, density.to_params(runs.points), self.like)
        # Distances are in units of the spread within a run, so that no border cuts through a mode.
        self.spread = np.median(self.mixture.packing.pack(params).std(axis=1), axis=0)
        self.spread[~self.mixture.estimated | (self.spread == 0)] = 1
        self.points = self.relabelled(params)
        self.scale = np.median(self.points.std(axis=1), axis=0)

    def place(self, params: Params, among: Indices | None = None) -> tuple[Indices, Indices]:
        """Each point's nearest mode, and the order of its components that matches that mode's."""
        among = np.arange(self.count) if among is None else among
        centres, pack = [select(self.centres, mode) for mode in among], self.mixture.packing.pack
        orders = np.array([standard_order(self.mixture, params, centre) for centre in centres])
        distances = []
        for order, centre in zip(orders, centres, strict=True):
            offsets = pack(reorder(self.mixture, params, order, self.like)) - pack(centre)
            distances.append(np.linalg.norm(offsets / self.spread, axis=-1))
        best = np.argmin(distances, axis=0)
        return among[best], np.take_along_axis(orders, best[None, ..., None], axis=0)[0]

    def nearest(self, points: Array, among: Indices | None = None) -> Indices:
        return self.place(self.density.to_params(points), among)[0]

    def relabelled(self, params: Params) -> Array:
        _, order = self.place(params)
        return self.density.to_points(reorder(self.mixture, params, order, self.like))

    def importance(self, points: Array, size: int, rng: np.random.Generator) -> Importance:
        """Propose `size` points from a Student t in each mode, fitted to the draws if it can be."""
        homes, shapes = self.nearest(points), {}
        visits = np.bincount(homes, minlength=self.count)
        explored = visits >= np.minimum(DRAWS_PER_COORDINATE * self.density.size, visits.max())
        for mode in range(self.count):
            if explored[mode]:
                cloud = points[homes == mode]
                shapes[mode] = cloud.mean(axis=0), np.cov((cloud / self.scale).T)
            elif shape := self._laplace(mode):
                shapes[mode] = shape
        origin, jitter = points.mean(axis=0), 1e-9 * np.eye(self.density.size)
        students = [
            multivariate_t((centre - origin) / self.scale, covariance + jitter, df=8)
            for centre, covariance in shapes.values()
        ]
        drawn = np.concatenate([each.rvs(size, rng).reshape(size, -1) for each in students])
        proposals, log_density = origin + self.scale * drawn, self.density.function()
        log_weights = log_density.at(proposals)[0]
        log_weights -= logsumexp([each.logpdf(drawn) for each in students], axis=0)

        kept = np.array([*shapes])
        landed, order = self.place(self.density.to_params(proposals), kept)
        in_order = (order == np.arange(self.mixture.components)).all(axis=-1)
        log_weights[~(in_order & np.isfinite(log_weights))] = -np.inf
        log_weights -= logsumexp(log_weights) - np.log(len(log_weights))
        masses = np.bincount(landed, softmax(log_weights), self.count).astype(float)
        return Importance(proposals, log_weights, landed, masses, kept, explored)

    def peaks_above(self, points: Array, log_weights: Array, homes: Indices) -> Indices:
        """For each region, the mode that is uphill of its centre of mass.

        The mass near a narrow spike mostly lies on the slope of a broad neighbour.
        """
        above = np.arange(self.count)
        for mode in np.unique(homes[np.isfinite(log_weights) & (homes > 0)]):
            start = softmax(log_weights[homes == mode]) @ points[homes == mode]
            _, above[mode] = self._climb(start[None], jacobian=False)
        return above

    def _climb(self, start: Array, *, jacobian: bool) -> tuple[Array, int]:
        """The peak uphill of `start`, and the mode in whose region it lies."""
        params, _, _ = find_mode(self.density, start, self.scale, jacobian=jacobian)
        peak = self.relabelled(params)
        return peak, int(self.nearest(peak[None])[0])

    def _laplace(self, mode: int) -> tuple[Array, Array] | None:
        """The centre and covariance of a mode that NUTS left at once.

        None if it is no peak on the sampler's scale: then it is part of its neighbour's slope.
        """
        density = self.density
        start = density.to_points(select(self.centres, [mode]))
        centre, home = self._climb(start, jacobian=True)
        if home != mode:
            return None
        covariance = laplace(curvature(density, centre, self.scale))
        return None if covariance is None else (centre, covariance)


def missed_modes(density: Density, runs: Chains, modes: Params, rng: np.random.Generator) -> int:
    """How many small modes lack their share of these chains. R-hat is blind to them."""
    regions = Regions(density, runs, modes)
    visits = [np.bincount(regions.nearest(run), minlength=regions.count) for run in regions.points]
    shares = np.array(visits) / runs.points.shape[1]
    if (shares > RARE).all():
        return 0
    points = regions.points.reshape(-1, density.size)
    sample = regions.importance(points, PROPOSALS, rng)
    found = np.bincount(regions.nearest(points, sample.kept), minlength=regions.count) / len(points)
    wrong = np.abs(found - sample.masses) > 0.001 + 0.25 * sample.masses
    unsure = pareto_k(sample.log_weights) > LARGEST_PARETO_K
    rare = (shares <= RARE).any(axis=0)
    return int(((wrong | unsure) & rare)[sample.kept].sum()) if len(sample.kept) > 1 else 0


def _in_usual_order(regions: Regions, points: Array) -> Array:
    """Each run in the order that most of its draws need, so that joining runs swaps no labels."""
    density, runs = regions.density, []
    for run in points:
        params = density.to_params(run)
        order = standard_order(density.mixture, params, regions.like)
        orders, counts = np.unique(order, axis=0, return_counts=True)
        usual = np.broadcast_to(orders[counts.argmax()], order.shape)
        runs.append(density.to_points(density.mixture.permute(params, usual)))
    return np.array(runs)


def weigh_modes(
    density: Density, runs: Chains, modes: Params, draws: int, rng: np.random.Generator
) -> tuple[Chains, Array, float]:
    """Turn one run from every mode into one chain: the chains, the masses, and Pareto k.

    Each chain is weighed on its own, so R-hat still shows whether the masses are reliable.
    """
    regions = Regions(density, runs, modes)
    pools = regions.points.reshape(len(runs.points) // regions.count, -1, density.size)
    as_sampled = _in_usual_order(regions, runs.points).reshape(pools.shape)
    chains, chosen, samples = [], [], []
    for chain, pool in enumerate(pools):
        sample = regions.importance(pool, max(PROPOSALS, draws), rng)
        homes = regions.nearest(pool, sample.kept)
        turns = (rng.permutation(draws) + rng.random()) / draws
        wanted = np.searchsorted(sample.masses.cumsum() / sample.masses.sum(), turns)
        index, points = np.arange(draws), np.empty((draws, density.size))
        for mode in np.unique(wanted):
            places = np.flatnonzero(wanted == mode)
            if sample.explored[mode]:  # its draws stay in order, so that autocorrelation shows
                own = np.flatnonzero(homes == mode)
                index[places] = own[np.arange(len(places)) * len(own) // len(places)]
                points[places] = as_sampled[chain, index[places]]
            else:  # resampled proposals stand in, beside the first run's sampler statistics
                chances = softmax(np.where(sample.modes == mode, sample.log_weights, -np.inf))
                points[places] = rng.choice(sample.points, len(places), p=chances)
        chains.append(points)
        chosen.append(chain * len(pool) + index)
        samples.append(sample)

    statistics = {name: value.ravel()[np.array(chosen)] for name, value in runs.statistics.items()}
    by_region = np.mean([each.masses for each in samples], axis=0)
    proposals = np.concatenate([each.points for each in samples])
    log_weights = np.concatenate([each.log_weights for each in samples])
    landed = np.concatenate([each.modes for each in samples])
    above = regions.peaks_above(proposals, log_weights, landed)
    masses = np.bincount(above, by_region, regions.count)
    return Chains(np.array(chains), statistics), masses.astype(float), pareto_k(log_weights)
