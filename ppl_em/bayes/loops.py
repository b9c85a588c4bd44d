"""The only compiled code: it runs a tape, and sums the hidden component out of the likelihood.

Numba compiles it once on a machine, and it then serves every model. Parameters are not passed by
value: `values` holds all of a tape's numbers, `slopes` the derivatives in them, and an array of
places says where each parameter lies.
"""

from math import factorial, lgamma
from typing import Any

import numba
import numpy as np

from ppl_em.data.observations import Array, Indices

ZERO, ONE = 0, 1  # the places of these two numbers on every tape
ADD, MULTIPLY, DIVIDE, POWER, MAXIMUM, LESS, WHERE, EXP, LOG, LOG1P, SOFTPLUS, LOG_GAMMA = range(12)
HALF_SQUARE = 12  # with EXP and SOFTPLUS, the cumulants of the Normal, Poisson and Binomial
BLOCK = 512  # cells at a time, so that they stay in the cache

# Sums may be taken in any order, but infinities keep their meaning. Python never calls these.
_FLAGS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
compiled = numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy", **_FLAGS)


@numba.njit(inline="always")  # each level of calls costs a second to compile
def log_density(
    point: Array,
    values: Array,
    steps: Indices,
    settings: Indices,
    natural: Indices,
    statistics: Array,
    coef: Indices,
    design: Array,
    sizes: Array,
    rest: Indices,
    firsts: Indices,
    counts: Array,
) -> tuple[float, Array]:
    """A tape's result plus a `Likelihood`, and the gradient in the point."""
    for i in range(len(point)):
        values[ONE + 1 + i] = point[i]
    partials, slopes = _forward(steps, values), np.zeros(len(values))
    result, cumulant, weight_terms = settings[0], settings[1], settings[2]
    value, slopes[result] = values[result], 1.0
    for sign in range(1, -2 if weight_terms else 0, -2):
        if sign < 0:  # log weights are logits less this second sum, which makes them add up to 1
            statistics, coef, rest = statistics[:weight_terms], coef[:0], rest[:0]
        terms = natural, statistics, coef, design, sizes, rest, firsts, counts, cumulant
        value += _summed_out(values, slopes, sign, *terms)
    _backward(steps, partials, slopes)
    return value, slopes[ONE + 1 : ONE + 1 + len(point)]


# The tape


@compiled
def _forward(steps: Indices, values: Array) -> Array:
    """Take each step (operation, place of z, of x, of y). The result is ∂z/∂x and ∂z/∂y."""
    partials = np.empty((len(steps), 2))
    for i in range(len(steps)):
        operation, x, y = steps[i, 0], values[steps[i, 2]], values[steps[i, 3]]
        dy = 0.0
        if operation == ADD:
            z, dx, dy = x + y, 1.0, 1.0
        elif operation == MULTIPLY:
            z, dx, dy = x * y, y, x
        elif operation == DIVIDE:
            z, dx, dy = x / y, 1 / y, -(x / y) / y
        elif operation == POWER:
            z, dx, dy = x**y, y * x ** (y - 1) if y else 0.0, x**y * np.log(x) if x else 0.0
        elif operation == MAXIMUM:
            z, dx, dy = (y, 0.0, 1.0) if x < y else (x, 1.0, 0.0)
        elif operation == LESS:
            z, dx = 1.0 if x < y else 0.0, 0.0
        elif operation == WHERE:
            z, dx = (x, 1.0) if y else (0.0, 0.0)
        elif operation == EXP:
            z = dx = np.exp(x)
        elif operation == LOG:
            z, dx = np.log(x), 1 / x
        elif operation == LOG1P:
            z, dx = np.log1p(x), 1 / (1 + x)
        elif operation == SOFTPLUS:
            small = np.exp(-abs(x))
            z, dx = np.log1p(small) + (x if x > 0 else 0), (1 if x > 0 else small) / (1 + small)
        else:
            z, dx = lgamma(x), _digamma(x)
        values[steps[i, 1]], partials[i, 0], partials[i, 1] = z, dx, dy
    return partials


@compiled
def _backward(steps: Indices, partials: Array, slopes: Array) -> None:
    """The chain rule, from the last step to the first."""
    for i in range(len(steps) - 1, -1, -1):
        slope = slopes[steps[i, 1]]
        for side in range(2):
            # 0 · ∞ counts as 0, as in a branch that is not taken, or in the root of 0 / x.
            if slope != 0 and partials[i, side] != 0:
                slopes[steps[i, 2 + side]] += slope * partials[i, side]


@compiled
def _digamma(x: float) -> float:
    """Abramowitz and Stegun's 6.3.7, 6.3.5 and 6.3.18."""
    shift = 0.0
    if x < 0:
        shift, x = -np.pi / np.tan(np.pi * x), 1 - x
    while 0 < x < 20:
        shift, x = shift - 1 / x, x + 1
    y = 1 / (x * x)
    return shift + np.log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y / 240)))


# The likelihood


@compiled
def _summed_out(
    values: Array,
    slopes: Array,
    sign: int,
    natural: Indices,
    statistics: Array,
    coef: Indices,
    design: Array,
    sizes: Array,
    rest: Indices,
    firsts: Indices,
    counts: Array,
    cumulant: int,
) -> float:
    """± Σ counts · log Σ exp(joint). By Fisher's identity its gradient is the E-step's totals."""
    value, components = 0.0, len(natural)
    for first in range(0, len(counts), BLOCK):
        last = first + BLOCK if first + BLOCK < len(counts) else len(counts)
        cells, top, rows = last - first, firsts[first], firsts[last] - firsts[first]
        joint = _product(values, natural, statistics, first, cells)
        predictors = _product(values, coef, design, top, rows)
        for j in range(len(coef)):
            own, costs = joint[j * components // len(coef)], np.empty(rows)
            _cumulants(cumulant, predictors[j], sizes[top : top + rows], costs)
            if rows == cells:
                for i in range(cells):
                    own[i] -= costs[i]
            else:
                for i in range(cells):
                    for row in range(firsts[first + i] - top, firsts[first + i + 1] - top):
                        own[i] -= costs[row]
        for k in range(len(rest)):
            for i in range(cells):
                joint[k, i] += values[rest[k, first + i]]

        value += _e_step(joint, counts[first:last], sign)  # `joint` now holds the shares

        for k in range(len(rest)):
            for i in range(cells):
                slopes[rest[k, first + i]] += joint[k, i]
        for j in range(len(coef)):
            shares, means = joint[j * components // len(coef)], predictors[j]
            if rows == cells:
                for i in range(cells):
                    means[i] *= -shares[i]
            else:
                for i in range(cells):
                    for row in range(firsts[first + i] - top, firsts[first + i + 1] - top):
                        means[row] *= -shares[i]
        _add_totals(slopes, natural, statistics, first, joint)
        _add_totals(slopes, coef, design, top, predictors)
    return value


@compiled
def _product(values: Array, places: Indices, matrix: Array, first: int, length: int) -> Array:
    """values[places] @ matrix[:, first : first + length]."""
    product = np.zeros((len(places), length))
    for j in range(len(places)):
        for s in range(len(matrix)):
            if places[j, s] != ZERO:
                factor, row, own = values[places[j, s]], matrix[s, first:], product[j]
                for i in range(length):
                    own[i] += factor * row[i]
    return product


@compiled
def _add_totals(slopes: Array, places: Indices, matrix: Array, first: int, shares: Array) -> None:
    """The chain rule through `_product`."""
    for j in range(len(places)):
        for s in range(len(matrix)):
            if places[j, s] != ZERO:
                total, row, own = 0.0, matrix[s, first:], shares[j]
                for i in range(len(own)):
                    total += own[i] * row[i]
                slopes[places[j, s]] += total


@compiled
def _cumulants(cumulant: int, z: Array, sizes: Array, costs: Array) -> None:
    """Put size · cumulant(z) in `costs`, and its derivative in place of z."""
    if cumulant == HALF_SQUARE:
        for i in range(len(z)):
            costs[i] = sizes[i] * z[i] * z[i] / 2
            z[i] *= sizes[i]
    elif cumulant == EXP:
        for i in range(len(z)):
            costs[i] = z[i] = sizes[i] * _exp(z[i])
    else:
        for i in range(len(z)):
            small = _exp(-abs(z[i]))
            costs[i] = sizes[i] * ((z[i] if z[i] > 0 else 0.0) + _log(1 + small))
            z[i] = sizes[i] * (1.0 if z[i] > 0 else small) / (1 + small)


@compiled
def _e_step(joint: Array, counts: Array, sign: int) -> float:
    """The log-likelihood, with the shares left in `joint`; both times the sign."""
    components, cells = joint.shape
    top, total, value = np.empty(cells), np.zeros(cells), 0.0
    for i in range(cells):
        top[i] = joint[0, i]
    for k in range(1, components):
        for i in range(cells):
            top[i] = joint[k, i] if joint[k, i] > top[i] else top[i]
    for k in range(components):
        own = joint[k]
        for i in range(cells):
            own[i] = _exp(own[i] - top[i])
            total[i] += own[i]
    for i in range(cells):
        value += counts[i] * (top[i] + _log(total[i]))
        total[i] = sign * counts[i] / total[i]
    for k in range(components):
        for i in range(cells):
            joint[k, i] *= total[i]
    return sign * value


# The system's exp and log take one number at a time. The processor runs these on several at once.

EXP_SERIES = tuple(1 / factorial(power) for power in range(12, -1, -1))
ATANH_SERIES = tuple(1 / power for power in range(19, 0, -2))


@compiled
def _exp(x: float) -> float:
    """2ⁿ · exp(x − n log 2), by Taylor's series."""
    n = np.floor(x * np.log2(np.e) + 0.5)
    small, series = x - n * np.log(2.0), 0.0
    for coefficient in EXP_SERIES:
        series = series * small + coefficient
    power = np.int64((np.int64(np.int32(n)) + 1023) << 52).view(np.float64)
    return 0.0 if x < -600 else np.inf if x > 709 else series * power


@compiled
def _log(x: float) -> float:
    """n log 2 + 2 atanh((m − 1) / (m + 1)), where x = 2ⁿ · m and m is near 1. For x ≥ 1."""
    n = (np.float64(x * np.sqrt(2.0)).view(np.int64) >> 52) - 1023
    m = x * np.int64((1023 - n) << 52).view(np.float64)
    ratio, series = (m - 1) / (m + 1), 0.0
    for coefficient in ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return np.int32(n) * np.log(2.0) + 2 * ratio * series
