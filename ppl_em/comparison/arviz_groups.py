"""The parts of `to_arviz` that a family's mixture and a regression share."""

import numpy as np
import xarray as xr

from ppl_em.comparison.tree import parameters
from ppl_em.data.observations import Array
from ppl_em.em.step import e_step
from ppl_em.model.cells import Cells
from ppl_em.model.labels import relabel
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params, select
from ppl_em.model.specify import Model

PRIOR_DRAWS = 2_000


def prior_draws(model: Model, draws: Params, like: Params, rng: np.random.Generator) -> Params:
    """As one chain, relabelled as the posterior's draws were."""
    size = min(draws["weights"][..., 0].size, PRIOR_DRAWS)
    prior = select(model.mixture.draw_prior(model.cells, size, rng), None)
    return relabel(model.mixture, prior, like)


def of_parameters(
    mixture: Mixture, draws: Params, prior: Params, fixed: list[str], by_row: dict[str, Array]
) -> dict[str, xr.Dataset]:
    """The posterior, the prior and its log density, and the constants: `fixed` and `by_row`."""
    posterior, terms = parameters(mixture, draws), {}
    for name, term in mixture.prior_terms(draws).items():
        terms[name] = posterior[name].copy(data=term)
        if name in ("weights", "weight_coef"):  # the components have one density between them
            terms[name] = terms[name].sum("component")
    constants = xr.Dataset({name: posterior[name][0, 0].reset_coords(drop=True) for name in fixed})
    constants = constants.assign({name: ("row", values) for name, values in by_row.items()})
    return {
        "posterior": posterior.drop_vars(fixed),
        "prior": parameters(mixture, prior).drop_vars(fixed),
        "log_prior": xr.Dataset(terms),
    } | ({"constant_data": constants} if constants else {})


def log_likelihoods(mixture: Mixture, cells: Cells, draws: Params) -> Array:
    """Of one observation in each cell, with its label if it has one: (chain, draw, cell)."""
    chains, length = mixture.packing.batch(draws)
    result, step = np.empty((chains, length, len(cells))), max(50_000 // len(cells.rows), 1)
    for first in range(0, length, step):
        part = np.s_[:, first : first + step]
        result[part] = e_step(mixture, cells, select(draws, part)).log_marginal
    return result
