"""A user's model as a mixture."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import UNKNOWN, Array, Data, Indices
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, Support
from ppl_em.model.user.family import UserFamily, UserPacking
from ppl_em.model.user.graph import (
    SAMPLERS_PRIOR,
)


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

    def read(self, data: Any) -> Data:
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
