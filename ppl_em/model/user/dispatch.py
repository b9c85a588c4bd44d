"""What a family would declare, found for a user's model by evaluating it."""

from collections.abc import Iterator

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model import identifiability, labels
from ppl_em.model.cells import Cells
from ppl_em.model.identifiability import NUMERICAL_ROUNDING, Jacobian
from ppl_em.model.mixture import log_joint
from ppl_em.model.parameters import Params
from ppl_em.model.user.graph import NO_PRIOR
from ppl_em.model.user.mixture import UserMixture

# The order of the components


@labels.exchangeable.register
def _(mixture: UserMixture) -> list[Indices]:
    groups: list[list[int]] = []
    for k in range(mixture.components):
        fitting = (g for g in groups if all((j, k) in mixture.structure.alike for j in g))
        if group := next(fitting, None):
            group.append(k)
        else:
            groups.append([k])
    return [np.array(group) for group in groups]


@labels.needs_matching.register
def _(mixture: UserMixture, like: Params) -> bool:
    if not mixture.structure.by_rank:
        return True
    vector, (lower, upper) = mixture.packing.pack(like), mixture.packing.bounds
    for group in labels.exchangeable(mixture):
        own = [np.flatnonzero(each) for each in mixture.own_entries[group]]
        located, spread = np.isinf(lower[own]), (lower[own] == 0) & np.isinf(upper[own])
        if located[0].any() and spread[0].any():
            pair = vector[own][:, [located[0].argmax(), spread[0].argmax()]]
            if labels.nested(*pair.T):
                return True
    return False


@labels.features.register
def _(mixture: UserMixture, params: Params, like: Params) -> Array:
    packing, own = mixture.packing, mixture.own_entries
    (lower, upper), typical = packing.bounds, packing.ranges[2]
    vectors, centre = packing.pack(params), packing.pack(like)
    logs = np.log(np.maximum(vectors, 1e-300))
    points = np.zeros((*vectors.shape[:-1], len(own), own.sum(axis=1).max()))
    for group in labels.exchangeable(mixture):
        at = np.array([np.flatnonzero(each) for each in own[group]])
        values = (vectors[..., at] - centre[at].mean(axis=0)) / typical[at].mean(axis=0)
        positive = (lower[at] == 0) & np.isinf(upper[at])
        points[..., group, : at.shape[1]] = np.where(positive, logs[..., at], values)
    return points


# Identifiability


@identifiability.jacobian.register
def _(mixture: UserMixture, cells: Cells, rng: np.random.Generator) -> Jacobian:
    family, size = mixture.family, mixture.dimension
    point, units = family.generic_points(1)[0], family.coordinates.units

    def moved(steps: Array) -> Array:
        return family.to_vectors(point + steps * units)

    def batches() -> Iterator[tuple[Array, float]]:
        # The data's own outcomes usually show full rank. Random counts mix the Jacobian's rows.
        counts = rng.normal(size=(size + 5, len(cells))) / len(cells) ** 0.5
        slopes = family.expect(np.tile(point, (size + 5, 1)), counts, NO_PRIOR).gradient
        yield np.nan_to_num(slopes * units), 1e-11
        nudged = moved(1e-5 * np.vstack([np.eye(size), -np.eye(size)]))
        if (logs := _simulated_logs(mixture, family.to_vectors(point), nudged)) is not None:
            slopes = (logs[:size] - logs[size:]).T / 2e-5 / logs.shape[1] ** 0.5
            yield np.nan_to_num(slopes), NUMERICAL_ROUNDING

    return Jacobian(batches(), moved)


@identifiability.predictions.register
def _(mixture: UserMixture, cells: Cells, maxima: Params) -> Array:
    vectors = mixture.packing.pack(maxima)
    if (logs := _simulated_logs(mixture, vectors[0], vectors)) is not None:
        return logs
    return np.logaddexp.reduce(log_joint(mixture.family, cells, maxima), axis=-2)


def _simulated_logs(mixture: UserMixture, source: Array, vectors: Array) -> Array | None:
    """Each vector's log densities of outcomes drawn from `source`; None if none can be drawn."""
    family, rows = mixture.family, len(mixture.data.row_cells)
    if not family.simulates:
        return None
    repeats = np.tile(source, (min(1 + 50 * mixture.dimension // rows, 50), 1))
    outcomes = family.simulate(repeats, np.random.default_rng(0))
    return np.array(
        [np.hstack([family.graph.log_marginal(v, y) for y in outcomes]) for v in vectors]
    )
