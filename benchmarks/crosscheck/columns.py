"""Several Normal columns, and items with several answers, against plain EM from the truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

import ppl_em
from benchmarks.crosscheck.families import Array, Params
from benchmarks.crosscheck.judging import SHORTFALL, Json, Method

FIRST = 20_001  # the number of the first such problem
COVARIANCES = ("full", "tied", "diag", "spherical")
KINDS = ("rare", "tight", "overlapping", "large", "scales", "many columns")
PARALLEL_EVERY = 6  # one problem in so many has long, parallel clusters


class Family(NamedTuple):
    name: str
    option: str


NORMAL, ITEMS = Family("several columns", "normal"), Family("several answers", "latent-class")


@dataclass(frozen=True)
class Problem:
    number: int
    family: Family
    kind: str
    covariance: str | None
    rows: Array
    hidden: Array  # each row's true component

    @property
    def components(self) -> int:
        return self.hidden.max() + 1

    @property
    def counts(self) -> Array:
        return np.ones(len(self.rows), int)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.kind, self.covariance]))


def draw_problem(seed: int, number: int) -> Problem:
    rng = np.random.default_rng([seed, number, 15])
    kind, k = str(rng.choice(KINDS)), rng.integers(2, 6)
    if number % PARALLEL_EVERY == 0:
        kind, k = "parallel", rng.integers(2, 5)
    width = rng.integers(8, 21) if kind == "many columns" else rng.integers(2, 7)
    size = rng.integers(3_000, 9_000) if kind == "large" else rng.integers(30, 60) * k * width
    weights = rng.dirichlet(np.full(k, 5))
    if kind == "rare":
        weights[0] = 0
    hidden = rng.choice(k, size, p=weights / weights.sum())
    hidden[: 5 * (width + 1) * k] = np.arange(k).repeat(5 * (width + 1))
    if number % 2:
        return Problem(number, ITEMS, kind, None, _answers(kind, hidden, width + 3, rng), hidden)
    if kind == "parallel":
        covariance = str(rng.choice(["full", "tied"]))
        return Problem(number, NORMAL, kind, covariance, _parallel(hidden, width, rng), hidden)
    covariance = str(rng.choice(COVARIANCES))
    return Problem(
        number, NORMAL, kind, covariance, _values(kind, covariance, hidden, width, rng), hidden
    )


def _values(
    kind: str, covariance: str, hidden: Array, width: int, rng: np.random.Generator
) -> Array:
    k = hidden.max() + 1
    mu = rng.normal(0, (2.5 if kind == "overlapping" else 7) / width**0.5, (k, width))
    roots = rng.uniform(0.5, 1.5, (k, 1, 1 if covariance == "spherical" else width)) * np.eye(width)
    if covariance in ("full", "tied"):
        roots += np.tril(rng.normal(0, 0.6 / width**0.5, roots.shape), -1)
    if kind == "tight":
        roots[0] *= 10 ** rng.uniform(-5, -1)
    own = roots[hidden * (covariance != "tied") - (covariance == "tied")]
    rows = mu[hidden] + (own @ rng.normal(size=(len(hidden), width, 1)))[..., 0]
    units = 10 ** rng.uniform(-5, 5, 1 if covariance == "spherical" else width)
    return (rows + 1e4 * rng.normal(size=width)) * units if kind == "scales" else rows


def _parallel(hidden: Array, width: int, rng: np.random.Generator) -> Array:
    """As in measurements of animals: size dwarfs all else, and the kinds differ only in shape.

    Each kind has young and old, so parting the rows by size leads to a lower maximum.
    """
    shapes = rng.normal(size=(hidden.max() + 1, width))
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes *= rng.uniform(5, 8) / pdist(shapes).min()
    sizes = rng.uniform(8, 40) * rng.normal(3.5 * rng.integers(2, size=len(hidden)))
    rows = sizes[:, None] + shapes[hidden] + rng.normal(size=(len(hidden), width))
    return rows * rng.uniform(0.3, 3, width)


def _answers(kind: str, hidden: Array, items: int, rng: np.random.Generator) -> Array:
    rows = np.empty((len(hidden), items))
    for item, count in zip(rows.T, rng.integers(3, 6, items), strict=True):
        alpha = {"tight": 0.3, "overlapping": 2}.get(kind, 0.8)
        p = 0.98 * rng.dirichlet(np.full(count, alpha), hidden.max() + 1) + 0.02 / count
        item[:] = 1 + (p[hidden].cumsum(axis=1) < rng.random((len(hidden), 1))).sum(axis=1)
    rows[:, 1:][rng.random((len(hidden), items - 1)) < 0.3 * (kind == "scales")] = np.nan
    return rows


def _normal_logs(rows: Array, params: Params) -> Array:
    scale = rows.std(axis=0)  # SciPy takes columns in very different units for singular
    each = [
        multivariate_normal.logpdf((rows - mu) / scale, cov=cov / np.outer(scale, scale))
        for mu, cov in zip(params["mu"], params["cov"], strict=True)
    ]
    return np.transpose(each) - np.log(scale).sum()


def _refitted_logs(problem: Problem, shares: Array) -> Array:
    """An M-step, then each row's log density under each component."""
    rows, sizes = problem.rows, shares.sum(axis=0)
    if problem.family == ITEMS:
        logs = np.zeros(shares.shape)
        for item in rows.T:
            given = item[:, None] == np.unique(item[~np.isnan(item)])
            totals = shares.T @ given + 1e-300
            logs += given @ np.log(totals / totals.sum(axis=1, keepdims=True)).T
        return logs
    cov = np.array([np.cov(rows.T, aweights=each, bias=True) for each in shares.T])
    cov = shaped(cov, sizes, problem.covariance)
    return _normal_logs(rows, {"mu": shares.T @ rows / sizes[:, None], "cov": cov})


def shaped(cov: Array, sizes: Array, covariance: str) -> Array:
    variances, identity = np.diagonal(cov, axis1=1, axis2=2), np.eye(cov.shape[-1])
    return {
        "full": cov,
        "tied": np.average(cov, axis=0, weights=sizes) + 0 * cov,
        "diag": variances[..., None] * identity,
        "spherical": variances.mean(axis=1)[:, None, None] * identity,
    }[covariance]


def plain_em(problem: Problem, shares: Array, steps: int = 100) -> float:
    before = -np.inf
    for _ in range(steps):
        joint = _refitted_logs(problem, shares) + np.log(shares.mean(axis=0))
        shares, reached = softmax(joint, axis=1), logsumexp(joint, axis=1).sum()
        if reached - before < 1e-5:
            break
        before = reached
    return reached


def answer(problem: Problem) -> Json:
    options = {"family": problem.family.option, "covariance": problem.covariance}
    fit = ppl_em.fit_em(problem.rows, problem.components, **options)
    codes = ["not_converged"] * (not fit.converged) + ["degenerate"] * fit.only_spikes
    return {"fit": fit, "findings": [{"code": code} for code in codes]}


def check(problem: Problem, answer: Json) -> Iterator[tuple[str, str]]:
    fit, ours = answer["fit"], answer["fit"].log_likelihood
    if (theirs := plain_em(problem, np.eye(problem.components)[problem.hidden])) > ours + SHORTFALL:
        yield "mle", f"{ours:.4f}, but {theirs:.4f} from the truth"
    # At a maximum, one more step gives the same log-likelihood.
    again = plain_em(problem, fit.responsibilities + 1e-300, steps=1)
    if fit.converged and abs(again - ours) > SHORTFALL:
        yield "reported", f"{ours:.4f}, but {again:.4f} one step on"


METHODS = {"mle": Method(lambda problem: True, answer, check)}
