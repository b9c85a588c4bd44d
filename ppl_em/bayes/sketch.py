"""Many cells, sampled through a few: a coreset (Campbell and Broderick 2019).

Much data make the posterior narrow, and over so small a range the cells' log-likelihoods are
nearly linear combinations of one another. So a few hundred cells with new counts can give the sum
of them all. The draws are kept only if the density of all the cells bears that out.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from ppl_em.bayes.density import Density
from ppl_em.bayes.mode import laplace
from ppl_em.bayes.nuts import Chains, Effort, run_chains
from ppl_em.data.observations import Array
from ppl_em.em.problem import blocks
from ppl_em.em.step import e_step
from ppl_em.model.cells import Cells

FEWEST_CELLS = 4_000  # with fewer, or with more coordinates, a sketch seldom saves time
MOST_COORDINATES = 30
CANDIDATES = 2_000  # cells, of which the sketch keeps those that it needs
FITTED, CHECKED = 400, 200  # points
TOLERANCE = 0.02  # in the log density: at no point checked is the density wrong by more than 2%
REFITS = 2


class Sketch:
    """`density` is that of the few cells, or the whole one if no sketch serves."""

    def __init__(self, whole: Density) -> None:
        self.density = self._whole = whole
        self._points, self._refits = np.empty((0, whole.size)), REFITS

    @property
    def worth_trying(self) -> bool:
        whole = self._whole
        large = len(whole.cells) >= FEWEST_CELLS and whole.size <= MOST_COORDINATES
        return large and whole.mixture.closed_form

    def fit_around(self, peak: Array, scale: Array, rng: np.random.Generator) -> None:
        """For a posterior with this one peak, of roughly these widths."""
        if (covariance := laplace(self._whole, peak, scale)) is not None:
            normal = rng.multivariate_normal(0 * peak, covariance, FITTED + CHECKED // 2)
            # Fitted further out than the draws will go, and tried on other points first.
            self._fit(peak + scale * normal[:FITTED] * rng.uniform(0.5, 2, (FITTED, 1)))
            if not _constant(self._errors(self.density, peak + scale * normal[FITTED:])):
                self.density = self._whole

    def run_chains(self, starts: Array, effort: Effort, rng: np.random.Generator) -> Chains:
        """A sketch's chains are checked at evenly spaced draws, and at those furthest out."""
        runs = run_chains(self.density, starts, effort, rng)
        if self.density is self._whole:
            return runs
        points, old = runs.points.reshape(-1, self._whole.size), runs.statistics
        spaced = np.arange(0, len(points), max(len(points) // CHECKED, 1))
        points = points[np.union1d(spaced, old["logp"].argsort(axis=None)[: CHECKED // 4])]
        if _constant(errors := self._errors(self.density, points)):
            offset = np.median(errors)
            shifted = {"logp": old["logp"] + offset, "energy": old["energy"] - offset}
            return replace(runs, statistics=old | shifted)
        self.density, self._refits = self._whole, self._refits - 1
        if self._refits >= 0:
            self._fit(points)
        return self.run_chains(starts, effort, rng)

    def _errors(self, density: Density, points: Array) -> Array:
        return self._whole.function().at(points)[0] - density.function().at(points)[0]

    @np.errstate(all="ignore")
    def _fit(self, more_points: Array) -> None:
        """Find counts, most of them zero, that give the whole log-likelihood up to a constant."""
        self._points = points = np.vstack([self._points, more_points])
        density = self._whole.on(cells := self._candidates())
        each = _by_cell(density, points)
        wanted = each @ cells.counts + self._errors(density, points)
        each, wanted = each - each.mean(axis=0), wanted - wanted.mean()
        if not np.isfinite(np.vdot(each, each) + wanted @ wanted):
            return
        # Only the directions that matter, for the solution has a cell for each.
        directions = np.linalg.eigh(each @ each.T).eigenvectors
        left_out = np.sqrt(np.cumsum((wanted @ directions) ** 2) / len(points))
        directions = directions[:, min((left_out < TOLERANCE / 1_000).sum(), len(points) - 1) :]
        with suppress(RuntimeError):  # it did not converge
            counts, _ = nnls(directions.T @ each, wanted @ directions)
            if len(kept := np.flatnonzero(counts)):
                self.density = self._whole.on(replace(cells.subset(kept), counts=counts[kept]))

    def _candidates(self) -> Cells:
        """Cells are taken in proportion to how much their log-likelihoods vary."""
        cells, few = self._whole.cells, self._points[:: len(self._points) // 8]
        spread = np.nan_to_num(_by_cell(self._whole, few).std(axis=0), posinf=0)
        reached = np.cumsum(cells.counts * (spread + spread.mean()))
        marks = reached[-1] * (np.arange(CANDIDATES) + 0.5) / CANDIDATES
        return cells.subset(np.unique(np.searchsorted(reached, marks)))


def _by_cell(density: Density, points: Array) -> Array:
    """The log-likelihoods (point, cell). A few points at a time, since a cell may be many rows."""
    mixture, cells = density.mixture, density.cells
    parts = blocks(len(points), mixture.components * len(cells.rows))
    steps = (e_step(mixture, cells, density.to_params(points[part])) for part in parts)
    return np.vstack([each.log_marginal for each in steps])


def _constant(errors: Array) -> bool:
    return bool(np.abs(errors - np.median(errors)).max() <= TOLERANCE)
