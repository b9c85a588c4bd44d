from itertools import compress

import numpy as np
import pymc as pm

import ppl_em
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
