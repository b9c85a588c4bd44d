"""`homework`: each student's data, handout and key, and the lecturer's table of answers."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from ppl_em import progress
from ppl_em.data.writing import write_csv
from ppl_em.errors import InputError
from ppl_em.folder import Writer, as_folder, text_writer, write_folders, written_in
from ppl_em.limits import DEFAULT_SEED, within_limit
from ppl_em.model.notation import Priors, as_texts
from ppl_em.model.symbols import Symbols, listed_entries
from ppl_em.phrases import counted
from ppl_em.report.document import Block, Heading, Paragraph, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.table import Table
from ppl_em.report.teaching.handout import write
from ppl_em.report.teaching.working import Working
from ppl_em.teaching.roster import Roster, read_roster
from ppl_em.teaching.tasks import (
    DECIMALS,
    FEW_FLIPS,
    TASKS,
    TRIALS,
    Assignment,
    Task,
    describe_tasks,
)

SUFFIXES = {"html": "html", "latex": "tex", "markdown": "md", "text": "txt"}
ANSWERS, FOLDERS = "answers.csv", ("data", "sheets", "handouts", "keys")
STORIES = {
    "binomial": "For each trial, one of two coins was picked and flipped. We see only the heads.",
    "poisson": "Each count comes from one of two Poisson distributions. We do not see which.",
    "normal": "Each value comes from one of two Normal distributions. We do not see which.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Homework:
    assignment: Assignment
    tasks: dict[str, Task]  # by name

    @property
    def answers(self) -> pd.DataFrame:
        """A row for each student: the start, each step, and where EM ends."""
        rows = []
        for name, task in self.tasks.items():
            row: dict[str, object] = {"name": name, "file": task.stem, "start": task.start_text}
            for when, values in _answers(task).items():
                for column, value in zip(_columns(task), values, strict=False):
                    row[f"{when}: {column}"] = round(value, 6)
            rows.append(row)
        return pd.DataFrame(rows)

    def handout(self, name: str, form: str = "text") -> str:
        return write(_handout(self.tasks[name]), form, page=f"EM homework: {name}")

    def key(self, name: str, form: str = "text") -> str:
        return write(_key(self.tasks[name]), form, page=f"Key: {name}")

    def save(self, out: str | os.PathLike[str], form: str = "html") -> None:
        """Write `answers.csv`, `homework.json`, and `handouts`, `sheets`, `data` and `keys`.

        Files that an earlier run left in those folders go, unless they were changed since.
        """
        suffix = SUFFIXES.get(form)  # `write` refuses any other
        folder = as_folder(out)
        earlier = {path.stem for path in written_in(folder / "keys")}
        if earlier and earlier.isdisjoint(task.stem for task in self.tasks.values()):
            raise InputError(
                f"{folder} holds the homework of other students; give the whole roster, or choose "
                "another folder with --out"
            )
        folders: dict[Path, dict[str, Writer]] = {folder / name: {} for name in FOLDERS}
        data, sheets, handouts, keys = folders.values()
        for name, task in progress.each("Writing handouts and keys", self.tasks.items()):
            data[f"{task.stem}.csv"] = partial(task.data.rows.to_csv, index=False)
            sheet = pd.DataFrame(_blank_rows(task), columns=["step", *_columns(task)])
            sheets[f"{task.stem}.csv"] = partial(write_csv, sheet)
            handouts[f"{task.stem}.{suffix}"] = text_writer(self.handout(name, form))
            keys[f"{task.stem}.{suffix}"] = text_writer(self.key(name, form))
        described = text_writer(describe_tasks(self.assignment, self.tasks))
        top: dict[str, Writer] = {ANSWERS: partial(write_csv, self.answers), TASKS: described}
        write_folders({folder: top} | folders, [x for each in folders for x in written_in(each)])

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
    prior: Priors | None = None,
    seed: int = DEFAULT_SEED,
    column: str | Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Homework:
    """A task of `steps` EM steps by hand for each name, which no other name has a part in.

    `roster` is a list of names, or their file. `column` names the columns that make up a name.
    With a `prior`, the steps are those of MAP-EM.
    """
    if trials is None:
        trials = TRIALS.get(family, 0) * (2 if flips and flips < FEW_FLIPS else 1)
    seed = within_limit("seed", seed, least=0)
    assignment = Assignment(family, trials, flips, steps, seed, symbols, tuple(as_texts(prior)))
    names = progress.each("Setting tasks", read_roster(roster, column, sheet, encoding))
    return Homework(assignment, {name: assignment.task(name) for name in names})


def _columns(task: Task) -> list[str]:
    mixture = task.model.mixture
    return [*(mixture.quantities[at] for at in listed_entries(mixture.packing)), "log-likelihood"]


def _answers(task: Task) -> dict[str, list[float]]:
    found = {f"step {step.number}": step.after for step in task.steps} | task.estimates
    rows = {when: task.row(params) for when, params in found.items()}
    if task.posterior_mean is not None:
        rows["posterior mean"] = [*task.posterior_mean[listed_entries(task.model.mixture.packing)]]
    return rows


def _blank_rows(task: Task) -> list[list[str]]:
    """The start's log-likelihood is given, so that a student can check the first E-step."""
    *values, total = task.row(task.steps[0].before)
    start = [*(f"{value:g}" for value in values), f"{total:.{DECIMALS}f}"]
    return [
        ["start", *start],
        *([f"step {step.number}", *[""] * len(start)] for step in task.steps),
    ]


def _symbols(task: Task) -> list[Span]:
    working, packing = Working(task.steps[0]), task.model.mixture.packing
    entries = (packing.entries[entry] for entry in listed_entries(packing))
    return [Math(working.name(each, k)) for each, (k,) in entries]


def _opening(task: Task, title: str) -> Iterator[Block]:
    rows = task.data.rows
    yield Heading(f"{title}: {task.name}")
    yield prose(STORIES[str(task.data.layout)])
    numbered = [task.model.mixture.family.words.observation, *map(str, range(1, len(rows) + 1))]
    yield Table("", numbered, [[name, *map(str, values)] for name, values in rows.items()])
    if task.use_prior:
        weights, own = task.model.mixture.describe_prior().values()
        whose = task.model.mixture.family.words.components
        yield prose(f"The prior is {weights} for the weights, and {own} for the {whose}.")


def _handout(task: Task) -> Iterator[Block]:
    yield from _opening(task, "EM homework")
    method = "MAP-EM" if task.use_prior else "EM"
    yield Paragraph(
        [
            f"From the start below, work {counted(task.count, 'step')} of {method}. Keep six "
            "figures as you go, and give your answers to three decimals. Hand them in as the sheet "
            f"{task.stem}.csv, under that name. The form that follows takes you through one step."
        ]
    )
    yield Table("", ["step", *_symbols(task), "log-likelihood"], _blank_rows(task), form=True)
    yield from Working(task.steps[0], answers=False).blocks()


def _key(task: Task) -> Iterator[Block]:
    yield from _opening(task, "Key")
    rows = [[when, *(f"{x:.4f}" for x in values)] for when, values in _answers(task).items()]
    steps, estimates = rows[: task.count + 1], rows[task.count + 1 :]
    yield Table("", ["step", *_symbols(task), "log-likelihood"], [_blank_rows(task)[0], *steps])
    command = ["ppl-em", "check", f"data/{task.stem}.csv", "STEPS", "--start", task.start_text]
    command += ["--family", str(task.data.layout), *(f"--prior={each}" for each in task.prior)]
    said = "The last row is where EM ends from this start. To mark one table in the file STEPS"
    yield Paragraph([f"{said}, run: {shlex.join(command)}"])
    if estimates:
        symbols = ["estimate", *_symbols(task)]
        yield Table("", symbols, [row[: len(symbols)] for row in estimates])
        mean = "is exact" if estimates[2:] else "cannot be found exactly for these data"
        yield prose(
            "The MLE and the MAP are the maxima that EM reaches from this start. The posterior "
            f"mean {mean}."
        )
    for step in task.steps:
        yield from Working(step).blocks()
