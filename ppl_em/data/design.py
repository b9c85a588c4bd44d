"""Design matrices: a column for each term of a formula, and for each level of a text column."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache, reduce
from itertools import product
from math import prod
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_em.data import columns, spelling
from ppl_em.data.arrays import TOP, Array, Indices
from ppl_em.data.expressions import Factor, Tree, evaluate
from ppl_em.data.formulas import KINDS, LOGICAL, RegressionFormulas, flag
from ppl_em.data.observations import Data
from ppl_em.data.roles import find_column
from ppl_em.data.spelling import folded, listing, quoted
from ppl_em.errors import InputError
from ppl_em.limits import at_most

GAPS = spelling.MISSING - {"none", "-"}  # these two are often levels
FEW_DOSES = 5  # so few amounts, such as 10 mg and 20 mg, may well be meant as levels
LARGEST_TERM = 1e100  # so that sums of squares stay finite
_WITH_UNIT = re.compile(r"[-−]?([$€£¥₹]?) ?[-−]?\d[\d.,'’\s]*([^\d]{0,8})")


def is_text(column: pd.Series) -> bool:
    """Mostly numbers are numbers, so that a typing slip is refused and not made a level."""
    if column.dtype.kind in "iuf":
        return False
    if column.dtype == "category" and column.cat.categories.dtype.kind in "iuf":
        return True  # the user made them categories
    # Accounts write a negative number as (5) or 5-, and a dash for none: these are not levels.
    cells = (str(cell).strip("() ").rstrip("-") for cell in column.iloc[:TOP])
    return not spelling.mostly(map(spelling.is_number, filter(None, cells)))


def read_covariates(data: Data, formulas: RegressionFormulas) -> pd.DataFrame:
    """The rows by number, with numeric covariates as numbers and the others checked as levels."""
    rows = data.written_rows.set_axis(data.row_numbers)
    roles = {find_column(rows, x): role for role, names in formulas.roles.items() for x in names}
    missing = {*GAPS, *map(spelling.meaning, data.source.missing)}
    gaps = {name: columns.cells_meaning(rows[name], missing) for name in roles}
    columns.refuse_gaps(rows, gaps, "but a covariate or a group cannot be missing")
    for name, role in roles.items():
        if data.source.from_file and rows[name].dtype == "category":  # in no order of the user's
            rows[name] = rows[name].astype(str)
        column = rows[name]
        if role == "group":
            columns.refuse_two_spellings(column, "rename one")
        elif role == "covariates" and is_text(column):
            as_levels = f"write C({name if name.isidentifier() else f'`{name}`'})"
            _refuse_quantity(column, as_levels)
            columns.refuse_two_spellings(column, as_levels)
        elif role == "covariates" and column.dtype.kind == "O":
            rows[name] = columns.numbers(column, data.style)
    return rows


def _refuse_quantity(column: pd.Series, otherwise: str) -> None:
    """Dates, and numbers with a unit, are text but are seldom meant as levels."""
    if getattr(column.dtype, "ordered", False):
        return
    texts = columns.distinct_texts(column)[1][:TOP]
    units = Counter(found.groups() for found in map(_WITH_UNIT.fullmatch, texts) if found)
    dates = sum(column.dtype.kind in "mM" or bool(spelling.DATE.fullmatch(x)) for x in texts)
    if dates > max(2, len(texts) / 2):
        kind, advice = "date or time", "give a column of numbers, such as days since the first"
    elif max(units.values(), default=0) > max(FEW_DOSES, len(texts) / 2):
        kind, advice = "amount", "leave out the unit"
    else:
        return
    raise InputError(
        f"column {quoted(column.name)} holds text such as {quoted(texts[0])}, so each {kind} "
        f"would get a coefficient of its own; {advice}, or {otherwise} if each should have one"
    )


class Design(NamedTuple):
    formulas: RegressionFormulas  # with the levels and the moments that were used
    matrices: dict[str, dict[str, Array]]  # for each kind of formula, its columns by name


def design(formulas: RegressionFormulas, rows: pd.DataFrame, *, fitted: bool = False) -> Design:
    """The columns for these rows. If `fitted`, the formulas keep the levels that they have."""
    if not fitted:
        formulas = replace(formulas, levels=_find_levels(formulas.factors(), rows), moments={})

    def cells(name: str) -> pd.Series:
        return rows[find_column(rows, name)]

    def numbers(name: str) -> Array:
        return columns.numbers(cells(name), spelling.NumberStyle()).astype(float)

    def mean_and_sd(operand: Tree, values: Array) -> tuple[float, ...]:
        moments = float(np.mean(values)), float(np.std(values, ddof=np.size(values) > 1))
        return formulas.moments.setdefault(repr(operand), moments)

    @cache
    def parts(factor: Factor, has_reference: bool) -> dict[str, Array]:
        """A factor's columns: its numbers, or else a mark of each level."""
        values: Any
        if levels := formulas.levels.get(factor.text):
            values = among_levels(cells(factor.text), levels)
        else:
            values = evaluate(factor.tree, numbers, mean_and_sd)
            cause = f"for which {quoted(factor.text)} is not a finite number of usable size"
            columns.refuse(cells(factor.columns[0]), ~(abs(values) < LARGEST_TERM), cause)
            if has_reference or not factor.logical:
                return {factor.text: values}
        return {
            f"{factor.text}={level}": (values == place).astype(np.int8)
            for place, level in enumerate(levels or LOGICAL)
            if place or not has_reference
        }

    matrices: dict[str, dict[str, Array]] = {kind: {} for kind in KINDS}
    for kind, matrix in matrices.items():
        for term in formulas.terms[kind]:
            references = [formulas.has_reference(each, term, kind) for each in term]
            options = list(map(parts, term, references))
            # The intercept stands for the rows that are at every first level.
            skip = not any(references) and all(len(each) > 1 for each in options)
            terms = len(matrix) + prod(map(len, options)) - skip
            at_most("terms", terms, f"give {flag(kind)} fewer")
            for labels in list(product(*options))[skip:]:
                if (name := ":".join(labels)) in ("Intercept", *matrix):
                    raise InputError(f"two terms would be called {name!r}; rename that column")
                matrix[name] = reduce(np.multiply, map(getitem, options, labels))
    return Design(formulas, matrices)


def _find_levels(factors: list[Factor], rows: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """The levels of each column that has them, with the reference first."""
    levels = {}
    for name in dict.fromkeys(each.text for each in factors if each.text == each.tree):
        column, uses = rows[find_column(rows, name)], [x for x in factors if x.text == name]
        as_levels = {each.categorical or is_text(column) for each in uses}
        if len(as_levels) > 1:
            raise InputError(
                f"{name!r} is used both as levels and as numbers; write C({name}) "
                f"for the levels and I({name}) for the numbers"
            )
        if not any(as_levels):
            continue
        _, seen = columns.categories(column)
        at_most("terms", len(seen) - 1, f"if {name!r} names subjects, give it as --group")
        given = {spelling.label(each.reference) for each in uses if each.reference} or {seen[0]}
        if len(given) > 1 or given.isdisjoint(seen):
            raise InputError(
                f"{name!r} has one reference among its levels {listing(seen)}, "
                f"not {listing(sorted(given))}"
            )
        if len(seen) == 1:
            raise InputError(f"{name!r} is {listing(seen)} in every row; remove it")
        levels[name] = tuple(dict.fromkeys([*given, *seen]))
    return levels


def among_levels(column: pd.Series, levels: tuple[str, ...]) -> Indices:
    """Each row's place among fitted levels, which a spreadsheet may have turned into TRUE."""
    codes, seen = columns.categories(column)
    spelled = folded if len(set(map(folded, levels))) == len(levels) else spelling.tidy
    places = pd.Index(map(spelled, levels)).get_indexer([*map(spelled, seen)])[codes]
    cause = f"a level that the fitted rows never had; theirs are {listing(levels)}"
    columns.refuse(column, places < 0, cause)
    return places
