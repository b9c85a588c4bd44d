"""A slice of the cross-check, and checks on the cross-check itself."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from benchmarks.crosscheck.command import SEED, crosscheck, run_problem
from benchmarks.crosscheck.exact import exact_draws
from benchmarks.crosscheck.families import Binomial, Normal, Poisson
from benchmarks.crosscheck.judging import misses
from benchmarks.crosscheck.maxima import direct, leads_to_spike, objective, plain_em
from benchmarks.crosscheck.methods import METHODS
from benchmarks.crosscheck.problems import Prior, Problem, draw_problem


def problem_of(family, rows, prior=None, fix=(), **truth):
    truth = {name: np.array(value, float) for name, value in truth.items()}
    counts, labels = np.ones(len(rows), int), np.full(len(rows), -1)
    prior = prior and Prior(*(np.array(each, float) for each in prior))
    fixed = {name: truth[name] for name in fix}
    rows = np.array(rows, float)
    return Problem(1, (), family, rows, counts, labels, truth, fixed, False, prior, True)


@pytest.mark.parametrize("number", range(1, 11))
def test_the_first_problems_have_no_fault(number):
    _, by_method = run_problem(SEED, number, posterior=True)
    assert not [miss for each in by_method.values() for miss in each if miss.fault]


@pytest.mark.parametrize("which", [(1067108140, 151), (2397312257, 41)], ids=["rare", "close"])
def test_vb_finds_a_maximum_that_its_sketch_cannot_judge(which):
    problem, method = draw_problem(*which), METHODS["vb"]
    assert not [*method.check(problem, method.answer(problem))]


TWO_COINS = problem_of(
    Binomial(),
    [[1, 10], [2, 10], [3, 12], [8, 10], [9, 11], [10, 12]],
    prior=([9, 9], [[30, 30], [30, 30]]),
    weights=[0.5, 0.5],
    p=[[0.2], [0.8]],
)


def faults(method, answer, findings=()):
    told = {"findings": [{"code": code} for code in findings]}
    stand_in = replace(METHODS[method], answer=lambda _: answer, explained=lambda *_: told)
    return {miss.check for miss in misses(TWO_COINS, stand_in) if miss.fault}


def test_a_wrong_mle_is_a_fault_unless_a_finding_bears_on_it():
    saddle = {"weights": np.array([0.5, 0.5]), "p": np.full((2, 1), 33 / 65)}
    answer = saddle | {"log_likelihood": stats.binom.logpmf(*TWO_COINS.rows.T, 33 / 65).sum()}
    assert faults("mle", answer) == {"mle"}
    assert faults("mle", answer, ["label_switching", "local_optima", "boundary"]) == {"mle"}
    assert not faults("mle", answer, ["not_converged"])
    assert faults("mle", answer | {"log_likelihood": -1.0}, ["not_converged"]) == {"reported"}


@pytest.fixture(scope="module")
def compared():
    return METHODS["posterior"].answer(TWO_COINS)


@pytest.mark.parametrize(
    ("check", "path", "factor"),
    [
        ("map", ["map", "p"], 1.05),
        ("posterior", ["posterior", "p", "mean"], 1.05),
        ("posterior", ["posterior", "p", "sd"], 1.4),
        ("posterior", ["posterior", "p", "upper"], 0.92),
        ("posterior", ["posterior", "p", "lower"], 0.7),
        ("prior_pull", ["prior_pull", 2, "p", "mean"], 1.1),
    ],
)
def test_a_wrong_figure_in_a_comparison_is_noticed(compared, check, path, factor):
    answer = holder = deepcopy(compared)
    assert check not in faults("posterior", answer)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = np.multiply(holder[path[-1]], factor)
    assert check in faults("posterior", answer)


def test_silence_about_a_prior_that_matters_is_noticed(compared):
    assert "prior_sensitive" in faults("posterior", compared | {"findings": []})


def test_a_crash_is_a_fault_and_the_command_says_how_to_repeat_it(monkeypatch):
    monkeypatch.setattr("ppl_em.fit_em", lambda *_, **__: 1 / 0)
    result = CliRunner().invoke(crosscheck, "--seed 7 --only 2")
    assert result.exit_code == 1
    assert "ZeroDivisionError" in result.output
    assert "python -m benchmarks crosscheck --seed 7 --only 2" in result.output


@pytest.mark.parametrize("number", range(1, 41))
def test_the_optimiser_cannot_improve_on_where_the_reference_em_ends(number):
    """The M-steps and the densities are separate formulas, so each tests the other."""
    problem = draw_problem(1, 5 * number)
    with np.errstate(all="ignore"):
        end = plain_em(problem, problem.truth, problem.prior, steps=5000)
        if problem.prior or not leads_to_spike(problem, end):
            both = end, direct(problem, end, problem.prior)
            assert_allclose(*(objective(problem, each, problem.prior) for each in both), atol=1e-4)


def grid(*ranges):
    axes = [low + (high - low) * (np.arange(40) + 0.5) / 40 for low, high in ranges]
    return [each.ravel() for each in np.meshgrid(*axes)]


def assert_moments(problem, log_density, **values):
    mass, draws = softmax(log_density), exact_draws(problem, problem.prior)
    for name, value in values.items():
        first, mean = draws[name][:, 0].ravel(), mass @ value
        sd = np.sqrt(mass @ (value - mean) ** 2)
        assert_allclose([first.mean(), first.std()], [mean, sd], atol=0.025 * sd)


def test_the_sum_over_allocations_agrees_with_quadrature_for_coins():
    problem = replace(TWO_COINS, prior=Prior(np.array([2, 3]), np.array([[2, 3], [2, 2]])))
    w, p, q = grid((0, 1), (0, 1), (0, 1))
    density = stats.beta.logpdf(w, 2, 3) + stats.beta.logpdf(p, 2, 3) + stats.beta.logpdf(q, 2, 2)
    for row in problem.rows:
        density += np.log(w * stats.binom.pmf(*row, p) + (1 - w) * stats.binom.pmf(*row, q))
    assert_moments(problem, density, weights=w, p=p)


def test_the_sum_over_allocations_agrees_with_quadrature_for_fixed_weights():
    rows, prior = [[0, 1], [3, 0.5], [9, 2], [2, 3]], ([1, 1], [[4, 2], [6, 2]])
    problem = problem_of(Poisson(), rows, prior, ["weights"], weights=[0.3, 0.7], rate=[1, 4])
    a, b = grid((0, 10), (0, 10))
    density = stats.gamma.logpdf(a, 4, scale=0.5) + stats.gamma.logpdf(b, 6, scale=0.5)
    for count, exposure in rows:
        density += np.log([0.3, 0.7] @ stats.poisson.pmf(count, exposure * np.array([a, b])))
    assert_moments(problem, density, rate=a)


def test_the_sum_over_allocations_agrees_with_quadrature_for_a_shared_variance():
    rows, prior = [[-1.5], [-1], [0.2], [2], [2.4]], ([1, 1], [[0, 2, 5, 4]] * 2)
    truth = {"weights": [0.3, 0.7], "mu": [-1, 2], "sigma": [1]}
    problem = problem_of(Normal(sharing=2), rows, prior, ["weights"], **truth)
    a, b, variance = grid((-5, 5), (-5, 5), (0, 7))
    means, sigma = np.array([a, b]), np.sqrt(variance)
    density = stats.invgamma.logpdf(variance, 5, scale=4)
    density += stats.norm.logpdf(means, 0, sigma / np.sqrt(2)).sum(axis=0)
    for (value,) in rows:
        density += np.log([0.3, 0.7] @ stats.norm.pdf(value, means, sigma))
    assert_moments(problem, density, mu=a, sigma=sigma)
