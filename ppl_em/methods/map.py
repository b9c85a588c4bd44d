"""The MAP estimate: MAP-EM finds the modes, and the PyMC model's own density gives the answer."""

from dataclasses import replace

import numpy as np

from ppl_em.em.fit import run_em
from ppl_em.em.modes import SURE_MODES, plausible_modes, scatter
from ppl_em.em.optima import snap_to_edges
from ppl_em.em.problem import Problem
from ppl_em.em.result import Estimate, Fit
from ppl_em.em.step import log_likelihood
from ppl_em.errors import NoMaximum
from ppl_em.intervals.uncertainty import quadratic_uncertainty
from ppl_em.methods.job import Job, Method
from ppl_em.methods.posterior import load_sampler
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, stack
from ppl_em.model.specify import Model
from ppl_em.model.uncertainty import LAPLACE

# Of a call, as `Density.cost`. Above it, each start beside MAP-EM's own peak takes over 0.1 s.
MOST_COST = 1_000_000


def fit(job: Job) -> Estimate:
    estimate: Estimate
    if job.pymc and job.model.mixture.finisher:
        # MAP-EM has climbed the PyMC model's own density already, and checked its end.
        if not job.modes.converged:
            raise NoMaximum("the search found no peak of the posterior density")
        mode = job.estimate(job.modes.params)
        log_posterior = mode.log_likelihood + float(job.model.mixture.log_prior(mode.params))
        estimate = replace(mode, log_posterior=log_posterior, maxima=job.guide.likelihood_maxima)
    elif job.pymc or not job.model.mixture.has_map_em:
        estimate = find_map(job.model, job.modes, job.guide.params, job.seed)
        estimate = replace(estimate, maxima=job.guide.likelihood_maxima)
    else:
        estimate = job.run_em(job.model, use_prior=True)
    return replace(estimate, uncertainty=quadratic_uncertainty(estimate))


def obstacle(model: Model) -> str | None:
    return None if model.mixture.has_mode(model.cells) else "under this prior no finite MAP exists"


METHOD = Method("map", "MAP", fit, obstacle, intervals=(LAPLACE,), load=load_sampler)


def find_map(model: Model, guide: Fit, like: Params, seed: int) -> Estimate:
    """Maximise the PyMC density from EM's optima and from points around them.

    If there is a given start, its end comes first, and so wins where a ridge makes it a tie.
    """
    from ppl_em.bayes.density import density_of
    from ppl_em.bayes.mode import find_mode

    mixture, density = model.mixture, density_of(model, guide.params)
    own = [] if model.start is None else [run_em(model, use_prior=mixture.family.conjugate).params]
    modes = stack([*own, *plausible_modes(guide)[:SURE_MODES]])
    scattered = scatter(model, modes, np.random.default_rng(seed), size=12)
    around, near = density.to_points(scattered), mixture.packing.pack(scattered)[:, 0]
    widths = np.where(np.ptp(near, axis=0) > 0, near.std(axis=0), np.inf)
    located = np.isinf(mixture.packing.bounds[0])  # only a location can be far from its own scale
    rounding = (np.spacing(np.abs(near[0])) / widths)[located].max(initial=0)
    starts = [density.to_points(modes)]
    if density.cost < MOST_COST or not (guide.converged and mixture.has_map_em):
        starts += [*around[:2]]
    scale = np.minimum(around[:, 0].std(axis=0), np.ptp(around[:, 0], axis=0) / 3)
    params, _, converged = find_mode(density, np.concatenate(starts), scale, rounding=rounding)

    point = snap_to_edges(Problem(mixture, model.cells, True), mixture.packing.pack(params)[None])
    params = relabel(mixture, mixture.packing.unpack(point[0]), like)
    value = float(log_likelihood(mixture, model.cells, params))
    return Estimate(model, params, value, value + float(mixture.log_prior(params)), converged)
