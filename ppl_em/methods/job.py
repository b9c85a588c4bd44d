"""What a method is, and what it is given: a model, the options, and EM's searches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from time import process_time
from typing import Any, Protocol

import numpy as np

from ppl_em import progress
from ppl_em.bayes.draws import Draws, diagnose
from ppl_em.data.observations import Array
from ppl_em.em.fit import refit, run_em
from ppl_em.em.modes import map_em, plausible_modes
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.result import Estimate, Fit
from ppl_em.em.step import log_likelihood
from ppl_em.errors import NoMaximum
from ppl_em.findings import Finding
from ppl_em.limits import DEFAULT_SEED, at_most, within_limit
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.specify import Model


class Answer(Protocol):
    """A point estimate (`Estimate`) or a distribution (`Draws`, `Exact`)."""

    @property
    def params(self) -> Params:
        """One set of parameters, or draws (chain, draw, ...)."""

    @property
    def columns(self) -> dict[str, Array]:
        """By quantity: "value" or "mean", and whatever else is known, such as "lower"."""


@dataclass(frozen=True)
class Method:
    name: str  # its key in `Result.fits` and in the JSON
    label: str  # for tables and legends
    fit: Callable[[Job], Answer]
    obstacle: Callable[[Model], str | None] = lambda model: None  # why it cannot serve a model
    intervals: tuple[str, ...] = ()  # the kinds that a point estimate comes with
    check: Callable[[Any], Finding | None] = lambda answer: None  # a doubt of its own
    load: Callable[[], None] = lambda: None  # imports, which its time leaves out


@dataclass(eq=False)
class Outcome:
    """What one method made of one model."""

    answer: Answer | None
    reason: str = ""  # why there is no answer
    seconds: float = 0.0  # of CPU time, with any search that it was the first to need


@dataclass(eq=False)
class Job:
    """One model to be fitted. Each search by EM is made once, when a method first asks for it."""

    model: Model
    seed: int = DEFAULT_SEED
    em: dict[str, Any] = field(default_factory=dict)  # options of `run_em`
    chains: int = 4
    draws: int = 1_000
    retry: bool = True  # sample again, harder, where the diagnostics ask for it
    bootstrap: int | None = None  # refits of each kind
    quick: bool = False  # leave out the profile and the bootstraps
    pymc: bool = True  # if not, the MAP is MAP-EM's own
    checked: bool = False  # each method's `check` will follow, so do the work that only it needs
    like: Params | None = None  # the components take this order, and by default the MLE's
    _mle: Fit | None = field(default=None, init=False)
    _no_mle: str = field(default="", init=False)

    def __post_init__(self) -> None:
        within_limit("bootstrap", self.bootstrap or 0, least=0)

    def run(
        self, methods: Sequence[Method], tolerated: tuple[type[Exception], ...] = ()
    ) -> dict[str, Outcome]:
        """Each method in turn; and all of them again, if one finds a higher likelihood than EM."""
        outcomes, tolerated = {}, (NoMaximum, *tolerated)
        for method in methods:
            if self.pymc:
                method.load()
            began, before, answer = process_time(), self._mle, None
            try:
                if not (reason := method.obstacle(self.model) or ""):
                    answer = method.fit(self)
            except tolerated as error:
                reason = str(error).partition("\n")[0] or type(error).__name__
            if before and before.log_posterior is None and answer and not isinstance(answer, Fit):
                self._challenge(before, answer)
            if before and before is not self._mle:
                return self.run(methods, tolerated)
            outcomes[method.name] = Outcome(answer, reason, process_time() - began)
        return outcomes

    def _challenge(self, mle: Fit, answer: Answer) -> None:
        """No other estimate may be higher than the MLE, and no draw may lead higher."""
        if isinstance(answer, Estimate) and answer.log_likelihood > mle.log_likelihood:
            self.improve(answer.params)
        elif isinstance(answer, Draws) and self.checked and "logp" in answer.statistics:
            logp = answer.statistics["logp"]
            self.improve(select(answer.params, np.unravel_index(logp.argmax(), logp.shape)))

    @property
    def mle(self) -> Fit:
        """Where there is none, this raises `NoMaximum`."""
        if self._mle is None and not self._no_mle:
            # The likelihood knows nothing of a prior that tells the components apart.
            blind = self.model.symmetric if self._prior_orders else self.model
            try:
                self._mle = self._ordered(self.run_em(blind, use_prior=False))
            except NoMaximum as error:
                self._no_mle = str(error)
        if self._mle is None:
            raise NoMaximum(self._no_mle)
        return self._mle

    def adopt(self, mle: Fit) -> None:
        """Take the MLE from a search that was made elsewhere."""
        self._mle = self._ordered(mle)

    def under(self, model: Model) -> Job:
        """The job for the same likelihood under another prior, which needs no new MLE."""
        other = replace(self, model=model)
        other._mle = self.mle
        return other

    @property
    def guide(self) -> Fit:
        """What the checks rest on: the MLE, or failing that the posterior's mode."""
        try:
            return self.mle
        except NoMaximum:
            return self.modes

    @cached_property
    def modes(self) -> Fit:
        """The posterior's modes by EM. This search and the MLE's try each other's ends."""
        with progress.task("Climbing by EM"):
            modes = map_em(self.model, self.seed, self._mle)
        if self._mle is None or modes is self._mle:
            return modes
        improved = self.improve(stack(plausible_modes(modes)))
        return refit(modes, self.mle.params) if improved else modes

    @property
    def order(self) -> Params | None:
        return self._mle.params if self._mle else self.like

    def run_em(self, model: Model, use_prior: bool) -> Fit:
        """EM with the job's options; and if from one start, a look at what a search would find."""
        search = partial(run_em, replace(model, start=None), seed=self.seed)
        with progress.task("Climbing by EM"):
            fit = run_em(model, use_prior=use_prior, seed=self.seed, **self.em)
            if fit.converged and (model.start is not None or fit.plain):
                best = search(use_prior=use_prior)
                fit = replace(_below(fit, best), maxima=best.likelihood_maxima)
            # Only fixed values and labels let two maxima of the likelihood predict alike.
            if fit.converged and use_prior and (model.mixture.fixed or model.mixture.labelled):
                fit = replace(fit, maxima=search().optima)
        return fit if self.like is None else fit.ordered_like(self.like)

    def improve(self, points: Params) -> bool:
        """Run EM from these points too, and say if the MLE gained. A given start keeps its end."""
        fit = self.mle
        if not fit.is_best_maximum and (fit.plain or fit.model.start is not None):
            return False
        if (better := refit(fit, points)) is fit:
            return False
        self._mle = self._ordered(better) if fit.model.start is None else _below(fit, better)
        return self._mle is not fit

    def estimate(self, params: Params, *, converged: bool = True, **extras: float) -> Estimate:
        """A method's one set of parameters as its answer."""
        params = relabel(self.model.mixture, params, self.order)
        value = float(log_likelihood(self.model.mixture, self.model.cells, params))
        return Estimate(self.model, params, value, None, converged, extras=extras)

    def distribution(self, draws: Params, **extras: float) -> Draws:
        """A method's draws (chain, draw, ...) as its answer, relabelled and diagnosed."""
        # Draws lie around the posterior's mode, which may look nothing like the MLE.
        like = relabel(self.model.mixture, self.modes.params, self.order)
        return replace(diagnose(self.model.mixture, draws, {}, like, divergences=0), extras=extras)

    @cached_property
    def _prior_orders(self) -> bool:
        mixture = self.model.mixture
        groups = len(mixture.exchangeable)
        return groups > 1 and groups > len(self.model.symmetric.mixture.exchangeable)

    def _ordered(self, fit: Fit) -> Fit:
        if self.like is None and self._prior_orders and self.model.start is None:
            return fit.ordered_like(map_em(self.model, self.seed).params)
        return fit if self.like is None else fit.ordered_like(self.like)


def _below(fit: Fit, best: Fit) -> Fit:
    gap = best.objective - fit.objective
    further = gap > fit.shortfall + 100 * objective_tolerance(best.objective)
    return replace(fit, shortfall=gap) if further else fit


def check_sampling(model: Model, chains: int, draws: int) -> None:
    within_limit("chains", chains, least=2)
    within_limit("draws", draws, least=20)
    numbers = chains * draws * len(model.mixture.quantities)
    at_most("sampled numbers", numbers, "they are chains × draws × parameters, so give fewer draws")
