"""A user's model as a family: its E-step, its Q function and its draws."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO, Family, Totals, Words
from ppl_em.model.parameters import Packing, Parameter, Params
from ppl_em.model.user.ascent import IMPOSSIBLE, Surface
from ppl_em.model.user.graph import NO_PRIOR, PRIOR, Evaluation, Graph

FURTHEST = 69.0  # a transformed coordinate this large is 1e-30 from its edge
NEW = -1  # in place of a cell's number, for a row that the model does not hold
TURN = 2 * np.pi


@dataclass(frozen=True, eq=False)
class UserPacking(Packing):
    """The range and the unit of each entry are measured, as no family declares them."""

    ranges: Array  # (3, entry): the lower bound, the upper bound, and a typical scale

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return self.ranges[0], self.ranges[1]

    def parameter_scale(self, vector: Array) -> Array:
        lower, upper, typical = self.ranges
        distance = np.minimum(vector - lower, upper - vector)
        return np.where(np.isinf(lower) & np.isinf(upper), typical, distance)

    def units(self, vector: Array) -> Array:
        return np.maximum(self.parameter_scale(vector), 0.01 * self.ranges[2])


@dataclass(frozen=True, eq=False)
class Coordinates:
    """What the M-step knows of the free coordinates."""

    pooled: Array  # the point at which every component fits all the rows
    linear: NDArray[np.bool_]  # which coordinates are in the user's units, and not logs or the like
    units: Array
    # Only a model that is at hand needs these.
    limits: Array = field(default_factory=lambda: np.empty(0))  # the lowest and the highest
    in_likelihood: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))


@dataclass(frozen=True, eq=False, kw_only=True)
class UserFamily(Family):
    """The components and their weights together. A cell's statistics: its number, covariates."""

    graph: Graph
    packed: UserPacking
    coordinates: Coordinates
    size: tuple[int, int]  # cells and components
    observed_shape: tuple[int, ...]
    row_axes: int  # type: ignore[misc]  # how many of those axes run over the rows
    words: Words  # type: ignore[misc]
    discrete: bool  # type: ignore[misc]
    dims: dict[str, tuple[str | None, ...]]  # of the variables that the user gave some
    labels: dict[str, tuple[Any, ...]]  # along each of those dimensions

    name = "PyMC"
    outcome_columns = slice(None)
    log_kernel = maximise = draw = None  # type: ignore[assignment]  # `UserMixture` does these

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.packed.parameters

    @cached_property
    def simulates(self) -> bool:  # type: ignore[override]
        """A component may have a density alone."""
        vector = self.to_vectors(self.coordinates.pooled)
        try:
            self.graph.simulate(vector, self.graph.own_covariates, np.random.default_rng(0))
        except (NotImplementedError, ValueError):
            return False
        return True

    @np.errstate(all="ignore")
    def to_points(self, vectors: Array) -> Array:
        """With any entry that lies on an edge moved just inside."""
        lower, upper = self.packed.bounds
        low, high = (1e-30 + 1e-15 * np.nan_to_num(abs(x), posinf=0) for x in (lower, upper))
        inside = np.clip(vectors, lower + low, upper - high).reshape(-1, len(lower))
        points = np.clip(self.graph.forward(inside), *self.coordinates.limits)
        return points.reshape(*vectors.shape[:-1], points.shape[-1])

    @np.errstate(all="ignore")
    def to_vectors(self, points: Array) -> Array:
        vectors = self.graph.backward(points.reshape(-1, points.shape[-1]))
        return vectors.reshape(*points.shape[:-1], vectors.shape[-1])

    def within_limits(self, vectors: Array) -> Array:
        """On an edge itself a density may be NaN."""
        return self.to_vectors(self.to_points(vectors))

    @cached_property
    def angles(self) -> NDArray[np.bool_]:
        """The entries that a whole turn brings back to where they were."""
        vector = self.to_vectors(self.coordinates.pooled)
        back = self.within_limits(vector + TURN * np.eye(len(vector))).diagonal()
        return np.isinf(self.packed.bounds).all(axis=0) & (np.abs(back - vector) < 1e-9)

    def expect(
        self, points: Array, prior: Array = NO_PRIOR, counts: Array | float = 0.0
    ) -> Evaluation:
        """The E-step, at a point or a batch. `prior` is NO_PRIOR, PRIOR or SAMPLERS_PRIOR."""
        if points.ndim == 1:
            given = np.full(self.size[0], counts), np.zeros(self.size), prior
            return Evaluation(*self.graph.evaluate(points.copy(), *given))
        each = [self.expect(point, prior, counts) for point in points]
        return Evaluation(*map(np.array, zip(*each, strict=True)))

    def surface(
        self, prior: Array = NO_PRIOR, counts: Array | float = 0.0, shares: Array | float = 0.0
    ) -> Surface:
        """The log-likelihood of these counts, or Q for these shares (cell, K); with the prior."""
        given = np.full(self.size[0], counts), np.full(self.size, shares), prior

        def function(point: Array) -> tuple[float, Array]:
            value, gradient, *_ = self.graph.evaluate(point, *given)
            return float(value), gradient

        return Surface(function, self.coordinates.units, self.coordinates.limits)

    @cached_property
    def pooled_log_densities(self) -> Array:
        """Where every component fits all the rows: (cell, K)."""
        return self.expect(self.coordinates.pooled).log_densities

    def terms(self, vectors: Array, cells: Cells | None = None) -> Array:
        """The log densities and the log weights, by default of its own cells: (2, ..., K, cell)."""
        flat = vectors.reshape(-1, vectors.shape[-1])
        numbers = slice(None) if cells is None else cells.statistics[:, 0].astype(np.intp)
        if cells is not None and np.any(numbers == NEW):
            rows = cells.values, cells.statistics[:, 1:]
            terms = self.graph.row_terms(self.within_limits(flat), *rows)[:2]
        else:  # one at a time, as each gives all the cells, however few are wanted
            each = map(self.expect, self.to_points(flat))
            terms = np.stack([np.array(at[2:])[:, numbers] for at in each], axis=1)
        return np.fmax(terms.mT, LOG_ZERO).reshape(2, *vectors.shape[:-1], self.size[1], -1)

    def changes(self, vector: Array) -> Array:
        """What a small change in each entry does to the terms: (2, entry, K, cell)."""
        nudges = np.diag(1e-4 * self.packed.parameter_scale(vector))
        up, down = self.terms(vector + nudges), self.terms(vector - nudges)
        return np.where(np.isclose(up, down, 1e-12, 1e-12) | (up + down <= LOG_ZERO), 0, up - down)

    def split_scores(self, params: Params, cells: Cells) -> list[Array]:
        return [self.changes(self.packed.pack(params))[0].swapaxes(0, 1)]

    def generic_points(self, count: int) -> Array:
        """Plausible points with no coincidence among their values."""
        coordinates = self.coordinates
        noise = np.random.default_rng(0).uniform(-1, 1, (count, len(coordinates.units)))
        points = coordinates.pooled + noise * coordinates.units
        for _ in range(10):  # nearer, where a parameter has a limit that no transform knows of
            valid = self.expect(points, PRIOR, 1).objective > IMPOSSIBLE
            points = np.where(valid[:, None], points, (points + coordinates.pooled) / 2)
        return points

    def summaries(self, params: Params) -> Array:
        """As `Graph.summarise`, but each is worked out once: (..., 2K + 1)."""
        vectors, known = self.packed.pack(params), self.graph.summaries
        rows = vectors.reshape(-1, vectors.shape[-1])
        keys = [int.from_bytes(blake2b(row.tobytes(), digest_size=7).digest()) for row in rows]
        if new := [place for place, key in enumerate(keys) if key not in known]:
            with np.errstate(all="ignore"):
                found = self.graph.summarise(self.within_limits(rows[new]))
                found[~np.isfinite(found)] = np.nan
                means = found[:, self.size[1] : -1]
                if (lacking := np.isnan(means).any(axis=1)).any():
                    means[lacking] = [*map(self._centres, self.to_points(rows[new][lacking]))]
            known.update(zip([keys[place] for place in new], found, strict=True))
        return np.reshape([known[key] for key in keys], (*vectors.shape[:-1], 2 * self.size[1] + 1))

    def _centres(self, point: Array) -> Array:
        """Where there is no mean, a trimmed mean of the rows that each component explains."""
        shares = self.expect(point).responsibilities[self.graph.row_cells]
        return self.graph.trimmed_outcomes @ shares / (shares.sum(axis=0) + 1e-300)

    def mean(self, params: Params) -> Array:
        return self.summaries(params)[..., self.size[1] : -1]

    def totals(self, statistics: Array, shares: Array) -> Totals:
        return {}

    def outcome(self, values: Array) -> Array:
        return values.mean(axis=-1) if not self.discrete else values.sum(axis=-1)

    def as_points(self, values: Array) -> Array:
        values = np.clip(values, *np.quantile(values, [0.02, 0.98], axis=0))  # tails may be heavy
        return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
