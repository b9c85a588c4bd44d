"""A result as plain text: what `compare` and `em` print, and what `print(result)` does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from ppl_em.comparison.ladder import differences
from ppl_em.comparison.result import Result
from ppl_em.comparison.rows import as_fitted
from ppl_em.data.observations import Source
from ppl_em.em.result import Fit
from ppl_em.model.uncertainty import PROFILE
from ppl_em.phrases import counted, number
from ppl_em.printing import GAP, WIDTH, aligned, printable, width, wrapped
from ppl_em.report import classes, table, tables
from ppl_em.report.answers import answers, distributions, points, samplers
from ppl_em.report.ladder import rungs
from ppl_em.report.tables import Group, Table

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
    if not details and len(estimates.names) > MOST_ROWS:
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
    symbols = [meaning + name[: name.find("[") + 1] for name, meaning in whole.names]
    places = defaultdict[str, Iterator[int]](count)
    kept = np.sort(np.argsort([next(places[x]) for x in symbols], kind="stable")[:MOST_ROWS])
    groups = [
        replace(group, columns={key: [x[at] for at in kept] for key, x in group.columns.items()})
        for group in whole.groups
    ]
    note = f"These are {MOST_ROWS} of the {len(symbols):,} rows; --details has the rest."
    return Table(groups, [whole.names[at] for at in kept], [note, *whole.notes])


def _sentences(*texts: str) -> str:
    return "\n".join(wrapped(text) for text in texts if text)


def _grouped(whole: Table) -> str:
    """The table in as few blocks as fit the line, and its notes."""
    names = min(max(width(name) for name, _ in whole.names) + len(GAP), NAME_WIDTH)
    for most in range(len(whole.groups), 0, -1):
        blocks = [(block, _numbers(block)) for block in whole.blocks(most)]
        if all(names + width(line) <= WIDTH for _, lines in blocks for line in lines):
            break
    text = "\n\n".join("\n".join(_named(block, lines)) for block, lines in blocks)
    return "\n".join(filter(None, [text, _sentences(" ".join(whole.notes))]))


def _numbers(block: Table) -> list[str]:
    """Two lines of headings, and then the rows, all without their names."""
    columns = []
    for group in block.groups:
        cells = [*zip(*group.columns.values(), strict=True)][: len(block.rows)]
        lines = aligned([[*group.columns], *cells], names=0)
        size = max(map(width, lines))  # a blank last cell leaves its line short
        rule = f" {'─' * (size - width(group.label) - 1)}" if len(group.columns) > 1 else ""
        columns.append([group.label + rule, *(x + " " * (size - width(x)) for x in lines)])
    return aligned([["", *row] for row in zip(*columns, strict=True)])


def _named(block: Table, lines: list[str]) -> Iterator[str]:
    """Rows stand under their meaning."""
    labels = [GAP + printable(name) for name, _, _ in block.rows]
    room = WIDTH - max(map(width, lines))
    size = max((width(each) for each in labels if width(each) <= room), default=0)
    yield from (" " * size + line for line in lines[:2])
    above = ""
    for label, (_, meaning, _), line in zip(labels, block.rows, lines[2:], strict=True):
        if meaning != above:
            yield wrapped(above := meaning)
        if width(label) > size:
            yield label
            label = ""
        yield label + " " * (size - width(label)) + line


def _scores(result: Result) -> str:
    fit = result.estimate
    text = f"Log-likelihood {fit.log_likelihood:z.6f}"
    if (scores := result.criteria) and fit is result.mle and fit.is_best_maximum:
        size = counted(int(scores["parameters"]), "parameter")
        text += f" with {size}; AIC {scores['aic']:z.2f}, BIC {scores['bic']:z.2f}"
    return f"{text}."


def _details(result: Result) -> Iterator[str]:
    yield _sentences(*_search(result))
    yield _grouped(_as_fitted(result))
    for each in samplers(result):
        yield _sentences(f"{each.look.label}: {each.answer.verdict}.")
        yield _grouped(tables.diagnostics(result, each))
    yield _sentences(classes.patterns(result) or "")
    others = classes.pair_residuals(result), classes.average_membership(result)
    yield from map(_plain, filter(None, [*others, rungs(result)]))
    if result.pulls:
        yield _grouped(_other_priors(result))


def _plain(own: table.Table) -> str:
    return "\n".join([*aligned([own.headings, *own.rows], own.names), wrapped(own.note)])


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
        yield f"The check of fit gives p = {number(result.predictions.misfit, digits=2)}."


def _as_fitted(result: Result) -> Table:
    """The model's own parameters, with their errors and every other kind of interval."""
    found = [as_fitted(result, int(at)) for at in np.flatnonzero(result.mixture.listed)]
    groups = []
    for each in answers(result):
        columns = {"value": [row.write(row.numbers[each.name][0]) for row in found]}
        for key in ("se", "sd", "corrected_sd"):
            if np.isfinite(errors := each.columns.get(key, np.array(np.nan))).any():
                heading = "SE" if key == "se" else key.replace("_", " ")
                columns[heading] = [number(errors[row.place], digits=2) for row in found]
        groups.append(Group(each.look.label, columns))
    if result.exact and result.exact not in result.fits.values():
        means = [row.write(result.exact.mean[row.place]) for row in found]
        groups.append(Group("Exact", {"mean": means}))
    for spread in filter(None, (each.answer.uncertainty for each in points(result))):
        for kind, it in spread.intervals.items():
            if kind != PROFILE and not all(it.withheld):
                spans = [tables.span(x.write, it.lower[x.place], it.upper[x.place]) for x in found]
                groups.append(Group(kind, {tables.INTERVAL: spans}))
    return Table(groups, [(row.name, "") for row in found], [])


def _other_priors(result: Result) -> Table:
    found = [as_fitted(result, int(at)) for at in np.flatnonzero(result.mixture.listed)]
    groups, notes = [], []
    for pull in result.pulls:
        columns = {
            heading: [row.write(values[row.place]) for row in found]
            for heading, values in (("MAP", pull.map), ("mean", pull.mean))
        }
        groups.append(Group(f"{pull.name} prior", columns))
        priors = "; ".join(f"{name} ~ {prior}" for name, prior in pull.prior.items())
        rough = "" if pull.reliable else ", and its means are rough"
        notes.append(f"The {pull.name} prior is {priors}{rough}.")
    return Table(groups, [(row.name, "") for row in found], notes)
