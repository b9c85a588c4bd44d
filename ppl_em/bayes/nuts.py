"""Chains of NUTS from nutpie, each from a point of our choosing."""

from __future__ import annotations

import ctypes
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pyarrow
from numpy.typing import NDArray
from nutpie.compiled_pyfunc import from_pyfunc

from ppl_em import progress
from ppl_em.bayes.density import Density
from ppl_em.data.observations import Array

STATISTICS = ("diverging", "energy", "logp", "n_steps", "step_size", "depth")

# A mixture's parameters are strongly correlated, which a low-rank mass matrix can follow.
LOW_RANK: dict[str, Any] = (
    {"adaptation": "low_rank"}
    if "adaptation" in inspect.signature(nutpie.sample).parameters
    else {"low_rank_modified_mass_matrix": True}
)


@dataclass(frozen=True)
class Effort:
    draws: int
    tune: int
    target_accept: float
    max_depth: int


@dataclass(frozen=True, eq=False)
class Chains:
    points: Array  # (chain, draw, coordinate)
    statistics: dict[str, NDArray]  # each (chain, draw)


def run_chains(density: Density, starts: Array, effort: Effort, rng: np.random.Generator) -> Chains:
    """One chain from each of `starts` (chain, coordinate)."""
    with progress.task("Sampling", len(starts) * (effort.draws + effort.tune)) as advance:
        traces = [
            _run_chain(density, start, effort, int(rng.integers(2**62)), advance)
            for start in starts
        ]
    points = np.stack([_column(draws, "point").reshape(-1, density.size) for draws, _ in traces])
    statistics = {
        name: np.stack([_column(stats, name) for _, stats in traces])[:, effort.tune :]
        for name in STATISTICS
    }
    return Chains(points[:, effort.tune :], statistics)


def _column(table: Any, name: str) -> NDArray:
    column = pyarrow.array(table.column(name))
    return (column.flatten() if name == "point" else column).to_numpy(zero_copy_only=False)


@dataclass
class _Recorder:
    """Called by nutpie, on its own thread, with each draw of one chain.

    Python builds and frees a thread state for every call from such a thread, which is nearly half
    of the cost of sampling. Holding on to one from the first draw to the last avoids that.
    """

    length: int
    drawn: int = 0
    handle: int = 0

    def __call__(self, point: Array) -> dict[str, Array]:
        self.drawn += 1
        if self.drawn == 1:
            self.handle = ctypes.pythonapi.PyGILState_Ensure()
        if self.drawn == self.length:
            ctypes.pythonapi.PyGILState_Release(self.handle)
        return {"point": point}


def _run_chain(
    density: Density, start: Array, effort: Effort, seed: int, advance: progress.Advance
) -> tuple[Any, Any]:
    """nutpie does not tell an initial-point function which chain asks, so chains run singly."""
    recorder, shown = _Recorder(effort.tune + effort.draws), 0

    def initial_point(seed: int) -> Array:
        # nutpie refuses a point with no gradient, and then asks again with another seed.
        return start + 1e-12 * np.random.default_rng(seed).normal(size=start.shape) * (
            abs(start) + 1e-9
        )

    compiled = from_pyfunc(
        density.size,
        density.function,
        lambda *seeds: recorder,
        [np.dtype(float)],
        [(density.size,)],
        ["point"],
        make_initial_point_fn=initial_point,
    )
    # In the background, because a blocking call swallows Ctrl-C and returns a partial trace.
    sampler = nutpie.sample(
        compiled,
        chains=1,
        draws=effort.draws,
        tune=effort.tune,
        target_accept=effort.target_accept,
        maxdepth=effort.max_depth,
        seed=seed,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,
        **LOW_RANK,
    )
    try:
        while True:
            try:
                (draws,), (statistics,) = sampler.wait(timeout=0.2).get_arrow_trace()
                return draws, statistics
            except TimeoutError:
                pass
            finally:
                drawn = recorder.drawn
                advance(drawn - shown)
                shown = drawn
    except KeyboardInterrupt:
        sampler.cancel()
        raise
