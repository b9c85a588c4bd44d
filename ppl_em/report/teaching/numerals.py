"""Numbers in LaTeX, as a person would write them: 8/9 where that is exact and short."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.teaching.bounds import IMPOSSIBLE, true_log

BLANK = re.compile(r"<([\w.]+)>(\^?)")


def short_fraction(value: float) -> str | None:
    """The fraction of at most three digits over three that `value` is, up to rounding."""
    if not 1e-3 < abs(value) < 1e3:
        return None
    top, bottom = Fraction(abs(value)).limit_denominator(999).as_integer_ratio()
    if bottom == 1 or top > 999 or not math.isclose(top / bottom, abs(value), rel_tol=1e-13):
        return None
    return ("-" if value < 0 else "") + rf"\frac{{{top}}}{{{bottom}}}"


def are_fractions(values: Iterable[float]) -> bool:
    return all(math.isclose(x, round(x), rel_tol=1e-13) or short_fraction(x) for x in values)


def decimal(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return {math.inf: r"\infty", -math.inf: r"-\infty"}.get(value, r"\text{undefined}")
    if 10**digits - 0.5 <= abs(value) < 1e16:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value:z.{digits}g}".partition("e")
    return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def in_full(value: float, digits: int = 4) -> str:
    """A result: both the fraction and the decimal, unless the decimal says it all."""
    fraction = short_fraction(value)
    if fraction is None or _ends_within(value, 2):
        return alike([value], digits)(value)
    sign = "=" if _ends_within(value, digits) else r"\approx"
    return f"{fraction} {sign} {decimal(value, digits)}"


def alike(
    arrays: Iterable[Array | float], digits: int = 4, fractions: bool = True
) -> Callable[[float], str]:
    """One way to write all these numbers: exact decimals, exact fractions, or rounded decimals."""
    values = [x for array in arrays for x in np.ravel(array).tolist() if math.isfinite(x)]
    if all(_ends_within(value, digits + 2) for value in values):
        return lambda value: decimal(value, digits + 2)
    if fractions and are_fractions(values):
        return lambda value: short_fraction(value) or decimal(value, digits)
    return lambda value: decimal(value, digits)


def from_logs(logs: Array) -> Callable[[float], str]:
    """`alike` for the logs of probabilities or densities that may be too small for a float."""
    write = alike([np.exp(logs[abs(logs) < 700])])

    def from_log(value: float) -> str:
        if value < IMPOSSIBLE:
            return "0"
        return rf"\exp({decimal(value)})" if abs(value) >= 700 else write(math.exp(value))

    return from_log


def logarithm(value: float) -> str:
    value = true_log(value)
    return f"{value:z.4f}" if math.isfinite(value) else decimal(value)


def _ends_within(value: float, digits: int) -> bool:
    return math.isclose(float(f"{value:.{digits}g}"), value, rel_tol=1e-14)


def fill(formula: str, values: Mapping[str, str]) -> str:
    """Put symbols or numerals into a formula's blanks, in brackets where they could be misread."""

    def put(blank: re.Match[str]) -> str:
        value, power = values[blank[1]], blank[2]
        compound = power and (r"\frac" in value or "^" in value or "'" in value)
        bracketed = (compound or value.startswith("-")) and blank[0] != formula
        return (rf"\left({value}\right)" if bracketed else value) + power

    return BLANK.sub(put, formula)
