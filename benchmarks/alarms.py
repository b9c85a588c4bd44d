"""How often `compare` gives any finding on clean, well-separated data."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import ppl_em

SETS = 200
TRUTHS = {
    "binomial": "0.4,0.2,0.8",
    "poisson": "0.4,2,12",
    "normal": "0.4,0,5,1,1",
    "latent-class": "0.4,0.2,0.2,0.2,0.2,0.2,0.8,0.8,0.8,0.8,0.8",
}


def false_alarms(folder: Path) -> Iterator[str]:
    yield f"\n| Family | Truth | Sets with a finding, of {SETS} | Findings |\n|---|---|---|---|"
    for family, truth in TRUTHS.items():
        sets = (ppl_em.simulate(truth, 200, family=family, seed=seed) for seed in range(SETS))
        found = [ppl_em.compare(data, bootstrap=0).findings for data in sets]
        codes = Counter(finding.code for findings in found for finding in findings)
        listed = ", ".join(f"`{code}` {count}" for code, count in codes.most_common())
        yield f"| {family} | {truth} | {sum(map(bool, found))} | {listed} |"
