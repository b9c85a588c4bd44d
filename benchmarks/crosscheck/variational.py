"""Variational Bayes and hard EM in their plainest form (Bishop, sections 10.2 and 9.3.2)."""

import numpy as np
from scipy import stats
from scipy.special import digamma, softmax, xlogy

from benchmarks.crosscheck.families import Arguments, Array, Params
from benchmarks.crosscheck.maxima import EM_STEPS
from benchmarks.crosscheck.problems import Prior, Problem

Factors = tuple[Array, Arguments]  # q's Dirichlet, and the arguments of its components


def update(problem: Problem, prior: Prior, responsibilities: Array) -> Factors:
    shares = problem.counts[:, None] * responsibilities
    arguments = problem.family.update(problem.arguments(prior), problem.rows, shares)
    return prior.alpha + shares.sum(axis=0), arguments


def expect(problem: Problem, q: Factors) -> Array:
    """The responsibilities (row, K), from the expected logs."""
    (alpha, arguments), rows, fixed = q, problem.rows, problem.fixed
    if fixed.keys() & {"p", "rate"}:
        kernel = problem.family.log_kernel(rows, fixed)
    elif "p" in problem.truth:
        (a, b), (yes, trials) = arguments, np.hsplit(rows, 2)
        kernel = yes @ digamma(a).T + (trials - yes) @ digamma(b).T - trials @ digamma(a + b).T
    elif "rate" in problem.truth:
        shape, rate = arguments
        kernel = rows[:, :1] * (digamma(shape) - np.log(rate)) - rows[:, 1:] * shape / rate
    else:
        mean, strength, shape, scale = arguments
        precision, log_precision = shape / scale, digamma(shape) - np.log(scale)
        if "sigma" in fixed:
            precision, log_precision = fixed["sigma"] ** -2, -2 * np.log(fixed["sigma"])
        kernel = (log_precision - precision * (rows - mean) ** 2 - 1 / strength) / 2
    log_weights = np.log(fixed["weights"]) if "weights" in fixed else digamma(alpha)
    return softmax(kernel + log_weights + problem.offsets, axis=1)


def elbo(problem: Problem, prior: Prior, responsibilities: Array) -> float:
    """With the best q for these responsibilities, by Bayes' rule at any parameters, not by KL."""
    family, at = problem.family, problem.truth
    alpha, arguments = update(problem, prior, responsibilities)
    joint = np.where(responsibilities > 0, problem.log_joint(at), 0)
    total = problem.counts @ (responsibilities * joint - xlogy(responsibilities, responsibilities))
    for sign, weights, components in (
        (1, prior.alpha, problem.arguments(prior)),
        (-1, alpha, arguments),
    ):
        terms = family.log_prior(components, at)
        terms["weights"] = stats.dirichlet.logpdf(at["weights"] / at["weights"].sum(), weights)
        total[0] += sign * sum(term for name, term in terms.items() if name not in problem.fixed)
    return float(total.sum())


def plain_vb(problem: Problem, prior: Prior, start: Params) -> float:
    """The ELBO that coordinate ascent reaches."""
    responsibilities = softmax(problem.log_joint(start), axis=1)
    for _ in range(EM_STEPS):
        before, responsibilities = (
            responsibilities,
            expect(problem, update(problem, prior, responsibilities)),
        )
        if np.abs(responsibilities - before).max() < 1e-9:
            break
    return elbo(problem, prior, responsibilities)


def plain_hard_em(problem: Problem, params: Params) -> tuple[Params, float]:
    """Where it ends, and the classification log-likelihood there."""
    family, labels = problem.family, None
    for _ in range(EM_STEPS):
        joint = problem.log_joint(params).round(9)  # the first wins a tie, and rounding must not
        if np.array_equal(labels, labels := joint.argmax(axis=1)):
            break
        shares = problem.counts[:, None] * np.eye(problem.components)[labels]
        weights = shares.sum(axis=0) / shares.sum()
        updated = family.mode(family.update(family.flat, problem.rows, shares))
        for name, value in updated.items():
            if len(value) == problem.components:  # one with no rows stays, and may win some later
                value[weights == 0] = params[name][weights == 0]
        params = {"weights": weights, **updated, **problem.fixed}
    return params, float(problem.counts @ problem.log_joint(params).max(axis=1))
