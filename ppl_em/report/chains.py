"""The sampler's chains, before and after relabelling."""

import numpy as np

from ppl_em.comparison.result import Result
from ppl_em.model.spacing import spaced
from ppl_em.report import arviz, style
from ppl_em.report.answers import samplers
from ppl_em.report.figure import Figure
from ppl_em.report.quantities import distinct
from ppl_em.report.shapes import (
    Key,
    Line,
    Panel,
    shortened,
)

TRACED = 200  # draws of a chain
MOST_TRACED, MOST_CHAINS = 4, 8


def chains(result: Result) -> Figure | None:
    """Those of the first sampler."""
    if not (chained := samplers(result)):
        return None
    draws = chained[0].answer
    mixture, (count, length) = result.mixture, draws.mixture.packing.batch(draws.params)
    everything = distinct(mixture)
    worst = np.argsort(-np.nan_to_num(draws.r_hat_unsorted[everything]), kind="stable")
    places = sorted(everything[at] for at in worst[:MOST_TRACED])
    orders = {"": draws.params}
    if draws.switched:
        orders = {", as sampled": draws.unsorted, ", relabelled": draws.params}
    some = spaced(length, TRACED)
    values = [mixture.measure(each)[:MOST_CHAINS, some][..., places] for each in orders.values()]
    # Each quantity is shown as sampled and relabelled, side by side.
    lines = arviz.traces(np.stack(values, axis=-1).reshape(*values[0].shape[:2], -1))
    titles = [
        shortened(mixture.quantities[place], 28) + order for place in places for order in orders
    ]
    panels = [
        Panel(
            [
                Line(some[x.astype(int)], y, style.series_colour(chain), width=0.8, opacity=0.8)
                for chain, (x, y) in enumerate(curves)
            ],
            title=title,
            height=150,
        )
        for title, curves in zip(titles, lines, strict=True)
    ]
    legend = [Key(f"Chain {n + 1}", style.series_colour(n)) for n in range(min(count, MOST_CHAINS))]
    caption = (
        f"Each line is one chain, which is one run of the sampler, at {len(some)} evenly spaced "
        "draws. If the sampler works, the lines overlap and look like noise."
    )
    if draws.switched:
        caption += " Before relabelling they may sit apart only because they swap the labels."
    if draws.mode_masses is not None:
        caption += " Each line joins runs in several modes, so all may jump at about one place."
    if len(everything) > len(places):
        caption += f" Shown are the {len(places)} quantities with the highest R-hat as sampled."
    return Figure("The chains", caption, (*panels,), (*legend,), 300)
