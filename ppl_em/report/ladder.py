"""The methods side by side: one table, what differs and why, and the ELBO's climb."""

import numpy as np
from markupsafe import Markup

from ppl_em.bayes.draws import Draws
from ppl_em.comparison import ladder
from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.phrases import indefinite, number
from ppl_em.report import style
from ppl_em.report.answers import with_draws
from ppl_em.report.figure import Figure
from ppl_em.report.quantities import distinct
from ppl_em.report.shapes import Axis, Key, Line, Panel, Points, Rule, Shape, method_key, padded
from ppl_em.report.table import Table

MOST_ANSWERS = 3  # quantities in the table


def rungs(result: Result, answers: int = MOST_ANSWERS) -> Table | None:
    """A row for each method, with its answer for the few quantities that are most in dispute."""
    if not (names := ladder.climbed(result)):
        return None
    measure, rows = ladder.yardstick(result), []
    # Values that are no estimates are shown only in the main table, in brackets.
    places = [] if result.estimate.doubt else _disputed(result, measure, answers)

    def cells(name: str, centre: Array, sd: Array) -> list[str]:
        written = [
            number(centre[at], sd[at]) + f" ± {number(sd[at], digits=2)}" * bool(sd[at] > 0)
            for at in places
        ]
        seconds = result.seconds.get(name, np.nan)
        written.append("" if np.isnan(seconds) else f"{number(max(seconds, 0.001), digits=2)} s")
        if measure and name == measure.name:
            return [*written, "yardstick", ""]
        distances = [measure.gap(centre)[1], measure.spread(sd)[1]] if measure else []
        return written + ["–" if np.isnan(x) else f"{x:,.2f}" for x in distances]

    for name in names:
        columns = result.columns[name]
        centre = columns["value" if "value" in columns else "mean"]
        sd = columns.get("sd", columns.get("se", np.nan * centre))
        rows.append(
            [
                result.labels[name],
                *ladder.RUNGS.get(name, ("", "")),
                *cells(name, centre, sd),
            ]
        )
        if np.isfinite(corrected := columns.get("corrected_sd", np.nan * sd)).any():
            rows.append(
                [
                    f"{result.labels[name]}, corrected",
                    "",
                    "linear response",
                    *cells("", centre, corrected),
                ]
            )

    quantities = [result.mixture.quantities[at] for at in places]
    header = ["Method", "Labels", "Parameters", *quantities, "Time"]
    words = result.mixture.family.words
    notes = [
        f"A label says which {words.component} is behind {indefinite(words.observation)}. The "
        "first columns say what each method does with the labels, and with the parameters."
    ]
    notes += ['"Apart" is as if the two were independent.'] * ("vb" in names)
    notes += [
        "After ± is the standard deviation (sd), or a point estimate's standard error."
    ] * bool(places)
    if measure:
        header += ["Off by, in sds", "Ratio of sds"]
        notes.append(
            f"The last two columns compare each method with the yardstick, {measure.called}, for "
            "the quantity on which they differ most. A ratio under 1 means too narrow an interval."
        )
    notes.append(
        "Time is CPU time, and may include loading a library. Most methods start from EM's search, "
        "which is not counted again."
    )
    return Table("What each method does, and finds", header, rows, " ".join(notes), names=3)


def _disputed(result: Result, measure: ladder.Yardstick | None, most: int) -> list[int]:
    *places, _ = distinct(result.mixture)
    centres = [each["value" if "value" in each else "mean"] for each in result.columns.values()]
    apart = np.ptp(centres, axis=0) / measure.sd if measure else np.zeros(len(centres[0]))
    return sorted(sorted(places, key=lambda at: -np.nan_to_num(apart[at]))[:most])


def differences(result: Result) -> Markup:
    return Markup().join(Markup("<p>{}</p>").format(each) for each in ladder.differences(result))


def elbo(result: Result) -> Figure | None:
    climbs = [each for each in with_draws(result) if "elbo" in each.answer.arrays]
    if not climbs:
        return None
    legend = [method_key(each.look, f"{each.look.label}'s ELBO", "solid") for each in climbs]
    reached = " and ".join(
        f"{each.look.label}'s ends at {_written(each.answer)}" for each in climbs
    )
    caption = (
        "The evidence is the chance of the data, averaged over the prior. The ELBO is a lower "
        f"bound on its log, and the higher it is, the closer the approximation: {reached}."
    )
    rules: list[Rule] = []
    if result.exact:
        evidence, orders = result.exact.log_evidence, ladder.labellings(result)
        rules.append(Rule(evidence, style.EXACT, "solid", 1.5))
        legend.append(Key("Log evidence", style.EXACT))
        caption += f" The log evidence is {number(evidence, 0.1)}."
        if orders > 1:
            rules.append(Rule(evidence - np.log(orders), style.MUTED, "dash", 1.5))
            legend.append(Key(f"Log evidence less log {orders}", style.MUTED, "dash"))
            caption += (
                f" That counts all {orders} labellings. Where their modes lie apart an "
                "approximation covers one, and can reach only the dashed line."
            )
    for each in climbs:
        if np.ptp(each.answer.arrays["elbo"]) < 0.1:
            caption += f" {each.look.label} began within 0.1 of its best, so its line is level."
    if any("elbo_mcse" in each.answer.extras for each in climbs):
        caption += " ADVI starts near its best, and estimates its ELBO from draws, hence the noise."

    heights = np.concatenate([each.answer.arrays["elbo"] for each in climbs])
    ends = [*(each.answer.extras["elbo"] for each in climbs), *(rule.at for rule in rules)]
    top, floor = max(heights.max(), *ends), min(ends) - max(5, np.ptp(ends))
    caption += " The first steps lie below the chart." * bool(heights.min() < floor)
    # At least a tenth high, so that rounding is no climb.
    limits = padded([top, top - 0.1, *ends, max(heights.min(), floor)])
    panels = []
    for each in climbs:
        x, y = each.answer.arrays["elbo_steps"], each.answer.arrays["elbo"]
        shapes: list[Shape] = [
            *rules,
            Line(x, y, each.look.colour),
            Points(x, y, each.look.colour, size=5),
        ]
        panels.append(
            Panel(shapes, Axis("steps"), Axis("ELBO", limits), title=each.look.label, height=260)
        )
    return Figure("The ELBO's climb", caption, panels, legend, 300)


def _written(answer: Draws) -> str:
    return number(answer.extras["elbo"], 0.1)
