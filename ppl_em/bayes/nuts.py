"""Chains of NUTS from nutpie, each from a point of our choosing."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import nutpie
from numpy.typing import NDArray
from nutpie.compiled_pyfunc import from_pyfunc
from threadpoolctl import threadpool_limits

from ppl_em import cores, progress
from ppl_em.bayes.density import Density
from ppl_em.data.observations import Array

STATISTICS = ("diverging", "energy", "logp", "n_steps", "step_size", "depth")
# Chains take turns at Python's lock between calls. Only a call this costly leaves them the time
# to gain from running side by side.
WORTH_A_CORE = 200_000

# A mixture's parameters are strongly correlated, which a low-rank mass matrix can follow. It is
# learnt from gradients too, and those say nothing of a cliff.
LOW_RANK: dict[str, Any] = {"adaptation": "low_rank"}
FROM_DRAWS: dict[str, Any] = {"adaptation": "draw_diag"}
if "adaptation" not in inspect.signature(nutpie.sample).parameters:
    LOW_RANK = {"low_rank_modified_mass_matrix": True}
    FROM_DRAWS = {"use_grad_based_mass_matrix": False}

Function = Callable[[Array], tuple[float, Array]]


@dataclass(frozen=True)
class Effort:
    draws: int
    tune: int
    target_accept: float
    max_depth: int
    smooth: bool = True  # whether the density is


@dataclass(frozen=True, eq=False)
class Chains:
    points: Array  # (chain, draw, coordinate)
    statistics: dict[str, NDArray]  # each (chain, draw)

    def followed_by(self, more: Chains) -> Chains:
        statistics = {
            name: np.hstack([x, more.statistics[name]]) for name, x in self.statistics.items()
        }
        return Chains(np.hstack([self.points, more.points]), statistics)


def run_chains(density: Density, starts: Array, effort: Effort, rng: np.random.Generator) -> Chains:
    """One chain from each of `starts` (chain, coordinate). No draw depends on the cores."""
    adaptation = LOW_RANK if effort.smooth else FROM_DRAWS
    return _run(density.function(), density.cost, starts, effort, rng, adaptation)


def run_standardised(
    density: Density, root: Array, starts: Array, effort: Effort, rng: np.random.Generator
) -> Chains:
    """The same for a posterior that is all but Normal, with the covariance `root @ root.T`.

    In coordinates that make it a standard Normal there is no mass matrix to learn.
    """
    log_density, centre = density.function(), starts.mean(axis=0)

    def standardised(z: Array) -> tuple[float, Array]:
        value, gradient = log_density(centre + root @ z)
        return value, gradient @ root

    starts = np.linalg.solve(root, (starts - centre).T).T
    runs = _run(standardised, density.cost, starts, effort, rng, {})
    return replace(runs, points=centre + runs.points @ root.T)


def _run(
    log_density: Function,
    cost: int,
    starts: Array,
    effort: Effort,
    rng: np.random.Generator,
    adaptation: dict[str, Any],
) -> Chains:
    chains = [_Chain(log_density, start, int(rng.integers(2**62))) for start in starts]
    total, shown = len(chains) * (effort.draws + effort.tune), 0
    waiting, most = chains[::-1], cores.available() if cost > WORTH_A_CORE else 1
    running: list[_Chain] = []
    with progress.task("Sampling", total) as advance, threadpool_limits(1, "blas"):
        try:
            while waiting or running:
                while waiting and len(running) < most:
                    running.append(waiting.pop().begin(effort, adaptation))
                running = [chain for chain in running if not chain.finished()]
                drawn = sum(chain.drawn for chain in chains)
                advance(drawn - shown)
                shown = drawn
        finally:
            for chain in running:
                with suppress(ValueError):  # it has ended already
                    chain.sampler.cancel()
    statistics = {
        name: np.concatenate([chain.trace.sample_stats[name] for chain in chains])
        for name in STATISTICS
    }
    return Chains(np.concatenate([chain.trace.posterior["point"] for chain in chains]), statistics)


class _Chain:
    """nutpie does not tell an initial-point function which chain asks, so each has a sampler."""

    def __init__(self, log_density: Function, start: Array, seed: int) -> None:
        self.log_density, self.start, self.seed, self.drawn = log_density, start, seed, 0

    def _initial_point(self, seed: int) -> Array:
        """nutpie refuses a point with no gradient, and then asks again with another seed."""
        jitter = np.random.default_rng(seed).normal(size=len(self.start))
        return self.start + 1e-12 * jitter * (abs(self.start) + 1e-9)

    def _keep(self, point: Array) -> dict[str, Array]:
        self.drawn += 1
        return {"point": point}

    def begin(self, effort: Effort, adaptation: dict[str, Any]) -> _Chain:
        model = from_pyfunc(
            len(self.start),
            make_logp_fn=lambda: self.log_density,
            make_expand_fn=lambda *seeds_and_chain: self._keep,
            expanded_dtypes=[np.dtype(float)],
            expanded_shapes=[self.start.shape],
            expanded_names=["point"],
            make_initial_point_fn=self._initial_point,
        )
        # In the background, because a blocking call swallows Ctrl-C and returns a partial trace.
        self.sampler = nutpie.sample(
            model,
            chains=1,
            draws=effort.draws,
            tune=effort.tune,
            target_accept=effort.target_accept,
            maxdepth=effort.max_depth,
            seed=self.seed,
            save_warmup=False,
            progress_bar=False,
            blocking=False,
            **adaptation,
        )
        return self

    def finished(self) -> bool:
        try:
            self.trace = self.sampler.wait(timeout=0.05)
        except TimeoutError:
            return False
        return True
