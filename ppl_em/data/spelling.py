"""How people write one cell: a number, some flips, a yes or no, or nothing."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass

Meaning = float | str

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", ".", "-"})
SPREADSHEET_ERROR = r"#[A-Z/0_]+[!?]"  # such as #DIV/0!; #N/A is a missing value
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(  # or a time of day
    rf"\d{{1,4}}([-/.])\w{{1,3}}\1\d{{1,4}}.*|\d\d?:\d\d.*|\d{{4}}[-/](?:0\d|1[0-2])|\d{{4}}年\d.*"
    rf"|\d\d?[- ]{_MONTH}(?:[- ]\d.*)?|{_MONTH}[- ]\d.*"
)

FLIP_WORDS = {
    **dict.fromkeys(["heads", "head", "正面"], 1),
    **dict.fromkeys(["tails", "tail", "反面"], 0),
}
ANSWER_WORDS = {
    **dict.fromkeys(["yes", "y", "true", "t", "是"], 1),
    **dict.fromkeys(["no", "n", "false", "f", "否"], 0),
}

_FRACTION = re.compile(r"(\d{1,15})\s*/\s*(\d{1,15})")
_GENOTYPE = re.compile(r"(?i)([a-z])/?\1")  # AA, Aa and aa differ in nothing but case
_BETWEEN_FLIPS = re.compile(r"[\s,;，、]+")
_AS_DIGITS = str.maketrans("ht正反", "1010")
_AS_ASCII = str.maketrans("０１２３４５６７８９．−－ｈｔ", "0123456789.--ht")


@dataclass(frozen=True)
class NumberStyle:
    """What is known of a table's decimal mark before a column is looked at."""

    decimal: str | None = None  # as the user gave it
    semicolons: bool = False  # such files come from places where 1.234 may be a whole number


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'’\s]\d{{3}})+(?:[{decimal}]\d*)?"
    ungrouped = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"[-+]?(?:{grouped}|{ungrouped})")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def number(text: str, decimal: str) -> float:
    """The number that `text` spells with this decimal mark, or NaN."""
    text = text.translate(_AS_ASCII)
    if not _NUMBER[decimal].fullmatch(text):
        return math.nan
    bare = re.sub(rf"[^-+\deE{decimal}]", "", text)
    return float(bare.replace(",", "."))


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text.translate(_AS_ASCII)) for pattern in _NUMBER.values())


def decimal_mark(texts: Collection[str]) -> str | None:
    """The mark with which alone some of these texts are numbers, as 2,5 is with a comma."""
    for mark, other in (".,", ",."):
        if any(math.isnan(number(x, other)) and not math.isnan(number(x, mark)) for x in texts):
            return mark
    return None


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def meaning(text: str) -> Meaning:
    """What a cell says, however it is spelled: its number, or its words in lower case."""
    if is_number(text):
        return number(text, decimal_mark([text]) or ".")
    if re.fullmatch(r"\(99+\)|99+-", text):  # a missing code, as accounts spell it
        return -float(text.strip("()-"))
    return folded(text)


def tidy(text: str) -> str:
    """One form for texts that look the same, however their accents and spaces were typed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """Words without their case, the width of their letters, or a last full stop."""
    if _GENOTYPE.fullmatch(text):
        return text
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".") or text


def label(text: str) -> str:
    """One spelling for a name or a whole number, and the empty text for a missing label."""
    if text in ("NA", "N/A", "#N/A", "NaN", "nan", "?"):
        return ""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", re.sub(r"^[−－](?=\d)", "-", tidy(text)))


def natural_order(text: str) -> tuple[float, list[str | float], str]:
    """Numbers by their value, then text, with "coin 2" before "coin 10"."""
    value, parts = number(text, "."), re.split(r"(\d+)", text.casefold())
    runs = [float(part) if place % 2 else part for place, part in enumerate(parts)]
    return math.inf if math.isnan(value) else value, runs, text


def answer(text: str) -> int | None:
    """1 for a yes, 0 for a no, None for anything else."""
    if len(text) > 1 and text.isdigit():  # 01 is two flips
        return None
    value = number(text, "," if text.endswith((",0", ",00")) else ".")
    return int(value) if value in (0, 1) else ANSWER_WORDS.get(text.lower())


def trial(text: str) -> tuple[int, int] | None:
    """Heads and flips in `H`, `tails`, `HHT`, `0011`, `正正反` or `7/10`; otherwise None."""
    text = text.lower().translate(_AS_ASCII)
    if fraction := _FRACTION.fullmatch(text):
        return int(fraction[1]), int(fraction[2])
    # Beside F, a T means true and not tails; 1,0 is two flips, or one with a decimal comma.
    if text == "f" or re.fullmatch("[01],00?", text):
        return None
    if text != "t" and (said := answer(text)) is not None:
        return said, 1
    if re.search(r"\d", text) and re.search(r"[^\W\d]", text):  # T1 is a name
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


def listing(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(map(quoted, names[:8])) + (", ..." if len(names) > 8 else "")


def mostly(answers: Iterable[object]) -> bool:
    """Whether more than half are true."""
    return sum(1 if each else -1 for each in answers) > 0


def if_code(value: float) -> str:
    """Advice, if a number is one that people write for a missing value, such as -99 or 999."""
    if re.fullmatch("-9+|99+", text := f"{value:.16g}"):
        return f"; give --missing={text} if it stands for a missing value"
    return ""
