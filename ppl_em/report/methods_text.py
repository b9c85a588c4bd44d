"""A paper's paragraph on how the numbers were made, with its references."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.comparison.explain import fitted
from ppl_em.comparison.ladder import labellings
from ppl_em.comparison.result import Result
from ppl_em.comparison.rows import has_profiles, meaning
from ppl_em.data.observations import UNKNOWN
from ppl_em.em.result import Fit
from ppl_em.model.constrained import Covariance
from ppl_em.model.words import Words
from ppl_em.phrases import counted, listing, proper
from ppl_em.report.answers import distributions, prior_in_words, samplers
from ppl_em.report.tables import interval_kinds
from ppl_em.studies.results import Study

# A paragraph lists those that it cites.
REFERENCES = {
    "Abril-Pla et al. 2023": "Abril-Pla, O. et al. (2023). PyMC: a modern, and comprehensive "
    "probabilistic programming framework in Python. PeerJ Computer Science 9, e1516.",
    "Blei et al. 2017": "Blei, D. M., Kucukelbir, A. and McAuliffe, J. D. (2017). Variational "
    "inference: a review for statisticians. Journal of the American Statistical Association 112, "
    "859–877.",
    "Celeux and Govaert 1992": "Celeux, G. and Govaert, G. (1992). A classification EM algorithm "
    "for clustering and two stochastic versions. Computational Statistics & Data Analysis 14, "
    "315–332.",
    "Dempster et al. 1977": "Dempster, A. P., Laird, N. M. and Rubin, D. B. (1977). Maximum "
    "likelihood from incomplete data via the EM algorithm. Journal of the Royal Statistical "
    "Society B 39, 1–38.",
    "Diebolt and Robert 1994": "Diebolt, J. and Robert, C. P. (1994). Estimation of finite mixture "
    "distributions through Bayesian sampling. Journal of the Royal Statistical Society B 56, "
    "363–375.",
    "Hoffman and Gelman 2014": "Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn Sampler: "
    "adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research 15, 1593–1623.",
    "Kucukelbir et al. 2017": "Kucukelbir, A., Tran, D., Ranganath, R., Gelman, A. and Blei, D. M. "
    "(2017). Automatic differentiation variational inference. Journal of Machine Learning Research "
    "18(14), 1–45.",
    "Kumar et al. 2019": "Kumar, R., Carroll, C., Hartikainen, A. and Martin, O. (2019). ArviZ: a "
    "unified library for exploratory analysis of Bayesian models in Python. Journal of Open Source "
    "Software 4(33), 1143.",
    "Morris et al. 2019": "Morris, T. P., White, I. R. and Crowther, M. J. (2019). Using "
    "simulation studies to evaluate statistical methods. Statistics in Medicine 38, 2074–2102.",
    "Talts et al. 2018": "Talts, S., Betancourt, M., Simpson, D., Vehtari, A. and Gelman, A. "
    "(2018). Validating Bayesian inference algorithms with simulation-based calibration. "
    "arXiv:1804.06788.",
    "Varadhan and Roland 2008": "Varadhan, R. and Roland, C. (2008). Simple and globally "
    "convergent methods for accelerating the convergence of any EM algorithm. Scandinavian Journal "
    "of Statistics 35, 335–353.",
    "Vehtari et al. 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: an improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis 16, 667–718.",
}
HOW = {
    "mle": "The maximum likelihood estimate (MLE) was sought by the EM algorithm "
    "(Dempster et al. 1977)",
    "map": "The posterior mode (MAP) was sought by EM with the prior (Dempster et al. 1977)",
    "hard_em": "Hard EM gave each observation wholly to one component (Celeux and Govaert 1992)",
    "posterior": "The posterior was sampled with the No-U-Turn Sampler (Hoffman and Gelman 2014), "
    "using PyMC (Abril-Pla et al. 2023) and nutpie",
    "exact": "The exact posterior was found by summing over all allocations to the components",
    "gibbs": "The posterior was sampled by Gibbs sampling (Diebolt and Robert 1994)",
    "vb": "The posterior was approximated by mean-field variational Bayes (Blei et al. 2017)",
    "advi": "The posterior was approximated by ADVI (Kucukelbir et al. 2017)",
}
MAP_IN_PYMC = (
    "The posterior mode (MAP) was sought by maximising the log density of the PyMC model "
    "(Abril-Pla et al. 2023), starting from the optima of EM"
)
ROLES = {
    "heads": "for the successes",
    "tails": "for the failures",
    "flips": "for the number of tries",
    "sequence": "for the outcomes",
    "value": "for the outcome",
    "exposure": "for the exposure",
    "count": "for how often each row occurred",
}
STRUCTURES = {"full": "full", "diag": "diagonal", "spherical": "multiples of the identity"}
FORMULAS = {
    "varying": "Each {one} had its own coefficients for {}.",
    "shared": "All {all} had the same coefficients for {}.",
    "weights_by": "The weights followed a multinomial logit in {}.",
    "group": "A group was the rows with the same {}, which shared one {one}.",
}


class MethodsText(NamedTuple):
    paragraph: str
    references: list[str]


def methods_text(result: Result | Study) -> MethodsText:
    text = " ".join(_of_study(result) if isinstance(result, Study) else _of_comparison(result))
    return MethodsText(text, [entry for cited, entry in REFERENCES.items() if cited in text])


def _how(name: str, label: str, words: Words) -> str:
    return words.say(HOW.get(name, "")) or f"The model was also fitted by the method “{label}”"


def _of_comparison(result: Result) -> Iterator[str]:
    yield fitted(result)
    yield from _model(result)
    yield from _methods(result)
    yield from interval_kinds(result)
    if distributions(result):
        yield "The posterior's 95% intervals run from its 2.5% to its 97.5% quantile."
    if doubt := result.estimate.doubt:
        yield f"Not all of EM's values are estimates: {doubt}."
    yield f"The software was ppl-em {result.versions.get('ppl-em', '')}, with seed {result.seed}."


def _model(result: Result) -> Iterator[str]:
    mixture, family, words = result.mixture, result.mixture.family, result.mixture.family.words
    roles = result.data.source.columns
    if has_profiles(mixture):  # whatever form the file had, these are the outcomes
        roles = {"value": mixture.columns, "count": roles.get("count", ())}
    columns = [
        f"{listing(map(repr, names), len(names))} {ROLES[role]}"
        for role, names in roles.items()
        if names and role in ROLES
    ]
    if columns:
        yield f"The data's columns were {'; '.join(columns)}."
    for each in family.parameters:
        if isinstance(each, Covariance):
            yield f"The covariance matrices were {STRUCTURES[each.structure]}."
        if each.shared and mixture.components > 1:
            yield f"All {words.components} had the same {meaning(mixture, each)}."
    if family.linear_predictor:
        mean = meaning(mixture, family.plain_family.parameters[0])
        yield f"The {mean} depended on covariates through the {family.link_function.name} link."
    for role, sentence in FORMULAS.items() if mixture.formulas else ():
        if formula := getattr(mixture.formulas, role):
            yield sentence.format(formula, one=words.component, all=words.components)
    if mixture.labelled:
        known = int(result.data.counts[result.data.labels != UNKNOWN].sum())
        yield f"The {words.component} was known for {known:,} of the {words.observations}."
    if mixture.closed_form and np.isnan(result.data.values).any():
        yield "Rows with blanks were kept, and the blanks taken to be missing at random."
    if mixture.fixed:
        values = mixture.packing.pack(result.estimate.params)
        free = mixture.packing.pack(mixture.is_free)  # type: ignore[arg-type]
        places = np.flatnonzero((free == 0) & mixture.listed[: len(values)])
        if fixed := [f"{mixture.quantities[at]} at {values[at]:g}" for at in places]:
            yield f"The analysis fixed {listing(fixed, len(fixed))}."
    if result.uses_prior:
        yield f"The prior was {prior_in_words(mixture.describe_prior())}."


def _methods(result: Result) -> Iterator[str]:
    words = result.mixture.family.words
    chained = {each.name: each.answer for each in samplers(result)}
    for name, answer in result.fits.items():
        said = _how(name, result.labels[name], words)
        if isinstance(answer, Fit) and name in ("mle", "map"):
            said += f", from {counted(len(answer.starts), 'start')}"
            if not answer.plain:
                said += ", with acceleration (Varadhan and Roland 2008)"
        elif name == "map":
            said = MAP_IN_PYMC
        yield f"{said}."
        if name in chained:
            yield from _chains(chained[name], can_diverge=name == "posterior")
    if chained and labellings(result) > 1:
        yield f"The {words.components} were put in one order in every draw."
    if chained:
        yield "The diagnostics (Vehtari et al. 2021) are ArviZ's (Kumar et al. 2019)."


def _chains(draws: Draws, can_diverge: bool) -> Iterator[str]:
    kept = next((each for each in draws.attempts if each.endswith(draws.verdict)), "")
    if sketch := re.search(r"([\d,]+) weighted", kept):
        yield (
            f"The likelihood was evaluated on {sketch[1]} weighted rows, and checked against that "
            "of all the data."
        )
    if draws.mode_masses is not None:
        yield (
            f"Chains ran in each of {len(draws.mode_masses)} modes, and their draws were pooled in "
            "proportion to the modes' masses, found by importance sampling."
        )
    chains, length = draws.mixture.packing.batch(draws.params)
    diverged = f"; {counted(draws.divergences, 'draw')} diverged" if can_diverge else ""
    yield (
        f"Over {counted(chains, 'chain')} of {counted(length, 'draw')}, the largest R-hat was "
        f"{draws.worst_r_hat:.3f} and the smallest bulk effective sample size "
        f"{draws.least_ess:,.0f}{diverged}."
    )


def _of_study(study: Study) -> Iterator[str]:
    plan = study.outline["plan"]
    varied = "; ".join(study.phrase(it, [*study.settings[it].unique()]) for it in study.varied)
    yield (
        f"With ppl-em {study.outline['versions'].get('ppl-em', '')} (seed {plan['seed']}), "
        f"a {proper(plan['family'])} mixture was simulated, with "
        f"{counted(plan['replicates'], 'data set')} for each setting: {varied}. "
        "Every method was given the same data sets."
    )
    yield from (f"{_how(name, label, study.words)}." for name, label in study.labels.items())
    yield (
        "The methods were scored on bias, root mean squared error (RMSE), the coverage and width "
        "of 95% intervals, and the log score on new data, each with its Monte Carlo standard error "
        "(Morris et al. 2019). Failed fits were counted, and not scored."
    )
    if not study.ranks.empty:
        yield (
            "The posterior was checked by simulation-based calibration (Talts et al. 2018) on "
            f"{counted(len(study.ranks), 'further data set')}."
        )
