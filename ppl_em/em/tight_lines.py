"""A few rows that hug one line, inside a wide cloud: no start on a sketch of the data finds them.

Lines through random rows are scored by Lindsay's (1983) gradient function. The best are then
refitted to the rows beside them, ever more narrowly.
"""

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.newton import gram, newton
from ppl_em.model.spacing import spaced

MOST_ROWS, LINES, FOLLOWED = 30_000, 192, 6


def tightest_line(
    statistics: Array, counts: Array, log_marginal: Array, width: float
) -> tuple[float, float, Array, float]:
    """The gain in log-likelihood from adding it; its weight, scaled coefficients and sigma.

    `log_marginal` is each row's under the fit, less the constant, and `width` is a first sigma.
    """
    some = spaced(len(counts), MOST_ROWS)
    outcomes, design, counts = statistics[some, 0], statistics[some, 1:], counts[some]
    inverse, total = np.exp(-np.maximum(log_marginal[some], -600)), counts.sum()

    def ratios(lines: Array, sigma: float) -> Array:
        """Of each line's density to the fit's: (line, row)."""
        return np.exp(-0.5 * ((outcomes - lines @ design.T) / sigma) ** 2) * (inverse / sigma)

    def excess(lines: Array) -> Array:
        """In standard errors. A lone row far out cannot pass for a line."""
        each = np.minimum(ratios(lines, width), 100)
        return (each @ counts - total) / np.sqrt(each**2 @ counts + 1)

    chosen = np.random.default_rng(0).integers(len(some), size=(LINES, design.shape[1]))
    x = design[chosen]
    lines = newton((outcomes[chosen][:, None] @ x)[:, 0], x.mT @ x)
    scores = np.concatenate([*map(excess, np.split(lines, LINES // 4))])
    lines = lines[np.argsort(-np.nan_to_num(scores, nan=-np.inf))[:FOLLOWED]]

    best = 0.0, 0.0, lines[0], width
    for sigma in width * 0.6 ** np.arange(10):
        for _ in range(3):
            shares = counts * np.minimum(ratios(lines, sigma), 100 * width / sigma)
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
        elif gains.max() < 0.3 * best[0] or (sigma < width / 2 and best[0] < 10):
            break
    return best
