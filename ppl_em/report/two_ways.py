"""One model written two ways: in PyMC, and as an E-step and an M-step."""

import re
from collections.abc import Iterator

from markupsafe import Markup

from ppl_em.bayes.calls import COMPONENTS
from ppl_em.comparison.result import Result
from ppl_em.comparison.script import model_code
from ppl_em.model.mixture import Mixture
from ppl_em.phrases import listing, number
from ppl_em.report.formulas import component_density, filled, symbol_meanings, symbols_of
from ppl_em.report.html import render


def two_ways(result: Result) -> Markup:
    mixture, fit = result.mixture, result.estimate
    own, code, whole = not mixture.closed_form, "", False
    if (
        not own and type(mixture.family.plain_family) in COMPONENTS
    ):  # any other's code needs PyMC to write
        code, whole = model_code(result.model)
    plain = mixture.is_plain
    updates = [*_updates(mixture)] if plain else []
    sizes = fit.weights * result.data.observations
    return render(
        "two_ways.html",
        mixture=mixture,
        words=mixture.family.words,
        own=own,
        code=code,
        whole=whole,
        renamed=[
            (name, theirs)
            for name in ("coins", "heads", "flips", "events")
            if re.search(rf"\b{name}\b", code)
            and (theirs := mixture.family.words.say(name)) != name
        ],
        density=component_density(mixture) if plain else "",
        symbols=symbol_meanings(mixture) if plain else [],
        updates=updates,
        weights_vary=own or bool(mixture.weighting.predictor),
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
