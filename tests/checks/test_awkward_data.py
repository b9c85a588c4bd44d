"""Stray values, tight clusters, dependent items, and the sentences about them."""

import numpy as np
import pytest
from scipy import stats

import ppl_em
from ppl_em import assess, compare, example


def findings(result):
    return {finding.code: finding.message for finding in result.findings}


def two_clusters(gap=6.0, size=100, seed=0):
    return np.random.default_rng(seed).normal([[0], [gap]], 1, (2, size)).ravel()


@pytest.mark.parametrize(
    ("gap", "strays"),
    [(6, [999]), (6, [-99]), (6, [25]), (6, [999] * 4), (6, [-999, 9999]), (1000, [500])],
)
def test_a_stray_value_is_named_and_the_other_rows_choose(gap, strays):
    values = np.insert(two_clusters(gap), 17, strays)
    message = findings(assess(values, family="normal"))["outlier"]
    choice = ppl_em.choose(values, family="normal")

    assert f"value {strays[0]} in data row{'s' * (len(strays) > 2)} 18" in message
    assert choice.best == 2 and "The other rows support 2 components" in choice.reason


def test_a_misfit_beside_an_outlier_is_not_put_down_to_too_few_components():
    found = assess(np.append(two_clusters(), 999), family="normal").findings

    assert "outliers first" in next(each for each in found if each.code == "poor_fit").advice


def test_a_stray_count_is_named_too():
    counts = [*np.random.default_rng(0).poisson([[2], [15]], (2, 50)).ravel(), 9_999]

    assert "9999 in data row 101" in findings(assess(counts, family="poisson"))["outlier"]


def test_clean_data_and_small_real_groups_hold_no_outlier():
    sets = [two_clusters(size=size, seed=seed) for size in (8, 60) for seed in range(15)]

    assert not any("outlier" in findings(assess(each, family="normal")) for each in sets)
    assert "outlier" not in findings(assess(example("galaxies"), 3))


def test_compare_names_a_stray_value_first():
    result = compare(np.append(two_clusters(), 999), family="normal", bootstrap=0)

    assert "999" in result.findings[0].message
    assert result.map.params["mu"].max() == pytest.approx(999, abs=1)


@pytest.mark.parametrize(
    ("size", "centre", "sigma"), [(20, 100, 0.01), (10, -60, 1e-5), (30, 3, 0.02), (20, 60, 1.5)]
)
def test_the_default_prior_does_not_swamp_a_tight_cluster(size, centre, sigma):
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(0, 10, 180), rng.normal(centre, sigma, size))
    table = compare(values, family="normal", bootstrap=0).summary()

    assert table.loc[["sigma[1]", "sigma[2]"], "mle"].min() == pytest.approx(sigma, rel=0.5)
    assert ((table["lower"] < table["mle"]) & (table["mle"] < table["upper"])).all()


@pytest.mark.parametrize("seed", range(4))
def test_dependent_items_are_named_even_where_the_classes_absorb_them(seed):
    rng = np.random.default_rng(seed)
    rows = rng.random((1_000, 6)) < rng.choice([0.25, 0.75], (1_000, 1))
    rows[:, 1] = np.where(rng.random(1_000) < 0.7, rows[:, 0], rows[:, 1])
    rows[:, 3] = np.where(rng.random(1_000) < 0.6, ~rows[:, 2], rows[:, 3])
    result = assess(dict(zip("ABCDEF", rows.T.astype(int), strict=True)), family="latent-class")
    message = findings(result)["poor_fit"]

    patterns, counts = np.unique(rows, axis=0, return_counts=True)
    p = result.mle.params["p"]
    chances = stats.bernoulli.pmf(patterns[:, None], p).prod(axis=-1) @ result.mle.weights
    g_squared = 2 * counts @ np.log(counts / (1_000 * chances))
    assert f"G² = {g_squared:.0f} on 50 degrees" in message
    assert "(A, B)" in message and "(C, D)" in message and message.count("(") == 3


def test_a_map_that_the_prior_collapses_is_said_to_be_so():
    result = compare(example("do-batzoglou"), prior="p=Beta(10,10)", bootstrap=0)

    assert "has collapsed" in findings(result)["collapsed"]


def test_an_offset_changes_no_error_and_no_finding():
    plain, offset = (assess(two_clusters() + shift, family="normal") for shift in (0, 1.7e12))

    assert not offset.findings
    errors = plain.uncertainty.standard_errors
    assert offset.uncertainty.standard_errors == pytest.approx(errors, rel=0.01)


def test_an_offset_changes_no_posterior_mean_and_brings_no_finding():
    plain, offset = (
        compare(two_clusters() + shift, family="normal", bootstrap=0) for shift in (0, 1.7e12)
    )
    shift = 1.7e12 * plain.summary().index.str.match("mu|overall")
    first, second = plain.draws.columns, offset.draws.columns

    assert not offset.findings
    assert (abs(second["mean"] - shift - first["mean"]) < 0.1 * first["sd"]).all()
    assert second["sd"] == pytest.approx(first["sd"], rel=0.08)
    assert (abs(offset.pulls[0].mean - second["mean"]) < 0.02 * first["sd"]).all()
    assert "1,700,000,000,000.08" in str(offset)


def test_the_mle_is_refitted_when_the_map_search_finds_a_higher_likelihood():
    data = ppl_em.coins([2, 3, 2, 10, 11, 10, 10, 18, 19], 20)
    seeds = [s for s in range(12) if ppl_em.fit_em(data, starts=1, seed=s).log_likelihood < -31]

    assert seeds
    for analyse in (assess, compare):
        result = analyse(data, starts=1, seed=seeds[0], bootstrap=0)
        assert result.mle.log_likelihood == pytest.approx(-30.847994, abs=1e-6)


def test_a_ridge_that_ends_on_the_boundary_is_weak_identification():
    data = ppl_em.coins([2, 0, 1, 2], [3, 2, 2, 2], counts=[1, 3_400, 3_200, 3_400])

    # With labels, 2 × 1.96 × √(0.265 × 0.735 / 10,001).
    assert "only 0.017 wide" in findings(assess(data))["weakly_identified"]


def test_what_is_determined_is_called_by_its_column():
    result = assess({"smokes": [0, 1, 1, 0, 1], "drinks": [0, 1, 0, 0, 1]}, family="latent-class")

    assert "chance of yes on smokes is 0.6" in findings(result)["not_identified"]
