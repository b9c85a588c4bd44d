"""The units of work. The plan alone fixes them, so no engine or interruption can move a number."""

import threading
import warnings
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before its threads can be limited)
from threadpoolctl import threadpool_limits

from ppl_em import progress
from ppl_em.errors import InputError
from ppl_em.studies.calibration import run_calibration
from ppl_em.studies.grid import Setting, make_grid
from ppl_em.studies.plan import Plan
from ppl_em.studies.replicates import Tables, interval_kinds, run_replicates

SLOW_BATCH, QUICK_BATCH = 10, 200  # replicates: a few seconds of work
MOST_VALUES = 1_000_000  # simulated in one batch

# PyTensor cannot compile in two threads at once, and the clock is the whole process's.
_one_at_a_time = threading.Lock()
_grid = lru_cache(maxsize=1)(make_grid)


@cache
def library_versions() -> dict[str, str]:
    """Of the libraries that a seed's numbers depend on."""
    return {name: version(name) for name in ("ppl-em", "numpy", "scipy", "pymc", "nutpie")}


@dataclass(frozen=True, eq=False)
class Batch:
    """Only plain options travel to a worker, which builds the models from them as we do."""

    plan: Plan
    kind: str  # "replicates" or "calibration"
    setting: int
    numbers: range
    versions: dict[str, str]

    @property
    def name(self) -> str:
        return f"{self.kind} {self.setting} {self.numbers[0]}"

    def __call__(self) -> tuple[str, Tables]:
        if library_versions() != self.versions:
            raise InputError(
                f"a worker has {listed(library_versions())}, but this study runs on "
                f"{listed(self.versions)}; install the same versions everywhere"
            )
        run = run_calibration if self.kind == "calibration" else run_replicates
        # With one thread, sums are added in one order. What went wrong is recorded in the rows.
        with (
            _one_at_a_time,
            threadpool_limits(1),
            progress.listening(None),
            warnings.catch_warnings(action="ignore"),
        ):
            return self.name, run(_grid(self.plan)[self.setting - 1], self.numbers)


def listed(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in versions.items())


def make_batches(settings: list[Setting]) -> list[Batch]:
    """Every batch, with the settings taking turns so that the pace so far predicts the rest."""
    plan, batches = settings[0].plan, []
    # Only a point estimate with one kind of interval takes no time to speak of.
    quick = all(len(interval_kinds(plan, method)) == 1 for method in plan.methods)
    for setting in settings:
        most = max(MOST_VALUES // (setting.trials * len(setting.mixture.columns)), 1)
        parts = [("replicates", plan.replicates, min(QUICK_BATCH if quick else SLOW_BATCH, most))]
        # Calibration draws its own truths, so one separation stands for all.
        if setting.separation == settings[0].separation:
            parts.append(("calibration", plan.calibrate, SLOW_BATCH))
        for kind, count, size in parts:
            for first in range(0, count, size):
                numbers = range(1, count + 1)[first : first + size]
                batch = Batch(plan, kind, setting.number, numbers, library_versions())
                batches.append((first / count, batch))
    return [batch for _, batch in sorted(batches, key=lambda each: each[0])]
