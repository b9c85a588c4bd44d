"""The posterior by NUTS on the PyMC model, with chains started at the modes that EM found."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import Any, Unpack

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.data.observations import Indices
from ppl_em.em.modes import SURE_MODES, plausible_modes, scatter
from ppl_em.em.repairs import ALL_ORDERS
from ppl_em.limits import DEFAULT_SEED
from ppl_em.methods.job import Job, Method, check_sampling
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select, stack
from ppl_em.model.specify import Model, ModelOptions, specify

MOST_MODES = 24


def fit(job: Job) -> Draws:
    check_sampling(job.model, job.chains, job.draws)
    mixture, modes = job.model.mixture, plausible_modes(job.modes)
    if mixture.components > ALL_ORDERS and mixture.sorts_unlike_components:
        modes = modes[:1]  # the orders of a long stick are too many to weigh, and are sorted away
    return draw_posterior(job.model, modes, job.order, job.seed, job.chains, job.draws, job.retry)


def load_sampler() -> None:
    """Import the libraries, which takes longer than most sampling does."""
    # This one inspects the stack against every module loaded, so it is cheapest first.
    for name in "arviz_base", "arviz_stats.base", "ppl_em.bayes.sample":
        import_module(name)


METHOD = Method("posterior", "Posterior", fit, load=load_sampler)


def draw_posterior(
    model: Model,
    modes: list[Params],
    like: Params | None = None,
    seed: int = DEFAULT_SEED,
    chains: int = 4,
    draws: int = 1_000,
    retry: bool = True,
) -> Draws:
    """Sample with chains started apart, at the modes given. Components take the order of `like`.

    Without `retry` it is one quick run with short trajectories, for a rough answer.
    """
    from ppl_em.bayes.density import density_of
    from ppl_em.bayes.sample import sample_posterior

    rng = np.random.default_rng(seed)
    most = MOST_MODES if retry else SURE_MODES
    centres = relabel(model.mixture, stack(modes[:most]), like)

    def near(homes: Indices) -> Params:
        return select(scatter(model, select(centres, homes), rng), 0)

    retry = retry and len(modes) <= most  # more work would not bring the others back
    density = density_of(model, modes[0])
    drawn = sample_posterior(
        density, centres, near, chains=chains, draws=draws, retry=retry, rng=rng
    )
    return replace(drawn, modes_left_out=drawn.modes_left_out + len(modes[most:]))


def sample(
    data: Any,
    components: int | None = None,
    *,
    chains: int = 4,
    draws: int = 1_000,
    seed: int = DEFAULT_SEED,
    **options: Unpack[ModelOptions],
) -> Draws:
    """The posterior alone, relabelled and diagnosed, without the rest of `compare`."""
    model = specify(data, components, **options)
    return fit(Job(model, seed, chains=chains, draws=draws, like=model.start))
