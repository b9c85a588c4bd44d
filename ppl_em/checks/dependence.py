"""Whether items depend on each other more than the latent classes explain."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice, takewhile
from math import comb, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ppl_em.checks.item_fit import (
    PatternFit,
    by_pair,
    item_sizes,
    pattern_fit,
    pearson,
    two_way_tables,
)
from ppl_em.checks.linked_items import LinkedFit, fit_linked
from ppl_em.data.observations import Array, distinct_rows
from ppl_em.em.result import Estimate
from ppl_em.em.step import e_step
from ppl_em.model.cells import Cells
from ppl_em.model.specify import Model

Pair = tuple[int, int]

POOR = 0.01  # a p-value below this is a poor fit
SKIP_LEVEL = 0.05  # for taking gaps as a skip pattern, which only leaves one test out
MOST_NAMED = 4  # pairs
SHORTLIST_WORK = 60_000  # answers that the refits of one shortlist may go through in a step


class Link(NamedTuple):
    ratio: float  # twice the gain in log-likelihood
    degrees: int
    fit: LinkedFit


def item_p_values(fit: Estimate) -> list[float]:
    """Of the worst pair, allowing for their number; and of G² over all patterns, if it has one."""
    sizes = item_sizes(fit.model)
    if len(sizes) < 2:
        return []
    p_values = [next((p for _, p in _links(fit)), 1.0)]
    if patterns := testable_patterns(fit):
        williams = 1 + prod(sizes) / (6 * fit.model.cells.counts.sum())
        p_values.append(float(chdtrc(patterns.degrees_of_freedom, patterns.g_squared / williams)))
    return p_values


def testable_patterns(fit: Estimate) -> PatternFit | None:
    """With gaps, G² would also test whether answers are missing completely at random."""
    patterns = None if np.isnan(fit.model.cells.values).any() else pattern_fit(fit)
    return patterns if patterns and not np.isnan(patterns.p_value) else None


def worst_pairs(fit: Estimate) -> list[tuple[str, str]]:
    """The pairs of items that break the model, the worst first."""
    names = fit.model.mixture.columns
    poor = takewhile(lambda link: link[1] < POOR, islice(_links(fit), MOST_NAMED))
    return [(names[min(pair)], names[max(pair)]) for pair, _ in poor]


def skips_depend_on_answers(model: Model) -> bool:
    """Whether an item is left out more often after one answer to another, as in a skip pattern."""
    cells, sizes = model.cells, item_sizes(model)
    missing = np.isnan(cells.values)
    if not (partly := missing.any(axis=0)).any():
        return False
    both = np.hstack([cells.values, missing[:, partly]])
    squares, degrees = _association(both, cells.counts, [*sizes, *np.full(partly.sum(), 2)])
    p_values = chdtrc(degrees, squares)[: len(sizes), len(sizes) :]
    return bool(p_values.min() * p_values.size < SKIP_LEVEL)


def _links(fit: Estimate) -> Iterator[tuple[Pair, float]]:
    """Link one pair after another, each with the p-value of its likelihood ratio.

    Residuals alone can miss the closest pair of all, since the classes bend to explain it.
    Fixed values and priors are left out on both sides, or their cost would pass for dependence.
    """
    cells, sizes = fit.model.cells, item_sizes(fit.model)
    shares = e_step(fit.model.mixture, cells, fit.params).responsibilities * cells.counts
    tables, linked = np.zeros(cells.values.shape, np.intp), set[Pair]()
    while True:
        current = fit_linked(cells, sizes, tables, shares, tolerance=1e-4)
        if not (pairs := _shortlist(cells, sizes, current, linked)):
            return
        links = {pair: _link(cells, sizes, current, pair) for pair in pairs}
        pair = max(links, key=lambda each: links[each].ratio - links[each].degrees)
        ratio, degrees, (tables, shares, *_) = links[pair]
        ratio /= 1 + degrees / (2 * cells.counts.sum())  # after Williams: sparse tables inflate it
        yield pair, float(chdtrc(degrees, ratio)) * comb(len(sizes), 2)
        linked.add(pair)


def _link(cells: Cells, sizes: list[int], fit: LinkedFit, pair: Pair) -> Link:
    """Let the second item depend on the first one's answer, and not only on its being blank."""
    answers, item = cells.values[:, pair[0]], pair[1]

    def depending_on(column: NDArray, rival: float) -> LinkedFit:
        tables = fit.tables.copy()
        tables[:, item], _ = distinct_rows([tables[:, item], column])
        return fit_linked(cells, sizes, tables, fit.shares, 1e-2, rival)

    blank = np.isnan(answers)
    without = depending_on(blank * 1, np.inf) if blank.any() else fit
    height = max(without.log_likelihood, fit.log_likelihood)
    linked = depending_on(np.where(blank, -1, answers), height)
    return Link(max(2 * (linked.log_likelihood - height), 0), linked.size - without.size, linked)


def _shortlist(cells: Cells, sizes: list[int], fit: LinkedFit, linked: set[Pair]) -> list[Pair]:
    """The pairs worth a refit: the most associated within the classes, and in the raw data."""
    # Links lead one way, to the item with more blanks, so that none can go round in a circle.
    order = np.isnan(cells.values).sum(axis=0).argsort(kind="stable")
    varies = np.fmax.reduce(cells.values) > np.fmin.reduce(cells.values)
    pairs = [pair for pair in combinations(order[varies[order]], 2) if pair not in linked]
    at = tuple(np.array(pairs, dtype=int).reshape(-1, 2).T)
    within = np.sum([_association(cells.values, shares, sizes) for shares in fit.shares], axis=0)
    length = int(np.clip(SHORTLIST_WORK / cells.values.size, 2, 6))
    places = {
        int(place)
        for squares, degrees in (within, _association(cells.values, cells.counts, sizes))
        for place in np.argsort(((degrees - squares) / degrees**0.5)[at], kind="stable")[:length]
    }
    return [pairs[place] for place in sorted(places)]


@np.errstate(all="ignore")
def _association(values: Array, counts: Array, sizes: list[int]) -> tuple[Array, Array]:
    """X² against independence for each two columns, where both are given; and its degrees."""
    observed = two_way_tables(values, counts, sizes)
    margins = by_pair(observed, sizes, [1]).repeat(sizes, 1)
    expected = margins * margins.T / by_pair(margins, sizes, [0]).repeat(sizes, 0)
    free = np.maximum(np.subtract(sizes, 1), 1)
    return pearson(observed, expected, sizes), np.outer(free, free)
