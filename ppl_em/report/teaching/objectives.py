"""What a worked step raises: the Q function, and with it the log-likelihood."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from ppl_em.report.document import Block, Heading, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.teaching.notation import Notation
from ppl_em.report.teaching.numerals import decimal, fill, from_logs
from ppl_em.teaching.bounds import IMPOSSIBLE


def q_function(notation: Notation) -> Iterator[Block]:
    step, family = notation.step, notation.mixture.family
    words, term = notation.words, family.formulas.q_function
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
    weight = r"<N> \cdot \log <weights>"
    whole = rf"\sum_j \left[{term}\right]" if notation.itemised else term
    for k in notation.indices:
        yield Math(
            f"Q_{{{'k' if k is None else k + 1}}} = {_sum(weight, whole, notation.symbols(k))}"
        )
    if not notation.answers:
        return
    yield prose(f"With the totals put in, $C = {_logarithm(step.q_values[2])}$ and")
    first = notation.items(step.before[family.parameters[0].name])[0]
    for k in notation.components:
        blanks = notation.numerals(step.before, k, first) | notation.names(k, first)
        more = r" + \cdots" if notation.itemised and len(notation.mixture.columns) > 1 else ""
        yield Math(f"Q_{{{k + 1}}} = {_sum(weight, term, blanks)}{more}")


def _sum(first: str, second: str, blanks: dict[str, str]) -> str:
    return fill(f"{first} {'' if second.startswith('-') else '+ '}{second}", blanks)


def log_likelihood(notation: Notation) -> Iterator[Block]:
    step, cells = notation.step, notation.step.model.cells
    words = notation.words
    kind = "chance" if notation.mixture.family.discrete else "density"
    spike = bool(np.isnan(step.objectives[2]))
    yield Heading("The log-likelihood, before and after")
    yield prose(
        f"The {kind} $P_i$ of line $i$ is the sum of its $a_{{ik}}$ over the {words.components}. "
        "Logarithms are natural ones."
    )
    yield Math(r"\ell = \sum_i n_i \cdot \log P_i")
    if not spike:
        opening = "After the step, find each $a_{ik}$ again from the new values. For line"
        yield from notation.worked_line(f"{opening} {notation.doubtful_line.number}:", after=True)

    logs = logsumexp([step.log_joint, step.log_joint_after], axis=-1)  # (2, line)
    writers = [from_logs(each) for each in logs]
    term = Math(r"n_i \cdot \log P_i")
    before, after = (Math(rf"P_i \text{{ {when}}}") for when in ("before", "after"))
    rows: list[list[Span]] = [[Math("i"), Math("n_i"), before, term, after, term]]
    for number, place, _, size in notation.lines:
        rows.append([str(number), f"{size:,.0f}"])
        for write, value in zip(writers, logs[:, place], strict=True):
            rows[-1] += map(notation.answer, [write(value), _logarithm(size * value)])
    objectives = step.objectives[[0, 2]]
    sums = {"sum" if len(step.lines) == len(cells) else "all lines": objectives - step.log_priors}
    if step.use_prior:
        sums |= {"log prior": step.log_priors, "log posterior": objectives}
    for label, pair in sums.items():
        old, new = (notation.answer(_logarithm(value)) for value in pair)
        rows.append([label, "", "", old, "", new])
    yield notation.table(rows)
    yield prose(_verdict(notation, spike))


def _verdict(notation: Notation, spike: bool) -> str:
    step = notation.step
    name = "log posterior" if step.use_prior else "log-likelihood"
    if not notation.answers:
        return f"Find the {name} before and after the step. Could it have fallen?"
    before, lifted, after = map(_logarithm, step.objectives)
    if spike:
        return f"The {name} was ${before}$. A spread is now zero: this is a spike, and EM stops."
    old, new = map(_logarithm, step.q_values[:2] + step.log_priors)
    return (
        f"The M-step took {notation.maximised} from ${old}$ to ${new}$. "
        f"The {name} must gain at least as much: it was ${before}$, so it had to reach "
        f"${lifted}$, and it is now ${after}$."
    )


def _logarithm(value: float) -> str:
    value = -np.inf if value < IMPOSSIBLE else value
    return f"{round(value, 4) + 0.0:.4f}" if np.isfinite(value) else decimal(value)
