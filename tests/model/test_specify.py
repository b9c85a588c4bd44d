import numpy as np
import pytest
from numpy.testing import assert_allclose

import ppl_em
from ppl_em.model.identifiability import rank_test
from ppl_em.model.specify import specify

DATA = ppl_em.example("do-batzoglou")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prior": "p=Beta(0,1)"}, r"prior for p: a in Beta\(a, b\) must be above 0"),
        ({"prior": "p=Beta(1,nan)"}, "b in Beta"),
        ({"prior": "p=Gamma(1,1)"}, "expected Beta"),
        ({"prior": "q=Beta(1,1)"}, "the parameters are weights, p"),
        ({"prior": "weights=Dirichlet(1,2,3)"}, "expected Dirichlet"),
        ({"prior": "p[3]=Beta(1,1)"}, "component '3'"),
        ({"prior": "Beta"}, "cannot read"),
        ({"prior": "p=Beta(0.5,0.5)"}, "no finite MAP"),
        ({"start": "0.5,0.5"}, "has 2 numbers, but K = 2 takes 3"),
        ({"start": "1.5,0.5,0.5"}, "weights must be above 0"),
        ({"start": "0.5,0.5,1.2"}, "1.2 is not a possible value of p"),
        ({"start": "a,b,c"}, "'a' is not a number"),
        ({"fix": "p"}, "needs --start"),
        ({"fix": "colour"}, "cannot fix"),
        ({"fix": ["p", "weights"], "start": "0.5,0.2,0.8"}, "nothing to fit"),
        ({"components": 0}, "from 1 to 50"),
        ({"components": 10**9}, "from 1 to 50"),
        ({"starts": 10**9}, "starts must be"),
        ({"seed": -1}, "seed must be"),
        ({"family": "cauchy"}, "unknown family"),
        ({"stop": "never"}, "unknown stopping rule"),
    ],
)
def test_bad_options_are_refused_with_their_cause(options, cause):
    with pytest.raises(ppl_em.InputError, match=cause):
        ppl_em.fit_em(DATA, **options)


def test_a_start_sets_the_number_of_components_and_may_use_fractions():
    assert_allclose(
        specify(DATA, start="1/3,1/2,0.1,0.2,0.3").start["weights"], [1 / 3, 1 / 2, 1 / 6]
    )


def test_an_unbounded_prior_has_a_mode_once_the_data_tame_it():
    fit = ppl_em.fit_em(ppl_em.coins([3], flips=4), 1, prior="p=Beta(0.5,0.5)")

    assert fit.params["p"] == pytest.approx([2.5 / 3])


@pytest.mark.parametrize(
    ("flips", "components", "options", "labels", "identified"),
    [
        (2, 2, {}, None, False),
        (3, 2, {}, None, True),
        (4, 3, {}, None, False),
        (5, 3, {}, None, True),
        (2, 2, {"fix": "weights"}, None, True),
        (1, 2, {"fix": "weights"}, None, False),
        (1, 2, {"fix": "p", "start": "0.5,0.2,0.8"}, None, True),
        (1, 2, {}, ["A", "B", None], True),
    ],
)
def test_k_coins_need_2k_minus_1_flips_unless_something_is_known(
    flips, components, options, labels, identified
):
    model = specify(ppl_em.coins([0, 1, 1], flips, labels=labels), components, **options)

    assert (rank_test(model.mixture, model.cells) is None) == identified


def test_the_simulator_is_seeded_and_has_the_right_moments():
    first, again, other = (
        ppl_em.simulate("0.25,0.2,0.6", 20_000, labels=True, seed=s).rows for s in (1, 1, 2)
    )
    means = first.groupby("component")["heads"].mean()

    assert first.equals(again) and not first.equals(other)
    assert_allclose(means, [2, 6], atol=4 * np.sqrt(1.6 / 5_000))
    assert (first["component"] == 1).mean() == pytest.approx(0.25, abs=4 * np.sqrt(0.1875 / 20_000))


def test_no_prior_is_dropped_in_silence():
    prior = specify(DATA, prior=["p[1]=Beta(8,2)", "p=Beta(3,3)"]).mixture.prior
    assert_allclose(prior.components.a, [8, 3])
    for twice in (["p=Beta(2,2)", "p = Beta(3,3)"], ["p[1]=Beta(2,2)", "p[1]~Beta(3,3)"]):
        with pytest.raises(ppl_em.InputError, match="set the same prior"):
            specify(DATA, prior=twice)
    with pytest.raises(ppl_em.InputError, match="set the same prior"):
        joint = ["mu,sigma=NormalGamma(0,1,1,1)", "sigma=NormalGamma(0,1,2,2)"]
        specify([1.0, 2.5, 4.0], family="normal", prior=joint)
