"""The answers of questionnaire items: which there are, their order, and each row's place."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from ppl_em import phrases
from ppl_em.data import columns, spelling
from ppl_em.data.observations import Answers, Array, Mask
from ppl_em.data.roles import listing
from ppl_em.data.spelling import Meaning, meaning, quoted
from ppl_em.data.table import Table
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS

YES_NO = ("0", "1")
RARE_SHARE, RARE_TIMES = 0.05, 5  # an answer that is given no more often may be a slip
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
        self.name, self.table = name, table
        self.codes, texts = columns.distinct_texts(table.rows[name])
        self.meanings = list(map(meaning, texts))
        times = np.bincount(self.codes, None if counts is None else counts.clip(1))
        # Beside Mild and Severe, None is an answer; so is - beside +.
        words = {meaning(text) for text in texts if not spelling.kind(text) or text.isalpha()}
        words -= {*table.missing, *spelling.MISSING, *spelling.ANSWER_WORDS}
        meant = {"none", "-"} if "+" in words else {"none"} if words else set()

        self.times: Counter[Meaning] = Counter()
        self.written: dict[Meaning, str] = {}  # the commonest spelling of each answer
        for at in np.lexsort([texts, -times]):
            text, each = texts[at], self.meanings[at]
            if each not in table.missing and (each in meant or not spelling.is_missing(text)):
                self.times[each] += int(times[at])
                tidy = f"{each + 0:.15g}" if isinstance(each, float) else " ".join(text.split())
                self.written.setdefault(each, tidy)
        self.answers = set(self.written)
        self.numbers = sorted(each for each in self.written if isinstance(each, float))
        self.yes_no = {
            each: said
            for each, text in self.written.items()
            if (said := spelling.answer(text)) is not None
        }
        self.others = self.answers - set(self.yes_no)  # than yes and no
        self.is_yes_no = not self.others

    def mostly(self, answers: Collection[Meaning]) -> bool:
        return 2 * sum(self.times[each] for each in answers) > self.times.total()

    def rows_with(self, answers: Collection[Meaning]) -> Mask:
        return np.array([each in answers for each in self.meanings])[self.codes]

    def in_order(self) -> tuple[str, ...]:
        """No before yes; else as a categorical or a known scale has them; else numbers first."""
        if self.is_yes_no:
            said = {self.yes_no[each]: text for each, text in reversed(self.written.items())}
            no, yes = YES_NO if self.numbers or not said else ("no", "yes")
            return said.get(0, no), said.get(1, yes)
        if columns.has_own_order(self.table.rows[self.name]):
            order = [each for each in dict.fromkeys(self.meanings) if each in self.written]
        else:
            order = sorted(self.written, key=lambda each: spelling.natural_order(str(each)))
            for scale in (each.split(",") for each in SCALES):
                if len(order) > 2 and self.answers <= set(scale):
                    order = [each for each in scale if each in self.written]
        return tuple(self.written[each] for each in order)

    def places(self, answers: Sequence[str]) -> Array:
        """Each row's place among these answers, from 0, or NaN for no answer."""
        place = {meaning(text): at for at, text in enumerate(answers)}
        given = {each: place[each] for each in self.written if each in place}
        if [spelling.answer(text) for text in answers] == [0, 1]:
            given |= self.yes_no
        if unseen := self.answers - given.keys():
            self.refuse(unseen, f"but the fitted data have only the answers {listing(answers)}")
        if "none" in place and "none" in self.meanings:  # new rows may show no other word
            given["none"] = place["none"]
        places = np.array([given.get(each, np.nan) for each in self.meanings], float)
        # Small whole numbers are much quicker to gather into cells.
        return (places if np.isnan(places).any() else places.astype(np.int8))[self.codes]

    def refuse(
        self, answers: Collection[Meaning], cause: str, otherwise: str = "correct it"
    ) -> None:
        column = self.table.rows[self.name]
        if self.name in self.table.origins:
            column = column.set_axis(self.table.origins[self.name][column.index])
        texts = sorted(self.written[each] for each in answers)[:4]
        options = " ".join(f"--missing={shlex.quote(text[:40])}" for text in texts)
        advice = f"give {options} if it means no answer, or {otherwise}"
        columns.refuse(column, self.rows_with(answers), f"{cause}; {advice}")


def find_answers(items: list[Item]) -> Answers:
    """Each item's answers in order, or none at all if every item is yes/no."""
    if all(item.is_yes_no for item in items):
        return ()
    scales = {item.in_order() for item in items if len(item.written) > 1}

    def answers(item: Item) -> tuple[str, ...]:
        if len(item.written) != 1:
            return item.in_order()
        # A lone 1 is yes beside 0/1, but the first answer beside 1/2.
        fitting = [each for each in scales if item.answers <= set(map(meaning, each))]
        return min(fitting, key=lambda each: (len(each), each), default=item.in_order())

    return tuple(map(answers, items))


def refuse_missing_codes(item: Item) -> None:
    """Ask about a number that stands apart from a scale of small ones, as -99 and 9 often do."""
    scale: list[float] = []
    for value in (each for each in item.numbers if each >= 0):
        if not re.fullmatch(r"[89]|77+|88+|9+[6-9]", f"{value:g}") or value - 1 in scale:
            scale.append(value)
    top = max(scale, default=0)
    # A scale may run from -2 to 2, but -1 beside 0 and 1 is as likely to mean no answer.
    lowest = -top if -1 in item.numbers and scale != [0, 1] else 0
    codes = [value for value in item.numbers if not lowest <= value <= top]
    if codes and len(codes) < len(item.answers) and "" not in item.table.missing:
        otherwise = "--missing= with nothing after it if it is an answer"
        item.refuse(codes, "which may be a code for no answer", otherwise)


def check_answers(items: list[Item]) -> list[str]:
    """Refuse what can only be a slip, and give a note on other answers that may be one."""
    times = sum((item.times for item in items), Counter[Meaning]())
    doubtful = []
    for item in items:
        written = item.written
        if errors := [e for e in written if re.fullmatch(spelling.SPREADSHEET_ERROR, written[e])]:
            item.refuse(errors, "but an answer or a blank is needed")
        if len(written) > LIMITS["answers"]:
            raise InputError(
                f"column {quoted(item.name)} has {len(written):,} different answers, and an item "
                f"may have {LIMITS['answers']}; leave it out of --column items=A,B,C"
            )
        if item.is_yes_no or getattr(item.table.rows[item.name].dtype, "ordered", False):
            continue
        few = np.clip(RARE_SHARE * item.times.total(), 1, RARE_TIMES)
        rare = {each for each in item.others if times[each] <= few}
        if len(set(item.yes_no.values())) == 2 and rare == item.others:
            item.refuse(rare, "but the item's other answers are yes or no")
        words = item.answers - set(item.numbers)
        if item.numbers and words and words <= rare:
            item.refuse(words, "but the item's other answers are numbers")
        doubtful += [f"{quoted(written[each])} in {quoted(item.name)}" for each in rare]
    return [f"Rare answers, or slips: {phrases.listing(sorted(doubtful))}."] if doubtful else []


def describe(names: Sequence[str], answers: Answers) -> list[str]:
    """A sentence for each set of answers, naming the items that have it."""
    sharing: dict[tuple[str, ...], list[str]] = {}
    for name, scale in zip(names, answers, strict=False):
        sharing.setdefault(scale, []).append(name)
    notes = []
    for scale, items in sharing.items():
        counted = quoted(scale[1]) if len(scale) > 1 else "any other answer"
        chance = f"; {counted} counts as yes" if max(map(len, answers)) <= 2 else ""
        notes.append(f"Answers of {listing(items)}: {', '.join(map(quoted, scale))}{chance}.")
    return notes
