"""`fit_em`: maximum likelihood, or the posterior mode, by EM."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ppl_em.em.driver import (
    CONVERGED,
    DEGENERATE,
    RISING,
    RULES,
    Runs,
    Schedule,
    climb,
    join,
    plain_run,
)
from ppl_em.em.optima import distinct_optima, objective_tolerance, on_a_ridge, snap_to_edges
from ppl_em.em.problem import Problem
from ppl_em.em.result import Fit, Optimum, Start
from ppl_em.em.search import search
from ppl_em.em.step import log_likelihood
from ppl_em.errors import InputError, NoMaximum
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.model.family import LOG_ZERO
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select
from ppl_em.model.specify import Model, ModelOptions, as_model

MOST_PLAIN_STEPS = 50_000  # unless more are asked for
OPENING_STEPS = 200  # plain ones from a given start, so that it ends where the textbook's EM would
TIED = 1e-9  # in the objective: runs so close differ only by rounding


class EMOptions(ModelOptions, total=False):
    """The keyword options of EM, besides those of the model."""

    starts: int | None  # how many; by default enough to find the global maximum
    steps: int | None  # stop after this many plain steps
    stop: str  # "distance" to the fixed point, or the textbook's "change" or "gain"
    tolerance: float
    accelerate: bool  # False for plain steps only
    seed: int


def fit_em(data: Any, components: int | None = None, **options: Unpack[EMOptions]) -> Fit:
    """Fit a mixture by EM: the MLE, or the MAP estimate if a `prior` is given.

    By default many starts run at once, and components come back sorted. A given `start` runs
    alone and keeps its order. `steps`, a textbook `stop` rule or `accelerate=False` make every
    step a plain one, and `Fit.trace` then lists them all. See EMOptions and ModelOptions.

    `data` may be a `pm.Model` with an observed mixture. Its priors are then left out, unless one
    depends on another variable.
    """
    model, settings = split_options(data, components, options)
    use_prior = bool(options.get("prior"))
    return run_em(model if use_prior else model.symmetric, use_prior=use_prior, **settings)


def split_options(data: Any, components: int | None, options: Any) -> tuple[Model, dict[str, Any]]:
    """The model that the options describe, and the options that remain."""
    own = EMOptions.__annotations__.keys() - ModelOptions.__annotations__.keys()
    model = as_model(data, components, {k: v for k, v in options.items() if k not in own})
    return model, {k: v for k, v in options.items() if k in own}


def run_em(
    model: Model,
    *,
    use_prior: bool = False,
    starts: int | None = None,
    steps: int | None = None,
    stop: str = "distance",
    tolerance: float = 1e-8,
    accelerate: bool = True,
    seed: int = DEFAULT_SEED,
) -> Fit:
    schedule = _schedule(steps, stop, tolerance, accelerate)
    seed = within_limit("seed", seed, least=0)
    mixture, cells = model.mixture, model.cells
    if starts is not None:
        within_limit("starts", starts)
    if use_prior := use_prior or bool(mixture.why_no_mle):
        check_map_em(model)
    problem = Problem(mixture, cells, use_prior)

    if model.start is None:
        runs = search(problem, starts, seed)
        if not schedule.accelerate:  # replay the winning start, step by step
            opening = mixture.packing.unpack(runs.paths[_winner(problem, runs)][0, 2:])
            runs = plain_run(problem, mixture.packing.pack(relabel(mixture, opening)), schedule)
    elif log_likelihood(mixture, cells, model.start) < LOG_ZERO / 2:
        raise InputError("this start gives some row probability zero; move it off the edge")
    elif schedule.accelerate:
        runs = climb(problem, mixture.packing.pack(model.start)[None], schedule, record=True)
    else:
        runs = plain_run(problem, mixture.packing.pack(model.start), schedule)
    if mixture.fixed and (runs.objective < LOG_ZERO / 2).all():
        raise InputError("the fixed values give some row probability zero, whatever the others are")
    if model.start is None and (runs.stops == DEGENERATE).all() and schedule.accelerate:
        raise NoMaximum(
            "some component has only one distinct value, so its spread is zero and the "
            "likelihood has no maximum; add data, share the variance, or give a prior"
        )
    if runs.stops[runs.ranked[0]] == RISING:
        raise NoMaximum("the search kept finding higher points, and reached no maximum")
    return gather(model, problem, runs, plain=not schedule.accelerate)


def check_map_em(model: Model) -> None:
    mixture, cells = model.mixture, model.cells
    if not mixture.has_map_em:
        raise InputError(
            f"MAP-EM needs a conjugate prior, and the {mixture.family.name} family gives none; "
            "`compare` finds its MAP with PyMC"
        )
    if mixture.why_no_mle and not mixture.has_mode(cells):
        raise NoMaximum(f"{mixture.why_no_mle}; `compare` gives the posterior")
    if not mixture.has_mode(cells):
        raise InputError(
            "under this prior the posterior density is unbounded at an edge, so no finite MAP "
            "exists; use prior arguments of at least 1, or `compare` to sample the posterior"
        )


def refit(fit: Fit, points: Params, *, keep_lower: bool = False) -> Fit:
    """Climb from further starts (a batch). If no run is to be kept, the fit itself comes back."""
    problem = fit.problem
    schedule = Schedule(MOST_PLAIN_STEPS, accelerate=False) if fit.plain else Schedule()
    more = climb(problem, np.atleast_2d(problem.packing.pack(points)), schedule, record=True)
    if not (keep_lower or more.highest > fit.objective + objective_tolerance(fit.objective)):
        return fit
    earlier = Runs.of([start.path for start in fit.starts], [start.stop for start in fit.starts])
    return gather(fit.model, problem, join(earlier, more), fit.plain)


def _schedule(steps: int | None, stop: str, tolerance: float, accelerate: bool) -> Schedule:
    if stop not in RULES:
        raise InputError(f"unknown stopping rule {stop!r}; choose from {', '.join(RULES)}")
    if not tolerance > 0:
        raise InputError(f"tolerance must be above 0, not {tolerance}")
    schedule = Schedule(plain_steps=OPENING_STEPS, rule=stop, tolerance=tolerance)
    if accelerate and steps is None and stop == "distance":
        return schedule
    steps = MOST_PLAIN_STEPS if steps is None else within_limit("steps", steps, least=0)
    return replace(schedule, plain_steps=steps, accelerate=False)


def _winner(problem: Problem, runs: Runs) -> int:
    """The highest run. On a level ridge, a converged one that keeps furthest from the edges."""
    objective = runs.valid_objective + 10 * TIED * (runs.stops == CONVERGED)
    tied = np.flatnonzero(objective >= objective.max() - TIED)
    points = np.sort(runs.points[tied], axis=-1)  # which makes relabelled copies equal
    if np.allclose(points, points[0], rtol=1e-5, atol=0) or not on_a_ridge(
        problem, runs.points[objective.argmax()]
    ):
        return int(objective.argmax())
    return int(tied[problem.packing.parameter_scale(runs.points[tied]).prod(axis=1).argmax()])


def gather(model: Model, problem: Problem, runs: Runs, plain: bool) -> Fit:
    mixture, winner = model.mixture, _winner(problem, runs)
    groups = distinct_optima(problem, runs)
    leaders = [winner if winner in group else group[0] for group in groups]
    points = runs.points[[winner, *leaders]]
    if not plain:
        points = snap_to_edges(problem, points)
    ends = mixture.packing.unpack(points)
    if model.start is None and not plain:
        ends = relabel(mixture, ends)
    params = select(ends, 0)
    value = float(log_likelihood(mixture, model.cells, params))
    return Fit(
        params=params,
        log_likelihood=value,
        log_posterior=value + float(mixture.log_prior(params)) if problem.use_prior else None,
        converged=runs.stops[winner] == CONVERGED,
        model=model,
        plain=plain,
        winner=winner,
        starts=tuple(
            Start(mixture.packing, path, stop)
            for path, stop in zip(runs.paths, runs.stops, strict=True)
        ),
        optima=tuple(
            Optimum(select(ends, place), float(runs.objective[group[0]]), len(group))
            for place, group in enumerate(groups, start=1)
        ),
    )
