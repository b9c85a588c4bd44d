"""A few rows that hug one line, inside a wide cloud: no start on a sketch of the data finds them.

Lines through random rows are scored by Lindsay's (1983) gradient function. The best are then
refitted to the rows beside them, ever more narrowly.
"""

import numpy as np
from scipy.special import expit, logit

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.newton import gram, newton
from ppl_em.model.spacing import spaced

MOST_ROWS, LINES, FOLLOWED = 30_000, 192, 6  # what costs about as much as the rest of the search
FIRST_WIDTH = 0.2  # of the fit's sigma: narrow enough to stand out, and wide enough to be hit
NARROWING, NARROWINGS = 0.6, 10  # gentle, so that a line keeps its rows; EM does the rest
MOST_RATIO = 100  # of a line's density to the fit's, so that a lone row far out is no line
PROMISING = 10  # a gain that a real line shows by half the first width


def tight_lines(
    cells: Cells, terms: int, sigma: float, log_marginal: Array, parameters: float
) -> list[Array]:
    """As `tight_clusters`, with at most one. `sigma` is the fit's average."""
    total = cells.counts.sum()
    if total > 3 * len(cells):  # a row that is often repeated would look like a line
        return []
    outcomes, design = cells.values[:, 0], cells.statistics[:, -terms:]
    log_marginal = log_marginal + 0.5 * np.log(2 * np.pi)  # as lines leave that constant out
    some = spaced(len(cells), MOST_ROWS)
    gain, weight, line, width = _tightest(
        outcomes[some], design[some], cells.counts[some], log_marginal[some], FIRST_WIDTH * sigma
    )
    if not gain > parameters * np.log(total):  # which chance alone gains somewhere
        return []
    log_density = -0.5 * ((outcomes - design @ line) / width) ** 2 - np.log(width)
    return [expit(logit(weight) + log_density - log_marginal)]


def _tightest(
    outcomes: Array, design: Array, counts: Array, log_marginal: Array, width: float
) -> tuple[float, float, Array, float]:
    """The gain in log-likelihood from adding a line; its weight, coefficients and sigma."""
    inverse, total = np.exp(-np.maximum(log_marginal, -600)), counts.sum()  # short of overflow

    def ratios(lines: Array, sigma: float) -> Array:
        """Of each line's density to the fit's: (line, row)."""
        return np.exp(-0.5 * ((outcomes - lines @ design.T) / sigma) ** 2) * (inverse / sigma)

    def excess(lines: Array) -> Array:
        """Of the rows near each line over what the fit expects, in standard errors."""
        each = np.minimum(ratios(lines, width), MOST_RATIO)
        return (each @ counts - total) / np.sqrt(each**2 @ counts + 1)

    chosen = np.random.default_rng(0).integers(len(counts), size=(LINES, design.shape[1]))
    x = design[chosen]
    lines = newton((outcomes[chosen][:, None] @ x)[:, 0], x.mT @ x)
    scores = np.concatenate([excess(few) for few in np.split(lines, LINES // 4)])
    lines = lines[np.argsort(-np.nan_to_num(scores, nan=-np.inf))[:FOLLOWED]]

    best = 0.0, 0.0, lines[0], width
    for sigma in width * NARROWING ** np.arange(NARROWINGS):
        for _ in range(3):
            shares = counts * np.minimum(ratios(lines, sigma), MOST_RATIO * width / sigma)
            gaps = outcomes - lines @ design.T
            # Over-relaxed, since the rows of the cloud hold each step back.
            lines = lines + 2 * newton((shares * gaps) @ design, gram(shares, design))
        beyond = ratios(lines, sigma) - 1
        weights = np.full(len(lines), 0.01)
        for _ in range(6):  # EM for the new weight alone
            weights *= (beyond + 1) / (1 + weights[:, None] * beyond) @ counts / total
        gains = np.nan_to_num(np.log1p(weights[:, None] * beyond) @ counts)
        if gains[top := gains.argmax()] > best[0]:
            best = float(gains[top]), float(weights[top]), lines[top], float(sigma)
        elif gains.max() < best[0] / 3 or (sigma < width / 2 and best[0] < PROMISING):
            break  # narrower than the line, or there is none
    return best
