"""Hard EM, variational Bayes and Gibbs sampling against their references."""

from collections.abc import Iterator

import numpy as np

import ppl_em
from benchmarks.crosscheck.judging import (
    SHORTFALL,
    Json,
    check_summaries,
    comparable_draws,
    read_params,
    read_prior,
    solve,
)
from benchmarks.crosscheck.problems import Problem
from benchmarks.crosscheck.variational import elbo, expect, plain_hard_em, plain_vb, update


def compare(problem: Problem, methods: str) -> Json:
    return solve(ppl_em.compare, problem, problem.prior, methods=methods, bootstrap=0).to_json()


def check_hard_em(problem: Problem, result: Json) -> Iterator[tuple[str, str]]:
    start = problem.truth if problem.started else read_params(problem, result["mle"])
    stated, (_, reached) = (
        result["hard_em"]["classification_log_likelihood"],
        plain_hard_em(problem, start),
    )
    if stated is None or not abs(stated - reached) < SHORTFALL:
        check = "hard_em" if problem.started else "hard_em from the MLE"
        yield check, f"the classification log-likelihood ends at {reached:.4f}, not {stated}"


def check_gibbs(problem: Problem, result: Json) -> Iterator[tuple[str, str]]:
    prior = problem.prior or read_prior(problem, result["prior"])
    draws = comparable_draws(problem, prior, result["gibbs"])
    for wrong in [*check_summaries(draws, result["gibbs"])][:1]:
        yield "posterior", wrong


def fit_vb(problem: Problem) -> Json:
    # A default prior is printed to four figures, so it is given back as it was printed.
    prior = problem.prior or read_prior(
        problem, solve(ppl_em.fit_vb, problem, None).mixture.describe_prior()
    )
    found = solve(ppl_em.fit_vb, problem, prior)
    return {"prior": prior, "findings": [], "arrays": found.arrays, **found.extras}


def check_vb(problem: Problem, answer: Json) -> Iterator[tuple[str, str]]:
    prior, arrays, stated = answer["prior"], answer["arrays"], answer["elbo"]
    alpha, *arguments = (value for name, value in arrays.items() if name.startswith("q_"))
    shapes = [np.shape(each) for each in problem.arguments(prior)]
    arguments = [
        each.reshape(len(each), -1) if len(shape) > 1 else each[: shape[0]]
        for each, shape in zip(arguments, shapes, strict=True)
    ]
    responsibilities = expect(problem, (alpha, tuple(arguments)))
    if not abs((actual := elbo(problem, prior, responsibilities)) - stated) < SHORTFALL:
        yield "reported", f"the ELBO of q is {actual:.4f}, not {stated:.4f}"
    if (moved := np.abs(update(problem, prior, responsibilities)[0] / alpha - 1).max()) > 1e-6:
        yield "vb", f"a further step moves the weights' arguments by {moved:.2g} of their size"
    if (fall := -np.diff(arrays["elbo"]).min(initial=0)) > 1e-10 * abs(stated):
        yield "vb", f"the ELBO fell by {fall:.2g}"
    if (gap := plain_vb(problem, prior, problem.truth) - stated) > SHORTFALL:
        yield "vb", f"the ELBO is {stated:.4f}, and plain ascent from the truth is {gap:.4g} higher"
