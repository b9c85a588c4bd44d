"""The model in LaTeX. Only symbols go in, never a name from the user's data."""

from ppl_em.comparison.rows import meaning
from ppl_em.model.mixture import Mixture
from ppl_em.report.teaching.numerals import BLANK, fill


def symbols_of(mixture: Mixture) -> dict[str, str]:
    """What goes in each blank of the family's formulas."""
    formulas, item = mixture.family.formulas, "j" * ("item" in mixture.packing.coords)
    entry = "j" * bool(mixture.family.parameters[0].dims)
    symbols = {name: f"{name}_{{i{item}}}" for name in formulas.columns}
    for name, (symbol, _) in formulas.totals.items():
        symbols[name] = f"{symbol}_{{k{entry * (symbol != 'N')}}}"
        symbols[f"all.{name}"] = rf"\sum_l {symbol}_l"
    for each in mixture.family.parameters:
        index = "kjlm"[each.shared : 1 + len(each.dims)]
        symbols[each.name] = each.symbol + (f"_{{{index}}}" if index else "")
    return symbols


def filled(formula: str, mixture: Mixture) -> str:
    """Empty if the formula has a blank that only numbers can fill."""
    symbols = symbols_of(mixture)
    known = all(blank[1] in symbols for blank in BLANK.finditer(formula))
    return fill(formula, symbols).replace(r"\cdot", r"\,") if known else ""


def component_density(mixture: Mixture) -> str:
    """Empty unless the family spells it out."""
    if density := filled(mixture.family.formulas.density, mixture):
        return r"\prod_j " * ("item" in mixture.packing.coords) + density
    return mixture.family.formulas.in_symbols.get("density", "")


def symbol_meanings(mixture: Mixture) -> list[tuple[str, str]]:
    """Each symbol of a plain mixture's formulas, and what it stands for."""
    named = [(each.symbol, meaning(mixture, each)) for each in mixture.packing.parameters]
    if "item" in mixture.packing.coords:
        return [*named, ("j", mixture.family.words.say("an item"))]
    return [*named, *zip(mixture.family.formulas.columns, mixture.column_words, strict=False)]
