"""A study's scores as tables of text, for the page and for the terminal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_em.phrases import number
from ppl_em.report.table import Table
from ppl_em.studies.replicates import DOUBTFUL, FAILED, OK
from ppl_em.studies.results import Study
from ppl_em.studies.standings import PREDICTION, WORSE

BEATEN = "*"
Lookup = dict[tuple[Any, ...], tuple[float, float]]


def with_error(value: float, error: float) -> str:
    """A value to the second figure of its Monte Carlo error."""
    if not (np.isfinite(value) and 0 < error < np.inf):
        return number(value)
    places = max(1 - int(np.floor(np.log10(error))), 0)
    if places > 7:
        return f"{number(value)} ± {number(error, digits=1)}"
    return f"{value:z.{places}f} ± {error:.{places}f}".replace("-", "−")


def percent(value: float, error: float) -> str:
    if np.isnan(value):
        return "–"
    return f"{100 * value:.1f} ± {100 * error:.1f}%" if error > 0 else f"{value:.0%}"


def _lookup(study: Study) -> Lookup:
    keys = study.scores[["setting", "method", "score", "interval", "quantity"]].to_numpy()
    values = zip(study.scores["value"], study.scores["mcse"], strict=True)
    return dict(zip(map(tuple, keys), values, strict=True))


def _fits(study: Study) -> Iterator[tuple[int, str, list[str], pd.DataFrame]]:
    """Each setting and method, with the row's names. A setting is named only on its first row."""
    for (setting, method), fits in study.replicates.groupby(["setting", "method"], sort=False):
        first = method == study.outline["plan"]["methods"][0]
        yield setting, method, [study.name(setting) if first else "", study.labels[method]], fits


def headline(study: Study) -> Table:
    scores, nothing = _lookup(study), (np.nan, np.nan)
    beaten = study.standings[study.standings["standing"] == WORSE]
    lost = set(zip(beaten["setting"], beaten["method"], beaten["contest"], strict=True))
    parameters = [name for name in study.outline["parameters"] if name != "overall"]
    contests = {name: ("rmse", "", name) for name in parameters} | {PREDICTION: ("regret", "", "")}
    rows = []
    for setting, method, names, fits in _fits(study):
        cells = [
            with_error(*scores.get((setting, method, *key), nothing))
            + (f" {BEATEN}" if (setting, method, contest) in lost else "  ")
            for contest, key in contests.items()
        ]
        rows.append([*names, *cells, f"{(fits['status'] == FAILED).sum():,}"])
    header = ["Setting", "Method", *(f"RMSE of {name}" for name in parameters), "Regret", "Failed"]
    note = (
        f"Lower is better, and {BEATEN} marks a method that another clearly beats. RMSE is the "
        "root mean squared error: how far an estimate typically is from the truth. Regret is how "
        f"much worse a method predicts a new {study.words.observation} than the truth does, in log "
        "score, the mean log of the chance that it gave to what was seen. After ± is the "
        "Monte Carlo standard error."
    )
    return Table("Error of each method", header, rows, note, names=2)


def estimates(study: Study) -> Table:
    scores = _lookup(study)
    quantities = [name for names in study.outline["parameters"].values() for name in names]
    rows = []
    for setting, method, names, _ in _fits(study):
        for name in quantities:
            keys = ((setting, method, score, "", name) for score in ("bias", "rmse"))
            cells = [with_error(*scores.get(key, (np.nan, np.nan))) for key in keys]
            rows.append([*names, name, number(study.truths.at[setting, name], digits=4), *cells])
            names = ["", ""]
    header = ["Setting", "Method", "Quantity", "Truth", "Bias", "RMSE"]
    return Table("Bias and RMSE", header, rows, "The posterior's estimate is its mean.", names=3)


def intervals(study: Study) -> Table:
    scores, rows, last = _lookup(study), [], None
    for setting, method, score, kind, name in scores:
        if score == "width" and name in study.outline["parameters"]:
            shares = ("withheld", "coverage", "coverage_of_all")
            cells = [percent(*scores[setting, method, each, kind, name]) for each in shares]
            width = with_error(*scores[setting, method, "width", kind, name])
            heading = "" if setting == last else study.name(setting)
            names = [heading, study.interval_name(method, kind)]
            rows.append([*names, name, *cells, width])
            last = setting
    header = ["Setting", "Interval", "For", "Withheld", "Covers, if given", "Covers, of all"]
    note = "“Of all” counts a withheld interval as a miss. Entries of one parameter are pooled."
    return Table("Coverage and width", [*header, "Mean width"], rows, note, names=3)


def fitting(study: Study) -> Table:
    scores, nothing, rows = _lookup(study), (np.nan, np.nan), []
    for setting, method, names, fits in _fits(study):
        log_score, seconds, *shares = (
            scores.get((setting, method, name, "", ""), nothing)
            for name in ("log_score", "seconds", "boundary", "collapsed", "missed")
        )
        counts = [f"{(fits['status'] == status).sum():,}" for status in (FAILED, DOUBTFUL)]
        cells = [with_error(*log_score), *(percent(*each) for each in shares), *counts]
        rows.append([*names, *cells, with_error(*seconds)])
    header = ["Setting", "Method", "Log score", "On a boundary", "Collapsed", "One start misses"]
    note = (
        "Seconds are the CPU time of one fit and all its intervals, which for EM can take far "
        "longer than the fit. Loading the sampler, which is done once, is not counted."
    )
    header += ["Failed", "Doubtful", "Seconds, with intervals"]
    return Table("Prediction, trouble and time", header, rows, note, names=2)


def troubles(study: Study) -> Table:
    """Why fits failed or are in doubt, and why intervals were withheld."""
    fits = pd.concat([study.replicates, study.ranks.assign(method="calibration")])
    bad = fits[fits["status"] != OK].groupby(["method", "status", "reason"]).size()
    totals = fits["method"].value_counts()
    rows = [
        [f"{study.labels.get(method, 'Calibration')} fit {status}", reason, count, totals[method]]
        for (method, status, reason), count in bad.items()
    ]
    named = study.with_interval_names(study.intervals)
    named["withheld"] = named["withheld"].replace("the model is not identified", "not identified")
    # A data set counts once, however many of its parameters lack an interval.
    keys = ["setting", "replicate", "interval"]
    totals = named.drop_duplicates(keys)["interval"].value_counts()
    withheld = named.drop_duplicates([*keys, "withheld"]).groupby(["interval", "withheld"]).size()
    rows += [
        [f"{kind[0].upper()}{kind[1:]} interval withheld", reason, count, totals[kind]]
        for (kind, reason), count in withheld.items()
    ]
    rows = [[what, why, f"{count:,}", f"{total:,}"] for what, why, count, total in rows]
    note = (
        "Over all settings. An interval counts as withheld if it is for at least one quantity. A "
        "doubtful fit is scored; a failed one has nothing to score."
    )
    header = ["What", "Why", "Data sets", "Out of"]
    return Table("What went wrong, and how often", header, rows, note, names=2)


def settings(study: Study) -> Table:
    rows = []
    for setting, each in zip(study.settings.index, study.outline["settings"], strict=True):
        truth = "; ".join(
            f"{name} = {', '.join(number(each['truth'][entry], digits=4) for entry in entries)}"
            for name, entries in study.outline["parameters"].items()
            if name != "overall"
        )
        rows.append([study.name(setting), truth, each["prior"]])
    note = "A default prior that is scaled to the data is scaled once, to a pilot sample."
    return Table("Truths and priors", ["Setting", "Truth", "Prior"], rows, note, names=3)


def calibration(study: Study) -> Table:
    rows = []
    for setting, own in study.calibration.groupby("setting"):
        worst = own.sort_values("p_value").iloc[0]
        verdict = "passes" if own["passed"].all() else "fails"
        counts = [f"{worst['ranked']:,}", f"{worst['failed']:,}", number(worst["p_value"], None, 2)]
        rows.append([study.name(setting), verdict, worst["quantity"], *counts])
    header = ["Setting", "Verdict", "Least uniform", "Ranked", "Failed", "Its p-value"]
    note = "Kolmogorov–Smirnov tests, with a 1% chance of any false alarm in the whole study."
    return Table("Are the ranks uniform?", header, rows, note, names=3)


MAKERS = (headline, troubles, calibration, estimates, intervals, fitting, settings)
