"""Values that are fixed, as in `rate[1]=0`. In their arrays, NaN marks an entry that is free.

A fixed entry is a constant of the model. It has no prior, and the other entries keep theirs.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.data.spelling import quoted
from ppl_em.errors import InputError
from ppl_em.model.constrained import Probabilities, sum_within
from ppl_em.model.family import log
from ppl_em.model.notation import as_texts, check_range, parse_numbers
from ppl_em.model.parameters import WEIGHTS, Packing, Parameter, Params
from ppl_em.model.priors import ByParameter, Dirichlet, Moments
from ppl_em.model.quantities import find_entry

Fixed = str | Sequence[str] | Mapping[str, Any]

FORM = re.compile(r"\s*(\w+)\s*(\[.*\])?\s*(?:=([^\]]*))?")


def read_fixed(given: Fixed, packing: Packing, start: Params | None) -> Params:
    """From "p[2]=0.5", "p=0.2,0.8" and the like. With no value, the start's is taken."""
    values = np.full(len(packing.entries), np.nan)
    for text in as_texts(given):
        entries, numbers = _read(text, packing, start)
        for entry, number in zip(entries, numbers, strict=True):
            if not np.isnan(values[entry]) and values[entry] != number:
                raise InputError(f"{packing.labels[entry]} is fixed at two different values")
            values[packing.ties(entry)] = number
    fixed = {name: x for name, x in packing.unpack(values).items() if not np.isnan(x).all()}
    for each in packing.parameters:
        if each.name in fixed and (sizes := groups(each, packing)):
            fixed[each.name] = _completed(each, fixed[each.name], sizes)
    return fixed


def groups(each: Parameter, packing: Packing) -> tuple[int, ...]:
    """The sizes of the sets of entries that sum to one, along the parameter's last axis."""
    if isinstance(each, Probabilities):
        return each.sizes
    return packing.shapes["weights"] if each == WEIGHTS else ()


def left_over(fixed: Array, sizes: tuple[int, ...]) -> Array:
    """For each entry, what the fixed probabilities of its set leave; or 1, if it is in no set."""
    return 1 - sum_within(np.fmax(fixed, 0), sizes) if sizes else np.ones(fixed.shape)


def share_out(value: Array, fixed: Array, sizes: tuple[int, ...]) -> Array:
    """The free entries of a set take what is left in proportion; or evenly, if all are 0."""
    free = np.isnan(fixed)
    value = value * free
    value += free * (sum_within(value, sizes) == 0)
    return left_over(fixed, sizes) * value / np.maximum(sum_within(value, sizes), 1e-300)


def _read(text: str, packing: Packing, start: Params | None) -> tuple[Indices, Array]:
    if not (match := FORM.fullmatch(text)):
        raise InputError(f"cannot fix {quoted(text)}; write it like 'p[2]=0.5' or 'weights'")
    name, index, written = match.groups()
    fixable = {each.name: each for each in packing.parameters if each.can_be_fixed}
    if name not in fixable:
        raise InputError(f"cannot fix {name!r}; choose from {', '.join(fixable)}")
    each, target = fixable[name], name + (index or "")
    entries, components = packing.places[name].ravel(), packing.coords["component"]
    if index and each.per_component and (inside := index[1:-1].strip()) in components:
        entries = packing.places[name][components.index(inside)]
    elif index:
        entries = np.array([packing.labels.index(find_entry(target, packing))])

    if written is not None:
        numbers = np.array(parse_numbers(written, f"fixing {target}"))
        if len(numbers) not in (1, len(entries)):
            wanted = "one value" + f", or {len(entries)}" * (len(entries) > 1)
            raise InputError(f"fixing {target} takes {wanted}, not {len(numbers)}")
    elif start is not None:
        numbers = packing.pack(start)[entries]
    elif each == WEIGHTS:
        numbers = np.array([1 / len(components)])
    else:
        raise InputError(f"fixing {target} needs --start or a value, as in '{target}=0.5'")

    check_range(each, numbers, packing, f"fixing {target}")
    return entries, np.resize(numbers, len(entries)) + 0.0  # no negative zero


def _completed(each: Parameter, fixed: Array, sizes: tuple[int, ...]) -> Array:
    """The last free one of a set of probabilities is settled too; and all, if nothing is left."""
    free = sum_within(np.isnan(fixed) * 1.0, sizes)
    left = left_over(fixed, sizes)
    nothing = np.abs(left) < 1e-9
    bad = np.where(free > 0, nothing & (each == WEIGHTS), ~nothing) | (left < -1e-9)
    if bad.any():
        wanted = "less than 1, to leave the others a share" if free[bad][0] else "1"
        raise InputError(
            f"the fixed values of {each.name} must sum to {wanted}, not {1 - left[bad][0]:g}"
        )
    return np.where(np.isnan(fixed) & (nothing | (free == 1)), left * ~nothing, fixed)


class PartlyFixed(Dirichlet):
    """A Dirichlet with some entries fixed. The others' shares of what is left are Dirichlet.

    Each fixed entry is a set of its own, whose whole it takes.
    """

    def __init__(self, whole: Dirichlet, fixed: Array) -> None:
        super().__init__(whole.alpha)
        self.whole, self.free = whole, np.isnan(fixed)
        self.left = np.where(self.free, 1 - whole.total(np.fmax(fixed, 0)), fixed)

    def total(self, values: Array) -> Array:
        return np.where(self.free, self.whole.total(values * self.free), values)

    def log_densities(self, *values: Array) -> ByParameter:
        """That of the shares, as a PyMC model has it."""
        return super().log_densities(np.where(self.free, values[0] / (self.left + 1e-300), 1))

    def expected_log(self) -> Array:
        return log(self.left) + super().expected_log()

    def marginal_moments(self) -> tuple[Moments, ...]:
        ((mean, variance),) = super().marginal_moments()
        return ((self.left * mean, self.left**2 * variance),)

    def quantiles(self, chance: float) -> ByParameter:
        (shares,) = super().quantiles(chance)
        return (self.left * np.where(self.free, shares, 1),)


def given(part: Any, fixed: Array | None) -> Any:
    """The distribution of the free entries, which only in a Dirichlet depends on the fixed ones."""
    if isinstance(part, Dirichlet) and fixed is not None:
        return PartlyFixed(part, fixed)
    return part
