"""How many components the data support."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import ppl_em
from ppl_em import progress
from ppl_em.bayes.draws import LARGEST_PARETO_K
from ppl_em.checks.classification import classify
from ppl_em.checks.outliers import find_outliers
from ppl_em.checks.rival import Rival, smooth_rival
from ppl_em.comparison.likelihood_ratio import likelihood_ratio_test
from ppl_em.comparison.loo import leave_one_out
from ppl_em.comparison.public_json import FORMAT, plain
from ppl_em.comparison.recommendation import Candidate, Row, lowest_bic, reason
from ppl_em.data.observations import Data
from ppl_em.em.result import Estimate, Fit
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.methods import exact, posterior
from ppl_em.methods.job import Job
from ppl_em.model.family import Family
from ppl_em.model.notation import Priors
from ppl_em.model.specify import specify
from ppl_em.model.words import Nouns
from ppl_em.phrases import indefinite

DEFAULT_REFITS = 199
FEW_CELLS = 40  # on more, the bootstrap test and LOO take many times as long as all the fits
FEW_PARAMETERS = 8  # and so does LOO with more, as its posteriors then have many modes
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

    def details(self) -> str:
        """What `--details` prints: the text of `print(choice)`, and the other criteria."""
        return ppl_em.as_text(self, details=True)

    def __repr__(self) -> str:
        return ppl_em.as_text(self)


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
    zero_inflated: bool | None = None,
    words: Nouns | None = None,
    drop_missing: bool | None = None,
) -> Choice:
    """Score every K up to `components` at its MLE, and recommend the one with the lowest BIC.

    By default the bootstrap test (199 refits) and LOO run only on small problems.
    Coins and counts also meet their smooth rival: a beta-binomial or a negative binomial.
    For several Normal columns every covariance is ranked, unless one is given.
    """
    within_limit("bootstrap", bootstrap or 0, least=0)
    options: Any = {
        "family": family,
        "prior": prior,
        "words": words,
        "zero_inflated": zero_inflated,
    }
    formulas: Any = {"varying": varying, "shared": shared, "weights_by": weights_by, "group": group}
    largest = specify(
        data, components, covariance=covariance, drop_missing=drop_missing, **options, **formulas
    )
    own = largest.mixture.family
    kinds = own.covariance_kinds[:1] if covariance or family == own else own.covariance_kinds
    sizes = range(max(len(largest.data.label_names), 1), components + 1)
    quick = len(largest.cells.rows) <= FEW_CELLS and kinds == (None,)
    if bootstrap is None:
        # Without a formula for the M-step, the refits would take minutes.
        bootstrap = DEFAULT_REFITS if quick and own.plain_family.conjugate else 0
    if loo is None:
        loo = quick and largest.mixture.dimension <= FEW_PARAMETERS

    def fit_each(rows: Data) -> dict[Candidate, Job]:
        jobs = {}
        with progress.task("Trying each number of components", len(kinds) * len(sizes)) as advance:
            for kind, k in product(kinds, sizes):
                model = specify(rows, k, covariance=kind, **options)
                jobs[k, kind] = Job(model, seed, chains=2, retry=False)
                _ = jobs[k, kind].mle
                advance(1)
        return jobs

    jobs = fit_each(largest.data)
    fits = {candidate: job.mle for candidate, job in jobs.items()}
    rows = {candidate: _score(fit) for candidate, fit in fits.items()}
    rival = smooth_rival(largest)
    if outliers := find_outliers(largest, seed):
        # An outlier would decide the matter, so the recommendation comes from the other rows.
        others = fit_each(outliers.without.model.data)
        deciding = {candidate: job.mle for candidate, job in others.items()}
        scores = {candidate: _score(fit) for candidate, fit in deciding.items()}
        for candidate, row in rows.items():
            row["bic_without_outliers"] = scores[candidate]["bic"]
        deciding_rival = smooth_rival(outliers.without.model)
    else:
        deciding, scores, deciding_rival = fits, rows, rival
    best, kind = lowest_bic(scores)

    for k in sizes:  # these are slow, so they run for the best covariance alone
        if fits[k, kind].equivalence:
            continue
        if bootstrap and k - 1 in sizes:
            _add_test(rows[k, kind], fits[k - 1, kind], fits[k, kind], bootstrap, seed)
        if loo:
            _add_loo(rows[k, kind], jobs[k, kind])

    why = reason(deciding, scores, deciding_rival, outliers)
    table = _table(rows)
    if len(kinds) == 1:
        table = table.droplevel("covariance")
    return Choice(best, why, table, own.name, largest.data.observations, rival, kind)


def _table(rows: dict[Candidate, Row]) -> pd.DataFrame:
    index = pd.MultiIndex.from_tuples(rows, names=["components", "covariance"])
    table = pd.DataFrame(rows.values(), index)
    table["note"] = table.pop("notes").map("; ".join)
    return table.reindex(columns=pd.Index(COLUMNS).union(table.columns, sort=False))


def _criteria(fit: Estimate) -> Row:
    """ICL is that of Biernacki, Celeux and Govaert (2000); the adjusted BIC is Sclove's (1987)."""
    row, value, classes = fit.criteria, fit.log_likelihood, classify(fit)
    penalty = row["parameters"] * np.log((fit.model.data.observations + 2) / 24)
    return row | {
        "log_likelihood": value,
        "adjusted_bic": penalty - 2 * value,
        "icl": row["bic"] - 2 * classes.log_probability,
        "entropy": classes.entropy,
        "smallest_share": float(fit.weights.min()),
    }


def _score(fit: Fit) -> Row:
    """Only a fit that is identified and uses every component is eligible."""
    row, notes = _criteria(fit), []
    if not exact.obstacle(fit.model):
        row["log_evidence"] = exact.by_allocation(fit.model).log_evidence
    if fit.equivalence:
        notes.append("not identified")
    elif fit.only_spikes:
        notes.append("every better fit is a spike")
    elif fit.redundant_components:
        notes.append(f"{indefinite(fit.model.mixture.family.words.component)} is redundant")
    row["eligible"] = not notes
    if row["eligible"] and not fit.converged:
        notes.append("EM did not converge")
    return row | {"notes": notes}


def _add_test(row: Row, fewer: Fit, fit: Fit, refits: int, seed: int) -> None:
    try:
        row["lrt_p"], row["lrt_refits"] = likelihood_ratio_test(fewer, fit, refits, seed)
    except InputError as error:
        row["notes"].append(f"no bootstrap test: {error}")


def _add_loo(row: Row, job: Job) -> None:
    draws = posterior.fit(job)
    row["elpd_loo"], row["elpd_se"], pareto_k = leave_one_out(job.model, draws.params)
    row["largest_pareto_k"] = pareto_k
    if not draws.roughly_right:
        row["notes"].append(f"LOO is rough ({draws.verdict})")
    if pareto_k > LARGEST_PARETO_K:
        row["notes"].append(f"LOO is unreliable (Pareto k above {LARGEST_PARETO_K})")
