"""What `choose` recommends from its scores, and why, in one or two sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.checks.identifiability import why_not_identified
from ppl_em.checks.outliers import Outliers
from ppl_em.checks.repeats import repeated_values
from ppl_em.checks.rival import CLOSE, Rival
from ppl_em.em.result import Fit
from ppl_em.phrases import capitalised, counted, listing, number

Candidate = tuple[int, str | None]  # K, and the covariance of several Normal columns
Row = dict[str, Any]  # a candidate's scores

SIGNIFICANT = 0.05
CLOSE_ELPD = 4  # a smaller gain in LOO is no reason to prefer the larger model


def lowest_bic(scores: dict[Candidate, Row]) -> Candidate:
    return _ranked(scores)[0]


def _ranked(scores: dict[Candidate, Row]) -> list[Candidate]:
    """The eligible candidates, best first; or if there are none, the smallest."""
    eligible = [each for each, row in scores.items() if row["eligible"]]
    if (1, "full") in eligible and (1, "tied") in eligible:  # they are the same model
        eligible.remove((1, "tied"))
    return sorted(eligible, key=lambda each: scores[each]["bic"]) or [next(iter(scores))]


def reason(
    fits: dict[Candidate, Fit],
    scores: dict[Candidate, Row],
    rival: Rival | None,
    outliers: Outliers | None,
) -> str:
    """The verdict, and the gravest doubt about it. With outliers, all is of the other rows."""
    k, kind = best = lowest_bic(scores)
    model, bic = fits[best].model, scores[best]["bic"]
    words = model.mixture.family.words
    choice = counted(k, words.component, words.components)
    if any(other != kind for _, other in scores):
        choice += f" with --covariance {kind}"
    if (k + 1, kind) not in scores:
        choice += ", the most that were tried"
    no_groups = rival and k > 1 and rival.margin(bic) > -CLOSE

    if outliers:
        found = "are outliers" if len(outliers.rows) > 1 else "is an outlier"
        warning = f"{capitalised(str(outliers))} {found}: a slip, or a real, small group."
        if rival and no_groups:
            return f"{warning} On the other rows, a{rival.against(model, bic).removeprefix('A')}"
        verdict = f"{warning} The other rows support {choice}: {_margin(scores)}."
    elif rival and no_groups:
        return f"{rival.against(model, bic)} The best mixture has {choice}: {_margin(scores)}."
    else:
        verdict = f"Use {choice}: {_margin(scores)}."
    doubt = next(_doubts(fits, scores, rival, all_rows=not outliers), None)
    return f"{verdict} {doubt}" if doubt else verdict


def _margin(scores: dict[Candidate, Row]) -> str:
    best, *others = _ranked(scores)
    if not others:
        return "no other number that was tried is both identified and fully used"
    (k, kind), bic = others[0], scores[best]["bic"]
    runner_up = f"K = {k}" if kind == best[1] else f"{kind} with K = {k}"
    lowest = "lowest"
    if any(row["bic"] < bic for row in scores.values() if not row["eligible"]):
        lowest = "the lowest of those that are identified and fully used"
    margin = scores[k, kind]["bic"] - bic
    close = ", which is too close to be sure" if margin < CLOSE else ""
    return f"its BIC is {lowest}, {number(margin)} below that of {runner_up}{close}"


def _doubts(
    fits: dict[Candidate, Fit], scores: dict[Candidate, Row], rival: Rival | None, all_rows: bool
) -> Iterator[str]:
    """A sentence each, gravest first."""
    k, kind = best = lowest_bic(scores)
    model = fits[best].model
    if any(fit.spikes for fit in fits.values()) and (repeats := repeated_values(model)):
        yield f"Fits that shrink onto a repeated value (spikes) are left out: {repeats}."
    if (more := fits.get((k + 1, kind))) and more.equivalence:
        why = why_not_identified(more.model.mixture, more.model.cells, more.equivalence)
        yield f"More cannot be ruled out: {why[0].lower()}{why[1:]}"
    if rival and rival.margin(scores[best]["bic"]) > 0:
        yield rival.against(model, scores[best]["bic"])
    alike = pd.DataFrame.from_dict(
        {size: row for (size, other), row in scores.items() if other == kind}, orient="index"
    )
    picks = _other_picks(alike, fits[best])
    # A measure whose pick is not eligible offers no alternative.
    others = {name: pick for name, pick in picks.items() if pick != k and alike["eligible"][pick]}
    if others and all_rows:  # or else the table that is shown would not bear it out
        among = f"with {kind} covariance, " if len(alike) < len(scores) else ""
        yield f"But {among}{listing(f'{name} prefers K = {x}' for name, x in others.items())}."
    if rival:
        yield rival.against(model, scores[best]["bic"])


def _other_picks(table: pd.DataFrame, fit: Fit) -> dict[str, Any]:
    """The K that each other measure would take, of those for which it was computed."""
    picks = {"AIC": table["aic"].idxmin()}
    if (rows := fit.model.data.frequencies.sum()) > fit.model.data.observations:
        by_rows = table["parameters"] * np.log(rows) - 2 * table["log_likelihood"]
        picks[f"a BIC that counts the {rows:,.0f} rows and not the groups"] = by_rows.idxmin()
    if "lrt_p" in table:
        pick = table.index[0]
        while table["lrt_p"].get(pick + 1, np.nan) <= SIGNIFICANT:
            pick += 1
        picks["the bootstrap test"] = pick
    if "elpd_loo" in table:
        picks["LOO"] = (table["elpd_loo"] > table["elpd_loo"].max() - CLOSE_ELPD).idxmax()
    if "log_evidence" in table and table["log_evidence"].notna().all():
        picks["the exact evidence"] = table["log_evidence"].idxmax()
    return picks
