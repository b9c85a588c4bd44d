"""The data as a histogram, beside what each method predicts for it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.parameters import Params, select

FEWEST_BINS, BINS = 8, 30
FINE_GRID = 1_000  # steps across the data, beyond which rounding cannot show in a histogram
PREDICTIVE_DRAWS = 400


@dataclass(frozen=True, eq=False)
class Histogram:
    """Bins of the outcome itself if all rows are alike (equal flips), and else of its position."""

    label: str
    edges: Array  # (bin + 1,). The first and last bins also take all that is predicted beyond them.
    observed: Array  # (bin,)
    scaled: bool  # whether the edges are positions

    @property
    def centres(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def measure(self, family: Family, values: Array) -> Array:
        """Where these rows lie on the histogram's axis."""
        return family.position(values) if self.scaled else family.outcome(values)


@dataclass(frozen=True, eq=False)
class Predictions:
    histogram: Histogram
    expected: dict[str, Array]  # for each method: counts (K, bin)
    misfit: float | None  # the predictive check's p-value; small means a poor fit
    replicated: Array | None = None  # posterior predictive histograms (chain, draw, bin)
    outcomes: Array | None = None  # for small data, each one anew: (chain, draw, observation)
    worst: str = ""  # of several columns, the direction that fits worst


def thinning(draws: Params, most: int = PREDICTIVE_DRAWS) -> slice:
    """Which draws of each chain to keep, for about `most` in all."""
    chains, length = next(iter(draws.values())).shape[:2]
    return slice(None, None, max(chains * length // most, 1))


def thinned(draws: Params, most: int = PREDICTIVE_DRAWS) -> Params:
    return select(draws, np.s_[:, thinning(draws, most)])


def equal_widths(family: Family, rows: Cells) -> Histogram:
    """With an empty bin at either end."""
    scaled = bool(np.ptp(family.divisor(rows.values)) > 0)
    x = family.position(rows.values) if scaled else family.outcome(rows.values)
    low, span = x.min(), np.ptp(x)
    bins = int(np.clip(2.5 * rows.counts.sum() ** (1 / 3), FEWEST_BINS, BINS))
    # The least gap between two values is the unit that they were rounded to.
    step = 1.0 if family.discrete else np.diff(np.unique(x)).min(initial=span or 1.0)
    if not scaled and (family.discrete or span < FINE_GRID * step):
        # Bins hold whole steps of the data's own grid, or rounding would look like misfit.
        width = step * np.ceil((span / step + 1) / (BINS if family.discrete else bins))
        edges = low - step / 2 + width * np.arange(-1, (span + step / 2) // width + 3)
    else:
        # An irrational shift, so that no share such as 1/2 falls exactly on an edge.
        width = (span or 1.0) / (bins - 1)
        edges = low + width * (np.arange(-1, bins + 2) - np.sqrt(0.24))
    label = family.words.position if scaled else family.words.counted or family.words.outcome
    return Histogram(label, edges, np.histogram(x, edges, weights=rows.counts)[0], scaled)


def equal_counts(family: Family, rows: Cells, bins: Histogram) -> Histogram:
    """Bins that hold about equal counts, which a far value cannot stretch as it does `bins`."""
    x, total = bins.measure(family, rows.values), rows.counts.sum()
    values, value_of = np.unique(x, return_inverse=True)
    if len(values) <= np.count_nonzero(bins.observed):  # each value has a bin of its own already
        return bins
    number = int(np.clip(2 * total**0.4, 4, 2 * BINS))  # the usual rule for a chi-squared test
    # A common value fills one bin and no more, which leaves the other bins for the other values.
    reached = np.minimum(np.bincount(value_of, rows.counts), total / number).cumsum()
    lasts = np.unique(np.searchsorted(reached, reached[-1] * np.arange(1, number) / number))
    # A rounded value stands for all that lie within half a step of it.
    gaps = np.diff(values)
    steps = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    beyond = 1e-9 * (values + 1e-9) if family.discrete else steps / 2
    edges = np.concatenate([[-np.inf], (values + beyond)[lasts], [np.inf]])
    observed = np.bincount(np.searchsorted(edges[1:], x), rows.counts, len(edges) - 1)
    return replace(bins, edges=edges, observed=observed.astype(float))
