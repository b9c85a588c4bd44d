"""Which value each column of a student's table holds: by its header, or in the order of a start."""

import re
from collections.abc import Iterable
from contextlib import suppress

from ppl_em.errors import InputError
from ppl_em.model.parameters import Packing
from ppl_em.model.symbols import Symbols, listed_entries, read_symbols, with_greek

Columns = dict[int, int]  # for each packed entry that the table gives, its column

LIKELIHOOD = re.compile(r"(?i)lik|^(n?ll?|ℓ|lnl|log.*|l\(.*)$|似然")
VARIANCE = re.compile(r"(?i)^var|²|\^2|squared|方差")
# What books call each parameter. A letter that may also be a weight is first taken for the other.
STEMS = {
    "p": "p|q|θ",
    "rate": "rate|λ|μ|mean",
    "mu": "μ|mean|m",
    "sigma": "σ|sd|std|s|var.*",
    "weights": "w|weights?|mix.*|π|α|τ|ε|λ|θ|p",
}


def _plain(name: str) -> str:
    """p_1, p[1], $p_{1}$ and p₁ are one name."""
    return re.sub(r"[\s_\[\]]", "", with_greek(name)).lower()


def _stem(name: str) -> str:
    return re.split(r"[^a-zα-ω]", with_greek(re.sub(r"(?<=\w)[A-Z]$", "", name).lower()))[0]


def names_parameters(names: Iterable[str]) -> bool:
    """Such as w, p1 and p2; whereas θ0, θ1 and θ2 may be steps."""
    stems = {*map(_stem, names)}
    known = any(len(stem) == 1 or re.fullmatch("|".join(STEMS.values()), stem) for stem in stems)
    return known and len(stems) > 1 and "" not in stems


def is_variance(header: str, packing: Packing, entry: int) -> bool:
    return packing.entries[entry][0].name == "sigma" and bool(VARIANCE.search(header))


def layouts(packing: Packing, fixed_weights: bool) -> list[list[int]]:
    """The lists of entries that a row may give: a start's, perhaps with more or fewer weights."""
    listed, last_weight = listed_entries(packing), packing.sizes["weights"]
    found = [listed, sorted([*listed, last_weight])]
    return [*found, listed[last_weight:]] if fixed_weights else found


def by_name(headers: list[str], packing: Packing, symbols: Symbols | None) -> Columns | None:
    """If the header names the values as ppl-em does. Any other column is the student's own."""
    namings = [
        packing.labels,
        [f"{each.symbol}_{index[0] + 1}" for each, index in packing.entries],  # as in a handout
    ]
    with suppress(InputError):  # they are for another number of components
        book = read_symbols(symbols or (), packing)
        namings = [[book.get(label, label) for label in packing.labels], *namings]
    plain = [*map(_plain, headers)]
    listed, last_weight = listed_entries(packing), packing.sizes["weights"]
    others = {*listed[last_weight:]}
    for naming in namings:
        names = {entry: _plain(naming[entry]) for entry in sorted([*listed, last_weight])}
        found = {
            entry: plain.index(name) for entry, name in names.items() if plain.count(name) == 1
        }
        # Any one weight follows from the rest. With none, no column may be left that could be one.
        only = sum(not LIKELIHOOD.search(name) for name in headers) == len(others) == len(found)
        enough = found.keys() >= others and (len(found) >= len(listed) or only)
        if enough and len({*found.values()}) == len(found):
            return found
    return None


def by_stem(headers: list[str], packing: Packing, entries: list[int]) -> list[int] | None:
    """The place of each entry among as many headers, such as μ1, σ1, μ2, σ2, π.

    They stay in order unless their names say otherwise. None if the names fit neither way.
    """
    if len(headers) != len(entries):
        return None
    parameters = [*(each.name for each in packing.parameters[1:]), "weights"]
    owners = [packing.entries[entry][0].name for entry in entries]
    stems = [*map(_stem, headers)]
    may_be = [[p for p in parameters if re.fullmatch(STEMS.get(p, p), stem)] for stem in stems]
    found = owners
    if any(may and owner not in may for owner, may in zip(owners, may_be, strict=True)):
        found = [may[0] if may else "" for may in may_be]
    if sorted(found) != sorted(owners):
        return None
    places = []
    for owner in dict.fromkeys(owners):
        own = [at for at, name in enumerate(found) if name == owner]
        # p comes before q, and θ_A before θ_B. But p_low and p_high stay as they are.
        ends = {at: _plain(headers[at]).removeprefix(stems[at]) for at in own}
        if all(may_be[at] and len(ends[at]) <= 1 for at in own):
            own.sort(key=lambda at: (ends[at], stems[at]))
        places += own
    return places
