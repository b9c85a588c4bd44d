"""What `check` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import ppl_em
from ppl_em.model.specify import Model
from ppl_em.teaching.slips import Slip
from ppl_em.teaching.worked import WorkedStep


class Mistake(NamedTuple):
    name: str  # such as p[2], whatever the symbols
    written: str
    value: float
    expected: float


@dataclass(frozen=True)
class Mark:
    """The verdict on one row."""

    step: int
    written: tuple[str, ...]
    asked: int  # how many of its values the student had to find
    blanks: int = 0  # among those
    mistakes: tuple[Mistake, ...] = ()
    cause: Slip | None = None  # the one that reproduces the row
    judged: bool = True  # not so after a spike, from which no step can be taken

    @property
    def slip(self) -> str | None:
        return self.cause.code if self.cause else None

    def to_json(self) -> dict[str, Any]:
        def finite(value: float) -> float | None:
            return value if np.isfinite(value) else None

        decided = self.mistakes or (self.judged and not self.blanks)
        return {
            "step": self.step,
            "correct": not self.mistakes if decided else None,
            "wrong": [each.name for each in self.mistakes],
            "written": [finite(each.value) for each in self.mistakes],
            "expected": [finite(each.expected) for each in self.mistakes],
            "slip": self.slip,
            "advice": self.cause and self.cause.message,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Marking:
    model: Model
    columns: tuple[str, ...]  # what each column of the table was taken for
    marks: tuple[Mark, ...]
    notes: tuple[str, ...]
    working: WorkedStep | None  # of the first wrong step, from the student's row above it

    @property
    def first_wrong(self) -> Mark | None:
        return next((mark for mark in self.marks if mark.mistakes), None)

    @property
    def status(self) -> str:
        if self.first_wrong:
            return "wrong"
        return "correct" if self.right == self.asked else "unfinished"

    @property
    def correct(self) -> bool:
        return self.status == "correct"

    @property
    def asked(self) -> int:
        return sum(mark.asked for mark in self.marks)

    @property
    def right(self) -> int:
        """The values that were asked for, less the blanks and the mistakes."""
        marks = [mark for mark in self.marks if mark.judged]
        return max(sum(mark.asked - mark.blanks - len(mark.mistakes) for mark in marks), 0)

    @property
    def first_wrong_step(self) -> int | None:
        """The start is step 0."""
        return self.first_wrong.step if self.first_wrong else None

    @property
    def wrong(self) -> list[str]:
        """The names of the wrong values in that step."""
        return [each.name for each in self.first_wrong.mistakes] if self.first_wrong else []

    @property
    def slip(self) -> str | None:
        """The code of the usual slip that reproduces that step, if one does."""
        return self.first_wrong.slip if self.first_wrong else None

    def to_json(self) -> dict[str, Any]:
        verdict = ["correct", "status", "right", "asked", "first_wrong_step", "wrong", "slip"]
        found = {name: getattr(self, name) for name in [*verdict, "columns", "notes"]}
        return found | {"steps": [mark.to_json() for mark in self.marks]}

    def details(self) -> str:
        """The feedback, with the table as it was read and the first wrong step worked out."""
        return ppl_em.feedback(self, details=True)

    def __repr__(self) -> str:
        return ppl_em.feedback(self)

    def _repr_html_(self) -> str:
        return ppl_em.feedback(self, "html")
