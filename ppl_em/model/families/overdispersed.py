"""What the negative binomial and the beta-binomial share: a mean, and a size that has no formula.

The larger the size, the less the rate or the chance varies between rows.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaln

from ppl_em.data.observations import Array
from ppl_em.model.family import Family
from ppl_em.model.newton import improve
from ppl_em.model.parameters import Parameter, Params, Support, hold

INFINITE_SIZE = 1e15  # the extra variance is then lost in rounding
STIRLING_SIZE = 30  # from here on, three terms of Stirling's series give 13 digits
CHEAPER = 8  # one term of a running sum, than the formula with log Γ
LONGEST_SUM = 10_000  # terms, over which rounding adds up
RUNNING_AWAY = 1.5  # on its way to infinity, each Newton step multiplies a size by about e
WAYS_BACK = 10.0 ** np.arange(0, 12, 2)  # if any finite size is better, so is one of these


@dataclass(frozen=True)
class Size(Parameter):
    is_size = True

    def bounds(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        return np.zeros(shape), np.full(shape, INFINITE_SIZE)

    def directions(self, params: Params) -> Array:
        return super().directions(params) * (params[self.name] < INFINITE_SIZE)


SIZE = Size("size", Support.POSITIVE, "size (smaller for more spread)", r"\phi")


def stirling_series(x: Array) -> Array:
    inverse_square = 1 / x**2
    return (1 / 12 - (1 / 360 - inverse_square / 1260) * inverse_square) / x


def log_rising(a: Array, n: Array) -> Array:
    """The log of a (a + 1) ⋯ (a + n − 1) / aⁿ. For a large a, log Γ would lose it in rounding."""
    one_table = np.shape(a)[-1:] == (1,) and n.size == n.shape[-1]  # each a meets the same counts
    if one_table and n.max() < min(CHEAPER * n.size, LONGEST_SUM):
        terms = np.log1p(np.arange(-1, n.max()).clip(0) / (a + 1e-300))
        return terms.cumsum(axis=-1).take(n.ravel().astype(np.intp), axis=-1)
    direct = gammaln(a + n) - gammaln(a) - n * np.log(a)
    stirling = (a + n - 0.5) * np.log1p(n / a) - n + stirling_series(a + n) - stirling_series(a)
    return np.where(n > 1, np.where(a < STIRLING_SIZE, direct, stirling), 0.0)


class Overdispersed(Family):
    """A subclass gives its density as `row_kernels`, and only a start as `maximise`."""

    discrete = takes_prior = True

    def _predictor(self, params: Params) -> Array:
        first = self.parameters[0]
        with np.errstate(divide="ignore"):  # a mean may lie on its edge
            return first.support.to_free(params[first.name]).clip(-1e200, 1e200)[..., None]

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        return self.row_kernels(self._predictor(params), params, statistics)

    def size_derivatives(self, predictor: Array, params: Params, statistics: Array) -> Any:
        """As `predictor_derivatives`, but in the log size; or None, to take differences."""
        return None

    def m_step(
        self, statistics: Array, shares: Array, current: Params | None, prior: Any, fixed: Params
    ) -> Params:
        """A Newton step for the mean, and then one for the size."""
        current = hold(current or super().m_step(statistics, shares, None, None, {}), fixed)
        kernels = partial(self.log_kernel, statistics=statistics)
        mean = improve(self.parameters[0], kernels, current, shares, prior)
        predictor = self._predictor(hold(mean, fixed))
        return mean | self.maximise_others(predictor, current, statistics, shares, prior)

    def maximise_others(
        self, predictor: Array, params: Params, statistics: Array, shares: Array, prior: Any
    ) -> Params:
        """With no extra spread the best size is infinite, which no step could reach or leave."""
        kernels = partial(self.row_kernels, predictor, statistics=statistics)
        derivatives = self.size_derivatives(predictor, params, statistics)
        size = improve(SIZE, kernels, params, shares, prior, derivatives)["size"]
        size, on_edge = np.minimum(size, INFINITE_SIZE), params["size"] >= INFINITE_SIZE
        if prior or not (on_edge | (size > RUNNING_AWAY * params["size"])).any():
            return {"size": size}
        tried = np.broadcast_arrays(INFINITE_SIZE, size, *(WAYS_BACK if on_edge.any() else ()))
        q = np.array([np.vecdot(shares, kernels({"size": each})) for each in tried])
        q[0] += 1e-14 * (np.abs(q[0]) + shares.sum(axis=-1))  # a tie within rounding is the edge's
        return {"size": np.choose(q.argmax(axis=0), tried)}
