"""Gibbs sampling from one start, to set beside EM from the same one."""

from typing import Any, Unpack

from ppl_em.bayes.draws import Draws, diagnose
from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.methods.gibbs import gibbs_chain, obstacle
from ppl_em.methods.job import check_sampling
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import select, stack
from ppl_em.model.specify import ModelOptions, specify
from ppl_em.teaching.problem import TeachingProblem, start_of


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
    if reason := obstacle(model):
        raise InputError(f"no Gibbs sampling: {reason}")
    steps = within_limit("steps", warmup, least=0) + draws
    seed = within_limit("seed", seed, least=0)
    visited = gibbs_chain(
        model.mixture, model.cells, stack([start_of(model)] * chains), steps, seed
    )
    kept = model.mixture.packing.unpack(visited[:, -draws:])
    like = model.start or relabel(model.mixture, select(kept, (0, -1)))
    return diagnose(model.mixture, kept, {}, like, divergences=0)


def one_chain(problem: TeachingProblem, steps: int, seed: int) -> list[Array]:
    start = problem.packing.unpack(problem.start)
    return [gibbs_chain(problem.mixture, problem.cells, start, steps, seed)]
