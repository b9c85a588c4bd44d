import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans

import ppl_em
from ppl_em import coins, example


def hard_em(data, components=None, **options):
    return ppl_em.compare(data, components, methods="hard-em", **options)


def test_do_and_batzoglou_end_at_the_estimates_that_the_true_coins_give():
    result = hard_em(example("do-batzoglou"), start=[0.5, 0.6, 0.5], fix="weights")
    assert_allclose(result.fits["hard_em"].params["p"], [24 / 30, 9 / 20])


def test_it_finds_the_best_split_of_a_histogram():
    """The values are from trying every split."""
    counts = [9, 18, 26, 20, 15, 4, 22, 30, 44, 53, 39, 15, 5]
    found = hard_em(coins(np.repeat(np.arange(13), counts), 12)).to_json()["hard_em"]
    assert_allclose([found["weights"][0], *found["p"]], [0.293333, 0.179924, 0.709906], atol=1e-6)
    assert found["classification_log_likelihood"] == pytest.approx(-719.991774, abs=1e-6)


def test_a_coin_with_no_trials_stays_where_it_was_and_may_win_some_later():
    """The first coin takes the 4, moves to 7/40, and then loses the 4 to the second."""
    start = {"weights": [0.4, 0.2, 0.4], "p": [0.4, 0.45, 0.9]}
    result = hard_em(coins([1, 1, 1, 4, 9, 9], 10), start=start, fix="weights")
    assert_allclose(result.fits["hard_em"].params["p"], [3 / 30, 4 / 10, 18 / 20])


@pytest.mark.parametrize("seed", range(3))
def test_equal_weights_and_one_variance_make_it_k_means(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.choice([0, 2, 5], 200), 1)
    centres = np.sort(values[:3])
    start = {"weights": [1 / 3] * 3, "mu": centres, "sigma": [1] * 3}
    family = ppl_em.Normal(shared_variance=True)
    ours = hard_em(values, family=family, start=start, fix="weights").fits["hard_em"]
    theirs = KMeans(3, init=centres[:, None], n_init=1, tol=0).fit(values[:, None])
    assert_allclose(ours.params["mu"], theirs.cluster_centers_[:, 0])
    assert_allclose(ours.params["sigma"] ** 2, theirs.inertia_ / 200)
