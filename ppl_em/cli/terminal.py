"""Results as tables and sentences on a terminal."""

from collections.abc import Iterable, Sequence

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ppl_em.analysis.choose import Choice
from ppl_em.analysis.phrases import counted, listing, number
from ppl_em.analysis.results import Analysis
from ppl_em.analysis.uncertainty import BOOTSTRAPS, PROFILE, Intervals
from ppl_em.cli.text import printable
from ppl_em.data.examples import EXAMPLES
from ppl_em.data.observations import Data
from ppl_em.em.driver import DEGENERATE
from ppl_em.em.result import Fit

MOST_TRACED_CELLS = 25


def say(text: str = "", style: str = "") -> None:
    """Print text as it is: never as markup, and wrapped only on a terminal."""
    console = Console()
    console.print(Text(printable(text), style), soft_wrap=not console.is_terminal)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table at its natural width, so that no number is ever cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="right" if place else "left")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=10_000).print(table)


def _show_source(data: Data) -> None:
    say(data.source.name, "bold")
    say(" ".join([data.source.credit, *data.source.notes]).strip(), "dim")
    say()


def show_result(analysis: Analysis, trace: bool = False) -> None:
    _show_source(analysis.data)
    fit = analysis.estimate
    assert isinstance(fit, Fit)
    if trace:
        _show_trace(fit)
    say(" ".join(analysis.explanation))
    say()
    _show_estimates(analysis)
    say()
    for line in _footnotes(analysis, fit):
        say(line, "dim")
    say()
    # The opening has already said what cannot be known.
    for finding in analysis.findings:
        told = finding.message in analysis.explanation
        say(f"[{finding.code}] {'See above.' if told else finding.message}", "yellow")
        say(f"  {finding.advice}")
    if not analysis.findings:
        say("No findings.")


def _show_estimates(analysis: Analysis) -> None:
    table = analysis.summary()
    scale = table.get("sd", table.get("mle_se"))
    precisions = np.full(len(table), np.nan) if scale is None else scale.to_numpy()

    def values(column: Iterable[float]) -> list[str]:
        return [number(value, each, 4) for value, each in zip(column, precisions, strict=True)]

    def spans(lower: Iterable[float], upper: Iterable[float]) -> list[str]:
        return [
            "–" if not low < high else f"{number(low, high - low)} to {number(high, high - low)}"
            for low, high in zip(lower, upper, strict=True)
        ]

    columns = [("", list(table.index))]
    if analysis.uncertainty:
        columns.append(("MLE", values(table["mle"])))
        if not analysis.draws:
            columns.append(("SE", [number(error, digits=2) for error in table["mle_se"]]))
        columns.append(("95% interval", spans(table["mle_lower"], table["mle_upper"])))
        for method in BOOTSTRAPS if not analysis.draws else ():
            if found := analysis.uncertainty.intervals.get(method):
                columns.append((method, spans(found.lower, found.upper)))
    if analysis.map:
        columns.append(("MAP", values(table["map"])))
    if analysis.draws:
        columns.append(("Posterior", values(table["mean"])))
        columns.append(("95% credible", spans(table["lower"], table["upper"])))
    elif analysis.laplace:
        columns.append(("95% Laplace", spans(analysis.laplace.lower, analysis.laplace.upper)))
    if analysis.exact:
        columns.append(("Exact", values(table["exact_mean"])))
    show_table([name for name, _ in columns], zip(*(cells for _, cells in columns), strict=True))


def _footnotes(analysis: Analysis, fit: Fit) -> list[str]:
    best = fit.optima[0].starts if fit.optima else 0
    reached = f"; {best} of {len(fit.starts)} starts reached it" if len(fit.starts) > 1 else ""
    lines = [
        f"Log-likelihood {fit.log_likelihood:.6f} after {counted(fit.steps, 'EM step')}{reached}."
    ]
    if spikes := sum(start.stop == DEGENERATE for start in fit.starts):
        lines.append(f"{counted(spikes, 'start')} ended on a spike, which is no estimate.")
    if spread := analysis.uncertainty:
        if not all(spread.intervals[PROFILE].withheld):
            lines.append("The MLE's intervals are from the profile likelihood.")
        elif not all(spread.default.withheld[:-1]):
            lines.append("The MLE's intervals are Wald's: profiling is slow at this size.")
        if 0.01 < spread.missing_fraction < 1:
            lines.append(
                f"Hidden labels lose up to {spread.missing_fraction:.2%} of the information, so "
                "plain EM takes about "
                f"{number(spread.predicted_steps, digits=2)} steps for each digit."
            )
    if intervals := (spread.default if spread else analysis.laplace):
        lines += _withheld(analysis, intervals)
    if analysis.map or analysis.draws:
        priors = [f"{name} ~ {prior}" for name, prior in analysis.mixture.describe_prior().items()]
        lines.append(f"Prior: {'; '.join(priors)}.")
    if analysis.exact:
        lines.append(f"Exact log evidence {analysis.exact.log_evidence:.6f}.")
    return lines


def _withheld(analysis: Analysis, intervals: Intervals) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for name, reason in zip(analysis.mixture.quantities, intervals.withheld, strict=True):
        if reason:
            reasons.setdefault(reason, []).append(name)
    return [f"No interval for {listing(names)}: {reason}." for reason, names in reasons.items()]


def _show_trace(fit: Fit) -> None:
    mixture, cells = fit.model.mixture, fit.model.cells
    shown = cells.values[:MOST_TRACED_CELLS]
    described = [
        "/".join(f"{value:.12g}" for value in row)
        + (f" (known: {label + 1})" if label >= 0 else "")
        for row, label in zip(shown, cells.labels, strict=False)
    ]

    def joined(values: np.ndarray) -> str:
        return "  ".join(f"{value:.6f}" for value in np.ravel(values))

    # Plain lines, since a trace can run to thousands of steps.
    lines = []
    for step in fit.trace:
        lines.append(f"step {step.number}   log-likelihood {step.log_likelihood:.6f}")
        rows = {name: joined(value) for name, value in step.params.items()}
        for name, row in zip(described, step.responsibilities, strict=False):
            rows[f"responsibilities of {name}"] = joined(row)
        rows[f"expected {mixture.family.words.observation}s"] = joined(step.sizes)
        rows |= {f"expected {name}": joined(value) for name, value in step.totals.items()}
        width = max(map(len, rows))
        lines += [f"  {name:{width}}  {row}" for name, row in rows.items()]
    say(
        f"Columns are the {mixture.family.words.components}; cells are "
        f"{'/'.join(mixture.columns)}.",
        "dim",
    )
    if len(cells) > len(shown):
        say(
            f"Responsibilities are shown for {len(shown)} of {len(cells):,} cells; --json has all.",
            "dim",
        )
    print("\n".join(lines), end="\n\n")


def show_choice(data: Data, choice: Choice) -> None:
    _show_source(data)
    formats = {
        "log-lik.": ("log_likelihood", ".2f"),
        "AIC": ("aic", ".1f"),
        "BIC": ("bic", ".1f"),
        "test p": ("lrt_p", ".3f"),
        "LOO elpd": ("elpd_loo", ".1f"),
        "SE": ("elpd_se", ".1f"),
        "log evidence": ("log_evidence", ".2f"),
    }
    rows = [
        [f"{k}{' *' if k == choice.best else ''}"]
        + [
            "–" if np.isnan(row[name]) else format(row[name], form)
            for name, form in formats.values()
        ]
        for k, row in choice.table.iterrows()
    ]
    show_table(["K", *formats], rows)
    say()
    say(
        "Lower AIC and BIC are better, and higher elpd and evidence. The "
        "test is of K against K − 1.",
        "dim",
    )
    for k, note in choice.table["note"].items():
        if note:
            say(f"K = {k}: {note}.", "dim")
    say()
    say(choice.reason)


def show_examples() -> None:
    for name, example in EXAMPLES.items():
        say(f"{name} ({example.family})", "bold")
        say(f"  {example.description}")
        say(f"  {example.credit}", "dim")
