"""How each method's answer moves along a sweep, of the prior's strength or of the data's size."""

from collections.abc import Mapping, Sequence

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.comparison.sweep import Sweep
from ppl_em.data.observations import Array
from ppl_em.model.spacing import spaced
from ppl_em.phrases import listing, rounding
from ppl_em.report import style
from ppl_em.report.answers import caution, featured, points
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Line, Panel, Shape, band, marks, method_key
from ppl_em.report.tables import INTERVAL, Group, Table, span

COLUMNS = ("mle", "map", "mean", "lower", "upper")
MOST_TICKS = 4


def _lines(
    title: str,
    caption: str,
    names: Mapping[int, str],
    x: Sequence[float],
    across: Axis,
    columns: Mapping[str, Array],
) -> Figure:
    """A panel for each of `names`, by place. `columns` are (x, quantity)."""
    mle, mode, posterior = (style.METHODS[name] for name in ("mle", "map", "posterior"))
    panels = []
    for place, name in names.items():
        ends = columns["lower"][:, place], columns["upper"][:, place]
        shapes: list[Shape] = [band(x, *ends, posterior.colour, 0.15)]
        for column, look in {"mean": posterior, "mle": mle, "map": mode}.items():
            y = columns[column][:, place]
            shapes += [Line(x, y, look.colour, look.dash, 1.5), marks(x, y, look, 7)]
        panels.append(Panel(shapes, across, title=name, height=220))
    legend = [method_key(mle), method_key(mode), method_key(posterior, "Posterior mean")]
    legend.append(Key("95% credible", posterior.colour, "area", 0.25))
    return Figure(title, caption, panels, legend, 200)


def _columns(sweep: Sweep) -> dict[str, Array]:
    """(value, quantity), with NaN where a method has no answer."""
    table = sweep.summary().reindex(columns=COLUMNS)
    return {name: table[name].to_numpy().reshape(len(sweep.values), -1) for name in COLUMNS}


def _featured(sweep: Sweep) -> tuple[dict[int, str], list[str]]:
    """The quantities to show, by place; and what a reader must know of them."""
    last, mixture = sweep.results[-1], sweep.results[-1].mixture
    places, left_out = featured(last, [*_columns(sweep)["mean"]], "whose mean moves most")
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
    prior = listing(f"{text} for {name}" for name, text in mixture.describe_prior().items())
    where = f" at strength {sweep.values[-1]:,}" if sweep.over == "prior" else ""
    notes += [f"The prior{where} is {prior}.", left_out.strip()]
    return {place: mixture.quantities[place] for place in places}, [*filter(None, notes)]


def _unit(sweep: Sweep) -> str:
    return (
        "strength" if sweep.over == "prior" else sweep.results[0].mixture.family.words.observations
    )


def sweep_title(sweep: Sweep) -> str:
    growing = "prior grows stronger" if sweep.over == "prior" else "data grow"
    return f"MLE, MAP and posterior as the {growing}"


def sweep_figure(sweep: Sweep) -> Figure:
    (names, notes), x = _featured(sweep), sweep.values
    ticks = [x[at] for at in spaced(len(x), MOST_TICKS)]
    labels = [f"{tick:,}" for tick in ticks]
    across = Axis(f"{_unit(sweep)} (log scale)", ticks=ticks, labels=labels, log=True)
    return _lines(sweep_title(sweep), " ".join(notes), names, x, across, _columns(sweep))


def sweep_table(sweep: Sweep) -> Table:
    """Under each quantity, a row for each value."""
    (names, notes), columns = _featured(sweep), _columns(sweep)
    rows, cells = [], []
    for place, name in names.items():
        mle, mode, *posterior = (columns[each][:, place] for each in COLUMNS)
        write = rounding(np.transpose(posterior))
        for at, (value, result) in enumerate(zip(sweep.values, sweep.results, strict=True)):
            mean, lower, upper = (each[at] for each in posterior)
            peaks = [
                f"({write(x)})"
                if fit and fit.doubt and name != "overall" and np.isfinite(x)
                else write(x)
                for x, fit in [(mle[at], result.mle), (mode[at], result.map)]
            ]
            rows.append((f"{value:,}", f"{name}, by {_unit(sweep)}"))
            cells.append([*peaks, write(mean), span(write, lower, upper)])
    mles, modes, means, spans = map(list, zip(*cells, strict=True))
    groups = [
        Group("MLE", {"value": mles}, style.MLE),
        Group("MAP", {"value": modes}, style.MAP),
        Group("Posterior", {"mean": means, INTERVAL: spans}, style.POSTERIOR),
    ]
    return Table(groups, rows, notes)


def prior_pull(result: Result) -> Figure | None:
    if not (priors := result.pulls):
        return None
    columns = {
        column: np.array([getattr(each, column) for each in priors])
        for column in ("map", "mean", "lower", "upper")
    }
    columns["mle"] = np.tile(result.estimate.columns["value"], (len(priors), 1))
    places, left_out = featured(result, [*columns["mean"]], "that the prior moves most")
    caption = "The flatter the lines, the more the data decide the answer."
    for each in priors:
        described = listing(f"{text} for {name}" for name, text in each.prior.items())
        caption += f" The {each.name} prior is {described}."
        if not each.reliable:
            caption += " Its chains did not settle, so take its posterior as rough."
    x = range(len(priors))
    across = Axis("prior", (-0.3, len(x) - 0.7), ticks=x, labels=[each.name for each in priors])
    names = {place: result.mixture.quantities[place] for place in places}
    caption += left_out + caution(result)
    return _lines("The same data under three priors", caption, names, x, across, columns)
