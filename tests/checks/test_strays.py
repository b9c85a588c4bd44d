"""Stray values in small, repeated and unequally exposed data, and what `choose` makes of them."""

import numpy as np
import pytest

import ppl_em
from ppl_em.checks.outliers import find_outliers
from ppl_em.model.specify import specify


def clusters(rows, seed=0):
    return np.random.default_rng(seed).normal([[0], [6]], 1, (2, rows // 2)).ravel()


def exposed(seed):
    rng = np.random.default_rng(seed)
    exposure = np.exp(rng.uniform(np.log(0.01), np.log(100), 200))
    return {"events": rng.poisson(rng.choice([2, 12], 200) * exposure), "exposure": exposure}


def stray_rows(data, family, components=2):
    found = find_outliers(specify(data, components, family=family), seed=0)
    return found.rows.tolist() if found else []


@pytest.mark.parametrize(
    ("others", "strays", "family"),
    [
        ([1.1, 1.3, 0.9, 1.0, 5.1, 5.3, 4.8, 5.0], 1, "normal"),
        (clusters(12), 2, "normal"),
        (clusters(200), 15, "normal"),
        ([1, 2, 1, 3, 12, 14, 11, 13], 1, "poisson"),
        (np.random.default_rng(0).poisson([2, 15] * 100), 15, "poisson"),
    ],
)
def test_a_code_is_named_in_few_rows_and_when_repeated(others, strays, family):
    values = np.append(others, [999] * strays)
    choice = ppl_em.choose(values, 3, family=family, bootstrap=0, loo=False)

    assert stray_rows(values, family) == [*range(len(others), len(values))]
    assert choice.best == 2
    assert choice.reason.count("999") == 1 and "real, small group" in choice.reason
    assert ("are outliers" if strays > 1 else "is an outlier") in choice.reason
    assert "AIC" not in choice.reason  # the table's is that of all the rows


@pytest.mark.parametrize(("events", "exposure"), [(999, 10), (60, 1), (3_000, 50)])
@pytest.mark.parametrize("components", [2, 3])
def test_a_stray_count_is_named_among_unequal_exposures(events, exposure, components):
    data = exposed(seed=1)
    assert stray_rows(data, "poisson", components) == []
    data["events"][7], data["exposure"][7] = events, exposure

    assert stray_rows(data, "poisson", components) == [7]


def test_what_a_component_could_give_is_no_stray():
    zeros = np.append(np.random.default_rng(0).poisson(100, 200), [0] * 15)
    rounded = np.append(clusters(200), [59.9] * 6 + [60] * 18 + [60.1] * 6)

    assert not stray_rows(zeros, "poisson") and not stray_rows(rounded, "normal", 3)
    assert not stray_rows(ppl_em.coins([20, 22, 18, 21, 80], 100), "binomial")
    assert not any(stray_rows(clusters(10, seed), "normal") for seed in range(30))


def test_a_value_too_common_to_be_an_outlier_is_named_as_the_cause_of_spikes():
    values = np.append(clusters(200), [999] * 100)
    choice = ppl_em.choose(values, family="normal", bootstrap=0, loo=False)

    assert "is exactly 999 in 100 rows" in choice.reason
