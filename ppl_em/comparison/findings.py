"""Every check that applies to a result."""

from collections.abc import Iterable
from dataclasses import replace

from ppl_em.bayes.draws import Draws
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
from ppl_em.model.user import UserMixture

NO_MAP = Finding(
    "no_map",
    "Under this prior the posterior density is unbounded at the edge, so no finite MAP exists.",
    "The posterior itself is proper. For a MAP, use prior arguments of at least 1.",
)

OWN_MODEL_ADVICE = {
    "collapsed": "Write the model with fewer components. How the weight is split means nothing, "
    "and sorted posterior draws will show distinct components even where there are none.",
    "poor_fit": "Look at the data against the predictions, and try other or more components.",
    "not_converged": "The climb is nearly level here: try fewer components or fewer variables.",
    "degenerate": "Share the spread among the components, or give it a prior that vanishes at "
    "zero, such as a LogNormal, and use the MAP or the posterior.",
}


def in_sentences(result: Result, methods: Iterable[Method] = METHODS.values()) -> Result:
    """With its findings and explanation written anew. Those of other methods stay as they are."""
    doubts = (each.check(result.fits[each.name]) for each in methods if each.name in result.fits)
    found = (*find(result), *filter(None, doubts))
    kept = (each for each in result.findings if each.code not in {it.code for it in found})
    result = replace(result, findings=(*found, *kept))
    return replace(result, explanation=explain(result))


def find(result: Result) -> tuple[Finding, ...]:
    """The findings, gravest first."""
    fit, draws, own_model = result.estimate, result.draws, isinstance(result.mixture, UserMixture)
    others = {
        result.labels[name]: each
        for name, each in result.of_kind(Estimate).items()
        if each is not fit
    }
    samplers = {name: each for name, each in result.of_kind(Draws).items() if not each.approximate}
    names = {name: f"The sampler ({result.labels[name]})" for name in samplers if len(samplers) > 1}
    found = [
        not_identified(fit),
        outlier(fit, result.seed),
        maximum.degenerate(fit),
        maximum.separation(fit),
        maximum.not_converged(fit, others),
        *(
            sampler(each, result.exact, names.get(name, "The sampler"))
            for name, each in samplers.items()
        ),
        NO_MAP if "map" in result.skipped else None,
        maximum.collapsed(fit, result.map),
        poor_fit(fit, result.predictions),
        maximum.weakly_identified(fit, result.seed),
        maximum.boundary(fit),
        maximum.local_optima(fit),
        prior_sensitive(draws, result.pulls) if draws and result.pulls else None,
        label_switching(draws) if draws else None,
    ]
    findings = filter(None, found)
    return tuple(map(_for_own_model, findings) if own_model else findings)


def _for_own_model(finding: Finding) -> Finding:
    """With advice that names no option of the command line."""
    advice = finding.advice.replace("Run `ppl-em choose`", "Compare with a smaller model")
    return replace(
        finding, advice=OWN_MODEL_ADVICE.get(finding.code, advice.replace("--draws", "draws"))
    )
