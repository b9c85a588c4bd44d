"""The marks on a student's steps, as a document."""

from collections.abc import Iterator

from ppl_em.model.symbols import as_latex
from ppl_em.phrases import listing, number
from ppl_em.report.document import Block, Heading, Paragraph
from ppl_em.report.math_text import Math, Span
from ppl_em.report.table import Table
from ppl_em.report.teaching.handout import write
from ppl_em.report.teaching.working import Working
from ppl_em.teaching.marks import Marking
from ppl_em.teaching.steps import LOG_LIKELIHOOD

MOST_MISTAKES = 9  # of one step, that are spelled out


def feedback(marking: Marking, form: str = "text", *, details: bool = False) -> str:
    """The verdict. `details` adds the table as it was read, and the first wrong step's working."""
    blocks = [*_verdict(marking), *(Paragraph([note]) for note in marking.notes)]
    return write([*blocks, *_details(marking)] if details else blocks, form)


def _name(marking: Marking, column: str) -> Span:
    if column == LOG_LIKELIHOOD:
        return "log-likelihood"
    symbol = marking.model.mixture.symbols.get(column)
    return Math(as_latex(symbol)) if symbol else column


def _steps(numbers: list[int]) -> str:
    return f"{'step' if len(numbers) == 1 else 'steps'} {listing(map(str, numbers))}"


def _verdict(marking: Marking) -> Iterator[Block]:
    first, marks = marking.first_wrong, marking.marks
    blank = [mark.step for mark in marks if mark.blanks]
    if first:
        yield Heading(f"Step {first.step} is wrong" if first.step else "The start is wrong")
        sentences: list[Span] = []
        for each in first.mistakes[:MOST_MISTAKES]:
            right = number(each.expected, abs(each.value - each.expected), 4)
            sentences += [
                " ",
                _name(marking, each.name),
                f" should be {right}, not {each.written}.",
            ]
        yield Paragraph(sentences[1:])
        if first.cause:
            yield Paragraph([f"Likely slip: {first.cause.message}."])
        elif first.step:
            yield Paragraph(["None of the usual slips gives this, so check the arithmetic."])
        if later := [mark.step for mark in marks if mark.mistakes and mark is not first]:
            yield Paragraph([f"Also wrong, even from your own row above: {_steps(later)}."])
        elif first is not marks[-1] and not blank:
            yield Paragraph(["Nothing later is wrong, since a slip counts only once."])
    elif blank:
        yield Heading("Nothing is wrong so far, but the table is not finished")
    elif marking.correct:
        yield Heading("Every step is right")
    else:
        yield Heading("EM has run into a spike, and can go no further")
    if blank:
        yield Paragraph([f"Values are missing in {_steps(blank)}."])


def _details(marking: Marking) -> Iterator[Block]:
    names = [_name(marking, column) for column in marking.columns]
    yield Paragraph(["Your table, as it was read:"])
    yield Table("", ["step", *names], [[str(mark.step), *mark.written] for mark in marking.marks])
    if marking.working:
        above = "the start" if marking.working.number == 1 else "your row above it"
        yield Paragraph([f"Here is step {marking.working.number}, worked from {above}."])
        yield from Working(marking.working).blocks()
