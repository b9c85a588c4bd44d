"""The marks on a student's steps, as a document."""

from collections.abc import Iterator

from ppl_em.model.symbols import as_latex
from ppl_em.phrases import counted, listing, number
from ppl_em.report.document import Block, Heading, Paragraph
from ppl_em.report.math_text import Math, Span
from ppl_em.report.table import Table
from ppl_em.report.teaching.handout import write
from ppl_em.report.teaching.working import Working
from ppl_em.teaching.marks import LOG_LIKELIHOOD, Mark, Marking

MOST_ROWS, MOST_COLUMNS = 12, 9


def feedback(marking: Marking, form: str = "text") -> str:
    """The verdict, the student's table as it was read, and the first wrong step's working."""
    blocks = [*_verdict(marking), *_table(marking), *(Paragraph([n]) for n in marking.notes)]
    if marking.working:
        above = "your start" if marking.working.number == 1 else "your row above it"
        blocks.append(Paragraph([f"Here is step {marking.working.number}, worked from {above}."]))
        blocks += Working(marking.working).blocks()
    return write(blocks, form)


def _name(marking: Marking, column: str) -> Span:
    if column == LOG_LIKELIHOOD:
        return "log-likelihood"
    symbol = marking.model.mixture.symbols.get(column)
    return Math(as_latex(symbol)) if symbol else column


def _verdict(marking: Marking) -> Iterator[Block]:
    first, steps = marking.first_wrong, [mark for mark in marking.marks if mark.step]
    if first is None:
        if marking.correct:
            yield Heading("The step is right" if len(steps) == 1 else "Every step is right")
        elif any(mark.unfinished for mark in steps):
            yield Heading("Nothing is wrong so far, but the table is not finished")
        else:
            yield Heading("EM has run into a spike, and can go no further")
        return
    yield Heading(f"Step {first.step} is wrong" if first.step else "The row of the start is wrong")
    for each in first.mistakes[:MOST_COLUMNS]:
        right = number(each.expected, abs(each.value - each.expected), 4)
        yield Paragraph([_name(marking, each.name), f" should be {right}, not {each.written}."])
    if first.slip:
        yield Paragraph([f"Likely slip: {first.advice}."])
    elif first.advice:
        yield Paragraph([f"{first.advice.capitalize()}."])
    elif first.step and marking.wrong != [LOG_LIKELIHOOD]:
        yield Paragraph(["None of the usual slips gives these numbers, so check the arithmetic."])
    if later := [mark for mark in steps if mark.step > first.step and mark.judged]:
        wrong = [str(mark.step) for mark in later if mark.mistakes]
        found = f"Also wrong: step{'s' * (len(wrong) > 1)} {listing(wrong)}."
        opening = "Each later step is judged from your own row above it, so a slip counts once."
        yield Paragraph([f"{opening} {found if wrong else 'None of them is wrong.'}"])


def _table(marking: Marking) -> Iterator[Block]:
    marks, wrong = marking.marks, marking.first_wrong
    end = max(MOST_ROWS, marks.index(wrong) + 3 if wrong else 0)
    shown = marks[max(min(end, len(marks)) - MOST_ROWS, 0) : end]
    names = [_name(marking, column) for column in marking.columns[:MOST_COLUMNS]]
    rows = [[str(mark.step), *mark.written[:MOST_COLUMNS], _mark(mark)] for mark in shown]
    yield Table("", ["step", *names, "mark"], rows)
    if not all(mark.judged or mark.unfinished for mark in shown):
        yield Paragraph(["A row is not marked if no step of EM can be taken from the row above."])
    if len(shown) < len(marks) or len(names) < len(marking.columns):
        size = f"{counted(len(marks), 'row')} of {len(marking.columns)} values"
        yield Paragraph([f"That is a part of the table. It has {size}, and all were read."])


def _mark(mark: Mark) -> str:
    if not mark.judged:
        return "not finished" if mark.unfinished else "not marked"
    return "wrong" if mark.mistakes else "right" if mark.step else "start"
