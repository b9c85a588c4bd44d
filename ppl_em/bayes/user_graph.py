"""A user's PyMC model as numerical functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import reseed_rngs
from pytensor.gradient import disconnected_grad
from pytensor.graph.replace import clone_replace, vectorize_graph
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
from ppl_em.model.user.graph import Graph, side_by_side


class PyMCGraph(Graph):
    """`forward` turns vectors (n, entry) into points, and `backward` turns them back."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self.rows = terms, int(np.prod(terms.batch))
        self.outcomes = terms.observed.reshape(self.rows, -1)
        space = coordinates.of_pymc(terms.values, terms.priors, terms.transforms)
        self._point, self._vector, self._in_vector = space.point, space.vector, space.in_vector
        self.forward = space.forward
        self.backward = on_batches(space.point, in_double([joined(space.natural.values())])[0])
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
        self._by_cell, self.row_cells = self._merged(by_row)
        self.size = int(self.row_cells.max()) + 1, self.components
        self.evaluate = self._e_step()

        # Each `pm.Data` with an entry for each row.
        self.covariates = {each.name: each.data for each in terms.covariates}
        self.own_covariates = side_by_side(self.covariates.values(), self.rows)
        means = self.outcomes.mean(axis=1)
        self.trimmed_outcomes = np.clip(means, *np.quantile(means, [0.05, 0.95]))

    def _e_step(self) -> Callable[..., Any]:
        """From (point, counts, fixed shares, weights of prior and Jacobian) to an `Evaluation`."""
        counts, fixed, prior = (pt.tensor(shape=x) for x in (self.size[:1], self.size, (2,)))
        joint = self._by_cell[0] + self._by_cell[1]
        finite = pt.maximum(joint, LOG_ZERO)
        log_marginal, responsibilities = _summed_out(finite)
        shares = counts[:, None] * responsibilities + fixed
        jacobian = prior[1] * self._jacobian
        penalty = prior[0] * pt.maximum(self._log_prior, LOG_ZERO) + jacobian
        # Fisher's identity: with the shares fixed, Q has the log-likelihood's gradient.
        gradient = pytensor.grad(
            prior[0] * self._log_prior + jacobian,
            self._point,
            known_grads={joint: shares},
            disconnected_inputs="ignore",
        )
        value = (counts * log_marginal).sum() + (fixed * finite).sum() + penalty
        terms = [pt.broadcast_to(each, self.size) for each in self._by_cell]
        backend = Backend([self._point, counts, fixed, prior], [value, gradient, *terms])
        others = np.ones(self.size[0]), np.ones(self.size), np.ones(2)
        return backend.function(trials=[(point, *others) for point in self.trials])

    @cached_property
    def density(self) -> Backend:
        """For `UserTarget`."""
        with building():
            log_marginal, _ = _summed_out(self._by_cell[0] + self._by_cell[1])
            log_likelihood = (np.bincount(self.row_cells) * log_marginal).sum()
            return value_and_gradient(self._point, log_likelihood, self._log_prior, self._jacobian)

    def _merged(self, by_row: list[Any]) -> tuple[list[Any], Indices]:
        """The terms for each distinct row and each row's cell, if they prove to be the same."""
        whole = interpreted([self._point], by_row)
        logs = [np.broadcast_arrays(*whole(point)) for point in self.trials]
        if len(logs[0][0]) != self.rows:
            raise refuse(f"the parameters of {self.terms.name!r} do not line up with its rows")
        if not all(np.allclose(np.exp(weights).sum(axis=1), 1) for _, weights in logs):
            raise refuse(f"the weights of {self.terms.name!r} do not always add up to 1")
        self.components = logs[0][0].shape[1]

        tables = (np.moveaxis(x.data, axis, 0) for x, axis in row_constants(by_row, self.rows))
        table = side_by_side([self.outcomes, *tables], self.rows)
        row_cells, examples = distinct_rows([*table.T])
        if len(examples) < 0.9 * self.rows:
            try:
                by_cell = on_rows(by_row, self.rows, examples)
                merged = interpreted([self._point], by_cell)
                for point, expected in zip(self.trials, logs, strict=True):
                    found = np.array(np.broadcast_arrays(*merged(point)))[:, row_cells]
                    np.testing.assert_allclose(found, expected, rtol=1e-12, equal_nan=False)
                return by_cell, row_cells
            except (AssertionError, IndexError, TypeError, ValueError):
                pass  # a row's terms depend on the other rows
        return by_row, np.arange(self.rows)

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
            return on_batches(self._vector, in_double([self._in_vector(output)])[0])

    def summarise(self, vectors: Array) -> Array:
        """K weights, K means and the overall mean, or NaN, averaged over the rows: (n, 2K + 1)."""
        blocks = min(len(vectors), 1 + len(vectors) * self.rows // 2**20)
        return np.concatenate([*map(self._summarise, np.array_split(vectors, blocks))])

    @cached_property
    def takes_other_rows(self) -> bool:
        """Whether some of its own rows, in another order and on their own, get the same terms."""
        vectors, outcomes, own = self.backward(self.trials), self.outcomes, self.own_covariates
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
        """For any rows, the log densities, log weights and means or NaN: (3, n, row, K)."""
        table = np.hstack([outcomes, covariates])
        return np.moveaxis(np.array([self._row_terms(each, table) for each in vectors]), 2, 0)

    def deterministics(self, vectors: Array) -> Params:
        return self._at(self.terms.derived, vectors)

    def log_priors(self, vectors: Array) -> Params:
        return self._at(dict(zip(self.terms.names, self.terms.log_priors(), strict=True)), vectors)

    def _at(self, outputs: dict[str, Any], vectors: Array) -> Params:
        # The zero gives the batch axes to an output that is constant.
        each = in_double([self._in_vector(x) + 0 * self._vector[0] for x in outputs.values()])
        batched = vectorize_graph(each, {self._vector: pt.constant(vectors)})
        return dict(zip(outputs, interpreted([], batched)(), strict=True))

    @np.errstate(all="ignore")
    def draw_prior(self, size: int, rng: np.random.Generator) -> Array:
        """At most `size` vectors; none from a prior, such as a flat one, that has none to give."""
        draw: Any = interpreted([], frozen([joined(self.terms.variables)])[0])
        reseed_rngs(draw.get_shared(), int(rng.integers(2**62)))
        # PyMC's draws ignore a transform such as `ordered`, so those that break it are rejected.
        drawn = (draw() for _ in range(25 * size))
        try:
            kept = [*islice((x for x in drawn if not np.isnan(self.forward(x[None])).any()), size)]
        except NotImplementedError:
            kept = []
        return np.reshape(kept, (-1, *self._vector.type.shape))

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
        """An outcome from every component: (row, K, column)."""
        unused = np.zeros((len(covariates), self.outcomes.shape[1]))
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
