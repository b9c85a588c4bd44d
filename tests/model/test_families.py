"""One suite for all families, and then what is particular to each."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import ppl_em
from ppl_em.bayes.density import Density
from ppl_em.em.step import log_likelihood
from ppl_em.methods.map import find_map
from ppl_em.model.parameters import select
from ppl_em.model.specify import specify

ITEMS = [[0.1, 0.2, 0.8, 0.3, 0.1], [0.9, 0.8, 0.2, 0.9, 0.7]]
CASES = {
    "binomial": ("binomial", {"p": [0.2, 0.7]}, "p=Beta(2,3)"),
    "poisson": ("poisson", {"rate": [1.0, 8.0]}, "rate=Gamma(3,0.5)"),
    "normal": (
        "normal",
        {"mu": [0.0, 5.0], "sigma": [1.0, 0.5]},
        "mu,sigma=NormalInverseGamma(1,0.1,2,3)",
    ),
    "shared": (
        ppl_em.Normal(True),
        {"mu": [0.0, 5.0], "sigma": [1.0, 1.0]},
        "mu=NormalInverseGamma(1,0.1,2,3)",
    ),
    "latent-class": ("latent-class", {"p": ITEMS}, "p=Beta(2,3)"),
}
every_family = pytest.mark.parametrize("case", CASES)


def simulated(case, trials, seed=0):
    family, params, prior = CASES[case]
    truth = {"weights": [0.35, 0.65], **params}
    sizes = np.random.default_rng(seed).integers(5, 15, trials)
    data = ppl_em.simulate(
        truth, trials, family=family, flips=sizes, exposure=sizes / 10, seed=seed
    )
    if case == "latent-class":  # some answers go missing
        rows = data.rows.mask(np.random.default_rng(seed).random(data.rows.shape) < 0.1)
        data = ppl_em.as_data(rows.where(rows.notna().any(axis=1), 1), family)
    return data, family, truth, prior


def scipy_log_likelihood(case, data, params):
    values = data.values[:, None, :]
    if case == "binomial":
        each = stats.binom.pmf(values[..., 0], values[..., 1], params["p"])
    elif case == "poisson":
        each = stats.poisson.pmf(values[..., 0], values[..., 1] * params["rate"])
    elif case == "latent-class":
        each = np.nanprod(stats.bernoulli.pmf(values, params["p"]), axis=-1)
    else:
        each = stats.norm.pdf(values[..., 0], params["mu"], params["sigma"])
    return data.counts @ np.log(each @ params["weights"])


@every_family
@settings(max_examples=8)
@given(trials=st.integers(8, 40), seed=st.integers(0, 1_000), with_prior=st.booleans())
def test_em_climbs_scipys_likelihood(case, trials, seed, with_prior):
    data, family, _, prior = simulated(case, trials, seed)
    fit = ppl_em.fit_em(data, family=family, prior=prior if with_prior else None, starts=6)

    for start in fit.starts:
        assert start.stop == "degenerate" or np.diff(start.path[:, 1]).min() > -1e-10
    assert fit.log_likelihood == pytest.approx(scipy_log_likelihood(case, data, fit.params))


@every_family
@settings(max_examples=6)
@given(trials=st.integers(8, 40), seed=st.integers(0, 1_000), components=st.integers(1, 4))
def test_numpy_and_pymc_densities_agree(case, trials, seed, components):
    data, family, _, prior = simulated(case, trials, seed)
    model = specify(data, components, family=family, prior=[prior, "weights=Dirichlet(2.5)"])
    params = select(model.mixture.draw_prior(model.cells, 1, np.random.default_rng(seed)), 0)
    density = Density(model)

    ours = log_likelihood(model.mixture, model.cells, params) + model.mixture.log_prior(params)
    theirs, _ = density.function(jacobian=False)(density.to_points(params))
    assert theirs == pytest.approx(ours, rel=1e-9)


@every_family
def test_the_three_methods_agree_and_recover_the_truth(case):
    data, family, truth, prior = simulated(case, 400)
    result = ppl_em.compare(data, family=family, prior=prior, bootstrap=0, draws=500)
    by_em = ppl_em.fit_em(data, family=family, prior=prior)
    table = result.summary()
    true = result.mixture.measure({name: np.array(value) for name, value in truth.items()})

    assert result.map.log_posterior == pytest.approx(by_em.log_posterior, abs=1e-7)
    assert_allclose(table["map"], by_em.summary(), atol=1e-5)
    # From a guess that EM has not improved, PyMC's optimiser must get there on its own.
    guess = ppl_em.fit_em(data, family=family, start=truth | {"weights": [0.7, 0.3]}, steps=0)
    alone = find_map(result.model, guess, by_em.params, seed=0)
    assert alone.converged and by_em.log_likelihood > guess.log_likelihood + 10
    assert_allclose(alone.summary(), by_em.summary(), atol=1e-4)
    assert (abs(table["mle"] - true) < 4 * table["mle_se"]).all()
    assert (abs(table["mean"] - true) < 4 * table["sd"]).all()
    assert_allclose(table["sd"], table["mle_se"], rtol=0.35)


@every_family
def test_counts_equal_expanded_rows(case):
    data, family, _, _ = simulated(case, 30)
    counts = np.arange(30) % 4
    table = ppl_em.assess(data.rows.assign(count=counts), family=family)
    rows = ppl_em.assess(data.rows.loc[data.rows.index.repeat(counts)], family=family)

    assert table.data.observations == counts.sum()
    pd.testing.assert_frame_equal(table.summary(), rows.summary())


@every_family
def test_bin_probabilities_match_simulation(case):
    family, params, _ = CASES[case]
    data = ppl_em.simulate({"weights": [0.35, 0.65], **params}, 3_000, family=family)
    predictions = ppl_em.assess(data, family=family).predictions
    expected = predictions.expected["mle"].sum(axis=0)

    assert expected.sum() == pytest.approx(3_000)
    assert (abs(predictions.histogram.observed - expected) < 4 * np.sqrt(expected) + 2).all()


def test_a_spike_is_reported_and_never_offered_as_the_fit():
    result = ppl_em.compare([0, 0, 0, 4, 5, 6, 7], family="normal")

    assert "degenerate" in [finding.code for finding in result.findings]
    assert result.mle.params["sigma"].min() > 1
    assert_allclose(result.map.params["mu"], [0, 5.5], atol=0.1)  # the prior cures it


def test_a_start_that_runs_into_a_spike_says_so():
    fit = ppl_em.fit_em([0, 0, 0, 4, 5, 6, 7], family="normal", start="0.5,0,5,1,1")

    assert (fit.stop, fit.converged) == ("degenerate", False)


def test_the_variance_update_never_lowers_the_likelihood():
    values = [0, 0.2, 0.5, 3, 3.1, 3.6]
    fit = ppl_em.fit_em(values, family="normal", start="0.5,1,2,2,2", steps=200)

    assert np.diff([step.log_likelihood for step in fit.trace]).min() > -1e-12
    assert_allclose(fit.params["sigma"], [np.std(values[:3]), np.std(values[3:])])


def test_equal_values_are_refused():
    with pytest.raises(ppl_em.InputError, match="no spread"):
        ppl_em.fit_em([2.5, 2.5, 2.5], family="normal")


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e8)])
def test_changing_units_changes_nothing_else(scale, shift):
    values = ppl_em.simulate("0.4,0,5,1,1", 80, family="normal").rows["value"]
    first, second = (
        ppl_em.compare(each, family="normal", bootstrap=0, draws=500)
        for each in (values, values * scale + shift)
    )
    scales = np.array([1, 1, scale, scale, scale, scale, scale])
    shifts = np.array([0, 0, shift, shift, 0, 0, shift])
    before, after = first.summary(), second.summary()

    for column in ("mle", "map", "mle_lower", "mle_upper"):
        assert_allclose((after[column] - shifts) / scales, before[column], atol=1e-4)
    assert (abs((after["mean"] - shifts) / scales - before["mean"]) < 6 * before["mcse"]).all()
    assert first.findings == second.findings == ()


def test_rounded_values_fit_like_exact_ones():
    values = ppl_em.simulate("0.4,50,80,6,6", 500, family="normal").rows["value"]
    exact, rounded = (ppl_em.assess(each, family="normal") for each in (values, values.round()))

    assert_allclose(rounded.summary()["mle"], exact.summary()["mle"], atol=0.1)
    assert not rounded.findings


def test_classes_with_equal_means_are_matched_and_not_sorted():
    p = [[0.9, 0.9, 0.1, 0.1], [0.1, 0.1, 0.9, 0.9]]
    data = ppl_em.simulate({"weights": [0.5, 0.5], "p": p}, 300, family="latent-class")

    assert ppl_em.compare(data, bootstrap=0, draws=500).summary()["sd"].max() < 0.05


@pytest.mark.parametrize(
    ("items", "classes", "needed"), [(2, 2, 3), (4, 3, 5), (3, 2, None), (5, 3, None)]
)
def test_classes_need_enough_items(items, classes, needed):
    rows = np.random.default_rng(0).integers(2, size=(50, items))
    findings = ppl_em.assess(rows, classes, family="latent-class").findings
    reason = next((each.message for each in findings if each.code == "not_identified"), None)

    assert reason is None if needed is None else f"at least {needed} items" in reason


def test_a_tight_labelled_group_is_no_spike():
    values = [5, 5.1, 5.2, 4.9, 1, 3, 8, 9, 6, 2]
    fit = ppl_em.fit_em({"value": values, "component": list("AAAABBBBBB")}, family="normal")

    assert_allclose(fit.params["sigma"], [np.std(values[:4]), np.std(values[4:])])


def test_an_outlier_never_makes_more_components_fit_worse():
    rng = np.random.default_rng(1)
    values = np.append(np.concatenate([rng.normal(0, 1, 100), rng.normal(10, 1, 100)]).round(2), 60)
    heights = [ppl_em.fit_em(values, k, family="normal").log_likelihood for k in (1, 2, 3, 4)]

    assert np.diff(heights).min() > -1e-6


def test_normals_with_one_mean_are_told_apart_by_their_spread():
    data = ppl_em.simulate("0.5,0,0,1,6", 300, family="normal")
    table = ppl_em.compare(data, bootstrap=0).summary().loc[["sigma[1]", "sigma[2]"]]

    assert_allclose(np.sort(table["mean"]), [1, 6], rtol=0.25)
    assert_allclose(table["mean"], table["mle"], rtol=0.1)
