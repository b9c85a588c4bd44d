"""Whole jobs: `compare` beside a stock script, studies, start-up and reading."""

import json
import math
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ppl_em
from benchmarks.measure import HERE, PPL_EM, Process, Row, Skipped, process, timed
from ppl_em import cores

TABLES = Path(ppl_em.__file__).parent / "data" / "tables"


def _coins(folder: Path, trials: int) -> tuple[ppl_em.Data, Path]:
    data = ppl_em.simulate("0.35,0.3,0.7", trials, seed=trials)
    data.rows.to_csv(path := folder / f"coins{trials}.csv", index=False)
    return data, path


def _compared(*command: Any, **how: Any) -> tuple[Process, dict[str, Any]]:
    """A default run and its saved posterior. `--json` would add the bootstraps to its work."""
    with tempfile.TemporaryDirectory() as out:
        run = process(*command, "--out", out, **how)
        return run, json.loads(Path(out, "results.json").read_text())["posterior"]


def _against_stock(
    work: str, goal: float, kind: str, path: Path, components: int, *options: str, **how: Any
) -> tuple[Row, Process]:
    """`compare` beside the stock script. Both first run once, unless the caches are to be cold."""
    ours = (*PPL_EM, "compare", path, "--components", components, *options)
    stock = (sys.executable, HERE / "stock.py", kind, path, components)
    if not how.get("cold"):
        process(*ours)
        if how.pop("warm_stock", True):
            process(*stock)
    (mine, posterior), theirs = _compared(*ours, **{"repeats": 3} | how), process(*stock, **how)
    _, ess, r_hat = map(float, theirs.output.split()[-3:])
    least = min(
        np.nanmin(np.array(each["ess_bulk"], float))
        for each in posterior.values()
        if isinstance(each, dict) and "ess_bulk" in each
    )
    note = (
        f"least ESS {least:,.0f} against {ess:,.0f}{'' if least >= ess else ', **fewer**'}; "
        f"ours {'converged' if posterior['converged'] else '**did not converge**'}, "
        f"stock R-hat {r_hat:.3f}; {mine.megabytes:,.0f} MB against {theirs.megabytes:,.0f} MB"
    )
    return Row(
        f"`compare`, {work}", mine.seconds, "stock script", theirs.seconds, goal, note
    ), theirs


def compare_small(folder: Path) -> Iterator[Row]:
    _, path = _coins(folder, 200)
    yield _against_stock("200 trials, warm caches", 3, "coins", path, 2, repeats=3)[0]


def compare_cold(folder: Path) -> Iterator[Row]:
    _, path = _coins(folder, 200)
    yield _against_stock("200 trials, cold caches", 3, "coins", path, 2, repeats=1, cold=True)[0]


def compare_large(folder: Path) -> Iterator[Row]:
    data, path = _coins(folder, 100_000)
    row, theirs = _against_stock("100,000 trials", 10, "coins", path, 2)
    yield row

    seconds, draws = timed(lambda: ppl_em.sample(data), 3)
    their_seconds, their_ess, _ = map(float, theirs.output.split()[-3:])
    ours, stock = 1_000 * seconds / draws.least_ess, 1_000 * their_seconds / their_ess
    work = "1,000 effective draws, 100,000 trials"
    yield Row(work, ours, "PyMC with nutpie", stock, 200, "compiling left out")


def _saved(folder: Path, name: str, **columns: Any) -> Path:
    pd.DataFrame(columns).to_csv(path := folder / f"{name}.csv", index=False)
    return path


def compare_normal(folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(20_000)
    first = rng.random(20_000) < 0.4
    path = _saved(folder, "normal", value=rng.normal(np.where(first, 0, 5), np.where(first, 1, 2)))
    work = "20,000 distinct Normal values"
    yield _against_stock(work, 3, "normal", path, 2, "--family", "normal")[0]


def compare_ten_coins(folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(10)
    flips, p = rng.integers(200, 401, 10_000), rng.choice(np.linspace(0.05, 0.95, 10), 10_000)
    path = _saved(folder, "ten", heads=rng.binomial(flips, p), flips=flips)
    # Beside the stock script's sampling its compiling is slight, and not worth a second run.
    work = "ten coins, 10,000 unequal trials"
    yield _against_stock(work, 3, "coins", path, 10, warm_stock=False)[0]


def compare_three_coins(folder: Path) -> Iterator[Row]:
    counts = [9, 18, 26, 20, 15, 4, 22, 30, 44, 53, 39, 15, 5]
    path = _saved(folder, "three", heads=range(13), flips=12, count=counts)
    yield _against_stock("three coins for two clusters", 3, "coins", path, 3)[0]


def compare_faithful(_: Path) -> Iterator[Row]:
    options = "--family", "normal", "--column", "value=eruptions,waiting"
    yield _against_stock("Old Faithful", 3, "columns", TABLES / "faithful.csv", 2, *options)[0]


def compare_gss82(_: Path) -> Iterator[Row]:
    options = "--family", "latent-class"
    yield _against_stock("gss82, 3 classes", 3, "answers", TABLES / "gss82.csv", 3, *options)[0]


def compare_betablocker(_: Path) -> Iterator[Row]:
    path, options = TABLES / "betablocker.csv", ("--group", "center", "--shared", "treatment")
    yield _against_stock("betablocker, 3 components", 3, "centres", path, 3, *options)[0]


def _against_scaled_stock(
    work: str, kind: str, path: Path, components: int, *options: str, thinning: int = 1
) -> Iterator[Row]:
    """Where the stock script takes minutes. Its sampling is timed on one chain, and scaled."""
    process(*PPL_EM, "compare", "saxony")  # fills the caches
    mine, posterior = _compared(*PPL_EM, "compare", path, "--components", components, *options)
    pd.read_csv(path)[::thinning].to_csv(fewer := path.with_stem("fewer"), index=False)
    theirs = process(sys.executable, HERE / "stock.py", kind, fewer, components, 1)
    sampling = float(theirs.output.split()[-3])
    factor = thinning * math.ceil(4 / cores.available())  # four chains, one to a core
    rows = f" on one row in {thinning}" if thinning > 1 else ""
    converged = posterior["converged"]
    note = (
        f"**scaled**: stock ran one chain{rows}, whose sampling counts {factor} times; "
        f"ours {'converged' if converged else '**did not converge**'}, {mine.megabytes:,.0f} MB"
    )
    seconds = theirs.seconds + (factor - 1) * sampling
    yield Row(f"`compare`, {work}", mine.seconds, "stock script", seconds, 10, note)


def compare_columns(folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(5)
    hidden = rng.choice(3, 50_000, p=[0.5, 0.3, 0.2])
    means, roots = rng.normal(0, 1.5, (3, 5)), np.eye(5) + rng.normal(0, 0.5, (3, 5, 5))
    values = means[hidden] + (roots[hidden] @ rng.normal(size=(50_000, 5, 1)))[..., 0]
    path = _saved(folder, "columns", **dict(zip("abcde", values.T, strict=True)))
    options = "--family", "normal", "--column", "value=a,b,c,d,e"
    work = "50,000 rows of 5 columns"
    return _against_scaled_stock(work, "columns", path, 3, *options, thinning=20)


def compare_regression(folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(5)
    (x1, x2), first = rng.normal(size=(2, 50_000)), rng.random(50_000) < 0.4
    mean = np.where(first, 1 + 2 * x1 - x2, -1 - x1 + x2 / 2)
    path = _saved(folder, "lines", value=rng.normal(mean, np.where(first, 0.7, 1.2)), x1=x1, x2=x2)
    options = "--family", "normal", "--varying", "x1 + x2"
    return _against_scaled_stock("a regression of 50,000 rows", "lines", path, 2, *options)


def compare_all_methods(_: Path) -> Iterator[Row]:
    default = (*PPL_EM, "compare", "saxony")
    process(*default)  # fills the caches
    every, usual = (process(*default, *more, repeats=3) for more in (["--methods", "all"], []))
    yield Row("`compare saxony --methods all`", every.seconds, "the default", usual.seconds, 1 / 2)


COMPARE = {
    "compare": [compare_small],
    "compare-cold": [compare_cold],
    "compare-large": [compare_large],
    "compare-normal": [compare_normal],
    "compare-ten-coins": [compare_ten_coins],
    "compare-three-coins": [compare_three_coins],
    "compare-faithful": [compare_faithful],
    "compare-gss82": [compare_gss82],
    "compare-betablocker": [compare_betablocker],
    "compare-columns": [compare_columns],
    "compare-regression": [compare_regression],
    "compare-all-methods": [compare_all_methods],
}


def study(folder: Path) -> Iterator[Row]:
    replicates, loops = 300, 8
    design = ("--truth", "0.35,0.3,0.7", "--trials", 200, "--replicates", replicates)
    mine = process(*PPL_EM, "study", *design, "--out", "study")

    from benchmarks import stock

    def replicate() -> None:
        # Data never seen before, as in a study: a repeat would be served from the compiler's cache.
        data = ppl_em.simulate("0.35,0.3,0.7", 200, seed=secrets.randbits(60))
        stock.sample(stock.coins(data.rows), chains=2)

    replicate()  # fills the caches
    theirs, _ = timed(lambda: [replicate() for _ in range(loops)])
    note = f"ours: a whole run of {replicates} with its report; the loop only samples"
    yield Row(
        "`study`, one replicate", mine.seconds / replicates, "stock loop", theirs / loops, 20, note
    )


def em_study(folder: Path) -> Iterator[Row]:
    """Beside 0.1.0, which stepped many data sets at once. PPL_EM_0_1 names a clone of it."""
    if not (old := os.environ.get("PPL_EM_0_1")):
        raise Skipped("PPL_EM_0_1")
    command = "study", "--methods", "mle", "--jobs", 1, "--out", "study"
    for what, options in (("Wald's", ("--quick", "--replicates", 1_000)), ("all", ())):
        mine = process(*PPL_EM, *command, *options)
        theirs = process("env", f"PYTHONPATH={old}", *PPL_EM, *command, *options)
        yield Row(f"`study` of EM with {what} intervals", mine.seconds, "0.1.0", theirs.seconds, 1)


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

    ours, theirs_alone = (
        timed(lambda read=read: read(path), 3)[0] for read in (ppl_em.read, pd.read_csv)
    )
    yield Row("`ppl_em.read`, ten million rows", ours, "`pandas.read_csv`", theirs_alone, 1 / 2)
