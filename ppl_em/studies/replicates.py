"""Simulate some data sets, fit each by every method, and write the outcomes as rows."""

from collections.abc import Iterator, Mapping
from time import process_time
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
from ppl_em.model.mixture import Mixture
from ppl_em.model.uncertainty import PROFILE, Intervals
from ppl_em.studies.grid import Setting, estimated
from ppl_em.studies.plan import Plan
from ppl_em.studies.prediction import fresh_cells, log_score
from ppl_em.studies.together import search_together

OK, DOUBTFUL, FAILED = "ok", "doubtful", "failed"  # a doubtful fit is scored like any other
CREDIBLE = "credible"
NUMERICAL = (ArithmeticError, ValueError, RuntimeError)  # go on record; other faults stop the study
Row = dict[str, Any]
Tables = dict[str, list[Row]]


def run_replicates(setting: Setting, numbers: range) -> Tables:
    """Rows for the tables of replicates and of intervals."""
    methods, rows, intervals = setting.plan.methods, [], []
    if any(method.name in ("posterior", "advi") for method in methods):
        load_sampler()  # off any fit's clock
    seeds = [setting.seed("data", number) for number in numbers]
    jobs = [
        setting.job(setting.simulate(seed), setting.seed("fit", number), setting.truth)
        for seed, number in zip(seeds, numbers, strict=True)
    ]
    began = process_time()
    if methods[0].name == "mle":
        search_together(jobs)
    share = (process_time() - began) / len(jobs)
    for number, seed, job in zip(numbers, seeds, jobs, strict=True):
        fresh, outcomes = fresh_cells(setting, job.model.cells, number), job.run(methods, NUMERICAL)
        outcomes[methods[0].name].seconds += share
        best = log_score(setting.mixture, setting.truth, fresh)
        for method in methods:
            key = {"setting": setting.number, "replicate": number, "method": method.name}
            outcome, kinds = outcomes[method.name], interval_kinds(setting.plan, method)
            row = key | status(outcome) | {"data_seed": seed, "seconds": round(outcome.seconds, 6)}
            found: Mapping[str, Intervals] = {}
            if answer := outcome.answer:
                values, found = _estimates(setting.mixture, answer)
                score = log_score(setting.mixture, answer.params, fresh)
                row |= dict(zip(setting.mixture.quantities, values.tolist(), strict=True))
                row |= {"log_score": score, "regret": best - score} | _checks(answer)
            rows.append(row)
            for kind in kinds or (found if answer else [CREDIBLE]):
                intervals += [key | each for each in _interval_rows(setting, kind, found.get(kind))]
    return {"replicates": rows, "intervals": intervals}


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


def _estimates(mixture: Mixture, answer: Answer) -> tuple[Array, Mapping[str, Intervals]]:
    """Each quantity's value or mean, and the intervals by kind."""
    values = mixture.measure(answer.params)
    if isinstance(answer, Estimate):
        return values, answer.uncertainty.intervals if answer.uncertainty else {}
    # A sampler's `columns` would add Monte Carlo errors, which cost time and are not scored.
    own = summarise(values) | (
        answer.extra_columns if isinstance(answer, Draws) else answer.columns
    )
    return own["mean"], {
        CREDIBLE: Intervals(own["lower"], own["upper"], (None,) * len(own["mean"]))
    }


def _checks(answer: Answer) -> Row:
    if isinstance(answer, Draws) and not answer.approximate:
        return {
            "r_hat": answer.worst_r_hat,
            "ess_bulk": answer.least_ess,
            "divergences": answer.divergences,
        }
    row: Row = {}
    if isinstance(answer, Estimate):
        row["boundary"] = int(on_edge(answer.model.mixture, answer.params).any())
        row["collapsed"] = int(bool(answer.redundant_components))
    if isinstance(answer, Fit):
        best = answer.starts[answer.winner].objective
        lowest = best - objective_tolerance(best)
        row["missed"] = np.mean(
            [x.stop == DEGENERATE or x.objective < lowest for x in answer.starts]
        )
    return row


def interval_kinds(plan: Plan, method: Method) -> list[str]:
    """Those that a point estimate is to come with."""
    left_out = (PROFILE, *BOOTSTRAPS) if plan.quick else BOOTSTRAPS if plan.bootstrap == 0 else ()
    return [kind for kind in method.intervals if kind not in left_out]


def _interval_rows(setting: Setting, kind: str, found: Intervals | None) -> Iterator[Row]:
    """A row for every interval that was wanted, whether or not it could be given."""
    truth = setting.mixture.measure(setting.truth)
    for name, place in estimated(setting.mixture).items():
        if (kind, name) == (PROFILE, "overall"):
            continue  # only a parameter can be fixed
        row: Row = {"interval": kind, "quantity": name}
        if found is None or np.isnan(found.lower[place]):
            yield row | {"withheld": (found and found.withheld[place]) or "it failed"}
        else:
            lower, upper = found.lower[place], found.upper[place]
            yield row | {
                "lower": lower,
                "upper": upper,
                "covered": int(lower <= truth[place] <= upper),
            }
