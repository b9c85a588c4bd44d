"""Maximum likelihood: EM from many starts, with its intervals."""

from dataclasses import replace

from ppl_em.em.result import Fit
from ppl_em.intervals.uncertainty import BOOTSTRAPS, quadratic_uncertainty, uncertainty
from ppl_em.methods.job import Job, Method
from ppl_em.model.uncertainty import PROFILE, WALD


def fit(job: Job) -> Fit:
    if job.quick:
        return replace(job.mle, uncertainty=quadratic_uncertainty(job.mle))
    spread = uncertainty(job.mle, refits=job.bootstrap, seed=job.seed)
    if spread.higher is not None and job.improve(spread.higher):
        return fit(job)  # the profile met a higher maximum, so its intervals were of the wrong one
    return replace(job.mle, uncertainty=spread)


METHOD = Method(
    "mle",
    "MLE",
    fit,
    lambda model: model.mixture.why_no_mle,
    intervals=(WALD, PROFILE, *BOOTSTRAPS),
)
