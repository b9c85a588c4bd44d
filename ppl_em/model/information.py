"""Scores and information of a built-in mixture, at one set of parameters.

Derivatives take each intercept at the average covariates, where no digits are lost.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, null_space
from scipy.special import softmax

from ppl_em.data.observations import Array, Indices
from ppl_em.model.cells import Cells
from ppl_em.model.constrained import Probabilities
from ppl_em.model.derivatives import representable
from ppl_em.model.fixed import groups
from ppl_em.model.mixture import Information, Mixture
from ppl_em.model.newton import BLOCK, gram
from ppl_em.model.parameters import WEIGHTS, Params

FLAT = 1e-5  # the information of a predictor that can move by hundreds, and no row would mind
STEP = 1e-3  # in natural units, for the second differences of the prior


def directions(mixture: Mixture, cells: Cells, params: Params) -> Array:
    """How the packed parameters may move, in steps a natural unit long: (entry, direction).

    An entry that is fixed or on an edge stays there.
    """
    packing, count = mixture.packing, mixture.components
    # A fixed probability counts as on the edge, so that no other trades against it.
    free = params | {
        each.name: params[each.name] * mixture.is_free[each.name]
        for each in packing.parameters
        if groups(each, packing)
    }
    rows = []
    if not mixture.weighting.predictor:
        weights = Probabilities(**vars(WEIGHTS), sizes=(count,))
        rows.append(packing.spread_out(WEIGHTS, [weights.directions(free)]))
    own = [each for each in mixture.family.parameters if not each.is_coefficient]
    singles = [{each.name: free[each.name][k] for each in own} for k in range(count)]
    rows += [packing.spread_out(each, [*map(each.directions, singles)]) for each in own]
    for linear in mixture.predictors:  # a unit step in each standardised coefficient
        steps = packing.unpack(np.eye(len(packing.entries))[_entries(mixture, linear.parameters)])
        steps |= linear.unscaled(linear.unit * linear.joined(steps))
        rows.append(packing.pack(mixture.weighting.following(params, cells, steps)))
    found = np.concatenate(rows)
    found = found[found.any(axis=1)].T
    return found if mixture.estimated.all() else found @ null_basis(found[~mixture.estimated])


def null_basis(rows: Array) -> Array:
    """A basis that leaves alone, and so unmixed, the coordinates that no row touches."""
    rows = rows[rows.any(axis=1)]
    if not len(rows):
        return np.eye(rows.shape[1])
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    touched, identity = (np.abs(rows) > 1e-14).any(axis=0), np.eye(rows.shape[1])
    return np.hstack([identity[:, ~touched], identity[:, touched] @ null_space(rows[:, touched])])


def centred(mixture: Mixture, moves: Array) -> Array:
    """Directions (entry, direction) in the coordinates of the derivatives."""
    return mixture.packing.pack(mixture.centred(mixture.packing.unpack(moves.T))).T


def _entries(mixture: Mixture, parameters: tuple) -> Indices:
    return np.r_[tuple(mixture.packing.slices[each.name] for each in parameters)]


def _own_entries(mixture: Mixture) -> Indices:
    """Those that each component's density depends on, in the family's order: (K, n)."""
    count, places = mixture.components, []
    for each in mixture.family.parameters:
        own = _entries(mixture, (each,))
        places.append(own.reshape(count, -1) if each.per_component else np.tile(own, (count, 1)))
    return np.hstack(places)


def _finite(values: Array) -> Array:
    """Derivatives are infinite on an edge, where nothing may move."""
    return np.nan_to_num(values, copy=False, posinf=0, neginf=0)


def scores(mixture: Mixture, cells: Cells, params: Params) -> tuple[Array, Array]:
    """Given the data, each cell's expected score (entry, cell), and the sum of its variances."""
    family, size = mixture.family, len(mixture.packing.entries)
    responsibilities = softmax(mixture.log_joint(cells, params), axis=0)
    by_row = family.listed_scores(params, cells.rows.statistics)
    of_weights, places = mixture.weighting.scores(params, cells)
    own = _finite(np.hstack([cells.by_cell(np.hstack(by_row)), of_weights]))
    places = _entries(mixture, (mixture.weighting.parameter,))[places]

    expected, squares = np.zeros((size, len(cells))), np.zeros((size, size))
    for k, entries in enumerate(np.hstack([_own_entries(mixture), places])):
        weighted = own[k] * responsibilities[k]
        expected[entries] += weighted
        squares[np.ix_(entries, entries)] += (weighted * cells.counts) @ own[k].T
    return expected, _finite(squares - (expected * cells.counts) @ expected.T)


def _complete(mixture: Mixture, cells: Cells, params: Params) -> Array:
    """E[−Hessian] of the complete-data log-likelihood, given the data: (entry, entry)."""
    shares = softmax(mixture.log_joint(cells, params), axis=0) * cells.counts
    matrix = np.zeros((len(mixture.packing.entries),) * 2)
    curvatures = mixture.family.curvature(params, cells.rows.statistics, cells.by_row(shares))
    for own, curvature in zip(_own_entries(mixture), curvatures, strict=True):
        matrix[np.ix_(own, own)] -= curvature
    own = _entries(mixture, (mixture.weighting.parameter,))
    matrix[np.ix_(own, own)] = mixture.weighting.information(params, cells, shares)
    return _finite(matrix)


@np.errstate(all="ignore")
def louis(mixture: Mixture, cells: Cells, params: Params, with_prior: bool) -> Information:
    size = len(mixture.packing.entries)
    complete, missing = np.zeros((2, size, size))
    step = max(4 * BLOCK * len(cells) // (len(cells.rows) * size), 1)
    for first in range(0, len(cells), step):
        part = cells.subset(slice(first, first + step))
        complete += _complete(mixture, part, params)
        missing += scores(mixture, part, params)[1]

    moves = directions(mixture, cells, params)
    if not with_prior and (flat := _flat(mixture, cells, moves, complete)).size:
        moves = moves @ null_basis(flat.T)
    axes = centred(mixture, moves)
    complete, missing = axes.T @ complete @ axes, axes.T @ missing @ axes
    if with_prior:
        complete += _prior_curvature(mixture, mixture.packing.pack(params), moves)
    return Information(moves, (complete + complete.T) / 2, missing)


def _prior_curvature(mixture: Mixture, point: Array, moves: Array) -> Array:
    steps = representable(point, STEP * moves.T)
    lengths = np.linalg.norm(steps, axis=1) / np.linalg.norm(moves, axis=0)
    curvature = np.zeros((len(steps), len(steps)))
    for row, step in enumerate(steps):
        for a, b in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            params = mixture.packing.unpack(point + a * step + b * steps)
            curvature[row] -= a * b * mixture.log_prior(params)
    return curvature / (4 * np.outer(lengths, lengths))


def _flat(mixture: Mixture, cells: Cells, moves: Array, complete: Array) -> Array:
    """Mixes (direction, n) of the moves, along which no row resists the coefficients."""
    squares = np.zeros((moves.shape[1],) * 2)  # of each predictor's change, averaged over the rows
    for linear in mixture.predictors:
        design, counts = cells.rows.statistics[:, -linear.terms :], cells.by_row(cells.counts)
        if linear is mixture.weighting.predictor and cells.covariates is not None:
            design, counts = cells.covariates, cells.counts
        scaled = linear.scaled(mixture.packing.unpack(moves.T)) / linear.unit
        spread = gram((counts / counts.sum())[None], design)[0]
        squares += np.einsum("akt,bkt->ab", scaled @ spread, scaled)
    mixes = np.eye(len(squares))[:, squares.any(axis=0)]
    if not mixes.size:
        return mixes
    axes = centred(mixture, moves @ mixes)
    values, vectors = eigh(axes.T @ complete @ axes, mixes.T @ squares @ mixes)
    return mixes @ vectors[:, values < FLAT]


@np.errstate(all="ignore")
def separated(mixture: Mixture, cells: Cells, params: Params) -> NDArray[np.bool_]:
    """Which entries are coefficients that have run off towards infinity."""
    packing, moves = mixture.packing, directions(mixture, cells, params)
    flat = moves @ _flat(mixture, cells, moves, _complete(mixture, cells, params))
    changes = np.abs(flat) / packing.units(packing.pack(params))[:, None]
    changes[[not each.is_coefficient for each, _ in packing.entries]] = 0
    return (changes > 1e-4 * changes.max(axis=0, initial=0)).any(axis=1)
