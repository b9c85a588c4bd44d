"""What can be computed of a user's model. `bayes/` compiles it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.family import LOG_ZERO

# The weights, 0 or 1, of the log prior and of the log Jacobian.
NO_PRIOR, PRIOR, SAMPLERS_PRIOR = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]])


@dataclass(eq=False)
class Graph:
    """The part that is saved. `bayes.user_graph.PyMCGraph` adds all that needs the model."""

    @cached_property
    def summaries(self) -> dict[int, Array]:
        """What `summarise` has given, by a hash of the vector."""
        return {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Python's own questions, as when it copies
            raise AttributeError(name)
        raise InputError("this needs the PyMC model, which saved results do not hold; fit it again")


class Evaluation(NamedTuple):
    """The model at a point, or at each of a batch."""

    objective: Array  # the log-likelihood of the counts, Q for the fixed shares, and the prior
    gradient: Array
    log_densities: Array  # (..., cell, K)
    log_weights: Array  # (..., cell, K)

    @property
    def responsibilities(self) -> Array:
        return softmax(np.fmax(self.log_densities + self.log_weights, LOG_ZERO), axis=-1)


def side_by_side(arrays: Iterable[Array], rows: int) -> Array:
    return np.hstack([np.empty((rows, 0)), *(each.reshape(rows, -1) for each in arrays)])
