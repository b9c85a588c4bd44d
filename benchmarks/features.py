"""Every feature, through the API and the command line, at two sizes a factor of ten apart."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import ppl_em
from benchmarks.measure import PPL_EM, duration, process, timed

SIZES = (1_000, 10_000)
COMPONENTS = {"2 coins, 10 flips": 2, "3 coins, 5 to 60 flips": 3, "10 coins, 200 to 400 flips": 10}
FLIPS = {2: (10, 11), 3: (5, 61), 10: (200, 401)}


def _times(folder: Path, components: int, trials: int) -> dict[str, str]:
    truth = {
        "weights": np.full(components, 1 / components),
        "p": (np.arange(components) + 0.5) / components,
    }
    flips = np.random.default_rng(trials).integers(*FLIPS[components], trials)
    data = ppl_em.simulate(truth, trials, flips=flips, seed=trials)
    data.rows.to_csv(path := folder / "features.csv", index=False)
    out = tempfile.mkdtemp(dir=folder)

    seconds = {}
    seconds["`fit_em`"], fit = timed(lambda: ppl_em.fit_em(data, components))
    seconds["profile intervals"], _ = timed(
        lambda: ppl_em.uncertainty(fit, refits=0, always_profile=True)
    )
    seconds["200 bootstrap refits"], _ = timed(lambda: ppl_em.bootstrap(fit, 200, parametric=False))
    seconds["`compare`"], result = timed(lambda: ppl_em.compare(data, components))
    seconds["`choose`, up to K + 1"], _ = timed(lambda: ppl_em.choose(data, components + 1))
    seconds["report"], _ = timed(result.html)
    seconds["`save`, without the report"], _ = timed(lambda: result.save(out, report=False))
    seconds["`load`"], _ = timed(lambda: ppl_em.load(out))
    cells = {name: duration(value) for name, value in seconds.items()}
    for command, arguments in (("em", [path, "--components", components]), ("report", [out])):
        run = process(*PPL_EM, command, *arguments)
        cells[f"`ppl-em {command}`"] = str(run)
    return cells


def features(folder: Path) -> Iterator[str]:
    ppl_em.compare(ppl_em.example("collins")).html()  # imports and compiles
    columns = [[_times(folder, k, trials) for trials in SIZES] for k in COMPONENTS.values()]
    yield f"\n| {SIZES[0]:,} → {SIZES[1]:,} trials | {' | '.join(COMPONENTS)} |"
    yield "|---" * (len(COMPONENTS) + 1) + "|"
    for name in columns[0][0]:
        cells = [f"{small[name]} → {large[name]}" for small, large in columns]
        yield f"| {name} | {' | '.join(cells)} |"


def others(folder: Path) -> Iterator[str]:
    yield "\n| Work | Time |\n|---|---|"
    for trials in (10, 100):
        data = ppl_em.simulate("0.35,0.3,0.7", trials, seed=trials)
        seconds, _ = timed(lambda data=data: ppl_em.exact_posterior(data), 3)
        yield f"| Exact posterior, {trials} trials of 10 flips | {duration(seconds)} |"
    for rows in (100_000, 1_000_000):
        values = ppl_em.simulate("0.4,0,4,1,1.5", rows, family="normal").rows
        values.to_csv(path := folder / "values.csv", index=False)
        run = process(*PPL_EM, "em", path, "--family", "normal")
        yield f"| `ppl-em em`, {rows:,} distinct Normal values | {run} |"
    run = process(*PPL_EM, "compare", path, "--family", "normal")
    yield f"| `ppl-em compare`, {rows:,} distinct Normal values | {run} |"
    for command in ("compare", "choose"):
        run = process(*PPL_EM, command, "saxony", repeats=3)
        yield f"| `ppl-em {command} saxony` | {run} |"
    ppl_em.compare(ppl_em.example("collins"))
    seconds, _ = timed(lambda: ppl_em.compare(ppl_em.simulate("0.35,0.3,0.7", 200)))
    yield f"| A second `compare` in one process, on 200 new trials | {duration(seconds)} |"
