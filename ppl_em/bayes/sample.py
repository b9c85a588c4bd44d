"""Sampling the posterior, and trying harder where a run falls short."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ppl_em.bayes.density import Density
from ppl_em.bayes.draws import LEAST_ESS, Draws, diagnose
from ppl_em.bayes.nuts import Effort
from ppl_em.bayes.sketch import Sketch
from ppl_em.bayes.weigh import missed_modes, weigh_modes
from ppl_em.data.observations import Indices
from ppl_em.model.labels import standard_order
from ppl_em.model.parameters import Params, select

ATTEMPTS = 3
# A further attempt is made only within this much work, in Density.cost's units: about a minute.
RETRY_BUDGET = 5e9


def try_harder(effort: Effort, result: Draws) -> tuple[Effort, float]:
    """The remedy for what went wrong, and about how many times the work it will be."""
    factor = 1.0
    if result.divergences:
        target = round(1 - (1 - effort.target_accept) / 5, 4)
        effort, factor = replace(effort, target_accept=target, tune=2 * effort.tune), 2 * factor
    if (result.statistics["depth"] >= effort.max_depth).mean() > 0.3:
        effort, factor = replace(effort, max_depth=effort.max_depth + 2), 3 * factor
    # A run that only just mixed could fail by chance when it is repeated.
    if not result.mixed or min(result.least_ess, result.least_tail_ess) < 2 * LEAST_ESS:
        effort, factor = replace(effort, draws=3 * effort.draws), 3 * factor
    return effort, factor


def sample_posterior(
    density: Density,
    modes: Params,
    scatter: Callable[[Indices], Params],
    *,
    chains: int,
    draws: int,
    retry: bool,
    rng: np.random.Generator,
) -> Draws:
    """Draws labelled like the first of `modes`. `scatter` gives a start near each mode named."""
    (count,), attempts = density.mixture.packing.batch(modes), []

    sketch = Sketch(density)
    if count == 1 and sketch.worth_trying:
        scale = density.to_points(scatter(np.zeros(8, np.intp))).std(axis=0)
        sketch.fit_around(density.to_points(modes)[0], scale, rng)

    def attempt(effort: Effort, weighed: bool) -> tuple[Draws, float]:
        homes = np.arange(chains * (count if weighed else 1)) % count
        runs = sketch.run_chains(density.to_points(scatter(homes)), effort, rng)
        work = float(runs.statistics["n_steps"].sum()) * sketch.density.cost
        divergences, masses, k = int(runs.statistics["diverging"].sum()), None, None
        if weighed:
            runs, masses, k = weigh_modes(density, runs, modes, rng)
        params, mixture = density.to_params(runs.points), density.mixture
        if mixture.sorts_unlike_components:  # each order has had its due share
            order = standard_order(mixture, params, select(modes, 0), mixture.sortable)
            params, masses = mixture.permute(params, order), None
        result = diagnose(density.mixture, params, runs.statistics, select(modes, 0), divergences)
        result = replace(result, mode_masses=masses, pareto_k=k)
        if count > 1 and not weighed and result.mixed:
            result = replace(result, modes_left_out=missed_modes(density, runs, modes, rng))
        how = f"NUTS in {count} modes, weighed by importance sampling" if weighed else "NUTS"
        if sketch.density is not density:
            how += f" on {len(sketch.density.cells)} weighted cells, checked against all the data"
        attempts.append(
            f"{how}, {chains} × {effort.draws:,} draws, "
            f"target acceptance {effort.target_accept}: {result.verdict}"
        )
        return result, work

    results, weighed = [], count > chains
    effort = Effort(draws, tune=300, target_accept=0.9, max_depth=8 if retry else 6)
    if sketch.root is not None:  # there is only a step size to learn, and no tight corner
        effort = replace(effort, tune=100, target_accept=0.8)
    if not density.mixture.is_smooth(density.cells, select(modes, 0)):
        # A step over a cliff is refused however short it is, so fewer can be accepted.
        effort = replace(effort, tune=1_000, target_accept=0.7, smooth=False)
    for _ in range(ATTEMPTS if retry else 1):
        result, work = attempt(effort, weighed)
        if not result.mixed and count > 1 and not weighed:
            weighed = True
            result, work = attempt(effort, weighed)
        results.append(result)
        if result.weights_unreliable:  # longer chains may cross between the modes by themselves
            weighed = count > chains
        effort, factor = try_harder(effort, result)
        if result.converged or factor * work > RETRY_BUDGET:
            break
    best = min(reversed(results), key=lambda each: (not each.converged, not each.mixed))
    return replace(best, attempts=tuple(attempts))
