"""The methods side by side: one table, what differs and why, and each approximation's ELBO."""

import numpy as np

from ppl_em.comparison import ladder
from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.phrases import indefinite, number
from ppl_em.report import style
from ppl_em.report.answers import answers, with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.forest import Mark, forest
from ppl_em.report.table import Table


def rungs(result: Result) -> Table | None:
    """A row for each method: what it does, and how far it is from the best yardstick."""
    if not (names := ladder.climbed(result)):
        return None
    measure, rows = ladder.yardstick(result), []

    def distances(name: str, centre: Array, sd: Array) -> list[str]:
        if not measure:
            return []
        if name == measure.name:
            return ["–", "–"]
        both = measure.gap(centre)[1], measure.spread(sd)[1]
        return ["–" if np.isnan(each) else f"{each:,.2f}" for each in both]

    shown = {each.name: each for each in answers(result)}
    for name in names:
        label, centre, columns = result.labels[name], shown[name].centre, shown[name].columns
        sd = columns.get("sd", columns.get("se", np.nan * centre))
        seconds = f"{number(max(result.seconds.get(name, np.nan), 0.001), digits=2)} s"
        does = ladder.RUNGS.get(name, ("", ""))
        rows.append([label, *does, seconds, *distances(name, centre, sd)])
        if measure and np.isfinite(sd := columns.get("corrected_sd", np.nan * sd)).any():
            rows.append(
                [f"{label}, corrected", "", "linear response", "", *distances("", centre, sd)]
            )

    header, words = ["Method", "Labels", "Parameters", "Time"], result.mixture.family.words
    note = f"A label says which {words.component} is behind {indefinite(words.observation)}."
    if "vb" in names:
        note += " “Apart” is as if labels and parameters were independent."
    if measure:
        header += ["Off by", "sd ratio"]
        note += (
            f" The last two columns give the largest departure from {measure.called} over all "
            "quantities: of the centre, in sds, and of the sd. A ratio under 1 means too narrow an "
            "interval."
        )
    return Table("What each method does", header, rows, note, names=3)


def differences(result: Result) -> str:
    return " ".join(ladder.differences(result))


def elbo(result: Result) -> Figure | None:
    """Where each approximation's bound ends. Alone, a bound would show nothing."""
    bounds = [each for each in with_draws(result) if "elbo" in each.answer.extras]
    rows = {f"{it.look.label}'s ELBO": Mark(it.look, it.answer.extras["elbo"]) for it in bounds}
    caption = (
        "The evidence is the chance of the data, averaged over the prior. The ELBO is a lower "
        "bound on its log: the higher, the closer the approximation."
    )
    if rows and result.exact:
        evidence, orders = result.exact.log_evidence, ladder.labellings(result)
        if orders > 1:
            rows[f"log evidence − log {orders}"] = Mark(
                style.METHODS["exact"], evidence - np.log(orders)
            )
            caption += (
                f" The evidence counts all {orders} labellings. An approximation that covers only "
                f"one of them falls short by log {orders} for that reason alone."
            )
        rows["log evidence"] = Mark(style.METHODS["exact"], evidence)
    if len(rows) < 2:
        return None
    panel = forest("", [*rows][::-1], [[mark] for mark in rows.values()][::-1])
    return Figure("How close is each approximation?", caption, [panel])
