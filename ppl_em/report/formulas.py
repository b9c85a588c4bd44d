"""The model in LaTeX. Only symbols go in, never a name from the user's data."""

from ppl_em.comparison.rows import meaning
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Parameter
from ppl_em.model.user import UserMixture
from ppl_em.phrases import listing
from ppl_em.report.teaching.numerals import BLANK, fill


def model_formulas(mixture: Mixture) -> list[str]:
    """The mixture's density, and one component's if its family spells it out."""
    if mixture.formulas:
        return _regression_formulas(mixture)
    outcome = f"{(mixture.family.formulas.columns or 'x')[0]}_i"
    lines = [rf"P({outcome}) = \sum_{{k=1}}^{{{mixture.components}}} w_k \, f_k({outcome})"]
    if density := component_density(mixture):
        lines.append(f"f_k({outcome}) = {density}")
    return lines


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


def _regression_formulas(mixture: Mixture) -> list[str]:
    family, glm = mixture.family, mixture.family.predictor
    row = "ir" if mixture.formulas and mixture.formulas.group else "i"
    weight, product = "w_{ik}" if mixture.weighting.predictor else "w_k", r"\prod_r " * (row != "i")
    total = rf"\sum_{{k=1}}^{{{mixture.components}}}"
    lines = [rf"P(y_i) = {total} {weight} \, {product}f_k(y_{{{row}}})"]
    if glm:
        first = family.plain.parameters[0].symbol
        link = {"logit": r"\mathrm{logit} \, ", "log": r"\log "}.get(family.link.name, "")
        shared = rf" + \gamma \cdot z_{{{row}}}" * bool(glm.shared)
        lines.append(rf"{link}{first}_{{{row}k}} = \beta_k \cdot x_{{{row}}}{shared}")
    return lines + [r"w_{ik} \propto \exp(\alpha_k \cdot v_i)"] * bool(mixture.weighting.predictor)


def symbol_meanings(mixture: Mixture) -> list[tuple[str, str]]:
    """Each symbol of those formulas, with the name that the tables or the data give it."""
    if isinstance(mixture, UserMixture):  # its names are the user's, and no symbols
        return []
    named = [
        (each.symbol, f"{_called(mixture, each)}, the {meaning(mixture, each)}")
        for each in mixture.packing.parameters
    ]
    if mixture.formulas:
        coords, plain = mixture.packing.coords, mixture.family.plain
        terms = {"x": "term", "z": "shared_term", "v": "weight_term"}
        named += [
            (symbol, ", ".join(coords[dim])) for symbol, dim in terms.items() if dim in coords
        ]
        named += [("r", "a row of the group")] * bool(mixture.formulas.group)
        return [
            *named,
            ("y", mixture.family.words.say(plain.words.outcome)),
            ("f", f"the {plain.name} distribution"),
        ]
    if "item" in mixture.packing.coords:
        return [*named, ("j", mixture.family.words.say("an item"))]
    return [*named, *zip(mixture.family.formulas.columns, mixture.column_words, strict=False)]


def _called(mixture: Mixture, each: Parameter) -> str:
    entries = mixture.quantities[mixture.packing.slices[each.name]]
    return listing(entries) if mixture.symbols else each.name
