"""Tables with a row for each of the model's own parameters: their errors, and diagnostics."""

from dataclasses import replace

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.comparison.result import Result
from ppl_em.comparison.rows import as_fitted
from ppl_em.data.observations import Array
from ppl_em.model.uncertainty import PROFILE
from ppl_em.phrases import number
from ppl_em.report.answers import Shown, answers, points
from ppl_em.report.table import Table, formatted
from ppl_em.report.tables import INTERVAL, MOST_ROWS, Group, grouped, span

ERRORS = {"se": "SE", "sd": "sd", "corrected_sd": "corrected sd"}


def with_errors(result: Result) -> Table:
    """With every kind of interval but that of the table of estimates."""
    places = np.flatnonzero(result.mixture.listed)[:MOST_ROWS].tolist()
    rows, groups = [as_fitted(result, place) for place in places], []
    for each in answers(result):
        columns = {"value": [row.write(row.numbers[each.name][0]) for row in rows]}
        for key, heading in ERRORS.items():
            if np.isfinite(each.columns.get(key, np.nan)).any():
                columns[heading] = [number(x, digits=2) for x in each.columns[key][places]]
        groups.append(Group(each.look.label, columns))
    if (exact := result.exact) and "exact" not in result.fits:
        groups.append(Group("Exact", {"mean": [x.write(exact.mean[x.place]) for x in rows]}))
    for spread in filter(None, (each.answer.uncertainty for each in points(result))):
        for kind, it in spread.intervals.items():
            if kind != PROFILE and not all(it.withheld):
                spans = [span(x.write, it.lower[x.place], it.upper[x.place]) for x in rows]
                groups.append(Group(kind, {INTERVAL: spans}))
    return grouped(groups, [(row.name, "") for row in rows])


def sampler_table(result: Result, sampler: Shown[Draws]) -> Table:
    places, columns = np.flatnonzero(result.mixture.listed)[:MOST_ROWS], sampler.columns

    def cells(values: Array, form: str) -> list[str]:
        return [formatted(value, form) for value in values[places]]

    r_hat = {
        "as sampled": cells(sampler.answer.r_hat_unsorted, ".3f"),
        "relabelled": cells(columns["r_hat"], ".3f"),
    }
    precision = {
        "bulk ESS": cells(columns["ess_bulk"], ",.0f"),
        "tail ESS": cells(columns["ess_tail"], ",.0f"),
        "MCSE": [number(x, digits=2) for x in columns["mcse"][places]],
    }
    groups = [Group("R-hat", r_hat), Group("Precision", precision)]
    note = (
        "R-hat is near 1 when the chains agree, and should be below 1.01 after relabelling. The "
        "effective sample size (ESS) is how many independent draws they are worth, and should be "
        "above 400. The Monte Carlo standard error (MCSE) is how much the mean would vary if the "
        "sampler were run again."
    )
    if "error_in_mcse" in columns:
        errors = {"error in MCSEs": cells(columns["error_in_mcse"], "+z.1f")}
        groups.append(Group("Against the exact mean", errors))
        note += " A sound sampler is rarely more than 3 MCSEs from the exact mean."
    title = f"The sampler's diagnostics: {sampler.look.label}"
    table = grouped(groups, [(result.mixture.quantities[at], "") for at in places])
    return replace(table, title=title, note=note)
