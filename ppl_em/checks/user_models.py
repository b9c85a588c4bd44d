"""The predictions of a user's own model, from simulated outcomes, since it may have no CDF."""

from dataclasses import replace

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.checks import predictive
from ppl_em.checks.predictive import MOST_PREDICTED_ROWS, Histogram, Predictions, thinning
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.methods.job import Answer
from ppl_em.model.user import UserFamily, pick

REPEATS = 100  # data sets from a point estimate: their mean has a tenth of the data's own noise


def predict(
    family: UserFamily, fit: Estimate, answers: dict[str, Answer], draws: Draws | None, seed: int
) -> Predictions | None:
    """None if the components cannot be drawn from."""
    if not family.simulates:
        return None
    rng = np.random.default_rng([seed, 1])
    bins = predictive.padded_histogram(fit.model.mixture, fit.model.cells)
    simulated = {
        answer: _simulate(family, _vectors(family, answer), bins, rng)
        for answer in dict.fromkeys([fit, *answers.values()])
    }
    used = np.vstack([each[0] for each in simulated.values()]).sum(axis=0)
    bins, kept = predictive.trimmed(bins, used)
    expected = {answer: each[0][:, kept] for answer, each in simulated.items()}
    misfit = None
    if fit.is_best_maximum:
        misfit = predictive.misfit(bins, expected[fit].sum(axis=0), rng, 2_000)
    found = Predictions(bins, {name: expected[each] for name, each in answers.items()}, misfit)
    if draws is None:
        return found
    _, replicated, outcomes = simulated[draws]
    return replace(found, replicated=replicated[..., kept], outcomes=outcomes)


def _vectors(family: UserFamily, answer: Answer) -> Array:
    """(chain, draw, entry)."""
    vectors = family.packed.pack(answer.params)
    if isinstance(answer, Estimate):
        # Through the free coordinates, which moves an estimate on an edge just inside.
        return np.tile(family.to_vectors(family.to_points(vectors)), (1, REPEATS, 1))
    return vectors[:, thinning(answer.params)]


def _simulate(
    family: UserFamily, vectors: Array, bins: Histogram, rng: np.random.Generator
) -> tuple[Array, Array, Array | None]:
    """The expected counts (K, bin), each data set's histogram, and the data sets if small."""
    count, size = family.size[1], len(bins.observed)
    expected, histograms, kept = np.zeros(count * size), [], []
    for vector in vectors.reshape(-1, 1, vectors.shape[-1]):
        outcomes, weights = family.graph.simulate(vector, rng)
        values = family.outcome(outcomes)[..., None]
        places = np.searchsorted(bins.edges[1:-1], values)
        cells = places[..., 0] + size * np.arange(count)
        expected += np.bincount(cells.ravel(), weights.ravel(), count * size)
        chosen = pick(values, weights, rng).ravel()
        histograms.append(np.bincount(np.searchsorted(bins.edges[1:-1], chosen), minlength=size))
        if len(chosen) <= MOST_PREDICTED_ROWS:
            kept.append(chosen)
    shape = (*vectors.shape[:2], -1)
    return (
        expected.reshape(count, size) / len(histograms),
        np.reshape(histograms, shape),
        np.reshape(kept, shape) if kept else None,
    )
