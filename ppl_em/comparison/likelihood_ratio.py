"""The bootstrap test of K components against K − 1."""

import numpy as np

from ppl_em.em.batch import fit_batch
from ppl_em.em.problem import Problem
from ppl_em.em.result import Fit
from ppl_em.em.starts import even_start, off_edges
from ppl_em.intervals.bootstrap import SCHEDULE, resamples

SAME = 1e-6  # a difference in log-likelihood that is within the tolerance of EM
ENOUGH_EXCEEDANCES = 10  # a test that is clearly not significant stops early (Besag and Clifford)


def likelihood_ratio_test(fewer: Fit, more: Fit, refits: int, seed: int) -> tuple[float, int]:
    """The p-value of the gain in log-likelihood, and the refits that it took.

    The chi-squared law does not hold, since the smaller model lies on the edge of the larger.
    So both are refitted to data simulated from the smaller (McLachlan 1987).
    """
    gain = more.log_likelihood - fewer.log_likelihood
    if gain < SAME:
        return 1.0, 0
    rng = np.random.default_rng([seed, more.model.mixture.components])
    small = Problem(fewer.model.mixture, fewer.model.cells)
    start = off_edges(small, small.packing.pack(fewer.params), even_start(small))[None]

    exceeded: list[bool] = []
    for cells in resamples(fewer, refits, True, rng, most=50):
        null = fit_batch(Problem(small.mixture, cells), 2, rng, start, SCHEDULE)
        alternative = fit_batch(Problem(more.model.mixture, cells), 8, rng, None, SCHEDULE)
        exceeded.extend(alternative.objective >= null.objective + gain - SAME)
        if sum(exceeded) >= ENOUGH_EXCEEDANCES:
            used = int(np.flatnonzero(exceeded)[ENOUGH_EXCEEDANCES - 1]) + 1
            return ENOUGH_EXCEEDANCES / used, used
    return (sum(exceeded) + 1) / (refits + 1), refits
