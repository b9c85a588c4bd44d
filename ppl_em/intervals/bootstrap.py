"""Bootstrap refits, batched through the same EM."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ppl_em import progress
from ppl_em.data.observations import Array
from ppl_em.em.batch import fit_batch
from ppl_em.em.driver import CONVERGED, DEGENERATE, Schedule
from ppl_em.em.result import Estimate
from ppl_em.em.starts import even_start, off_edges
from ppl_em.errors import InputError
from ppl_em.intervals.validity import obstacles
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.model.cells import Cells
from ppl_em.model.labels import relabel
from ppl_em.model.simulate import replicate_cells
from ppl_em.model.uncertainty import Intervals, with_reason

SCHEDULE = Schedule(tolerance=1e-6, jumps=150, negligible=1e-7)
BATCH = 2e6  # numbers in a batch of data sets, so that memory does not grow with the refits
MOST_SPIKES = 0.1  # the share of refits beyond which the rest no longer stand for them all


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    estimates: Array  # (refit, quantity), without the refits that ended on a spike
    degenerate: int
    unconverged: int  # these are kept: they stopped on a nearly level ridge

    @property
    def interval(self) -> Array:
        """The 95% percentile interval: (2, quantity)."""
        return np.quantile(self.estimates, [0.025, 0.975], axis=0)

    def __repr__(self) -> str:
        return f"Bootstrap({len(self.estimates):,} refits: see .estimates and .interval)"


def resamples(
    estimate: Estimate,
    replicates: int,
    parametric: bool,
    rng: np.random.Generator,
    most: int = 2_000,
) -> Iterator[Cells]:
    """Batches of new data sets, from the fitted model or from the observations themselves."""
    cells = estimate.model.cells
    total = cells.counts.sum()
    rows = min(total, 100 * len(cells))  # a simulated set has more distinct rows than the data
    size = int(np.clip(BATCH // (rows * cells.values.shape[1]), 1, most))
    for first in range(0, replicates, size):
        count = min(size, replicates - first)
        if parametric:
            yield replicate_cells(estimate.model.mixture, estimate.params, cells, count, rng)
        else:
            counts = rng.multinomial(int(total), cells.counts / total, size=count)
            yield replace(cells, counts=counts.astype(float))


def bootstrap(
    fit: Estimate,
    replicates: int = 1_000,
    *,
    parametric: bool = True,
    starts: int = 2,
    seed: int = DEFAULT_SEED,
) -> Bootstrap:
    """Refit `replicates` new data sets, each from the fit and from `starts` fresh points."""
    mixture, problem = fit.model.mixture, fit.problem
    within_limit("bootstrap", replicates)
    if parametric and not mixture.closed_form:
        raise InputError("a PyMC model is tied to its own outcomes, so cannot refit new ones")
    within_limit("starts", starts, least=0)
    rng = np.random.default_rng([within_limit("seed", seed, least=0), parametric])
    home = off_edges(problem, mixture.packing.pack(fit.params), even_start(problem))

    estimates, stops = [], []
    with progress.task("Bootstrap", replicates) as advance:
        for cells in resamples(fit, replicates, parametric, rng):
            refits = fit_batch(replace(problem, cells=cells), starts, rng, home[None], SCHEDULE)
            estimates.append(mixture.measure(relabel(mixture, refits.params, fit.params)))
            stops.append(refits.stops)
            advance(len(refits.stops))
    stop = np.concatenate(stops)
    spikes = stop == DEGENERATE
    unconverged = int((~spikes & (stop != CONVERGED)).sum())
    return Bootstrap(np.concatenate(estimates)[~spikes], int(spikes.sum()), unconverged)


def bootstrap_intervals(fit: Estimate, refits: int, parametric: bool, seed: int) -> Intervals:
    """Percentile intervals, with a note of how the refits fared."""
    reasons = obstacles(fit)
    if all(reasons):
        return Intervals.none(reasons, "")
    try:
        result = bootstrap(fit, refits, parametric=parametric, seed=seed)
    except InputError as error:
        return Intervals.none(reasons, str(error))
    if result.degenerate > MOST_SPIKES * refits:
        return Intervals.none(reasons, f"{result.degenerate} of {refits} refits ended on a spike")
    note = f"{refits:,} refits"
    if result.unconverged:
        note += f"; {result.unconverged} did not converge"
    if result.degenerate:
        note += f"; {result.degenerate} ended on a spike, and so do not count"
    limits = result.interval
    reasons = with_reason(reasons, "not finite in some refits", where=np.isnan(limits[0]))
    return Intervals.of(limits, reasons, note)
