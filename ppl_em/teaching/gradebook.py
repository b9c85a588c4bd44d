"""`mark`: a folder of sheets, marked against the homework that was set."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ppl_em
from ppl_em import progress
from ppl_em.data.writing import write_csv
from ppl_em.errors import InputError
from ppl_em.folder import Writer, as_folder, text_writer
from ppl_em.phrases import counted
from ppl_em.teaching.marking import Marker
from ppl_em.teaching.marks import Marking
from ppl_em.teaching.roster import file_stem, name_code, write_by_student
from ppl_em.teaching.steps import Steps, against
from ppl_em.teaching.tasks import DECIMALS, Assignment, Task, read_tasks
from ppl_em.teaching.written import read_table

OURS = GRADES, PROBLEMS, FEEDBACK = "grades.csv", "problems.txt", "feedback"
STATUSES = ("correct", "wrong", "unfinished", "unreadable", "missing")


@dataclass(frozen=True, eq=False)
class Grade:
    status: str
    asked: int  # values
    marking: Marking | None = None
    reason: str = ""  # why there is no marking


@dataclass(frozen=True, eq=False, repr=False)
class Gradebook:
    students: dict[str, Grade]  # by name, in the roster's order
    problems: list[str]  # each file that is missing, doubled, unreadable or nobody's

    @property
    def grades(self) -> pd.DataFrame:
        rows = []
        for name, grade in self.students.items():
            row = {"name": name, "status": grade.status, "right": 0, "asked": grade.asked}
            if found := grade.marking:
                row |= {
                    "right": found.right,
                    "first_wrong_step": found.first_wrong_step,
                    "slip": found.slip,
                }
            rows.append(row)
        header = ["name", "status", "right", "asked", "first_wrong_step", "slip"]
        return pd.DataFrame(rows, columns=header).astype({"first_wrong_step": "Int64"})

    def feedback(self, name: str, *, details: bool = False) -> str:
        grade = self.students[name]
        if grade.marking is None:
            return f"{name}: not marked.\n\n{grade.reason}\n"
        score = f"{name}: {grade.marking.right} of {grade.asked} values are right."
        return f"{score}\n\n{ppl_em.feedback(grade.marking, details=details)}"

    def save(self, out: str | os.PathLike[str], *, details: bool = False) -> None:
        """Write `grades.csv`, `problems.txt` and the folder `feedback`."""
        texts = {name: self.feedback(name, details=details) for name in self.students}
        own = {f"{file_stem(name)}.txt": text_writer(text) for name, text in texts.items()}
        problems = text_writer("".join(f"{line}\n" for line in self.problems))
        top: dict[str, Writer] = {GRADES: partial(write_csv, self.grades), PROBLEMS: problems}
        write_by_student(as_folder(out), top, {FEEDBACK: own})

    def __repr__(self) -> str:
        statuses = [grade.status for grade in self.students.values()]
        counts = (f"{statuses.count(each):,} {each}" for each in STATUSES if each in statuses)
        return f"{counted(len(statuses), 'student')}: {', '.join(counts)}"


def mark(
    homework: str | os.PathLike[str],
    handed_in: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    details: bool = False,
) -> Gradebook:
    """Mark the sheets in the folder `handed_in` against the folder that `homework` saved.

    With `out`, the gradebook is saved there; with `details`, its feedback has the worked step.
    """
    assignment, tasks = read_tasks(as_folder(homework))
    folder = as_folder(handed_in)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; unpack the sheets into one")
    files, problems = defaultdict(list), []
    for path, owners in _owners(folder, [*tasks], out):
        if len(owners) == 1:
            files[owners[0]].append(path)
        else:
            whose = f"both {owners[0]} and {owners[1]}" if owners else "nobody on the roster"
            problems.append(f"Unknown: {path} names {whose}")
    students = {}
    for name, task in progress.each("Marking", tasks.items()):
        students[name], found = _grade(assignment, task, folder, files[name])
        problems += found
    book = Gradebook(students, [os.fsencode(x).decode(errors="replace") for x in sorted(problems)])
    if out is not None:
        book.save(out, details=details)
    return book


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def _owners(
    folder: Path, names: list[str], out: str | os.PathLike[str] | None
) -> Iterator[tuple[Path, list[str]]]:
    """Each file, with the students whose code or whole name is in its path."""
    by_code, by_letters = {name_code(name): name for name in names}, defaultdict(list)
    for name in names:
        by_letters[_letters(name)].append(name)
    written = [Path(out, name).resolve() for name in OURS] if out else []
    for file in sorted(folder.rglob("*")):
        path = file.relative_to(folder)
        hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
        ours = any(map(file.resolve().is_relative_to, written))
        if hidden or ours or not file.is_file():
            continue
        codes = re.findall(r"(?=([0-9a-f]{8}))", str(path).lower())
        coded = [by_code[code] for code in codes if code in by_code]
        # A platform puts the name in a folder, or before an underscore.
        parts = path.with_suffix("").parts
        fields = [*parts, *(field for part in parts for field in part.split("_"))]
        named = [name for key in map(_letters, fields) if key for name in by_letters.get(key, ())]
        # Li is no rival to Li Hang, and two who are spelled alike differ in their codes.
        longest = _letters(coded[0] if coded else max(named, key=len, default=""))
        rivals = [name for name in named if _letters(name) not in longest]
        owners = coded or [name for name in named if _letters(name) == longest]
        yield path, [*dict.fromkeys(owners + rivals)]


def _grade(
    assignment: Assignment, task: Task, folder: Path, paths: list[Path]
) -> tuple[Grade, list[str]]:
    """One student's grade, and the problems with their files."""
    asked = assignment.steps * (len(task.start) + 1)
    if not paths:
        return Grade("missing", asked, reason="No sheet was found."), [f"Missing: {task.name}"]
    sheets, refusals = [], []
    for path in paths:
        try:
            steps = against(read_table(folder / path), task.model, {"symbols": assignment.symbols})
            sheets.append((path, _as_set(steps, assignment.steps)))
        except InputError as error:
            refusals.append(f"Unreadable: {path}: {error}")
    if not sheets:
        return Grade("unreadable", asked, reason="\n".join(refusals)), refusals

    # The blank sheet, or an exact copy, may have come along with the real one.
    begun = [steps for _, steps in sheets if not np.isnan(steps.values[1:]).all()]
    steps, *others = begun or [sheets[0][1]]
    if len(sheets) > 1:
        doubled = f"Doubled: {task.name} has {' and '.join(str(path) for path, _ in sheets)}"
        if not all(np.array_equal(x.values[1:], steps.values[1:], equal_nan=True) for x in others):
            doubled += ", which differ, so none was marked"
            return Grade("unreadable", asked, reason=doubled), [*refusals, doubled]
        refusals.append(f"{doubled}; the answers were marked once")
    marking = Marker(steps, bool(assignment.prior), DECIMALS).marking()
    return Grade(marking.status, asked, marking), refusals


def _as_set(steps: Steps, count: int) -> Steps:
    """With just the rows and the columns that were asked for, blank where they are absent."""
    shape = (count + 1, len(steps.entries) + 1)
    texts = np.full(shape, "", dtype=object)
    values, rounding = np.full((2, *shape), np.nan)
    numbers, width = np.array(steps.numbers), steps.values.shape[1]
    wanted = numbers <= count
    for new, old in [(texts, steps.texts), (values, steps.values), (rounding, steps.rounding)]:
        new[numbers[wanted], :width] = old[wanted]
    return replace(
        steps, numbers=[*range(count + 1)], texts=texts, values=values, rounding=rounding
    )
