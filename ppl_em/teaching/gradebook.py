"""`mark`: a folder of sheets, marked against the homework that was set."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import ppl_em
from ppl_em import progress
from ppl_em.data.arrays import Array
from ppl_em.data.writing import write_csv
from ppl_em.errors import InputError
from ppl_em.folder import Writer, as_folder, text_writer, write_folders, written_in
from ppl_em.phrases import counted
from ppl_em.teaching.marking import Marker
from ppl_em.teaching.marks import Marking
from ppl_em.teaching.roster import file_stem, name_code
from ppl_em.teaching.steps import against
from ppl_em.teaching.tasks import DECIMALS, Task, read_tasks
from ppl_em.teaching.written import read_table

OURS = GRADES, PROBLEMS, FEEDBACK = "grades.csv", "problems.txt", "feedback"
STATUSES = ("correct", "wrong", "unfinished", "unreadable", "missing")


class Grade(NamedTuple):
    status: str
    marking: Marking | None = None
    reason: str = ""  # why there is no marking


@dataclass(frozen=True, eq=False, repr=False)
class Gradebook:
    students: dict[str, Grade]  # by name, in the roster's order
    asked: int  # values, of each
    problems: list[str]  # each file that is missing, doubled, unreadable or nobody's

    @property
    def grades(self) -> pd.DataFrame:
        rows = []
        for name, (status, found, _) in self.students.items():
            first_slip = (found.first_wrong_step, found.slip) if found else (None, None)
            rows.append([name, status, found.right if found else 0, self.asked, *first_slip])
        header = ["name", "status", "right", "asked", "first_wrong_step", "slip"]
        return pd.DataFrame(rows, columns=header).astype({"first_wrong_step": "Int64"})

    def feedback(self, name: str, *, details: bool = False) -> str:
        _, marking, reason = self.students[name]
        if marking is None:
            return f"{name}: not marked.\n\n{reason}\n"
        score = f"{name}: {marking.right} of {self.asked} values are right."
        return f"{score}\n\n{ppl_em.feedback(marking, details=details)}"

    def save(self, out: str | os.PathLike[str], *, details: bool = False) -> None:
        """Write `grades.csv`, `problems.txt` and the folder `feedback`."""
        own = {
            f"{file_stem(name)}.txt": text_writer(self.feedback(name, details=details))
            for name in self.students
        }
        problems = text_writer("".join(f"{line}\n" for line in self.problems))
        top: dict[str, Writer] = {GRADES: partial(write_csv, self.grades), PROBLEMS: problems}
        folder = as_folder(out)
        write_folders({folder: top, folder / FEEDBACK: own}, written_in(folder / FEEDBACK))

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
    tasks = read_tasks(as_folder(homework))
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
        students[name] = _grade(task, folder, files[name], problems)
    asked = task.count * (len(task.start) + 1)
    lines = [os.fsencode(each).decode(errors="replace") for each in sorted(problems)]
    book = Gradebook(students, asked, lines)
    if out is not None:
        book.save(out, details=details)
    return book


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


def _whole_fields(path: Path) -> Iterator[str]:
    """The letters of each stretch that underscores or the ends of a name set apart."""
    for part in path.with_suffix("").parts:
        fields = ["".join(_words(field)) for field in part.split("_")]
        for first, last in combinations(range(len(fields) + 1), 2):
            yield "".join(fields[first:last])


def _owners(
    folder: Path, names: list[str], out: str | os.PathLike[str] | None
) -> Iterator[tuple[Path, list[str]]]:
    """Each file, with the students whose code or whole name is in its path."""
    by_code, by_letters = {name_code(name): name for name in names}, defaultdict(list)
    for name in names:
        by_letters["".join(_words(name))].append(name)
    written = [Path(out, name).resolve() for name in OURS] if out else []
    for file in sorted(folder.rglob("*")):
        path = file.relative_to(folder)
        hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
        ours = any(map(file.resolve().is_relative_to, written))
        if hidden or ours or not file.is_file():
            continue
        codes = re.findall(r"(?=([0-9a-f]{8}))", str(path).lower())
        coded = [by_code[code] for code in codes if code in by_code]
        named = [name for key in _whole_fields(path) if key for name in by_letters.get(key, ())]
        # Li is no rival to Li Hang, and two who are spelled alike differ in their codes.
        words = {name: set(_words(name)) for name in coded + named}
        rivals = [
            name
            for name in named
            if not any(words[name] <= words[other] for other in coded)
            and not any(words[name] < words[other] for other in named)
        ]
        yield path, [*dict.fromkeys(coded + rivals)]


def _grade(task: Task, folder: Path, paths: list[Path], problems: list[str]) -> Grade:
    """One student's grade. Any trouble with their files is added to the `problems`."""
    if not paths:
        problems.append(f"Missing: {task.name}")
        return Grade("missing", reason="No sheet was found.")
    sheets, refusals = {}, []
    for path in paths:
        try:
            sheets[str(path)] = _marked(task, folder / path)
        except InputError as error:
            refusals.append(f"Unreadable: {path}: {error}")
    problems += refusals
    if not sheets:
        return Grade("unreadable", reason="\n".join(refusals))

    # The blank sheet, or an exact copy, may have come along with the real one.
    begun = [sheet for sheet in sheets.values() if not np.isnan(sheet[0]).all()]
    (answers, marking), *others = begun or sheets.values()
    doubled = f"Doubled: {task.name} has {' and '.join(sheets)}"
    if not all(np.array_equal(other, answers, equal_nan=True) for other, _ in others):
        problems.append(f"{doubled}, which differ, so none was marked")
        return Grade("unreadable", reason=problems[-1])
    if len(sheets) > 1:
        problems.append(f"{doubled}; the answers were marked once")
    return Grade(marking.status, marking)


def _marked(task: Task, path: Path) -> tuple[Array, Marking]:
    """One sheet's answers, and their marks."""
    steps = against(read_table(path), task.model, {"symbols": task.symbols})
    numbers = [*range(task.count + 1)]

    def as_set(cells: np.ndarray, blank: object = np.nan) -> np.ndarray:
        """Just the rows and the columns that were asked for, blank where they are absent."""
        whole = np.full(
            (task.count + steps.numbers[-1] + 1, len(steps.entries) + 1), blank, cells.dtype
        )
        whole[steps.numbers, : cells.shape[1]] = cells
        return whole[numbers]

    texts, values, rounding = as_set(steps.texts, ""), as_set(steps.values), as_set(steps.rounding)
    asked = replace(steps, numbers=numbers, texts=texts, values=values, rounding=rounding)
    marking = Marker(task.model, asked, task.use_prior, DECIMALS).marking()
    # A name alone may be part of a stranger's: Wei_Li.csv need not be Li's.
    if marking.first_wrong_step == 0 and name_code(task.name) not in str(path).lower():
        raise InputError(f"it has neither the code nor the start of {task.name}")
    return values[1:], marking
