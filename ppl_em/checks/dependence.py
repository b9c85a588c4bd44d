"""Whether items depend on each other more than the latent classes explain."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from math import comb, prod

import numpy as np
from scipy.special import chdtrc

from ppl_em.checks.item_fit import by_pair, item_sizes, pattern_fit, pearson, two_way_tables
from ppl_em.checks.linked_items import LinkedFit, fit_linked
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate
from ppl_em.em.step import e_step
from ppl_em.model.cells import Cells
from ppl_em.model.specify import Model

Pair = tuple[int, int]

POOR = 0.01  # a p-value below this is a poor fit
SKIP_LEVEL = 0.05  # for taking gaps as a skip pattern, which only leaves one test out
MOST_NAMED = 4  # pairs
SHORTLIST_WORK = 60_000  # answers that the refits of one shortlist may go through in a step
MOST_LINKED = 4  # items in one table
MOST_ENTRIES = 100  # in a table of more than two items


@dataclass(frozen=True)
class Dependence:
    p_values: list[float]  # of the worst pair, allowing for their number; and of any G²
    g_squared: tuple[float, int] | None  # over all patterns, with its degrees of freedom


def dependence(fit: Estimate) -> Dependence | None:
    cells, sizes = fit.model.cells, item_sizes(fit.model)
    if len(sizes) < 2:
        return None
    p_values = [next((p for _, p in _links(fit)), 1.0)]
    # With gaps, G² would also test whether answers are missing completely at random.
    patterns = None if np.isnan(cells.values).any() else pattern_fit(fit)
    if not patterns or np.isnan(patterns.p_value):
        return Dependence(p_values, None)
    williams = 1 + prod(sizes) / (6 * cells.counts.sum())
    p_values.append(float(chdtrc(patterns.degrees_of_freedom, patterns.g_squared / williams)))
    return Dependence(p_values, (patterns.g_squared, patterns.degrees_of_freedom))


def worst_pairs(fit: Estimate) -> list[tuple[str, str]]:
    """The pairs of items that break the model, the worst first."""
    names, pairs = fit.model.mixture.columns, []
    for (first, second), p_value in _links(fit):
        if p_value >= POOR:
            break
        pairs.append((names[first], names[second]))
        if len(pairs) == MOST_NAMED:
            break
    return pairs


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
    items = len(sizes)
    shares = e_step(fit.model.mixture, cells, fit.params).responsibilities * cells.counts
    current = fit_linked(cells, sizes, [(item,) for item in range(items)], shares, tolerance=1e-4)
    while pairs := _shortlist(cells, sizes, current):
        pair, linked = max(
            ((pair, _link(cells, sizes, current, pair)) for pair in pairs),
            key=lambda each: each[1].log_likelihood - each[1].size / 2,
        )
        ratio = max(2 * (linked.log_likelihood - current.log_likelihood), 0)
        added = linked.size - current.size
        ratio /= 1 + added / (2 * cells.counts.sum())  # after Williams: sparse tables inflate it
        yield pair, float(chdtrc(added, ratio)) * comb(items, 2)
        current = fit_linked(cells, sizes, linked.groups, linked.shares, tolerance=1e-4)


def _link(cells: Cells, sizes: list[int], fit: LinkedFit, pair: Pair) -> LinkedFit:
    apart = [group for group in fit.groups if not set(group) & set(pair)]
    joined = tuple(item for group in fit.groups if group not in apart for item in group)
    return fit_linked(cells, sizes, [*apart, joined], fit.shares, 1e-2, rival=fit.log_likelihood)


def _shortlist(cells: Cells, sizes: list[int], fit: LinkedFit) -> list[Pair]:
    """The pairs worth a refit: the most associated within the classes, and in the raw data."""
    group_of = {item: group for group in fit.groups for item in group}

    def can_link(first: int, second: int) -> bool:
        joined = [sizes[item] for item in (*group_of[first], *group_of[second])]
        small = len(joined) == 2 or (len(joined) <= MOST_LINKED and prod(joined) <= MOST_ENTRIES)
        return small and min(joined) > 1 and group_of[first] != group_of[second]

    pairs = [pair for pair in combinations(range(len(sizes)), 2) if can_link(*pair)]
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
