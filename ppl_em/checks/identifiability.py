"""What the data cannot determine, in words."""

import re

import numpy as np

from ppl_em.em.result import Estimate
from ppl_em.findings import Finding
from ppl_em.intervals.validity import known_chances
from ppl_em.model.cells import Cells
from ppl_em.model.identifiability import Equivalence
from ppl_em.model.mixture import Mixture
from ppl_em.phrases import counted, listing, number


def why_not_identified(mixture: Mixture, cells: Cells, equivalence: Equivalence) -> str:
    names, values = np.array(mixture.quantities), mixture.measure(equivalence.params)
    unknown, words = ~equivalence.determines(mixture.measure), mixture.family.words
    if equivalence.rank is None:
        shown = np.flatnonzero(unknown)[:4]
        first, second = (", ".join(map(number, each[shown])) for each in values[:2])
        return (
            f"Different parameters give the very same distribution: {listing(names[shown])} "
            f"could be ({first}) or ({second}), and no amount of such data could say which."
        )
    if not (mixture.fixed or mixture.labelled or mixture.formulas) and (
        reason := mixture.family.too_little(cells, mixture.components)
    ):
        return reason
    return (
        f"No amount of such data could determine {listing(names[unknown])}: the model has "
        f"{counted(mixture.dimension, 'unknown')}, and {words.observations} like these reveal "
        f"only {counted(equivalence.rank, 'combination')} of them."
    )


def _with_item_names(name: str, mixture: Mixture) -> str:
    """A family knows its items by their places, and the reader by their columns' names."""
    if not (found := re.fullmatch(r"(.*) on item (\d+)", name)):
        return name
    return f"{mixture.family.words.say(found[1])} on {mixture.columns[int(found[2]) - 1]}"


def named_chances(fit: Estimate) -> dict[str, tuple[float, float, float]]:
    """What is determined all the same, with its 95% limits, in the reader's words."""
    return {_with_item_names(name, fit.model.mixture): x for name, x in known_chances(fit).items()}


def not_identified(fit: Estimate) -> Finding | None:
    mixture = fit.model.mixture
    if not fit.equivalence:
        return None
    known = named_chances(fit) if fit.log_posterior is None else {}
    values = [
        f"the {name} is {number(value, high - low)} "
        f"(95% interval {number(low, high - low)} to {number(high, high - low)})"
        for name, (value, low, high) in known.items()
    ]
    reason = why_not_identified(mixture, fit.model.cells, fit.equivalence)
    sound = np.array(mixture.quantities)[fit.identified & mixture.touched(mixture.movable)]
    others = f"Apart from {listing(sound)}, each" if len(sound) else "Each"
    words = mixture.family.words
    return Finding(
        "not_identified",
        reason + (f" Here {listing(values)}." if values else ""),
        f"{others} parameter's value depends on where EM starts, or on the prior, however many "
        f"such {words.observations} there are. Record more about each {words.observation}, find "
        f"out the {words.component} behind some of them, or fit fewer {words.components}.",
    )
