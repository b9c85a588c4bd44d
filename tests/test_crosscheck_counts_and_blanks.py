"""A slice of the cross-check of negative binomials, extra zeros and blanks."""

from dataclasses import replace

import pytest

from benchmarks.crosscheck import blanks, counts
from benchmarks.crosscheck.command import SEED, run_problem


@pytest.mark.parametrize(
    "number", [*range(counts.FIRST, counts.FIRST + 4), blanks.FIRST, blanks.FIRST + 1]
)
def test_the_first_problems_have_no_miss(number):
    assert run_problem(SEED, number, posterior=False)[1] == {"mle": []}


@pytest.mark.parametrize("kind", [counts, blanks])
def test_a_likelihood_that_is_too_low_is_noticed(kind):
    problem = kind.draw_problem(SEED, kind.FIRST + 1)
    fit = kind.answer(problem)["fit"]
    wrong = {"fit": replace(fit, log_likelihood=fit.log_likelihood - 50)}
    assert {check for check, _ in kind.check(problem, wrong)} == {"reported", "mle"}
