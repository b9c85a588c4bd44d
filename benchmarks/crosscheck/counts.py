"""Negative binomial and zero-inflated counts, some with a covariate, against SciPy's optimiser."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import expit, gammaln, log_softmax, logit, logsumexp

import ppl_em
from benchmarks.crosscheck.columns import Family
from benchmarks.crosscheck.families import Array
from benchmarks.crosscheck.judging import SHORTFALL, Json, Method

FIRST = 40_001  # the number of the first such problem
POISSON_SIZE = 1e7  # beyond this, SciPy's negative binomial loses more digits than a Poisson is off


@dataclass(frozen=True)
class Problem:
    """A point has a row for each component: log weight, intercept, slope and log size."""

    number: int
    distribution: str
    zeros: bool  # the first component always gives 0
    sloped: bool
    rows: pd.DataFrame  # y, its exposure or flips n, and the covariate x
    truth: Array

    family = Family("extra spread or zeros", "")
    components = property(lambda self: len(self.truth) - self.zeros)
    counts = property(lambda self: np.ones(len(self.rows), int))

    @property
    def kinds(self) -> tuple[str, ...]:
        name = f"zero-inflated {self.distribution}" if self.zeros else self.distribution
        return (name, "a covariate") if self.sloped else (name,)

    def log_likelihood(self, point: Array) -> float:
        y, n, x = self.rows.to_numpy(float).T
        log_weight, intercept, slope, log_size = point.T[..., None]
        predictor = intercept + slope * x * self.sloped
        if self.distribution == "binomial":
            logs = stats.binom.logpmf(y, n, expit(predictor))
        else:
            mean, size = n * np.exp(predictor), np.exp(log_size)
            logs = stats.poisson.logpmf(y, mean)
            if self.distribution == "negative-binomial":
                # SciPy's nbinom takes size / (size + mean), which rounds to 1 for a large size.
                spread = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
                spread += y * np.log(mean / (size + mean) + 1e-300) - size * np.log1p(mean / size)
                logs = np.where(size < POISSON_SIZE, spread, logs)
        if self.zeros:
            logs[0] = np.where(y == 0, 0, -np.inf)
        return float(logsumexp(logs + log_softmax(log_weight, axis=0), axis=0).sum())


def draw_problem(seed: int, number: int) -> Problem:
    rng = np.random.default_rng([seed, number])
    distribution = ("negative-binomial", "poisson", "negative-binomial", "binomial")[number % 4]
    zeros, sloped = number % 4 > 0, bool(rng.integers(2))
    k, size = rng.integers(1, 3) + zeros, int(10 ** rng.uniform(2, 3.7))
    intercepts = rng.uniform(-1, 2) + rng.uniform(1, 2.5) * (np.arange(k) - zeros)
    slopes, log_sizes = rng.normal(0, 0.4, k) * sloped, rng.uniform(-1, 6, k)
    weights = rng.dirichlet(np.full(k, 4))
    hidden, x = rng.choice(k, size, p=weights), rng.normal(size=size)
    if distribution == "binomial":
        intercepts -= 2
        n = rng.integers(8, 30, size)
        y = rng.binomial(n, expit(intercepts[hidden] + slopes[hidden] * x))
    else:
        n = rng.lognormal(0, rng.choice([0, 1]), size)
        mean, shape = n * np.exp(intercepts[hidden] + slopes[hidden] * x), np.exp(log_sizes[hidden])
        y = rng.poisson(mean if distribution == "poisson" else rng.gamma(shape, mean / shape))
    if zeros:
        y[hidden == 0] = 0
    truth = np.column_stack([np.log(weights), intercepts, slopes, log_sizes])
    rows = pd.DataFrame({"y": y, "n": n, "x": x})
    return Problem(number, distribution, zeros, sloped, rows, truth)


def answer(problem: Problem) -> Json:
    names = ("heads", "flips") if problem.distribution == "binomial" else ("value", "exposure")
    rows = problem.rows.set_axis([*names, "x"], axis=1)
    options = {"family": problem.distribution, "zero_inflated": problem.zeros}
    if problem.sloped:
        fit = ppl_em.fit_em(rows, problem.components, varying="x", **options)
    else:
        fit = ppl_em.fit_em(rows[list(names)], problem.components, **options)
    return {"fit": fit, "findings": [] if fit.converged else [{"code": "not_converged"}]}


@np.errstate(divide="ignore")
def _as_point(params: dict[str, Array]) -> Array:
    point = np.zeros((len(params["weights"]), 4))
    point[:, 0], point[:, 3] = np.log(params["weights"]), np.log(params.get("size", 1))
    if "coef" in params:
        point[:, 1:3] = params["coef"]
    else:
        point[:, 1] = logit(params["p"]) if "p" in params else np.log(params["rate"])
    return np.nan_to_num(point, posinf=40, neginf=-40)  # an edge


def check(problem: Problem, answer: Json) -> Iterator[tuple[str, str]]:
    ours, point = answer["fit"].log_likelihood, _as_point(answer["fit"].params)
    if not abs((actual := problem.log_likelihood(point)) - ours) < SHORTFALL:
        yield "reported", f"the log-likelihood is {actual:.4f}, not {ours:.4f}"
    for name, start in (("the truth", problem.truth), ("the answer", point)):
        found = optimize.minimize(
            lambda flat: -problem.log_likelihood(flat.reshape(-1, 4)),
            start.ravel(),
            method="L-BFGS-B",
            options={"maxfun": 600, "ftol": 1e-13, "eps": 1e-6},
        )
        if -found.fun > ours + SHORTFALL:
            yield "mle", f"{ours:.4f}, but SciPy reaches {-found.fun:.4f} from {name}"


METHODS = {"mle": Method(lambda problem: True, answer, check)}
