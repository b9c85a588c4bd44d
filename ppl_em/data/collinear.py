"""Columns of which one follows from the others, be they covariates or measurements."""

import numpy as np

from ppl_em.data.observations import SAMPLE, Array, Data
from ppl_em.data.spelling import listing, quoted
from ppl_em.errors import InputError
from ppl_em.phrases import counted

ROUNDING = 16 * np.finfo(float).eps  # relative error that a worked-out number may carry
# The least share of a column's spread that the others must leave unexplained. Its square is how
# near to singular a matrix may then be. Terms get more room: a year, its square and cube need it.
FREE_TERM, FREE_MEASUREMENT = 1e-6, 1e-5
NEGLIGIBLE = 1e-4  # a column with a smaller part in a relation is not named
ROWS_AT_ONCE = 10_000  # so that a long matrix is never copied whole


def is_constant(values: Array) -> bool:
    return not values.size or np.ptp(values) <= ROUNDING * abs(values[0])


def refuse_constant(values: dict[str, Array], counts: Array | None) -> None:
    """No Normal has a density on a constant column."""
    occurs = True if counts is None else counts > 0
    if constant := [name for name, x in values.items() if is_constant(x[occurs & ~np.isnan(x)])]:
        raise InputError(
            f"every row has the same value in {listing(constant)}; leave out what is constant, "
            "and name the other columns with --column value=A,B"
        )


def refuse_collinear(
    matrix: Array, names: tuple[str, ...], options: str, counts: Array | None = None
) -> None:
    """Name the first column (row, term) that the intercept and those before it determine."""
    if counts is not None and not counts.all():
        matrix = matrix[counts > 0]
    for name, term in zip(names, matrix.T, strict=True):
        if is_constant(term):
            raise InputError(
                f"{options}: {quoted(name)} is {term[0]:g} in every row, so it is collinear with "
                "the intercept; remove it"
            )
    if related := [names[place] for place in _first_relation(matrix, FREE_TERM)]:
        raise InputError(
            f"{options}: {quoted(related[-1])} is collinear with {listing(related[:-1])}, so no "
            "data like these can tell their effects apart; remove one of them"
        )


def refuse_collinear_columns(data: Data) -> None:
    """A covariance with correlations is singular unless the columns vary freely of each other."""
    advice = "or give --covariance diag, which estimates no correlation"
    if data.observations <= len(data.columns):
        raise InputError(
            f"{counted(data.observations, 'row')} cannot show how {len(data.columns)} columns "
            f"vary together; give more rows than columns, {advice}"
        )
    values = data.values if data.counts.all() else data.values[data.counts > 0]
    if not (seen := ~np.isnan(values)).all():
        for pair in np.argwhere(seen.T @ seen == 0):
            raise InputError(
                f"no row has both {listing(data.columns[place] for place in pair)}, so nothing "
                f"shows how they vary together; leave one out, {advice}"
            )
        values = values[seen.all(axis=1)]
        if len(values) <= 2 * len(data.columns):  # so few whole rows prove no relation
            return
    # What varies freely in some of the rows does so in all.
    if not _first_relation(values[:: 1 + len(values) // SAMPLE], FREE_MEASUREMENT):
        return
    if related := [data.columns[place] for place in _first_relation(values, FREE_MEASUREMENT)]:
        raise InputError(
            f"the columns {listing(related)} are collinear: the last follows from the rest; leave "
            f"it out of --column value=A,B, {advice}"
        )


def _first_relation(matrix: Array, free: float) -> list[int]:
    """The places of some columns of (row, column) that determine the last of them, or none."""
    ranges = np.ptp(matrix, axis=0)
    if not ranges.all():
        return [int(ranges.argmin())]
    means, triangle = matrix.mean(axis=0), matrix[:0]
    for block in np.array_split(matrix, 1 + len(matrix) // ROWS_AT_ONCE):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, (block - means) / ranges]), "r"))
    triangle /= np.linalg.norm(triangle, axis=0)
    # What is left of each column, once those before it have explained what they can.
    left = np.append(np.abs(np.diag(triangle)), np.zeros(len(means) - len(triangle)))
    rounding = np.maximum.accumulate(ROUNDING * np.abs(means) / ranges)
    determined = left < np.maximum(free, rounding)
    if not determined.any():
        return []
    last = int(determined.argmax())
    parts = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
    return [*np.flatnonzero(np.abs(parts) > NEGLIGIBLE).tolist(), last]
