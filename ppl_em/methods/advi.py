"""ADVI: PyMC's fit of independent Normals to the posterior, in PyMC's own free coordinates."""

import numpy as np

from ppl_em import progress
from ppl_em.bayes.draws import (
    CLOSE_SECOND,
    LARGEST_PARETO_K,
    TOO_NARROW,
    Draws,
    approximation,
    pareto_k,
)
from ppl_em.em.modes import SURE_MODES, plausible_modes, scatter
from ppl_em.findings import Finding
from ppl_em.methods.job import Job, Method
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import stack

LEAST_DRAWS = 4_000  # Pareto k and the test of convergence need them, however few are kept


def fit(job: Job) -> Draws:
    from ppl_em.bayes.advi import fit_mean_field
    from ppl_em.bayes.density import Density

    mixture, rng = job.model.mixture, np.random.default_rng([job.seed, 5])
    modes, kept = stack(plausible_modes(job.modes)[:SURE_MODES]), job.chains * job.draws
    density = Density(job.model, job.modes.params, own_coordinates=True)  # as `pm.fit` has them
    # A mode may lie on an edge, infinitely far away in these coordinates; points around it do not.
    around = density.to_points(scatter(job.model, modes, rng, size=20))
    starts, scale = np.median(around, axis=0), np.ptp(np.quantile(around[:, 0], [0.25, 0.75], 0), 0)
    with progress.task("Fitting by ADVI"):
        found = fit_mean_field(density.function(), starts, scale, max(kept, LEAST_DRAWS), rng)

    # Where components overlap the fit can span both labellings, so draws are sorted as NUTS's are.
    draws = density.to_params(found.points[:kept].reshape(job.chains, job.draws, -1))
    ratios = found.log_ratios
    return approximation(
        mixture,
        relabel(mixture, draws, job.order),
        pareto_k=pareto_k(ratios),
        extras={
            "elbo": float(ratios.mean()),
            "elbo_mcse": float(ratios.std() / np.sqrt(len(ratios))),
            "elbo_lead": found.lead,
            "sd_ratio": found.sd_ratio,
            "steps": int(found.climb[0, -1]),
            "converged": found.converged,
        },
        arrays={"elbo": found.climb[1], "elbo_steps": found.climb[0]},
    )


def check(answer: Draws) -> Finding | None:
    if not answer.converged:
        message = f"ADVI had not converged after {answer.extras['steps']:,.0f} steps."
    elif answer.weights_unreliable:
        message = (
            f"ADVI's intervals cannot be trusted: its Pareto k is {answer.pareto_k:.2f}, and above "
            f"{LARGEST_PARETO_K} the posterior has much heavier tails than the approximation."
        )
    elif not (answer.extras["sd_ratio"] or np.inf) < TOO_NARROW:
        message = (
            "ADVI's intervals cannot be trusted: the parameters trade off against each other, "
            "and it treats them as independent, which makes some intervals too narrow."
        )
    elif answer.extras["elbo_lead"] < CLOSE_SECOND:
        message = (
            "ADVI's intervals cannot be trusted: it fits one mode of the posterior, and another "
            "has nearly as high an ELBO."
        )
    else:
        return None
    return Finding("approximation", message, "Use the method posterior in its place.")


METHOD = Method("advi", "ADVI", fit, check=check)
