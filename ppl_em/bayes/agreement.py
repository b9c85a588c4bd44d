"""Whether PyMC and EM fit the same model. Each has its own code for the log density."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from ppl_em.data.observations import Array
from ppl_em.model.notation import IN_DATA_UNITS
from ppl_em.model.parameters import Params, Support, select
from ppl_em.model.specify import Model


class Compiled(Protocol):
    def function(self, *, jacobian: bool) -> Callable[[Array], tuple[float, Array]]: ...
    def to_points(self, params: Params) -> Array: ...
    def to_params(self, points: Array) -> Params: ...


MARGIN = 1e-6  # nearer to 1 than this, 1 − p keeps too few digits to compare


@np.errstate(all="ignore")
def disagreement(density: Compiled, model: Model, fit: Params | None) -> str | None:
    """How the two log densities differ, at the fit or at a point nearby; None if they agree."""
    # A family need not give the constant in its density, since no estimate depends on it.
    whole = model.mixture.family.gives("log_constant") and not model.mixture.formulas
    offset, tolerance = 0.0 if whole else None, 0.0
    for params in (fit or _nearby(model, None, 1), _nearby(model, fit, 0)):
        point = density.to_points(_inside(model, params))
        in_pymc, _ = density.function(jacobian=False)(point)
        in_numpy, rounding = _log_density(model, density.to_params(point))
        offset, tolerance = in_pymc - in_numpy if offset is None else offset, tolerance + rounding
        if not np.isclose(in_pymc, in_numpy + offset, rtol=0, atol=tolerance):
            return (
                f"PyMC and the {model.mixture.family.name} family describe different models: at "
                f"the same parameters the log posterior density is {in_pymc:.10g} in PyMC but "
                f"{in_numpy:.10g} by the family's own code. Check that log_kernel + log_constant "
                "is the log density of the distribution registered with pymc_distribution"
            )
    return None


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
    """The parameters, with any chance moved off 0 and 1."""
    moved = dict(params)
    for each in model.mixture.packing.parameters:
        if each.support is Support.UNIT:
            moved[each.name] = each.feasible(np.clip(params[each.name], MARGIN, 1 - MARGIN), None)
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
        factorials += cells.counts @ np.nansum(gammaln(2 + np.abs(cells.values)), axis=-1)
    return cells.counts @ each + log_prior, tolerance + 1e-14 * factorials
