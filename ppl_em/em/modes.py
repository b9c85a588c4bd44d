"""The posterior's modes as EM finds them, and points around them from which other methods start."""

import numpy as np

from ppl_em.em.fit import refit, run_em
from ppl_em.em.optima import redundant_components
from ppl_em.em.problem import Problem
from ppl_em.em.result import Fit
from ppl_em.em.starts import even_start, off_edges
from ppl_em.em.step import e_step
from ppl_em.errors import NoMaximum
from ppl_em.model.parameters import Params, stack
from ppl_em.model.specify import Model

SURE_MODES = 6  # always sampled; others only until they account for nearly all the density
NEGLIGIBLE = 10  # a mode this much lower in log density than the best is not given a chain
NEARLY_ALL = 0.99
THINNING = 9  # a ninth of the data triples the spread, so chains start apart, as R-hat needs
FEWEST_KEPT = 20  # observations of a component: with fewer, its chain might not start in the mode


def map_em(model: Model, seed: int, mle: Fit | None = None, starts: int | None = None) -> Fit:
    """The posterior's modes by EM; on the sampler's scale, if it has no finite mode on its own.

    Under a flat prior they are the likelihood's, so a full search for the `mle` serves again.
    Without a conjugate prior there is no MAP-EM, and the likelihood's stand in for them.
    """
    model = Model(model.data, model.mixture)  # from every start, whatever the user's was
    mixture, use_prior = model.mixture, model.mixture.has_map_em
    serves = mixture.flat or not use_prior or mixture.why_no_mle
    if use_prior and not mixture.has_mode(model.cells):
        model = Model(model.data, mixture.inward())
    elif mle and serves and mle.model.start is None and not mle.plain:
        return mle
    try:
        found = run_em(model, use_prior=use_prior, starts=starts, seed=seed)
    except NoMaximum:  # a posterior needs no peak, so its chains set out from one of EM's starts
        return run_em(model, use_prior=use_prior, starts=1, steps=0, seed=seed)
    if mle is None:
        return found
    # The search may have missed a mode that lies near a peak of the likelihood.
    problem = found.problem
    peaks = problem.packing.pack(stack(plausible_modes(mle)))
    inside = problem.packing.unpack(off_edges(problem, peaks, even_start(problem)))
    return refit(found, inside, keep_lower=True)


def scatter(model: Model, centres: Params, rng: np.random.Generator, size: int = 1) -> Params:
    """Points near each centre, (size, centre, ...), spread wider than the posterior there.

    They are drawn as if the labels were known but the data a ninth the size, so none is on an edge.
    """
    mixture, cells = model.mixture, model.cells
    responsibilities = e_step(mixture, cells, centres).responsibilities
    shares = responsibilities * cells.counts
    sizes = shares.sum(axis=-1, keepdims=True)
    shares *= np.clip(FEWEST_KEPT / (sizes + 1e-300), 1 / THINNING, 1)
    return mixture.draw_given(cells, shares, rng, size, centres)


def plausible_modes(fit: Fit) -> list[Params]:
    """The fit itself, then the other optima that could hold any mass."""
    problem, objective = fit.problem, fit.starts[fit.winner].objective
    rivals = [
        optimum
        for optimum in fit.optima[int(fit.converged) :]
        if optimum.objective > objective - NEGLIGIBLE and not _is_saddle(problem, optimum.params)
    ]
    masses = np.exp(
        np.array([objective, *(each.objective for each in rivals)]) - objective
    ).cumsum()
    needed = max(SURE_MODES, int(np.searchsorted(masses, NEARLY_ALL * masses[-1])) + 1)
    return [fit.params, *(each.params for each in rivals)][:needed]


def _is_saddle(problem: Problem, params: Params) -> bool:
    """With a redundant component a fit is only a saddle, unless it matters which one that is."""
    groups = problem.mixture.exchangeable
    if len(groups) > 1 and problem.use_prior:
        return False
    unlike = [tuple(group) for group in groups if len(group) == 1]  # these may well be empty
    redundant = redundant_components(problem, problem.packing.pack(params))
    return any(each not in unlike for each in redundant)
