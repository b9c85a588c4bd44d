import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import digamma, softmax

import ppl_em

COINS = ppl_em.example("do-batzoglou")


def test_a_step_of_hard_em(run):
    options = ("--start", "0.5,0.6,0.5", "--fix", "weights", "--methods")
    status, out, _ = run("step", "do-batzoglou", *options, "hard-em")
    assert status == 0
    assert "p_1 = 24/(24 + 6) = 0.8" in out
    assert "p_2 = 9/(9 + 11) = 0.45" in out
    status, _, error = run("step", "do-batzoglou", *options, "vb,hard-em")
    assert status == 2
    assert "one method" in error


def test_a_step_of_vb():
    step = ppl_em.worked_step(COINS, start=[0.5, 0.6, 0.5], methods="vb")
    heads = np.array([5, 9, 8, 4, 7])
    first = softmax(stats.binom.logpmf(heads[:, None], 10, [0.6, 0.5]), axis=1)
    alpha, a, b = 1 + np.array([np.ones(5), heads, 10 - heads]) @ first
    logs = np.outer(heads, digamma(a)) + np.outer(10 - heads, digamma(b)) - 10 * digamma(a + b)
    second = softmax(logs + digamma(alpha), axis=1)
    assert_allclose(step.responsibilities, second)
    assert f"{1 + heads @ second[:, 0]:.3f}" in step.text()
    assert f"{1 + heads @ second[:, 0]:.3f}" not in step.text(answers=False)
    late = ppl_em.worked_step(COINS, start=[0.5, 0.6, 0.5], methods="vb", step=300)
    assert late.objectives[0] == pytest.approx(-13.525639, abs=1e-6)


def test_a_step_with_covariates_is_refused():
    with pytest.raises(ppl_em.InputError, match="without covariates"):
        ppl_em.worked_step(ppl_em.example("betablocker"), shared="treatment")
