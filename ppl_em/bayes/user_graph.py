"""A user's PyMC model as numerical functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import reseed_rngs, rewrite_pregrad
from pytensor.graph.replace import clone_replace, vectorize_graph

from ppl_em.bayes.user_evaluation import Logs, evaluation
from ppl_em.bayes.user_terms import Terms, frozen, interpreted, on_rows, refuse, row_constants
from ppl_em.data.observations import Array, Indices, distinct_rows
from ppl_em.model.parameters import Params
from ppl_em.model.user import Graph


class PyMCGraph(Graph):
    def __init__(self, terms: Terms) -> None:
        self.terms, self.rows = terms, int(np.prod(terms.batch))
        self._vector = pt.tensor(shape=(sum(each.size for each in terms.initial),))
        entries = _split(self._vector, terms.initial)
        self._values: dict[Any, Any] = dict(zip(terms.values, entries, strict=True))

        free = [
            transform.forward(value, *prior.owner.inputs) if transform else value
            for value, prior, transform in self._variables
        ]
        self._forward = self._on_batches(_joined(free))
        initial = interpreted(terms.values, free)(*terms.initial)
        # Ordered values that are all equal, as they are without an initval, are moved apart.
        self.initial = np.nan_to_num(np.hstack([*map(np.ravel, initial)]), posinf=0, neginf=0)

        self._point = pt.tensor(shape=self.initial.shape)
        natural, jacobian = self._transformed(_split(self._point, initial))
        self._backward = _on_batches(self._point, _joined(natural.values()))
        log_prior = sum(each.sum() for each in terms.log_priors())
        parts: list[Any] = [terms.log_densities(), terms.log_weights(), log_prior]
        swaps = natural | {terms.outcome: pt.constant(terms.observed)}
        *by_row, log_prior, jacobian = rewrite_pregrad(
            [*clone_replace(parts, swaps, rebuild_strict=False), jacobian]
        )
        trials = self.initial + np.random.default_rng(0).normal(0, 0.01, (2, self.initial.size))
        (log_densities, log_weights), self.row_cells = self._merged(by_row, trials)
        logs = Logs(log_densities, log_weights, log_prior, jacobian)
        size = int(self.row_cells.max()) + 1, self.components
        self.evaluate = evaluation(self._point, logs, size, trials)  # type: ignore

    @property
    def _variables(self) -> zip[tuple[Any, Any, Any]]:
        return zip(self.terms.values, self.terms.priors, self.terms.transforms, strict=True)

    def _transformed(self, parts: list[Any]) -> tuple[dict[Any, Any], Any]:
        """Each variable from its free coordinates, and the log Jacobian."""
        natural: dict[Any, Any] = {}
        jacobian = pt.constant(0.0, dtype="float64")
        for (value, prior, transform), part in zip(self._variables, parts, strict=True):
            if transform:
                inputs = clone_replace(prior.owner.inputs, natural, rebuild_strict=False)
                jacobian += transform.log_jac_det(part, *inputs).sum()
                part = transform.backward(part, *inputs)
            natural[value] = pt.specify_shape(part, value.type.shape) if value.ndim else part
        return natural, jacobian

    def _merged(self, by_row: list[Any], points: Array) -> tuple[list[Any], Indices]:
        """The terms for each distinct row and each row's cell, if they prove to be the same."""
        whole = interpreted([self._point], by_row)
        logs = [np.broadcast_arrays(*whole(point)) for point in points]
        if len(logs[0][0]) != self.rows:
            raise refuse(f"the parameters of {self.terms.name!r} do not line up with its rows")
        if not all(np.allclose(np.exp(weights).sum(axis=1), 1) for _, weights in logs):
            raise refuse(f"the weights of {self.terms.name!r} do not always add up to 1")
        self.components = logs[0][0].shape[1]

        tables = [
            np.moveaxis(each.data, axis, 0) for each, axis in row_constants(by_row, self.rows)
        ]
        table = np.hstack([t.reshape(self.rows, -1) for t in (self.terms.observed, *tables)])
        row_cells, examples = distinct_rows([*table.T])
        if len(examples) < 0.9 * self.rows:
            try:
                by_cell = on_rows(by_row, self.rows, examples)
                merged = interpreted([self._point], by_cell)
                for point, expected in zip(points, logs, strict=True):
                    found = np.array(np.broadcast_arrays(*merged(point)))[:, row_cells]
                    np.testing.assert_allclose(found, expected, rtol=1e-12, equal_nan=False)
                return by_cell, row_cells
            except (AssertionError, IndexError, TypeError, ValueError):
                pass  # a row's terms depend on the other rows
        return by_row, np.arange(self.rows)

    def _in_vector(self, outputs: Any) -> Any:
        return clone_replace(outputs, self._values, rebuild_strict=False)

    def _on_batches(self, output: Any) -> Callable[[Array], Array]:
        return _on_batches(self._vector, self._in_vector(output))

    def forward(self, vectors: Array) -> Array:
        return self._forward(vectors)

    def backward(self, points: Array) -> Array:
        return self._backward(points)

    @cached_property
    def _summarise(self) -> Callable[[Array], Array]:
        weights, means = self.terms.by_row(self.terms.weights), self.terms.means()
        each = [x.mean(axis=0) * np.ones(self.components) for x in (weights, means)]
        return self._on_batches(_joined([*each, (weights * means).sum(axis=1).mean()]))

    def summarise(self, vectors: Array) -> Array:
        blocks = min(len(vectors), 1 + len(vectors) * self.rows // 2**20)
        return np.concatenate([*map(self._summarise, np.array_split(vectors, blocks))])

    def means_vary(self, points: Array) -> bool:
        """Whether the gaps between the components' means differ from row to row."""
        means = interpreted([self._vector], self._in_vector(self.terms.means()))
        gaps = np.diff(means(self.backward(points)[0]), axis=1)
        return not np.allclose(gaps, gaps[0], atol=0)

    @cached_property
    def _log_marginal(self) -> Callable[..., Array]:
        joint = self._in_vector(self.terms.log_densities() + self.terms.log_weights())
        return interpreted([self._vector, self.terms.outcome], pt.logsumexp(joint, axis=1))

    def log_marginal(self, vector: Array, outcomes: Array) -> Array:
        outcomes = outcomes.reshape(self.terms.observed.shape).astype(self.terms.outcome.dtype)
        return self._log_marginal(vector, outcomes)

    def derived(self, vectors: Array) -> tuple[Params, Params]:
        terms = self.terms
        outputs = [*terms.derived.values(), *terms.log_priors()]
        like = interpreted(terms.values, outputs)(*terms.initial)
        joined = self._on_batches(_joined(outputs))(vectors)
        parts = np.split(joined, np.cumsum([each.size for each in like])[:-1], axis=1)
        shaped = (x.reshape(len(x), *each.shape) for x, each in zip(parts, like, strict=True))
        return {name: next(shaped) for name in terms.derived}, {
            n: next(shaped) for n in terms.names
        }

    def draw_prior(self, size: int, rng: np.random.Generator) -> Array | None:
        draw: Any = interpreted([], frozen([_joined(self.terms.variables)])[0])
        reseed_rngs(draw.get_shared(), int(rng.integers(2**62)))
        kept = np.empty((0, self._vector.type.shape[0]))
        # PyMC's draws ignore a transform such as `ordered`, so those that break it are rejected.
        for _ in range(25):
            try:
                vectors = np.array([draw() for _ in range(size)])
            except NotImplementedError:
                return None
            with np.errstate(all="ignore"):
                kept = np.vstack([kept, vectors[~np.isnan(self.forward(vectors)).any(axis=1)]])
            if len(kept) >= size:
                break
        return kept[:size] if len(kept) else None

    @cached_property
    def _simulate(self) -> Any:
        terms = self.terms
        listed = len(terms.components) > 1
        size = terms.batch if listed else (*terms.batch, self.components)
        resized = [change_dist_size(c, size) for c in terms.components]
        drawn = pt.stack(resized, len(size)) if listed else resized[0]
        outputs = [drawn.reshape((self.rows, self.components, -1)), terms.by_row(terms.weights)]
        return interpreted([self._vector], frozen(self._in_vector(outputs)))

    def simulates(self) -> bool:
        try:
            self.simulate(self.backward(self.initial[None]), np.random.default_rng(0))
        except (NotImplementedError, ValueError):
            return False
        return True

    def simulate(self, vectors: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        reseed_rngs(self._simulate.get_shared(), int(rng.integers(2**62)))
        outcomes, weights = map(np.array, zip(*map(self._simulate, vectors), strict=True))
        return outcomes, np.broadcast_to(weights, outcomes.shape[:-1])


def _joined(parts: Any) -> Any:
    return pt.concatenate([pt.as_tensor(each).ravel() for each in parts])


def _split(vector: Any, like: list[Array]) -> list[Any]:
    ends = np.cumsum([each.size for each in like]).tolist()
    return [
        vector[end - each.size : end].reshape(each.shape) if each.ndim else vector[end - 1]
        for end, each in zip(ends, like, strict=True)
    ]


def _on_batches(vector: Any, output: Any) -> Callable[[Array], Array]:
    batch = pt.tensor(shape=(None, *vector.type.shape))
    # The zeros give the batch axis to an output that is constant.
    return interpreted(
        [batch], vectorize_graph(output, {vector: batch}) + pt.zeros_like(batch[:, :1])
    )
