"""Clocks, and the rows that benchmarks report."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

PPL_EM = (sys.executable, "-m", "ppl_em")
HERE = Path(__file__).parent


class Skipped(Exception):
    """A peer is not installed."""


@dataclass(frozen=True)
class Row:
    """`ours` and `theirs` are seconds for the same work; the goal is for theirs over ours."""

    work: str
    ours: float
    peer: str
    theirs: float
    goal: float
    note: str = ""

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        if self.goal < 1:  # a yardstick that does less than we do
            result = f"{1 / ratio:.2f}× as long | within {1 / self.goal:.2g}×"
        else:
            result = f"{ratio:,.{int(ratio < 20)}f}× faster | {self.goal:g}×"
        verdict = "" if ratio >= self.goal else ", **missed**"
        times = f"{duration(self.ours)} | {self.peer}: {duration(self.theirs)}"
        return f"| {self.work} | {times} | {result}{verdict} | {self.note} |"


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{int(seconds < 100)}f} s"


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median wall time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return median(times), result


@dataclass(frozen=True)
class Process:
    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.megabytes:,.0f} MB"


def process(*command: Any, repeats: int = 1, cold: bool = False) -> Process:
    """A whole process in an empty folder. `cold` gives it empty compiler caches too."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            caches = {
                "PYTENSOR_FLAGS": f"base_compiledir={folder}/cache",
                "NUMBA_CACHE_DIR": folder,
            }
            launch = [sys.executable, "-S", HERE / "launch.py", *command]
            environment = os.environ | (caches if cold else {})
            done = subprocess.run(
                [*map(str, launch)], cwd=folder, env=environment, capture_output=True, text=True
            )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
        output, _, cost = done.stdout.rstrip().rpartition("\n")
        seconds, megabytes = map(float, cost.split())
        runs.append(Process(seconds, megabytes, output))
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
