"""Giving each mode of a posterior its true mass.

NUTS explores a mode well but seldom crosses to another, so the share of draws in a mode says
only where the chains began. Here the space is divided among the modes, importance sampling of
the model's density measures the mass of each part, and the NUTS draws are kept in proportion.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t

from ppl_em.bayes.density import Density
from ppl_em.bayes.nuts import Chains
from ppl_em.data.observations import Array, Indices
from ppl_em.model.labels import relabel, standard_order
from ppl_em.model.parameters import Params, select

PROPOSALS = 2_000  # for each mode and chain


def weigh_modes(
    density: Density, runs: Chains, modes: Params, rng: np.random.Generator
) -> tuple[Chains, Array]:
    """Turn one run from every mode into one chain: the chains, and their masses (chain, mode).

    Each chain is weighed on its own, so R-hat still shows whether the masses are reliable.
    """
    mixture, count = density.mixture, len(modes["weights"])
    like, draws = select(modes, 0), runs.points.shape[1]
    centres = mixture.packing.pack(relabel(mixture, modes, like))
    params = relabel(mixture, density.to_params(runs.points), like)
    packed = mixture.packing.pack(params).reshape(-1, count * draws, centres.shape[1])
    points = density.to_points(params).reshape(-1, count * draws, density.size)
    # Distances are in units of the spread within a run, so that no border cuts through a mode.
    spread = np.median(packed.reshape(-1, draws, centres.shape[1]).std(axis=1), axis=0)
    spread[~mixture.movable] = 1

    chosen, masses = [], np.zeros((len(points), count))
    for chain in range(len(points)):
        # A mode that its own run left at once is no trap, and is merged with its neighbours.
        visits = np.bincount(_nearest(packed[chain], centres, spread), minlength=count)
        kept = np.flatnonzero(visits >= np.minimum(10 * density.size, visits.max()))
        regions = _nearest(packed[chain], centres[kept], spread)
        members = [np.flatnonzero(regions == region) for region in range(len(kept))]

        proposals, log_ratios = _propose(density, [points[chain, each] for each in members], rng)
        proposed = density.to_params(proposals)
        in_order = (standard_order(mixture, proposed, like) == np.arange(mixture.components)).all(
            -1
        )
        shares = softmax(np.where(in_order & np.isfinite(log_ratios), log_ratios, -np.inf))
        landed = _nearest(mixture.packing.pack(proposed), centres[kept], spread)
        masses[chain, kept] = np.bincount(landed, shares, len(kept))
        chosen.append(chain * count * draws + _interleave(members, masses[chain, kept], draws, rng))

    index = np.array(chosen)
    statistics = {name: value.ravel()[index] for name, value in runs.statistics.items()}
    return Chains(runs.points.reshape(-1, density.size)[index], statistics), masses


def _nearest(packed: Array, centres: Array, spread: Array) -> Indices:
    return cdist(packed / spread, centres / spread).argmin(axis=-1)


def _propose(
    density: Density, clouds: list[Array], rng: np.random.Generator
) -> tuple[Array, Array]:
    """Points from a Student t fitted to each cloud, and log(posterior / proposal) at each."""
    centre, scale = np.concatenate(clouds).mean(axis=0), np.concatenate(clouds).std(axis=0)
    jitter = 1e-9 * np.eye(density.size)
    standard = [(cloud - centre) / scale for cloud in clouds]
    shapes = [multivariate_t(each.mean(axis=0), np.cov(each.T) + jitter, df=8) for each in standard]
    drawn = np.concatenate([shape.rvs(PROPOSALS, rng).reshape(PROPOSALS, -1) for shape in shapes])
    log_proposal = logsumexp([shape.logpdf(drawn) for shape in shapes], axis=0)
    points, log_density = centre + scale * drawn, density.function()
    return points, np.array([log_density(point)[0] for point in points]) - log_proposal


def _interleave(
    members: list[Indices], masses: Array, draws: int, rng: np.random.Generator
) -> Indices:
    """Draws from each region by its mass, kept in order so that autocorrelation shows."""
    regions = np.searchsorted(masses.cumsum()[:-1], (rng.permutation(draws) + rng.random()) / draws)
    index = np.empty(draws, dtype=np.intp)
    for region, own in enumerate(members):
        wanted = int(np.count_nonzero(regions == region))
        index[regions == region] = own[np.arange(wanted) * len(own) // max(wanted, 1)]
    return index
