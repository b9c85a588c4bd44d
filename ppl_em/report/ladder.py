"""The methods side by side: one table, what differs and why, and each approximation's ELBO."""

import numpy as np

from ppl_em.comparison import ladder
from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.phrases import number
from ppl_em.report import style
from ppl_em.report.answers import answers, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.forest import Mark, forest
from ppl_em.report.shapes import Axis
from ppl_em.report.table import Table, formatted


def rungs(result: Result) -> Table | None:
    """A row for each method: what it does, and how far it is from the best yardstick."""
    if not (names := ladder.climbed(result)):
        return None
    measure, rows = ladder.yardstick(result), []
    centres = {each.name: each.centre for each in answers(result)}

    def distances(name: str, sd: Array) -> list[str]:
        if not measure or name == measure.name:
            return ["–", "–"]
        both = measure.gap(centres[name]), measure.spread(sd)
        return [formatted(value, ",.2f") for _, value in both]

    for name in names:
        label, columns = result.labels[name], result.columns[name]
        seconds = f"{number(max(result.seconds.get(name, np.nan), 0.001), digits=2)} s"
        sd = columns.get("sd", columns.get("se", np.array(np.nan)))
        rows.append([label, *ladder.RUNGS.get(name, ("", "")), seconds, *distances(name, sd)])
        if np.isfinite(sd := columns.get("corrected_sd", np.array(np.nan))).any():
            rows.append([f"{label}, corrected", "", "linear response", "", *distances(name, sd)])

    note = "A label says which component is behind an observation."
    if "vb" in names:
        note += " “Apart” is as if labels and parameters were independent."
    note = result.mixture.family.words.say(note)
    if measure:
        note += (
            f" The last two columns give the largest departure from {measure.called} over all "
            "quantities: of the centre, in sds, and of the sd. A ratio under 1 means too narrow an "
            "interval."
        )
    header = ["Method", "Labels", "Parameters", "Time", "Off by", "sd ratio"]
    return Table("What each method does", header, rows, note, names=3)


def differences(result: Result) -> str:
    return " ".join(ladder.differences(result))


def elbo(result: Result) -> Figure | None:
    """Where each approximation's bound ends. Alone, a bound would show nothing."""
    rows = {
        f"{each.look.label}'s ELBO": [Mark(each.look, each.answer.extras["elbo"])]
        for each in with_draws(result)
        if "elbo" in each.answer.extras
    }
    caption = (
        "The evidence is the chance of the data, averaged over the prior. The ELBO is a lower "
        "bound on its log: the higher, the closer the approximation."
    )
    if rows and result.exact:
        evidence, look = result.exact.log_evidence, style.METHODS["exact"]
        if (orders := ladder.labellings(result)) > 1:
            rows[f"log evidence − log {orders}"] = [Mark(look, evidence - np.log(orders))]
            caption += (
                f" The evidence counts all {orders} labellings. An approximation that covers only "
                f"one of them falls short by log {orders} for that reason alone."
            )
        rows["log evidence"] = [Mark(look, evidence)]
    if len(rows) < 2:
        return None
    return Figure("How close is each approximation?", caption, [forest("", rows, Axis())])
