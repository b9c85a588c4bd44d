"""Sampling the posterior, and trying harder where a run falls short."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ppl_em.bayes.density import Density
from ppl_em.bayes.draws import LEAST_ESS, Draws, diagnose
from ppl_em.bayes.nuts import Chains, Effort
from ppl_em.bayes.sketch import Sketch
from ppl_em.bayes.weigh import missed_modes, weigh_modes
from ppl_em.data.observations import Indices
from ppl_em.model.labels import standard_order
from ppl_em.model.parameters import Params, select

ATTEMPTS = 3
# A chain is drawn from a run in each mode. Many modes share the length of a few full runs.
FULL_RUNS, SHORTEST_RUN = 2, 0.25
# A further attempt is made only within this much work, in Density.cost's units: about a minute.
RETRY_BUDGET = 5e9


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
    mixture, like = density.mixture, select(modes, 0)
    (count,), attempts = mixture.packing.batch(modes), []

    sketch = Sketch(density)
    if count == 1 and sketch.worth_trying:
        scale = density.to_points(scatter(np.zeros(8, np.intp))).std(axis=0)
        sketch.fit_around(density.to_points(modes)[0], scale, rng)

    def run(effort: Effort, weighed: bool, earlier: Chains | None = None) -> Chains:
        homes = np.arange(chains * (count if weighed else 1)) % count
        length = int(effort.draws * (np.clip(FULL_RUNS / count, SHORTEST_RUN, 1) if weighed else 1))
        length -= earlier.points.shape[1] if earlier else 0
        starts = density.to_points(scatter(homes))
        runs = sketch.run_chains(starts, replace(effort, draws=length), rng)
        return earlier.followed_by(runs) if earlier else runs

    def judge(runs: Chains, effort: Effort, weighed: bool) -> Draws:
        divergences, masses, k = int(runs.statistics["diverging"].sum()), None, None
        if weighed:
            runs, masses, k = weigh_modes(density, runs, modes, effort.draws, rng)
        params = density.to_params(runs.points)
        if mixture.sorts_unlike_components:  # each order has had its due share
            order = standard_order(mixture, params, like, mixture.sortable)
            params, masses = mixture.permute(params, order), None
        result = diagnose(mixture, params, runs.statistics, like, divergences)
        result = replace(result, mode_masses=masses, pareto_k=k)
        if count > 1 and not weighed and _nearly_mixed(result):
            result = replace(result, modes_left_out=missed_modes(density, runs, modes, rng))
        how = f"NUTS in {count} modes, weighed by importance sampling" if weighed else "NUTS"
        if sketch.density is not density:
            how += f" on {len(sketch.density.cells)} weighted cells, checked against all the data"
        attempts.append(
            f"{how}, {chains} × {effort.draws:,} draws, "
            f"target acceptance {effort.target_accept}: {result.verdict}"
        )
        return result

    effort = Effort(draws, tune=300, target_accept=0.9, max_depth=8 if retry else 6)
    if sketch.root is not None:  # there is only a step size to learn, and no tight corner
        effort = replace(effort, tune=100, target_accept=0.8)
    if not mixture.is_smooth(density.cells, like):
        # A step over a cliff is refused however short it is, so fewer can be accepted.
        effort = replace(effort, tune=1_000, target_accept=0.7, smooth=False)

    results, weighed, earlier = [], count > chains, None
    for _ in range(ATTEMPTS if retry else 1):
        runs = run(effort, weighed, earlier)
        result = judge(runs, effort, weighed)
        if count > 1 and not weighed and not _nearly_mixed(result):
            weighed, runs = True, run(effort, True)
            result = judge(runs, effort, weighed)
        results.append(result)

        careful, cost_of_care = _more_careful(effort, result)
        earlier = runs if careful == effort else None  # sound chains are only made longer
        if result.weights_unreliable and count <= chains:  # longer ones may cross by themselves
            weighed, earlier = False, None
        longer = _times_longer(result)
        effort = replace(careful, draws=longer * effort.draws)
        work = longer * cost_of_care * runs.statistics["n_steps"].sum() * float(sketch.density.cost)
        if result.converged or work > RETRY_BUDGET:
            break
    best = min(reversed(results), key=lambda each: (not each.converged, not each.mixed))
    return replace(best, attempts=tuple(attempts))


def _nearly_mixed(result: Draws) -> bool:
    """Whether the chains reach every mode, so that they lack only length."""
    ess = min(result.least_ess, result.least_tail_ess)
    return result.worst_r_hat < 1.03 and ess > LEAST_ESS / 2 and result.every_mode


def _more_careful(effort: Effort, result: Draws) -> tuple[Effort, int]:
    """Shorter steps or longer trajectories if need be, and about how many times the work."""
    factor = 1
    if result.divergences:
        target = round(1 - (1 - effort.target_accept) / 5, 4)
        effort, factor = replace(effort, target_accept=target, tune=2 * effort.tune), 2 * factor
    if (result.statistics["depth"] >= effort.max_depth).mean() > 0.3:
        effort, factor = replace(effort, max_depth=effort.max_depth + 2), 3 * factor
    return effort, factor


def _times_longer(result: Draws) -> int:
    """With a margin, since a run that only just mixed could fail by chance when it is repeated."""
    enough = min(result.least_ess, result.least_tail_ess) / LEAST_ESS
    if result.mixed and enough > 2:
        return 1
    return 2 if enough > 1 else 3
