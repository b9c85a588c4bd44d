"""A user's model as a mixture."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from ppl_em.data.observations import UNKNOWN, Array, Data, Indices
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.derivatives import NUMERICAL_ROUNDING
from ppl_em.model.mixture import Finisher, Information, Jacobian, Mixture, Simulated
from ppl_em.model.parameters import Params, Support, select
from ppl_em.model.spacing import spaced
from ppl_em.model.user import maxima, new_rows, spikes
from ppl_em.model.user.ascent import IMPOSSIBLE, LONGEST_STEP
from ppl_em.model.user.family import NEW, TURN, UserFamily, UserPacking
from ppl_em.model.user.graph import NO_PRIOR, SAMPLERS_PRIOR
from ppl_em.model.user.structure import Structure, swapped

ROUGH_GAIN = 0.1  # in Q: within half a standard error is near enough for a start, or a first step
OFF_EDGE = -20  # in a logarithm: further out, the gradient could not tell how far to go
MATCHED_CELLS = 300  # the responsibilities of so many tell the components apart


@dataclass(frozen=True, eq=False)
class UserMixture(Mixture):
    family: UserFamily
    prior: Array  # type: ignore[assignment]  # as in `UserFamily.expect`
    data: Data = field(kw_only=True)
    structure: Structure = field(kw_only=True)

    has_map_em, closed_form = True, False
    overall_support = Support.REAL

    @cached_property
    def packing(self) -> UserPacking:
        return self.family.packed

    @property
    def dimension(self) -> int:
        return len(self.family.coordinates.units)

    @cached_property
    def estimated(self) -> NDArray[np.bool_]:
        return np.ones(len(self.packing.entries), dtype=bool)

    @cached_property
    def describes(self) -> NDArray[np.bool_]:
        return self.structure.describes

    def weights(self, params: Params) -> Array:
        return self.family.summaries(params)[..., : self.components]

    def overall(self, params: Params, origin: Array | float = 0.0) -> Array:
        return self.family.summaries(params)[..., -1] - origin

    def permute(self, params: Params, order: Indices) -> Params:
        vectors, sticks = self.packing.pack(params), self.packing.slices.get(self.structure.sticks)
        current = np.broadcast_to(np.arange(self.components), order.shape).copy()
        for (j, k), swap in sorted(self.structure.swaps.items()):
            due = (current[..., k] == order[..., j])[..., None]
            vectors = np.where(due, swapped(vectors, swap, sticks), vectors)
            current[..., [j, k]] = np.where(due, current[..., [k, j]], current[..., [j, k]])
        return self.packing.unpack(vectors)

    def unwrap(self, params: Params, like: Params | None) -> Params:
        if like is None or not self.family.angles.any():
            return params
        vectors = self.packing.pack(params)
        turns = np.round((self.packing.pack(like) - vectors) / TURN)
        return self.packing.unpack(np.where(self.family.angles, vectors + TURN * turns, vectors))

    def read(self, data: Any, like: Data | None = None) -> Data:
        return data if isinstance(data, Data) else new_rows.read(self.family, self.data, data)

    def cells(self, data: Data, *, keep_empty: bool = False) -> Cells:
        count = len(data.counts)
        values, covariates = np.split(data.values, [len(self.columns)], axis=1)
        statistics = np.arange(count, dtype=float)[:, None]
        if data is not self.data:
            statistics = np.column_stack([np.full(count, NEW), covariates])
        return Cells(
            values, data.counts, np.full(count, UNKNOWN), statistics, np.zeros(count), False
        )

    def _points(self, params: Params) -> Array:
        """In free coordinates, and in one batch: (run, coordinate)."""
        return self.family.to_points(self.packing.pack(params)).reshape(-1, self.dimension)

    def _params(self, points: ArrayLike, batch: tuple[int, ...]) -> Params:
        return self.packing.unpack(self.family.to_vectors(np.reshape(points, (*batch, -1))))

    def log_prior(self, params: Params) -> Array:
        logs = self.family.expect(self._points(params), self.prior).objective
        return logs.reshape(self.packing.batch(params))

    @property
    def flat(self) -> bool:
        return self.structure.flat

    def has_mode(self, cells: Cells) -> bool:
        return not self.structure.unbounded

    @property
    def why_no_mle(self) -> str | None:
        reason, where = self.structure.hierarchy, self.structure.unbounded
        instead = "and EM finds the MAP"
        if where:
            instead = f"and with them the density grows without limit as {where}"
        return reason and f"{reason}, so the priors cannot be dropped, {instead}"

    @property
    def why_no_conjugate_update(self) -> str:
        return "it needs a family's formulas, and a PyMC model gives only its density"

    def inward(self) -> UserMixture:
        structure = replace(self.structure, unbounded=None, flat=False)
        return replace(self, prior=SAMPLERS_PRIOR, structure=structure)

    def symmetric(self, cells: Cells) -> UserMixture:
        """With all the labels exchangeable that the likelihood treats alike."""
        if self.why_no_mle:
            return self
        return replace(self, structure=replace(self.structure, alike=tuple(self.structure.swaps)))

    def describe_prior(self) -> dict[str, str]:
        return self.structure.priors

    def log_kernels(self, cells: Cells, params: Params) -> Array:
        return self.family.terms(self.packing.pack(params), cells)[0]

    def log_weights(self, cells: Cells, params: Params) -> Array:
        return self.family.terms(self.packing.pack(params), cells)[1]

    def log_joint(self, cells: Cells, params: Params) -> Array:
        return self.family.terms(self.packing.pack(params), cells).sum(axis=0)

    @np.errstate(all="ignore")
    def m_step(
        self, cells: Cells, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        family, batch, ends = self.family, shares.shape[:-2], []
        shares, pooled = shares.reshape(-1, *shares.shape[-2:]).mT, family.coordinates.pooled
        prior = NO_PRIOR if prior is None else prior
        if current is None:
            for own in shares * (family.pooled_log_densities > IMPOSSIBLE):
                surface = family.surface(prior, shares=own).pulled_to(pooled)
                ends.append(surface.uphill(pooled, ROUGH_GAIN))
            return self._params(ends, batch)
        for point, own in zip(self._points(current), np.nan_to_num(shares), strict=True):
            surface = family.surface(prior, shares=own)
            end = surface.uphill(point, ROUGH_GAIN)
            if (end == point).all():  # near the maximum, every digit counts
                end = surface.uphill(point)
                end = surface.probe(end) if surface.steep(end).any() else end
            ends.append(end)
        return self._params(ends, batch)

    @property
    def finisher(self) -> Finisher:
        return self._finish

    def _finish(self, cells: Cells, params: Params, with_prior: bool) -> tuple[Params, Array]:
        prior, points = self.prior * with_prior, self._points(params)
        counts = np.broadcast_to(cells.counts, (len(points), len(cells)))
        ends, checked = maxima.climb(self.family, points, prior, counts)
        return self._params(ends, checked.shape), checked

    def degenerate(self, cells: Cells, params: Params, with_prior: bool) -> NDArray[np.bool_]:
        prior, points = self.prior * with_prior, self._points(params)
        runs = zip(points, np.broadcast_to(cells.counts, (len(points), len(cells))), strict=True)
        return np.array([spikes.degenerate(self.family, x, prior, counts) for x, counts in runs])

    def tight_clusters(self, cells: Cells, params: Params, log_marginal: Array) -> list[Array]:
        """The model cannot be fitted to a few neighbours. Reseeded starts find such clusters."""
        return []

    @np.errstate(all="ignore")
    def draw_given(
        self,
        cells: Cells,
        shares: Array,
        rng: np.random.Generator,
        size: int = 1,
        near: Params | None = None,
    ) -> Params:
        family, batch, drawn = self.family, shares.shape[:-2], []
        shares, coordinates = shares.reshape(-1, *shares.shape[-2:]).mT, family.coordinates
        points = (
            np.tile(coordinates.pooled, (len(shares), 1)) if near is None else self._points(near)
        )
        points = np.where(coordinates.linear, points, np.maximum(points, OFF_EDGE))
        for point, own in zip(points, shares, strict=True):
            surface = family.surface(SAMPLERS_PRIOR, shares=own)
            # On the sampler's scale a peak is off every edge; but a funnel has none to climb to.
            peak = point if self.structure.hierarchy else surface.uphill(point, ROUGH_GAIN / 10)
            widths = np.minimum(surface.widths(peak), coordinates.units)
            drawn.append([surface.scattered(peak, widths, rng) for _ in range(size)])
        return self._params(np.swapaxes(drawn, 0, 1), (size, *batch))

    def _in_rows(self, cells: Cells) -> tuple[Array, Indices]:
        """The covariates of rows that can stand for these cells, and each cell's place in them."""
        numbers = cells.statistics[:, 0].astype(np.intp)
        if (numbers == NEW).any():
            return cells.statistics[:, 1:], np.arange(len(cells))
        # The model draws for its own rows, so a cell that is repeated takes those in turn.
        order, sizes = np.argsort(numbers, kind="stable"), self.data.counts.astype(np.intp)
        turns = np.argsort(order) - np.searchsorted(numbers[order], numbers)
        places = (sizes.cumsum() - sizes)[numbers] + turns % sizes[numbers]
        return self.family.graph.own_covariates, np.argsort(self.data.row_cells, kind="stable")[
            places
        ]

    def simulate(
        self, params: Params, cells: Cells, rng: np.random.Generator, hidden: Indices | None = None
    ) -> Simulated:
        covariates, rows = self._in_rows(cells)
        vector = self.family.within_limits(self.packing.pack(params))
        outcomes = self.family.graph.simulate(vector, covariates, rng)
        if hidden is None:
            hidden = categorical(np.exp(self.log_weights(cells, params)).T, rng)
        return Simulated(outcomes[rows, hidden], hidden)

    def row_means(self, cells: Cells, params: Params) -> Array:
        vectors, covariates = self.packing.pack(params), cells.statistics[:, 1:]
        return self.family.graph.row_terms(vectors, cells.values, covariates)[2].mT

    def log_likelihood_of(self, new: Simulated, params: Params, cells: Cells) -> float:
        return float(self._logs_of(new, self.packing.pack(params)[None], cells).sum())

    @np.errstate(all="ignore")
    def _logs_of(self, new: Simulated, vectors: Array, cells: Cells) -> Array:
        (covariates, rows), outcomes = self._in_rows(cells), self.data.by_observation()
        outcomes[rows] = new.values
        vectors = self.family.within_limits(vectors)
        joint = self.family.graph.row_terms(vectors, outcomes, covariates)[:2].sum(axis=0)
        return np.logaddexp.reduce(joint[:, rows], axis=-1)

    @property
    def outcome_shape(self) -> tuple[int, ...]:
        return (-1, *self.family.observed_shape[1:])

    @property
    def dims(self) -> dict[str, tuple[str | None, ...]]:
        return {**self.family.dims, **{each.name: each.dims for each in self.packing.parameters}}

    @property
    def coords(self) -> dict[str, tuple[Any, ...]]:
        return {**self.packing.coords, **self.family.labels}  # the user's may be numbers

    def deterministics(self, params: Params) -> Params:
        return self.family.graph.deterministics(self._wrapped(params))

    def prior_terms(self, params: Params) -> Params:
        return self.family.graph.log_priors(self._wrapped(params))

    def _wrapped(self, params: Params) -> Array:
        """As vectors, with each angle back in the range of its prior."""
        vectors = self.packing.pack(params)
        return np.where(self.family.angles, self.family.within_limits(vectors), vectors)

    def draw_prior(self, cells: Cells, size: int, rng: np.random.Generator) -> Params:
        return self.packing.unpack(self.family.graph.draw_prior(size, rng))

    def information(self, cells: Cells, params: Params, with_prior: bool) -> Information:
        prior = self.prior * with_prior
        return maxima.information(self.family, self._points(params)[0], prior, cells.counts)

    @np.errstate(all="ignore")
    def is_smooth(self, cells: Cells, mode: Params) -> bool:
        return not self.has_mode(cells) or self.information(cells, mode, True).smooth

    def unbounded(self, cells: Cells, params: Params) -> NDArray[np.bool_]:
        return self.touched(maxima.runaways(self.family, self._points(params)[0], cells.counts))

    @cached_property
    def exchangeable(self) -> list[Indices]:
        return self._groups(self.structure.alike)

    @cached_property
    def sortable(self) -> list[Indices]:
        return self._groups(self.structure.alike + self.structure.unnamed)

    def _groups(self, pairs: tuple[tuple[int, int], ...]) -> list[Indices]:
        groups: list[list[int]] = []
        for k in range(self.components):
            fitting = (g for g in groups if all((j, k) in pairs for j in g))
            if group := next(fitting, None):
                group.append(k)
            else:
                groups.append([k])
        return [np.array(group) for group in groups]

    def needs_matching(self, like: Params) -> bool:
        return True

    def features(self, params: Params, like: Params) -> Array:
        """The responsibilities, by which Stephens (2000) matches components."""
        cells = self.cells(self.data).subset(spaced(len(self.data.counts), MATCHED_CELLS))
        return softmax(self.log_joint(cells, params), axis=-2) * np.sqrt(cells.counts)

    def jacobian(self, cells: Cells, rng: np.random.Generator) -> Jacobian:
        family, size = self.family, self.dimension
        point, units = family.generic_points(1)[0], family.coordinates.units

        def moved(steps: Array) -> Array:
            return family.to_vectors(point + steps * units)

        def batches() -> Iterator[tuple[Array, float]]:
            yield self._scores(cells, point, rng), 1e-11  # these usually show full rank
            # A coordinate that moves the edge of the support shows in no gradient.
            here, far = family.expect(point), LONGEST_STEP * np.diag(units)
            there = family.expect(point + np.array([far, -far]))
            moves = (there.log_densities > IMPOSSIBLE) != (here.log_densities > IMPOSSIBLE)
            yield np.eye(size)[moves.any(axis=(0, 2, 3))], 1e-11
            nudged = moved(np.vstack([0 * point, 1e-5 * np.eye(size), -1e-5 * np.eye(size)]))
            up, down = np.split(self.predictions(cells, self.packing.unpack(nudged))[1:], 2)
            gradients = (up - down).T / 2e-5 / up.shape[1] ** 0.5
            yield np.nan_to_num(gradients, posinf=0, neginf=0), NUMERICAL_ROUNDING

        return Jacobian(batches(), moved)

    @np.errstate(all="ignore")
    def has_full_rank_at(self, cells: Cells, params: Params) -> bool:
        scores = self._scores(cells, self._points(params)[0], np.random.default_rng(0))
        return np.linalg.matrix_rank(scores, rtol=NUMERICAL_ROUNDING) == self.dimension

    def _scores(self, cells: Cells, point: Array, rng: np.random.Generator) -> Array:
        """The Jacobian's rows for the data's own outcomes, mixed by random counts."""
        counts = rng.normal(size=(self.dimension + 5, len(cells))) / len(cells) ** 0.5
        gradients = np.array([self.family.expect(point, counts=each).gradient for each in counts])
        return np.nan_to_num(gradients * self.family.coordinates.units)

    def predictions(self, cells: Cells, maxima: Params) -> Array:
        if not self.family.simulates:
            return np.logaddexp.reduce(self.log_joint(cells, maxima), axis=-2)
        rows, vectors, rng = cells.expanded(), self.packing.pack(maxima), np.random.default_rng(0)
        repeats = range(min(1 + 50 * self.dimension // len(rows), 50))
        drawn = (self.simulate(select(maxima, 0), rows, rng) for _ in repeats)
        return np.hstack([self._logs_of(each, vectors, rows) for each in drawn])
