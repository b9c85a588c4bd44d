"""The data as a histogram, beside what each set of parameters predicts for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.families import MultivariateNormal
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select
from ppl_em.model.simulate import designs
from ppl_em.model.specify import Model

BINS = 30
PREDICTIVE_DRAWS = 400
MOST_PREDICTED_ROWS = 500  # beyond this, only histograms are predicted, so that files stay small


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


def padded_histogram(mixture: Mixture, cells: Cells) -> Histogram:
    """With an empty bin at either end."""
    family = mixture.family
    scaled = bool(np.ptp(family.divisor(cells.values)) > 0)
    x = family.position(cells.values) if scaled else family.outcome(cells.values)
    low, span = x.min(), np.ptp(x)
    bins = int(np.clip(2.5 * cells.counts.sum() ** (1 / 3), 8, BINS))
    gaps = np.diff(np.unique(x))
    grain = 1.0 if family.discrete and not scaled else gaps.min(initial=span or 1.0)
    if not scaled and (family.discrete or span < 1e3 * grain):
        # Bins hold whole steps of the data's own grid, or rounding would look like misfit.
        width = grain * np.ceil((span / grain + 1) / (BINS if family.discrete else bins))
        edges = low - grain / 2 + width * np.arange(-1, (span + grain / 2) // width + 3)
    else:
        # An irrational shift, so that no share such as 1/2 falls exactly on an edge.
        width = (span or 1.0) / (bins - 1)
        edges = low + width * (np.arange(-1, bins + 2) - np.sqrt(0.24))
    observed = np.histogram(x, edges, weights=cells.counts)[0]
    label = family.words.position if scaled else family.words.counted or family.words.outcome
    if isinstance(family, MultivariateNormal):
        label = mixture.columns[0]
    return Histogram(label, edges, observed, scaled)


def histogram(model: Model) -> Histogram:
    """The extra bin at either end goes if nothing could fall in it, such as fewer than no heads."""
    padded = padded_histogram(model.mixture, model.cells)
    params = model.mixture.draw_prior(model.cells, 50, np.random.default_rng(0))
    largest = expected(model, params, padded, most_designs=8).max(axis=(0, 1))
    return trimmed(padded, largest > 1e-14 * padded.observed.sum())[0]


def trimmed(padded: Histogram, predicted: np.ndarray) -> tuple[Histogram, slice]:
    """Without the extra bin at either end, unless it is `predicted`; and the bins that are left."""
    first, last = int(not predicted[0]), len(predicted) - int(not predicted[-1])
    edges, observed = padded.edges[first : last + 1], padded.observed[first:last]
    return replace(padded, edges=edges, observed=observed), slice(first, last)


def equal_counts(model: Model, bins: Histogram) -> Histogram | None:
    """Bins that hold about equal counts, which a far value cannot stretch as it does `bins`.

    None if `bins` already part every value from every other.
    """
    family, cells = model.mixture.family, model.cells
    x = family.position(cells.values) if bins.scaled else family.outcome(cells.values)
    values, value_of = np.unique(x, return_inverse=True)
    if len(values) <= np.count_nonzero(bins.observed):
        return None
    total = cells.counts.sum()
    number = int(np.clip(2 * total**0.4, 4, 2 * BINS))
    # A common value fills one bin and no more, which leaves the other bins for the other values.
    reached = np.minimum(np.bincount(value_of, cells.counts), total / number).cumsum()
    lasts = np.unique(np.searchsorted(reached, reached[-1] * np.arange(1, number) / number))
    # A rounded value stands for all that lie within half a step of it.
    gaps = np.diff(values)
    steps = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    beyond = 1e-9 * (values + 1e-9) if family.discrete else steps / 2
    edges = np.concatenate([[-np.inf], (values + beyond)[lasts], [np.inf]])
    observed = np.bincount(np.searchsorted(edges[1:], x), cells.counts, len(edges) - 1)
    return replace(bins, edges=edges, observed=observed.astype(float))


def bin_chances(
    model: Model, params: Params, bins: Histogram, most_designs: int
) -> tuple[Array, Array]:
    """P(component, bin) for each design (design, ..., K, bin), and each design's count."""
    family = model.mixture.family
    rows, counts, _ = designs(family, model.cells)
    if len(rows) > most_designs:  # evenly spaced ones stand for the rest
        marks = np.round(np.linspace(0, counts.sum(), most_designs + 1))
        rows = rows[np.searchsorted(counts.cumsum(), (marks[1:] + marks[:-1]) / 2)]
        counts = np.diff(marks)
    scales = family.divisor(rows) if bins.scaled else np.ones(len(rows))
    below = [
        family.cdf(params, row, bins.edges[1:-1] * s) for row, s in zip(rows, scales, strict=True)
    ]
    within = np.maximum(np.diff(below, prepend=0.0, append=1.0), 0)
    return within * params["weights"][..., None], counts


def expected(model: Model, params: Params, bins: Histogram, most_designs: int = 2_000) -> Array:
    """The expected count from each component in each bin: (..., K, bin)."""
    chances, counts = bin_chances(model, params, bins, most_designs)
    return np.tensordot(counts, chances, axes=1)


def replicate(chances: Array, counts: Array, rng: np.random.Generator) -> np.ndarray:
    """From `bin_chances`, a new data set's histogram for each set of parameters: (..., bin)."""
    chances = chances.sum(axis=-2)
    sizes = counts.astype(np.int64).reshape(-1, *[1] * (chances.ndim - 2))
    return rng.multinomial(sizes, chances / chances.sum(axis=-1, keepdims=True)).sum(axis=0)


def misfit(bins: Histogram, means: Array, rng: np.random.Generator, size: int) -> float:
    """The p-value of these expected counts. They were fitted to the data, so it errs high."""
    total = means.sum()
    return p_value(bins, means, rng.multinomial(round(total), means / total, size - 1))


def p_value(bins: Histogram, means: Array, simulated: np.ndarray) -> float:
    """How often simulated histograms are as far from `means` as the data, by Freeman–Tukey."""
    counts = np.vstack([bins.observed, simulated])
    distances = np.square(np.sqrt(counts) - np.sqrt(means)).sum(axis=1)
    return float((distances >= distances[0] - 1e-9).mean())


def bonferroni(p_values: Sequence[float]) -> float | None:
    """The least p-value, allowing for the number of tests; None if there are none."""
    return min(min(p_values) * len(p_values), 1.0) if p_values else None
