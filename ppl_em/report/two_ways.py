"""One model written two ways: in PyMC, and as an E-step and an M-step."""

from collections.abc import Iterator

from markupsafe import Markup

from ppl_em.bayes.calls import COMPONENTS
from ppl_em.comparison.result import Result
from ppl_em.comparison.rows import meaning
from ppl_em.comparison.script import model_code
from ppl_em.model.mixture import Mixture
from ppl_em.phrases import listing, number
from ppl_em.report.document import HTML, Block, Paragraph, prose
from ppl_em.report.html import render
from ppl_em.report.math_text import Math
from ppl_em.report.teaching.numerals import BLANK, fill


def two_ways(result: Result) -> Markup:
    mixture, code, whole = result.mixture, "", False
    # Any other family's code needs PyMC to write.
    if mixture.closed_form and type(mixture.family.plain_family) in COMPONENTS:
        code, whole = model_code(result.model)
    steps = Markup(HTML.write(_steps(result)))
    return render("two_ways.html", mixture=mixture, code=code, whole=whole, steps=steps)


def _steps(result: Result) -> Iterator[Block]:
    mixture, fit, words = result.mixture, result.estimate, result.mixture.family.words

    def said(text: str) -> Paragraph:
        """In the user's nouns, which are never read as mathematics."""
        return Paragraph([words.say(x) if isinstance(x, str) else x for x in prose(text).spans])

    yield said(
        "The E-step shares each observation $i$ among the components $k$, by their weights $w$ and "
        "densities $f$."
    )
    if mixture.labelled:
        yield said("An observation with a label belongs wholly to that component.")
    density, updates = _formulas(mixture) if mixture.is_plain else ("", [])
    if density:
        yield Math(f"f_{{ik}} = {density}")
    w = "w_{ik}" if not mixture.closed_form or mixture.weighting.predictor else "w_k"
    yield Math(rf"r_{{ik}} = \frac{{{w} f_{{ik}}}}{{\sum_l {w.replace('k', 'l')} f_{{il}}}}")
    if updates:
        yield said(
            "Add up the shares, and estimate as if those totals had been seen: that is the M-step. "
            "Here $n_i$ counts the observations with the same data as $i$."
        )
        yield from map(Math, updates)
    else:
        yield said("The M-step holds the shares still, and raises")
        yield Math(rf"Q = \sum_i \sum_k r_{{ik}} \log ({w} f_{{ik}})")
    if not mixture.closed_form:
        yield said("It does so by a quasi-Newton search on your model: generalised EM.")
    if fit.log_posterior is not None:
        yield said("For the MAP, the M-step also takes in the log prior.")
    elif updates and fit.converged and not mixture.fixed:  # then the weights are the mean shares
        sizes = listing(number(size, 1) for size in fit.weights * result.data.observations)
        yield said(f"On these data, EM ends with $N_k$ at {sizes}.")
    if mixture.is_plain:
        named = [(each.symbol, meaning(mixture, each)) for each in mixture.packing.parameters]
        if "item" in mixture.packing.coords:
            named.append(("j", words.say("an item")))
        else:
            named += zip(mixture.family.formulas.columns, mixture.column_words, strict=False)
        yield Paragraph([x for symbol, text in named for x in (Math(symbol), f": {text}. ")])


def _formulas(mixture: Mixture) -> tuple[str, list[str]]:
    """A component's density, and the M-step; each only if the family spells it all out."""
    formulas, item = mixture.family.formulas, "j" if "item" in mixture.packing.coords else ""
    entry = "j" if mixture.family.parameters[0].dims else ""
    symbols = {name: f"{name}_{{i{item}}}" for name in formulas.columns}
    updates = [r"N_k = \sum_i n_i r_{ik}"]
    for name, (symbol, definition) in formulas.totals.items():
        symbols |= {name: "N_k", f"all.{name}": rf"\sum_l {symbol}_l"}
        if symbol != "N":
            symbols[name] = f"{symbol}_{{k{entry}}}"
            updates.append(f"{symbols[name]} = {definition}")
    for each in mixture.family.parameters:
        index = "kjlm"[each.shared : 1 + len(each.dims)]
        symbols[each.name] = f"{each.symbol}_{{{index}}}" if index else each.symbol

    def filled(key: str, formula: str | None, left: str) -> str:
        """Where only numbers can fill a blank, the family may have a form in symbols."""
        if formula and all(blank[1] in symbols for blank in BLANK.finditer(formula)):
            return left + fill(formula, symbols).replace(r"\cdot", r"\,")
        return formulas.in_symbols.get(key, "")

    if "weights" not in mixture.fixed:
        updates.append(r"w_k = \frac{N_k}{\sum_l N_l}")
    for name in (each.name for each in mixture.family.parameters):
        updates.append(filled(name, formulas.update.get(name), f"{symbols[name]} = "))
    whole = all(updates) and mixture.fixed.keys() <= {"weights"}
    return filled("density", formulas.density, item and r"\prod_j "), updates if whole else []
