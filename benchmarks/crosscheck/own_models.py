"""Mixtures as users write them in PyMC, each with its log-likelihood written apart in SciPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import stats
from scipy.special import expit, logsumexp, softmax

ROWS = 250
ORDERED = pm.distributions.transforms.ordered


@dataclass(frozen=True)
class Written:
    """What is known of the PyMC model that was written beside it."""

    log_likelihood: Callable[..., float] | None  # of the free variables by name; None with no MLE
    truth: dict[str, Any]  # `w` is on the simplex
    mean: Callable[..., float] | None = None  # of the outcome, where it is worth checking
    may_find: tuple[str, ...] = ()  # findings that can be true of such data


MODELS: dict[str, Callable[[np.random.Generator], Written]] = {}


def listed(write):
    MODELS[write.__name__] = write
    return write


def build(name: str, seed: int) -> tuple[pm.Model, Written]:
    precision = "float32" if "float32" in name else "float64"
    with pytensor.config.change_flags(floatX=precision), pm.Model() as model:
        return model, MODELS[name](np.random.default_rng(seed))


def mixed(w, logs):
    """From weights (..., K) and a log density for each row and component."""
    return logsumexp(
        np.log(w) + (np.column_stack(logs) if isinstance(logs, list) else logs), 1
    ).sum()


def one_of(rng, w, outcomes):
    """For each row, one of its K outcomes."""
    outcomes = np.stack(outcomes, axis=1) if isinstance(outcomes, list) else outcomes
    hidden = (rng.random((ROWS, 1)) > np.cumsum(w, axis=-1)).sum(axis=1)
    return outcomes[np.arange(ROWS), hidden]


def log_density(frozen, y):
    return frozen.logpmf(y) if hasattr(frozen.dist, "pmf") else frozen.logpdf(y)


def pair(in_pymc, in_scipy, may_find, truth, rng, fixed=None):
    """Two components of one distribution. What may be negative is a location, named `mu`."""
    w, truth = [0.6, 0.4], {name: np.array(x, float) for name, x in truth.items()}
    y = one_of(rng, w, in_scipy(**truth).rvs((ROWS, 2), random_state=rng))
    y = y.astype(pytensor.config.floatX) if y.dtype == float else y
    free = {}
    for name, value in truth.items():
        if name == "mu":
            free[name] = pm.Normal(name, value.mean(), 2 * np.ptp(value) + 1, shape=value.shape)
        elif name == "p":
            free[name] = pm.Beta(name, 1, 1, shape=value.shape)
        else:
            free[name] = pm.HalfNormal(name, 3 * value.max(), shape=value.shape)
    pm.Mixture("y", pm.Dirichlet("w", np.ones(2)), in_pymc(**free), observed=y)
    return Written(
        lambda w, **own: mixed(w, log_density(in_scipy(**own), y[:, None].astype(float))),
        {"w": w, **truth},
        lambda w, **own: w @ in_scipy(**own).mean(),
        may_find,
    )


def two(name, in_pymc, in_scipy, may_find=(), **truth):
    MODELS[name] = partial(pair, in_pymc, in_scipy, may_find, truth)


def located(name, distribution, in_scipy, mu=(-2, 7)):
    two(
        name,
        lambda mu, s: distribution.dist(mu, s),
        lambda mu, s: in_scipy(mu, s),
        mu=mu,
        s=[1, 0.7],
    )


LIMIT = ("boundary",)

located("normal", pm.Normal, stats.norm)
located("normal_float32", pm.Normal, stats.norm)
located("laplace", pm.Laplace, stats.laplace)
located("logistic", pm.Logistic, stats.logistic)
located("gumbel", pm.Gumbel, stats.gumbel_r)
located("moyal", pm.Moyal, stats.moyal, mu=(0, 15))
located("cauchy", pm.Cauchy, stats.cauchy, mu=(0, 12))
located("normal_far_from_zero", pm.Normal, stats.norm, mu=(50_000, 50_006))
two(
    "lognormal",
    pm.LogNormal.dist,
    lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    mu=[8, 11],
    sigma=[0.4, 0.5],
)
two(
    "student_t",
    pm.StudentT.dist,
    lambda nu, mu, sigma: stats.t(nu, mu, sigma),
    LIMIT,
    nu=5,
    mu=[0, 8],
    sigma=[1, 1.3],
)
two(
    "student_t_near_normal",
    pm.StudentT.dist,
    lambda nu, mu, sigma: stats.t(nu, mu, sigma),
    LIMIT,
    nu=[60, 60],
    mu=[0, 8],
    sigma=1,
)
two(
    "asymmetric_laplace",
    lambda mu, b, k: pm.AsymmetricLaplace.dist(kappa=k, mu=mu, b=b),
    lambda mu, b, k: stats.laplace_asymmetric(k, mu, 1 / b),
    mu=[0, 12],
    b=[1, 2],
    k=0.7,
)
two(
    "skew_normal",
    lambda mu, s, a: pm.SkewNormal.dist(mu=mu, sigma=s, alpha=a),
    lambda mu, s, a: stats.skewnorm(a, mu, s),
    LIMIT,
    mu=[0, 8],
    s=[1, 2],
    a=3,
)
two(
    "ex_gaussian",
    pm.ExGaussian.dist,
    lambda mu, sigma, nu: stats.exponnorm(nu / sigma, mu, sigma),
    mu=[0, 12],
    sigma=0.6,
    nu=[1.5, 1],
)
two(
    "gamma",
    pm.Gamma.dist,
    lambda alpha, beta: stats.gamma(alpha, scale=1 / beta),
    alpha=[3, 40],
    beta=[2, 4],
)
two(
    "gamma_float32",
    pm.Gamma.dist,
    lambda alpha, beta: stats.gamma(alpha, scale=1 / beta),
    alpha=[3, 40],
    beta=[2, 4],
)
two(
    "inverse_gamma",
    pm.InverseGamma.dist,
    lambda alpha, beta: stats.invgamma(alpha, scale=beta),
    alpha=[8, 20],
    beta=[7, 150],
)
two(
    "weibull",
    pm.Weibull.dist,
    lambda alpha, beta: stats.weibull_min(alpha, scale=beta),
    alpha=[1.5, 6],
    beta=[2, 12],
)
two("exponential", pm.Exponential.dist, lambda lam: stats.expon(scale=1 / lam), lam=[2, 0.05])
two("half_normal", pm.HalfNormal.dist, lambda sigma: stats.halfnorm(0, sigma), sigma=[1, 15])
two(
    "wald",
    lambda m, lam: pm.Wald.dist(m, lam),
    lambda m, lam: stats.invgauss(m / lam, scale=lam),
    m=[1, 8],
    lam=[8, 150],
)
two("beta", pm.Beta.dist, lambda alpha, beta: stats.beta(alpha, beta), alpha=[2, 20], beta=[12, 6])
two(
    "pareto",
    lambda a, m: pm.Pareto.dist(a, m),
    lambda a, m: stats.pareto(a, scale=m),
    a=[8, 0.6],
    m=2,
)
two(
    "truncated_normal",
    lambda mu, s: pm.TruncatedNormal.dist(mu, s, lower=0),
    lambda mu, s: stats.truncnorm(-mu / s, np.inf, mu, s),
    mu=[1.5, 8],
    s=[1, 1],
)
two("poisson", lambda m: pm.Poisson.dist(m), lambda m: stats.poisson(m), m=[2, 11])
two("binomial", lambda p: pm.Binomial.dist(15, p), lambda p: stats.binom(15, p), p=[0.2, 0.7])
two("geometric", pm.Geometric.dist, lambda p: stats.geom(p), p=[0.6, 0.03])
two(
    "negative_binomial",
    lambda m, a: pm.NegativeBinomial.dist(m, a),
    lambda m, a: stats.nbinom(a, a / (a + m)),
    LIMIT,
    m=[3, 40],
    a=[40, 10],
)
two(
    "beta_binomial",
    lambda a, b: pm.BetaBinomial.dist(a, b, 20),
    lambda a, b: stats.betabinom(20, a, b),
    LIMIT,
    a=[40, 150],
    b=[160, 50],
)


@listed
def von_mises(rng):
    y = one_of(rng, [0.5, 0.5], rng.vonmises([-1.5, 1.2], [6, 9], (ROWS, 2)))
    mu, kappa = pm.VonMises("mu", 0, 0.1, shape=2), pm.Gamma("kappa", 2, 0.2, shape=2)
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), pm.VonMises.dist(mu, kappa), observed=y)
    return Written(
        lambda w, mu, kappa: mixed(w, stats.vonmises.logpdf(y[:, None], kappa, mu)),
        {"w": [0.5, 0.5], "mu": [-1.5, 1.2], "kappa": [6, 9]},
    )


@listed
def narrow_inside_wide(rng):
    y = one_of(rng, [0.6, 0.4], rng.normal(0, [1, 8], (ROWS, 2)))
    mu, s = pm.Normal("mu", 0, 5, shape=2), pm.HalfNormal("s", 10, shape=2)
    pm.NormalMixture("y", pm.Dirichlet("w", [1, 1]), mu, s, observed=y)
    return Written(
        lambda w, mu, s: mixed(w, stats.norm.logpdf(y[:, None], mu, s)),
        {"w": [0.6, 0.4], "mu": [0, 0], "s": [1, 8]},
    )


def three_normals(rng, initval):
    truth = {"w": [0.35, 0.4, 0.25], "mu": [-4, 0.5, 5], "s": [0.7, 1.1, 0.8]}
    y = one_of(rng, truth["w"], rng.normal(truth["mu"], truth["s"], (ROWS, 3)))
    pm.modelcontext(None).add_coord("kind", ["low", "middle", "high"])
    mu = pm.Normal("mu", 0, 7, transform=ORDERED, initval=initval, dims="kind")
    s, w = pm.HalfNormal("s", 3, dims="kind"), pm.Dirichlet("w", np.ones(3), dims="kind")
    pm.NormalMixture("y", w, mu, s, observed=y)
    return Written(lambda w, mu, s: mixed(w, stats.norm.logpdf(y[:, None], mu, s)), truth)


MODELS["ordered_with_coords"] = partial(three_normals, initval=[-1, 0, 1])


@listed
def tails_by_their_logarithm(rng):
    y = one_of(rng, [0.5, 0.5], rng.normal([0, 7], 1, (ROWS, 2)))
    nu, mu = pt.exp(pm.Normal("log_nu", 3, 1)), pm.Normal("mu", 0, 9, shape=2)
    parts = pm.StudentT.dist(nu, mu=mu, sigma=pm.HalfNormal("s", 3))
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), parts, observed=y)
    return Written(
        lambda w, log_nu, mu, s: mixed(w, stats.t.logpdf(y[:, None], np.exp(log_nu), mu, s)),
        {"w": [0.5, 0.5], "log_nu": 3, "mu": [0, 7], "s": 1},
        may_find=("separation",),
    )


@listed
def mean_and_gap(rng):
    """Swapping the labels is no exchange of variables."""
    y = one_of(rng, [0.3, 0.7], rng.normal([1, 6], 1, (ROWS, 2)))
    low, gap, s = pm.Normal("low", 0, 10), pm.Normal("gap", 4, 3), pm.HalfNormal("s", 3)
    pm.NormalMixture("y", pm.Dirichlet("w", [1, 1]), pt.stack([low, low + gap]), s, observed=y)
    return Written(
        lambda w, low, gap, s: mixed(w, stats.norm.logpdf(y[:, None], [low, low + gap], s)),
        {"w": [0.3, 0.7], "low": 1, "gap": 5, "s": 1},
    )


@listed
def broken_sticks(rng):
    def shares(v):
        return [v[0], v[1] * (1 - v[0]), (1 - v[1]) * (1 - v[0])]

    y = one_of(rng, shares([0.45, 0.6]), rng.binomial(40, [0.1, 0.5, 0.85], (ROWS, 3)))
    w = pt.stack(shares(pm.Beta("v", 1, 1.5, shape=2)))
    pm.Mixture("y", w, pm.Binomial.dist(40, pm.Beta("p", 1, 1, shape=3)), observed=y)
    return Written(
        lambda v, p: mixed(shares(v), stats.binom.logpmf(y[:, None], 40, p)),
        {"v": [0.45, 0.6], "p": [0.1, 0.5, 0.85]},
    )


@listed
def normal_and_uniform(rng):
    y = one_of(rng, [0.6, 0.4], [rng.normal(2, 0.4, ROWS), rng.uniform(-20, 30, ROWS)])
    ends = pm.Normal("low", -5, 20), pm.Normal("high", 5, 20)
    parts = [pm.Normal.dist(pm.Normal("mu", 0, 10), pm.HalfNormal("s", 3)), pm.Uniform.dist(*ends)]
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), parts, observed=y)

    def log_likelihood(w, mu, s, low, high):
        return mixed(w, [stats.norm.logpdf(y, mu, s), stats.uniform.logpdf(y, low, high - low)])

    ends = {"low": y.min() - 1e-9, "high": y.max() + 1e-9}
    return Written(log_likelihood, {"w": [0.6, 0.4], "mu": 2, "s": 0.4, **ends})


@listed
def exponential_and_lognormal(rng):
    y = one_of(rng, [0.4, 0.6], [rng.exponential(1, ROWS), rng.lognormal(2.5, 0.3, ROWS)])
    slow = pm.LogNormal.dist(pm.Normal("mu", 2, 2), pm.HalfNormal("s", 1))
    parts = [pm.Exponential.dist(pm.Gamma("rate", 2, 1)), slow]
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), parts, observed=y)

    def log_likelihood(w, rate, mu, s):
        return mixed(w, [np.log(rate) - rate * y, stats.lognorm.logpdf(y, s, 0, np.exp(mu))])

    return Written(log_likelihood, {"w": [0.4, 0.6], "rate": 1, "mu": 2.5, "s": 0.3})


def lines(in_pymc, in_scipy, rng):
    x, truth = rng.uniform(0, 10, ROWS), {"w": [0.5, 0.5], "a": [0, 12], "b": [2, -1], "s": 1}
    y = one_of(
        rng, truth["w"], in_scipy.rvs(truth["a"] + np.outer(x, truth["b"]), random_state=rng)
    )
    mu = pm.Normal("a", 0, 20, shape=2) + pm.Normal("b", 0, 5, shape=2) * pm.Data("x", x)[:, None]
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), in_pymc.dist(mu, pm.HalfNormal("s", 3)), observed=y)
    return Written(
        lambda w, a, b, s: mixed(w, in_scipy.logpdf(y[:, None], a + np.outer(x, b), s)),
        truth,
        lambda w, a, b, s: w @ (a + b * x.mean()),
    )


MODELS["crossing_lines"] = partial(lines, pm.Normal, stats.norm)
MODELS["laplace_lines"] = partial(lines, pm.Laplace, stats.laplace)


@listed
def power_law(rng):
    """The gradient of 0 ** power is NaN."""
    x = rng.choice([0.0, 1, 2, 4, 8, 16], ROWS)
    y = one_of(rng, [0.7, 0.3], rng.normal(np.outer(x**0.6, [3, 0]), 0.8))
    curve, s = pm.HalfNormal("a", 5) * x ** pm.LogNormal("power", 0, 1), pm.HalfNormal("s", 2)
    parts = [pm.Normal.dist(curve, s), pm.Normal.dist(0, s)]
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), parts, observed=y)
    return Written(
        lambda w, a, power, s: mixed(
            w, stats.norm.logpdf(y[:, None], np.outer(x**power, [a, 0]), s)
        ),
        {"w": [0.7, 0.3], "a": 3, "power": 0.6, "s": 0.8},
    )


@listed
def weights_by_covariate(rng):
    x = rng.normal(size=ROWS)
    y = one_of(rng, softmax(np.outer(x, [0, 1.5]), axis=1), rng.poisson([2, 12], (ROWS, 2)))
    share = pm.math.sigmoid(pm.Normal("a", 0, 2) + pm.Normal("b", 0, 2) * pm.Data("x", x))
    rates = pm.Poisson.dist(pm.Gamma("rate", 2, 0.2, shape=2))
    pm.Mixture("y", pt.stack([1 - share, share], axis=1), rates, observed=y)

    def log_likelihood(a, b, rate):
        return mixed(expit(np.outer(a + b * x, [-1, 1])), stats.poisson.logpmf(y[:, None], rate))

    return Written(log_likelihood, {"a": 0, "b": 1.5, "rate": [2, 12]})


@listed
def zero_inflated_regression(rng):
    x = rng.normal(size=ROWS)
    y = rng.negative_binomial(3, 3 / (3 + np.exp(1.8 + 0.5 * x))) * (rng.random(ROWS) < 0.7)
    mu = pt.exp(pm.Normal("a", 0, 3) + pm.Normal("b", 0, 1) * pm.Data("x", x))
    psi, size = pm.Beta("psi", 1, 1), pm.Exponential("size", 0.1)
    pm.ZeroInflatedNegativeBinomial("y", psi=psi, mu=mu, alpha=size, observed=y)

    def log_likelihood(psi, a, b, size):
        counts = stats.nbinom.pmf(y, size, size / (size + np.exp(a + b * x)))
        return np.log(psi * counts + (1 - psi) * (y == 0)).sum()

    return Written(log_likelihood, {"psi": 0.7, "a": 1.8, "b": 0.5, "size": 3})


@listed
def hurdle_poisson(rng):
    y = rng.poisson(3, ROWS) * (rng.random(ROWS) < 0.6)
    pm.HurdlePoisson("y", pm.Beta("psi", 2, 2), pm.HalfNormal("m", 10), observed=y)

    def log_likelihood(psi, m):
        return np.log(np.where(y, psi * stats.poisson.pmf(y, m) / -np.expm1(-m), 1 - psi)).sum()

    return Written(log_likelihood, {"psi": 0.6, "m": 3})


@listed
def hurdle_gamma(rng):
    y = rng.gamma(0.8, 50, ROWS) * (rng.random(ROWS) < 0.6)
    pm.HurdleGamma(
        "y", pm.Beta("psi", 1, 1), pm.HalfNormal("a", 3), pm.HalfNormal("b", 1), observed=y
    )

    def log_likelihood(psi, a, b):
        above = np.log(psi) + stats.gamma.logpdf(y[y > 0], a, scale=1 / b)
        return above.sum() + (y == 0).sum() * np.log1p(-psi)

    return Written(log_likelihood, {"psi": 0.6, "a": 0.8, "b": 0.02}, lambda psi, a, b: psi * a / b)


@listed
def censored_mixture(rng):
    y = np.clip(one_of(rng, [0.5, 0.5], rng.normal([1, 7], 1, (ROWS, 2))), 0, 8)
    mu, s = pm.Normal("mu", 4, 5, shape=2), pm.HalfNormal("s", 3, shape=2)
    pm.Censored("y", pm.NormalMixture.dist(pm.Dirichlet("w", [1, 1]), mu, s), 0, 8, observed=y)

    def log_likelihood(w, mu, s):
        each, at = stats.norm(mu, s), y[:, None]
        return mixed(
            w, np.select([at == 0, at == 8], [each.logcdf(0), each.logsf(8)], each.logpdf(at))
        )

    return Written(log_likelihood, {"w": [0.5, 0.5], "mu": [1, 7], "s": [1, 1]})


@listed
def censored_lifetimes(rng):
    y = np.minimum(one_of(rng, [0.5, 0.5], rng.weibull(2, (ROWS, 2)) * [1, 9]), 10)
    shape, scale = pm.Gamma("shape", 2, 1), pm.HalfNormal("scale", 10, shape=2)
    parts = [pm.Censored.dist(pm.Weibull.dist(shape, scale[k]), None, 10) for k in (0, 1)]
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), parts, observed=y)

    def log_likelihood(w, shape, scale):
        each, at = stats.weibull_min(shape, scale=scale), y[:, None]
        return mixed(w, np.where(at == 10, each.logsf(10), each.logpdf(at)))

    return Written(log_likelihood, {"w": [0.5, 0.5], "shape": 2, "scale": [1, 9]})


@listed
def two_columns(rng):
    truth = {"w": [0.4, 0.6], "mu": [[0, 4], [4, 0]], "s": [1, 1.5]}
    y = one_of(rng, truth["w"], rng.normal(truth["mu"], truth["s"], (ROWS, 2, 2)))
    mu, s = pm.Normal("mu", 0, 5, shape=(2, 2)), pm.HalfNormal("s", 3, shape=2)
    parts = [pm.MvNormal.dist(mu[k], chol=pt.diag(s)) for k in (0, 1)]
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), parts, observed=y)
    return Written(lambda w, mu, s: mixed(w, stats.norm.logpdf(y[:, None], mu, s).sum(-1)), truth)


@listed
def multinomial(rng):
    truth = {"w": [0.5, 0.5], "shares": [[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]}
    y = one_of(rng, truth["w"], rng.multinomial(12, truth["shares"], (ROWS, 2)))
    parts = pm.Multinomial.dist(12, pm.Dirichlet("shares", np.ones((2, 3))))
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), parts, observed=y)
    return Written(
        lambda w, shares: mixed(w, stats.multinomial.logpmf(y[:, None], 12, shares)), truth
    )


def random_effects(centred, rng):
    group = np.arange(ROWS) % 25
    y = rng.binomial(20, expit(rng.normal(0, 0.8, 25))[group]) * (rng.random(ROWS) < 0.8)
    a, tau = pm.Normal("a", 0, 2), pm.HalfNormal("tau", 1)
    u = pm.Normal("u", a, tau, shape=25) if centred else a + tau * pm.Normal("z", shape=25)
    pm.ZeroInflatedBinomial("y", pm.Beta("psi", 1, 1), 20, pm.math.sigmoid(u[group]), observed=y)
    return Written(None, {}, may_find=("no_map",) if centred else ())


MODELS["centred_random_effects"] = partial(random_effects, True)
MODELS["scaled_random_effects"] = partial(random_effects, False)


@listed
def means_from_one_prior(rng):
    y = one_of(rng, [0.3, 0.3, 0.4], rng.normal([-6, 0, 7], 1, (ROWS, 3)))
    mu = pm.Normal("mu", pm.Normal("centre", 0, 5), pm.HalfNormal("tau", 10), shape=3)
    pm.NormalMixture("y", pm.Dirichlet("w", np.ones(3)), mu, pm.HalfNormal("s", 2), observed=y)
    return Written(None, {}, may_find=("no_map",))


@listed
def random_concentration(rng):
    y = one_of(rng, [0.5, 0.3, 0.2], rng.poisson([2, 14, 35], (ROWS, 3)))
    w = pm.StickBreakingWeights("w", pm.Gamma("alpha", 2, 1), K=2)
    pm.Mixture("y", w, pm.Poisson.dist(pm.Gamma("rate", 1, 0.05, shape=3)), observed=y)
    return Written(None, {}, may_find=("no_map",))
