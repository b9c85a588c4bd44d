"""EM for a regression: its M-step, and its own kinds of start. The rest is as for any mixture."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from ppl_em.data.observations import UNKNOWN, Array, Indices
from ppl_em.em.problem import Problem
from ppl_em.em.step import e_step, m_step
from ppl_em.em.tight_lines import tightest_line
from ppl_em.model.labels import exchangeable
from ppl_em.model.mixture import log_joint
from ppl_em.model.parameters import Params, hold, select
from ppl_em.model.regression.family import Regression
from ppl_em.model.regression.m_step import log_softmax
from ppl_em.model.regression.mixture import RegressionMixture
from ppl_em.model.regression.priors import RegressionPrior
from ppl_em.model.regression.units import Units


@m_step.register
def _(
    family: Regression,
    cells: Units,
    responsibilities: Array,
    prior: RegressionPrior | None,
    held: Params,
    current: Params,
) -> Params:
    shares = responsibilities * cells.counts[..., None, :]
    return family.improve(cells, shares, current, prior, held)


@dataclass(frozen=True, eq=False)
class RegressionProblem(Problem):
    mixture: RegressionMixture
    cells: Units

    def fitted_to(self, shares: Array, near: Params, steps: int = 2) -> Params:
        """Components that roughly fit these shares (..., K, cell). The weights stay as they are."""
        family = self.mixture.family
        for _ in range(steps if family.glm and family.discrete else 1):
            near = near | family.improve_components(self.cells, shares, near, None, {})
        return {name: np.nan_to_num(value, nan=0.5) for name, value in near.items()}

    @cached_property
    def pooled(self) -> Params:
        """One component for all the cells: (..., 1)."""
        shares = self.cells.counts[..., None, :]
        return self.fitted_to(shares, self.mixture.family.level(self.cells, shares.shape[:-1]), 4)

    def copies(self, shape: tuple[int, ...]) -> Params:
        """Fits (..., K) with every component the pooled one."""
        packing = self.mixture.packing
        copies = {
            name: np.broadcast_to(value, shape[:-1] + packing.shapes[name]).copy()
            for name, value in self.pooled.items()
        }
        return copies | {"weights": np.full(shape, 1 / shape[-1])}

    def packed(self, params: Params, weights: Array) -> Array:
        """With these weights, whatever the covariates."""
        weights = weights / weights.sum(axis=-1, keepdims=True)
        params = params | {"weights": weights}
        if self.mixture.family.weights_by:
            params["weight_coef"] = np.zeros_like(params["weight_coef"])
            params["weight_coef"][..., 0] = np.log(weights / weights[..., :1])
        return self.packing.pack(hold(params, self.mixture.fixed))


def _residuals(problem: RegressionProblem, params: Params) -> Array:
    """How far each cell lies above each component: (..., K or 1, cell)."""
    family, cells = problem.mixture.family, problem.cells
    if glm := family.glm:
        statistics = cells.rows.statistics
        gaps, sizes = glm.derivatives(glm.predictor(params, statistics), statistics)
    else:
        gaps, sizes = family.position(cells.rows.values)[..., None, :], np.ones(1)
    # A little more on the size keeps a row that is all but certain from lying infinitely far.
    return cells.by_cell(gaps) / (cells.by_cell(sizes + 0 * gaps) + 0.5 * family.discrete)


def _few_cells(problem: RegressionProblem, appeal: Array, rng: np.random.Generator) -> Array:
    """Shares (..., cell) of just enough cells to fit a component, and a little of all the data."""
    cells, glm = problem.cells, problem.mixture.family.glm
    needed = -(-(1 + len(glm.varying)) * len(cells) // cells.lines) if glm else 1
    count = needed * rng.choice([1, 1, 2, 4] if glm else [1], (*appeal.shape[:-1], 1))
    # The cells whose exponential clocks ring first are a sample without replacement.
    clocks = rng.standard_exponential(appeal.shape) / (appeal + 1e-300)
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

    residuals = np.broadcast_to(_residuals(problem, problem.pooled), (len(runs), 1, len(cells)))
    gaps = np.empty(shape)
    for k in range(count):  # as in k-means++, each seed tends to lie far from those before it
        appeal = (counts > 0) * (gaps[:, :k].min(axis=1, keepdims=True) + 1e-200 if k else 1)
        clocks = rng.standard_exponential(residuals.shape) / appeal
        seeds = np.take_along_axis(residuals, clocks.argmin(axis=-1, keepdims=True), axis=-1)
        gaps[:, k] = np.square(residuals - seeds)[:, 0]
    layers = (gaps == gaps.min(axis=1, keepdims=True)) * (cells.labels[..., None, :] == UNKNOWN)
    layers = counts * (layers + 0.3 / counts.sum(axis=-1, keepdims=True))
    shares = np.where(runs[:, None, None] % 2, shares, layers) + own * counts
    params = problem.fitted_to(shares, problem.copies(shape[:2]))
    return problem.packed(params, rng.dirichlet(np.full(count, 4.0), len(runs)))


@np.errstate(all="ignore")
def even_start(problem: RegressionProblem) -> Array:
    allowed = problem.cells.allowed(count := problem.mixture.components) + 1e-9
    shares = allowed / allowed.sum(axis=0) * problem.cells.counts
    return problem.packed(problem.fitted_to(shares, problem.copies((count,))), shares.sum(axis=-1))


def _replaced(problem: RegressionProblem, best: Array, freed: Indices, shares: Array) -> Params:
    """Copies of the best fit, each with one component fitted to shares (run, 1, cell) instead."""
    params = problem.packing.unpack(np.tile(best, (len(freed), 1)))
    own = [x.name for x in problem.mixture.family.component.parameters if x.per_component]
    pooled = {name: np.repeat(problem.pooled[name][None], len(freed), axis=0) for name in own}
    held = {name: params[name] for name in ["shared_coef"] if name in params}
    near = pooled | held
    for _ in range(2):
        near = problem.mixture.family.improve_components(problem.cells, shares, near, None, held)
    for each in problem.mixture.family.component.parameters:
        if each.per_component and not each.shared:
            params[each.name][np.arange(len(freed)), freed] = np.nan_to_num(
                near[each.name][:, 0], nan=0.5
            )
    return params


@np.errstate(all="ignore")
def reseeded_starts(
    problem: RegressionProblem, best: Array, runs: int, rng: np.random.Generator
) -> Array:
    """Move one component to a few cells: any, or some that the fit explains badly."""
    cells, count = problem.cells, problem.mixture.components
    surprise = _surprise(problem, best)
    numbers = np.arange(runs)
    appeal = np.array([cells.counts, (surprise - surprise.min() + 1e-3) ** 2])[numbers // count % 2]
    params = _replaced(problem, best, numbers % count, _few_cells(problem, appeal[:, None], rng))
    weights = params["weights"] + 0.01 / count
    weights[numbers, numbers % count] = np.exp(rng.uniform(np.log(0.1), 0, runs)) / count
    return problem.packed(params, weights)


def _surprise(problem: RegressionProblem, point: Array) -> Array:
    """Minus the log density of each cell, for each of its rows."""
    cells = problem.cells
    logs = e_step(problem.mixture.family, cells, problem.packing.unpack(point)).log_marginal
    return -logs / np.maximum(cells.by_cell(np.ones(cells.lines)), 1)


@np.errstate(all="ignore")
def rearranged_starts(problem: RegressionProblem, best: Array, rng: np.random.Generator) -> Array:
    """Regressions have many maxima even for two components; and one may hug a line very closely."""
    mixture, count = problem.mixture, problem.mixture.components
    starts = [reseeded_starts(problem, best, 16, rng)] if count == 2 else [np.empty((0, len(best)))]
    if (glm := mixture.family.glm) and glm.plain.parameters[1:] and not glm.parameters[-1].shared:
        for factor in (0.3, 0.1, 0.03):
            narrow = problem.packing.unpack(np.tile(best, (count, 1)))
            narrow["sigma"] = np.where(
                np.eye(count), factor * narrow["sigma"], narrow["sigma"].max()
            )
            starts.append(problem.packing.pack(narrow))
    if len(exchangeable(mixture)) > 1:  # then each mirror image is a maximum of its own
        every = permutations(range(count))
        orders = [*every] if count <= 4 else [rng.permutation(count) for _ in range(24)]
        copies = problem.packing.unpack(np.tile(best, (len(orders), 1)))
        starts.append(problem.packing.pack(mixture.permute(copies, np.array(orders))))
    return np.concatenate(starts)


def _without_one(problem: RegressionProblem, best: Array, most: int) -> list[tuple[int, Array]]:
    """The least needed components, each with the responsibilities that the others then have."""
    joint = log_joint(problem.mixture.family, problem.cells, params := problem.packing.unpack(best))
    count, scores = len(joint), []
    for k in range(count):
        others = np.logaddexp.reduce(np.delete(joint, k, axis=0), axis=0)
        scores.append(problem.cells.counts @ (others - np.log1p(-params["weights"][k])))
    absent = np.where(np.eye(count), -np.inf, 0)[..., None]
    needed = np.argsort(np.negative(scores), kind="stable")[:most]
    return [(int(k), np.exp(log_softmax(joint + absent[k]))) for k in needed]


@np.errstate(all="ignore")
def split_and_merge_starts(problem: RegressionProblem, best: Array, merges: int) -> Array:
    """Free one component, and give it the cells that would have another's intercept, or one of its
    slopes, higher."""
    cells, glm, params = problem.cells, problem.mixture.family.glm, problem.packing.unpack(best)
    residuals = np.broadcast_to(_residuals(problem, params), (len(params["weights"]), len(cells)))
    sides = [np.ones(1)]
    if glm and cells.sizes is None:
        sides += [*cells.rows.statistics.T[3 : 3 + min(len(glm.varying), 2)]]
    starts = [np.empty((0, len(best)))]
    for freed, responsibilities in _without_one(problem, best, merges):
        for k in np.delete(np.arange(len(residuals)), freed):
            shares = responsibilities * cells.counts
            order = np.arange(len(residuals))
            order[freed] = k
            gaps = residuals[k] - np.average(residuals[k], weights=shares[k] + 1e-300)
            for side in sides:
                split = shares.copy()
                split[freed] = shares[k] * np.where(gaps * side > 0, 0.999, 0.001)
                split[k] -= split[freed]
                fitted = problem.fitted_to(split, problem.mixture.permute(params, order))
                starts.append(problem.packed(fitted, split.sum(axis=-1) + 1e-9)[None])
    return np.concatenate(starts)


@np.errstate(all="ignore")
def missed_cluster_starts(problem: RegressionProblem, best: Array, merges: int) -> Array:
    """Move a component to the cells explained worst, if one of their own would do far better."""
    family, cells, params = problem.mixture.family, problem.cells, problem.packing.unpack(best)
    order, total = np.argsort(-_surprise(problem, best), kind="stable"), cells.counts.sum()
    above = np.atleast_2d(_residuals(problem, params)).min(axis=0)[order] > 0
    marginal = e_step(family, cells, params).log_marginal - cells.log_constant
    found, size = [], 8
    while size < len(cells) / 20:
        for chosen in (order[:size][above[:size]], order[:size][~above[:size]]):
            if len(chosen) >= size / 3:
                part = RegressionProblem(problem.mixture, cells.subset(chosen))
                moved = _replaced(part, best, np.zeros(1, np.intp), part.cells.counts[None, None])
                weight = float(part.cells.counts.sum() / total)
                own = family.log_kernels(moved, part.cells)[0, 0] + np.log(weight)
                ratios = np.logaddexp(own - marginal[chosen], np.log1p(-weight))
                gain = float(part.cells.counts @ ratios + total * (1 - weight) * np.log1p(-weight))
                found.append((np.nan_to_num(gain, posinf=0), weight, select(moved, 0)))
        size *= 4
    glm = family.glm
    single = cells.sizes is None and total < 3 * len(cells)  # in a sketch, any row looks like many
    if glm and single and "sigma" in params and not glm.parameters[-1].shared:
        width = 0.2 * float(params["weights"] @ params["sigma"])
        gain, weight, line, sigma = tightest_line(
            cells.rows.statistics, cells.counts, marginal, width
        )
        found.append((gain, weight, glm.unscaled(line[None]) | {"sigma": np.array([sigma])}))
    # Chance alone gains about log n for each parameter, somewhere among n observations.
    chance = problem.mixture.dimension / problem.mixture.components * np.log(total)
    starts = []
    if found and (top := max(found, key=lambda each: each[0]))[0] > chance:
        for freed, responsibilities in _without_one(problem, best, merges):
            shares = responsibilities * cells.counts
            start, weights = problem.fitted_to(shares, params), shares.sum(axis=-1)
            for each in family.component.parameters:
                if each.per_component and not each.shared:
                    start[each.name][freed] = top[2][each.name][0]
            weights[freed] = top[1] * total
            starts.append(problem.packed(start, weights + 1e-9))
    return np.reshape(starts, (-1, len(best)))
