"""What can be computed of a user's model. `bayes/` compiles it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.categorical import categorical
from ppl_em.model.parameters import Params

# The weights, 0 or 1, of the log prior and of the log Jacobian.
NO_PRIOR, PRIOR, SAMPLERS_PRIOR = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]])


def needs_the_model(*_: Any) -> NoReturn:
    raise InputError("this needs the PyMC model, which saved results do not hold; fit it again")


@dataclass(eq=False)
class Graph:
    """What can be computed of a user's model. As it stands here, that is only what was saved."""

    # From (point, counts, held shares, with_prior, with_jacobian), the fields of an `Evaluation`.
    evaluate: ClassVar[Callable[..., Any]] = needs_the_model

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
        """K weights, K means and the overall mean, each averaged over the rows: (n, 2K + 1)."""
        needs_the_model()

    def log_marginal(self, vector: Array, outcomes: Array) -> Array:
        """The log density of other outcomes (row, column) for the same rows."""
        needs_the_model()

    def derived(self, vectors: Array) -> tuple[Params, Params]:
        """The Deterministics, and each free variable's log prior, for vectors (n, entry)."""
        needs_the_model()

    def draw_prior(self, size: int, rng: np.random.Generator) -> Array | None:
        """At most `size` vectors; None if a prior, such as a flat one, cannot be drawn from."""
        needs_the_model()

    def simulate(self, vectors: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """An outcome from every component (n, row, K, column), and the weights (n, row, K)."""
        needs_the_model()


class Evaluation(NamedTuple):
    """The model at each of a batch of points."""

    objective: Array  # the log-likelihood, and the log prior if that was asked for
    gradient: Array  # of both the objective and Q
    q: Array  # Σ shares · log joint, and the log prior likewise
    shares: Array  # (run, cell, K): counts × responsibilities
    log_densities: Array  # (run, cell, K)
    log_weights: Array  # (run, cell or 1, K)


def pick(outcomes: Array, weights: Array, rng: np.random.Generator) -> Array:
    """Of what `Graph.simulate` gave, keep the outcome of one component for each row."""
    hidden = categorical(weights, rng)
    return np.take_along_axis(outcomes, hidden[..., None, None], axis=-2)[..., 0, :]
