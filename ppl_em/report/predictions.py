"""The data beside what the fits predict: in all, component by component, and item by item."""

from dataclasses import replace

import numpy as np

from ppl_em.analysis.phrases import number
from ppl_em.analysis.predictive import expected
from ppl_em.analysis.results import Analysis
from ppl_em.data.observations import Array
from ppl_em.em.driver import DEGENERATE
from ppl_em.model.parameters import Params, select
from ppl_em.report import style
from ppl_em.report.figure import Figure, Key, Spec, axis, chart, line, marks, method_key, plain
from ppl_em.report.quantities import MOST_PANELS, doubt, panel_width, peaks

FINE_BINS = 240
AVERAGED_DRAWS = 50  # of each chain, for a smooth curve
MOST_ITEMS = 40
DATA = Key("Data", style.DATA, "area")


def _over_data(analysis: Analysis, traces: list[Spec], top: float = 0, title: str = "") -> Spec:
    """A chart of `traces` over the data's histogram."""
    bins = analysis.predictions.histogram
    bars = {"type": "bar", "x": bins.centres, "y": bins.observed, "name": "Data"}
    bars["marker"] = {"color": style.DATA}
    up = axis(f"{analysis.mixture.family.words.observation}s", rangemode="tozero")
    up |= {"range": [0, top]} if top else {}
    return chart([bars, *traces], _across(analysis), up, title=title, height=270, bargap=0.08)


def _across(analysis: Analysis) -> Spec:
    bins = analysis.predictions.histogram
    whole = analysis.mixture.family.discrete and not bins.scaled and np.ptp(bins.edges) < 9
    ticks = {"dtick": 1} if whole else {}
    return axis(bins.label, showgrid=False, showline=True, range=bins.edges[[0, -1]], **ticks)


def predictions(analysis: Analysis) -> Figure:
    predicted = analysis.predictions
    x, observed = predicted.histogram.centres, predicted.histogram.observed
    totals = {method: each.sum(axis=0) for method, each in predicted.expected.items()}
    shift = 0.22 * np.diff(predicted.histogram.edges)  # the posterior stands beside the peaks
    counts, gaps = [], []
    for method, total in totals.items():
        at = x + shift * (method == "posterior") - shift * 0.5 * ("posterior" in totals)
        counts.append(marks(at, total, method, 6))
        # Freeman and Tukey's residual: near a standard normal, even for a bin of few counts.
        gap = np.sqrt(observed) + np.sqrt(observed + 1) - np.sqrt(4 * total + 1)
        gaps.append(marks(at, gap, method, 6))
    caption = "The marks are the counts that each fit expects."
    if predicted.replicated is not None:
        low, high = np.quantile(predicted.replicated, [0.025, 0.975], axis=(0, 1))
        ends = np.column_stack([low, high, np.full(len(x), np.nan)]).ravel()
        counts.insert(0, line(np.repeat(x + shift / 2, 3), ends, style.POSTERIOR, width=1.5))
        caption += " The lines cover 95% of new data sets drawn from the posterior."
    caption += " If the model suits the data, about 19 residuals in 20 lie inside the shaded band."
    if predicted.misfit is not None:
        caption += f" Data simulated from the fit stray at least as far in {predicted.misfit:.1%} of tries."
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": -2, "y1": 2, "layer": "below"}
    band |= {"fillcolor": style.faded(style.DATA, 0.25), "line": {"width": 0}}
    up = axis("residual, in standard errors", zeroline=True, zerolinecolor=style.MUTED)
    residuals = chart(gaps, _across(analysis), up, height=270, shapes=[band])
    panels, legend = (_over_data(analysis, counts), residuals), (DATA, *map(method_key, totals))
    return Figure("The data against each method's predictions", caption, panels, legend, 300)


@np.errstate(all="ignore")  # a spike may have no width left
def _curves(analysis: Analysis, params: Params) -> tuple[Array, Array]:
    """Each component's density, on the scale of the histogram's counts: x, and (K, x)."""
    bins = analysis.predictions.histogram
    fine = replace(bins, edges=np.linspace(bins.edges[0], bins.edges[-1], FINE_BINS + 1))
    counts = expected(analysis.model, params, fine, most_designs=8)
    counts = counts.reshape(-1, *counts.shape[-2:]).mean(axis=0)
    # The outer bins hold the whole tails, so they go.
    return fine.centres[1:-1], counts[:, 1:-1] * FINE_BINS / len(bins.observed)


def _parts(analysis: Analysis, title: str, x: Array, parts: Array, colour: str) -> Spec:
    traces = []
    for k, part in enumerate(parts):
        hue = style.series_colour(k)
        traces.append(
            line(x, part, hue, width=1.5, fill="tozeroy", fillcolor=style.faded(hue, 0.14))
        )
    traces.append(line(x, parts.sum(axis=0), colour))
    if analysis.mixture.family.discrete:
        traces = [each | {"mode": "lines+markers", "marker": {"size": 4}} for each in traces]
    tallest = analysis.predictions.histogram.observed.max()
    top = np.clip(np.nan_to_num(parts).sum(axis=0).max(), tallest, 2.5 * tallest)
    return _over_data(analysis, traces, 1.06 * top, title=title)


def _component_keys(analysis: Analysis) -> list[Key]:
    word = analysis.mixture.family.words.component.capitalize()
    names = enumerate(analysis.mixture.names)
    return [Key(f"{word} {name}", style.series_colour(k)) for k, name in names]


def components(analysis: Analysis) -> Figure:
    family, predicted = analysis.mixture.family, analysis.predictions
    fits = {name: fit.params for name in peaks(analysis) if (fit := getattr(analysis, name))}
    if analysis.draws:
        step = max(analysis.draws.params["weights"].shape[1] // AVERAGED_DRAWS, 1)
        fits["posterior"] = select(analysis.draws.params, np.s_[:4, ::step])
    panels, legend = [], [DATA, *_component_keys(analysis)]
    for method, params in fits.items():
        look, binned = (
            style.METHODS[method],
            (predicted.histogram.centres, predicted.expected[method]),
        )
        x, parts = binned if family.discrete else _curves(analysis, params)
        panels.append(_parts(analysis, look.label, x, parts, look.colour))
        legend.append(Key(f"Sum ({look.label})", look.colour))
    tallest = max(panel["layout"]["yaxis"]["range"][1] for panel in panels)
    for panel in panels:
        panel["layout"]["yaxis"]["range"] = [0, tallest]
    words = family.words
    caption = (
        f"Each {words.component}'s part of the expected counts. Where the parts overlap, the data "
        f"cannot say which {words.component} gave which {words.observation}."
    )
    if reason := doubt(analysis):
        caption += f" Do not read much into EM's split: {reason}."
    return Figure(f"The {words.components} behind the data", caption, (*panels,), (*legend,), 215)


def spike(analysis: Analysis) -> Figure | None:
    """The highest spike that EM met, beside the fit that has none."""
    if not analysis.mle or "degenerate" not in {finding.code for finding in analysis.findings}:
        return None
    starts = [start for start in analysis.mle.starts if start.stop == DEGENERATE]
    moves = np.concatenate([start.path for start in starts])
    moves = moves[np.isfinite(moves).all(axis=1)]
    if not len(moves):
        return None
    _, height, *point = moves[moves[:, 1].argmax()]
    shapes = {"A spike": (analysis.mixture.packing.unpack(np.array(point)), style.MLE)}
    caption = (
        f"One {analysis.mixture.family.words.component} closes in on a value or a chance clump, and "
        f"runs off the top of the chart. EM was stopped at a log-likelihood of {number(height)}."
    )
    if analysis.map:
        shapes["With the prior: MAP"] = (analysis.map.params, style.MAP)
        caption += (
            " The prior's density falls to zero faster than the spike's likelihood grows, so the "
            f"MAP keeps a real width, at a log-likelihood of {number(analysis.map.log_likelihood)}."
        )
    panels = [
        _parts(analysis, title, *_curves(analysis, params), colour)
        for title, (params, colour) in shapes.items()
    ]
    title = "A spike, and how the prior cures it" if analysis.map else "A spike"
    return Figure(title, caption, (*panels,), (DATA, *_component_keys(analysis)), 300)


def items(analysis: Analysis) -> Figure | None:
    """For a parameter that has a value for each item: every component's pattern over the items."""
    mixture, cells = analysis.mixture, analysis.model.cells
    if not (parameter := next((each for each in mixture.family.parameters if each.per_item), None)):
        return None
    table, words = analysis.summary(), mixture.family.words
    places = mixture.packing.unpack(np.arange(len(table) - 1.0))[parameter.name].astype(int)
    names = [plain(name, 16) for name in mixture.columns[:MOST_ITEMS]]
    levels = np.arange(len(names))
    averages = [_average(column, cells.counts) for column in cells.values.T[:MOST_ITEMS]]
    up = axis(tickvals=levels, ticktext=names, range=[len(names) - 0.4, -0.6], showgrid=False)
    panels = []
    for k, name in enumerate(mixture.names[:MOST_PANELS]):
        rows = table.iloc[places[k, :MOST_ITEMS]]
        bars = {"type": "bar", "orientation": "h", "x": averages, "y": levels, "name": "Data"}
        traces: list[Spec] = [bars | {"marker": {"color": style.faded(style.DATA, 0.45)}}]
        if analysis.draws:
            ends = rows[["lower", "upper"]].assign(gap=np.nan).to_numpy().ravel()
            traces.append(line(ends, levels.repeat(3) + 0.2, style.POSTERIOR))
            traces.append(marks(rows["mean"].to_numpy(), levels + 0.2, "posterior", 6))
        beside = levels - 0.15 * bool(analysis.draws)
        traces += [marks(rows[each].to_numpy(), beside, each, 6) for each in peaks(analysis)]
        title = f"{words.component.capitalize()} {name} ({analysis.estimate.weights[k]:.0%})"
        across = axis(parameter.meaning, showline=True)
        across |= {"range": [-0.05, 1.05]} if parameter.support.value == (0, 1) else {}
        height = 80 + len(names) * (26 if len(names) < 15 else 16)
        panels.append(chart(traces, across, up, title=title, height=height))
    legend = [replace(DATA, label="All the data together"), *map(method_key, peaks(analysis))]
    legend += [method_key("posterior", "Posterior mean, 95% interval")] if analysis.draws else []
    caption = f"The items on which the {words.components} differ most are those that define them."
    if (len(panels), len(names)) != places.shape:
        caption += (
            f" Shown are the first {len(panels)} of {len(places)} {words.components} and the first "
            f"{len(names)} of {places.shape[1]} items."
        )
    title = f"Each {words.component}, item by item"
    return Figure(title, caption, (*panels,), (*legend,), panel_width(len(panels)))


def _average(column: Array, counts: Array) -> float:
    answered = ~np.isnan(column)
    return np.average(column[answered], weights=counts[answered]) if answered.any() else np.nan
