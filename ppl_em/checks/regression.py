"""A regression's predictions: by simulation, since every row has a distribution of its own."""

from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.checks import predictive
from ppl_em.checks.predictive import PREDICTIVE_DRAWS, Histogram, Predictions, thinned
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.em.step import log_likelihood
from ppl_em.methods.job import Answer
from ppl_em.model.parameters import select
from ppl_em.model.regression.family import Regression
from ppl_em.model.regression.units import Units

MOST_ROWS = 2_000  # of more, a random sample is checked


def predict(
    family: Regression, fit: Estimate, answers: dict[str, Answer], draws: Draws | None, seed: int
) -> Predictions | None:
    if not family.plain.gives("cdf"):
        return None
    assert isinstance(fit.model.cells, Units)
    rng, whole = np.random.default_rng([seed, 1]), fit.model.cells
    cells = _sample(whole, rng)
    bins = predictive.padded_histogram(
        fit.model.mixture, replace(cells.rows, counts=np.ones(cells.lines))
    )
    if cells.lines < whole.by_row(whole.counts).sum():
        bins = replace(bins, label=f"{bins.label}, in a sample of {cells.lines:,} rows")

    simulated = {
        answer: _simulate(family, cells, answer, rng)
        for answer in dict.fromkeys([fit, *answers.values()])
    }
    counts = {
        answer: _count(family, cells, bins, len(fit.weights), *each)
        for answer, each in simulated.items()
    }
    used = np.any([each.any(axis=(0, 1, 2)) for each in counts.values()], axis=0)
    bins, kept = predictive.trimmed(bins, used)
    counts = {answer: each[..., kept] for answer, each in counts.items()}

    misfit = None
    if fit.is_best_maximum:
        histograms = counts[fit][0].sum(axis=-2)
        of_histogram = predictive.p_value(bins, histograms.mean(axis=0), histograms)
        # Rows can be far from their own predictions although the histogram of all is right.
        parts = (np.array_split(each[0], 10) for each in simulated[fit])  # to save memory
        new = map(partial(family.with_rows, cells), *parts)
        logs = np.hstack([log_likelihood(family, x, fit.params) for x in chain([cells], new)])
        misfit = predictive.bonferroni([of_histogram, float((logs <= logs[0] + 1e-9).mean())])
    expected = {name: counts[each].mean(axis=(0, 1)) for name, each in answers.items()}
    return Predictions(bins, expected, misfit, counts[draws].sum(axis=-2) if draws else None)


def _sample(cells: Units, rng: np.random.Generator) -> Units:
    """Up to about MOST_ROWS rows, each on its own. Groups stay whole while enough of them do."""
    total, units = cells.by_row(cells.counts).sum(), cells.counts.sum()
    if total > MOST_ROWS:
        share = min(max(MOST_ROWS / total, 100 / units), 1)
        cells = replace(
            cells, counts=rng.binomial(cells.counts.astype(np.int64), share).astype(float)
        )
        if cells.sizes is not None:
            repeats = rng.binomial(
                cells.rows.counts.astype(np.int64), min(MOST_ROWS / total / share, 1)
            )
            cells = replace(cells, rows=replace(cells.rows, counts=repeats.astype(float)))
            cells = replace(cells, counts=cells.counts * (cells.by_cell(np.ones(cells.lines)) > 0))
    cells = cells.expanded()
    return replace(cells, log_constant=cells.by_cell(cells.rows.log_constant))


def _simulate(
    family: Regression, cells: Units, answer: Answer, rng: np.random.Generator
) -> tuple[Array, np.ndarray]:
    """New values (chain, draw, row, column), and the components (chain, draw, cell) behind them."""
    if isinstance(answer, Estimate):
        shape, each = (1, PREDICTIVE_DRAWS), [answer.params] * PREDICTIVE_DRAWS
    else:
        shape = (some := thinned(answer.params))["weights"].shape[:2]
        each = [select(some, at) for at in np.ndindex(shape)]
    hidden = [family.hidden(params, cells, rng) for params in each]
    values = [family.draw_rows(x, cells, z, rng) for x, z in zip(each, hidden, strict=True)]
    return np.reshape(values, (*shape, *values[0].shape)), np.reshape(hidden, (*shape, -1))


def _count(
    family: Regression, cells: Units, bins: Histogram, count: int, values: Array, hidden: np.ndarray
) -> np.ndarray:
    """Each data set's rows by component and bin: (chain, draw, K, bin)."""
    x = family.position(values) if bins.scaled else family.outcome(values)
    shape = (*hidden.shape[:2], count, len(bins.observed))
    sets = np.arange(shape[0] * shape[1]).reshape(*shape[:2], 1)
    places = (sets * shape[2] + cells.repeated(hidden)) * shape[3] + np.searchsorted(
        bins.edges[1:-1], x
    )
    return np.bincount(places.ravel(), minlength=np.prod(shape)).reshape(shape)
