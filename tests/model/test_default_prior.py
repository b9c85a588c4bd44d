"""The default Normal prior leaves a cluster its own spread."""

import numpy as np
import pytest

import ppl_em


@pytest.mark.parametrize(
    "cluster",
    [
        [59.9] * 12 + [60] * 36 + [60.1] * 12,
        [3.0] * 20 + [3.001] * 20,
        [59.9, 59.97, 60, 60.04, 60.12],
        [-70.3, -70, -69.9],
    ],
)
def test_the_default_prior_reaches_a_rounded_or_very_small_cluster(cluster):
    values = np.append(np.random.default_rng(0).normal(0, 10, 200), cluster)
    prior = ppl_em.fit_em(values, family="normal").model.mixture.prior.components
    squares = len(cluster) * np.var(cluster)

    # The posterior's mean variance, were the labels known.
    variance = (prior.scale + squares / 2) / (prior.shape + len(cluster) / 2 - 1)
    assert np.sqrt(variance) == pytest.approx(np.std(cluster, ddof=1), rel=0.25 + 2 / len(cluster))


def test_a_prior_may_be_in_the_units_of_large_data():
    values, scale = np.array([1.0, 2, 4, 7]) * 1e20, 3e40
    prior = f"mu,sigma=NormalInverseGamma(1e20,1,2,{scale})"
    fit = ppl_em.fit_em(values, 1, family="normal", prior=prior)

    assert fit.params["mu"] == pytest.approx([3e20])  # the mean, with 1e20 as a fifth value
    with pytest.raises(ppl_em.InputError, match="within ±1e"):
        ppl_em.fit_em(values, 1, family="normal", prior=prior.replace("1e20", "-1e60"))
