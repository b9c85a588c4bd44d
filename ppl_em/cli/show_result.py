"""What `compare` and `em` print."""

from itertools import compress

import numpy as np
from rich.cells import cell_len

from ppl_em.cli.terminal import say, show_source, show_table
from ppl_em.comparison.effects import effects
from ppl_em.comparison.ladder import differences
from ppl_em.comparison.result import Result
from ppl_em.em.result import Fit
from ppl_em.methods import DEFAULT
from ppl_em.model.uncertainty import PROFILE, Intervals
from ppl_em.phrases import counted, number
from ppl_em.report import classes, tables
from ppl_em.report.answers import points
from ppl_em.report.effects import effect_table
from ppl_em.report.ladder import rungs

MOST_TRACED_ROWS = 25
WIDTH = 100  # that a table of many methods keeps within


def show_result(result: Result, trace: bool = False) -> None:
    show_source(result.data)
    fit = result.estimate
    if trace:
        _show_trace(fit)
    for sentence in result.explanation:
        say(sentence)
    say()
    notes = _show_estimates(result)
    _show_other_intervals(result)
    for line in notes + _footnotes(result, fit):
        say(line, "dim")
    say()
    _show_effects(result)
    _show_classes(result)
    _show_ladder(result)
    # The opening has already said what cannot be known.
    for finding in result.findings:
        told = finding.message in result.explanation
        say(f"[{finding.code}] {'See above.' if told else finding.message}", "yellow")
        say(f"  {finding.advice}")
    if not result.findings:
        say("No findings.")


def _show_effects(result: Result) -> None:
    """Only ratios, since a change in the mean is the coefficient itself."""
    if any(each.is_ratio for each in effects(result.mixture)) and (table := effect_table(result)):
        show_table(table.header, table.rows, table.names)
        say(table.note, "dim")
        say()


def _show_ladder(result: Result) -> None:
    if table := rungs(result, answers=0):  # the answers are in the table above
        show_table(table.header, table.rows, table.names)
        say(table.note, "dim")
        say()
        for sentences in differences(result):
            say(sentences)
        say()


def _lines(table: tables.Table) -> list[list[str]]:
    """The header and the rows. Each method's name heads its first column."""
    header = [""]
    for group in table.groups:
        _, *others = group.columns
        header += [group.label, *(name.replace("exact mean", "Exact") for name in others)]
    return [header, *([name, *cells] for name, _, cells in table.rows)]


def _width(lines: list[list[str]]) -> int:
    return sum(max(map(cell_len, column)) + 2 for column in zip(*lines, strict=True))


def _show_estimates(result: Result) -> list[str]:
    """Print the report's table, in as few blocks as fit, and return its notes."""
    table = tables.estimates(result)
    for most in range(len(table.groups), 0, -1):
        blocks = [_lines(block) for block in table.blocks(most)]
        if set(result.fits) <= set(DEFAULT) or max(map(_width, blocks)) <= WIDTH:
            break
    for header, *rows in blocks:
        show_table(header, rows)
        say()
    return table.notes


def _show_other_intervals(result: Result) -> None:
    """Standard errors, and each kind of interval that the main table leaves out."""
    spreads = [*filter(None, (each.answer.uncertainty for each in points(result)))]
    if not (spread := result.uncertainty) or np.isnan(spread.standard_errors).all():
        return
    methods: dict[str, Intervals] = {}
    for own in spreads:
        methods |= {
            name: it for name, it in own.intervals.items() if name not in (PROFILE, *methods)
        }
    columns = [[number(error, digits=2) for error in spread.standard_errors]]
    writers = tables.row_writers(result)
    for each in methods.values():
        ends = zip(writers, each.lower, each.upper, strict=True)
        columns.append([f"{write(a)} to {write(b)}" if a < b else "–" for write, a, b in ends])
    short = [
        name.replace("nonparametric", "nonpar.")
        .replace("parametric", "par.")
        .replace("bootstrap", "boot.")
        for name in methods
    ]
    every = zip(result.mixture.quantities, *columns, strict=True)
    rows = [*compress(every, result.mixture.listed)][: tables.MOST_ROWS]
    show_table(["", "SE", *short], rows)
    say()


def _show_classes(result: Result) -> None:
    if sentence := classes.patterns(result):
        say(sentence)
        say()
    for table in filter(
        None, [classes.pair_residuals(result, 5), classes.average_membership(result)]
    ):
        show_table(table.header, table.rows)
        say(table.note, "dim")
        say()


def _footnotes(result: Result, fit: Fit) -> list[str]:
    best = fit.optima[0].starts if fit.optima and fit.converged else 0
    reached = f"; {best} of {len(fit.starts)} starts reached it" if len(fit.starts) > 1 else ""
    lines = [
        f"Log-likelihood {fit.log_likelihood:.6f} after {counted(fit.steps, 'EM step')}{reached}."
    ]
    if spikes := fit.spikes:
        lines.append(f"{counted(spikes, 'start')} ended on a spike, which is no estimate.")
    if (spread := result.uncertainty) and 0.01 < spread.missing_fraction < 1:
        lines.append(
            f"Hidden labels lose up to {spread.missing_fraction:.2%} of the information, so "
            f"plain EM takes about {number(spread.predicted_steps, digits=2)} steps a digit."
        )
    if result.uses_prior:
        priors = [f"{name} ~ {prior}" for name, prior in result.mixture.describe_prior().items()]
        lines.append(f"Prior: {'; '.join(priors)}.")
    if result.exact:
        lines.append(f"Exact log evidence {result.exact.log_evidence:.6f}.")
    return lines


def _show_trace(fit: Fit) -> None:
    mixture, data = fit.model.mixture, fit.model.data
    shown = mixture.cells(data, keep_empty=True).subset(data.row_cells[:MOST_TRACED_ROWS])
    described = [
        f"row {place}, "
        + "/".join(f"{value:.12g}" for value in row)
        + (f" (known: {label + 1})" if label >= 0 else "")
        for place, (row, label) in enumerate(zip(shown.values, shown.labels, strict=True), 1)
    ]

    def joined(values: np.ndarray) -> str:
        return "  ".join(f"{value:.6f}" for value in np.ravel(values))

    # Plain lines, since a trace can run to thousands of steps.
    lines = []
    for step in fit.trace:
        lines.append(f"step {step.number}   log-likelihood {step.log_likelihood:.6f}")
        values = zip(mixture.quantities, mixture.packing.pack(step.params), strict=False)
        named = dict(values) if mixture.symbols else step.params
        rows = {name: joined(value) for name, value in named.items()}
        for name, row in zip(described, step.responsibilities, strict=False):
            rows[f"responsibilities of {name}"] = joined(row)
        rows[f"expected {mixture.family.words.observations}"] = joined(step.sizes)
        rows |= {f"expected {name}": joined(value) for name, value in step.totals.items()}
        width = max(map(len, rows))
        lines += [f"  {name:{width}}  {row}" for name, row in rows.items()]
    say(
        f"Columns are the {mixture.family.words.components}; rows show "
        f"{'/'.join(mixture.column_words)}.",
        "dim",
    )
    if len(data.row_cells) > len(shown):
        say(
            f"Shown are the first {len(shown)} of {len(data.row_cells):,} rows; --json has all.",
            "dim",
        )
    print("\n".join(lines), end="\n\n")
