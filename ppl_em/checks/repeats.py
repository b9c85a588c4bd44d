"""Measurements that repeat one value exactly, which is what a component can shrink onto."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import pdtrc

from ppl_em.model.specify import Model
from ppl_em.phrases import listing

NEIGHBOURS = 3  # distinct values on either side, which show how often rounding repeats one
CHANCE = 1e-3  # that rounding alone would repeat any value of a column so often
MOST_NAMED = 3


def repeated_values(model: Model) -> str | None:
    """Such as "duration is exactly 4 in 53 rows", for values far commoner than their neighbours."""
    data, outcomes = model.data.plain, model.mixture.family.outcome_columns
    found = []
    columns = data.values[:, outcomes].T
    for name, column in zip(data.columns[outcomes], columns, strict=True):
        values, value_of = np.unique(column, return_inverse=True)
        counts = np.bincount(value_of, data.counts).astype(np.int64)
        counts[np.isnan(values)] = 0
        windows = sliding_window_view(np.pad(counts, NEIGHBOURS), 2 * NEIGHBOURS + 1)
        usual = np.delete(windows, NEIGHBOURS, axis=1).max(axis=1)
        repeated = (counts > 2 * usual) & (pdtrc(counts - 1, usual) * len(values) < CHANCE)
        found += [(counts[at], name, values[at]) for at in np.flatnonzero(repeated)]
    phrases = [
        f"{name!r} is exactly {value:.12g} in {count:,} rows"
        for count, name, value in sorted(found, reverse=True)[:MOST_NAMED]
    ]
    return listing(phrases) or None
