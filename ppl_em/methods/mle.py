"""Maximum likelihood: EM from many starts, with its intervals."""

from dataclasses import replace
from functools import partial

from ppl_em import cores
from ppl_em.em.result import Fit
from ppl_em.intervals.uncertainty import BOOTSTRAPS, quadratic_uncertainty, uncertainty
from ppl_em.methods.job import Job, Method
from ppl_em.model.uncertainty import PROFILE, WALD


def fit(job: Job, share: float = 1) -> Fit:
    if job.quick:
        return replace(job.mle, uncertainty=quadratic_uncertainty(job.mle))
    patience = share * (4 if job.pymc else 1)  # beside a sampler, a longer profile goes unnoticed
    load, job.meanwhile = job.meanwhile, None
    # A bootstrap that was asked for may be long, and keeps this core for its progress bar.
    meanwhile = [partial(cores.off_the_clock, load)] if load and not job.bootstrap else []
    spread = uncertainty(
        job.mle, refits=job.bootstrap, patience=patience, seed=job.seed, meanwhile=meanwhile
    )
    if spread.higher is not None and job.improve(spread.higher):
        return fit(job, share / 3)  # so that all the profiles together keep to the bound on cost
    return replace(job.mle, uncertainty=spread)


METHOD = Method(
    "mle",
    "MLE",
    fit,
    lambda model: model.mixture.why_no_mle,
    intervals=(WALD, PROFILE, *BOOTSTRAPS),
)
