"""A user's model as a family: its E-step, its Q function and its draws."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Indices
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO, Family, Totals, Words
from ppl_em.model.parameters import Packing, Parameter, Params
from ppl_em.model.user.graph import (
    NO_PRIOR,
    PRIOR,
    Evaluation,
    Graph,
    needs_the_model,
    pick,
)

FURTHEST = 69.0  # a transformed coordinate this large is 1e-30 from its edge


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
    coupled: NDArray[np.bool_]  # (coordinate, coordinate): where Q's Hessian is not always zero

    @cached_property
    def groups(self) -> Indices:
        """Coordinates in a group touch no slope in common, so one nudge serves them all."""
        clash, groups = self.coupled @ self.coupled, np.full(len(self.coupled), -1)
        for each, others in enumerate(clash):
            groups[each] = min(set(range(len(groups))) - set(groups[others]))
        return groups


@dataclass(frozen=True, eq=False, kw_only=True)
class UserFamily(Family):
    """The components and their weights together. A cell's only statistic is its number."""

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
    simulates: bool  # type: ignore[misc]

    name = "PyMC"
    outcome_columns = slice(None)
    # The model has no closed form for these.
    log_kernel = maximise = draw = needs_the_model  # type: ignore[assignment]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.packed.parameters

    @np.errstate(all="ignore")
    def to_points(self, vectors: Array) -> Array:
        """With any entry that lies on an edge moved just inside."""
        lower, upper = self.packed.bounds
        low, high = (1e-30 + 1e-15 * np.nan_to_num(abs(x), posinf=0) for x in (lower, upper))
        inside = np.clip(vectors, lower + low, upper - high).reshape(-1, len(lower))
        points = self.within_range(self.graph.forward(inside))
        return points.reshape(*vectors.shape[:-1], points.shape[-1])

    def within_range(self, points: Array) -> Array:
        return np.where(self.coordinates.linear, points, np.clip(points, -FURTHEST, FURTHEST))

    @np.errstate(all="ignore")
    def to_vectors(self, points: Array) -> Array:
        vectors = self.graph.backward(points.reshape(-1, points.shape[-1]))
        return vectors.reshape(*points.shape[:-1], vectors.shape[-1])

    def expect(self, points: Array, counts: Array, prior: Array) -> Evaluation:
        """The E-step. `prior` is NO_PRIOR, PRIOR or SAMPLERS_PRIOR."""
        held, terms = np.zeros(self.size), [*map(np.asarray, prior)]
        counts = np.array(np.broadcast_to(counts, (len(points), self.size[0])), order="C")
        pairs = zip(np.ascontiguousarray(points), counts, strict=True)
        each = [self.graph.evaluate(point, own, held, *terms) for point, own in pairs]
        return Evaluation(*map(np.array, zip(*each, strict=True)))

    @cached_property
    def pooled_log_densities(self) -> Array:
        """Where every component fits all the rows: (cell, K)."""
        return self.expect(self.coordinates.pooled[None], np.zeros(1), NO_PRIOR).log_densities[0]

    def at_shares(self, points: Array, shares: Array, prior: Array) -> Evaluation:
        """As `expect`, but Q and its gradient are for these shares (run, cell, K)."""
        none, terms = np.zeros(self.size[0]), [*map(np.asarray, prior)]
        pairs = zip(np.ascontiguousarray(points), np.ascontiguousarray(shares), strict=True)
        each = [self.graph.evaluate(point, none, own, *terms) for point, own in pairs]
        return Evaluation(*map(np.array, zip(*each, strict=True)))

    def q(self, points: Array, shares: Array, prior: Array) -> tuple[Array, Array]:
        """Q and its gradient at points (run, ..., coordinate), for shares (run, cell, K)."""
        none, terms = np.zeros(self.size[0]), [*map(np.asarray, prior)]
        rows = np.ascontiguousarray(points).reshape(len(points), -1, points.shape[-1])
        each = [
            self.graph.evaluate(point, none, held, *terms)[1:3]
            for own, held in zip(rows, np.ascontiguousarray(shares), strict=True)
            for point in own
        ]
        gradients, values = map(np.array, zip(*each, strict=True))
        return values.reshape(points.shape[:-1]), gradients.reshape(points.shape)

    @np.errstate(all="ignore")
    def scores(self, point: Array) -> Array:
        """How each log density changes with a small step in each coordinate: (K, n, cell)."""
        nudges = np.diag(1e-4 * self.coordinates.units)
        up, down = (self.expect(point + each, np.zeros(1), NO_PRIOR) for each in (nudges, -nudges))
        changes = np.broadcast_to(up.log_densities - down.log_densities, up.shares.shape)
        changes = np.nan_to_num(np.moveaxis(changes, -1, 0), posinf=0, neginf=0)
        return changes * (np.abs(changes).max(axis=-1, keepdims=True) > 1e-10)  # not only rounding

    def split_scores(self, params: Params, cells: Cells) -> list[Array]:
        return [self.scores(self.to_points(self.packed.pack(params)))]

    def generic_points(self, count: int) -> Array:
        """Plausible points with no coincidence among their values."""
        coordinates = self.coordinates
        noise = np.random.default_rng(0).uniform(-1, 1, (count, len(coordinates.units)))
        points = coordinates.pooled + noise * coordinates.units
        for _ in range(10):  # nearer, where a parameter has a limit that no transform knows of
            valid = self.expect(points, np.ones(1), PRIOR).objective > LOG_ZERO / 2
            points = np.where(valid[:, None], points, (points + coordinates.pooled) / 2)
        return points

    def summaries(self, params: Params) -> Array:
        """As `Graph.summarise`, but each is worked out once: (..., 2K + 1)."""
        vectors, known = self.packed.pack(params), self.graph.summaries
        rows = vectors.reshape(-1, vectors.shape[-1])
        keys = [int.from_bytes(blake2b(row.tobytes(), digest_size=7).digest()) for row in rows]
        if new := [place for place, key in enumerate(keys) if key not in known]:
            with np.errstate(all="ignore"):
                found = self.graph.summarise(rows[new])
            known.update(zip([keys[place] for place in new], found, strict=True))
        return np.reshape([known[key] for key in keys], (*vectors.shape[:-1], 2 * self.size[1] + 1))

    def mean(self, params: Params) -> Array:
        return self.summaries(params)[..., self.size[1] : -1]

    def totals(self, statistics: Array, shares: Array) -> Totals:
        return {}

    def outcome(self, values: Array) -> Array:
        return values.mean(axis=-1) if not self.discrete else values.sum(axis=-1)

    def as_points(self, values: Array) -> Array:
        return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)

    def simulate(self, vectors: Array, rng: np.random.Generator) -> Array:
        """A new outcome for each row, from each vector: (n, row, column)."""
        return np.concatenate(
            [pick(*self.graph.simulate(each[None], rng), rng) for each in vectors]
        )
