"""Whole jobs: `compare` beside a stock script, studies, start-up and reading."""

import secrets
import sys
from collections.abc import Iterator
from pathlib import Path

import ppl_em
from benchmarks.measure import HERE, PPL_EM, Row, process, timed


def _coins(folder: Path, trials: int) -> tuple[ppl_em.Data, Path]:
    data = ppl_em.simulate("0.35,0.3,0.7", trials, seed=trials)
    data.rows.to_csv(path := folder / f"coins{trials}.csv", index=False)
    return data, path


def compare_small(folder: Path) -> Iterator[Row]:
    _, path = _coins(folder, 200)
    ours, stock = (*PPL_EM, "compare", path), (sys.executable, HERE / "stock.py", path)
    for command in (ours, stock):
        process(*command)  # fills the caches
    for caches, repeats in (("warm", 3), ("cold", 1)):
        mine, theirs = (
            process(*each, repeats=repeats, cold=caches == "cold") for each in (ours, stock)
        )
        yield Row(
            f"`compare`, 200 trials, {caches} caches",
            mine.seconds,
            "stock script",
            theirs.seconds,
            2,
        )


def compare_large(folder: Path) -> Iterator[Row]:
    data, path = _coins(folder, 100_000)
    mine = process(*PPL_EM, "compare", path, repeats=3)
    theirs = process(sys.executable, HERE / "stock.py", path)
    memory = f"{mine.megabytes:,.0f} MB against {theirs.megabytes:,.0f} MB"
    yield Row("`compare`, 100,000 trials", mine.seconds, "stock script", theirs.seconds, 20, memory)

    seconds, draws = timed(lambda: ppl_em.sample(data), 3)
    their_seconds, their_ess = map(float, theirs.output.split()[-2:])
    ours, stock = 1_000 * seconds / draws.least_ess, 1_000 * their_seconds / their_ess
    yield Row(
        "1,000 effective draws, 100,000 trials",
        ours,
        "PyMC with nutpie",
        stock,
        200,
        "compiling left out",
    )


def study(folder: Path) -> Iterator[Row]:
    replicates, loops = 300, 8
    design = ("--truth", "0.35,0.3,0.7", "--trials", 200, "--replicates", replicates)
    mine = process(*PPL_EM, "study", *design, "--out", "study")

    from benchmarks import stock

    def replicate() -> None:
        # Data never seen before, as in a study: a repeat would be served from the compiler's cache.
        data = ppl_em.simulate("0.35,0.3,0.7", 200, seed=secrets.randbits(60))
        stock.sample(stock.build(data.rows), chains=2)

    replicate()  # fills the caches
    theirs, _ = timed(lambda: [replicate() for _ in range(loops)])
    note = f"ours: a whole run of {replicates} with its report; the loop only samples"
    yield Row(
        "`study`, one replicate", mine.seconds / replicates, "stock loop", theirs / loops, 20, note
    )


def start_up(folder: Path) -> Iterator[Row]:
    _, path = _coins(folder, 200)
    for work, arguments, modules in (
        ("`ppl-em --help`", ["--help"], "numpy"),
        ("`ppl-em em`, 200 trials", ["em", path], "pandas, scipy.special"),
    ):
        mine = process(*PPL_EM, *arguments, repeats=11)
        theirs = process(sys.executable, "-c", f"import {modules}", repeats=11)
        yield Row(work, mine.seconds, f"`import {modules}`", theirs.seconds, 1 / 1.5)


def reading(folder: Path) -> Iterator[Row]:
    _, path = _coins(folder, 10_000_000)
    mine = process(*PPL_EM, "em", path, repeats=3)
    theirs = process(
        sys.executable, "-c", f"import pandas; pandas.read_csv({str(path)!r})", repeats=3
    )
    note = f"whole processes; {mine.megabytes:,.0f} MB"
    yield Row(
        "`ppl-em em`, ten million rows",
        mine.seconds,
        "`pandas.read_csv`",
        theirs.seconds,
        1 / 2,
        note,
    )

    import pandas as pd

    ours, theirs_alone = (
        timed(lambda read=read: read(path), 3)[0] for read in (ppl_em.read, pd.read_csv)
    )
    yield Row("`ppl_em.read`, ten million rows", ours, "`pandas.read_csv`", theirs_alone, 1 / 2)
