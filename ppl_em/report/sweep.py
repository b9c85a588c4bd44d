"""How each method's answer moves along a sweep, of the prior's strength or of the data's size."""

from collections.abc import Sequence

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.comparison.sweep import Sweep
from ppl_em.data.observations import Array
from ppl_em.model.spacing import spaced
from ppl_em.phrases import listing, rounding
from ppl_em.report import style
from ppl_em.report.answers import caution, featured, points, prior_in_words
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Line, Panel, Shape, band, marks, method_key
from ppl_em.report.table import Table
from ppl_em.report.tables import INTERVAL, Group, grouped, span

COLUMNS = ("mle", "map", "mean", "lower", "upper")
MOST_TICKS = 4


def _lines(
    title: str, caption: str, x: Sequence[float], across: Axis, shown: dict[str, Array]
) -> Figure:
    """A panel for each quantity, from its numbers: (column, x)."""
    posterior, panels = style.METHODS["posterior"], []
    looks = style.METHODS["mle"], style.METHODS["map"], posterior
    for name, (mle, mode, mean, lower, upper) in shown.items():
        shapes: list[Shape] = [band(x, lower, upper, posterior.colour, 0.15)]
        for y, look in (mean, posterior), (mle, looks[0]), (mode, looks[1]):
            shapes += [Line(x, y, look.colour, look.dash, 1.5), marks(x, y, look, 7)]
        panels.append(Panel(shapes, across, title=name, height=220))
    legend = [*map(method_key, looks[:2]), method_key(posterior, "Posterior mean")]
    legend.append(Key("95% credible", posterior.colour, "area", 0.25))
    return Figure(title, caption, panels, legend, 200)


def _chosen(result: Result, numbers: Array, rule: str) -> tuple[dict[str, Array], str]:
    """Of numbers (x, quantity, column), the quantities to show; and a word on any left out."""
    places, left_out = featured(result, [*numbers[..., COLUMNS.index("mean")]], rule)
    return {result.mixture.quantities[at]: numbers[:, at].T for at in places}, left_out


def _featured(sweep: Sweep) -> tuple[dict[str, Array], list[str]]:
    """The quantities to show, with NaN for no answer; and what a reader must know of them."""
    last, table = sweep.results[-1], sweep.summary().reindex(columns=COLUMNS)
    numbers = table.to_numpy().reshape(len(sweep.values), -1, len(COLUMNS))
    shown, left_out = _chosen(last, numbers, "whose mean moves most")
    doubts: dict[str, list[str]] = {}
    for value, result in zip(sweep.values, sweep.results, strict=True):
        said = [f"{result.labels[name]} is missing: {why}" for name, why in result.skipped.items()]
        for each in points(result):
            if each.answer.doubt:
                said.append(f"{each.look.label} is no estimate: {each.answer.doubt}")
        if result.draws and not result.draws.converged:
            said.append("posterior may be wrong: the sampler failed its checks")
        for text in said:
            doubts.setdefault(text, []).append(f"{value:,}")
    notes = [
        f"At {'every value' if len(at) == len(sweep.values) else listing(at, 9)} the {text}."
        for text, at in doubts.items()
    ]
    prior = prior_in_words(last.mixture.describe_prior())
    where = f" at strength {sweep.values[-1]:,}" if sweep.over == "prior" else ""
    notes += [f"The prior{where} is {prior}.", left_out.strip()]
    return shown, [*filter(None, notes)]


def _unit(sweep: Sweep) -> str:
    return (
        "strength" if sweep.over == "prior" else sweep.results[0].mixture.family.words.observations
    )


def sweep_title(sweep: Sweep) -> str:
    growing = "prior grows stronger" if sweep.over == "prior" else "data grow"
    return f"MLE, MAP and posterior as the {growing}"


def sweep_figure(sweep: Sweep) -> Figure:
    (shown, notes), x = _featured(sweep), sweep.values
    ticks = [x[at] for at in spaced(len(x), MOST_TICKS)]
    labels = [f"{tick:,}" for tick in ticks]
    across = Axis(f"{_unit(sweep)} (log scale)", ticks=ticks, labels=labels, log=True)
    return _lines(sweep_title(sweep), " ".join(notes), x, across, shown)


def sweep_table(sweep: Sweep) -> Table:
    """Under each quantity, a row for each value."""
    (shown, notes), rows, cells = _featured(sweep), [], []
    for name, numbers in shown.items():
        write = rounding(numbers[2:].T)
        for value, result, own in zip(sweep.values, sweep.results, numbers.T, strict=True):
            peaks = [
                f"({write(x)})"
                if fit and fit.doubt and name != "overall" and np.isfinite(x)
                else write(x)
                for x, fit in [(own[0], result.mle), (own[1], result.map)]
            ]
            rows.append((f"{value:,}", f"{name}, by {_unit(sweep)}"))
            cells.append([*peaks, write(own[2]), span(write, *own[3:])])
    mles, modes, means, spans = map(list, zip(*cells, strict=True))
    groups = [
        Group("MLE", {"value": mles}, style.MLE),
        Group("MAP", {"value": modes}, style.MAP),
        Group("Posterior", {"mean": means, INTERVAL: spans}, style.POSTERIOR),
    ]
    return grouped(groups, rows, notes)


def prior_pull(result: Result) -> Figure | None:
    if not (priors := result.pulls):
        return None
    mle = result.estimate.columns["value"]
    numbers = np.array([[mle, each.map, each.mean, each.lower, each.upper] for each in priors])
    shown, left_out = _chosen(result, numbers.mT, "that the prior moves most")
    caption = "The flatter the lines, the more the data decide the answer."
    for each in priors:
        caption += f" The {each.name} prior is {prior_in_words(each.prior)}."
        if not each.reliable:
            caption += " Its chains did not settle, so take its posterior as rough."
    x = range(len(priors))
    across = Axis("prior", (-0.3, len(x) - 0.7), ticks=x, labels=[each.name for each in priors])
    caption += left_out + caution(result)
    return _lines("The same data under three priors", caption, x, across, shown)
