"""Data augmentation: EM with a random draw in place of each average and each maximum."""

from typing import Any, Unpack

import numpy as np

from ppl_em.analysis.posterior import check_sampling, stack
from ppl_em.analysis.teaching.bounds import plain_path
from ppl_em.analysis.teaching.stage import Stage, round_start
from ppl_em.bayes.draws import Draws, diagnose
from ppl_em.data.observations import Array
from ppl_em.em.step import e_step
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.model.cells import Cells
from ppl_em.model.labels import relabel
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select
from ppl_em.model.specify import ModelOptions, specify


def gibbs_step(mixture: Mixture, cells: Cells, params: Params, rng: np.random.Generator) -> Params:
    responsibilities = e_step(mixture.family, cells, params).responsibilities
    # EM shares each cell out in these proportions. Gibbs deals whole observations.
    shares = rng.multinomial(cells.counts.astype(np.int64), responsibilities.mT).mT.astype(float)
    totals = mixture.family.totals(cells.statistics, shares)
    # EM takes the best parameters for the totals. Gibbs draws them from their posterior.
    return mixture.draw(mixture.given(shares.sum(axis=-1), totals), rng)


@np.errstate(all="ignore")
def gibbs_chain(mixture: Mixture, cells: Cells, start: Params, steps: int, seed: int) -> Array:
    """The start and each draw after it, packed: (..., step, entry)."""
    rng, visited = np.random.default_rng(seed), [mixture.packing.pack(start)]
    for _ in range(steps):
        drawn = gibbs_step(mixture, cells, mixture.packing.unpack(visited[-1]), rng)
        # Under a very vague prior, the draw for an empty component can overflow.
        visited.append(mixture.packing.pack(drawn).clip(-1e100, 1e100))
    return np.stack(visited, axis=-2)


def gibbs(
    data: Any,
    components: int | None = None,
    *,
    chains: int = 4,
    draws: int = 1_000,
    warmup: int = 200,
    seed: int = DEFAULT_SEED,
    **options: Unpack[ModelOptions],
) -> Draws:
    """The posterior by Gibbs sampling, without PyMC, relabelled and diagnosed as by `sample`.

    Every chain begins at the one start, so a mode that none of them finds goes unnoticed.
    """
    model = specify(data, components, **options)
    check_sampling(model, chains, draws)
    steps = within_limit("steps", warmup, least=0) + draws
    start = round_start(model) if model.start is None else model.start
    seed = within_limit("seed", seed, least=0)
    visited = gibbs_chain(model.mixture, model.cells, stack([start] * chains), steps, seed)
    kept = model.mixture.packing.unpack(visited[:, -draws:])
    like = model.start or relabel(model.mixture, select(kept, (0, -1)))
    return diagnose(model.mixture, kept, {}, like, divergences=0)


def side_by_side(stage: Stage, seed: int, steps: int = 50) -> tuple[Array, Array]:
    """EM and Gibbs from the same start, each as (step, entry). EM stays put once it is done."""
    problem = stage.problem
    em = plain_path(problem, stage.start, steps)[:, 2:]
    start = problem.packing.unpack(stage.start)
    drawn = gibbs_chain(problem.mixture, problem.cells, start, steps, seed)
    return np.pad(em, ((0, steps + 1 - len(em)), (0, 0)), mode="edge"), drawn
