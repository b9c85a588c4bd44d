"""Simulate some data sets, fit each by every method, and write the outcomes as rows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ppl_em.analysis.studies.grid import Setting, estimated
from ppl_em.analysis.studies.methods import (
    Outcome,
    Replicates,
    climb_all,
    interval_kinds,
    sample_all,
)
from ppl_em.analysis.studies.prediction import fresh_cells, log_score
from ppl_em.analysis.uncertainty import PROFILE
from ppl_em.model.cells import Cells

Row = dict[str, Any]
Tables = dict[str, list[Row]]


def run_replicates(setting: Setting, numbers: range) -> Tables:
    """Rows for the tables of replicates and of intervals."""
    seeds = {number: setting.seed("data", number) for number in numbers}
    sets = {number: setting.simulate(seed) for number, seed in seeds.items()}
    seen = setting.mixture.cells(sets[numbers[0]])
    fresh = {number: fresh_cells(setting, seen, number) for number in numbers}

    rows, intervals = [], []
    for method in setting.plan.methods:
        for number, outcome in zip(numbers, _fit(setting, method, sets), strict=True):
            key = {"setting": setting.number, "replicate": number, "method": method}
            rows.append(key | {"data_seed": seeds[number]} | _row(setting, outcome, fresh[number]))
            intervals += [key | row for row in _interval_rows(setting, method, outcome)]
    return {"replicates": rows, "intervals": intervals}


def _fit(setting: Setting, method: str, sets: Replicates) -> Iterable[Outcome]:
    if method == "posterior":
        return sample_all(setting, sets)
    return climb_all(setting, sets, use_prior=method == "map")


def _row(setting: Setting, outcome: Outcome, fresh: Cells) -> Row:
    mixture = setting.mixture
    row: Row = {"status": outcome.status, "reason": outcome.reason or None}
    if outcome.params is not None:
        # The mean of one point is the point, so this serves all three methods.
        values = mixture.measure(outcome.params).reshape(-1, len(mixture.quantities)).mean(axis=0)
        row |= dict(zip(mixture.quantities, values.tolist(), strict=True))
        row["log_score"] = log_score(mixture, outcome.params, fresh)
        row["regret"] = log_score(mixture, setting.truth, fresh) - row["log_score"]
    return row | outcome.checks | {"seconds": round(outcome.seconds, 6)}


def _interval_rows(setting: Setting, method: str, outcome: Outcome) -> Iterator[Row]:
    """A row for every interval that was wanted, whether or not it could be given."""
    truth, places = setting.mixture.measure(setting.truth), estimated(setting.mixture)
    for kind in interval_kinds(setting, method):
        found = outcome.intervals.get(kind)
        for name, place in places.items():
            if (kind, name) == (PROFILE, "overall"):
                continue  # only a parameter can be held
            row: Row = {"interval": kind, "quantity": name}
            if found is None or found.withheld[place] or np.isnan(found.lower[place]):
                yield row | {"withheld": (found and found.withheld[place]) or "it failed"}
            else:
                lower, upper = float(found.lower[place]), float(found.upper[place])
                covered = int(lower <= truth[place] <= upper)
                yield row | {"lower": lower, "upper": upper, "covered": covered}
