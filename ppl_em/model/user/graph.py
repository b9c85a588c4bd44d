"""What can be computed of a user's model. `bayes/` compiles it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np
from scipy.special import softmax

from ppl_em.data.observations import Array, Indices
from ppl_em.errors import InputError
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.parameters import Params

# The weights, 0 or 1, of the log prior and of the log Jacobian.
NO_PRIOR, PRIOR, SAMPLERS_PRIOR = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]])


def needs_the_model(*_: Any) -> NoReturn:
    raise InputError("this needs the PyMC model, which saved results do not hold; fit it again")


@dataclass(eq=False)
class Graph:
    """What can be computed of a user's model. As it stands here, that is only what was saved."""

    # From (point, counts, fixed shares, with_prior, with_jacobian), the fields of an `Evaluation`.
    evaluate: ClassVar[Callable[..., Any]] = needs_the_model

    row_cells: ClassVar[Indices]
    trimmed_outcomes: ClassVar[Array]  # one number for each row, with the tails drawn in

    @cached_property
    def summaries(self) -> dict[int, Array]:
        """What `summarise` has given, by a hash of the vector."""
        return {}

    def forward(self, vectors: Array) -> Array:
        """Vectors (n, entry) as points."""
        needs_the_model()

    def backward(self, points: Array) -> Array:
        needs_the_model()

    def summarise(self, vectors: Array) -> Array:
        """K weights, K means and the overall mean, or NaN, averaged over the rows: (n, 2K + 1)."""
        needs_the_model()

    def covariates(self, other_rows: bool) -> dict[str, Array]:
        """Each `pm.Data` with an entry for each row. For other rows, these must be all there is."""
        needs_the_model()

    def row_terms(self, vectors: Array, outcomes: Array, covariates: Array) -> Array:
        """For any rows, the log densities, log weights and means or NaN: (3, n, row, K)."""
        needs_the_model()

    def derived(self, vectors: Array) -> tuple[Params, Params]:
        """The Deterministics, and each free variable's log prior, for vectors (n, entry)."""
        needs_the_model()

    def draw_prior(self, size: int, rng: np.random.Generator) -> Array | None:
        """At most `size` vectors; None if a prior, such as a flat one, cannot be drawn from."""
        needs_the_model()

    def simulate(self, vector: Array, covariates: Array, rng: np.random.Generator) -> Array:
        """An outcome from every component: (row, K, column)."""
        needs_the_model()


class Evaluation(NamedTuple):
    """The model at each of a batch of points."""

    objective: Array  # the log-likelihood of the counts, Q for the fixed shares, and the prior
    gradient: Array
    log_densities: Array  # (run, cell, K)
    log_weights: Array  # (run, cell, K)

    @property
    def responsibilities(self) -> Array:
        return softmax(np.fmax(self.log_densities + self.log_weights, LOG_ZERO), axis=-1)


def side_by_side(arrays: Iterable[Array], rows: int) -> Array:
    return np.hstack([np.empty((rows, 0)), *(each.reshape(rows, -1) for each in arrays)])
