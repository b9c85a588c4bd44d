"""VB's spread, corrected by linear response (Giordano, Broderick and Jordan 2015).

A variance is how far a mean moves when the log posterior is tilted. In q the labels stand still, so
the curvature is the complete information. Letting them follow takes the missing information away
from it, just as Louis's formula does for EM. Both come from differences of VB's own two steps, so
a family needs no further formula.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import polygamma

from ppl_em.data.observations import Array, Indices
from ppl_em.em.problem import blocks
from ppl_em.em.variational import (
    Variational,
    expected_log_kernel,
    variational_e_step,
    variational_m_step,
)
from ppl_em.intervals.mean_field import moments
from ppl_em.model import conjugate
from ppl_em.model.cells import Cells
from ppl_em.model.derivatives import representable
from ppl_em.model.parameters import Support
from ppl_em.model.spacing import spaced

MOST_PROBED = 2_000  # cells; they need only span the directions in which q can move
STEP = 1e-5  # of an argument's scale, in a numerical gradient
MOVED = 0.003  # of an observation: enough to show above rounding, and little enough to be linear


@np.errstate(all="ignore")
def corrected_sd(problem: Variational, point: Array, sd: Array) -> Array:
    """Each quantity's sd at the fixed `point`, whose own is `sd`; all NaN if that cannot be."""
    mixture, cells, packing = problem.mixture, problem.cells, problem.packing
    responsibilities = variational_e_step(mixture, cells, problem.to_q(point)).responsibilities
    if not len(doubtful := np.flatnonzero(responsibilities.max(axis=0) < 1 - 1e-12)):
        return sd
    steps = representable(point, STEP * packing.parameter_scale(point))
    gradients = _gradients(problem, point, steps)

    missing = np.zeros((len(point), len(point)))
    for part in blocks(len(doubtful), min(len(point), 64)):
        some = cells.subset(doubtful[part])
        missing += _label_covariance(
            problem, gradients(some), responsibilities[:, doubtful[part]], some
        )
    if not np.isfinite(missing).all():
        return np.nan * sd
    # In these directions q has unit information, and `rates` are those at which VB converges.
    directions = _unit_directions(problem, gradients, responsibilities, doubtful)
    rates, axes = np.linalg.eigh(directions @ missing @ directions.T)

    nudges = np.diag(steps)
    up, down = (moments(mixture, problem.to_q(point + each))[0] for each in (nudges, -nudges))
    of_means = (mixture.measure(up) - mixture.measure(down)) / (2 * steps[:, None])
    variances = sd**2 + (rates / (1 - rates)) @ (axes.T @ directions @ of_means) ** 2

    means = mixture.packing.pack(moments(mixture, problem.to_q(point))[0])
    chances = np.array([each.support is Support.UNIT for each, _ in mixture.packing.entries])
    impossible = chances & (variances[: len(means)] > means * (1 - means))
    valid = (rates < 1 - 1e-8).all() and not impossible.any()
    return np.sqrt(variances) if valid else np.nan * sd


def _gradients(problem: Variational, point: Array, steps: Array) -> Callable[[Cells], Array]:
    """For any cells, the gradient of E[log joint] in each component's arguments: (entry, cell)."""
    mixture, packing = problem.mixture, problem.packing
    # A component's row depends on its own arguments alone, so all components move at once.
    places = np.argsort(packing.owners, kind="stable").reshape(mixture.components, -1).T
    nudges = np.array([np.where(np.isin(range(len(point)), at), steps, 0) for at in places[1:]])
    up, down = problem.to_q(point + nudges), problem.to_q(point - nudges)
    # What all the weights share cancels in Bayes' rule, which leaves digamma's derivative.
    alpha, free = point[places[0]], mixture.estimated[: mixture.components]
    # What a fixed weight's component gains, the free ones' total loses. Two such would interact.
    of_fixed = -polygamma(1, alpha @ free) if sum(~free) == 1 else np.nan
    of_weights = np.where(free, polygamma(1, alpha), of_fixed if free.any() else 0)

    def gradients(cells: Cells) -> Array:
        found = np.empty((len(point), len(cells)))
        rise = expected_log_kernel(mixture, cells, up) - expected_log_kernel(mixture, cells, down)
        found[places[0]] = of_weights[:, None]
        found[places[1:]] = rise / (2 * steps[places[1:], None])
        return found

    return gradients


def _label_covariance(
    problem: Variational, gradients: Array, responsibilities: Array, cells: Cells
) -> Array:
    """The missing information: the covariance of the gradients over the hidden labels."""
    owners = problem.packing.owners
    average = gradients * responsibilities[owners]
    weighted = average * cells.counts
    return (weighted @ gradients.T) * (owners == owners[:, None]) - weighted @ average.T


def _unit_directions(
    problem: Variational,
    gradients: Callable[[Cells], Array],
    responsibilities: Array,
    doubtful: Indices,
) -> Array:
    """The ways (direction, entry) in which the labels can move q, each of unit information.

    Shares are moved at random between components. The M-step says how far q follows, and the
    gradients, weighted by the shares moved, are the information times that move.
    """
    mixture, cells, owners = problem.mixture, problem.cells, problem.packing.owners
    extremes = cells.statistics[doubtful].argmax(axis=0)  # so that no rare answer is left out
    probed = doubtful[np.union1d(spaced(len(doubtful), MOST_PROBED), extremes)]
    few, chances = cells.subset(probed), responsibilities[:, probed]
    shares = responsibilities * cells.counts
    shares[:, probed] = 0
    # The other cells are taken into the prior, once.
    rest = conjugate.posterior(
        mixture, shares.sum(axis=-1), mixture.family.totals(cells.statistics, shares)
    )
    mixture, own = replace(mixture, prior=rest), gradients(few)

    rng, moves, tilts = np.random.default_rng(0), [], []
    count = 2 * len(owners)
    for part in blocks(count, chances.size):
        noise = rng.uniform(-1, 1, (len(range(count)[part]), *chances.shape))
        noise -= (chances * noise).sum(axis=-2, keepdims=True)
        moved = MOVED * np.sqrt(few.counts) * chances * noise
        up, down = (
            problem.to_points(variational_m_step(mixture, few, chances + each / few.counts))
            for each in (moved, -moved)
        )
        moves.append((up - down) / 2)
        tilts.append(np.take_along_axis(moved @ own.T, owners[None, None], axis=1)[:, 0])
    complete = np.vstack(moves) @ np.vstack(tilts).T
    values, axes = np.linalg.eigh((complete + complete.T) / 2)
    kept = values > 1e-8 * values.max()  # the rest are combinations that move nothing
    return (axes[:, kept] / np.sqrt(values[kept])).T @ np.vstack(moves)
