"""Simulation-based calibration (Talts and others, 2018).

Draw a truth from the prior, data from the truth, and draws from the posterior. If every step is
right, the truth is just one more posterior draw, so its rank among them is uniform.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ppl_em.analysis.studies.grid import Setting, estimated
from ppl_em.analysis.studies.methods import Outcome, attempt, record_draws, sample_one, warm_up
from ppl_em.analysis.studies.replicates import Row, Tables
from ppl_em.data.observations import Array
from ppl_em.em.step import log_likelihood
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select
from ppl_em.model.specify import Model

# A sampler that ignored the data would pass on the parameters, but not on this.
LIKELIHOOD = "log-likelihood"
MOST_RANKED = 99
THINNING = 5  # at least: neighbouring draws are alike, which would pile ranks up at the ends
FALSE_ALARMS = 0.01  # the chance that a correct study fails anywhere


def run_calibration(setting: Setting, numbers: range) -> Tables:
    warm_up(setting)
    return {"ranks": [_rank_truth(setting, number) for number in numbers]}


def _rank_truth(setting: Setting, number: int) -> Row:
    mixture, rng = setting.mixture, np.random.default_rng(setting.seed("calibration", number))
    data_seed, chain_seed = rng.integers(2**48, size=2).tolist()
    ranks: Row = {}
    with attempt(outcome := Outcome()):
        design = mixture.cells(setting.simulate(0, trials=1))
        truth = select(replace(mixture, prior=setting.true_prior).draw_prior(design, 1, rng), 0)
        model = Model(setting.simulate(data_seed, truth), mixture)
        draws, mode = sample_one(setting, model, chain_seed)
        points = mixture.packing.pack(draws.params).reshape(-1, len(mixture.packing.entries))
        kept = points[:: max(len(points) // MOST_RANKED, THINNING)][:MOST_RANKED]
        # The truth is relabelled by the draws' own rule, which has seen only the data.
        true = _quantities(model, relabel(mixture, truth, mode))
        below = (_quantities(model, mixture.packing.unpack(kept)) < true).sum(axis=0)
        # Spreading each rank over its own slot makes it exactly uniform between 0 and 1.
        shares = (below + rng.random(len(below))) / (len(kept) + 1)
        ranks = dict(zip([*estimated(mixture), LIKELIHOOD], shares.tolist(), strict=True))
        record_draws(outcome, draws)
    status = {"status": outcome.status, "reason": outcome.reason or None}
    return {"setting": setting.number, "replicate": number, **status, **ranks}


def _quantities(model: Model, params: Params) -> Array:
    mixture = model.mixture
    values = mixture.measure(params)[..., list(estimated(mixture).values())]
    return np.append(values, log_likelihood(mixture.family, model.cells, params)[..., None], -1)


def judge_ranks(ranks: pd.DataFrame, quantities: list[str]) -> pd.DataFrame:
    """A row for each setting and quantity, with the p-value of uniformity and a verdict."""
    from scipy.stats import kstest  # slow to import

    rows = []
    for setting, own in ranks.groupby("setting"):
        for name in quantities:
            shares = own[name].dropna().to_numpy()
            # A shifted posterior tilts the ranks. A wrong width shows once they are folded.
            both = (shares, np.abs(2 * shares - 1)) if len(shares) else ()
            least = min((kstest(each, "uniform").pvalue for each in both), default=np.nan)
            rows.append((setting, name, len(shares), len(own) - len(shares), min(2 * least, 1.0)))
    table = pd.DataFrame(rows, columns=["setting", "quantity", "ranked", "failed", "p_value"])
    table = table.astype({"setting": int, "ranked": int, "p_value": float})  # even if it is empty
    return table.assign(passed=table["p_value"] > FALSE_ALARMS / max(len(table), 1))
