"""Data augmentation: EM with a random draw in place of each average and each maximum."""

from dataclasses import replace

import numpy as np

from ppl_em import progress
from ppl_em.bayes.draws import LEAST_ESS, Draws
from ppl_em.data.observations import Array
from ppl_em.em.modes import plausible_modes, scatter
from ppl_em.em.step import e_step
from ppl_em.methods.exchange import exchange_step
from ppl_em.methods.job import Job, Method
from ppl_em.model import conjugate
from ppl_em.model.cells import Cells
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.specify import Model

WARMUP = 200
SWEEP = 2_000  # what a sweep costs beside its cells, in cells
RETRY_BUDGET = 1e8  # in the same unit: some seconds
MOST_ATTEMPTS = 3


def gibbs_step(mixture: Mixture, cells: Cells, params: Params, rng: np.random.Generator) -> Params:
    responsibilities = e_step(mixture, cells, params).responsibilities
    # EM shares each cell out in these proportions. Gibbs deals whole observations.
    dealt = rng.multinomial(cells.counts.astype(np.int64), responsibilities.mT)
    shares = dealt.mT.astype(float, order="C")
    totals = mixture.family.totals(cells.statistics, shares)
    # EM takes the best parameters for the totals. Gibbs draws them from their posterior.
    return conjugate.draw(mixture, conjugate.posterior(mixture, shares.sum(axis=-1), totals), rng)


@np.errstate(all="ignore")
def gibbs_chain(
    mixture: Mixture,
    cells: Cells,
    start: Params,
    steps: int,
    seed: int,
    thin: int = 1,
    trade: bool = False,
) -> Array:
    """The start and `steps` draws after it, each `thin` sweeps on, packed: (..., step, entry)."""
    rng, visited = np.random.default_rng(seed), [point := mixture.packing.pack(start)]
    for _ in range(steps):
        for _ in range(thin):
            drawn = gibbs_step(mixture, cells, mixture.packing.unpack(point), rng)
            if trade:
                drawn = exchange_step(mixture, cells, drawn, rng)
            # Under a very vague prior, the draw for an empty component can overflow.
            point = mixture.packing.pack(drawn).clip(-1e100, 1e100)
        visited.append(point)
    return np.stack(visited, axis=-2)


def fit(job: Job) -> Draws:
    """Chains start apart, so that R-hat can tell. Slow ones run longer, if that is quick."""
    mixture, cells, starts = job.model.mixture, job.model.cells, chain_starts(job)
    steps, thin, attempts = WARMUP + job.draws, 1, []
    work = steps * (SWEEP + job.chains * mixture.components * len(cells))
    trade = bool(mixture.fixed) and len(mixture.exchangeable) > 1
    while True:
        with progress.task("Sampling by Gibbs"):
            visited = gibbs_chain(mixture, cells, starts, steps, job.seed, thin, trade)
        drawn = job.distribution(mixture.packing.unpack(visited[:, -job.draws :]))
        kept = f", one in every {thin} sweeps" if thin > 1 else ""
        attempts.append(f"Gibbs, {job.chains} × {job.draws:,} draws{kept}: {drawn.verdict}")
        ess = max(min(drawn.least_ess, drawn.least_tail_ess), 1)
        thin *= max(int(np.ceil(3 * LEAST_ESS / ess)), 2)  # with room, since the ESS is noisy
        # Thinning cannot give more effective draws than there are draws.
        hopeless = job.chains * job.draws < 2 * LEAST_ESS or thin * work > RETRY_BUDGET
        if drawn.converged or hopeless or not job.retry or len(attempts) == MOST_ATTEMPTS:
            return replace(drawn, attempts=tuple(attempts))


def chain_starts(job: Job) -> Params:
    """The posterior's modes in turn, each scattered more widely than the posterior is there."""
    modes = plausible_modes(job.modes)
    centres = stack([modes[chain % len(modes)] for chain in range(job.chains)])
    return select(scatter(job.model, centres, np.random.default_rng([job.seed, 3])), 0)


def obstacle(model: Model) -> str | None:
    if reason := model.mixture.why_no_conjugate_update:
        return reason
    return None if model.mixture.family.conjugate else "it needs a conjugate prior"


METHOD = Method("gibbs", "Gibbs", fit, obstacle)
