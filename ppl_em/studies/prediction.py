"""How well a fit predicts observations that it has not seen."""

import numpy as np

from ppl_em.em.average import pooled, predictive
from ppl_em.em.step import e_step
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.studies.grid import Setting

FRESH = 4_000  # observations, or possible outcomes
MOST_DRAWS = 500


def fresh_cells(setting: Setting, seen: Cells, replicate: int) -> Cells:
    """New data from the truth. Where outcomes are few, all of them, in their exact proportions."""
    family, truth = setting.mixture.family, setting.truth
    values = family.outcomes(truth, family.design(seen.values[0]), FRESH)
    if values is None:
        data = setting.simulate(setting.seed("fresh", replicate), trials=FRESH)
        return setting.mixture.cells(data)
    outcomes = family.cells(values, np.ones(len(values)))
    chances = np.exp(e_step(setting.mixture, outcomes, truth).log_marginal)
    return family.cells(values[chances > 0], chances[chances > 0])


def log_score(mixture: Mixture, params: Params, fresh: Cells) -> float:
    """The mean log probability of a fresh observation; −∞ if the fit rules one of them out.

    Given posterior draws, the probability is their average: the posterior predictive.
    """
    each = predictive(mixture, fresh, pooled(mixture, params, MOST_DRAWS)).log_marginal
    return float(np.average(each, weights=fresh.counts))
