"""The objective over two parameters, with EM maximising over all the others."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.em.driver import Schedule, climb
from ppl_em.model.constrained import Probabilities
from ppl_em.model.identifiability import rank_test
from ppl_em.teaching.problem import TeachingProblem, slices

FINEST = 45  # grid points a side
WORK = 8e6  # responsibilities that a surface may compute: about a tenth of a second
MOST_ENTRIES = 64
MOST_SIZE = 40_000  # components × cells × entries
SCHEDULE = Schedule(tolerance=1e-3, jumps=20)


class Plane(NamedTuple):
    entries: Indices  # across and up
    limits: Array  # of both axes


class Landscape(NamedTuple):
    entries: Indices
    limits: Array
    values: Array  # (place,): along both axes
    objective: Array  # (up, across)
    mirrored: bool  # whether swapping the two components changes nothing
    ridge: bool  # whether the top is level, since the model is not identified


def moving_entries(problem: TeachingProblem) -> list[int]:
    """The entries of one free parameter, the largest component's first.

    Of a parameter with items, they are those of the item on which the components differ most.
    """
    mixture, packing = problem.mixture, problem.packing
    free = [
        each
        for each in mixture.family.parameters
        if each.name not in mixture.constants and not isinstance(each, Probabilities)
    ]
    if not free:  # those that sum to one cannot move alone, but one weight can trade with another
        return [int(mixture.estimated.argmax())]
    each = free[0]
    entries = np.r_[packing.slices[each.name]].reshape(mixture.components, -1)
    spread = np.ptp(problem.best[entries], axis=0)
    item = np.lexsort([-spread, -mixture.estimated[entries].sum(0)])[0]
    order = np.argsort(-packing.unpack(problem.best)["weights"].round(6), kind="stable")
    moving = entries[order[: 1 if each.shared else None], item]
    return moving[mixture.estimated[moving]].tolist()


def spreads(problem: TeachingProblem) -> list[str]:
    """These are fixed at the estimate: left free, they would shrink to spikes."""
    return [each.scale for each in problem.mixture.family.parameters if each.scale]


def obstacle(problem: TeachingProblem) -> str | None:
    """Why there is no surface to draw, or None."""
    if len(moving_entries(problem)) < 2:
        return "it takes two components, each with a number that can move alone, to put on its axes"
    if len(problem.best) > MOST_ENTRIES:
        return f"two axes would say little about {len(problem.best):,} parameters"
    if problem.size > MOST_SIZE:
        return "with this many components and distinct values, its hundreds of fits would be slow"
    return None


@np.errstate(all="ignore")
def axis_range(problem: TeachingProblem, entries: list[int], cover: Array | None = None) -> Array:
    """From what the lowest data would give this parameter to what the highest would, and more."""
    family, cells = problem.mixture.family, problem.cells
    each, index = problem.packing.entries[entries[0]]
    lowest, highest = each.support.bounds
    totals = family.totals(cells.statistics, slices(family, cells, 6) * cells.counts)
    fitted = family.maximise(totals, None, {}).get(each.name)
    seen = [problem.best[moving_entries(problem)], problem.start[entries], problem.neutral[entries]]
    if fitted is not None:
        seen.append(np.array([own[index[1:]] for own in fitted]))
    if cover is not None:
        seen.append(np.quantile(cover[:, entries], [0.01, 0.99]))
    low, high = np.nanquantile(np.concatenate(seen, axis=None), [0, 1])
    if high - low > 0.6 * (highest - lowest):
        return np.array([lowest, highest])
    scale = problem.packing.parameter_scale(problem.neutral)[entries[0]]
    margin = 0.1 * (high - low) if high - low > 1e-9 * scale else scale
    return np.clip([low - margin, high + margin], lowest, highest)


def plane(problem: TeachingProblem, cover: Array | None = None) -> Plane:
    """That of the two largest components. Its axes take in the points `cover`."""
    entries = sorted(moving_entries(problem)[:2])
    return Plane(np.array(entries), axis_range(problem, entries, cover))


def landscape(problem: TeachingProblem, plane: Plane, peaks: Iterable[Array] = ()) -> Landscape:
    """At each place, EM tunes the other parameters from the best of the known `peaks`.

    A peak may have any two of its components on the axes, so the estimate alone would not do.
    """
    mixture, packing = problem.mixture, problem.packing
    entries, (low, high) = plane
    mirrored = any(set(packing.owners[entries]) <= set(group) for group in mixture.exchangeable)
    # A run takes up to 10 + 2 · entries jumps, of three steps each.
    cost = mixture.components * len(problem.cells) * (30 + 6 * len(problem.best))
    side = int(np.clip(np.sqrt((1 + mirrored) * WORK / cost), 15, FINEST))
    known = np.array([problem.best, *peaks])
    coarse = (known / packing.units(problem.neutral)).round(2)
    known = known[np.sort(np.unique(coarse, axis=0, return_index=True)[1])]
    values = low + (high - low) * np.linspace(0.004, 0.996, side)
    # Grid lines move on to the peaks, which may be narrower than the grid. The first prevail.
    inner = values[1:-1].copy()
    for value in known[:, entries].ravel()[::-1]:
        if values[0] < value < values[-1]:
            values[abs(inner - value).argmin() + 1] = value

    points = np.tile(known[:, None, None], (1, side, side, 1))
    points[..., entries] = np.dstack(np.meshgrid(values, values))
    tried = problem.step(points.reshape(-1, known.shape[1]))[1].reshape(-1, side, side)
    tried = np.nan_to_num(tried, nan=-np.inf)
    heights = tried.max(axis=0)
    needed = (heights > heights.T) | ((heights == heights.T) & np.tri(side, dtype=bool))
    needed |= not mirrored
    starts = points[(tried.argmax(axis=0), *np.indices((side, side)))][needed]
    fixed = [*entries, *(at for name in spreads(problem) for at in np.r_[packing.slices[name]])]
    also_fixed = np.full(starts.shape, np.nan)
    also_fixed[:, fixed] = starts[:, fixed]
    inside = (0.9 * edge + 0.1 * problem.neutral for edge in packing.bounds)  # EM never leaves one
    runs = climb(replace(problem, also_fixed=also_fixed), np.clip(starts, *inside), SCHEDULE)
    objective = np.full((side, side), np.nan)
    objective[needed] = np.fmax(runs.objective, heights[needed])
    objective = np.where(needed, objective, objective.T)
    ridge = not problem.use_prior and bool(rank_test(mixture, problem.cells))
    return Landscape(*plane, values, objective, mirrored, ridge)
