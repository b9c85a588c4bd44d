"""Awkward mixtures of regressions, judged by SciPy's optimiser and a numerical Hessian."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import expit, log_softmax, logsumexp, softmax

import ppl_em
from benchmarks.crosscheck.families import Array, Params
from benchmarks.crosscheck.judging import SHORTFALL, Json, Method

FIRST = 100_001  # the number of the first regression among the problems
FAMILIES = ("binomial", "poisson", "normal")
KINDS = (
    "groups",
    "shared",
    "weights by",
    "text",
    "far from zero",
    "crossing",
    "small",
    "many rows",
)
ERRORS_AGREE = 0.01  # relative


@dataclass(frozen=True)
class Regression:
    number: int
    kinds: tuple[str, ...]
    family: SimpleNamespace
    rows: pd.DataFrame
    options: dict[str, str]  # as a user gives them
    designs: dict[str, Array]  # (row, term) for each parameter, as a statistician would build them
    truth: Params

    @property
    def components(self) -> int:
        return len(self.truth["weights"])

    @property
    def counts(self) -> Array:
        return np.ones(len(self.rows), int)

    def predictor(self, params: Params) -> Array:
        """(row, K)."""
        predictor = self.designs["coef"] @ params["coef"].T
        if "shared_coef" in params:
            predictor += (self.designs["shared_coef"] @ params["shared_coef"])[:, None]
        return predictor

    def log_weights(self, params: Params) -> Array:
        if "weight_coef" in params:
            return log_softmax(self.designs["weight_coef"] @ params["weight_coef"].T, axis=1)
        return np.tile(np.log(params["weights"]), (len(self.rows), 1))

    def outcomes(self, params: Params) -> tuple:
        """SciPy's distribution, then its arguments (row, K)."""
        predictor, size = self.predictor(params), self.rows["size"].to_numpy()[:, None]
        if self.family.name == "binomial":
            return stats.binom, size, expit(predictor)
        if self.family.name == "poisson":
            return stats.poisson, size * np.exp(predictor)
        return stats.norm, predictor, params["sigma"]

    def log_joint(self, params: Params) -> Array:
        """(group, K)."""
        law, *arguments = self.outcomes(params)
        density = law.logpdf if law is stats.norm else law.logpmf
        logs, groups = density(self.rows["y"].to_numpy()[:, None], *arguments), self.rows["id"]
        firsts = np.unique(groups, return_index=True)[1]
        sums = np.column_stack([np.bincount(groups, each) for each in logs.T])
        return sums + self.log_weights(params)[firsts]

    def log_likelihood(self, params: Params) -> float:
        return float(logsumexp(self.log_joint(params), axis=1).sum())

    def solve(self, function, **options):
        roles = {
            "binomial": {"heads": "y", "flips": "size"},
            "poisson": {"value": "y", "exposure": "size"},
            "normal": {"value": "y"},
        }
        columns = roles[self.family.name] | {"count": None}
        data = ppl_em.as_data(self.rows, self.family.name, columns=columns)
        return function(data, self.components, **self.options, **options)


def draw_regression(
    seed: int, number: int, kinds: tuple[str, ...] = (), components: int = 0
) -> Regression:
    """The families take turns."""
    rng, name = np.random.default_rng([seed, number]), FAMILIES[number % 3]
    kinds = kinds or tuple(map(str, rng.choice(KINDS, rng.integers(1, 4), replace=False)))
    k = components or int(rng.integers(2, 4 + ("groups" in kinds)))
    units = 3_000 if "many rows" in kinds else 20 * k if "small" in kinds else 80 * k
    sizes = rng.integers(1, 6, units) if "groups" in kinds else np.ones(units, int)
    groups = rng.permutation(np.arange(units).repeat(sizes))
    x, z, age = *rng.normal(size=(2, len(groups))), rng.normal(size=units)[groups]
    arm, ones = rng.choice(["a", "b", "c"], len(groups)), np.ones(len(groups))
    dummies = [arm == "b", arm == "c"] if "text" in kinds else []

    designs = {"coef": np.column_stack([ones, x, *dummies])}
    options = {"varying": "x + arm" if dummies else "x"}
    gap = 0.3 if "crossing" in kinds else 1.3
    coef = rng.normal(0, 0.3, (k, 2 + len(dummies)))
    coef[:, 0] = gap * (np.arange(k) - (k - 1) / 2) + 1.5 * (name == "poisson")
    coef[:, 1] += rng.permutation(np.linspace(-0.8, 0.8, k)) * ("crossing" in kinds)
    truth = {"weights": rng.dirichlet(np.full(k, 6)), "coef": coef}
    if "shared" in kinds:
        designs["shared_coef"], options["shared"] = z[:, None], "z"
        truth["shared_coef"] = rng.normal(0, 0.4, 1)
    if name == "normal":
        truth["sigma"] = np.exp(rng.uniform(np.log(0.03), np.log(0.6), k))
    if "weights by" in kinds:
        designs["weight_coef"], options["weights_by"] = np.column_stack([ones, age]), "age"
        odds = np.column_stack([np.log(truth["weights"]), rng.normal(0, 0.6, k)])
        truth["weight_coef"] = odds - odds[0]
    options |= {"group": "id"} if "groups" in kinds else {}
    if "far from zero" in kinds:  # as years or prices are
        unit, origin = 10 ** rng.uniform(-4, 4), 300
        x = designs["coef"][:, 1] = unit * (x + origin)
        coef[:, 0] -= coef[:, 1] * origin
        coef[:, 1] /= unit

    size = rng.integers(8, 60, len(groups)) if name == "binomial" else rng.uniform(0.5, 3, len(x))
    rows = pd.DataFrame({"id": groups, "x": x, "z": z, "age": age, "arm": arm, "size": size})
    problem = Regression(number, kinds, SimpleNamespace(name=name), rows, options, designs, truth)
    draw_outcomes(problem, rng)
    return problem


def draw_outcomes(problem: Regression, rng: np.random.Generator) -> None:
    """Fill the column y from the truth."""
    groups, size = problem.rows["id"].to_numpy(), len(problem.rows)
    reached = np.exp(problem.log_weights(problem.truth)).cumsum(axis=1)[:, :-1]
    hidden = (reached < rng.random(groups.max() + 1)[groups, None]).sum(axis=1)
    law, *arguments = problem.outcomes(problem.truth)
    drawn = law.rvs(*arguments, size=(size, problem.components), random_state=rng)
    problem.rows["y"] = drawn[np.arange(size), hidden]


class Coordinates:
    """Steps away from a set of parameters, each unbounded and of about the same importance."""

    def __init__(self, problem: Regression, origin: Params) -> None:
        self.origin, self.problem = origin, problem
        count = problem.components
        self.shapes = {name: value.shape for name, value in origin.items()}
        if "weight_coef" in origin:
            self.shapes["weight_coef"] = (count - 1, origin["weight_coef"].shape[1])
            del self.shapes["weights"]
        else:
            self.shapes["weights"] = (count - 1,)
        self.ends = np.cumsum([np.prod(shape) for shape in self.shapes.values()])
        self.whiteners = {
            name: np.linalg.inv(np.linalg.qr(x / len(x) ** 0.5, mode="r")).T
            for name, x in problem.designs.items()
        }

    def moved(self, steps: Array) -> Params:
        params = dict(self.origin)
        for (name, shape), step in zip(
            self.shapes.items(), np.split(steps, self.ends), strict=False
        ):
            step = step.reshape(shape)
            if name == "weights":
                params[name] = softmax(np.log(params[name] + 1e-300) + np.append(0, step))
            elif name == "sigma":
                params[name] = params[name] * np.exp(step)
            else:
                step = step @ self.whiteners[name]
                step = np.vstack([0 * step[0], step]) if name == "weight_coef" else step
                params[name] = params[name] + step
        if "weight_coef" in params:
            firsts = np.unique(self.problem.rows["id"], return_index=True)[1]
            params["weights"] = np.exp(self.problem.log_weights(params))[firsts].mean(axis=0)
        return params

    def height(self, steps: Array) -> float:
        return self.problem.log_likelihood(self.moved(steps))


def direct(problem: Regression, start: Params) -> Params:
    at = Coordinates(problem, start)
    options = {"maxfun": 600, "ftol": 1e-13, "eps": 1e-7}
    found = optimize.minimize(
        lambda x: -at.height(x), np.zeros(at.ends[-1]), method="L-BFGS-B", options=options
    )
    return at.moved(found.x)


def numerical_errors(problem: Regression, params: Params, step: float = 1e-4) -> Params:
    """Standard errors from second differences of the log-likelihood, and the delta method."""
    at = Coordinates(problem, params)
    steps = step * np.eye(at.ends[-1])
    hessian = np.zeros(steps.shape)
    for i, j in zip(*np.triu_indices(len(steps)), strict=True):
        corners = [a * b * at.height(a * steps[i] + b * steps[j]) for a in (1, -1) for b in (1, -1)]
        hessian[i, j] = hessian[j, i] = sum(corners) / (4 * step**2)
    covariance, errors = np.linalg.inv(-hessian), {}
    for name in params:
        slopes = np.array([at.moved(x)[name] - at.moved(-x)[name] for x in steps]) / (2 * step)
        errors[name] = np.sqrt(np.einsum("i...,ij,j...->...", slopes, covariance, slopes))
    return errors


def is_spike(problem: Regression, params: Params) -> bool:
    """As `Regression.degenerate` defines one."""
    if "sigma" not in params:
        return False
    few = params["weights"] * len(problem.rows) < 6 + 2 * (params["coef"].shape[1] - 1)
    return bool((few & (params["sigma"] < params["sigma"].max() / 10)).any())


def answer(problem: Regression) -> Json:
    result = problem.solve(ppl_em.assess)
    return result.to_json() | {"params": result.estimate.params}


def check(problem: Regression, result: Json) -> Iterator[tuple[str, str]]:
    params, stated = result["params"], result["mle"]["log_likelihood"]
    if not abs(stated - (reached := problem.log_likelihood(params))) < SHORTFALL:
        yield "reported", f"the mle's log-likelihood is {reached:.4f}, not {stated}"
    for how, start in (("the truth", problem.truth), ("the answer", params)):
        gap = problem.log_likelihood(other := direct(problem, start)) - reached
        if gap > SHORTFALL and not is_spike(problem, other):
            yield "mle", f"the mle reaches {reached:.4f}, and SciPy from {how} is {gap:.4g} higher"
            return
    errors = {name: np.array(result["mle"]["standard_errors"][name], float) for name in params}
    codes = {finding["code"] for finding in result["findings"]}
    if not codes & {"separation", "collapsed", "not_converged", "not_identified"}:
        for name, expected in numerical_errors(problem, params).items():
            if not np.allclose(np.nan_to_num(errors[name]), expected, ERRORS_AGREE, atol=0):
                yield (
                    "reported",
                    f"the standard errors of {name} are {expected}, not {errors[name]}",
                )


METHODS = {"mle": Method(lambda problem: True, answer, check)}
