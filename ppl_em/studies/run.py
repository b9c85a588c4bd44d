"""Running a plan to its end, from wherever it had got to."""

import json
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from ppl_em import progress
from ppl_em.checks.identifiability import why_not_identified
from ppl_em.data.writing import write_csv
from ppl_em.errors import InputError
from ppl_em.folder import REPORT, Writer, as_folder, text_writer, write_folder
from ppl_em.limits import within_limit
from ppl_em.model.identifiability import rank_test
from ppl_em.model.notation import Numbers
from ppl_em.model.words import Nouns, read_nouns
from ppl_em.studies import journal
from ppl_em.studies.batches import library_versions, listed, make_batches
from ppl_em.studies.engines import run_tasks
from ppl_em.studies.grid import Setting, make_grid, parameter_groups
from ppl_em.studies.journal import FILES, OUTLINE, TABLES, Outline
from ppl_em.studies.plan import StudyOptions, make_plan, read_plan
from ppl_em.studies.results import Study

Place = str | PathLike[str]


def study(
    truth: Numbers | None = None,
    *,
    plan: Place | None = None,
    out: Place | None = None,
    report: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[StudyOptions],
) -> Study:
    """Simulate many data sets from `truth`, fit each by EM, MAP and the posterior, and score them.

    `plan` is a TOML file of options, which those given here override: see StudyOptions. With
    `out`, work is saved as it finishes, and the same call resumes it. It runs on all cores, on
    `jobs` of them, or on the Dask `scheduler` at an address; the numbers are the same.
    """
    given = {
        name: value for name, value in {"truth": truth, **options}.items() if value is not None
    }
    chosen: dict[str, Any] = (read_plan(Path(plan)) if plan else {}) | given
    words = chosen.pop("words", "")
    if jobs is not None:
        within_limit("jobs", jobs)
        if scheduler is not None:
            raise InputError("give jobs or a scheduler, not both: a cluster has its own workers")
    settings = make_grid(make_plan(**chosen))
    batches = make_batches(settings)
    outline = _outline(settings, len(batches))
    folder = None if out is None else as_folder(out)
    # New nouns change no number, so a study goes on with them.
    outline = _in_words(journal.claim_folder(folder, outline) if folder else outline, words)
    finished = journal.read_journal(folder) if folder else {}
    left = {batch.name: batch for batch in batches if batch.name not in finished}
    if left and outline["versions"] != library_versions():
        raise InputError(
            f"the study in {folder} was begun with {listed(outline['versions'])}, and other "
            "versions draw other numbers; finish it with those, or choose another folder with --out"
        )
    if folder:
        write_folder(folder, {OUTLINE: text_writer(json.dumps(outline, indent=1) + "\n")})

    todo = sum(len(batch.numbers) for batch in left.values())
    with (
        progress.task(f"Fitting {todo:,} {'more ' if finished else ''}data sets", todo) as advance,
        closing(run_tasks(list(left.values()), jobs, scheduler)) as results,
    ):
        for name, tables in results:
            if folder:
                journal.append(folder, name, tables)
            finished[name] = tables
            advance(len(left[name].numbers))
    result = Study(outline, list(finished.values()))
    if folder:
        _save(result, folder, report)
    return result


def _save(result: Study, folder: Path, report: bool) -> None:
    writers: dict[str, Writer] = {
        f"{name}.csv": partial(write_csv, table)
        for name in TABLES
        if len(table := getattr(result, name))
    }
    if report:
        writers[REPORT] = text_writer(result.html())
    write_folder(folder, writers, FILES)


def load_study(folder: Place, *, words: Nouns | None = None) -> Study:
    """Open a finished study, without refitting. `words` gives its sentences other nouns."""
    outline, finished = journal.read_outline(Path(folder)), journal.read_journal(Path(folder))
    if len(finished) < outline["batches"]:
        raise InputError(
            f"the study in {folder} has finished {len(finished):,} of its {outline['batches']:,} "
            f"batches; resume it with: {outline['command']} --out {folder}"
        )
    return Study(_in_words(outline, words), list(finished.values()))


def _in_words(outline: Outline, words: Nouns | None) -> Outline:
    nouns = read_nouns(words or "", outline["plan"]["family"])
    nouns = outline.get("nouns", {}) | {word: [*forms] for word, forms in nouns.items()}
    return outline | {"nouns": nouns}


def _outline(settings: list[Setting], batches: int) -> Outline:
    """All that the scores and the report need to know besides the rows, as plain JSON."""
    plan = settings[0].plan
    meanings = {each.name: each.meaning for each in plan.family.parameters}
    outline = {
        "format": journal.FORMAT,
        "command": plan.command(),
        "plan": plan.to_json(),
        "labels": {method.name: method.label for method in plan.methods},
        "versions": library_versions(),
        "batches": batches,
        "observation": plan.family.words.observation,
        "parameters": parameter_groups(settings[0].mixture),
        "meanings": {"weights": "weights", **meanings, "overall": plan.family.words.overall},
        "settings": [_describe(setting) for setting in settings],
    }
    return json.loads(json.dumps(outline))  # as it will be read back: lists for tuples


def _describe(setting: Setting) -> dict[str, object]:
    mixture = setting.mixture
    cells = mixture.cells(setting.simulate(0, trials=10))
    ridge = rank_test(mixture, cells)
    flips = {"flips": setting.flips} if "flips" in mixture.columns else {}
    rest = {"separation": setting.separation, "prior": setting.prior or "default"}
    return {
        "labels": {"setting": setting.number, "trials": setting.trials, **flips, **rest},
        "truth": dict(zip(mixture.quantities, mixture.measure(setting.truth), strict=True)),
        "prior": "; ".join(f"{name}={each}" for name, each in mixture.describe_prior().items()),
        "flat": mixture.flat,
        "unidentified": ridge and why_not_identified(mixture, cells, ridge),
    }
