"""How many components the data support."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ppl_em import progress
from ppl_em.checks.classification import classify
from ppl_em.checks.outliers import find_outliers
from ppl_em.checks.rival import Rival, bic, smooth_rival
from ppl_em.comparison.likelihood_ratio import likelihood_ratio_test
from ppl_em.comparison.loo import leave_one_out
from ppl_em.comparison.public_json import FORMAT, plain
from ppl_em.comparison.recommendation import (
    AT_THE_MAP,
    best_components,
    best_covariance,
    outliers_set_aside,
)
from ppl_em.em.result import Estimate, Fit
from ppl_em.em.search import MANY_SPIKES
from ppl_em.errors import InputError
from ppl_em.intervals.uncertainty import work
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.methods import exact, posterior
from ppl_em.methods.job import Job
from ppl_em.model.families.multivariate_normal import COVARIANCES, MultivariateNormal
from ppl_em.model.family import Family
from ppl_em.model.notation import Priors
from ppl_em.model.specify import Model, specify
from ppl_em.model.words import Nouns
from ppl_em.phrases import indefinite

DEFAULT_REFITS = 199
QUICK = 5_000  # the work of an EM step, up to which the bootstrap test and LOO run by default
COLUMNS = (
    *("log_likelihood", "parameters", "aic", "bic", "lrt_p", "lrt_refits"),
    *("elpd_loo", "elpd_se", "largest_pareto_k", "log_evidence", "eligible", "note"),
    *("adjusted_bic", "icl", "entropy", "smallest_share"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    best: int
    reason: str
    table: pd.DataFrame  # a row for each K; `lrt_p` tests K against K − 1
    family: str
    observations: int
    rival: Rival | None = None  # for coins and counts without labels
    covariance: str | None = None  # of several Normal columns; if ranked, it indexes `table` too

    def to_json(self) -> dict[str, Any]:
        content = {
            "format": FORMAT,
            "family": self.family,
            "observations": self.observations,
            "best": self.best,
            "covariance": self.covariance,
            "reason": self.reason,
            "candidates": self.table.reset_index().to_dict("records"),
            "rival": self.rival and vars(self.rival),
        }
        return plain(content)

    def __repr__(self) -> str:
        return f"{self.table.to_string(na_rep='–')}\n\n{self.reason}"


def choose(
    data: Any,
    components: int = 4,
    *,
    family: str | Family | None = None,
    covariance: str | None = None,
    prior: Priors | None = None,
    bootstrap: int | None = None,
    loo: bool | None = None,
    seed: int = DEFAULT_SEED,
    varying: str | None = None,
    shared: str | None = None,
    weights_by: str | None = None,
    group: str | None = None,
    words: Nouns | None = None,
) -> Choice:
    """Score every K up to `components`, and recommend the identified one with the lowest BIC.

    By default the bootstrap test (199 refits) and LOO run unless the data make them slow.
    Coins and counts also meet their smooth rival: a beta-binomial or a negative binomial.
    For several Normal columns they run on request, and every covariance is ranked unless given.
    """
    formulas: Any = {"varying": varying, "shared": shared, "weights_by": weights_by, "group": group}
    largest = specify(
        data, components, family=family, covariance=covariance, prior=prior, words=words, **formulas
    )
    within_limit("bootstrap", bootstrap or 0, least=0)
    if isinstance(own := largest.mixture.family, MultivariateNormal):
        bootstrap, loo = bootstrap or 0, bool(loo)  # they would take many times as long as the fits
        if not (covariance or own.shared or isinstance(family, MultivariateNormal)):
            return _choose_covariance(largest, bootstrap, loo, prior=prior, seed=seed, words=words)
    options: Any = {"family": family, "covariance": covariance, "prior": prior, "words": words}
    sizes = range(max(len(largest.data.label_names), 1), components + 1)
    models = [specify(largest.data, k, **options) for k in sizes]
    rival = smooth_rival(largest)
    kind = own.covariance if isinstance(own, MultivariateNormal) else None
    about = own.name, largest.data.observations, rival, kind
    if not (outliers := find_outliers(largest, seed)):
        table, best, reason = _rank(models, rival, bootstrap, loo, seed)
        return Choice(best, reason, table, *about)

    # An outlier would decide the matter, so the recommendation comes from the other rows.
    table, best_with, _ = _rank(models, None, bootstrap or 0, bool(loo), seed)
    others = [specify(outliers.without.model.data, k, **options) for k in sizes]
    without, best, reason = _rank(others, smooth_rival(others[0]), 0, False, seed, shown=False)
    table["bic_without_outliers"] = without["bic"]
    reason = f"{outliers_set_aside(largest, outliers, best, best_with)} {reason}"
    return Choice(best, reason, table, *about)


def _choose_covariance(
    largest: Model, bootstrap: int | None, loo: bool | None, **options: Any
) -> Choice:
    """The bootstrap test and LOO are slow, so they run only for the best covariance."""
    among = partial(choose, largest.data, largest.mixture.components, **options)
    choices = {kind: among(covariance=kind, bootstrap=0, loo=False) for kind in COVARIANCES}
    tested = {*choices} if bootstrap == 0 and loo is False else set()
    while True:  # LOO's search may improve a fit, and so change the ranking
        tables = {kind: each.table for kind, each in choices.items()}
        kind, sentence = best_covariance(tables)
        if kind in tested:
            reason = f"{sentence} {choices[kind].reason}"
            table = pd.concat(tables, names=["covariance"]).swaplevel()
            return replace(choices[kind], table=table, reason=reason)
        choices[kind] = among(covariance=kind, bootstrap=bootstrap, loo=loo)
        tested.add(kind)


def _rank(
    models: list[Model],
    rival: Rival | None,
    refits: int | None,
    loo: bool | None,
    seed: int,
    shown: bool = True,
) -> tuple[pd.DataFrame, int, str]:
    """The table, the best K and the reason."""
    fits: dict[int, Fit] = {}
    rows = {}
    with progress.task("Trying each number of components", len(models)) as advance:
        for model in models:
            k = model.mixture.components
            job = Job(model, seed, chains=2, retry=False, bootstrap=refits)
            rows[k], fits[k] = _score(job, fits.get(k - 1), loo), job.mle
            advance(1)
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="components"), COLUMNS)
    best, reason = best_components(fits, table, shown)
    if rival:
        reason += f" {rival.against(fits[best].model, table['bic'][best])}"
    return table, best, reason


def _criteria(fit: Estimate) -> dict[str, Any]:
    """ICL is that of Biernacki, Celeux and Govaert (2000); the adjusted BIC is Sclove's (1987)."""
    model, value, classes = fit.model, fit.log_likelihood, classify(fit)
    size = model.mixture.dimension
    return {
        "log_likelihood": value,
        "parameters": size,
        "aic": 2 * size - 2 * value,
        "bic": bic(model, value, size),
        "adjusted_bic": size * np.log((model.data.observations + 2) / 24) - 2 * value,
        "icl": bic(model, value + classes.log_probability, size),
        "entropy": classes.entropy,
        "smallest_share": float(fit.weights.min()),
    }


def _mode_beside_a_spike(job: Job) -> Fit | None:
    """The MAP, where it fits far better than any MLE that is no spike (Fraley and Raftery 2007).

    Otherwise a K would lose only because one of its groups is a repeated value.
    """
    if job.mle.spikes < MANY_SPIKES * len(job.mle.starts) or not job.model.mixture.has_map_em:
        return None
    mode = job.modes
    better = mode.log_likelihood > job.mle.log_likelihood + np.log(job.model.data.observations)
    return mode if better and not mode.redundant_components else None


def _score(job: Job, fewer: Fit | None, loo: bool | None) -> dict[str, Any]:
    model, refits, seed = job.model, job.bootstrap, job.seed
    if loo or (loo is None and work(job.mle) <= QUICK):
        _ = job.mle, job.modes  # LOO needs the modes, and their search may improve the MLE
    mode = _mode_beside_a_spike(job)
    fit = job.mle
    row = _criteria(mode or fit)
    if not exact.obstacle(model):
        row["log_evidence"] = exact.log_evidence(model)
    if fit.equivalence:
        return row | {"eligible": False, "note": "not identified"}
    notes, row["eligible"] = [], True
    if mode:
        notes, fewer = [AT_THE_MAP], None
    elif fit.only_spikes:
        notes, row["eligible"] = ["every better fit is a spike"], False
    elif fit.redundant_components:
        one = indefinite(model.mixture.family.words.component)
        notes, row["eligible"] = [f"{one} is redundant"], False
    elif not fit.converged:
        notes = ["EM did not converge"]

    quick = work(fit) <= QUICK
    if not quick and None in (refits, loo):
        notes.append("the bootstrap test and LOO run only on request at this size")
    if fewer and (refits or (refits is None and quick)):
        try:
            row["lrt_p"], row["lrt_refits"] = likelihood_ratio_test(
                fewer, fit, refits or DEFAULT_REFITS, seed
            )
        except InputError as error:
            notes.append(f"no bootstrap test: {error}")
    if loo or (loo is None and quick):
        draws = posterior.fit(job)
        row["elpd_loo"], row["elpd_se"], row["largest_pareto_k"] = leave_one_out(
            model, draws.params
        )
        if not draws.roughly_right:
            notes.append(f"LOO is rough ({draws.verdict})")
        if row["largest_pareto_k"] > 0.7:
            notes.append("LOO is unreliable (Pareto k above 0.7)")
    return row | {"note": "; ".join(notes)}
