"""Mixtures of regressions beside flexmix, with ten starts each, and a million rows.

Times are CPU time, from a data frame to the fit. flexmix's tolerance is tightened from its default
until it reaches our log-likelihood. PPL_EM_PATENTS may name the patent data, which do not ship.
"""

import os
import shutil
import subprocess
import time
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import ppl_em
from benchmarks.em import STARTS, to_height
from benchmarks.measure import HERE, PPL_EM, Row, Skipped, process, timed

MODELS = {
    "betablocker": {"group": "center", "shared": "treatment"},
    "patents": {"family": "poisson", "varying": "log_rd"},
    "poisson": {"family": "poisson", "varying": "x + z"},
    "normal": {"family": "normal", "varying": "x + z"},
}


def simulated(family: str, size: int) -> pd.DataFrame:
    rng = np.random.default_rng(size)
    design = np.column_stack([np.ones(size), rng.normal(size=(size, 2))])
    coef = np.array([[0, 0.5, -0.3], [1.2, -0.4, 0.3], [2.4, 0.2, 0.1]])
    predictor = np.vecdot(design, coef[rng.choice(3, size, p=[0.3, 0.3, 0.4])])
    value = rng.poisson(np.exp(predictor)) if family == "poisson" else rng.normal(predictor, 0.4)
    return pd.DataFrame({"value": value, "x": design[:, 1], "z": design[:, 2]})


def _rows(case: str) -> pd.DataFrame:
    if case == "betablocker":
        return ppl_em.example(case).rows.astype({"center": int, "heads": int, "flips": int})
    if case != "patents":
        return simulated(case, 20_000)
    if not (path := os.environ.get("PPL_EM_PATENTS")):
        raise Skipped("PPL_EM_PATENTS")
    return pd.read_csv(path).rename(columns={"patents": "value"})


def _flexmix(case: str, path: Path, tolerance: float) -> tuple[float, float]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if not shutil.which("Rscript") or subprocess.call(
        ["Rscript", "-e", "library(flexmix)"], **quiet
    ):
        raise Skipped("flexmix")
    output = process("Rscript", HERE / "regression.R", case, path, STARTS, tolerance).output
    seconds, height = map(float, output.split())
    return seconds, height


def beside_flexmix(folder: Path, case: str) -> Iterator[Row]:
    (rows := _rows(case)).to_csv(path := folder / f"{case}.csv", index=False)
    times = []
    for _ in range(9):
        began = time.process_time()
        fit = ppl_em.fit_em(rows, 3, starts=STARTS, **MODELS[case])
        times.append(time.process_time() - began)
    theirs, _, note = to_height(partial(_flexmix, case, path), fit.log_likelihood, 1e-6)
    work = f"Regression, {case}, {len(rows):,} rows, K = 3"
    yield Row(work, median(times), "flexmix", theirs, 30, note)


def beside_statsmodels(folder: Path) -> Iterator[Row]:
    """Ours starts from a data frame and tries many starts; the peer gets its design matrix."""
    if not find_spec("statsmodels"):
        raise Skipped("statsmodels")
    import statsmodels.api as sm

    rng, size = np.random.default_rng(0), 100_000
    rows = pd.DataFrame(rng.normal(size=(size, 5)), columns=list("abcde"))
    design = sm.add_constant(rows.to_numpy())
    mean, kept = np.exp(design @ [0.5, 0.3, -0.2, 0.1, 0, 0.2]), rng.random(size) > 0.2
    spread = rng.poisson(mean * rng.gamma(2, 0.5, size))
    for family, zeros, value, peer in (
        ("negative-binomial", False, spread, sm.NegativeBinomial),
        ("poisson", True, rng.poisson(mean) * kept, sm.ZeroInflatedPoisson),
        ("negative-binomial", True, spread * kept, sm.ZeroInflatedNegativeBinomialP),
    ):
        options = {"family": family, "zero_inflated": zeros, "varying": "a + b + c + d + e"}
        ours, fit = timed(partial(ppl_em.fit_em, rows.assign(value=value), 1, **options), 5)
        with warnings.catch_warnings(action="ignore"):
            theirs, other = timed(lambda y=value, m=peer: m(y, design).fit(disp=0, maxiter=200), 3)
        work = f"Regression, {'zero-inflated ' if zeros else ''}{family}, 100,000 × 5"
        note = f"our log-likelihood is {fit.log_likelihood - other.llf:+z.3f} from the peer's"
        yield Row(work, ours, "statsmodels", theirs, 2, note)


def million(folder: Path) -> Iterator[Row]:
    """The whole command, beside the same without covariates. The goal is under 1 GB."""
    for family in ("poisson", "normal"):
        simulated(family, 1_000_000).round(5).to_csv(path := folder / "million.csv", index=False)
        command = (
            *PPL_EM,
            "em",
            path,
            "--family",
            family,
            "--components",
            3,
            "--column",
            "value=value",
        )
        ours, plain = process(*command, "--varying", "x + z"), process(*command)
        note = f"{ours.megabytes:,.0f} MB" + ", **over 1 GB**" * (ours.megabytes > 1_000)
        work = f"`em`, {family} regression, 1,000,000 rows, K = 3"
        yield Row(work, ours.seconds, "no covariates", plain.seconds, 0.1, note)


BENCHMARKS = [*(partial(beside_flexmix, case=case) for case in MODELS), million]
