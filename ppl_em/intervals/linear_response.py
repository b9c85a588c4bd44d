"""VB's spread, corrected by linear response (Giordano, Broderick and Jordan 2015).

A variance is how far a mean moves when the log posterior is tilted. In q the labels stand still, so
the curvature is the complete information. Letting them follow takes the missing information away
from it, just as Louis's formula does for EM. Both come from differences of VB's own two steps, so
a family needs no further formula.
"""

from dataclasses import replace

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.em.problem import blocks
from ppl_em.em.variational import (
    Variational,
    expected_log_joint,
    variational_e_step,
    variational_m_step,
)
from ppl_em.intervals.mean_field import moments
from ppl_em.model.parameters import Support
from ppl_em.model.priors import Prior
from ppl_em.model.spacing import spaced

MOST_PROBED = 2_000  # cells; they need only span the directions in which q can move
MOVED = 0.003  # of an observation: enough to show above rounding, and little enough to be linear
WITHIN = (1, 2)  # the axes of one probe: component and cell


@np.errstate(all="ignore")
def corrected_sd(problem: Variational, point: Array, sd: Array) -> Array:
    """Each quantity's sd at the fixed `point`, whose own is `sd`; all NaN if that cannot be."""
    mixture, cells, q = problem.mixture, problem.cells, problem.to_q(point)
    responsibilities = variational_e_step(mixture, cells, q).responsibilities
    doubtful = np.flatnonzero(responsibilities.max(axis=0) < 1 - 1e-12)
    if not len(doubtful):
        return sd
    extremes = cells.statistics[doubtful].argmax(axis=0)  # so that no rare answer is left out
    probed = doubtful[np.union1d(spaced(len(doubtful), MOST_PROBED), extremes)]
    moved, up, down = _probes(problem, responsibilities, probed)

    def tilts(part: Indices) -> Array:
        """How each probe changes E[log joint], less its average over the labels."""
        high, low = (expected_log_joint(mixture, cells.subset(part), each) for each in (up, down))
        return _centred((high - low) / 2, responsibilities[:, part])

    complete = np.tensordot(moved, tilts(probed), (WITHIN, WITHIN))
    missing = np.zeros(complete.shape)
    for block in blocks(len(doubtful), min(len(moved), 64)):
        part = doubtful[block]
        scaled = tilts(part) * np.sqrt(responsibilities[:, part] * cells.counts[part])
        missing += np.tensordot(scaled, scaled, (WITHIN, WITHIN))
    if not np.isfinite(missing).all():
        return np.nan * sd

    # In these mixes of the probes q has unit information. The rest move nothing.
    values, axes = np.linalg.eigh(complete + complete.T)
    kept = values > 1e-8 * values.max()
    mixes = axes[:, kept] / np.sqrt(values[kept] / 2)
    rates, axes = np.linalg.eigh(mixes.T @ missing @ mixes)  # at which VB converges
    high, low = (mixture.measure(moments(mixture, each)[0]) for each in (up, down))
    variances = sd**2 + (rates / (1 - rates)) @ (axes.T @ mixes.T @ (high - low) / 2) ** 2

    means = mixture.packing.pack(moments(mixture, q)[0])
    chances = np.array([each.support is Support.UNIT for each, _ in mixture.packing.entries])
    impossible = chances & (variances[: len(means)] > means * (1 - means))
    valid = (rates < 1 - 1e-8).all() and not impossible.any()
    return np.sqrt(variances) if valid else np.nan * sd


def _centred(values: Array, responsibilities: Array) -> Array:
    return values - (responsibilities * values).sum(axis=-2, keepdims=True)


def _probes(
    problem: Variational, responsibilities: Array, probed: Indices
) -> tuple[Array, Prior, Prior]:
    """Random moves of shares between components (probe, K, cell), and q after each and its reverse.

    There are more of them than q has arguments, so they span all the ways in which it can move.
    """
    few, chances = problem.cells.subset(probed), responsibilities[:, probed]
    others = responsibilities.copy()
    others[:, probed] = 0  # they are taken into the prior, once
    rest = variational_m_step(problem.mixture, problem.cells, others)
    mixture = replace(problem.mixture, prior=rest)
    shape = len(problem.packing.entries) + 4, *chances.shape
    noise = np.random.default_rng(0).uniform(-MOVED, MOVED, shape)
    moves = chances * _centred(noise, chances) / np.sqrt(few.counts)
    up, down = (variational_m_step(mixture, few, chances + each) for each in (moves, -moves))
    return moves * few.counts, up, down
