"""Numbers and lists as they read in a sentence or a table."""

import re
from collections.abc import Callable, Iterable

import numpy as np

IRREGULAR = {
    "child": "children",
    "person": "people",
    "man": "men",
    "woman": "women",
    "die": "dice",
    "mouse": "mice",
    "fish": "fish",
    "sheep": "sheep",
}
MOST_DECIMALS, LARGEST_IN_FULL = 9, 1e15  # beyond these, a power of ten is easier to read


def number(value: float, precision: float | None = None, digits: int = 3) -> str:
    """A number to `digits` figures, or to as many more as it takes to show its `precision`."""
    if not np.isfinite(value):
        return "–" if np.isnan(value) else "∞" if value > 0 else "−∞"
    if value and precision and 0 < precision < np.inf:
        needed = np.floor(np.log10(abs(value))) - np.floor(np.log10(precision)) + 2
        digits = int(np.clip(needed, digits, 15))
    if 10 ** min(digits, 3) - 0.5 <= abs(value) < 10.0 ** max(digits, 12):
        text = f"{value:,.{max(digits - 1 - int(np.log10(abs(value))), 0)}f}"
    else:
        text = f"{value:.{digits}g}"
    return text.replace("-", "−", 1) if value < 0 else text


@np.errstate(all="ignore")
def rounding(numbers: np.ndarray) -> Callable[[float], str]:
    """The one rule for a row of a table, given each method's centre and 95% limits, or NaN.

    All its numbers get the same decimals: enough for two figures of the distance from a centre to
    its nearer limit, and of a centre that is surely not zero. With no interval, the largest centre
    gets three figures.
    """
    centres, lower, upper = numbers.T
    # Beside a boundary, the nearer limit says nothing of the precision.
    margins = np.maximum(np.minimum(centres - lower, upper - centres), (upper - lower) / 20)
    centres = np.abs(centres)
    scales = np.where(lower * upper > 0, np.minimum(margins, centres), margins)
    scales = scales[(scales > 0) & (scales < np.inf)]
    largest = centres[np.isfinite(centres)].max(initial=0)
    scale = scales.min() if scales.size else largest / 10 or 0.01
    decimals = int(max(1 - np.floor(np.log10(scale)), 0))

    def write(value: float) -> str:
        if not np.isfinite(value) or decimals > MOST_DECIMALS or abs(value) >= LARGEST_IN_FULL:
            return number(value, scale)
        return f"{value:z,.{decimals}f}".replace("-", "−")

    return write


def listing(items: Iterable[str], most: int = 4) -> str:
    """ "a, b and c", cut short if it is long."""
    parts = list(items)
    if len(parts) > most + 1:
        parts = [*parts[:most], f"{len(parts) - most} more"]
    return ", ".join([*parts[:-2], " and ".join(parts[-2:])])


def counted(count: int, one: str, several: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else several or plural(one)}"


def plural(noun: str) -> str:
    """By the usual rules of English. In "kind of dice", it is the first noun that changes."""
    noun, of, rest = noun.partition(" of ")
    first, space, last = noun.rpartition(" ")
    stem = re.sub("(?<=[^aeiou])y$", "ie", re.sub("(s|x|z|ch|sh)$", r"\1e", last))
    return first + space + IRREGULAR.get(last, stem + "s") + of + rest


def singular(noun: str) -> str:
    """The noun as it is, unless it looks like a plural."""
    for one, several in IRREGULAR.items():
        if noun.rpartition(" ")[2] == several:
            return noun.removesuffix(several) + one
    noun = re.sub("(?<=..)ies$", "y", noun)
    return re.sub("(?<=ss|ch|sh|.x)es$|(?<![sui])s$", "", noun, count=1)


def indefinite(noun: str, capital: bool = False) -> str:
    """ "a coin", or "an urn"."""
    vowel = re.match("(?!uni|us[eu]|eu|one)[aeiou]|hour", noun, re.IGNORECASE)
    phrase = f"an {noun}" if vowel else f"a {noun}"
    return capitalised(phrase) if capital else phrase


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def proper(family: str) -> str:
    """A family's name as prose has it."""
    return re.sub(r"\b(poisson|normal)\b", lambda name: name[0].title(), family)
