"""Where each method wins, in sentences. Nothing is claimed that chance could explain."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.phrases import capitalised, counted, listing
from ppl_em.studies.replicates import DOUBTFUL, FAILED
from ppl_em.studies.standings import BEST, FEWEST, LEVEL, PREDICTION, WORSE, critical_value

Study = Any  # see results.py, which imports this
NOMINAL = 0.95
MOST_LISTED = 3  # parts of the grid in one sentence; more are only counted
FEW_RANKS = 100
UNCLEAR = "it is too close to call"
FATES = {
    FAILED: "failed, and so have no estimate to score",
    DOUBTFUL: "fell short of their convergence checks, and are scored all the same",
}


def opening(study: Study) -> tuple[str, ...]:
    parts = (_winners, _model, _intervals, _troubles, _calibration)
    return tuple(capitalised(line) for part in parts for line in part(study))


def _methods(study: Study, methods: Iterable[str]) -> str:
    return listing(
        "the posterior" if name == "posterior" else study.labels[name] for name in methods
    )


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
    if len(study.labels) == 1:
        yield f"only {_methods(study, study.labels)} was run, so there is nothing to compare."
        return
    if study.outline["plan"]["replicates"] < FEWEST:
        yield f"no method can be said to win: that takes at least {FEWEST} replicates."
        return
    for contest, table in study.standings.groupby("contest", sort=False):
        outcomes = table.groupby("setting")[["method", "standing"]].apply(_outcome, study)
        clear = outcomes[outcomes != UNCLEAR]
        clauses = [
            f"{outcome} {_where(study, own.index)}"
            for outcome, own in clear.groupby(clear, sort=False)
        ]
        if len(clear) < len(outcomes):
            clauses.append(f"{UNCLEAR} {'elsewhere' if clauses else _where(study, outcomes.index)}")
        topic = "predicting new data"
        if contest != PREDICTION:
            topic = f"estimating the {study.words.say(study.outline['meanings'][contest])}"
        yield f"for {topic}, {'; '.join(clauses)}."


def _outcome(standings: pd.DataFrame, study: Study) -> str:
    methods, standing = standings["method"], standings["standing"]
    ahead, losers = methods[standing.isin([BEST, LEVEL])], methods[standing == WORSE]
    winners = _methods(study, ahead)
    if len(losers):
        return f"{winners} {'beats' if len(ahead) == 1 else 'beat'} {_methods(study, losers)}"
    if len(methods) == 1:
        return f"only {winners} gave an answer"
    return UNCLEAR if len(ahead) < len(methods) else f"{winners} are equally good"


def _model(study: Study) -> Iterator[str]:
    described = pd.DataFrame(study.outline["settings"], study.settings.index)
    if described["flat"].any() and {"mle", "map"} <= study.labels.keys():
        where = "the prior is flat, so" if described["flat"].all() else "under a flat prior,"
        yield f"{where} the MAP equals EM's estimate."
    if len(lost := described["unidentified"].dropna().index):
        yield (
            f"the model is not identified {_where(study, lost)}: different parameters make the "
            "data equally likely. Errors in them there reflect the starts and the prior, and more "
            "data will not remove them."
        )


def _intervals(study: Study) -> Iterator[str]:
    scores = study.with_interval_names(study.scores.query("score == 'coverage'"))
    coverage = scores[scores["quantity"].isin(study.parameters) & (scores["replicates"] >= FEWEST)]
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
    fits = study.replicates
    sentences = [] if (fits["status"] == FAILED).any() else ["No fit failed."]
    for status, fate in FATES.items():
        counts = fits["method"][fits["status"] == status].value_counts(sort=False)
        if each := [f"{count:,} by {_methods(study, [name])}" for name, count in counts.items()]:
            sentences.append(f"Of {counted(len(fits), 'fit')}, {listing(each)} {fate}.")
    yield " ".join(sentences)


def _calibration(study: Study) -> Iterator[str]:
    checks = study.calibration
    if checks.empty:
        return
    if len(wrong := checks[~checks["passed"]]):
        verdict = (
            f"calibration fails {_where(study, wrong['setting'])}: for "
            f"{listing(wrong['quantity'].unique())}, the truth does not fall evenly among the "
            "posterior draws, as it would if the posterior were right."
        )
    else:
        verdict = (
            f"calibration passes: over {counted(len(study.ranks), 'data set')} drawn from the "
            "prior, the truth falls evenly among the posterior draws, as it should if the "
            "posterior is right."
        )
        if checks["ranked"].min() < FEW_RANKS:
            verdict += f" Under {FEW_RANKS} data sets in a setting show only a large fault."
    if failed := (study.ranks["status"] == FAILED).sum():
        verdict += f" {counted(failed, 'fit')} failed and could not be ranked."
    yield verdict
