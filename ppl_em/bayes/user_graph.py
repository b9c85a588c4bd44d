"""A user's PyMC model as numerical functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import reseed_rngs
from pytensor.gradient import disconnected_grad
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.utils import rewrite_graph

from ppl_em.bayes import coordinates
from ppl_em.bayes.backend import Backend, building, in_double, interpreted, on_batches, stabilised
from ppl_em.bayes.coordinates import joined
from ppl_em.bayes.target import Target, value_and_gradient
from ppl_em.bayes.user_terms import Terms, frozen, on_rows, refuse, row_constants
from ppl_em.data.observations import Array, Indices, distinct_rows
from ppl_em.errors import InputError
from ppl_em.model.cells import Cells
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.parameters import Params
from ppl_em.model.specify import Model
from ppl_em.model.user import Graph
from ppl_em.model.user.graph import side_by_side


class PyMCGraph(Graph):
    def __init__(self, terms: Terms) -> None:
        self.terms, self.rows = terms, int(np.prod(terms.batch))
        space = coordinates.of_pymc(terms.values, terms.priors, terms.transforms)
        self._point, self._vector, self._in_vector = space.point, space.vector, space.in_vector
        self._forward = space.forward
        self._backward = on_batches(space.point, in_double([joined(space.natural.values())])[0])
        initial = self.forward(np.hstack([*map(np.ravel, terms.initial)])[None])[0]
        # Ordered values that are all equal, as they are without an initval, are moved apart.
        self.initial = np.nan_to_num(initial, posinf=0, neginf=0)

        log_prior = sum(each.sum() for each in terms.log_priors())
        parts: list[Any] = [terms.log_densities(), terms.log_weights(), log_prior]
        swaps = space.natural | {terms.outcome: terms.data}
        parts = [*clone_replace(parts, swaps, rebuild_strict=False), space.jacobian]
        *by_row, self._log_prior, self._jacobian = stabilised(
            in_double(parts), check_parameters=True
        )
        self.trials = self.initial + np.random.default_rng(0).normal(
            0, 0.01, (2, self.initial.size)
        )
        self._by_cell, self.row_cells = self._merged(by_row, self.trials)  # type: ignore[misc]
        outcomes = terms.observed.reshape(self.rows, -1).mean(axis=1)
        tails = np.quantile(outcomes, [0.05, 0.95])
        self.trimmed_outcomes = np.clip(outcomes, *tails)  # type: ignore[misc]
        self.evaluate = self._e_step(int(self.row_cells.max()) + 1)  # type: ignore

    def _e_step(self, cells: int) -> Callable[..., Any]:
        """From (point, counts, fixed shares, with_prior, with_jacobian) to an `Evaluation`."""
        counts, fixed = pt.tensor(shape=(cells,)), pt.tensor(shape=(cells, self.components))
        with_prior, with_jacobian = pt.dscalar(), pt.dscalar()
        joint = self._by_cell[0] + self._by_cell[1]
        finite = pt.maximum(joint, LOG_ZERO)
        log_marginal, responsibilities = _summed_out(finite)
        shares = counts[:, None] * responsibilities + fixed
        jacobian = with_jacobian * self._jacobian
        penalty = with_prior * pt.maximum(self._log_prior, LOG_ZERO) + jacobian
        # Fisher's identity: with the shares fixed, Q has the log-likelihood's gradient.
        gradient = pytensor.grad(
            with_prior * self._log_prior + jacobian,
            self._point,
            known_grads={joint: shares},
            disconnected_inputs="ignore",
        )
        value = (counts * log_marginal).sum() + (fixed * finite).sum() + penalty
        inputs = [self._point, counts, fixed, with_prior, with_jacobian]
        terms = [pt.broadcast_to(each, fixed.type.shape) for each in self._by_cell]
        backend = Backend(inputs, [value, gradient, *terms])
        others = np.ones(cells), np.ones(fixed.type.shape), np.ones(()), np.ones(())
        return backend.function(trials=[(point, *others) for point in self.trials])

    @cached_property
    def density(self) -> Backend:
        """For `UserTarget`."""
        with building():
            log_marginal, _ = _summed_out(self._by_cell[0] + self._by_cell[1])
            log_likelihood = (np.bincount(self.row_cells) * log_marginal).sum()
            return value_and_gradient(self._point, log_likelihood, self._log_prior, self._jacobian)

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

    def _on_batches(self, output: Any) -> Callable[[Array], Array]:
        return on_batches(self._vector, in_double([self._in_vector(output)])[0])

    def forward(self, vectors: Array) -> Array:
        return self._forward(vectors)

    def backward(self, points: Array) -> Array:
        return self._backward(points)

    @cached_property
    def _summarise(self) -> Callable[[Array], Array]:
        terms = self.terms
        with building():
            weights, means = terms.by_row(terms.weights), terms.means()
            overall = (weights * means).sum(axis=1).mean() * (np.nan if terms.event else 1)
            each = [x.mean(axis=0) * np.ones(self.components) for x in (weights, means)]
            # PyMC 5 takes some shapes from random variables, which must not be drawn.
            output = rewrite_graph(
                clone_replace(joined([*each, overall])), ("ShapeOpt", "canonicalize")
            )
            return self._on_batches(output)

    def summarise(self, vectors: Array) -> Array:
        blocks = min(len(vectors), 1 + len(vectors) * self.rows // 2**20)
        return np.concatenate([*map(self._summarise, np.array_split(vectors, blocks))])

    def covariates(self, other_rows: bool) -> dict[str, Array]:
        if other_rows and not self._takes_other_rows:
            raise InputError(
                f"to predict other rows of {self.terms.name!r}, give the model all that differs "
                "from row to row as pm.Data, and let no row depend on the others"
            )
        return {each.name: each.data for each in self.terms.covariates}

    @cached_property
    def _takes_other_rows(self) -> bool:
        """Whether some of its own rows, in another order and on their own, get the same terms."""
        own = side_by_side(self.covariates(False).values(), self.rows)
        vectors, outcomes = self.backward(self.trials), self.terms.observed.reshape(self.rows, -1)
        some = np.random.default_rng(0).permutation(self.rows)[: 1 + self.rows // 2]
        whole, part = (self.row_terms(vectors, outcomes[x], own[x]) for x in (slice(None), some))
        return len(self.terms.batch) == 1 and np.allclose(whole[:, :, some], part, 1e-9, 1e-9)

    def _for_any_rows(self, output: Any, *, is_random: bool) -> Callable[..., Array]:
        """A function of a vector and a table. It takes rows as many at a time as the model has."""
        given = [self.terms.outcome, *self.terms.covariates]
        inputs = [each.type() for each in given]
        swaps = dict(zip(given, inputs, strict=True))
        outputs = [clone_replace(self._in_vector(output), swaps, rebuild_strict=False)]
        (output,) = (
            frozen(outputs) if is_random else stabilised(in_double(outputs), check_parameters=True)
        )
        function: Any = interpreted([self._vector, *inputs], output)
        widths = np.cumsum([np.prod(each.type.shape) // self.rows for each in given])

        def call(vector: Array, table: Array, seed: int | None = None) -> Array:
            if seed is not None:
                reseed_rngs(function.get_shared(), seed)
            parts = []
            for first in range(0, len(table), self.rows):
                rows = table.take(first + np.arange(self.rows), axis=0, mode="wrap")
                columns = zip(given, np.split(rows, widths[:-1], axis=1), strict=True)
                values = (x.reshape(each.type.shape).astype(each.dtype) for each, x in columns)
                try:
                    parts.append(function(vector, *values))
                except IndexError:
                    raise InputError("a new row has an index that the model lacks") from None
            return np.concatenate(parts)[: len(table)]

        return call

    @cached_property
    def _row_terms(self) -> Callable[..., Array]:
        terms = self.terms
        with building():
            each = terms.log_densities(), terms.log_weights(), terms.means()
            whole = [pt.broadcast_to(x, (self.rows, self.components)) for x in each]
            return self._for_any_rows(pt.stack(whole, axis=1), is_random=False)

    @np.errstate(all="ignore")
    def row_terms(self, vectors: Array, outcomes: Array, covariates: Array) -> Array:
        table = np.hstack([outcomes, covariates])
        return np.moveaxis(np.array([self._row_terms(each, table) for each in vectors]), 2, 0)

    def derived(self, vectors: Array) -> tuple[Params, Params]:
        terms = self.terms
        outputs = [*terms.derived.values(), *terms.log_priors()]
        like = interpreted(terms.values, outputs)(*terms.initial)
        flat = self._on_batches(joined(outputs))(vectors)
        parts = np.split(flat, np.cumsum([each.size for each in like])[:-1], axis=1)
        shaped = (x.reshape(len(x), *each.shape) for x, each in zip(parts, like, strict=True))
        return {name: next(shaped) for name in terms.derived}, {
            n: next(shaped) for n in terms.names
        }

    def draw_prior(self, size: int, rng: np.random.Generator) -> Array | None:
        draw: Any = interpreted([], frozen([joined(self.terms.variables)])[0])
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
        terms, listed = self.terms, len(self.terms.components) > 1
        size = terms.batch if listed else (*terms.batch, self.components)
        with building():
            resized = [change_dist_size(each, size) for each in terms.components]
            drawn = pt.stack(resized, len(size)) if listed else resized[0]
            return self._for_any_rows(
                drawn.reshape((self.rows, self.components, -1)), is_random=True
            )

    @np.errstate(all="ignore")
    def simulate(self, vector: Array, covariates: Array, rng: np.random.Generator) -> Array:
        unused = np.zeros((len(covariates), self.terms.observed.size // self.rows))
        return self._simulate(vector, np.hstack([unused, covariates]), int(rng.integers(2**62)))


def _summed_out(joint: Any) -> tuple[Any, Any]:
    """From log P(cell, component), the log marginals and the responsibilities."""
    largest = disconnected_grad(joint.max(axis=1, keepdims=True))
    scaled = pt.exp(joint - largest)
    marginal = scaled.sum(axis=1, keepdims=True)
    return (largest + pt.log(marginal))[:, 0], scaled / marginal


class UserTarget(Target):
    """A user's model holds its own rows, and EM climbs the very same graph."""

    def __init__(self, family: Any) -> None:
        self.family, self.backend = family, family.graph.density

    def parts(self, cells: Cells) -> list[list[Any]]:
        return [[]]

    def to_points(self, params: Params) -> Array:
        return self.family.to_points(self.family.packed.pack(params))

    def to_params(self, points: Array, cells: Cells) -> Params:
        return self.family.packed.unpack(self.family.to_vectors(points))

    def trial_points(self, model: Model, fit: Params | None) -> Array:
        return self.family.generic_points(3)

    def check(self, model: Model, points: Array, values: Array) -> None:
        pass
