"""How people write one cell: a number, some flips, a yes or no, or nothing."""

import math
import re

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", ".", "-"})

FLIP_WORDS = {
    **dict.fromkeys(["heads", "head", "正面"], 1),
    **dict.fromkeys(["tails", "tail", "反面"], 0),
}
ANSWER_WORDS = {
    **dict.fromkeys(["yes", "y", "true", "t", "是"], 1),
    **dict.fromkeys(["no", "n", "false", "f", "否"], 0),
}

_ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0{1,2}|\.0{4,}(?:e\+00)?)?")
_FRACTION = re.compile(r"(\d{1,15})\s*(?:/|of|out of)\s*(\d{1,15})")
_BETWEEN_FLIPS = re.compile(r"[\s,;，、]+")
_AS_DIGITS = str.maketrans("ht正反", "1010")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'’\s]\d{{3}})+"
    unsigned = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+−]?(?:{unsigned})(?:[eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def number(text: str, decimal: str) -> float:
    """The number that `text` spells with this decimal mark, or NaN."""
    if not _NUMBER[decimal].fullmatch(text):
        return math.nan
    bare = re.sub(rf"[^-+\deE{decimal}]", "", text.replace("−", "-"))
    return float(bare.replace(",", "."))


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def answer(text: str) -> int | None:
    """1 for a yes, 0 for a no, None for anything else."""
    digit = _ZERO_OR_ONE.fullmatch(text)
    return int(digit[1]) if digit else ANSWER_WORDS.get(text.lower())


def trial(text: str) -> tuple[int, int] | None:
    """Heads and flips in `H`, `tails`, `HHT`, `0011`, `正正反` or `7/10`; otherwise None."""
    text = text.lower()
    if fraction := _FRACTION.fullmatch(text):
        return int(fraction[1]), int(fraction[2])
    # A lone T is tails, never "true".
    if text != "t" and "," not in text and (said := answer(text)) is not None:
        return said, 1
    if text in ("1,0", "0,0"):  # two flips, or one with a decimal comma
        return None
    words = _BETWEEN_FLIPS.split(text)
    digits = "".join(str(FLIP_WORDS.get(word, word)) for word in words).translate(_AS_DIGITS)
    return (digits.count("1"), len(digits)) if digits and not digits.strip("01") else None


def kind(text: str) -> str | None:
    """Whether a cell holds a "number", an "outcome" in other signs, or (None) just text."""
    if is_number(text):
        return "number"
    return "outcome" if trial(text) or answer(text) is not None else None


def plain(name: str) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def quoted(text: object) -> str:
    """The user's text, short and on one line, for a message."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")
