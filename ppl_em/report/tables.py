"""The table of estimates and the table of diagnostics, as text ready to set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.comparison.effects import describe_entangled
from ppl_em.comparison.result import Result
from ppl_em.comparison.rows import Row, has_profiles, rows
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate, Fit
from ppl_em.methods.job import Answer
from ppl_em.model.predictor import INTERCEPT
from ppl_em.phrases import listing, number
from ppl_em.report import table
from ppl_em.report.answers import (
    Shown,
    answers,
    distributions,
    is_fixed,
    points,
    samplers,
    with_draws,
)

MOST_ROWS = 600
INTERVAL = "95% interval"


@dataclass(frozen=True)
class Group:
    """Columns under one heading. A cell in brackets holds no estimate."""

    label: str
    columns: dict[str, list[str]]  # the cells under each heading
    colour: str = ""


@dataclass(frozen=True)
class Table:
    groups: list[Group]
    names: list[tuple[str, str]]  # of each row: its name and its meaning
    notes: list[str]

    @property
    def rows(self) -> list[tuple[str, str, list[str]]]:
        """Each one's name, meaning and cells."""
        columns = [cells for group in self.groups for cells in group.columns.values()]
        return [
            (name, meaning, [cells[at] for cells in columns])
            for at, (name, meaning) in enumerate(self.names[:MOST_ROWS])
        ]

    def plain(self, title: str) -> table.Table:
        """Without the colours, for a file. The note says what the rows mean."""
        headings = [(group.label, name) for group in self.groups for name in group.columns]
        above, header = zip(*headings, strict=True)
        meanings = (f"{_symbol(name)}: {text}." for name, text in self.names if text)
        note = " ".join([*dict.fromkeys(meanings), *self.notes])
        lines = [[name, *cells] for name, _, cells in self.rows]
        return table.Table(title, ["", *header], lines, note, groups=above)

    def blocks(self, most: int) -> list["Table"]:
        """Tables of at most so many groups, to set one under another."""
        parts = np.array_split(range(len(self.groups)), -(-len(self.groups) // most))
        return [replace(self, groups=[self.groups[at] for at in part]) for part in parts]


def _symbol(name: str) -> str:
    """What rows of one meaning have in common. An intercept has a meaning of its own."""
    symbol = name.partition("[")[0]
    return f"{symbol}[{INTERCEPT}]" if f"{INTERCEPT}]" in name else symbol


def span(write: Callable[[float], str], lower: float, upper: float) -> str:
    return f"{write(lower)} to {write(upper)}" if lower < upper else "–"


def estimates(result: Result, *, by_component: bool = True, brief: bool = False) -> Table:
    """A row for each quantity; or for profiles, a column for each component, if that is allowed.

    If `brief`, its notes do not say how the numbers were made.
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
        return replace(_by_component(result, found), notes=notes)
    groups = []
    for each in answers(result):
        centres = [_centre(result, each, row) for row in found]
        columns = {"value" if each.is_point else "mean": centres}
        spans = [span(row.write, *row.numbers[each.name][1:]) for row in found]
        if _has_interval(result, each) and set(spans) != {"–"}:
            columns[INTERVAL] = spans
        groups.append(Group(each.look.label, columns, each.look.colour))
    fixed = is_fixed(result.mixture)
    names = [(f"{x.name} (fixed)" if fixed[x.place] else x.name, x.meaning) for x in found]
    return Table(groups, names, notes)


def _suits_columns(result: Result) -> bool:
    """Derived and fixed values need rows of their own."""
    mixture = result.mixture
    plain = not (mixture.derived or mixture.fixed or mixture.symbols)
    return has_profiles(mixture) and mixture.components > 1 and plain


def _by_component(result: Result, found: list[Row]) -> Table:
    """A group for each method; or for one method, a group for each component, with intervals."""
    mixture, shown = result.mixture, answers(result)
    lines: dict[tuple[str, str], dict[int, Row]] = {}
    for row in found:
        owners = range(mixture.components) if row.component is None else [row.component]
        lines.setdefault((row.within, row.meaning), {}).update(dict.fromkeys(owners, row))

    def column(k: int, cell: Callable[[Row], str]) -> list[str]:
        return [cell(line[k]) if k in line else "" for line in lines.values()]

    def centres(each: Shown[Answer], k: int) -> list[str]:
        return column(k, lambda row: _centre(result, each, row))

    groups = []
    if len(shown) == 1:
        only = shown[0]
        for k, name in enumerate(mixture.names):
            spans = column(k, lambda row: span(row.write, *row.numbers[only.name][1:]))
            columns = {only.look.label: centres(only, k), INTERVAL: spans}
            groups.append(Group(f"{mixture.family.words.component} {name}", columns))
    else:
        for each in shown:
            columns = {name: centres(each, k) for k, name in enumerate(mixture.names)}
            groups.append(Group(each.key.label, columns, each.look.colour))
    return Table(groups, [*lines], [])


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
    if len(found) > MOST_ROWS:
        yield f"Of {len(found):,} rows, {MOST_ROWS} are here; summary.csv has them all."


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


def diagnostics(result: Result, sampler: Shown[Draws]) -> Table:
    places = np.flatnonzero(result.mixture.listed)

    def cells(values: Array, form: str) -> list[str]:
        return ["–" if np.isnan(x) else format(x, form).replace("-", "−") for x in values[places]]

    columns = sampler.columns
    r_hat = {
        "as sampled": cells(sampler.answer.r_hat_unsorted, ".3f"),
        "relabelled": cells(columns["r_hat"], ".3f"),
    }
    precision = {
        "bulk ESS": cells(columns["ess_bulk"], ",.0f"),
        "tail ESS": cells(columns["ess_tail"], ",.0f"),
        "MCSE": [number(each, digits=2) for each in columns["mcse"][places]],
    }
    groups = [Group("R-hat", r_hat), Group("Precision", precision)]
    notes = [
        "R-hat is near 1 when the chains agree, and should be below 1.01 after relabelling. The "
        "effective sample size (ESS) is how many independent draws they are worth, and should be "
        "above 400. The Monte Carlo standard error (MCSE) is how much the mean would vary if the "
        "sampler were run again."
    ]
    if "error_in_mcse" in columns:
        errors = {"error in MCSEs": cells(columns["error_in_mcse"], "+z.1f")}
        groups.append(Group("Against the exact mean", errors))
        notes.append("A sound sampler is rarely more than 3 MCSEs from the exact mean.")
    return Table(groups, [(result.mixture.quantities[at], "") for at in places], notes)
