"""Blanks in several Normal columns. Given its other values, a row's blanks are Normal too.

With precision Λ, their covariance is the inverse of their own block of Λ, and their mean is where
the density of the whole row peaks.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array, Indices, distinct_rows
from ppl_em.model.cells import Cells
from ppl_em.model.constrained import whiten
from ppl_em.model.family import Totals
from ppl_em.model.parameters import Params
from ppl_em.model.quadratic import outer

ENOUGH_ROWS_A_COLUMN = 10  # to show a covariance roughly
BLOCK = 2**18  # numbers at a time for each component, so that memory does not grow with the rows


class Filled(NamedTuple):
    """Some rows that have equally many blanks, under each component."""

    rows: Indices
    deviations: Array  # (..., K, column, row): x − mu, with its expectation in each blank
    patterns: Indices  # (row,): which of the sets of blank columns it has
    covariances: Array  # (..., K, pattern, column, column): of the blanks, and zero elsewhere
    log_det: Array  # (..., K, pattern): of the blanks' covariance


def has_blanks(values: Array) -> bool:
    return bool(np.isnan(values.sum()))


@lru_cache(maxsize=8)  # EM asks of the same few sets of rows in every step
def _by_count(blanks: bytes, width: int) -> list[tuple[Indices, Indices, Indices]]:
    """Rows that have equally many blanks, their patterns, and each pattern's blank columns."""
    blank = np.frombuffer(blanks, bool).reshape(-1, width)
    counts, most, found = blank.sum(axis=1), BLOCK // width**2, []
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for rows in np.split(alike, range(most, len(alike), most)):
            patterns, examples = distinct_rows([*blank[rows].T])
            columns = blank[rows[examples]].nonzero()[1].reshape(len(examples), count)
            found.append((rows, patterns, columns))
    return found


def fill(params: Params, values: Array) -> Iterator[Filled]:
    """The E-step for blanks. The data sets of a batch have theirs in the same places."""
    whitening, _ = whiten(params["cov"])
    precision, width = whitening.mT @ whitening, values.shape[-1]
    blanks = np.isnan(values[(0,) * (values.ndim - 2)]).tobytes()
    for rows, patterns, columns in _by_count(blanks, width):
        block = columns[:, :, None], columns[:, None, :]
        whitening, log_det = whiten(precision[..., *block])
        inverse = whitening.mT @ whitening
        covariances = np.zeros((*log_det.shape, width, width))
        covariances[..., np.arange(len(columns))[:, None, None], *block] = inverse

        deviations = values.mT.take(rows, axis=-1)[..., None, :, :] - params["mu"][..., None]
        if columns.size:
            places = ..., columns[patterns].T, np.arange(len(rows))
            deviations[places] = 0
            pulls = (precision @ deviations)[places]
            by_row = np.moveaxis(inverse, -3, -1).take(patterns, axis=-1)
            deviations[places] = -(by_row * pulls[..., None, :, :]).sum(axis=-2)
        yield Filled(rows, deviations, patterns, covariances, -log_det)


def distances_with_blanks(params: Params, whitening: Array, values: Array) -> Array:
    """Each filled row's squared distance, less the log det of its blanks: (..., K, row)."""
    distances = np.empty((*params["mu"].shape[:-1], values.shape[-2]))
    for each in fill(params, values):
        z = whitening @ each.deviations
        squares = np.einsum("...dr,...dr->...r", z, z)
        distances[..., each.rows] = squares - each.log_det.take(each.patterns, axis=-1)
    return distances


def expected_totals(params: Params, values: Array, shares: Array) -> Totals:
    """A blank counts with its expectation, and adds its variance to the scatter."""
    size, sums, squares = shares.sum(axis=-1), np.zeros(()), np.zeros(())
    for each in fill(params, values):
        own = shares.take(each.rows, axis=-1)
        of_patterns = own @ np.eye(each.log_det.shape[-1])[each.patterns]
        sums = sums + (each.deviations @ own[..., None])[..., 0]
        squares = squares + (each.deviations * own[..., None, :]) @ each.deviations.mT
        squares += np.einsum("...p,...pab->...ab", of_patterns, each.covariances)
    shift = sums / np.maximum(size, 1e-300)[..., None]
    squares -= outer(sums, shift)
    return {"size": size, "mean": params["mu"] + shift, "scatter": (squares + squares.mT) / 2}


def regression_shift(forced: Array, cov: Array) -> Array:
    """Where some entries of a Normal are forced to move, the others (NaN) follow by regression."""
    known = ~np.isnan(forced)
    whitening, _ = whiten(np.where(outer(known, known), cov, np.eye(cov.shape[-1])))
    return (cov @ whitening.mT @ whitening @ np.nan_to_num(forced)[..., None])[..., 0]


def stand_ins(values: Array) -> Array:
    """Each blank as its column's mean: enough for a start."""
    if not has_blanks(values):
        return values
    seen = ~np.isnan(values)
    means = np.nansum(values, axis=-2) / np.maximum(seen.sum(axis=-2), 1)
    return np.where(seen, values, means[..., None, :])


def whole_rows(cells: Cells) -> Cells:
    """To scale a prior: the whole rows; or if they are few, all with blanks filled at random."""
    whole = np.flatnonzero(~np.isnan(cells.values).any(axis=1))
    if len(whole) >= ENOUGH_ROWS_A_COLUMN * cells.values.shape[1]:
        return cells.subset(whole)
    values, rng = cells.values.copy(), np.random.default_rng(0)
    for column in values.T:
        blank = np.isnan(column)
        column[blank] = rng.choice(column[~blank], blank.sum())
    return replace(cells, values=values)
