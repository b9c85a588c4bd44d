"""Which quantities get a panel, what they are called, and which numbers are not estimates."""

import numpy as np

from ppl_em.analysis.findings import only_spikes
from ppl_em.analysis.results import Analysis
from ppl_em.model.mixture import Mixture

MOST_PANELS = 9


def is_fixed(mixture: Mixture) -> list[bool]:
    return [*(not row.any() for row in mixture.free), False]


def meanings(mixture: Mixture) -> list[str]:
    """Each quantity in words."""
    words = mixture.family.words
    share = f"share of the {words.observation}s"
    entries = mixture.packing.entries
    return [*(share if e.name == "weights" else e.meaning for e, _ in entries), words.overall]


def distinct(mixture: Mixture) -> list[int]:
    """The places of the quantities that can vary, without those that only repeat another."""
    places, fixed = [], is_fixed(mixture)
    for place, (each, (component, *_)) in enumerate(mixture.packing.entries):
        single = each.shared or (each.name == "weights" and mixture.components == 2)
        if not fixed[place] and not (single and component):
            places.append(place)
    return [*places, len(fixed) - 1]


def featured(analysis: Analysis, most: int = MOST_PANELS) -> tuple[list[int], str]:
    """The places of the quantities to draw, and a sentence that owns up to any left out."""
    *places, overall = distinct(analysis.mixture)
    if len(places) < most:
        return [*places, overall], ""
    if analysis.draws:
        table = analysis.summary().iloc[places]
        gaps = ((table["mle"] - table["mean"]).abs() / table["sd"]).fillna(0).to_numpy()
        chosen = np.sort(np.argsort(-gaps, kind="stable")[: most - 1])
        rule = "those on which the MLE and the posterior mean differ most"
    else:
        chosen, rule = np.linspace(0, len(places) - 1, most - 1).astype(int), "evenly chosen"
    note = f" Shown are {most - 1} of {len(places):,} parameters, {rule}."
    return [*(places[at] for at in chosen), overall], note


def panel_width(panels: int) -> int:
    """Rows of three, unless two rows of two are neater."""
    return 300 if panels == 4 else 215


def doubt(analysis: Analysis) -> str | None:
    """Why the parameters that EM ended on are no estimates, or None if they are."""
    codes = {finding.code for finding in analysis.findings}
    words = analysis.mixture.family.words
    if "not_identified" in codes:
        return "these data cannot determine them, so they reflect the start or the prior"
    if not analysis.estimate.converged:
        return "EM stopped before it reached a maximum"
    if analysis.mle and only_spikes(analysis.mle):
        return f"every start ended on a spike, so identical {words.components} are shown instead"
    if "collapsed" in codes:
        return f"a {words.component} is spare, so other values fit just as well"
    return None


def peaks(analysis: Analysis) -> dict[str, np.ndarray]:
    """The quantities at the MLE and at the MAP, as far as there are such."""
    table = analysis.summary()
    return {method: table[method].to_numpy() for method in ("mle", "map") if method in table}
