"""Simulate some data sets, fit each by every method, and write the outcomes as rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ppl_em.bayes.draws import Draws, summarise
from ppl_em.data.observations import Array
from ppl_em.em.driver import DEGENERATE
from ppl_em.em.optima import objective_tolerance
from ppl_em.em.result import Estimate, Fit
from ppl_em.intervals.uncertainty import BOOTSTRAPS
from ppl_em.intervals.validity import on_edge
from ppl_em.methods.job import Answer, Method, Outcome
from ppl_em.methods.posterior import load_sampler
from ppl_em.model.cells import Cells
from ppl_em.model.specify import Model
from ppl_em.model.uncertainty import PROFILE, Intervals
from ppl_em.studies.grid import Setting, estimated
from ppl_em.studies.plan import Plan
from ppl_em.studies.prediction import fresh_cells, log_score

OK, DOUBTFUL, FAILED = "ok", "doubtful", "failed"  # a doubtful fit is scored like any other
CREDIBLE = "credible"
NUMERICAL = (ArithmeticError, ValueError, RuntimeError)  # go on record; other faults stop the study
Row = dict[str, Any]
Tables = dict[str, list[Row]]


def run_replicates(setting: Setting, numbers: range) -> Tables:
    """Rows for the tables of replicates and of intervals."""
    methods, rows, intervals = setting.plan.methods, [], []
    if any(method.name in ("posterior", "advi") for method in methods):
        warm_up(setting)
    for number in numbers:
        seed = setting.seed("data", number)
        job = setting.job(setting.simulate(seed), setting.seed("fit", number), setting.truth)
        fresh, outcomes = fresh_cells(setting, job.model.cells, number), job.run(methods, NUMERICAL)
        for method in methods:
            key = {"setting": setting.number, "replicate": number, "method": method.name}
            outcome = outcomes[method.name]
            rows.append(key | {"data_seed": seed} | _row(setting, outcome, fresh))
            intervals += [key | row for row in _interval_rows(setting, method, outcome)]
    return {"replicates": rows, "intervals": intervals}


def warm_up(setting: Setting) -> None:
    """Load and compile what sampling needs, once in each process and off any fit's clock."""
    load_sampler()
    from ppl_em.bayes.density import Density

    Density(Model(setting.simulate(0, trials=10), setting.mixture))


def status(outcome: Outcome) -> Row:
    match answer := outcome.answer:
        case None:
            return {"status": FAILED, "reason": outcome.reason}
        case Estimate(converged=False):
            return {"status": DOUBTFUL, "reason": "EM reached its step limit"}
        case Draws(converged=False, approximate=True):
            return {"status": DOUBTFUL, "reason": "the approximation did not converge"}
        case Draws(converged=False):
            reason = "divergences" if answer.mixed else "R-hat or effective draws fell short"
            return {"status": DOUBTFUL, "reason": reason}
    return {"status": OK, "reason": None}


def _row(setting: Setting, outcome: Outcome, fresh: Cells) -> Row:
    mixture, answer, row = setting.mixture, outcome.answer, status(outcome)
    if answer is not None:
        point = isinstance(answer, Estimate)
        values = mixture.measure(answer.params) if point else _summary(setting, answer)["mean"]
        row |= dict(zip(mixture.quantities, values.tolist(), strict=True))
        row["log_score"] = log_score(mixture, answer.params, fresh)
        row["regret"] = log_score(mixture, setting.truth, fresh) - row["log_score"]
    if isinstance(answer, Estimate):
        row["boundary"] = int(on_edge(mixture, answer.params).any())
        row["collapsed"] = int(bool(answer.redundant_components))
    if isinstance(answer, Fit):
        best = answer.starts[answer.winner].objective
        lowest = best - objective_tolerance(best)
        missed = [start.stop == DEGENERATE or start.objective < lowest for start in answer.starts]
        row["missed"] = np.array(missed).mean()
    if isinstance(answer, Draws) and not answer.approximate:
        row |= {
            "r_hat": answer.worst_r_hat,
            "ess_bulk": answer.least_ess,
            "divergences": answer.divergences,
        }
    return row | {"seconds": round(outcome.seconds, 6)}


def interval_kinds(plan: Plan, method: Method) -> list[str]:
    """Those that a point estimate is to come with."""
    left_out = []
    if plan.quick:
        left_out.append(PROFILE)
    if plan.quick or plan.bootstrap == 0:
        left_out += BOOTSTRAPS
    return [kind for kind in method.intervals if kind not in left_out]


def _intervals(setting: Setting, method: Method, outcome: Outcome) -> dict[str, Intervals | None]:
    """Each kind that was wanted, with None if it could not be had."""
    answer, kinds = outcome.answer, interval_kinds(setting.plan, method)
    if isinstance(answer, Estimate):
        found = answer.uncertainty.intervals if answer.uncertainty else {}
        return {kind: found.get(kind) for kind in kinds or found}
    if answer is None:
        return dict.fromkeys(kinds or [CREDIBLE])
    columns = _summary(setting, answer)
    return {CREDIBLE: Intervals(columns["lower"], columns["upper"], (None,) * len(columns["mean"]))}


def _summary(setting: Setting, answer: Answer) -> dict[str, Array]:
    """A distribution's mean and limits: its own, and otherwise those of its draws."""
    of_draws = summarise(setting.mixture.measure(answer.params))
    # A sampler's `columns` would add Monte Carlo errors, which cost time and are not scored.
    return of_draws | (answer.extra_columns if isinstance(answer, Draws) else answer.columns)


def _interval_rows(setting: Setting, method: Method, outcome: Outcome) -> Iterator[Row]:
    """A row for every interval that was wanted, whether or not it could be given."""
    truth, places = setting.mixture.measure(setting.truth), estimated(setting.mixture)
    for kind, found in _intervals(setting, method, outcome).items():
        for name, place in places.items():
            if (kind, name) == (PROFILE, "overall"):
                continue  # only a parameter can be fixed
            row: Row = {"interval": kind, "quantity": name}
            if found is None or found.withheld[place] or np.isnan(found.lower[place]):
                yield row | {"withheld": (found and found.withheld[place]) or "it failed"}
            else:
                lower, upper = float(found.lower[place]), float(found.upper[place])
                covered = int(lower <= truth[place] <= upper)
                yield row | {"lower": lower, "upper": upper, "covered": covered}
