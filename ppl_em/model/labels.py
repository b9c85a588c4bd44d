"""Putting components in a standard order, since the likelihood does not care which is which."""

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params


def alike(mixture: Mixture) -> list[Indices]:
    """Groups of components that the prior, the fixed values and the labels all treat alike."""
    traits = [*mixture.prior.components.arguments.values(), *mixture.fixed.values()]
    if "weights" not in mixture.fixed:
        traits.append(mixture.prior.weights.alpha)
    groups: dict[object, list[int]] = {}
    for k in range(mixture.components):
        key = k if k in mixture.labelled else tuple(trait[k].tobytes() for trait in traits)
        groups.setdefault(key, []).append(k)
    return [np.array(group) for group in groups.values()]


def standard_order(mixture: Mixture, params: Params, like: Params | None = None) -> Indices:
    """The permutation (..., K) that sorts alike components by their mean.

    Given `like`, one set of parameters, components take its order instead. Where a component is
    a whole row of numbers, one mean cannot tell them apart, so they are matched to `like`'s.
    """
    means = mixture.family.mean(params)
    rows = [each.name for each in mixture.family.parameters if each.per_item]
    order = np.empty(means.shape, dtype=np.intp)
    for group in alike(mixture):
        if like is not None and rows:
            within = _match(params[rows[0]][..., group, :], like[rows[0]][group])
        else:
            within = np.argsort(means[..., group], axis=-1, kind="stable")
            if like is not None:
                ranks = mixture.family.mean(like)[group].argsort(kind="stable").argsort()
                within = within[..., ranks]
        order[..., group] = group[within]
    return order


def _match(rows: Array, reference: Array) -> Indices:
    """For each reference component, the one of `rows` (..., K, item) that is paired with it."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    closeness = (reference @ rows.mT).reshape(-1, len(reference), len(reference))
    pairs = [linear_sum_assignment(each, maximize=True)[1] for each in closeness]
    return np.reshape(pairs, rows.shape[:-1])


def permute(params: Params, order: Indices) -> Params:
    """One permutation, applied to every parameter."""
    axis = order.ndim - 1
    return {
        name: np.take_along_axis(
            value, order if value.ndim == order.ndim else order[..., None], axis
        )
        for name, value in params.items()
    }


def relabel(mixture: Mixture, params: Params, like: Params | None = None) -> Params:
    return permute(params, standard_order(mixture, params, like))
