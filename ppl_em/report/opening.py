"""The top of the report: what the data are, and what the methods' names mean."""

from ppl_em.comparison.result import Result

MEANINGS = {
    "mle": "The maximum likelihood estimate: the parameters that make these data most probable. "
    "It is found by the EM algorithm.",
    "map": "The maximum a posteriori estimate: the most probable parameters, given the data and a "
    "prior, which says what was believed beforehand.",
    "posterior": "How probable all possible parameters are, given the data and the prior. It is "
    "sampled with PyMC.",
    "hard_em": "EM that gives each observation wholly to its likeliest component.",
    "exact": "The posterior, worked out by a sum and not by sampling.",
    "gibbs": "The posterior, sampled by drawing the labels and the parameters in turn.",
    "vb": "Variational Bayes: a quick approximation to the posterior, found as EM finds the MLE.",
    "advi": "A Normal approximation to the posterior, found by following gradients.",
}


def about(result: Result) -> str:
    """What a mixture is. The explanation says what was fitted."""
    mixture, words = result.mixture, result.mixture.family.words
    if mixture.components == 1:
        return ""
    said = f"In the model, one {words.component} lies behind each {words.observation}"
    return f"{said}." if mixture.labelled else f"{said}, and we do not see which."


def meanings(result: Result) -> list[tuple[str, str, str]]:
    """Each method that gave an answer: its name, its label and what that means."""
    say = result.mixture.family.words.say
    return [
        (name, result.labels[name], say(MEANINGS[name])) for name in result.fits if name in MEANINGS
    ]
