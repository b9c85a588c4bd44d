"""Putting components in a standard order, since the likelihood does not care which is which."""

from collections.abc import Sequence

import numpy as np

from ppl_em.data.observations import Array, Indices
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params


def standard_order(
    mixture: Mixture, params: Params, like: Params | None = None, groups: Sequence[Indices] = ()
) -> Indices:
    """The permutation (..., K) that sorts alike components by their mean.

    Given `like`, one set of parameters, components take its order instead; and where their means
    cannot tell them apart, they are matched to its components on their `features`.
    """
    matching = like is not None and mixture.needs_matching(like)
    order = np.empty((*mixture.packing.batch(params), mixture.components), dtype=np.intp)
    for group in groups or mixture.exchangeable:
        if like is not None and matching and len(group) > 1:
            ours, theirs = (mixture.features(each, like)[..., group, :] for each in (params, like))
            centre = theirs.mean(axis=0)  # a far offset would cost the products their digits
            within = _match(ours - centre, theirs - centre)
        else:
            within = np.argsort(mixture.family.mean(params)[..., group], axis=-1, kind="stable")
            if like is not None:
                ranks = mixture.family.mean(like)[group].argsort(kind="stable").argsort()
                within = within[..., ranks]
        order[..., group] = group[within]
    return order


def _match(points: Array, reference: Array) -> Indices:
    """For each reference component, the one of `points` that the closest pairing gives it."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    closeness = np.nan_to_num(reference @ points.mT).reshape(-1, len(reference), len(reference))
    pairs = [linear_sum_assignment(each, maximize=True)[1] for each in closeness]
    return np.reshape(pairs, points.shape[:-1])


def reorder(mixture: Mixture, params: Params, order: Indices, like: Params | None) -> Params:
    return mixture.unwrap(mixture.permute(params, order), like)


def relabel(mixture: Mixture, params: Params, like: Params | None = None) -> Params:
    return reorder(mixture, params, standard_order(mixture, params, like), like)
