"""One model written two ways: in PyMC, and as an E-step and an M-step."""

import re
from collections.abc import Iterator

from markupsafe import Markup

from ppl_em.bayes import source
from ppl_em.bayes.calls import Calls
from ppl_em.comparison.result import Result
from ppl_em.model.mixture import Mixture
from ppl_em.model.user import UserMixture
from ppl_em.phrases import listing, number
from ppl_em.report.formulas import component_density, filled, symbols_of
from ppl_em.report.html import render

LONG_NUMBER = re.compile(r"(?<![\w.])\d+\.\d{8,}(e[-+]\d+)?")


def two_ways(result: Result) -> Markup:
    mixture, fit = result.mixture, result.estimate
    if isinstance(mixture, UserMixture):
        code, rounded = mixture.structure.text, 0
    else:
        block = source.block(Calls(mixture))
        exact = "\n\n".join([*source.functions(block, "model.py"), block])
        code, rounded = LONG_NUMBER.subn(lambda found: f"{float(found[0]):.4g}", exact)
    plain = mixture.is_plain
    updates = [*_updates(mixture)] if plain else []
    sizes = fit.weights * result.data.observations
    return render(
        "two_ways.html",
        mixture=mixture,
        words=mixture.family.words,
        own=isinstance(mixture, UserMixture),
        rounded=rounded,
        code=code.splitlines(),
        renamed=[
            (name, theirs)
            for name in ("coins", "heads", "flips", "classes", "events")
            if re.search(rf"\b{name}\b", code)
            and (theirs := mixture.family.words.say(name)) != name
        ],
        density=component_density(mixture) if plain else "",
        updates=updates,
        weights_vary=isinstance(mixture, UserMixture) or "weight_coef" in mixture.packing.shapes,
        with_prior=fit.log_posterior is not None,
        # At a maximum of the likelihood, free weights are the shares that the E-step gives.
        sizes=listing(number(each, 1) for each in sizes)
        if updates and fit.converged and fit.log_posterior is None and not mixture.fixed
        else "",
    )


def _updates(mixture: Mixture) -> Iterator[str]:
    """The totals, then the estimates; nothing unless the family spells them all out."""
    formulas, symbols = mixture.family.formulas, symbols_of(mixture)
    updates = []
    for name in (each.name for each in mixture.family.parameters if each.name not in mixture.fixed):
        own = filled(formulas.update.get(name, ""), mixture)
        updates.append(f"{symbols[name]} = {own}" if own else formulas.in_symbols.get(name, ""))
    if not all(updates) or mixture.fixed.keys() - {"weights"}:
        return
    yield r"N_k = \sum_i n_i r_{ik}"
    for name, (symbol, definition) in formulas.totals.items():
        if symbol != "N":
            yield f"{symbols[name]} = {definition}"
    if "weights" not in mixture.fixed:
        yield r"w_k = \frac{N_k}{\sum_l N_l}"
    yield from updates
