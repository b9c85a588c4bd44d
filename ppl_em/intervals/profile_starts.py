"""Where a profile's maximum may lie, besides near the fit, and which maxima count."""

import numpy as np
from numpy.typing import NDArray

from ppl_em.data.observations import Array, Indices
from ppl_em.em.driver import Schedule, climb
from ppl_em.em.result import Fit
from ppl_em.model.labels import standard_order
from ppl_em.model.parameters import Params, select

IN_SIGHT = 8  # a drop in log-likelihood beyond which a fit shows in no curve
NEIGHBOURS = 2  # of a component, that are tried as its twin or left empty


def simpler_starts(fit: Fit, fewer: Params | None, entry: int) -> list[Array]:
    """Starts near a fit with a component fewer, for the profile of one packed entry."""
    if fewer is None:
        return []
    mixture = fit.model.mixture
    is_weight, component = entry < mixture.components, mixture.packing.entries[entry][1][0]
    starts = _simpler(fit, twin=is_weight, component=component)
    return starts + (_inserted(fit, fewer) if mixture.components > 2 else [])


def with_one_fewer(fit: Fit) -> Params | None:
    """The best fit with an empty component, if it is high enough to show in a profile."""
    mixture = fit.model.mixture
    if mixture.formulas:
        return None
    starts = [start for k in range(mixture.components) for start in _simpler(fit, False, k)]
    if not starts:
        return None
    runs = climb(fit.problem, np.array(starts), Schedule(aitken_jumps=0, negligible=1e-3))
    high = runs.valid_objective.max() > fit.log_likelihood - IN_SIGHT
    return mixture.packing.unpack(runs.points[runs.valid_objective.argmax()]) if high else None


def _inserted(fit: Fit, fewer: Params) -> list[Array]:
    """Starts that keep the smaller fit whole, and add a small component or split one in two."""
    mixture, count = fit.model.mixture, fit.model.mixture.components
    used = np.delete(np.arange(count), fewer["weights"].argmin())
    used = used[mixture.family.mean(fewer)[used].argsort()]
    ranks = mixture.family.mean(fit.params).argsort().argsort()
    starts = []
    for doubled in range(count - 1):
        for shares in ([0.5, 0.5], [0.02, 0.98], [0.98, 0.02]):
            params = select(fewer, np.insert(used, doubled, used[doubled]))
            params["weights"][doubled : doubled + 2] *= shares
            point = mixture.packing.pack(select(params, ranks))
            # A little of the full fit parts the twins, each towards its own side.
            starts.append(0.95 * point + 0.05 * mixture.packing.pack(fit.params))
    return starts


def _simpler(fit: Fit, twin: bool, component: int) -> list[Array]:
    """Starts on the edge of the ordered region, where a neighbour is a twin or is left empty."""
    mixture, starts = fit.model.mixture, []
    means = mixture.family.mean(fit.params)
    for other in np.argsort(np.abs(means - means[component]))[: NEIGHBOURS + 1]:
        if other == component or "weights" in mixture.fixed or other in mixture.labelled:
            continue
        params = {name: value.copy() for name, value in fit.params.items()}
        if twin:
            for each in mixture.family.parameters:
                params[each.name][other] = params[each.name][component]
            # Twins may as well both be like the neighbour, which matters if this one is small.
            copied = np.arange(mixture.components)
            copied[component] = other
            starts.append(
                mixture.packing.pack(select(fit.params, copied) | {"weights": fit.weights})
            )
        else:
            params["weights"][component] += params["weights"][other]
            params["weights"][other] = 0
        starts.append(mixture.packing.pack(params))
    return starts


def in_place(fit: Fit, points: Array, entries: Indices) -> NDArray[np.bool_]:
    """Whether each fixed entry's component kept its place, and did not just swap labels."""
    mixture = fit.model.mixture
    fixed = [mixture.packing.entries[entry] for entry in entries]
    components = np.array([index[0] if each.per_component else 0 for each, index in fixed])
    ownerless = np.array([not each.per_component for each, _ in fixed])
    return ownerless | _kept_place(fit, points, components)


def _kept_place(fit: Fit, points: Array, components: Indices) -> NDArray[np.bool_]:
    mixture = fit.model.mixture
    params, runs = mixture.packing.unpack(points), np.arange(len(points))
    group_of = np.empty(mixture.components, dtype=int)
    for number, group in enumerate(mixture.exchangeable):
        group_of[group] = number
    peers = group_of == group_of[components, None]
    present = peers & (params["weights"] > 1e-9)

    means, original = mixture.family.mean(params), mixture.family.mean(fit.params)
    ahead = means - means[runs, components, None]
    tied = np.abs(ahead) <= 1e-6 * np.ptp(original)
    if mixture.needs_matching(fit.params):
        # If a component is empty or a twin, the labels mean nothing, so any order will do.
        matched = standard_order(mixture, params, fit.params)[runs, components] == components
        return matched | ((present & ~tied).sum(axis=1) < peers.sum(axis=1) - 1)
    # On neither side may it have more peers than it had in the fit.
    before = original - original[components, None]
    return np.all(
        [
            (present & ~tied & (sign * ahead > 0)).sum(axis=1)
            <= (peers & (sign * before > 0)).sum(axis=1)
            for sign in (1, -1)
        ],
        axis=0,
    )
