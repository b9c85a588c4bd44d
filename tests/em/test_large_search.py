"""The search must reach what EM reaches from the true values, whatever the size or the scale."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from ppl_em import fit_em
from ppl_em.em.repairs import missed_cluster_starts


def plain_em(log_density, refitted, params, weights):
    """The textbook's EM, written apart from ours: the log-likelihood after 100 steps."""
    for _ in range(100):
        joint = np.log(weights) + log_density(params)
        marginal = logsumexp(joint, axis=1, keepdims=True)
        shares = np.exp(joint - marginal)
        params, weights = refitted(shares), shares.mean(axis=0)
    return marginal.sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rows", [400, 3_000])
def test_rates_over_orders_of_magnitude(rows, seed):
    rng = np.random.default_rng(seed)
    rates = np.array([1, 3, 80, 140, 5_000, 10_000])
    exposure = np.exp(rng.uniform(-2, 3, rows))
    events = rng.poisson(rng.choice(rates, rows) * exposure)
    expected = plain_em(
        lambda rate: stats.poisson.logpmf(events[:, None], exposure[:, None] * rate),
        lambda shares: events @ shares / (exposure @ shares),
        rates,
        np.full(6, 1 / 6),
    )
    fit = fit_em(pd.DataFrame({"value": events, "exposure": exposure}), 6, family="poisson")

    assert fit.log_likelihood > expected - 1e-5


@pytest.mark.parametrize("rows", [5_000, 40_000])
def test_a_tight_cluster_that_a_sketch_cannot_see(rows):
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [rng.normal(0, 1, rows // 2), rng.normal(8, 1, rows // 2), rng.normal(0.7, 1e-7, 12)]
    )
    fit = fit_em(values, 3, family="normal")

    assert fit.params["mu"][1] == pytest.approx(values[-12:].mean(), abs=1e-7)
    assert fit.params["sigma"][1] == pytest.approx(values[-12:].std(), rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_chance_clumps_are_not_taken_for_missed_clusters(seed):
    fit = fit_em(np.random.default_rng(seed).normal(size=10_000), 1, family="normal")
    best = fit.model.mixture.packing.pack(fit.params)

    assert len(missed_cluster_starts(fit.problem, best)) == 0


def test_a_few_rows_on_a_line_of_their_own_that_a_sketch_cannot_see():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    y = np.where(np.arange(40_000) % 2, 3 * x, 6 + 3 * x) + rng.normal(0, 0.2, 40_000)
    y[:15] = 3 + 3 * x[:15] + rng.normal(0, 0.1, 15)
    fit = fit_em({"x": x, "y": y}, 3, family="normal", varying="x")

    assert fit.params["coef"][1] == pytest.approx(np.polyfit(x[:15], y[:15], 1)[::-1], abs=1e-3)


def test_a_rare_class_with_the_same_share_of_yes_as_the_others():
    rng = np.random.default_rng(0)
    patterns = np.array([[0, 1] * 8, [0, 0, 1, 1] * 4, [1] * 8 + [0] * 8])
    p, weights = 0.15 + 0.7 * patterns, np.array([0.6, 0.39, 0.01])
    answers = rng.random((8_000, 16)) < p[rng.choice(3, 8_000, p=weights)]
    yes = answers.astype(float)
    expected = plain_em(
        lambda p: yes @ np.log(p.T) + (1 - yes) @ np.log1p(-p.T),
        lambda shares: shares.T @ yes / shares.sum(axis=0)[:, None],
        p,
        weights,
    )
    fit = fit_em(pd.DataFrame(yes).add_prefix("item "), 3, family="latent-class")

    assert len(fit.model.cells) > 2_000
    assert fit.log_likelihood > expected - 1e-5


@pytest.mark.parametrize("components", range(1, 6))
def test_a_stray_value_leaves_a_fit_that_is_no_spike(components):
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 1, 100), rng.normal(6, 1, 100), [999]]).round(4)
    fit = fit_em(values, components, family="normal")

    assert fit.stop == "converged"
    assert fit.log_likelihood > stats.norm.logpdf(values, values.mean(), values.std()).sum() - 1e-6


@pytest.mark.parametrize("more", [{}, {"weights_by": "x"}], ids=["constant weights", "weights by"])
def test_where_stray_values_make_spikes_a_further_regression_fits_no_worse(more):
    """Any mixture is also one with a component more, so the maximum cannot fall."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=120)
    y = np.where(rng.random(120) < 0.5, 1 + 2 * x, 6 - x) + 0.4 * rng.normal(size=120)
    y[:2] = 999, -500
    one, two, three = (
        fit_em({"x": x, "value": y}, k, family="normal", varying="x", **more) for k in (1, 2, 3)
    )

    assert two.log_likelihood > one.log_likelihood + 100
    assert three.log_likelihood > two.log_likelihood - 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_a_spike_on_a_repeated_zero_is_set_aside(seed):
    """A mean of zeros keeps the rounding of the values that it was summed about."""
    rng = np.random.default_rng(seed)
    centres = np.repeat([0, 6, 5_000], [300, 300, 50])
    fit = fit_em(rng.normal(centres, 1).round(), 3, family="normal")
    assert fit.params["sigma"] == pytest.approx(np.sqrt(1 + 1 / 12), abs=0.3)
