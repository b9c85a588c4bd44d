"""The MLE or, given a prior, the MAP: by plain EM, and by SciPy's optimiser."""

import numpy as np
from scipy import optimize
from scipy.special import expit, logit, softmax, xlogy

from benchmarks.crosscheck.families import Array, Params
from benchmarks.crosscheck.problems import Prior, Problem

EM_STEPS = 300
EVALUATIONS = 300  # for the optimiser; stopping early can hide a miss, but cannot invent one


def objective(problem: Problem, params: Params, prior: Prior | None = None) -> float:
    """The log-likelihood, plus the log prior of the free parameters up to a constant."""
    total = problem.counts @ np.logaddexp.reduce(problem.log_joint(params), axis=1)
    if prior:
        terms = problem.family.log_prior(problem.arguments(prior), params)
        terms["weights"] = xlogy(prior.alpha - 1, params["weights"]).sum()
        total += sum(term for name, term in terms.items() if name not in problem.fixed)
    return float(total)


def plain_em(problem: Problem, params: Params, prior: Prior | None, steps=EM_STEPS) -> Params:
    family = problem.family
    alpha, arguments = (prior.alpha, problem.arguments(prior)) if prior else (1, family.flat)
    before = np.inf
    for _ in range(steps):
        responsibilities = softmax(problem.log_joint(params), axis=1)
        if not np.abs(responsibilities - before).max() > 1e-9:
            break
        shares, before = problem.counts[:, None] * responsibilities, responsibilities
        sizes = shares.sum(axis=0) + (alpha - 1)
        params = family.mode(family.update(arguments, problem.rows, shares))
        params = {"weights": sizes / sizes.sum(), **params, **problem.fixed}
    return params


def direct(problem: Problem, start: Params, prior: Prior | None, restore=dict) -> Params:
    """L-BFGS on unbounded coordinates, which measure the way from the start.

    `restore` puts back any single entries that are held.
    """
    moves = {
        "weights": lambda weights, step: softmax(np.log(weights + 1e-12) + step),
        "p": lambda p, step: expit(logit(np.clip(p, 1e-12, 1 - 1e-12)) + step),
        "rate": lambda rate, step: rate * np.exp(step),
        "mu": lambda mu, step: mu + start["sigma"] * step,
        "sigma": lambda sigma, step: sigma * np.exp(step),
    }
    free = {name: value for name, value in start.items() if name not in problem.fixed}
    ends = np.cumsum([value.size for value in free.values()])

    def moved(steps: Array) -> Params:
        parts = zip(free.items(), np.split(steps, ends[:-1]), strict=True)
        ends_at = {name: moves[name](at, step.reshape(at.shape)) for (name, at), step in parts}
        return restore(start | ends_at)

    found = optimize.minimize(
        lambda steps: -objective(problem, moved(steps), prior),
        np.zeros(ends[-1]),
        method="L-BFGS-B",
        options={"maxfun": EVALUATIONS, "ftol": 1e-13, "eps": 1e-6},
    )
    return moved(found.x)


def leads_to_spike(problem: Problem, params: Params) -> bool:
    """Whether EM goes on from here to a spike, as `Normal.degenerate` defines one."""
    if "sigma" not in params or "sigma" in problem.fixed:
        return False
    params = plain_em(problem, params, None, steps=10 * EM_STEPS)
    mu, sigma = np.broadcast_arrays(params["mu"], params["sigma"])
    if not np.isfinite(objective(problem, params)):
        return True
    if len(params["sigma"]) == 1:
        return False
    covered = (np.abs(np.unique(problem.rows)[:, None] - mu) < 8 * sigma).sum(axis=0)
    few = params["weights"] * problem.counts.sum() < 6
    unlabelled = ~np.isin(np.arange(len(mu)), problem.labels)
    inside = (sigma[:, None] < sigma / 10) & (np.abs(mu[:, None] - mu) < 4 * sigma)
    return bool(np.any((covered <= 1) | (few & unlabelled & inside.any(axis=1))))
