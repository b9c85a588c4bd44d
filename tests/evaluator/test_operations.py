"""A tape gives PyTensor's own values and gradients."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from pytensor.gradient import disconnected_grad
from scipy import special, stats

from ppl_em.bayes.backend import Backend, building, stabilised
from ppl_em.evaluator import NotRecorded, record, tape

X = pt.tensor(shape=(6,))
M = X.reshape((2, 3))
COV = M @ M.T + np.eye(2)
ROWS = np.random.default_rng(0).normal(size=(700, 2))
INDEX = np.random.default_rng(0).integers(3, size=700)
FORMULAS = {
    "special": pt.erf(X) + pt.erfcx(X) + pt.tanh(X) + pt.expm1(X) + pt.log1mexp(-(X**2) - 0.1),
    "clipped": pt.clip(X, -1, X[0] ** 2) + (X + 4) ** -2 + X**3,
    "long rows": pt.exp(-((ROWS[:, :1] - X[:3]) ** 2)).sum(axis=1) * pt.log(4 + M[1, INDEX]),
    "mostly zero": ROWS * (ROWS > 1.5) * X[:2] + pt.switch(ROWS > 0, X[2], X[3]),
    "added by index": pt.zeros((3, 2))[INDEX].inc(ROWS * X[:2]) ** 2,
    "cholesky": pt.linalg.cholesky(COV) + pt.linalg.cholesky(COV, lower=False) * X[0],
    "solved": pt.linalg.solve_triangular(COV * np.tri(2).T, ROWS[:9], lower=False, b_ndim=1),
    "a batch of normals": pm.logp(
        pm.MvNormal.dist(M.T, COV * np.c_[[1, 2, 3]][..., None]), ROWS[:9, None]
    ),
    "arithmetic": pt.add(X, 2, X[::-1]) * X / (X[0] - 9) - pt.reciprocal(X + 9) + -X,
    "powers": (X + 4) ** X[1] + X**2 + pt.sqr(X) + pt.sqrt(X + 4) + 2.1**X,
    "logs": pt.log(X + 4) + pt.log1p(pt.exp(X)) + pt.softplus(30 * X) + pt.sigmoid(X),
    "gamma": pt.gammaln(pt.exp(3 * X)) + pt.gammaln(X),
    "kinks": pt.maximum(X, 0.1) * pt.minimum(X, X[0] / 2) + abs(X) + pt.sign(X) * X,
    "comparisons": X * (X > 0) + 2 * X * (X[2] >= X) + X * pt.eq(X, X[3]) * (X >= -1),
    "logic": pt.switch(((X < 1) & (X > 0)) | ~pt.neq(X, X[0]), X, 3 * X) + pt.any(X > 2) * X,
    "a branch not taken": pt.switch(X > 0, pt.log(pt.maximum(X, 1e-9)), pt.isinf(X)),
    "reductions": M.sum(axis=0) * M.max(axis=1, keepdims=True) + X.mean(),
    "softmax": pt.special.softmax(M, axis=0) + pt.special.log_softmax(M, axis=1) * M,
    "logsumexp": pt.logsumexp(M, axis=1),
    "products": pt.dot(M, M.T).sum() + pt.dot(M, X[:3])[0] * pt.dot(X[:2], M) + pt.dot(X, X),
    "sparse": pt.dot(M, np.array([[0.0, 1], [1, 0], [2, 0]])),
    "all zero": pt.dot(M, np.zeros((3, 2))) + pt.dot(X[:2], np.zeros(2)) + X[0],
    "empty": pt.prod(X[:0]) * X + X[:0].sum() + pt.all(X[:0] > 0) * X + pt.dot(X[:0], X[:0]),
    "not a number": pt.isnan(pt.log(disconnected_grad(X))) * X
    + pt.isnan(pt.exp(1e3 * disconnected_grad(X))),
    "a sum of truths": ((X > 0) + (X > 1)) * X + (X > 0).sum() * X,
    "running sums": pt.cumsum(M, axis=1) * pt.cumsum(X)[-2],
    "rearranged": pt.concatenate([X[[4, 4, 1]], [7.0], pt.stack([X[0], 2.0]), M.T.ravel()]),
    "set": pt.set_subtensor(X[[1, 3]], X[0] ** 2) * pt.ones_like(X) + pt.alloc(X[2], 6),
}


def on_tape(target):
    """The value and the gradient. `Backend` would compile where this raises an error."""
    with building():
        outputs = Backend([X], [target, pytensor.grad(target, X)]).inlined
        plain = pytensor.function([X], outputs, mode=Mode(linker="py", optimizer=None))
        return record([X], outputs, {}), plain


@pytest.mark.parametrize("name", FORMULAS)
def test_each_operation(name):
    each = FORMULAS[name].ravel()
    taped, plain = on_tape((each * pt.arange(1, 1 + each.size)).sum())  # no two can be swapped
    for point in np.random.default_rng(0).uniform(-3, 3, (9, 6)):
        with building():
            for ours, theirs in zip(taped(point), plain(point), strict=True):
                assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


A, B = pt.exp(X[0]), pt.exp(X[1])
DISTRIBUTIONS = {
    "student t": lambda a, b: (pm.StudentT.dist(A, sigma=B), stats.t(a, scale=b).logpdf),
    "gamma": lambda a, b: (pm.Gamma.dist(A, B), stats.gamma(a, scale=1 / b).logpdf),
    "weibull": lambda a, b: (pm.Weibull.dist(A, B), stats.weibull_min(a, scale=b).logpdf),
    "laplace": lambda a, b: (pm.Laplace.dist(A, B), stats.laplace(a, b).logpdf),
    "von mises": lambda a, b: (pm.VonMises.dist(A, B), stats.vonmises(b, a).logpdf),
    "skew normal": lambda a, b: (
        pm.SkewNormal.dist(alpha=A, sigma=B),
        stats.skewnorm(a, scale=b).logpdf,
    ),
    "truncated": lambda a, b: (
        pm.TruncatedNormal.dist(A, B, lower=0.0),
        stats.truncnorm(-a / b, np.inf, a, b).logpdf,
    ),
    "negative binomial": lambda a, b: (
        pm.NegativeBinomial.dist(A, B),
        stats.nbinom(b, b / (a + b)).logpmf,
    ),
    "beta binomial": lambda a, b: (
        pm.BetaBinomial.dist(n=9, alpha=A, beta=B),
        stats.betabinom(9, a, b).logpmf,
    ),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_common_distributions_need_no_compiling_and_are_scipys(name):
    point, values = np.linspace(0.3, 1, 6), np.array([1, 2, 3])

    def expected(at):
        return DISTRIBUTIONS[name](*np.exp(at[:2]))[1](values).sum()

    with building():
        log_density = pm.logp(DISTRIBUTIONS[name](1, 1)[0], values).sum()
        value, gradient = on_tape(*stabilised([log_density], check_parameters=True))[0](point)
    slopes = [(expected(point + x) - expected(point - x)) / 2e-5 for x in 1e-5 * np.eye(6)]

    assert value == pytest.approx(expected(point), rel=1e-6)
    assert_allclose(gradient, slopes, rtol=1e-6, atol=1e-8)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([1, 2, 7, 8, 30]), min_size=1, max_size=3), st.integers(0, 2))
def test_any_shape_is_summed_out_as_by_scipy(shape, axis):
    rng, axis = np.random.default_rng(0), axis % len(shape)
    numbers, index = rng.normal(0, 40, shape), rng.integers(6, size=shape[-1])
    with building():
        (total,) = stabilised([pt.logsumexp(numbers * X[index], axis).sum()], check_parameters=True)
    value, gradient = on_tape(total)[0](point := rng.normal(size=6))
    each = special.softmax(numbers * point[index], axis) * numbers

    assert value == pytest.approx(special.logsumexp(numbers * point[index], axis).sum())
    assert_allclose(gradient, np.bincount(index, each.reshape(-1, len(index)).sum(0), 6), atol=1e-9)


def test_a_power_of_zero_has_a_gradient():
    """A dose of 0 in Hill's curve adds nothing, whatever the parameters."""
    dose = np.array([0.0, 2.0])
    value, gradient = on_tape((dose ** X[0] + pt.sqrt(dose / X[1])).sum())[0](np.full(6, 0.5))

    assert value == pytest.approx(np.sqrt(2) + 2)
    assert_allclose(gradient, [np.sqrt(2) * np.log(2), -2, 0, 0, 0, 0])


def test_what_a_tape_cannot_do_is_not_guessed(monkeypatch):
    truths = pt.concatenate([X > 0, X > 1]).sum()
    bits = (X > 0).sum() & 2
    for target in pt.sort(X), X[pt.argmax(X)], X.astype("int64").sum(), truths, bits:
        with pytest.raises(NotRecorded):
            record([X], [target], {})
    monkeypatch.setattr(tape, "MOST_NUMBERS", 10)
    with pytest.raises(NotRecorded):
        record([X], [pt.exp(X).sum()], {})
