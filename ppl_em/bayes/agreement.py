"""Whether PyMC and EM fit the same model. Each has its own code for the log density."""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from ppl_em.data.observations import Array
from ppl_em.errors import InputError
from ppl_em.model.notation import IN_DATA_UNITS
from ppl_em.model.parameters import Params, Support, select
from ppl_em.model.specify import Model

MARGIN = 1e-6  # nearer to 1 than this, 1 − p keeps too few digits to compare


def trial_parameters(model: Model, fit: Params | None) -> list[Params]:
    """The fit, or a rough one; and two sets of parameters near it."""
    near = [_nearby(model, fit, seed) for seed in range(2)]
    return [_inside(model, each) for each in (fit or _nearby(model, None, 2), *near)]


@np.errstate(all="ignore")
def check(model: Model, in_pymc: Array, trials: list[Params]) -> None:
    """Refuse the model unless these are EM's own log posterior densities at the trials."""
    in_numpy, rounding = np.transpose([_log_density(model, each) for each in trials])
    differences, family = in_pymc - in_numpy, model.mixture.family.plain_family
    # A family need not give the constant in its density, since no estimate depends on it.
    constant = 0.0 if family.gives("log_constant") else differences[0]
    if not (right := np.abs(differences - constant) <= rounding + rounding[0]).all():
        raise InputError(
            f"PyMC and the {family.name} family describe different models: at the same "
            f"parameters the log posterior density is {in_pymc[~right][0]:.10g} in PyMC but "
            f"{in_numpy[~right][0]:.10g} by the family's own code. Check that log_kernel + "
            "log_constant is the log density of the distribution registered with pymc_distribution"
        )


def _nearby(model: Model, fit: Params | None, seed: int) -> Params:
    """One Gibbs-like step from the fit; with no fit, from an even split of the data."""
    mixture, cells = model.mixture, model.cells
    if fit:
        shares = cells.counts * softmax(mixture.log_joint(cells, fit), axis=0)
    else:
        shares = np.tile(cells.counts / mixture.components, (mixture.components, 1))
    # A little of every cell keeps an empty component's draw from a vague prior within range.
    shares += cells.counts / cells.counts.sum()
    return select(mixture.draw_given(cells, shares, np.random.default_rng(seed)), 0)


def _inside(model: Model, params: Params) -> Params:
    """The parameters, with any chance moved off 0 and 1, and an infinite size made finite."""
    moved = dict(params)
    for each in model.mixture.packing.parameters:
        if each.support is Support.UNIT:
            moved[each.name] = each.feasible(np.clip(params[each.name], MARGIN, 1 - MARGIN))
        elif each.is_size:
            moved[each.name] = np.minimum(params[each.name], 1 / MARGIN)
    moved["weights"] /= moved["weights"].sum()
    return model.mixture.hold(moved)


def _log_density(model: Model, params: Params) -> tuple[float, float]:
    """Log-likelihood plus log prior, and how far rounding could take PyMC's value from it."""
    mixture, cells = model.mixture, model.cells
    each = logsumexp(mixture.log_joint(cells, params), axis=0) + cells.log_constant
    log_prior = float(mixture.log_prior(params))
    # PyTensor works out some constants in single precision.
    tolerance = 1e-6 * (cells.counts @ (1 + np.abs(each)) + abs(log_prior))
    # Large counts and strong priors bring log factorials that nearly cancel.
    factorials = sum(
        gammaln(2 + value).sum()
        for _, part in mixture.priors
        for name, value in part.arguments.items()
        if name not in IN_DATA_UNITS
    )
    if mixture.family.discrete:
        rows = cells.rows.values[:, : len(mixture.columns)]
        factorials += cells.by_row(cells.counts) @ np.nansum(gammaln(2 + np.abs(rows)), axis=-1)
    return cells.counts @ each + log_prior, tolerance + 1e-14 * factorials
