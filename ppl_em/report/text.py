"""A result as plain text: what `compare` and `em` print, and what `print(result)` does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from ppl_em.checks.fit import p_text
from ppl_em.comparison.ladder import differences
from ppl_em.comparison.result import Result
from ppl_em.data.observations import Source
from ppl_em.em.result import Fit
from ppl_em.phrases import counted, number
from ppl_em.printing import GAP, WIDTH, aligned, printable, width, wrapped
from ppl_em.report import classes, parameter_tables, tables
from ppl_em.report.answers import distributions, samplers
from ppl_em.report.ladder import rungs
from ppl_em.report.table import Table

if TYPE_CHECKING:
    from ppl_em.comparison.choose import Choice
    from ppl_em.comparison.sweep import Sweep

MOST_ROWS = 40  # unless the details are asked for
NAME_WIDTH = 16  # that is kept for the names; a longer one may get a line of its own
ROUTINE = ("label_switching",)  # findings that are no reason for doubt


def as_text(result: Result | Choice | Sweep, *, details: bool = False) -> str:
    """The answer in 80 columns; and with `details`, all that lies behind it."""
    if not isinstance(result, Result):  # then these imports are worth their time
        from ppl_em.report import choice_text, sweep

        if isinstance(result, sweep.Sweep):
            return f"{wrapped(sweep.sweep_title(result))}\n\n{_grouped(sweep.sweep_table(result))}"
        return choice_text.choice_text(result, details)
    source, (fitted, *reasons) = result.data.source, result.explanation
    about = [source.credit] if details else []
    if details or not source.credit:  # how a user's own data were read
        about += source.notes
    heading = fitted if source.name == Source.name else f"{source.name}: {fitted}"

    estimates = tables.estimates(result, by_component=not details, brief=not details)
    if not details and len(estimates.rows) > MOST_ROWS:
        estimates = _shortened(estimates)

    findings = [
        wrapped(f"[{each.code}] {each.message} {each.advice}", indent="  ")
        for each in result.findings
        if details or each.code not in ROUTINE
    ]
    scores = "" if distributions(result) else _scores(result)
    parts = [
        _sentences(heading, " ".join(about)),
        _grouped(estimates),
        _sentences(scores, *reasons, *differences(result)),
        "\n".join(findings) or "No findings.",
        *(_details(result) if details else ()),
    ]
    return "\n\n".join(filter(None, parts))


def _shortened(whole: Table) -> Table:
    """The first rows of each parameter, so that a long one does not crowd out the others."""
    counters, ranks = defaultdict[str, Iterator[int]](count), []
    for (name, *_), meaning in zip(whole.rows, whole.meanings, strict=True):
        ranks.append(next(counters[meaning + str(name).rpartition("[")[0]]))
    note = f"These are {MOST_ROWS} of the {len(ranks):,} rows; --details has the rest. {whole.note}"
    return whole.take(sorted(np.argsort(ranks, kind="stable")[:MOST_ROWS]), note)


def _sentences(*texts: str) -> str:
    return "\n".join(wrapped(text) for text in texts if text)


def _grouped(whole: Table) -> str:
    """The table in as few blocks as fit the line, and its note."""
    names = min(max(width(GAP + str(name)) for name, *_ in whole.rows), NAME_WIDTH)
    blocks = whole.blocks(lambda block: names + max(map(width, _numbers(block))) <= WIDTH)
    text = "\n\n".join("\n".join(_named(block)) for block in blocks)
    return f"{text}\n{wrapped(whole.note)}".rstrip()


def _numbers(block: Table) -> list[str]:
    """Two lines of headings, and then the rows, all without their names."""
    columns = []
    for own in block.spans:
        lines = aligned(([row[at] for at in own] for row in [block.header, *block.rows]), names=0)
        label, size = block.groups[own[0]], width(lines[0])
        rule = f" {'─' * (size - width(label) - 1)}" if len(own) > 1 else ""
        columns.append([label + rule, *(_padded(line, size) for line in lines)])
    return aligned([["", *row] for row in zip(*columns, strict=True)])


def _named(block: Table) -> Iterator[str]:
    """Rows stand under their meaning. A name too long to stand beside its numbers goes above."""
    labels, lines = [GAP + printable(str(name)) for name, *_ in block.rows], _numbers(block)
    room = WIDTH - max(map(width, lines))
    size = max((width(each) for each in labels if width(each) <= room), default=0)
    yield from (" " * size + line for line in lines[:2])
    above = ""
    for label, meaning, line in zip(labels, block.meanings, lines[2:], strict=True):
        if meaning != above:
            yield wrapped(above := meaning)
        if width(label) > size:
            yield wrapped(label, indent=2 * GAP)
            label = ""
        yield _padded(label, size) + line


def _padded(text: str, size: int) -> str:
    return text + " " * (size - width(text))


def _scores(result: Result) -> str:
    fit = result.estimate
    text = f"Log-likelihood {fit.log_likelihood:z.6f}"
    if (scores := result.criteria) and fit is result.mle and fit.is_best_maximum:
        size = counted(int(scores["parameters"]), "parameter")
        text += f" with {size}; AIC {scores['aic']:z.2f}, BIC {scores['bic']:z.2f}"
    return f"{text}."


def _details(result: Result) -> Iterator[str]:
    yield _sentences(*_search(result))
    yield _grouped(parameter_tables.with_errors(result))
    for each in samplers(result):
        yield _sentences(f"{each.look.label}: {each.answer.verdict}.")
        yield _grouped(parameter_tables.sampler_table(result, each))
    yield _sentences(classes.patterns(result) or "")
    for make in (classes.pair_residuals, classes.average_membership, rungs):
        if table := make(result):
            lines = aligned([table.header, *table.rows], table.names)
            yield "\n".join([*lines, wrapped(table.note)])


def _search(result: Result) -> Iterator[str]:
    fit, spread = result.estimate, result.uncertainty
    if distributions(result):
        yield _scores(result)
    if isinstance(fit, Fit):
        yield f"EM took {counted(fit.steps, 'plain step' if fit.plain else 'accelerated step')}."
        if fit.converged and fit.optima and fit.starts[1:]:
            yield f"Of {len(fit.starts)} starts, {fit.optima[0].starts} reached this maximum."
        if fit.spikes:
            yield f"{counted(fit.spikes, 'start')} ended on a spike, which is no estimate."
    if spread and 0.01 < spread.missing_fraction < 1:
        yield (
            f"Hidden labels lose up to {spread.missing_fraction:.2%} of the information, so "
            f"plain EM takes about {number(spread.predicted_steps, digits=2)} steps a digit."
        )
    if result.uses_prior:
        priors = [f"{name} ~ {prior}" for name, prior in result.mixture.describe_prior().items()]
        yield f"Prior: {'; '.join(priors)}."
    if result.exact:
        yield f"Exact log evidence {result.exact.log_evidence:.6f}."
    if result.predictions and result.predictions.misfit is not None:
        yield f"The check of fit gives {p_text(result.predictions.misfit)}."
