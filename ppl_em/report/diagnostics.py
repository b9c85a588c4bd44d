"""The first sampler's draws, as ArviZ plots them: chain by chain, and two parameters at a time."""

from functools import partial
from typing import Any

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.comparison.result import Result
from ppl_em.comparison.simplexes import simplex_of
from ppl_em.data.observations import Array, Indices
from ppl_em.model.spacing import spaced
from ppl_em.report import arviz, style
from ppl_em.report.answers import distinct, points, samplers
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Panel, marks

THINNED = 200  # draws of a chain
MOST_TRACED, MOST_PAIRED = 2, 3


def _kept(draws: Draws) -> tuple[Indices, Array]:
    """Evenly spaced draws and every divergent one; and which of them diverged in each chain."""
    shape = draws.mixture.packing.batch(draws.params)
    diverging = draws.statistics.get("diverging", np.zeros(shape, bool))
    kept = np.union1d(spaced(shape[1], THINNED), np.flatnonzero(diverging.any(axis=0)))
    return kept, diverging[:, kept]


def chains(result: Result) -> Figure | None:
    if not samplers(result):
        return None
    draws, mixture = samplers(result)[0].answer, result.mixture
    r_hat = np.nan_to_num(draws.r_hat)
    places = sorted(distinct(mixture), key=lambda at: -r_hat[at])[:MOST_TRACED]
    orders = {"": draws.params}
    if draws.switched:
        orders = {", as sampled": draws.unsorted, ", relabelled": draws.params}
    kept, diverging = _kept(draws)
    values = [mixture.measure(each)[:, kept, at] for at in places for each in orders.values()]
    titles = [mixture.quantities[at] + order for at in places for order in orders]
    colours = [style.series_colour(chain) for chain in range(len(diverging))]
    visuals = {"trace": {"width": 0.6}, "title": False, "xlabel": False, "ticklabels": False}
    options: Any = {"draws": np.stack(values, -1), "diverging": diverging, "colours": colours}
    caption = (
        f"ArviZ's trace plot of {len(kept)} draws from each chain, for the quantities with the "
        "highest R-hat. If the sampler works, the colours overlap and look like noise."
    )
    if draws.switched:
        caption += " Before relabelling they may sit apart only because they swap the labels."
    if draws.mode_masses is not None:
        caption += " Each line joins runs in several modes, so all may jump at about one place."
    if diverging.any():
        caption += " Black ticks are divergences."
    plot = partial(arviz.draw_on, kind="plot_trace", visuals=visuals, **options)
    panels = [Panel([], title=title, height=150) for title in titles]
    return Figure("The chains", caption, panels, panel_width=300, plot=plot)


@np.errstate(all="ignore")
def pairs(result: Result) -> Figure | None:
    """The parameter with the strongest correlation, against its closest partners."""
    *places, _ = distinct(mixture := result.mixture)
    if not samplers(result) or len(places) < 2:
        return None
    sampler = samplers(result)[0]
    kept, diverging = _kept(sampler.answer)
    values = mixture.measure(sampler.answer.params)[:, kept]
    strengths = np.abs(np.nan_to_num(np.corrcoef(np.concatenate(values)[:, places].T)))
    simplex = simplex_of(mixture)[places]
    strengths[simplex == simplex[:, None]] = -1  # that chances sum to one is no news
    row = strengths.max(axis=0).argmax()
    focus = places[row]
    others = [
        places[at] for at in np.argsort(-strengths[row])[:MOST_PAIRED] if strengths[row, at] >= 0
    ]
    panels = [
        Panel(
            [marks([it.centre[at]], [it.centre[focus]], it.look, 10) for it in points(result)],
            Axis(mixture.quantities[at]),
            Axis(mixture.quantities[focus] if at == others[0] else ""),
            height=240,
        )
        for at in others
    ]
    scatter = {"color": sampler.look.colour, "alpha": 0.25, "size": 6}
    visuals: dict[str, Any] = {"scatter": scatter, "xlabel": False, "ylabel": False}
    visuals["divergence"] = {"color": style.INK, "size": 8, "alpha": 1}
    options: Any = {"draws": values[..., others], "diverging": diverging, "colours": [style.INK]}
    plot = partial(
        arviz.draw_on,
        kind="plot_pair_focus",
        focus_var=values[..., focus],
        visuals=visuals,
        **options,
    )
    legend = [each.key for each in points(result)]
    legend.append(Key(f"{sampler.look.label} draws", sampler.look.colour, "dots", 0.4))
    if diverging.any():
        legend.append(Key("Divergences", style.INK, "dots"))
    caption = (
        "ArviZ's pair plot, of the most correlated parameters. In a long, thin cloud a change in "
        "one can be made up for by the other."
    )
    return (
        Figure("How the parameters trade off", caption, panels, legend, 200, plot)
        if panels
        else None
    )
