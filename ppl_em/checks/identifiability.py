"""What the data cannot determine, in words."""

import re

import numpy as np

from ppl_em.em.result import Estimate
from ppl_em.findings import Finding
from ppl_em.intervals.validity import known_chances
from ppl_em.model.cells import Cells
from ppl_em.model.identifiability import Equivalence
from ppl_em.model.mixture import Mixture
from ppl_em.phrases import listing, rounding


def why_not_identified(mixture: Mixture, cells: Cells, equivalence: Equivalence) -> str:
    unknown = np.array(mixture.quantities)[~equivalence.determines(mixture.measure)]
    reason = None
    if equivalence.rank is not None and not (mixture.fixed or mixture.labelled or mixture.formulas):
        reason = mixture.family.too_little(cells, mixture.components)
    return reason or f"No amount of such data could determine {listing(unknown, 3)}."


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
    words = mixture.family.words
    values = []
    for name, numbers in known.items():
        value, lower, upper = map(rounding(np.array([numbers])), numbers)
        if name != words.overall:  # the table has that
            values.append(f"the {name} is {value} ({lower} to {upper})")
    reason = why_not_identified(mixture, fit.model.cells, fit.equivalence)
    return Finding(
        "not_identified",
        f"{reason} Here {listing(values, 2)}." if values else reason,
        f"Record more about each {words.observation}, or fit fewer {words.components}.",
    )
