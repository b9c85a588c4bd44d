"""Covariances and sets of probabilities in the sampler's model, written in their free coordinates.

`priors.py` has the same priors as a user gets them. A tape has no matrix factorisations, so here
there are only sums and products; and shapes are data, so that one graph serves every size.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ppl_em.data.observations import Array
from ppl_em.model.constrained import Covariance, Probabilities, sum_within, whiten
from ppl_em.model.families.polytomous import ItemDirichlet
from ppl_em.model.parameters import Parameter
from ppl_em.model.priors import Distribution
from ppl_em.model.wishart import NormalInverseWishart

Tensors = dict[str, Any]
Transform = Callable[[Array], Array]  # of a batch of flat values

JACOBIAN = "jacobian"  # the model's variable for the log Jacobian of these coordinates


def constants(prior: Distribution) -> dict[str, Array]:
    """What the functions below need to know of a prior, besides its arguments."""
    if isinstance(prior, ItemDirichlet):
        same_item = prior.total(np.eye(sum(prior.sizes)))
        free = np.delete(np.eye(len(same_item)), np.cumsum(prior.sizes) - 1, axis=0)
        return {"same_item": same_item, "coordinates": free, "normaliser": prior.log_normaliser()}
    if isinstance(prior, NormalInverseWishart):
        logs, below = _layout(prior.structure, prior.size)
        full = prior.structure == "full"
        return {
            "logs": logs,
            "below": below,
            "identity": np.eye(prior.size),
            "power": prior.power,
            "normaliser": prior.log_normaliser(),
            "slopes": (prior.size + 1 if full else 2) * logs.max(axis=1),
        }
    return {}


def item_dirichlet(given: Tensors, partly: tuple[Any, Any] | None) -> Tensors:
    """The coordinates are log odds against each item's last answer.

    If some entries are held, the free ones of all components lie in one row.
    """
    alpha = given["alpha"].ravel()[partly[1]][None] if partly else given["alpha"]
    free = pm.Flat(
        "p_free" if partly else "p", shape=(alpha.shape[0], given["coordinates"].shape[0])
    )
    logits = pt.dot(free, given["coordinates"])
    log_p = logits - pt.log(pt.dot(pt.exp(logits), given["same_item"]))
    pm.Potential("p prior", (alpha - 1) * log_p - given["normaliser"])
    pm.Deterministic(JACOBIAN, log_p.sum())
    if partly:
        held, places = partly
        logs = pt.log(held + 1e-300).ravel()[places]
        log_p = pt.set_subtensor(logs, logs + log_p[0]).reshape(held.shape)
    return {"log_p": log_p}


def _layout(structure: str, size: int) -> tuple[Array, Array]:
    """How the coordinates give the logs (coordinate, D), and a strict lower triangle (..., D²)."""
    logs = np.ones((1, size)) if structure == "spherical" else np.eye(size)
    places = np.flatnonzero(np.tri(size, k=-1) * (structure == "full"))
    below = np.append(np.full(len(logs), -1), places)[:, None] == np.arange(size**2)
    return np.pad(logs, ((0, len(places)), (0, 0))), below.astype(float)


def normal_inverse_wishart(given: Tensors, shared: bool) -> Tensors:
    """W cov Wᵀ = I, where W is a unit lower triangle whose columns are divided by exp(logs)."""
    mu = pm.Flat("mu", shape=(given["mean"].shape[0], given["mean"].shape[1]))
    size, identity = given["logs"].shape[0], given["identity"]
    x = (
        pm.Flat("cov", shape=(size,))[None]
        if shared
        else pm.Flat("cov", shape=(given["mean"].shape[0], size))
    )
    logs, below = pt.dot(x, given["logs"]), pt.dot(x, given["below"])
    whitening = (identity + below.reshape((x.shape[0], *identity.shape))) * pt.exp(-logs)[:, None]
    log_det, own = 2 * logs.sum(axis=-1), slice(1 if shared else None)

    scaled = (whitening[..., None] * given["scale"][own, None]).sum(axis=-2)  # W @ scale
    trace = (scaled * whitening).sum(axis=(1, 2))
    pm.Potential("cov prior", -given["power"][own] * log_det - trace - given["normaliser"][own])
    distance = ((whitening * (mu - given["mean"])[:, None]).sum(axis=-1) ** 2).sum(axis=-1)
    constant = identity.shape[0] * pt.log(2 * np.pi / given["strength"])
    pm.Potential("mu prior", -(constant + log_det + given["strength"] * distance) / 2)
    pm.Deterministic(JACOBIAN, (x * given["slopes"] + np.log(2) * pt.sign(given["slopes"])).sum())
    return {
        "mu": mu,
        "whitening": whitening * pt.ones_like(mu)[..., None],
        "log_det": log_det[:, None],
    }


def transforms(parameter: Parameter, size: int) -> tuple[Transform, Transform] | None:
    """To those coordinates and back, if the parameter has any. `size` is its last dimension."""
    if isinstance(parameter, Probabilities):
        return _log_odds(parameter, size)
    return _triangle(parameter.structure, size) if isinstance(parameter, Covariance) else None


def _log_odds(parameter: Probabilities, size: int) -> tuple[Transform, Transform]:
    sizes, free = parameter.sizes, parameter.free_entries((size,))
    lasts = (np.cumsum(sizes) - 1).repeat(sizes)

    def forward(p: Array) -> Array:
        logs = np.log(p.reshape(-1, size))
        return (logs - logs[:, lasts])[:, free].reshape(len(p), -1)

    def backward(x: Array) -> Array:
        odds = np.exp(x.reshape(-1, len(free)) @ np.eye(size)[free])
        return (odds / sum_within(odds, sizes)).reshape(len(x), -1)

    return forward, backward


def _triangle(structure: str, size: int) -> tuple[Transform, Transform]:
    logs, below = _layout(structure, size)

    def forward(cov: Array) -> Array:
        whitening, _ = whiten(cov.reshape(-1, size, size))
        diagonal = np.diagonal(whitening, axis1=1, axis2=2)
        unit = (whitening / diagonal[:, None]).reshape(-1, size**2)
        return (unit @ below.T - np.log(diagonal) @ logs.T / logs.sum(axis=1).max()).reshape(
            len(cov), -1
        )

    def backward(x: Array) -> Array:
        each = x.reshape(-1, len(logs))
        unit = np.eye(size) + (each @ below).reshape(-1, size, size)
        root = np.exp(each @ logs)[..., None] * np.linalg.inv(unit)
        return (root @ root.mT).reshape(len(x), -1)

    return forward, backward
