"""`python -m benchmarks [NAME ...]` prints Markdown tables, for every benchmark or those named.

`python -m benchmarks crosscheck` checks answers, not speed, and has options of its own.
"""

import os
import platform
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import alarms, columns, em, ladder, regression, user_models, waits, whole
from benchmarks.crosscheck.command import crosscheck
from benchmarks.measure import Skipped

BENCHMARKS = {
    "coins": [
        partial(em.coins, trials=trials, peer=peer)
        for trials in (200, 20_000, 1_000_000)
        for peer in ("mixtools", "flexmix")
    ],
    "saxony": [em.saxony],
    "families": [em.normal, partial(em.latent_class, items=8), partial(em.latent_class, items=20)],
    "columns": [columns.normals, columns.blanks, columns.answers],
    "choose": [waits.choose_beside_compare, columns.choosing],
    "regression": regression.BENCHMARKS,
    "counts": [regression.beside_statsmodels],
    "ladder": [ladder.against_em, ladder.against_scikit_learn],
    "bootstrap": [em.bootstrap],
    **whole.COMPARE,
    "user-models": [user_models.user_models],
    "study": [whole.study, whole.em_study],
    "start-up": [whole.start_up],
    "reading": [whole.reading],
    "waits": [waits.waits],
    "alarms": [alarms.false_alarms],
}


def main(names: list[str]) -> None:
    if not set(names) <= BENCHMARKS.keys():
        sys.exit(f"choose from: {', '.join(BENCHMARKS)}; or crosscheck alone")
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("pymc", "nutpie", "numpy", "pandas")
    )
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python "
        f"{platform.python_version()}, {libraries}\n"
    )
    print("| Work | ppl-em | Beside | Ratio | Goal | Note |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for benchmark in (each for name in names or BENCHMARKS for each in BENCHMARKS[name]):
            try:
                for row in benchmark(Path(folder)):
                    print(row, flush=True)
            except Skipped as peer:
                print(f"Skipped: {peer} is not installed.", file=sys.stderr)


if sys.argv[1:2] == ["crosscheck"]:
    crosscheck(sys.argv[2:], prog_name="python -m benchmarks crosscheck")
else:
    main(sys.argv[1:])
