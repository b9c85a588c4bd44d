"""How format_2.zip was made: `python write_format_2.py FOLDER`, with commit 75d6a8e installed."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from exponential import Exponential

import ppl_em

out, few = Path(sys.argv[1]), {"chains": 2, "draws": 20, "starts": 4, "bootstrap": 0}
rng = np.random.default_rng(0)
coins, trials = ppl_em.example("do-batzoglou"), ppl_em.example("betablocker")
x, hidden = rng.normal(size=60).round(2), np.arange(60) % 2
lines = pd.DataFrame({"value": (x * hidden + 3 * hidden + rng.normal(0, 0.3, 60)).round(2), "x": x})
counts = pd.DataFrame({"value": rng.poisson(np.exp(0.3 * x + 2 * hidden)), "x": x, "z": x**2})
clusters = pd.DataFrame(rng.normal(4 * hidden[:, None], 1, (60, 2)).round(2), columns=["a", "b"])
answers = pd.DataFrame(1 * (rng.random((60, 4)) < 0.15 + 0.7 * hidden[:, None]), columns=[*"ABCD"])
choices = ppl_em.simulate(
    "0.5" + ",0.8,0.1" * 3 + ",0.1,0.1" * 3, 60, family="latent-class", answers=3, items=3
)
waits = ppl_em.simulate("0.4,10,0.5", 30, family=Exponential())
with pm.Model() as own:
    rate = pm.Gamma("rate", 1, 0.1, shape=2)
    pm.Mixture("y", pm.Dirichlet("w", [1, 1]), pm.Poisson.dist(rate), observed=counts["value"])

results = {
    "em": lambda: ppl_em.assess(ppl_em.example("saxony"), starts=4, bootstrap=20),
    "trace": lambda: ppl_em.assess(coins, start="0.5,0.6,0.5", fix="weights", steps=10),
    "all-methods": lambda: ppl_em.compare(
        coins, methods="all", quantity="gap=p[2]-p[1]", prior="p=Beta(2,2)", **few
    ),
    "normal": lambda: ppl_em.compare(lines[["value"]], family="normal", **few),
    "columns": lambda: ppl_em.compare(clusters, family="normal", covariance="tied", **few),
    "latent-class": lambda: ppl_em.compare(answers, family="latent-class", **few),
    "answers": lambda: ppl_em.compare(choices, **few),
    "exponential": lambda: ppl_em.compare(waits, family=Exponential(), **few),
    "groups": lambda: ppl_em.assess(trials, group="center", starts=4),
    "logistic": lambda: ppl_em.compare(trials, group="center", shared="treatment", **few),
    "linear": lambda: ppl_em.compare(lines, family="normal", varying="x", **few),
    "poisson": lambda: ppl_em.compare(counts, family="poisson", varying="x", weights_by="z", **few),
    "weights-by": lambda: ppl_em.assess(
        answers.assign(x=x), family="latent-class", weights_by="x", prior="p=Beta(2,2)", starts=4
    ),
    "own-model": lambda: ppl_em.compare(own, **few),
}
out.mkdir()
for name, run in results.items():
    folder = run().save(out / name, report=name == "all-methods")
    for unused in ("posterior.nc", "report.html"):  # `load` does not need them
        (folder / unused).unlink(missing_ok=True)
ppl_em.study(out=out / "study", trials=[10, 20], replicates=3, jobs=1, report=False)
