"""Identifiability as a rank: can the parameters move while no outcome's probability changes?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import UNKNOWN, Array, distinct_rows
from ppl_em.model import information
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Jacobian, Mixture
from ppl_em.model.parameters import Params, select
from ppl_em.model.simulate import with_outcomes
from ppl_em.model.spacing import spaced

MOST_PARAMETERS = 1_000  # the rank costs their cube
BATCH = 2**20  # numbers in the scores of one batch of outcomes


@dataclass(frozen=True, eq=False)
class Equivalence:
    """Sets of parameters that give the same distribution, so that no data tell them apart."""

    params: Params  # (set, ...)
    tolerance: float  # the relative difference between two sets that is only numerical error
    rank: int | None = None  # of the Jacobian, if that is what showed it

    def determines(self, quantity: Callable[[Params], Array]) -> NDArray[np.bool_]:
        """Whether each quantity is the same for all the sets."""
        values = quantity(self.params)
        return np.ptp(values, axis=0) <= self.tolerance * np.abs(values).max(axis=0)


_tested: WeakKeyDictionary[Cells, tuple[Mixture, Equivalence | None]] = WeakKeyDictionary()


def rank_test(mixture: Mixture, cells: Cells) -> Equivalence | None:
    """Two nearby points that such data cannot tell apart, or None if the Jacobian has full rank."""
    # Where the priors cannot be dropped, the likelihood was never meant to settle everything.
    if mixture.why_no_mle or mixture.dimension > MOST_PARAMETERS or _by_theorem(mixture, cells):
        return None
    if cells not in _tested or _tested[cells][0] is not mixture:
        _tested[cells] = mixture, along_null_space(mixture, cells)
    return _tested[cells][1]


def _by_theorem(mixture: Mixture, cells: Cells) -> bool:
    """The theorems need free components; those for counts, constant weights and no labels too."""
    family = mixture.family
    if any(each.name in mixture.fixed for each in family.parameters):
        return False
    if family.discrete and (cells.labelled or mixture.weighting.predictor):
        return False
    return family.identified_by_theorem and not family.too_little(cells, mixture.components)


@np.errstate(all="ignore")
def along_null_space(mixture: Mixture, cells: Cells) -> Equivalence | None:
    rng = np.random.default_rng(0)
    earlier: list[Array] = []
    batches, moved = mixture.jacobian(cells, rng)
    # More outcomes can only raise the rank, so a few are enough to prove that it is full.
    for rows, rounding in batches:
        triangle = np.asarray(np.linalg.qr(np.vstack([*earlier, rows]), mode="r"))
        _, singular_values, basis = np.linalg.svd(triangle)
        rank = int((singular_values > rounding * max(singular_values[0], 1)).sum())
        if rank == len(basis):
            return None
        earlier = [triangle]
    step = 1e-4 * rng.normal(size=len(basis) - rank) @ basis[rank:]
    return Equivalence(mixture.packing.unpack(moved(np.array([-step, step]))), 1e-9, rank)


def by_scores(mixture: Mixture, cells: Cells, rng: np.random.Generator) -> Jacobian:
    """The Jacobian of a built-in mixture."""
    params = _generic_point(mixture, cells, rng)
    point, moves = mixture.packing.pack(params), information.directions(mixture, cells, params)
    axes = information.centred(mixture, moves)
    outcomes = (_simulated(mixture, cells, x, params, rng) for x in _designs(mixture, cells))
    batches = (
        (information.scores(mixture, each, params)[0].T @ axes, mixture.family.score_rounding)
        for each in outcomes
    )
    return Jacobian(batches, lambda steps: point + steps @ moves.T)


def _generic_point(mixture: Mixture, cells: Cells, rng: np.random.Generator) -> Params:
    count = mixture.components
    params = {"weights": rng.dirichlet(np.full(count, 20.0))}
    params |= mixture.family.generic_point(cells.ungrouped(), count, mixture.fixed, rng)
    if linear := mixture.weighting.predictor:
        scaled = rng.uniform(-1, 1, (count, linear.terms))
        params |= linear.unscaled(scaled - scaled[0])
    return mixture.weighting.completed(mixture.hold(params), cells)


def _designs(mixture: Mixture, cells: Cells) -> Iterator[NDArray]:
    """Batches of cells to draw outcomes for: first a few, then every design many times."""
    size, examples = mixture.dimension, np.arange(len(cells))
    yield np.resize(spaced(len(cells), 4 * size + 20), 4 * size + 20)
    if not mixture.formulas:
        _, examples = distinct_rows([*mixture.family.design(cells.values).T, cells.labels])
    rows_a_cell = len(cells.rows) / len(cells)
    # With covariates no two designs are alike, and each adds what a repeat would.
    least = 1 if mixture.formulas else 16
    repeats = max(int(max(200 / rows_a_cell, 16) * size) // len(examples), least)
    batch = max(int(BATCH / (rows_a_cell * size * mixture.components)), 4 * size)
    for first in range(0, repeats * len(examples), batch):
        yield examples[
            np.arange(first, min(first + batch, repeats * len(examples))) % len(examples)
        ]


def _simulated(
    mixture: Mixture, cells: Cells, like: NDArray, params: Params, rng: np.random.Generator
) -> Cells:
    """A new outcome for each of the cells `like`, with its design and its label."""
    cells = replace(cells.subset(like), counts=np.ones(len(like)))
    if cells.members is not None:  # a few repeats of a row show all that many can
        repeats = np.minimum(cells.members.counts, 4 * mixture.components)
        cells = replace(cells, members=replace(cells.members, counts=repeats)).expanded()
    hidden = rng.integers(mixture.components, size=len(cells))
    hidden = np.where(cells.labels == UNKNOWN, hidden, cells.labels)
    return with_outcomes(mixture.family, cells, mixture.simulate(params, cells, rng, hidden))


@np.errstate(all="ignore")
def same_distribution(mixture: Mixture, cells: Cells, maxima: Params) -> Equivalence | None:
    """Those of several distinct maxima (maximum, ...) that predict just as the first does."""
    logs = mixture.predictions(cells, maxima)
    same = (np.abs(logs - logs[0]) < 1e-6).all(axis=-1)
    return Equivalence(select(maxima, same), 1e-4) if same.sum() > 1 else None


def predictions(mixture: Mixture, cells: Cells, maxima: Params) -> Array:
    """Each maximum's log densities of outcomes drawn from the first."""
    count = max(500 * len(cells) // len(cells.rows), 20)
    like = np.resize(spaced(len(cells), count), count)
    outcomes = _simulated(mixture, cells, like, select(maxima, 0), np.random.default_rng(0))
    return np.logaddexp.reduce(mixture.log_joint(outcomes, maxima), axis=-2)
