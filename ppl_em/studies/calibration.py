"""Simulation-based calibration (Talts and others, 2018).

Draw a truth from the prior, data from the truth, and draws from the posterior. If every step is
right, the truth is just one more posterior draw, so its rank among them is uniform.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ppl_em.data.observations import Array
from ppl_em.em.step import log_likelihood
from ppl_em.methods import posterior
from ppl_em.methods.job import Outcome
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params, select
from ppl_em.model.specify import Model
from ppl_em.studies.grid import Setting, estimated
from ppl_em.studies.replicates import NUMERICAL, Row, Tables, status

# A sampler that ignored the data would pass on the parameters, but not on this.
LIKELIHOOD = "log-likelihood"
MOST_RANKED = 99
THINNING = 5  # at least: neighbouring draws are alike, which would pile ranks up at the ends
FALSE_ALARMS = 0.01  # the chance that a correct study fails anywhere


def run_calibration(setting: Setting, numbers: range) -> Tables:
    return {"ranks": [_rank_truth(setting, number) for number in numbers]}


def _rank_truth(setting: Setting, number: int) -> Row:
    mixture, rng = setting.mixture, np.random.default_rng(setting.seed("calibration", number))
    data_seed, chain_seed = rng.integers(2**48, size=2).tolist()
    design = mixture.cells(setting.simulate(0, trials=1))
    row = {"setting": setting.number, "replicate": number}
    truth = select(replace(mixture, prior=setting.true_prior).draw_prior(design, 1, rng), 0)
    try:
        job = setting.job(setting.simulate(data_seed, truth), chain_seed, None)
        draws = posterior.fit(job)
    except NUMERICAL as error:
        return row | status(Outcome(None, str(error).partition("\n")[0]))
    points = mixture.packing.pack(draws.params).reshape(-1, len(mixture.packing.entries))
    kept = points[:: max(len(points) // MOST_RANKED, THINNING)][:MOST_RANKED]
    # The truth is relabelled by the draws' own rule, which has seen only the data.
    true = _quantities(job.model, relabel(mixture, truth, relabel(mixture, job.modes.params)))
    below = (_quantities(job.model, mixture.packing.unpack(kept)) < true).sum(axis=0)
    # Spreading each rank over its own slot makes it exactly uniform between 0 and 1.
    shares = (below + rng.random(len(below))) / (len(kept) + 1)
    ranks = dict(zip([*estimated(mixture), LIKELIHOOD], shares.tolist(), strict=True))
    return row | status(Outcome(draws)) | ranks


def _quantities(model: Model, params: Params) -> Array:
    mixture = model.mixture
    values = mixture.measure(params)[..., list(estimated(mixture).values())]
    return np.append(values, log_likelihood(mixture, model.cells, params)[..., None], -1)


def judge_ranks(ranks: pd.DataFrame, quantities: list[str]) -> pd.DataFrame:
    """A row for each setting and quantity, with the p-value of uniformity and a verdict."""
    rows = [
        (setting, name, own[name].count(), own[name].isna().sum(), _p_value(own[name].dropna()))
        for setting, own in ranks.groupby("setting")
        for name in quantities
    ]
    table = pd.DataFrame(rows, columns=["setting", "quantity", "ranked", "failed", "p_value"])
    table = table.astype({"setting": int, "ranked": int, "p_value": float})  # even if it is empty
    return table.assign(passed=table["p_value"] > FALSE_ALARMS / max(len(table), 1))


def _p_value(shares: pd.Series) -> float:
    """A shifted posterior tilts the ranks. A wrong width shows once they are folded."""
    from scipy.stats import kstest  # slow to import

    if shares.empty:
        return np.nan
    return min(1.0, *(2 * kstest(each, "uniform").pvalue for each in (shares, abs(2 * shares - 1))))
