"""Starts for a regression, where it takes a few cells and not one to seed a component."""

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array, Indices
from ppl_em.em import neighbours
from ppl_em.em.regression import RegressionProblem
from ppl_em.em.repairs import orders, reordered, replaced, with_each
from ppl_em.em.step import e_step
from ppl_em.em.tight_lines import tightest_line
from ppl_em.model.parameters import Params


def _residuals(problem: RegressionProblem, params: Params) -> Array:
    """How far each cell lies above each component: (..., K or 1, cell)."""
    family, cells = problem.mixture.family, problem.cells
    if linear := family.predictor:
        own, design = family.parts(cells.rows.statistics)  # type: ignore[attr-defined]
        gaps, sizes = family.plain.predictor_derivatives(linear(params, design), params, own)
    else:
        gaps, sizes = family.position(cells.rows.values)[..., None, :], np.ones(1)
    # A little more on the size keeps a row that is all but certain from lying infinitely far.
    return cells.by_cell(gaps) / (cells.by_cell(sizes + 0 * gaps) + 0.5 * family.discrete)


def _few_cells(problem: RegressionProblem, chances: Array, rng: np.random.Generator) -> Array:
    """Shares (..., cell) of just enough cells to fit a component, and a little of all the data."""
    cells, glm = problem.cells, problem.mixture.family.predictor
    needed = -(-(1 + len(glm.varying)) * len(cells) // len(cells.rows)) if glm else 1
    count = needed * rng.choice([1, 1, 2, 4] if glm else [1], (*chances.shape[:-1], 1))
    # The cells whose exponential clocks ring first are a sample without replacement.
    clocks = rng.standard_exponential(chances.shape) / (chances + 1e-300)
    last = np.take_along_axis(np.sort(clocks, axis=-1), np.minimum(count, len(cells)) - 1, axis=-1)
    blend = np.exp(rng.uniform(np.log(0.002), np.log(0.5), count.shape))
    everything = cells.counts / cells.counts.sum(axis=-1, keepdims=True)
    return (clocks <= last) + blend * everything[..., None, :]


@np.errstate(all="ignore")
def spread_starts(problem: RegressionProblem, runs: int, rng: np.random.Generator) -> Array:
    """Fit each component to a few cells at random; or to a layer of the pooled fit's residuals."""
    parts = [(problem.take(part), np.arange(runs)[part]) for part in problem.blocks(runs)]
    return np.concatenate([_spread_block(part, numbers, rng) for part, numbers in parts])  # type: ignore[arg-type]


def _spread_block(problem: RegressionProblem, runs: Indices, rng: np.random.Generator) -> Array:
    cells, count = problem.cells, problem.mixture.components
    counts, shape = cells.counts[..., None, :], (len(runs), count, len(cells))
    own = cells.labels[..., None, :] == np.arange(count)[:, None]
    shares = _few_cells(problem, np.broadcast_to(counts * cells.allowed(count), shape), rng)

    residuals = _residuals(problem, problem.pooled).mT
    seeds = neighbours.far_apart(residuals, np.broadcast_to(1.0 * (counts > 0), shape), rng)
    gaps = neighbours.distances(residuals, seeds)
    layers = (gaps == gaps.min(axis=1, keepdims=True)) * (cells.labels[..., None, :] == UNKNOWN)
    layers = counts * (layers + 0.3 / counts.sum(axis=-1, keepdims=True))
    shares = np.where(runs[:, None, None] % 2, shares, layers) + own * counts
    params = problem.improved(shares, problem.copies(shape[:2]))
    return problem.packed(params | {"weights": rng.dirichlet(np.full(count, 4.0), len(runs))})


@np.errstate(all="ignore")
def even_start(problem: RegressionProblem) -> Array:
    allowed = problem.cells.allowed(count := problem.mixture.components) + 1e-9
    shares = allowed / allowed.sum(axis=0) * problem.cells.counts
    params = problem.improved(shares, problem.copies((count,)))
    return problem.packed(params | {"weights": shares.sum(axis=-1)})


def _new_components(problem: RegressionProblem, best: Array, shares: Array) -> Params:
    """One for each run's shares (run, 1, cell), under the best fit's shared coefficients."""
    family, params = problem.mixture.family, problem.packing.unpack(np.tile(best, (len(shares), 1)))
    own = [x.name for x in family.parameters if x.per_component]
    held = {name: params[name] for name in ["shared_coef"] if name in params}
    near = held | {name: np.repeat(problem.pooled[name][None], len(shares), axis=0) for name in own}
    for _ in range(2):
        cells = problem.cells
        near = family.m_step(cells.rows.statistics, cells.by_row(shares), near, None, held)
    return {name: np.nan_to_num(near[name][:, 0], nan=0.5) for name in own}


@np.errstate(all="ignore")
def reseeded_starts(
    problem: RegressionProblem, best: Array, runs: int, rng: np.random.Generator
) -> Array:
    """Move one component to a few cells: any, or some that the fit explains badly."""
    cells, count = problem.cells, problem.mixture.components
    surprise = _surprise(problem, best)
    kinds = np.array([cells.counts, (surprise - surprise.min() + 1e-3) ** 2])
    shares = _few_cells(problem, kinds[np.arange(runs) // count % 2, None], rng)
    new = _new_components(problem, best, shares)
    new["weights"] = np.exp(rng.uniform(np.log(0.1), 0, runs)) / count
    return replaced(problem, np.tile(best, (runs, 1)), np.arange(runs) % count, new)


def _surprise(problem: RegressionProblem, point: Array) -> Array:
    """Minus the log density of each cell, for each of its rows."""
    cells = problem.cells
    logs = e_step(problem.mixture, cells, problem.packing.unpack(point)).log_marginal
    return -logs / np.maximum(cells.by_cell(np.ones(len(cells.rows))), 1)


@np.errstate(all="ignore")
def rearranged_starts(problem: RegressionProblem, best: Array, rng: np.random.Generator) -> Array:
    """Regressions have many maxima even for two components; and one may hug a line very closely."""
    mixture, count = problem.mixture, problem.mixture.components
    starts = [reseeded_starts(problem, best, 16, rng)] if count == 2 else []
    if (
        mixture.family.predictor
        and "sigma" in mixture.packing.shapes
        and not mixture.family.parameters[-1].shared
    ):
        for factor in (0.3, 0.1, 0.03):
            narrow = problem.packing.unpack(np.tile(best, (count, 1)))
            narrow["sigma"] = np.where(
                np.eye(count), factor * narrow["sigma"], narrow["sigma"].max()
            )
            starts.append(problem.packing.pack(narrow))
    return np.concatenate([*starts, reordered(problem, best, orders(mixture, 24, rng))])


@np.errstate(all="ignore")
def missed_cluster_starts(problem: RegressionProblem, best: Array) -> Array:
    """Move a component to the cells explained worst, if one of their own would do far better."""
    family, cells, params = problem.mixture.family, problem.cells, problem.packing.unpack(best)
    order, total = np.argsort(-_surprise(problem, best), kind="stable"), cells.counts.sum()
    above = np.atleast_2d(_residuals(problem, params)).min(axis=0)[order] > 0
    marginal = e_step(problem.mixture, cells, params).log_marginal - cells.log_constant
    found, size = [], 8
    while size < len(cells) / 20:
        for chosen in (order[:size][above[:size]], order[:size][~above[:size]]):
            if len(chosen) >= size / 3:
                part = RegressionProblem(problem.mixture, cells.subset(chosen))
                new = _new_components(part, best, part.cells.counts[None, None])
                weight = float(part.cells.counts.sum() / total)
                moved = part.packing.unpack(replaced(part, best[None], np.zeros(1, np.intp), new))
                own = part.cells.by_cell(family.log_kernel(moved, part.cells.rows.statistics))[
                    0, 0
                ] + np.log(weight)
                ratios = np.logaddexp(own - marginal[chosen], np.log1p(-weight))
                gain = float(part.cells.counts @ ratios + total * (1 - weight) * np.log1p(-weight))
                found.append((np.nan_to_num(gain, posinf=0), new | {"weights": np.array([weight])}))
        size *= 4
    glm = family.predictor
    single = cells.sizes is None and total < 3 * len(cells)  # in a sketch, any row looks like many
    if glm and single and "sigma" in params and not family.parameters[-1].shared:
        width = 0.2 * float(params["weights"] @ params["sigma"])
        gain, weight, line, sigma = tightest_line(
            cells.rows.statistics, cells.counts, marginal, width
        )
        others = {"weights": np.array([weight]), "sigma": np.array([sigma])}
        found.append((gain, glm.unscaled(line[None]) | others))
    # Chance alone gains about log n for each parameter, somewhere among n observations.
    chance = problem.mixture.dimension / problem.mixture.components * np.log(total)
    gain, new = max(found, key=lambda each: each[0], default=(0, {}))
    return with_each(problem, best, [new] if gain > chance else [])
