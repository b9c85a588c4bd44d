from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import trapezoid

import ppl_em
from ppl_em import coins, exact_posterior, example


@pytest.mark.parametrize(
    ("data", "evidence", "means", "sds"),
    [
        (
            example("three-coins"),
            -7.4992029917,
            (0.465659, 0.378845, 0.729777, 0.574281),
            (0.270840, 0.194471, 0.157373, 0.130008),
        ),
        (
            example("three-flips"),
            -3.8156311598,
            (0.419984, 0.505283, 0.787224, 0.686167),
            (0.285369, 0.222024, 0.126042, 0.132766),
        ),
    ],
)
def test_the_textbook_examples(data, evidence, means, sds):
    exact = exact_posterior(data)

    assert exact.log_evidence == pytest.approx(evidence, abs=1e-9)
    assert_allclose(exact.mean[[0, 2, 3, 4]], means, atol=5e-7)
    assert_allclose(exact.sd[[0, 2, 3, 4]], sds, atol=5e-7)


@pytest.mark.parametrize(
    ("data", "evidence", "means"),
    [
        (coins([2, 3, 2, 10, 11, 10, 10, 18, 19], 20), -35.178625, (0.49519, 0.20803, 0.73944)),
        (coins([5, 6, 7, 29, 30, 31, 53, 54, 56], 60), -66.240124, (0.58031, 0.26068, 0.86011)),
    ],
)
def test_two_modes(data, evidence, means):
    exact = exact_posterior(data)

    assert exact.log_evidence == pytest.approx(evidence, abs=5e-7)
    assert_allclose(exact.mean[[0, 2, 3]], means, atol=5e-6)
    for row, (x, density) in enumerate(exact.densities.values()):
        assert trapezoid(x * density, x) == pytest.approx(exact.mean[row], abs=2e-3)


@pytest.mark.parametrize("prior", ["p=Beta(1,1)", "p=Beta(0.2,0.2)"])
def test_three_coins_against_weighted_prior_draws(prior):
    rng = np.random.default_rng(0)
    shape = float(prior[7:].split(",")[0])
    p, weights = np.sort(rng.beta(shape, shape, (400_000, 3))), rng.dirichlet([1, 1, 1], 400_000)
    likelihood = np.prod(
        [(weights * stats.binom.pmf(h, 5, p)).sum(axis=1) for h in (0, 2, 5, 5)], axis=0
    )
    exact = exact_posterior(coins([0, 2, 5, 5], 5), 3, prior=prior)

    assert exact.log_evidence == pytest.approx(np.log(likelihood.mean()), abs=0.02)
    assert_allclose(exact.mean[:6], np.average(np.hstack([weights, p]), 0, likelihood), atol=0.005)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.integers(0, 30), st.sampled_from([0.3, 1.0, 2.5])), min_size=1, max_size=5
    )
)
def test_poisson_evidence_against_the_chain_rule_over_every_labelling(rows):
    total = 0.0
    for labels in product(range(2), repeat=len(rows)):
        chance, sizes, shapes, rates = 1.0, [1, 1], [2.0, 2.0], [0.5, 0.5]
        for (events, exposure), k in zip(rows, labels, strict=True):
            chance *= (
                sizes[k]
                / sum(sizes)
                * stats.nbinom.pmf(events, shapes[k], rates[k] / (rates[k] + exposure))
            )
            sizes[k], shapes[k], rates[k] = sizes[k] + 1, shapes[k] + events, rates[k] + exposure
        total += chance
    table = dict(zip(("value", "exposure"), zip(*rows, strict=True), strict=True))

    assert exact_posterior(
        table, family="poisson", prior="rate=Gamma(2,0.5)"
    ).log_evidence == pytest.approx(np.log(total))


def test_far_apart_rates_have_their_conjugate_posteriors():
    exact = exact_posterior([1, 2, 9, 11, 5000], family="poisson", prior="rate=Gamma(1,0.001)")

    assert_allclose(exact.mean[2:4], [24 / 4.001, 5001 / 1.001])
    assert_allclose(exact.sd[2:4], [24**0.5 / 4.001, 5001**0.5 / 1.001], rtol=1e-6)


@pytest.mark.parametrize(
    "data", [example("saxony"), coins([1, 8], 10, counts=[10**12] * 2), example("galaxies")]
)
def test_what_is_out_of_reach_is_refused(data):
    with pytest.raises(ppl_em.InputError, match="no exact posterior"):
        exact_posterior(data)


def test_limits_are_those_of_the_conjugate_posteriors_where_the_labels_are_sure():
    exact = exact_posterior(coins([100, 110, 90, 900], 1_000))
    known = stats.beta([4, 2, 301, 901], [2, 4, 2_701, 101])

    assert_allclose(exact.limits[:, :4], known.ppf([[0.025], [0.975]]), rtol=1e-5)


def test_a_very_vague_prior_on_the_rates_overflows_nothing():
    """Two counts this far apart have a component each, and so the posterior Gamma(count, 1)."""
    exact = exact_posterior([10, 1_000], family="poisson", prior="rate=Gamma(0.001,0.001)")

    assert_allclose(exact.mean[2:4], np.array([10.001, 1_000.001]) / 1.001)
    vague = exact_posterior([0, 0, 1, 2, 9], family="poisson", prior="rate=Gamma(0.001,0.001)")
    assert 0 < vague.mean[2] < vague.mean[3] < 9
    assert np.isfinite(vague.sd).all()
