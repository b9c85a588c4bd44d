"""Blanks in several Normal columns. Given its other values, a row's blanks are Normal too.

With precision Λ, their covariance is the inverse of their own block of Λ, and their mean is where
the density of the whole row peaks.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array, Indices, distinct_rows
from ppl_em.model.constrained import whiten
from ppl_em.model.parameters import Params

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


def count_blanks(values: Array) -> Indices:
    """For each row. The data sets of a batch have their blanks in the same places."""
    return np.isnan(values[(0,) * (values.ndim - 2)]).sum(axis=-1)


class _Alike(NamedTuple):
    rows: Indices
    columns: Indices  # (blank, row)
    patterns: Indices  # (row,)
    of_patterns: Indices  # (pattern, blank): its columns


@lru_cache(maxsize=8)  # EM asks of the same few sets of rows in every step
def _by_count(blanks: bytes, width: int, most: int) -> list[_Alike]:
    """The rows that have equally many blanks, at `most` so many at a time."""
    blank = np.frombuffer(blanks, bool).reshape(-1, width)
    counts, found = blank.sum(axis=1), []
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.split(alike, range(most, len(alike), most)):
            columns = blank[rows].nonzero()[1].reshape(len(rows), count)
            patterns, examples = distinct_rows([*columns.T])
            found.append(_Alike(rows, columns.T, patterns, columns[examples]))
    return found


def fill(params: Params, values: Array) -> Iterator[Filled]:
    """The E-step for the rows that have blanks."""
    whitening, _ = whiten(params["cov"])
    precision, width = whitening.mT @ whitening, values.shape[-1]
    blanks = np.isnan(values[(0,) * (values.ndim - 2)]).tobytes()
    for rows, columns, patterns, own in _by_count(blanks, width, BLOCK // width**2):
        block = ..., own[:, :, None], own[:, None, :]
        whitening, log_det = whiten(precision[block])
        inverse = whitening.mT @ whitening

        deviations = values.mT.take(rows, axis=-1)[..., None, :, :] - params["mu"][..., None]
        places = ..., columns, np.arange(len(rows))
        deviations[places] = 0
        pulls = (precision @ deviations)[places]
        by_row = np.moveaxis(inverse, -3, -1).take(patterns, axis=-1)
        deviations[places] = -(by_row * pulls[..., None, :, :]).sum(axis=-2)
        covariances = np.zeros((*log_det.shape, width, width))
        covariances[..., np.arange(len(own))[:, None, None], *block[1:]] = inverse
        yield Filled(rows, deviations, patterns, covariances, -log_det)


def stand_ins(values: Array) -> Array:
    """Each blank as its column's mean: enough for a start."""
    seen = ~np.isnan(values)
    sums = np.where(seen, values, 0).sum(axis=-2, keepdims=True)
    return np.where(seen, values, sums / np.maximum(seen.sum(axis=-2, keepdims=True), 1))
