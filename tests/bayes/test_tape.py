"""A tape and the compiled loops give PyTensor's own values and gradients."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import ppl_em
from ppl_em.bayes import loops, user_evaluation
from ppl_em.bayes.likelihood import Likelihood, TapedDensity
from ppl_em.bayes.tape import NotRecorded, Tape
from ppl_em.model.families import Poisson

X = pt.tensor(shape=(6,))
M = X.reshape((2, 3))
FORMULAS = {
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
    "not a number": pt.isnan(pt.log(X)) * X + pt.isnan(pt.exp(1e3 * X)),
    "a sum of truths": ((X > 0) + (X > 1)) * X + (X > 0).sum() * X,
    "running sums": pt.cumsum(M, axis=1) * pt.cumsum(X)[-2],
    "rearranged": pt.concatenate([X[[4, 4, 1]], [7.0], pt.stack([X[0], 2.0]), M.T.ravel()]),
    "set": pt.set_subtensor(X[[1, 3]], X[0] ** 2) * pt.ones_like(X) + pt.alloc(X[2], 6),
}


def on_tape(total, likelihood=None, **options):
    likelihood = likelihood or Likelihood(pt.zeros((1, 1)))
    tape = Tape(6, options.pop("most_steps", np.inf), **options)
    total, *parts = tape.record([total, *likelihood.tensors.values()], {X: tape.point})
    recorded = dict(zip(likelihood.tensors, parts, strict=True))
    return TapedDensity(tape, total, recorded, likelihood.cumulant).function()


def assert_is_pytensors(found, target, points):
    plain = pytensor.function([X], [target, pytensor.grad(target, X)], mode="FAST_COMPILE")
    for point in points:
        for ours, theirs in zip(found(point), plain(point), strict=True):
            assert_allclose(ours, theirs, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", FORMULAS)
def test_each_operation(name):
    each = FORMULAS[name].ravel()
    target = (each * pt.arange(1, 1 + each.size)).sum()  # so that no two entries can be swapped
    assert_is_pytensors(on_tape(target), target, np.random.default_rng(0).uniform(-3, 3, (9, 6)))


def test_a_power_of_zero_has_a_slope():
    """A dose of 0 in Hill's curve adds nothing, whatever the parameters."""
    dose = np.array([0.0, 2.0])
    value, gradient = on_tape((dose ** X[0] + pt.sqrt(dose / X[1])).sum())(np.full(6, 0.5))

    assert value == pytest.approx(np.sqrt(2) + 2)
    assert_allclose(gradient, [np.sqrt(2) * np.log(2), -2, 0, 0, 0, 0])


def test_a_sparse_product_needs_no_memory_for_its_zeros():
    """As for many covariances. A term for each entry would take gigabytes."""
    many = pt.alloc(X[0], 1_000, 1_000)
    tracemalloc.start()
    try:
        value, gradient = on_tape(pt.dot(many, np.eye(1_000))[0].sum())(np.full(6, 2.0))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (value, gradient[0]) == (2_000, 1_000) and peak < 300e6


def test_what_a_tape_cannot_do_is_not_guessed():
    truths = pt.concatenate([X > 0, X > 1]).sum()
    bits = (X > 0).sum() & 2
    for target in pt.erf(X).sum(), X[pt.argmax(X)], X.astype("int64").sum(), truths, bits:
        with pytest.raises(NotRecorded):
            on_tape(target)
    with pytest.raises(NotRecorded):
        on_tape(pt.exp(X).sum(), most_steps=10)


def test_a_parameter_out_of_range_has_no_density():
    density = on_tape(pm.logp(pm.Poisson.dist(X), 0).sum(), check_parameters=True)
    assert density(np.ones(6))[0] == pytest.approx(-6)
    assert density(np.array([1.0, 1, 1, -1, 1, 1]))[0] == -np.inf


@settings(max_examples=12)
@given(
    st.sampled_from([loops.HALF_SQUARE, loops.EXP, loops.SOFTPLUS]),
    st.sampled_from([1, 7, 512, 1_300]),
    st.booleans(),
    st.booleans(),
)
def test_the_likelihood_in_all_its_forms(cumulant, cells, grouped, logits):
    rng = np.random.default_rng(cells)
    owners = np.arange(cells).repeat(rng.integers(1, 4, cells) if grouped else 1)
    rows, labels = len(owners), np.where(np.arange(cells) % 5 == 1, -np.inf, 0)
    likelihood = Likelihood(
        M,
        pt.constant(rng.normal(0, 5, (3, cells))),
        pt.stack([M[:, :2], M[:, 1:] ** 2], axis=1),
        pt.constant(rng.normal(size=(2, rows))),
        pt.constant(rng.uniform(0, 3, rows)),
        pt.stack([X[0] * rng.normal(size=cells), pt.constant(labels)]),
        pt.constant(owners) if grouped else None,
        pt.constant(rng.choice([1, 1, 2.5, 100], cells)),
        cumulant=cumulant,
    )
    likelihood = replace(likelihood, weight_terms=pt.constant(2) if logits else None)
    target = X.sum() + likelihood.log_likelihood()
    assert_is_pytensors(on_tape(X.sum(), likelihood), target, rng.uniform(-1, 1, (2, 6)))


@pytest.mark.parametrize("components", [1, 2, 50])
def test_summing_out_is_scipys_logsumexp_over_the_whole_range(components):
    rng = np.random.default_rng(0)
    for spread in 1e-9, 1, 40, 1e4:
        joint = rng.normal(0, spread, (components, 600))
        parts = pt.zeros((components, 1)), pt.zeros((1, 600))
        density = on_tape(X[0], Likelihood(*parts, rest=X[1] * joint, counts=pt.ones(600)))
        value, gradient = density(np.eye(6)[1])

        assert value == pytest.approx(special.logsumexp(joint, axis=0).sum(), rel=1e-12)
        assert gradient[1] == pytest.approx((special.softmax(joint, 0) * joint).sum(), rel=1e-11)
    assert np.isnan(density(np.full(6, np.nan))[0])


class Roundabout(Poisson):
    """Its PyMC distribution takes a detour through a function that no tape has."""


@ppl_em.pymc_distribution.register
def _(family: Roundabout, params, design):
    return pm.Poisson.dist(pt.sinh(pt.log(params["rate"])) + pt.cosh(pt.log(params["rate"])))


def test_a_family_that_no_tape_can_serve_is_compiled():
    draws = ppl_em.sample([3, 5, 4, 9], 1, family=Roundabout(), prior="rate=Gamma(2,1)")
    assert draws.params["rate"].mean() == pytest.approx(23 / 5, abs=4 * draws.columns["mcse"][1])


def test_a_users_model_gives_the_same_compiled_as_from_a_tape(monkeypatch):
    counts = np.array([0, 0, 0, 1, 2, 2, 3, 5])
    with pm.Model() as model:
        pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), pm.Gamma("mu", 2, 1), observed=counts)
    taped = ppl_em.compare(model, bootstrap=0)
    monkeypatch.setattr(user_evaluation, "MOST_STEPS", 0)
    compiled = ppl_em.compare(model, bootstrap=0)

    kinds = [type(each.mixture.family.graph.evaluate) for each in (taped, compiled)]
    assert kinds == [user_evaluation.OnTape, user_evaluation.Compiled]
    for result in taped, compiled:
        psi, mu = result.summary().loc[["psi", "mu"], "mle"]
        chances = psi * stats.poisson.pmf(counts, mu) + (1 - psi) * (counts == 0)
        assert result.mle.log_likelihood == pytest.approx(np.log(chances).sum())
        assert (psi * mu, psi * -np.expm1(-mu)) == pytest.approx((13 / 8, 5 / 8), abs=1e-5)
    one, other = taped.summary(), compiled.summary()
    assert (abs(one["mean"] - other["mean"]) <= 6 * one["mcse"]).all()
