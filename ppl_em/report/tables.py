"""The table of estimates, and the notes under it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppl_em.comparison.effects import describe_entangled
from ppl_em.comparison.result import Result
from ppl_em.comparison.rows import Row, has_profiles, rows
from ppl_em.em.result import Estimate, Fit
from ppl_em.methods.job import Answer
from ppl_em.model.predictor import INTERCEPT
from ppl_em.phrases import listing
from ppl_em.report.answers import (
    Shown,
    answers,
    distributions,
    is_fixed,
    points,
    samplers,
    with_draws,
)
from ppl_em.report.table import Table

MOST_ROWS = 600
INTERVAL = "95% interval"


class Group(NamedTuple):
    """Columns under one heading. A cell in brackets holds no estimate."""

    label: str
    columns: dict[str, list[str]]  # the cells under each heading
    colour: str = "initial"


def grouped(groups: list[Group], names: list[tuple[str, str]], notes: Sequence[str] = ()) -> Table:
    """`names` has each row's name and meaning."""
    labels, meanings = zip(*names, strict=True)
    columns = [(each.label, *column) for each in groups for column in each.columns.items()]
    above, header, cells = zip(("", "", labels), *columns, strict=True)
    colours = {each.label: each.colour for each in groups}
    rows = [*zip(*cells, strict=True)]
    return Table(
        "", header, rows, " ".join(notes), groups=above, colours=colours, meanings=meanings
    )


def span(write: Callable[[float], str], lower: float, upper: float) -> str:
    return f"{write(lower)} to {write(upper)}" if lower < upper else "–"


def estimates(result: Result, *, by_component: bool = True, brief: bool = False) -> Table:
    """A row for each quantity; or for profiles, a column for each component, if that is allowed.

    If `brief`, its notes do not say how the numbers were made, and the caller shortens it.
    """
    found = rows(result)
    by_component = by_component and _suits_columns(result)
    notes = [*_cautions(result, found)]
    if by_component and len(result.fits) > 1:
        word = result.mixture.family.words.components
        where = "--details" if brief else "the table of every estimate"
        notes.insert(0, f"The columns are the {word}. For their intervals, see {where}.")
    else:
        notes += [*_withheld(result, found), *([] if brief else _how_made(result, found))]
    if by_component:
        return _by_component(result, found, notes)
    if not brief and len(found) > MOST_ROWS:
        notes.append(f"Of {len(found):,} rows, {MOST_ROWS} are here; summary.csv has them all.")
        found = found[:MOST_ROWS]
    groups = []
    for each in answers(result):
        columns = {"value" if each.is_point else "mean": [_centre(result, each, x) for x in found]}
        spans = [_interval(each, row) for row in found]
        if _has_interval(result, each) and set(spans) != {"–"}:
            columns[INTERVAL] = spans
        groups.append(Group(each.look.label, columns, each.look.colour))
    fixed = is_fixed(result.mixture)
    names = [(f"{x.name} (fixed)" if fixed[x.place] else x.name, x.meaning) for x in found]
    return grouped(groups, names, notes)


def for_a_paper(result: Result) -> Table:
    """Every estimate, with a note that says what the rows mean."""
    table, said = estimates(result, by_component=False), []
    for (name, *_), meaning in zip(table.rows, table.meanings, strict=True):
        symbol, _, index = str(name).partition("[")
        if f"{INTERCEPT}]" in index:  # which has a meaning of its own
            symbol += f"[{INTERCEPT}]"
        if meaning:
            said.append(f"{symbol}: {meaning}.")
    note = " ".join([*dict.fromkeys(said), table.note])
    return replace(table, title="Estimates by each method", note=note)


def _suits_columns(result: Result) -> bool:
    """Derived and fixed values need rows of their own."""
    mixture = result.mixture
    plain = not (mixture.derived or mixture.fixed or mixture.symbols)
    return has_profiles(mixture) and mixture.components > 1 and plain


def _by_component(result: Result, found: list[Row], notes: list[str]) -> Table:
    """A group for each method; or for one method, a group for each component, with intervals."""
    mixture, shown = result.mixture, answers(result)
    lines: dict[tuple[str, str], dict[int | None, Row]] = {}
    for row in found:
        lines.setdefault((row.within, row.meaning), {})[row.component] = row

    groups: dict[str, Group] = {}
    for each in shown:
        for k, name in enumerate(mixture.names):
            own = [line.get(k) or line.get(None) for line in lines.values()]
            centres = [_centre(result, each, row) if row else "" for row in own]
            if len(shown) == 1:
                spans = [_interval(each, row) if row else "" for row in own]
                label = f"{mixture.family.words.component} {name}"
                groups[name] = Group(label, {each.look.label: centres, INTERVAL: spans})
            else:
                group = groups.setdefault(each.name, Group(each.marked.label, {}, each.look.colour))
                group.columns[name] = centres
    return grouped([*groups.values()], [*lines], notes)


def _interval(shown: Shown[Answer], row: Row) -> str:
    return span(row.write, *row.numbers[shown.name][1:])


def _is_mode(answer: Answer) -> bool:
    return isinstance(answer, Estimate) and answer.log_posterior is not None


def _has_interval(result: Result, shown: Shown[Answer]) -> bool:
    """A mode's interval only stands in for the posterior's."""
    return not (_is_mode(shown.answer) and distributions(result))


def _centre(result: Result, shown: Shown[Answer], row: Row) -> str:
    value = row.numbers[shown.name][0]
    doubted = not np.isnan(value) and _is_doubted(result, shown.answer, row.place)
    return f"({row.write(value)})" if doubted else row.write(value)


def _is_doubted(result: Result, answer: Answer, place: int) -> bool:
    """Whether a doubt about EM's estimate holds for this number."""
    mixture, fit = result.mixture, result.estimate
    if not fit.doubt or is_fixed(mixture)[place]:
        return False
    # What the data determine is sound even on a ridge, once EM has got there.
    ridge = bool(fit.equivalence) and fit.is_best_maximum and not fit.redundant_components
    if (ridge or place == len(mixture.quantities) - 1) and fit.identified[place] and fit.converged:
        return False
    if fit.equivalence or isinstance(answer, Fit):
        return True
    # Under a flat prior the mode is EM's own end point. Any other estimate may be sound.
    return _is_mode(answer) and mixture.flat and fit.is_best_maximum


def _cautions(result: Result, found: Sequence[Row]) -> Iterator[str]:
    """What must be known before the numbers are used."""
    fit = result.estimate
    if any(_is_doubted(result, it, row.place) for it in result.fits.values() for row in found):
        yield f"Numbers in brackets are not estimates: {fit.doubt}."
    for chain in samplers(result):
        if not chain.answer.mixed:
            yield f"The numbers under {chain.look.label} may be wrong: its chains did not settle."
    for each in with_draws(result):
        if lost := [x.name for x in result.mixture.derived if np.isnan(each.centre[x.place])]:
            yield f"{each.look.label} gives no {listing(lost)}: in some draws it is not finite."
    if distributions(result) and any(row.is_ratio for row in found):
        yield "For a ratio, the median of the draws stands in place of the mean."
    if entangled := describe_entangled(result.mixture):
        yield entangled


def _withheld(result: Result, found: Sequence[Row]) -> Iterator[str]:
    """Why an interval is missing, unless the brackets have said it."""
    for each in [] if result.estimate.doubt else points(result):
        if not ((spread := each.answer.uncertainty) and _has_interval(result, each)):
            continue
        reasons = {row.name: spread.default.withheld[row.place] for row in found}
        for why in dict.fromkeys(reasons.values()):
            if why not in (None, "fixed"):
                names = listing((name for name in reasons if reasons[name] == why), 1)
                yield f"No {each.look.label} interval for {names}: {why}."


def _how_made(result: Result, found: Sequence[Row]) -> Iterator[str]:
    if any(row.is_ratio for row in found):
        yield "A ratio is for one unit more, or for a level against the reference level."
    if result.mixture.weighting.predictor and result.mixture.family.linear_predictor:
        yield "In overall, the weights are the shares above, not those at the average covariates."
    yield from interval_kinds(result)
    if rough := [each.look.label for each in with_draws(result) if each.answer.approximate]:
        yield f"The posterior is only approximated by {listing(rough)}."


def interval_kinds(result: Result) -> Iterator[str]:
    """A sentence for each point estimate whose intervals are in the table."""
    for each in points(result):
        spread = each.answer.uncertainty
        if spread and _has_interval(result, each) and not all(spread.default.withheld):
            yield spread.default.note or "The interval of the overall chance is Wilson's."
