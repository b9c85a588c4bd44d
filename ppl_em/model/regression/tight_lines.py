"""A few rows that hug one line, inside a wide cloud: no start on a sketch of the data finds them.

Lines through random rows are scored by Lindsay's (1983) gradient function. The best are then
refitted to the rows beside them, ever more narrowly.
"""

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model.cells import Cells
from ppl_em.model.newton import gram, newton
from ppl_em.model.spacing import spaced

MOST_ROWS, LINES, FOLLOWED = 30_000, 192, 6  # what costs about as much as the rest of the search
FIRST_WIDTH = 0.2  # of the fit's sigma: narrow enough to stand out, and wide enough to be hit
NARROWING, NARROWINGS = 0.6, 10  # gentle, so that a line keeps its rows; EM does the rest
WEIGHTS = np.array([0.001, 0.005, 0.025])  # that are tried for the new line
ROOT_TWO_PI = np.sqrt(2 * np.pi)
MOST_RATIO = 100  # of a line's density to the fit's, so that a lone row far out is no line
PROMISING = 10  # a gain that a real line shows by half the first width


def tight_lines(
    cells: Cells, terms: int, sigma: float, log_marginal: Array, parameters: float
) -> list[Array]:
    """As `tight_clusters`, with at most one. `sigma` is the fit's average."""
    if cells.counts.mean() > 3:  # a row that is often repeated would look like a line
        return []
    some = spaced(len(cells), MOST_ROWS)
    design, counts = cells.statistics[some, -terms:], cells.counts[some]
    outcomes, width = cells.values[some, 0], FIRST_WIDTH * sigma

    def ratios(lines: Array, sigma: float, rows: Indices | slice = some) -> Array:
        """Of each line's density to the fit's: (line, row)."""
        z = (cells.values[rows, 0] - lines @ cells.statistics[rows, -terms:].T) / sigma
        return np.exp(np.minimum(-0.5 * z**2 - log_marginal[rows], 600)) / (sigma * ROOT_TWO_PI)

    def excess(lines: Array) -> Array:
        """Of the rows near each line over what the fit expects, in standard errors."""
        each = np.minimum(ratios(lines, width), MOST_RATIO)
        return (each - 1) @ counts / np.sqrt(each**2 @ counts + 1)

    chosen = np.random.default_rng(0).integers(len(counts), size=(LINES, terms))
    x = design[chosen]
    lines = newton((outcomes[chosen][:, None] @ x)[:, 0], x.mT @ x)
    scores = np.concatenate([excess(few) for few in np.split(lines, LINES // 4)])
    lines = lines[np.argsort(-scores)[:FOLLOWED]]

    best, odds = 0.0, np.zeros(0)
    for narrower in width * NARROWING ** np.arange(NARROWINGS):
        for _ in range(3):
            shares = counts * np.minimum(ratios(lines, narrower), MOST_RATIO * width / narrower)
            gaps = outcomes - lines @ design.T
            # Over-relaxed, since the rows of the cloud hold each step back.
            lines = lines + 2 * newton((shares * gaps) @ design, gram(shares, design))
        gains = np.nan_to_num(
            np.log1p(WEIGHTS[:, None, None] * (ratios(lines, narrower) - 1)) @ counts
        )
        weight, line = divmod(gains.argmax(), FOLLOWED)
        if gains.max() > best:
            best, odds = gains.max(), WEIGHTS[weight] * ratios(lines[line], narrower, slice(None))
        elif gains.max() < best / 3 or (narrower < width / 2 and best < PROMISING):
            break  # narrower than the line, or there is none
    by_chance = parameters * np.log(cells.counts.sum())
    return [odds / (1 + odds)] if best > by_chance else []
