"""Every command and its Python twin on new data of three sizes, beside `compare saxony`."""

import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import ppl_em
from benchmarks.measure import PPL_EM, Row, duration, process, timed

SIZES = (100, 5_000, 50_000)
PATIENCE, UP_TO_ROWS = 4, 5_000  # the goal: at most so many times `compare saxony`
COLUMNS = list("abcde")


class Task(NamedTuple):
    name: str
    command: list[Any]
    twin: Callable[[], Any]


def _data(rows: int, rng: np.random.Generator) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """For each kind of data, its columns and the options of its model."""
    first, (x1, x2) = rng.random(rows) < 0.35, rng.normal(size=(2, rows))
    flips, exposure = rng.integers(5, 40, rows), rng.uniform(0.5, 3, rows).round(2)
    heads = rng.binomial(flips, np.where(first, 0.25, 0.65))
    events = rng.poisson(exposure * np.where(first, 1.2, 6))
    values = rng.normal(np.where(first, 10, 16), np.where(first, 1.5, 2.5))
    lines = rng.normal(np.where(first, 2 + x1, -1 - x1 + x2), np.where(first, 0.6, 1.1))
    means, roots = rng.normal(0, 1.5, (2, 5)), np.eye(5) + rng.normal(0, 0.3, (2, 5, 5))
    cloud = means[1 * first] + (roots[1 * first] @ rng.normal(size=(rows, 5, 1)))[..., 0]
    chances = np.where(first[:, None], rng.uniform(0.6, 0.9, 5), rng.uniform(0.1, 0.4, 5))
    answers = rng.binomial(1, chances)
    return {
        "unequal flips": ({"heads": heads, "flips": flips}, {}),
        "counts": ({"value": events, "exposure": exposure}, {"family": "poisson"}),
        "Normal values": ({"value": values}, {"family": "normal"}),
        "a regression": (
            {"value": lines, "x1": x1, "x2": x2},
            {"family": "normal", "varying": "x1 + x2"},
        ),
        "five columns": (dict(zip(COLUMNS, cloud.T, strict=True)), {"family": "normal"}),
        "five items": (dict(zip(COLUMNS, answers.T, strict=True)), {"family": "latent-class"}),
    }


def _fitting(path: Path, options: dict[str, Any], several: bool) -> Iterator[Task]:
    given = [path, *(f"--{name}={value}" for name, value in options.items())]
    data, out, again = path, path.with_suffix(".out"), path.with_suffix(".again")
    if several:
        given.append(f"--column=value={','.join(COLUMNS)}")
        data = ppl_em.read(path, "normal", columns={"value": COLUMNS})
    yield Task("em", ["em", *given], lambda: str(ppl_em.assess(data, **options)))
    yield Task(
        "compare",
        ["compare", *given, "--out", out],
        lambda: ppl_em.compare(data, **options).save(again),
    )
    yield Task("choose", ["choose", *given], lambda: str(ppl_em.choose(data, **options)))
    yield Task("sweep", ["sweep", *given], lambda: ppl_em.sweep(data, **options).html())
    yield Task("predict", ["predict", out, path], lambda: ppl_em.load(out).predict(path).table())
    yield Task("report", ["report", out], lambda: ppl_em.load(out).html())
    yield Task(
        "model",
        ["model", *given, "--out", "model.py"],
        lambda: ppl_em.pymc_script(data, out=path.with_suffix(".py"), **options),
    )


def _teaching(path: Path, rows: int) -> Iterator[Task]:
    """On coins. A class has a student for each 25 rows."""
    start, steps = "0.5,0.3,0.6", path.with_stem("steps")
    steps.write_text(f"{start}\n0.4,0.27,0.64\n0.36,0.25,0.65\n")
    (roster := path.with_suffix(".txt")).write_text(
        "\n".join(f"Student {number}" for number in range(rows // 25))
    )
    week = path.with_suffix(".week")
    yield Task(
        "step",
        ["step", path, "--start", start],
        lambda: ppl_em.worked_step(path, start=start).text(),
    )
    yield Task("check", ["check", path, steps], lambda: ppl_em.check(path, steps))
    yield Task(
        "homework",
        ["homework", roster, "--out", week],
        lambda: ppl_em.homework(roster).save(week.with_suffix(".set")),
    )
    yield Task(
        "mark",
        ["mark", week, week / "keys", "--out", "marks"],
        lambda: ppl_em.mark(week, week / "keys"),
    )
    yield Task("simulate", ["simulate", "--trials", rows], lambda: ppl_em.simulate(start, rows))
    yield Task(
        "study",
        ["study", "--trials", rows, "--replicates", 20, "--out", "study"],
        lambda: ppl_em.study(trials=rows, replicates=20),
    )


def _tasks(folder: Path, rows: int, seed: int) -> Iterator[tuple[str, Task]]:
    for kind, (columns, options) in _data(rows, np.random.default_rng([seed, rows])).items():
        pd.DataFrame(columns).to_csv(path := folder / f"{kind} {rows}.csv", index=False)
        yield from ((kind, task) for task in _fitting(path, options, kind == "five columns"))
    yield from (("coins", task) for task in _teaching(folder / f"unequal flips {rows}.csv", rows))


def choose_beside_compare(folder: Path) -> Iterator[Row]:
    kinds = _data(1_000, np.random.default_rng(1_000))
    for kind in ("unequal flips", "a regression"):
        columns, options = kinds[kind]
        pd.DataFrame(columns).to_csv(path := folder / f"{kind}.csv", index=False)
        given = [path, *(f"--{name}={value}" for name, value in options.items())]
        ours, theirs = (process(*PPL_EM, each, *given, repeats=3) for each in ("choose", "compare"))
        yield Row(f"`choose`, 1,000 rows, {kind}", ours.seconds, "`compare`", theirs.seconds, 1 / 2)


def waits(folder: Path, sizes: tuple[int, ...] = SIZES) -> Iterator[str]:
    ppl_em.compare("saxony").html()  # fills the caches, and imports what the twins need
    unit, seed = process(*PPL_EM, "compare", "saxony", repeats=3).seconds, secrets.randbits(20)
    yield f"\nSeed {seed}. Times are multiples of `compare saxony`, which took {duration(unit)}.\n"
    yield "| Rows | Data | Command | As a process | In Python, once imported |\n" + "|---" * 5 + "|"
    for rows in sizes:
        for kind, task in _tasks(folder, rows, seed):
            times = process(*PPL_EM, *task.command).seconds / unit, timed(task.twin)[0] / unit
            late = ", **missed**" if rows <= UP_TO_ROWS and max(times) > PATIENCE else ""
            yield f"| {rows:,} | {kind} | `{task.name}` | {times[0]:.1f} | {times[1]:.1f}{late} |"
