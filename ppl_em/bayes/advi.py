"""PyMC's mean-field ADVI on a log density that is already compiled.

Compiling the model again for ADVI would take far longer than the fit. So PyMC is given a model
whose only term calls the density. Its coordinates are shifted and scaled one by one, which leaves
the family of independent Normals as it was and lets one learning rate suit them all.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from ppl_em.bayes.density import LogDensity
from ppl_em.bayes.mode import uphill
from ppl_em.data.observations import Array

FIRST_STEPS, ROUNDS = 600, 4  # each round is twice as long as the last
LEVEL = 0.1  # the slope that the ELBO may keep, for each sd of a mean or unit of a log sd


@dataclass(frozen=True, eq=False)
class MeanField:
    mean: Array
    sd: Array
    points: Array  # (draw, coordinate), from the fit
    log_ratios: Array  # log p − log q at each, whose mean is the ELBO
    climb: Array  # rows of steps so far, and the ELBO that PyMC estimated over the last few
    converged: bool
    sd_ratio: float  # the most that the posterior's correlations widen the sd of a coordinate
    lead: float  # of the starting mode's ELBO over that of the next best mode


@np.errstate(all="ignore")
def fit_mean_field(
    log_density: LogDensity, starts: Array, scale: Array, draws: int, rng: np.random.Generator
) -> MeanField:
    """ADVI from the best mode near `starts` (start, coordinate), whose rough width is `scale`."""
    noise = rng.standard_normal((200, len(scale)))
    modes = [_around_mode(log_density, start, scale) for start in starts]
    bounds = np.array([_log_ratios(log_density, *q, noise)[0].mean() for q in modes])
    mean, sd = modes[best := int(bounds.argmax())]
    heights = log_density.at(np.array([mode for mode, _ in modes]))[0]
    others = np.abs(heights - heights[best]) > 1e-3  # another labelling is just as high
    lead = float(bounds[best] - bounds[others].max(initial=-np.inf))
    losses: list[float] = []
    for round_ in range(ROUNDS):
        mean, sd = _advi(log_density, mean, sd, FIRST_STEPS * 2**round_, losses, rng)
        # Convergence is judged on fresh draws, by the slope of the ELBO itself.
        noise = rng.standard_normal((draws, len(scale)))
        log_ratios, gradients = _log_ratios(log_density, mean, sd, noise)
        if converged := _is_level(gradients * sd, noise):
            break
    elbos = -np.reshape(losses, (-1, 50)).mean(axis=1)
    climb = np.array([50 * np.arange(1, len(elbos) + 1), elbos])
    ratio = _sd_ratio(gradients * sd, noise)
    return MeanField(mean, sd, mean + sd * noise, log_ratios, climb, converged, ratio, lead)


def _log_ratios(
    log_density: LogDensity, mean: Array, sd: Array, noise: Array
) -> tuple[Array, Array]:
    values, gradients = log_density.at(mean + sd * noise)
    log_q = -(np.log(sd) + (noise**2 + np.log(2 * np.pi)) / 2).sum(axis=-1)
    return np.nan_to_num(values - log_q, nan=-np.inf, neginf=-np.inf), gradients


def _is_level(gradients: Array, noise: Array) -> bool:
    """Whether the ELBO's slope in each mean and log sd is near zero, within Monte Carlo error."""
    terms = np.hstack([gradients, gradients * noise + 1])
    error = np.minimum(terms.std(axis=0) / np.sqrt(len(terms)), 2 * LEVEL)
    return bool((np.abs(terms.mean(axis=0)) < LEVEL + 2 * error).all())


def _sd_ratio(gradients: Array, noise: Array) -> float:
    """From the average curvature, found by regression. Pareto k can miss a thin ridge."""
    used = np.isfinite(gradients).all(axis=-1)
    curvature = -np.linalg.lstsq(noise[used] - noise[used].mean(axis=0), gradients[used])[0]
    values, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    return float(np.sqrt((axes**2 @ (1 / values)).max())) if values.min() > 0 else np.inf


def _around_mode(log_density: LogDensity, start: Array, scale: Array) -> tuple[Array, Array]:
    """The mode, and the sds that would be the mean-field ones if the posterior were Normal."""
    mode, sd = uphill(log_density, start, scale)[0], scale
    for _ in range(3):  # the curvature across one sd, which a flat top does not mislead
        up, down = (np.diag(log_density.at(mode + sign * np.diag(sd))[1]) for sign in (1, -1))
        sd = np.fmin(np.sqrt(2 * sd / (down - up)), 3 * sd)
    return mode, sd


def _advi(
    log_density: LogDensity,
    mean: Array,
    sd: Array,
    steps: int,
    losses: list[float],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Steps of PyMC's ADVI from this mean and sd. Later ones are averaged, to calm the noise."""
    term, inference, step, first_state = _inference(len(mean))
    for variable, value in first_state:
        is_random = isinstance(value, np.random.Generator)
        variable.set_value(rng.spawn(1)[0] if is_random else value)
    term.log_density, term.mean, term.sd = log_density, mean, sd
    visited = []
    for _ in range(steps):
        losses.append(float(step()))
        visited.append([each.get_value() for each in inference.approx.params])
    term.log_density = None
    shift, rho = np.mean(visited[steps // 4 :], axis=0)
    return mean + sd * shift, sd * np.logaddexp(0, rho)  # PyMC's sd is the softplus of its rho


@cache
def _inference(size: int) -> tuple[Any, Any, Any, list[tuple[Any, Any]]]:
    """The model's term, PyMC's ADVI, its step, and the first value of all that a step changes."""
    term = _Term()
    with pm.Model(model=None):
        point = pm.Flat("point", shape=size)
        pm.Potential("density", term.make_node(point).outputs[0])
        # Plain Python, since a step is too short to repay any compiling.
        mode = Mode(linker="py", optimizer="fast_run").excluding("cxx_only", "fusion", "BlasOpt")
        inference = pm.ADVI(random_seed=0, start_sigma={"point": np.ones(size)})
        step = inference.objective.step_function(
            obj_optimizer=pm.adam(learning_rate=0.02),
            score=True,
            compile_kwargs={"mode": mode},
        )
    return term, inference, step, [(each, each.get_value()) for each in step.get_shared()]


class _Term(Op):
    """The log density and its gradient at mean + sd · point."""

    log_density: Any
    mean: Array
    sd: Array

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), inputs[0].type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        value, gradient = self.log_density(self.mean + self.sd * inputs[0])
        outputs[0][0] = np.array(value + np.log(self.sd).sum())
        # One draw that overflows far in a tail must not ruin the fit.
        outputs[1][0] = np.where(np.isfinite(gradient), gradient * self.sd, -inputs[0])

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * outputs[1]]

    L_op: Any = pullback  # its name in PyTensor 2
