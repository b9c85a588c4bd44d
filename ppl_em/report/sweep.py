"""How each method's answer moves along a sweep, of the prior's strength or of the data's size."""

from collections.abc import Mapping, Sequence

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.data.observations import Array
from ppl_em.phrases import listing
from ppl_em.report import style
from ppl_em.report.answers import caution, featured
from ppl_em.report.figure import Figure
from ppl_em.report.shapes import Axis, Key, Line, Panel, Shape, band, marks, method_key


def sweep_figure(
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
    return sweep_figure("The same data under three priors", caption, names, x, across, columns)
