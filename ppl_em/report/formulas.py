"""The model in LaTeX. Only symbols go in, never a name from the user's data."""

import re

from ppl_em.model.mixture import Mixture


def model_formulas(mixture: Mixture) -> list[str]:
    """The mixture's density, and one component's if its family spells it out."""
    family, formulas = mixture.family, mixture.family.formulas
    per_item = any(each.per_item for each in family.parameters)
    row = "ij" if per_item else "i"
    symbols = {name: f"{name}_{{{row}}}" for name in formulas.columns}
    for each in family.parameters:
        index = "_{kj}" if each.per_item else "_k"
        symbols[each.name] = each.symbol + ("" if each.shared else index)
    outcome = f"{formulas.columns[0] if formulas.columns else 'x'}_i"
    lines = [rf"P({outcome}) = \sum_{{k=1}}^{{{mixture.components}}} w_k \, f_k({outcome})"]
    if formulas.density:
        density = re.sub(r"<(\w+)>", lambda blank: f"{{{symbols[blank[1]]}}}", formulas.density)
        product = r"\prod_j " if per_item else ""
        lines.append(f"f_k({outcome}) = {product}{density}".replace(r"\cdot", r"\,"))
    return lines


def symbol_meanings(mixture: Mixture) -> list[tuple[str, str]]:
    """Each symbol of those formulas, with the name that the tables or the data give it."""
    named = [
        (each.symbol, f"{each.name}, the {each.meaning}") for each in mixture.packing.parameters
    ]
    if any(each.per_item for each in mixture.family.parameters):
        return [*named, ("j", "an item that the row answers")]
    return [*named, *zip(mixture.family.formulas.columns, mixture.columns, strict=False)]
