"""Maximum likelihood: EM from many starts, with its intervals."""

from dataclasses import replace

from ppl_em.em.result import Fit
from ppl_em.intervals.profile import FEW_CELLS, Z
from ppl_em.intervals.uncertainty import BOOTSTRAPS, quadratic_uncertainty, uncertainty
from ppl_em.methods.job import Job, Method
from ppl_em.model.uncertainty import PROFILE, WALD


def fit(job: Job, share: float = 1) -> Fit:
    if job.quick:
        return replace(job.mle, uncertainty=quadratic_uncertainty(job.mle))
    patience = share * _patience(job)
    spread = uncertainty(job.mle, refits=job.bootstrap, patience=patience, seed=job.seed)
    if spread.higher is not None and job.improve(spread.higher):
        return fit(job, share / 3)  # so that all the profiles together keep to the bound on cost
    return replace(job.mle, uncertainty=spread)


def _patience(job: Job) -> float:
    """Beside a sampler a longer profile goes unnoticed, and a rival maximum makes it worth more.

    Wald's intervals know nothing of a second maximum that the profile's would reach.
    """
    if not job.pymc:
        return 1
    reach = job.mle.log_likelihood - Z**2 / 2
    rival = any(each.objective > reach for each in job.mle.optima[1:])
    return 16 if rival and len(job.model.cells) <= FEW_CELLS else 4


METHOD = Method(
    "mle",
    "MLE",
    fit,
    lambda model: model.mixture.why_no_mle,
    intervals=(WALD, PROFILE, *BOOTSTRAPS),
)
