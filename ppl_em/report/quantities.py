"""Which quantities get a panel, and what they are called."""

import numpy as np

from ppl_em.checks.item_fit import has_many_answers
from ppl_em.comparison.result import Result
from ppl_em.comparison.simplexes import complements
from ppl_em.model.mixture import Mixture
from ppl_em.model.spacing import spaced

MOST_PANELS = 9


def is_fixed(mixture: Mixture) -> list[bool]:
    return (~mixture.touched(mixture.movable, True)).tolist()


def distinct(mixture: Mixture) -> list[int]:
    """The places of the parameters that can vary and repeat no other, and the overall mean's."""
    wanted = mixture.listed & ~np.array(is_fixed(mixture)) & ~complements(mixture)
    copies = [each.shared and any(index[:1]) for each, index in mixture.packing.entries]
    return [*(at for at, copy in enumerate(copies) if wanted[at] and not copy), len(wanted) - 1]


def featured(result: Result, evenly: bool = False) -> tuple[list[int], str]:
    """The places of the quantities to draw, and a sentence that owns up to any left out."""
    *places, overall = distinct(result.mixture)
    # The user's own quantities are always drawn, if they vary and every draw gives them a value.
    means = [result.columns[name].get("mean") for name in result.fits]
    last = [
        each.place
        for each in result.mixture.derived
        if not is_fixed(result.mixture)[each.place]
        and all(mean is None or np.isfinite(mean[each.place]) for mean in means)
    ] + [overall] * (not has_many_answers(result.model))
    most = MOST_PANELS
    if len(places) <= most:
        return [*places, *last], ""
    if result.draws and not evenly:
        drawn = result.draws.columns
        with np.errstate(all="ignore"):
            gaps = abs(result.estimate.columns["value"] - drawn["mean"]) / drawn["sd"]
        gaps = np.nan_to_num(gaps[places])
        chosen = np.sort(np.argsort(-gaps, kind="stable")[: most - 1])
        rule = "those on which the MLE and the posterior mean differ most"
    else:
        chosen, rule = spaced(len(places), most - 1), "evenly chosen"
    note = f" Shown are {most - 1} of {len(places):,} parameters, {rule}."
    return [*(places[at] for at in chosen), *last], note


def panel_width(panels: int) -> int:
    """Rows of three, unless two rows of two are neater."""
    return 300 if panels == 4 else 215
