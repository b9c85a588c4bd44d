"""Generalised EM: where Q has no closed maximum, one guarded Newton step raises it (Lange 1995).

Points (run, coordinate) are in free coordinates here, and shares are (run, cell, K).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.em.problem import Problem
from ppl_em.em.regression import RegressionProblem
from ppl_em.model.cells import Cells
from ppl_em.model.derivatives import representable
from ppl_em.model.families.normal import FEWEST
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.user import NO_PRIOR, SAMPLERS_PRIOR, Evaluation, UserFamily, UserMixture

COLLAPSED = np.log(1e7)  # a density this much higher than the pooled fit's has no width left


def problem_for(mixture: Mixture, cells: Cells, use_prior: bool = False) -> Problem:
    if mixture.formulas:
        return RegressionProblem(mixture, cells, use_prior)
    if isinstance(mixture, UserMixture):
        return GradientProblem(mixture, cells, use_prior)
    return Problem(mixture, cells, use_prior)


def curvature(
    family: UserFamily, points: Array, slopes: Array, shares: Array, prior: Array
) -> Array:
    """Minus Q's Hessian, by differences of its gradient `slopes`: (run, coordinate, coordinate)."""
    coordinates = family.coordinates
    groups, steps = coordinates.groups, representable(points, 1e-6 * coordinates.units)
    nudges = steps[:, None] * (groups == np.arange(groups.max() + 1)[:, None])
    _, nudged = family.q(points[:, None] + nudges, shares, prior)
    matrix = (slopes[:, None] - nudged[:, groups]) / steps[..., None] * coordinates.coupled
    return np.nan_to_num(matrix + matrix.mT, posinf=0, neginf=0) / 2


def _positive(matrix: Array) -> tuple[Array, Array]:
    """The matrix made positive definite, such that its inverse is vectors / values @ vectors.T."""
    scale = np.sqrt(np.abs(np.diagonal(matrix, axis1=1, axis2=2))) + 1e-150
    values, vectors = np.linalg.eigh(np.clip(matrix / scale[:, None] / scale[..., None], -1e6, 1e6))
    return np.maximum(np.abs(values), 1e-8), vectors / scale[..., None]


@np.errstate(all="ignore")
def m_step(
    family: UserFamily, points: Array, q: Array, slopes: Array, shares: Array, prior: Array
) -> tuple[Array, Array, Array]:
    """From points with this Q and gradient: points where Q is no lower, with Q and its gradient."""
    coordinates, slopes = family.coordinates, np.nan_to_num(slopes, posinf=0, neginf=0)
    matrix = curvature(family, points, slopes, shares, prior)
    # Damping, as in Levenberg's method. It limits each step, and vanishes at a maximum.
    longest = np.where(coordinates.linear, 30, 3) * coordinates.units
    diagonal = np.einsum("rii->ri", matrix)
    diagonal[:] = np.hypot(diagonal, slopes / longest)
    values, vectors = _positive(matrix)
    steps = (vectors @ ((slopes[:, None] @ vectors).mT / values[..., None]))[..., 0]

    points, q, trying = points.copy(), q.copy(), np.arange(len(points))
    for length in 0.3 ** np.arange(8):
        trial = family.within_range(points[trying] + length * steps[trying])
        value, slope = family.q(trial, shares[trying], prior)
        better = value >= q[trying] - 1e-14 * (np.abs(q[trying]) + shares[0].sum())
        better &= np.isfinite(slope).all(axis=-1)
        kept, trying = trying[better], trying[~better]
        points[kept], q[kept], slopes[kept] = trial[better], value[better], slope[better]
        if not len(trying):
            break
    return points, q, slopes


def maximise(
    family: UserFamily, points: Array, shares: Array, prior: Array = NO_PRIOR, gain: float = 0.01
) -> Array:
    """Repeat the M-step for the same shares, while it adds `gain` to Q. That avoids the edges."""
    points, going = np.array(points), np.arange(len(points))
    q, slopes = family.q(points, shares, prior)
    for _ in range(30):
        before = q
        points[going], q, slopes = m_step(family, points[going], q, slopes, shares[going], prior)
        if not (rising := q > before + gain).any():
            break
        going, q, slopes = going[rising], q[rising], slopes[rising]
    return points


@dataclass(frozen=True, eq=False)
class GradientProblem(Problem):
    mixture: UserMixture
    without: int | None = None  # a component that is given no rows

    @property
    def prior(self) -> Array:
        return self.mixture.prior if self.use_prior else NO_PRIOR

    def expect(self, vectors: Array) -> Evaluation:
        family = self.mixture.family
        return family.expect(family.to_points(vectors), self.cells.counts, self.prior)

    @cached_property
    def pooled(self) -> Evaluation:
        family = self.mixture.family
        return family.expect(family.coordinates.pooled[None], self.mixture.data.counts, NO_PRIOR)

    def _step(self, vectors: Array) -> tuple[Array, Array]:
        family = self.mixture.family
        points = family.to_points(vectors)
        at = family.expect(points, self.cells.counts, self.prior)
        if self.without is not None:
            at = self._left_out(points, at)
        following, _, _ = m_step(family, points, at.q, at.gradient, at.shares, self.prior)
        broken = (at.objective < LOG_ZERO / 2) | (self._sharpening(at) > COLLAPSED + 2).any(axis=-1)
        return family.to_vectors(following), np.where(broken, np.nan, at.objective)

    def _left_out(self, points: Array, at: Evaluation) -> Evaluation:
        joint = np.maximum(at.log_densities + at.log_weights, LOG_ZERO)
        joint[..., self.without] = -np.inf
        marginal = np.logaddexp.reduce(joint, axis=-1)
        shares = self.cells.counts[:, None] * np.exp(joint - marginal[..., None])
        q, gradient = self.mixture.family.q(points, shares, self.prior)
        return Evaluation(marginal @ self.cells.counts, gradient, q, shares, *at[-2:])

    def feasible(self, points: Array) -> Array:
        return points  # the transforms restore what a jump breaks

    def noise(self, objective: Array) -> Array:
        return 1e-14 * (np.abs(objective) + self.mixture.data.observations)

    def _sharpening(self, at: Evaluation) -> Array:
        """The log of each component's highest density, over that of the pooled fit: (run, K)."""
        if self.mixture.family.discrete:  # then no density is above 1
            return np.zeros(at.shares.shape[::2])
        return at.log_densities.max(axis=1) - self.pooled.log_densities.max(axis=1)

    @np.errstate(all="ignore")
    def _degenerate(self, vectors: Array) -> NDArray[np.bool_]:
        """A spike has no width left, or covers a chance clump of a few inside a wide component."""
        at = self.expect(vectors)
        logs, sizes = np.broadcast_to(at.log_densities, at.shares.shape), at.shares.sum(axis=1)
        peaks, sharpening = logs.max(axis=1), self._sharpening(at)
        above = peaks[..., None] - peaks[:, None]  # (run, this component, another)
        on_one_value = at.shares.max(axis=1) > (1 - 1e-6) * sizes
        spikes = (sharpening > COLLAPSED) | (
            on_one_value & (np.minimum(sharpening, above.max(axis=-1)) > COLLAPSED / 2)
        )
        if not self.use_prior:
            at_peaks = np.take_along_axis(logs, logs.argmax(axis=1)[..., None], axis=1)
            dwarfed = (above > np.log(10)) & (at_peaks > peaks[:, None] - 8)
            spikes |= (sizes < FEWEST) & dwarfed.any(axis=-1) & (sharpening > 1)
        return (spikes & (sizes > 1e-6)).any(axis=-1) | (sharpening > COLLAPSED).any(axis=-1)

    def degenerate(self, points: Array) -> NDArray[np.bool_]:
        blocks = self.blocks(len(points))
        return np.concatenate(
            [cast(GradientProblem, self.take(part))._degenerate(points[part]) for part in blocks]
        )

    def fitted_to(self, responsibilities: Array, near: Array | None = None) -> Array:
        """Roughly, and from the pooled fit: a point `near` may lie on an edge."""
        family, possible = self.mixture.family, self.pooled.log_densities > LOG_ZERO / 2
        shares = (responsibilities.mT + 1e-9) * possible
        shares *= self.cells.counts[..., None] / shares.sum(axis=-1, keepdims=True)
        pooled = np.tile(family.coordinates.pooled, (len(shares), 1))
        return family.to_vectors(maximise(family, pooled, shares, gain=0.5))

    def draw_given(
        self, shares: Array, near: Params, rng: np.random.Generator, size: int
    ) -> Params:
        """From Laplace's approximation to the posterior that these shares would give."""
        family, batch = self.mixture.family, shares.shape[:-2]
        shares = shares.reshape(-1, *shares.shape[-2:]).mT
        points = family.to_points(self.packing.pack(near)).reshape(len(shares), -1)
        # Off the edges, from which a Newton step could not tell how far to go.
        points = np.where(family.coordinates.linear, points, np.maximum(points, -20))
        points = maximise(family, points, shares, SAMPLERS_PRIOR)
        _, slopes = family.q(points, shares, SAMPLERS_PRIOR)
        matrix = curvature(family, points, slopes, shares, SAMPLERS_PRIOR)
        values, vectors = _positive(matrix + np.diag(family.coordinates.units**-2))
        noise = rng.normal(size=(size, *points.shape)) / np.sqrt(values)
        drawn = points + (vectors @ noise[..., None])[..., 0]
        return self.packing.unpack(family.to_vectors(drawn).reshape(size, *batch, -1))
