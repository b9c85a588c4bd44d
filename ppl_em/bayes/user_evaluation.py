"""The E-step and the log density of a user's model: from a tape if it can be, or else compiled."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from ppl_em import progress
from ppl_em.bayes import native
from ppl_em.bayes.likelihood import TapedDensity
from ppl_em.bayes.native import LogDensity
from ppl_em.bayes.tape import MOST_STEPS, NotRecorded, Tape, Taped
from ppl_em.bayes.user_terms import interpreted
from ppl_em.data.observations import Array
from ppl_em.model.family import LOG_ZERO


class Logs(NamedTuple):
    """Expressions in the point. The first two broadcast to (cell, K)."""

    densities: Any
    weights: Any
    prior: Any
    jacobian: Any

    def penalty(self, with_prior: Any, with_jacobian: Any) -> Any:
        return with_prior * pt.maximum(self.prior, LOG_ZERO) + with_jacobian * self.jacobian


def evaluation(point: Any, logs: Logs, size: tuple[int, int], trials: Array) -> OnTape | Compiled:
    """A function from (point, counts, held shares, with_prior, with_jacobian) to an `Evaluation`.

    The tape is used only if it gives PyTensor's own values, and a gradient, at the trial points.
    """
    with suppress(NotRecorded):
        taped, none = OnTape(point, logs, size), (np.zeros(size[0]), np.zeros(size))
        plain = interpreted([point], [logs.penalty(1, 1), logs.densities, logs.weights])

        def agrees(trial: Array) -> bool:
            penalty, _, _, _, *by_cell = taped(trial, *none, 1, 1)
            pairs = zip([penalty, *by_cell], plain(trial), strict=True)
            finite = np.isfinite(taped(trial, np.ones(size[0]), none[1], 1, 1)[1]).all()
            return finite and all(np.allclose(*pair, rtol=1e-9, atol=1e-9) for pair in pairs)

        if all(map(agrees, trials)):
            return taped
    return Compiled(point, logs, size)


class OnTape:
    def __init__(self, point: Any, logs: Logs, size: tuple[int, int]) -> None:
        tape = Tape(point.type.shape[0], MOST_STEPS, check_parameters=True)
        with_prior, with_jacobian, held = pt.dscalar(), pt.dscalar(), pt.tensor(shape=size)
        self._inputs = [tape.input(each.type.shape) for each in (held, with_prior, with_jacobian)]
        given = dict(zip((held, with_prior, with_jacobian), self._inputs, strict=True))
        penalty = logs.penalty(with_prior, with_jacobian)
        joint = pt.maximum(logs.densities + logs.weights, LOG_ZERO)
        outputs = [penalty + (held * joint).sum(), penalty, joint, logs.densities, logs.weights]
        with_held, *shown = tape.record(outputs, given | {point: tape.point})
        self._shown = [tape.places(each) for each in shown]
        self._likelihood = {
            "natural": np.zeros((size[1], 1)),
            "rest": Taped(np.broadcast_to(self._shown[1], size).T),
        }
        self._tape, self._counts = tape, np.zeros(size[0])
        recorded = self._likelihood | {"counts": self._counts}
        self._e_step = TapedDensity(tape, with_held, recorded, also=shown).function()

    def __call__(self, point: Array, counts: Array, *inputs: Any) -> tuple:
        values, self._counts[:] = self._e_step.inputs[0], counts
        for where, value in zip(self._inputs, inputs, strict=True):
            values[where.places] = value
        _, gradient = self._e_step(point)
        penalty, joint, *logs = (values[places] for places in self._shown)
        largest = joint.max(axis=1, keepdims=True)
        scaled = np.exp(joint - largest)
        marginal = scaled.sum(axis=1, keepdims=True)
        shares = counts[:, None] * scaled / marginal + inputs[0]
        value = counts @ (largest + np.log(marginal))[:, 0] + penalty
        return value, gradient, np.vdot(shares, joint) + penalty, shares, *logs

    def log_density(self, counts: Array, jacobian: bool) -> LogDensity:
        recorded = self._likelihood | {"counts": counts}
        density = TapedDensity(self._tape, Taped(self._shown[0]), recorded)
        return density.function((self._inputs[1], 1), (self._inputs[2], jacobian))


class Compiled:
    def __init__(self, point: Any, logs: Logs, size: tuple[int, int]) -> None:
        counts, held = pt.tensor(shape=size[:1]), pt.tensor(shape=size)
        with_prior, with_jacobian = pt.dscalar(), pt.dscalar()
        joint = logs.densities + logs.weights
        finite = pt.maximum(joint, LOG_ZERO)
        largest = finite.max(axis=1, keepdims=True)
        scaled = pt.exp(finite - largest)
        marginal = scaled.sum(axis=1, keepdims=True)
        shares = counts[:, None] * scaled / marginal + held
        penalty = logs.penalty(with_prior, with_jacobian)
        value = (counts * (largest + pt.log(marginal))[:, 0]).sum() + penalty
        # Fisher's identity: with the shares held still, Q has the log-likelihood's gradient.
        rest = with_prior * logs.prior + with_jacobian * logs.jacobian
        gradient = pytensor.grad(
            rest, point, known_grads={joint: shares}, disconnected_inputs="ignore"
        )
        q = (shares * finite).sum() + penalty
        inputs = [point, counts, held, with_prior, with_jacobian]
        outputs = [value, gradient, q, shares, logs.densities, logs.weights]
        self._size, self._native = size, None
        with progress.task("Compiling the model"):
            # PyTensor's wrapper would double the cost of a call.
            self._function = pm.compile(inputs, outputs, mode="NUMBA").vm.jit_fn
            one = np.ones(())
            self(np.zeros(point.type.shape), np.zeros(size[0]), np.zeros(size), one, one)

    def __call__(self, *inputs: Any) -> tuple:
        return self._function(*inputs)

    def log_density(self, counts: Array, jacobian: bool) -> LogDensity:
        inputs = [counts.copy(), np.zeros(self._size), np.array(1.0), np.array(float(jacobian))]
        self._native = self._native or native.of_graph(self._function, inputs)
        return LogDensity(self._native, inputs)
