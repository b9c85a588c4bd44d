"""`homework`: each student's data, handout and key, and the lecturer's table of answers."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from ppl_em import progress
from ppl_em.data.writing import write_csv
from ppl_em.errors import InputError
from ppl_em.folder import Writer, as_folder, as_written, check_folder, text_writer, write_folder
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.model.parameters import Params
from ppl_em.model.symbols import Symbols, listed_entries
from ppl_em.phrases import counted
from ppl_em.report.document import Block, Heading, Paragraph, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.table import Table
from ppl_em.report.teaching.handout import write
from ppl_em.report.teaching.working import Working
from ppl_em.teaching.roster import Roster, read_roster
from ppl_em.teaching.tasks import FEW_FLIPS, TRIALS, Assignment, Task

SUFFIXES = {"html": "html", "latex": "tex", "markdown": "md", "text": "txt"}
ANSWERS = "answers.csv"
STORIES = {
    "binomial": "For each trial, one of two coins was picked and flipped. We see only the heads.",
    "poisson": "Each count comes from one of two Poisson distributions. We do not see which.",
    "normal": "Each value comes from one of two Normal distributions. We do not see which.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Homework:
    tasks: dict[str, Task]  # by name

    @property
    def answers(self) -> pd.DataFrame:
        """A row for each student: the start, each step, and where EM ends."""
        rows = []
        for task in self.tasks.values():
            row: dict[str, object] = {
                "name": task.name,
                "file": task.stem,
                "start": task.start_text,
            }
            for when, values in [*_answers(task).items()][1:]:
                names = [*_columns(task), "log-likelihood"]
                row |= {
                    f"{when}: {name}": round(x, 6) for name, x in zip(names, values, strict=True)
                }
            rows.append(row)
        return pd.DataFrame(rows)

    def handout(self, name: str, form: str = "text") -> str:
        return write(_handout(self.tasks[name]), form, page=f"EM homework: {name}")

    def key(self, name: str, form: str = "text") -> str:
        return write(_key(self.tasks[name]), form, page=f"Key: {name}")

    def save(self, out: str | os.PathLike[str], form: str = "html") -> None:
        """Write `answers.csv` and the folders `data`, `handouts` and `keys`.

        Files that an earlier run left in those folders go, unless they were changed since.
        """
        if form not in SUFFIXES:
            raise InputError(f"there is no format {form!r}; choose from {', '.join(SUFFIXES)}")
        top = as_folder(out)
        folders: dict[Path, dict[str, Writer]] = {top / n: {} for n in ("data", "handouts", "keys")}
        data, handouts, keys = folders.values()
        for name, task in progress.each("Writing handouts and keys", self.tasks.items()):
            data[f"{task.stem}.csv"] = partial(task.data.rows.to_csv, index=False)
            handouts[f"{task.stem}.{SUFFIXES[form]}"] = text_writer(self.handout(name, form))
            keys[f"{task.stem}.{SUFFIXES[form]}"] = text_writer(self.key(name, form))
        folders[top] = {ANSWERS: partial(write_csv, self.answers)}
        for folder, writers in folders.items():
            check_folder(folder, writers)
        for folder, writers in folders.items():
            others = (path for path in folder.glob("*-*") if path.name not in writers)
            stale = [
                path.name
                for path in others
                if folder != top and path.is_file() and as_written(path)
            ]
            write_folder(folder, writers, stale)

    def __repr__(self) -> str:
        return f"Homework for {counted(len(self.tasks), 'student')}"


def homework(
    roster: Roster,
    *,
    family: str = "binomial",
    trials: int | None = None,
    flips: int | None = None,
    steps: int = 1,
    symbols: Symbols | None = None,
    seed: int = DEFAULT_SEED,
    column: str | Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Homework:
    """A task of `steps` EM steps by hand for each name, which no other name has a part in.

    `roster` is a list of names, or their file. `column` names the columns that make up a name.
    """
    if trials is None:
        trials = TRIALS.get(family, 0) * (2 if flips and flips < FEW_FLIPS else 1)
    assignment = Assignment(
        family, trials, flips, steps, within_limit("seed", seed, least=0), symbols
    )
    names = read_roster(roster, column, sheet, encoding)
    return Homework({name: assignment.task(name) for name in progress.each("Setting tasks", names)})


def _columns(task: Task) -> list[str]:
    mixture = task.fit.model.mixture
    return [mixture.quantities[entry] for entry in listed_entries(mixture.packing)]


def _answers(task: Task) -> dict[str, list[float]]:
    """The values in the order of a start, and then the log-likelihood."""
    packing, first = task.fit.model.mixture.packing, task.steps[0]

    def row(params: Params, log_likelihood: float) -> list[float]:
        return [*packing.pack(params)[listed_entries(packing)], log_likelihood]

    steps = {f"step {step.number}": row(step.after, step.objectives[2]) for step in task.steps}
    end = row(task.fit.params, task.fit.log_likelihood)
    return {"start": row(first.before, first.objectives[0]), **steps, "end": end}


def _table(task: Task, answers: bool) -> Table:
    working, packing = Working(task.steps[0]), task.fit.model.mixture.packing
    entries = (packing.entries[entry] for entry in listed_entries(packing))
    names = [Math(working.name(each, k)) for each, (k,) in entries]
    rows: list[list[Span]] = [["", *names, "log-likelihood"]]
    for when, values in _answers(task).items():
        if answers:
            rows.append([when, *(Math(f"{value:.4f}") for value in values)])
        elif when != "end":
            given = [f"{value:g}" * (when == "start") for value in task.start]
            rows.append([when, *given, ""])
    return Table("", rows[0], rows[1:], form=not answers)


def _opening(task: Task, title: str) -> Iterator[Block]:
    rows = task.data.rows
    yield Heading(f"{title}: {task.name}")
    yield prose(STORIES[str(task.data.layout)])
    numbered = [task.fit.model.mixture.family.words.observation, *map(str, range(1, len(rows) + 1))]
    yield Table("", numbered, [[name, *map(str, values)] for name, values in rows.items()])


def _handout(task: Task) -> Iterator[Block]:
    yield from _opening(task, "EM homework")
    yield prose(
        f"From the start below, work {counted(len(task.steps), 'step')} of EM, and fill in the "
        "table. Keep six figures as you go, and give your answers to three decimals. The form "
        "that follows takes you through the first step."
    )
    yield _table(task, answers=False)
    yield from Working(task.steps[0], answers=False).blocks()


def _key(task: Task) -> Iterator[Block]:
    yield from _opening(task, "Key")
    yield _table(task, answers=True)
    yield Paragraph(
        [
            "The last row is where EM ends from this start. To mark a table in the file STEPS, "
            f"run: ppl-em check data/{task.stem}.csv STEPS --family {task.data.layout} "
            f"--start {task.start_text}"
        ]
    )
    for step in task.steps:
        yield from Working(step).blocks()
