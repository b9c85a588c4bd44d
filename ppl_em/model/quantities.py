"""Quantities derived from the parameters, such as `gap=p[2]-p[1]`. They are data, and never run."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
from scipy.special import expit, logit

from ppl_em.data import expressions
from ppl_em.data.expressions import ARITHMETIC, Operations, Tree, as_tree, names_in, parse
from ppl_em.data.observations import Array
from ppl_em.data.spelling import quoted
from ppl_em.errors import InputError
from ppl_em.limits import within_limit
from ppl_em.model.parameters import Packing
from ppl_em.phrases import listing

Definitions = str | Sequence[str] | Mapping[str, str]

FUNCTIONS: dict[str, np.ufunc] = {
    **{"log": np.log, "log2": np.log2, "log10": np.log10, "exp": np.exp, "sqrt": np.sqrt},
    **{"abs": np.abs, "logit": logit, "expit": expit, "min": np.minimum, "max": np.maximum},
}
# A name with an optional index, which may hold brackets of its own; but not the e of 1e-3.
NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\s*\[(?:[^\[\]]|\[[^\[\]]*\])*\]|(?!\w|\s*\())")
RESERVED = ("overall", "chain", "draw", "quantity", "row", *FUNCTIONS)


@dataclass(frozen=True)
class Quantity:
    name: str
    expression: str
    entries: tuple[int, ...]  # the packed entries that it uses, itself or through other quantities
    place: int  # among `Mixture.quantities`
    tree: Tree


@np.errstate(all="ignore")
def evaluate(
    quantities: Sequence[Quantity], packing: Packing, packed: Array, overall: Array
) -> list[Array]:
    """Each one's values, with NaN for what is not a finite number."""
    values = (
        dict(zip(packing.labels, np.moveaxis(packed, -1, 0), strict=True)) if quantities else {}
    )
    values["overall"] = overall
    for each in quantities:
        value = expressions.evaluate(each.tree, values.__getitem__)
        values[each.name] = np.where(np.isfinite(value), value, np.nan)
    return [values[each.name] for each in quantities]


def read_quantities(definitions: Sequence[str], packing: Packing) -> tuple[Quantity, ...]:
    """Each may use the parameters' entries, `overall`, and the quantities before it."""
    within_limit("quantities", len(definitions), least=0)
    behind: dict[str, tuple[int, ...]] = {name: (at,) for at, name in enumerate(packing.labels)}
    behind["overall"] = tuple(range(len(packing.labels)))
    quantities: list[Quantity] = []
    for text in definitions:
        name, equals, expression = (part.strip() for part in text.partition("="))
        if not (equals and name.isidentifier() and expression):
            raise InputError(
                f"write a quantity as NAME=FORMULA, like gap=p[2]-p[1], not {quoted(text)}"
            )
        if name in (*behind, *packing.shapes, *packing.coords, *RESERVED):
            raise InputError(f"the name {quoted(name)} is taken; give the quantity another")
        try:
            tree, uses = _parse(expression, packing, [*behind][len(packing.labels) :])
        except InputError as error:
            raise InputError(f"quantity {name}: {error}") from None
        behind[name] = tuple(sorted({entry for each in uses for entry in behind[each]}))
        place = len(packing.labels) + len(quantities)
        quantities.append(Quantity(name, expression, behind[name], place, tree))
    return tuple(quantities)


def find_entry(text: str, packing: Packing, others: Sequence[str] = ()) -> str:
    """The label of the entry that a user wrote, whatever its spaces and quotes."""

    def bare(label: str) -> str:
        return re.sub(r"""[\s'"]""", "", label)

    known = [*packing.labels, *others]
    labels = {bare(label): label for label in known}
    for each in packing.parameters:
        if each.shared and not each.dims:  # it has one value, so it needs no index
            labels[each.name] = packing.labels[packing.slices[each.name].start]
    if label := text if text in known else labels.get(bare(text)):
        return label
    same = [label for label in known if label.partition("[")[0] == text.partition("[")[0].strip()]
    firsts = [packing.labels[where.start] for where in packing.slices.values()]
    hints = same or get_close_matches(text, known, 2) or [*firsts, *others]
    raise InputError(f"this model has no {quoted(text)}; it has {listing(hints, 6)}")


def _parse(expression: str, packing: Packing, others: list[str]) -> tuple[Tree, tuple[str, ...]]:
    refusal = InputError(
        f"cannot read {quoted(expression)}; a formula takes parameters, numbers, + - * / ** and "
        f"the functions {', '.join(FUNCTIONS)}"
    )
    within_limit("formula characters", len(expression), called="the length of its formula")
    written: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        written.append(match[0])
        return f"_{len(written) - 1}"

    def entry(node: ast.AST) -> str | None:
        stands_in = isinstance(node, ast.Name) and re.fullmatch(r"_(\d+)", node.id)
        known = stands_in and int(stands_in[1]) < len(written)
        return (
            find_entry(written[int(stands_in[1])], packing, others) if stands_in and known else None
        )

    root = parse(NAME.sub(stand_in, expression).replace("^", "**").replace("−", "-"), refusal)
    operations: Operations = {**ARITHMETIC, **FUNCTIONS}  # type: ignore[dict-item]
    if not (uses := names_in(tree := as_tree(root, entry, operations, refusal))):
        raise InputError(f"{quoted(expression)} names no parameter")
    return tree, tuple(dict.fromkeys(uses))
