"""EM as in the textbook. Every other method in this folder only calls its step.

Leading axes are a batch, so one call steps many starts or many data sets.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.priors import Prior


class Expectation(NamedTuple):
    responsibilities: Array  # (..., K, cell): P(component | cell)
    log_marginal: Array  # (..., cell): log P(cell)


def e_step(mixture: Mixture, cells: Cells, params: Params) -> Expectation:
    """Bayes' rule: how likely is it that each component produced each cell?"""
    return normalise(mixture.log_joint(cells, params), cells)


def normalise(joint: Array, cells: Cells) -> Expectation:
    """From log weight + log density (..., K, cell), which is overwritten, to probabilities."""
    largest = joint.max(axis=-2, keepdims=True)
    joint -= largest  # so that the exponential cannot underflow for every component at once
    np.exp(joint, out=joint)
    marginal = joint.sum(axis=-2, keepdims=True)
    responsibilities = np.divide(joint, marginal, out=joint)
    log_marginal = (np.log(marginal) + largest)[..., 0, :] + cells.log_constant
    return Expectation(responsibilities, log_marginal)


def m_step(
    mixture: Mixture,
    cells: Cells,
    responsibilities: Array,
    prior: Prior | None,
    fixed: Params,
    current: Params | None = None,  # for a family with no formula, which steps on from here
) -> Params:
    """Fit each component to its expected share of the data. A prior adds its pseudo-counts.

    The formulas are the family's: for coins, `Binomial.maximise` is heads / (heads + tails).
    """
    shares = responsibilities * cells.counts[..., None, :]
    return mixture.m_step(cells, shares, current, prior, fixed)


@np.errstate(all="ignore")  # empty components and spikes are the driver's to notice
def em_step(
    mixture: Mixture,
    cells: Cells,
    params: Params,
    prior: Prior | None = None,
    fixed: Params | None = None,
) -> tuple[Params, Array]:
    """The updated parameters, and the log-likelihood of the ones passed in."""
    responsibilities, log_marginal = e_step(mixture, cells, params)
    updated = m_step(mixture, cells, responsibilities, prior, fixed or {}, params)
    # A component with no share of the data has the estimate 0/0, and stays where it was.
    updated = {name: np.where(np.isnan(new), params[name], new) for name, new in updated.items()}
    return updated, np.vecdot(cells.counts, log_marginal)


class Iteration(NamedTuple):
    params: Params
    objective: float  # at `params`: the log-likelihood, plus the log prior in MAP-EM
    updated: Params  # one step on


def plain_em(
    mixture: Mixture,
    cells: Cells,
    start: Params,
    steps: int,
    is_done: Callable[[Iteration, Iteration], bool],
    prior: Prior | None = None,
) -> list[Iteration]:
    """Step on from the start until the stopping rule says so, or for `steps` steps at most."""
    params, trace = start, []
    for number in range(steps + 1):
        updated, objective = em_step(mixture, cells, params, prior, mixture.fixed)
        if prior is not None:
            objective = objective + mixture.log_prior(params)
        trace.append(Iteration(params, float(objective), updated))
        if number > 0 and is_done(trace[-2], trace[-1]):
            break
        params = updated
    return trace


def log_likelihood(mixture: Mixture, cells: Cells, params: Params) -> Array:
    return np.vecdot(cells.counts, e_step(mixture, cells, params).log_marginal)
