"""One model through a list of methods: `compare`, and `assess` for EM alone."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, Unpack

from ppl_em import progress
from ppl_em.checks.fit import predict
from ppl_em.checks.prior_sensitivity import prior_sensitivity
from ppl_em.comparison.findings import in_sentences
from ppl_em.comparison.result import Result
from ppl_em.em.fit import EMOptions, check_map_em, split_options
from ppl_em.em.result import Fit
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED
from ppl_em.methods import DEFAULT, Methods, as_methods, exact
from ppl_em.methods.job import Answer, Job, Method, check_sampling
from ppl_em.phrases import number

LIBRARIES = ("ppl-em", "numpy", "scipy")
BAYES_LIBRARIES = ("pymc", "nutpie", "arviz-stats", "arviz-plots")
MOST_TOLD = 24  # values of EM's early answer


def assess(
    data: Any, components: int | None = None, *, bootstrap: int = 0, **options: Unpack[EMOptions]
) -> Result:
    """`fit_em` with its intervals and findings, without loading PyMC.

    With a `prior` the estimate is the MAP. `bootstrap` is the number of refits of each kind.
    """
    model, em = split_options(data, components, options)
    job = Job(model, em.pop("seed", DEFAULT_SEED), em, bootstrap=bootstrap, pymc=False)
    if options.get("prior"):
        names = "map"
    elif model.mixture.why_no_mle:
        names = "mle,map"  # the MLE is asked for all the same, so that the result says why not
    else:
        names = "mle"
    if names != "mle":
        check_map_em(model)
    methods = as_methods(names)
    return _run(job, methods, _call("assess", components, options, bootstrap=bootstrap))


def compare(
    data: Any,
    components: int | None = None,
    *,
    methods: Methods = DEFAULT,
    chains: int = 4,
    draws: int = 1_000,
    bootstrap: int | None = None,
    **options: Unpack[EMOptions],
) -> Result:
    """Fit one mixture by several methods, and explain the gaps between their answers.

    `draws` is for each chain, and is raised if the sampler falls short. `bootstrap` is the number
    of refits of each kind: 200 by default, if that is quick. See EMOptions and ModelOptions.
    """
    chosen = as_methods(methods)
    model, em = split_options(data, components, options)
    check_sampling(model, chains, draws)
    seed = em.pop("seed", DEFAULT_SEED)
    job = Job(model, seed, em, chains, draws, bootstrap=bootstrap, checked=True)
    names = None if methods == DEFAULT else [method.name for method in chosen]
    settings = {"methods": names, "chains": chains, "draws": draws, "bootstrap": bootstrap}
    if chosen[0].name != "mle":
        _ = job.guide  # the checks rest on it, and it sets the order of the components
    chosen = (replace(chosen[0], fit=partial(_after_telling, chosen[0])), *chosen[1:])
    return _run(job, chosen, _call("compare", components, options, **settings))


def _after_telling(method: Method, job: Job) -> Answer:
    """EM's answer is known long before the rest, so it is passed on at once."""
    if job.guide.log_posterior is None:
        values = job.mle.summary().iloc[: len(job.model.mixture.packing.entries)]
        text = ", ".join(f"{name} = {number(x)}" for name, x in values.head(MOST_TOLD).items())
        progress.tell(lambda: f"EM so far: {text}{', …' if len(values) > MOST_TOLD else '.'}")
    return method.fit(job)


def answered(job: Job, methods: Sequence[Method]) -> Result:
    """Each method's answer, with no checks."""
    outcomes = job.run(methods)
    fits = {name: each.answer for name, each in outcomes.items() if each.answer}
    skipped = {name: each.reason for name, each in outcomes.items() if not each.answer}
    if not fits:
        raise InputError("; ".join(f"{name} cannot be run: {why}" for name, why in skipped.items()))
    own = fits.get("mle" if job.pymc else methods[-1].name)
    return Result(
        job.model,
        job.seed,
        estimate=own if isinstance(own, Fit) else job.guide,
        fits=fits,
        labels={method.name: method.label for method in methods},
        skipped=skipped,
        seconds={name: outcomes[name].seconds for name in fits},
    )


def _run(job: Job, methods: Sequence[Method], command: str) -> Result:
    """With the exact posterior where it is cheap, the predictions, and other priors' answers."""
    result, model = answered(job, methods), job.model
    fit, draws = result.estimate, result.draws
    libraries = LIBRARIES + BAYES_LIBRARIES if job.pymc else LIBRARIES
    with progress.task("Checking the answers"):
        solved, pulls = next(iter(result.of_kind(exact.Exact).values()), None), result.pulls
        if draws and not solved and not exact.obstacle(model):
            solved = exact.solve(model, fit.params)
        # Other priors may have to be sampled afresh, which only the PyMC model can do. A user's
        # own model has no other priors.
        if draws and "posterior" in result.fits and model.mixture.closed_form:
            pulls = prior_sensitivity(model, fit, draws, job.seed)
        checked = replace(
            result,
            exact=solved,
            predictions=predict(fit, result.fits, draws, job.seed),
            pulls=pulls,
            command=command,
            versions={"python": platform.python_version()} | {x: version(x) for x in libraries},
        )
        return in_sentences(checked, methods)


def _call(function: str, components: int | None, options: Any, **more: Any) -> str:
    """The Python call that repeats an analysis."""
    given = {"components": components, **more, "seed": DEFAULT_SEED, **options}
    arguments = "".join(f", {name}={value!r}" for name, value in given.items() if value is not None)
    return f"ppl_em.{function}(data{arguments})"
