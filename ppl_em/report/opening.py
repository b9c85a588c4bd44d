"""The top of the report: what the data are, and what the methods' names mean."""

from ppl_em.comparison.result import Result
from ppl_em.model.mixture import Mixture
from ppl_em.phrases import counted, listing
from ppl_em.report import quantities

MEANINGS = {
    "mle": "The maximum likelihood estimate: the values that make these data most probable. "
    "It is found by the EM algorithm.",
    "map": "The maximum a posteriori estimate: the most probable values, given the data and a "
    "prior, which says what was believed beforehand.",
    "posterior": "How probable all possible values are, given the data and the prior. It is "
    "sampled with PyMC.",
    "hard_em": "EM that gives each observation wholly to its likeliest component.",
    "exact": "The posterior, worked out by a sum and not by sampling.",
    "gibbs": "The posterior, sampled by drawing the labels and the parameters in turn.",
    "vb": "Variational Bayes: a quick approximation to the posterior, found as EM finds the MLE.",
    "advi": "A Normal approximation to the posterior, found by following gradients.",
}


def about(result: Result) -> str:
    """The data and the model, in two sentences."""
    mixture, words = result.mixture, result.mixture.family.words
    size = counted(result.data.observations, words.observation, words.observations)
    # An example's own description may have said it.
    known = size.split()[0] in result.data.source.credit.split()
    size = "" if known else f"The data are {size}. "
    if mixture.components == 1:
        return f"{size}The model has one {words.component} behind them all."
    some = counted(mixture.components, words.component, words.components)
    said = f"{size}In the model, one of {some} lies behind each {words.observation}"
    return said + ("." if mixture.labelled else ", and we do not see which.")


def notation(mixture: Mixture) -> str:
    """What names such as p[1] mean, since the first sentences use them."""
    plain = not any(each.dims or each.shared for each in mixture.family.parameters)
    if not mixture.is_plain or mixture.components == 1 or not plain:
        return ""
    named = zip(
        mixture.quantities, quantities.meanings(mixture), mixture.packing.entries, strict=False
    )
    first = (f"{name} is its {meaning}" for name, meaning, (_, at) in named if at == (0,))
    return f"For {mixture.family.words.component} {mixture.names[0]}, {listing(first)}."


def meanings(result: Result) -> list[tuple[str, str, str]]:
    """Each method that gave an answer: its name, its label and what that means."""
    say = result.mixture.family.words.say
    return [
        (name, result.labels[name], say(MEANINGS[name])) for name in result.fits if name in MEANINGS
    ]
