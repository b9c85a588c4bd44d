"""Every way to deal the observations to the components, merged by what they add up to."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from scipy.special import gammaln

from ppl_em.data.observations import UNKNOWN, Array
from ppl_em.model.family import Totals
from ppl_em.model.specify import Model


def allocation_cost(model: Model, most: float) -> tuple[float, float]:
    """Upper bounds on the distinct allocations and on the work to list them, up to `most`."""
    cells, components = model.cells, model.mixture.components
    hidden = cells.labels == UNKNOWN
    values, counts = cells.values[hidden], cells.counts[hidden]
    if components == 1 or not hidden.any():
        return 1, len(cells)
    # Given a component's size, each of its sums can stray only so far from the typical one.
    typical = values[counts.argmax()]
    whole = (values == np.floor(values)).all(axis=0) | (np.ptp(values, axis=0) == 0)
    states, work, size, strays = 1.0, 0.0, 0.0, np.where(whole, 1.0, np.inf)
    for value, count in zip(values, counts, strict=True):
        ways = min(comb(int(count) + components - 1, components - 1), 10**18)
        work += states * ways
        size, strays = size + count, strays + count * np.abs(value - typical)
        with np.errstate(over="ignore"):
            states = min(states * ways, ((size + 1) * strays.prod()) ** (components - 1))
        if work > most:
            break
    return states, work


def allocations(model: Model) -> tuple[Array, Totals, Array]:
    """Each allocation's sizes (state, K) and totals, and the log of how many dealings give it."""
    cells, family, components = model.cells, model.mixture.family, model.mixture.components
    single = family.totals(cells.statistics[:, None, :], np.ones((len(cells), 1, 1)))
    adds = np.column_stack([np.ones(len(cells)), *single.values()])  # one observation's worth

    # Equal sums are found by a hash that adds up as the sums do, wrapping around at 2**64.
    whole = (adds == np.floor(adds)).all(axis=0)
    grain = np.where(whole, 1.0, adds.max(axis=0) * 2.0**-44)
    mixers = np.random.default_rng(0).integers(2**63, size=(adds.shape[1], components), dtype="u8")
    hashes = np.rint(adds / grain).astype(np.uint64) @ (2 * mixers + 1)

    sums = np.zeros((1, components, adds.shape[1]))
    keys, log_ways = np.zeros(1, np.uint64), np.zeros(1)
    for cell, (count, label) in enumerate(zip(cells.counts, cells.labels, strict=True)):
        if label == UNKNOWN:
            splits = _splits(int(count), components)
        else:
            splits = int(count) * np.eye(components, dtype=np.int64)[[label]]
        orders = gammaln(count + 1) - gammaln(splits + 1).sum(axis=1)
        merged, keys = pd.factorize((keys[:, None] + splits.astype("u8") @ hashes[cell]).ravel())
        terms, log_ways = (log_ways[:, None] + orders).ravel(), np.full(len(keys), -np.inf)
        np.logaddexp.at(log_ways, merged, terms)
        example = np.empty(len(keys), dtype=np.intp)
        example[merged] = np.arange(len(merged))
        state, split = np.divmod(example, len(splits))
        sums = sums[state] + splits[split, :, None] * adds[cell]
    sizes, *totals = np.moveaxis(sums, -1, 0)
    return sizes, dict(zip(single, totals, strict=True)), log_ways


def _splits(count: int, parts: int) -> np.ndarray:
    """Every way to write `count` as an ordered sum, by placing bars among stars."""
    bars = np.array(list(combinations(range(count + parts - 1), parts - 1)))
    return np.diff(bars, prepend=-1, append=count + parts - 1) - 1
