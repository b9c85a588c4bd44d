"""A regression's predictions: by simulation, since every row has a distribution of its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.checks import predictive
from ppl_em.checks.predictive import PREDICTIVE_DRAWS, Histogram, Predictions, thinned
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.em.step import log_likelihood
from ppl_em.methods.job import Answer
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.mixture import Mixture, Simulated
from ppl_em.model.parameters import Params, select
from ppl_em.model.simulate import with_outcomes

MOST_ROWS = 2_000  # of more, a random sample is checked
AT_A_TIME = 40  # data sets, each of which has a copy of the covariates


def predict(
    family: Family, fit: Estimate, answers: dict[str, Answer], draws: Draws | None, seed: int
) -> Predictions | None:
    if not family.plain.gives("cdf"):
        return None
    rng, whole = np.random.default_rng([seed, 1]), fit.model.cells
    cells = _sample(whole, rng)
    bins = predictive.padded_histogram(
        fit.model.mixture, replace(cells.rows, counts=np.ones(len(cells.rows)))
    )
    if len(cells.rows) < whole.by_row(whole.counts).sum():
        bins = replace(bins, label=f"{bins.label}, in a sample of {len(cells.rows):,} rows")

    counts, logs = {}, [log_likelihood(fit.model.mixture, cells, fit.params)]
    for answer in dict.fromkeys([fit, *answers.values()]):
        parts, params = [], _draws(answer)
        for values, hidden in _simulate(fit.model.mixture, cells, params, rng):
            parts.append(_count(family, cells, bins, len(fit.weights), values, hidden))
            if answer is fit:
                new = with_outcomes(family, cells, Simulated(values, hidden))
                logs.append(log_likelihood(fit.model.mixture, new, fit.params))
        shape = params["weights"].shape[:2] + parts[0].shape[1:]
        counts[answer] = np.concatenate(parts).reshape(shape)
    used = np.any([each.any(axis=(0, 1, 2)) for each in counts.values()], axis=0)
    bins, kept = predictive.trimmed(bins, used)
    counts = {answer: each[..., kept] for answer, each in counts.items()}

    misfit = None
    if fit.is_best_maximum:
        histograms = counts[fit][0].sum(axis=-2)
        of_histogram = predictive.p_value(bins, histograms.mean(axis=0), histograms)
        # Rows can be far from their own predictions although the histogram of all is right.
        of_rows = float((np.hstack(logs) <= logs[0] + 1e-9).mean())
        misfit = predictive.bonferroni([of_histogram, of_rows])
    expected = {name: counts[each].mean(axis=(0, 1)) for name, each in answers.items()}
    return Predictions(bins, expected, misfit, counts[draws].sum(axis=-2) if draws else None)


def _sample(cells: Cells, rng: np.random.Generator) -> Cells:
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
            cells = replace(cells, members=replace(cells.rows, counts=repeats.astype(float)))
            cells = replace(
                cells, counts=cells.counts * (cells.by_cell(np.ones(len(cells.rows))) > 0)
            )
    cells = cells.expanded()
    return replace(cells, log_constant=cells.by_cell(cells.rows.log_constant))


def _draws(answer: Answer) -> Params:
    """The parameters behind each new data set: (chain, draw, ...)."""
    if not isinstance(answer, Estimate):
        return thinned(answer.params)
    shape = (1, PREDICTIVE_DRAWS)
    return {name: np.broadcast_to(x, shape + x.shape) for name, x in answer.params.items()}


def _simulate(
    mixture: Mixture, cells: Cells, draws: Params, rng: np.random.Generator
) -> Iterator[tuple[Array, np.ndarray]]:
    """A few data sets at a time: values (set, row, column), and components (set, cell)."""
    each = [select(draws, at) for at in np.ndindex(draws["weights"].shape[:2])]
    for first in range(0, len(each), AT_A_TIME):
        some = each[first : first + AT_A_TIME]
        values, hidden = zip(*(mixture.simulate(x, cells, rng) for x in some), strict=True)
        yield np.array(values), np.array(hidden)


def _count(
    family: Family, cells: Cells, bins: Histogram, count: int, values: Array, hidden: np.ndarray
) -> np.ndarray:
    """Each data set's rows by component and bin: (set, K, bin)."""
    x = family.position(values) if bins.scaled else family.outcome(values)
    shape = (len(hidden), count, len(bins.observed))
    index = np.arange(shape[0])[:, None], cells.repeated(hidden), bins.edges[1:-1].searchsorted(x)
    places = np.ravel_multi_index(index, shape)
    return np.bincount(places.ravel(), minlength=np.prod(shape)).reshape(shape)
