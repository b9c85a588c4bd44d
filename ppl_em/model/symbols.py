"""A book's own symbols for the values of a model, such as π, p and q."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from ppl_em.errors import InputError
from ppl_em.model.parameters import WEIGHTS, Packing

Symbols = str | Sequence[str]

_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _NAMES.split(), strict=True))
LETTERS = {name: letter for letter, name in GREEK.items()}
# Nothing else is a symbol, so none can carry a LaTeX command or a tag into a document.
SYMBOL = re.compile(rf"([{''.join(GREEK)}]|[A-Za-z][a-z]{{0,11}})_?([A-Za-z0-9]{{0,8}})('?)")


def listed_entries(packing: Packing) -> list[int]:
    """The packed entries that a start lists."""
    return np.concatenate([*packing.listed.values()]).tolist()


def with_greek(text: str) -> str:
    r"""`\pi` and `pi` as π, and `p₁` as p1."""
    text = re.sub(r"[\\{}$]", "", unicodedata.normalize("NFKC", text).strip())
    return re.sub(r"^[A-Za-z][a-z]*", lambda word: LETTERS.get(word[0], word[0]), text)


def read_symbols(given: Symbols, packing: Packing) -> dict[str, str]:
    """Each entry's symbol under its label, from a list in the order of a start.

    The last weight may have its own, or else it is 1 less the others. An entry that follows from
    others, such as the mirror image of a covariance, has none.
    """
    if WEIGHTS not in packing.parameters:
        raise InputError("symbols cannot be given with a PyMC model: name its variables instead")
    parts = re.split("[,，]", given) if isinstance(given, str) else map(str, given)
    symbols, listed = [*map(with_greek, parts)], listed_entries(packing)
    for symbol in symbols:
        if not SYMBOL.fullmatch(symbol) or symbol == "overall":
            raise InputError(
                f"symbols: cannot read {symbol[:40]!r}; write a Latin or Greek letter with any "
                "subscript, such as π, pi, p1 or theta_A"
            )
        if [*map(as_latex, symbols)].count(as_latex(symbol)) > 1:
            raise InputError(f"symbols: {symbol} is given twice")
    weights = packing.sizes["weights"]
    if len(symbols) == len(listed):
        symbols.insert(weights, " − ".join(["1", *symbols[:weights]]))
    elif len(symbols) != len(listed) + 1:
        names = ", ".join(packing.labels[entry] for entry in listed[:8])
        raise InputError(
            f"symbols has {len(symbols)} names, but the model takes {len(listed)}: "
            f"one each for {names}{' and so on' * (len(listed) > 8)}"
        )
    named = dict(zip(sorted([*listed, weights]), symbols, strict=True))
    return {packing.labels[tie]: named[entry] for entry in named for tie in packing.ties(entry)}


def in_labels(text: str, symbols: Mapping[str, str]) -> str:
    """With each symbol as its entry's label. A name with an index, or a function, stays."""
    labels = {symbol: label for label, symbol in reversed([*symbols.items()])}
    name = r"\[[^\]]*\]|(?<![\w.])\\?[^\W\d]\w*'?(?![\w']|\s*[\[(])"
    return re.sub(name, lambda found: labels.get(with_greek(found[0]), found[0]), text)


def entry_names(symbols: Mapping[str, str], packing: Packing) -> tuple[str, ...]:
    """What tables call each entry: its symbol if it has one, with its index if that is shared."""
    return tuple(
        symbols[label] + label[len(each.name) :] * each.shared if label in symbols else label
        for (each, _), label in zip(packing.entries, packing.labels, strict=True)
    )


def as_latex(symbols: str) -> str:
    """One of `read_symbols`. A saved file may hold anything, so no other text is passed on."""

    def typeset(text: str) -> str:
        if not (symbol := SYMBOL.fullmatch(text)):
            return "1" if text == "1" else "?"
        base, subscript, prime = symbol.groups()
        letter = base if len(base) == 1 else rf"\text{{{base}}}"
        letter = rf"\{GREEK[base]}" if base in GREEK else letter
        return letter + (f"_{{{subscript}}}" if subscript else "") + prime

    return " - ".join(map(typeset, symbols.split(" − ")))
