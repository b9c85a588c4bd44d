"""A formula, held as LaTeX, and its forms for a browser and for a terminal."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count
from xml.etree.ElementTree import Element

from markupsafe import Markup

from ppl_em.report.html import math

DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+(?!\w)")
SPACED = {f"&#x{ord(sign):05X};" for sign in "=+−·≈≤"}


@dataclass(frozen=True)
class Math:
    """Our own LaTeX, never the user's text. As a block of a document, it is displayed."""

    latex: str

    def __str__(self) -> str:
        return spoken(self.latex)

    def __html__(self) -> Markup:
        return Markup(inline_mathml(self.latex))


Span = str | Math  # a plain string is always text, and is escaped for each format


def _by_pattern(convert: Callable[[str], str]) -> Callable[[str], str]:
    """Converting is slow, and most formulas differ only in their decimals: do each form once."""
    remembered = lru_cache(4096)(convert)

    @lru_cache(4096)
    def converted(latex: str) -> str:
        decimals, places = DECIMAL.findall(latex), count()
        pattern = remembered(DECIMAL.sub(lambda _: f"{next(places)}.0", latex))
        return DECIMAL.sub(lambda place: decimals[int(float(place[0]))], pattern)

    return converted


def _typeset(latex: str, block: bool) -> str:
    return str(math(latex.replace(r"\log ", r"\log \, "), block))  # browsers leave no gap there


inline_mathml = _by_pattern(partial(_typeset, block=False))
block_mathml = _by_pattern(partial(_typeset, block=True))


@_by_pattern
def spoken(latex: str) -> str:
    """A formula on one line of a terminal, such as H_1/(H_1 + T_1)."""
    from latex2mathml.converter import convert_to_element

    text = re.sub(r"&#x(\w+);", lambda code: chr(int(code[1], 16)), _say(convert_to_element(latex)))
    text = re.sub(r" (?=[)\]/!])", "", " ".join(text.split())).replace("log (", "log(")
    return re.sub(r"(^|\(|= ) *− ", r"\1−", text)


def _say(node: Element) -> str:
    parts = [_say(child) if node.tag == "mrow" else _say(child).strip() for child in node]
    grouped = [
        part if re.fullmatch(r"[\w.&#;]+!?|\([^()]*\)", part) else f"({part})" for part in parts
    ]
    if node.tag == "mfrac":
        binomial = node.get("linethickness") == "0"
        return " choose ".join(parts) if binomial else "/".join(grouped)
    if node.tag in ("msub", "munder"):
        return f"{parts[0]}_{grouped[1]} "
    if node.tag == "msup":
        return f"{parts[0]}^{grouped[1]}"
    if node.tag == "msubsup":
        return f"{parts[0]}_{grouped[1]}^{grouped[2]}"
    if node.tag == "msqrt":
        return f"sqrt({''.join(parts)})"
    if node.tag == "mo" and node.text in SPACED:
        return f" {node.text} "
    if node.text == "log":
        return "log "
    return (node.text or "") + "".join(parts)
