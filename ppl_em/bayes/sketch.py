"""Many cells, sampled through a few (control variates, as in Quiroz and others 2019).

Much data make the posterior narrow. Over so small a range, a weighted sample of the cells has the
log-likelihood of them all but for a quadratic, which is measured at the mode and added. The draws
are kept only if the likelihood of all the cells bears that out.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ppl_em.bayes.density import Density
from ppl_em.bayes.mode import STEP, curvature, laplace
from ppl_em.bayes.nuts import Chains, Effort, run_chains, run_standardised
from ppl_em.data.observations import Array
from ppl_em.em.problem import blocks
from ppl_em.em.step import e_step
from ppl_em.model.cells import Cells
from ppl_em.model.parameters import select

LEAST_COST = 40_000  # of a call, as `Density.cost`; below it a sketch cannot repay its own making
FIRST_CELLS, CELLS_A_COORDINATE = 200, 20  # the first sketch has at least so many
GROWTH = 2  # each that fails is followed by one this much larger
CHECKED = 200  # points
FITTED_A_COORDINATE = 10  # points, up to as many as are checked
PENALTY = 0.05  # on changing the counts, or they would fit those points and no others
PROBES = 8  # points at which every cell's own log-likelihood is worked out
# The sd of the error in the log density. It bounds the error of every posterior mean, in posterior
# sds. That error is then measured at the checked draws, and taken off.
TOLERANCE = 0.04
MARGIN = 1.25  # a sketch must pass by this much before the chains run, so that few runs are lost
WORST = 5 * TOLERANCE  # at any one point, even far out
NEARLY_NORMAL = 0.25  # the most of the log density's sd that the Laplace approximation may miss
# Any other posterior has long tails, where chains often find a sketch wrong. So that such lost runs
# cost little, its sketches must have this many times fewer cells than the data.
LEAST_SAVING = 10


class Sketch:
    """`density` is that of the few cells, or the whole one if no sketch serves."""

    def __init__(self, whole: Density) -> None:
        self.density = self._whole = whole
        self._larger: Iterator[Density] = iter(())
        self.root: Array | None = None  # of the covariance, if the posterior is nearly Normal

    @property
    def worth_trying(self) -> bool:
        whole = self._whole
        large = whole.cost >= LEAST_COST and len(whole.cells) >= GROWTH * FIRST_CELLS
        return large and whole.mixture.closed_form

    def fit_around(self, peak: Array, scale: Array, rng: np.random.Generator) -> None:
        """For a posterior with this one peak, of roughly these widths."""
        whole, bend = self._whole, curvature(self._whole, peak, scale)
        if (covariance := laplace(bend)) is None:
            return
        root = scale[:, None] * np.linalg.cholesky(covariance)
        fitted = min(FITTED_A_COORDINATE * whole.size, CHECKED)
        normal = rng.normal(size=(fitted + CHECKED // 4, whole.size))
        shifts, (height, gradient) = normal @ root.T, whole.function()(peak)
        wanted = self._whole_values(peak + shifts) - height
        parabola = shifts @ gradient - (normal**2).sum(axis=1) / 2
        if (wanted - parabola).std() <= NEARLY_NORMAL * parabola.std():
            self.root = root
        self._larger = self._sketches(peak, scale, gradient, bend, shifts, wanted)
        self.density = next(self._larger, whole)

    def run_chains(self, starts: Array, effort: Effort, rng: np.random.Generator) -> Chains:
        """A sketch's chains are checked at evenly spaced draws, and at those furthest out."""
        if self.root is None:
            runs = run_chains(self.density, starts, effort, rng)
        else:
            runs = run_standardised(self.density, self.root, starts, effort, rng)
        if self.density is self._whole:
            return runs
        points, old = runs.points.reshape(-1, self._whole.size), runs.statistics
        spaced = points[:: max(len(points) // CHECKED, 1)]
        furthest = points[old["logp"].argsort(axis=None)[: CHECKED // 4]]
        errors, far = (self._whole_values(x) - _values(self.density, x) for x in (spaced, furthest))
        if _constant(errors) and np.abs(far - errors.mean()).max() <= WORST:
            shifted = {"logp": old["logp"] + errors.mean(), "energy": old["energy"] - errors.mean()}
            # Weighting each draw by exp(error) would move the mean by this covariance.
            bias = (errors - errors.mean()) @ (spaced - spaced.mean(axis=0)) / len(spaced)
            return Chains(runs.points + bias, old | shifted)
        self.density = next(self._larger, self._whole)
        return self.run_chains(starts, effort, rng)

    def _whole_values(self, points: Array) -> Array:
        """The log density of one cell, and the others' log-likelihood by EM's quicker formula."""
        whole, first = self._whole, self._whole.cells.subset(slice(1))
        others = [each @ whole.cells.counts for each in _in_blocks(whole, whole.cells, points)]
        twice = _by_cell(whole, first, points) @ first.counts
        return _values(whole.on(first), points) + np.concatenate(others) - twice

    def _sketches(
        self, peak: Array, scale: Array, gradient: Array, bend: Array, shifts: Array, wanted: Array
    ) -> Iterator[Density]:
        """Ever larger ones, of those that are right at draws from the Laplace approximation."""
        whole, size = self._whole, max(FIRST_CELLS, CELLS_A_COORDINATE * self._whole.size)
        fitted = len(shifts) - CHECKED // 4
        influence = _influence(whole, peak + shifts[:PROBES])

        def sketch_of(cells: Cells) -> tuple[Density, Array]:
            """With its error at each of those draws."""
            few = whole.on(cells)
            own_height, own_gradient = few.function()(peak)
            hessian = (curvature(few, peak, scale) - bend) / np.outer(scale, scale)
            few = few.plus(_Quadratic(peak, gradient - own_gradient, hessian))
            return few, wanted - (_values(few, peak + shifts) - own_height)

        saving = LEAST_SAVING if self.root is None else GROWTH
        while saving * size <= len(whole.cells):
            cells = _sample(whole.cells, influence, size)
            beyond = _beyond_quadratic(whole, cells, peak, shifts[:fitted])
            few, errors = sketch_of(_calibrated(cells, beyond, sketch_of(cells)[1][:fitted]))
            if _constant(MARGIN * errors[fitted:]):
                yield few
            size *= GROWTH


class _Quadratic:
    def __init__(self, centre: Array, gradient: Array, hessian: Array) -> None:
        self.centre, self.gradient, self.hessian = centre, gradient, hessian

    def __call__(self, point: Array) -> tuple[float, Array]:
        shift = point - self.centre
        gradient = self.gradient + self.hessian @ shift
        return float(shift @ (self.gradient + gradient)) / 2, gradient


def _influence(density: Density, points: Array) -> Array:
    """How much each cell's log-likelihood varies from point to point."""
    spread = np.nan_to_num(_by_cell(density, density.cells, points).var(axis=0), posinf=0)
    return spread + spread.mean()


def _sample(cells: Cells, influence: Array, size: int) -> Cells:
    """About so many cells, in proportion to their influence. Each stands for those passed over."""
    chances = np.minimum(size * cells.counts * influence / (cells.counts @ influence), 1)
    kept = np.flatnonzero(np.diff(np.floor(0.5 + np.cumsum(chances)), prepend=0))
    return replace(cells.subset(kept), counts=cells.counts[kept] / chances[kept])


def _beyond_quadratic(density: Density, cells: Cells, peak: Array, shifts: Array) -> Array:
    """What Taylor's quadratic leaves out of each cell's log-likelihood: (shift, cell)."""
    at, far, up, down = (
        _by_cell(density, cells, peak + step * shifts) for step in (0, 1, STEP, -STEP)
    )
    return far - at - (up - down) / (2 * STEP) - (up + down - 2 * at) / (2 * STEP**2)


def _calibrated(cells: Cells, effects: Array, errors: Array) -> Cells:
    """Change the counts as little as will make up for these errors (Deville and Särndal 1992)."""
    spread = np.sqrt(np.maximum(cells.counts**2 - cells.counts, 0))
    effects = np.nan_to_num(effects * spread)
    gram = effects @ effects.T
    gram += PENALTY * gram.diagonal().mean() * np.eye(len(gram))
    changes = np.linalg.lstsq(gram, np.nan_to_num(errors))[0] @ effects
    return replace(cells, counts=np.maximum(cells.counts + spread * changes, 0))


def _in_blocks(density: Density, cells: Cells, points: Array) -> Iterator[Array]:
    """The log-likelihoods (point, cell). A few points at a time, since there may be many rows."""
    mixture, params = density.mixture, density.to_params(points)
    for each in blocks(len(points), mixture.components * len(cells.rows)):
        yield e_step(mixture, cells, select(params, each)).log_marginal


def _by_cell(density: Density, cells: Cells, points: Array) -> Array:
    return np.vstack([*_in_blocks(density, cells, points)])


def _values(density: Density, points: Array) -> Array:
    return density.function().at(points)[0]


def _constant(errors: Array) -> bool:
    return bool(errors.std() <= TOLERANCE and np.abs(errors - errors.mean()).max() <= WORST)
