"""A study's scores as tables of text, for the page and for the terminal."""

from functools import cache
from itertools import starmap

import numpy as np
import pandas as pd

from ppl_em.phrases import capitalised, number
from ppl_em.report.table import Table
from ppl_em.studies.replicates import DOUBTFUL, FAILED
from ppl_em.studies.results import Study
from ppl_em.studies.standings import PREDICTION, WORSE

BEATEN = "*"
DATA_SET = ["setting", "replicate"]
TROUBLES = {"boundary": "On a boundary", "collapsed": "Collapsed", "missed": "One start misses"}
SHARES = ("withheld", "coverage", "coverage_of_all", *TROUBLES)


def with_error(value: float, error: float) -> str:
    """A value to the second figure of its Monte Carlo error."""
    if not (np.isfinite(value) and 0 < error < np.inf):
        return number(value)
    places = max(1 - int(np.floor(np.log10(error))), 0)
    if places > 7:
        return f"{number(value)} ± {number(error, digits=1)}"
    return f"{value:z.{places}f} ± {error:.{places}f}".replace("-", "−")


def _cell(score: str, value: float, error: float, replicates: int) -> str:
    if score in (FAILED, DOUBTFUL):
        return f"{value * replicates:,.0f}"
    if score not in SHARES or np.isnan(value):
        return with_error(value, error)
    return f"{100 * value:.1f} ± {100 * error:.1f}%" if error > 0 else f"{value:.0%}"


def _written(study: Study) -> pd.DataFrame:
    """The scores with their text in `cell`, and the names that a table may show beside them."""
    scores = study.with_interval_names(study.scores)
    return scores.assign(
        cell=[*starmap(_cell, scores[["score", "value", "mcse", "replicates"]].to_numpy())],
        Setting=scores["setting"].map(cache(study.name)),
        Method=scores["method"].map(study.labels),
        Interval=scores["interval"],
        Quantity=scores["quantity"],
    )


def _table(
    title: str, scores: pd.DataFrame, names: list[str], columns: dict[str, str], note: str
) -> Table:
    """A row for each mix of `names`, and a column for each of these scores, under its heading."""
    rows, above = [], ()
    for key, own in scores[scores["score"].isin(columns)].groupby(names, sort=False):
        cells = dict(zip(own["score"], own["cell"], strict=True))
        new = ["" if key[:end] == above[:end] else name for end, name in enumerate(key, 1)]
        rows.append([*new, *(cells.get(score, "–") for score in columns)])
        above = key
    return Table(title, [*names, *columns.values()], rows, note, len(names))


def headline(study: Study) -> Table:
    scores = _written(study)
    # Each contest takes the place of the score that decides it.
    scores["score"] = (
        scores["score"]
        .mask(scores["score"] == "rmse", scores["quantity"])
        .replace("regret", PREDICTION)
    )
    lost = study.standings[study.standings["standing"] == WORSE].set_index(
        ["setting", "method", "contest"]
    )
    beaten = scores.set_index(["setting", "method", "score"]).index.isin(lost.index)
    scores["cell"] += np.where(beaten, f" {BEATEN}", "  ")
    columns = {name: f"RMSE of {name}" for name in study.parameters}
    columns |= {PREDICTION: "Regret", FAILED: "Failed"}
    note = (
        f"Lower is better, and {BEATEN} marks a method that another clearly beats. RMSE is the "
        "root mean squared error: how far an estimate typically is from the truth. Regret is how "
        f"much worse a method predicts a new {study.words.observation} than the truth does, in log "
        "score, the mean log of the chance that it gave to what was seen. After ± is the "
        "Monte Carlo standard error."
    )
    return _table("Error of each method", scores, ["Setting", "Method"], columns, note)


def estimates(study: Study) -> Table:
    scores = _written(study)
    scores = scores[scores["quantity"].isin(study.quantities)]
    columns = {"bias": "Bias", "rmse": "RMSE"}
    note = "The posterior's estimate is its mean."
    return _table("Bias and RMSE", scores, ["Setting", "Method", "Quantity"], columns, note)


def intervals(study: Study) -> Table:
    scores = _written(study)
    scores = scores[scores["quantity"].isin(study.outline["parameters"])]
    columns = {
        "withheld": "Withheld",
        "coverage": "Covers, if given",
        "coverage_of_all": "Covers, of all",
        "width": "Mean width",
    }
    note = "“Of all” counts a withheld interval as a miss. Entries of one parameter are pooled."
    return _table("Coverage and width", scores, ["Setting", "Interval", "Quantity"], columns, note)


def fitting(study: Study) -> Table:
    columns = {"log_score": "Log score", **TROUBLES, FAILED: "Failed", DOUBTFUL: "Doubtful"}
    columns["seconds"] = "Seconds, with intervals"
    note = (
        "Seconds are the CPU time of one fit and all its intervals, which for EM can take far "
        "longer than the fit. Loading the sampler, which is done once, is not counted."
    )
    return _table(
        "Prediction, trouble and time", _written(study), ["Setting", "Method"], columns, note
    )


def troubles(study: Study) -> Table:
    """Why fits failed or are in doubt, and why intervals were withheld."""
    fits = pd.concat([study.replicates, study.ranks.assign(method="calibration")])
    fits["what"] = fits["method"].replace(study.labels) + " fit"
    given = study.with_interval_names(study.intervals).assign(status="withheld")
    given["what"] = given["interval"] + " interval"
    given["reason"] = given["withheld"].replace("the model is not identified", "not identified")
    rows = []
    for what, own in pd.concat([fits, given]).groupby("what", sort=False):
        # A data set counts once, however many of its parameters lack an interval.
        total = f"{len(own.drop_duplicates(DATA_SET)):,}"
        for (status, why), bad in own.groupby(["status", "reason"]):
            count = f"{len(bad.drop_duplicates(DATA_SET)):,}"
            rows.append([capitalised(f"{what} {status}"), why, count, total])
    note = (
        "Over all settings. An interval counts as withheld if it is for at least one quantity. A "
        "doubtful fit is scored; a failed one has nothing to score."
    )
    header = ["What", "Why", "Data sets", "Out of"]
    return Table("What went wrong, and how often", header, rows, note, names=2)


def settings(study: Study) -> Table:
    rows = []
    for setting, each in enumerate(study.outline["settings"], 1):
        truth = "; ".join(
            f"{name} = {', '.join(number(each['truth'][entry], digits=4) for entry in entries)}"
            for name, entries in study.outline["parameters"].items()
        )
        rows.append([study.name(setting), truth, each["prior"]])
    note = "A default prior that is scaled to the data is scaled once, to a pilot sample."
    return Table("Truths and priors", ["Setting", "Truth", "Prior"], rows, note, names=3)


MAKERS = (headline, troubles, estimates, intervals, fitting, settings)
