"""Gibbs sampling agrees with the exact posterior and with NUTS, within Monte Carlo error."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

import ppl_em


def means_and_errors(values):
    return values.mean(), array_stats.mcse(values)


@pytest.mark.parametrize(
    ("name", "means", "sds"),  # of (w, p, q), by quadrature
    [
        ("three-coins", (0.465659, 0.378845, 0.729777), (0.270840, 0.194471, 0.157373)),
        ("three-flips", (0.419984, 0.505283, 0.787224), (0.285369, 0.222024, 0.126042)),
    ],
)
def test_gibbs_matches_the_exact_posterior(name, means, sds):
    params = ppl_em.gibbs(ppl_em.example(name), chains=32, draws=1_000).params
    drawn = params["weights"][..., 0], params["p"][..., 0], params["p"][..., 1]
    for values, mean, sd in zip(drawn, means, sds, strict=True):
        for terms, expected in [(values, mean), ((values - mean) ** 2, sd**2)]:
            found, error = means_and_errors(terms)
            assert error < 0.004
            assert abs(found - expected) < 4 * error


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (ppl_em.example("do-batzoglou"), {"prior": "p=Beta(3,2)"}),
        (ppl_em.simulate([0.4, 0, 4, 1, 1.5], 60, family="normal"), {}),
    ],
    ids=["coins", "normal"],
)
def test_gibbs_matches_nuts(data, options):
    ours, theirs = ppl_em.gibbs(data, chains=16, **options), ppl_em.sample(data, **options)
    for name in ours.params:
        for k in range(2):
            (a, a_error), (b, b_error) = (
                means_and_errors(each.params[name][..., k]) for each in (ours, theirs)
            )
            assert abs(a - b) < 4 * np.hypot(a_error, b_error)


def test_with_every_label_known_the_draws_are_the_conjugate_posterior():
    rows = {"value": [1, 3, 9, 12, 9], "component": list("aabbb")}
    data = ppl_em.as_data(rows, "poisson")
    params = ppl_em.gibbs(data, prior="rate=Gamma(2,1)", fix="weights").params
    assert (params["weights"] == 0.5).all()
    shape, rate = np.array([2 + 4, 2 + 30]), np.array([1 + 2, 1 + 3])
    error = np.sqrt(shape) / rate / np.sqrt(4_000)
    assert (abs(params["rate"].mean(axis=(0, 1)) - shape / rate) < 4 * error).all()


def test_the_seed_decides_the_draws():
    data = ppl_em.example("collins")
    first, again, other = (ppl_em.gibbs(data, draws=20, seed=s).params["p"] for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()
