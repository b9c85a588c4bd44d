"""Averages over the replicates, each with its Monte Carlo standard error (MCSE)."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ppl_em.studies.replicates import DOUBTFUL, FAILED

AVERAGED = ("log_score", "regret", "boundary", "collapsed", "missed", "seconds")
COLUMNS = ["setting", "method", "score", "interval", "quantity", "value", "mcse", "replicates"]
Average = tuple[float, float, int]  # the value, its MCSE, and the replicates behind it


@np.errstate(all="ignore")
def average(values: ArrayLike) -> Average:
    """The mean of (replicate, ...) values, without NaNs.

    One replicate's values are not independent, so the error is that of a ratio of their sums.
    """
    table = np.asarray(values, float)
    table = table.reshape(len(table), -1)
    sums, counts = np.nansum(table, axis=1), (~np.isnan(table)).sum(axis=1)
    sums, counts = sums[counts > 0], counts[counts > 0]
    size, mean = len(sums), sums.sum() / counts.sum()
    variance = np.square(sums - mean * counts).sum() * size / np.float64(size - 1)
    return float(mean), float(np.sqrt(variance) / counts.sum() if size > 1 else np.nan), size


def root(squares: Average) -> Average:
    """The root of a mean square, with its error by the delta method."""
    mean, error, size = squares
    return mean**0.5, error / (2 * mean**0.5) if mean else error, size


def score(
    replicates: pd.DataFrame,
    intervals: pd.DataFrame,
    truths: pd.DataFrame,
    parameters: dict[str, list[str]],
) -> pd.DataFrame:
    """A row for each score. A `quantity` is one entry, such as p[1], or a whole parameter, p."""
    singles = {name: [name] for names in parameters.values() for name in names}
    rows = []
    for (setting, method), fits in replicates.groupby(["setting", "method"], sort=False):
        errors = fits[list(singles)] - truths.loc[setting]
        found = {("bias", name): average(errors[name]) for name in singles}
        for name, members in (parameters | singles).items():
            found["rmse", name] = root(average(errors[members] ** 2))
        found |= {(each, ""): average(fits["status"] == each) for each in (FAILED, DOUBTFUL)}
        found |= {(name, ""): average(fits[name]) for name in AVERAGED if fits[name].count()}
        rows += [(setting, method, score, "", name, *x) for (score, name), x in found.items()]
    for (setting, method, kind), own in intervals.groupby(
        ["setting", "method", "interval"], sort=False
    ):
        wide = own.pivot(index="replicate", columns="quantity")
        covered, width = wide["covered"].astype(float), wide["upper"] - wide["lower"]
        for name, members in (parameters | singles).items():
            if members[0] in covered:
                hits = covered[members]
                # The intervals that are given are no random sample, so coverage is told both ways.
                scored = {"withheld": hits.isna(), "coverage": hits, "coverage_of_all": hits == 1}
                for score, values in (scored | {"width": width[members]}).items():
                    rows.append((setting, method, score, kind, name, *average(values)))
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.sort_values("setting", kind="stable", ignore_index=True)
