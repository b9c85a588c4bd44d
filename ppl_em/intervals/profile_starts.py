"""Where a profile's maximum may lie, besides near the fit, and which maxima count."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.result import Fit
from ppl_em.em.starts import off_edges
from ppl_em.model.labels import standard_order
from ppl_em.model.parameters import select

IN_SIGHT = 8  # a drop in log-likelihood beyond which a fit shows in no curve
SPLITS = (0, 0.02, 0.5, 0.98, 1)  # of a component's weight: one part is empty, small, or a twin
PARTING = 0.05  # of the full fit, which moves each twin towards its own side
EMPTY, TIED = 1e-9, 1e-6  # a weight; and a gap between means, as a share of their range


def far_starts(fit: Fit, rivals: list[Array], even: Array) -> list[Array]:
    """Other maxima; and the best fit with a component fewer, with each in turn split in two."""
    mixture, packing, count = fit.model.mixture, fit.problem.packing, fit.model.mixture.components
    best, *starts = off_edges(fit.problem, np.array([packing.pack(fit.params), *rivals]), even)
    if count == 1 or mixture.formulas or "weights" in mixture.fixed:
        return starts
    emptied = np.tile(best, (count, 1))
    np.fill_diagonal(emptied, 0)  # the weights come first
    runs = climb(fit.problem, emptied, Schedule(jumps=25, negligible=1e-3))
    empty = runs.ranked[0]
    if runs.valid_objective[empty] < fit.log_likelihood - IN_SIGHT:
        return starts
    fewer = packing.unpack(runs.points[empty])
    used = [k for k in mixture.family.mean(fewer).argsort() if k != empty]
    ranks = mixture.family.mean(fit.params).argsort().argsort()
    for doubled, share in product(range(count - 1), SPLITS):
        params = select(fewer, np.insert(used, doubled, used[doubled]))
        params["weights"][doubled : doubled + 2] *= [share, 1 - share]
        point = packing.pack(select(params, ranks))
        if 0 < share < 1:
            point += PARTING * (best - point)
        starts.append(point)
    return starts


def in_place(fit: Fit, points: Array, entries: list[int]) -> NDArray[np.bool_]:
    """Whether each fixed entry's component kept its place, and did not just swap labels."""
    mixture = fit.model.mixture
    fixed = [mixture.packing.entries[entry] for entry in entries]
    owners = np.array([index[0] if each.per_component else 0 for each, index in fixed])
    peers = np.zeros((mixture.components,) * 2, dtype=bool)
    for group in mixture.exchangeable:
        peers[np.ix_(group, group)] = True
    peers = peers[owners] & [[each.per_component] for each, _ in fixed]

    params, runs = mixture.packing.unpack(points), np.arange(len(points))
    means, original = mixture.family.mean(params), mixture.family.mean(fit.params)
    ahead, before = means - means[runs, owners, None], original - original[owners, None]
    # An empty component or a twin may stand on either side.
    apart = peers & (params["weights"] > EMPTY) & (np.abs(ahead) > TIED * np.ptp(original))
    if mixture.needs_matching(fit.params):
        matched = standard_order(mixture, params, fit.params)[runs, owners] == owners
        return matched | (apart.sum(axis=1) != peers.sum(axis=1) - 1)
    higher = (apart & (ahead > 0)).sum(axis=1) <= (peers & (before > 0)).sum(axis=1)
    lower = (apart & (ahead < 0)).sum(axis=1) <= (peers & (before < 0)).sum(axis=1)
    return higher & lower
