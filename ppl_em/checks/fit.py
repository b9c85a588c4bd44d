"""Does the model reproduce the data? What each method predicts, and the verdict."""

from functools import singledispatch

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.checks import predictive, regression, user_models
from ppl_em.checks.columns import worst_direction
from ppl_em.checks.dependence import dependence, skips_depend_on_answers, worst_pairs
from ppl_em.checks.item_fit import has_many_answers
from ppl_em.checks.predictive import Histogram, Predictions, thinned
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.findings import Finding
from ppl_em.methods.job import Answer
from ppl_em.model.families import MultivariateNormal
from ppl_em.model.family import Family
from ppl_em.model.parameters import select
from ppl_em.model.simulate import draw_rows
from ppl_em.model.user import UserFamily
from ppl_em.phrases import counted, listing, number


@singledispatch
def predict(
    family: Family, fit: Estimate, answers: dict[str, Answer], draws: Draws | None, seed: int
) -> Predictions | None:
    """The check is of `fit`, and new data come from `draws`. None if the family has no CDF."""
    if fit.model.mixture.formulas:
        return regression.predict(family, fit, answers, draws, seed)
    if not family.gives("cdf"):
        return None
    model = fit.model
    rng, bins = np.random.default_rng([seed, 1]), predictive.histogram(model)

    chances = {
        answer: predictive.bin_chances(model, thinned(answer.params), bins, most_designs=24)
        for answer in answers.values()
        if not isinstance(answer, Estimate)
    }

    def counts(answer: Answer) -> Array:
        if isinstance(answer, Estimate):
            return predictive.expected(model, answer.params, bins)
        return np.tensordot(*chances[answer], axes=(0, 0)).mean(axis=(0, 1))

    found = {answer: counts(answer) for answer in {fit, *answers.values()}}
    expected, misfit, worst = {name: found[each] for name, each in answers.items()}, None, ""
    if fit.is_best_maximum:
        misfit, worst = _test(family, fit, bins, found[fit], rng)
    if draws is None:
        return Predictions(bins, expected, misfit, worst=worst)

    some, outcomes = thinned(draws.params), None
    if model.data.observations <= predictive.MOST_PREDICTED_ROWS:
        design, shape = family.design(model.data.by_observation()), some["weights"].shape[:2]
        rows = [draw_rows(family, select(some, at), design, rng)[0] for at in np.ndindex(shape)]
        outcomes = family.outcome(np.array(rows)).reshape(*shape, -1)
        outcomes = outcomes.astype(np.int64 if family.discrete else float)
    replicated = predictive.replicate(*chances[draws], rng)
    return Predictions(bins, expected, misfit, replicated, outcomes, worst)


predict.register(UserFamily, user_models.predict)


@singledispatch
def _test(
    family: Family, fit: Estimate, bins: Histogram, counts: Array, rng: np.random.Generator
) -> tuple[float | None, str]:
    """The p-value of the fit; and, of several columns, the direction that fits worst."""
    model, found = fit.model, dependence(fit)
    p_values = [*found.p_values] if found else []
    # A histogram is predicted for the items that each row answered, as if they were set first.
    if not (has_many_answers(model) or (found and skips_depend_on_answers(model))):
        tested = [(bins, counts)]
        if finer := predictive.equal_counts(model, bins):
            tested.append((finer, predictive.expected(model, fit.params, finer)))
        size = 2_000 * len(tested)
        p_values += [predictive.misfit(each, own.sum(axis=0), rng, size) for each, own in tested]
    return predictive.bonferroni(p_values), ""


@_test.register
def _(
    family: MultivariateNormal, fit: Estimate, bins: Histogram, _: Array, rng: np.random.Generator
) -> tuple[float | None, str]:
    return worst_direction(fit, rng)


def poor_fit(fit: Estimate, predictions: Predictions | None) -> Finding | None:
    p_value = predictions.misfit if predictions else None
    if p_value is None or p_value >= 0.01:
        return None
    words = fit.model.mixture.family.words
    more = f"try more {words.components}: `ppl-em choose`."
    if fit.redundant_components and fit.log_posterior is None:
        more = f"try another family: this fit does not even need all its {words.components}."
    found = dependence(fit)
    if not found or min(found.p_values) >= 0.01:
        return Finding(
            "poor_fit",
            "The model does not reproduce the data: "
            f"{'under 0.1%' if p_value < 0.001 else f'only {p_value:.1%}'} "
            "of the data sets simulated from the fit are as far from its predictions as the real "
            "data are."
            + (
                f" It is worst in {predictions.worst}." if predictions and predictions.worst else ""
            ),
            f"Look at the data against the predictions, and {more}",
        )
    items = words.say("items")
    message = f"The {items} depend on each other in ways that the {words.components} do not explain"
    if found.g_squared:
        value, degrees = found.g_squared
        message += f" (G² = {number(value)} on {counted(degrees, 'degree')} of freedom)"
    worst = [f"({first}, {second})" for first, second in worst_pairs(fit)]
    if worst:
        message += f". The worst {'pairs are' if worst[1:] else 'pair is'} {listing(worst)}"
    return Finding("poor_fit", f"{message}.", f"Merge or drop {items} that ask the same, or {more}")
