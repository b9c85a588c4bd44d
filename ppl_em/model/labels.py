"""Putting components in a standard order, since the likelihood does not care which is which."""

from functools import singledispatch

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params


@singledispatch
def exchangeable(mixture: Mixture) -> list[Indices]:
    """Groups of components that the prior, the fixed values and the labels all treat alike."""
    traits = [value for _, part in mixture.priors for value in part.arguments.values()]
    return alike(mixture, [*traits, *mixture.fixed.values()])


def alike(mixture: Mixture, traits: list[Array]) -> list[Indices]:
    """The unlabelled components that agree in every trait (K, ...)."""
    groups: dict[object, list[int]] = {}
    for k in range(mixture.components):
        key = k if k in mixture.labelled else tuple(trait[k].tobytes() for trait in traits)
        groups.setdefault(key, []).append(k)
    return [np.array(group) for group in groups.values()]


def standard_order(mixture: Mixture, params: Params, like: Params | None = None) -> Indices:
    """The permutation (..., K) that sorts alike components by their mean.

    Given `like`, one set of parameters, components take its order instead; and where their means
    cannot tell them apart, they are matched to its components on all their parameters.
    """
    means = mixture.family.mean(params)
    matching = like is not None and needs_matching(mixture, like)
    order = np.empty(means.shape, dtype=np.intp)
    for group in exchangeable(mixture):
        if like is not None and matching:
            ours, theirs = (features(mixture, each, like)[..., group, :] for each in (params, like))
            within = _match(ours, theirs)
        else:
            within = np.argsort(means[..., group], axis=-1, kind="stable")
            if like is not None:
                ranks = mixture.family.mean(like)[group].argsort(kind="stable").argsort()
                within = within[..., ranks]
        order[..., group] = group[within]
    return order


@singledispatch
def needs_matching(mixture: Mixture, like: Params) -> bool:
    """Whether components are arrays, or two differ more in spread than in location."""
    first = mixture.family.parameters[0]
    if first.dims or first.scale is None:
        return bool(first.dims)
    return nested(like[first.name], like[first.scale])


def nested(location: Array, spread: Array) -> bool:
    apart = np.abs(location - location[:, None]) / np.maximum(spread, spread[:, None])
    return bool((apart < 0.5 * np.abs(np.log(spread / spread[:, None]))).any())


@singledispatch
def features(mixture: Mixture, params: Params, like: Params) -> Array:
    """Each component as a point (..., K, feature), on scales that do not depend on units."""
    first = mixture.family.parameters[0]
    parts = [params[first.name]]
    if first.scale:
        location = (parts[0] - like[first.name].mean(axis=0)) / first.natural_scale(like).mean(
            axis=0
        )
        parts = [location, np.log(np.clip(first.natural_scale(params), 1e-300, 1e300))]
    return np.concatenate([each.reshape(*params["weights"].shape, -1) for each in parts], axis=-1)


def _match(points: Array, reference: Array) -> Indices:
    """For each reference component, the one of `points` that the closest pairing gives it."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    closeness = np.nan_to_num(reference @ points.mT).reshape(-1, len(reference), len(reference))
    pairs = [linear_sum_assignment(each, maximize=True)[1] for each in closeness]
    return np.reshape(pairs, points.shape[:-1])


def relabel(mixture: Mixture, params: Params, like: Params | None = None) -> Params:
    return mixture.permute(params, standard_order(mixture, params, like))
