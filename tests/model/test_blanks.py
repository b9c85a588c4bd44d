"""Blanks in several Normal columns, against SciPy's density of the values that are there."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import ppl_em
from ppl_em.model.information import directions


def with_blanks(seed, rows=120, columns=3, share=0.2):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, columns)) @ (np.eye(columns) + 0.4)
    values[: rows // 3] += 6
    blank = rng.random(values.shape) < share
    blank[np.arange(rows), rng.integers(columns, size=rows)] = False
    return np.where(blank, np.nan, values)


def log_joint(values, weights, mu, cov):
    found = np.empty((len(values), len(weights)))
    for there in np.unique(~np.isnan(values), axis=0):
        rows = (~np.isnan(values) == there).all(axis=1)
        for k, weight in enumerate(weights):
            normal = stats.multivariate_normal(mu[k, there], cov[k][np.ix_(there, there)])
            found[rows, k] = np.log(weight) + normal.logpdf(values[rows][:, there])
    return found


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_the_fit_is_a_maximum_with_the_right_curvature(covariance):
    values = with_blanks(0)
    fit = ppl_em.fit_em(values, family="normal", covariance=covariance)
    packing, point = fit.model.mixture.packing, fit.model.mixture.packing.pack(fit.params)

    def at(step):
        return special.logsumexp(log_joint(values, **packing.unpack(point + step)), axis=1).sum()

    assert fit.converged
    assert_allclose(fit.log_likelihood, at(0))
    assert_allclose(
        fit.responsibilities, special.softmax(log_joint(values, **fit.params), 1), atol=1e-9
    )
    moves = directions(fit.model.mixture, fit.model.cells, fit.params)
    precision = np.linalg.pinv(fit.covariance.to_numpy()[:-1, :-1], rcond=1e-10)
    for step in 1e-4 * np.random.default_rng(1).normal(size=(5, moves.shape[1])) @ moves.T:
        assert abs(at(step) - at(-step)) < 1e-7
        assert_allclose(2 * at(0) - at(step) - at(-step), step @ precision @ step, rtol=1e-3)


def test_a_far_offset_changes_nothing():
    near, far = (ppl_em.fit_em(with_blanks(1) + offset, family="normal") for offset in (0, 1e8))

    assert_allclose(far.log_likelihood, near.log_likelihood, atol=1e-4)


def test_a_fit_to_whole_rows_scores_rows_with_blanks():
    values = with_blanks(2)
    fit = ppl_em.fit_em(values[~np.isnan(values).any(axis=1)], family="normal")

    expected = special.softmax(log_joint(values, **fit.params), axis=1)
    assert_allclose(fit.memberships(values), expected, atol=1e-9)


def test_methods_that_need_whole_rows_say_so():
    with pytest.raises(ppl_em.InputError, match="no blanks"):
        ppl_em.fit_vb(ppl_em.as_data(with_blanks(3), "normal"))


@pytest.mark.parametrize(
    ("blank", "message"),
    [
        (np.s_[4], "row 5.*no other measurement"),
        (np.s_[np.arange(120), np.arange(120) % 2], "no row has both 'a', 'b'"),
    ],
)
def test_blanks_that_leave_nothing_to_learn_from_are_refused(blank, message):
    values = with_blanks(4, share=0)
    values[blank] = np.nan

    with pytest.raises(ppl_em.InputError, match=message):
        ppl_em.fit_em(pd.DataFrame(values, columns=[*"abc"]), family="normal")


def test_blanks_that_depend_on_another_column_of_rounded_values_are_no_poor_fit():
    values = (3 * with_blanks(5, rows=600, share=0)).round()
    values[values[:, 1] > np.median(values[:200, 1]), 0] = np.nan  # the top of one cluster

    assert not ppl_em.assess(values, family="normal").findings


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_a_cluster_that_lacks_a_column_may_not_shrink_onto_a_stray_value(covariance):
    rng = np.random.default_rng(2)
    far = rng.random(200) < 0.4
    values = rng.normal(size=(200, 2)) + 6 * far[:, None]
    values[far, 1] = np.nan

    result = ppl_em.assess(values, 2, family="normal", covariance=covariance)

    assert "degenerate" in [each.code for each in result.findings]
