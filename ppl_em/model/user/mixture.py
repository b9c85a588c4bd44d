"""A user's model as a mixture."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import UNKNOWN, Array, Data, Indices
from ppl_em.errors import InputError
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.derivatives import NUMERICAL_ROUNDING, representable
from ppl_em.model.family import LOG_ZERO, nested
from ppl_em.model.mixture import Information, Jacobian, Mixture, Simulated
from ppl_em.model.parameters import Params, Support
from ppl_em.model.user import spikes
from ppl_em.model.user.family import UserFamily, UserPacking
from ppl_em.model.user.graph import NO_PRIOR, SAMPLERS_PRIOR, Evaluation
from ppl_em.model.user.m_step import draw_near, maximise, newton_step

ROUGH_GAIN = 0.5  # in Q: a start within about a standard error is near enough
POINTS_AT_ONCE = 16  # each gives all the model's cells, however few are wanted
TRACE = 1e-9  # of every cell in every component's share, which keeps a start off the edges


@dataclass(frozen=True, eq=False)
class Structure:
    """What reading the model showed of its components and its prior."""

    describes: NDArray[np.bool_]  # as in `Mixture`
    # For each pair that the likelihood treats alike: vector @ [:-1] + [-1] exchanges them.
    swaps: dict[tuple[int, int], Array] = field(default_factory=dict)
    alike: tuple[tuple[int, int], ...] = ()  # the pairs that the prior treats alike as well
    by_rank: bool = True  # whether one mean tells a component from the others
    flat: bool = False
    unbounded: str | None = None  # where the posterior density has no limit, in words
    hierarchy: str | None = None  # a variable that only priors depend on, in words
    priors: dict[str, str] = field(default_factory=dict)  # as PyMC prints them
    text: str = ""  # the whole model, likewise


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
    def movable(self) -> NDArray[np.bool_]:
        return np.ones(len(self.packing.entries), dtype=bool)

    @cached_property
    def describes(self) -> NDArray[np.bool_]:
        return self.structure.describes

    @cached_property
    def own_entries(self) -> NDArray[np.bool_]:
        """Those that describe one component and no other: (K, entry)."""
        return self.describes & (self.describes.sum(axis=0) == 1)

    def weights(self, params: Params) -> Array:
        return self.family.summaries(params)[..., : self.components]

    def overall(self, params: Params, origin: Array | float = 0.0) -> Array:
        return self.family.summaries(params)[..., -1] - origin

    def permute(self, params: Params, order: Indices) -> Params:
        vectors = self.packing.pack(params)
        current = np.broadcast_to(np.arange(self.components), order.shape).copy()
        for (j, k), swap in sorted(self.structure.swaps.items()):
            due = (current[..., k] == order[..., j])[..., None]
            vectors = np.where(due, vectors @ swap[:-1] + swap[-1], vectors)
            current[..., [j, k]] = np.where(due, current[..., [k, j]], current[..., [j, k]])
        return self.packing.unpack(vectors)

    def read(self, data: Any, like: Data | None = None) -> Data:
        if data is not self.data:
            raise InputError("a PyMC model holds its own rows; for others, change it and fit again")
        return data

    def cells(self, data: Data, *, keep_empty: bool = False) -> Cells:
        numbers = np.arange(len(self.read(data).counts), dtype=float)[:, None]
        labels = np.full(len(numbers), UNKNOWN)
        return Cells(data.values, data.counts, labels, numbers, np.zeros(len(numbers)), False)

    def log_prior(self, params: Params) -> Array:
        points = self.family.to_points(self.packing.pack(params))
        nothing = np.zeros((1, *self.family.size))
        return self.family.q(points[None], nothing, self.prior)[0][0]

    @property
    def flat(self) -> bool:
        return self.structure.flat

    def has_mode(self, cells: Cells) -> bool:
        return not self.structure.unbounded

    @property
    def why_no_mle(self) -> str | None:
        reason = self.structure.hierarchy
        return reason and f"{reason}, so the priors cannot be dropped, and EM finds the MAP"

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

    def _each(self, cells: Cells, params: Params, term: Callable[[Evaluation], Array]) -> Array:
        """A term of the E-step for some of the model's cells: (..., K, cell)."""
        points = self.family.to_points(self.packing.pack(params))
        flat, wanted, terms = points.reshape(-1, points.shape[-1]), cells.statistics[:, 0], []
        for first in range(0, len(flat), POINTS_AT_ONCE):
            at = self.family.expect(flat[first : first + POINTS_AT_ONCE], np.zeros(1), NO_PRIOR)
            terms.append(np.maximum(term(at), LOG_ZERO)[:, wanted.astype(np.intp)].mT)
        return np.concatenate(terms).reshape(*points.shape[:-1], -1, len(wanted))

    def log_kernels(self, cells: Cells, params: Params) -> Array:
        return self._each(cells, params, lambda at: at.log_densities)

    def log_joint(self, cells: Cells, params: Params) -> Array:
        return self._each(cells, params, lambda at: at.log_densities + at.log_weights)

    def m_step(
        self, cells: Cells, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        family, batch = self.family, shares.shape[:-2]
        shares = shares.reshape(-1, *shares.shape[-2:]).mT
        prior = NO_PRIOR if prior is None else prior
        if current is None:
            possible = family.pooled_log_densities > LOG_ZERO / 2
            points = self._points(None, len(shares))
            points = maximise(family, points, (shares + TRACE) * possible, prior, ROUGH_GAIN)
        else:
            points = self._points(current, len(shares))
            at = family.at_shares(points, shares, prior)
            stepped = newton_step(family, points, at.q, at.gradient, shares, prior)[0]
            points = np.where(spikes.collapsed(family, at)[:, None], points, stepped)
        return self.packing.unpack(family.to_vectors(points).reshape(*batch, -1))

    def _points(self, params: Params | None, runs: int) -> Array:
        """In free coordinates, (run, coordinate); for no parameters, those of the pooled fit."""
        if params is None:
            return np.tile(self.family.coordinates.pooled, (runs, 1))
        return self.family.to_points(self.packing.pack(params)).reshape(runs, -1)

    def degenerate(self, cells: Cells, params: Params, with_prior: bool) -> NDArray[np.bool_]:
        points = self.family.to_points(self.packing.pack(params))
        at = self.family.expect(points, cells.counts, self.prior if with_prior else NO_PRIOR)
        return spikes.degenerate(self.family, at, with_prior)

    def tight_clusters(self, cells: Cells, params: Params, log_marginal: Array) -> list[Array]:
        """The model cannot be fitted to a few neighbours, so each component's core is tried."""
        if self.family.discrete:
            return []
        cores = []
        for joint in self.log_joint(cells, params):
            order, core = joint.argsort(), np.zeros(len(cells))
            reached = (cells.counts * np.exp(joint - log_marginal))[order].cumsum()
            core[order[reached > reached[-1] / 2]] = 1
            cores.append(core)
        return cores

    def draw_given(
        self,
        cells: Cells,
        shares: Array,
        rng: np.random.Generator,
        size: int = 1,
        near: Params | None = None,
    ) -> Params:
        batch, shares = shares.shape[:-2], shares.reshape(-1, *shares.shape[-2:]).mT
        drawn = draw_near(self.family, self._points(near, len(shares)), shares, rng, size)
        return self.packing.unpack(self.family.to_vectors(drawn).reshape(size, *batch, -1))

    def simulate(
        self, params: Params, cells: Cells, rng: np.random.Generator, hidden: Indices | None = None
    ) -> Simulated:
        rows = self._own_rows(cells)
        outcomes, weights = self.family.graph.simulate(self.packing.pack(params)[None], rng)
        hidden = categorical(weights[0, rows], rng) if hidden is None else hidden
        return Simulated(outcomes[0, rows, hidden], hidden)

    def log_likelihood_of(self, new: Simulated, params: Params, cells: Cells) -> float:
        rows, outcomes = self._own_rows(cells), self.data.by_observation()
        outcomes[rows] = new.values
        logs = self.family.graph.log_marginal(self.packing.pack(params), outcomes)
        return float(logs[rows].sum())

    def _own_rows(self, cells: Cells) -> Indices:
        """The model draws for its own rows, so a cell that is repeated takes those in turn."""
        numbers, sizes = cells.statistics[:, 0].astype(np.intp), self.data.counts.astype(np.intp)
        order = np.argsort(numbers, kind="stable")
        turns = np.argsort(order) - np.searchsorted(numbers[order], numbers)
        places = (sizes.cumsum() - sizes)[numbers] + turns % sizes[numbers]
        return np.argsort(self.data.row_cells, kind="stable")[places]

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
        return self._derived(params)[0]

    def prior_terms(self, params: Params) -> Params:
        return self._derived(params)[1]

    def _derived(self, params: Params) -> list[Params]:
        vectors, batch = self.packing.pack(params), self.packing.batch(params)
        return [
            {name: value.reshape(batch + value.shape[1:]) for name, value in each.items()}
            for each in self.family.graph.derived(vectors.reshape(-1, vectors.shape[-1]))
        ]

    def draw_prior(self, cells: Cells, size: int, rng: np.random.Generator) -> Params:
        """At most `size` draws; none from a prior, such as a flat one, that has none to give."""
        vectors = self.family.graph.draw_prior(size, rng)
        none = np.empty((0, len(self.packing.entries)))
        return self.packing.unpack(none if vectors is None else vectors)

    def information(self, cells: Cells, params: Params, with_prior: bool) -> Information:
        """From differences of the exact gradient: Q's is the complete information."""
        family, counts = self.family, self.data.counts
        prior = self.prior if with_prior else NO_PRIOR
        point = family.to_points(self.packing.pack(params))
        shares = family.expect(point[None], counts, prior).shares
        steps = family.coordinates.units
        for length in (1e-6, 1e-3):  # the first pass only finds a standard error for the second
            steps = representable(point, length * steps)
            nudged = point + np.array([1, -1])[:, None, None] * np.diag(steps)
            up, down = family.q(nudged[None], shares, prior)[1][0]
            complete = (down - up) * steps / 2
            steps = np.fmin(steps / np.sqrt(np.abs(np.diag(complete))), family.coordinates.units)
        up, down = (
            [family.expect(x[None], counts, prior).gradient[0] for x in side] for side in nudged
        )
        observed = np.subtract(down, up) * np.diag(nudged[0] - nudged[1]) / 4
        directions = np.subtract(*family.to_vectors(nudged)).T / 2
        # Along a coordinate that has run to its end, nothing changes any more.
        inside = np.diag(complete) > 1e-6 * length**2
        complete, observed = ((m + m.T)[inside][:, inside] / 2 for m in (complete, observed))
        complete, observed = complete / length**2, observed / length**2
        return Information(directions[:, inside] / length, complete, complete - observed)

    @cached_property
    def exchangeable(self) -> list[Indices]:
        groups: list[list[int]] = []
        for k in range(self.components):
            fitting = (g for g in groups if all((j, k) in self.structure.alike for j in g))
            if group := next(fitting, None):
                group.append(k)
            else:
                groups.append([k])
        return [np.array(group) for group in groups]

    def needs_matching(self, like: Params) -> bool:
        if not self.structure.by_rank:
            return True
        vector, (lower, upper) = self.packing.pack(like), self.packing.bounds
        for group in self.exchangeable:
            own = [np.flatnonzero(each) for each in self.own_entries[group]]
            located, spread = np.isinf(lower[own]), (lower[own] == 0) & np.isinf(upper[own])
            if located[0].any() and spread[0].any():
                pair = vector[own][:, [located[0].argmax(), spread[0].argmax()]]
                if nested(*pair.T):
                    return True
        return False

    def features(self, params: Params, like: Params) -> Array:
        packing, own = self.packing, self.own_entries
        (lower, upper), typical = packing.bounds, packing.ranges[2]
        vectors, centre = packing.pack(params), packing.pack(like)
        logs = np.log(np.maximum(vectors, 1e-300))
        points = np.zeros((*vectors.shape[:-1], len(own), own.sum(axis=1).max()))
        for group in self.exchangeable:
            at = np.array([np.flatnonzero(each) for each in own[group]])
            values = (vectors[..., at] - centre[at].mean(axis=0)) / typical[at].mean(axis=0)
            positive = (lower[at] == 0) & np.isinf(upper[at])
            points[..., group, : at.shape[1]] = np.where(positive, logs[..., at], values)
        return points

    def jacobian(self, cells: Cells, rng: np.random.Generator) -> Jacobian:
        family, size = self.family, self.dimension
        point, units = family.generic_points(1)[0], family.coordinates.units

        def moved(steps: Array) -> Array:
            return family.to_vectors(point + steps * units)

        def batches() -> Iterator[tuple[Array, float]]:
            # The data's own outcomes usually show full rank. Random counts mix the Jacobian's rows.
            counts = rng.normal(size=(size + 5, len(cells))) / len(cells) ** 0.5
            slopes = family.expect(np.tile(point, (size + 5, 1)), counts, NO_PRIOR).gradient
            yield np.nan_to_num(slopes * units), 1e-11
            nudged = moved(1e-5 * np.vstack([np.eye(size), -np.eye(size)]))
            if (logs := self._simulated_logs(family.to_vectors(point), nudged)) is not None:
                slopes = (logs[:size] - logs[size:]).T / 2e-5 / logs.shape[1] ** 0.5
                yield np.nan_to_num(slopes), NUMERICAL_ROUNDING

        return Jacobian(batches(), moved)

    def predictions(self, cells: Cells, maxima: Params) -> Array:
        vectors = self.packing.pack(maxima)
        if (logs := self._simulated_logs(vectors[0], vectors)) is not None:
            return logs
        return np.logaddexp.reduce(self.log_joint(cells, maxima), axis=-2)

    def _simulated_logs(self, source: Array, vectors: Array) -> Array | None:
        """Each vector's log densities of outcomes drawn from `source`, if any can be drawn."""
        family, rows = self.family, len(self.data.row_cells)
        if not family.simulates:
            return None
        repeats = np.tile(source, (min(1 + 50 * self.dimension // rows, 50), 1))
        outcomes = family.simulate(repeats, np.random.default_rng(0))
        return np.array(
            [np.hstack([family.graph.log_marginal(v, y) for y in outcomes]) for v in vectors]
        )
