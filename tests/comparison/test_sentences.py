from dataclasses import replace
from itertools import compress

import numpy as np
import pymc as pm

import ppl_em
from ppl_em.comparison.effects import written
from ppl_em.comparison.explain import explain
from ppl_em.comparison.simplexes import complements, simplex_of
from ppl_em.model.specify import specify


def test_only_the_second_of_two_chances_is_a_complement():
    mixture = specify(ppl_em.example("gss82"), 2).mixture
    assert [*compress(mixture.quantities, complements(mixture))] == [
        "weights[2]",
        "p[1, accuracy=Not true]",
        "p[1, understanding=Good]",
        "p[2, accuracy=Not true]",
        "p[2, understanding=Good]",
    ]
    sizes = np.unique(simplex_of(mixture), return_counts=True)[1]
    assert [*sizes] == [2, 3, 2, 2, 3, 3, 2, 2, 3, 1]


def test_a_weight_for_each_of_two_groups_is_no_complement():
    counts, group = np.array([0, 0, 0, 2, 3, 0, 4, 5]), np.arange(8) % 2
    with pm.Model() as model:
        psi, mu = pm.Beta("psi", 1, 1, shape=2), pm.Gamma("mu", 2, 1)
        pm.ZeroInflatedPoisson("counts", psi[group], mu, observed=counts)
    assert not complements(ppl_em.fit_em(model).model.mixture).any()


def test_the_means_of_several_columns_follow_the_columns_names():
    opening = ppl_em.assess(ppl_em.example("faithful")).explanation[0]
    assert "a mean (eruptions, waiting) of (2.04, 54.5) for 36% of the eruptions" in opening


def test_an_effect_and_its_limits_keep_their_figures():
    assert written(np.array([0.7724, 0.7001, 0.8521])) == ("0.772", "0.700 to 0.852")
    assert written(np.array([1.5, -0.05, 120])) == ("1.50", "−0.0500 to 120")


def test_the_mass_that_is_quoted_is_that_of_the_maps_own_mode():
    """The highest mode may be a light one, as with three classes of gss82."""
    result = ppl_em.compare(ppl_em.example("do-batzoglou"), bootstrap=0)
    draws = replace(result.draws, mode_masses=np.array([0.11, 0.32, 0.57]))
    told = explain(replace(result, fits=result.fits | {"posterior": draws}))
    assert "the MAP is in the highest, which holds 11% of the mass" in told[2]
