"""The histograms of new data sets from a fit: simulated, or more quickly from a family's CDF.

A `view` is the family as it counts the rows: see `Family.views`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppl_em.checks.predictive import Histogram, thinned
from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.em.result import Estimate
from ppl_em.em.step import e_step, log_likelihood
from ppl_em.methods.job import Answer
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.mixture import Simulated
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.simulate import designs, with_outcomes
from ppl_em.model.specify import Model

SIMULATED_SETS = 200  # from a point estimate: their mean has a fourteenth of the data's own noise
DEALT_SETS = 2_000  # from a CDF, which costs by the bin and not by the row
MOST_ROWS = 2_000  # of more, a random sample is simulated
FEWEST_GROUPS = 100  # in such a sample
DESIGNS_FOR_DRAWS = 24  # evenly spaced numbers of flips or exposures, which stand for the others


class Replicates(NamedTuple):
    expected: Array  # (K, bin)
    histograms: np.ndarray  # (chain, draw, bin)


def new_rows(model: Model, draws: Params, rng: np.random.Generator) -> Array:
    """New values (chain, draw, row, column), in the user's order. Labels and gaps stay."""
    mixture, cells, data = model.mixture, model.cells.expanded(), model.data
    # The expanded rows are in the order of their distinct rows.
    distinct = data.plain.row_cells.repeat(data.frequencies.astype(np.intp))
    order, width = np.argsort(np.argsort(distinct, kind="stable")), len(data.columns)
    batch = mixture.packing.batch(draws)
    result = np.empty((*batch, len(order), width))
    for at in np.ndindex(batch):
        values, hidden = mixture.simulate(select(draws, at), cells, rng)
        if cells.labelled:
            hidden = np.where(cells.labels == UNKNOWN, hidden, cells.labels)
            values, _ = mixture.simulate(select(draws, at), cells, rng, hidden)
        result[at] = values[order, :width]
    result[..., np.isnan(data.by_observation())] = np.nan
    return result


class BySimulation:
    """For any model that can be drawn from."""

    def __init__(self, fit: Estimate, rng: np.random.Generator) -> None:
        self.fit, self.rng = fit, rng
        self.cells = _sample(fit.model.cells, rng).expanded()
        if fit.model.mixture.family.blanks:
            self.cells = _imputed(fit, self.cells, rng)
        simulate = fit.model.mixture.simulate
        self.of_fit = [simulate(fit.params, self.cells, rng) for _ in range(SIMULATED_SETS)]

    def replicates(self, view: Family, bins: Histogram, answer: Answer) -> Replicates:
        mixture, draws = self.fit.model.mixture, answer.params
        if isinstance(answer, Estimate):
            draws = select(stack([draws] * SIMULATED_SETS), None)
        batch = mixture.packing.batch(draws := thinned(draws))
        counts = np.zeros((*batch, mixture.components, len(bins.observed)), np.int64)
        for at in np.ndindex(batch):
            if answer is self.fit:
                values, hidden = self.of_fit[at[1]]
            else:
                values, hidden = mixture.simulate(select(draws, at), self.cells, self.rng)
            x = bins.measure(view, values[:, : len(mixture.columns)])
            places = bins.edges[1:-1].searchsorted(x)
            np.add.at(counts[at], (self.cells.repeated(hidden), places), 1)
        return Replicates(counts.mean(axis=(0, 1)), counts.sum(axis=2))

    def surprises(self) -> list[Array]:
        """Minus the log-likelihood of the data, and then of each new data set.

        Rows can be far from their own predictions although the histogram of all is right.
        """
        mixture, params = self.fit.model.mixture, self.fit.params
        logs = [mixture.log_likelihood_of(new, params, self.cells) for new in self.of_fit]
        return [-np.append(log_likelihood(mixture, self.cells, params), logs)]


def _imputed(fit: Estimate, cells: Cells, rng: np.random.Generator) -> Cells:
    """Values that are missing at random may be those of one tail, so the fit must fill them in."""
    mixture = fit.model.mixture
    hidden = categorical(e_step(mixture, cells, fit.params).responsibilities.T, rng)
    values = mixture.family.imputed(fit.params, cells.rows.values, cells.repeated(hidden), rng)
    # They are rounded as the others were, or that rounding would look like misfit.
    for column, seen in zip(values.T, cells.rows.values.T, strict=True):
        if len(levels := np.unique(seen[~np.isnan(seen)])) > 1:
            nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]
            step = np.quantile(np.diff(levels), 0.5, method="lower")
            column[:] = nearest + step * np.round((column - nearest) / step)
    return with_outcomes(mixture.family, cells, Simulated(values, hidden))


def _sample(cells: Cells, rng: np.random.Generator) -> Cells:
    """About MOST_ROWS rows at random. Groups stay whole while enough of them do."""

    def thin(part: Cells, share: float) -> Cells:
        kept = rng.binomial(part.counts.astype(np.int64), min(share, 1))
        return replace(part, counts=kept.astype(float))

    share = MOST_ROWS / cells.by_row(cells.counts).sum()
    of_cells = min(max(share, FEWEST_GROUPS / cells.counts.sum()), 1)
    cells = thin(cells, of_cells)
    if cells.members is None:
        return cells
    cells = replace(cells, members=thin(cells.members, share / of_cells))
    return cells.subset(np.flatnonzero(cells.by_cell(np.ones(len(cells.rows)))))


class FromCdf:
    """The same without the noise, for any number of rows, where the mixture has a CDF."""

    def __init__(self, fit: Estimate, rng: np.random.Generator) -> None:
        self.fit, self.rng, self.cells = fit, rng, fit.model.cells

    def replicates(self, view: Family, bins: Histogram, answer: Answer) -> Replicates:
        if isinstance(answer, Estimate):
            means = np.tile(expected(view, self.cells, answer.params, bins), (1, DEALT_SETS, 1, 1))
        else:
            means = expected(view, self.cells, thinned(answer.params), bins, DESIGNS_FOR_DRAWS)
        chances = means.sum(axis=-2) / means.sum(axis=(-2, -1))[..., None]
        histograms = self.rng.multinomial(round(self.cells.counts.sum()), chances)
        return Replicates(means.mean(axis=(0, 1)), histograms)

    def surprises(self) -> list[Array]:
        """None are needed: the rows are alike, so the histogram shows them all."""
        return []


def expected(
    view: Family, cells: Cells, params: Params, bins: Histogram, most: int = 2_000
) -> Array:
    """The expected count from each component in each bin, (..., K, bin), by the `most` designs."""
    rows, counts, _ = designs(view, cells)
    if len(rows) > most:  # evenly spaced ones stand for the rest
        marks = np.round(np.linspace(0, counts.sum(), most + 1))
        rows = rows[np.searchsorted(counts.cumsum(), (marks[1:] + marks[:-1]) / 2)]
        counts = np.diff(marks)
    scales = view.divisor(rows) if bins.scaled else np.ones(len(rows))
    pairs = zip(rows, scales, strict=True)
    below = [view.cdf(params, row, bins.edges[1:-1] * scale) for row, scale in pairs]
    chances = np.maximum(np.diff(below, prepend=0.0, append=1.0), 0)
    return np.tensordot(counts, chances, 1) * params["weights"][..., None]
