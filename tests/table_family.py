"""A family with a matrix for each component."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import ppl_em
from ppl_em import Parameter, Support


class Table(ppl_em.Family):
    """A two-by-two table of counts, with a matrix of rates."""

    layout, outcome_columns, discrete = ("a", "b", "c", "d"), slice(None), True
    coords = {"side": ("left", "right"), "level": ("low", "high")}  # noqa: RUF012
    parameters = (Parameter("rate", Support.POSITIVE, "rate", "r", dims=("side", "level")),)

    def log_kernel(self, params, statistics):
        rate = params["rate"].reshape(*params["rate"].shape[:-2], 4)
        return np.log(rate) @ statistics.mT - rate.sum(axis=-1, keepdims=True)

    def maximise(self, totals, prior, held):
        rate = totals["sums"] / totals["size"][..., None]
        return {"rate": rate.reshape(*rate.shape[:-1], 2, 2)}

    def draw(self, params, design, rng):
        return rng.poisson(params["rate"]).reshape(-1, 4).astype(float)


@ppl_em.pymc_distribution.register
def table(family: Table, params, design):
    rate = params["rate"]
    return pm.Poisson.dist(pt.concatenate([rate[..., 0, :], rate[..., 1, :]], axis=-1))
