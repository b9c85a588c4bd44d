"""Which method did best in each setting, as far as the Monte Carlo error lets us tell."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ppl_em.studies.scores import average

PREDICTION = "prediction"
BEST, LEVEL, OPEN, WORSE = "best", "as good", "undecided", "worse"
MARGIN = 0.1  # of the best mean loss, which is 5% of an RMSE: a smaller gap is of no interest
CONFIDENCE = 0.99
FEWEST = 10  # replicates; with fewer, the error of the error is too large
COLUMNS = ["setting", "contest", "method", "loss", "excess", "mcse", "replicates", "standing"]


def critical_value(replicates: int) -> float:
    """How many standard errors a difference may be by chance alone."""
    return float(stdtrit(replicates - 1, (1 + CONFIDENCE) / 2))


def rank_methods(
    replicates: pd.DataFrame, truths: pd.DataFrame, parameters: dict[str, list[str]]
) -> pd.DataFrame:
    """A contest for each parameter, on squared error, and one for prediction, on regret."""
    rows = []
    for setting, fits in replicates.groupby("setting"):
        fits = fits.set_index(["replicate", "method"])
        contests = {
            name: ((fits[members] - truths.loc[setting, members]) ** 2).mean(axis=1)
            for name, members in parameters.items()
        }
        for name, losses in (contests | {PREDICTION: fits["regret"]}).items():
            table = losses.unstack()[fits.index.unique("method")]
            rows += [(setting, name, *row) for row in contest(table)]
    return pd.DataFrame(rows, columns=COLUMNS)


def contest(losses: pd.DataFrame) -> list[tuple[str, float, float, float, int, str]]:
    """Judge losses (replicate, method) against the best method's.

    All methods met the same data sets, so differences are taken in pairs, and luck cancels.
    """
    losses = losses.dropna(axis=1, how="all").dropna()
    if losses.empty:
        return []
    means = losses.mean()
    leader, rows = means.idxmin(), []
    margin = MARGIN * max(means[leader], 0)
    for method in losses:
        excess, error, size = average(losses[method] - losses[leader])
        doubt = critical_value(size) * error
        if method == leader:
            standing = BEST
        elif size < FEWEST or np.isinf(means[leader]):
            standing = OPEN
        elif np.isinf(excess) or excess > max(doubt, margin):
            standing = WORSE
        else:
            standing = LEVEL if excess + doubt <= margin + 1e-15 else OPEN
        rows.append((method, means[method], excess, error, len(losses), standing))
    return rows
