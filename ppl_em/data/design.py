"""Design matrices: a column for each term of a formula, and for each level of a text column."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import chain, product
from math import prod

import numpy as np
import pandas as pd

from ppl_em.data import columns, spelling
from ppl_em.data.arrays import TOP, Array, Indices
from ppl_em.data.expressions import Factor, Tree, evaluate
from ppl_em.data.formulas import KINDS, LOGICAL, RegressionFormulas, Term, flag
from ppl_em.data.roles import find_column, listing
from ppl_em.data.spelling import Meaning, NumberStyle, quoted
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS

GAPS = spelling.MISSING - {"none", "-"}  # these two are often levels
FEW_DOSES = 5  # so few amounts, such as 10 mg and 20 mg, may well be meant as levels
LARGEST_TERM = 1e100  # so that sums of squares stay finite
_WITH_UNIT = re.compile(r"[-−]?([$€£¥₹]?) ?[-−]?\d[\d.,'’\s]*([^\d]{0,8})")


def is_text(column: pd.Series) -> bool:
    """Mostly numbers are numbers, so that a typing slip is refused and not made a level."""
    if column.dtype == "category" and column.cat.categories.dtype.kind in "iuf":
        return True  # the user made them categories
    if column.dtype.kind in "iuf":
        return False
    # Accounts write a negative number as (5) or 5-, and a dash for none: these are not levels.
    cells = (str(cell).strip().strip("()").rstrip("-") for cell in column.iloc[:TOP].tolist())
    sample = [cell for cell in cells if cell]
    return 2 * sum(map(spelling.is_number, sample)) <= len(sample)


def read_covariates(
    rows: pd.DataFrame,
    formulas: RegressionFormulas,
    style: NumberStyle,
    missing: Collection[Meaning],
) -> pd.DataFrame:
    """The table with its numeric covariates as numbers, and the others checked as levels."""
    roles = {role: [find_column(rows, x) for x in names] for role, names in formulas.roles.items()}
    gaps = {
        name: columns.cells_meaning(rows[name], {*GAPS, *missing})
        for name in chain(*roles.values())
    }
    columns.refuse_gaps(rows, gaps, "but a covariate or a group cannot be missing")
    numbers = {}
    for name in gaps:
        column = rows[name]
        if name in roles.get("group", ()):
            columns.refuse_two_spellings(column, "rename one")
        elif name in roles.get("categories", ()):
            continue
        elif is_text(column):
            as_levels = f"C({name if name.isidentifier() else f'`{name}`'})"
            _refuse_quantity(column, f"or write {as_levels} if each should have one")
            columns.refuse_two_spellings(column, f"write {as_levels}")
        elif column.dtype.kind == "O":
            numbers[name] = columns.numbers(column, style)
    return rows.assign(**numbers) if numbers else rows


def _refuse_quantity(column: pd.Series, otherwise: str) -> None:
    """Dates, and numbers with a unit, are text but are seldom meant as levels."""
    if getattr(column.dtype, "ordered", False):
        return
    texts = [str(cell).strip() for cell in column.drop_duplicates().iloc[:TOP]]
    units = Counter(found.groups() for text in texts if (found := _WITH_UNIT.fullmatch(text)))
    dates = sum(bool(spelling.DATE.fullmatch(text)) for text in texts)
    if (column.dtype.kind in "mM" and len(texts) > 2) or dates > max(2, len(texts) / 2):
        kind, advice = "date or time", "give a column of numbers, such as days since the first"
    elif max(units.values(), default=0) > max(FEW_DOSES, len(texts) / 2):
        kind, advice = "amount", "leave out the unit"
    else:
        return
    raise InputError(
        f"column {quoted(column.name)} holds text such as {quoted(texts[0])}, so each {kind} "
        f"would get a coefficient of its own; {advice}, {otherwise}"
    )


@dataclass(frozen=True, eq=False)
class Design:
    formulas: RegressionFormulas  # with the levels and the moments that were used
    matrices: dict[str, dict[str, Array]]  # for each kind of formula, its columns by name


def design(formulas: RegressionFormulas, rows: pd.DataFrame, *, fitted: bool = False) -> Design:
    """The columns for these rows. If `fitted`, the formulas keep the levels that they have."""
    moments = dict(formulas.moments) if fitted else {}

    def cells(name: str) -> pd.Series:
        return rows[find_column(rows, name)]

    @cache
    def numbers(name: str) -> Array:
        return columns.numbers(cells(name), NumberStyle()).astype(float)

    def mean_and_sd(operand: Tree, values: Array) -> tuple[float, ...]:
        sd = float(np.std(values, ddof=min(np.size(values) - 1, 1)))
        return moments.setdefault(repr(operand), (float(np.mean(values)), sd))

    levels = formulas.levels if fitted else _find_levels(formulas.factors(), cells)

    @cache
    def values(factor: Factor) -> Array:
        """Numbers, or each row's place among the levels."""
        if factor.text in levels:
            return among_levels(cells(factor.text), levels[factor.text])
        found = evaluate(factor.tree, numbers, mean_and_sd)
        cause = f"for which {quoted(factor.text)} is not a finite number of usable size"
        columns.refuse(cells(factor.columns[0]), ~(np.abs(found) < LARGEST_TERM), cause)
        return found

    def parts(factor: Factor, has_reference: bool) -> list[tuple[str, int | None]]:
        """The label of each of a factor's columns, and the level that it marks, if it does."""
        if factor.logical and not has_reference:
            own: tuple[str, ...] = LOGICAL
        elif factor.text in levels:
            own = levels[factor.text]
        else:
            return [(factor.text, None)]
        every = [(f"{factor.text}={level}", place) for place, level in enumerate(own)]
        return [*every[1:]] if has_reference else [*every]

    def expand(term: Term, kind: str) -> dict[str, Array]:
        options = [parts(each, formulas.has_reference(each, term, kind)) for each in term]
        if prod(map(len, options)) > LIMITS["terms"]:
            raise InputError(
                f"{quoted(':'.join(each.text for each in term))} has more than {LIMITS['terms']} "
                "levels; if it names subjects, give it as --group"
            )
        named = {}
        for combination in product(*options):
            labels, places = zip(*combination, strict=True)
            if all(place == 0 for place in places):
                continue  # the intercept stands for the rows that are at every first level
            factors = (
                values(each) if place is None else (values(each) == place).astype(np.int8)
                for each, place in zip(term, places, strict=True)
            )
            named[":".join(labels)] = reduce(np.multiply, factors)
        return named

    matrices: dict[str, dict[str, Array]] = {kind: {} for kind in KINDS}
    for kind, matrix in matrices.items():
        for term in formulas.terms[kind]:
            new = expand(term, kind)
            for name in new.keys() & {"Intercept", *matrix}:
                raise InputError(f"two terms would be called {quoted(name)}; rename that column")
            matrix |= new
            if len(matrix) > LIMITS["terms"]:
                raise InputError(f"{flag(kind)} has more than {LIMITS['terms']} terms")
    return Design(
        formulas if fitted else replace(formulas, levels=levels, moments=moments), matrices
    )


def _find_levels(
    factors: list[Factor], cells: Callable[[str], pd.Series]
) -> dict[str, tuple[str, ...]]:
    """The levels of each column that has them, with the reference first."""
    levels = {}
    for name in dict.fromkeys(each.text for each in factors if each.text == each.tree):
        uses = [each for each in factors if each.text == name]
        if not is_text(cells(name)):
            if not any(each.categorical for each in uses):
                continue
            if not all(each.categorical for each in uses):
                raise InputError(
                    f"{quoted(name)} is used both as levels and as numbers; write C({name}) "
                    f"for the levels and I({name}) for the numbers"
                )
        _, seen = columns.categories(cells(name))
        given = {spelling.label(each.reference) for each in uses if each.reference}
        if len(given) > 1:
            raise InputError(f"{quoted(name)} has one reference, not {listing(sorted(given))}")
        reference = given.pop() if given else seen[0]
        if reference not in seen:
            raise InputError(
                f"{quoted(name)} has no level {quoted(reference)}, only {listing(seen)}"
            )
        if len(seen) == 1:
            raise InputError(f"{quoted(name)} is {quoted(reference)} in every row; remove it")
        levels[name] = (reference, *(each for each in seen if each != reference))
    return levels


def among_levels(column: pd.Series, levels: tuple[str, ...]) -> Indices:
    """Each row's place among fitted levels, which a spreadsheet may have turned into TRUE."""
    codes, seen = columns.categories(column)

    exact = {spelling.tidy(level): place for place, level in enumerate(levels)}
    alike = {spelling.folded(level): place for place, level in enumerate(levels)}
    alike = alike if len(alike) == len(levels) else {}
    places = np.array([exact.get(x, alike.get(spelling.folded(x), -1)) for x in seen])[codes]
    cause = f"a level that the fitted rows never had; theirs are {listing(levels)}"
    columns.refuse(column, places < 0, cause)
    return places
