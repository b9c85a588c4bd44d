"""How well latent classes reproduce the answers: as whole patterns, and in pairs of items."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ppl_em.data.observations import Answers, Array, Indices, distinct_rows
from ppl_em.em.result import Estimate
from ppl_em.em.step import e_step
from ppl_em.model.specify import Model

FULL = 5  # observations for each possible pattern, from which the chi-squared law is trusted
BLOCK = 10_000  # cells at a time, to save memory


@dataclass(frozen=True)
class PatternFit:
    """Observed against expected counts, in a table for each set of items that was answered."""

    g_squared: float
    chi_squared: float  # Pearson's
    degrees_of_freedom: int
    p_value: float  # of G²; NaN where the chi-squared law does not hold


def item_answers(model: Model) -> Answers:
    """Each item's answers; none if this is not a model of items alone."""
    return () if model.mixture.formulas else model.mixture.family.item_answers(model.data)


def item_sizes(model: Model) -> list[int]:
    return [len(answers) for answers in item_answers(model)]


def has_many_answers(model: Model) -> bool:
    """If so the answers may have no order, and a sum or a mean of their places means nothing."""
    return max(item_sizes(model), default=0) > 2


@np.errstate(over="ignore")
def pattern_fit(fit: Estimate) -> PatternFit | None:
    """None if some classes are known, since those rows are not a sample of the patterns."""
    mixture, cells, sizes = fit.model.mixture, fit.model.cells, item_sizes(fit.model)
    if not sizes or cells.labelled:
        return None
    answered = ~np.isnan(cells.values)
    tables, examples = distinct_rows([*answered.T.astype(np.int8)])
    totals = np.bincount(tables, cells.counts)
    possible = np.where(answered[examples], np.array(sizes, object), 1).prod(axis=1)
    degrees = int(sum(possible - 1)) - mixture.dimension

    log_ratios = np.log(cells.counts / totals[tables])
    log_ratios -= e_step(mixture, cells, fit.params).log_marginal
    g_squared = max(float(2 * cells.counts @ log_ratios), 0.0)
    chi_squared = max(float(cells.counts @ np.expm1(log_ratios)), 0.0)
    full = all(int(n) >= FULL * size or size == 1 for n, size in zip(totals, possible, strict=True))
    testable = full and degrees > 0 and not fit.equivalence
    p_value = float(chdtrc(degrees, g_squared)) if testable else np.nan
    return PatternFit(g_squared, chi_squared, degrees, p_value)


@np.errstate(all="ignore")
def pair_residuals(fit: Estimate) -> pd.DataFrame:
    """Pearson's X² of each two-way table, among the rows that answered both items; worst first.

    The bivariate residual is X² over its degrees of freedom (Vermunt and Magidson 2005).
    """
    cells, sizes, names = fit.model.cells, item_sizes(fit.model), fit.model.mixture.columns
    observed = two_way_tables(cells.values, cells.counts, sizes)
    chances, rows = fit.model.mixture.family.answer_chances(fit.params), by_pair(observed, sizes)
    expected = (chances.T * fit.weights) @ chances * rows.repeat(sizes, 0).repeat(sizes, 1)
    squares, free = pearson(observed, expected, sizes), np.subtract(sizes, 1)
    degrees = np.outer(free, free)
    first, second = np.nonzero(np.triu(rows * degrees, 1))
    table = pd.DataFrame(
        {
            "first": [names[item] for item in first],
            "second": [names[item] for item in second],
            "chi_squared": squares[first, second],
            "degrees_of_freedom": degrees[first, second],
            "residual": (squares / degrees)[first, second],
        }
    )
    return table.sort_values("residual", ascending=False, kind="stable", ignore_index=True)


def two_way_tables(values: Array, counts: Array, sizes: Sequence[int]) -> Array:
    """How often each two answers were given together: (answer, answer)."""
    items = np.arange(len(sizes)).repeat(sizes)
    places = np.concatenate([np.arange(size) for size in sizes])
    tables = np.zeros((len(items), len(items)))
    for start in range(0, len(counts), BLOCK):
        given = (values[start : start + BLOCK, items] == places).astype(float)
        tables += (given.T * counts[start : start + BLOCK]) @ given
    return tables


def by_pair(tables: Array, sizes: Sequence[int] | Indices, axes: Sequence[int] = (0, 1)) -> Array:
    """Sum over each item's answers, along these axes."""
    for axis in axes:
        tables = np.add.reduceat(tables, np.cumsum(sizes) - sizes, axis)
    return tables


@np.errstate(all="ignore")
def pearson(observed: Array, expected: Array, sizes: Sequence[int]) -> Array:
    """X² for each pair of items."""
    return by_pair(np.where(expected > 1e-9, (observed - expected) ** 2 / expected, 0), sizes)
