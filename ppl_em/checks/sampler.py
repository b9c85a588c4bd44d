"""Findings about the posterior and its sampler."""

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.data.observations import Array
from ppl_em.findings import Finding
from ppl_em.methods.exact import Exact

MOST_ERROR = 5  # Monte Carlo errors from the exact mean, which chance all but never gives
MANY_SWITCHED = 0.01  # of the draws; fewer leave the summaries as they were


def error_in_mcse(draws: Draws, exact: Exact) -> Array:
    errors = (draws.columns["mean"] - exact.mean) / draws.columns["mcse"]
    errors[len(draws.mixture.estimated) : -1] = np.nan  # a derived quantity has no exact mean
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
        f"{name} fell short: {draws.verdict}.{off}",
        "Do not trust its draws. Try more of them, or fewer components.",
    )


def label_switching(draws: Draws) -> Finding | None:
    if draws.switched < MANY_SWITCHED:
        return None
    words = draws.mixture.family.words
    return Finding(
        "label_switching",
        f"The {words.components} traded places while sampling, so {draws.switched:.0%} of the "
        "draws were put back in order.",
        "That can make them look further apart than they are.",
    )
