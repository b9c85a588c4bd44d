"""The first sampler's draws, as ArviZ plots them: chain by chain, and two parameters at a time."""

from functools import partial

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.comparison.result import Result
from ppl_em.comparison.simplexes import simplex_of
from ppl_em.data.observations import Array, Indices
from ppl_em.model.spacing import spaced
from ppl_em.report import arviz, style
from ppl_em.report.answers import distinct, points, samplers
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Panel, marks, shortened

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
    overall = len(mixture.quantities) - 1
    places = sorted([*distinct(mixture), overall], key=lambda at: -np.nan_to_num(draws.r_hat[at]))
    kept, diverging = _kept(draws)
    caption = (
        f"ArviZ's trace plot of {len(kept)} draws from each chain, for the quantities with the "
        "highest R-hat. If the sampler works, the colours overlap and look like noise."
    )
    orders = {"": draws.params}
    if draws.switched:
        orders = {", as sampled": draws.unsorted, ", relabelled": draws.params}
        caption += " Before relabelling they may sit apart only because they swap the labels."
    if draws.mode_masses is not None:
        caption += " Each line joins runs in several modes, so all may jump at about one place."
    if diverging.any():
        caption += " Black ticks are divergences."
    traces = {
        mixture.quantities[at] + order: mixture.measure(params)[:, kept, at]
        for at in places[:MOST_TRACED]
        for order, params in orders.items()
    }
    visuals = {"trace": {"width": 0.6}, "title": False, "xlabel": False, "ticklabels": False}
    values = np.dstack([*traces.values()])
    plot = partial(arviz.draw_on, "trace", {"x": values}, diverging, visuals=visuals)
    panels = [Panel([], Axis(visible=False), title=shortened(x, 36), height=130) for x in traces]
    return Figure("The chains", caption, panels, panel_width=300, plot=plot)


@np.errstate(all="ignore")
def pairs(result: Result) -> Figure | None:
    """The parameter with the strongest correlation, against its closest partners."""
    mixture = result.mixture
    places = np.array(distinct(mixture), int)
    simplex = simplex_of(mixture)[places]
    if not samplers(result) or len(set(simplex)) < 2:
        return None
    sampler = samplers(result)[0]
    kept, diverging = _kept(sampler.answer)
    values = np.concatenate(mixture.measure(sampler.answer.params)[:, kept])  # as one chain
    strengths = np.abs(np.nan_to_num(np.corrcoef(values[:, places].T)))
    strengths[simplex == simplex[:, None]] = -1  # that chances sum to one is no news
    row = strengths.max(axis=0).argmax()
    closest = np.argsort(-strengths[row])[:MOST_PAIRED]
    focus, others = places[row], places[closest[strengths[row, closest] >= 0]]
    panels = [
        Panel(
            [marks([it.centre[at]], [it.centre[focus]], it.look, 10) for it in points(result)],
            Axis(shortened(mixture.quantities[at], 30)),
            Axis(shortened(mixture.quantities[focus], 24) if at == others[0] else ""),
            height=240,
        )
        for at in others
    ]
    visuals = {
        "scatter": {"color": sampler.look.colour, "alpha": 0.25, "size": 6},
        "divergence": {"color": style.INK, "size": 8, "alpha": 1},
    }
    draws = {"x": values[None, :, others], "focus": values[None, :, focus]}
    diverging = diverging.reshape(1, -1)
    plot = partial(
        arviz.draw_on, "pair_focus", draws, diverging, focus_var="focus", visuals=visuals
    )
    caption = (
        f"The cloud is ArviZ's pair plot of the draws ({sampler.look.label}), for one parameter "
        "and those most correlated with it. In a long, thin cloud a change in one can be made up "
        "for by the other."
    )
    if diverging.any():
        caption += " Black dots are divergences."
    return Figure("How the parameters trade off", caption, panels, (), 200, plot)
