"""The answers of a questionnaire's item: which there are, their order, and each row's place."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from ppl_em.data import columns, spelling
from ppl_em.data.observations import Array
from ppl_em.data.spelling import Meaning, listing, meaning
from ppl_em.data.table import Table

YES_NO = ("0", "1")
SCALES = (  # whose words have an order that is not the alphabet's
    "strongly disagree,disagree,somewhat disagree,slightly disagree,neutral,undecided,"
    "neither agree nor disagree,slightly agree,somewhat agree,agree,strongly agree",
    "very dissatisfied,dissatisfied,neutral,satisfied,very satisfied",
    "never,rarely,seldom,occasionally,sometimes,often,very often,usually,always",
    "none,very low,low,mild,medium,moderate,high,very high,severe",
)


class Item:
    """A column as answers. Cells with one meaning, such as Good and good, are one answer."""

    def __init__(self, table: Table, name: str, counts: Array | None) -> None:
        self.name, self.table, self.column = name, table, table.rows[name]
        self.codes, texts = columns.distinct_texts(self.column)
        self.meanings = list(map(meaning, texts))
        times = np.bincount(self.codes, None if counts is None else counts.clip(1))
        # Beside Mild and Severe, None is an answer; so is - beside +.
        words = {meaning(text) for text in texts if not spelling.is_number(text)}
        words -= {*table.missing, *spelling.MISSING, *spelling.ANSWER_WORDS}
        meant = {"none", "-"} if "+" in words else {"none"} if words else set()

        self.times: Counter[Meaning] = Counter()
        self.written: dict[Meaning, str] = {}  # the commonest spelling of each answer
        for minus_times, text, each in sorted(zip(-times, texts, self.meanings, strict=True)):
            if each not in table.missing and (each in meant or not spelling.is_missing(text)):
                self.times[each] -= minus_times
                tidy = f"{each:z.15g}" if isinstance(each, float) else " ".join(text.split())
                self.written.setdefault(each, tidy)
        self.answers, self.total = set(self.written), self.times.total()
        self.numbers = {each for each in self.written if isinstance(each, float)}
        said = {each: spelling.answer(text) for each, text in self.written.items()}
        self.yes_no = {each: place for each, place in said.items() if place is not None}
        self.others = self.answers - set(self.yes_no)  # than yes and no

    def mostly(self, answers: Collection[Meaning]) -> bool:
        return 2 * sum(self.times[each] for each in answers) > self.total

    def rows_with(self, answers: Collection[Meaning]) -> np.ndarray:
        return np.array([each in answers for each in self.meanings])[self.codes]

    def in_order(self) -> tuple[str, ...]:
        """No before yes; else as a categorical or a known scale has them; else numbers first."""
        if not self.others:
            said = {self.yes_no[each]: text for each, text in reversed(self.written.items())}
            no, yes = YES_NO if self.numbers or not said else ("no", "yes")
            return said.get(0, no), said.get(1, yes)
        order = list(dict.fromkeys(self.meanings))
        if not columns.has_own_order(self.column):
            order.sort(key=lambda each: spelling.natural_order(str(each)))
            for scale in SCALES:
                if len(self.answers) > 2 and self.answers.issubset(scale.split(",")):
                    order = [*scale.split(",")]
        return tuple(self.written[each] for each in order if each in self.written)

    def places(self, answers: Sequence[str]) -> Array:
        """Each row's place among these answers, from 0, or NaN for no answer."""
        place = {meaning(text): at for at, text in enumerate(answers)}
        # New rows may show no other word than None, which is then an answer all the same.
        given = {each: place[each] for each in place.keys() & {*self.answers, "none"}}
        if [*map(spelling.answer, answers)] == [0, 1]:
            given |= self.yes_no
        cause = f"but the fitted data have only the answers {listing(answers)}"
        self.refuse(self.answers - set(given), cause)
        return columns.compact(np.array([given.get(x, np.nan) for x in self.meanings]))[self.codes]

    def refuse(
        self, answers: Collection[Meaning], cause: str, otherwise: str = "correct it"
    ) -> None:
        """Name the first row with one of these answers, if there is one."""
        if not answers:
            return
        column = self.column
        if self.name in self.table.origins:
            column = column.set_axis(self.table.origins[self.name][column.index])
        texts = sorted(self.written[each] for each in answers)[:4]
        options = " ".join("--missing=" + shlex.quote(text[:40]) for text in texts)
        advice = f"give {options} if it means no answer, or {otherwise}"
        columns.refuse(column, self.rows_with(answers), f"{cause}; {advice}")

    def refuse_missing_codes(self) -> None:
        """Ask about a number apart from a scale of small ones, as -99 and 9 often are."""
        scale: list[float] = []
        for value in sorted(self.numbers):
            like_a_code = re.fullmatch(r"[89]|77+|88+|9+[6-9]", f"{value:g}")
            if value >= 0 and (not like_a_code or value - 1 in scale):
                scale.append(value)
        top = max(scale, default=0)
        # A scale may run from -2 to 2, but -1 beside 0 and 1 is as likely to mean no answer.
        lowest = -top if -1 in self.numbers and scale != [0, 1] else 0
        codes = {value for value in self.numbers if not lowest <= value <= top}
        if codes != self.answers and "" not in self.table.missing:
            otherwise = "--missing= with nothing after it if it is an answer"
            self.refuse(codes, "which may be a code for no answer", otherwise)
