"""Every check that applies to a result."""

from collections.abc import Iterable
from dataclasses import replace

from ppl_em.checks import maximum
from ppl_em.checks.fit import poor_fit
from ppl_em.checks.identifiability import not_identified
from ppl_em.checks.outliers import outlier
from ppl_em.checks.prior_sensitivity import prior_sensitive
from ppl_em.checks.sampler import label_switching, sampler
from ppl_em.comparison.explain import explain
from ppl_em.comparison.result import Result
from ppl_em.em.result import Estimate
from ppl_em.findings import Finding
from ppl_em.methods import METHODS
from ppl_em.methods.job import Method

NO_MAP = Finding(
    "no_map",
    "Under this prior the density has no peak, so no finite MAP exists.",
    "The posterior is sound. For a MAP, use a prior that keeps off the edges, as Beta(2, 2) does.",
)


def in_sentences(result: Result, methods: Iterable[Method] = METHODS.values()) -> Result:
    """With its findings and explanation written anew. Those of other methods stay as they are."""
    doubts = (each.check(result.fits[each.name]) for each in methods if each.name in result.fits)
    found = (*find(result), *filter(None, doubts))
    kept = (each for each in result.findings if each.code not in {it.code for it in found})
    result = replace(result, findings=(*found, *kept))
    return replace(result, explanation=explain(result))


def find(result: Result) -> tuple[Finding, ...]:
    """The findings, gravest first."""
    fit, draws = result.estimate, result.draws
    others = {
        result.labels[name]: each
        for name, each in result.of_kind(Estimate).items()
        if each is not fit
    }
    who = "The sampler ({})" if len(result.samplers) > 1 else "The sampler"
    # With neither an MLE nor a MAP, the fit only showed the sampler where to start.
    is_answer = not {"mle", "map"} <= result.skipped.keys()
    found = [
        not_identified(fit),
        stray := outlier(fit, result.seed),
        maximum.degenerate(fit) if is_answer else None,
        maximum.separation(fit),
        maximum.not_converged(fit, others) if is_answer else None,
        *(
            sampler(each, result.exact, who.format(result.labels[name]))
            for name, each in result.samplers.items()
        ),
        NO_MAP if "map" in result.skipped else None,
        maximum.collapsed(fit, result.map) if is_answer else None,
        poor_fit(fit, result.predictions, outliers=bool(stray)),
        maximum.weakly_identified(fit, result.seed),
        maximum.boundary(fit) if is_answer else None,
        maximum.local_optima(fit) if is_answer else None,
        prior_sensitive(draws, result.pulls) if draws and result.pulls else None,
        label_switching(draws) if draws else None,
    ]
    return tuple(filter(None, found))
