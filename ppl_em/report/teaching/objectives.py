"""What a worked step raises: the Q function, and with it the log-likelihood."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from ppl_em.report.document import Block, Heading, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.teaching.notation import Notation, indexed, items
from ppl_em.report.teaching.numerals import fill, from_logs, logarithm
from ppl_em.teaching.worked import MOST_ROWS


def q_function(notation: Notation) -> Iterator[Block]:
    step, cells, words = notation.step, notation.cells, notation.words
    term = notation.formulas.q_function
    yield Heading("The Q function")
    yield prose(
        f"$Q$ is the log-likelihood that we would have if each {words.observation}'s "
        f"{words.component} were known, averaged over the responsibilities. These now stay as "
        r"they are, and the parameters $\theta$ are the unknowns."
    )
    yield Math(r"Q(\theta) = \sum_i n_i \sum_k r_{ik} \cdot \log a_{ik}(\theta)")
    if not term:
        return
    yield prose(
        f"Gather the terms of each {words.component}, and the data enter only through the totals "
        r"above. $Q$ is a constant $C$, which does not depend on $\theta$, plus a term for each "
        f"{words.component}:"
    )
    weight = r"<N> \cdot \log <weights> + "
    general = weight + (rf"\sum_j \left[{term}\right]" if notation.itemised else term)
    for k in notation.indices:
        yield Math(
            f"{indexed('Q', 0, k)} = {fill(general, notation.symbols(k))}".replace("+ -", "-")
        )
    if not notation.answers:
        return
    yield prose(
        f"With the totals put in, $C = {logarithm(float(cells.counts @ cells.log_constant))}$ and"
    )
    first = items(step.before[notation.parameters[1].name])[0]
    more = r" + \cdots" if notation.itemised and notation.mixture.columns[1:] else ""
    for k in notation.components:
        blanks = notation.numerals(step.before, k, first) | notation.names(k, first)
        yield Math(f"Q_{{{k + 1}}} = {fill(weight + term, blanks)}{more}".replace("+ -", "-"))


def log_likelihood(notation: Notation) -> Iterator[Block]:
    step, counts = notation.step, notation.cells.counts
    kind = "chance" if notation.mixture.family.discrete else "density"
    yield Heading("The log-likelihood, before and after")
    yield prose(
        f"The {kind} $P_i$ of line $i$ is the sum of its $a_{{ik}}$ over the "
        f"{notation.words.components}. Logarithms are natural ones."
    )
    yield Math(r"\ell = \sum_i n_i \cdot \log P_i")
    if not np.isnan(step.objectives[-1]):
        opening = "After the step, find each $a_{ik}$ again from the new values. For"
        yield from notation.worked_line(opening, step.after)

    joint = np.array([step.log_joint(step.before), step.log_joint(step.after)])
    priors = np.array([step.log_prior(step.before), step.log_prior(step.after)])
    logs = logsumexp(joint, axis=1)  # (2, cell)
    header: list[Span] = [Math("i"), Math("n_i")]
    rows: list[list[Span]] = [[str(number), f"{size:,.0f}"] for number, _, size in notation.lines]
    for when, own in zip(["before", "after"], logs, strict=True):
        header += [Math(rf"P_i \text{{ {when}}}"), Math(r"n_i \cdot \log P_i")]
        write = from_logs(own[notation.shown])
        for row, (_, cell, size) in zip(rows, notation.lines, strict=True):
            row += map(notation.answer, [write(own[cell]), logarithm(size * own[cell])])
    sums = {"all lines" if len(counts) > MOST_ROWS else "sum": logs @ counts}
    if step.use_prior:
        sums |= {"log prior": priors, "log posterior": logs @ counts + priors}
    for label, pair in sums.items():
        old, new = (notation.answer(logarithm(value)) for value in pair)
        rows.append([label, "", "", old, "", new])
    yield notation.table(header, rows)

    old, new = map(logarithm, (joint * step.shares).sum(axis=1) @ counts + priors)
    yield notation.verdict(
        "log posterior" if step.use_prior else "log-likelihood",
        f"It had to reach ${logarithm(step.objectives[1])}$, since it gains at least as much as "
        f"{notation.maximised}, which the M-step took from ${old}$ to ${new}$.",
    )
