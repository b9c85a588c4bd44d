"""Does the model reproduce the data? What each method predicts, and the verdict."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from ppl_em.bayes.draws import Draws
from ppl_em.checks.dependence import (
    POOR,
    item_p_values,
    skips_depend_on_answers,
    testable_patterns,
    worst_pairs,
)
from ppl_em.checks.item_fit import has_many_answers
from ppl_em.checks.predictive import Histogram, Predictions, equal_counts, equal_widths, thinned
from ppl_em.checks.replicates import BySimulation, FromCdf, Replicates, new_rows
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.findings import Finding
from ppl_em.methods.job import Answer
from ppl_em.phrases import counted, listing, number

MOST_PREDICTED_ROWS = 500  # beyond this, only histograms are predicted, so that files stay small
IMPOSSIBLE = 1e-14  # a share of the rows that is only rounding
SMALLEST_P = 0.001  # that the simulations can vouch for


def predict(
    fit: Estimate, answers: dict[str, Answer], draws: Draws | None, seed: int
) -> Predictions | None:
    """The check is of `fit`, and new data come from `draws`. None if nothing can be drawn."""
    model, mixture = fit.model, fit.model.mixture
    if not mixture.family.simulates:
        return None
    rng, total = np.random.default_rng([seed, 1]), model.data.frequencies.sum()
    source = FromCdf(fit, rng) if mixture.has_cdf else BySimulation(fit, rng)
    rows = source.cells.ungrouped()
    rows = replace(rows, values=rows.values[:, : len(mixture.columns)])  # without covariates
    views = mixture.family.plain_family.in_words(mixture.family.words).views(rows, mixture.columns)
    drawn = next(iter(views.values()))
    bins = equal_widths(drawn, rows)
    if (size := rows.counts.sum()) < total:
        bins = replace(bins, label=f"{bins.label}, in a sample of {size:,.0f} rows")
    if mixture.family.blanks:
        bins = replace(bins, label=f"{bins.label}, with blanks drawn from the fit")
    every = dict.fromkeys([fit, *answers.values()])
    found = {answer: source.replicates(drawn, bins, answer) for answer in every}

    misfit, worst = None, ""
    if fit.is_best_maximum:
        by_view = {}
        for name, view in views.items():
            finer = equal_counts(view, rows, equal_widths(view, rows))
            by_view[name] = _of_histogram(finer, source.replicates(view, finer, fit))
        of_rows = [p_value(each) for each in source.surprises()]
        misfit, worst = _together(fit, _of_histogram(bins, found[fit]), by_view, of_rows)

    # The empty bin at either end goes if nothing could fall in it, such as fewer than no heads.
    possible = np.max([each.expected for each in found.values()], axis=(0, 1)) > IMPOSSIBLE * size
    first, last = 0 if possible[0] else 1, len(possible) if possible[-1] else len(possible) - 1
    bins = replace(bins, edges=bins.edges[first : last + 1], observed=bins.observed[first:last])
    expected = {name: found[each].expected[:, first:last] for name, each in answers.items()}
    if draws is None:
        return Predictions(bins, expected, misfit, worst=worst)
    outcomes = None
    if total <= MOST_PREDICTED_ROWS:
        outcomes = drawn.outcome(new_rows(model, thinned(draws.params), rng))
        outcomes = outcomes.astype(np.int64 if drawn.discrete else float)
    replicated = found[draws].histograms[..., first:last]
    return Predictions(bins, expected, misfit, replicated, outcomes, worst)


def _together(
    fit: Estimate, of_drawn: float, by_view: dict[str, float], of_rows: list[float]
) -> tuple[float | None, str]:
    """The p-value of the fit; and, of several columns, the direction that fits worst.

    By Bonferroni's rule: the histogram that is drawn has half the level, and the others share half.
    """
    of_items = item_p_values(fit)
    # A histogram is predicted for the items that each row answered, as if they were set first.
    if has_many_answers(fit.model) or (of_items and skips_depend_on_answers(fit.model)):
        return (min(min(of_items) * len(of_items), 1.0) if of_items else None), ""
    others = [*of_items, *of_rows, *by_view.values()]
    of_others = min(others) * len(others)
    worst = next(iter(by_view)) if of_drawn < of_others else min(by_view, key=by_view.__getitem__)
    return min(2 * of_drawn, 2 * of_others, 1.0), worst


def _of_histogram(bins: Histogram, replicates: Replicates) -> float:
    """By the Freeman–Tukey distance, whose cube root is close to Normal."""
    counts = np.vstack([bins.observed, replicates.histograms[0]])
    gaps = np.sqrt(counts) - np.sqrt(replicates.expected.sum(axis=0))
    return p_value(np.cbrt(np.square(gaps).sum(axis=1)))


def p_value(distances: Array) -> float:
    """How often new data sets are as far from the fit as the data, which come first.

    A Normal tail takes over beyond the furthest. The fit was tuned to the data, so this errs high.
    """
    own, new = distances[0], distances[1:]
    tail = ndtr((new.mean() - own) / new.std()) if new.std() else 0
    return float(max(1 - (new < own - 1e-9).mean(), tail))


def p_text(p: float) -> str:
    return f"p < {SMALLEST_P}" if p < SMALLEST_P else f"p = {p:.2g}"


def poor_fit(
    fit: Estimate, predictions: Predictions | None, outliers: bool = False
) -> Finding | None:
    if not predictions or predictions.misfit is None or predictions.misfit >= POOR:
        return None
    words = fit.model.mixture.family.words
    more = f"Try more {words.components}."
    if outliers:
        more = "Settle the outliers first, as they may be the cause."
    elif fit.redundant_components and fit.log_posterior is None:
        more = "Try another family."
    if min(item_p_values(fit), default=1) >= POOR:
        where = f", least of all in {predictions.worst}" if predictions.worst else ""
        message = (
            f"Data simulated from the fit do not look like the real data{where} "
            f"({p_text(predictions.misfit)})."
        )
        return Finding("poor_fit", message, more)
    items = words.say("items")
    message = f"Within the {words.components}, {items} still depend on each other"
    if patterns := testable_patterns(fit):
        value, degrees = patterns.g_squared, patterns.degrees_of_freedom
        message += f" (G² = {number(value)} on {counted(degrees, 'degree')} of freedom)"
    if worst := [f"({first}, {second})" for first, second in worst_pairs(fit)]:
        message += f": above all {listing(worst)}"
    return Finding("poor_fit", f"{message}.", more)
