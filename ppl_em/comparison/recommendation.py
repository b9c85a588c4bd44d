"""What `choose` recommends from its table, and why, in sentences."""

import numpy as np
import pandas as pd

from ppl_em.checks.identifiability import why_not_identified
from ppl_em.checks.outliers import Outliers
from ppl_em.checks.rival import CLOSE
from ppl_em.data.covariates import RegressionData
from ppl_em.em.result import Fit
from ppl_em.model.specify import Model
from ppl_em.phrases import counted, listing, number

AT_THE_MAP = "scored at the MAP, since the likelihood has spikes"


def best_components(fits: dict[int, Fit], table: pd.DataFrame, shown: bool) -> tuple[int, str]:
    """The eligible K with the lowest BIC. Of a table that is not `shown`, only that is quoted."""
    eligible = table[table["eligible"]]
    best = int((eligible if len(eligible) else table[:1])["bic"].idxmin())
    words = fits[best].model.mixture.family.words
    verdict = f"Use {counted(best, words.component, words.components)}"
    others = eligible.drop(index=best, errors="ignore")
    if others.empty:
        sentences = [
            f"{verdict}: no other number that was tried is both identified and fully used."
        ]
    else:
        runner_up = others["bic"].idxmin()
        margin = others["bic"][runner_up] - table["bic"][best]
        close = ", which is too close to be sure" if margin < CLOSE else ""
        score = "its BIC" if shown else "on those rows its BIC"
        sentences = [
            f"{verdict}: {score} is lowest, {number(margin)} below that of K = {runner_up}{close}."
        ]
        sentences += _counting_rows(fits[best].model, eligible, best)
        sentences += _second_opinions(eligible, best) if shown else []
    if table["note"][best].startswith(AT_THE_MAP):
        sentences.append(
            f"One {words.component} would shrink to a spike, so this K is scored at the MAP; "
            "look for a repeated value or a very small group."
        )
    if best + 1 not in table.index:
        sentences.append("No larger K was tried: raise --components to see whether more do better.")
    elif equivalence := (more := fits[best + 1]).equivalence:
        reason = why_not_identified(more.model.mixture, more.model.cells, equivalence)
        sentences.append(f"More cannot be ruled out. {reason}")
    return best, " ".join(sentences)


def _counting_rows(model: Model, eligible: pd.DataFrame, best: int) -> list[str]:
    if not (isinstance(data := model.data, RegressionData) and data.groups):
        return []
    rows = data.distinct_counts.sum()
    pick = (eligible["parameters"] * np.log(rows) - 2 * eligible["log_likelihood"]).idxmin()
    other = f"; counting rows, as flexmix does, gives K = {pick}" * bool(pick != best)
    return [f"This BIC counts the {data.observations:,} groups, not the {rows:,.0f} rows{other}."]


def _second_opinions(eligible: pd.DataFrame, best: int) -> list[str]:
    picks = {"AIC": eligible["aic"].idxmin()}
    tests = eligible["lrt_p"].iloc[1:]
    if tests.notna().all():
        picks["the bootstrap test"] = eligible.index[int((tests <= 0.05).cumprod().sum())]
    if eligible["elpd_loo"].notna().all():
        # Differences under 4 are too small to prefer the larger model.
        picks["LOO"] = (eligible["elpd_loo"] > eligible["elpd_loo"].max() - 4).idxmax()
    if eligible["log_evidence"].notna().all():
        picks["the exact evidence"] = eligible["log_evidence"].idxmax()
    agreeing = [name for name, pick in picks.items() if pick == best]
    others = [f"{name} prefers K = {pick}" for name, pick in picks.items() if pick != best]
    sentences = [f"That is also the choice of {listing(agreeing)}."] if agreeing else []
    return sentences + ([f"But {listing(others)}."] if others else [])


def best_covariance(tables: dict[str, pd.DataFrame]) -> tuple[str, str]:
    """The kind with the lowest BIC among the eligible fits, and a sentence that says so."""
    table = pd.concat(tables)
    without = all("bic_without_outliers" in each for each in tables.values())
    scores = table["bic_without_outliers" if without else "bic"][table["eligible"]]
    scores = scores.drop(("tied", 1), errors="ignore")  # one component has nothing to be tied to
    lowest = scores.sort_values(kind="stable").groupby(level=0).head(1)
    if len(lowest) < 2:
        return (lowest.index[0][0] if len(lowest) else "full"), "No other covariance gives a fit."
    (kind, k), (second, second_k) = lowest.index[:2]
    margin = lowest.iloc[1] - lowest.iloc[0]
    close = ", which is too close to be sure" if margin < CLOSE else ""
    return kind, (
        f"Use --covariance {kind}: with K = {k}, its BIC is {number(margin)} below the best of any "
        f"other, {second} with K = {second_k}{close}."
    )


def outliers_set_aside(model: Model, outliers: Outliers, best: int, best_with: int) -> str:
    words, them = model.mixture.family.words, "them" if len(outliers.rows) > 1 else "it"
    effect = f" With {them}, the lowest BIC would be that of K = {best_with}." * (best_with != best)
    found = f"are {len(outliers.rows):,} outliers" if len(outliers.rows) > 1 else "is an outlier"
    return (
        f"There {found}, far from all the others: {outliers}.{effect} The other rows support "
        f"{counted(best, words.component, words.components)}. Check {them} first, and fit without "
        f"{them}, unless this is a real, small group."
    )
