"""The M-step for coefficients. One Newton step that raises Q is enough for EM (Lange 1995)."""

from functools import cache
from typing import Any

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.parameters import Params
from ppl_em.model.priors import Distribution
from ppl_em.model.regression.glm import GLM
from ppl_em.model.regression.newton import guard, newton, unscaling

BLOCK = 2**17  # numbers in one pass, so that memory does not grow with rows × terms


def gram(weights: Array, design: Array) -> Array:
    """Σ over rows of weight · x xᵀ: (..., K, row) and (..., row, term) to (..., K, term, term)."""
    step = max(BLOCK * weights.shape[-1] // (weights.size * design.shape[-1]), 2_000)
    total: Array = np.zeros(())
    for first in range(0, weights.shape[-1], step):
        part = design[..., None, first : first + step, :]
        total = total + (weights[..., None, first : first + step] * part.mT) @ part
    return total


@cache
def _embedding(components: int, own: int, shared: int) -> Array:
    """(K, term, unknown): where each component's coefficients lie among all the unknowns."""
    places = np.arange(components * own + shared)
    ours, common = places[: components * own].reshape(-1, own), places[components * own :]
    return np.eye(len(places))[np.hstack([ours, np.tile(common, (components, 1))])]


def improve_coefficients(
    family: GLM,
    statistics: Array,
    shares: Array,
    params: Params,
    prior: dict[str, Distribution] | None,
    held: Params,
) -> Params:
    """A step for the coefficients; then, for a Normal outcome, the best sigma that they leave."""
    design, scaled, unit = statistics[..., 2:], family.scaled(params), family.unit
    predictor = scaled @ design.mT
    residuals, variances = family.derivatives(predictor, statistics)
    weighted = shares * residuals
    sums, squares = weighted @ design, gram(shares * variances, design)

    slope, information = sums, squares
    if "sigma" in params:
        precision = (unit / params["sigma"][..., None]) ** 2
        slope, information = sums * precision / unit, squares * precision[..., None]
    if prior:
        centre, penalty = scaled_prior(family, prior, held)
        slope = slope - penalty * (scaled - centre) * unit
        information = information + (penalty * unit**2)[..., None] * np.eye(penalty.shape[-1])
    step = unit * _solve(family, slope, information, _held_rows(family, params, held))

    if "sigma" in params:  # Q is quadratic, so the step is exact
        explained = np.vecdot(step, 2 * sums - (squares @ step[..., None])[..., 0])
        left = np.maximum(np.vecdot(weighted, residuals) - explained, 0)
        sigma = _sigma(family, left, squares[..., 0, 0], prior)
        # Narrower than rounding is a spike, which a sigma of zero tells the driver at once.
        floor = 1e-10 * unit + 1e-15 * np.abs(scaled[..., 0])
        return family.unscaled(scaled + step) | {"sigma": np.where(sigma < floor, 0, sigma)}

    move, together = step @ design.mT, (-2, -1) if family.shared else -1

    def gain() -> Array:
        change = family.kernel(predictor + move, statistics) - family.kernel(predictor, statistics)
        total = (shares * change).sum(axis=together, keepdims=True)
        if prior:
            loss = penalty * step * (scaled - centre + step / 2)
            total -= loss.sum(axis=together, keepdims=True)
        return total

    longest = np.abs(move).max(axis=together, keepdims=True)
    return family.unscaled(scaled + guard(longest, gain) * step)


def _solve(family: GLM, slope: Array, information: Array, held: Array | None) -> Array:
    """A system for each component; or one for all, if shared coefficients tie them together."""
    if not family.shared:
        return newton(slope, information, held)
    places = _embedding(slope.shape[-2], 1 + len(family.varying), len(family.shared))
    flat = places.reshape(-1, places.shape[-1])

    def gathered(blocks: Array) -> Array:
        return flat.T @ (blocks @ places).reshape(*blocks.shape[:-3], *flat.shape)

    slopes = slope.reshape(*slope.shape[:-2], -1) @ flat
    step = newton(slopes, gathered(information), None if held is None else gathered(held))
    return (step @ flat.T).reshape(slope.shape)


def _held_rows(family: GLM, params: Params, held: Params) -> Array | None:
    """Each held coefficient as a combination of the scaled ones: (..., K, term, term)."""
    names = [name for name in ("coef", "shared_coef") if name in params]
    if not held.keys() & names:
        return None
    masks = {x: np.broadcast_to(~np.isnan(held.get(x, np.nan)), params[x].shape) for x in names}
    return family.joined(masks)[..., None] * unscaling(family.scaling).T  # type: ignore[arg-type]


def scaled_prior(family: GLM, prior: dict[str, Distribution], fixed: Params) -> tuple[Array, Array]:
    """The mean and the precision of each scaled coefficient: (K, term). A fixed one has none."""
    normals = {name: prior[name].arguments for name in ("coef", "shared_coef") if name in prior}
    centre, sd = (
        family.joined({name: each[argument] for name, each in normals.items()})
        * np.diag(family.scaling)
        for argument in ("mean", "sd")
    )
    free: dict[str, Any] = {
        x: 1.0 * np.isnan(fixed.get(x, np.nan) + each["sd"]) for x, each in normals.items()
    }
    penalty = family.joined(free) / sd**2
    penalty[..., 1 + len(family.varying) :] /= penalty.shape[-2]  # each counts a shared one
    return centre, penalty


def _sigma(
    family: GLM, squares: Array, sizes: Array, prior: dict[str, Distribution] | None
) -> Array:
    shape = sizes.shape
    if family.parameters[-1].shared:
        squares, sizes = squares.sum(axis=-1, keepdims=True), sizes.sum(axis=-1, keepdims=True)
    if prior:
        given = prior["sigma"].arguments
        squares, sizes = squares + 2 * given["scale"], sizes + 2 * given["shape"] + 1
    return np.broadcast_to(np.sqrt(squares / sizes), shape)


def log_softmax(logits: Array) -> Array:
    """Over the components: (..., K, cell)."""
    logits = logits - logits.max(axis=-2, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-2, keepdims=True))


def weights_information(chances: Array, sizes: Array, design: Array) -> Array:
    """Of a multinomial logit, for the components given: (..., K × term, K × term)."""
    count, terms = chances.shape[-2], design.shape[-1]
    pairs = chances[..., None, :] * (np.eye(count)[..., None] - chances[..., None, :, :])
    blocks = gram(pairs.reshape(*pairs.shape[:-3], count**2, -1) * sizes, design)
    blocks = blocks.reshape(*blocks.shape[:-3], count, count, terms, terms).swapaxes(-2, -3)
    return blocks.reshape(*blocks.shape[:-4], count * terms, count * terms)


def improve_weights(
    coef: Array, design: Array, scaling: Array, shares: Array, sd: Array | None, held: Array | None
) -> Array:
    """A step for the log odds (..., K, term) of each component against the first."""
    (*batch, count, _), scaled = coef.shape, coef @ scaling
    if count == 1:
        return coef
    logs, sizes = log_softmax(scaled @ design.mT), shares.sum(axis=-2, keepdims=True)
    chances = np.exp(logs[..., 1:, :])
    slope = (shares[..., 1:, :] - sizes * chances) @ design
    information = weights_information(chances, sizes, design)
    penalty = 0.0 if sd is None else (sd * np.diag(scaling)) ** -2.0
    if sd is not None:
        slope = slope - penalty * _centred(scaled)[..., 1:, :]
        information = information + np.kron(np.eye(count - 1) - 1 / count, np.diag(penalty))
    if held is not None:
        mask = ~np.isnan(held[..., 1:, :]).reshape(*held.shape[:-2], -1, 1)
        held = mask * np.kron(np.eye(count - 1), unscaling(scaling).T)
    step = np.zeros(scaled.shape)
    step[..., 1:, :] = newton(slope.reshape(*batch, -1), information, held).reshape(slope.shape)
    move = step @ design.mT

    def gain() -> Array:
        loss = penalty * (_centred(scaled + step) ** 2 - _centred(scaled) ** 2) / 2
        change = shares * (log_softmax(logs + move) - logs)
        return (change.sum(axis=(-2, -1)) - loss.sum(axis=(-2, -1)))[..., None, None]

    longest = np.ptp(move, axis=-2, keepdims=True).max(axis=-1, keepdims=True)
    return (scaled + guard(longest, gain) * step) @ unscaling(scaling)


def _centred(coef: Array) -> Array:
    return coef - coef.mean(axis=-2, keepdims=True)
