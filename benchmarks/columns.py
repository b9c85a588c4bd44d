"""Several Normal columns beside mclust, and items with several answers beside polca and StepMix."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import ppl_em
from benchmarks.em import STARTS, _python_peer, need_r, to_height
from benchmarks.measure import HERE, Row, Skipped, process, timed


def _beside_mclust(
    work: str, rows: pd.DataFrame, components: int, starts: int | None, goal: float, folder: Path
) -> Row:
    need_r("mclust")
    rows.to_csv(path := folder / "columns.csv", index=False)
    repeats, values = 21 if len(rows) < 1_000 else 3, rows.to_numpy(float)
    ours, fit = timed(
        lambda: ppl_em.fit_em(values, components, family="normal", starts=starts), repeats
    )
    output = process("Rscript", HERE / "mclust.R", path, components, repeats).output
    theirs, reached = map(float, output.split())
    gap = fit.log_likelihood - reached
    note = f"the peer ended {abs(gap):.2g} {'lower' if gap > 0 else 'higher'}"
    peer = f"one run of mclust × {starts}" if (starts or 1) > 1 else "one run of mclust"
    return Row(work, ours, peer, theirs * (starts or 1), goal, note if abs(gap) > 1e-3 else "")


def _clusters(seed: int, components: int, size: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    roots, sizes = np.eye(5) + rng.normal(0, 0.3, (components, 5, 5)), np.arange(components) + 1
    mu = rng.normal(0, 2, (components, 5))
    truth = {"weights": sizes / sizes.sum(), "mu": mu, "cov": roots @ roots.mT}
    return ppl_em.simulate(truth, size, family="normal").rows


def normals(folder: Path) -> Iterator[Row]:
    rows, faithful = _clusters(5, 4, 100_000), ppl_em.example("faithful").rows
    yield _beside_mclust("Default search, 4 Normals, 100,000 × 5", rows, 4, None, 10, folder)
    yield _beside_mclust("EM, Old Faithful, one start", faithful, 2, 1, 2, folder)
    yield _beside_mclust(f"EM, Old Faithful, {STARTS} starts", faithful, 2, STARTS, 2, folder)


def choosing(folder: Path) -> Iterator[Row]:
    need_r("mclust")
    for seed, components in ((5, 4), (6, 3), (7, 2)):
        (rows := _clusters(seed, components, 50_000)).to_csv(folder / "choose.csv", index=False)
        ours, choice = timed(partial(ppl_em.choose, rows.to_numpy(), 4, family="normal"))
        output = process("Rscript", HERE / "mclust_choose.R", folder / "choose.csv").output
        theirs, *reached = map(float, output.split())
        gaps = choice.table["log_likelihood"].to_numpy() - reached
        work = f"`choose`, 16 models, 50,000 × 5 from {components} Normals"
        note = f"our log-likelihoods are {gaps.min():+z.2f} to {gaps.max():+z.2f} from the peer's"
        yield Row(work, ours, "mclust", theirs, 1, note)


def blanks(folder: Path) -> Iterator[Row]:
    whole = _clusters(5, 4, 100_000).to_numpy()
    holed = np.where(np.random.default_rng(5).random(whole.shape) < 0.1, np.nan, whole)
    holed = holed[~np.isnan(holed).all(axis=1)]
    ours, plain = (timed(partial(ppl_em.fit_em, x, 4, family="normal"), 3) for x in (holed, whole))
    yield Row("4 Normals, 100,000 × 5, a tenth blank", ours[0], "no blanks", plain[0], 1 / 4)


def _polca(values: np.ndarray, classes: int, starts: int, tolerance: float) -> tuple[float, float]:
    import polars as pl
    from pypolca import fit

    frame = pl.DataFrame(values)
    formula = f"cbind({', '.join(frame.columns)}) ~ 1"
    options = {"nrep": starts, "tol": tolerance, "maxiter": 10_000, "calc_se": False, "seed": 1}
    seconds, fitted = timed(lambda: fit(formula, frame, classes, **options))
    return seconds, fitted.loglik


def answers(folder: Path) -> Iterator[Row]:
    if not (find_spec("pypolca") and find_spec("stepmix")):
        raise Skipped("polca or StepMix")
    from stepmix.stepmix import StepMix

    def stepmix(tolerance: float) -> StepMix:
        options = {"abs_tol": tolerance, "max_iter": 10_000, "random_state": 1, "progress_bar": 0}
        return StepMix(4, measurement="categorical", **options)

    p = np.random.default_rng(12).dirichlet([2] * 4, (4, 12)).reshape(4, -1)
    truth = {"weights": [0.1, 0.2, 0.3, 0.4], "p": p}
    large = ppl_em.simulate(
        truth, 100_000, family="latent-class", items=12, answers=4
    ).rows.to_numpy()
    ours, fit = timed(lambda: ppl_em.fit_em(large, 4, family="latent-class", starts=STARTS), 3)
    peers = {
        "polca": partial(_polca, large, 4, 1),
        "StepMix": partial(_python_peer, stepmix, large - 1),
    }
    for name, peer in peers.items():
        theirs, _, note = to_height(peer, fit.log_likelihood, 1e-3 if name == "polca" else 1e-8)
        work = "EM, 4 classes, 12 items of 4 answers, 100,000 rows"
        yield Row(work, ours, name, theirs * STARTS, 20, note or f"peer: one start × {STARTS}")

    small = ppl_em.example("gss82").by_observation().astype(int) + 1
    ours, fit = timed(lambda: ppl_em.fit_em(small, 3, family="latent-class", starts=STARTS), 5)
    theirs, _, note = to_height(partial(_polca, small, 3, STARTS), fit.log_likelihood, 1e-5)
    yield Row("EM, 3 classes, gss82", ours, "polca", theirs, 50, note)
