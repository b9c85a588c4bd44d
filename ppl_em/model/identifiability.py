"""Identifiability as a rank: can the parameters move while no outcome's probability changes?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ppl_em.data.observations import UNKNOWN, Array, distinct_rows
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.mixture import Mixture, log_joint
from ppl_em.model.parameters import Params, Support, hold, select
from ppl_em.model.spacing import spaced

MOST_PARAMETERS = 1_000  # the rank costs their cube
NUMERICAL_ROUNDING = 1e-8  # the relative error of slopes that are taken by differences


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


class Jacobian(NamedTuple):
    """The slopes of the log probabilities of possible outcomes, at one generic point."""

    batches: Iterator[tuple[Array, float]]  # slopes (outcome, direction), and their relative error
    moved: Callable[[Array], Array]  # the packed parameters after steps (..., direction)


_tested: WeakKeyDictionary[Cells, tuple[Mixture, Equivalence | None]] = WeakKeyDictionary()


def rank_test(mixture: Mixture, cells: Cells) -> Equivalence | None:
    """Two nearby points that such data cannot tell apart, or None if the Jacobian has full rank."""
    if cells not in _tested or _tested[cells][0] is not mixture:
        testable = mixture.dimension <= MOST_PARAMETERS and not mixture.family.always_identified
        # Where the priors cannot be dropped, the likelihood was never meant to settle everything.
        testable &= not mixture.why_no_mle
        _tested[cells] = mixture, _along_null_space(mixture, cells) if testable else None
    return _tested[cells][1]


@np.errstate(all="ignore")
def _along_null_space(mixture: Mixture, cells: Cells) -> Equivalence | None:
    rng = np.random.default_rng(0)
    earlier: list[Array] = []
    batches, moved = jacobian(mixture, cells, rng)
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


@singledispatch
def jacobian(mixture: Mixture, cells: Cells, rng: np.random.Generator) -> Jacobian:
    params = generic_point(mixture, cells, rng)
    point, directions = mixture.packing.pack(params), mixture.directions(params)
    batches = (
        (_scores(mixture, outcomes, params) @ directions, rounding_of(mixture.family))
        for outcomes in _possible_outcomes(mixture, cells, params, rng)
    )
    return Jacobian(batches, lambda steps: point + steps @ directions.T)


def rounding_of(family: Family) -> float:
    return 1e-12 if family.gives("score") else NUMERICAL_ROUNDING


def generic_point(mixture: Mixture, cells: Cells, rng: np.random.Generator) -> Params:
    """Components well apart, with no coincidence among their values.

    The rank is the same at almost every point, but is lower at a fit whose components coincide,
    which is a matter of these data and not of the design.
    """
    family, count = mixture.family, mixture.components
    some = cells.subset(spaced(len(cells), 200))
    totals = family.totals(some.statistics, np.full((1, len(some)), 1 / len(some)))
    typical = family.maximise(
        totals, family.prior(some, count, 2) if family.conjugate else None, {}
    )
    params = {"weights": rng.dirichlet(np.full(count, 20.0))}
    spreads = {each.scale for each in family.parameters}
    for each in family.parameters:
        shape = mixture.packing.shapes[each.name]
        place = rng.random(shape).argsort(axis=0) + rng.uniform(0.3, 0.7, shape)
        if each.support is Support.UNIT:
            value = np.sin(np.pi / 2 * place / count) ** 2
        elif each.support is Support.REAL:
            spread = hold(typical, mixture.fixed).get(
                each.scale or "", np.abs(typical[each.name]) + 1e-3
            )
            value = typical[each.name] + 4 * place * np.max(spread)
        else:
            value = np.fmax(typical[each.name], 1e-3 * (typical[each.name] == 0)) * (
                1 + place / count if each.name in spreads else 9 * place**2
            )
        value = each.feasible(value, None)
        params[each.name] = np.broadcast_to(value[:1], shape) if each.shared else value
    return mixture.hold(params)


def _possible_outcomes(
    mixture: Mixture, cells: Cells, params: Params, rng: np.random.Generator
) -> Iterator[Cells]:
    """Batches of outcomes: first for a few of the data's designs, then for every one of them."""
    size = mixture.dimension
    few = spaced(len(cells), 4 * size + 20)
    yield simulated(mixture, cells, np.resize(few, 4 * size + 20), params, rng)
    _, examples = distinct_rows([*mixture.family.design(cells.values).T, cells.labels])
    repeats, batch = max(200 * size // len(examples), 16), max(2**18 // size, 4 * size)
    for first in range(0, repeats * len(examples), batch):
        places = np.arange(first, min(first + batch, repeats * len(examples))) % len(examples)
        yield simulated(mixture, cells, examples[places], params, rng)


@singledispatch
def simulated(
    mixture: Mixture, cells: Cells, like: NDArray, params: Params, rng: np.random.Generator
) -> Cells:
    """A new outcome for each of the cells `like`, with its design and its label."""
    family, labels = mixture.family, cells.labels[like]
    hidden = np.where(labels == UNKNOWN, rng.integers(mixture.components, size=len(like)), labels)
    values = family.draw(select(params, hidden), family.design(cells.values[like]), rng)
    return family.cells(values, np.ones(len(like)), labels)


def _scores(mixture: Mixture, cells: Cells, params: Params) -> Array:
    """The Jacobian of the log probabilities: (cell, entry)."""
    responsibilities = softmax(log_joint(mixture.family, cells, params), axis=0)
    slopes = mixture.scores(cells, params) * responsibilities[mixture.packing.owners]
    return np.nan_to_num(slopes, posinf=0, neginf=0).T


@np.errstate(all="ignore")
def same_distribution(mixture: Mixture, cells: Cells, maxima: Params) -> Equivalence | None:
    """Those of several distinct maxima (maximum, ...) that predict just as the first does."""
    logs = predictions(mixture, cells, maxima)
    same = (np.abs(logs - logs[0]) < 1e-6).all(axis=-1)
    return Equivalence(select(maxima, same), 1e-4) if same.sum() > 1 else None


@singledispatch
def predictions(mixture: Mixture, cells: Cells, maxima: Params) -> Array:
    """Each maximum's log densities of outcomes drawn from the first."""
    count = max(500 * len(cells) // cells.lines, 20)
    like = np.resize(spaced(len(cells), count), count)
    outcomes = simulated(mixture, cells, like, select(maxima, 0), np.random.default_rng(0))
    return np.logaddexp.reduce(log_joint(mixture.family, outcomes, maxima), axis=-2)
