"""Findings about the posterior and its sampler."""

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.data.observations import Array
from ppl_em.findings import Finding
from ppl_em.methods.exact import Exact
from ppl_em.phrases import counted

MOST_ERROR = 5  # Monte Carlo errors from the exact mean, which chance all but never gives
MANY_SWITCHED = 0.01  # of the draws; fewer leave the summaries as they were


def error_in_mcse(draws: Draws, exact: Exact) -> Array:
    errors = (draws.columns["mean"] - exact.mean) / draws.columns["mcse"]
    errors[len(draws.mixture.movable) : -1] = np.nan  # a derived quantity has no exact mean
    return errors


def sampler(draws: Draws, exact: Exact | None, name: str = "The sampler") -> Finding | None:
    error = np.nanmax(np.abs(error_in_mcse(draws, exact))) if exact else 0.0
    if draws.converged and error < MOST_ERROR:
        return None
    off = ""
    if error >= MOST_ERROR:
        off = f" Its means are up to {error:.0f} standard errors from the exact ones."
    return Finding(
        "sampler",
        f"{name} fell short after {counted(len(draws.attempts) or 1, 'attempt')}: {draws.verdict}."
        f"{off} To pass, its chains must agree (R-hat under 1.01), be worth over 400 independent "
        "draws (bulk and tail ESS), have no divergences, and visit each mode of the posterior as "
        "often as they should.",
        f"Do not trust {'the sampled posterior' if name == 'The sampler' else 'its draws'}. "
        "Take more draws, fit fewer components, or give a stronger prior.",
    )


def label_switching(draws: Draws) -> Finding | None:
    if draws.switched < MANY_SWITCHED:
        return None
    words = draws.mixture.family.words
    return Finding(
        "label_switching",
        f"The {words.components} traded places while sampling, since their order is arbitrary. To "
        f"put them back in one order, {draws.switched:.0%} of the draws were relabelled. The "
        "largest R-hat, which is near 1 when the chains agree, was "
        f"{np.nanmax(draws.r_hat_unsorted):.3f} before that and {draws.worst_r_hat:.3f} after.",
        f"Read {words.component} 1 as whichever comes first in that order, not as one particular "
        f"{words.component}. Sorting makes {words.components} that overlap look further apart than "
        "they are.",
    )
