import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ppl_em
from ppl_em import InputError
from ppl_em.data.collinear import refuse_collinear_columns
from ppl_em.model.specify import specify

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc"))


def test_a_file_a_frame_and_an_array_agree():
    text = io.StringIO(FRAME.assign(other=1).to_csv(index=False))
    data = ppl_em.read(text, "normal", columns={"value": "a,b,c"})
    assert data.columns == ("a", "b", "c")
    for each in (data, ppl_em.as_data(FRAME, "normal"), ppl_em.as_data(FRAME.values, "normal")):
        assert_allclose(each.by_observation(), FRAME)


@pytest.mark.parametrize(("decimals", "most"), [(8, 20_000), (0, 100)])
def test_a_long_table_is_copied_and_gathered_only_if_rows_repeat(decimals, most):
    rows = np.random.default_rng(1).normal(size=(20_000, 2)).round(decimals)
    data, kept = ppl_em.as_data(rows, "normal"), rows.copy()
    rows[:] = 0
    assert_array_equal(data.by_observation(), kept)
    assert_array_equal(data.rows, kept)
    assert data.observations == 20_000 and len(data.counts) <= most


def test_a_column_that_varies_in_one_row_of_many_is_not_constant():
    rows = np.random.default_rng(1).normal(size=(20_000, 2)) * [1, 0]
    rows[1, 1] = 1
    refuse_collinear_columns(data := ppl_em.as_data(rows, "normal"))
    assert data.observations == 20_000


def test_units_and_origins_do_not_make_columns_collinear():
    model = specify(FRAME * [1e-90, 1, 1e90] + [0, 1e9, 0], family="normal")
    assert len(model.data.columns) == 3


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(d=0.1), "same value in 'd';"),
        (FRAME.assign(d=np.inf), "row 1: column 'd' holds 'inf'"),
        (FRAME.assign(day=range(30)), "--column value="),
        (np.random.default_rng(0).normal(size=(60, 51)), "51 columns, and the limit is 50"),
    ],
)
def test_refusals(frame, message):
    with pytest.raises(InputError, match=message):
        ppl_em.as_data(frame, "normal")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(d=1e6 * FRAME.a - FRAME.c * 3e6 + 32), "'a', 'c', 'd' are collinear"),
        (pd.DataFrame(np.random.default_rng(0).normal(size=(8, 12))), "more rows than columns"),
    ],
)
def test_only_correlations_need_columns_that_vary_freely(frame, message):
    for covariance in ("full", "tied"):
        with pytest.raises(InputError, match=f"{message}.*--covariance diag"):
            ppl_em.fit_em(frame, 1, family="normal", covariance=covariance)
    variances = frame.var(ddof=0)
    for covariance, variance in [("diag", variances), ("spherical", variances.mean())]:
        fit = ppl_em.fit_em(frame, 1, family="normal", covariance=covariance)
        expected = stats.norm.logpdf(frame, frame.mean(), np.sqrt(variance)).sum()
        assert fit.log_likelihood == pytest.approx(expected)


def test_rounding_far_from_the_origin_does_not_hide_a_relation():
    with pytest.raises(InputError, match="'a', 'd' are collinear"):
        specify(FRAME.assign(d=FRAME.a + 1e12), family="normal")


def test_an_empty_column_is_named(read_text):
    with pytest.raises(InputError, match="'b' is empty"):
        read_text("a,b\n1.5,\n2.5,\n", "normal", columns={"value": "a,b"})
