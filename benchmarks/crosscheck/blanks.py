"""Several Normal columns with blanks, against the density of the values that are there."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from benchmarks.crosscheck import columns
from benchmarks.crosscheck.columns import Family, Problem, answer
from benchmarks.crosscheck.families import Array, Params
from benchmarks.crosscheck.judging import SHORTFALL, Json, Method

FIRST = 50_001  # the number of the first such problem
MOST_COLUMNS = 5  # the reference works through every pattern of blanks


def draw_problem(seed: int, number: int) -> Problem:
    """Even numbers give Normal columns. Half are blank by chance, and half by the first column."""
    whole, rng = columns.draw_problem(seed, 2 * number), np.random.default_rng([seed, number])
    rows = whole.rows[:, :MOST_COLUMNS].copy()
    chances = np.full(len(rows), rng.uniform(0.03, 0.2))
    if number % 2:
        chances *= np.where(rows[:, 0] > np.median(rows[:, 0]), 1.8, 0.2)
    blank = rng.random(rows.shape) < chances[:, None]
    blank[blank.all(axis=1) | (number % 2 == 1), 0] = False
    rows[blank] = np.nan
    return replace(whole, number=number, family=Family("blanks", "normal"), rows=rows)


def em_step(
    rows: Array, params: Params, covariance: str, known: Array | None = None
) -> tuple[Params, float]:
    """Little and Rubin's step (2002, section 11.2), and the log-likelihood before it."""
    (k, width), blank = params["mu"].shape, np.isnan(rows)
    joint, filled = np.empty((k, len(rows))), np.tile(rows, (k, 1, 1))
    doubts = np.zeros((k, len(rows), width, width))
    for lost in np.unique(blank, axis=0):
        at, seen = np.flatnonzero((blank == lost).all(axis=1)), ~lost
        for j, (mu, cov) in enumerate(zip(params["mu"], params["cov"], strict=True)):
            gaps, own = rows[np.ix_(at, seen)] - mu[seen], cov[np.ix_(seen, seen)]
            joint[j, at] = multivariate_normal.logpdf(gaps, cov=own)
            slopes = np.linalg.solve(own, cov[seen])
            filled[j, at], doubts[j, at] = mu + gaps @ slopes, cov - cov[:, seen] @ slopes
    joint += np.log(params["weights"])[:, None]
    shares = softmax(joint, axis=0) if known is None else known
    return _m_step(filled, doubts, shares, covariance), logsumexp(joint, 0).sum()


def _m_step(filled: Array, doubts: Array, shares: Array, covariance: str) -> Params:
    sizes = shares.sum(axis=1)
    mu = np.einsum("kr,krd->kd", shares / sizes[:, None], filled)
    gaps = filled - mu[:, None]
    squares = gaps[..., None] * gaps[..., None, :] + doubts
    cov = np.einsum("kr,krab->kab", shares / sizes[:, None], squares)
    return {"weights": sizes / sizes.sum(), "mu": mu, "cov": columns.shaped(cov, sizes, covariance)}


def check(problem: Problem, answer: Json) -> Iterator[tuple[str, str]]:
    # SciPy takes columns in very different units for singular.
    fit, scale, covariance = answer["fit"], np.nanstd(problem.rows, axis=0), problem.covariance
    scale = np.full(len(scale), scale.mean()) if covariance == "spherical" else scale
    rows = problem.rows / scale
    ours = fit.log_likelihood + np.isfinite(rows).sum(axis=0) @ np.log(scale)
    params = {"mu": fit.params["mu"] / scale, "cov": fit.params["cov"] / np.outer(scale, scale)}
    following, actual = em_step(rows, fit.params | params, covariance)
    if not abs(actual - ours) < SHORTFALL:
        yield "reported", f"the log-likelihood is off by {ours - actual:.4g}"
    if fit.converged and (gain := em_step(rows, following, covariance)[1] - actual) > SHORTFALL:
        yield "reported", f"one more step gains {gain:.4g}"

    shares = np.eye(problem.components)[problem.hidden].T
    means = np.array([np.nanmean(rows[own > 0], axis=0) for own in shares])
    params = _m_step(np.where(np.isnan(rows), means[:, None], rows), 0, shares, covariance)
    for _ in range(20):  # means in the blanks blur thin clusters, so the labels are held at first
        params, _ = em_step(rows, params, covariance, shares)
    for _ in range(40):
        params, theirs = em_step(rows, params, covariance)
    if theirs > ours + SHORTFALL:
        yield "mle", f"plain EM from the truth ends {theirs - ours:.4g} higher"


METHODS = {"mle": Method(lambda problem: True, answer, check)}
