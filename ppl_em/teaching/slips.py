"""The usual ways to get a step of EM wrong, each as a step that can be run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.problem import Problem
from ppl_em.em.step import e_step, m_step
from ppl_em.model.parameters import Params

Step = Callable[[Params], Params]


@dataclass(frozen=True)
class Slip:
    code: str
    message: str
    step: Step = lambda params: params  # as the student took it, if the slip is in the step

    @property
    def cause(self) -> str:
        """The message without its remedy."""
        return self.message.partition(";")[0]


COPYING = Slip("copying", "a number was copied wrongly, since the work goes on from the right one")
TOO_FEW_DIGITS = Slip("too_few_digits", "an answer has fewer decimals than were asked for")


def log_marginals(problem: Problem, params: Params) -> Array:
    return e_step(problem.mixture, problem.cells, params).log_marginal


def shares(problem: Problem, params: Params) -> Array:
    return e_step(problem.mixture, problem.cells, params).responsibilities


def update(problem: Problem, responsibilities: Array, fixed: Params | None = None) -> Params:
    prior = problem.mixture.prior if problem.use_prior else None
    fixed = problem.mixture.fixed | (fixed or {})
    return m_step(problem.mixture, problem.cells, responsibilities, prior, fixed)


def right_step(problem: Problem, params: Params) -> Params:
    return problem.packing.unpack(problem.step(problem.packing.pack(params))[0])


def rounded_step(problem: Problem, decimals: int, params: Params) -> Params:
    """As on paper, where the responsibilities are written down and then read back."""
    return update(problem, shares(problem, params).round(decimals))


def of_step(problem: Problem) -> Iterator[Slip]:
    """Those that this model allows, the likeliest first."""
    yield from _of_e_step(problem)
    yield from _of_m_step(problem)
    if problem.packing.slices.keys() == {"weights", "mu", "sigma"}:
        yield from _of_variance(problem)
    yield Slip(
        "two_steps",
        "a step is missing from the table: these values come two steps after the row above",
        lambda params: right_step(problem, right_step(problem, params)),
    )
    for decimals in (3, 2, 1):
        yield Slip(
            "rounded_early",
            f"the responsibilities were rounded to the nearest {10**-decimals:g}, which is too "
            "coarse for the digits of the answer",
            partial(rounded_step, problem, decimals),
        )


def of_log_likelihood(
    problem: Problem, before: Params, after: Params
) -> Iterator[tuple[Slip, Array]]:
    """What is given for the log-likelihood after a step, with the constant and without it."""
    cells = problem.cells
    constants = np.array([0, cells.counts @ cells.log_constant])
    old, new = (log_marginals(problem, each) @ cells.counts - constants for each in (before, after))
    joint = problem.mixture.log_joint(cells, after) + cells.log_constant
    for params in (before, after):
        q = (shares(problem, params) * joint).sum(axis=0) @ cells.counts
        message = "Q was given for the log-likelihood; add a row's terms before you take the log"
        yield Slip("q_function", message), q - constants
    yield Slip("row_above", "the log-likelihood is that of the values before the step"), old
    yield Slip("log_base_10", "the logarithms are to base 10; take natural ones"), new / np.log(10)
    yield Slip("sign_reversed", "the log-likelihood has the wrong sign"), -new
    mean = new / cells.counts.sum()
    yield Slip("mean_log_likelihood", "the log-likelihood was averaged; give the sum"), mean
    if problem.use_prior:
        posterior = new + problem.mixture.log_prior(after)
        yield Slip("log_posterior", "the log prior was added to the log-likelihood"), posterior


def _of_e_step(problem: Problem) -> Iterator[Slip]:
    cells, words = problem.cells, problem.mixture.family.words

    def no_weights(params: Params) -> Params:
        return update(problem, shares(problem, params | {"weights": params["weights"] ** 0}))

    def unscaled(constant: bool, by_n: bool, params: Params) -> Params:
        joint = np.exp(
            problem.mixture.log_joint(cells, params) + (cells.log_constant if constant else 0)
        )
        weights = {"weights": joint @ cells.counts / cells.counts.sum()}
        return update(problem, joint) | (weights if by_n else {})

    def hard(params: Params) -> Params:
        likeliest = shares(problem, params).argmax(axis=-2, keepdims=True)
        return update(problem, 1.0 * (likeliest == np.arange(problem.mixture.components)[:, None]))

    yield Slip(
        "no_weights",
        f"the weights were left out of the E-step; multiply each {words.component}'s likelihood "
        "by its weight before you scale",
        no_weights,
    )
    for constant, by_n in np.ndindex(2, 2):
        yield Slip(
            "not_normalised",
            "the responsibilities were not normalised; divide those of each "
            f"{words.observation} by their sum",
            partial(unscaled, constant, by_n),
        )
    yield Slip(
        "hard_assignment",
        f"each {words.observation} went wholly to its likeliest {words.component} (hard "
        "assignment); EM shares it out by the responsibilities",
        hard,
    )


def _of_m_step(problem: Problem) -> Iterator[Slip]:
    family, cells, words = problem.mixture.family, problem.cells, problem.mixture.family.words
    first, right = family.parameters[0], partial(right_step, problem)
    outcome, divisor = family.outcome(cells.values), family.divisor(cells.values)
    if not first.dims and first.name not in problem.mixture.fixed and not problem.use_prior:

        def divided(top: Array, bottom: Array, shared: bool, params: Params) -> Params:
            counts = shares(problem, params) * cells.counts
            total = (counts if shared else cells.counts) @ bottom
            return right(params) | {first.name: counts @ top / total}

        outcomes = words.say(words.outcome)
        units = words.say(problem.mixture.columns[-1])  # such as flips, or exposure
        if (divisor != 1).any():
            yield Slip(
                "divided_by_trials",
                f"the M-step divided by {words.observations} and not by {units}; divide each "
                f"{words.component}'s expected {outcomes} by its expected {units}",
                partial(divided, outcome, np.ones(len(cells)), True),
            )
        if np.ptp(divisor):
            yield Slip(
                "averaged_ratios",
                f"each {words.observation}'s own ratio was averaged; add up the {outcomes} "
                f"and the {units} first, and then divide",
                partial(divided, outcome / divisor, np.ones(len(cells)), True),
            )
        yield Slip(
            "divided_by_all",
            f"the M-step divided by a total of all the data, and not by each {words.component}'s "
            "share of it",
            partial(divided, outcome, divisor, False),
        )
    if "weights" not in problem.mixture.fixed:
        yield Slip(
            "weights_kept",
            "the weights were not updated; each becomes its component's share of the data",
            lambda params: right(params) | {"weights": params["weights"]},
        )
        yield Slip(
            "weights_swapped",
            f"each weight went to the other {words.component}",
            lambda params: (new := right(params)) | {"weights": new["weights"][..., ::-1]},
        )
    if np.ptp(cells.counts):
        once = replace(problem, cells=replace(cells, counts=np.ones(len(cells))))
        message = f"{words.observations} that occur several times were counted only once"
        yield Slip("counts_ignored", message, partial(right_step, once))
    if problem.use_prior:
        plain = partial(right_step, replace(problem, use_prior=False))
        yield Slip("no_prior", "the prior was left out of the M-step", plain)


def _of_variance(problem: Problem) -> Iterator[Slip]:
    right = partial(right_step, problem)

    def power(params: Params, exponent: float) -> Params:
        return params | {"sigma": params["sigma"] ** exponent}

    def old_mean(params: Params) -> Params:
        about_old = update(problem, shares(problem, params), {"mu": params["mu"]})
        return right(params) | {"sigma": about_old["sigma"]}

    def no_factor(params: Params) -> Params:
        weights = params["weights"] * params["sigma"]
        return update(problem, shares(problem, params | {"weights": weights}))

    def one_less(params: Params) -> Params:
        new = right(params)
        sizes = shares(problem, params) @ problem.cells.counts
        return new | {"sigma": new["sigma"] * np.sqrt(sizes / (sizes - 1))}

    yield Slip(
        "old_mean",
        "the old mean was used in the variance; take the squares about the new mean",
        old_mean,
    )
    yield Slip(
        "variance",
        "the table holds the variance, where the standard deviation belongs; take the square "
        "root, or head those columns var1, var2",
        lambda params: power(right(power(params, 0.5)), 2),
    )
    yield Slip(
        "no_root",
        "the square root of the variance was not taken",
        lambda params: power(right(params), 2),
    )
    yield Slip("no_factor", "the factor 1/σ was left out of the Normal density", no_factor)
    yield Slip(
        "n_minus_one",
        "the variance was divided by N − 1; maximum likelihood divides by N",
        one_less,
    )
