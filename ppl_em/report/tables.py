"""The table of estimates and the table of diagnostics, as text ready to set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl_em.bayes.draws import Draws
from ppl_em.checks.item_fit import has_many_answers
from ppl_em.comparison.result import SAMPLED, Result
from ppl_em.data.observations import Array
from ppl_em.em.result import Estimate, Fit
from ppl_em.methods.job import Answer
from ppl_em.model.uncertainty import LAPLACE
from ppl_em.phrases import listing, number, sampled
from ppl_em.report import table
from ppl_em.report.answers import Shown, answers, distributions, points, samplers, with_draws
from ppl_em.report.quantities import is_fixed, meanings

MOST_ROWS = 600
Writers = Sequence[Callable[[float], str]]  # one for each row


@dataclass(frozen=True)
class Group:
    """One method's columns. A cell in brackets holds no estimate."""

    label: str
    columns: dict[str, list[str]]  # the cells under each heading
    colour: str = ""


@dataclass(frozen=True)
class Table:
    groups: list[Group]
    names: list[tuple[int, str, str]]  # of each row: its place in the columns, name and meaning
    notes: list[str]

    @property
    def rows(self) -> list[tuple[str, str, list[str]]]:
        """Each one's name, meaning and cells."""
        columns = [cells for group in self.groups for cells in group.columns.values()]
        return [
            (name, meaning, [cells[place] for cells in columns])
            for place, name, meaning in self.names[:MOST_ROWS]
        ]

    def plain(self, title: str) -> table.Table:
        """Without the colours and the meanings, for a file."""
        headings = [(group.label, name) for group in self.groups for name in group.columns]
        rows = [[name, *cells] for name, _, cells in self.rows]
        above, header = zip(*headings, strict=True)
        note = " ".join(self.notes)
        return table.Table(title, ["", *header], rows, note, groups=above)

    def blocks(self, most: int) -> list["Table"]:
        """Tables of at most so many groups, to set one under another."""
        parts = np.array_split(range(len(self.groups)), -(-len(self.groups) // most))
        return [replace(self, groups=[self.groups[at] for at in part]) for part in parts]


def _writer(size: float, precision: float) -> Callable[[float], str]:
    """Writes a row's numbers to the same decimals: three figures, and two of their spread."""
    scales = [(size, 2), (precision, 1)]
    needs = [extra - np.floor(np.log10(each)) for each, extra in scales if 0 < each < np.inf]
    decimals = int(max([*needs, 0]))

    def write(value: float) -> str:
        if not np.isfinite(value) or decimals > 9 or size > 1e12:
            return number(value, precision)
        return f"{value:z,.{decimals}f}".replace("-", "−")

    return write


def row_writers(result: Result) -> Writers:
    """A row's decimals suit its largest number, and the spread that the first draws give it."""
    drawn, peaks = with_draws(result), points(result)
    numbers = [each.centre for each in answers(result)] + [it.columns["upper"] for it in drawn]
    spreads = [it.columns["sd"] for it in (*drawn, *answers(result)) if "sd" in it.columns]
    spreads += [
        it.columns["se"] for it in peaks if "se" in it.columns and it.answer.log_posterior is None
    ]
    sizes = np.fmax.reduce(np.abs(numbers))
    return [*map(_writer, sizes, spreads[0] if spreads else np.nan * sizes)]


def _written(writers: Writers, values: Array) -> list[str]:
    return [write(value) for write, value in zip(writers, values, strict=True)]


def _columns(result: Result, shown: Shown[Answer], writers: Writers) -> dict[str, list[str]]:
    """A method's centre, and its interval if it has one."""
    answer, columns = shown.answer, shown.columns

    def cells(name: str) -> list[str]:
        """Sampled figures stop at their Monte Carlo error. A constant has none."""
        errors = columns.get(SAMPLED.get(name, ""), np.zeros(len(writers)))
        rows = zip(columns[name], errors, _written(writers, columns[name]), strict=True)
        return [sampled(value, error) if error > 0 else text for value, error, text in rows]

    def spans() -> list[str]:
        ends = zip(cells("lower"), cells("upper"), columns["lower"] < columns["upper"], strict=True)
        return [f"{low} to {high}" if varies else "–" for low, high, varies in ends]

    if not isinstance(answer, Estimate):
        spread = {"95% credible": spans()} if "lower" in columns else {"sd": cells("sd")}
        if "corrected_sd" in columns:  # the sd may be far smaller than the row's decimals can show
            own = {"sd": columns["sd"], "corrected sd": columns["corrected_sd"]}
            spread |= {name: [number(x, digits=2) for x in sds] for name, sds in own.items()}
        return {"mean": cells("mean")} | spread
    centre = {"estimate" if answer.log_posterior is None else "mode": cells("value")}
    if not answer.uncertainty:
        return centre
    if LAPLACE in answer.uncertainty.intervals:  # it only stands in for a credible interval
        return centre if result.draws else centre | {"95% Laplace": spans()}
    return centre | {"95% interval": spans()}


def estimates(result: Result) -> Table:
    mixture, fit, writers = result.mixture, result.estimate, row_writers(result)
    # What the data determine is sound even on a ridge, once EM has got there.
    ridge = bool(fit.equivalence) and fit.is_best_maximum and not fit.redundant_components
    known = (ridge | (np.array(mixture.quantities) == "overall")) & fit.identified & fit.converged
    sound = known | is_fixed(mixture)

    def bracketed(cells: list[str]) -> list[str]:
        rows = zip(cells, sound, strict=True)
        return [cell if good or cell == "–" else f"({cell})" for cell, good in rows]

    # An exact posterior that nobody asked for stands beside the first draws, as a check on them.
    check = result.exact if len(distributions(result)) == len(with_draws(result)) else None
    groups, doubted = [], False
    for each in answers(result):
        columns = _columns(result, each, writers)
        centres = [*columns][:1]
        if check and each.answer is result.draws:
            columns["exact mean"] = _written(writers, check.mean)
            centres.append("exact mean")
        if _shares_doubt(result, each.answer):
            columns |= {heading: bracketed(columns[heading]) for heading in centres}
            doubted = True
        groups.append(Group(each.look.label, columns, each.look.colour))

    described = enumerate(
        zip(mixture.quantities, meanings(mixture), is_fixed(mixture), strict=True)
    )
    *names, overall = [
        (at, name, text + ", fixed" * fixed) for at, (name, text, fixed) in described
    ]
    # What is known comes before what is not.
    names, derived = names[: len(mixture.movable)], [overall, *names[len(mixture.movable) :]]
    names = [row for row in names if mixture.listed[row[0]]]
    names = [*derived, *names] if doubted or len(names) > 12 else [*names, *derived]
    if has_many_answers(result.model):  # their average place may mean nothing
        names.sort(key=lambda row: row is overall)
    notes = [f"Numbers in brackets are not estimates: {fit.doubt}."] * doubted
    return Table(groups, names, [*notes, *_notes(result)])


def _shares_doubt(result: Result, answer: Answer) -> bool:
    """Whether a doubt about EM's estimate holds for this answer too."""
    fit = result.estimate
    if not fit.doubt:
        return False
    if "not_identified" in {finding.code for finding in result.findings}:
        return True
    if not isinstance(answer, Estimate):
        return False
    # Under a flat prior the mode is EM's own end point. Any other estimate may be sound.
    same = answer.log_posterior is not None and result.mixture.flat and fit.is_best_maximum
    return same or isinstance(answer, Fit)


def _notes(result: Result) -> Iterator[str]:
    names, chained = result.mixture.quantities, samplers(result)
    for chain in chained:
        if not chain.answer.mixed:
            whose = f" of {chain.look.label}" * (len(with_draws(result)) > 1)
            yield f"The chains{whose} did not settle, so the sampled posterior may be wrong."
    for each in with_draws(result):
        if lost := [x.name for x in result.mixture.derived if np.isnan(each.centre[x.place])]:
            yield f"{each.look.label} gives no {listing(lost)}: in some draws it is not finite."
    if rough := [each.look.label for each in with_draws(result) if each.answer.approximate]:
        yield f"{listing(rough)} only approximate{'s' * (len(rough) == 1)} the posterior."
    spreads = [(it.look.label, it.answer.uncertainty) for it in points(result)]
    for label, intervals in [(label, it.default) for label, it in spreads if it][:1]:
        if intervals.note and not all(intervals.withheld):
            yield intervals.note
        reasons = dict(zip(names, intervals.withheld, strict=True))
        for why in dict.fromkeys(filter(None, reasons.values())):
            without = listing(name for name in names if reasons[name] == why)
            yield f"No {label} interval for {without}: {why}."
    for name, reason in result.skipped.items():
        yield f"{result.labels[name]} was not run: {reason}."
    if len(names) > MOST_ROWS:
        yield f"Of {len(names):,} rows, {MOST_ROWS} are here; summary.csv has them all."


def diagnostics(result: Result, sampler: Shown[Draws]) -> Table:
    def cells(values: Array, form: str) -> list[str]:
        return ["–" if np.isnan(x) else format(x, form).replace("-", "−") for x in values]

    columns = sampler.columns
    r_hat = {
        "as sampled": cells(sampler.answer.r_hat_unsorted, ".3f"),
        "relabelled": cells(columns["r_hat"], ".3f"),
    }
    precision = {
        "bulk ESS": cells(columns["ess_bulk"], ",.0f"),
        "tail ESS": cells(columns["ess_tail"], ",.0f"),
        "MCSE": [number(each, digits=2) for each in columns["mcse"]],
    }
    groups = [Group("R-hat", r_hat), Group("Precision", precision)]
    notes = [
        "R-hat should be below 1.01 after relabelling: it is near 1 when the chains agree. The "
        "effective sample size (ESS) is how many independent draws they are worth, and should be "
        "above 400 both in the middle (bulk) and in the tails. MCSE, the Monte Carlo standard "
        "error, is how much the mean would vary if the sampler were run again. "
        "Sampled means and limits are printed only to the digits that such errors leave standing."
    ]
    if "error_in_mcse" in columns:
        errors = {"error in MCSEs": cells(columns["error_in_mcse"], "+z.1f")}
        groups.append(Group("Against the exact mean", errors))
        notes.append("A sound sampler is rarely more than 3 MCSEs from the exact mean.")
    names = [(place, name, "") for place, name in enumerate(result.mixture.quantities)]
    names = [row for row in names if result.mixture.listed[row[0]]]
    return Table(groups, names, notes)
