"""The M-step for a regression's coefficients: one step of iteratively reweighted least squares."""

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.family import Family
from ppl_em.model.newton import gram, guard, newton
from ppl_em.model.parameters import Params
from ppl_em.model.predictor import LinearPredictor
from ppl_em.model.priors import Distribution

Priors = dict[str, Distribution]


def improve(
    plain: Family,
    linear: LinearPredictor,
    statistics: Array,
    shares: Array,
    params: Params,
    prior: Priors | None,
    fixed: Params,
) -> Params:
    """A step for the coefficients, and then one for the family's other parameters."""
    own, design = linear.split(statistics)
    scaled, unit = linear.scaled(params), linear.unit
    predictor = scaled @ design.mT
    by_row, curvature = plain.predictor_derivatives(predictor, params, own)
    # Where a row's log density is not concave, counting it as level keeps the step uphill.
    gradient, information = (shares * by_row) @ design, gram(shares * curvature.clip(0), design)
    centre, precision = scaled_prior(linear, prior, fixed) if prior else (0.0, np.zeros(1))
    if prior:
        gradient = gradient - precision * (scaled - centre)
        information = information + precision[..., None] * np.eye(linear.terms)
    rows = linear.fixed_rows(params, fixed)
    step = unit * _solve(linear, gradient * unit, information * unit**2, rows)

    move, together = step @ design.mT, (-2, -1) if linear.shared else -1
    if plain.sure_step < np.inf:

        def gain(share: Array) -> Array:
            after, before = (
                plain.row_kernels(x, params, own) for x in (predictor + share * move, predictor)
            )
            loss = precision * share * step * (scaled - centre + share * step / 2)
            change = (shares * (after - before)).sum(axis=together, keepdims=True)
            return change - loss.sum(axis=together, keepdims=True)

        length = np.abs(move).max(axis=together, keepdims=True) / unit
        share = guard(length, plain.sure_step, gain)
        step, move = share * step, share * move
    predictor += move
    others = plain.maximise_others(predictor, params, own, shares, prior)
    if name := plain.parameters[0].scale:
        # Narrower than rounding is a spike, which a spread of zero tells the driver at once.
        floor = 1e-10 * unit + 1e-15 * np.abs(scaled[..., 0])
        others[name] = np.where(others[name] < floor, 0, others[name])
    return linear.unscaled(scaled + step) | others


def _solve(
    linear: LinearPredictor, gradient: Array, information: Array, fixed: Array | None
) -> Array:
    """A system for each component; or one for all, if shared coefficients tie them together."""
    if not linear.shared:
        return newton(gradient, information, fixed)
    count, own = gradient.shape[-2], 1 + len(linear.varying)
    unknowns = np.eye(count * own + len(linear.shared))
    ours, shared = unknowns[: count * own].reshape(count, own, -1), unknowns[count * own :]
    places = np.hstack([ours, [shared] * count])  # (K, term, unknown)

    def gathered(blocks: Array) -> Array:
        return (places.mT @ blocks @ places).sum(axis=-3)

    whole = np.einsum("...kt,ktu->...u", gradient, places)
    step = newton(whole, gathered(information), None if fixed is None else gathered(fixed))
    return np.einsum("...u,ktu->...kt", step, places)


def scaled_prior(linear: LinearPredictor, prior: Priors, fixed: Params) -> tuple[Array, Array]:
    """The mean and the precision of each scaled coefficient: (K, term). A fixed one has none."""
    normals = {each.name: prior[each.name].arguments for each in linear.parameters}
    centre, sd = (
        linear.joined({name: each[argument] for name, each in normals.items()})
        * np.diag(linear.scaling)
        for argument in ("mean", "sd")
    )
    free = {x: 1.0 * np.isnan(fixed.get(x, np.nan) + each["sd"]) for x, each in normals.items()}
    precision = linear.joined(free) / sd**2
    precision[..., 1 + len(linear.varying) :] /= precision.shape[-2]  # each counts a shared one
    return centre, precision
