"""The usual ways to get a step of EM wrong, each with the values that it leads to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.problem import Problem
from ppl_em.em.step import e_step, em_step, log_likelihood, m_step
from ppl_em.model.parameters import Params


class Slip(NamedTuple):
    code: str
    message: str

    @property
    def cause(self) -> str:
        """The message without its remedy."""
        return self.message.partition(";")[0]


Outcomes = Iterator[tuple[Slip, Params]]

COPYING = Slip("copying", "a number was copied wrongly, since the work goes on from the right one")
TOO_FEW_DIGITS = Slip("too_few_digits", "an answer has fewer decimals than were asked for")


def shares(problem: Problem, params: Params) -> Array:
    return e_step(problem.mixture, problem.cells, params).responsibilities


def update(problem: Problem, responsibilities: Array, **fixed: Array) -> Params:
    mixture = problem.mixture
    return m_step(mixture, problem.cells, responsibilities, problem.prior, mixture.fixed | fixed)


def right_step(problem: Problem, params: Params) -> Params:
    return em_step(problem.mixture, problem.cells, params, problem.prior, problem.fixed)[0]


def of_step(problem: Problem, old: Params) -> Outcomes:
    """Those that this model allows, the likeliest first."""
    r, new = shares(problem, old), right_step(problem, old)
    yield from _of_e_step(problem, old, r)
    yield from _of_m_step(problem, old, r, new)
    if old.keys() == {"weights", "mu", "sigma"}:
        yield from _of_variance(problem, old, r, new)
    message = "a step is missing from the table: these values come two steps after the row above"
    yield Slip("two_steps", message), right_step(problem, new)
    for decimals in (3, 2, 1):
        message = (
            f"the responsibilities were rounded to the nearest {10**-decimals:g}, which is too "
            "coarse for the digits of the answer"
        )
        yield Slip("rounded_early", message), update(problem, r.round(decimals))


def _of_e_step(problem: Problem, old: Params, r: Array) -> Outcomes:
    mixture, cells, words = problem.mixture, problem.cells, problem.mixture.family.words
    message = (
        f"the weights were left out of the E-step; multiply each {words.component}'s likelihood "
        "by its weight before you scale"
    )
    unweighted = shares(problem, old | {"weights": old["weights"] ** 0})
    yield Slip("no_weights", message), update(problem, unweighted)

    message = (
        f"the responsibilities were not normalised; divide those of each {words.observation} by "
        "their sum"
    )
    for constant in (0, cells.log_constant):
        joint = np.exp(mixture.log_joint(cells, old) + constant)
        for weights in ({}, {"weights": joint @ cells.counts / cells.counts.sum()}):
            yield Slip("not_normalised", message), update(problem, joint) | weights

    message = (
        f"each {words.observation} went wholly to its likeliest {words.component} (hard "
        "assignment); EM shares it out by the responsibilities"
    )
    likeliest = np.eye(mixture.components)[r.argmax(axis=-2)].mT
    yield Slip("hard_assignment", message), update(problem, likeliest)


def _of_m_step(problem: Problem, old: Params, r: Array, new: Params) -> Outcomes:
    mixture, cells, family = problem.mixture, problem.cells, problem.mixture.family
    first, words, counts = family.parameters[0], family.words, r * cells.counts
    if not first.dims and first.name not in mixture.fixed and not problem.use_prior:
        outcome, divisor = family.outcome(cells.values), family.divisor(cells.values)
        outcomes, units = words.say(words.outcome), words.say(mixture.columns[-1])
        sizes, totals = counts.sum(axis=-1), counts @ outcome
        if (divisor != 1).any():
            message = (
                f"the M-step divided by {words.observations} and not by {units}; divide each "
                f"{words.component}'s expected {outcomes} by its expected {units}"
            )
            yield Slip("divided_by_trials", message), new | {first.name: totals / sizes}
        if np.ptp(divisor):
            message = (
                f"each {words.observation}'s own ratio was averaged; add up the {outcomes} "
                f"and the {units} first, and then divide"
            )
            averaged = counts @ (outcome / divisor) / sizes
            yield Slip("averaged_ratios", message), new | {first.name: averaged}
        message = (
            f"the M-step divided by a total of all the data, and not by each {words.component}'s "
            "share of it"
        )
        yield Slip("divided_by_all", message), new | {first.name: totals / (cells.counts @ divisor)}
    if "weights" not in mixture.fixed:
        message = "the weights were not updated; each becomes its component's share of the data"
        yield Slip("weights_kept", message), new | {"weights": old["weights"]}
        message = f"each weight went to the other {words.component}"
        yield Slip("weights_swapped", message), new | {"weights": new["weights"][..., ::-1]}
    if np.ptp(cells.counts):
        message = f"{words.observations} that occur several times were counted only once"
        yield Slip("counts_ignored", message), update(problem, r / cells.counts)
    if problem.use_prior:
        message = "the prior was left out of the M-step"
        yield Slip("no_prior", message), update(replace(problem, use_prior=False), r)


def _of_variance(problem: Problem, old: Params, r: Array, new: Params) -> Outcomes:
    message = "the old mean was used in the variance; take the squares about the new mean"
    yield Slip("old_mean", message), new | {"sigma": update(problem, r, mu=old["mu"])["sigma"]}

    message = (
        "the table holds the variance, where the standard deviation belongs; take the square "
        "root, or head those columns var1, var2"
    )
    from_root = right_step(problem, old | {"sigma": old["sigma"] ** 0.5})
    yield Slip("variance", message), from_root | {"sigma": from_root["sigma"] ** 2}

    message = "the square root of the variance was not taken"
    yield Slip("no_root", message), new | {"sigma": new["sigma"] ** 2}

    message = "the factor 1/σ was left out of the Normal density"
    unscaled = shares(problem, old | {"weights": old["weights"] * old["sigma"]})
    yield Slip("no_factor", message), update(problem, unscaled)

    message = "the variance was divided by N − 1; maximum likelihood divides by N"
    sizes = r @ problem.cells.counts
    yield Slip("n_minus_one", message), new | {"sigma": new["sigma"] * np.sqrt(sizes / (sizes - 1))}


def of_log_likelihood(problem: Problem, old: Params, new: Params) -> Iterator[tuple[Slip, Array]]:
    """What is given for the log-likelihood after a step, with the constant and without it."""
    mixture, cells = problem.mixture, problem.cells
    constants = np.array([cells.counts @ cells.log_constant, 0])
    before, after = (log_likelihood(mixture, cells, each) - constants for each in (old, new))
    for params in (old, new):
        q = (shares(problem, params) * mixture.log_joint(cells, new)).sum(axis=0) @ cells.counts
        message = "Q was given for the log-likelihood; add a row's terms before you take the log"
        yield Slip("q_function", message), q + constants
    yield Slip("row_above", "the log-likelihood is that of the values before the step"), before
    message = "the logarithms are to base 10; take natural ones"
    yield Slip("log_base_10", message), after / np.log(10)
    yield Slip("sign_reversed", "the log-likelihood has the wrong sign"), -after
    message = "the log-likelihood was averaged; give the sum"
    yield Slip("mean_log_likelihood", message), after / cells.counts.sum()
    if problem.use_prior:
        message = "the log prior was added to the log-likelihood"
        yield Slip("log_posterior", message), after + mixture.log_prior(new)
