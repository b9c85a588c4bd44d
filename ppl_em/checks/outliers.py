"""Outliers: rows that lie alone, where a fit to all the other rows expects nothing."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Indices
from ppl_em.em.fit import run_em
from ppl_em.em.result import Estimate, Fit
from ppl_em.em.step import e_step
from ppl_em.errors import InputError
from ppl_em.findings import Finding
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.specify import Model
from ppl_em.phrases import capitalised, listing

NEIGHBOURS = 10  # a gap is wide if it is twice what this many values beside it span
FEW = 3  # distinct values; more are a group
CHANCE = 1e-6  # that the other rows' fit would give any row so far out
SUSPECT = 1e-3  # the same chance under the fit to all rows, which has bent towards them
REPEAT = 0.02  # a component seldom repeats a value with a lower chance than this


@dataclass(frozen=True, eq=False)
class Outliers:
    rows: Indices  # places among the data's rows
    values: Array  # (row, column)
    without: Fit  # the MLE of the other rows

    def __str__(self) -> str:
        phrases = []
        for value in dict.fromkeys(map(tuple, self.values)):
            rows = self.rows[(self.values == value).all(axis=1)]
            places = listing((f"{row + 1:,}" for row in rows), most=3)
            written = ", ".join(f"{each:.12g}" for each in value)
            what = f"point ({written})" if len(value) > 1 else f"value {written}"
            phrases.append(f"the {what} in data {'rows' if len(rows) > 1 else 'row'} {places}")
        return listing(phrases)


def find_outliers(model: Model, seed: int, fit: Estimate | None = None) -> Outliers | None:
    """Gaps only suggest the candidates. A fit without them decides."""
    data, mixture, family = model.data, model.mixture, model.mixture.family
    if not mixture.has_cdf:
        return None
    cells = family.cells(data.values, data.counts)
    views = list(family.views(cells, mixture.columns).values())
    if len(views) < len(data.columns[family.outcome_columns]):  # a sum of items hides a stray one
        return None
    found = [_isolated(family, cells, view.position(cells.values)) for view in views]
    suspects = apart = np.unique(np.concatenate(found))
    if family.discrete and np.ptp(family.divisor(data.values)) > 0:
        # Rows with little exposure scatter so widely that they fill every gap between the rates.
        unlikely = _unlikely(fit or run_em(model, seed=seed), cells)
        suspects = np.union1d(apart, unlikely)
    while len(suspects):
        counts = data.counts.copy()
        counts[suspects] = 0
        try:
            others = Model(replace(data, counts=counts), mixture)
            # Most suspects are innocent, which a few starts are enough to show.
            outlying = _outlying(run_em(others, starts=4, seed=seed), views, cells, suspects, apart)
            if outlying.all():
                outlying = _outlying(
                    without := run_em(others, seed=seed), views, cells, suspects, apart
                )
        except InputError:  # the other rows have no fit of their own
            return None
        if outlying.all():
            rows = np.flatnonzero(np.isin(data.row_cells, suspects))
            values = data.values[data.row_cells[rows]]
            return Outliers(rows, values[:, family.outcome_columns], without)
        suspects = suspects[outlying]
    return None


def _isolated(family: Family, cells: Cells, positions: Array) -> Indices:
    """The cells in groups of a very few values that wide gaps part from all others."""
    used, total = np.flatnonzero(cells.counts), cells.counts.sum()
    levels, level_of = np.unique(positions[used], return_inverse=True)
    padded = np.pad(levels, NEIGHBOURS, mode="edge")
    below = levels[:-1] - padded[: len(levels) - 1]
    above = padded[2 * NEIGHBOURS + 1 :] - levels[1:]
    # A side of few values may be narrow by chance, and one of under three says nothing.
    doubt = (NEIGHBOURS / np.clip(np.arange(len(below)), 1, NEIGHBOURS)) ** 2
    below, above = below * doubt, above * doubt[::-1]
    below[:2] = above[-2:] = np.inf
    group_of = np.append(0, np.cumsum(np.diff(levels) > 2 * np.minimum(below, above)))
    groups, distinct = group_of[level_of], np.bincount(group_of)
    sizes, few = np.bincount(groups, cells.counts[used]), np.clip(total // 50, 2, FEW)
    # One count in a handful may be all that a component gave. A lone measurement is a spike.
    most = min(few, total / 8) if family.discrete else min(max(few, total / 20), total / 5)
    small = (distinct <= few) & (sizes <= most)
    # A code such as 999 is repeated exactly, as no component of that size would repeat it.
    repeats = np.full(len(sizes), np.inf)
    np.minimum.at(repeats, groups, _log_chance_of_repeat(family, cells.subset(used)))
    small |= (distinct == 1) & (sizes > 1) & (repeats * np.maximum(sizes - 1, 1) < np.log(REPEAT))
    return used[small[groups]] if sizes[small].sum() <= total / 4 else used[:0]


def _log_chance_of_repeat(family: Family, cells: Cells) -> Array:
    """For each cell: that a component fitted to it alone would give that very value again."""
    if not family.discrete:
        return np.full(len(cells), -np.inf)
    alone = cells.statistics[:, None]
    fitted = family.maximise(family.totals(alone, np.ones((len(cells), 1, 1))), None, {})
    return family.log_kernel(fitted, alone)[:, 0, 0] + cells.log_constant


def _unlikely(fit: Estimate, cells: Cells) -> Indices:
    """The few cells that a fit explains worst, or only by giving them a component of their own."""
    family, total = fit.model.mixture.family, cells.counts.sum()
    responsibilities, log_marginal = e_step(fit.model.mixture, cells, fit.params)
    owners = responsibilities.argmax(axis=0)
    alone = np.flatnonzero(np.bincount(owners, cells.counts)[owners] <= min(FEW, total / 8))
    worst = np.argsort(log_marginal)[: int(min(FEW, total / 8))]
    worst = worst[_tails(family, fit, cells.values[worst]) * total < SUSPECT]
    found = np.union1d(alone, worst)
    found = np.union1d(found, _isolated(family, cells, family.outcome(cells.values)))
    return found[cells.counts[found] > 0]


def _outlying(
    without: Fit, views: list[Family], cells: Cells, suspects: Indices, apart: Indices
) -> NDArray[np.bool_]:
    """Which suspects lie beyond the tails of the others' fit, and not merely at the end of them."""
    chances = np.min([_tails(view, without, cells.values[suspects]) for view in views], axis=0)
    surprise = -e_step(without.model.mixture, cells, without.params).log_marginal
    usual = np.delete(np.where(cells.counts > 0, surprise, 0), suspects).max()
    alone = np.isin(suspects, apart) | (surprise[suspects] > 2 * usual)
    return alone & (chances * cells.counts.sum() < CHANCE)


def _tails(view: Family, fit: Estimate, values: Array) -> Array:
    """For each row, the chance of an outcome so far from the middle of its component."""
    chances = np.empty(len(values))
    for row, value in enumerate(values):
        edges = view.outcome(value) - np.array([1 if view.discrete else 0, 0])
        below, up_to = view.cdf(fit.params, view.design(value), edges).T
        chances[row] = fit.weights @ np.minimum(up_to, 1 - below)
    return chances


def outlier(fit: Fit, seed: int) -> Finding | None:
    if not (found := find_outliers(fit.model, seed, fit)):
        return None
    lies, it = ("lie", "them") if len(found.rows) > 1 else ("lies", "it")
    return Finding(
        "outlier",
        f"{capitalised(str(found))} {lies} far from the rest, and every fit includes {it}.",
        "Check for a slip, or a code for a missing value.",
    )
