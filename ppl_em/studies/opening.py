"""Where each method wins, in sentences. Nothing is claimed that chance could explain."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.phrases import counted, listing
from ppl_em.studies.replicates import DOUBTFUL, FAILED
from ppl_em.studies.standings import BEST, FEWEST, LEVEL, OPEN, PREDICTION, WORSE, critical_value

Study = Any  # see results.py, which imports this
NOMINAL = 0.95
MOST_LISTED = 3  # parts of the grid in one sentence; more are only counted
FEW_RANKS = 100
UNCLEAR = "it is too close to call"


def opening(study: Study) -> tuple[str, ...]:
    parts = (_winners, _model, _intervals, _troubles, _calibration)
    return tuple(line[0].upper() + line[1:] for part in parts for line in part(study))


def _name(study: Study, method: str) -> str:
    return "the posterior" if method == "posterior" else study.labels[method]


def _methods(study: Study, methods: Iterable[str]) -> str:
    return listing(_name(study, method) for method in methods)


def _where(study: Study, settings: Iterable[int]) -> str:
    """Such as "at 10 and 30 trials", with the other axes of the grid in brackets."""
    chosen = study.settings.loc[sorted(set(settings))]
    if (count := len(chosen)) == len(study.settings) > 1:
        return "in every setting"
    axes = study.varied
    for axis in study.varied:  # one that makes no difference goes unsaid
        rest = [each for each in axes if each != axis]
        if rest and (chosen.groupby(rest)[axis].nunique() == study.settings[axis].nunique()).all():
            axes, chosen = rest, chosen.drop_duplicates(rest)
    first, *others = axes
    parts = []
    for _, own in chosen.groupby(others or (lambda _: 0), sort=False):
        aside = f" ({study.name(own.index[0], others)})" if others else ""
        parts.append(study.phrase(first, own[first].tolist()) + aside)
    if len(parts) > MOST_LISTED:
        return f"in {count} of the {len(study.settings)} settings"
    return ("with " if first == "prior" else "at ") + listing(parts)


def _winners(study: Study) -> Iterator[str]:
    if len(study.outline["plan"]["methods"]) == 1:
        yield f"only {_methods(study, study.labels)} was run, so there is nothing to compare."
        return
    if study.outline["plan"]["replicates"] < FEWEST:
        yield f"no method can be said to win: that takes at least {FEWEST} replicates."
        return
    for contest, table in study.standings.groupby("contest", sort=False):
        outcomes: dict[str, list[int]] = {}
        for setting, own in table.groupby("setting"):
            outcomes.setdefault(_outcome(study, own), []).append(setting)
        unclear = outcomes.pop(UNCLEAR, [])
        clauses = [f"{outcome} {_where(study, where)}" for outcome, where in outcomes.items()]
        if unclear:
            clauses.append(f"{UNCLEAR} {'elsewhere' if clauses else _where(study, unclear)}")
        topic = "predicting new data"
        if contest != PREDICTION:
            topic = f"estimating the {study.words.say(study.outline['meanings'][contest])}"
        yield f"for {topic}, {'; '.join(clauses)}."


def _outcome(study: Study, standings: pd.DataFrame) -> str:
    def having(*kinds: str) -> list[str]:
        return standings["method"][standings["standing"].isin(kinds)].tolist()

    winners = having(BEST, LEVEL)
    if having(WORSE):
        verb = "beats" if len(winners) == 1 else "beat"
        return f"{_methods(study, winners)} {verb} {_methods(study, having(WORSE))}"
    if len(standings) == 1:
        return f"only {_methods(study, winners)} gave an answer"
    if having(OPEN):
        return UNCLEAR
    return f"{_methods(study, winners)} are equally good"


def _model(study: Study) -> Iterator[str]:
    described = dict(zip(study.settings.index, study.outline["settings"], strict=True))
    flat = [number for number, each in described.items() if each["flat"]]
    if flat and {"mle", "map"} <= set(study.outline["plan"]["methods"]):
        where = "the prior is flat, so" if len(flat) == len(described) else "under a flat prior,"
        yield f"{where} the MAP equals EM's estimate."
    lost = [number for number, each in described.items() if each["unidentified"]]
    if lost:
        yield (
            f"the model is not identified {_where(study, lost)}: different parameters make the "
            "data equally likely. Errors in them there reflect the starts and the prior, and more "
            "data will not remove them."
        )


def _intervals(study: Study) -> Iterator[str]:
    scores = study.scores
    parameters = [name for name in study.outline["parameters"] if name != "overall"]
    pooled = study.with_interval_names(scores[scores["quantity"].isin(parameters)])
    coverage = pooled[(pooled["score"] == "coverage") & (pooled["replicates"] >= FEWEST)]
    # A share near 0 or 1 understates its own error, so that of a true 95% is the least allowed.
    least = np.sqrt(NOMINAL * (1 - NOMINAL) / coverage["replicates"])
    doubt = coverage["replicates"].map(critical_value) * np.maximum(coverage["mcse"], least)
    short = coverage[coverage["value"] + doubt < NOMINAL]
    for kind, own in short.groupby("interval", sort=False):
        worst = own.loc[own["value"].idxmin()]
        yield (
            f"The {kind} interval holds the truth too seldom {_where(study, own['setting'])}: "
            f"at worst {worst['value']:.0%} ± {worst['mcse']:.0%} of the time, for "
            f"{worst['quantity']}, where 95% is promised."
        )


def _troubles(study: Study) -> Iterator[str]:
    fits, sentences = study.replicates, []
    for status, fate in (
        (FAILED, "failed, and so have no estimate to score"),
        (DOUBTFUL, "fell short of their convergence checks, and are scored all the same"),
    ):
        counts = fits["method"][fits["status"] == status].value_counts(sort=False)
        if len(counts):
            each = listing(
                f"{count:,} by {_name(study, method)}" for method, count in counts.items()
            )
            sentences.append(f"Of {counted(len(fits), 'fit')}, {each} {fate}.")
    if not (fits["status"] == FAILED).any():
        sentences.insert(0, "No fit failed.")
    yield " ".join(sentences)


def _calibration(study: Study) -> Iterator[str]:
    if study.ranks.empty:
        return
    checks, failed = study.calibration, int((study.ranks["status"] == FAILED).sum())
    wrong = checks[~checks["passed"]]
    if wrong.empty:
        verdict = (
            f"calibration passes: over {counted(len(study.ranks), 'data set')} drawn from the "
            "prior, the truth falls evenly among the posterior draws, as it should if the "
            "posterior is right."
        )
        if checks["ranked"].min() < FEW_RANKS:
            verdict += f" Under {FEW_RANKS} data sets in a setting show only a large fault."
    else:
        verdict = (
            f"calibration fails {_where(study, wrong['setting'])}: for "
            f"{listing(wrong['quantity'].unique())}, the truth does not fall evenly among the "
            "posterior draws, as it would if the posterior were right."
        )
        if study.outline["plan"]["true_prior"]:
            verdict += " The truths came from another prior than the one fitted."
    yield verdict + (f" {counted(failed, 'fit')} failed and could not be ranked." if failed else "")
