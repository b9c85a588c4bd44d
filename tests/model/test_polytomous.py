"""Items with any answers, against poLCA's published fits and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln

import ppl_em

GSS = ppl_em.example("gss82")


@pytest.mark.parametrize(
    ("classes", "expected", "dimension"), [(2, -2783.26801, 13), (3, -2754.5454, 20)]
)
def test_the_fits_in_polcas_manual(classes, expected, dimension):
    fit = ppl_em.fit_em(GSS, classes)

    assert fit.log_likelihood == pytest.approx(expected, abs=1e-4)
    assert fit.model.mixture.dimension == dimension


def test_one_class_is_a_multinomial_for_each_item():
    frame = pd.DataFrame({"a": [1] * 5 + [2] * 3 + [3] * 2, "b": [1, 1, 2, 2, 2, 2, 3, 3, 3, None]})
    result = ppl_em.compare(
        frame, 1, family="latent-class", prior="p=Dirichlet(2)", methods="mle,vb"
    )
    table, counts = result.summary().iloc[1:7], np.array([[5, 3, 2], [2, 4, 3]])
    n = counts.sum(axis=1, keepdims=True)
    evidence = (gammaln(counts + 2) - gammaln(2)).sum() - (gammaln(n + 6) - gammaln(6)).sum()

    assert_allclose(table["mle"], (counts / n).ravel())
    assert_allclose(table["mle_se"], np.sqrt(counts * (n - counts) / n**3).ravel())
    assert_allclose(table["vb_sd"], np.sqrt([stats.dirichlet.var(x + 2) for x in counts]).ravel())
    assert result.to_json()["vb"]["elbo"] == pytest.approx(evidence)
    # A profile limit is where the binomial deviance of that answer reaches 3.84.
    limits = table[["mle_lower", "mle_upper"]].iloc[0]
    drop = stats.binom.logpmf(5, 10, 0.5) - stats.binom.logpmf(5, 10, limits)
    assert_allclose(2 * drop, stats.chi2.ppf(0.95, 1), atol=0.02)


def test_two_items_cannot_tell_two_classes_apart():
    truth = "0.4, .7,.2, .6,.3, .1,.2, .2,.2"
    data = ppl_em.simulate(truth, 2_000, family="latent-class", answers="3,3")

    assert set(data.rows.to_numpy().ravel()) == {1, 2, 3}
    assert "not_identified" in [finding.code for finding in ppl_em.assess(data).findings]


def test_a_start_must_be_probabilities():
    with pytest.raises(ppl_em.InputError, match="not a possible value of p"):
        ppl_em.fit_em(GSS, 1, start="0.7,0.7, 0.5, 0.5, 0.2,0.2")


def test_the_results_are_saved_whole(tmp_path):
    result = ppl_em.compare(GSS, methods="mle,vb")
    loaded = ppl_em.load(result.save(tmp_path, report=False))

    assert loaded.to_json() == result.to_json()
    assert loaded.mixture.family == result.mixture.family


def test_a_second_maximum_lies_within_the_intervals_and_the_chains_agree():
    result = ppl_em.compare(GSS, 3, methods="mle,posterior", bootstrap=0)
    best, second = result.mle.optima[:2]
    smallest = result.uncertainty.default.lower[:3].min()

    assert best.objective - second.objective < stats.chi2.ppf(0.95, 1) / 2
    assert smallest < second.params["weights"].min()  # Wald's would start above it, at 0.10
    assert result.draws.converged


def test_a_chance_within_its_error_of_zero_gets_no_logit_interval():
    """One would reach 0.68 here, where the profile ends at 0.16."""
    table = ppl_em.assess("gss82", prior="p=Dirichlet(1)").summary()
    small = table[table["map"] < 0.05]
    assert small["map_upper"].isna().any() and not (small["map_upper"] > 0.4).any()
