"""ppl-em's answers against the references, through its documented functions and JSON only.

A miss is an answer that is wrong by more than its stated error. It is excused only by a finding
that tells the user to doubt that very answer: see `EXCUSES`. Any other miss is a fault, and so is
a crash or a refusal. A spike that ppl-em rejects is not a better maximum.
"""

import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import ppl_em
from benchmarks.crosscheck.exact import exact_draws, exchangeable
from benchmarks.crosscheck.families import Array, Params
from benchmarks.crosscheck.maxima import direct, leads_to_spike, objective, plain_em
from benchmarks.crosscheck.problems import Prior, Problem

Json = dict[str, Any]

EXCUSES = {
    "mle": {"not_converged", "degenerate"},
    "map": {"not_converged"},
    # A given start runs alone, and the finding then says that it ended below the best.
    "from a start": {"not_converged", "degenerate", "local_optima"},
    "posterior": {"sampler"},
    "hard_em": {"hard_em"},  # ties, spikes and empty components, where rules differ
    "hard_em from the MLE": {"hard_em", "collapsed"},  # rounding splits components that coincide
    "vb": set(),
    "prior_pull": set(),  # but an answer that is marked unreliable is not judged
    "prior_sensitive": {"sampler"},
    "reported": set(),  # a figure that disagrees with the parameters beside it
    "crash": set(),
}
SHORTFALL = 1e-3  # in log-likelihood or log posterior
ERRORS = 5  # Monte Carlo standard errors
PULL_ESS = 400  # none is reported, so a reliable answer is held to the sampler's least
SENSITIVE = 0.6  # standard deviations, as documented


@dataclass(frozen=True)
class Miss:
    check: str
    detail: str
    findings: tuple[str, ...] = ()

    @property
    def fault(self) -> bool:
        return not EXCUSES[self.check] & set(self.findings)


def solve(function: Any, problem: Problem, prior: Prior | None, **options: Any) -> Any:
    """Put the problem to ppl-em as a user would."""
    family, truth = problem.family, problem.truth
    columns = family.columns(problem.rows) | {"count": problem.counts}
    if (problem.labels >= 0).any():
        columns["component"] = [None if k < 0 else str(k + 1) for k in problem.labels]
    if getattr(family, "sharing", 1) > 1:
        options["family"] = ppl_em.Normal(shared_variance=True)
    if problem.started:
        weights, *others = truth.values()
        options["start"] = np.concatenate([weights[:-1], *map(np.ravel, others)]).tolist()
    if prior:
        lines = [",".join(map(str, row)) for row in prior.table]
        places = [f"[{k + 1}]" for k in range(len(lines))] if len(set(lines)) > 1 else [""]
        options["prior"] = [
            f"weights=Dirichlet({','.join(map(str, prior.alpha))})",
            *map(family.prior_form.format, places, lines),
        ]
    data = ppl_em.as_data(columns, family.name)
    return function(data, problem.components, **{"fix": list(problem.fixed)} | options)


def read_params(problem: Problem, estimate: Json, prior: Prior | None = None) -> Params:
    """An empty component's parameters are null: they are at the prior's mode, or anywhere."""
    params, unseen = {}, problem.family.mode(problem.arguments(prior)) if prior else {}
    for name, true in problem.truth.items():
        value = np.array(estimate[name], float)[: len(true)].reshape(true.shape)
        params[name] = np.where(np.isnan(value), unseen.get(name, true), value)
    return params


def read_prior(problem: Problem, described: dict[str, str]) -> Prior:
    """From text such as {"weights": "Dirichlet(1, 1)", "p": "Beta(8, 2); Beta(1, 1)"}."""
    k, flat = problem.components, problem.family.flat
    alpha, table = np.ones(k), np.ones(len(flat))  # these stand for what is fixed
    for name, text in described.items():
        numbers = np.array([each.split(",") for each in re.findall(r"\((.*?)\)", text)], float)
        alpha, table = (numbers[0], table) if name == "weights" else (alpha, numbers)
    return Prior(np.resize(alpha, k), np.resize(table, (k, len(flat))))


def check_maximum(
    problem: Problem, estimate: Json, prior: Prior | None, from_start: bool
) -> Iterator[tuple[str, str]]:
    name, params = "map" if prior else "mle", read_params(problem, estimate, prior)
    stated, actual = estimate["log_likelihood"], objective(problem, params)
    if stated is None or not abs(stated - actual) < SHORTFALL:
        yield "reported", f"the {name}'s log-likelihood is {actual:.4f}, not {stated}"
    for held, value in problem.fixed.items():
        if not np.allclose(params[held], value, rtol=1e-9, atol=0):
            yield "reported", f"the {name} moved the fixed {held}"

    references = {
        "plain EM from the truth": plain_em(problem, problem.truth, prior),
        "SciPy from the truth": direct(problem, problem.truth, prior),
        "SciPy from the answer": direct(problem, params, prior),
    }
    reached = objective(problem, params, prior)
    gaps = {how: objective(problem, each, prior) - reached for how, each in references.items()}
    for how in sorted((how for how in gaps if gaps[how] > SHORTFALL), key=gaps.get, reverse=True):
        if prior or not leads_to_spike(problem, references[how]):
            detail = f"the {name} reaches {reached:.4f}, and {how} is {gaps[how]:.4g} higher"
            yield "from a start" if from_start else name, detail
            return


def comparable_draws(problem: Problem, prior: Prior, reported: Json) -> Params:
    """Exact draws of each reported quantity, with alike components sorted by their means.

    Latent classes and unequal Normals are matched to the MLE in place of sorting. How is not
    defined exactly, so their draws are NaN, and they are judged by the overall mean.
    """
    family, draws = problem.family, exact_draws(problem, prior)
    means = family.mean(draws)
    overall = (draws["weights"] * means).sum(axis=1)
    sortable = family.name != "latent-class" and np.ptp(problem.truth.get("sigma", 0)) == 0
    stated = family.mean(read_params(problem, {name: reported[name]["mean"] for name in draws}))
    draws = {name: value.copy() for name, value in draws.items()}
    for group in map(np.array, exchangeable(problem, prior)):
        order = group[means[:, group].argsort(axis=1)][:, stated[group].argsort().argsort()]
        for value in draws.values():
            if value.shape[1] > 1:
                value[:, group] = (
                    value[np.arange(len(value))[:, None], order] if sortable else np.nan
                )
    return draws | {"overall": overall[:, None]}


def quantities(draws: Params, reported: Json) -> Iterator[tuple[str, Array, dict[str, float]]]:
    """The name, exact draws and reported figures of each quantity that varies."""
    for name, values in draws.items():
        for i, column in enumerate(values.reshape(len(values), -1).T):
            if np.ptp(column) > 1e-9 * np.abs(column).max():
                figures = {
                    key: np.array(value, float).ravel()[i]
                    for key, value in reported[name].items()
                    if key in ("mean", "sd", "lower", "upper", "ess_bulk", "mcse")
                }
                yield f"{name}[{i + 1}]" if values[0].size > 1 else name, column, figures


def check_summaries(draws: Params, reported: Json) -> Iterator[str]:
    for name, exact, stated in quantities(draws, reported):
        # Spreads and tails are estimated less well than the bulk.
        ess = 1 / (1 / stated.get("ess_bulk", PULL_ESS) + 1 / len(exact))
        tail_ess = ess / 2 if "ess_bulk" in stated else ess
        mean, sd = exact.mean(), exact.std()
        kurtosis = np.mean(((exact - mean) / sd) ** 4)
        errors = {
            "mean": (mean, max(sd / np.sqrt(ess), stated.get("mcse", 0))),
            "sd": (sd, sd * np.sqrt((kurtosis - 1) / (4 * tail_ess))),
        }
        for key, (value, error) in errors.items():
            if key in stated and not abs(stated[key] - value) < ERRORS * error:
                yield f"the {key} of {name} is {value:.6g}, not {stated[key]:.6g}"
        for key, beyond in (("lower", exact < stated["lower"]), ("upper", exact > stated["upper"])):
            # The square root of a small share has a standard error of 1 / (2 √n).
            if abs(np.sqrt(beyond.mean()) - np.sqrt(0.025)) > ERRORS / (2 * np.sqrt(tail_ess)):
                yield f"{beyond.mean():.2%} of {name} is beyond its {key} limit, {stated[key]:.4g}"


def check_posterior(problem: Problem, result: Json, prior: Prior) -> Iterator[tuple[str, str]]:
    draws = comparable_draws(problem, prior, result["posterior"])
    if wrong := list(check_summaries(draws, result["posterior"])):
        yield "posterior", _first(wrong)

    shifts, complete = [0.0], True
    for pull in result["prior_pull"]:
        other = comparable_draws(problem, read_prior(problem, pull["prior"]), pull)
        if pull["reliable"] and (wrong := list(check_summaries(other, pull))):
            yield "prior_pull", f"under the {pull['name']} prior, {_first(wrong)}"
        if pull["name"] != "strong":
            moved = {name: other[name].mean(axis=0) - each for name, each in draws.items()}
            complete &= not any(np.isnan(each).any() for each in moved.values())
            # In the reported sd, checked above, since with heavy tails the exact one is infinite.
            pairs = quantities(moved, result["posterior"])
            shifts += [abs(shift.mean()) / stated["sd"] for _, shift, stated in pairs]
    given = any(finding["code"] == "prior_sensitive" for finding in result["findings"])
    shift, margin = max(shifts), ERRORS / np.sqrt(PULL_ESS)
    if (complete and shift < SENSITIVE - margin) if given else shift > SENSITIVE + margin:
        said = "given" if given else "not given"
        yield "prior_sensitive", f"{said}, though a mild prior moves a mean by {shift:.2f} sd"


def _first(wrong: list[str]) -> str:
    return wrong[0] + (f" (and {len(wrong) - 1} more)" if len(wrong) > 1 else "")


def check_comparison(problem: Problem, result: Json) -> Iterator[tuple[str, str]]:
    prior = problem.prior or read_prior(problem, result["prior"])
    yield from check_maximum(problem, result["mle"], None, problem.started)
    yield from check_maximum(problem, result["map"], prior, from_start=False)
    yield from check_posterior(problem, result, prior)


def fit(problem: Problem, prior: Prior | None) -> Json:
    found = solve(ppl_em.fit_em, problem, prior)
    return {**found.params, "weights": found.weights, "log_likelihood": found.log_likelihood}


@dataclass(frozen=True)
class Method:
    applies: Callable[[Problem], bool]
    answer: Callable[[Problem], Json]
    check: Callable[[Problem, Json], Iterator[tuple[str, str]]]  # each miss's check and detail
    # The result that holds the findings. It is asked for only after a miss, as it may be slow.
    explained: Callable[[Problem, Json], Json] = lambda problem, answer: answer


def misses(problem: Problem, method: Method) -> list[Miss]:
    try:
        answer = method.answer(problem)
        with np.errstate(all="ignore"):  # the references may stray to an edge or a spike
            found = list(method.check(problem, answer))
        findings = method.explained(problem, answer)["findings"] if found else []
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, {place.name}"
        return [Miss("crash", f"{type(error).__name__} ({where}): {error}")]
    return [Miss(*each, tuple(finding["code"] for finding in findings)) for each in found]
