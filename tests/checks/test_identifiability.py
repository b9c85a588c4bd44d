from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import ppl_em
from ppl_em import assess, coins
from ppl_em.model.identifiability import along_null_space, rank_test
from ppl_em.model.specify import specify


def findings(result):
    return {finding.code: finding.message for finding in result.findings}


def has_full_rank(data, components, **options):
    model = specify(data, components, **options)
    full = along_null_space(model.mixture, model.cells) is None
    assert full == (rank_test(model.mixture, model.cells) is None)  # which may go by a theorem
    return full


@pytest.mark.parametrize("components", [2, 3, 5, 10, 15])
def test_the_rank_gives_teichers_bound(components):
    flips = 2 * components - 1

    assert has_full_rank(coins([0, 1], flips), components)
    assert not has_full_rank(coins([0, 1], flips - 1), components)


def test_one_long_trial_among_many_short_ones_counts():
    assert has_full_rank(coins([0, 1, 1], [1, 1, 3], counts=[10**6, 10**6, 1]), 2)


@pytest.mark.parametrize("components", [1, 2, 6, 20, 50])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_poisson_and_normal_mixtures_are_identified_in_any_units(components, scale):
    values = np.array([0, 0, 1, 2, 3, 5, 9])

    assert has_full_rank(
        {"value": values, "exposure": scale * np.ones(7)}, components, family="poisson"
    )
    assert has_full_rank(scale * (values + 1e6), components, family="normal")
    assert has_full_rank(scale * values, components, family=ppl_em.Normal(shared_variance=True))


def test_equal_fixed_rates_leave_the_weights_unknown():
    result = assess([1, 2, 3, 4], family="poisson", start="0.3,2,2", fix="rate")

    assert "weights[1] and weights[2]" in findings(result)["not_identified"]


@pytest.mark.parametrize("options", [{}, {"prior": "p=Beta(2,2)"}, {"accelerate": False}])
@pytest.mark.parametrize("start", ["0.3,0.2,0.6", "0.3,0.8,0.3"])
def test_two_maxima_with_one_distribution_are_not_identified(start, options):
    data = coins([0, 1, 2], 2, counts=[3090, 4320, 2590])
    result = assess(data, start=start, fix="weights", **options)
    said = " ".join(result.explanation)

    assert "could determine p[1] and p[2]" in findings(result)["not_identified"]
    assert "prior" in options or ("(0.196, 0.595)" in said and "(0.754, 0.355)" in said)
    assert "prior" in options or "local_optima" not in findings(result)
    assert result.estimate.log_likelihood == pytest.approx(-10753.745023, abs=1e-2)


def test_a_mirror_image_outside_the_range_is_no_rival():
    # The other solution for these two moments is p = (−0.29, 0.56).
    chances = stats.binom.pmf([[0], [1], [2]], 2, [0.9, 0.05]) @ [0.3, 0.7]
    data = coins([0, 1, 2], 2, counts=np.round(10_000 * chances))

    assert "not_identified" not in findings(assess(data, start="0.3,0.8,0.1", fix="weights"))


def answers(items, answered, rng, classes=3):
    p = rng.permuted(np.tile(np.linspace(0.1, 0.9, classes)[:, None], items), axis=0)
    rows = (rng.random((3_000, items)) < p[rng.integers(classes, size=3_000)]).astype(float)
    asked = np.array([np.isin(range(items), c) for c in combinations(range(items), answered)])
    return np.where(asked[rng.integers(len(asked), size=len(rows))], rows, np.nan)


def test_rows_that_answer_different_items_add_up():
    rng = np.random.default_rng(0)
    rows = answers(8, 4, rng)

    assert "not_identified" not in findings(assess(rows, 3, family="latent-class"))
    assert ppl_em.choose(rows, 4, family="latent-class", loo=False, bootstrap=0).best == 3
    # Pairs reveal only covariances, however many there are.
    assert not has_full_rank(answers(8, 2, rng), 2, family="latent-class")


def test_an_item_that_everyone_answers_alike_does_not_count():
    rows = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]).repeat([40, 10, 15, 35], axis=0)

    assert "not_identified" in findings(assess(rows, 2, family="latent-class"))


def test_a_labelled_coin_is_determined_while_the_others_are_not():
    labels = ["A", "A", "A", None, None]
    data = coins([9, 8, 9, 1, 0], [10, 10, 10, 1, 1], counts=[1, 1, 1, 400, 600], labels=labels)
    result = assess(data, 3)
    table = result.summary()

    assert list(findings(result)) == ["not_identified"]
    assert list(table["mle_lower"].dropna().index) == ["weights[A]", "p[A]", "overall"]
    assert table.at["p[A]", "mle_lower"] < 26 / 30 < table.at["p[A]", "mle_upper"]
    assert list(result.uncertainty.determined) == ["overall chance of heads"]


def test_a_printed_fit_shows_what_is_wrong():
    assert "not identified" in repr(ppl_em.fit_em(ppl_em.example("three-coins")))
    assert "ended on a spike" in repr(ppl_em.fit_em([0, 0, 0, 4, 5, 6, 7], family="normal"))
    assert "redundant" in repr(ppl_em.fit_em(ppl_em.example("three-flips")))
    assert "boundary" in repr(ppl_em.fit_em(ppl_em.example("collins")))
    assert len(repr(ppl_em.fit_em(coins([1, 2, 8, 9], 10))).splitlines()) == 6
